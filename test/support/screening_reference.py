"""Other screening challenges' metrics, from scikit-learn or plain loops in exact fractions."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
from sklearn import metrics


def roc(labels, scores):
    """Every (false positive rate, sensitivity), from the threshold that flags nothing."""
    positives, negatives = scores[labels == 1], scores[labels == 0]
    return [
        (
            Fraction(int(np.sum(negatives >= cut)), len(negatives)),
            Fraction(int(np.sum(positives >= cut)), len(positives)),
        )
        for cut in [np.inf, *sorted(set(scores), reverse=True)]
    ]


def sensitivity(labels, scores, specificity):
    return float(max(y for x, y in roc(labels, scores) if 1 - x >= Fraction(str(specificity))))


def specificity(labels, scores, sensitivity):
    return float(max(1 - x for x, y in roc(labels, scores) if y >= Fraction(str(sensitivity))))


def partial_auroc(labels, scores, specificity=None, sensitivity=None, standardised=True):
    points = roc(labels, scores)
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
