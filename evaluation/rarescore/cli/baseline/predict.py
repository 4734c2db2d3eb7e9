"""`rarescore baseline predict`."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from rarescore.baseline.features import MANIFEST, open_features
from rarescore.baseline.stills.out_of_fold import LOGITS
from rarescore.baseline.stills.pooling import pooled
from rarescore.baseline.video.probabilities import Evidence
from rarescore.baseline.video.recipe import Recipe, untuned
from rarescore.baseline.video.targets import split
from rarescore.baseline.video.tuning import Video, decode
from rarescore.cli import options
from rarescore.cli.baseline import inputs, stills
from rarescore.display import counted, first_few, flag, printable
from rarescore.errors import SubmissionError, UsageError, blame
from rarescore.files.images import list_images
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
        "stills", "INPUT may be a folder of images. With none, this is an algorithm for `rehearse`."
    )
    group.add_argument(
        "--run",
        type=Path,
        action="append",
        dest="runs",
        metavar="RUN",
        help="of `finetune`, `train` or `ensemble`; give it once for each run to pool",
    )
    stills.add_pool(group)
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
        if arguments.output_socket:
            raise UsageError("--output-socket is for a job on a stack. Leave it out.")
    if arguments.runs and arguments.heads:
        raise UsageError("Give each run with --run, and leave out --heads.")
    opened = None if arguments.runs else _video_heads(arguments)
    if arguments.runs or (arguments.heads and not opened):
        text = _of_stills(arguments)
    else:
        text = _of_videos(arguments, opened, remarks)
    options.show(arguments, remarks.notes, printable(text))


def _video_heads(arguments: Namespace) -> "Trained | None":
    """The heads of --heads, unless that names a run on stills."""
    if arguments.heads is None or (arguments.heads / LOGITS).exists():
        return None
    opened = inputs.open_heads(arguments)
    return opened if opened and opened.description.kind == "videos" else None


def _refuse(arguments: Namespace, names: list[str], purpose: str) -> None:
    if given := [name for name in names if getattr(arguments, name)]:
        raise UsageError(f"{flag(given[0])} is for {purpose}. Leave it out.")


def _of_stills(arguments: Namespace) -> str:
    from rarescore.baseline.devices import choose_device
    from rarescore.baseline.stills.algorithm import run_job
    from rarescore.baseline.stills.ensembles import open_entry
    from rarescore.baseline.stills.frozen import FrozenRun, read_stills

    _refuse(arguments, ["tuning", "cut", "videos", "label_names"], "videos")
    device, given, out = choose_device(arguments.device), arguments.inputs, arguments.out
    entry = open_entry(arguments.runs or [arguments.heads], arguments.pool)
    frozen = (
        entry.runs[0] if len(entry.runs) == 1 and isinstance(entry.runs[0], FrozenRun) else None
    )
    if frozen:
        entry = replace(entry, runs=[replace(frozen, moved_to=arguments.model)])
    else:
        _refuse(arguments, ["model"], "one run of `train`")
    if not given:
        settings = DetectionSettings().override(
            {"output_socket": arguments.output_socket}, flags=True
        )
        return f"Wrote {run_job(entry, settings.output_socket, device, arguments.force)}"
    if out.suffix.lower() != ".csv":
        raise UsageError(f"{out}: the scores of stills are written as .csv.")
    if frozen and ((given[0] / MANIFEST).exists() or any(given[0].glob("*.npy"))):
        _refuse(arguments, ["model"], "images and stacks")
        names, features = read_stills(frozen.heads.in_order(open_features(given)))
        scores = pooled(frozen.logits_of_features(features, device), entry.pool)
    else:
        with blame(UsageError):
            paths = list_images(given[0])
        if len(given) > 1 or not paths:
            raise UsageError(f"{given[-1]}: give one folder that holds all the images.")
        names = [path.relative_to(given[0]).as_posix() for path in paths]
        with blame(SubmissionError):
            scores = entry.scores(paths, device)
    rows = zip(names, scores.tolist(), strict=True)
    write_file(out, csv_text([("filename", "score"), *rows]), force=arguments.force)
    return f"Wrote the scores of {counted(len(names), 'image')} to {out}"


def _of_videos(arguments: Namespace, opened: "Trained | None", remarks: Remarks) -> str:
    _refuse(arguments, ["model", "pool"], "stills")
    out = arguments.out
    if out is None:
        raise UsageError("Give INPUT and --out. Only heads for stills run as a job on a stack.")
    if out.suffix.lower() not in EVENT_SUFFIXES:
        raise UsageError(f"{out}: events are written as .json, .csv, .tsv or .xlsx.")
    recipe = Recipe.read(arguments.tuning, "rarescore baseline tune") if arguments.tuning else None
    names = opened.description.labels if opened else recipe.labels if recipe else None
    if names and arguments.label_names not in (None, names):
        raise UsageError(
            f"--label-names differs from the names in {arguments.heads or arguments.tuning}, which "
            f"are {first_few(names)}. Leave it out."
        )
    changes = {"labels": names or arguments.label_names, "sheet": arguments.sheet}
    settings = EventSettings().override(changes)
    evidence = inputs.open_evidence(arguments, opened, settings, remarks)
    if recipe is None:
        recipe = untuned(evidence.label_names, evidence.members)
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
    fits = (
        heads == list(map(list, evidence.members.values()))
        and recipe.labels == evidence.label_names
    )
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
