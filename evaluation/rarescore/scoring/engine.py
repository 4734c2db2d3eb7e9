"""From the inputs of the metrics to their estimates and the Score. It knows no task."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from rarescore.display import capitalised, first_few
from rarescore.metrics.metric import BinaryCases, Interval, Metric
from rarescore.scoring.estimate import Estimate
from rarescore.scoring.plan import SCORE_KEY, WeightedScore
from rarescore.scoring.resampling import (
    POSITIVES,
    PREVALENCE,
    MeasuredSeries,
    MetricInput,
    Resampling,
    Series,
    by_metric,
)
from rarescore.scoring.result import Result


def measure(
    blank: Result, inputs: Sequence[MetricInput], diagnostics: Sequence[Metric] = ()
) -> Result:
    """Fill a `blank` result with the inputs' estimates, by its own resampling.

    The `diagnostics` are measured on the cases of the first input, unless that is a target's.
    """
    if not inputs:
        return blank
    resampling, score, first = blank.resampling, blank.settings.plan.score, inputs[0]
    beside = [MetricInput(each, first.cases) for each in diagnostics if first.target is None]
    measured = resampling.measure([*inputs, *beside, *resampling.inputs_for_bounds(inputs)])
    of_input = {each: _input_estimate(each, measured, resampling) for each in inputs}

    estimates, series, targets = {}, {}, defaultdict[str, dict[str, Estimate]](dict)
    for name, own in by_metric(inputs).items():
        series[name], estimates[name] = measured.mean_of(own), of_input[own[0]]
        if len(own) > 1:
            total = sum(each.weight for each in own)
            parts = [(of_input[each], each.weight / total) for each in own]
            estimates[name] = _weighted_sum(parts, series[name], own[0].metric, resampling)
        for each in own:
            if each.target is not None:
                targets[each.target][name] = of_input[each]
    draws = {name: own.samples for name, own in series.items()}
    if score.is_sum and score.weights.keys() <= estimates.keys():
        parts = [(estimates[name], weight) for name, weight in score.weights.items()]
        draws = {SCORE_KEY: score.total(draws), **draws}
        of_sum = Series(full=math.nan, samples=draws[SCORE_KEY])
        estimates = {SCORE_KEY: _weighted_sum(parts, of_sum, score, resampling), **estimates}

    def estimate_of(metric: Metric) -> float:
        return resampling.estimate(measured.of(metric, first.cases))

    intervals = {each: _interval_of(estimate) for each, estimate in of_input.items()}
    is_binary = isinstance(first.cases, BinaryCases)
    return replace(
        blank,
        overall=estimates,
        overall_draws=draws,
        targets=dict(targets),
        diagnostics={each.metric.name: estimate_of(each.metric) for each in beside},
        positives_drawn=round(estimate_of(POSITIVES)) if is_binary else 0,
        cautions=(*_about_undefined(inputs), *resampling.cautions(intervals)),
    )


def _input_estimate(of: MetricInput, measured: MeasuredSeries, resampling: Resampling) -> Estimate:
    metric, cases, chance = of.metric, of.cases, of.chance
    if chance is None and isinstance(cases, BinaryCases):
        chance = metric.chance(resampling.estimate(measured.of(PREVALENCE, cases)))
    elif chance is None:
        chance = metric.chance(prevalence=math.nan)
    series, interval = measured.of(metric, cases), resampling.interval(of, measured)
    return Estimate(
        value=resampling.estimate(series),
        median=series.median,
        lower=interval.lower,
        upper=interval.upper,
        full=series.full if metric.unweighted is None else metric.unweighted.on_cases(cases),
        title=metric.title,
        chance=chance,
        higher_is_better=metric.higher_is_better,
    )


def _weighted_sum(
    parts: Sequence[tuple[Estimate, float]],
    series: Series,
    whole: Metric | WeightedScore,
    resampling: Resampling,
) -> Estimate:
    """The sum of estimates times their weights, so that the published figures add up.

    A sum of medians is not the median of the sum. So the value comes from the `parts`, and the
    interval from `series`, which holds the same sum in each sample.
    """
    estimates, weights = zip(*parts, strict=True)
    value = float(np.dot(weights, [each.value for each in estimates]))
    chances = [each.chance for each in estimates]
    interval = series.interval
    if resampling.widens_sums:
        terms = [(each.value, _interval_of(each), weight) for each, weight in parts]
        interval = interval_of_sum(value, interval, terms)
    return Estimate(
        value=value,
        median=series.median,
        lower=interval.lower,
        upper=interval.upper,
        full=float(np.dot(weights, [each.full for each in estimates])),
        title=whole.title,
        chance=None if None in chances else float(np.dot(weights, chances)),
        higher_is_better=whole.higher_is_better,
    )


def interval_of_sum(
    total: float, percentiles: Interval, terms: Iterable[tuple[float, Interval, float]]
) -> Interval:
    """The interval of a weighted sum. Each of its `terms` is a value, its interval and its weight.

    It holds the sum's own `percentiles`, and the terms' errors added in squares on each side.
    Unlike the percentiles, those keep a width when every term is at 0 or 1.
    """
    below, above = [], []
    for value, bounds, weight in terms:
        moves = weight * (bounds.lower - value), weight * (bounds.upper - value)
        below.append(min(moves))  # a negative weight swaps the sides
        above.append(max(moves))
    return percentiles.joined(Interval(total - math.hypot(*below), total + math.hypot(*above)))


def _interval_of(estimate: Estimate) -> Interval:
    assert estimate.lower is not None and estimate.upper is not None, "these always have bounds"
    return Interval(estimate.lower, estimate.upper)


def _about_undefined(inputs: Sequence[MetricInput]) -> list[str]:
    """A warning on the rates that are 0 over 0."""
    names = dict.fromkeys(
        each.metric.name
        for each in inputs
        if (undefined := each.metric.kind.undefined)
        and undefined(each.cases, **each.metric.arguments)
    )
    if not names:
        return []
    return [
        f"Every case gets the same decision, so {first_few(list(names))} is 0 over 0, and counts "
        "as 0."
    ]


def reason_for(shortfalls: Mapping[str, str]) -> str | None:
    """A sentence for each shortfall. `shortfalls` has its clause under each metric's key."""
    metrics_of: dict[str, list[str]] = {}
    for name, shortfall in shortfalls.items():
        metrics_of.setdefault(shortfall, []).append(name)
    sentences = [
        capitalised(f"{shortfall}, so there is no {', '.join(names)}.")
        for shortfall, names in metrics_of.items()
    ]
    return " ".join(sentences) or None
