"""The five heads of one backbone, and their training."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from rarescore_baseline import losses
from rarescore_baseline.scorer import Bools, Ints, Singles, UsageError, track

HEADS = ("linear_bce", "linear_focal", "linear_asymmetric", "mlp_bce", "mlp_focal")
_HIDDEN, _DROPOUT, _DECAY = 256, 0.3, 1e-4
_VALUES_AT_ONCE = 1 << 25


@dataclass(frozen=True)
class Schedule:
    """How to train."""

    epochs: int
    batch_size: int
    learning_rate: float
    seed: int


Gather = Callable[[Ints, Bools], Singles]
"""Training features by row, which need not fit in memory. Marked rows are taken flipped."""


class Ensemble(nn.Module):
    """The heads, on features that are standardised with the training set's mean and spread."""

    mean: Tensor
    spread: Tensor

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))
        self.heads = nn.ModuleDict({name: _head(name, width, classes) for name in HEADS})

    def forward(self, features: Tensor) -> Tensor:
        """Logits as heads by rows by classes."""
        standard = (features - self.mean) / self.spread
        return torch.stack([self.heads[name](standard) for name in HEADS])

    def logits(self, features: Singles) -> Tensor:
        """The same without gradients or dropout, on the processor."""
        with torch.inference_mode():
            return self.eval().forward(torch.from_numpy(features).to(self.mean.device)).cpu()


class _Dropout(nn.Module):
    """As `nn.Dropout`, whose Bernoulli draws would take half of a training step on a processor."""

    def forward(self, values: Tensor) -> Tensor:
        if not self.training:
            return values
        return values * (torch.rand_like(values) >= _DROPOUT) / (1 - _DROPOUT)


def _head(name: str, width: int, classes: int) -> nn.Module:
    if name.startswith("linear"):
        return nn.Linear(width, classes)
    hidden = ((nn.Linear(n, _HIDDEN), nn.ReLU(), _Dropout()) for n in (width, _HIDDEN))
    return nn.Sequential(
        *(layer for layers in hidden for layer in layers), nn.Linear(_HIDDEN, classes)
    )


def fit(
    gather: Gather, targets: Bools, schedule: Schedule, device: torch.device, title: str
) -> Ensemble:
    """Train all heads side by side on the same batches. `targets` is rows by classes."""
    random, count = np.random.RandomState(schedule.seed), len(targets)
    torch.manual_seed(schedule.seed)
    width = gather(np.zeros(1, np.int64), np.zeros(1, np.bool_)).shape[1]
    at_once = schedule.batch_size * max(1, _VALUES_AT_ONCE // width // schedule.batch_size)

    def blocks() -> Iterator[tuple[Tensor, Tensor]]:
        order = random.permutation(count)
        for first in range(0, count, at_once):
            rows = order[first : first + at_once]
            features = torch.from_numpy(gather(rows, random.rand(len(rows)) < 0.5))
            yield features.to(device), torch.from_numpy(targets[rows]).float().to(device)

    ensemble = Ensemble(width, targets.shape[1]).to(device)
    sample = next(blocks())[0]
    spread = sample.std(dim=0, correction=0)
    ensemble.mean.copy_(sample.mean(dim=0))
    # A value that hardly varies in training must not be blown up when it does later.
    ensemble.spread.copy_(spread.clamp(min=0.01 * float(spread.mean()) or 1))
    weights = losses.positive_weights(torch.from_numpy(targets)).to(device)
    optimiser = torch.optim.AdamW(
        ensemble.parameters(), schedule.learning_rate, weight_decay=_DECAY, foreach=True
    )
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, schedule.epochs)
    ensemble.train()
    for _ in track(range(schedule.epochs), title):
        for block in blocks():
            for features, wanted in zip(
                *(torch.split(t, schedule.batch_size) for t in block), strict=True
            ):
                optimiser.zero_grad()
                pairs = zip(HEADS, ensemble(features), strict=True)
                each = [_loss(name, logits, wanted, weights) for name, logits in pairs]
                torch.autograd.backward(each)
                optimiser.step()
        cosine.step()
    if not all(math.isfinite(p.detach().sum()) for p in ensemble.parameters()):
        raise UsageError("Training diverged. Lower --learning-rate, or scale the features down.")
    return ensemble


def _loss(head: str, logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    if head.endswith("bce"):
        return losses.bce(logits, targets, weights)
    return (losses.focal if head.endswith("focal") else losses.asymmetric)(logits, targets)
