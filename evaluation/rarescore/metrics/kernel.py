"""The counting kernel under the binary metrics: true and false positives in each sample.

Conventions: a higher score means more likely positive; a case is predicted positive when its score
is at or above the threshold, so tied cases go together; input is already checked.

Only a threshold at a positive's score can raise recall. So the negatives are sorted once, and a
bootstrap sample is described by three counts at each of its positives' scores.

A bootstrap only redraws what it has seen. Where twelve positives all outscore the negatives, so do
those of every sample, and the percentiles are 1 to 1. So for the lower bound, each sample also gets
an unseen unit on which the submission does as badly as can be, and for the upper bound one on which
it does as well. Its weight follows a gamma law with a mean of half a unit. For a plain rate that is
close to Jeffreys' interval, and as the set grows it comes down to the percentiles.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from rarescore.arrays import Bools, Floats, Ints, Weights

Found = TypeVar("Found")


def _once(method: Callable[..., Found]) -> Callable[..., Found]:
    """Keep a method's result. `cached_property` takes no arguments, and makes threads queue."""

    def kept(self: "Counts", *arguments: float) -> Found:
        if (key := (method, *arguments)) not in self.known:
            self.known[key] = method(self, *arguments)
        found: Found = self.known[key]
        return found

    return kept


@dataclass(frozen=True, eq=False)
class Counts:
    """One row per sample and one column per threshold, highest first. Columns may repeat."""

    true_positives: Floats
    """Positives at or above the threshold. The last column holds them all."""
    negatives_above: Floats
    """Negatives strictly above the threshold."""
    false_positives: Floats
    """Negatives at or above the threshold."""
    negatives: Floats
    """All the negatives of each sample."""
    known: dict[object, Any] = field(default_factory=dict)

    @property
    def positives(self) -> Floats:
        """All the positives of each sample."""
        return self.true_positives[:, -1]

    @property
    def has_ties(self) -> bool:
        """Whether a negative shares a positive's score. If none does, two counts are one array."""
        return self.false_positives is not self.negatives_above

    @_once
    def gained(self) -> Floats:
        """The positives that each threshold adds to those above it."""
        found = self.true_positives
        gained = np.empty(found.shape)
        np.subtract(found.ravel()[1:], found.ravel()[:-1], out=gained.ravel()[1:])
        gained[:, 0] = found[:, 0]
        return gained

    @_once
    def precision(self) -> Floats:
        """The PPV at each threshold. Where nothing is predicted positive, it is 0."""
        precision = self.true_positives + self.false_positives
        precision += np.finfo(np.float64).tiny
        return np.divide(self.true_positives, precision, out=precision)

    @_once
    def recall(self) -> Floats:
        """The sensitivity at each threshold."""
        return self.true_positives / self.positives[:, None]

    @_once
    def reaching(self, recall: float) -> tuple[Ints, Ints]:
        """The index of each sample's highest threshold that reaches the recall."""
        return np.arange(len(self.negatives)), np.argmax(self.recall() >= recall, axis=1)

    @_once
    def at_ratio(self, ratio: float) -> "Counts":
        """The same samples, with negatives that weigh `ratio` times the positives."""
        negatives = ratio * self.positives
        weight = (negatives / self.negatives)[:, None]
        above = self.negatives_above * weight
        return Counts(
            true_positives=self.true_positives,
            negatives_above=above,
            false_positives=self.false_positives * weight if self.has_ties else above,
            negatives=negatives,
        )


class ConfusionCounts(NamedTuple):
    """The four cells of a confusion table. Each has one value per sample."""

    true_positives: Floats
    false_positives: Floats
    false_negatives: Floats
    true_negatives: Floats

    @classmethod
    def of(cls, positives: Floats, negatives: Floats, threshold: float) -> "ConfusionCounts":
        """Samples that keep every negative. `positives` has a row of scores per sample."""
        found = np.count_nonzero(positives >= threshold, axis=1).astype(np.float64)
        false = np.full(len(found), float(np.count_nonzero(negatives >= threshold)))
        return cls(found, false, positives.shape[1] - found, len(negatives) - false)

    def at_ratio(self, ratio: float) -> "ConfusionCounts":
        """The same samples, with negatives that weigh `ratio` times the positives."""
        weight = ratio * self.positives / self.negatives
        return self._replace(
            false_positives=self.false_positives * weight,
            true_negatives=self.true_negatives * weight,
        )

    @property
    def positives(self) -> Floats:
        """The cases with the disease."""
        return self.true_positives + self.false_negatives

    @property
    def negatives(self) -> Floats:
        """The cases without the disease."""
        return self.false_positives + self.true_negatives

    @property
    def alarms(self) -> Floats:
        """The cases that are called positive."""
        return self.true_positives + self.false_positives

    @property
    def cleared(self) -> Floats:
        """The cases that are called negative."""
        return self.false_negatives + self.true_negatives


class Thresholds:
    """The distinct scores of the positives, highest first, and where each case stands."""

    def __init__(self, positives: Floats, negatives: Floats) -> None:
        rising, place = np.unique(positives, return_inverse=True)
        ordered = np.sort(negatives)
        above, false = (
            (len(ordered) - np.searchsorted(ordered, rising, side=side))[::-1].astype(np.float64)
            for side in ("right", "left")
        )
        self.of_positive = (len(rising) - 1 - place).astype(np.int32)  # sorts twice as fast as 64
        """Each positive's threshold, numbered from the highest."""
        self.negatives = len(ordered)
        self.above, self.false = above, above if (above == false).all() else false
        """At each threshold, the negatives strictly above it, and those at or above it."""

    def count_full_set(self) -> Counts:
        """The single sample that holds every case once."""
        found = np.cumsum(np.bincount(self.of_positive), dtype=np.float64)
        return self._counts(found[None], self.above[None], self.false[None])

    def count_draws(self, drawn: Ints) -> Counts:
        """Samples that keep every negative. `drawn` holds positives' numbers, a row per sample."""
        narrow = self.of_positive.take(drawn)
        narrow.sort(axis=1)
        place = narrow.astype(np.intp)
        draws, size = place.shape
        found = np.empty((draws, size))
        found[:] = np.arange(1, size + 1)
        # Tied positives go together, so each takes the count at the end of its run.
        tied = np.zeros((draws, size), dtype=bool)
        np.equal(narrow[:, :-1], narrow[:, 1:], out=tied[:, :-1])
        if len(within := np.flatnonzero(tied)):
            lasts = np.flatnonzero(~tied.ravel()[within + 1])
            ends = np.repeat(within[lasts] + 1, lasts - np.append(-1, lasts[:-1]))
            found.ravel()[within] = found.ravel()[ends]
        above = self.above.take(place)
        false = above if self.false is self.above else self.false.take(place)
        return self._counts(found, above, false)

    def _counts(self, found: Floats, above: Floats, false: Floats) -> Counts:
        negatives = np.full(len(found), float(self.negatives))
        return Counts(
            true_positives=found, negatives_above=above, false_positives=false, negatives=negatives
        )


class RunningSums(NamedTuple):
    """A row per sample. Column k has the weight of the k cases of the class that score highest."""

    positives: NDArray[Any]
    negatives: NDArray[Any]


class WeightedCounter:
    """Counts samples that resample both classes, where each case has a weight in each sample."""

    def __init__(self, positive: Bools, scores: Floats, unit: Ints) -> None:
        """`unit` gives the column of the weights that each case takes, such as its patient's."""
        falling = np.argsort(-scores)
        is_positive = positive[falling]
        classes = falling[is_positive], falling[~is_positive]
        self._units = [unit[cases] for cases in classes]
        self._rising_scores = [scores[cases[::-1]] for cases in classes]
        at = Thresholds(*self._rising_scores)
        self._found = np.cumsum(np.bincount(at.of_positive))
        self._above = at.above.astype(np.intp)
        self._false = self._above if at.false is at.above else at.false.astype(np.intp)

    def running_sums(self, weights: Weights) -> RunningSums:
        """From one row of whole weights per sample."""

        def running(units: Ints) -> NDArray[Any]:
            kind = np.int32 if weights.itemsize == 1 and len(units) < 1 << 23 else np.int64
            sums = np.zeros((len(weights), len(units) + 1), dtype=kind)
            np.cumsum(weights.take(units, axis=1), axis=1, dtype=kind, out=sums[:, 1:])
            return sums

        return RunningSums(*map(running, self._units))

    def count(self, sums: RunningSums) -> Counts:
        """The counts at each positive's score. A case of weight zero adds no threshold."""
        above = _columns(sums.negatives, self._above)
        has_ties = self._false is not self._above
        return Counts(
            true_positives=_columns(sums.positives, self._found),
            negatives_above=above,
            false_positives=_columns(sums.negatives, self._false) if has_ties else above,
            negatives=_columns(sums.negatives, -1),
        )

    def tabulate(self, sums: RunningSums, threshold: float) -> ConfusionCounts:
        """The confusion table at any threshold."""
        found, false = (
            _columns(own, len(scores) - int(scores.searchsorted(threshold)))
            for own, scores in zip(sums, self._rising_scores, strict=True)
        )
        return ConfusionCounts(
            found, false, sums.positives[:, -1] - found, sums.negatives[:, -1] - false
        )


def _columns(sums: NDArray[Any], places: Ints | int) -> Floats:
    columns: Floats = sums.take(places, axis=1).astype(np.float64)
    return columns


Unseen = Literal["worst", "best"]


UNSEEN_UNITS = 0.5
"""The mean weight of an unseen unit."""


def counts_with_unseen(counts: Counts, unseen: Unseen, weights: Floats) -> Counts:
    """The samples with one more positive and one more negative, at the two ends of the scores.

    `weights` has shape (samples, 2): that of the positive, and that of the negative, in cases.
    """
    positive, negative = weights[:, :1], weights[:, 1:]
    negatives = counts.negatives[:, None] + negative
    if unseen == "worst":  # the negative scores highest, and the positive lowest
        found = np.hstack([counts.true_positives, counts.positives[:, None] + positive])
    else:
        found = np.hstack([positive, counts.true_positives + positive])

    def passed(negatives_passed: Floats) -> Floats:
        if unseen == "worst":
            return np.hstack([negatives_passed + negative, negatives])
        return np.hstack([np.zeros_like(negative), negatives_passed])

    above = passed(counts.negatives_above)
    return Counts(
        true_positives=found,
        negatives_above=above,
        false_positives=passed(counts.false_positives) if counts.has_ties else above,
        negatives=negatives[:, 0],
    )


def values_with_unseen(
    values: Floats, weights: Floats, units: int, lowest: float, highest: float
) -> tuple[Floats, Floats]:
    """A metric's values, with an unseen unit at its lowest and at its highest possible value.

    The metric counts as a mean over its `units`. The last axis of `values` has the samples, and
    `weights` has the unseen unit's weight in each. A metric with no highest value, such as the log
    loss, takes one more than the samples' highest.
    """
    share = (weights / (units + weights))[: values.shape[-1]]
    if math.isinf(highest):
        highest = float(values.max()) + 1
    return values + share * (lowest - values), values + share * (highest - values)
