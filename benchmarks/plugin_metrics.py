"""The plug-in that plugins.py times."""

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
