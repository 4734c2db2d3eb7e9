"""Warnings about a valid submission's scores. They are public, so they hold no name."""

import numpy as np

from rarescore.arrays import Floats
from rarescore.display import threshold_text
from rarescore.metrics.kinds import AUROC, auroc
from rarescore.metrics.metric import Metric
from rarescore.metrics.samples import BinaryCases
from rarescore.scoring.estimates import Figures
from rarescore.tasks.detection.matching import Answered
from rarescore.tasks.detection.settings import DetectionSettings

_REVERSED_AUROC = 0.4
_TIE_GAIN = 1.01
_SATURATED_SHARE = 0.05
_CONSTANT = "The scores are constant, so they rank nothing. Write the model's own output."


def about_ties(metric: Metric, cases: BinaryCases) -> list[str]:
    """A warning when RARE25's official rule, which was asked for, pays for tied scores."""
    if metric.arguments.get("rule") != "official":
        return []
    unpaid = metric.with_arguments(rule="interpolated").on_cases(cases)
    if metric.on_cases(cases) <= _TIE_GAIN * unpaid:
        return []
    return [
        "Tied scores lift the PPV by more than 1% under the official rule, to a value that no "
        "threshold achieves. The interpolated rule pays nothing for ties."
    ]


def about_constant(answered: Answered) -> list[str]:
    """A warning on the ranked scores. It looks at every row, so it tells of no ignored case."""
    output = answered.settings.outputs[0]
    scores = answered.outputs[output]
    return [_CONSTANT] if output.values == "scores" and scores.min() == scores.max() else []


def about_direction(figures: Figures, cases: BinaryCases, settings: DetectionSettings) -> list[str]:
    """A warning when the scores of the ranked metric's `cases` seem to be upside down."""
    metrics = settings.reported
    if metrics[0].first_target.grades:
        return []
    already_measured = [
        figures.estimates[metric.name].full
        for metric in metrics
        if metric.kind is AUROC
        and metric.name in figures.estimates
        and len(metric.targets) == 1
        and metric.targets == metrics[0].targets
    ]
    if (already_measured[0] if already_measured else auroc().on_cases(cases)) >= _REVERSED_AUROC:
        return []
    return [
        f"The AUROC is below {_REVERSED_AUROC}, so the scores may be reversed. A higher score "
        "must mean more likely positive."
    ]


def about_unapplied_threshold(answered: Answered) -> list[str]:
    """A warning when 0 and 1 count as decisions, where a threshold would read them otherwise."""
    for metric in answered.settings.reported:
        threshold, strict = metric.arguments.get("threshold"), metric.arguments.get("strict")
        if threshold is None or answered.decision_outputs.isdisjoint(metric.targets.values()):
            continue
        if not (0 <= threshold < 1 if strict else 0 < threshold <= 1):
            return [
                "The submission holds only decisions, or only 0 and 1. It is taken as it is, with "
                f"1 as an alarm, and the threshold of {threshold_text(threshold)} is not applied."
            ]
    return []


def about_values(scores: Floats) -> list[str]:
    """Constant, binary or saturated scores, which can be seen without labels."""
    values, counts = np.unique(scores, return_counts=True)
    if len(scores) < 2:
        return []
    if len(values) == 1:
        return [_CONSTANT]
    if len(values) == 2 and len(scores) > 2:
        return [
            "The scores are binary: they take only two values. Write probabilities or logits, "
            "not decisions."
        ]
    return [
        f"The scores are saturated: {counts[end]:,} of {len(scores):,} are tied at the {side} "
        f"value, {values[end]:g}. Write logits, in float32 or better."
        for end, side, share in ((0, "lowest", _SATURATED_SHARE), (-1, "highest", 0.005))
        if counts[end] >= max(3, share * len(scores))
    ]
