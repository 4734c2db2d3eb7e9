"""The scale of scores, which a threshold or a calibration must share with them."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from rarescore.arrays import Floats

Scale = Literal["probability", "logit"]
"""Scores that do not lie within 0 to 1 count as logits."""

FEWEST_TO_BE_PROBABILITIES = 20
"""A few logits may all fall within 0 to 1 by chance, but this many will not."""


def are_probabilities(scores: Floats) -> bool:
    """Whether every score lies within 0 to 1."""
    return bool(scores.min() >= 0 and scores.max() <= 1)


def scale_of(scores: Floats, named: Scale | None = None) -> Scale | None:
    """The scale that the scores show. Where they are too few, it is the one that is `named`."""
    if not are_probabilities(scores):
        return "logit"
    return "probability" if len(scores) >= FEWEST_TO_BE_PROBABILITIES else named


def on_thresholds(scores: Floats, thresholds: Iterable[float]) -> Floats:
    """The scores, with each float32 that stands for a threshold put on it. Their order stays.

    >>> on_thresholds(np.float32([0.5, 0.7]).astype(float), [0.7]).tolist()
    [0.5, 0.7]
    """
    for threshold in thresholds:
        with np.errstate(over="ignore"):
            single = np.float32(threshold)
        if float(str(single)) == threshold and (is_on := scores == float(single)).any():
            others_between = np.abs(scores[~is_on] - float(single)) < abs(threshold - float(single))
            scores = scores if others_between.any() else np.where(is_on, threshold, scores)
    return scores
