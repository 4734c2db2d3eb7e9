"""`rarescore score`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rarescore.cli import options
from rarescore.errors import UsageError
from rarescore.files.output import require_empty, write_file
from rarescore.remarks import Remarks
from rarescore.tasks.opening import open_pair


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
    options.add_scoring(parser)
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


def run(arguments: Namespace) -> int:
    """Print one submission's result, and draw what was asked for."""
    if arguments.video and not arguments.timeline:
        raise UsageError("--video chooses what --timeline draws. Add --timeline FILE.")
    if arguments.report:
        require_empty(arguments.report)
    remarks = Remarks()
    flags = options.settings_of(arguments)
    challenge, submission = open_pair(arguments.predictions, arguments.labels, flags, remarks)
    result = challenge.score_locally(submission, remarks, arguments.by)
    picture = None
    if arguments.timeline:
        from rarescore.tasks.events.report.timeline import draw_timelines

        picture = draw_timelines(
            challenge,
            submission,
            result,
            arguments.timeline,
            arguments.video,
            remarks,
            force=arguments.force,
        )
    if arguments.report:
        from rarescore.ranking.leaderboard import rank_entries
        from rarescore.ranking.names import own_name
        from rarescore.ranking.result import Entry
        from rarescore.report.assemble import write_report

        entry = Entry(own_name(arguments.predictions), result, submission)
        remarks.note(write_report(challenge, rank_entries(challenge, [entry]), arguments.report))
    if picture is not None:
        write_file(arguments.timeline, picture, force=arguments.force)
        remarks.note(f"Wrote the timeline to {arguments.timeline}.")
    options.show(arguments, remarks.notes, result, result.to_dict())
    return 0
