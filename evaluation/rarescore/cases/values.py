"""What each kind of output may hold, in tables and in jobs alike."""

import numpy as np

from rarescore.arrays import Bools, Floats
from rarescore.cases.settings import Values

NOUN = {"scores": "score", "probabilities": "score", "decisions": "decision"}
WANTED = {
    "scores": "a finite number",
    "probabilities": "a probability from 0 to 1",
    "decisions": "true or false (or 1 or 0)",
}


def invalid(numbers: Floats, values: Values) -> Bools:
    """Which numbers are not of the wanted kind. NaN stands for anything that is no number."""
    if values == "scores":
        return ~np.isfinite(numbers)
    valid: Bools = (numbers == 0) | (numbers == 1)
    return ~(valid if values == "decisions" else (numbers >= 0) & (numbers <= 1))
