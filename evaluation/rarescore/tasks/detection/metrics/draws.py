"""The seeded draws of each resampling scheme, in blocks that keep memory flat.

`RandomState` is used because its stream is frozen across numpy versions, and because it is the one
that the official scorer uses after `np.random.seed`. The block size does not change the stream.
"""

from collections.abc import Iterator

import numpy as np

from rarescore.arrays import Bools, Ints, Weights

_CACHED_CELLS = 1 << 14
_WEIGHT_CELLS = 1 << 19


def positives_per_draw(negatives: int, ratio: float) -> int:
    """How many positives make the target ratio with all the negatives."""
    return max(1, int(negatives / ratio))


def positive_draws(positives: int, size: int, iterations: int, seed: int) -> Iterator[Ints]:
    """The official matrix, `RandomState(seed).randint(0, positives, (iterations, size))`."""
    stream = np.random.RandomState(seed)
    step = max(1, _CACHED_CELLS // size)
    for done in range(0, iterations, step):
        rows = min(step, iterations - done)
        yield stream.randint(0, positives, size=(rows, size), dtype=np.int64)


def positive_units(positive: Bools, unit: Ints) -> Bools:
    """Which units, such as patients, have any positive case."""
    return np.bincount(unit, weights=positive) > 0


def weight_rows(cases: int) -> int:
    """How many draws a block of `stratified_weights` holds."""
    return max(1, _WEIGHT_CELLS // cases)


def stratified_weights(
    stratum: Bools, sizes: tuple[int, int], iterations: int, seed: int, cases: int
) -> Iterator[Weights]:
    """How often each unit is drawn, one row per draw.

    A draw takes `sizes[0]` units with replacement from those where `stratum` is true, then
    `sizes[1]` from the rest. `cases` is how many cases the units stand for; it sizes the blocks.
    """
    stream = np.random.RandomState(seed)
    members = np.flatnonzero(stratum), np.flatnonzero(~stratum)
    step = weight_rows(cases)
    # Of as many draws as there are units, no unit takes 256: the chance is under 1e-500.
    kind = np.uint8 if all(n <= len(m) for n, m in zip(sizes, members, strict=True)) else np.uint32
    for done in range(0, iterations, step):
        weights = np.zeros((min(step, iterations - done), len(stratum)), dtype=kind)
        for row in weights:
            for units, size in zip(members, sizes, strict=True):
                if size:
                    drawn = stream.randint(0, len(units), size=size)
                    row[units] = np.bincount(drawn, minlength=len(units))
        yield weights
