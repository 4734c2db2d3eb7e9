"""Every pair of submissions tested under every metric, and from that, who won.

"Is the first better than all the others?" is one question. A wrong yes needs a wrong rejection
against the true best, so the first's own tests need no adjustment (an intersection-union test).
"""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Self

import numpy as np

from rarescore.arrays import ROUNDING_NOISE, Bools, Floats
from rarescore.display import counted, quoted
from rarescore.files.output import Document
from rarescore.ranking.significance import ALPHA, PairedMetrics, PairedSamples, holm, paired_test
from rarescore.ranking.stability import RankRange
from rarescore.scoring.resampling import FEWEST_UNITS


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
    p_value: float | None = None
    p_adjusted: float | None = None
    """By Holm's method, over all pairs."""

    @property
    def distinguishable(self) -> bool | None:
        """Whether the adjusted p-value is under 0.05. `None` comes with a `reason`."""
        return None if self.p_adjusted is None else self.p_adjusted < ALPHA

    def in_a_word(self, *, of_winner: bool) -> str:
        """The cell under 'distinguishable'."""
        if of_winner:
            return "yes (winner)"
        return {True: "yes", False: "no", None: "no verdict"}[self.distinguishable]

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
    of_winner: bool = False
    """Whether one of the two is the clear winner. They then differ, whatever Holm's method says."""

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
    if reason := _why_no_test(tested):
        return reason
    for row in (a, b):
        if row in tested.misread_rows:
            return ReaderCaution(names[row], tested.misread_rows[row], tested.reader_remedy)
    return None


def _why_no_test(tested: PairedSamples) -> str | None:
    if tested.units < FEWEST_UNITS:
        return (
            f"The labels have only {counted(tested.units, tested.unit_name)}; a verdict needs at "
            f"least {FEWEST_UNITS}."
        )
    if tested.values.shape[1] < 3:
        return "One draw gives no standard error. Use more iterations."
    return None


def _differences(names: Sequence[str], tested: PairedSamples) -> list[Difference]:
    """One metric's difference for each pair of rows, in the order of `combinations`."""
    row_pairs, full = list(combinations(range(len(names)), 2)), tested.values[:, 0].tolist()
    untested = [
        Difference(
            value=full[a] - full[b],
            interval=None,
            values=(full[a], full[b]),
            obstacle=why_no_verdict(names, tested, a, b),
        )
        for a, b in row_pairs
    ]
    if _why_no_test(tested):
        return untested
    scaled = tested.scaled
    tests = [
        paired_test(tested, scaled[a], scaled[b], tested.unit_effect(a, b)) for a, b in row_pairs
    ]
    adjusted = holm(np.array([test.p_value for test in tests])).tolist()
    return [
        each
        if each.obstacle
        else replace(each, interval=test.interval, p_value=test.p_value, p_adjusted=p_adjusted)
        for each, test, p_adjusted in zip(untested, tests, adjusted, strict=True)
    ]


@dataclass(frozen=True)
class Winner(PairedOutcome):
    """The verdict on the first submission of the leaderboard."""

    name: str
    """Of several that share first place, the one with the best tested value."""
    clear: bool
    """Whether each of its unadjusted tests rejects in its favour."""
    p_value: float | None
    """The largest p-value of those tests. A `reason` says why there is none, or no win."""
    contenders: tuple[str, ...]
    """All that could truly be the best, in the order of the leaderboard."""

    def renamed(self, shown: Mapping[str, str]) -> Self:
        """The same verdict, with each submission's display name."""
        contenders = tuple(shown[name] for name in self.contenders)
        return replace(super().renamed(shown), name=shown[self.name], contenders=contenders)

    def to_dict(self) -> Document:
        """The key `winner` of `compare --json`."""
        return {
            "name": self.name,
            "clear": self.clear,
            "p_value": self.p_value,
            "contenders": list(self.contenders),
            "reason": self.reason,
        }


@dataclass(frozen=True)
class Podium:
    """The winner, and the 95% confidence set of each submission's true rank."""

    winner: Winner
    rank_confidence: tuple[RankRange, ...]


def find_winner(
    names: Sequence[str], leaders: Sequence[str], tested: PairedSamples, pairs: Sequence[Pair]
) -> Podium:
    """The verdict on two or more submissions.

    `names` follow the rows of `tested`, and `leaders` are those that hold first place.
    """
    row_of = {name: row for row, name in enumerate(names)}
    p_values = np.full((len(names), len(names)), np.nan)
    for pair in pairs:
        if pair.p_value is not None:
            a, b = row_of[pair.a], row_of[pair.b]
            p_values[a, b] = p_values[b, a] = pair.p_value
    merits = tested.direction * tested.scaled

    first = max(leaders, key=lambda name: merits[row_of[name], 0])
    is_rival = np.arange(len(names)) != row_of[first]
    own_tests = (pair.difference for pair in pairs if first in (pair.a, pair.b))
    obstacle = next((each.obstacle for each in own_tests if each.obstacle), None)
    p_value = None if obstacle else float(p_values[row_of[first], is_rival].max())
    leads_all = bool((merits[row_of[first], 0] > merits[is_rival, 0]).all())
    clear = leads_all and p_value is not None and p_value < ALPHA
    if p_value is not None and p_value < ALPHA and not leads_all:
        obstacle = "It ranks first, but the paired test finds another submission better."

    ranges = [_rank_confidence(row, merits, p_values[row]) for row in range(len(names))]
    if clear:
        ranges = [RankRange(best=max(2, each.best), worst=max(2, each.worst)) for each in ranges]
        ranges[row_of[first]] = RankRange(best=1, worst=1)
    winner = Winner(
        name=first,
        clear=clear,
        p_value=p_value,
        contenders=tuple(name for name, each in zip(names, ranges, strict=True) if each.best == 1),
        obstacle=obstacle,
    )
    return Podium(winner=winner, rank_confidence=tuple(ranges))


def sole_submission(name: str) -> Podium:
    """The verdict where only one submission could be scored."""
    reason = "There is no other submission to compare it with."
    winner = Winner(name=name, clear=False, p_value=None, contenders=(name,), obstacle=reason)
    return Podium(winner=winner, rank_confidence=(RankRange(best=1, worst=1),))


def _rank_confidence(row: int, merits: Floats, p_values: Floats) -> RankRange:
    """The marginal confidence set of Mogstad, Romano, Shaikh and Wilhelm (2023) for one row.

    `merits` has the scaled values, higher for better. `p_values` has the row's test against each
    row, or NaN where there is none.
    """
    leads = merits[row] - merits
    differs: Bools = p_values < _simultaneous_level(leads[~np.isnan(p_values)])
    return RankRange(
        best=1 + int(np.count_nonzero(differs & (leads[:, 0] < 0))),
        worst=len(merits) - int(np.count_nonzero(differs & (leads[:, 0] > 0))),
    )


def _simultaneous_level(leads: Floats) -> float:
    """The level for each of one submission's tests, so that together they err 5% of the time.

    The critical value is the 95th percentile, over the samples, of the largest centred and
    studentised difference. It is returned as a normal tail area, to be held against the pairs' own
    p-values, since those allow for a small test set.
    """
    from scipy.special import ndtr

    errors = leads[:, 1:].std(axis=1)
    varies = errors > ROUNDING_NOISE
    if not varies.any():
        return ALPHA
    studentised = np.abs(leads[varies, 1:] - leads[varies, :1]) / errors[varies, None]
    critical = np.quantile(studentised.max(axis=0), 1 - ALPHA)
    return min(ALPHA, float(2 * ndtr(-critical)))
