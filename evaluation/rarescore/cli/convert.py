"""`rarescore convert`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rarescore.challenge.challenge import as_ordinary
from rarescore.challenge.opening import with_plugin
from rarescore.cli import options
from rarescore.display import counted
from rarescore.files.sources import open_files
from rarescore.messages import Messages, SubmissionError, UsageError, blame
from rarescore.plugin import Plugin
from rarescore.settings import Cut
from rarescore.tasks.events.model import recut
from rarescore.tasks.events.reading import read_side
from rarescore.tasks.events.settings import EventSettings
from rarescore.tasks.events.writing import EVENT_SUFFIXES, write_events, write_frames

_FORMATS = {"events": EVENT_SUFFIXES, "frames": (".csv", ".tsv", "")}


def add_arguments(parser: ArgumentParser) -> None:
    """What to read, and what to write."""
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="events, an event table, or frame tables"
    )
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help=".json or .xlsx for events; .csv, .tsv or a new folder for frames",
    )
    parser.add_argument(
        "--cut",
        choices=["tuple", "per-label"],
        help="cut the events this way (default: tuple for frames; events stay as they are)",
    )
    parser.add_argument(
        "--to",
        choices=list(_FORMATS),
        help="what a .csv or .tsv file holds (default: frames from events, events from frames)",
    )
    options.add_force(parser)
    options.add_settings(parser, "reading tables", ["label_names", "sheet"])


def run(arguments: Namespace) -> int:
    """Write the same labels and frames in another form."""
    out, suffix = arguments.out, arguments.out.suffix.lower()
    forms = [form for form, suffixes in _FORMATS.items() if suffix in suffixes]
    if not forms or arguments.to not in (None, *forms):
        raise UsageError(
            f"{out}: events are written as .json, .xlsx, .csv or .tsv, and frames as .csv, .tsv "
            "or a folder. Change the name or --to."
        )
    settings = EventSettings().override({"labels": arguments.label_names, "sheet": arguments.sheet})
    messages = Messages()
    cut: Cut = arguments.cut or "tuple"
    settings = with_plugin(settings, Plugin.open(arguments.plugin))
    with (
        blame(SubmissionError),
        as_ordinary(open_files(arguments.file), settings, None, messages) as (files, _),
    ):
        side = read_side(files, settings, cut, messages, scored=settings.is_pooled)
    events = recut(side.events, arguments.cut) if arguments.cut else side.events
    form = arguments.to or forms[0 if side.form == "frames" else -1]
    if side.events.score is not None and (arguments.cut or form == "frames"):
        messages.note("The scores are not written, since frames and re-cut events have none.")
    (write_frames if form == "frames" else write_events)(events, out, force=arguments.force)
    what = "frames" if form == "frames" else counted(len(events.start), "event")
    options.show(
        arguments,
        messages.notes,
        f"Wrote {what} of {counted(len(events.videos), 'video')} to {out}",
    )
    return 0
