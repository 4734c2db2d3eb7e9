"""Checked events, as arrays. Bounds are inclusive frame numbers, so [5, 5] is one frame long.

A tuple cut starts a new event whenever the set of active labels changes. A per-label cut makes one
event of each label's unbroken run.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rarescore.arrays import Bools, Floats, Ints
from rarescore.display import counted
from rarescore.metrics.events import Spans, merged
from rarescore.settings import Cut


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
    score: Floats | None = None
    """How sure a submission is of each event. Only the pooled rule reads it."""

    @property
    def cells(self) -> int:
        """How many pairs of video and label there are."""
        return len(self.videos) * len(self.label_names)

    @cached_property
    def spans(self) -> Spans:
        """One span for each label of each event."""
        cell, event = self._cell_and_event_of_spans
        return Spans(cell, self.start[event], self.end[event])

    @cached_property
    def runs(self) -> Spans:
        """Each label's unbroken runs."""
        return merged(self.spans)

    @property
    def span_scores(self) -> Floats:
        """The score of each of the `spans`. Without scores, they all tie."""
        event = self._cell_and_event_of_spans[1]
        return np.zeros(len(event)) if self.score is None else self.score[event]

    @cached_property
    def _cell_and_event_of_spans(self) -> tuple[Ints, Ints]:
        event, label = np.nonzero(self.active)
        cell = self.video[event] * len(self.label_names) + label
        order = np.argsort(cell, kind="stable")
        return cell[order], event[order]

    def with_spans(self, spans: Spans) -> "Events":
        """The same videos with an event for each span, and no scores."""
        video, label = np.divmod(spans.cell, len(self.label_names))
        active = label[:, None] == np.arange(len(self.label_names))
        return Events(self.videos, self.label_names, video, spans.start, spans.end, active)

    def describe(self) -> str:
        """The events in a few words."""
        return f"{counted(len(self.start), 'event')} in {counted(len(self.videos), 'video')}"

    def of_videos(self, videos: Sequence[str]) -> "Events":
        """Only these videos, in this order."""
        place = {name: number for number, name in enumerate(videos)}
        moved = np.array([place.get(name, -1) for name in self.videos], dtype=np.int64)[self.video]
        kept = moved >= 0
        columns = moved[kept], self.start[kept], self.end[kept], self.active[kept]
        score = None if self.score is None else self.score[kept]
        return Events(tuple(videos), self.label_names, *columns, score)

    def to_document(self) -> dict[str, Any]:
        """The submission format."""
        events: list[list[dict[str, Any]]] = [[] for _ in self.videos]
        columns = self.video, self.start, self.end, self.active
        rows = zip(*(column.tolist() for column in columns), strict=True)
        for number, (video, start, end, row) in enumerate(rows):
            labels = [label for label, on in zip(self.label_names, row, strict=True) if on]
            score = {} if self.score is None else {"score": float(self.score[number])}
            events[video].append({"start": start, "end": end, "label": labels, **score})
        pairs = zip(self.videos, events, strict=True)
        return {"videos": [{"video_id": name, "events": listed} for name, listed in pairs]}


def join_videos(parts: Sequence[Events]) -> Events:
    """Events of different videos, with the same labels, as one. All or none must have scores."""
    scores = [part.score for part in parts if part.score is not None]
    offsets = np.cumsum([0, *(len(part.videos) for part in parts[:-1])])
    return Events(
        videos=tuple(name for part in parts for name in part.videos),
        label_names=parts[0].label_names,
        video=np.concatenate([p.video + offset for p, offset in zip(parts, offsets, strict=True)]),
        start=np.concatenate([part.start for part in parts]),
        end=np.concatenate([part.end for part in parts]),
        active=np.concatenate([part.active for part in parts]),
        score=np.concatenate(scores) if scores else None,
    )


def recut(events: Events, cut: Cut) -> Events:
    """The same frames and labels in the given cut, in order of video and time, with no scores."""
    runs = events.runs
    video, label = np.divmod(runs.cell, len(events.label_names))
    if cut == "per-label":
        order = np.lexsort((runs.start, video))
        return events.with_spans(Spans(*(column[order] for column in runs)))
    video, frame, place = _boundaries(video, runs)
    flips = np.zeros((len(frame), len(events.label_names)), dtype=np.bool_)
    flips[place, np.concatenate([label, label])] = True
    active = np.logical_xor.accumulate(flips, axis=0)
    kept = np.flatnonzero(active.any(axis=1))
    columns = video[kept], frame[kept], frame[kept + 1] - 1, active[kept]
    return Events(events.videos, events.label_names, *columns)


def with_pieces_joined(events: Events) -> Events:
    """Events per label, where one that starts on the frame after another's last is part of it.

    That undoes a tuple cut, and leaves events that overlap as they are.
    """
    spans = events.spans
    order = np.lexsort((spans.start, spans.cell))
    cell, start, end = (column[order] for column in spans)
    is_first = np.ones(len(order), dtype=np.bool_)
    is_first[1:] = (cell[1:] != cell[:-1]) | (start[1:] != end[:-1] + 1)
    joined = cell[is_first], start[is_first], end[np.roll(is_first, -1)]
    in_file_order = np.argsort(order[is_first])
    return events.with_spans(Spans(*(column[in_file_order] for column in joined)))


def from_frames(
    name: str, label_names: Sequence[str], frames: Ints, active: Bools, cut: Cut
) -> Events:
    """One video's frame table as events. `frames` rises, and a row holds until the next row."""
    changed = np.ones(len(frames), dtype=np.bool_)
    changed[1:] = (active[1:] != active[:-1]).any(axis=1)
    start = frames[changed]
    end = np.concatenate([start[1:] - 1, frames[-1:]])
    video = np.zeros(len(start), dtype=np.int64)
    return recut(Events((name,), tuple(label_names), video, start, end, active[changed]), cut)


def apparent_cut(events: Events) -> Cut | None:
    """The cut that the events come closer to, or `None` where both cuts give the same spans."""
    runs = events.runs
    place = _boundaries(runs.cell // len(events.label_names), runs)[2]
    as_tuples = int(place[len(runs.cell) :].sum() - place[: len(runs.cell)].sum())
    if as_tuples == len(runs.cell):
        return None
    return "tuple" if 2 * len(events.spans.cell) > as_tuples + len(runs.cell) else "per-label"


def _boundaries(video: Ints, runs: Spans) -> tuple[Ints, Ints, Ints]:
    """The distinct points where a run opens or closes, and each opening's then closing's point."""
    video = np.concatenate([video, video])
    frame = np.concatenate([runs.start, runs.end + 1])
    order = np.lexsort((frame, video))
    video, frame = video[order], frame[order]
    new = np.ones(len(frame), dtype=np.bool_)
    new[1:] = (video[1:] != video[:-1]) | (frame[1:] != frame[:-1])
    place = np.empty(len(frame), dtype=np.int64)
    place[order] = np.cumsum(new) - 1
    return video[new], frame[new], place


def scored_videos(truth: Events) -> list[str]:
    """The videos that count, which are those with any label, in the sorted order of their ids."""
    labelled = np.flatnonzero(np.bincount(truth.video, weights=truth.active.any(axis=1)))
    return sorted(truth.videos[video] for video in labelled)
