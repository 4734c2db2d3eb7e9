"""A folder of trained heads: heads.json, and their weights in heads.safetensors."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self, TypeVar

import safetensors.torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from rarescore_baseline.features import Features, Origin
from rarescore_baseline.scorer import (
    Checked,
    LabelsError,
    Stored,
    UsageError,
    counted,
    first_few,
    quoted,
)
from rarescore_baseline.stills.pooling import Affine

DESCRIPTION, WEIGHTS = "heads.json", "heads.safetensors"
Module = TypeVar("Module", bound=nn.Module)


class BackboneRecord(Checked):
    """The features that some heads were trained on."""

    name: str
    width: int = Field(ge=1)
    origin: Origin | None

    @classmethod
    def of(cls, features: Features) -> "BackboneRecord":
        """The description of a folder of features."""
        origin = features.manifest.origin if features.manifest else None
        return cls(name=features.name, width=features.width, origin=origin)


class Description(Stored):
    """heads.json."""

    format_version: Literal[1, 2]
    kind: Literal["videos", "stills"]
    backbones: list[BackboneRecord] = Field(min_length=1)
    schedule: dict[str, float]
    labels: list[str] = Field(default_factory=list)
    """The names of the event labels."""
    trained_on: list[str] = Field(default_factory=list)
    """The videos that the heads have seen."""
    folds: int = Field(default=1, ge=1)
    weights_sha256: str = ""
    ratio: float | None = None
    calibrations: list[Affine] = Field(default_factory=list)
    """For stills from format 2 on: each fold's map to `ratio` negatives per positive."""

    @model_validator(mode="after")
    def _one_map_per_fold(self) -> Self:
        if len(self.calibrations) != (self.folds if self.ratio else 0):
            raise ValueError("each fold needs one calibration")
        return self


@dataclass(frozen=True)
class Trained:
    """An opened folder of heads."""

    folder: Path
    description: Description
    tensors: Mapping[str, Tensor]

    def restore(self, module: Module, prefix: str) -> Module:
        """The module with the weights that were saved under a prefix."""
        own = {
            k.removeprefix(f"{prefix}."): v
            for k, v in self.tensors.items()
            if k.startswith(f"{prefix}.")
        }
        try:
            module.load_state_dict(own)
        except RuntimeError:
            raise _unfit(self.folder) from None
        return module

    def in_order(self, given: Sequence[Features]) -> list[Features]:
        """The features of each backbone: by name if the names are the same, else as given."""
        wanted = self.description.backbones
        names = [backbone.name for backbone in wanted]
        if len(given) != len(wanted):
            raise UsageError(
                f"{self.folder}: these heads take {counted(len(wanted), 'folder')} of features, "
                f"like {first_few(names)}. Give as many, in that order."
            )
        if {features.name for features in given} == set(names):
            given = sorted(given, key=lambda features: names.index(features.name))
        for theirs, features in zip(wanted, given, strict=True):
            ours = BackboneRecord.of(features)
            other = ours.origin and theirs.origin and not ours.origin.matches(theirs.origin)
            if other or ours.width != theirs.width:
                made = theirs.origin
                model = f"{made.model}, --preprocessing {made.preprocessing}, " if made else ""
                raise UsageError(
                    f"{features.folder}: these features are not like those of "
                    f"{quoted(theirs.name)} "
                    f"({model}{theirs.width} values), which {self.folder} was trained on. Extract "
                    "them with the same model and flags, and give the folders in the same order."
                )
        return list(given)


def save(folder: Path, description: Description, modules: Mapping[str, nn.Module]) -> None:
    """Write both files into a folder that exists."""
    tensors = {
        f"{prefix}.{key}": value.cpu().contiguous()
        for prefix, module in modules.items()
        for key, value in module.state_dict().items()
    }
    data = safetensors.torch.save(tensors)
    (folder / WEIGHTS).write_bytes(data)
    signed = description.model_copy(update={"weights_sha256": hashlib.sha256(data).hexdigest()})
    (folder / DESCRIPTION).write_text(signed.to_json(), encoding="utf-8")


def open_trained(folder: Path) -> Trained:
    """Read and check a folder that `baseline train` wrote."""
    description = Description.read(folder / DESCRIPTION, "rarescore baseline train")
    try:
        data = (folder / WEIGHTS).read_bytes()
    except OSError:
        raise _unfit(folder) from None
    if hashlib.sha256(data).hexdigest() != description.weights_sha256:
        raise _unfit(folder)
    return Trained(folder, description, safetensors.torch.load(data))


def _unfit(folder: Path) -> LabelsError:
    return LabelsError(
        f"{folder / WEIGHTS}: this is missing, damaged or not the file that {DESCRIPTION} "
        "describes. Copy the whole folder again, or train anew."
    )
