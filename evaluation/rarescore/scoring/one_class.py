"""The rates that one class is enough for, such as the specificity in a group with no positive.

They are for local use. In public, the rate that is left would tell which class the cases have.
"""

import numpy as np

from rarescore.metrics.metric import Observed
from rarescore.scoring.bootstrap import Bootstrap, StratifiedBootstrap
from rarescore.scoring.matched import Term
from rarescore.scoring.results import Estimate


def one_class_estimate(term: Term, bootstrap: Bootstrap, least: int) -> Estimate | None:
    """The term's value and interval, if its kind needs only one class and that has `least` cases.

    No sample is drawn, so the estimate is that of the full set, with the kind's own interval.
    """
    metric, cases, kind = term.metric, term.cases, term.metric.kind
    if kind.only_class is None or kind.interval is None:
        return None
    is_enough = np.count_nonzero(cases.classes[kind.only_class]) >= least
    if not (is_enough and isinstance(bootstrap, StratifiedBootstrap)):
        return None
    value = metric.on_cases(cases)
    observed = Observed(cases, bootstrap.unit_of_case(cases), ratio=None)
    interval = kind.interval(observed, **metric.arguments)
    return Estimate(
        value=value,
        median=value,
        lower=interval.lower,
        upper=interval.upper,
        full=value,
        title=metric.title,
        higher_is_better=metric.higher_is_better,
    )
