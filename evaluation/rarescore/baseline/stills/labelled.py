"""Labelled images with their folds: what `train` and `finetune` both start from."""

from dataclasses import dataclass

import numpy as np

from rarescore.arrays import Bools, Floats
from rarescore.baseline.stills.folds import Folds, Split
from rarescore.baseline.stills.out_of_fold import OutOfFold
from rarescore.baseline.stills.pooling import Affine
from rarescore.calibration.regression import fit_small_set


@dataclass(frozen=True)
class Labelled:
    """The images in the order of their labels, and the target that models are held to."""

    ids: list[str]
    positive: Bools
    folds: Folds
    known: dict[str, list[str]]
    """The patient and the centre, if the labels give them."""
    ratio: float
    recall: float

    def recalibration(self, split: Split, logits: Floats) -> Affine:
        """From a model's logits on its inner split. Without one, only the prior is shifted."""
        if not len(split.validation):
            return Affine(slope=1, intercept=-np.log(self.ratio))
        slope, intercept = fit_small_set(self.positive[split.validation], logits, self.ratio)
        return Affine(slope=slope, intercept=intercept)

    def out_of_fold(self, logits: Floats) -> OutOfFold:
        """The stored form of recalibrated logits, as a fold's models by images."""
        folds = self.folds
        columns = {"fold": [folds.names[number] for number in folds.fold], **self.known}
        return OutOfFold(
            format_version=1,
            ids=self.ids,
            positive=self.positive.tolist(),
            columns=columns | {"group": [f"g{number}" for number in folds.group]},
            logits=logits.tolist(),
        )
