"""Labelled images with their folds: what `train` and `finetune` both start from."""

from dataclasses import dataclass

import numpy as np

from rarescore_baseline.scorer import Bools, Floats, Ints, Pixels, fit_small_set
from rarescore_baseline.stills.folds import Folds
from rarescore_baseline.stills.out_of_fold import OutOfFold
from rarescore_baseline.stills.pooling import Affine


@dataclass(frozen=True)
class Labelled:
    """The images in the order of their labels, and the target that models are held to."""

    ids: list[str]
    positive: Bools
    folds: Folds
    known: dict[str, list[str]]
    """The patient and the centre, if the labels give them."""
    thumbnails: Pixels | None
    ratio: float
    recall: float

    @property
    def scored(self) -> Ints:
        """The rows that some fold holds out: all, unless there is an explicit validation set."""
        return np.flatnonzero(self.folds.fold >= 0)

    def recalibration(self, rows: Ints, logits: Floats) -> Affine:
        """The fit to logits of rows that were not trained on. With none, the prior is shifted."""
        if not len(rows):
            return Affine(slope=1, intercept=-np.log(self.ratio))
        slope, intercept = fit_small_set(self.positive[rows], logits, self.ratio)
        return Affine(slope=slope, intercept=intercept)

    def out_of_fold(self, logits: Floats) -> OutOfFold:
        """The stored form of recalibrated logits, which are a fold's models by all images."""
        folds, rows = self.folds, self.scored
        columns = {
            "fold": [folds.names[number] for number in folds.fold],
            **self.known,
            "group": [f"g{number}" for number in folds.group],
        }
        return OutOfFold(
            format_version=2,
            ids=[self.ids[row] for row in rows],
            positive=self.positive[rows].tolist(),
            columns={name: [cells[row] for row in rows] for name, cells in columns.items()},
            logits=logits[:, rows].tolist(),
            on_validation_set=len(folds.names) == 1,
        )
