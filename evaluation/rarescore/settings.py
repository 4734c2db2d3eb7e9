"""The keys of challenge.toml that every task has, and how files, presets and flags change them.

Each task adds its own keys in a subclass. A field's `description` is the help of its flag.
"""

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, ValidationError, field_validator

from rarescore import limits
from rarescore.display import flag, quoted, suggestion
from rarescore.messages import LabelsError, UsageError
from rarescore.plugin import Plugin

FORMAT_VERSION = 2
PUBLIC_DECIMALS = 4
"""Where the settings say nothing. Further digits would show the effect of single hidden labels."""
ALL_DECIMALS = 15
"""The highest `decimals`, which leaves the figures unrounded."""
PLAIN_PATH = r"[\w-][\w.-]*(/[\w-][\w.-]*)*"
"""A socket's path, which cannot lead out of a job's folder."""

ErrorKind = Literal[
    "order", "stack", "names", "copies", "cohort", "constant", "grid", "empty", "tables", "units"
]
"""The findings for which `pack` refuses a phase."""
Cut = Literal["tuple", "per-label"]
"""How frame tables become events. Every command that reads labels offers it as a flag."""
_WRITTEN_IN_FULL = {"task", "submission", "labels_file", "seed", "iterations"}
"""`pack` and `amend` always write these keys, and a person hardly ever writes all of them."""
_METRICS_AT_A_THRESHOLD = ("Sensitivity", "Specificity", "PPV", "NPV", "AUROC")


def _opened(plugin: object) -> object:
    if plugin is not None and not isinstance(plugin, Plugin):
        raise ValueError("is never taken from settings, but from --plugin or the argument plugin")
    return plugin


class Settings(BaseModel):
    """Checked, frozen settings. docs/reference/settings.md describes each key."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True
    )

    format_version: int = Field(default=FORMAT_VERSION, ge=1, le=FORMAT_VERSION)
    task: str
    submission: Literal["algorithm", "file"] | None = None
    input_path: str | None = Field(
        default=None,
        description="the folder of a job's image under /input, or . for /input itself (default: "
        "images/ and the socket's slug, less '-images')",
    )
    labels_file: str | None = None
    sheet: str | None = Field(default=None, description="the sheet of a workbook that has several")
    seed: int = Field(default=0, ge=0, lt=2**32, description="seed of the draws")
    iterations: int = Field(default=1000, ge=1, le=limits.ITERATIONS, description="number of draws")
    decimals: int | None = Field(
        default=None,
        ge=1,
        le=ALL_DECIMALS,
        description=f"round the public figures to this (default {PUBLIC_DECIMALS})",
    )
    allow: list[ErrorKind] | None = Field(
        default=None,
        description="go on in spite of this kind of finding, which a refusal names; may be "
        "repeated",
    )
    shuffle_seed: int | None = Field(
        default=None, ge=0, description="seed of the order (default: random)"
    )
    tag_key: str | None = Field(default=None, min_length=32, repr=False)
    tag: str | None = Field(default=None, pattern=r"^[-\w]+$", exclude=True)
    plugin_sha256: str | None = Field(default=None, pattern=r"^[0-9a-f]{64}$")
    plugin: Annotated[Plugin | None, PlainValidator(_opened)] = Field(default=None, exclude=True)
    """The file that the user gave. Settings only carry it: see `with_plugin`."""
    preset: str | None = Field(
        default=None, exclude=True, description="a published challenge's settings, such as isic2024"
    )

    SCORING: ClassVar[set[str]] = {"seed", "iterations", "decimals"}
    """The keys that say how to score, and not how to read. A preset sets them all anew."""

    @field_validator("input_path")
    @classmethod
    def _within_the_input(cls, path: str | None) -> str | None:
        if path and not re.fullmatch(rf"\.|{PLAIN_PATH}", path):
            raise ValueError("should be a folder under /input, such as images/ct, or . for /input")
        return "" if path == "." else path

    @property
    def by_mean_rank(self) -> bool:
        """Whether teams are ranked by the mean of their ranks on each metric."""
        return False

    @property
    def scores_as_its_preset(self) -> bool:
        """Whether there is a preset, and nothing has changed its metrics or their rules."""
        if self.preset is None:
            return False
        plain = self.from_file({"preset": self.preset}, "")
        rules = self.SCORING - Settings.SCORING
        return all(getattr(self, key) == getattr(plain, key) for key in rules)

    @property
    def public_decimals(self) -> int:
        """The decimals of the platform's metrics.json. Local results follow `decimals` alone."""
        return self.decimals or PUBLIC_DECIMALS

    @property
    def ignored_keys(self) -> dict[str, str]:
        """The keys that can have no effect, each with the setting that causes this."""
        return {}

    @property
    def given(self) -> dict[str, Any]:
        """The keys that were set."""
        return {key: getattr(self, key) for key in self.model_fields_set}

    def implied_by(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The keys that change with these `values`, unless those set them too."""
        return {}

    def to_values(self) -> dict[str, Any]:
        """Every key that has an effect, as a settings file holds it."""
        return self.model_dump(exclude_none=True, exclude=set(self.ignored_keys))

    @classmethod
    def from_file(cls, values: Mapping[str, Any], name: str) -> Self:
        """Check the content of a settings file."""
        return cls.model_construct().with_file(values, name)  # spares building the validator

    def with_file(self, values: Mapping[str, Any], name: str) -> Self:
        """These settings, changed by a file and its preset. The public message repeats no value."""
        try:
            return self._changed(values)
        except _Fault as error:
            key, fault = error.args
        if not key:
            message = fault
        elif key not in (known := type(self).model_fields):
            message = f"unknown key {quoted(key)}.{suggestion(key, known) or ' Remove it.'}"
        elif key == "format_version":
            message = (
                f"format_version must be from 1 to {FORMAT_VERSION}. If the file is from "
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
        spell = flag if flags else str
        try:
            return self._changed(given, spell)
        except _Fault as error:
            key, fault = error.args
        if not key:
            raise UsageError(fault)
        if key not in type(self).model_fields:
            raise UsageError(f"{spell(key)} does not apply to the {self.task} task. Leave it out.")
        raise UsageError(f"{spell(key)} {fault}, but is {quoted(given.get(key))}.")

    def _changed(self, values: Mapping[str, Any], spell: Callable[[str], str] = str) -> Self:
        if not values:
            return self
        if values.get("task", self.task) != self.task:
            raise _Fault("", f"task must be {self.task} for these labels. Leave it out.")
        below = self.given
        if "preset" in values:
            kept = {key: value for key, value in below.items() if key not in self.SCORING}
            below = _overlaid(self._preset(values["preset"], spell), kept)
        if "metrics" in values:  # they replace those that the rest was meant for
            below = {key: value for key, value in below.items() if key not in ("score", "ranking")}
        try:
            changed = self.model_validate(_overlaid(below, {**self.implied_by(values), **values}))
        except ValidationError as error:
            raise _Fault(*first_fault(error)) from None
        for key, cause in changed.ignored_keys.items():
            if key in values:
                raise _Fault("", f"{spell(key)} has no effect with {cause}. Leave one of them out.")
        return changed

    def _preset(self, name: object, spell: Callable[[str], str]) -> dict[str, Any]:
        from rarescore.presets import preset_names, read_preset

        if not isinstance(name, str) or name not in preset_names():
            listed, nearest = ", ".join(preset_names()), suggestion(str(name), preset_names())
            raise _Fault("", f"{spell('preset')} must be one of {listed}.{nearest}")
        if (values := read_preset(name)).get("task", self.task) != self.task:
            raise _Fault(
                "", f"{spell('preset')} {name} is not for the {self.task} task. Leave it out."
            )
        return values


def _overlaid(below: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    """One layer of keys over another. Another input socket does not inherit the first's path."""
    sockets = [layer["input_socket"] for layer in (below, above) if "input_socket" in layer]
    is_other_socket = len(sockets) == 2 and sockets[0] != sockets[1]
    return {**below, **({"input_path": None} if is_other_socket else {}), **above}


class _Fault(Exception):
    """A key and what is wrong with it, or no key and a whole sentence."""


def first_fault(error: ValidationError) -> tuple[str, str]:
    """The key that pydantic refused first, and why, in words that follow the key."""
    fault = error.errors()[0]
    text = fault["msg"].removeprefix("Value error, ").replace("Field required", "is missing")
    for subject in ("Input ", "List ", "String ", "Dictionary "):
        text = text.removeprefix(subject)
    key, *within = map(str, fault["loc"] or [""])
    return key, f"({quoted(within[-1])}) {text}" if within and within[-1].isidentifier() else text


def migrated(values: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of a settings file, such that a packed ground truth keeps its rules.

    Any other file is left as it is, and so takes the present defaults.
    """
    version = values.get("format_version")
    if version is None or not values.keys() >= _WRITTEN_IN_FULL:
        return dict(values)
    defaults: dict[str, Any] = {"decimals": ALL_DECIMALS} if version == 1 else {}
    if values["task"] == "lesions":  # since there are classes, `pack` always writes this key
        defaults["pool_classes"] = True
    elif values["task"] == "events":  # and so it does this one
        defaults["event_rule"] = "rare-vision"
    elif version == 1 and values["task"] == "detection" and "threshold" in values:
        defaults["metrics"] = {name: {"kind": name.lower()} for name in _METRICS_AT_A_THRESHOLD}
    elif version == 1 and values["task"] == "detection":
        defaults["estimate"] = "draws"
    return {**defaults, **values}
