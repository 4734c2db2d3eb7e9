"""The metrics that take each score as a probability from 0 to 1."""

import numpy as np

from rarescore.arrays import Floats
from rarescore.metrics.metric import BinaryCases, CaseWeights, Statistic

_EPSILON = float(np.finfo(np.float64).eps)
LARGEST_LOG_LOSS = -float(np.log(_EPSILON))


def pf1(cases: BinaryCases) -> Statistic:
    """The probabilistic F1: 2 x the positives' scores / (all scores + the number of positives)."""
    positives, negatives = np.flatnonzero(cases.positive), np.flatnonzero(~cases.positive)
    positive_scores, negative_scores = cases.scores[positives], cases.scores[negatives]

    def statistic(weights: CaseWeights) -> Floats:
        positive_weights = weights.take(positives, axis=1)
        true = positive_weights @ positive_scores
        false = weights.take(negatives, axis=1) @ negative_scores
        value: Floats = 2 * true / (true + false + positive_weights.sum(axis=1))
        return value

    return statistic


def brier(cases: BinaryCases) -> Statistic:
    """The mean squared difference between the probability and the label."""
    return _mean((cases.scores - cases.positive) ** 2)


def log_loss(cases: BinaryCases) -> Statistic:
    """The mean of -ln(the probability given to the true class).

    A leaderboard needs a number, so as in scikit-learn that probability is at least 2.2e-16.
    """
    of_true_class = np.where(cases.positive, cases.scores, 1 - cases.scores)
    return _mean(-np.log(of_true_class.clip(_EPSILON, 1 - _EPSILON)))


def entropy(prevalence: float) -> float:
    """The log loss of answering the prevalence for every case."""
    return float(-prevalence * np.log(prevalence) - (1 - prevalence) * np.log1p(-prevalence))


def _mean(losses: Floats) -> Statistic:
    return lambda weights: weights @ losses / weights.sum(axis=1)
