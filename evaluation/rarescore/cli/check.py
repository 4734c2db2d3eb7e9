"""`rarescore check`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rarescore.challenge.opening import check_submission
from rarescore.cli import options
from rarescore.display import counted, printable
from rarescore.grand_challenge.validation import about_upload
from rarescore.messages import Messages, UsageError

_MOST_SHOWN = 200


def add_arguments(parser: ArgumentParser) -> None:
    """Predictions, and what they must cover."""
    parser.add_argument(
        "predictions", type=Path, metavar="PREDICTIONS", help="anything that `score` reads"
    )
    parser.add_argument(
        "--cases",
        type=Path,
        metavar="FILE",
        help="the organisers' cases.json or a table of ids, to find missing and extra cases",
    )
    options.add_images(parser, "the images of those cases, in which marks of lesions must lie")
    options.add_json(parser)
    challenge = [
        "preset",
        "settings",
        "metric",
        "target",
        "threshold",
        "threshold_from",
        "threshold_scale",
    ]
    options.add_settings(parser, "challenge", challenge)
    reading = ["positive", "id_column", "label_column", "score_column", "same_order", "sheet"]
    options.add_settings(parser, "reading tables", reading)


def run(arguments: Namespace) -> int:
    """Print every problem and warning. Warnings alone leave the exit code 0."""
    if arguments.images and not arguments.cases:
        raise UsageError("--images needs --cases, to know whose images they are. Give both.")
    messages = Messages(keep_going=True)
    flags = options.settings_of(arguments)
    held = check_submission(arguments.predictions, arguments.cases, flags, messages)
    for warning in about_upload(arguments.predictions):
        messages.warn(warning)
    problems = [str(problem) for problem in messages.problems]
    lines = [f"Problem: {printable(problem)}" for problem in problems[:_MOST_SHOWN]]
    if len(problems) > _MOST_SHOWN:
        lines.append(f"And {len(problems) - _MOST_SHOWN:,} more, which --json lists.")
    lines += [f"Warning: {warning}" for warning in messages.warnings]
    if problems:
        lines.append(f"Not accepted: {counted(len(problems), 'problem')}.")
    elif arguments.cases:
        lines.append(f"Accepted: {held}. They fit the list of cases.")
    else:
        lines.append(f"Well formed: {held}. Add --cases to check that nothing is missing.")
    document = {"accepted": not problems, "problems": problems, "warnings": messages.warnings}
    options.show(arguments, messages.notes, "\n".join(lines), document)
    return 1 if problems else 0
