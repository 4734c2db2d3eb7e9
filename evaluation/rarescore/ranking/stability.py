"""Ranks, and how they move from draw to draw. Pure array functions.

Conventions: higher is better; equal values share the best of their ranks (1, 1, 3), as on the
platform, so tied leaders each take the first place and the shares may sum to more than 1.
"""

from dataclasses import dataclass

import numpy as np

from rarescore.arrays import Floats, Ints

_DECIMALS = 13  # equal sums may differ in their last bits


@dataclass(frozen=True)
class Standing:
    """One submission under one metric."""

    rank: int
    frequencies: tuple[float, ...]
    """The share of draws in which it took rank 1, rank 2 and so on."""
    median: int
    interval: tuple[int, int]


@dataclass(frozen=True)
class Stability:
    """All submissions under one metric."""

    metric: str
    standings: tuple[Standing, ...]
    kendall_tau: tuple[float, float, float] | None
    """The median and 95% interval of each draw's agreement with the leaderboard."""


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


def stability(metric: str, places: Ints) -> Stability:
    """From a row of ranks per submission: on the leaderboard, and then in each sample."""
    rank, drawn = places[:, 0], places[:, 1:]
    bounds = np.percentile(drawn, [50, 2.5, 97.5], axis=1, method="inverted_cdf").T.tolist()
    standings = tuple(
        Standing(
            int(own),
            tuple((np.bincount(row - 1, minlength=len(rank)) / len(row)).tolist()),
            int(median),
            (int(low), int(high)),
        )
        for own, row, (median, low, high) in zip(rank, drawn, bounds, strict=True)
    )
    tau = kendall_tau(rank, drawn)
    if np.isnan(tau).all():
        return Stability(metric, standings, None)
    return Stability(metric, standings, tuple(np.nanpercentile(tau, [50, 2.5, 97.5]).tolist()))
