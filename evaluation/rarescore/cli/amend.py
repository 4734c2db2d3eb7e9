"""`rarescore amend`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rarescore.cli import options
from rarescore.display import counted, first_few, printable
from rarescore.grand_challenge import KIT
from rarescore.messages import Messages, UsageError
from rarescore.organiser.amending import amend
from rarescore.organiser.base import open_ground_truth
from rarescore.organiser.bundle import TARBALL


def add_arguments(parser: ArgumentParser) -> None:
    """A ground truth, and what has changed."""
    parser.add_argument("labels", type=Path, metavar="GROUND_TRUTH", help=options.LABELS_HELP)
    parser.add_argument(
        "--exclude", type=Path, metavar="FILE", help="ids or patient ids to leave out, one to a row"
    )
    parser.add_argument(
        "--relabel", type=Path, metavar="FILE", help="a table with an id and its right label"
    )
    parser.add_argument(
        "--stacks",
        type=Path,
        metavar="DIR",
        help="also write the stacks that hold excluded frames, with those blanked",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="a new folder")
    options.add_allow(parser)
    options.add_settings(parser, "challenge", options.CHALLENGE)
    options.add_settings(parser, "reading tables", [*options.LABEL_COLUMNS, "cut"])


def run(arguments: Namespace) -> int:
    """Amend, and say what changed and what to upload."""
    if not (arguments.exclude or arguments.relabel):
        raise UsageError("Say what changes, with --exclude FILE or --relabel FILE.")
    messages, out = Messages(), arguments.out
    old = open_ground_truth(arguments.labels, options.settings_of(arguments), messages)
    new, change = amend(
        old, arguments.exclude, arguments.relabel, arguments.stacks, out, arguments.allow, messages
    )
    relabelled = list(dict.fromkeys(each.id for each in change.relabelled))
    lines = [
        f"{verb} {counted(len(names), old.truth.noun)}: {first_few(sorted(names))}."
        for verb, names in (("Excluded", change.excluded), ("Relabelled", relabelled))
        if names
    ]
    lines += [f"Before: {old.describe()}.", f"After: {new.describe()}."]
    lines.append(f"Upload {out / TARBALL} as the phase's ground truth.")
    lines.append("The leaderboard stays as it was until you evaluate each submission again.")
    lines.append("Then unpublish the old results, which the platform ranks among the new ones.")
    lines.append(f"{out / KIT} follows the new ground truth. Publish it if a rule has changed.")
    if blanked := list(out.glob("stacks/*")):
        lines.append(f"{out / 'stacks'} holds {counted(len(blanked), 'stack')} with blank frames.")
    lines += [f"Warning: {warning}" for warning in messages.warnings]
    options.show(arguments, messages.notes, "\n".join(map(printable, lines)))
    return 0
