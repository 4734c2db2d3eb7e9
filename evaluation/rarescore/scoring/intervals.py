"""The 95% interval of one metric on the full set, which holds its estimate and has a width."""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from rarescore.arrays import Floats, percentiles
from rarescore.metrics.metric import Interval, Observed
from rarescore.metrics.unseen import Unseen, values_with_unseen
from rarescore.scoring.bootstrap import StratifiedBootstrap
from rarescore.scoring.estimates import BOUNDS
from rarescore.scoring.matched import Term
from rarescore.scoring.measuring import Measured

METHOD = (
    "To allow for cases unlike those seen, each sample gained about half a unit on which the "
    "submission did as badly as possible for the one bound, and as well as possible for the other."
)
"""How the percentiles are widened, for a paper's methods."""


def terms_for_bounds(terms: Sequence[Term]) -> list[Term]:
    """What `full_set_interval` needs to have been measured beside the terms."""
    return [
        Term(term.metric.with_unseen(unseen), term.cases)
        for term in terms
        if term.metric.kind.takes_counts
        for unseen in get_args(Unseen)
    ]


def full_set_interval(term: Term, measured: Measured, bootstrap: StratifiedBootstrap) -> Interval:
    """The kind's own interval, or else the percentiles of the samples with an unseen unit."""
    metric, cases, kind = term.metric, term.cases, term.metric.kind
    series = measured.of(metric, cases)
    if kind.interval is not None:
        observed = Observed(cases, bootstrap.unit_of_case(cases), metric.class_ratio)
        own = kind.interval(observed, **metric.arguments)
        return own.joined(Interval(series.full, series.full))
    if kind.takes_counts:
        lowered, raised = (
            measured.of(each.metric, cases).samples.clip(kind.lowest)  # rounding may pass it
            for each in terms_for_bounds([term])
        )
    else:
        units = min(bootstrap.units_per_class(cases).values())
        if kind.largest_loss is not None:  # a mean over all cases, whatever their class
            units = len(np.unique(bootstrap.unit_of_case(cases)))
        weights, highest = bootstrap.unseen_weights()[:, 0], kind.lowest + metric.span
        lowered, raised = values_with_unseen(series.samples, weights, units, kind.lowest, highest)
    lower, upper = bounds(np.array([series.full]), lowered[None], raised[None])
    return Interval(lower.item(), upper.item())


def bounds(values: Floats, lowered: Floats, raised: Floats) -> tuple[Floats, Floats]:
    """The bounds of each value, from a row of its samples with each of the two unseen units."""
    lower, upper = percentiles(lowered, BOUNDS[:1])[0], percentiles(raised, BOUNDS[1:])[0]
    return np.minimum(values, lower), np.maximum(values, upper)
