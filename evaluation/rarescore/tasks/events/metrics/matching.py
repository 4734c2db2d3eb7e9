"""The official greedy matching of predicted spans to true ones. Pure array functions.

In file order, each prediction takes the first unmatched true span of its cell whose IoU is at or
above the threshold. Spans may overlap and come in any order.

To stay near linear time, a prediction meets only true spans of about its own length that start
near it, and identical true spans are met once.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from rarescore.arrays import Ints
from rarescore.tasks.events.model import Spans

_LENGTH_CLASSES = 64
_PAIRS_AT_ONCE = 1 << 20


def match(truth: Spans, predicted: Spans, threshold: float) -> Ints:
    """For each predicted span, the true span that it takes, or -1."""
    if not len(truth.cell) or not len(predicted.cell):
        return np.full(len(predicted.cell), -1, dtype=np.int64)
    order = np.lexsort((truth.end, truth.start, _length_class(truth), truth.cell))
    ordered = np.stack(truth)[:, order]
    firsts = np.flatnonzero(np.r_[True, (ordered[:, 1:] != ordered[:, :-1]).any(axis=0)])
    distinct = Spans(*ordered[:, firsts])

    # The copies of distinct span d that are still free are queue[head[d]:stop[d]], in file order.
    queue: list[int] = order.tolist()
    head: list[int] = firsts.tolist()
    stop = [*head[1:], len(queue)]
    taken = [-1] * len(predicted.cell)
    for guesses, options in _close_pairs(distinct, predicted, threshold):
        current = held = -1
        for guess, option in zip(guesses.tolist(), options.tolist(), strict=True):
            if head[option] == stop[option]:
                continue
            span = queue[head[option]]
            if guess == current:
                if span > taken[guess]:
                    continue
                head[held] -= 1
            current, held, taken[guess] = guess, option, span
            head[option] += 1
    return np.array(taken, dtype=np.int64)


def _length_class(spans: Spans) -> Ints:
    return _bits(spans.end - spans.start + 1)


def _bits(lengths: Ints) -> Ints:
    return np.frexp(lengths)[1].astype(np.int64)


def _close_pairs(truth: Spans, predicted: Spans, threshold: float) -> Iterator[tuple[Ints, Ints]]:
    """Every pair at or above the threshold, in order of prediction, a bounded batch at a time."""
    guess, first, count = _windows(truth, predicted, threshold)
    before = np.cumsum(count) - count
    edges = np.flatnonzero(np.diff(before // _PAIRS_AT_ONCE)) + 1
    edges = np.searchsorted(guess, guess[edges])  # a prediction's windows stay in one batch
    for low, high in pairwise([0, *edges.tolist(), len(guess)]):
        sizes = count[low:high]
        p = np.repeat(guess[low:high], sizes)
        t = np.repeat(first[low:high] - (np.cumsum(sizes) - sizes), sizes) + np.arange(len(p))
        starts, ends = (truth.start[t], predicted.start[p]), (truth.end[t], predicted.end[p])
        shared = np.minimum(*ends) - np.maximum(*starts) + 1
        close = shared / (np.maximum(*ends) - np.minimum(*starts) + 1) >= threshold
        yield p[close], t[close]


def _windows(truth: Spans, predicted: Spans, threshold: float) -> tuple[Ints, Ints, Ints]:
    """Ranges of the sorted true spans that could match: prediction, first span and count."""
    length = predicted.end - predicted.start + 1
    # The bounds are a frame wider than exact arithmetic needs, to be safe from rounding.
    shortest = np.maximum((length * threshold).astype(np.int64) - 1, 1)
    longest = (length / threshold * (1 + 1e-12)).astype(np.int64) + 1
    classes = _bits(longest) - _bits(shortest) + 1
    guess = np.repeat(np.arange(len(length)), classes)
    size = np.repeat(_bits(shortest) - (np.cumsum(classes) - classes), classes)
    size += np.arange(len(guess))

    reach = np.minimum(longest[guess], 1 << size)
    earliest = predicted.end[guess] + 1 - longest[guess]
    earliest = np.maximum(earliest, predicted.start[guess] + 1 - reach)
    latest = (predicted.end + 1 - shortest)[guess]

    # Starts are replaced by their ranks, so that one integer orders cell, length and start.
    starts, rank = np.unique(truth.start, return_inverse=True)
    key = (truth.cell * _LENGTH_CLASSES + _length_class(truth)) * len(starts) + rank
    base = (predicted.cell[guess] * _LENGTH_CLASSES + size) * len(starts)
    first = np.searchsorted(key, base + np.searchsorted(starts, earliest, side="left"))
    count = np.searchsorted(key, base + np.searchsorted(starts, latest, side="right")) - first
    some = count > 0
    return guess[some], first[some], count[some]
