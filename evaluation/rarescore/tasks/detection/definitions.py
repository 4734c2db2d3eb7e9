"""From an entry of `[metrics]`, with the keys that it may set for itself, to a detection metric."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from rarescore.display import quoted
from rarescore.files.columns import as_text
from rarescore.inputs.classes import class_key
from rarescore.inputs.outputs import SLUG, CaseSettings, ScoreRange, Targets
from rarescore.metrics.kinds import KINDS
from rarescore.metrics.metric import Metric
from rarescore.scoring.definitions import CommonKeys, define
from rarescore.tasks.detection.targets import (
    KINDS_WITH_PREVALENCE,
    DetectionMetric,
    Prevalence,
    with_targets,
)

_KINDS_WITH_RATIO = (*KINDS_WITH_PREVALENCE, "auprc")


_OF_ONE_CLASS = ("positive", "negatives", "score_column", "label_column")
"""The keys that say nothing where there are targets."""


class OwnKeys(CommonKeys):
    """Each but `ratio` takes the place of the setting of the same name, for one metric."""

    positive: str | Annotated[list[str], Field(min_length=1)] | None = None
    negatives: list[str] | None = Field(default=None, min_length=1)
    ignore: list[str] | None = None
    targets: Targets | None = None
    label_column: str | None = None
    score_column: str | None = None
    score_range: ScoreRange | None = None
    output_socket: str | None = Field(default=None, pattern=SLUG)
    ratio: float | None = Field(default=None, gt=0, le=1e9)
    prevalence: Prevalence | None = None


class MetricDefaults(NamedTuple):
    """What the settings give to each metric that says nothing else."""

    ppv_arguments: Mapping[str, Any]
    threshold: float | None
    prevalence: float | None


def define_metric(
    name: str, definition: Mapping[str, Any], settings: CaseSettings, defaults: MetricDefaults
) -> DetectionMetric:
    """One entry of `[metrics]`. A fault is a `ValueError` with a whole sentence."""
    if defaults.threshold is not None and _lacks_only_a_threshold(definition):
        definition = {"threshold": defaults.threshold, **definition}
    has_targets = settings.targets or definition.get("targets")
    kinds = [kind for kind in KINDS if has_targets or not kind.of_top_target]
    defined = define(name, definition, kinds, OwnKeys, defaults={"ppv": defaults.ppv_arguments})
    metric, keys = defined.metric, defined.keys

    overridden = OwnKeys.model_fields.keys() & CaseSettings.model_fields.keys()
    own = {key: getattr(keys, key) for key in overridden if getattr(keys, key) is not None}
    own_settings = settings.model_copy(update=own)
    prevalence = keys.prevalence
    if prevalence is None and metric.kind.name in KINDS_WITH_PREVALENCE:
        prevalence = defaults.prevalence
    if clash := _clash(metric, keys, prevalence, own_settings):
        raise ValueError(f"the metric {quoted(name)} {clash}.")
    return replace(
        with_targets(metric, own_settings, keys.label_column),
        ratio=keys.ratio if prevalence is None else (1 - prevalence) / prevalence,
        prevalence=prevalence,
    )


def _lacks_only_a_threshold(definition: Mapping[str, Any]) -> bool:
    """Whether the kind takes a threshold, and the definition sets no other operating point."""
    arguments = definition.keys() - OwnKeys.model_fields.keys()
    return any(
        kind.name == definition.get("kind") and {"threshold", *arguments} <= kind.parameters.keys()
        for kind in KINDS
    )


def _clash(
    metric: Metric, keys: OwnKeys, prevalence: float | None, settings: CaseSettings
) -> str | None:
    """What is wrong with a metric's own keys, in words that follow its name."""
    kind, grades = metric.kind, list(map(as_text, metric.arguments.get("grades", ())))
    if keys.ratio is not None and kind.name not in _KINDS_WITH_RATIO:
        return f"has a ratio, which {kind.name} does not take. Remove it"
    if prevalence is not None and kind.name not in KINDS_WITH_PREVALENCE:
        return f"has a prevalence, which {kind.name} does not take. Remove it"
    if keys.ratio is not None and prevalence is not None:
        return "has both a ratio and a prevalence, which say the same. Leave one of them out"
    if kind.of_top_target and len(settings.targets or ()) < 2:
        return f"is a {kind.name} over targets. List two classes or more, or give a threshold"
    for key in _OF_ONE_CLASS:
        if settings.targets and getattr(keys, key) is not None:
            return f"sets {key}, which has no effect with targets. Leave one of them out"
    if grades and (keys.positive or keys.negatives):
        return "has grades, and so no positive or negative class. Leave one of them out"
    if len(set(map(class_key, grades))) < len(grades):
        return "lists a grade twice. List each once, in order"
    return None
