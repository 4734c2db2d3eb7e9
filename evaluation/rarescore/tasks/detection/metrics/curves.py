"""The metrics of the ROC and precision-recall curves. Each gives one value per sample."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from rarescore.arrays import Floats
from rarescore.tasks.detection.metrics.kernel import Counts

PpvRule = Literal["interpolated", "threshold"]
Recall = Annotated[float, Field(gt=0, le=1)]


def _row_sums(left: Floats, right: Floats) -> Floats:
    sums: Floats = np.einsum("ij,ij->i", left, right)
    return sums


def prevalence(counts: Counts) -> Floats:
    """The share of positives."""
    return counts.positives / (counts.positives + counts.negatives)


def auroc(counts: Counts) -> Floats:
    """The chance that a positive outscores a negative. A tie counts half."""
    gained = counts.gained()
    lost = _row_sums(gained, counts.negatives_above) + _row_sums(gained, counts.false_positives)
    return 1 - lost / (2 * counts.positives * counts.negatives)


def auprc(counts: Counts) -> Floats:
    """Average precision: the mean PPV at the positives' own scores."""
    return _row_sums(counts.gained(), counts.precision()) / counts.positives


def ppv(counts: Counts, *, recall: Recall, rule: PpvRule) -> Floats:
    """The PPV at the highest threshold that reaches the recall, or interpolated at the recall."""
    precision, recalls = counts.precision(), counts.recall()
    if rule == "threshold":
        return precision[counts.reaching(recall)]
    if recall == 1:
        return prevalence(counts)
    # np.interp runs from the last point at or under the recall to the first point past it.
    past = np.arange(len(recalls)), np.argmax(recalls > recall, axis=1)
    found = counts.true_positives[past] - counts.gained()[past]
    seen = found + counts.negatives_above[past]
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
