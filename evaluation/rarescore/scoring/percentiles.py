"""Intervals for metrics of which nothing is known, not even that every sample has a value."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rarescore.arrays import ROUNDING_NOISE
from rarescore.metrics.metric import Interval, Metric
from rarescore.scoring.bootstrap import StratifiedBootstrap
from rarescore.scoring.resampling import (
    FEWEST_UNITS,
    MOST_UNDEFINED,
    MeasuredSeries,
    MetricInput,
    Series,
)
from rarescore.scoring.result import Result


@dataclass(frozen=True, eq=False, kw_only=True)
class PercentileBootstrap(StratifiedBootstrap):
    """The same samples, with no unseen unit, since that needs the metric's range and classes.

    A sample with no value stays as NaN, so that all submissions' samples still pair up.
    """

    widens_sums = False
    may_use_threads = False

    def interval(self, of: MetricInput, measured: MeasuredSeries) -> Interval:
        """The middle 95% of the samples."""
        return measured.of(of.metric, of.cases).interval

    def cautions(self, intervals: Mapping[MetricInput, Interval]) -> list[str]:
        """Percentiles know nothing of cases that are unlike those seen."""
        warning = f"With under {FEWEST_UNITS} {self.units.name}s, the intervals may be too narrow."
        return [warning] if sum(self.units.strata) < FEWEST_UNITS else []

    def methods(self, metrics: Sequence[Metric], positives_drawn: int) -> str:
        """The percentiles."""
        return (
            "Each value is that of the full set. Its interval spans the 2.5th to 97.5th "
            f"percentiles of {self.samples_in_words} (seed {self.seed}) of the {self.units.name}s, "
            "less any on which the function had no value."
        )


def without_unfounded(result: Result) -> Result:
    """The result with a reason in place of each NaN, and of each interval that would mislead.

    Ten positives that were all found give a sensitivity of 1 in every sample, whatever the truth.
    """
    estimates, reasons = {}, [result.reason]
    for name, estimate in result.overall.items():
        draws = result.overall_draws[name]
        if math.isnan(estimate.value):
            reasons.append(f"{name} has no value on these cases.")
            continue
        kept = Series(estimate.value, draws[~np.isnan(draws)])
        if np.isnan(draws).mean() > MOST_UNDEFINED:
            fault = f"has no value in over {MOST_UNDEFINED:.0%} of the bootstrap samples"
        elif np.ptp(kept.interval) <= ROUNDING_NOISE * abs(kept.median):
            fault = "is the same in nearly every bootstrap sample"
        else:
            estimates[name] = replace(estimate, median=kept.median, **kept.interval._asdict())
            continue
        estimates[name] = replace(estimate, median=estimate.value, lower=None, upper=None)
        reasons.append(f"{name} {fault}, so it has no interval.")
    return replace(
        result,
        overall=estimates,
        reason=" ".join(filter(None, reasons)) or None,
        cohorts={name: without_unfounded(cohort) for name, cohort in result.cohorts.items()},
    )
