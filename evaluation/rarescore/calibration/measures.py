"""How good probabilities are at the target prevalence. Pure array functions.

Conventions: the classes are weighted to the ratio; a score at or above a threshold counts as
positive; nothing is clipped, so a positive at exactly 0 or a negative at exactly 1 makes the log
loss infinite.
"""

from typing import NamedTuple

import numpy as np

from rarescore.arrays import Bools, Floats

_EDGES = np.array([0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7])


class Reliability(NamedTuple):
    """One value for each bin that holds a case. Bins narrow towards 0, where the cases are."""

    predicted: Floats
    observed: Floats
    share: Floats


def are_probabilities(scores: Floats) -> bool:
    """Whether every score lies within 0 to 1."""
    return bool(scores.min() >= 0 and scores.max() <= 1)


def target_weights(positive: Bools, ratio: float) -> Floats:
    """Weights that sum to 1, of which the negatives hold `ratio` times what the positives do."""
    share = 1 / (1 + ratio)
    weights: Floats = np.where(positive, share / positive.sum(), (1 - share) / (~positive).sum())
    return weights


def brier(positive: Bools, probabilities: Floats, ratio: float) -> float:
    """The mean squared error."""
    return float(target_weights(positive, ratio) @ (probabilities - positive) ** 2)


def log_loss(positive: Bools, probabilities: Floats, ratio: float) -> float:
    """The mean negative log likelihood, in nats."""
    with np.errstate(divide="ignore"):
        losses = -np.where(positive, np.log(probabilities), np.log1p(-probabilities))
    return float(target_weights(positive, ratio) @ losses)


def net_benefit(positive: Bools, probabilities: Floats, ratio: float, thresholds: Floats) -> Floats:
    """Detections per case, less the false alarms weighed by each threshold's odds."""
    recall, false_positive_rate = (
        1 - np.searchsorted(np.sort(probabilities[side]), thresholds) / side.sum()
        for side in (positive, ~positive)
    )
    odds = thresholds / (1 - thresholds)
    benefit: Floats = (recall - ratio * false_positive_rate * odds) / (1 + ratio)
    return benefit


def reliability(positive: Bools, probabilities: Floats, ratio: float) -> Reliability:
    """The mean probability beside the share of positives, bin by bin."""
    weights, bins = target_weights(positive, ratio), np.digitize(probabilities, _EDGES)
    share, said, seen = (np.bincount(bins, weights * each) for each in (1, probabilities, positive))
    held = share > 0
    return Reliability(
        said[held] / share[held], seen[held] / share[held], share[held].astype(float)
    )
