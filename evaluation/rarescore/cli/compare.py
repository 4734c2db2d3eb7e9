"""`rarescore compare`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rarescore.cli import options, reporting
from rarescore.messages import Messages
from rarescore.ranking.comparison import compare_files


def add_arguments(parser: ArgumentParser) -> None:
    """Submissions, labels and the flags shared with `score`."""
    parser.add_argument(
        "submissions",
        type=Path,
        nargs="+",
        metavar="SUBMISSION",
        help="anything that `score` reads, or one folder that holds the submissions",
    )
    parser.add_argument(
        "--labels", type=Path, help=f"{options.LABELS_HELP}; not needed if the tables hold them"
    )
    parser.add_argument(
        "--against",
        type=Path,
        metavar="FILE",
        help="an earlier `compare --json`, to show who moved",
    )
    options.add_scoring(parser)
    group = parser.add_argument_group("non-inferiority")
    group.add_argument(
        "--reference", metavar="NAME", help="the submission to measure the others against"
    )
    group.add_argument(
        "--margin",
        type=float,
        metavar="M",
        help="how much worse than the reference is acceptable, such as 0.05",
    )
    reporting.add_report(parser)


def run(arguments: Namespace) -> int:
    """Print the ranking. The exit code is 1 if any submission was rejected."""
    reporting.check_flags(arguments)
    messages = Messages()
    comparison = compare_files(
        arguments.submissions,
        arguments.labels,
        options.settings_of(arguments),
        messages,
        by=arguments.by or (),
        reference=arguments.reference,
        margin=arguments.margin,
        against=arguments.against,
    )
    reporting.draw_ranking(arguments, comparison.challenge, comparison.ranking, messages)
    options.show(arguments, messages.notes, comparison.to_text(), comparison.to_dict())
    return 1 if comparison.ranking.rejected else 0
