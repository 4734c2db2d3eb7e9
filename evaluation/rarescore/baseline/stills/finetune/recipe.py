"""Recipes: how to fine-tune, as a TOML file. docs/reference/entry.md describes each key."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError, field_validator

from rarescore.baseline.stills.pooling import Pool
from rarescore.display import first_few, flag, printable, quoted, suggestion
from rarescore.errors import LabelsError, UsageError
from rarescore.files.stored import Stored
from rarescore.files.text import decode

Loss = Literal["cross-entropy", "weighted-cross-entropy", "ppv-surrogate"]
Preset = Literal["none", "light", "base", "preset-1", "preset-2", "preset-3", "preset-4"]
_SHIPPED = Path(__file__).with_name("recipes")


class Recipe(Stored):
    """A whole recipe. What a file leaves out comes from default.toml."""

    format_version: Literal[1]
    model: str
    needs_weights: bool = False
    size: int | None = Field(default=None, ge=8, le=4096)
    folds: int = Field(ge=2)
    augmentation: list[Preset] = Field(min_length=1)
    loss: Loss
    epochs: int = Field(ge=1)
    least_steps: int = Field(ge=0)
    batch_size: int = Field(ge=2)
    learning_rate: float = Field(gt=0, lt=1)
    head_rate_factor: float = Field(gt=0)
    final_rate_factor: float = Field(ge=0, le=1)
    weight_decay: float = Field(ge=0)
    freeze_batch_norm: bool
    lora: int = Field(ge=0)
    lora_alpha_factor: float = Field(gt=0)
    lora_dropout: float = Field(ge=0, lt=1)
    select_by: Literal["ppv", "auroc", "loss"]
    patience: int = Field(ge=1)
    pool: Pool

    @field_validator("augmentation")
    @classmethod
    def _each_once(cls, presets: list[Preset]) -> list[Preset]:
        if len(set(presets)) < len(presets):
            raise ValueError("list each preset once")
        return presets


def shipped() -> dict[str, Path]:
    """The recipes that come with the package."""
    return {path.stem: path for path in sorted(_SHIPPED.glob("*.toml"))}


def read_recipe(name: str, flags: Mapping[str, Any]) -> Recipe:
    """A shipped recipe or a file, changed by those flags that are not `None`."""
    path = shipped().get(name, Path(name))
    if not path.is_file():
        raise UsageError(
            f"--recipe {printable(name)}: there is no such file. Give a TOML file, or one of "
            f"{first_few(list(shipped()))}."
        )
    if not (own := _parse(path)):
        raise LabelsError(f"{path}: this holds no setting. Leave out --recipe for the default one.")
    values = _parse(shipped()["default"]) | own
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


def _parse(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(
            decode(path.read_bytes(), str(path)).replace("\r\n", "\n").replace("\r", "\n")
        )
    except (OSError, ValueError, RecursionError) as error:
        raise LabelsError(f"{path}: this cannot be read as TOML ({error}). Correct it.") from None
