"""The command line. Each command is a module with `add_arguments` and `run`, loaded on demand."""

import argparse
import gc
import glob
import io
import os
import signal
import sys
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from rarescore.display import counted, first_few, printable
from rarescore.messages import RarescoreError, UsageError
from rarescore.version import __version__

COMMANDS = {
    "score": "Score predictions as the leaderboard would.",
    "check": "List everything that would make a submission fail. Needs no labels.",
    "compare": "Rank submissions, and test which differences are real.",
    "calibrate": "Fit or apply a recalibration to the target prevalence.",
    "convert": "Turn frame tables into events and back, or re-cut events.",
    "split": "Divide a label sheet into phases that share no patient.",
    "pack": "Turn labels and images into shuffled stacks and a ground truth.",
    "audit": "Show what a ground truth gives away, and how small a gap it can resolve.",
    "rehearse": "Run an algorithm on each stack, as the platform would.",
    "amend": "Exclude or relabel cases, in a new ground truth for the same stacks.",
    "collect": "Download the outputs that evaluations' job lists point to, for compare.",
    "baseline": "The reference entry: train or fine-tune models, predict, and export an algorithm.",
    "evaluate": "The container's entry point: write the leaderboard's metrics.json.",
}
_OUTPUTS = {"out", "output", "report", "timeline"}
"""The arguments that name what is written. They are never taken for patterns."""
_PLUGIN_HELP = "a Python file with the challenge's own readers and metrics; its code is run"
_EXIT_CODES = (
    "Exit codes: 0 done; 1 the submission is at fault; 2 wrong usage; "
    "3 the labels or settings are at fault."
)
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def launch() -> NoReturn:
    """Run as a process of its own, which may be tuned as a caller's may not.

    Start-up is most of a short run. Searching every installed package for pydantic plugins, and
    collecting garbage among fresh imports and at exit, are a good part of that. So is starting
    the threads of a linear algebra library, which scoring does not use.
    """
    quick = sys.argv[1:2] in (["evaluate"], ["score"], ["check"], ["compare"])
    if quick:
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if quick and not any(word.startswith(("--report", "--plugin")) for word in sys.argv):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        gc.disable()
    if sys.stdout is None:  # the caller has closed it
        sys.stdout = io.StringIO()
    # Being terminated must remove drafts and stop what was started, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    code = main()
    if sys.argv[1:2] == ["evaluate"]:
        # Its files are closed and `main` has flushed the log, so Python need not take itself apart.
        sys.stderr.flush()
        os._exit(code)
    if quick:
        gc.freeze()
    sys.exit(code)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code."""
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            return _run(words)
        finally:
            sys.stdout.flush()  # so that a failure comes here, and not when Python exits
    except ModuleNotFoundError as error:
        extra = "[baseline]" if words[:1] == ["baseline"] else ""
        remedy = f'Run `pip install ".{extra}"` in a checkout of rarescore.'
        print(f"This command needs {error.name}, which is not installed. {remedy}", file=sys.stderr)
        return 2
    except RarescoreError as error:
        print("\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        _discard_output()
        return 141
    except OSError as error:
        _discard_output()
        print(_system_fault(error), file=sys.stderr)
        return UsageError.exit_code


def _run(words: list[str]) -> int:
    parser = _parser(words[0] if words else None)
    arguments = parser.parse_args(words)
    if "run" not in arguments:
        parser.print_help(sys.stderr)
        return 2
    for name, value in vars(arguments).items():
        if isinstance(value, list) and value and all(isinstance(item, Path) for item in value):
            setattr(arguments, name, expand_patterns(value))
        elif isinstance(value, Path) and name not in _OUTPUTS:
            setattr(arguments, name, expand_pattern(value))
    code: int = arguments.run(arguments)
    return code


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rarescore",
        description="Scores for rare-disease detection challenges.",
        epilog=_EXIT_CODES,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"rarescore {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    # A command that is named needs no other's parser.
    for name in [chosen] if chosen in COMMANDS else COMMANDS:
        summary = COMMANDS[name]
        command = commands.add_parser(
            name, help=summary, description=summary, epilog=_EXIT_CODES, allow_abbrev=False
        )
        if name == chosen:
            module = import_module(
                "rarescore_baseline.cli" if name == "baseline" else f"rarescore.cli.{name}"
            )
            module.add_arguments(command)
            if name != "baseline":
                command.add_argument("--plugin", type=Path, metavar="FILE", help=_PLUGIN_HELP)
            command.set_defaults(run=module.run)
    return parser


def expand_patterns(paths: Iterable[Path]) -> list[Path]:
    """The paths, with each that names no file replaced by its matches, in sorted order.

    Only * and ? are wildcards, since brackets are usual in names such as run[1].csv. A pattern with
    no match stays, so that its reader reports it as missing.
    """
    expanded: list[Path] = []
    for path in paths:
        pattern = str(path).replace("[", "[[]")
        # Path.glob takes no absolute pattern, and unlike a shell it matches hidden files.
        matches = [] if os.path.lexists(path) else sorted(glob.glob(pattern))  # noqa: PTH207
        expanded += list(map(Path, matches)) or [path]
    return expanded


def expand_pattern(path: Path) -> Path:
    """The one match of a pattern that stands where a single path is wanted."""
    matches = expand_patterns([path])
    if len(matches) > 1:
        raise UsageError(
            f"{path}: this matches {counted(len(matches), 'path')} where one is wanted: "
            f"{first_few(list(map(str, matches)))}. Give one of them."
        )
    return matches[0]


def _system_fault(error: OSError) -> str:
    """The message for a refusal by the system that no reader or writer has explained."""
    cause = printable(error.strerror or str(error))
    if error.filename is not None:
        path = printable(str(error.filename))
        return f"{path}: cannot be used ({cause}). Check the path, its rights and the free space."
    return (
        f"Reading or writing failed ({cause}). Check the free space, also where standard output "
        "goes."
    )


def _discard_output() -> None:
    """Drop what standard output cannot take, which Python would try again to write at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
