"""A backbone with a head of two logits, and which of its weights are trained."""

import re
from collections.abc import Iterable, Mapping
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from rarescore_baseline.backbones import Backbone, as_input
from rarescore_baseline.devices import computing
from rarescore_baseline.features import Precision
from rarescore_baseline.scorer import Floats
from rarescore_baseline.stills.finetune.recipe import Recipe, Views


class Classifier(nn.Module):
    """It takes the backbone over. With LoRA, only the adapters and the head ever change."""

    def __init__(self, backbone: Backbone, recipe: Recipe) -> None:
        super().__init__()
        self.network, self.device = backbone.network, backbone.device
        self.head = nn.Linear(backbone.width, 2, device=self.device)
        self._lora, self._views, self._backbone_learns = recipe.lora > 0, recipe.test_views, True
        self._fixed_statistics = self._lora or recipe.freeze_batch_norm
        if self._lora:
            _add_adapters(self.network.body, recipe)
        self.network.place(self.device)

    def forward(self, images: Tensor) -> Tensor:
        """The negative's logit and the positive's, in single precision so that none are tied."""
        with torch.set_grad_enabled(torch.is_grad_enabled() and self._backbone_learns):
            features = self.network(images).float()
        with torch.autocast(self.device.type, enabled=False):
            logits: Tensor = self.head(features)
        return logits

    def train(self, mode: bool = True) -> Self:
        """Batch norms keep the pretrained statistics, if the recipe says so."""
        super().train(mode)
        for module in self.modules():
            if self._fixed_statistics and isinstance(module, nn.modules.batchnorm._BatchNorm):
                module.eval()
        return self

    def train_backbone(self, learns: bool) -> None:
        """Start an epoch in which the backbone learns too, or in which the head alone does."""
        self._backbone_learns = learns
        self.train()
        if not learns:
            self.network.eval()

    def trained_state(self) -> dict[str, Tensor]:
        """A copy, on the processor, of all that training can change."""
        trained = self._trained_names()
        return {
            name: value.to("cpu", copy=True, memory_format=torch.contiguous_format)
            for name, value in self.state_dict().items()
            if name in trained or not self._lora
        }

    def restore(self, state: Mapping[str, Tensor]) -> None:
        """Undo `trained_state`."""
        missing, unknown = self.load_state_dict(state, strict=False)
        if unknown or self._trained_names().intersection(missing):
            raise RuntimeError("the weights are those of another network")

    def _trained_names(self) -> set[str]:
        return {name for name, weight in self.named_parameters() if weight.requires_grad}

    def margins(self, batches: Iterable[Tensor], precision: Precision = "float32") -> Floats:
        """The positive's logit less the negative's, for batches of bytes.

        It is the mean over the recipe's `test_views` of each image.
        """
        self.eval()
        logits = []
        with torch.no_grad(), computing(self.device, precision):
            for batch in batches:
                views = _views_of(as_input(batch.to(self.device)), self._views)
                logits.append(torch.stack([self(view) for view in views]).mean(dim=0))
        return np.asarray(np.diff(torch.cat(logits).cpu().double().numpy())[:, 0])


def _views_of(images: Tensor, views: Views) -> list[Tensor]:
    """The images alone, with their three mirror images, or turned by each right angle."""
    if views == "flips":
        return [images, images.flip(-1), images.flip(-2), images.flip(-2, -1)]
    if views == "rotations":
        return [images.rot90(turns, (-2, -1)) for turns in range(4)]
    return [images]


def _add_adapters(body: nn.Module, recipe: Recipe) -> None:
    """On every linear layer; in a network that has none, on every plain convolution."""
    import peft

    layers = dict(body.named_modules())
    targets = [name for name, layer in layers.items() if isinstance(layer, nn.Linear)] or [
        name for name, layer in layers.items() if isinstance(layer, nn.Conv2d) and layer.groups == 1
    ]
    for layer in layers.values():
        if hasattr(layer, "qkv_bias_separate"):  # or timm would read the weight past its adapter
            layer.qkv_bias_separate = True
    config = peft.LoraConfig(
        r=recipe.lora,
        lora_alpha=recipe.lora * recipe.lora_alpha_factor,
        lora_dropout=recipe.lora_dropout,
        target_modules="|".join(map(re.escape, targets)),
    )
    peft.inject_adapter_in_model(config, body)
