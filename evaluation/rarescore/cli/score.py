"""`rarescore score`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rarescore.challenge.opening import open_pair
from rarescore.cli import options, reporting
from rarescore.inputs.cases import Study
from rarescore.messages import Messages


def add_arguments(parser: ArgumentParser) -> None:
    """Predictions, labels and the flags shared with `compare`."""
    parser.add_argument(
        "predictions",
        type=Path,
        metavar="PREDICTIONS",
        help="a table, JSON file, archive, folder of files or platform input folder",
    )
    parser.add_argument(
        "--labels", type=Path, help=f"{options.LABELS_HELP}; not needed if PREDICTIONS holds them"
    )
    parser.add_argument(
        "--partial", action="store_true", help="score only the cases that have a prediction"
    )
    options.add_scoring(parser)
    reporting.add_report(parser)
    reporting.add_timeline(parser)


def run(arguments: Namespace) -> int:
    """Print one submission's result, and draw what was asked for."""
    reporting.check_flags(arguments)
    messages = Messages()
    flags = options.settings_of(arguments)
    study = Study(
        by=tuple(arguments.by or ()),
        partial=arguments.partial,
        needs_pooling=bool(arguments.report or arguments.timeline),
    )
    challenge, submission = open_pair(
        arguments.predictions, arguments.labels, flags, messages, study
    )
    matched = challenge.match(submission)
    result = challenge.score(matched, messages, study.by)
    messages.add(*result.messages)
    undrawn = None
    if arguments.report or arguments.timeline or arguments.images:
        from rarescore.ranking.comparison import own_name
        from rarescore.ranking.leaderboard import rank_entries
        from rarescore.ranking.result import ScoredSubmission

        entry = ScoredSubmission(own_name(arguments.predictions), result, matched)
        ranking = rank_entries(challenge, [entry])
        undrawn = reporting.draw_ranking(arguments, challenge, ranking, messages)
    options.show(arguments, messages.notes, result.to_text(), result.to_dict())
    if undrawn:
        raise undrawn
    return 0
