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

from rarescore.arrays import Floats, Pixels
from rarescore.baseline.backbones import Backbone, reopen_backbone
from rarescore.baseline.features import Origin
from rarescore.baseline.loading import Loader, batched
from rarescore.baseline.stills.finetune.classifier import Classifier
from rarescore.baseline.stills.finetune.recipe import Preset, Recipe
from rarescore.baseline.stills.pooling import Affine, Pool
from rarescore.display import counted
from rarescore.errors import LabelsError, UsageError
from rarescore.files.stored import Checked, Stored

PLAN, BACKBONE, MODELS = "run.json", "backbone", "models"
MAKER = "rarescore baseline finetune"
SCORING_BATCH = 16
_BATCHES_AT_ONCE = 256


class Plan(Stored):
    """run.json."""

    kind: Literal["finetuned"]
    recipe: Recipe
    origin: Origin
    folds: list[str] = Field(min_length=2)
    seed: int
    ratio: float
    recall: float
    data_sha256: str
    """Of the images, their labels and their splits."""

    def models(self) -> dict[str, tuple[int, Preset]]:
        """Each model's name, with its fold and its augmentation."""
        return {
            f"fold-{fold}-{preset}": (fold, preset)
            for preset in self.recipe.augmentation
            for fold in range(len(self.folds))
        }


class Epoch(Checked):
    """The training loss of an epoch, and the figures on the inner split after it."""

    training_loss: float
    loss: float
    ppv: float
    auroc: float


class Record(Stored):
    """A finished model."""

    epochs: list[Epoch]
    kept_epoch: int
    calibration: Affine
    held_out: list[float]
    """Its logits on its own fold, before recalibration."""
    weights_sha256: str


def read_records(folder: Path, plan: Plan) -> dict[str, Record]:
    """The models that are finished."""
    paths = {name: folder / MODELS / f"{name}.json" for name in plan.models()}
    return {name: Record.read(path, MAKER) for name, path in paths.items() if path.exists()}


@dataclass(frozen=True)
class FinetunedRun:
    """A finished run."""

    folder: Path
    plan: Plan
    records: dict[str, Record]

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Read the plan and the records. The weights are checked when they are used."""
        plan = Plan.read(folder / PLAN, MAKER)
        records = read_records(folder, plan)
        if missing := len(plan.models()) - len(records):
            raise UsageError(
                f"{folder}: the run still lacks {counted(missing, 'model')}. Give `baseline "
                "finetune` the same command again to finish it."
            )
        return cls(folder, plan, records)

    @property
    def pool(self) -> Pool:
        """How its own models are pooled."""
        return self.plan.recipe.pool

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
        """Recalibrated logits, as models by images."""
        classifier = Classifier(self._backbone(device), self.plan.recipe)
        batches = Loader(self.plan.origin.size, device).of_images(images, SCORING_BATCH)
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
        return np.array(list(map(np.concatenate, logits.values())))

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
