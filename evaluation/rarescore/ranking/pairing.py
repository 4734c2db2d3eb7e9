"""From several matched submissions to the samples on which each pair is tested."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rarescore.arrays import Floats
from rarescore.challenge.challenge import AnyChallenge
from rarescore.challenge.task import full_set_bootstrap
from rarescore.metrics.kinds import PPV_AT_RECALL
from rarescore.metrics.metric import BinaryCases, Metric, Observed
from rarescore.ranking.readers import mark_readers
from rarescore.ranking.significance import PairedMetrics, PairedSamples
from rarescore.scoring.plan import SCORE_KEY, WeightedScore
from rarescore.scoring.resampling import MetricInput, Resampling, Units, by_metric
from rarescore.scoring.result import Result

PairedValues = Mapping[str, Floats]
"""Under each metric's key, a row per submission: the full set's value, then each sample's."""

_RATES = {
    "sensitivity": ("positive",),
    "specificity": ("negative",),
    "balanced_accuracy": ("positive", "negative"),
}


def paired_metrics(
    challenge: AnyChallenge, matched: Sequence[Any], results: Sequence[Result] = ()
) -> PairedMetrics:
    """Every submission on the same samples of the Score's cases, at full size.

    `results` on the full set hold these very samples, which spares measuring them again.
    """
    task, truth, settings = challenge.task, challenge.truth, challenge.settings
    subset, plan = challenge.score_subset, settings.plan
    resampling, units = (
        task.resampling(truth, subset, settings),
        task.units(truth, subset, settings),
    )
    lacking = challenge.shortfalls(subset, fewest=1)
    metrics = [resampling.for_pairs(each) for each in plan.metrics if each.name not in lacking]
    inputs = [task.metric_inputs(own, subset, metrics) for own in matched]
    if results and resampling.method != "draws":
        values = _values_of_results(results)
    else:
        values = _measure_together(inputs, full_set_bootstrap(units, settings))
    tests = _paired_tests(values, inputs, units, plan.score)
    tests = {name: tested.where_defined() for name, tested in tests.items()}
    method = (
        f"Differences were tested on {resampling.samples_in_words} of the {units.name}s at full "
        f"size{', stratified by class' if units.strata[1:] else ''}. {resampling.pairs_sentence()}"
    )
    tests = mark_readers(tests, inputs, plan.score, task.reader_remedy)
    return PairedMetrics(tests, units.name, method.strip())


def _measure_together(
    submissions: Sequence[Sequence[MetricInput]], resampling: Resampling
) -> PairedValues:
    """Measure each submission's inputs, drawing the samples once."""
    measured = resampling.measure(each for inputs in submissions for each in inputs)
    rows: dict[str, list[Floats]] = {}
    for inputs in submissions:
        for name, own in by_metric(inputs).items():
            series = measured.mean_of(own)
            rows.setdefault(name, []).append(np.append(series.full, series.samples))
    return {name: np.array(own_rows) for name, own_rows in rows.items()}


def _values_of_results(results: Sequence[Result]) -> PairedValues:
    """The results' own samples. They serve where they redraw the whole test set."""
    return {
        name: np.array([np.append(own.estimates[name].value, own.draws[name]) for own in results])
        for name in results[0].estimates
    }


def _paired_tests(
    values: PairedValues,
    submissions: Sequence[Sequence[MetricInput]],
    units: Units,
    score: WeightedScore,
) -> dict[str, PairedSamples]:
    """What is tested for each metric, the Score first. `submissions` has each row's inputs."""
    inputs_of = list(map(by_metric, submissions))
    tests = {
        name: _paired_samples(values[name], [own[name] for own in inputs_of], units)
        for name in inputs_of[0]
    }
    if not score.is_sum:
        return tests
    scarcest = min((tests[name] for name in score.weights), key=lambda tested: tested.units)
    of_score = replace(
        scarcest,
        values=score.total(values),
        title=f"{score.title} (full set)",
        higher_is_better=score.higher_is_better,
        odds_floor=None,
        is_ppv_at_recall=False,
        span=sum(abs(weight) * tests[name].span for name, weight in score.weights.items()),
        is_rate=False,
        weighs_classes=any(tests[name].weighs_classes for name in score.weights),
        unit_effects={
            row: max(abs(w) * tests[name].unit_effects[row] for name, w in score.weights.items())
            for row in range(len(submissions))
        },
    )
    return {SCORE_KEY: of_score, **tests}


def _paired_samples(
    values: Floats, submissions: Sequence[Sequence[MetricInput]], units: Units
) -> PairedSamples:
    """One metric, from each submission's inputs for it."""
    inputs = submissions[0]
    metric, cases = inputs[0].metric, inputs[0].cases
    rate_of = _classes_of_rate(metric)
    fewest, unit_name = min(
        (count, f"{label} {units.name}".strip())
        for each in inputs
        for label, count in units.per_class(each.cases).items()
        if not rate_of or label in rate_of
    )
    how, odds_floor = ["full set"], None
    if metric.class_ratio is not None:
        how.append(f"weighted to {metric.class_ratio:g}:1")
    if metric.kind is PPV_AT_RECALL and isinstance(cases, BinaryCases):
        how.append(f"{metric.arguments['rule']} rule")
        negatives, positives = np.bincount(cases.positive).tolist()
        ratio = metric.ratio or negatives / positives
        odds_floor = 0.5 * ratio / metric.arguments["recall"] / negatives  # half a false positive
    return PairedSamples(
        values=values,
        title=f"{metric.title} ({', '.join(how)})",
        units=fewest,
        unit_name=unit_name,
        higher_is_better=metric.higher_is_better,
        odds_floor=odds_floor,
        is_ppv_at_recall=metric.kind is PPV_AT_RECALL,
        span=metric.span,
        is_rate=bool(rate_of),
        weighs_classes=metric.class_ratio is not None,
        unit_effects={row: _unit_effect(own, units) for row, own in enumerate(submissions)},
    )


def _unit_effect(inputs: Sequence[MetricInput], units: Units) -> float:
    """How far one unit can move one submission's mean over a metric's inputs."""
    metric = inputs[0].metric
    if (effect_of := metric.kind.unit_effect) is None:
        return 0.0

    def weighted_effect(each: MetricInput) -> float:
        observed = Observed(each.cases, units.of_row[each.cases.rows], metric.class_ratio)
        return each.weight * effect_of(observed, **metric.arguments)

    return max(map(weighted_effect, inputs)) / sum(each.weight for each in inputs)


def _classes_of_rate(metric: Metric) -> tuple[str, ...]:
    """The classes whose share of right decisions the metric is. For other metrics, none."""
    decides = "threshold" in metric.arguments or metric.kind.values == "decisions"
    return _RATES.get(metric.kind.name, ()) if decides else ()
