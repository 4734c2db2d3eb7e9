"""The counting kernel under every detection metric. Pure array functions.

Conventions: a higher score means more likely positive; a case is flagged when its score is at or
above the threshold, so tied cases are flagged together; input is already checked, and every draw
holds both classes.

Only a threshold at a positive's score can raise recall. So the negatives are sorted once, and a
draw is described by three counts at each of its positives' scores. That is the whole speed-up.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarescore.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Levels:
    """The distinct scores of the positives, highest first, and where each case stands."""

    scores: Floats
    of_positive: NDArray[np.int32]
    """The level of each positive, in the order given. 32 bits sort twice as fast as 64."""
    above: Floats
    """The negatives strictly above each level."""
    flagged: Floats
    """The negatives above each level or tied with it."""
    negatives: int


class Counts(NamedTuple):
    """One row per draw and one column per threshold, highest first. Columns may repeat."""

    hits: Floats
    """Positives at or above the threshold. The last column holds them all."""
    above: Floats
    flagged: Floats
    negatives: Floats
    """All the negatives of each draw."""


class Metrics(NamedTuple):
    """One value per draw. False positives are counted where the threshold rule operates."""

    auroc: Floats
    auprc: Floats
    ppv_interpolated: Floats
    ppv_threshold: Floats
    false_positive_rate: Floats
    false_alarms_per_detection: Floats
    positives: Floats
    prevalence: Floats


def rank_levels(positives: Floats, negatives: Floats) -> Levels:
    """Sort both classes once."""
    rising, place = np.unique(positives, return_inverse=True)
    ordered = np.sort(negatives)
    above = len(ordered) - np.searchsorted(ordered, rising, side="right")
    flagged = len(ordered) - np.searchsorted(ordered, rising, side="left")
    strictly = above[::-1].astype(np.float64)
    return Levels(
        scores=rising[::-1],
        of_positive=(len(rising) - 1 - place).astype(np.int32),
        above=strictly,
        flagged=strictly if (above == flagged).all() else flagged[::-1].astype(np.float64),
        negatives=len(ordered),
    )


def count_full_set(levels: Levels) -> Counts:
    """The single draw that holds every case once."""
    hits = np.cumsum(np.bincount(levels.of_positive), dtype=np.float64)
    return Counts(
        hits[None], levels.above[None], levels.flagged[None], np.array([float(levels.negatives)])
    )


def count_draws(levels: Levels, drawn: NDArray[np.integer[Any]]) -> Counts:
    """Draws that keep every negative. `drawn` holds positives' numbers, one row per draw."""
    narrow = levels.of_positive.take(drawn)
    narrow.sort(axis=1)
    level = narrow.astype(np.intp)
    draws, size = level.shape
    # Tied positives are flagged together, so each takes the count at the end of its run.
    hits = np.empty((draws, size), dtype=np.int32)
    hits[:] = np.arange(1, size + 1, dtype=np.int32)
    np.copyto(hits[:, :-1], size, where=narrow[:, :-1] == narrow[:, 1:])
    np.minimum.accumulate(hits[:, ::-1], axis=1, out=hits[:, ::-1])
    above = levels.above.take(level)
    flagged = above if levels.flagged is levels.above else levels.flagged.take(level)
    return Counts(hits.astype(np.float64), above, flagged, np.full(draws, float(levels.negatives)))


class WeightedCounter:
    """Counts draws that resample both classes, where each case has a weight in each draw."""

    def __init__(self, positive: Bools, scores: Floats, unit: Ints | None = None) -> None:
        """`unit` gives the column of the weights that each case takes, such as its patient's."""
        column = np.arange(len(scores)) if unit is None else unit
        levels = rank_levels(scores[positive], scores[~positive])
        self._positives = column[positive][np.argsort(levels.of_positive)]
        self._negatives = column[~positive][np.argsort(-scores[~positive])]
        self._level_ends = np.cumsum(np.bincount(levels.of_positive)) - 1
        self._above = levels.above.astype(np.intp)
        self._flagged = levels.flagged.astype(np.intp)

    def count(self, weights: NDArray[Any]) -> Counts:
        """One row of weights per draw. A case of weight zero adds no threshold."""
        hits = np.cumsum(weights.take(self._positives, axis=1), axis=1)
        passed = np.zeros((len(weights), len(self._negatives) + 1), dtype=hits.dtype)
        np.cumsum(weights.take(self._negatives, axis=1), axis=1, out=passed[:, 1:])
        return Counts(
            hits.take(self._level_ends, axis=1).astype(np.float64),
            passed.take(self._above, axis=1).astype(np.float64),
            passed.take(self._flagged, axis=1).astype(np.float64),
            passed[:, -1].astype(np.float64),
        )


def measure(counts: Counts, recall: float, ratio: float | None = None) -> Metrics:
    """Every metric of every draw. With `ratio`, negatives weigh that many times the positives."""
    hits, above, flagged, negatives = counts
    positives = hits[:, -1].copy()
    if ratio is not None:
        weight = (ratio * positives / negatives)[:, None]
        above, flagged, negatives = above * weight, flagged * weight, ratio * positives
    gained = np.empty(hits.shape)
    np.subtract(hits.ravel()[1:], hits.ravel()[:-1], out=gained.ravel()[1:])
    gained[:, 0] = hits[:, 0]
    lost = np.einsum("ij,ij->i", gained, above) + np.einsum("ij,ij->i", gained, flagged)
    # A column that flags nothing gains nothing, so its precision may be anything finite.
    precision = hits + flagged
    precision += np.finfo(np.float64).tiny
    np.divide(hits, precision, out=precision)
    recalls = hits / positives[:, None]
    prevalence = positives / (positives + negatives)

    draw = np.arange(len(hits))
    reached = draw, np.argmax(recalls >= recall, axis=1)
    if recall < 1:
        # np.interp runs from the last point at or under the recall to the first point past it.
        past = draw, np.argmax(recalls > recall, axis=1)
        hits_before = hits[past] - gained[past]
        seen = hits_before + above[past]
        start = np.divide(hits_before, seen, out=np.ones(len(hits)), where=seen > 0)
        recall_before = hits_before / positives
        slope = (precision[past] - start) / (recalls[past] - recall_before)
        interpolated = start + slope * (recall - recall_before)
    else:
        interpolated = prevalence
    return Metrics(
        auroc=1 - lost / (2 * positives * negatives),
        auprc=np.einsum("ij,ij->i", gained, precision) / positives,
        ppv_interpolated=interpolated,
        ppv_threshold=precision[reached],
        false_positive_rate=flagged[reached] / negatives,
        false_alarms_per_detection=flagged[reached] / hits[reached],
        positives=positives,
        prevalence=prevalence,
    )


def stack_metrics(blocks: Iterable[Metrics]) -> Metrics:
    """Join the metrics of consecutive blocks of draws."""
    return Metrics(*map(np.concatenate, zip(*blocks, strict=True)))


def threshold_at_recall(levels: Levels, recall: float) -> float:
    """The highest threshold that flags at least this share of the positives."""
    hits = count_full_set(levels).hits[0]
    return float(levels.scores[np.argmax(hits / hits[-1] >= recall)])


def measure_full_set(
    positive: Bools, scores: Floats, recall: float, ratio: float | None = None
) -> Metrics:
    """Every metric with no draws."""
    return measure(count_full_set(rank_levels(scores[positive], scores[~positive])), recall, ratio)
