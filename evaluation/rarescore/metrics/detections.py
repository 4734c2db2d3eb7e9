"""Marks that are matched already, and their curve of true and false positives in each sample.

A threshold keeps the marks that score at least as much, so it never splits tied scores.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarescore.arrays import Bools, Floats, Ints
from rarescore.display import quoted
from rarescore.metrics.metric import CaseWeights, ScoredCases, Statistic

Tallies = NDArray[np.int32]
_TALLIES_PER_BATCH = 1 << 19


class Outcomes(NamedTuple):
    """An entry for each true positive and each false positive. Missed lesions have none."""

    score: Floats
    is_true: Bools
    case: Ints
    """The column of the weights that each entry belongs to."""


class OperatingPoints(NamedTuple):
    """Weighted counts, with a row per sample and a column per operating point from no marks on."""

    true_positives: Tallies
    false_positives: Tallies
    lesions: Floats
    """Shape (samples, 1)."""
    weights: CaseWeights
    is_tie: Bools
    """Which points gain true and false positives at one score."""

    @property
    def precision(self) -> Floats:
        """The share of the marks that are true, or 0 without any."""
        marks = self.true_positives + self.false_positives
        precision: Floats = self.true_positives / np.maximum(marks, 1)
        return precision


Reading = Callable[[OperatingPoints], Floats]
"""From a curve to a value, or a row of values, for each sample."""


class Curve:
    """The corners of the FROC curve, and of that of precision and recall.

    Only a true positive can raise either. So there is an operating point for no marks, one at each
    distinct score of a true positive, and one just above it if a false positive has it too.
    """

    def __init__(self, outcomes: Outcomes, cases: int) -> None:
        from scipy.sparse import csr_array

        thresholds = np.unique(-outcomes.score[outcomes.is_true])
        step = np.searchsorted(thresholds, -outcomes.score)  # the first that keeps each mark
        is_at_step = np.append(thresholds, np.nan)[step] == -outcomes.score
        is_tie = (
            np.bincount(step[is_at_step & ~outcomes.is_true], minlength=len(thresholds) + 1) > 0
        )
        point_of_step = np.cumsum(1 + is_tie)
        first_point = point_of_step[step] - (is_tie[step] & ~is_at_step)
        self.size = int(point_of_step[-1])  # the marks under the last threshold are left out
        self._is_tie = np.isin(np.arange(self.size), point_of_step[is_tie])

        def gains(chosen: Bools) -> csr_array:
            cells = first_point[chosen], outcomes.case[chosen]
            return csr_array((np.ones(chosen.sum(), np.int32), cells), shape=(self.size, cases))

        self._gains = gains(outcomes.is_true), gains(~outcomes.is_true & (first_point < self.size))

    def points(self, by_case: Tallies, lesions: Floats) -> OperatingPoints:
        """The curve in some samples. `by_case` has their weights, with a row per case."""
        true, false = np.empty((2, by_case.shape[1], self.size), dtype=np.int32)
        for gains, total in zip(self._gains, (true, false), strict=True):
            np.cumsum((gains @ by_case).T, axis=1, out=total)
        return OperatingPoints(true, false, lesions[:, None], by_case.T, self._is_tie)


@dataclass(frozen=True, eq=False)
class Detections(ScoredCases):
    """A submission's true and false positives in some cases, at least one of which has a lesion."""

    score: Floats
    is_true: Bools
    case: Ints
    """These three are as in `Outcomes`."""
    lesions_per_case: Ints
    at_iou: Mapping[float, Outcomes] = field(default_factory=dict)
    """The outcomes of matching anew from each IoU, best mark first. That order breaks ties."""
    amounts: Mapping[str, Floats] = field(default_factory=dict)
    """Under the name of a column, what each case has of it, such as its area."""
    are_decisions: bool = False
    """Whether the submission has several marks, and they all have one score."""
    class_name: str | None = None
    """The class of these lesions, where they are of one among others."""

    @property
    def classes(self) -> Mapping[str, Bools]:
        """The cases with a lesion. No metric here needs a case without one."""
        label = "positive" if self.class_name is None else quoted(self.class_name)
        return {label: self.lesions_per_case > 0}

    @property
    def has_one_operating_point(self) -> bool:
        """Whether the marks are a reader's, who gives no scores."""
        return self.are_decisions

    def with_a_lesion(self, weights: CaseWeights) -> CaseWeights:
        """The same samples, where the full set stands in for any that has no lesion.

        Samples can lack a rare class. It keeps its value there, and so its part in the mean.
        """
        has_lesion = weights[:, self.lesions_per_case > 0].any(axis=1, keepdims=True)
        return weights if has_lesion.all() else np.where(has_lesion, weights, 1)

    def read(self, reading: Reading, iou: float | None = None) -> Statistic:
        """A figure of the curve, or of that of one of `at_iou`."""
        return self._curves.read(reading, iou)

    @cached_property
    def _curves(self) -> "_SharedCurves":
        return _SharedCurves(self)


class _SharedCurves:
    """Builds each curve once in each sample, however many metrics read it.

    The curves of a block of samples are too large to keep. So the first metric that gets a block
    takes every reading of it, and the others find theirs done.
    """

    def __init__(self, detections: Detections) -> None:
        self._detections = detections
        self._curves: dict[float | None, Curve] = {}
        self._readings: dict[float | None, set[Reading]] = {}
        self._last: tuple[CaseWeights, dict[tuple[float | None, Reading], Floats]] = np.empty(0), {}

    def read(self, reading: Reading, iou: float | None) -> Statistic:
        if iou not in self._curves:
            self._curves[iou] = Curve(self._outcomes(iou), len(self._detections.rows))
        self._readings.setdefault(iou, set()).add(reading)

        def of_samples(weights: CaseWeights) -> Floats:
            last_weights, values = self._last
            if (iou, reading) not in values or not np.array_equal(weights, last_weights):
                values = self._take_readings(weights)
                self._last = weights.copy(), values
            return values[iou, reading]

        return of_samples

    def _outcomes(self, iou: float | None) -> Outcomes:
        if iou is None:
            return Outcomes(self._detections.score, self._detections.is_true, self._detections.case)
        # Precision is highest at the end of a run of true positives, so a run can be one point.
        ranked = self._detections.at_iou[iou]
        return ranked._replace(
            score=-np.cumsum(np.diff(ranked.is_true, prepend=False), dtype=float)
        )

    def _take_readings(self, weights: CaseWeights) -> dict[tuple[float | None, Reading], Floats]:
        weights = self._detections.with_a_lesion(weights)
        step = max(1, _TALLIES_PER_BATCH // max(curve.size for curve in self._curves.values()))
        parts: dict[tuple[float | None, Reading], list[Floats]] = {}
        for batch in np.split(weights, range(step, len(weights), step)):
            by_case = np.ascontiguousarray(batch.T, dtype=np.int32)
            lesions = batch @ self._detections.lesions_per_case.astype(float)
            for iou, curve in self._curves.items():
                points = curve.points(by_case, lesions)
                for reading in self._readings[iou]:
                    parts.setdefault((iou, reading), []).append(reading(points))
        return {key: np.concatenate(own) for key, own in parts.items()}
