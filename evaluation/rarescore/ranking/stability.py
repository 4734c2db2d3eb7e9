"""Ranks, and how they move from one bootstrap sample to the next.

Conventions: higher is better; equal values share the best of their ranks (1, 1, 3), as on the
platform, so tied leaders each take the first place and the shares may sum to more than 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rarescore.arrays import Floats, Ints
from rarescore.files.output import Document

_DECIMALS = 13  # equal sums may differ in their last bits


class RankRange(NamedTuple):
    """A range of ranks, with both ends in it. Rank 1 is the best."""

    best: int
    worst: int


class Agreement(NamedTuple):
    """Kendall's tau of the samples' orders with the leaderboard: its median and middle 95%."""

    median: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Standing:
    """One submission under one metric."""

    rank: int
    frequencies: tuple[float, ...]
    """The share of the samples in which it took rank 1, rank 2 and so on."""
    median: int
    interval: RankRange
    """The middle 95% of its ranks in the samples. This is no confidence interval."""

    @property
    def first_place_share(self) -> float:
        """The share of the samples in which it is first, alone or tied."""
        return self.frequencies[0]


@dataclass(frozen=True)
class Stability:
    """All submissions under one metric."""

    metric: str
    standings: tuple[Standing, ...]
    kendall_tau: Agreement | None
    """`None` where all submissions tie."""

    def to_dict(self, names: Sequence[str]) -> Document:
        """An item of `stability` in `compare --json`. `names` follow the standings."""
        tau = self.kendall_tau
        return {
            "kendall_tau": tau and {"median": tau.median, "interval": [tau.lower, tau.upper]},
            "submissions": [
                {
                    "name": name,
                    "rank": standing.rank,
                    "first_place_share": standing.first_place_share,
                    "rank_interval": list(standing.interval),
                    "rank_frequencies": list(standing.frequencies),
                }
                for name, standing in zip(names, self.standings, strict=True)
            ],
        }


def ranks(values: Floats) -> Ints:
    """The rank of each row, within each column."""
    values = np.round(values, _DECIMALS)
    return np.array([1 + (values > row).sum(axis=0) for row in values], dtype=np.int64)


def kendall_tau(reference: Ints, drawn: Ints) -> Floats:
    """Kendall's tau-b of each column with the reference. NaN where either is all ties."""
    agreement, untied = np.zeros((2, drawn.shape[1]))
    for row in range(1, len(reference)):
        signs = np.sign(drawn[:row] - drawn[row])
        agreement += np.sign(reference[:row] - reference[row]) @ signs
        untied += np.count_nonzero(signs, axis=0)
    scale = np.sqrt(untied * np.count_nonzero(reference[:, None] < reference))
    tau: Floats = np.divide(agreement, scale, out=np.full(len(scale), np.nan), where=scale > 0)
    return tau


def stability(metric: str, all_ranks: Ints) -> Stability:
    """From a row of ranks per submission: on the leaderboard, and then in each sample."""
    published, drawn = all_ranks[:, 0], all_ranks[:, 1:]
    standings = tuple(
        _standing(int(rank), own, submissions=len(published))
        for rank, own in zip(published, drawn, strict=True)
    )
    tau = kendall_tau(published, drawn)
    if np.isnan(tau).all():
        return Stability(metric, standings, kendall_tau=None)
    median, lower, upper = np.nanpercentile(tau, [50, 2.5, 97.5]).tolist()
    return Stability(metric, standings, Agreement(median=median, lower=lower, upper=upper))


def ties_note(stabilities: Sequence[Stability]) -> str:
    """Why the shares of first places add up to more than 100%, if they do in any of these."""
    totals = (sum(own.first_place_share for own in each.standings) for each in stabilities)
    if round(max(totals), 9) <= 1:
        return ""
    return (
        "Submissions that tie in a sample are each first in it, so the shares add up to more than "
        "100%."
    )


def _standing(rank: int, drawn: Ints, submissions: int) -> Standing:
    median, best, worst = np.percentile(drawn, [50, 2.5, 97.5], method="inverted_cdf").tolist()
    return Standing(
        rank=rank,
        frequencies=tuple((np.bincount(drawn - 1, minlength=submissions) / len(drawn)).tolist()),
        median=int(median),
        interval=RankRange(best=int(best), worst=int(worst)),
    )
