"""From several matched submissions to the samples on which each pair is tested."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from rarescore.arrays import Floats
from rarescore.metrics.kinds import PPV_AT_RECALL
from rarescore.metrics.metric import Metric, Observed
from rarescore.metrics.samples import BinaryCases
from rarescore.scoring.matched import Matched, Term
from rarescore.scoring.measuring import by_metric, measure
from rarescore.scoring.paired import Tested
from rarescore.scoring.results import Result
from rarescore.scoring.units import Units
from rarescore.scoring.weighted_score import SCORE, WeightedScore

PairedValues = Mapping[str, Floats]
"""Under each metric's key, a row per submission: the full set's value, then each sample's."""

_RATES = {
    "sensitivity": ("positive",),
    "specificity": ("negative",),
    "balanced_accuracy": ("positive", "negative"),
}


def measure_together(submissions: Sequence[Matched]) -> PairedValues:
    """Measure submissions that are matched to the same labels, drawing the samples once."""
    terms = [term for submission in submissions for term in submission.terms]
    measured = measure(terms, submissions[0].bootstrap)
    rows: dict[str, list[Floats]] = {}
    for submission in submissions:
        for name, own_terms in by_metric(submission.terms).items():
            series = measured.mean_of(own_terms)
            rows.setdefault(name, []).append(np.append(series.full, series.samples))
    return {name: np.array(own_rows) for name, own_rows in rows.items()}


def values_of_results(results: Sequence[Result]) -> PairedValues:
    """The results' own samples. They serve where they redraw the whole test set."""
    return {
        name: np.array([np.append(own.estimates[name].value, own.draws[name]) for own in results])
        for name in results[0].estimates
    }


def paired_tests(
    values: PairedValues, submissions: Sequence[Sequence[Term]], units: Units, score: WeightedScore
) -> dict[str, Tested]:
    """What is tested for each metric, the Score first. `submissions` has each row's terms."""
    terms_of = list(map(by_metric, submissions))
    tests = {
        name: _tested(values[name], [own[name] for own in terms_of], units) for name in terms_of[0]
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
    return {SCORE: of_score, **tests}


def _tested(values: Floats, submissions: Sequence[Sequence[Term]], units: Units) -> Tested:
    """One metric, from each submission's terms for it."""
    terms = submissions[0]
    metric, cases = terms[0].metric, terms[0].cases
    rate_of = _classes_of_rate(metric)
    fewest, unit_name = min(
        (count, name)
        for term in terms
        for name, count in units.per_class(term.cases).items()
        if not rate_of or name.startswith(rate_of)
    )
    how, odds_floor = ["full set"], None
    if metric.class_ratio is not None:
        how.append(f"weighted to {metric.class_ratio:g}:1")
    if metric.kind is PPV_AT_RECALL and isinstance(cases, BinaryCases):
        how.append(f"{metric.arguments['rule']} rule")
        negatives, positives = np.bincount(cases.positive).tolist()
        ratio = metric.ratio or negatives / positives
        odds_floor = 0.5 * ratio / metric.arguments["recall"] / negatives  # half a false positive
    return Tested(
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


def _unit_effect(terms: Sequence[Term], units: Units) -> float:
    """How far one unit can move one submission's mean over a metric's terms."""
    metric = terms[0].metric
    if (effect_of := metric.kind.unit_effect) is None:
        return 0.0

    def weighted_effect(term: Term) -> float:
        observed = Observed(term.cases, units.of_row[term.cases.rows], metric.class_ratio)
        return term.weight * effect_of(observed, **metric.arguments)

    return max(map(weighted_effect, terms)) / sum(term.weight for term in terms)


def _classes_of_rate(metric: Metric) -> tuple[str, ...]:
    """The classes whose share of right decisions the metric is. For other metrics, none."""
    decides = "threshold" in metric.arguments or metric.kind.values == "decisions"
    return _RATES.get(metric.kind.name, ()) if decides else ()
