"""A saved recalibration: applying it, fitting it, and fitting one within each fold.

`name` is always that of the scores' file, which a refusal names.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field
from scipy.special import expit, logit

from rarescore.arrays import Bools, Floats, Ints
from rarescore.calibration.regression import (
    LogitMap,
    cross_fit,
    fit_small_set,
    regress,
    smoothed_targets,
)
from rarescore.display import printable, quoted
from rarescore.files.stored import Stored
from rarescore.inputs.scales import Scale, are_probabilities
from rarescore.messages import LabelsError, Messages, SubmissionError
from rarescore.metrics.decisions import threshold_for_recall
from rarescore.metrics.kinds import auroc

Method = Literal["platt", "temperature", "prior-shift"]
_CHECK_DIRECTION = "Check that a higher score means more likely positive."
_PLURAL = {"probability": "probabilities", "logit": "logits"}
_LARGEST_LOGIT = 1e100  # its square must not overflow


class EndLogits(NamedTuple):
    """The logits that stand for a probability of exactly 0 or 1, which has none of its own."""

    zero: float
    one: float


def end_logits(probabilities: Floats) -> EndLogits:
    """One unit below the lowest logit of the other probabilities, and one above the highest."""
    inner = logit(probabilities[(probabilities > 0) & (probabilities < 1)])
    if not len(inner):
        return EndLogits(zero=-1.0, one=1.0)
    return EndLogits(zero=float(inner.min()) - 1, one=float(inner.max()) + 1)


def as_logits(probabilities: Floats, ends: EndLogits) -> Floats:
    """The logit of each probability, log(p / (1 - p)), with `ends` for exactly 0 and 1."""
    return np.where(
        probabilities == 0, ends.zero, np.where(probabilities == 1, ends.one, logit(probabilities))
    )


class Calibration(Stored):
    """The calibrated logit is `slope * logit + intercept`. The guide lists the keys."""

    kind: Literal["calibration"]
    method: Method
    input_scale: Scale
    slope: float = Field(gt=0)
    intercept: float
    zero_logit: float | None
    one_logit: float | None
    ratio: float
    recall: float
    threshold: float
    threshold_logit: float
    threshold_score: float

    @classmethod
    def open(cls, path: Path) -> Self:
        """Read a calibration file."""
        return cls.read(path, "rarescore calibrate")

    def require_scale(self, scale: Scale | None, name: str) -> None:
        """Refuse new scores that are known to be on another scale than those of the fit."""
        if scale and scale != self.input_scale:
            raise SubmissionError(
                f"{name}: the fit was made on {_PLURAL[self.input_scale]}, but these scores seem "
                f"to be {_PLURAL[scale]}. Give them on the same scale, or fit again. If they are "
                f"{_PLURAL[self.input_scale]}, add --scale {self.input_scale}."
            )

    def apply(self, scores: Floats, name: str, messages: Messages) -> Floats:
        """The calibrated logit of each score. `name` is that of the scores' file, for messages."""
        if self.input_scale == "logit":
            return self.slope * scores + self.intercept
        if not are_probabilities(scores):
            raise SubmissionError(
                f"{name}: the fit was made on probabilities, but these scores run from "
                f"{scores.min():g} to {scores.max():g}. Give them on the same scale, or fit again."
            )
        ends = self._ends_beyond(scores)
        for value, end in ((0, ends.zero), (1, ends.one)):
            if count := np.count_nonzero(scores == value):
                messages.note_on(
                    name,
                    f"{count:,} of the scores are exactly {value}, which has no logit. "
                    f"They count as {end:.3g}, beyond every other score, and stay tied.",
                )
        return self.slope * as_logits(scores, ends) + self.intercept

    def _ends_beyond(self, probabilities: Floats) -> EndLogits:
        """The fit's logits for 0 and 1, each moved further out if a new probability reaches it."""
        needed = end_logits(probabilities)
        has_inner = ((probabilities > 0) & (probabilities < 1)).any()
        zero, one = self.zero_logit, self.one_logit
        if zero is None or (has_inner and zero >= needed.zero + 1):
            zero = needed.zero
        if one is None or (has_inner and one <= needed.one - 1):
            one = needed.one
        return EndLogits(zero=zero, one=one)


@dataclass(frozen=True)
class InputLogits:
    """A model's scores as logits."""

    values: Floats
    ends: EndLogits | None
    """What exactly 0 and 1 count as, if the scores were probabilities."""

    @property
    def scale(self) -> Scale:
        """What the scores were."""
        return "probability" if self.ends else "logit"


def read_logits(scores: Floats, scale: Scale | None, name: str) -> InputLogits:
    """The scores as logits. Without `scale`, scores within 0 to 1 are probabilities."""
    if scale == "probability" and not are_probabilities(scores):
        raise SubmissionError(f"{name}: some scores are outside 0 to 1. Use --scale logit.")
    if scores.min() == scores.max():
        raise SubmissionError(
            f"{name}: the scores are constant, so there is nothing to fit. Give the model's own "
            "output."
        )
    if scale != "logit" and are_probabilities(scores):
        ends = end_logits(scores)
        return InputLogits(as_logits(scores, ends), ends)
    if np.abs(scores).max() > _LARGEST_LOGIT:
        raise SubmissionError(f"{name}: the scores are too large to fit. Scale them down.")
    return InputLogits(scores, ends=None)


def require_direction(positive: Bools, scores: Floats, name: str) -> None:
    """Refuse scores whose AUROC is under 0.5, since their best fit would reverse their order."""
    if auroc().on_full_set(positive, scores) < 0.5:
        raise _reversal(positive, scores, name, _CHECK_DIRECTION)


def fit(
    positive: Bools,
    scores: Floats,
    name: str,
    messages: Messages,
    *,
    ratio: float,
    recall: float,
    method: Method = "platt",
    scale: Scale | None = None,
    source_prevalence: float | None = None,
) -> Calibration:
    """The fit to `ratio` negatives per positive, with the threshold for `recall` on these cases."""
    logits = read_logits(scores, scale, name)
    require_direction(positive, scores, name)
    if method == "prior-shift":
        mapping = _prior_shift(source_prevalence or float(positive.mean()), ratio)
    else:
        mapping = _least_log_loss(positive, logits.values, ratio, method, messages)
    if mapping.slope <= 0:
        remedy = "Use --method platt." if method == "temperature" else _CHECK_DIRECTION
        raise _reversal(positive, scores, name, remedy)
    calibrated = mapping.slope * logits.values + mapping.intercept
    threshold_logit = threshold_for_recall(positive, calibrated, recall)
    return Calibration(
        format_version=1,
        kind="calibration",
        method=method,
        input_scale=logits.scale,
        slope=mapping.slope,
        intercept=mapping.intercept,
        zero_logit=logits.ends.zero if logits.ends else None,
        one_logit=logits.ends.one if logits.ends else None,
        ratio=ratio,
        recall=recall,
        threshold=expit(threshold_logit),
        threshold_logit=threshold_logit,
        threshold_score=threshold_for_recall(positive, scores, recall),
    )


def _prior_shift(source_prevalence: float, ratio: float) -> LogitMap:
    """Bayes' rule: the odds of the source prevalence give way to those of the target, 1 / ratio."""
    intercept = -np.log(ratio * source_prevalence / (1 - source_prevalence))
    return LogitMap(slope=1.0, intercept=intercept)


def _least_log_loss(
    positive: Bools, logits: Floats, ratio: float, method: Method, messages: Messages
) -> LogitMap:
    """Platt scaling fits a slope and an intercept, and temperature scaling only a slope."""
    has_intercept = method == "platt"
    lowest_positive, highest_negative = logits[positive].min(), logits[~positive].max()
    if has_intercept:
        are_separated = lowest_positive >= highest_negative
    else:
        are_separated = lowest_positive >= 0 >= highest_negative
    if are_separated:
        messages.note(
            "The scores separate the classes, so the best slope would be infinite. The fit "
            "uses Platt's smoothed targets."
        )
    targets = smoothed_targets(positive) if are_separated else positive.astype(float)
    return regress(targets, logits, ratio, shifted=has_intercept)


def _reversal(positive: Bools, scores: Floats, name: str, remedy: str) -> SubmissionError:
    return SubmissionError(
        f"{name}: the best fit would reverse the order of the scores (AUROC "
        f"{auroc().on_full_set(positive, scores):.3f}), so none is saved. {remedy}"
    )


@dataclass(frozen=True)
class FoldColumn:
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
    positive: Bools, logits: Floats, patients: Ints, folds: FoldColumn, *, ratio: float, name: str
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
