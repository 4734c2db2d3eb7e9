"""All that a step of training changes: the weights, the optimiser, and the moving average."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from rarescore_baseline.features import Precision
from rarescore_baseline.stills.finetune.classifier import Classifier
from rarescore_baseline.stills.finetune.recipe import Recipe


class Learner:
    """A classifier in training."""

    def __init__(self, classifier: Classifier, recipe: Recipe, precision: Precision) -> None:
        self._classifier, self._head_rate_factor = classifier, recipe.head_rate_factor
        self._optimiser = _optimiser(classifier, recipe)
        self._scaler = torch.amp.GradScaler(classifier.device.type, enabled=precision == "float16")
        self._average = None
        if recipe.ema_decay:
            from timm.utils import ModelEmaV3

            # The decay rises to the recipe's, or a short run would stay at its first weights.
            self._average = ModelEmaV3(classifier, recipe.ema_decay, use_warmup=True)

    @property
    def model_to_keep(self) -> Classifier:
        """The classifier to validate and to keep: the moving average, if there is one."""
        return self._classifier if self._average is None else self._average.module

    def step(self, loss: Tensor, rate: float, number: int) -> None:
        """Descend on a batch's loss. `number` counts the steps of all epochs, from 1."""
        backbone, head = self._optimiser.param_groups
        backbone["lr"], head["lr"] = rate, rate * self._head_rate_factor
        self._scaler.scale(loss).backward()  # type: ignore[no-untyped-call]
        self._scaler.step(self._optimiser)
        self._scaler.update()
        self._optimiser.zero_grad()
        if self._average is not None:
            self._average.update(self._classifier, number)

    def state(self) -> dict[str, Any]:
        """What a checkpoint needs to go on from here."""
        state = {
            "last": self._classifier.trained_state(),
            "optimiser": self._optimiser.state_dict(),
            "scaler": self._scaler.state_dict(),
        }
        if self._average is not None:
            state["average"] = self.model_to_keep.trained_state()
        return state

    def restore(self, state: Mapping[str, Any]) -> None:
        """Undo `state`."""
        self._classifier.restore(state["last"])
        self._optimiser.load_state_dict(state["optimiser"])
        if state["scaler"]:
            self._scaler.load_state_dict(state["scaler"])
        if self._average is not None:
            self.model_to_keep.restore(state["average"])


def _optimiser(classifier: Classifier, recipe: Recipe) -> torch.optim.Optimizer:
    """One group of parameters for the backbone, and one for the head."""
    groups = [
        {"params": [weight for weight in part.parameters() if weight.requires_grad]}
        for part in (classifier.network, classifier.head)
    ]
    if recipe.optimiser == "nadam":
        return torch.optim.NAdam(
            groups, weight_decay=recipe.weight_decay, decoupled_weight_decay=True, foreach=True
        )
    return torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
