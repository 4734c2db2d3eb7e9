"""What a recipe asks of each step: which images, which learning rate, and when to stop."""

import math
from collections.abc import Sequence

import numpy as np

from rarescore_baseline.scorer import Bools, Ints
from rarescore_baseline.stills.finetune.recipe import Recipe
from rarescore_baseline.stills.finetune.run import Epoch


def steps_per_epoch(recipe: Recipe, images: int) -> int:
    """Whole batches that hold as many images as the training set, and at least `least_steps`."""
    return max(math.ceil(images / recipe.batch_size), recipe.least_steps)


def balanced_draws(positive: Bools, count: int, random: np.random.RandomState) -> Ints:
    """Rows drawn with replacement, each class as often as the other."""
    chances = np.where(positive, 0.5 / positive.sum(), 0.5 / (~positive).sum())
    return random.choice(len(positive), count, p=chances)


def plain_draws(positive: Bools, count: int, random: np.random.RandomState) -> Ints:
    """Every row once in a random order, and so again until there are `count`."""
    rounds = math.ceil(count / len(positive))
    return np.concatenate([random.permutation(len(positive)) for _ in range(rounds)])[:count]


def learning_rate(recipe: Recipe, epoch: int, step: int, steps: int) -> float:
    """The backbone's rate at one of an epoch's `steps`. Epochs and steps count from 0.

    The cosine moves on once an epoch, and the warm-up rises with each step.
    """
    period = recipe.restart_epochs or recipe.epochs
    cosine = (1 + math.cos(math.pi * (epoch % period) / period)) / 2
    rate = recipe.learning_rate * (cosine + recipe.final_rate_factor * (1 - cosine))
    if recipe.warmup_epochs:
        rate *= min(1, (epoch * steps + step + 1) / (recipe.warmup_epochs * steps))
    return rate


def kept_epoch(epochs: Sequence[Epoch], recipe: Recipe) -> int:
    """The epoch to keep, from 1. The validation loss decides between equals.

    A final model has no validation set, and so keeps its last epoch.
    """
    if recipe.select_by == "last" or epochs[0].loss is None:
        return len(epochs)
    figures = [epoch.model_dump() for epoch in epochs]
    sign = -1 if recipe.select_by == "loss" else 1
    merits = [(sign * each[recipe.select_by], -each["loss"]) for each in figures]
    return 1 + merits.index(max(merits))


def is_done(epochs: Sequence[Epoch], recipe: Recipe, most_epochs: int) -> bool:
    """Whether the epochs or the patience have run out."""
    since_best = len(epochs) - kept_epoch(epochs, recipe) if epochs else 0
    return len(epochs) >= most_epochs or since_best >= recipe.patience
