"""Who won, and which ranks each submission could truly have.

"Is the first better than all the others?" is one question. A wrong yes needs a wrong rejection
against the true best, so the first's own tests need no adjustment (an intersection-union test).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from rarescore.arrays import ROUNDING_NOISE, Bools, Floats
from rarescore.ranking.paired import PairedSamples
from rarescore.ranking.pairs import Pair
from rarescore.ranking.significance import ALPHA
from rarescore.ranking.stability import RankRange


@dataclass(frozen=True)
class Winner:
    """The verdict on the first submission of the leaderboard."""

    name: str
    """Of several that share first place, the one with the best tested value."""
    clear: bool
    """Whether each of its unadjusted tests rejects in its favour."""
    p_value: float | None
    """The largest p-value of those tests. `None` comes with a `reason`."""
    contenders: tuple[str, ...]
    """All that could truly be the best, in the order of the leaderboard."""
    reason: str | None = None
    """Why there is no `p_value`, or why a small one is no win."""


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
    reasons = [pair.reason for pair in pairs if pair.reason and first in (pair.a, pair.b)]
    p_value = None if reasons else float(p_values[row_of[first], is_rival].max())
    leads_all = bool((merits[row_of[first], 0] > merits[is_rival, 0]).all())
    clear = leads_all and p_value is not None and p_value < ALPHA
    if p_value is not None and p_value < ALPHA and not leads_all:
        reasons = ["It ranks first, but the paired test finds another submission better."]

    ranges = [_rank_confidence(row, merits, p_values[row]) for row in range(len(names))]
    if clear:
        ranges = [RankRange(best=max(2, each.best), worst=max(2, each.worst)) for each in ranges]
        ranges[row_of[first]] = RankRange(best=1, worst=1)
    winner = Winner(
        name=first,
        clear=clear,
        p_value=p_value,
        contenders=tuple(name for name, each in zip(names, ranges, strict=True) if each.best == 1),
        reason=reasons[0] if reasons else None,
    )
    return Podium(winner=winner, rank_confidence=tuple(ranges))


def sole_submission(name: str) -> Podium:
    """The verdict where only one submission could be scored."""
    reason = "There is no other submission to compare it with."
    winner = Winner(name=name, clear=False, p_value=None, contenders=(name,), reason=reason)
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
    errors = leads[:, 1:].std(axis=1)
    varies = errors > ROUNDING_NOISE
    if not varies.any():
        return ALPHA
    studentised = np.abs(leads[varies, 1:] - leads[varies, :1]) / errors[varies, None]
    critical = np.quantile(studentised.max(axis=0), 1 - ALPHA)
    return min(ALPHA, float(2 * ndtr(-critical)))
