"""Tests for labels that were not shuffled. Pure array functions, each giving a p-value.

The null hypothesis is always that the positives lie at random among the cases. Where a test looks
at many things, Bonferroni's correction keeps it on the safe side.
"""

import numpy as np
from scipy import special, stats

from rarescore.arrays import Bools, Ints

LEVEL = 1e-4
"""A true shuffle fails one test about this often. `pack` then draws another."""


def trend(positive: Bools, position: Ints) -> float:
    """Do the positives come early or late?"""
    if position.min() == position.max():
        return 1.0
    test = stats.mannwhitneyu(position[positive], position[~positive], method="asymptotic")
    return float(test.pvalue)


def clumping(positive: Bools) -> float:
    """Do the positives stand together? The number of their runs is hypergeometric."""
    cases, positives = len(positive), int(positive.sum())
    runs = np.count_nonzero(np.diff(positive.astype(np.int8), prepend=0) == 1)
    return float(stats.hypergeom.cdf(runs, cases, cases - positives + 1, positives))


def rhythm(positive: Bools) -> float:
    """Does one distance between positives come back too often, as in 'every tenth frame'?"""
    gaps, counts = np.unique(np.diff(np.flatnonzero(positive)), return_counts=True)
    if not len(gaps):
        return 1.0
    cases, positives = len(positive), int(positive.sum())
    chance = stats.nhypergeom.pmf(gaps - 1, cases, cases - positives, 1)
    # The number of distances that could have stood out is about the mean distance.
    tails = stats.binom.sf(counts - 1, counts.sum(), chance)[counts > 1]
    return float(min(1, tails.min(initial=1) * max(len(gaps), cases / positives)))


def imbalance(positive: Bools, group: Ints) -> float:
    """Do some groups hold more or fewer positives than others?"""
    sizes, hits = np.bincount(group), np.bincount(group, weights=positive)
    if len(sizes) < 2:
        return 1.0
    distinct = np.unique([sizes, hits], axis=1)
    law = stats.hypergeom(len(positive), positive.sum(), distinct[0])
    p_value = 2 * len(sizes) * np.minimum(law.cdf(distinct[1]), law.sf(distinct[1] - 1)).min()
    if sizes.min() * min(positive.mean(), 1 - positive.mean()) >= 5:
        p_value = 2 * min(p_value, stats.chi2_contingency([hits, sizes - hits]).pvalue)
    return float(min(1, p_value))


def is_sorted(positive: Bools) -> bool:
    """Whether the classes are wholly apart, among enough cases for that to be no accident."""
    changes = np.count_nonzero(positive[1:] != positive[:-1])
    return bool(changes == 1 and special.comb(len(positive), positive.sum()) > 400)


def order_faults(positive: Bools, position: Ints) -> list[str]:
    """What is wrong with an order, in words. `position` is each case's place in its stack."""
    overall = np.arange(len(positive))
    drifts = min(trend(positive, position), trend(positive, overall)) < LEVEL or is_sorted(positive)
    early = position[positive].mean() < position[~positive].mean()
    clumped = clumping(positive) < LEVEL
    regular = min(rhythm(positive), imbalance(positive, position)) < LEVEL
    faults = {
        f"come {'early' if early else 'late'}": drifts,
        "stand together": clumped,
        "keep to certain places": regular and not (drifts or clumped),
    }
    return [words for words, found in faults.items() if found]
