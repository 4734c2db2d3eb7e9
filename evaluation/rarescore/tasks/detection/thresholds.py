"""The thresholds that were fixed beforehand, and a submission's outputs as they meet those."""

import math
from dataclasses import replace

import numpy as np

from rarescore.arrays import Floats
from rarescore.display import threshold_text
from rarescore.files.columns import parse_numbers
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


def fit_for_thresholds(
    submission: CaseScores, settings: DetectionSettings, name: str
) -> CaseScores:
    """The whole submission as decisions or as scores on the thresholds' scale, or a refusal."""
    outputs = {
        output: _numbered_classes_as_decisions(output, values, settings, name)
        for output, values in submission.outputs.items()
    }
    submission = replace(submission, outputs=outputs)
    _require_scale(submission, settings, name)
    return submission


def _numbered_classes_as_decisions(
    output: Output, values: Floats, settings: DetectionSettings, name: str
) -> Floats:
    """1 and 0 for an output that holds only the two classes' names, where those are numbers.

    A reader of single jobs cannot tell a class such as 4 from a score, but the whole output can.
    The names are the output's own, so on the platform no hidden one plays a part.
    """
    positives, negatives = parse_numbers(output.positives), parse_numbers(output.negatives or ())
    if output.values != "scores or decisions" or len(positives) != 1 or np.isnan(positives[0]):
        return values
    is_positive = values == positives[0]
    others = np.unique(values[~is_positive])
    if len(others) > 1 or np.isin(values, (0, 1)).all():
        return values
    if len(negatives) == 1 and np.isin(others, negatives).all():
        return np.where(is_positive, 1.0, 0.0)
    could_be_a_class = output.negatives is None and not (others % 1).any()
    thresholds = thresholds_of(output, settings)
    if could_be_a_class and any(((values >= each) != is_positive).any() for each in thresholds):
        raise InputError(
            f"{name}: the values could be scores, or the names of classes. Write decisions as true "
            "and false.",
            remedy="Or list each negative class with --negatives.",
        )
    return values


def _require_scale(submission: CaseScores, settings: DetectionSettings, name: str) -> None:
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
                remedy="If another column is on it, choose that with --score-column. If the "
                f"threshold is on these scores' scale, give --threshold-scale {scale}.",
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
