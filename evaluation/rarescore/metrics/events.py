"""Metrics of events: temporal mAP, by RARE-VISION's rule or pooled, and frame counts.

RARE-VISION's rule: in file order, each prediction takes the first unmatched true span of its cell
whose IoU is at or above the threshold. Spans may overlap and come in any order, and matching
neither merges nor sorts them. A cell with no true event has AP 1 when nothing is predicted and 0
otherwise. A share of nothing is 0.

To stay near linear time, a prediction meets only true spans of about its own length that start
near it, and identical true spans are met once.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarescore.arrays import Bools, Floats, Ints
from rarescore.metrics.detections import Detections
from rarescore.metrics.hits import Locations, box_hits
from rarescore.metrics.lesions import lesion_ap
from rarescore.metrics.matching import by_falling_score
from rarescore.metrics.metric import CaseWeights, Kind, ScoredCases, Statistic, span_of_a_share

_LENGTH_CLASSES = 64
_PAIRS_AT_ONCE = 1 << 20


class Spans(NamedTuple):
    """Stretches of frames, each in one cell: a pair of video and label.

    Sorted by cell, and within a cell in file order. A cell is `video * len(label_names) + label`.
    """

    cell: Ints
    start: Ints
    end: Ints


@dataclass(frozen=True, eq=False)
class MatchedVideos(ScoredCases):
    """Videos whose predicted events have been matched to the true ones."""

    ap: Mapping[float, Floats]
    """Under each IoU threshold, the average precision. Shape (videos, labels)."""

    def only(self, rows: Ints) -> "MatchedVideos":
        """The videos in these rows of the labels."""
        videos = np.searchsorted(self.rows, rows)
        ap = {iou: table[videos] for iou, table in self.ap.items()}
        return MatchedVideos(rows=rows, ap=ap)


def mean_ap(videos: MatchedVideos, *, iou: float) -> Statistic:
    """The mean AP over labels and videos. A sample holds as many videos as the full set."""
    ap = videos.ap[iou]

    def statistic(weights: CaseWeights) -> Floats:
        values: Floats = np.array([(sample[:, None] * ap).mean() for sample in weights])
        return values

    return statistic


def pooled_ap(detections: Detections, *, iou: float) -> Statistic:
    """One label's AP over all videos together, whose events were matched from that IoU on."""
    return lesion_ap(detections)


MEAN_AP = Kind("mean_ap", mean_ap, title=lambda iou: f"mAP at IoU {iou:g}", span=span_of_a_share)
POOLED_AP = Kind("pooled_ap", pooled_ap, title=MEAN_AP.title, span=span_of_a_share)


def match_by_score(truth: Spans, predicted: Spans, threshold: float, scores: Floats) -> Ints:
    """As `match`, by the pooled rule. That is the matching of lesions, along one axis."""
    boxes = (
        Locations(side.cell, np.column_stack([side.start, side.end + 1]).astype(np.float64))
        for side in (truth, predicted)
    )
    pairs = by_falling_score(box_hits(next(boxes), next(boxes), threshold), scores)
    taken = np.full(len(predicted.cell), -1)
    taken[pairs.mark] = pairs.lesion
    return taken


def matched_ap(truth: Spans, predicted: Spans, threshold: float, cells: int) -> Floats:
    """The AP of each cell at an IoU threshold."""
    return average_precision(truth, predicted, match(truth, predicted, threshold) >= 0, cells)


def average_precision(truth: Spans, predicted: Spans, matched: Bools, cells: int) -> Floats:
    """The precision at each true positive, summed and divided by the number of true spans."""
    true, guessed = (np.bincount(side.cell, minlength=cells) for side in (truth, predicted))
    first, found = (np.cumsum(guessed) - guessed)[predicted.cell], np.cumsum(matched)
    precision = (found - (found - matched)[first]) / (np.arange(len(matched)) - first + 1)
    total = np.bincount(predicted.cell, weights=precision * matched, minlength=cells)
    return np.where(true > 0, share(total, true), guessed == 0)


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


def _length_class(spans: Spans) -> Ints:
    return _bits(spans.end - spans.start + 1)


def _bits(lengths: Ints) -> Ints:
    return np.frexp(lengths)[1].astype(np.int64)


def frame_counts(truth: Spans, predicted: Spans, cells: int) -> tuple[Floats, Floats, Floats]:
    """The true, predicted and shared frames of each cell, from spans that are already merged."""
    either = merged(Spans(*map(np.concatenate, zip(truth, predicted, strict=True))))
    true, guessed, union = (
        np.bincount(spans.cell, weights=spans.end - spans.start + 1, minlength=cells).astype(float)
        for spans in (truth, predicted, either)
    )
    return true, guessed, true + guessed - union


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


def extents(spans: Spans, group: Ints, groups: int) -> tuple[Ints, Ints]:
    """The first and last frame of each group of spans. An empty group ends at -1."""
    first = np.full(groups, np.iinfo(np.int64).max // 4)
    last = np.full(groups, -1)
    np.minimum.at(first, group, spans.start)
    np.maximum.at(last, group, spans.end)
    return first, last


def share(part: NDArray[Any], whole: NDArray[Any]) -> Floats:
    """`part / whole`, and 0 where the whole is 0."""
    result: Floats = np.divide(part, whole, out=np.zeros(np.shape(part)), where=whole > 0)
    return result
