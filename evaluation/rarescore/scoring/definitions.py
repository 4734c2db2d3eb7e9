"""From a metric's definition in the settings to a checked `Metric`.

A fault is a `ValueError` with a whole sentence, which pydantic hands on.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError, create_model

from rarescore.display import quoted, suggestion
from rarescore.metrics.metric import Kind, Metric
from rarescore.scoring.plan import key_of
from rarescore.settings import Settings, first_fault

# Keys that stand beside a metric's own, in metrics.json or in the documents of `--json`.
_TAKEN_KEYS = re.compile(
    r"Score|signature|warnings|targets|cohorts|groups|threshold|at_threshold|name|reason|rank"
    r"|(posi|nega)tives|first_place_share|rank_interval|mean[_ ]rank|a|b|values"
    r"|rank_confidence|non_inferior|mean_of_groups|protocol|class_counts"
    r"|difference|interval|p_value|p_adjusted|distinguishable|.* 95% CI (Lower|Upper) Bound|"
)


class CommonKeys(BaseModel):
    """The keys that any metric may have beside its kind's arguments. A task may add more."""

    model_config = Settings.model_config

    kind: str


Keys = TypeVar("Keys", bound=CommonKeys)


@dataclass(frozen=True, eq=False)
class MetricDefinition(Generic[Keys]):
    """A checked definition."""

    metric: Metric
    keys: Keys


def define(
    name: str,
    definition: Mapping[str, Any],
    kinds: Sequence[Kind],
    keys_type: type[Keys],
    defaults: Mapping[str, Mapping[str, Any]] = {},
) -> MetricDefinition[Keys]:
    """One metric. `defaults` has, under a kind's name, arguments that may be left out."""
    subject = f"the metric {quoted(name)}"
    if _TAKEN_KEYS.fullmatch(key_of(name)) or not name.isprintable():
        raise ValueError(f"{subject} has a name that the results use or cannot hold. Rename it.")
    wanted = definition.get("kind")
    if not (namesakes := [kind for kind in kinds if kind.name == wanted]):
        names = list(dict.fromkeys(kind.name for kind in kinds))
        nearest = suggestion(str(wanted or name), names)
        raise ValueError(f"{subject} needs a kind, one of {', '.join(names)}.{nearest}")
    usual = defaults.get(namesakes[0].name, {})
    given = [key for key in definition if key not in keys_type.model_fields]
    kind = _kind_taking(given, usual, namesakes, keys_type, subject)
    usual = {key: value for key, value in usual.items() if key in kind.parameters}
    try:
        keys = _model(kind, keys_type).model_validate({**usual, **definition})
    except ValidationError as error:
        key, fault = first_fault(error)
        raise ValueError(f"in {subject}, {key} {fault}. Correct it.") from None
    arguments = {key: getattr(keys, key) for key in kind.parameters}
    return MetricDefinition(Metric(key_of(name), kind, arguments), keys)


def _kind_taking(
    given: Sequence[str],
    usual: Mapping[str, Any],
    namesakes: Sequence[Kind],
    keys_type: type[CommonKeys],
    subject: str,
) -> Kind:
    """Of the kinds that share a name, the first that takes the given arguments and lacks none."""
    known = [key for kind in namesakes for key in kind.parameters]
    for key in given:
        if key not in known:
            advice = suggestion(str(key), [*keys_type.model_fields, *known]) or " Remove it."
            raise ValueError(
                f"{subject} has {quoted(key)}, which {namesakes[0].name} does not take.{advice}"
            )
    for kind in namesakes:
        if set(given) <= kind.parameters.keys() and set(_required(kind)) <= {*given, *usual}:
            return kind
    if len(namesakes) == 1:
        return namesakes[0]  # checking its arguments will name the one that is missing
    choices = " or ".join(f"({', '.join(kind.parameters)})" for kind in namesakes)
    raise ValueError(f"{subject} takes the arguments {choices}. Give those of one form alone.")


def _required(kind: Kind) -> list[str]:
    return [name for name, each in kind.parameters.items() if each.default is each.empty]


@cache
def _model(kind: Kind, keys_type: type[Keys]) -> type[Keys]:
    """The common keys, and the kind's arguments with the types that its function declares."""
    fields: dict[str, Any] = {
        name: (each.annotation, ... if each.default is each.empty else each.default)
        for name, each in kind.parameters.items()
    }
    return create_model("MetricDefinition", __base__=keys_type, **fields)
