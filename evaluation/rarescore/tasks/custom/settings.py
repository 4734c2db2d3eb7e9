"""The settings of a challenge whose metrics are functions of a plug-in."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field

from rarescore.inputs.outputs import SLUG
from rarescore.metrics.metric import Metric
from rarescore.scoring.definitions import CommonKeys, define
from rarescore.scoring.plan import ScoringPlan, ScoringSettings
from rarescore.tasks.custom.measuring import PLUGIN, kind_of

_Slug = Annotated[str, Field(pattern=SLUG)]


class PluginKeys(CommonKeys):
    higher_is_better: bool = True


class CustomSettings(ScoringSettings):
    """docs/reference/plugins.md describes each key."""

    task: str = "custom"
    metrics: dict[str, dict[str, Any]] | None = Field(default=None, min_length=1)
    estimate: Literal["full-set"] | None = None
    empty_cases: bool = False
    blank_columns: list[str] = Field(default_factory=list)
    id_column: str | None = None
    patient_column: str | None = None
    excluded_column: str | None = None
    input_socket: _Slug | None = None
    output_socket: _Slug | list[_Slug] | None = None

    SCORING = ScoringSettings.SCORING | {"metrics", "estimate"}

    def make_plan(self) -> ScoringPlan[Metric]:
        """The metrics, whose functions are looked for once there is something to score."""
        if not self.metrics:
            raise ValueError(
                'task "custom" needs [metrics], such as F1 = { kind = "plugin", function = "f1" }.'
            )
        metrics = []
        for name, keys in self.metrics.items():
            defined = define(name, keys, [PLUGIN], PluginKeys)
            kind = kind_of(name, higher_is_better=defined.keys.higher_is_better)
            metrics.append(replace(defined.metric, kind=kind))
        return self.plan_for(metrics)

    @property
    def functions(self) -> list[str]:
        """The functions that the metrics name."""
        return [name for metric in self.plan.metrics for name in metric.arguments.values() if name]
