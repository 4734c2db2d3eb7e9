"""The thresholds that were fixed beforehand, and whether a submission is on their scale."""

import math

import numpy as np

from rarescore.display import threshold_text
from rarescore.inputs.outputs import CaseScores, Output
from rarescore.inputs.scales import scale_of
from rarescore.messages import InputError
from rarescore.tasks.detection.settings import DetectionSettings

_IN_WORDS = {"probability": "probabilities", "logit": "logits or other scores outside 0 to 1"}


def thresholds_of(output: Output, settings: DetectionSettings) -> list[float]:
    """Those that the settings or the metrics apply to an output."""
    metrics = [metric for metric in settings.plan.metrics if output in metric.targets.values()]
    given = (metric.arguments.get("threshold", settings.threshold) for metric in metrics)
    return [threshold for threshold in dict.fromkeys(given) if threshold is not None]


def require_scale_of_thresholds(
    submission: CaseScores, settings: DetectionSettings, name: str
) -> None:
    """Refuse scores on another scale than `threshold_scale`.

    Without that setting, refuse a threshold that may be a probability for a column of logits.
    """
    for output, scores in submission.outputs.items():
        thresholds = thresholds_of(output, settings)
        if not thresholds or (output.takes_decisions and np.isin(scores, (0, 1)).all()):
            continue
        named, stated = submission.named_scales.get(output), settings.threshold_scale
        scale = scale_of(scores, named)
        if stated and scale and scale != stated:
            raise InputError(
                f"{name}: the threshold is for {_IN_WORDS[stated]}, but these are "
                f"{_IN_WORDS[scale]}. Write the scores on the threshold's scale.",
                remedy="If another column is on it, choose that with --score-column. If these "
                "scores are, give the number alone with --threshold.",
            )
        doubtful = [threshold for threshold in thresholds if 0 < threshold < 1]
        if doubtful and not stated and named == scale == "logit":
            as_logit = math.log(doubtful[0] / (1 - doubtful[0]))
            raise InputError(
                f"{name}: the scores are logits, but the threshold {threshold_text(doubtful[0])} "
                "may be meant as a probability. Write probabilities.",
                remedy=f"Or give its logit, with --threshold={threshold_text(as_logit)} "
                "--threshold-scale logit. If it is a logit already, add the second flag alone.",
            )
