"""Intervals that allow for a unit unlike any that the test set has.

A bootstrap only redraws what it has seen. Where twelve positives all outscore the negatives, so do
those of every sample, and the percentiles are 1 to 1. So for the lower bound, each sample also gets
an unseen unit on which the submission does as badly as can be, and for the upper bound one on which
it does as well. Its weight follows a gamma law with a mean of half a unit. For a plain rate that is
close to Jeffreys' interval, and as the set grows it comes down to the percentiles.
"""

import math
from typing import Literal

import numpy as np

from rarescore.arrays import Floats
from rarescore.metrics.kernel import Counts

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
