"""Fitting a recalibration to the target prevalence."""

import numpy as np
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from rarescore.arrays import Bools, Floats
from rarescore.calibration.measures import are_probabilities
from rarescore.calibration.model import Calibration, Method, Scale, as_logits, saturated_logits
from rarescore.calibration.regression import regress, smoothed_targets
from rarescore.errors import SubmissionError
from rarescore.remarks import Remarks

_DIRECTION = "Check that a higher score means more likely positive."


def read_logits(
    scores: Floats, scale: Scale | None, name: str
) -> tuple[Floats, tuple[float, float] | None]:
    """The scores as logits and, if they were probabilities, what an exact 0 and 1 count as."""
    if scale == "probability" and not are_probabilities(scores):
        raise SubmissionError(f"{name}: some scores are outside 0 to 1. Use --scale logit.")
    if scores.min() == scores.max():
        raise SubmissionError(
            f"{name}: the scores are constant, so there is nothing to fit. Give the model's own "
            "output."
        )
    ends = saturated_logits(scores) if scale != "logit" and are_probabilities(scores) else None
    logits = as_logits(scores, *ends) if ends else scores
    if np.abs(logits).max() > 1e100:
        raise SubmissionError(f"{name}: the scores are too large to fit. Scale them down.")
    return logits, ends


def require_direction(positive: Bools, scores: Floats, name: str) -> float:
    """The AUROC, unless it says that the scores run the wrong way."""
    if (auroc := float(roc_auc_score(positive, scores))) < 0.5:
        raise _reversal(name, auroc, _DIRECTION)
    return auroc


def fit(
    positive: Bools,
    scores: Floats,
    name: str,
    remarks: Remarks,
    *,
    ratio: float,
    recall: float,
    method: Method = "platt",
    scale: Scale | None = None,
    source_prevalence: float | None = None,
) -> Calibration:
    """The fit, with the threshold that reaches the recall on these cases."""
    logits, ends = read_logits(scores, scale, name)
    auroc = require_direction(positive, scores, name)
    if method == "prior-shift":
        source = source_prevalence or positive.mean()
        slope, intercept = 1.0, -np.log(ratio * source / (1 - source))
    else:
        shifted, targets = method == "platt", positive.astype(float)
        lowest, highest = logits[positive].min(), logits[~positive].max()
        if lowest >= highest if shifted else lowest >= 0 >= highest:
            remarks.note(
                "The scores separate the classes, so the best slope would be infinite. The fit "
                "uses Platt's smoothed targets."
            )
            targets = smoothed_targets(positive)
        slope, intercept = regress(targets, logits, ratio, shifted=shifted)
    if slope <= 0:
        remedy = "Use --method platt." if method == "temperature" else _DIRECTION
        raise _reversal(name, auroc, remedy)
    falling = np.flatnonzero(positive)[np.argsort(-scores[positive])]
    last = falling[np.argmax(np.arange(1, len(falling) + 1) / len(falling) >= recall)]
    threshold = slope * logits[last] + intercept
    return Calibration(
        format_version=1,
        kind="calibration",
        method=method,
        input_scale="probability" if ends else "logit",
        slope=slope,
        intercept=intercept,
        zero_logit=ends[0] if ends else None,
        one_logit=ends[1] if ends else None,
        ratio=ratio,
        recall=recall,
        threshold=expit(threshold),
        threshold_logit=threshold,
        threshold_score=scores[last],
    )


def _reversal(name: str, auroc: float, remedy: str) -> SubmissionError:
    return SubmissionError(
        f"{name}: the best fit would reverse the order of the scores (AUROC {auroc:.3f}), so "
        f"none is saved. {remedy}"
    )
