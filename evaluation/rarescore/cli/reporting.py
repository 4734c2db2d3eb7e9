"""The flags of `score` and `compare` that draw, and what they write."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rarescore.challenge.challenge import AnyChallenge
from rarescore.cli import options
from rarescore.display import flag
from rarescore.files.output import require_empty, require_free, write_file
from rarescore.messages import Messages, UsageError

if TYPE_CHECKING:
    from rarescore.ranking.result import Ranking


def add_report(parser: ArgumentParser) -> None:
    """The flags of the report."""
    group = parser.add_argument_group("report")
    group.add_argument(
        "--report",
        type=Path,
        metavar="DIR",
        help="write a page, figures and tables to a new folder",
    )
    group.add_argument(
        "--figure-width",
        type=_millimetres,
        metavar="MM",
        help="lay the figures' files out for this width (default 180; a column is about 88)",
    )
    group.add_argument(
        "--names", type=Path, metavar="FILE", help="a table with the columns name and display_name"
    )
    group.add_argument(
        "--images",
        type=Path,
        metavar="DIR",
        help="the images or stacks, to show some cases; beside YOLO files, their cases and sizes",
    )


def _millimetres(text: str) -> float:
    with suppress(ValueError):
        if 70 <= (width := float(text.removesuffix("mm"))) <= 500:
            return width
    raise ArgumentTypeError("give a width in millimetres, from 70 to 500")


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
    timeline = getattr(arguments, "timeline", None)
    if getattr(arguments, "video", None) and not timeline:
        raise UsageError("--video chooses what --timeline draws. Add --timeline FILE.")
    for name in ("names", *(() if timeline else ("figure_width",))):
        if getattr(arguments, name) and not arguments.report:
            raise UsageError(f"{flag(name)} applies to the report. Add --report DIR.")
    if arguments.images and not arguments.images.is_dir():
        raise UsageError(f"{arguments.images}: give --images the folder of the images or stacks.")
    if arguments.report:
        require_empty(arguments.report)
    if timeline:
        require_free(timeline, force=arguments.force)


def draw_ranking(
    arguments: Namespace, challenge: AnyChallenge, ranking: "Ranking", messages: Messages
) -> UsageError | None:
    """Write the report and the timeline, if they were asked for.

    A timeline that there is no room to draw gives an error, to be raised once the score is shown.
    """
    path = getattr(arguments, "timeline", None)
    if arguments.images and not arguments.report and challenge.settings.task != "lesions":
        raise UsageError("--images applies to the report. Add --report DIR.")
    if not ranking.entries or not (arguments.report or path):
        return None
    from rarescore.report import names
    from rarescore.report.assemble import write_report
    from rarescore.report.base import Options, reporter_of
    from rarescore.report.drawing import NO_ROOM

    known = [*ranking.names, *(name for name, _ in ranking.rejected)]
    given = names.read_names(arguments.names, known, messages) if arguments.names else {}
    shown = names.display_names(ranking.names, given)
    asked = Options(arguments.figure_width or Options.millimetres, arguments.images, messages)
    reporter = reporter_of(challenge, ranking.renamed(shown), asked)
    picture = path and reporter.timeline(path, arguments.video)
    if arguments.report:
        write_report(reporter, shown, arguments.report)
    if path and picture:
        write_file(path, picture, force=arguments.force)
        messages.note(f"Wrote the timeline to {path}.")
    elif path:
        return UsageError(f"{path} was not written. {NO_ROOM} Or write the timeline as .html.")
    return None
