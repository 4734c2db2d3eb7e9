"""Is A better than B? Every pair of submissions, tested under every metric."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from rarescore.display import counted
from rarescore.ranking.paired import PairedMetrics, PairedSamples
from rarescore.ranking.readers import about_reader
from rarescore.ranking.significance import ALPHA, holm, paired_test
from rarescore.scoring.resampling import FEWEST_UNITS


@dataclass(frozen=True)
class Difference:
    """A minus B on the whole test set, with its 95% interval."""

    value: float
    interval: tuple[float, float] | None
    values: tuple[float, float]
    """A's value and B's."""
    p_value: float | None = None
    p_adjusted: float | None = None
    """By Holm's method, over all pairs."""
    reason: str | None = None
    """Why there is no test."""

    @property
    def distinguishable(self) -> bool | None:
        """Whether the adjusted p-value is under 0.05. `None` comes with a `reason`."""
        return None if self.p_adjusted is None else self.p_adjusted < ALPHA


@dataclass(frozen=True)
class Pair:
    """Two submissions, of which `a` comes first on the leaderboard."""

    a: str
    b: str
    difference: Difference
    """In the Score's metric, which gives the verdict."""
    others: Mapping[str, Difference]
    """Under the key of each other metric."""
    p_value: float | None = field(init=False)
    """This and the next two repeat those of `difference`."""
    p_adjusted: float | None = field(init=False)
    reason: str | None = field(init=False)
    of_winner: bool = False
    """Whether one of the two is the clear winner. They then differ, whatever Holm's method says."""

    def __post_init__(self) -> None:
        for name in ("p_value", "p_adjusted", "reason"):
            object.__setattr__(self, name, getattr(self.difference, name))

    @property
    def distinguishable(self) -> bool | None:
        """Whether the adjusted p-value is under 0.05. `None` comes with a `reason`."""
        return self.difference.distinguishable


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


def why_no_verdict(names: Sequence[str], tested: PairedSamples, a: int, b: int) -> str | None:
    """Why the submissions in two rows cannot be tested against each other, if they cannot."""
    if reason := _why_no_test(tested):
        return reason
    for row in (a, b):
        if row in tested.misread_rows:
            return about_reader(names[row], tested.misread_rows[row], tested.reader_remedy)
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
            reason=why_no_verdict(names, tested, a, b),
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
        if each.reason
        else replace(each, interval=test.interval, p_value=test.p_value, p_adjusted=p_adjusted)
        for each, test, p_adjusted in zip(untested, tests, adjusted, strict=True)
    ]
