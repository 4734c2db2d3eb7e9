"""Fitting a recalibration to the target prevalence."""

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from rarescore.arrays import Bools, Floats
from rarescore.calibration.measures import are_probabilities, target_weights
from rarescore.calibration.model import Calibration, Method, Scale, as_logits, saturated_logits
from rarescore.errors import SubmissionError
from rarescore.remarks import Remarks
from rarescore.tasks.detection.metrics import kernel
from rarescore.tasks.detection.settings import DetectionSettings


def fit(
    positive: Bools,
    scores: Floats,
    settings: DetectionSettings,
    name: str,
    remarks: Remarks,
    *,
    method: Method = "platt",
    scale: Scale | None = None,
    source_prevalence: float | None = None,
) -> Calibration:
    """The fit, with the threshold that reaches the recall on these cases."""
    scale = scale or ("probability" if are_probabilities(scores) else "logit")
    if scale == "probability" and not are_probabilities(scores):
        raise SubmissionError(f"{name}: some scores are outside 0 to 1. Use --scale logit.")
    if scores.min() == scores.max():
        raise SubmissionError(
            f"{name}: the scores are constant, so there is nothing to fit. Give the model's own "
            "output."
        )
    ends = saturated_logits(scores) if scale == "probability" else None
    logits = as_logits(scores, *ends) if ends else scores
    if np.abs(logits).max() > 1e100:
        raise SubmissionError(f"{name}: the scores are too large to fit. Scale them down.")
    if method == "prior-shift":
        source = source_prevalence or positive.mean()
        slope, intercept = 1.0, -np.log(settings.ratio * source / (1 - source))
    else:
        slope, intercept = _regress(positive, logits, settings.ratio, method == "platt", remarks)
    auroc = kernel.measure_full_set(positive, scores, settings.recall).auroc.item()
    if slope <= 0 or auroc < 0.5:
        remedy = (
            "Use --method platt."
            if auroc > 0.5 and method == "temperature"
            else "Check that a higher score means more likely positive."
        )
        raise SubmissionError(
            f"{name}: the best fit would reverse the order of the scores (AUROC {auroc:.3f}), so "
            f"none is saved. {remedy}"
        )
    raw = kernel.threshold_at_recall(
        kernel.rank_levels(scores[positive], scores[~positive]), settings.recall
    )
    threshold = slope * logits[np.argmax(scores == raw)] + intercept
    return Calibration(
        format_version=1,
        kind="calibration",
        method=method,
        input_scale=scale,
        slope=slope,
        intercept=intercept,
        zero_logit=ends[0] if ends else None,
        one_logit=ends[1] if ends else None,
        ratio=settings.ratio,
        recall=settings.recall,
        threshold=expit(threshold),
        threshold_logit=threshold,
        threshold_score=raw,
    )


def _regress(
    positive: Bools, logits: Floats, ratio: float, shifted: bool, remarks: Remarks
) -> tuple[float, float]:
    """Unpenalised logistic regression, with the classes weighted to the ratio."""
    target = positive.astype(float)
    lowest, highest = logits[positive].min(), logits[~positive].max()
    if lowest >= highest if shifted else lowest >= 0 >= highest:
        remarks.note(
            "The scores separate the classes, so the best slope would be infinite. The fit uses "
            "Platt's smoothed targets."
        )
        target = np.where(positive, 1 - 1 / (positive.sum() + 2), 1 / ((~positive).sum() + 2))
    centre = logits.mean() if shifted else 0.0
    spread = np.sqrt(np.mean((logits - centre) ** 2))
    weights = target_weights(positive, ratio) * len(logits)
    # Each case comes once as a negative and once as a positive, weighted by its target.
    model = LogisticRegression(C=np.inf, fit_intercept=shifted, tol=1e-10, max_iter=10_000).fit(
        np.tile((logits - centre) / spread, 2)[:, None],
        np.repeat([0, 1], len(logits)),
        sample_weight=np.concatenate([weights * (1 - target), weights * target]),
    )
    slope = model.coef_.item() / spread
    return slope, model.intercept_.item() - slope * centre
