"""Recipes: how to fine-tune, as a TOML file. docs/reference/entry.md describes each key."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError, ValidationInfo, field_validator

from rarescore_baseline.scorer import (
    LabelsError,
    Stored,
    UsageError,
    decode,
    first_few,
    flag,
    printable,
    quoted,
    suggestion,
)
from rarescore_baseline.stills.pooling import Pool

Loss = Literal[
    "cross-entropy",
    "weighted-cross-entropy",
    "ppv-surrogate",
    "focal",
    "asymmetric",
    "logit-adjusted",
]
Preset = Literal["none", "light", "base", "preset-1", "preset-2", "preset-3", "preset-4"]
Views = Literal["none", "flips", "rotations"]
_SHIPPED = Path(__file__).with_name("recipes")
_DEFAULTS_OF_FORMAT_1 = {"format_version": 1, "least_steps": 8, "select_by": "loss"}
"""Where they differ from default.toml."""


class Recipe(Stored):
    """A whole recipe. What a file leaves out comes from default.toml.

    The defaults here are those of a stored run of format 1, which lacks their keys.
    """

    format_version: Literal[1, 2]
    model: str
    needs_weights: bool = False
    size: int | None = Field(default=None, ge=8, le=4096)
    folds: int = Field(ge=1)
    """A stored run with an explicit validation set has 1."""
    repeats: int = Field(default=1, ge=1, le=100)
    final_model: bool = False
    crop_border: bool = False
    augmentation: list[Preset] = Field(min_length=1)
    sampling: Literal["balanced", "plain"] = "balanced"
    mixup: float = Field(default=0, ge=0)
    loss: Loss
    focal_alpha: float = Field(default=0.25, gt=0, lt=1)
    focal_gamma: float = Field(default=2, ge=0)
    epochs: int = Field(ge=1)
    least_steps: int = Field(ge=0)
    batch_size: int = Field(ge=2)
    optimiser: Literal["adamw", "nadam"] = "adamw"
    learning_rate: float = Field(gt=0, lt=1)
    head_rate_factor: float = Field(gt=0)
    final_rate_factor: float = Field(ge=0, le=1)
    warmup_epochs: float = Field(default=0, ge=0)
    restart_epochs: int = Field(default=0, ge=0)
    frozen_epochs: int = Field(default=0, ge=0)
    weight_decay: float = Field(ge=0)
    ema_decay: float = Field(default=0, ge=0, lt=1)
    freeze_batch_norm: bool
    lora: int = Field(ge=0)
    lora_alpha_factor: float = Field(gt=0)
    lora_dropout: float = Field(ge=0, lt=1)
    select_by: Literal["ppv", "auroc", "loss", "last"]
    patience: int = Field(ge=1)
    test_views: Views = "none"
    pool: Pool

    @property
    def models_per_fold(self) -> int:
        """The number of models that each fold has: one for each preset and repeat."""
        return len(self.augmentation) * self.repeats

    @field_validator("augmentation")
    @classmethod
    def _each_once(cls, presets: list[Preset]) -> list[Preset]:
        if len(set(presets)) < len(presets):
            raise ValueError("list each preset once")
        return presets

    @field_validator("focal_gamma")
    @classmethod
    def _finite_gradient(cls, gamma: float) -> float:
        if 0 < gamma < 1:
            raise ValueError("give 0, or 1 or more, since a sure answer has no gradient in between")
        return gamma

    @field_validator("loss")
    @classmethod
    def _balanced_once(cls, loss: Loss, info: ValidationInfo) -> Loss:
        if loss == "logit-adjusted" and info.data.get("sampling") == "balanced":
            raise ValueError(
                'this one makes up for the rarer class, so it needs sampling = "plain"'
            )
        return loss


def shipped() -> dict[str, Path]:
    """The recipes that come with the package."""
    return {path.stem: path for path in sorted(_SHIPPED.glob("*.toml"))}


def read_recipe(name: str, flags: Mapping[str, Any], recorded: Recipe | None = None) -> Recipe:
    """A shipped recipe or a file, changed by those flags that are not `None`.

    What it leaves out comes from the defaults of its own format or, when a run is resumed, from
    those of the `recorded` recipe's format. So the same command always means the same run.
    """
    path = shipped().get(name, Path(name))
    if not path.is_file():
        raise UsageError(
            f"--recipe {printable(name)}: there is no such file. Give a TOML file, or one of "
            f"{first_few(list(shipped()), 20)}."
        )
    if not (own := _parse(path)):
        raise LabelsError(f"{path}: this holds no setting. Leave out --recipe for the default one.")
    if path == shipped()["default"]:
        own = {}  # it changes nothing, so a resumed run of format 1 keeps that format's defaults
    version = recorded.format_version if recorded else own.get("format_version")
    values = _defaults(version, stops_early="patience" in own) | own
    if values["folds"] in (0, 1):
        raise LabelsError(f"{path}: folds: give 2 or more. For one split, use --validation.")
    given = {key: value for key, value in flags.items() if value is not None}
    if isinstance(values["augmentation"], str):
        values["augmentation"] = [values["augmentation"]]
    try:
        return Recipe.model_validate(values | given, strict=True)
    except ValidationError as error:
        key, fault = str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"]
    fault = fault.removeprefix("Value error, ").removeprefix("Input ")
    if key in given:
        raise UsageError(f"{flag(key)} {fault}.")
    if key not in Recipe.model_fields:
        advice = suggestion(key, Recipe.model_fields) or " Remove it."
        raise LabelsError(f"{path}: unknown key {quoted(key)}.{advice}")
    remedy = "Correct it, or " + ("upgrade rarescore." if key == "format_version" else "remove it.")
    raise LabelsError(f"{path}: {key}: {fault}. {remedy}")


def _defaults(format_version: object, *, stops_early: bool) -> dict[str, Any]:
    """What a file of this recipe format may leave out. A run's plan has a format of its own.

    A run is resumed only if its command still gives its recorded recipe. So a change to
    default.toml needs a new format, with the earlier values kept as those of format 1 are.
    """
    values = _parse(shipped()["default"])
    if format_version == 1:
        values |= _DEFAULTS_OF_FORMAT_1
    if stops_early:  # that needs a figure to watch
        values["select_by"] = "loss"
    return values


def _parse(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(
            decode(path.read_bytes(), str(path)).replace("\r\n", "\n").replace("\r", "\n")
        )
    except (OSError, ValueError, RecursionError) as error:
        raise LabelsError(f"{path}: this cannot be read as TOML ({error}). Correct it.") from None
