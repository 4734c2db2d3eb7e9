"""The two ways to cut frames into events. Pure array functions; none expands events to frames.

A tuple cut starts a new event whenever the set of active labels changes. A per-label cut makes one
event of each label's unbroken run.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rarescore.arrays import Bools, Ints
from rarescore.tasks.events.model import Events, Spans
from rarescore.tasks.events.settings import Cut


def merged(spans: Spans) -> Spans:
    """Join the spans of each cell that touch or overlap."""
    cell = np.concatenate([spans.cell, spans.cell])
    frame = np.concatenate([spans.start, spans.end + 1])
    # The sort is stable, so at one frame the openings come before the closings.
    order = np.lexsort((frame, cell))
    step = np.where(order < len(spans.cell), 1, -1)
    depth = np.cumsum(step)
    opens, closes = order[(depth == 1) & (step == 1)], order[depth == 0]
    return Spans(cell[opens], frame[opens], frame[closes] - 1)


def recut(events: Events, cut: Cut) -> Events:
    """The same frames and labels in the given cut, in order of video and time."""
    runs = merged(events.spans)
    video, label = np.divmod(runs.cell, len(events.label_names))
    if cut == "per-label":
        order = np.lexsort((runs.start, video))
        active = label[order, None] == np.arange(len(events.label_names))
        return replace(
            events, video=video[order], start=runs.start[order], end=runs.end[order], active=active
        )
    video, frame, place = _boundaries(video, runs)
    flips = np.zeros((len(frame), len(events.label_names)), dtype=np.bool_)
    flips[place, np.concatenate([label, label])] = True
    active = np.logical_xor.accumulate(flips, axis=0)
    kept = np.flatnonzero(active.any(axis=1))
    return replace(
        events, video=video[kept], start=frame[kept], end=frame[kept + 1] - 1, active=active[kept]
    )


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
    runs = merged(events.spans)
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
