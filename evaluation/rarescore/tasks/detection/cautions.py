"""Warnings about a valid submission. They hold no name and no figure that depends on a label."""

from collections.abc import Mapping

import numpy as np

from rarescore.arrays import Floats
from rarescore.display import counted
from rarescore.tasks.detection.settings import DetectionSettings

FEW_POSITIVES = 20
_REVERSED_AUROC = 0.4
_TIE_GAIN = 1.01
_SATURATED_SHARE = 0.05


def about_draws(size: int, settings: DetectionSettings) -> list[str]:
    """Weak points of the protocol at this many positives per draw."""
    found = []
    if size < FEW_POSITIVES:
        found.append(
            f"A draw holds only {counted(size, 'positive')} (under {FEW_POSITIVES}), so single "
            "cases move the score a lot."
        )
    needed = round(settings.recall * size)
    fixed_size = settings.resample == "image"
    if fixed_size and settings.ppv_rule == "interpolated" and needed / size == settings.recall:
        found.append(
            f"{settings.recall:g} x {counted(size, 'positive')} per draw is a whole number, so "
            "the interpolated rule takes the lowest precision at that recall and understates "
            "the PPV. operating_point has the PPV under the threshold rule."
        )
    return found


def lifted_by_ties(interpolated: float, at_threshold: float) -> bool:
    """Whether the interpolated PPV is so far above the threshold rule's that ties are the cause."""
    return interpolated > _TIE_GAIN * at_threshold


def about_metrics(interpolated: float, at_threshold: float, auroc: float) -> list[str]:
    """Signs that the scores are tied or upside down."""
    found = []
    if lifted_by_ties(interpolated, at_threshold):
        found.append(
            "Tied scores lift the interpolated PPV more than 1% above what any threshold "
            "achieves. operating_point has the PPV under the threshold rule."
        )
    if auroc < _REVERSED_AUROC:
        found.append(
            f"The AUROC is below {_REVERSED_AUROC}, so the scores may be reversed. A higher "
            "score must mean more likely positive."
        )
    return found


def off_scale(parts: Mapping[str, Floats]) -> list[str]:
    """The parts on the less common scale, where some hold probabilities and some clearly not."""
    inside, outside = [], []
    for name, scores in parts.items():
        if not len(scores):
            continue
        low, high = scores.min(), scores.max()
        if low >= 0 and high <= 1:
            inside.append((name, len(scores)))
        elif low < -0.5 or high > 2:
            outside.append(name)
    if len(inside) >= len(outside):
        return outside
    # A few logits may all fall within 0 to 1 by chance; a long stack of them will not.
    return [name for name, frames in inside if frames >= 20]


def about_scales(parts: Mapping[str, Floats]) -> list[str]:
    """A warning when stacks seem to be on different scales."""
    odd = off_scale(parts)
    if not odd:
        return []
    return [
        f"The scale of the scores differs in {len(odd):,} of {len(parts):,} stacks: some lie "
        "within 0 to 1 and others look like logits. Scores are pooled as they are, so write "
        "all stacks on one scale."
    ]


def about_values(scores: Floats) -> list[str]:
    """Constant, binary or saturated scores, which can be seen without labels."""
    values, counts = np.unique(scores, return_counts=True)
    if len(scores) < 2:
        return []
    if len(values) == 1:
        return ["The scores are constant, so they rank nothing. Write the model's own output."]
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
