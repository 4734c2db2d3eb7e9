"""The random numbers of `RandomState(seed).randint`, made a whole array at a time.

`randint` keeps the low bits of each word of its stream, and skips the word if they make too high a
number. It tests word by word, and the processor cannot foresee the skips. The same rule on arrays
gives the same numbers in half the time. numpy has frozen both the stream and the rule.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from rarescore.arrays import Ints, Weights

_WORDS_IN_A_STEP = 1 << 14
"""Few enough to stay in the processor's cache."""
_SMALL_SAMPLE = 300
"""With fewer draws than this for each stratum, a sample is not worth its own calls of numpy."""


class _Stratum(NamedTuple):
    """A sample takes `drawn` of the `units` that are numbered from `first`."""

    first: int
    units: int
    drawn: int


def stratified_weights(
    strata: Sequence[int], drawn: Sequence[int], iterations: int, seed: int, rows: int
) -> Iterator[Weights]:
    """How often each unit is drawn: a row per sample, in blocks of `rows` rows.

    `strata` has the number of units in each stratum, and `drawn` how many of those a sample takes
    with replacement. Units are numbered stratum by stratum.
    """
    parts = [
        _Stratum(end - units, units, size)
        for units, size, end in zip(strata, drawn, accumulate(strata), strict=True)
        if units
    ]
    # Of as many draws as there are units, no unit takes 256: the chance is under 1e-500.
    fits_bytes = all(part.drawn <= part.units for part in parts)
    dtype = np.uint8 if fits_bytes else np.uint32
    source = np.random.RandomState(seed)
    is_small = fits_bytes and sum(drawn) < _SMALL_SAMPLE * len(parts)
    fill = partial(_fill_at_once, source) if is_small else _Stream(source).fill
    for done in range(0, iterations, rows):
        weights = np.zeros((min(rows, iterations - done), sum(strata)), dtype=dtype)
        fill(weights, parts)
        yield weights


def _fill_at_once(source: np.random.RandomState, weights: Weights, strata: list[_Stratum]) -> None:
    """Count a block of small samples from one call of `randint`, with bounds for each draw."""
    first, units, drawn = np.array(strata, dtype=np.int64).reshape(-1, 3).T
    chosen = source.randint(0, units.repeat(drawn), (len(weights), drawn.sum()), dtype=np.int64)
    chosen += first.repeat(drawn) + weights.shape[1] * np.arange(len(weights))[:, None]
    np.add.at(weights.ravel(), chosen.ravel(), weights.dtype.type(1))


class _Stream:
    """The 32-bit words behind a `RandomState`. Each call goes on where the last one ended."""

    def __init__(self, source: np.random.RandomState) -> None:
        self._source = np.random.MT19937(0)
        self._source.state = source.get_state(legacy=False)  # type: ignore[assignment]
        self._unused: Ints = np.empty(0, dtype=np.int64)

    def fill(self, weights: Weights, strata: list[_Stratum]) -> None:
        """Count a block of large samples, one stratum of one sample at a time."""
        for sample in weights:
            for first, units, drawn in strata:
                sample[first : first + units] = self._count(units, drawn, weights.dtype.type)

    def _count(self, units: int, size: int, dtype: type[np.unsignedinteger]) -> Weights:
        """`np.bincount(randint(0, units, size), minlength=units)`."""
        if units == 1:  # `randint` takes no word where there is no choice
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
