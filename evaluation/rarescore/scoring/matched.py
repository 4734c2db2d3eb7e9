"""What a task hands to the engine: a submission matched to the labels, and what to measure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from rarescore.metrics.metric import Metric
from rarescore.metrics.samples import ScoredCases
from rarescore.scoring.bootstrap import Bootstrap

EstimateMethod = Literal["draws", "weighted", "full-set"]
"""The median of RARE25's draws, or the value on all cases: weighted to a ratio, or as they are."""

FEWEST_CASES = 2
"""Of each class, in a cohort or group. With one, a public figure would tell of a single case."""


@dataclass(frozen=True, eq=False)
class Term:
    """One metric on the cases of one target. A metric with several terms is their mean.

    Terms that count the same cases should hold the same object, so that they share the counting.
    """

    metric: Metric
    cases: ScoredCases
    target: str | None = None
    """The name under which the term's own value is published, if it is."""
    weight: float = 1
    """The term's weight in the mean over the metric's terms."""
    chance: float | None = None
    """What a submission earns that knows nothing, where the metric's kind cannot tell."""


@dataclass(frozen=True)
class Matched:
    """One submission on one set of cases."""

    terms: Sequence[Term]
    """Those of the Score's metrics come first."""
    bootstrap: Bootstrap
    shortfalls: Mapping[str, str] = field(default_factory=dict)
    """For each metric that has no term because the cases are too few, a public sentence on why."""
    cohorts: Mapping[str, "Matched"] = field(default_factory=dict)
    """The same submission on each cohort's cases alone."""
    side_terms: Sequence[Term] = ()
    """Figures for the task's own use, measured on the same samples. They are no metrics."""
    method: EstimateMethod = "full-set"
