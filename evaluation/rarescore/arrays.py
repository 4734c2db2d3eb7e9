"""The array types that the package passes around, and their summary over draws."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Weights = NDArray[np.unsignedinteger[Any]]
Pixels = NDArray[np.uint8]

ROUNDING_NOISE = 1e-12
"""A difference or a standard error below this counts as 0."""


def percentiles(rows: ArrayLike, percents: list[float]) -> Floats:
    """`np.percentile(rows, percents, axis=1)`, whose imports cost more than the whole bootstrap."""
    ordered = np.sort(rows, axis=1)
    steps = np.arange(ordered.shape[1])
    return np.array(
        [np.interp(np.array(percents) / 100 * steps[-1], steps, row) for row in ordered]
    ).T
