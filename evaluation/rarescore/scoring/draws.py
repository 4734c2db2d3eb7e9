"""The seeded random numbers of every bootstrap, in blocks that keep memory flat.

`RandomState` is used because its stream is frozen across numpy versions, and because it is the one
that RARE25's scorer uses after `np.random.seed`. The block size does not change the stream.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from rarescore.arrays import Floats, Ints, Weights
from rarescore.metrics.unseen import UNSEEN_UNITS

_CACHED_CELLS = 1 << 15
_WEIGHT_CELLS = 1 << 19

# glibc hands freed memory back to the system, and every block would fault it in again, which can
# double the time. Once it has seen a chunk this large freed, it keeps twice that much at hand.
np.empty(8 << 20, dtype=np.uint8)


def uniform_draws(choices: int, size: int, iterations: int, seed: int, rows: int) -> Iterator[Ints]:
    """`RandomState(seed).randint(0, choices, (iterations, size))`, in blocks of `rows` rows."""
    stream = np.random.RandomState(seed)
    # randint draws under the next power of two, and rejects what is too large. In bulk is faster.
    limit, ready = 1 << (choices - 1).bit_length(), np.empty(0, dtype=np.int64)
    for done in range(0, iterations, rows):
        wanted = min(rows, iterations - done) * size
        while len(ready) < wanted:
            tries = 50 + (wanted - len(ready)) * limit // choices
            tried = stream.randint(0, limit, tries, np.int64)
            ready = np.concatenate([ready, tried.compress(tried < choices)])
        yield ready[:wanted].reshape(-1, size)
        ready = ready[wanted:]


def unseen_weights(iterations: int, seed: int) -> Floats:
    """The weights of two unseen units in each sample, from a stream of their own."""
    return np.random.RandomState([seed, 1]).standard_gamma(UNSEEN_UNITS, (iterations, 2))


def count_rows(thresholds: int) -> int:
    """How many samples make a block of sorted counts that stays in the processor's cache."""
    return max(1, _CACHED_CELLS // thresholds)


def weight_rows(cases: int) -> int:
    """How many samples make a block of weights."""
    return max(1, _WEIGHT_CELLS // cases)


def stratified_weights(
    strata: Sequence[int], drawn: Sequence[int], iterations: int, seed: int, rows: int
) -> Iterator[Weights]:
    """How often each unit is drawn: a row per sample, in blocks of `rows` rows.

    `strata` has the number of units in each stratum, and `drawn` how many of those a sample takes
    with replacement. Units are numbered stratum by stratum.
    """
    stream, ends = np.random.RandomState(seed), list(accumulate(strata))
    # Of as many draws as there are units, no unit takes 256: the chance is under 1e-500.
    small = all(size <= units for units, size in zip(strata, drawn, strict=True))
    for done in range(0, iterations, rows):
        shape = min(rows, iterations - done), ends[-1]
        weights = np.empty(shape, dtype=np.uint8 if small else np.uint32)
        for sample in weights:
            for units, size, end in zip(strata, drawn, ends, strict=True):
                if units:
                    chosen = stream.randint(0, units, size=size)
                    sample[end - units : end] = np.bincount(chosen, minlength=units)
        yield weights
