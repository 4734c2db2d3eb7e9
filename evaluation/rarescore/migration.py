"""Settings that `pack` or `amend` wrote in format 1, with the defaults of that format spelt out."""

from collections.abc import Mapping
from typing import Any

from rarescore.settings import ALL_DECIMALS

_WRITTEN_IN_FULL = {"task", "submission", "labels_file", "seed", "iterations"}
"""`pack` and `amend` always write these keys, and a person hardly ever writes all of them."""
_METRICS_AT_A_THRESHOLD = ("Sensitivity", "Specificity", "PPV", "NPV", "AUROC")


def migrated(values: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of a settings file, such that a packed ground truth keeps its rules.

    Any other file is left as it is, and so takes the present defaults.
    """
    if values.get("format_version") != 1 or not values.keys() >= _WRITTEN_IN_FULL:
        return dict(values)
    defaults: dict[str, Any] = {"decimals": ALL_DECIMALS}
    if values["task"] == "detection" and "threshold" in values:
        defaults["metrics"] = {name: {"kind": name.lower()} for name in _METRICS_AT_A_THRESHOLD}
    elif values["task"] == "detection":
        defaults["estimate"] = "draws"
    return {**defaults, **values}
