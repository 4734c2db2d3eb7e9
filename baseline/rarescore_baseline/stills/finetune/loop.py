"""Training one model. Each epoch has its own seed, so a resumed run gives the same weights."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor

from rarescore_baseline.backbones import as_input
from rarescore_baseline.devices import computing
from rarescore_baseline.features import Precision
from rarescore_baseline.scorer import Floats, Ints, LabelsError, UsageError, new_file, ppv_at_recall
from rarescore_baseline.stills.finetune import schedule
from rarescore_baseline.stills.finetune.augmentation import PRESETS, Augmentation
from rarescore_baseline.stills.finetune.classifier import Classifier
from rarescore_baseline.stills.finetune.learner import Learner
from rarescore_baseline.stills.finetune.objectives import objective
from rarescore_baseline.stills.finetune.recipe import Preset, Recipe
from rarescore_baseline.stills.finetune.run import SCORING_BATCH, Epoch
from rarescore_baseline.stills.labelled import Labelled

_WORK_PER_CHECKPOINT = 20
"""A checkpoint follows an epoch unless it would take over a twentieth of the time."""


@dataclass(frozen=True)
class Assignment:
    """One model to train: its rows, its augmentation and seed, and where it can resume from."""

    training: Ints
    validation: Ints
    preset: Preset
    seed: list[int]
    most_epochs: int
    checkpoint: Path


@dataclass(frozen=True)
class Trainer:
    """Trains a classifier on images that are held as bytes at its size."""

    classifier: Classifier
    pixels: Tensor
    data: Labelled
    recipe: Recipe
    precision: Precision

    def fit(self, assignment: Assignment, tell: Callable[[int, Epoch], None]) -> list[Epoch]:
        """Train until the recipe says stop, and leave the classifier at the epoch to keep."""
        recipe = self.recipe
        torch.manual_seed(np.random.RandomState(assignment.seed).randint(2**31))
        self.classifier.head.reset_parameters()
        learner = Learner(self.classifier, recipe, self.precision)
        epochs, best = _resume(assignment.checkpoint, learner)
        checkpoint_due = 0.0
        while not schedule.is_done(epochs, recipe, assignment.most_epochs):
            loss = self._train(assignment, learner, len(epochs))
            epochs.append(self._validate(learner.model_to_keep, assignment.validation, loss))
            if schedule.kept_epoch(epochs, recipe) == len(epochs):
                best = learner.model_to_keep.trained_state()
            goes_on = not schedule.is_done(epochs, recipe, assignment.most_epochs)
            if goes_on and time.monotonic() >= checkpoint_due:
                save_started = time.monotonic()
                _save(assignment.checkpoint, learner, epochs, best)
                save_seconds = time.monotonic() - save_started
                checkpoint_due = save_started + _WORK_PER_CHECKPOINT * save_seconds
            tell(len(epochs), epochs[-1])
        self.classifier.restore(best)
        return epochs

    def margins(self, rows: Ints) -> Floats:
        """The classifier's logit for each of these images, in single precision."""
        return self._margins(self.classifier, rows, "float32")

    def _margins(self, classifier: Classifier, rows: Ints, precision: Precision) -> Floats:
        size = max(SCORING_BATCH, self.recipe.batch_size)
        parts = torch.split(torch.from_numpy(rows).to(self.pixels.device), size)
        return classifier.margins((self.pixels[part] for part in parts), precision)

    def _train(self, assignment: Assignment, learner: Learner, epoch: int) -> float:
        """One epoch of whole batches, and its mean loss. Only its end waits for the device."""
        recipe, device = self.recipe, self.classifier.device
        random = np.random.RandomState([*assignment.seed, epoch])
        torch.manual_seed(random.randint(2**31))
        positive = self.data.positive[assignment.training]
        steps = schedule.steps_per_epoch(recipe, len(positive))
        augment = Augmentation(PRESETS[assignment.preset]).to(device)
        loss_of = objective(recipe, positive, self.data.recall, device)

        def drawn(draw: Callable[..., Ints]) -> tuple[Tensor, Tensor]:
            """Rows and their classes, each as steps by the batch size."""
            draws = draw(positive, steps * recipe.batch_size, random).reshape(steps, -1)
            rows = torch.from_numpy(assignment.training[draws]).to(self.pixels.device)
            return rows, torch.from_numpy(positive[draws]).long().to(device)

        balanced = recipe.sampling == "balanced"
        rows, classes = drawn(schedule.balanced_draws if balanced else schedule.plain_draws)
        if recipe.mixup:
            partner_rows, partner_classes = drawn(schedule.plain_draws)
        total = torch.zeros((), device=device)
        self.classifier.train_backbone(epoch >= recipe.frozen_epochs)
        for step in range(steps):
            images = augment(self._images(rows[step]))
            if recipe.mixup:
                partner_share = random.beta(recipe.mixup, recipe.mixup)
                images = images.lerp(augment(self._images(partner_rows[step])), partner_share)
            with computing(device, self.precision):
                logits = self.classifier(images)
            loss = loss_of(logits, classes[step])
            if recipe.mixup:
                loss = loss.lerp(loss_of(logits, partner_classes[step]), partner_share)
            rate = schedule.learning_rate(recipe, epoch, step, steps)
            learner.step(loss, rate, number=epoch * steps + step + 1)
            total += loss.detach()
        return float(total) / steps

    def _images(self, rows: Tensor) -> Tensor:
        """These images as input, on the classifier's device."""
        pixels, device = self.pixels[rows], self.classifier.device
        if device.type == "cuda" and not pixels.is_cuda:
            pixels = pixels.pin_memory().to(device, non_blocking=True)
        return as_input(pixels.to(device))

    def _validate(self, classifier: Classifier, rows: Ints, training_loss: float) -> Epoch:
        """The loss here is the cross-entropy with both classes weighted alike."""
        margins = self._margins(classifier, rows, self.precision) if len(rows) else np.empty(0)
        if not np.isfinite([training_loss, *margins]).all():
            raise UsageError(
                "Training diverged. Lower --learning-rate or try --precision float32, and give a "
                "new folder."
            )
        if not len(rows):
            return Epoch(training_loss=training_loss)
        positive = self.data.positive[rows]
        losses = np.logaddexp(0, np.where(positive, -margins, margins))
        return Epoch(
            training_loss=training_loss,
            loss=(losses[positive].mean() + losses[~positive].mean()) / 2,
            ppv=ppv_at_recall(positive, margins, self.data.recall, self.data.ratio),
            auroc=roc_auc_score(positive, margins),
        )


def _save(path: Path, learner: Learner, epochs: list[Epoch], best: dict[str, Tensor]) -> None:
    state = {"epochs": [each.model_dump() for each in epochs], "best": best, **learner.state()}
    with new_file(path, force=True) as draft, draft.open("wb") as stream:
        torch.save(state, stream)


def _resume(path: Path, learner: Learner) -> tuple[list[Epoch], dict[str, Tensor]]:
    """The epochs that a checkpoint has behind it, and the weights of the one to keep."""
    if not path.exists():
        return [], {}
    try:
        state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
        learner.restore(state)
        return [Epoch(**each) for each in state["epochs"]], state["best"]
    except torch.OutOfMemoryError:
        raise
    except Exception:  # torch raises errors of many kinds on a damaged file
        raise LabelsError(
            f"{path}: this cannot be read. Delete it, and that model starts anew."
        ) from None
