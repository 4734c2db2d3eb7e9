"""Each model's recalibration, and the pooling of several models. Pure array functions."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from rarescore_baseline.scorer import Checked, Floats

Pool = Literal["mean", "noisy-or"]


class Affine(Checked):
    """The map from a model's logit to the logit at the target prevalence."""

    slope: float = Field(gt=0)
    intercept: float

    def apply(self, logits: Floats) -> Floats:
        """The recalibrated logits."""
        return self.slope * logits + self.intercept


def pooled(logits: Floats, pool: Pool) -> Floats:
    """One probability for each image, from recalibrated logits as models by images.

    Noisy-OR is the chance that any model is right to raise the alarm, `1 - prod(1 - p)`. It is
    summed in logarithms, so that the smallest probabilities do not round into ties.
    """
    if pool == "mean":
        return np.asarray(np.exp(-np.logaddexp(0, -logits)).mean(axis=0))
    return np.asarray(-np.expm1(-np.logaddexp(0, logits).sum(axis=0)))


def pooled_by_fold(runs: Sequence[Floats], pool: Pool) -> Floats:
    """One probability for each new image, on the scale of the out-of-fold scores.

    Each run's recalibrated logits are folds by models by images. Out of fold, an image meets the
    models of one fold of each run. A new image gets that pool's mean over all choices of folds.

    The runs' folds are chosen independently. So under noisy-OR the mean of the product of
    `1 - p` over the runs is the product of each run's mean, and no choice has to be listed.
    """
    each = np.array([np.mean([pooled(fold, pool) for fold in run], axis=0) for run in runs])
    if pool == "mean":
        return np.asarray(np.average(each, axis=0, weights=[run.shape[1] for run in runs]))
    with np.errstate(divide="ignore"):  # a certain alarm has a logarithm of minus infinity
        return np.asarray(-np.expm1(np.log1p(-each).sum(axis=0)))
