"""`rarescore baseline tune`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from rarescore.baseline.video.tuning import REPORT, Method, Video, decode
from rarescore.cli import options
from rarescore.cli.baseline import inputs
from rarescore.display import aligned, figure, flag, printable
from rarescore.files.output import require_free, write_file
from rarescore.remarks import Remarks
from rarescore.tasks.events.model import join_videos
from rarescore.tasks.events.result import EventResult
from rarescore.tasks.events.scoring import score_checked

_CHOICES = {
    "order": (["viterbi", "running-max", "none"], "how regions are kept in order"),
    "temperature_by": (["log-loss", "ap"], "what chooses the temperature"),
    "truth_cut": (["given", "per-label"], "tune against the labels as given, or re-cut"),
    "threshold_search": (["odds", "local"], "in steps of odds, or within 0.15 of the best F1"),
    "cut": (["tuple", "per-label"], "of the events (improved: as the labels are cut)"),
    "head_weights": (["validation", "uniform"], "default validation"),
    "backbone_weights": (["validation", "uniform"], "default validation"),
}


def add_arguments(parser: ArgumentParser) -> None:
    """Validation videos, and the method."""
    inputs.add_validation(parser)
    parser.add_argument("--out", type=Path, metavar="FILE", required=True, help="a new .json file")
    options.add_force(parser)
    group = parser.add_argument_group("method")
    group.add_argument(
        "--method",
        choices=["improved", "report"],
        default="improved",
        help="the first choice of the next five flags (default), or the second and no hold-out",
    )
    for name, (choices, text) in _CHOICES.items():
        group.add_argument(flag(name), choices=choices, help=text)


def run(arguments: Namespace) -> None:
    """Tune, save, and score the videos that tuning saw and those that it did not."""
    require_free(arguments.out, force=arguments.force)
    remarks, improved = Remarks(), arguments.method == "improved"
    validation = inputs.open_validation(arguments, 0.5 if improved else 0, remarks)
    chosen = {name: value for name in _CHOICES if (value := getattr(arguments, name))}
    method = replace(Method(cut=validation.cut) if improved else REPORT, **chosen)
    evidence = validation.evidence
    inputs.require_regions(evidence, method.order)
    recipe = validation.tuner.tune(method).model_copy(update={"heads_id": evidence.heads_id})

    def scored(videos: Iterable[Video]) -> EventResult:
        events = join_videos([decode(video, recipe) for video in videos])
        return score_checked(validation.truth.of_videos(events.videos), events, validation.settings)

    results = {"tuned_on": scored(validation.tuning)}
    if validation.held_out:
        results["held_out"] = scored(validation.unseen())
    else:
        remarks.note("No video was held out, so the figures are too good to hold on new videos.")
    write_file(arguments.out, recipe.to_json(), force=arguments.force)
    rows = [["", "videos", *results["tuned_on"].map_names, "empty baseline"]]
    for name, result in results.items():
        figures = map(figure, (*result.mean_ap, result.empty_baseline))
        rows.append([name.replace("_", " "), str(len(result.per_video)), *figures])
    wrote = f"Wrote {arguments.out}: {method.cut} cut, temperature {recipe.temperature:g}."
    document = {"held_out": None} | {name: result.to_dict() for name, result in results.items()}
    options.show(arguments, remarks.notes, f"{aligned(rows)}\n\n{printable(wrote)}", document)
