"""`rarescore baseline predict`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rarescore_baseline.cli import inputs, stills
from rarescore_baseline.scorer import (
    DetectionSettings,
    Messages,
    UsageError,
    add_force,
    add_settings,
    counted,
    flag,
    printable,
    show,
)
from rarescore_baseline.video.evidence import VideoInputs
from rarescore_baseline.video.prediction import are_videos, predict_events


def add_arguments(parser: ArgumentParser) -> None:
    """What to predict from, and where to."""
    inputs.add_evidence(parser, "*")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help=".json, .csv or .xlsx for events; .csv for stills"
    )
    add_force(parser)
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
    add_settings(parser, "sockets", ["output_socket"])


def run(arguments: Namespace) -> None:
    """Write events or scores, as the heads say."""
    messages = Messages()
    if bool(arguments.inputs) != bool(arguments.out):
        raise UsageError("Give INPUT and --out together, or neither to run as a job on a stack.")
    if arguments.inputs:
        _refuse(arguments, ["output_socket"], "a job on a stack")
    if arguments.runs and arguments.heads:
        raise UsageError("Give each run with --run, and leave out --heads.")
    given = inputs.video_inputs(arguments)
    if not arguments.runs and are_videos(given):
        show(arguments, messages.notes, printable(_of_videos(arguments, given, messages)))
    else:
        print(printable(_of_stills(arguments, messages)))
        stills.print_warnings(messages)


def _refuse(arguments: Namespace, names: list[str], purpose: str) -> None:
    if given := [name for name in names if getattr(arguments, name)]:
        raise UsageError(f"{flag(given[0])} is for {purpose}. Leave it out.")


def _of_stills(arguments: Namespace, messages: Messages) -> str:
    from rarescore_baseline.stills.prediction import PredictRequest, predict_stack, predict_table

    _refuse(arguments, ["tuning", "cut", "videos", "label_names"], "videos")
    request = PredictRequest(
        runs=arguments.runs or [arguments.heads],
        pool=arguments.pool,
        moved_to=arguments.model,
        device=arguments.device,
        force=arguments.force,
    )
    if arguments.inputs:
        images = predict_table(request, arguments.inputs, arguments.out, messages)
        return f"Wrote the scores of {counted(images, 'image')} to {arguments.out}"
    settings = DetectionSettings().override({"output_socket": arguments.output_socket}, flags=True)
    return f"Wrote {predict_stack(request, settings.output_socket, messages)}"


def _of_videos(arguments: Namespace, given: VideoInputs, messages: Messages) -> str:
    _refuse(arguments, ["model", "pool"], "stills")
    if arguments.out is None:
        raise UsageError("Give INPUT and --out. Only heads for stills run as a job on a stack.")
    done = predict_events(
        given,
        arguments.out,
        messages,
        tuning=arguments.tuning,
        cut=arguments.cut,
        videos=arguments.videos,
        force=arguments.force,
    )
    held = f"{counted(done.events, 'event')} of {counted(done.videos, 'video')}"
    return f"Wrote {held}, in the {done.cut} cut, to {arguments.out}"
