"""What a metric is measured on: one submission's cases, and bootstrap samples of those cases.

A metric has two steps. It is first prepared for the cases. That gives a `Statistic`, which takes a
matrix of weights, with a row per sample and a column per case, and gives a value per sample. A
case's weight is how often the sample drew that case, so the full set is one row of ones.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarescore.arrays import Bools, Floats, Ints
from rarescore.metrics.kernel import Counts, Thresholds
from rarescore.metrics.unseen import Unseen, counts_with_unseen

CaseWeights = NDArray[Any]
"""Shape (samples, cases). Often bytes, so multiply them by floats, which cannot overflow."""
Statistic = Callable[[CaseWeights], Floats]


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
    """A block of bootstrap samples of some cases, in two forms that are each made on first use.

    Any metric can use `weights`. The ranking metrics use `counts`, which is far quicker to make.
    """

    def __init__(
        self,
        weigh: Callable[[], CaseWeights],
        count: Callable[[], Counts],
        unseen_weights: Floats | None = None,
    ) -> None:
        """`unseen_weights` are those of `counts_with_unseen`, where the samples have such."""
        self._weigh, self._count, self._unseen_weights = weigh, count, unseen_weights
        self._with_unseen: dict[Unseen, Counts] = {}
        self._weights: CaseWeights | None = None
        self._counts: Counts | None = None

    @classmethod
    def full_set(cls, cases: ScoredCases, ranked: Thresholds | None = None) -> "Samples":
        """The single sample that holds every case once. `ranked` spares a second sort."""

        def count() -> Counts:
            if ranked is not None:
                return ranked.count_full_set()
            assert isinstance(cases, BinaryCases)
            positives, negatives = cases.scores[cases.positive], cases.scores[~cases.positive]
            return Thresholds(positives, negatives).count_full_set()

        return cls(weigh=lambda: np.ones((1, len(cases.rows)), dtype=np.uint8), count=count)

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


def weighted_to_ratio(weights: CaseWeights, positive: Bools, ratio: float) -> Floats:
    """The same samples, in which the negatives together weigh `ratio` times the positives."""
    positives, negatives = weights @ positive.astype(float), weights @ (~positive).astype(float)
    scaled: Floats = weights * np.where(positive, 1, (ratio * positives / negatives)[:, None])
    return scaled
