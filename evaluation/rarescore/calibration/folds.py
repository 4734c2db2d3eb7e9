"""Bringing the scores of several cross-validation folds to one scale."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rarescore.arrays import Bools, Floats, Ints
from rarescore.calibration.cross_fitting import cross_fit
from rarescore.calibration.fitting import require_direction
from rarescore.calibration.regression import fit_small_set
from rarescore.display import printable, quoted
from rarescore.messages import LabelsError


@dataclass(frozen=True)
class Folds:
    """The column that divides the cases into folds."""

    column: str
    members: Mapping[str, Bools]
    """Each fold's name, and which cases are in that fold."""


@dataclass(frozen=True)
class FoldFit:
    """The fit on all of one fold's cases, to use on new cases from that fold's model."""

    cases: int
    slope: float
    intercept: float


@dataclass(frozen=True)
class RecalibratedFolds:
    """A new logit for each case, from a fit that did not see its patient; and each fold's fit."""

    logits: Floats
    fits: Mapping[str, FoldFit]


def recalibrate_folds(
    positive: Bools, logits: Floats, patients: Ints, folds: Folds, *, ratio: float, name: str
) -> RecalibratedFolds:
    """Platt scaling within each fold, on an inner split. `name` is that of the scores' file."""
    calibrated, standardised = np.empty_like(logits), np.empty_like(logits)
    fits = {}
    for fold, rows in folds.members.items():
        fold_logits = logits[rows]
        cross_fitted = cross_fit(positive[rows], fold_logits, patients[rows], ratio)
        if cross_fitted is None:
            raise LabelsError(
                f"{name}: {printable(folds.column)} {quoted(fold)} has too few cases for an inner "
                "split. Each needs two patients of each class; or leave out --by."
            )
        calibrated[rows] = cross_fitted
        standardised[rows] = (fold_logits - fold_logits.mean()) / (fold_logits.std() or 1)
        whole = fit_small_set(positive[rows], fold_logits, ratio)
        fits[fold] = FoldFit(cases=len(fold_logits), slope=whole.slope, intercept=whole.intercept)
    # The folds' offsets could hide the direction of the raw logits, or mimic a wrong one.
    require_direction(positive, standardised, name)
    return RecalibratedFolds(logits=calibrated, fits=fits)
