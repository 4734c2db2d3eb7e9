"""The losses. Each takes logits and 0/1 targets, and gives one number for the batch."""

import torch
from torch import Tensor
from torch.nn import functional

MOST_POSITIVE_WEIGHT = 100.0


def positive_weights(targets: Tensor) -> Tensor:
    """Negatives per positive of each label, from 1/100 to 100, so that no few frames rule."""
    positives = targets.sum(dim=0).float()
    ratio = (len(targets) - positives) / positives.clamp(min=1)
    return ratio.clamp(1 / MOST_POSITIVE_WEIGHT, MOST_POSITIVE_WEIGHT)


def bce(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Cross-entropy, with a weight on each label's positives."""
    return functional.binary_cross_entropy_with_logits(logits, targets, pos_weight=weights)


def focal(logits: Tensor, targets: Tensor, alpha: float = 0.25, gamma: float = 2) -> Tensor:
    """Lin et al.'s focal loss: cross-entropy that fades on what is already right."""
    right = logits * (2 * targets - 1)
    balance = alpha * targets + (1 - alpha) * (1 - targets)
    return -(balance * torch.sigmoid(-right) ** gamma * functional.logsigmoid(right)).mean()


def asymmetric(
    logits: Tensor,
    targets: Tensor,
    gamma_negative: float = 4,
    gamma_positive: float = 1,
    margin: float = 0.05,
) -> Tensor:
    """Ridnik et al.'s asymmetric loss: negatives fade faster, and cost nothing under the margin."""
    positive = torch.sigmoid(-logits) ** gamma_positive * functional.logsigmoid(logits)
    shifted = (torch.sigmoid(logits) - margin).clamp(min=0)
    negative = shifted**gamma_negative * torch.log1p(-shifted)
    return -(targets * positive + (1 - targets) * negative).mean()


def ppv_surrogate(logits: Tensor, targets: Tensor, recall: float = 0.9) -> Tensor:
    """Team IMSY's smooth stand-in for the PPV at a recall, from two logits for each image.

    Softmax probabilities count as true and false positives. The loss is the mean, over the classes
    that the batch holds, of `-precision + 0.1 * max(0, recall - the class's recall)`.
    """
    probabilities = logits.softmax(dim=1)
    members = torch.stack([targets == 0, targets == 1], dim=1)
    true_positives, counts = (probabilities * members).sum(dim=0), members.sum(dim=0)
    precision = true_positives / probabilities.sum(dim=0).clamp(min=1e-12)
    shortfall = (recall - true_positives / counts.clamp(min=1)).clamp(min=0)
    return ((0.1 * shortfall - precision) * (counts > 0)).sum() / (counts > 0).sum()
