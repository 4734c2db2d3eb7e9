"""Events from any file, folder or archive, and the check that two sides name the same videos.

A file holds tables, or the submission format: {"videos": [{"video_id", "events": [...]}]}.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from rarescore.display import quoted
from rarescore.files.columns import Table, as_float, as_text
from rarescore.files.reader import read_tables
from rarescore.files.sources import FileSet, Source
from rarescore.inputs.ids import check_unique, match_ids
from rarescore.messages import InputError, Messages
from rarescore.settings import Cut
from rarescore.tasks.events import tables
from rarescore.tasks.events.fields import (
    fault_at,
    note_unused,
    read_bounds,
    read_label_sets,
    read_scores,
    score_field,
)
from rarescore.tasks.events.model import Events, join_videos
from rarescore.tasks.events.settings import EventSettings

EventForm = Literal["json", "events", "frames"]
_EVENT = '{"start": 20, "end": 164, "label": ["mouth"]}'


@dataclass(frozen=True)
class EventFile:
    """The labels or the predictions, as they were read."""

    name: str
    events: Events
    form: EventForm = "json"
    anonymous: bool = False
    """A single table with no video column, whose file name need not be a video's id."""


def read_side(
    files: FileSet, settings: EventSettings, cut: Cut, messages: Messages, *, scored: bool = False
) -> EventFile:
    """Everything under a path. Frame tables become events in the given cut.

    If `scored`, the events may have scores.
    """
    parts = files.read_each(
        lambda source: _read_source(source, settings, cut, messages, scored), messages
    )
    unscored = [part for part in parts if part.events.score is None and len(part.events.start)]
    if unscored and any(part.events.score is not None for part in parts):
        raise InputError(
            f"{unscored[0].name}: these events have no score, and those of other files have. Give "
            "every event a score, or none."
        )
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
    source: Source, settings: EventSettings, cut: Cut, messages: Messages, scored: bool
) -> list[EventFile]:
    document = source.json
    if is_event_document(document) or (
        isinstance(document, dict) and not any(key in tables.SCHEMA.words.names for key in document)
    ):
        events = read_document(document, source.name, settings.labels, messages, scored=scored)
        return [EventFile(source.name, events)]
    sides = []
    for table in tables_of(source, settings, messages):
        events = tables.read_table(table, settings.labels, cut, messages, scored=scored)
        form: EventForm = "events" if tables.is_event_table(table) else "frames"
        sides.append(EventFile(table.name, events, form, anonymous=not table.find(tables.VIDEO)))
    return sides


def tables_of(source: Source, settings: EventSettings, messages: Messages) -> list[Table]:
    """The tables in a source. Of several sheets, each names its video."""
    found = read_tables(source, tables.SCHEMA.words, messages, settings.sheet)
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


# The submission format


def is_event_document(document: Any) -> bool:
    """Whether JSON is meant as events: the whole format, a list of videos, or one video."""
    first = document[0] if isinstance(document, list) and document else document
    return isinstance(first, dict) and ("events" in first or "videos" in document)


def read_document(
    document: Any,
    name: str,
    label_names: Sequence[str],
    messages: Messages,
    *,
    scored: bool = False,
) -> Events:
    """The events of a parsed document. Video ids are not yet checked for repeats."""
    videos = document.get("videos", [document]) if isinstance(document, dict) else document
    if not is_event_document(document) or not isinstance(videos, list) or not videos:
        raise InputError(
            f'{name}: there is no list of videos. Write {{"videos": [{{"video_id": "1", '
            f'"events": [{_EVENT}]}}]}}.'
        )
    ids, listed = [], []
    for number, entry in enumerate(videos, 1):
        video_id, events = (
            entry.get(key) if isinstance(entry, dict) else None for key in ("video_id", "events")
        )
        named = isinstance(video_id, str | int | float | np.integer) and type(video_id) is not bool
        if not named or not isinstance(events, list):
            messages.problem(
                InputError(
                    f'{name}, video number {number}: it needs a "video_id" and a list of '
                    '"events". Give an empty list for a video without events.'
                )
            )
        ids.append(as_text(video_id) if named else f"number {number}")
        listed.append(events if isinstance(events, list) else [])
    sizes = list(map(len, listed))
    video = np.repeat(np.arange(len(ids)), sizes)
    firsts = np.cumsum(sizes) - sizes

    def place(row: int) -> tuple[str, str]:
        event = f"event {row - firsts[video[row]] + 1}"
        return (
            f"{name}, video {quoted(ids[video[row]])}, {event}",
            f"{name}, video number {video[row] + 1}, {event}",
        )

    starts, ends, sets, keys = [], [], [], set()
    entries = [event for events in listed for event in events]
    for row, event in enumerate(entries):
        try:
            start, end, words = event["start"], event["end"], _words(event["label"])
            keys.update(event)
        except (KeyError, TypeError):
            fault = f"it needs a start, an end and a label that is text or a list. Write {_EVENT}."
            messages.problem(fault_at(place(row), fault))
            start, end, words = 0, 0, ()
        starts.append(start)
        ends.append(end)
        sets.append(words)
    further, score = sorted(map(str, keys - {"start", "end", "label"})), None
    if scored and (field := score_field(further, name)):
        further.remove(field)
        given = [_number(e.get(field)) if isinstance(e, dict) else 0.0 for e in entries]
        score = read_scores(np.array(given), place, messages)
    note_unused(further, messages)
    bounds = (np.array(list(map(_frame, values)), dtype=np.float64) for values in (starts, ends))
    first, last = read_bounds(next(bounds), next(bounds), place, messages)
    active = read_label_sets(sets, label_names, place, messages)
    return Events(tuple(ids), tuple(label_names), video, first, last, active, score)


def _words(label: Any) -> tuple[str, ...]:
    if isinstance(label, str):
        return (label,) if label else ()
    if not isinstance(label, list | tuple):
        raise TypeError
    "".join(label)  # raises TypeError unless all are text
    return tuple(label)


def _frame(value: Any) -> float:
    if type(value) is str and value.isascii() and value.isdigit():
        return float(value)
    return _number(value)


def _number(value: Any) -> float:
    return as_float(value.item() if isinstance(value, np.number) else value)
