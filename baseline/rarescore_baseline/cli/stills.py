"""The flags and the text that the steps on still images share."""

from argparse import ArgumentParser, ArgumentTypeError, _ActionsContainer
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, get_args

from rarescore_baseline.scorer import Messages, add_settings, percent, printable
from rarescore_baseline.stills.pooling import Pool

if TYPE_CHECKING:
    from rarescore_baseline.stills.summary import Summary


def add_folds(parser: ArgumentParser) -> _ActionsContainer:
    """How the images are split, and the target of the recalibration. Gives the folds' group."""

    def folds(text: str) -> int | str:
        if text.lstrip("-").isdecimal() and int(text) < 2:
            raise ArgumentTypeError("give 2 or more, or the name of a column")
        return int(text) if text.isdecimal() else text

    def similarity(text: str) -> float:
        if not 0.3 <= float(text) <= 1:
            raise ArgumentTypeError("give a number from 0.3 to 1")
        return float(text)

    group = parser.add_argument_group("folds of stills")
    group.add_argument(
        "--folds",
        type=folds,
        metavar="N|COLUMN",
        help="default: the labels' fold column, or 5; `centre` leaves one centre out",
    )
    group.add_argument(
        "--similarity",
        type=similarity,
        metavar="S",
        help="from which two images are near-duplicates (default 0.6; 1 for copies alone)",
    )
    add_settings(parser, "target of stills", ["ratio", "recall"])
    return group


def add_runs(parser: ArgumentParser) -> None:
    """Runs to pool, and a folder to write."""
    parser.add_argument(
        "runs", type=Path, nargs="+", metavar="RUN", help="of `finetune`, `train` or `ensemble`"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="a new folder")
    add_pool(parser)


def add_pool(parser: _ActionsContainer) -> None:
    """`--pool`."""
    parser.add_argument(
        "--pool", choices=get_args(Pool), help="default: mean, unless every run says noisy-or"
    )


def summary_text(summary: "Summary", folder: Path) -> str:
    """The out-of-fold figures of a run, and where to see more."""
    where = "On the validation set" if summary.on_validation_set else "Out of fold"
    text = (
        f"{where}: AUROC {summary.auroc:.4f}, and a PPV of {summary.ppv:.4f} at "
        f"{percent(summary.recall)} recall and {summary.ratio:g}:1. See `rarescore score "
        f"{quote(str(folder))}`."
    )
    if summary.on_validation_set:
        text += " These images also guided the training, so new ones may score worse."
    return text


def print_warnings(messages: Messages) -> None:
    """Print the warnings last, where they are seen."""
    for warning in messages.warnings:
        print(f"Warning: {printable(warning)}")
