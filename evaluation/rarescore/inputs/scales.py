"""The scale of scores, which a threshold or a calibration must share with them."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np

from rarescore.arrays import Floats

Scale = Literal["probability", "logit"]
"""Scores that do not lie within 0 to 1 count as logits."""

FEWEST_TO_BE_PROBABILITIES = 20
"""A few logits may all fall within 0 to 1 by chance, but this many will not."""
_WHOLE_IN_FLOAT16 = 2048
"""Past this, a float16 would take one whole number for another."""
_DECIMALS_OF_PANDAS = 10
"""`DataFrame.to_json` writes a float32 of 0.7 as 0.6999999881."""


def are_probabilities(scores: Floats) -> bool:
    """Whether every score lies within 0 to 1."""
    return bool(scores.min() >= 0 and scores.max() <= 1)


def scale_named(name: str) -> Scale | None:
    """The scale that the name of some scores tells, if any.

    >>> scale_named("LogitScore"), scale_named("log-odds"), scale_named("y_prob"), scale_named("y")
    ('logit', 'logit', 'probability', None)
    """
    if re.search(r"(?i)logit|log.?odds", name):
        return "logit"
    return "probability" if re.search(r"(?i)prob(?![el])", name) else None


def scale_of(scores: Floats, named: Scale | None = None) -> Scale | None:
    """The scale that the scores show. Where they are too few, it is the one that is `named`."""
    if not are_probabilities(scores):
        return "logit"
    return "probability" if len(scores) >= FEWEST_TO_BE_PROBABILITIES else named


def on_thresholds(scores: Floats, thresholds: Iterable[float]) -> Floats:
    """The scores, with each float32 or float16 that stands for a threshold put on it, in order.

    >>> on_thresholds(np.float32([0.5, 0.7]).astype(float), [0.7]).tolist()
    [0.5, 0.7]
    """
    for threshold in thresholds:
        for stand_in in _stand_ins(threshold):
            if (is_on := scores == stand_in).any():
                others_between = np.abs(scores[~is_on] - stand_in) < abs(threshold - stand_in)
                scores = scores if others_between.any() else np.where(is_on, threshold, scores)
    return scores


def _stand_ins(threshold: float) -> Iterator[float]:
    """What becomes of a number in each shorter float that holds its digits, and then in a file."""
    is_short = abs(threshold) < _WHOLE_IN_FLOAT16 and float(f"{threshold:.3g}") == threshold
    for kind in (np.float32, np.float16) if is_short else (np.float32,):
        with np.errstate(over="ignore"):
            stored = float(kind(threshold))
        forms = stored, round(stored, _DECIMALS_OF_PANDAS), float(str(np.float32(stored)))
        yield from (form for form in forms if float(str(kind(form))) == threshold != form)
