"""The steps of decoding, on one row of frames or on its runs. Pure array functions.

A median followed by a threshold is a majority vote, and opening and closing only compare the
lengths of runs and gaps. So no step but the first looks at every frame.
"""

import numpy as np
from scipy.ndimage import median_filter

from rarescore.arrays import Bools, Ints, Singles
from rarescore.events.model import Spans

_LEAST = 1e-7


def smoothed(row: Singles, window: int) -> Singles:
    """The running median over an odd window, with the first and last value repeated outward."""
    if window == 1:
        return row
    padded = np.pad(row, window // 2, mode="edge")
    medians: Singles = median_filter(padded, window)[window // 2 : -(window // 2)]
    return medians


def majority(marks: Bools, window: int) -> Bools:
    """`smoothed`, for marks. Sums over 1, 2, 4, ... frames add up to the sum over the window."""
    half, count = window // 2, len(marks)
    sums = np.empty(count + 2 * half, dtype=np.min_scalar_type(window))
    sums[:half], sums[half : half + count], sums[half + count :] = marks[0], marks, marks[-1]
    votes, done, width = sums[:count].copy(), 1, 1
    while 2 * width <= window:
        sums = sums[:-width] + sums[width:]
        width *= 2
        if window & width:
            votes += sums[done : done + count]
            done += width
    return votes > half


def run_edges(marks: Bools) -> Ints:
    """Where each run starts and where it has ended, in turn."""
    return np.flatnonzero(np.diff(marks, prepend=False, append=False))


def running_max_path(regions: Singles) -> Ints:
    """Where each region starts, and the last has ended, if the furthest one yet seen holds."""
    reached = np.maximum.accumulate(regions.argmax(axis=0))
    return np.searchsorted(reached, np.arange(len(regions) + 1))


def best_path(regions: Singles) -> Ints:
    """The same for the likeliest path that never goes back. It may start late, skip or end early.

    This is Viterbi's algorithm, taken region by region so that each pass is one running maximum.
    """
    count = regions.shape[1]
    totals = np.zeros((len(regions), count + 1))
    np.cumsum(np.log(np.maximum(regions, _LEAST)), axis=1, dtype=np.float64, out=totals[:, 1:])
    best, entries = totals[0], []
    for total in totals[1:]:
        entries.append(best - total)  # the worth of entering this region at each frame
        best = total + np.maximum.accumulate(entries[-1])
    edges = [count]
    for entry in reversed(entries):
        edges.append(int(np.argmax(entry[: edges[-1] + 1])))
    return np.array([0, *reversed(edges)])


def within(spans: Spans, first: Ints, last: Ints) -> Spans:
    """The parts of the spans between the first and last frame allowed in each cell."""
    start, end = np.maximum(spans.start, first[spans.cell]), np.minimum(spans.end, last[spans.cell])
    kept = start <= end
    return Spans(spans.cell[kept], start[kept], end[kept])


def opened(spans: Spans, size: int) -> Spans:
    """Without the runs shorter than `size`."""
    kept = spans.end - spans.start + 1 >= size
    return Spans(*(column[kept] for column in spans))


def closed(spans: Spans, size: int) -> Spans:
    """With the gaps shorter than `size` filled. The spans of a cell are in order and apart."""
    apart = np.ones(len(spans.cell) + 1, dtype=np.bool_)
    apart[1:-1] = (np.diff(spans.cell) != 0) | (spans.start[1:] - spans.end[:-1] > size)
    return Spans(spans.cell[apart[:-1]], spans.start[apart[:-1]], spans.end[apart[1:]])
