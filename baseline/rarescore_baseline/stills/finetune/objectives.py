"""A recipe's loss, as a function of a batch's two logits per image and its classes."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rarescore_baseline.losses import ppv_surrogate
from rarescore_baseline.scorer import Bools
from rarescore_baseline.stills.finetune.recipe import Recipe

Objective = Callable[[Tensor, Tensor], Tensor]


def objective(recipe: Recipe, positive: Bools, recall: float, device: torch.device) -> Objective:
    """The loss for a training set whose labels are `positive`."""
    counts = np.bincount(positive)
    match recipe.loss:
        case "cross-entropy":
            return functional.cross_entropy
        case "weighted-cross-entropy":
            weights = torch.from_numpy(1 / counts).float().to(device)
            return partial(functional.cross_entropy, weight=weights)
        case "logit-adjusted":
            log_prior = torch.from_numpy(np.log(counts / counts.sum())).float().to(device)
            return lambda logits, classes: functional.cross_entropy(logits + log_prior, classes)
        case "focal":
            return partial(_focal, alpha=recipe.focal_alpha, gamma=recipe.focal_gamma)
        case "asymmetric":
            return _asymmetric
        case "ppv-surrogate":
            return partial(ppv_surrogate, recall=recall)


def _focal(logits: Tensor, classes: Tensor, alpha: float, gamma: float) -> Tensor:
    from torchvision.ops import sigmoid_focal_loss

    margins = logits[:, 1] - logits[:, 0]
    loss: Tensor = sigmoid_focal_loss(margins, classes.to(margins.dtype), alpha, gamma, "mean")
    return loss


def _asymmetric(logits: Tensor, classes: Tensor) -> Tensor:
    from timm.loss import AsymmetricLossMultiLabel

    margins = logits[:, 1] - logits[:, 0]
    # Every version of timm sums over a row, but they differ in what they do with several rows.
    loss = AsymmetricLossMultiLabel(gamma_neg=4, gamma_pos=1, clip=0.05)
    total: Tensor = loss(margins[None], classes.to(margins.dtype)[None])
    return total / len(margins)
