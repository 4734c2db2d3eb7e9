"""The ranking metrics: those of the ROC and precision-recall curves, from sorted counts."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from rarescore.arrays import Floats
from rarescore.metrics.kernel import Counts

PpvRule = Literal["interpolated", "official", "threshold"]
Recall = Annotated[float, Field(gt=0, le=1)]
Rate = Annotated[float, Field(ge=0, le=1)]
Share = Annotated[float, Field(gt=0, lt=1)]
Edge = Annotated[float, Field(ge=0, lt=1)]


def _row_sums(left: Floats, right: Floats) -> Floats:
    sums: Floats = np.einsum("ij,ij->i", left, right)
    return sums


def positives(counts: Counts) -> Floats:
    """The number of positives."""
    return counts.positives


def prevalence(counts: Counts) -> Floats:
    """The share of positives."""
    return counts.positives / (counts.positives + counts.negatives)


def auroc(counts: Counts) -> Floats:
    """The chance that a positive outscores a negative. A tie counts half."""
    # Each pair that a positive loses is counted twice, and each tie once. Without ties the second
    # sum equals the first.
    lost = _row_sums(counts.gained(), counts.negatives_above)
    lost += _row_sums(counts.gained(), counts.false_positives) if counts.has_ties else lost
    return 1 - lost / (2 * counts.positives * counts.negatives)


def auprc(counts: Counts) -> Floats:
    """Average precision: the mean PPV at the positives' own scores."""
    return _row_sums(counts.gained(), counts.precision()) / counts.positives


def ppv(counts: Counts, *, recall: Recall, rule: PpvRule) -> Floats:
    """The PPV at a recall.

    "threshold" takes the highest threshold that reaches the recall. "official" is RARE25's
    interpolation, which runs through a block of tied cases as if a threshold could part them.
    "interpolated" is the same, but counts a negative as just above the positives that it ties with.
    """
    precision, recalls = counts.precision(), counts.recall()
    if recall == 1 and rule == "official":  # np.interp takes the curve's very last point
        return prevalence(counts)
    if recall == 1 or rule == "threshold":
        return precision[counts.reaching(recall)]
    # np.interp runs from the last point at or under the recall to the first point past it.
    past = np.arange(len(recalls)), np.argmax(recalls > recall, axis=1)
    found = counts.true_positives[past] - counts.gained()[past]
    passed = counts.negatives_above if rule == "official" else counts.false_positives
    seen = found + passed[past]
    start = np.divide(found, seen, out=np.ones(len(found)), where=seen > 0)
    before = found / counts.positives
    value: Floats = start + (precision[past] - start) / (recalls[past] - before) * (recall - before)
    return value


def false_positive_rate(counts: Counts, *, recall: Recall) -> Floats:
    """At the highest threshold that reaches the recall."""
    return counts.false_positives[counts.reaching(recall)] / counts.negatives


def false_alarms_per_detection(counts: Counts, *, recall: Recall) -> Floats:
    """False positives per true positive, at that same threshold."""
    point = counts.reaching(recall)
    return counts.false_positives[point] / counts.true_positives[point]


def sensitivity(counts: Counts, *, specificity: Rate) -> Floats:
    """The highest sensitivity among thresholds with at least that specificity."""
    negatives = counts.negatives[:, None]
    # One division of whole counts rounds as the decimal does, which 1 - rate would not.
    allowed = (negatives - counts.false_positives) / negatives >= specificity
    found: Floats = counts.true_positives.max(axis=1, where=allowed, initial=0)
    return found / counts.positives


def referral_places(cases: Floats, referred: float) -> Floats:
    """floor(referred x cases), of the share as it was typed: in floats, 0.29 x 100 is under 29."""
    from fractions import Fraction  # few challenges need it

    share = Fraction(str(referred))
    places: Floats = cases * share.numerator // share.denominator
    return places


def sensitivity_when_referring(counts: Counts, *, referred: Share) -> Floats:
    """The sensitivity when only that share of the cases, the highest-scoring, is referred.

    A block of tied cases at the cut fills the free places with its own share of positives.
    """
    places = referral_places(counts.positives + counts.negatives, referred)
    tied_positives = counts.gained()
    above = counts.true_positives - tied_positives + counts.negatives_above
    tied = tied_positives + counts.false_positives - counts.negatives_above
    referred_share = np.divide(places[:, None] - above, tied, np.zeros(tied.shape), where=tied > 0)
    return _row_sums(tied_positives, referred_share.clip(0, 1)) / counts.positives


def specificity(counts: Counts, *, sensitivity: Recall) -> Floats:
    """The highest specificity among thresholds with at least that sensitivity."""
    false = counts.false_positives[counts.reaching(sensitivity)]
    return (counts.negatives - false) / counts.negatives


def partial_auroc_above_specificity(
    counts: Counts, *, specificity: Edge, standardised: bool = True
) -> Floats:
    """The area of the ROC curve's part with at least that specificity.

    The area is summed in horizontal slices, one per threshold. A slice is as tall as the positives
    gained, and its left edge slopes from the negatives above the threshold to those tied with it.
    """
    width = 1 - specificity
    heights, start, end = counts.gained(), counts.negatives_above, counts.false_positives
    right_edge = width * counts.negatives[:, None]
    left_edges = start
    if counts.has_ties:
        inside = np.divide(right_edge - start, end - start, np.ones(end.shape), where=end > start)
        heights = heights * inside.clip(0, 1)
        left_edges = (start + np.minimum(end, right_edge)) / 2
    area = _row_sums(heights, np.maximum(right_edge - left_edges, 0))
    return _scaled_area(area, counts, width, standardised)


def partial_auroc_above_sensitivity(
    counts: Counts, *, sensitivity: Edge, standardised: bool = True
) -> Floats:
    """The area of the ROC curve's part with at least that sensitivity, in the same slices."""
    gained, start, end = counts.gained(), counts.negatives_above, counts.false_positives
    heights = (counts.true_positives - sensitivity * counts.positives[:, None]).clip(0, gained)
    left_edges = end
    if counts.has_ties:
        left_edges = end - (end - start) * heights / np.maximum(gained, 1) / 2
    area = _row_sums(heights, counts.negatives[:, None] - left_edges)
    return _scaled_area(area, counts, 1 - sensitivity, standardised)


def _scaled_area(pairs: Floats, counts: Counts, width: float, standardised: bool) -> Floats:
    """An area in pairs of cases as a share, or on McClish's scale: 0.5 for chance, 1 at best."""
    area = pairs / (counts.positives * counts.negatives)
    of_chance = width**2 / 2
    return (1 + (area - of_chance) / (width - of_chance)) / 2 if standardised else area
