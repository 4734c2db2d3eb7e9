"""The settings of a detection challenge."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from rarescore.display import quoted
from rarescore.inputs.classes import class_key
from rarescore.inputs.outputs import CaseSettings, Output
from rarescore.inputs.scales import Scale
from rarescore.scoring.plan import (
    EstimateKind,
    RankingRule,
    ScoringPlan,
    ScoringSettings,
    require_distinct_keys,
)
from rarescore.tasks.detection.rare25 import DRAW_KEYS, Rare25Settings
from rarescore.tasks.detection.targets import (
    KINDS_WITH_PREVALENCE,
    DetectionMetric,
    Prevalence,
    Target,
)

_AT_A_THRESHOLD = {
    "Balanced accuracy": {"kind": "balanced_accuracy"},
    "Sensitivity": {"kind": "sensitivity"},
    "Specificity": {"kind": "specificity"},
    "PPV": {"kind": "ppv"},
    "NPV": {"kind": "npv"},
    "AUROC": {"kind": "auroc"},
}
"""The metrics where there is a `threshold` and no `[metrics]`. The Score counts both classes."""


class Aggregate(BaseModel):
    """How rows become one case."""

    model_config = CaseSettings.model_config

    by: str
    how: Literal["mean", "max"] = "mean"


class DetectionSettings(Rare25Settings):
    """docs/reference/settings.md describes each key."""

    task: str = "detection"
    ranking: RankingRule = "score"
    aggregate: Aggregate | None = None
    threshold: float | None = Field(
        default=None,
        description="score the decisions of this threshold, fixed beforehand: balanced accuracy, "
        "sensitivity, specificity, PPV and NPV",
    )
    threshold_scale: Scale | None = Field(
        default=None, description="what the threshold is; scores on the other scale are refused"
    )
    prevalence: Prevalence | None = Field(
        default=None,
        description="give the PPV and NPV at this share of positives (default: the set's own)",
    )
    metrics: dict[str, dict[str, Any]] | None = Field(default=None, min_length=1)

    SCORING = ScoringSettings.SCORING | {*DRAW_KEYS, "estimate", "recall", "ppv_rule", "metrics"}
    SCORING |= {"threshold", "threshold_scale", "prevalence"}

    @property
    def definitions(self) -> Mapping[str, Mapping[str, Any]] | None:
        """Each metric's name and definition, unless the metrics are RARE25's."""
        return self.metrics or (None if self.threshold is None else _AT_A_THRESHOLD)

    def make_plan(self) -> ScoringPlan[DetectionMetric]:
        """RARE25's plan, unless the settings have metrics or a threshold."""
        if (definitions := self.definitions) is None:
            plan = self.rare25_plan()
            needs_draws = self.resample == "patient" or self.ppv_rule == "official"
            usual: EstimateKind = "draws" if needs_draws else "auto"
        else:
            from rarescore.tasks.detection.definitions import MetricDefaults, define_metric

            defaults = MetricDefaults(self.ppv_arguments, self.threshold, self.prevalence)
            metrics = [
                define_metric(name, own, self, defaults) for name, own in definitions.items()
            ]
            plan, usual = self.plan_for(_sharing_decisions(metrics)), "full-set"
        estimate = usual if self.estimate == "auto" else self.estimate
        return replace(plan, estimate=estimate, targets=_metrics_of_each_target(plan.metrics))

    @property
    def has_one_threshold(self) -> bool:
        """Whether one threshold and its counts can stand for the Score. Targets each have one."""
        target = self.plan.metrics[0].first_target
        return target.name is None and not target.grades

    @property
    def outputs(self) -> list[Output]:
        """What the metrics need, each once. The first is the ranked metric's."""
        needed = (output for metric in self.plan.metrics for output in metric.targets.values())
        return list(dict.fromkeys(needed))

    @property
    def all_targets(self) -> list[Target]:
        """The targets of all metrics, each once. The first is the ranked metric's."""
        return list(
            dict.fromkeys(target for metric in self.plan.metrics for target in metric.targets)
        )

    @property
    def target_names(self) -> list[str]:
        """The names under `targets`, and those under each metric's own."""
        own = [each.get("targets") or () for each in (self.metrics or {}).values()]
        return list(dict.fromkeys(name for names in [self.targets or (), *own] for name in names))

    @property
    def own_label_columns(self) -> list[str]:
        """The columns that metrics name as their `label_column`."""
        return list(dict.fromkeys(t.label_column for t in self.all_targets if t.label_column))

    @property
    def needs_label_column(self) -> bool:
        """Whether some metric is on the classes of the usual label column."""
        return any(not (target.name or target.label_column) for target in self.all_targets)

    @property
    def merges_rows(self) -> bool:
        """Whether `aggregate` makes one case of several rows."""
        return self.aggregate is not None

    @property
    def draws_patients(self) -> bool:
        """Whether RARE25's draws are made, of a set number of patients."""
        return self.plan.estimate == "draws" and self.resample == "patient"

    @property
    def ignored_keys(self) -> dict[str, str]:
        """The keys that can have no effect, each with the setting that causes this."""
        ignored_keys: dict[str, str] = {}
        if self.plan.estimate == "full-set":
            cause = 'estimate = "full-set"'
            if self.estimate == "auto":
                cause = 'metrics of your own, unless estimate = "draws" is given beside them'
            ignored_keys |= dict.fromkeys(DRAW_KEYS, cause)
        kinds = [definition.get("kind") for definition in (self.definitions or {}).values()]
        if kinds and "ppv" not in kinds:
            ignored_keys |= dict.fromkeys(["recall", "ppv_rule"], "metrics that hold no ppv")
        elif self.threshold is not None and all(
            "rule" not in m.arguments for m in self.plan.metrics
        ):
            ignored_keys |= dict.fromkeys(["recall", "ppv_rule"], "a threshold")
        if not any(kind in KINDS_WITH_PREVALENCE for kind in kinds):
            ignored_keys["prevalence"] = "no threshold, and no ppv or npv among metrics of your own"
        if self.targets:
            ignored_keys |= dict.fromkeys(["positive", "negatives", "score_column"], "targets")
        if self.submission == "file":
            ignored_keys["stack_size"] = 'submission = "file"'
        return ignored_keys

    def to_values(self) -> dict[str, Any]:
        """Every key that has an effect, as a settings file holds it."""
        return super().to_values() | {"estimate": self.plan.estimate}

    def implied_by(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """A threshold brings its own metrics. New metrics do not inherit the draws of others."""
        if "threshold" not in values:
            return {"estimate": "auto"} if "metrics" in values else {}
        implied = {"estimate": "full-set", "threshold_scale": None}
        return implied | ({} if self.metrics else {"score": None})

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        metrics = self.plan.metrics
        require_distinct_keys("targets", self.target_names)
        if self.threshold is not None and self.estimate == "draws":
            raise ValueError('A threshold is tested on the full set. Leave out estimate = "draws".')
        for metric in metrics:
            if clash := self._clash(metric):
                raise ValueError(f"the metric {quoted(metric.name)} {clash}.")
            _require_counted_positives(metric)
        return self

    def _clash(self, metric: DetectionMetric) -> str | None:
        """What in these settings does not go with a metric, in words that follow its name."""
        on_draws = self.estimate == "draws"
        if on_draws and metric.ratio is not None:
            key = "a prevalence" if metric.prevalence else "a ratio of its own"
            return (
                f'has {key}, which has no effect with estimate = "draws". Leave it out, or set '
                'estimate = "full-set"'
            )
        if on_draws and metric.first_target.grades:
            return 'is on grades, which have no positives to draw. Set estimate = "full-set"'
        if metric.first_target.grades and (self.aggregate or metric.first_target.name):
            return "is on grades, which go with neither aggregate nor targets. Leave one out"
        if metric.kind.values == "decisions" and self.aggregate and self.aggregate.how == "mean":
            return (
                f'is a {metric.kind.name}, but an aggregate by "mean" gives no decisions. Use "max"'
            )
        return None


def _metrics_of_each_target(metrics: Sequence[DetectionMetric]) -> dict[str, list[str]]:
    """A metric of the top target has no value for any one of them."""
    names_of: dict[str, list[str]] = {}
    for metric in metrics:
        for name in filter(None, (target.name for target in metric.targets)):
            names_of.setdefault(name, []).extend([] if metric.kind.of_top_target else [metric.name])
    return names_of


def _sharing_decisions(metrics: list[DetectionMetric]) -> list[DetectionMetric]:
    """Let the ranking metrics take decisions too, from a column where a threshold would."""
    lenient = {
        replace(output, values="scores"): output
        for metric in metrics
        for output in metric.targets.values()
        if output.values == "scores or decisions"
    }
    return [
        replace(metric, targets={t: lenient.get(o, o) for t, o in metric.targets.items()})
        for metric in metrics
    ]


def _require_counted_positives(metric: DetectionMetric) -> None:
    for target in metric.targets:
        positives = [target.name] if target.name else target.positives
        if not set(map(class_key, positives)).isdisjoint(map(class_key, target.ignore)):
            raise ValueError(
                f"ignore leaves out the class that {'targets' if target.name else 'positive'} "
                f"names for the metric {quoted(metric.name)}. Take it out of ignore, or give that "
                "metric an ignore of its own."
            )
