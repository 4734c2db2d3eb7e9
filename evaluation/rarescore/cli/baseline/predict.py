"""`rarescore baseline predict`."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from rarescore.baseline.features import open_features
from rarescore.baseline.video.probabilities import Evidence
from rarescore.baseline.video.recipe import Recipe, untuned
from rarescore.baseline.video.targets import split
from rarescore.baseline.video.tuning import Video, decode
from rarescore.cli import options
from rarescore.cli.baseline import inputs
from rarescore.display import counted, first_few, printable
from rarescore.errors import UsageError
from rarescore.files.output import csv_text, require_free, write_file
from rarescore.remarks import Remarks
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.events.model import join_videos
from rarescore.tasks.events.settings import EventSettings
from rarescore.tasks.events.writing import EVENT_SUFFIXES, write_events

if TYPE_CHECKING:
    from rarescore.baseline.trained import Trained


def add_arguments(parser: ArgumentParser) -> None:
    """What to predict from, and where to."""
    inputs.add_evidence(parser, "*")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help=".json, .csv or .xlsx for events; .csv for stills"
    )
    options.add_force(parser)
    group = parser.add_argument_group("videos")
    group.add_argument("--tuning", type=Path, metavar="FILE", help="what `baseline tune` wrote")
    group.add_argument("--cut", choices=["tuple", "per-label"], help="default: as tuned")
    group.add_argument("--videos", nargs="+", metavar="ID", help="only these")
    group = parser.add_argument_group(
        "stacks", "With heads for stills and no INPUT, this is an algorithm for `rehearse`."
    )
    group.add_argument(
        "--model", action="append", help="where each backbone is now, if not as in `extract`"
    )
    options.add_settings(parser, "sockets", ["output_socket"])


def run(arguments: Namespace) -> None:
    """Write events or scores, as the heads say."""
    remarks = Remarks()
    if bool(arguments.inputs) != bool(arguments.out):
        raise UsageError("Give INPUT and --out together, or neither to run as a job on a stack.")
    if arguments.inputs:
        require_free(arguments.out, force=arguments.force)
        if arguments.model or arguments.output_socket:
            raise UsageError(
                "--model and --output-socket are for a job on a stack. Leave them out."
            )
    opened = inputs.open_heads(arguments)
    if opened and opened.description.kind == "stills":
        text = _of_stills(arguments, opened)
    else:
        text = _of_videos(arguments, opened, remarks)
    options.show(arguments, remarks.notes, printable(text))


def _of_stills(arguments: Namespace, opened: "Trained") -> str:
    from rarescore.baseline import heads
    from rarescore.baseline.stills import training as still_heads

    device = heads.choose_device(arguments.device)
    if arguments.tuning or arguments.cut or arguments.videos:
        raise UsageError("--tuning, --cut and --videos are for videos. Leave them out.")
    if not arguments.inputs:
        from rarescore.baseline.stills.algorithm import run_job

        given = {"output_socket": arguments.output_socket}
        socket = DetectionSettings().override(given, flags=True).output_socket
        return f"Wrote {run_job(opened, arguments.model, socket, device, arguments.force)}"
    if arguments.out.suffix.lower() != ".csv":
        raise UsageError(f"{arguments.out}: the scores of stills are written as .csv.")
    names, features = still_heads.read_stills(opened.in_order(open_features(arguments.inputs)))
    rows = zip(names, still_heads.score_stills(opened, features, device).tolist(), strict=True)
    write_file(arguments.out, csv_text([("filename", "score"), *rows]), force=arguments.force)
    return f"Wrote the scores of {counted(len(names), 'image')} to {arguments.out}"


def _of_videos(arguments: Namespace, opened: "Trained | None", remarks: Remarks) -> str:
    out = arguments.out
    if out is None:
        raise UsageError("Give INPUT and --out. Only heads for stills run as a job on a stack.")
    if out.suffix.lower() not in EVENT_SUFFIXES:
        raise UsageError(f"{out}: events are written as .json, .csv, .tsv or .xlsx.")
    recipe = Recipe.read(arguments.tuning, "rarescore baseline tune") if arguments.tuning else None
    labels = recipe.labels if recipe else arguments.label_names
    settings = EventSettings().override({"labels": labels, "sheet": arguments.sheet})
    evidence = inputs.open_evidence(arguments, opened, settings, remarks)
    if recipe is None:
        recipe = untuned(evidence.labels, evidence.members)
        remarks.note("Without --tuning, all weights are equal and every threshold is 0.5.")
    else:
        evidence = _as_tuned(evidence, recipe, arguments.tuning)
    decoder = recipe.decoder.model_copy(update={"cut": arguments.cut or recipe.decoder.cut})
    recipe = recipe.model_copy(update={"decoder": decoder})
    inputs.require_regions(evidence, decoder.order)
    videos, _ = split(evidence.videos, arguments.videos, 1, 0, "--videos")
    events = join_videos([decode(video, recipe) for video in evidence.each(videos)])
    write_events(events, out, force=arguments.force)
    held = f"{counted(len(events.start), 'event')} of {counted(len(videos), 'video')}"
    return f"Wrote {held}, in the {decoder.cut} cut, to {out}"


def _as_tuned(evidence: Evidence, recipe: Recipe, path: Path) -> Evidence:
    """The members in the order of tuning: by name if the names are the same, else as given."""
    wanted, given = [member.name for member in recipe.members], list(evidence.members)
    heads = [list(member.heads) for member in recipe.members]
    fits = heads == list(map(list, evidence.members.values())) and recipe.labels == evidence.labels
    if not fits or recipe.heads_id != evidence.heads_id:
        kind = "other heads" if recipe.heads_id else counted(len(wanted), "folder") + " of tables"
        raise UsageError(
            f"{path}: this was tuned for {kind} ({first_few(wanted)}). Give the same kind of "
            "input, or tune again."
        )
    if set(wanted) != set(given):
        return evidence
    places, read = list(map(given.index, wanted)), evidence.read

    def reordered(name: str) -> Video:
        video = read(name)
        return video._replace(members=[video.members[place] for place in places])

    return replace(evidence, read=reordered)
