"""The random numbers of `RandomState(seed).randint`, made a whole array at a time.

`randint` keeps the low bits of each word of its stream, and skips the word if they make too high a
number. It tests word by word, and the processor cannot foresee the skips. The same rule on arrays
gives the same numbers in half the time. numpy has frozen both the stream and the rule.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from rarescore.arrays import Ints, Weights

_WORDS_IN_A_STEP = 1 << 14
"""Few enough to stay in the processor's cache."""


class _Stream:
    """The 32-bit words behind `RandomState(seed)`. Each call goes on where the last one ended."""

    def __init__(self, seed: int) -> None:
        self._source = np.random.MT19937(0)
        self._source.state = np.random.RandomState(seed).get_state(legacy=False)  # type: ignore[assignment]
        self._unused: Ints = np.empty(0, dtype=np.int64)

    def count_draws(self, units: int, size: int, dtype: type[np.unsignedinteger]) -> Weights:
        """`np.bincount(randint(0, units, size), minlength=units)`."""
        if units <= 1:  # `randint` takes no word where there is no choice
            return np.full(units, size, dtype=dtype)
        span = 1 << (units - 1).bit_length()
        counts = np.zeros(span, dtype=dtype)  # to count the skipped too is quicker than to sift
        while size:
            if not len(self._unused):
                self._unused = self._source.random_raw(_WORDS_IN_A_STEP).view(np.int64)
            likely_enough = size * span // units + size // 32 + 32
            numbers = self._unused[:likely_enough] & (span - 1)
            kept = numbers < units
            found = int(np.count_nonzero(kept))
            if found >= size:  # the words after the last draw belong to the next call
                numbers, found = numbers[: kept.nonzero()[0][size - 1] + 1], size
            np.add.at(counts, numbers, dtype(1))
            self._unused, size = self._unused[len(numbers) :], size - found
        return counts[:units]


def stratified_weights(
    strata: Sequence[int], drawn: Sequence[int], iterations: int, seed: int, rows: int
) -> Iterator[Weights]:
    """How often each unit is drawn: a row per sample, in blocks of `rows` rows.

    `strata` has the number of units in each stratum, and `drawn` how many of those a sample takes
    with replacement. Units are numbered stratum by stratum.
    """
    stream, parts = _Stream(seed), list(zip(strata, drawn, accumulate(strata), strict=True))
    # Of as many draws as there are units, no unit takes 256: the chance is under 1e-500.
    dtype = np.uint8 if all(size <= units for units, size, _ in parts) else np.uint32
    for done in range(0, iterations, rows):
        weights = np.empty((min(rows, iterations - done), sum(strata)), dtype=dtype)
        for sample in weights:
            for units, size, end in parts:
                if units:
                    sample[end - units : end] = stream.count_draws(units, size, dtype)
        yield weights
