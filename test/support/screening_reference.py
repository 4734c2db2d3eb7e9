"""Other screening challenges' metrics, from scikit-learn or plain loops in exact fractions."""

from fractions import Fraction
from functools import lru_cache
from itertools import pairwise

import numpy as np
from sklearn import metrics


def roc(labels, scores, weights=None):
    """Every (false positive rate, sensitivity), from the threshold that flags nothing."""
    return _roc(tuple(labels), tuple(scores), None if weights is None else tuple(weights))


@lru_cache(maxsize=128)
def _roc(labels, scores, weights):
    """Exact fractions are slow, and each metric of a sample asks for the same curve."""
    labels, scores = np.array(labels), np.array(scores)
    weights = np.array([1] * len(labels) if weights is None else list(map(Fraction, weights)))

    def share(label, cut):
        own = labels == label
        return Fraction(sum(weights[own & (scores >= cut)].tolist()), sum(weights[own].tolist()))

    return [(share(0, cut), share(1, cut)) for cut in [np.inf, *sorted(set(scores), reverse=True)]]


def sensitivity(labels, scores, specificity, sample_weight=None):
    points = roc(labels, scores, sample_weight)
    return float(max(y for x, y in points if 1 - x >= Fraction(str(specificity))))


def specificity(labels, scores, sensitivity, sample_weight=None):
    points = roc(labels, scores, sample_weight)
    return float(max(1 - x for x, y in points if y >= Fraction(str(sensitivity))))


def partial_auroc(
    labels, scores, specificity=None, sensitivity=None, standardised=True, sample_weight=None
):
    points = roc(labels, scores, sample_weight)
    if specificity is None:  # the same area, seen from the other axis
        points = [(1 - y, 1 - x) for x, y in reversed(points)]
    width, area = 1 - Fraction(str(sensitivity if specificity is None else specificity)), 0
    for (x0, y0), (x1, y1) in pairwise(points):
        if x0 < (end := min(x1, width)):
            area += (end - x0) * (2 * y0 + (y1 - y0) * (end - x0) / (x1 - x0)) / 2
    least = width**2 / 2
    return float((1 + (area - least) / (width - least)) / 2 if standardised else area)


def pf1(labels, scores):
    true = sum(score for label, score in zip(labels, scores, strict=True) if label)
    if not true:
        return 0.0
    precision, recall = true / sum(scores), true / sum(labels)
    return 2 * precision * recall / (precision + recall)


def kappa(labels, decisions):
    return metrics.cohen_kappa_score(labels, np.asarray(decisions, dtype=int))


auroc = metrics.roc_auc_score
auprc = metrics.average_precision_score


def value(definition, labels, scores):
    arguments = dict(definition)
    return globals()[arguments.pop("kind")](np.asarray(labels) * 1, np.asarray(scores), **arguments)


def full_set_draws(strata, unit, iterations, seed=0):
    """The rows of each sample. A stratum lists its units in order."""
    stream = np.random.RandomState(seed)
    for _ in range(iterations):
        drawn = [each[n] for each in strata for n in stream.randint(0, len(each), len(each))]
        yield np.concatenate([np.flatnonzero(unit == each) for each in drawn])


def unseen_weights(iterations, seed=0):
    return np.random.RandomState([seed, 1]).standard_gamma(0.5, (iterations, 2))


def curve_interval(definition, labels, scores, draws, seed=0, unit=None):
    """Each sample gains a positive and a negative patient, at the two ends of the scores."""
    unit = np.arange(len(labels)) if unit is None else unit
    sizes = [np.sum(labels == label) / len(set(unit[labels == label])) for label in (1, 0)]
    low, high, lowered, raised = scores.min() - 1, scores.max() + 1, [], []
    for rows, unseen in zip(draws, unseen_weights(len(draws), seed), strict=True):
        weighted = {**definition, "sample_weight": np.r_[np.ones(len(rows)), unseen * sizes]}
        lowered.append(value(weighted, np.r_[labels[rows], 1, 0], np.r_[scores[rows], low, high]))
        raised.append(value(weighted, np.r_[labels[rows], 1, 0], np.r_[scores[rows], high, low]))
    whole = value(definition, labels, scores)
    return min(whole, np.percentile(lowered, 2.5)), max(whole, np.percentile(raised, 97.5))


def mean_interval(whole, values, units, seed=0):
    """For a mean over units from 0 to 1, each sample gains a unit that has 0, or one that has 1."""
    unseen = unseen_weights(len(values), seed)[:, 0]
    lowered, raised = (
        (units * np.array(values) + unseen * end) / (units + unseen) for end in (0, 1)
    )
    return min(whole, np.percentile(lowered, 2.5)), max(whole, np.percentile(raised, 97.5))
