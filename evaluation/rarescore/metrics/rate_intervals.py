"""95% intervals for the metrics of a confusion table, which hold near 0 and 1.

A percentile bootstrap has no width when all 20 of 20 positives are found. Wilson's score interval
gives 0.84 to 1 there. Where cases share patients, it takes their effective number.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rarescore.arrays import Bools, Floats, Ints
from rarescore.metrics.decisions import ConfusionCounts, Formula, lowest_alarm
from rarescore.metrics.metric import Interval, Observed
from rarescore.metrics.samples import BinaryCases

Z_95 = 1.959963984540054
_UNITS_MOVED = Z_95**2
"""The disagreements that a 95% interval allows for where none was seen: about four."""
_ANGLES = np.linspace(0, 2 * np.pi, 361)

Trials = Callable[[Bools, Bools], Bools]
"""From each case's label and alarm to whether a rate counts the case in its denominator."""


@dataclass(frozen=True)
class Proportion:
    """A share of successes, and the number of independent trials that it is worth."""

    share: float
    size: float

    @classmethod
    def of(cls, success: Bools, patient: Ints) -> "Proportion":
        """From each trial's outcome and patient. There is at least one trial."""
        return cls(float(success.mean()), len(success) / _design_effect(success, patient))

    def bound(self, z: Floats) -> Floats:
        """Wilson's bound at `z` standard errors: under the share where `z` is negative."""
        share, size = self.share, self.size
        spread = z * np.sqrt(share * (1 - share) / size + z**2 / (4 * size**2))
        bound: Floats = (share + z**2 / (2 * size) + spread) / (1 + z**2 / size)
        # Rounding must not put a bound on the wrong side of the share, as at 0 and 1.
        return np.where(z < 0, bound.clip(0, share), bound.clip(share, 1))

    @property
    def interval(self) -> Interval:
        """Wilson's 95% interval."""
        lower, upper = self.bound(np.array([-Z_95, Z_95])).tolist()
        return Interval(lower, upper)


def _design_effect(success: Bools, patient: Ints) -> float:
    """How many times the variance of the share exceeds that of independent trials.

    It is 1 if a patient's trials are unrelated, and about their number if they always agree. Only
    the patients with the rarer outcome show which is so. So the estimate starts from full
    agreement, and moves to the measured value as there are more of those patients.
    """
    trials, successes = np.bincount(patient), np.bincount(patient, weights=success)
    share, patients = success.mean(), np.count_nonzero(trials)
    at_full_agreement = float((trials**2).sum() / len(success))
    if share in (0, 1) or patients == 1:
        return at_full_agreement
    variance = ((successes - share * trials) ** 2).sum() * patients / (patients - 1)
    measured = np.clip(variance / (len(success) * share * (1 - share)), 1, at_full_agreement)
    informative = np.count_nonzero(successes if share < 0.5 else trials - successes)
    blended = informative * measured + at_full_agreement
    return float(blended / (informative + 1))


def table_interval(formula: Formula, trials: Trials | None) -> Callable[..., Interval]:
    """The interval of a formula's metric. `trials` is given if the metric is a plain rate."""

    def interval(observed: Observed, **arguments: Any) -> Interval:
        cases, patient = observed.cases, observed.unit_of_case
        assert isinstance(cases, BinaryCases)
        alarm = cases.scores >= lowest_alarm(cases, **arguments)
        correct = alarm == cases.positive
        if trials is None or observed.ratio is not None:
            return _over_both_rates(formula, cases.positive, correct, patient, observed.ratio)
        counted = trials(cases.positive, alarm)
        if not counted.any():
            return Interval(0.0, 1.0)
        return Proportion.of(correct[counted], patient[counted]).interval

    return interval


def _over_both_rates(
    formula: Formula, positive: Bools, correct: Bools, patient: Ints, ratio: float | None
) -> Interval:
    """The formula's range over all sensitivities and specificities within 1.96 standard errors.

    The two errors add in squares, so those pairs form a circle on the scale of Wilson's z.
    """
    sensitivity = Proportion.of(correct[positive], patient[positive]).bound(Z_95 * np.cos(_ANGLES))
    specificity = Proportion.of(correct[~positive], patient[~positive]).bound(
        Z_95 * np.sin(_ANGLES)
    )
    values = _of_rates(formula, sensitivity, specificity, positive, ratio)
    return Interval(float(values.min()), float(values.max()))


def _of_rates(
    formula: Formula, sensitivity: Floats, specificity: Floats, positive: Bools, ratio: float | None
) -> Floats:
    """The formula at each pair of rates, with the classes at the ratio or else as they are."""
    negatives_per_positive = ratio or np.count_nonzero(~positive) / np.count_nonzero(positive)
    return formula(
        ConfusionCounts(
            true_positives=sensitivity,
            false_positives=(1 - specificity) * negatives_per_positive,
            false_negatives=1 - sensitivity,
            true_negatives=specificity * negatives_per_positive,
        )
    )


def table_unit_effect(formula: Formula) -> Callable[..., float]:
    """How far a formula's value moves if one unit, of either class, is decided the other way.

    It is the mean over the few units that a paired interval allows for, since a PPV at a low
    prevalence loses far more to its first false positive than to the next.
    """

    def unit_effect(observed: Observed, **arguments: Any) -> float:
        cases = observed.cases
        assert isinstance(cases, BinaryCases)
        correct = (cases.scores >= lowest_alarm(cases, **arguments)) == cases.positive

        def rate_and_moved(members: Bools) -> tuple[float, float]:
            rate = correct[members].mean()
            moved = _UNITS_MOVED / len(np.unique(observed.unit_of_case[members]))
            return rate, rate - moved if rate >= 0.5 else rate + moved

        sensitivity, moved_sensitivity = rate_and_moved(cases.positive)
        specificity, moved_specificity = rate_and_moved(~cases.positive)
        values = _of_rates(
            formula,
            np.clip([sensitivity, moved_sensitivity, sensitivity], 0, 1),
            np.clip([specificity, specificity, moved_specificity], 0, 1),
            cases.positive,
            observed.ratio,
        )
        return float(np.abs(values[1:] - values[0]).max() / _UNITS_MOVED)

    return unit_effect
