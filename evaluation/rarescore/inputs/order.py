"""Tests for labels that were not shuffled. `positive` has shape (cases,), in the order tested.

The null hypothesis is always that the positives lie at random among the cases. Where a test looks
at many things, Bonferroni's correction keeps it on the safe side.
"""

import math

import numpy as np

from rarescore.arrays import Bools, Floats, Ints

LEVEL = 1e-4
"""A true shuffle fails one test about this often. `pack` then draws another."""


def _log_factorials(most: int) -> Floats:
    return np.concatenate([[0.0], np.cumsum(np.log(np.arange(1, most + 1)))])


def _log_choose(logs: Floats, total: Ints | int, taken: Ints | int) -> Floats:
    result: Floats = logs[total] - logs[taken] - logs[total - taken]
    return result


def trend(positive: Bools, position: Ints) -> float:
    """The p-value for positives that come early or late: Mann and Whitney's test, in its limit.

    `positive` and `position` have shape (cases,). Cases with one position count as tied.
    """
    sizes = np.bincount(position)
    ranks = (np.cumsum(sizes) - (sizes + len(position)) / 2)[position]
    spread = math.sqrt(ranks.var() * positive.sum() * (~positive).sum() / (len(ranks) - 1))
    excess = max(0, abs(ranks[positive].sum()) - 0.5)
    return math.erfc(excess / spread / math.sqrt(2)) if spread else 1.0


def crowding(positive: Bools) -> float:
    """The p-value for one stretch with too many or too few positives: Kuiper's test."""
    walk = np.cumsum(positive - positive.mean())
    squared = np.ptp(walk) ** 2 / (len(positive) * positive.var())
    return float(2 * (4 * squared - 1) * math.exp(-2 * squared)) if squared > 1 else 1.0


def clumping(positive: Bools) -> float:
    """The p-value for positives that stand together. Their number of runs is hypergeometric."""
    cases, positives = len(positive), int(positive.sum())
    runs = np.arange(1, np.count_nonzero(np.diff(positive.astype(np.int8), prepend=0) == 1) + 1)
    logs = _log_factorials(cases)
    ways = _log_choose(logs, positives - 1, runs - 1) + _log_choose(
        logs, cases - positives + 1, runs
    )
    return float(np.exp(ways - _log_choose(logs, cases, positives)).sum())


def rhythm(positive: Bools) -> float:
    """The p-value for one gap between positives that recurs, as in 'every tenth frame'."""
    gaps, counts = np.unique(np.diff(np.flatnonzero(positive)), return_counts=True)
    cases, positives, least = len(positive), int(positive.sum()), 1.0
    logs = _log_factorials(cases)
    for gap, count in zip(gaps[counts > 1], counts[counts > 1], strict=True):
        chance = _log_choose(logs, cases - gap, positives - 1) - _log_choose(logs, cases, positives)
        times = np.arange(count, positives)
        terms = times * chance + (positives - 1 - times) * np.log1p(-np.exp(chance))
        least = min(least, np.exp(_log_choose(logs, positives - 1, times) + terms).sum())
    # The number of distances that could have stood out is about the mean distance.
    return float(min(1, least * max(len(gaps), cases / positives)))


def imbalance(positive: Bools, group: Ints) -> float:
    """The p-value for groups with more or fewer positives than others.

    `group` has shape (cases,), and numbers the groups from 0.
    """
    from scipy import stats  # slow to load

    sizes, positives = np.bincount(group), np.bincount(group, weights=positive)
    if len(sizes) < 2:
        return 1.0
    distinct = np.unique([sizes, positives], axis=1)
    law = stats.hypergeom(len(positive), positive.sum(), distinct[0])
    p_value = 2 * len(sizes) * np.minimum(law.cdf(distinct[1]), law.sf(distinct[1] - 1)).min()
    if sizes.min() * min(positive.mean(), 1 - positive.mean()) >= 5:
        p_value = 2 * min(p_value, stats.chi2_contingency([positives, sizes - positives]).pvalue)
    return float(min(1, p_value))


def is_sorted(positive: Bools) -> bool:
    """Whether the classes are wholly apart."""
    return bool(np.count_nonzero(positive[1:] != positive[:-1]) == 1)


def order_faults(positive: Bools, position: Ints) -> list[str]:
    """What is wrong with an order, in words. `position` is each case's place in its stack."""
    if positive.all() or not positive.any():
        return []
    overall = np.arange(len(positive))
    # Among very few cases, classes that are wholly apart may be an accident.
    fewer = min(9, positive.sum(), (~positive).sum())
    apart = is_sorted(positive) and math.comb(len(positive), fewer) > 400
    drifts = min(trend(positive, position), trend(positive, overall)) < LEVEL or apart
    early = position[positive].mean() < position[~positive].mean()
    clumped = clumping(positive) < LEVEL
    regular = min(rhythm(positive), imbalance(positive, position)) < LEVEL
    faults = {
        f"come {'early' if early else 'late'}": drifts,
        "stand together": clumped,
        "keep to certain places": regular and not (drifts or clumped),
    }
    return [words for words, found in faults.items() if found]
