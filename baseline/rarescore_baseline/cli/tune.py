"""`rarescore baseline tune`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rarescore_baseline.cli import inputs
from rarescore_baseline.scorer import Messages, add_force, aligned, figure, flag, printable, show
from rarescore_baseline.video.validation import tune_videos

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
    add_force(parser)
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
    """Print the figures on the videos that tuning saw, and on those that it did not."""
    messages = Messages()
    tuned = tune_videos(
        inputs.validation_request(arguments),
        {name: value for name in _CHOICES if (value := getattr(arguments, name))},
        arguments.out,
        messages,
        improved=arguments.method == "improved",
        force=arguments.force,
    )
    results = {"tuned_on": tuned.tuned_on}
    if tuned.held_out:
        results["held_out"] = tuned.held_out
    rows = [["", "videos", *tuned.tuned_on.map_names, "empty baseline"]]
    for name, result in results.items():
        figures = map(figure, (*result.mean_ap, result.empty_baseline))
        rows.append([name.replace("_", " "), str(len(result.per_video)), *figures])
    cut, temperature = tuned.recipe.decoder.cut, tuned.recipe.temperature
    wrote = f"Wrote {arguments.out}: {cut} cut, temperature {temperature:g}."
    document = {"held_out": None} | {name: result.to_dict() for name, result in results.items()}
    show(arguments, messages.notes, f"{aligned(rows)}\n\n{printable(wrote)}", document)
