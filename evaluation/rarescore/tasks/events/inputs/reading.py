"""Events from any file, folder or archive, and the check that two sides name the same videos."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from rarescore.display import quoted
from rarescore.files.columns import Table
from rarescore.files.reader import read_tables
from rarescore.files.sources import FileSet, Source
from rarescore.inputs.ids import check_unique, match_ids
from rarescore.messages import Messages
from rarescore.settings import Cut
from rarescore.tasks.events.inputs import tables
from rarescore.tasks.events.inputs.documents import is_event_document, read_document
from rarescore.tasks.events.model import Events, join_videos
from rarescore.tasks.events.settings import EventSettings

EventForm = Literal["json", "events", "frames"]


@dataclass(frozen=True)
class EventFile:
    """The labels or the predictions, as they were read."""

    name: str
    events: Events
    form: EventForm = "json"
    anonymous: bool = False
    """A single table with no video column, whose file name need not be a video's id."""


def read_side(files: FileSet, settings: EventSettings, cut: Cut, messages: Messages) -> EventFile:
    """Everything under a path. Frame tables become events in the given cut."""
    parts = files.read_each(lambda source: _read_source(source, settings, cut, messages), messages)
    events = join_videos([part.events for part in parts])
    side = EventFile(files.name, events, parts[0].form, len(parts) == 1 and parts[0].anonymous)
    if side.form == "frames":
        messages.note_on(files.name, f"frames became events in the {cut} cut (--cut).")
    return unique_videos(side, messages)


def unique_videos(side: EventFile, messages: Messages) -> EventFile:
    """The side, once no video is named twice."""
    check_unique(
        side.events.videos, side.name, "video", lambda n: f"video number {n + 1}", messages
    )
    return side


def _read_source(
    source: Source, settings: EventSettings, cut: Cut, messages: Messages
) -> list[EventFile]:
    document = source.json
    if is_event_document(document) or (
        isinstance(document, dict) and not any(key in tables.WORDS.names for key in document)
    ):
        return [
            EventFile(source.name, read_document(document, source.name, settings.labels, messages))
        ]
    sides = []
    for table in tables_of(source, settings, messages):
        events = tables.read_table(table, settings.labels, cut, messages)
        form: EventForm = "events" if tables.is_event_table(table) else "frames"
        sides.append(EventFile(table.name, events, form, anonymous=not table.find(tables.VIDEO)))
    return sides


def tables_of(source: Source, settings: EventSettings, messages: Messages) -> list[Table]:
    """The tables in a source. Of several sheets, each names its video."""
    found = read_tables(source, tables.WORDS, messages, settings.sheet)
    if len(found) > 1:
        found = [replace(table, part=table.sheet or table.part) for table in found]
    return found


def on_videos(
    side: EventFile, videos: Sequence[str], anonymous: bool, messages: Messages
) -> Events:
    """A side's events under the given ids. `anonymous` says that those are only a file's name."""
    events = side.events
    if len(videos) == len(events.videos) == 1 and (anonymous or side.anonymous):
        if events.videos[0] != videos[0]:
            messages.note_on(side.name, f"taken to be the one video, {quoted(videos[0])}.")
        return replace(events, videos=tuple(videos))
    places = match_ids(list(events.videos), list(videos), side.name, "video", messages)
    if places is None:
        return events
    ordered = events.of_videos([events.videos[place] for place in places])
    return replace(ordered, videos=tuple(videos))
