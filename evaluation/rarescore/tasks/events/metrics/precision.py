"""Temporal average precision and F1. Pure array functions, with one value per cell.

Conventions: events are taken in file order, never merged or sorted. A cell with no true event has
AP 1 when nothing is predicted and 0 otherwise. A share of nothing is 0.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarescore.arrays import Bools, Floats, Ints
from rarescore.tasks.events.metrics.cuts import merged
from rarescore.tasks.events.metrics.matching import match
from rarescore.tasks.events.model import Events, Spans


def average_precision(truth: Spans, predicted: Spans, matched: Bools, cells: int) -> Floats:
    """The precision at each true positive, summed and divided by the number of true spans."""
    true, guessed = (np.bincount(side.cell, minlength=cells) for side in (truth, predicted))
    first, found = (np.cumsum(guessed) - guessed)[predicted.cell], np.cumsum(matched)
    precision = (found - (found - matched)[first]) / (np.arange(len(matched)) - first + 1)
    total = np.bincount(predicted.cell, weights=precision * matched, minlength=cells)
    return np.where(true > 0, share(total, true), guessed == 0)


def matched_ap(truth: Spans, predicted: Spans, threshold: float, cells: int) -> Floats:
    """The AP of each cell at an IoU threshold."""
    return average_precision(truth, predicted, match(truth, predicted, threshold) >= 0, cells)


def ap_table(truth: Events, predicted: Events, threshold: float) -> Floats:
    """AP with one row per video and one column per label. Both sides list the same videos."""
    ap = matched_ap(truth.spans, predicted.spans, threshold, truth.cells)
    return ap.reshape(len(truth.videos), len(truth.label_names))


def frame_counts(truth: Spans, predicted: Spans, cells: int) -> tuple[Floats, Floats, Floats]:
    """The true, predicted and shared frames of each cell, from spans that are already merged."""
    either = merged(Spans(*map(np.concatenate, zip(truth, predicted, strict=True))))
    true, guessed, union = (
        np.bincount(spans.cell, weights=spans.end - spans.start + 1, minlength=cells).astype(float)
        for spans in (truth, predicted, either)
    )
    return true, guessed, true + guessed - union


def share(part: NDArray[Any], whole: NDArray[Any]) -> Floats:
    """`part / whole`, and 0 where the whole is 0."""
    result: Floats = np.divide(part, whole, out=np.zeros(np.shape(part)), where=whole > 0)
    return result


def extents(spans: Spans, group: Ints, groups: int) -> tuple[Ints, Ints]:
    """The first and last frame of each group of spans. An empty group ends at -1."""
    first = np.full(groups, np.iinfo(np.int64).max // 4)
    last = np.full(groups, -1)
    np.minimum.at(first, group, spans.start)
    np.maximum.at(last, group, spans.end)
    return first, last
