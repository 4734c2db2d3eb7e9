"""Metrics of lesion detection: FROC, average precision and F1, over marks that are matched already.

Each metric is prepared once from one submission's `Detections`. It is then a function of
`weights`, with a row per bootstrap sample and a column per case, which says how often the sample
holds the case. It gives one value per row, and NaN for a row without a lesion.

A threshold keeps the marks that score at least as much, so it never splits tied scores.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from rarescore.arrays import Bools, Floats, Ints
from rarescore.metrics.metric import CaseWeights, Kind, ScoredCases, Statistic, span_of_a_share

FrocRule = Literal["threshold", "interpolated"]


def _as_list(rates: object) -> object:
    if isinstance(rates, str):
        return [float(rate) for rate in rates.split("+")]
    return [rates] if isinstance(rates, int | float) else rates


Rates = Annotated[
    list[Annotated[float, Field(ge=0)]],
    Field(min_length=1, max_length=100),
    BeforeValidator(_as_list),
]
"""Numbers of false positives per case. `--metric` gives one number, or several as 1+2+4."""

USUAL_RATES = [0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0]

_COUNTS_PER_BATCH = 1 << 18


@dataclass(frozen=True, eq=False)
class Detections(ScoredCases):
    """A submission's true and false positives, with an entry for each. Missed lesions have none."""

    score: Floats
    is_true: Bools
    case: Ints
    """The column of the weights that each entry belongs to."""
    lesions_per_case: Ints

    @property
    def classes(self) -> Mapping[str, Bools]:
        """The cases with a lesion. No metric here needs a case without one."""
        return {"positive": self.lesions_per_case > 0}

    @property
    def has_one_operating_point(self) -> bool:
        """Whether there are several marks, and they all have one score."""
        return len(self.score) > 1 and not np.ptp(self.score)


class OperatingPoints(NamedTuple):
    """Weighted counts with a row per operating point, from no marks on, and a column per sample."""

    true_positives: Floats
    false_positives: Floats
    lesions: Floats
    """One count per sample, or NaN in place of 0."""
    cases: Floats
    """One count per sample."""


class Curve:
    """The corners of the FROC curve.

    Only a true positive can raise the curve. So two operating points for each distinct score of a
    true positive describe all of it: the point just above that score, and the point at it.

    With those scores numbered k = 0, 1, ... from the highest, operating point 0 has no marks, point
    2k + 1 has the marks above score k, point 2k + 2 has those at or above it, and the last has all.
    """

    def __init__(self, detections: Detections) -> None:
        from scipy.sparse import csr_array

        self._lesions_per_case = detections.lesions_per_case
        thresholds = np.unique(detections.score[detections.is_true])
        thresholds_above = len(thresholds) - np.searchsorted(thresholds, detections.score, "right")
        ties_a_true_positive = np.isin(detections.score, thresholds)
        # The first operating point that counts each mark.
        first_point = 2 * thresholds_above + 1 + ties_a_true_positive
        shape = 2 * len(thresholds) + 2, len(detections.lesions_per_case)

        def gains(chosen: Bools) -> csr_array:
            cells = first_point[chosen], detections.case[chosen]
            return csr_array((np.ones(chosen.sum()), cells), shape=shape)

        self._true_gains, self._false_gains = gains(detections.is_true), gains(~detections.is_true)

    def batches(self, weights: CaseWeights) -> Iterator[OperatingPoints]:
        """The operating points of a few samples at a time, so that memory stays small."""
        step = max(1, _COUNTS_PER_BATCH // max(self._true_gains.shape))
        for start in range(0, len(weights), step):
            by_case = np.ascontiguousarray(weights[start : start + step].T, dtype=np.float64)
            lesions = self._lesions_per_case @ by_case
            yield OperatingPoints(
                true_positives=np.cumsum(self._true_gains @ by_case, axis=0),
                false_positives=np.cumsum(self._false_gains @ by_case, axis=0),
                lesions=np.where(lesions > 0, lesions, np.nan),
                cases=by_case.sum(axis=0),
            )


def sensitivities(
    detections: Detections, false_positives: Sequence[float], rule: FrocRule
) -> Statistic:
    """The sensitivity at each number of false positives per case: a column for each number."""
    curve = Curve(detections)

    def of_batch(points: OperatingPoints) -> Floats:
        rates = points.false_positives / np.maximum(points.cases, 1)
        found = points.true_positives / points.lesions
        return np.column_stack([_read_off(rates, found, rate, rule) for rate in false_positives])

    return lambda weights: np.concatenate([of_batch(points) for points in curve.batches(weights)])


def _read_off(rates: Floats, found: Floats, rate: float, rule: FrocRule) -> Floats:
    """Each sample's sensitivity at one rate, from its last operating point at or under that."""
    samples = np.arange(rates.shape[1])
    last = np.count_nonzero(rates <= rate, axis=0) - 1
    reached: Floats = found[last, samples]
    if rule == "threshold":
        return reached
    following = np.minimum(last + 1, len(rates) - 1)
    rise = found[following, samples] - reached
    run = rates[following, samples] - rates[last, samples]
    slope = np.divide(rise, run, out=np.zeros_like(rise), where=run > 0)
    on_the_line: Floats = reached + slope * (rate - rates[last, samples])
    return on_the_line


def froc(
    detections: Detections, *, false_positives: Rates = USUAL_RATES, rule: FrocRule = "threshold"
) -> Statistic:
    """The mean sensitivity at these numbers of false positives per case.

    The curve starts at (0, 0) and stays flat after its last point. The "threshold" rule takes the
    best point at or under each number. The "interpolated" rule joins the points by straight lines,
    and takes the top of a vertical run.
    """
    at_each_number = sensitivities(detections, false_positives, rule)
    return lambda weights: at_each_number(weights).mean(axis=1)


def lesion_ap(detections: Detections) -> Statistic:
    """The sum of precision times gain in recall, over the distinct scores.

    Recall is over all lesions, so a missed lesion adds nothing.
    """
    curve = Curve(detections)

    def of_batch(points: OperatingPoints) -> Floats:
        marks = points.true_positives + points.false_positives
        precision = points.true_positives / np.maximum(marks, 1)
        gains = np.diff(points.true_positives, axis=0)
        average: Floats = (precision[1:] * gains).sum(axis=0) / points.lesions
        return average

    return lambda weights: np.concatenate([of_batch(points) for points in curve.batches(weights)])


def lesion_f1(detections: Detections, *, threshold: float | None = None) -> Statistic:
    """2 TP / (TP + FP + lesions), pooled over the cases, of all marks or those at a threshold.

    As on the curves, the threshold comes after the matching, in which all marks took part.
    """
    kept = detections.score >= (-np.inf if threshold is None else threshold)
    cases = len(detections.lesions_per_case)
    found_per_case = np.bincount(detections.case[kept & detections.is_true], minlength=cases)
    marks_per_case = np.bincount(detections.case[kept], minlength=cases)

    def of_samples(weights: CaseWeights) -> Floats:
        lesions = weights @ detections.lesions_per_case
        total = np.where(lesions > 0, lesions + weights @ marks_per_case, np.nan)
        f1: Floats = 2 * (weights @ found_per_case) / total
        return f1

    return of_samples


def _froc_title(false_positives: Sequence[float], rule: FrocRule) -> str:
    rates = ", ".join(f"{rate:g}" for rate in false_positives)
    what = "Mean sensitivity" if len(false_positives) > 1 else "Sensitivity"
    return f"{what} at {rates} false positives per case"


def _f1_title(threshold: float | None) -> str:
    return "Lesion F1" if threshold is None else f"Lesion F1 at a threshold of {threshold:g}"


FROC = Kind("froc", froc, title=_froc_title, span=span_of_a_share, of_whole_curve=True)
LESION_AP = Kind(
    "lesion_ap",
    lesion_ap,
    title=lambda: "Lesion average precision",
    span=span_of_a_share,
    of_whole_curve=True,
)
LESION_F1 = Kind("lesion_f1", lesion_f1, title=_f1_title, span=span_of_a_share)
LESION_KINDS = [FROC, LESION_AP, LESION_F1]
