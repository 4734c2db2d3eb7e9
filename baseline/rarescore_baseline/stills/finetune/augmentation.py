"""The augmentation presets, on a whole batch at once and on its device.

Every image gets its own draw. All changes of shape make one sampling grid, all changes of colour
one matrix, and all filters one kernel, so a batch is passed over three times at most.
"""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from rarescore_baseline.stills.finetune.recipe import Preset


@dataclass(frozen=True)
class Chances:
    """How often each change is made, beside the crop and the two flips."""

    rotation: float = 0
    jitter: float = 0
    affine: float = 0
    jigsaw: float = 0
    optical: float = 0
    elastic: float = 0
    colour_shift: float = 0
    blur: float = 0
    relief: float = 0
    """Embossing or sharpening."""


_BASE = Chances(rotation=0.8, jitter=0.8)
PRESETS: dict[Preset, Chances | None] = {
    "none": None,
    "light": Chances(),
    "base": _BASE,
    "preset-1": replace(_BASE, jigsaw=0.2, blur=0.3, colour_shift=0.3, optical=0.3),
    "preset-2": replace(_BASE, affine=0.5, relief=0.3, elastic=0.3),
    "preset-3": replace(_BASE, affine=0.5, blur=0.3, relief=0.3, optical=0.3),
    "preset-4": replace(_BASE, affine=0.5, colour_shift=0.3, optical=0.3),
}
_TO_YIQ = [[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]]
_SHARPEN, _EMBOSS = [[0, -1, 0], [-1, 4, -1], [0, -1, 0]], [[-1, -1, 0], [-1, 0, 1], [0, 1, 1]]


class Augmentation(nn.Module):
    """Takes and gives RGB within 0 to 1, as images by channels by rows by columns."""

    to_yiq: Tensor
    to_rgb: Tensor
    reliefs: Tensor

    def __init__(self, chances: Chances | None) -> None:
        super().__init__()
        self.chances = chances
        self.register_buffer("to_yiq", torch.tensor(_TO_YIQ))
        self.register_buffer("to_rgb", self.to_yiq.inverse())
        self.register_buffer("reliefs", functional.pad(torch.tensor([_SHARPEN, _EMBOSS]), [1] * 4))

    def forward(self, images: Tensor) -> Tensor:
        """A changed copy. Nothing in here waits for the device."""
        if (chances := self.chances) is None:
            return images
        grid = self._grid(images, chances)
        images = functional.grid_sample(images, grid, "bilinear", "reflection", False)
        if chances.jitter or chances.colour_shift:
            images = self._recolour(images, chances)
        if chances.blur or chances.relief:
            images = self._filter(images, chances)
        return images.clamp_(0, 1)

    def _draw(self, count: int, chance: float, *reaches: float) -> list[Tensor]:
        """For each reach, a value within ± that for each image; all 0 where the change is not."""
        values = torch.rand(len(reaches) + 1, count, device=self.to_yiq.device)
        spread = (2 * values[1:] - 1) * (values[0] < chance)
        return [each * reach for each, reach in zip(spread, reaches, strict=True)]

    def _grid(self, images: Tensor, chances: Chances) -> Tensor:
        """Where each pixel comes from, with the image spanning -1 to 1."""
        (count, _, height, width), device = images.shape, images.device
        across, down = ((torch.arange(n, device=device) * 2 + 1) / n - 1 for n in (width, height))
        points = torch.stack(torch.meshgrid(across, down, indexing="xy")).reshape(1, 2, -1)
        if chances.jigsaw:
            column, row = ((points[0] + 1) * 1.5).long()
            order = torch.rand(count, 9, device=device).argsort()
            moves = torch.stack([order % 3, order // 3], dim=1)[:, :, 3 * row + column]
            chosen = torch.rand(count, 1, 1, device=device) < chances.jigsaw
            points = points + chosen * (moves - torch.stack([column, row])) * (2 / 3)
        if chances.optical:
            (barrel,) = self._draw(count, chances.optical, 0.1)
            points = points * (1 + barrel[:, None, None] * points.square().sum(1, keepdim=True))
        if chances.elastic:
            knots = torch.randn(count, 2, 6, 6, device=device)
            knots *= self._draw(count, chances.elastic, 0.04)[0][:, None, None, None]
            field = functional.interpolate(knots, (height, width), mode="bilinear")
            points = points + field.flatten(2)

        area, left, top, flip_x, flip_y = self._draw(count, 1, 0.1, 1, 1, 1, 1)
        (angle,) = self._draw(count, chances.rotation, math.radians(15))
        zoom, x, y, shear = self._draw(count, chances.affine, 0.1, 0.2, 0.2, math.radians(5))
        side = (0.9 + area).sqrt()
        scale_x, scale_y = (torch.copysign(side / (1 + zoom), flip) for flip in (flip_x, flip_y))
        matrix = torch.stack(
            [
                *(scale_x * angle.cos(), -scale_y * (angle + shear).sin()),
                *(scale_x * angle.sin(), scale_y * (angle + shear).cos()),
            ],
            dim=1,
        ).reshape(count, 2, 2)
        shift = torch.stack([x + left * (1 - side), y + top * (1 - side)], dim=1)[..., None]
        moved = torch.baddbmm(shift, matrix, points.expand(count, 2, -1))
        return moved.transpose(1, 2).reshape(count, height, width, 2)

    def _recolour(self, images: Tensor, chances: Chances) -> Tensor:
        """Saturation and hue are a scaling and a turn of YIQ's colour plane."""
        count, pixels = len(images), images.flatten(2)
        jitter = self._draw(count, chances.jitter, 0.2, 0.2, 0.2, 0.1 * math.tau)
        brightness, contrast, saturation = ((1 + each)[:, None, None] for each in jitter[:3])
        cos, sin = (saturation.flatten() * each for each in (jitter[3].cos(), jitter[3].sin()))
        zero = torch.zeros_like(cos)
        turn = torch.stack([zero + 1, zero, zero, zero, cos, -sin, zero, sin, cos], dim=1)
        matrix = brightness * contrast * (self.to_rgb @ turn.reshape(count, 3, 3) @ self.to_yiq)
        grey = self.to_yiq[:1] @ pixels.mean(dim=2, keepdim=True)
        shift = torch.stack(self._draw(count, chances.colour_shift, 0.08, 0.08, 0.08), dim=1)
        offset = brightness * (1 - contrast) * grey + shift[..., None]
        return torch.baddbmm(offset, matrix, pixels).reshape(images.shape)

    def _filter(self, images: Tensor, chances: Chances) -> Tensor:
        count, channels, height, width = images.shape
        (sigma,) = self._draw(count, chances.blur, 1.5)
        steps = torch.arange(-2, 3, device=images.device)
        bell = torch.softmax(-(steps**2) / (2 * sigma[:, None] ** 2 + 1e-6), dim=1)
        strength, which = self._draw(count, chances.relief, 0.5, 1)
        relief = strength.abs()[:, None, None] * self.reliefs[(which > 0).long()]
        kernels = (bell[:, :, None] * bell[:, None] + relief).repeat_interleave(channels, dim=0)
        planes = functional.pad(images, [2] * 4, "reflect").reshape(1, -1, height + 4, width + 4)
        return functional.conv2d(planes, kernels[:, None], groups=len(kernels)).reshape(
            images.shape
        )
