"""From a matched submission to its figures: each metric, the weighted Score, and the cohorts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rarescore.display import printable
from rarescore.errors import LabelsError
from rarescore.metrics.metric import Metric
from rarescore.metrics.samples import BinaryCases
from rarescore.scoring import cautions
from rarescore.scoring.bootstrap import Bootstrap, Series, StratifiedBootstrap
from rarescore.scoring.estimates import (
    Figures,
    estimate_from,
    weighted_estimate,
    widened_by_parts,
    with_interval,
)
from rarescore.scoring.intervals import full_set_interval, terms_for_bounds
from rarescore.scoring.matched import Matched, Term
from rarescore.scoring.measuring import POSITIVES, PREVALENCE, Measured, by_metric, measure
from rarescore.scoring.results import Estimate
from rarescore.scoring.settings import ScoringSettings
from rarescore.scoring.weighted_score import SCORE, WeightedScore


@dataclass(frozen=True)
class Scored:
    """One submission's figures."""

    overall: Figures
    """On all cases."""
    cohorts: Mapping[str, Figures]
    ranked: Figures
    """On the cases that give the Score: those of `score_cohort`, or else all."""

    @property
    def warnings(self) -> list[str]:
        """On metrics without a value, rates of 0 over 0, and intervals that are too narrow."""
        return cautions.of_all_figures(self.overall, self.cohorts)


def score_matched(matched: Matched, settings: ScoringSettings) -> Scored:
    """Measure a submission on all cases, and within each cohort."""
    score, cohort = settings.weighted_score, settings.score_cohort
    overall = figures_of(matched, score)
    cohorts = {name: figures_of(part, score) for name, part in matched.cohorts.items()}
    # A group of `--by` has no cohorts, so all its cases give its Score.
    ranked = cohorts[cohort].titled(f" in {printable(cohort)}") if cohort in cohorts else overall
    if not score.weights.keys() <= ranked.estimates.keys():
        raise LabelsError(ranked.reason or "")
    return Scored(overall=overall, cohorts=cohorts, ranked=ranked)


def figures_of(matched: Matched, score: WeightedScore) -> Figures:
    """Every metric on one set of cases, and the Score if its metrics have values there."""
    reason, bootstrap = reason_for(matched.shortfalls), matched.bootstrap
    if not matched.terms:
        return Figures(reason=reason, method=matched.method)
    is_full_set = isinstance(bootstrap, StratifiedBootstrap)
    for_bounds = terms_for_bounds(matched.terms) if is_full_set else []
    measured = measure([*matched.terms, *matched.side_terms, *for_bounds], bootstrap)
    summaries = {
        name: _metric_summary(terms, measured, bootstrap)
        for name, terms in by_metric(matched.terms).items()
    }
    if score.is_sum and score.weights.keys() <= summaries.keys():
        summaries = {SCORE: _score_summary(score, summaries, bootstrap), **summaries}
    of_terms = {term: part for each in summaries.values() for term, part in each.parts.items()}
    return Figures(
        estimates={name: summary.estimate for name, summary in summaries.items()},
        draws={name: summary.series.samples for name, summary in summaries.items()},
        targets=_by_target(summaries),
        reason=reason,
        method=matched.method,
        positives_drawn=_positives_drawn(matched.terms[0], measured, bootstrap),
        side_figures={
            term.metric.name: bootstrap.estimate(measured.of(term.metric, term.cases))
            for term in matched.side_terms
        },
        cautions=(
            *cautions.about_undefined(matched.terms),
            *(() if is_full_set else cautions.about_percentiles(of_terms, bootstrap)),
        ),
    )


@dataclass(frozen=True)
class _Summary:
    """One metric, or the Score."""

    estimate: Estimate
    series: Series
    parts: Mapping[Term, Estimate] = field(default_factory=dict)
    """The estimate of each of its terms."""


def _metric_summary(terms: Sequence[Term], measured: Measured, bootstrap: Bootstrap) -> _Summary:
    """A metric's estimate: that of its only term, or the weighted mean over its targets."""
    metric, series = terms[0].metric, measured.mean_of(terms)
    parts = [_term_estimate(term, measured, bootstrap) for term in terms]
    estimate = parts[0]
    if len(terms) > 1:
        total = sum(term.weight for term in terms)
        shares = [term.weight / total for term in terms]
        estimate = _sum_of(parts, shares, series, metric, bootstrap)
    return _Summary(estimate, series, dict(zip(terms, parts, strict=True)))


def _term_estimate(term: Term, measured: Measured, bootstrap: Bootstrap) -> Estimate:
    metric, chance = term.metric, term.chance
    if chance is None and isinstance(term.cases, BinaryCases):
        chance = metric.chance(bootstrap.estimate(measured.of(PREVALENCE, term.cases)))
    elif chance is None:
        chance = metric.chance(prevalence=math.nan)
    series = measured.of(metric, term.cases)
    value = bootstrap.estimate(series)
    estimate = estimate_from(series, value, metric.title, chance, metric.higher_is_better)
    if metric.unweighted is not None:
        estimate = replace(estimate, full=metric.unweighted.on_cases(term.cases))
    if isinstance(bootstrap, StratifiedBootstrap):
        return with_interval(estimate, full_set_interval(term, measured, bootstrap))
    return estimate


def _score_summary(
    score: WeightedScore, summaries: Mapping[str, _Summary], bootstrap: Bootstrap
) -> _Summary:
    """The weighted sum of some of the metrics."""
    summed = {name: summaries[name] for name in score.weights}
    series = Series(
        full=float(score.total({name: np.array(s.series.full) for name, s in summed.items()})),
        samples=score.total({name: s.series.samples for name, s in summed.items()}),
    )
    parts, weights = [each.estimate for each in summed.values()], list(score.weights.values())
    return _Summary(_sum_of(parts, weights, series, score, bootstrap), series)


def _sum_of(
    parts: Sequence[Estimate],
    weights: Sequence[float],
    series: Series,
    whole: Metric | WeightedScore,
    bootstrap: Bootstrap,
) -> Estimate:
    """The estimate of a weighted sum. On the full set, its parts may widen its interval."""
    estimate = weighted_estimate(parts, weights, series, whole.title, whole.higher_is_better)
    if isinstance(bootstrap, StratifiedBootstrap):
        return widened_by_parts(estimate, parts, weights)
    return estimate


def _by_target(summaries: Mapping[str, _Summary]) -> dict[str, dict[str, Estimate]]:
    targets: dict[str, dict[str, Estimate]] = {}
    for name, summary in summaries.items():
        for term, part in summary.parts.items():
            if term.target is not None:
                targets.setdefault(term.target, {})[name] = part
    return targets


def _positives_drawn(term: Term, measured: Measured, bootstrap: Bootstrap) -> int:
    if not isinstance(term.cases, BinaryCases):
        return 0
    return round(bootstrap.estimate(measured.of(POSITIVES, term.cases)))


def reason_for(shortfalls: Mapping[str, str]) -> str | None:
    """One sentence for each shortfall, with the metrics that it leaves without a value."""
    metrics_of: dict[str, list[str]] = {}
    for name, shortfall in shortfalls.items():
        metrics_of.setdefault(shortfall, []).append(name)
    sentences = [
        f"{shortfall.removesuffix('.')}, so there is no {', '.join(names)}."
        for shortfall, names in metrics_of.items()
    ]
    return " ".join(sentences) or None
