"""Fitting a recalibration to the target prevalence.

`name` is always that of the scores' file, which a refusal names.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from rarescore.arrays import Bools, Floats
from rarescore.calibration.measures import are_probabilities
from rarescore.calibration.model import Calibration, EndLogits, Method, Scale, as_logits, end_logits
from rarescore.calibration.regression import LogitMap, regress, smoothed_targets
from rarescore.messages import Messages, SubmissionError
from rarescore.metrics.decisions import threshold_for_recall
from rarescore.metrics.kinds import auroc

_CHECK_DIRECTION = "Check that a higher score means more likely positive."
_LARGEST_LOGIT = 1e100  # its square must not overflow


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
