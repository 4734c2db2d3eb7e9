"""Checked events, as arrays. Bounds are inclusive frame numbers, so [5, 5] is one frame long."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rarescore.arrays import Bools, Ints
from rarescore.display import counted


class Spans(NamedTuple):
    """Stretches of frames, each in one cell: a pair of video and label.

    Sorted by cell, and within a cell in file order. A cell is `video * len(label_names) + label`.
    """

    cell: Ints
    start: Ints
    end: Ints


@dataclass(frozen=True)
class Events:
    """The events of several videos, in file order."""

    videos: tuple[str, ...]
    label_names: tuple[str, ...]
    video: Ints
    """Each event's place in `videos`."""
    start: Ints
    end: Ints
    active: Bools
    """One row per event and one column per label."""

    @property
    def cells(self) -> int:
        """How many pairs of video and label there are."""
        return len(self.videos) * len(self.label_names)

    @cached_property
    def spans(self) -> Spans:
        """One span for each label of each event."""
        event, label = np.nonzero(self.active)
        cell = self.video[event] * len(self.label_names) + label
        order = np.argsort(cell, kind="stable")
        return Spans(cell[order], self.start[event[order]], self.end[event[order]])

    def describe(self) -> str:
        """The events in a few words."""
        return f"{counted(len(self.start), 'event')} in {counted(len(self.videos), 'video')}"

    def of_videos(self, videos: Sequence[str]) -> "Events":
        """Only these videos, in this order."""
        place = {name: number for number, name in enumerate(videos)}
        moved = np.array([place.get(name, -1) for name in self.videos], dtype=np.int64)[self.video]
        kept = moved >= 0
        columns = moved[kept], self.start[kept], self.end[kept], self.active[kept]
        return Events(tuple(videos), self.label_names, *columns)

    def to_document(self) -> dict[str, Any]:
        """The submission format."""
        events: list[list[dict[str, Any]]] = [[] for _ in self.videos]
        columns = self.video, self.start, self.end, self.active
        for video, start, end, row in zip(*(column.tolist() for column in columns), strict=True):
            labels = [label for label, on in zip(self.label_names, row, strict=True) if on]
            events[video].append({"start": start, "end": end, "label": labels})
        pairs = zip(self.videos, events, strict=True)
        return {"videos": [{"video_id": name, "events": listed} for name, listed in pairs]}


def join_videos(parts: Sequence[Events]) -> Events:
    """Events of different videos, with the same labels, as one."""
    offsets = np.cumsum([0, *(len(part.videos) for part in parts[:-1])])
    return Events(
        videos=tuple(name for part in parts for name in part.videos),
        label_names=parts[0].label_names,
        video=np.concatenate([p.video + offset for p, offset in zip(parts, offsets, strict=True)]),
        start=np.concatenate([part.start for part in parts]),
        end=np.concatenate([part.end for part in parts]),
        active=np.concatenate([part.active for part in parts]),
    )
