"""From a metric's values in the bootstrap samples to its estimate and interval."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rarescore.arrays import Floats, percentiles
from rarescore.metrics.metric import Interval
from rarescore.scoring.bootstrap import Series
from rarescore.scoring.matched import EstimateMethod
from rarescore.scoring.results import Estimate

CONFIDENCE = 95
"""The level of every interval, in percent."""
BOUNDS = [(100 - CONFIDENCE) / 2, (100 + CONFIDENCE) / 2]
"""The percentiles of the samples at which an interval ends."""


@dataclass(frozen=True)
class Figures:
    """The metrics on one set of cases. One that has no value there is absent, with a `reason`."""

    estimates: Mapping[str, Estimate] = field(default_factory=dict)
    """Each metric under its key, the Score first."""
    draws: Mapping[str, Floats] = field(default_factory=dict, compare=False, repr=False)
    """Each metric's value in each bootstrap sample."""
    targets: Mapping[str, Mapping[str, Estimate]] = field(default_factory=dict)
    """Under each target's name, its own estimates."""
    reason: str | None = None
    method: EstimateMethod = "full-set"
    positives_drawn: int = 0
    """The positives in a sample, for the first metric."""
    side_figures: Mapping[str, float] = field(default_factory=dict)
    """The estimates of the task's side terms."""
    cautions: Sequence[str] = ()
    """Public warnings on values and intervals that mean less than they seem to."""

    def titled(self, suffix: str) -> "Figures":
        """The same figures, with words added to each title."""
        titled = {name: replace(e, title=e.title + suffix) for name, e in self.estimates.items()}
        return replace(self, estimates=titled)


def names_by_method(parts: Mapping[str, Figures]) -> dict[EstimateMethod, list[str]]:
    """The cohorts or groups that have figures, under the estimate that each one got."""
    names: dict[EstimateMethod, list[str]] = {}
    for name, figures in parts.items():
        if figures.estimates:
            names.setdefault(figures.method, []).append(name)
    return names


def estimate_from(
    series: Series, value: float, title: str, chance: float | None, higher_is_better: bool
) -> Estimate:
    """An estimate whose interval spans the middle 95% of the samples."""
    median, lower, upper = percentiles([series.samples], [50, *BOUNDS])[:, 0].tolist()
    return Estimate(
        value=value,
        median=median,
        lower=lower,
        upper=upper,
        full=series.full,
        title=title,
        chance=chance,
        higher_is_better=higher_is_better,
    )


def weighted_estimate(
    parts: Sequence[Estimate],
    weights: Sequence[float],
    series: Series,
    title: str,
    higher_is_better: bool,
) -> Estimate:
    """The weighted sum of estimates, so that the published figures add up.

    A sum of medians is not the median of the sum. So the value comes from the `parts`, and the
    interval from `series`, which holds the same sum in each sample.
    """
    value = float(np.dot(weights, [part.value for part in parts]))
    chances = [part.chance for part in parts if part.chance is not None]
    chance = float(np.dot(weights, chances)) if len(chances) == len(parts) else None
    full = float(np.dot(weights, [part.full for part in parts]))
    return estimate_from(replace(series, full=full), value, title, chance, higher_is_better)


def interval_of(estimate: Estimate) -> Interval:
    """The interval of an estimate that the engine made, which always has one."""
    assert estimate.lower is not None and estimate.upper is not None
    return Interval(estimate.lower, estimate.upper)


def with_interval(estimate: Estimate, interval: Interval) -> Estimate:
    """The estimate with other bounds."""
    return replace(estimate, lower=interval.lower, upper=interval.upper)


def widened_by_parts(
    total: Estimate, parts: Sequence[Estimate], weights: Sequence[float]
) -> Estimate:
    """A weighted sum whose interval is no narrower than its parts' own intervals imply.

    The parts' errors are added in squares, on each side. Unlike the percentiles of the sum, that
    keeps a width when every part is at 0 or 1.
    """
    below, above = [], []
    for part, weight in zip(parts, weights, strict=True):
        bounds = interval_of(part)
        moves = weight * (bounds.lower - part.value), weight * (bounds.upper - part.value)
        below.append(min(moves))  # a negative weight swaps the sides
        above.append(max(moves))
    of_parts = Interval(total.value - math.hypot(*below), total.value + math.hypot(*above))
    return with_interval(total, interval_of(total).joined(of_parts))
