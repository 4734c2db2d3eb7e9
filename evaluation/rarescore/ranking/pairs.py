"""Is A better than B? Paired differences on shared draws. Pure array functions.

A p-value counted from 1,000 draws cannot fall under 2/1001, which Holm's correction over 55 pairs
would never let reach 0.05. So it comes from the draws' standard error, by Student's t.

A bootstrap of n units understates their variance by (n - 1)/n and ignores that it is estimated.
The test and the percentiles of the interval both allow for that, which matters at n near 10.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

from rarescore.arrays import Floats
from rarescore.display import counted
from rarescore.resamples import FEWEST_UNITS, PairedDraws

ALPHA = 0.05
_NOISE = 1e-12


@dataclass(frozen=True)
class Difference:
    """A minus B on the whole test set, with its 95% interval."""

    value: float
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class Pair:
    """Two submissions, of which `a` stands higher on the leaderboard."""

    a: str
    b: str
    difference: Difference
    others: Mapping[str, Difference]
    p_value: float | None
    p_adjusted: float | None
    reason: str | None

    @property
    def distinguishable(self) -> bool | None:
        """Whether the adjusted p-value is under 0.05. `None` comes with a `reason`."""
        return None if self.p_adjusted is None else self.p_adjusted < ALPHA


def holm(p_values: Floats) -> Floats:
    """Holm's step-down adjustment."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def p_value(observed: float, drawn: Floats, units: int) -> float:
    """Two-sided, for no difference."""
    error = drawn.std(ddof=1) * np.sqrt(units / (units - 1))
    if abs(observed) < _NOISE:
        return 1.0
    freedom = 1 / (1 / (units - 1) + 1 / (len(drawn) - 1))
    return float(2 * stdtr(freedom, -abs(observed) / max(error, _NOISE)))


def interval(drawn: Floats, units: int) -> tuple[float, float]:
    """The percentile interval, widened for few units."""
    tail = ndtr(np.sqrt(units / (units - 1)) * stdtrit(units - 1, ALPHA / 2))
    low, high = np.quantile(drawn, [tail, 1 - tail]).tolist()
    return low, high


def compare_pairs(names: Sequence[str], draws: PairedDraws) -> tuple[Pair, ...]:
    """Every pair, with the p-values adjusted over all of them."""
    reason = _no_verdict(draws)
    places = list(combinations(range(len(names)), 2))
    tests: list[tuple[float | None, float | None]] = [(None, None)] * len(places)
    if reason is None:
        gaps = (draws.stabilised[a] - draws.stabilised[b] for a, b in places)
        raw = np.array([p_value(gap[0], gap[1:], draws.units) for gap in gaps])
        tests = list(zip(raw.tolist(), holm(raw).tolist(), strict=True))

    def difference(gap: Floats) -> Difference:
        return Difference(float(gap[0]), None if reason else interval(gap[1:], draws.units))

    pairs = []
    for (a, b), test in zip(places, tests, strict=True):
        found = {name: difference(values[a] - values[b]) for name, values in draws.metrics.items()}
        pairs.append(Pair(names[a], names[b], found.pop(next(iter(found))), found, *test, reason))
    return tuple(pairs)


def _no_verdict(draws: PairedDraws) -> str | None:
    if draws.units < FEWEST_UNITS:
        return (
            f"The labels have only {counted(draws.units, draws.unit_name)}; a verdict needs at "
            f"least {FEWEST_UNITS}."
        )
    if draws.stabilised.shape[1] < 3:
        return "One draw gives no standard error. Use more iterations."
    return None
