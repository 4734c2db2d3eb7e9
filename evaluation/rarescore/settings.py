"""The keys of challenge.toml that every task has. Each task adds its own in a subclass."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rarescore import limits
from rarescore.display import flag, quoted, suggestion
from rarescore.errors import LabelsError, UsageError

FORMAT_VERSION = 1


class Settings(BaseModel):
    """Checked, frozen settings. docs/reference/settings.md describes each key."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True
    )

    format_version: int = Field(default=FORMAT_VERSION, ge=1, le=FORMAT_VERSION)
    task: str
    submission: Literal["algorithm", "file"] | None = None
    labels_file: str | None = None
    sheet: str | None = None
    seed: int = Field(default=0, ge=0, lt=2**32)
    iterations: int = Field(default=1000, ge=1, le=limits.ITERATIONS)
    decimals: int | None = Field(default=None, ge=1, le=15)
    shuffle_seed: int | None = Field(default=None, ge=0)
    tag_key: str | None = Field(default=None, min_length=32, repr=False)

    @classmethod
    def from_file(cls, values: Mapping[str, Any], name: str) -> Self:
        """Check the content of a settings file. The public message repeats no value."""
        if not values:
            return cls.model_construct()  # spares building the validator
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            key, fault = _first_fault(error)
        if key not in cls.model_fields:
            advice = suggestion(key, cls.model_fields) or " Remove it."
            message = f"unknown key {quoted(key)}.{advice}"
        elif key == "format_version":
            message = (
                f"format_version must be {FORMAT_VERSION} for this release. If the file is from "
                "a newer release, upgrade rarescore."
            )
        else:
            message = f"{key} {fault}. Correct it, or remove it to get the default."
        raise LabelsError(f"{name}: {message}", public=f"challenge.toml: {message}")

    def override(self, values: Mapping[str, Any], *, flags: bool = False) -> Self:
        """These settings, changed by arguments or by command-line flags. `None` changes nothing."""
        given = {
            # A numpy scalar stands for its Python value.
            key: value.item() if getattr(value, "shape", None) == () else value
            for key, value in values.items()
            if value is not None
        }
        if not given:
            return self
        try:
            return self.model_validate({**self.model_dump(exclude_unset=True), **given})
        except ValidationError as error:
            key, fault = _first_fault(error)
        name = flag(key) if flags else key
        if key not in type(self).model_fields:
            raise UsageError(f"{name} does not apply to the {self.task} task. Leave it out.")
        raise UsageError(f"{name} {fault}, but is {quoted(given.get(key))}.")


def _first_fault(error: ValidationError) -> tuple[str, str]:
    fault = error.errors()[0]
    text = fault["msg"].removeprefix("Value error, ")
    for subject in ("Input ", "List ", "String "):
        text = text.removeprefix(subject)
    return str(fault["loc"][0]), text
