"""`rarescore rehearse`."""

import math
import re
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from rarescore.challenge.opening import choose_task
from rarescore.cli import options
from rarescore.display import counted, first_few, printable, quoted
from rarescore.files.sources import open_files
from rarescore.files.stacks import list_stacks
from rarescore.grand_challenge import JOB_SECONDS
from rarescore.grand_challenge.case_list import read_case_list
from rarescore.messages import LabelsError, SubmissionError, UsageError, blame
from rarescore.organiser.algorithms import Command, ContainerImage
from rarescore.organiser.base import organiser_type
from rarescore.organiser.engines import ENGINES, find_engine
from rarescore.organiser.rehearsing import JobRun, Rehearsal
from rarescore.organiser.sockets import Sockets
from rarescore.settings import PLAIN_PATH


def add_arguments(parser: ArgumentParser) -> None:
    """Stacks, an algorithm and where its jobs go."""
    parser.add_argument("--stacks", type=Path, metavar="DIR", required=True, help="as `pack` wrote")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", required=True, help="a new folder, or one to resume"
    )
    parser.add_argument("--image", metavar="NAME", help="the algorithm's container image")
    parser.add_argument(
        "command",
        nargs="*",
        metavar="-- COMMAND",
        help="or a command, which finds its folders in RARESCORE_INPUT and RARESCORE_OUTPUT",
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=JOB_SECONDS,
        metavar="SECONDS",
        help=f"for each job (default {JOB_SECONDS}, as on the platform)",
    )
    parser.add_argument(
        "--model",
        type=Path,
        metavar="PATH",
        help="weights, as a folder or .tar.gz; a job has them in /opt/ml/model or RARESCORE_MODEL",
    )
    parser.add_argument("--engine", choices=ENGINES, help="default: the first that answers")
    parser.add_argument("--gpus", action="store_true", help="give the image every NVIDIA GPU")
    parser.add_argument(
        "--force", action="store_true", help="run every job anew, and resume nothing"
    )
    options.add_json(parser)
    sockets = ["preset", "settings", "input_socket", "input_path", "output_socket"]
    options.add_settings(parser, "sockets", sockets)
    parser.add_argument(
        "--output-path",
        action="append",
        metavar="PATH",
        help="the output's file under /output (default: the slug and .json); once for each socket",
    )


def run(arguments: Namespace) -> int:
    """Run every job, with a line for each as it ends."""
    if not 0 < arguments.timeout < math.inf:
        raise UsageError("--timeout must be a number of seconds above 0.")
    if arguments.model and not arguments.model.exists():
        raise UsageError(f"{arguments.model}: --model takes a folder or a .tar.gz. Check the path.")
    with blame(UsageError):
        stacks = list_stacks(arguments.stacks)
    sockets = _sockets(arguments, stacks[0].absolute().parent.parent / "cases.json")
    out, limit = arguments.out, arguments.timeout
    rehearsal = Rehearsal(_algorithm(arguments), out, sockets, arguments.model, limit)
    numbers = iter(range(1, len(stacks) + 1))

    def tell(run: JobRun, earlier: bool) -> None:
        outcome = "done earlier" if earlier else run.fault or "done"
        line = f"[{next(numbers)}/{len(stacks)}] {run.stack}, {run.seconds:.1f} s: {outcome}"
        print(printable(line), file=sys.stderr if arguments.json else sys.stdout, flush=True)

    runs = rehearsal.run(stacks, arguments.force, tell)
    document = {"jobs": [run.model_dump(mode="json", exclude={"version"}) for run in runs]}
    if failed := [run for run in runs if run.fault]:
        if arguments.json:
            options.show(arguments, [], "", document)
        rerun = "runs every job again" if rehearsal.algorithm.is_server else "resumes"
        raise SubmissionError(
            f"{len(failed):,} of {counted(len(runs), 'job')} failed. {failed[0].stack}: "
            f"{failed[0].fault} The log is {out / failed[0].log}; the same command {rerun}."
        )
    text = (
        f"{counted(len(runs), 'job')} succeeded; the slowest took "
        f"{max(run.seconds for run in runs):.1f} s of {limit:g}. {out} is an input folder for "
        "`evaluate`, `score` and `check`."
    )
    options.show(arguments, [], printable(text), document)
    return 0


def _algorithm(arguments: Namespace) -> Command | ContainerImage:
    if bool(arguments.image) == bool(arguments.command):
        raise UsageError("Give either --image NAME, or a command after --.")
    if arguments.image:
        return ContainerImage(find_engine(arguments.engine), arguments.image, arguments.gpus)
    if arguments.engine or arguments.gpus:
        raise UsageError("--engine and --gpus apply to --image alone. Leave them out.")
    return Command(arguments.command)


def _sockets(arguments: Namespace, cases: Path) -> Sockets:
    """The sockets that flags give, or else the cases.json beside the stacks, or else RARE25's."""
    with blame(LabelsError):
        listed = read_case_list(open_files(cases)) if cases.is_file() else None
    values = {**listed.settings, "task": listed.task} if listed else {}
    flags = options.settings_of(arguments)
    task, settings = choose_task(values, str(cases), None, flags)
    usual = organiser_type(task).job_sockets(settings, listed)
    slugs = [socket.slug for socket in usual.outputs]
    files = arguments.output_path or [socket.path for socket in usual.outputs]
    if len(set(files)) != len(slugs) or len(files) != len(slugs):
        raise UsageError(f"Give one --output-path for each of {first_few(slugs, 20)}, in order.")
    for path in files:
        if not re.fullmatch(PLAIN_PATH, path):
            raise UsageError(
                f"{quoted(path)} is no path under /output. Give one such as scores.json."
            )
    outputs = [replace(each, path=path) for each, path in zip(usual.outputs, files, strict=True)]
    return replace(usual, outputs=outputs).read_by(task, settings)
