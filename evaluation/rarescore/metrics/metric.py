"""A metric, its kind, and what it is measured on: one submission's cases and samples of them.

A metric has two steps. It is first prepared for the cases. That gives a `Statistic`, which takes a
matrix of weights, with a row per sample and a column per case, and gives a value per sample. A
case's weight is how often the sample drew that case, so the full set is one row of ones.
"""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rarescore.arrays import Bools, Floats, Ints
from rarescore.inputs.outputs import Values
from rarescore.metrics.kernel import ConfusionCounts, Counts, Thresholds, Unseen, counts_with_unseen

CaseWeights = NDArray[Any]
"""Shape (samples, cases). Often bytes, so multiply them by floats, which cannot overflow."""
Statistic = Callable[[CaseWeights], Floats]


class TableStatistic(NamedTuple):
    """In place of a `Statistic`, a formula of the confusion table, which is far quicker."""

    formula: Callable[[ConfusionCounts], Floats]
    threshold: float


@dataclass(frozen=True, eq=False)
class ScoredCases:
    """The cases that a metric counts. A subclass adds their truth and one submission's answers."""

    rows: Ints
    """A row of the labels for each case. The row tells the unit, such as a patient, it is in."""

    @property
    def classes(self) -> Mapping[str, Bools]:
        """A mask for each class that the metrics need. The smallest class limits a paired test."""
        return {"": np.ones(len(self.rows), dtype=bool)}

    @property
    def has_one_operating_point(self) -> bool:
        """Whether the answers are a reader's, who decides and gives no scores."""
        return False


@dataclass(frozen=True, eq=False)
class BinaryCases(ScoredCases):
    """Cases that are positive or negative, with a score each. Both classes occur."""

    positive: Bools
    scores: Floats
    are_decisions: bool = field(default=False, kw_only=True)
    """Whether this output is 0 or 1 throughout the submission, which no threshold then changes."""

    @classmethod
    def of(cls, positive: Bools, scores: Floats) -> "BinaryCases":
        """Cases that are each a row of their own."""
        return BinaryCases(np.arange(len(positive)), positive, scores)

    @property
    def classes(self) -> Mapping[str, Bools]:
        """The positives and the negatives."""
        return {"positive": self.positive, "negative": ~self.positive}

    @property
    def has_one_operating_point(self) -> bool:
        """Whether the scores take two values, for yes and no, or a third for 'unsure'."""
        return 2 <= len(np.unique(self.scores)) <= 3


@dataclass(frozen=True, eq=False)
class GradedCases(BinaryCases):
    """Cases with a true and a predicted grade, each as its place in the list of grades.

    `scores` holds the predicted grades. A case is positive unless it has the lowest true grade
    that occurs, so every sample holds two grades or more.
    """

    true_grades: Ints = field(kw_only=True)


class Samples:
    """A block of bootstrap samples of some cases, in three forms that are each made on first use.

    Any metric can use `weights`. The ranking metrics use `counts`, and those at a threshold
    `tabulate`, which gives the confusion table there. Both are far quicker.
    """

    def __init__(
        self,
        weigh: Callable[[], CaseWeights],
        count: Callable[[], Counts],
        tabulate: Callable[[float], ConfusionCounts],
        unseen_weights: Floats | None = None,
    ) -> None:
        """`unseen_weights` are those of `counts_with_unseen`, where the samples have such."""
        self._weigh, self._count, self._unseen_weights = weigh, count, unseen_weights
        self.tabulate = tabulate
        self._with_unseen: dict[Unseen, Counts] = {}
        self._weights: CaseWeights | None = None
        self._counts: Counts | None = None

    @classmethod
    def full_set(cls, cases: ScoredCases, ranked: Thresholds | None = None) -> "Samples":
        """The single sample that holds every case once. `ranked` spares a second sort."""

        def scores_by_class() -> tuple[Floats, Floats]:
            assert isinstance(cases, BinaryCases)
            return cases.scores[cases.positive], cases.scores[~cases.positive]

        def tabulate(threshold: float) -> ConfusionCounts:
            positives, negatives = scores_by_class()
            return ConfusionCounts.of(positives[None], negatives, threshold)

        return cls(
            weigh=lambda: np.ones((1, len(cases.rows)), dtype=np.uint8),
            count=lambda: (ranked or Thresholds(*scores_by_class())).count_full_set(),
            tabulate=tabulate,
        )

    @property
    def weights(self) -> CaseWeights:
        """How often each sample drew each case."""
        if self._weights is None:
            self._weights = self._weigh()
        return self._weights

    @property
    def counts(self) -> Counts:
        """The true and false positives at each threshold. Only binary cases have them."""
        if self._counts is None:
            self._counts = self._count()
        return self._counts

    def counts_with(self, unseen: Unseen | None) -> Counts:
        """`counts`, with any unseen cases added."""
        if unseen is None or self._unseen_weights is None:
            return self.counts
        if unseen not in self._with_unseen:
            self._with_unseen[unseen] = counts_with_unseen(
                self.counts, unseen, self._unseen_weights
            )
        return self._with_unseen[unseen]


class Interval(NamedTuple):
    """The bounds of a 95% interval."""

    lower: float
    upper: float

    def joined(self, other: "Interval") -> "Interval":
        """The shortest interval that holds both."""
        return Interval(min(self.lower, other.lower), max(self.upper, other.upper))


class Observed(NamedTuple):
    """What a kind's own interval or unit effect can be made from."""

    cases: ScoredCases
    unit_of_case: Ints
    """Each case's patient, or the case itself where patients are not known."""
    ratio: float | None
    """The metric's `class_ratio`."""


@dataclass(frozen=True, eq=False)
class Kind:
    """A family of metrics, such as sensitivity at a specificity, and the arguments it takes."""

    name: str
    """The `kind` in a settings file. Kinds may share a name if their arguments tell them apart."""
    function: Callable[..., Any]
    """`function(cases, **arguments)` gives a `Statistic`. Its annotated keyword-only arguments
    are the keys of a definition in the settings."""
    title: Callable[..., str]
    """`title(**arguments)` is the metric in words."""
    chance: Callable[..., float] | None = None
    """`chance(prevalence, **arguments)` is what random scores earn."""
    higher_is_better: bool = True
    values: Values = "scores"
    """What a submission must give."""
    follows_prevalence: bool = True
    """Whether the value changes with the weight of the classes."""
    only_class: Literal["positive", "negative"] | None = None
    """The class that is enough for the value and its `interval`, as negatives for a specificity."""
    takes_counts: bool = False
    """The ranking metrics' fast path: `function(counts, **arguments)` gives the values at once."""
    of_top_target: bool = False
    """Whether the scores first become decisions, for the target that scores highest."""
    span: Callable[..., float] = field(default=lambda **_: math.inf)
    """`span(**arguments)` is the largest possible difference between two values."""
    lowest: float = 0
    """The lowest possible value. A kind that has its own `interval` does without."""
    largest_loss: float | None = None
    """Where the value is the mean of a loss over all cases, the most that one case can lose."""
    of_whole_curve: bool = False
    """Whether the value sums up many operating points, of which a reader's decisions have one."""
    interval: Callable[..., Interval] | None = None
    """`interval(observed, **arguments)` takes the place of the bootstrap's interval."""
    unit_effect: Callable[..., float] | None = None
    """`unit_effect(observed, **arguments)` is how far one unit's decisions can move the value."""
    undefined: Callable[..., bool] | None = None
    """`undefined(cases, **arguments)` tells whether the value is 0 over 0, and so counts as 0."""

    @cached_property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        """The arguments that a metric of this kind takes."""
        listed = inspect.signature(self.function).parameters
        return {name: each for name, each in listed.items() if each.kind is each.KEYWORD_ONLY}


def span_of_a_share(**arguments: Any) -> float:
    """The `span` of a metric that lies from 0 to 1."""
    return 1.0


@dataclass(frozen=True)
class Metric:
    """A kind with its arguments, under the name that is its key in metrics.json."""

    name: str
    kind: Kind
    arguments: Mapping[str, Any] = field(default_factory=dict)
    ratio: float | None = None
    """The negatives weigh this many times the positives. Without it, they count as they are."""
    unweighted: "Metric | None" = None
    """If this stands in for RARE25's draws of a metric, that metric. It gives the `full` value."""
    unseen: Unseen | None = None
    """For a bound of a ranking metric's interval, the cases that are added to each sample."""

    @property
    def title(self) -> str:
        """The metric in words."""
        return self.kind.title(**self.arguments)

    @property
    def higher_is_better(self) -> bool:
        """The metric's direction."""
        return self.kind.higher_is_better

    @property
    def class_ratio(self) -> float | None:
        """`ratio`, where it has an effect on the value."""
        return self.ratio if self.kind.follows_prevalence else None

    @property
    def span(self) -> float:
        """The largest possible difference between two values."""
        return self.kind.span(**self.arguments)

    def with_arguments(self, **arguments: Any) -> Self:
        """The same metric with some arguments changed."""
        return replace(self, arguments={**self.arguments, **arguments})

    def with_unseen(self, unseen: Unseen) -> Self:
        """The metric for one bound of its interval. No metric's own key holds a dot."""
        return replace(self, name=f"{self.name}.{unseen}", unseen=unseen)

    def chance(self, prevalence: float) -> float | None:
        """What random scores earn where this share of the cases is positive."""
        if self.kind.chance is None:
            return None
        share = prevalence if self.ratio is None else 1 / (1 + self.ratio)
        return self.kind.chance(share, **self.arguments)

    def prepare(self, cases: ScoredCases) -> Callable[[Samples], Floats]:
        """A function from a block of samples of these cases to the metric's value in each."""
        function, arguments, ratio = self.kind.function, self.arguments, self.class_ratio
        if self.kind.takes_counts:

            def of_counts(samples: Samples) -> Floats:
                counts = samples.counts_with(self.unseen)
                values: Floats = function(counts.at_ratio(ratio) if ratio else counts, **arguments)
                return values

            return of_counts
        statistic = function(cases, **arguments)
        if isinstance(statistic, TableStatistic):

            def of_table(samples: Samples) -> Floats:
                table = samples.tabulate(statistic.threshold)
                return statistic.formula(table.at_ratio(ratio) if ratio else table)

            return of_table
        if ratio is None or not isinstance(cases, BinaryCases):
            return lambda samples: statistic(samples.weights)
        return lambda samples: statistic(weighted_to_ratio(samples.weights, cases.positive, ratio))

    def on_cases(self, cases: ScoredCases) -> float:
        """The value on the full set of these cases."""
        return float(self.prepare(cases)(Samples.full_set(cases)).item())

    def on_full_set(self, positive: Bools, scores: Floats) -> float:
        """The value on all cases, from a label and a score for each."""
        return self.on_cases(BinaryCases.of(positive, scores))


def weighted_to_ratio(weights: CaseWeights, positive: Bools, ratio: float) -> Floats:
    """The same samples, in which the negatives together weigh `ratio` times the positives."""
    positives, negatives = weights @ positive.astype(float), weights @ (~positive).astype(float)
    scaled: Floats = weights * np.where(positive, 1, (ratio * positives / negatives)[:, None])
    return scaled


def count_statistic(name: str, function: Callable[..., Floats], **arguments: Any) -> Metric:
    """A figure of the sorted counts that is measured as a metric is, but that no settings name."""
    return Metric(name, Kind(name, function, title=lambda **_: name, takes_counts=True), arguments)
