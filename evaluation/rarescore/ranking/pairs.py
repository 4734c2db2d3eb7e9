"""The table of pairs: every two submissions, tested under every metric."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Self

import numpy as np

from rarescore.display import counted, quoted
from rarescore.files.output import Document
from rarescore.ranking.significance import ALPHA, PairedMetrics, PairedSamples, holm, paired_test
from rarescore.scoring.resampling import FEWEST_UNITS, MOST_UNDEFINED


@dataclass(frozen=True)
class ReaderCaution:
    """Why a metric misjudges a yes-or-no submission, and how to compare with it fairly."""

    name: str
    shortfall: str
    remedy: str | None
    """That of a task which takes no `--threshold`."""
    display_name: str | None = None
    """What a report calls the submission. The suggested command keeps its real name."""

    def renamed(self, shown: Mapping[str, str]) -> Self:
        """The same caution, with the submission's display name."""
        return replace(self, display_name=shown[self.name])

    def __str__(self) -> str:
        remedy = self.remedy or (
            "To compare fairly, fix the model's threshold T on other data, choose a margin M, and "
            "run: rarescore compare SUBMISSION... --labels LABELS --threshold T "
            f"--reference {shlex.quote(self.name)} --margin M"
        )
        return (
            f"The submission {quoted(self.display_name or self.name)} gives only a reader's "
            f"answers, such as yes or no. {self.shortfall} {remedy}"
        )


Obstacle = str | ReaderCaution
"""What stands in the way of a verdict."""


@dataclass(frozen=True)
class PairedOutcome:
    """The outcome of a test, which may have been impossible."""

    obstacle: Obstacle | None = field(default=None, kw_only=True)

    @property
    def reason(self) -> str | None:
        """Why there is no verdict, in words."""
        return None if self.obstacle is None else str(self.obstacle)

    def renamed(self, shown: Mapping[str, str]) -> Self:
        """The same outcome, with each submission's display name."""
        if isinstance(self.obstacle, ReaderCaution):
            return replace(self, obstacle=self.obstacle.renamed(shown))
        return self


@dataclass(frozen=True)
class Difference(PairedOutcome):
    """A minus B on the whole test set, with its 95% interval."""

    value: float
    interval: tuple[float, float] | None
    values: tuple[float, float]
    """A's value and B's."""
    higher_is_better: bool
    p_value: float | None = None
    p_adjusted: float | None = None
    """By Holm's method, over all pairs that have a test. A clear winner's are not adjusted."""

    @property
    def distinguishable(self) -> bool | None:
        """Whether the adjusted p-value is under 0.05. `None` comes with a `reason`."""
        return None if self.p_adjusted is None else self.p_adjusted < ALPHA

    @property
    def favours_a(self) -> bool:
        """Whether A has the better value, which may be by chance."""
        return (self.value > 0) == self.higher_is_better

    @property
    def in_a_word(self) -> str:
        """The cell under 'distinguishable'."""
        return {True: "yes", False: "no", None: "no verdict"}[self.distinguishable]

    def mirrored(self) -> Self:
        """B minus A."""
        interval = self.interval and (0 - self.interval[1], 0 - self.interval[0])
        return replace(self, value=0 - self.value, interval=interval, values=self.values[::-1])

    def to_dict(self) -> Document:
        """The keys of one metric in a pair of `compare --json`."""
        return {
            "difference": self.value,
            "interval": self.interval and list(self.interval),
            "values": list(self.values),
            "p_value": self.p_value,
            "p_adjusted": self.p_adjusted,
            "distinguishable": self.distinguishable,
            "reason": self.reason,
        }


@dataclass(frozen=True)
class Pair:
    """Two submissions, of which `a` comes first on the leaderboard."""

    a: str
    b: str
    difference: Difference
    """In the Score's metric, which gives the verdict."""
    others: Mapping[str, Difference]
    """Under the key of each other metric."""

    @property
    def names(self) -> tuple[str, str]:
        """`a` and `b`."""
        return self.a, self.b

    @property
    def better(self) -> str | None:
        """The submission that beats the other, if they are distinguishable."""
        if not self.distinguishable:
            return None
        return self.a if self.difference.favours_a else self.b

    @property
    def worse(self) -> str | None:
        """The submission that is beaten, if they are distinguishable."""
        return None if self.better is None else self.rival_of(self.better)

    @property
    def p_value(self) -> float | None:
        """That of `difference`."""
        return self.difference.p_value

    @property
    def p_adjusted(self) -> float | None:
        """That of `difference`."""
        return self.difference.p_adjusted

    @property
    def reason(self) -> str | None:
        """Why `difference` has no test."""
        return self.difference.reason

    @property
    def distinguishable(self) -> bool | None:
        """Whether the adjusted p-value is under 0.05. `None` comes with a `reason`."""
        return self.difference.distinguishable

    def rival_of(self, name: str) -> str:
        """The other submission of the two."""
        return self.b if name == self.a else self.a

    def under(self, metric: str) -> Self:
        """The same two submissions, judged by one of the other metrics."""
        return replace(self, difference=self.others[metric])

    def unadjusted(self) -> Self:
        """The same pair, judged by its own p-value in the Score's metric."""
        return replace(self, difference=replace(self.difference, p_adjusted=self.p_value))

    def renamed(self, shown: Mapping[str, str]) -> Self:
        """The same pair, with each submission's display name."""
        return replace(
            self,
            a=shown[self.a],
            b=shown[self.b],
            difference=self.difference.renamed(shown),
            others={metric: other.renamed(shown) for metric, other in self.others.items()},
        )

    def to_dict(self) -> Document:
        """An item of `pairs` in `compare --json`."""
        others = {metric: each.to_dict() for metric, each in self.others.items()}
        return {"a": self.a, "b": self.b, **self.difference.to_dict(), **others}


def compare_pairs(names: Sequence[str], draws: PairedMetrics) -> tuple[Pair, ...]:
    """Every pair under every metric, with each metric's p-values adjusted over all pairs."""
    ranked, *other_metrics = draws.tests
    by_metric = {metric: _differences(names, tested) for metric, tested in draws.tests.items()}
    return tuple(
        Pair(
            a=a,
            b=b,
            difference=by_metric[ranked][number],
            others={metric: by_metric[metric][number] for metric in other_metrics},
        )
        for number, (a, b) in enumerate(combinations(names, 2))
    )


def why_no_verdict(names: Sequence[str], tested: PairedSamples, a: int, b: int) -> Obstacle | None:
    """Why the submissions in two rows cannot be tested against each other, if they cannot."""
    if tested.units < FEWEST_UNITS:
        return (
            f"The labels have only {counted(tested.units, tested.unit_name)}; a verdict needs at "
            f"least {FEWEST_UNITS}."
        )
    if tested.left_out > MOST_UNDEFINED:
        return f"In over {MOST_UNDEFINED:.0%} of the samples, some submission has no value."
    if tested.values.shape[1] < 3:
        return "One draw gives no standard error. Use more iterations."
    for row in (a, b):
        if row in tested.misread_rows:
            return ReaderCaution(names[row], tested.misread_rows[row], tested.reader_remedy)
    return None


def _differences(names: Sequence[str], tested: PairedSamples) -> list[Difference]:
    """One metric's difference for each pair of rows, in the order of `combinations`."""
    full, scaled = tested.values[:, 0].tolist(), tested.scaled
    found = {
        (a, b): Difference(
            value=full[a] - full[b],
            interval=None,
            values=(full[a], full[b]),
            higher_is_better=tested.higher_is_better,
            obstacle=why_no_verdict(names, tested, a, b),
        )
        for a, b in combinations(range(len(names)), 2)
    }
    tests = {
        (a, b): paired_test(tested, scaled[a], scaled[b], tested.unit_effect(a, b))
        for (a, b), difference in found.items()
        if not difference.obstacle
    }
    adjusted = holm(np.array([test.p_value for test in tests.values()])).tolist()
    for (rows, test), p_adjusted in zip(tests.items(), adjusted, strict=True):
        found[rows] = replace(
            found[rows], interval=test.interval, p_value=test.p_value, p_adjusted=p_adjusted
        )
    return list(found.values())
