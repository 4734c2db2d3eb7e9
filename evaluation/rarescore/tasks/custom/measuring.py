"""A plug-in's functions as metrics, and the bootstrap of functions of which nothing is known.

A sample is a row of weights. A plain function gets its rows, in which the second copy of the case
`a` is called `a#2`. A `per_case` function has run before, so a sample is only a weighted sum.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from rarescore.arrays import ROUNDING_NOISE, Floats, Ints
from rarescore.display import counted, quoted, track
from rarescore.metrics.metric import CaseWeights, Interval, Kind, Metric, ScoredCases
from rarescore.plugin import Plugin
from rarescore.scoring.bootstrap import StratifiedBootstrap
from rarescore.scoring.resampling import (
    FEWEST_UNITS,
    MOST_UNDEFINED,
    BlockValues,
    MeasuredSeries,
    Measurement,
    MetricInput,
    Series,
    as_series,
    refuse_too_many,
)
from rarescore.scoring.result import Result
from rarescore.tasks.custom.tables import CaseRows, CustomTruth

_Function = Annotated[str, Field(pattern=r"^[^\W\d]\w*$")]


@dataclass(frozen=True, eq=False)
class LabelsAndRows:
    """The labels, one submission, and the plug-in that scores it."""

    truth: CustomTruth
    predictions: CaseRows
    plugin: Plugin
    per_case: dict[str, Floats]
    """Under each `per_case` function's name, its numbers: (cases, numbers)."""

    def run_per_case(self, function: str) -> Floats:
        """Call a function on each case that counts. An excluded case gets zeros."""
        truth = self.truth
        found: list[Floats] = []
        cases = truth.whole.rows
        each = zip(
            cases.tolist(), truth.rows.each(cases), self.predictions.each(cases), strict=True
        )
        for case, *frames in track(each, function, len(cases)):
            on = f"the case {quoted(truth.cases.names[case])}"
            numbers = _as_numbers(self.plugin.call(function, *frames, on=on))
            if numbers is None or (found and numbers.shape != found[0].shape):
                fault = f"must return the same count of finite numbers for every case. See {on}."
                raise self.plugin.fault(function, fault)
            found.append(numbers)
        table = np.zeros((truth.cases.count, *found[0].shape))
        table[cases] = found
        return table

    def sample(self, cases: Ints, weights: Ints) -> tuple[Any, Any]:
        """The labels and the predictions, with each of the `cases` as often as its weight."""
        drawn = np.repeat(cases, weights)
        copy = np.arange(len(drawn)) - np.repeat(weights.cumsum() - weights, weights)
        labels, predictions = self.truth.rows.take(drawn), self.predictions.take(drawn)
        if copy.any():
            later = (f"{self._separator}{number}" for number in range(2, copy.max() + 2))
            endings = np.array(["", *later], dtype=object)[copy]
            for frame, rows in (labels, self.truth.rows), (predictions, self.predictions):
                for column, names in self._names.items():
                    if column in frame.columns:
                        cells = np.repeat(names[drawn] + endings, rows.sizes(drawn))
                        frame[column] = cells
        return labels, predictions

    @cached_property
    def _names(self) -> dict[str, Any]:
        """Each case's id and patient, which a copy must not share, under their columns' names."""
        cases = self.truth.cases
        patients = {cases.patients.name: cases.patients.text()} if cases.patients else {}
        return {
            n: np.array(own, dtype=object) for n, own in {"id": cases.names, **patients}.items()
        }

    @cached_property
    def _separator(self) -> str:
        """`#`, as often as it takes to be part of no name."""
        return "#" * (1 + max(str(name).count("#") for own in self._names.values() for name in own))


def _as_numbers(returned: object) -> Floats | None:
    try:
        numbers = np.atleast_1d(np.array(returned, dtype=np.float64))
    except (ValueError, TypeError):
        return None
    return numbers if numbers.size and np.isfinite(numbers).all() else None


@dataclass(frozen=True, eq=False)
class CustomCases(ScoredCases):
    """Some cases of one submission."""

    matched: LabelsAndRows


def _statistic(
    cases: CustomCases, *, function: _Function, per_case: _Function | None = None
) -> Any:
    matched, plugin = cases.matched, cases.matched.plugin
    numbers = matched.per_case[per_case][cases.rows] if per_case else None

    def value(on: str, *arguments: Any) -> float:
        returned = plugin.call(function, *arguments, on=on)
        number = returned.item() if getattr(returned, "shape", None) == () else returned
        if not isinstance(number, Real) or math.isinf(number):
            remedy = "Return one finite number, or NaN where a sample has none."
            raise plugin.fault(function, f"returned {quoted(repr(returned))} on {on}. {remedy}")
        return float(number)

    def statistic(weights: CaseWeights) -> Floats:
        on = counted(len(cases.rows), "case") if (weights == 1).all() else "a bootstrap sample"
        if numbers is not None:
            totals = np.tensordot(weights.astype(np.float64), numbers, axes=1)
            return np.array([value(on, total) for total in totals])
        samples = (matched.sample(cases.rows, row) for row in weights.astype(np.int64))
        return np.array([value(on, *frames) for frames in samples])

    return statistic


PLUGIN = Kind("plugin", _statistic, title=lambda function, per_case: function)


def kind_of(name: str, *, higher_is_better: bool) -> Kind:
    """The kind for one metric, which has no title but its name."""
    return replace(PLUGIN, title=lambda **_: name, higher_is_better=higher_is_better)


@dataclass(frozen=True, eq=False, kw_only=True)
class PercentileBootstrap(StratifiedBootstrap):
    """The same samples, in one thread. A function has no known range, so no bound is widened."""

    widens_sums = False

    def draw(self, measurements: Sequence[Measurement]) -> list[dict[str, Series]]:
        """A sample with no value stays as NaN, so that all submissions' samples still pair up."""
        refuse_too_many(self.iterations, len(self.units.of_row))
        return [self._series(each.cases, each.metrics) for each in measurements]

    def _series(self, cases: Any, metrics: Sequence[Metric]) -> dict[str, Series]:
        """Sums are quickest in blocks. Plain functions go sample by sample, under a bar."""
        statistics = {metric.name: _statistic(cases, **metric.arguments) for metric in metrics}

        def on(weights: CaseWeights) -> BlockValues:
            return {name: statistic(weights) for name, statistic in statistics.items()}

        blocks: Iterator[CaseWeights] = self.case_weights(cases)
        if not all(metric.arguments["per_case"] for metric in metrics):
            samples = (row[None] for block in blocks for row in block)
            blocks = track(samples, "Bootstrap", self.iterations)
        return as_series(on(np.ones((1, len(cases.rows)))), map(on, blocks))

    def interval(self, of: MetricInput, measured: MeasuredSeries) -> Interval:
        """The middle 95% of the samples."""
        return measured.of(of.metric, of.cases).interval

    def cautions(self, intervals: Mapping[MetricInput, Interval]) -> list[str]:
        """Percentiles know nothing of cases that are unlike those seen."""
        units = self.units
        if sum(units.strata) < FEWEST_UNITS:
            return [f"With under {FEWEST_UNITS} {units.name}s, the intervals may be too narrow."]
        return [
            f"{of.metric.name} is the same in nearly every sample, so its interval has no width "
            "and does not show how uncertain it is."
            for of, bounds in intervals.items()
            if bounds.upper - bounds.lower < ROUNDING_NOISE
        ]

    def methods(self, metrics: Sequence[Metric], positives_drawn: int) -> str:
        """The percentiles."""
        return (
            "Each value is that of the full set. Its interval spans the 2.5th to 97.5th "
            f"percentiles of {self.samples_in_words} (seed {self.seed}) of the {self.units.name}s, "
            "less any on which the function had no value."
        )


def without_undefined(result: Result) -> Result:
    """The result less each figure that is NaN, or that rests on too many such, with a reason."""
    estimates, reasons = {}, [result.reason]
    for name, estimate in result.overall.items():
        draws = result.overall_draws[name]
        kept = Series(estimate.value, draws[~np.isnan(draws)])
        if math.isnan(estimate.value):
            reasons.append(f"{name} has no value on these cases.")
        elif np.isnan(draws).mean() > MOST_UNDEFINED:
            estimates[name] = replace(estimate, median=estimate.value, lower=None, upper=None)
            reasons.append(
                f"{name} has no value in over {MOST_UNDEFINED:.0%} of the bootstrap samples, so it "
                "has no interval."
            )
        else:
            estimates[name] = replace(estimate, median=kept.median, **kept.interval._asdict())
    return replace(
        result,
        overall=estimates,
        reason=" ".join(filter(None, reasons)) or None,
        cohorts={name: without_undefined(cohort) for name, cohort in result.cohorts.items()},
    )
