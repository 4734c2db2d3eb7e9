"""`rarescore split`."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from fractions import Fraction
from pathlib import Path

from rarescore.cli import options
from rarescore.display import counted, printable, wrapped
from rarescore.messages import Messages, UsageError
from rarescore.organiser.base import open_ground_truth
from rarescore.organiser.splitting import split


def add_arguments(parser: ArgumentParser) -> None:
    """A sheet, and the phases to make of it."""
    parser.add_argument("labels", type=Path, metavar="LABELS", help=options.LABELS_HELP)
    parser.add_argument(
        "--phase",
        type=_phase,
        nargs="+",
        action="extend",
        required=True,
        metavar="NAME=SHARE",
        help="such as validation=0.2 test=0.8; the shares add up to 1, or to 100",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="a new folder")
    parser.add_argument(
        "--seed", dest="split_seed", type=int, default=0, metavar="N", help="(default 0)"
    )
    options.add_images(parser, "the images that YOLO labels are of")
    options.add_json(parser)
    options.add_settings(parser, "challenge", options.CHALLENGE)
    options.add_settings(parser, "reading tables", [*options.LABEL_COLUMNS, "cut"])


def _phase(text: str) -> tuple[str, Fraction]:
    if not (found := re.fullmatch(r"(\w[\w .-]{0,99})=(\d{0,9}\.?\d{1,30})%?", text)):
        raise ArgumentTypeError("give a plain name and a share, such as test=0.8")
    return found[1], Fraction(found[2])


def run(arguments: Namespace) -> int:
    """Split, and say what each phase holds and can resolve."""
    shares, total = dict(arguments.phase), float(sum(share for _, share in arguments.phase))
    if not 1 < len({name.casefold() for name in shares}) == len(arguments.phase):
        raise UsageError("Give two or more phases, each with a name of its own.")
    if min(abs(total - 1), abs(total / 100 - 1)) > 0.011 or not all(shares.values()):
        raise UsageError(
            f"The shares add up to {total:g}. Make each above 0, and their sum 1 or 100."
        )
    if not 0 <= arguments.split_seed < 2**32:
        raise UsageError("--seed must be from 0 to 4,294,967,295.")
    messages, out = Messages(), arguments.out
    whole = open_ground_truth(arguments.labels, options.settings_of(arguments), messages)
    if arguments.images and not whole.labels_use_images:
        raise UsageError("--images applies only to labels that are boxes. Leave it out.")
    phases = split(whole, shares, arguments.split_seed, out, messages)
    parts, document = [], {}
    for phase in phases:
        units, text = counted(phase.units, phase.unit), phase.resolution.text
        heading = printable(f"{out / phase.path}: {units}, with {phase.labels}.")
        parts.append(f"{heading}\n{wrapped(f'  {text}', '  ')}" if text else heading)
        counts = {f"{phase.unit}s": phase.units, "labels": phase.labels}
        document[phase.name] = counts | {"resolution": phase.resolution.figures}
    options.show(arguments, messages.notes, "\n\n".join(parts), {"phases": document})
    return 0
