"""`rarescore audit`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rarescore.cli import options
from rarescore.messages import LabelsError, Messages
from rarescore.organiser.auditing import audit


def add_arguments(parser: ArgumentParser) -> None:
    """A ground truth, and what to hold it against."""
    parser.add_argument("labels", type=Path, metavar="GROUND_TRUTH", help=options.LABELS_HELP)
    parser.add_argument(
        "--stacks",
        type=Path,
        metavar="DIR",
        help="check the stacks' frames against the labels, and for copies",
    )
    parser.add_argument(
        "--against",
        type=Path,
        action="append",
        default=[],
        metavar="LABELS",
        help="look for patients shared with this other split; may be repeated",
    )
    parser.add_argument(
        "--submission", type=Path, metavar="PATH", help="one to time, above all with --plugin"
    )
    options.add_json(parser)
    options.add_settings(parser, "protocol", options.PROTOCOL)
    options.add_settings(parser, "challenge", options.CHALLENGE)
    options.add_settings(parser, "reading tables", [*options.LABEL_COLUMNS, "cut"])


def run(arguments: Namespace) -> int:
    """Print the audit. An error is the labels' fault."""
    messages, flags = Messages(), options.settings_of(arguments)
    result = audit(
        arguments.labels, arguments.stacks, arguments.against, flags, messages, arguments.submission
    )
    options.show(arguments, messages.notes, result, result.to_dict())
    return LabelsError.exit_code if result.errors else 0
