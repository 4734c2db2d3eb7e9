"""Which marks are close enough to which findings: boxes by their IoU, and points by distance.

A box is a row with its lower and then its upper corner, along any number of axes, so an event is a
box along one. Only the pairs that overlap along one axis are looked at, a batch at a time. Memory
therefore follows the number of hits, which has a limit.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarescore import limits
from rarescore.arrays import Bools, Floats, Ints
from rarescore.messages import SubmissionError

_PAIRS_AT_ONCE = 1 << 16
_PAIRS_WORTH_ANOTHER_AXIS = 1 << 22
_DECIMALS = 8
_MARGIN = 1 + 1e-6
"""The search around a point reaches a little too far, so that only the exact rule decides."""


class TooManyHitsError(SubmissionError):
    """The limit of hits is passed. `case` is the one with the most of those that were found."""

    def __init__(self, case: int) -> None:
        super().__init__(
            f"More than the limit of {limits.HITS:,} pairs of a prediction and a finding are "
            "close enough to match. Keep fewer predictions in each place, as non-maximum "
            "suppression does."
        )
        self.case = case


class Hits(NamedTuple):
    """Pairs of a finding and a mark in one case, each by its number."""

    lesion: Ints
    mark: Ints
    closeness: Floats
    """The IoU, or for points the squared distance with a minus sign."""

    def take(self, chosen: Bools | Ints) -> "Hits":
        """Some of the pairs. To take all makes no copy."""
        if chosen.dtype == np.bool_ and chosen.all():
            return self
        return Hits(self.lesion[chosen], self.mark[chosen], self.closeness[chosen])


def joined_hits(parts: Iterable[Hits]) -> Hits:
    """Several sets of pairs, one after the other."""
    empty = Hits(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
    return Hits(*map(np.concatenate, zip(empty, *parts, strict=True)))


class Locations(NamedTuple):
    """Points or boxes. Only those of the same case can meet."""

    case: Ints
    place: Floats


def box_hits(
    lesions: Locations,
    marks: Locations,
    at_least: float,
    crowd: Bools | None = None,
    *,
    as_pycocotools: bool = False,
) -> Hits:
    """The boxes whose intersection over union is at least this. No pixel is added to a side.

    For a finding that is a `crowd`, the mark's own area takes the place of the union. With
    `as_pycocotools`, an IoU that lies on a threshold is rounded to the same side as there.
    """
    (lower, upper), (mark_lower, mark_upper) = (
        np.hsplit(lesions.place, 2),
        np.hsplit(marks.place, 2),
    )
    sides = _sides_as_written if as_pycocotools else np.subtract
    area, mark_area = sides(upper, lower).prod(axis=1), sides(mark_upper, mark_lower).prod(axis=1)

    def among(lesion: Ints, mark: Ints) -> Hits:
        ends = np.minimum(upper[lesion], mark_upper[mark])
        shared = (ends - np.maximum(lower[lesion], mark_lower[mark])).prod(axis=1)
        union = area[lesion] + mark_area[mark] - shared
        iou = shared / (union if crowd is None else np.where(crowd[lesion], mark_area[mark], union))
        return Hits(lesion, mark, iou).take(iou >= at_least)

    return _hits(lesions, marks, among)


def _sides_as_written(upper: Floats, lower: Floats) -> Floats:
    """The width that gave each upper corner: 0.2 for 0.1 + 0.2, whose last digit `-` would miss."""
    decimal = np.round(upper - lower, _DECIMALS)
    return np.where(lower + decimal == upper, decimal, upper - lower)


def point_hits(lesions: Locations, marks: Locations, reach: Floats, *, with_edge: bool) -> Hits:
    """The points within each finding's `reach`. `with_edge` includes that very distance."""
    within = np.less_equal if with_edge else np.less

    def among(lesion: Ints, mark: Ints) -> Hits:
        squared = ((lesions.place[lesion] - marks.place[mark]) ** 2).sum(axis=1)
        return Hits(lesion, mark, -squared).take(within(squared, reach[lesion] ** 2))

    around = [lesions.place + side * _MARGIN * reach[:, None] for side in (-1, 1)]
    as_boxes = Locations(marks.case, np.tile(marks.place, 2))
    return _hits(Locations(lesions.case, np.hstack(around)), as_boxes, among)


def _hits(lesions: Locations, marks: Locations, among: Callable[[Ints, Ints], Hits]) -> Hits:
    """The hits `among` the pairs of boxes that touch."""
    parts, total = [], 0
    for lesion, mark in _touching(lesions, marks):
        parts.append(among(lesion, mark))
        if (total := total + len(parts[-1].mark)) > limits.HITS:
            each = sum(np.bincount(part.mark, minlength=len(marks.case)) for part in parts)
            raise TooManyHitsError(int(np.bincount(marks.case, each).argmax()))
    return joined_hits(parts)


class _Sorted(NamedTuple):
    """Boxes in the order of their cases, and then of their starts along one axis.

    A start or end is the case plus `1j` times the place, since complex numbers sort in that way.
    """

    number: Ints
    start: NDArray[np.complex128]
    end: NDArray[np.complex128]

    @classmethod
    def along(cls, boxes: Locations, axis: int) -> "_Sorted":
        start, end = (boxes.case + 1j * corner[:, axis] for corner in np.hsplit(boxes.place, 2))
        order = np.argsort(start, kind="stable")
        return cls(order, start[order], end[order])


class _Windows:
    """For each of some boxes, the run of other boxes that start within it."""

    def __init__(self, boxes: _Sorted, others: _Sorted, *, with_same_start: bool) -> None:
        self._boxes, self._others = boxes.number, others.number
        self._first = others.start.searchsorted(boxes.start, "left" if with_same_start else "right")
        self._length = others.start.searchsorted(boxes.end, "right") - self._first
        self.total = int(self._length.sum())

    def pairs(self) -> Iterator[tuple[Ints, Ints]]:
        """Each box with each other box of its run, a batch at a time."""
        before = np.cumsum(self._length) - self._length
        edges = np.flatnonzero(np.diff(before // _PAIRS_AT_ONCE)) + 1
        for low, high in pairwise([0, *edges.tolist(), len(before)]):
            length = self._length[low:high]
            offset = np.repeat(self._first[low:high] - (np.cumsum(length) - length), length)
            others = self._others[offset + np.arange(len(offset))]
            yield np.repeat(self._boxes[low:high], length), others


def _touching(lesions: Locations, marks: Locations) -> Iterator[tuple[Ints, Ints]]:
    """Each pair of a case whose boxes touch, once and in no order, a batch at a time.

    Along any axis, one box of such a pair starts within the other.
    """
    axes, sweeps = lesions.place.shape[1] // 2, {}
    for axis in range(axes):
        true, marked = _Sorted.along(lesions, axis), _Sorted.along(marks, axis)
        in_lesions = _Windows(true, marked, with_same_start=True)
        in_marks = _Windows(marked, true, with_same_start=False)
        sweeps[in_lesions.total + in_marks.total] = axis, in_lesions, in_marks
        if min(sweeps) < _PAIRS_WORTH_ANOTHER_AXIS:
            break
    swept, in_lesions, in_marks = sweeps[min(sweeps)]
    edges, mark_edges = lesions.place.T.copy(), marks.place.T.copy()

    def along_the_others(lesion: Ints, mark: Ints) -> tuple[Ints, Ints]:
        for axis in set(range(axes)) - {swept}:
            touch = edges[axis][lesion] <= mark_edges[axes + axis][mark]
            touch &= mark_edges[axis][mark] <= edges[axes + axis][lesion]
            lesion, mark = lesion[touch], mark[touch]
        return lesion, mark

    yield from (along_the_others(lesion, mark) for lesion, mark in in_lesions.pairs())
    yield from (along_the_others(lesion, mark) for mark, lesion in in_marks.pairs())
