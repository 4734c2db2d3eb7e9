"""The plug-in that plugins.py times, and the evaluator beside which it does so."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

THRESHOLDS = np.linspace(0, 0.95, 20)


def counts(labels, predictions):
    """The hits, and the points and marks, of a one-to-one matching at each threshold."""
    near = cdist(labels[["x", "y"]], predictions[["x", "y"]]) <= 8
    kept = [near[:, predictions["score"].to_numpy() >= threshold] for threshold in THRESHOLDS]
    return [(own[linear_sum_assignment(~own)].sum(), sum(own.shape)) for own in kept]


def sizes(labels, predictions):
    """The least that a function can do."""
    return [(len(labels), len(predictions))]


def best_f1(total):
    return np.max(2 * total[:, 0] / total[:, 1])


def one_pass(labels, predictions, per_case=counts):
    """A hand-written evaluator, with no checks and no interval."""
    pairs = zip(labels.groupby("id"), predictions.groupby("id"), strict=True)
    return best_f1(np.sum([per_case(true, marks) for (_, true), (_, marks) in pairs], axis=0))
