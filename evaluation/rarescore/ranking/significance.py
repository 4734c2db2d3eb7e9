"""Metrics on samples that every submission shares, and the paired test of one difference.

A p-value counted from 1,000 samples cannot fall under 2/1001, which Holm's adjustment over 55 pairs
would never let reach 0.05. So it comes from the samples' standard error, by Student's t.

A bootstrap of n units understates their variance by (n - 1)/n and ignores that it is estimated.
The test allows for both, which matters at n near 10.

The interval holds every difference that the same test would not reject, so the two cannot disagree.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from rarescore.arrays import ROUNDING_NOISE, Floats

ALPHA = 0.05

_ANGLES = np.linspace(0, 2 * np.pi, 361)
_COSINES, _SINES = np.cos(_ANGLES), np.sin(_ANGLES)


@dataclass(frozen=True)
class PairedSamples:
    """One metric of several submissions, on bootstrap samples of the whole test set."""

    values: Floats
    """A row per submission. Column 0 is the test set itself; the others are bootstrap samples."""
    title: str
    """The metric and its estimator, in words."""
    units: int
    """The patients, images or videos of the smallest class that the metric counts. Their number
    sets the degrees of freedom."""
    unit_name: str
    """What `units` counts, such as 'positive patient'."""
    higher_is_better: bool = True
    odds_floor: float | None = None
    """If set, the test is on the log odds. This is added to the odds against, to keep it finite."""
    is_ppv_at_recall: bool = False
    """Whether the odds against are in proportion to the false positives."""
    span: float = math.inf
    """The largest difference that two values of the metric can have."""
    is_rate: bool = False
    """Whether the value is the share of a class that a fixed threshold decides rightly."""
    weighs_classes: bool = False
    """Whether the classes are weighted to a prevalence that is not the test set's own."""
    unit_effects: Mapping[int, float] = field(default_factory=dict)
    """For a metric of decisions, how far those on one unit can move each row's value."""
    misread_rows: Mapping[int, str] = field(default_factory=dict)
    """The yes-or-no submissions that the metric cannot judge, each with a sentence on why."""
    borderline_rows: Mapping[int, str] = field(default_factory=dict)
    """Those that it misreads only in some of the samples, each with a sentence on that."""
    reader_remedy: str | None = None
    """How to compare with such a submission, in a task that takes no `--threshold`."""
    left_out: float = 0
    """The share of the samples that `values` lacks, since some submission had no value in them."""

    def where_defined(self) -> "PairedSamples":
        """The samples in which every submission has a value. Only a plug-in's metric lacks one."""
        kept = np.asarray(~np.isnan(self.values).any(axis=0))
        if kept.all():
            return self
        return replace(self, values=self.values[:, kept], left_out=float(np.mean(~kept[1:])))

    @property
    def direction(self) -> int:
        """The sign of a difference that favours the first of two submissions."""
        return 1 if self.higher_is_better else -1

    def unit_effect(self, a: int, b: int) -> float:
        """How far one unit can move the difference between two rows, or 0 if that is unknown."""
        return max(self.unit_effects.get(a, 0), self.unit_effects.get(b, 0))

    @property
    def scaled(self) -> Floats:
        """The values on the scale of the test, where their error is close to normal."""
        if self.odds_floor is None:
            return self.values
        return -np.log((1 - self.values) / self.values + self.odds_floor)

    def unscaled_difference(self, a: Floats, b: Floats) -> Floats:
        """A minus B in the metric's own units, from values on the scale of the test.

        Log odds with a floor can stand for a value above 1. Both then move down until neither does.
        """
        if self.odds_floor is None:
            return a - b
        excess = np.maximum(0, np.maximum(a, b) + np.log(self.odds_floor))
        first, second = (1 / (1 + np.exp(excess - each) - self.odds_floor) for each in (a, b))
        difference: Floats = first - second
        return difference


@dataclass(frozen=True)
class PairedMetrics:
    """The metrics on the samples that tell whether one model beats another."""

    tests: Mapping[str, PairedSamples]
    """Each metric under its key. The first gives the verdict."""
    unit: str
    """What a sample takes: 'patient', 'image' or 'video'."""
    method: str
    """How the samples were made, for a paper's methods."""

    @property
    def ranked(self) -> PairedSamples:
        """The metric that gives the verdict."""
        return next(iter(self.tests.values()))


@dataclass(frozen=True)
class PairedTest:
    """The two-sided p-value of no difference, and the 95% interval of A minus B."""

    p_value: float
    interval: tuple[float, float]


def paired_test(tested: PairedSamples, a: Floats, b: Floats, unit_effect: float = 0) -> PairedTest:
    """Test two rows of `tested.scaled`. The interval stays within the possible differences."""
    test = _score_test(tested, a - b) if tested.is_rate else _t_test(tested, a, b, unit_effect)
    lower, upper = test.interval
    return PairedTest(test.p_value, (max(lower, -tested.span), min(upper, tested.span)))


def degrees_of_freedom(tested: PairedSamples) -> float:
    """Those of a standard error that rests on the test set's units and on the samples drawn."""
    samples: int = tested.values.shape[1] - 1
    return 1 / (1 / (tested.units - 1) + 1 / (samples - 1))


def critical_value(tested: PairedSamples) -> float:
    """The standard errors that a difference must exceed."""
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom(tested), 1 - ALPHA / 2))


def holm(p_values: Floats) -> Floats:
    """Holm's step-down adjustment."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def _t_test(tested: PairedSamples, a: Floats, b: Floats, unit_effect: float) -> PairedTest:
    """Student's t on the scale of the test.

    The difference and the midpoint of A and B have a confidence ellipse, which reaches t standard
    errors along the difference. The interval is the range of the unscaled difference over that
    ellipse. On a plain scale, that is the difference give or take t standard errors.

    Two submissions' decisions may agree on all twelve positives, and the samples then show no error
    from that class. But to move the difference by d takes d / `unit_effect` units on which they
    disagree, whose variance is d x `unit_effect`. As in a score test, each supposed difference gets
    at least that variance. So the interval reaches at least t^2 units to either side.
    """
    difference, midpoint = a - b, (a + b) / 2
    covariances = np.cov(difference[1:], midpoint[1:]) * tested.units / (tested.units - 1)
    for row, sign in (a, 1), (b, -1):
        share_in_both = np.array([sign, 0.5])
        covariances += _lacking_variance(tested, row) * np.outer(share_in_both, share_in_both)
    error = math.sqrt(covariances[0, 0])
    midpoint_error_along = covariances[0, 1] / max(error, ROUNDING_NOISE)
    midpoint_error_across = math.sqrt(max(covariances[1, 1] - midpoint_error_along**2, 0))

    observed, radius = _without_noise(difference[0]), critical_value(tested)
    along, across = radius * _COSINES, radius * _SINES
    differences = observed + along * max(error, radius * unit_effect)
    midpoints = midpoint[0] + along * midpoint_error_along + across * midpoint_error_across
    outline = tested.unscaled_difference(midpoints + differences / 2, midpoints - differences / 2)
    error_if_equal = math.sqrt(abs(observed) * unit_effect)
    return PairedTest(
        p_value=_p_value(tested, observed / max(error, error_if_equal, ROUNDING_NOISE)),
        interval=(float(outline.min()), float(outline.max())),
    )


def _lacking_variance(tested: PairedSamples, row: Floats) -> float:
    """What the samples of one row's log odds lack of the variance that its count implies.

    The log odds of a PPV follow the log of the false positives, to which the floor adds a half.
    The log of a count has a variance of about 1 / count. But a model with no false positive on the
    test set has none in any sample, however many it would have on other cases.
    """
    if tested.odds_floor is None or not tested.is_ppv_at_recall:
        return 0.0
    count = math.exp(-row[0]) / (2 * tested.odds_floor)
    return max(0.0, 1 / count - float(np.var(row[1:])))


def _score_test(tested: PairedSamples, difference: Floats) -> PairedTest:
    """Tango's (1998) score test of two paired rates. At a difference of 0 it is McNemar's.

    Two rates near 1 disagree on few cases or none, and the samples then understate the error. A
    score test takes the error that each supposed difference would have, not the observed one's.

    The test needs the number of cases and the share on which A and B disagree. Both follow from
    the samples, as cases x variance = disagreement - difference^2, so clustered cases count for
    what they are worth. The cases are the units, or more where the variance is too small for those:
    A and B disagree on at least |difference| of the cases, and the fewest cases that allow this
    are (|difference| - difference^2) / variance. A mean of two rates is treated as one rate.
    """
    from scipy.optimize import brentq

    observed = _without_noise(difference[0])
    variance = float(np.var(difference[1:], ddof=1))
    cases = float(tested.units)
    if variance > ROUNDING_NOISE**2:
        cases = max(cases, (abs(observed) - observed**2) / variance)
    disagreement = min(1, max(abs(observed), cases * variance + observed**2))
    only_b = (disagreement - observed) / 2

    def statistic(supposed: float) -> float:
        # The likeliest share of cases that B alone gets right, given the supposed difference.
        linear = disagreement - (2 - observed) * supposed
        discriminant = max(0, linear**2 + 8 * only_b * supposed * (1 - supposed))
        likeliest = (linear + math.sqrt(discriminant)) / 4
        error = math.sqrt(max(0, 2 * likeliest + supposed * (1 - supposed)) / cases)
        return abs(observed - supposed) / max(error, ROUNDING_NOISE)

    critical = critical_value(tested)

    def bound_towards(limit: float) -> float:
        if statistic(limit) <= critical:
            return limit
        return float(brentq(lambda supposed: statistic(supposed) - critical, observed, limit))

    return PairedTest(
        p_value=_p_value(tested, statistic(0)),
        interval=(bound_towards(-1.0), bound_towards(1.0)),
    )


def _p_value(tested: PairedSamples, statistic: float) -> float:
    from scipy.special import stdtr

    return float(2 * stdtr(degrees_of_freedom(tested), -abs(statistic)))


def _without_noise(difference: float) -> float:
    return float(difference) if abs(difference) >= ROUNDING_NOISE else 0.0
