"""Events from any file, folder or archive, and the check that two sides name the same videos."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from rarescore.cases.ids import check_unique, match_ids
from rarescore.display import quoted
from rarescore.files.sources import FileSet, Source
from rarescore.files.tables.columns import Table
from rarescore.files.tables.reader import read_tables
from rarescore.remarks import Remarks
from rarescore.tasks.events.inputs import tables
from rarescore.tasks.events.inputs.documents import is_event_document, read_document
from rarescore.tasks.events.model import Events, join_videos
from rarescore.tasks.events.settings import Cut, EventSettings

Form = Literal["json", "events", "frames"]


@dataclass(frozen=True)
class Side:
    """The labels or the predictions, as they were read."""

    name: str
    events: Events
    form: Form = "json"
    anonymous: bool = False
    """A single table with no video column, whose file name need not be a video's id."""


def read_side(files: FileSet, settings: EventSettings, cut: Cut, remarks: Remarks) -> Side:
    """Everything under a path. Frame tables become events in the given cut."""
    parts = files.read_each(lambda source: _read_source(source, settings, cut, remarks), remarks)
    events = join_videos([part.events for part in parts])
    side = Side(files.name, events, parts[0].form, len(parts) == 1 and parts[0].anonymous)
    if side.form == "frames":
        remarks.note(f"{files.name}: frames became events in the {cut} cut (--cut).")
    return unique_videos(side, remarks)


def unique_videos(side: Side, remarks: Remarks) -> Side:
    """The side, once no video is named twice."""
    check_unique(side.events.videos, side.name, "video", lambda n: f"video number {n + 1}", remarks)
    return side


def _read_source(source: Source, settings: EventSettings, cut: Cut, remarks: Remarks) -> list[Side]:
    document = source.json
    if is_event_document(document) or (
        isinstance(document, dict) and not any(key in tables.WORDS.names for key in document)
    ):
        return [Side(source.name, read_document(document, source.name, settings.labels, remarks))]
    sides = []
    for table in tables_of(source, settings, remarks):
        events = tables.read_table(table, settings.labels, cut, remarks)
        form: Form = "events" if tables.is_event_table(table) else "frames"
        sides.append(Side(table.name, events, form, anonymous=not table.find(tables.VIDEO)))
    return sides


def tables_of(source: Source, settings: EventSettings, remarks: Remarks) -> list[Table]:
    """The tables in a source. Of several sheets, each names its video."""
    found = read_tables(source, tables.WORDS, remarks, settings.sheet)
    if len(found) > 1:
        found = [replace(table, part=table.sheet or table.part) for table in found]
    return found


def on_videos(side: Side, videos: Sequence[str], anonymous: bool, remarks: Remarks) -> Events:
    """A side's events under the given ids. `anonymous` says that those are only a file's name."""
    events = side.events
    if len(videos) == len(events.videos) == 1 and (anonymous or side.anonymous):
        if events.videos[0] != videos[0]:
            remarks.note(f"{side.name}: taken to be the one video, {quoted(videos[0])}.")
        return replace(events, videos=tuple(videos))
    places = match_ids(list(events.videos), list(videos), side.name, "video", remarks)
    if places is None:
        return events
    ordered = events.of_videos([events.videos[place] for place in places])
    return replace(ordered, videos=tuple(videos))
