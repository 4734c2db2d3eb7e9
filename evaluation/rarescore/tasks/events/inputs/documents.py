"""Events in the submission format: {"videos": [{"video_id", "events": [...]}]}."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rarescore.display import quoted
from rarescore.files.columns import as_float, as_text
from rarescore.messages import InputError, Messages
from rarescore.tasks.events.inputs.fields import fault_at, note_unused, read_bounds, read_label_sets
from rarescore.tasks.events.model import Events

_EVENT = '{"start": 20, "end": 164, "label": ["mouth"]}'


def is_event_document(document: Any) -> bool:
    """Whether JSON is meant as events: the whole format, a list of videos, or one video."""
    first = document[0] if isinstance(document, list) and document else document
    return isinstance(first, dict) and ("events" in first or "videos" in document)


def read_document(
    document: Any, name: str, label_names: Sequence[str], messages: Messages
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
    for row, event in enumerate(event for events in listed for event in events):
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
    note_unused(sorted(map(str, keys - {"start", "end", "label"})), messages)
    bounds = (np.array(list(map(_frame, values)), dtype=np.float64) for values in (starts, ends))
    first, last = read_bounds(next(bounds), next(bounds), place, messages)
    active = read_label_sets(sets, label_names, place, messages)
    return Events(tuple(ids), tuple(label_names), video, first, last, active)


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
    return as_float(value.item() if isinstance(value, np.number) else value)
