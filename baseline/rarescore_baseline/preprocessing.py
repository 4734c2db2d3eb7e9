"""From RGB values within 0 to 1 to the numbers that a model was trained on."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from rarescore_baseline.scorer import Size

_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_COLOURS = (0, 0, 0), (255, 255, 255), (255, 102, 0)


class Normalisation(NamedTuple):
    """`(value - mean) / std` for each channel, after turning RGB to BGR if `reverse` is set."""

    mean: Sequence[float]
    std: Sequence[float]
    reverse: bool = False

    def apply(self, colours: Any) -> Any:
        """The model's input for rows of RGB."""
        return (colours[..., :: -1 if self.reverse else 1] - np.array(self.mean)) / self.std

    def equals(self, other: "Normalisation") -> bool:
        """Whether the two give the same input."""
        colours = np.array(_COLOURS) / 255
        return np.allclose(self.apply(colours), other.apply(colours), atol=1e-4)


def stated_normalisation(stated: Mapping[str, Any]) -> Normalisation:
    """The mean and deviation of a preprocessor_config.json, or else ImageNet's."""
    if not stated.get("do_normalize", True):
        return Normalisation([0.0], [1.0])
    return Normalisation(
        stated.get("image_mean", _IMAGENET[0]), stated.get("image_std", _IMAGENET[1])
    )


def stated_size(stated: Mapping[str, Any], config: Any) -> Size:
    """The size that a preprocessor_config.json ends up with, or else the model's."""
    crop = stated.get("crop_size") if stated.get("do_center_crop", True) else None
    size = crop or stated.get("size") or getattr(config, "image_size", 224)
    if isinstance(size, dict):
        size = size.get("shortest_edge") or (size["height"], size["width"])
    height, width = (size, size) if isinstance(size, int) else size
    return width, height


def measured_normalisation(processor: Any) -> Normalisation:
    """What an image processor does to plain colours, whatever its settings for that are called."""

    def middle(colour: tuple[int, int, int]) -> Any:
        values = np.array(processor(Image.new("RGB", (64, 64), colour))["pixel_values"], float)
        values = values.reshape(3, *values.shape[-2:])
        return values[:, values.shape[1] // 2, values.shape[2] // 2]

    black, white, orange = map(middle, _COLOURS)
    std = 1 / (white - black)
    for reverse in (False, True):
        found = Normalisation((-black * std).tolist(), std.tolist(), reverse)
        if np.allclose(found.apply(np.array(_COLOURS[2]) / 255), orange, atol=1e-4):
            return found
    raise ValueError("its image processor does more than scale each channel")
