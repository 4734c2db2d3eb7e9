"""The steps of decoding, on one row of frames or on its runs. Pure array functions.

A median followed by a threshold is a majority vote, and opening and closing only compare the
lengths of runs and gaps. So no step but the first looks at every frame.
"""

from collections.abc import Iterable
from functools import reduce
from itertools import chain, pairwise

import numpy as np
from scipy.ndimage import median_filter

from rarescore_baseline.scorer import Bools, Ints, Singles, Spans

_LEAST = 1e-7
_WIDEST_MERGED = 15
_BLOCK = 1 << 15


def smoothed(row: Singles, window: int) -> Singles:
    """The running median over an odd window, with the first and last value repeated outward."""
    if window == 1:
        return row
    half = window // 2
    padded = np.pad(row, half, mode="edge")
    if window > _WIDEST_MERGED:
        return np.asarray(median_filter(padded, window)[half:-half])
    blocks = (padded[first : first + _BLOCK + 2 * half] for first in range(0, len(row), _BLOCK))
    return np.concatenate([_ranked({1: [block]}, window, [half])[0] for block in blocks])


def _ranked(known: dict[int, list[Singles]], width: int, ranks: Iterable[int]) -> list[Singles]:
    """A merge sort of all windows at once, in which overlapping windows share their halves.

    `known[width][k]` holds the k-th smallest value of every window of that width. It takes only
    minima and maxima of whole arrays, which for short windows beats scipy's heap.
    """
    left, right = width // 2, width - width // 2
    for part in (left, right):
        if part not in known:
            known[part] = _ranked(known, part, range(part))
    a, b = [each[:-right] for each in known[left]], [each[left:] for each in known[right]]

    def smallest(k: int) -> Singles:
        pairs = (np.maximum(a[i], b[k - 1 - i]) for i in range(max(0, k - right), min(k, left)))
        return reduce(np.minimum, chain(a[k : k + 1], b[k : k + 1], pairs))

    return list(map(smallest, ranks))


def majority(active: Bools, window: int) -> Bools:
    """`smoothed`, for booleans. Sums over 1, 2, 4, ... frames add up to the sum over the window."""
    half, count = window // 2, len(active)
    sums = np.empty(count + 2 * half, dtype=np.min_scalar_type(window))
    sums[:half], sums[half : half + count], sums[half + count :] = active[0], active, active[-1]
    votes, done, width = sums[:count].copy(), 1, 1
    while 2 * width <= window:
        sums = sums[:-width] + sums[width:]
        width *= 2
        if window & width:
            votes += sums[done : done + count]
            done += width
    return votes > half


def run_edges(active: Bools) -> Ints:
    """Where each run starts and where it has ended, in turn."""
    return np.flatnonzero(np.diff(active, prepend=False, append=False))


def running_max_path(regions: Singles) -> Ints:
    """Where each region starts, and the last has ended, if the furthest one yet seen holds."""
    reached = np.maximum.accumulate(regions.argmax(axis=0))
    return np.searchsorted(reached, np.arange(len(regions) + 1))


def best_path(regions: Singles) -> Ints:
    """The same for the likeliest path that never goes back. It may start late, skip or end early.

    This is Viterbi's algorithm, taken region by region so that each pass is one running maximum.
    """
    count, floored = regions.shape[1], np.maximum(regions, _LEAST)
    # What it is worth to enter each later region at each frame, having come the best way.
    entries = np.zeros((len(regions) - 1, count + 1))
    np.log(floored[:-1] / floored[1:], out=entries[:, 1:], dtype=np.float32)
    np.cumsum(entries, axis=1, out=entries)
    for earlier, later in pairwise(entries):
        later += np.maximum.accumulate(earlier)
    edges = [count]
    for entry in entries[::-1]:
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
