"""The metrics written plainly from their definitions. Nothing here uses rarescore."""

import numpy as np
from sklearn.metrics import average_precision_score, precision_recall_curve, roc_auc_score


def interpolated_ppv(labels, scores, recall=0.9, weights=None):
    precisions, recalls, _ = precision_recall_curve(labels, scores, sample_weight=weights)
    return np.interp(recall, recalls[::-1], precisions[::-1])


def three_metrics(labels, scores, recall=0.9, weights=None):
    return (
        interpolated_ppv(labels, scores, recall, weights),
        roc_auc_score(labels, scores, sample_weight=weights),
        average_precision_score(labels, scores, sample_weight=weights),
    )


def negatives_above_ties(labels, scores):
    """Scores in the same order, in which each negative stands just above the positives it tied."""
    return 2 * np.unique(scores, return_inverse=True)[1] + (np.asarray(labels) == 0)


def threshold_rule(labels, scores, recall=0.9, ratio=None):
    """PPV, false positive rate and false alarms per detection, by trying each threshold."""
    positives, negatives = scores[labels == 1], scores[labels == 0]
    for threshold in sorted(set(positives), reverse=True):
        hits, alarms = np.sum(positives >= threshold), np.sum(negatives >= threshold)
        if hits / len(positives) >= recall:
            weight = 1 if ratio is None else ratio * len(positives) / len(negatives)
            return hits / (hits + weight * alarms), alarms / len(negatives), alarms / hits
    raise AssertionError("the lowest threshold reaches every recall")


def official_draws(labels, iterations, seed, ratio=100):
    """The rows of each draw, made one at a time from numpy's global stream."""
    positives, negatives = np.flatnonzero(labels == 1), np.flatnonzero(labels == 0)
    np.random.seed(seed)
    for _ in range(iterations):
        drawn = np.random.choice(positives, size=max(1, int(len(negatives) / ratio)), replace=True)
        yield np.concatenate([negatives, drawn])


def thirteen_values(labels, scores, iterations=1000, seed=0, ratio=100, recall=0.9, draws=None):
    """The official figures, from a scikit-learn loop."""
    labels, scores = np.asarray(labels), np.asarray(scores)
    draws = official_draws(labels, iterations, seed, ratio) if draws is None else draws
    table = np.array([three_metrics(labels[rows], scores[rows], recall) for rows in draws])
    values = {"Score": np.median(table[:, 0])}
    names = f"PPV@{round(recall * 100)}RECALL", "AUROC", "AUPRC"
    for name, column, full in zip(
        names, table.T, three_metrics(labels, scores, recall), strict=True
    ):
        values[name] = np.median(column)
        values[f"{name} 95% CI Lower Bound"] = np.percentile(column, 2.5)
        values[f"{name} 95% CI Upper Bound"] = np.percentile(column, 97.5)
        values[f"{name} Full Dataset"] = full
    return values
