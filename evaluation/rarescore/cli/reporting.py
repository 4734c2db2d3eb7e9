"""The flags of `score` and `compare` that draw, and what they write."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rarescore.cli import options
from rarescore.errors import UsageError
from rarescore.files.output import require_empty, require_free, write_file
from rarescore.remarks import Remarks
from rarescore.results import Result
from rarescore.tasks.challenge import AnyChallenge

if TYPE_CHECKING:
    from rarescore.ranking.result import Ranking


def add_report(parser: ArgumentParser) -> None:
    """The flags of the report."""
    parser.add_argument(
        "--report",
        type=Path,
        metavar="DIR",
        help="write a page, figures and tables to a new folder",
    )


def add_timeline(parser: ArgumentParser) -> None:
    """The flags of the timeline."""
    events = parser.add_argument_group("events")
    events.add_argument(
        "--timeline",
        type=Path,
        metavar="FILE",
        help="draw truth above prediction, as .html, .svg, .png or .pdf",
    )
    events.add_argument(
        "--video",
        action="append",
        metavar="ID",
        help="a video for the timeline; may be repeated (default: all in .html, else the worst 10)",
    )
    options.add_force(parser)


def check_flags(arguments: Namespace) -> None:
    """Refuse what can be refused before any scoring."""
    if getattr(arguments, "video", None) and not arguments.timeline:
        raise UsageError("--video chooses what --timeline draws. Add --timeline FILE.")
    if arguments.report:
        require_empty(arguments.report)
    if getattr(arguments, "timeline", None):
        require_free(arguments.timeline, force=arguments.force)


def draw_ranking(
    arguments: Namespace, challenge: AnyChallenge, ranking: "Ranking", remarks: Remarks
) -> None:
    """Write the report of `compare`, if one was asked for."""
    if arguments.report and ranking.entries:
        from rarescore.report.assemble import write_report
        from rarescore.report.base import reporter_of

        remarks.note(write_report(reporter_of(challenge, ranking), arguments.report))


def draw_result(
    arguments: Namespace,
    challenge: AnyChallenge,
    submission: Any,
    result: Result,
    remarks: Remarks,
) -> None:
    """Write the report and the timeline of `score`, if they were asked for."""
    if not arguments.report and not arguments.timeline:
        return
    from rarescore.ranking.leaderboard import rank_entries
    from rarescore.ranking.names import own_name
    from rarescore.ranking.result import Entry
    from rarescore.report.base import reporter_of

    ranking = rank_entries(challenge, [Entry(own_name(arguments.predictions), result, submission)])
    path = arguments.timeline
    picture = path and reporter_of(challenge, ranking).timeline(path, arguments.video, remarks)
    draw_ranking(arguments, challenge, ranking, remarks)
    if picture:
        write_file(path, picture, force=arguments.force)
        remarks.note(f"Wrote the timeline to {path}.")
