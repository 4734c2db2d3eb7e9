"""The array types that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Weights = NDArray[np.unsignedinteger[Any]]
Pixels = NDArray[np.uint8]

ROUNDING_NOISE = 1e-12
"""A difference or a standard error below this counts as 0."""
