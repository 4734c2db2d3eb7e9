"""The folder of a fine-tuned run, and its models at work.

run.json is the plan, and backbone/ the model that training started from. In models/, each model
has its weights, and a record whose presence says that it is finished.
"""

import hashlib
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
import safetensors.torch
import torch
from pydantic import Field

from rarescore_baseline.backbones import Backbone, reopen_backbone
from rarescore_baseline.features import Origin
from rarescore_baseline.loading import Loader, batched
from rarescore_baseline.scorer import (
    Checked,
    Floats,
    LabelsError,
    Pixels,
    Stored,
    UsageError,
    counted,
)
from rarescore_baseline.stills.finetune.classifier import Classifier
from rarescore_baseline.stills.finetune.recipe import Preset, Recipe
from rarescore_baseline.stills.pooling import Affine, Pool

PLAN, BACKBONE, MODELS = "run.json", "backbone", "models"
MAKER = "rarescore baseline finetune"
SCORING_BATCH = 16
_BATCHES_AT_ONCE = 256


@dataclass(frozen=True)
class ModelSlot:
    """The place of one model in a run, whether or not it has been trained yet."""

    name: str
    """That of its files."""
    fold: int | None
    """`None` for a final model, which is trained on every image."""
    variant: int
    """Its preset and repeat as one number, under `Recipe.models_per_fold`."""
    preset: Preset
    repeat: int


class Plan(Stored):
    """run.json."""

    format_version: Literal[1, 2]
    kind: Literal["finetuned"]
    recipe: Recipe
    origin: Origin
    folds: list[str] = Field(min_length=1)
    seed: int
    ratio: float
    recall: float
    data_sha256: str
    """Of the images, their labels and their splits."""

    def model(self, fold: int | None, variant: int) -> ModelSlot:
        """The variants go through the presets, once for each repeat."""
        repeat, place = divmod(variant, len(self.recipe.augmentation))
        preset = self.recipe.augmentation[place]
        name = f"final-{preset}" if fold is None else f"fold-{fold}-{preset}"
        if repeat:
            name += f"-repeat-{repeat + 1}"
        return ModelSlot(name=name, fold=fold, variant=variant, preset=preset, repeat=repeat)

    def fold_models(self, variant: int | None = None) -> list[ModelSlot]:
        """Every fold's model for one variant, or for one variant after the other."""
        variants = range(self.recipe.models_per_fold) if variant is None else [variant]
        return [self.model(fold, each) for each in variants for fold in range(len(self.folds))]

    def final_models(self) -> list[ModelSlot]:
        """A model of all images for each variant, if the recipe asks for them."""
        variants = self.recipe.models_per_fold if self.recipe.final_model else 0
        return [self.model(None, variant) for variant in range(variants)]

    def models(self) -> list[ModelSlot]:
        """All that the run trains."""
        return self.fold_models() + self.final_models()

    def title(self, model: ModelSlot) -> str:
        """What a model is called in the lines of progress."""
        if model.fold is None:
            title = "The final model"
        else:
            title = f"Fold {self.folds[model.fold]}" if len(self.folds) > 1 else "The model"
        details: list[str] = [model.preset] if len(self.recipe.augmentation) > 1 else []
        if self.recipe.repeats > 1:
            details.append(f"repeat {model.repeat + 1}")
        return f"{title} ({', '.join(details)})" if details else title


class Epoch(Checked):
    """The training loss of an epoch, and the figures on the validation set if there is one."""

    training_loss: float
    loss: float | None = None
    ppv: float | None = None
    auroc: float | None = None


class Record(Stored):
    """A finished model."""

    format_version: Literal[1, 2]
    epochs: list[Epoch]
    kept_epoch: int
    calibration: Affine
    held_out: list[float]
    """Its logits on its own fold, before recalibration."""
    weights_sha256: str


def read_records(folder: Path, plan: Plan) -> dict[str, Record]:
    """The models that are finished."""
    paths = {model.name: folder / MODELS / f"{model.name}.json" for model in plan.models()}
    return {name: Record.read(path, MAKER) for name, path in paths.items() if path.exists()}


@dataclass(frozen=True)
class FinetunedRun:
    """A finished run."""

    folder: Path
    plan: Plan
    records: dict[str, Record]
    """Of the models that score new images: the final ones or, without such, those of the folds.

    They are in the order of `Plan.fold_models`: by variant, and within a variant by fold.
    """

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Read the plan and the records. The weights are checked when they are used."""
        plan = Plan.read(folder / PLAN, MAKER)
        records = read_records(folder, plan)
        scoring = [model.name for model in plan.final_models() or plan.fold_models()]
        if not records.keys() >= set(scoring):
            missing = len(plan.models()) - len(records)
            raise UsageError(
                f"{folder}: the run still lacks {counted(missing, 'model')}. Give `baseline "
                "finetune` the same command again to finish it."
            )
        return cls(folder, plan, {name: records[name] for name in scoring})

    @property
    def pool(self) -> Pool:
        """How its own models are pooled."""
        return self.plan.recipe.pool

    @property
    def has_final_model(self) -> bool:
        """Whether new images are scored by models of all images."""
        return self.plan.recipe.final_model

    @property
    def ratio(self) -> float:
        """What they are recalibrated to."""
        return self.plan.ratio

    @property
    def fingerprint(self) -> str:
        """What tells this run from others."""
        hashes = "".join(record.weights_sha256 for record in self.records.values())
        return hashlib.sha256(hashes.encode()).hexdigest()

    def logits(self, images: Sequence[Path] | Pixels, device: torch.device) -> Floats:
        """Recalibrated logits, as folds by models by images. Final models count as one fold."""
        classifier = Classifier(self._backbone(device), self.plan.recipe)
        loader = Loader(self.plan.origin.size, device, crop_border=self.plan.recipe.crop_border)
        batches = loader.of_images(images, SCORING_BATCH)
        logits: dict[str, list[Floats]] = {name: [] for name in self.records}
        for some in batched(batches, _BATCHES_AT_ONCE):
            for name, record in self.records.items():
                try:
                    classifier.restore(safetensors.torch.load(self._weights(name)))
                except RuntimeError:
                    raise LabelsError(
                        f"{self.folder}: the weights do not fit its backbone. Use the versions of "
                        "timm, transformers and peft that trained them."
                    ) from None
                logits[name].append(record.calibration.apply(classifier.margins(some)))
        by_model = np.array(list(map(np.concatenate, logits.values())))
        # The order of `records` makes this variants by folds by images.
        by_variant = by_model.reshape(self.plan.recipe.models_per_fold, -1, len(images))
        return by_variant.swapaxes(0, 1)

    def copy_to(self, folder: Path) -> set[str]:
        """Write all that `logits` needs, and say which libraries that takes."""
        library = self._backbone(torch.device("cpu")).network.library
        shutil.copyfile(self.folder / PLAN, folder / PLAN)
        shutil.copytree(self.folder / BACKBONE, folder / BACKBONE)
        (folder / MODELS).mkdir()
        for name, record in self.records.items():
            (folder / MODELS / f"{name}.safetensors").write_bytes(self._weights(name))
            bare = record.model_copy(update={"held_out": []})
            (folder / MODELS / f"{name}.json").write_text(bare.to_json(), encoding="utf-8")
        return {library, "peft", "transformers"} if self.plan.recipe.lora else {library}

    def _backbone(self, device: torch.device) -> Backbone:
        if not (self.folder / BACKBONE).is_dir():
            raise LabelsError(f"{self.folder / BACKBONE}: this is missing. Copy the whole run.")
        return reopen_backbone(self.plan.origin, self.folder / BACKBONE, device, self.folder)

    def _weights(self, name: str) -> bytes:
        path = self.folder / MODELS / f"{name}.safetensors"
        data = path.read_bytes() if path.is_file() else b""
        if hashlib.sha256(data).hexdigest() != self.records[name].weights_sha256:
            raise LabelsError(f"{path}: this is missing or damaged. Copy the whole run again.")
        return data
