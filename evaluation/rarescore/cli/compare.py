"""`rarescore compare`."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from rarescore.cli import options, reporting
from rarescore.ranking.leaderboard import rank_submissions
from rarescore.ranking.names import name_submissions
from rarescore.remarks import Remarks
from rarescore.tasks.opening import open_challenge


def add_arguments(parser: ArgumentParser) -> None:
    """Submissions, labels and the flags shared with `score`."""
    parser.add_argument(
        "submissions",
        type=Path,
        nargs="+",
        metavar="SUBMISSION",
        help="anything that `score` reads, or one folder that holds the submissions",
    )
    parser.add_argument("--labels", type=Path, required=True, help=options.LABELS_HELP)
    options.add_scoring(parser)
    reporting.add_report(parser)


def run(arguments: Namespace) -> int:
    """Print the ranking. The exit code is 1 if any submission was rejected."""
    reporting.check_flags(arguments)
    remarks = Remarks()
    paths = name_submissions(arguments.submissions, arguments.labels, remarks)
    challenge = open_challenge(arguments.labels, options.settings_of(arguments), remarks)
    readers = {name: partial(challenge.read, path) for name, path in paths.items()}
    ranking = rank_submissions(challenge, readers, remarks, arguments.by)
    reporting.draw_ranking(arguments, challenge, ranking, remarks)
    options.show(arguments, remarks.notes, ranking, ranking.to_dict())
    return 1 if ranking.rejected else 0
