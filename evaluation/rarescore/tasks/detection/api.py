"""The PPV with no draws, as a function and as a scorer for scikit-learn."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rarescore.metrics.kinds import ppv_at_threshold_rule
from rarescore.tasks.detection.arrays import as_positive, as_scores, in_order_of
from rarescore.tasks.detection.settings import DetectionSettings


def ppv_at_recall(
    labels: ArrayLike,
    scores: ArrayLike,
    recall: float = 0.9,
    ratio: float | None = 100,
    *,
    pos_label: object = None,
) -> float:
    """The positive predictive value at the highest threshold that reaches a recall.

    Parameters
    ----------
    labels, scores : array-like
        As for `score`.
    recall : float, default 0.9
        The share of the positives that must be found.
    ratio : float or None, default 100
        The negatives weigh this many times the positives. With None, they count as they are.
    pos_label : optional
        The positive class. It is needed unless the labels are 0 and 1, booleans or the like.

    Returns
    -------
    float

    Examples
    --------
    >>> import rarescore
    >>> labels, scores = ["benign", "benign", "malignant"], [0.1, 0.8, 0.6]
    >>> rarescore.ppv_at_recall(labels, scores, ratio=None, pos_label="malignant")
    0.5
    """
    DetectionSettings().override({"recall": recall, "ratio": ratio})
    positive = as_positive(labels, pos_label)
    metric = ppv_at_threshold_rule(recall, ratio)
    scores = in_order_of(labels, None, scores, "scores")
    return metric.on_full_set(positive, as_scores(scores, len(positive)))


def ppv_scorer(
    recall: float = 0.9, ratio: float | None = 100, *, pos_label: object = None
) -> Callable[..., float]:
    """`ppv_at_recall` as a scorer for `cross_val_score` and `GridSearchCV`.

    Parameters
    ----------
    recall, ratio, pos_label
        As for `ppv_at_recall`.

    Returns
    -------
    callable
        It raises a `LabelsError` if the labels need a `pos_label`. scikit-learn turns a scorer's
        error into a warning and NaN, unless it is given ``error_score="raise"``.

    Examples
    --------
    >>> import rarescore
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.model_selection import cross_val_score
    >>> features, labels = [[0], [1], [8], [9]] * 2, [1, 1, 2, 2] * 2
    >>> scorer = rarescore.ppv_scorer(pos_label=2)
    >>> cross_val_score(LogisticRegression(), features, labels, cv=2, scoring=scorer).tolist()
    [1.0, 1.0]
    """
    DetectionSettings().override({"recall": recall, "ratio": ratio})
    return _Scorer(recall, ratio, pos_label)


@dataclass(frozen=True, repr=False)
class _Scorer:
    """Unlike `make_scorer`, this finds the positive class by name, whichever way it sorts."""

    recall: float
    ratio: float | None
    pos_label: object

    def __call__(self, estimator: Any, features: Any, labels: ArrayLike) -> float:
        positive = as_positive(labels, self.pos_label)
        # A decision function is preferred, since probabilities saturate into ties.
        method = getattr(estimator, "decision_function", None) or estimator.predict_proba
        scores = np.asarray(method(features))
        if hasattr(estimator, "classes_"):
            place = int(np.argmax(as_positive(estimator.classes_, self.pos_label)))
            scores = scores[:, place] if scores.ndim == 2 else scores * (1 if place else -1)
        return ppv_at_recall(positive, scores, self.recall, self.ratio)

    def __repr__(self) -> str:
        named = "" if self.pos_label is None else f", pos_label={self.pos_label!r}"
        return f"ppv_scorer(recall={self.recall}, ratio={self.ratio}{named})"
