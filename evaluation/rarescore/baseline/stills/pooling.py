"""Each model's recalibration, and the pooling of several models. Pure array functions."""

from typing import Literal

import numpy as np
from pydantic import Field

from rarescore.arrays import Floats
from rarescore.files.stored import Checked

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
