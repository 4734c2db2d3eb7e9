"""Training one model. Each epoch has its own seed, so a resumed run gives the same weights."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch.nn import functional

from rarescore.arrays import Bools, Floats, Ints
from rarescore.baseline.backbones import as_input
from rarescore.baseline.devices import computing, memory_advice
from rarescore.baseline.features import Precision
from rarescore.baseline.losses import ppv_surrogate
from rarescore.baseline.stills.finetune.augmentation import PRESETS, Augmentation
from rarescore.baseline.stills.finetune.classifier import Classifier
from rarescore.baseline.stills.finetune.recipe import Preset, Recipe
from rarescore.baseline.stills.finetune.run import SCORING_BATCH, Epoch
from rarescore.baseline.stills.folds import Split
from rarescore.baseline.stills.labelled import Labelled
from rarescore.errors import LabelsError, UsageError
from rarescore.files.output import new_file
from rarescore.tasks.detection.api import ppv_at_recall

_WORK_PER_CHECKPOINT = 20
"""A checkpoint follows an epoch unless it would take over a twentieth of the time."""


def balanced_draws(positive: Bools, count: int, random: np.random.RandomState) -> Ints:
    """Rows drawn with replacement, each class as often as the other."""
    chances = np.where(positive, 0.5 / positive.sum(), 0.5 / (~positive).sum())
    return random.choice(len(positive), count, p=chances)


def best_epoch(epochs: list[Epoch], recipe: Recipe) -> int:
    """The epoch to keep, from 1. The loss decides between equals."""
    figures = [{**e.model_dump(), "loss": -e.loss} for e in epochs]
    return 1 + max(
        range(len(epochs)), key=lambda n: (figures[n][recipe.select_by], -epochs[n].loss)
    )


@dataclass(frozen=True)
class Trainer:
    """Trains a classifier on images that are held as bytes at its size."""

    classifier: Classifier
    pixels: Tensor
    data: Labelled
    recipe: Recipe
    precision: Precision

    def fit(
        self,
        split: Split,
        preset: Preset,
        seed: list[int],
        checkpoint: Path,
        tell: Callable[[int, Epoch], None],
    ) -> list[Epoch]:
        """Train until the inner split says stop, and leave the classifier at its best epoch."""
        classifier, recipe, device = self.classifier, self.recipe, self.classifier.device
        torch.manual_seed(np.random.RandomState(seed).randint(2**31))
        classifier.head.reset_parameters()
        parts = classifier.network, classifier.head
        optimiser = torch.optim.AdamW(
            [{"params": [p for p in part.parameters() if p.requires_grad]} for part in parts],
            weight_decay=recipe.weight_decay,
            fused=True,
        )
        scaler = torch.amp.GradScaler(device.type, enabled=self.precision == "float16")
        augment = Augmentation(PRESETS[preset]).to(device)
        epochs, best = self._resume(checkpoint, optimiser, scaler)
        due = 0.0
        while not self._done(epochs):
            cosine = (1 + math.cos(math.pi * len(epochs) / recipe.epochs)) / 2
            rate = recipe.learning_rate * (cosine + recipe.final_rate_factor * (1 - cosine))
            for group, factor in zip(
                optimiser.param_groups, (1, recipe.head_rate_factor), strict=True
            ):
                group["lr"] = rate * factor
            random = np.random.RandomState([*seed, len(epochs)])
            torch.manual_seed(random.randint(2**31))
            with memory_advice():
                loss = self._train(split.training, augment, optimiser, scaler, random)
            epochs.append(self._validate(split.validation, loss))
            if best_epoch(epochs, recipe) == len(epochs):
                best = classifier.trained_state()
            if not self._done(epochs) and (start := time.monotonic()) >= due:
                state = {
                    "epochs": [each.model_dump() for each in epochs],
                    "best": best,
                    "last": best
                    if best_epoch(epochs, recipe) == len(epochs)
                    else classifier.trained_state(),
                    "optimiser": optimiser.state_dict(),
                    "scaler": scaler.state_dict(),
                }
                with new_file(checkpoint, force=True) as draft, draft.open("wb") as stream:
                    torch.save(state, stream)
                due = start + _WORK_PER_CHECKPOINT * (time.monotonic() - start)
            tell(len(epochs), epochs[-1])
        classifier.restore(best)
        return epochs

    def margins(self, rows: Ints, precision: Precision = "float32") -> Floats:
        """The classifier's logit for each of these images."""
        size = max(SCORING_BATCH, self.recipe.batch_size)
        parts = torch.split(torch.from_numpy(rows).to(self.pixels.device), size)
        return self.classifier.margins((self.pixels[part] for part in parts), precision)

    def _done(self, epochs: list[Epoch]) -> bool:
        since_best = len(epochs) - best_epoch(epochs, self.recipe) if epochs else 0
        return len(epochs) >= self.recipe.epochs or since_best >= self.recipe.patience

    def _resume(
        self, path: Path, optimiser: Any, scaler: Any
    ) -> tuple[list[Epoch], dict[str, Tensor]]:
        if not path.exists():
            return [], {}
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
            self.classifier.restore(state["last"])
            optimiser.load_state_dict(state["optimiser"])
            if state["scaler"]:
                scaler.load_state_dict(state["scaler"])
            return [Epoch(**each) for each in state["epochs"]], state["best"]
        except Exception:  # torch raises errors of many kinds on a damaged file
            raise LabelsError(
                f"{path}: this cannot be read. Delete it, and that model starts anew."
            ) from None

    def _train(
        self,
        rows: Ints,
        augment: Augmentation,
        optimiser: Any,
        scaler: Any,
        random: np.random.RandomState,
    ) -> float:
        """One epoch of whole batches, and its mean loss. Only its end waits for the device."""
        recipe, device, positive = self.recipe, self.classifier.device, self.data.positive[rows]
        steps = max(math.ceil(len(rows) / recipe.batch_size), recipe.least_steps)
        draws = balanced_draws(positive, steps * recipe.batch_size, random).reshape(steps, -1)
        batches = torch.from_numpy(rows[draws]).to(self.pixels.device)
        classes = torch.from_numpy(positive[draws]).long().to(device)
        weights = None
        if recipe.loss == "weighted-cross-entropy":
            weights = torch.from_numpy(1 / np.bincount(positive)).float().to(device)
        total = torch.zeros((), device=device)
        self.classifier.train()
        for batch, targets in zip(batches, classes, strict=True):
            pixels = self.pixels[batch]
            if device.type == "cuda" and not pixels.is_cuda:
                pixels = pixels.pin_memory().to(device, non_blocking=True)
            images = augment(as_input(pixels.to(device)))
            with computing(device, self.precision):
                logits = self.classifier(images)
            if recipe.loss == "ppv-surrogate":
                loss = ppv_surrogate(logits, targets, self.data.recall)
            else:
                loss = functional.cross_entropy(logits, targets, weights)
            scaler.scale(loss).backward()
            scaler.step(optimiser)
            scaler.update()
            optimiser.zero_grad()
            total += loss.detach()
        return float(total) / steps

    def _validate(self, rows: Ints, training_loss: float) -> Epoch:
        """The loss here is the cross-entropy with both classes weighted alike."""
        positive, margins = self.data.positive[rows], self.margins(rows, self.precision)
        if not np.isfinite([training_loss, *margins]).all():
            raise UsageError(
                "Training diverged. Lower --learning-rate or try --precision float32, and give a "
                "new folder."
            )
        losses = np.logaddexp(0, np.where(positive, -margins, margins))
        return Epoch(
            training_loss=training_loss,
            loss=(losses[positive].mean() + losses[~positive].mean()) / 2,
            ppv=ppv_at_recall(positive, margins, self.data.recall, self.data.ratio),
            auroc=roc_auc_score(positive, margins),
        )
