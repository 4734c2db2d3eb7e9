"""The settings of a lesion challenge."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from rarescore.display import quoted
from rarescore.inputs.outputs import SLUG, Output, Values, any_output
from rarescore.metrics.kinds import KINDS
from rarescore.metrics.lesions import COCO_IOUS, COCO_KINDS, FROC, LESION_KINDS, RATE_KINDS
from rarescore.metrics.metric import Kind, Metric
from rarescore.scoring.definitions import CommonKeys, define
from rarescore.scoring.plan import ScoringPlan, ScoringSettings
from rarescore.settings import PLAIN_PATH, Settings
from rarescore.tasks.lesions.model import Shape

Matching = Literal["score", "any", "nearest", "overlap", "coco"]
Duplicates = Literal["drop", "false"]

_USUAL_METRICS = {"CPM": {"kind": "froc"}, "AP": {"kind": "lesion_ap"}, "F1": {"kind": "lesion_f1"}}
_AT_A_THRESHOLD = {
    "F1": {"kind": "lesion_f1"},
    "Sensitivity": {"kind": "lesion_sensitivity"},
    "PPV": {"kind": "lesion_ppv"},
    "False positives per case": {"kind": "false_positives_per_case"},
}
_USUAL_IOU = {"boxes": 0.5, "maps": 0.1, "points": -math.inf}
_PATH = f"^{PLAIN_PATH}$"
_Slug = Annotated[str, Field(pattern=SLUG)]
_Side = Annotated[int, Field(ge=1, lt=2**31)]
_Ending = Annotated[str, Field(min_length=1)]
_ClassName = Annotated[
    str, Field(min_length=1), BeforeValidator(lambda name: str(name) if type(name) is int else name)
]
_MaskValues = Annotated[list[Annotated[int, Field(ge=1)]], Field(min_length=1)]


class HitRule(BaseModel):
    """When a mark is close enough to a lesion."""

    model_config = Settings.model_config

    by: Literal["distance", "iou"]
    radius: float | None = Field(default=None, gt=0, le=1e12)
    at_least: float | None = Field(default=None, ge=1e-9, le=1)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if (self.at_least if self.by == "distance" else self.radius) is not None:
            raise ValueError('takes radius with by = "distance", and at_least with by = "iou"')
        return self


class LesionMetricKeys(CommonKeys):
    """What a metric of lesions may set for itself."""

    class_column: str | None = Field(default=None, min_length=1)


@dataclass(frozen=True)
class LesionMetric(Metric):
    """A metric, and the classes over which it is the mean."""

    class_column: str | None = None
    """Its own, in place of the settings'."""


class LesionSettings(ScoringSettings):
    """docs/reference/settings.md describes each key."""

    task: str = "lesions"
    shape: Shape | None = None
    axes: Literal[2, 3] | None = None
    mask_values: _MaskValues | Literal["any"] | None = None
    coordinates: Literal["pixels", "mm", "shares"] = "pixels"
    image_size: Annotated[list[_Side], Field(min_length=2, max_length=2)] | None = None
    hit: HitRule | None = None
    matching: Matching = "score"
    duplicates: Duplicates = "false"
    most_marks: int | None = Field(default=None, ge=1, lt=2**31)
    mark_name: str | None = Field(default=None, min_length=1)
    class_column: str | None = Field(default=None, min_length=1)
    classes: list[_ClassName] | None = Field(default=None, min_length=1)
    mark_classes: dict[str, _ClassName] | None = Field(default=None, min_length=1)
    pool_classes: bool = False
    other_names: list[str] | None = None
    """The only names that an entry may have beside `mark_name`. Without it, any will do."""
    strict_entries: bool | None = None
    """Whether each entry of a job's output needs a probability, and its name spelt exactly."""
    coordinate_range: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None
    threshold: float | None = None
    metrics: dict[str, dict[str, Any]] | None = Field(default=None, min_length=1)
    estimate: Literal["full-set"] | None = None
    """The only estimate for lesions. Settings may say so, as those for detection do."""
    resample: Literal["image", "patient"] | None = None
    input_socket: str | None = Field(default=None, pattern=SLUG)
    image_ending: str | None = None
    further_inputs: dict[_Slug, _Ending] | None = None
    further_paths: dict[_Slug, Annotated[str, Field(pattern=_PATH)]] | None = None
    output_socket: str | None = Field(default=None, pattern=SLUG)
    output_path: str | None = Field(default=None, pattern=_PATH)
    case_score_socket: str | None = Field(default=None, pattern=SLUG)
    case_score_path: str | None = Field(default=None, pattern=_PATH)
    id_column: str | None = None
    score_column: str | None = None
    patient_column: str | None = None

    SCORING = ScoringSettings.SCORING | {"hit", "matching", "duplicates", "most_marks", "metrics"}
    SCORING |= {"threshold"}

    def make_plan(self) -> ScoringPlan[LesionMetric]:
        """The metrics of lesions, and those of whole cases that need no grades or targets."""
        for_cases = (kind for kind in KINDS if kind.values != "grades" and not kind.of_top_target)
        kinds = [*LESION_KINDS, *for_cases]
        defined = self._definitions().items()
        return self.plan_for([_lesion_metric(name, keys, kinds) for name, keys in defined])

    def _definitions(self) -> Mapping[str, dict[str, Any]]:
        """A `threshold` goes to the rates of lesions. Where there is none, it brings its own."""
        if self.threshold is None:
            return self.metrics or _USUAL_METRICS
        listed, rates = dict(self.metrics or {}), [kind.name for kind in RATE_KINDS]
        if not any(keys.get("kind") in rates for keys in listed.values()):
            listed |= {name: keys for name, keys in _AT_A_THRESHOLD.items() if name not in listed}
        return {
            name: {"threshold": self.threshold, **keys} if keys.get("kind") in rates else keys
            for name, keys in listed.items()
        }

    def implied_by(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """A threshold's metrics take the place of the usual ones, and so of their Score."""
        has_metrics = self.metrics or "preset" in values
        return {"score": None} if "threshold" in values and not has_metrics else {}

    @property
    def thresholds(self) -> list[float]:
        """The scores at which the metrics or the counts cut."""
        given = [self.threshold, *(each.arguments.get("threshold") for each in self.plan.metrics)]
        return sorted({each for each in given if isinstance(each, int | float)})

    @property
    def amount_columns(self) -> list[str]:
        """The columns of the cases per unit of which false positives count."""
        of_froc = (metric for metric in self.plan.metrics if metric.kind is FROC)
        return sorted({metric.arguments["per"] for metric in of_froc} - {None})

    def class_column_of(self, metric: Metric) -> str | None:
        """The column of a metric's classes, or `None` for the usual one."""
        return (isinstance(metric, LesionMetric) and metric.class_column) or self.class_column

    @property
    def class_columns(self) -> list[str | None]:
        """The columns of classes to read, each once, with the settings' own first if it is used.

        `None` stands for the usual column, which the labels may lack.
        """
        if self.pool_classes and self.mark_name is None:
            return []
        of_lesions = [metric for metric in self.plan.metrics if metric.kind in LESION_KINDS]
        columns = dict.fromkeys(map(self.class_column_of, of_lesions)) or [self.class_column]
        return sorted(columns, key=lambda column: column != self.class_column)

    @property
    def ignored_keys(self) -> dict[str, str]:
        """The keys that can have no effect, each with the setting that causes this."""
        if self.mark_name is not None:
            return {"classes": "mark_name"}
        unused = ["class_column", "classes", "mark_classes"] if self.pool_classes else []
        return dict.fromkeys(unused, "pool_classes")

    @property
    def case_metrics(self) -> list[Metric]:
        """The metrics that ask whether a case has a lesion, and not where."""
        return [metric for metric in self.plan.metrics if metric.kind not in LESION_KINDS]

    @property
    def case_output(self) -> Output:
        """What a case's score must be, to suit all those metrics."""
        wanted = {metric.kind.values for metric in self.case_metrics}
        strictest_first: list[Values] = ["decisions", "probabilities"]
        return any_output(next((each for each in strictest_first if each in wanted), "scores"))

    @property
    def needs_scores(self) -> bool:
        """Whether each mark must have a score. A rate of all marks does without."""
        return (self.most_marks, self.threshold) != (None, None) or any(
            metric.kind not in RATE_KINDS or metric.arguments["threshold"] is not None
            for metric in self.plan.metrics
        )

    @property
    def jobs_give_case_scores(self) -> bool:
        """Whether each job writes its case's score apart from its marks."""
        return bool(self.case_score_socket or self.case_score_path)

    @property
    def in_pixels(self) -> bool:
        """Whether points and boxes are in pixels. On a 3D scan they are always in millimetres."""
        return self.coordinates == "pixels" and self.axes != 3

    @property
    def radius(self) -> float | None:
        """How far a point may lie from a lesion, if that is not the lesion's own radius."""
        return self.hit.radius if self.hit else None

    def least_iou(self, shape: Shape) -> float:
        """The IoU from which a box or region hits a lesion. Points have no such bound."""
        return self.hit.at_least if self.hit and self.hit.at_least else _USUAL_IOU[shape]

    @model_validator(mode="after")
    def _metrics_fit(self) -> Self:
        if "counts" in (self.metrics or ()):
            raise ValueError("the metric 'counts' has a name that the results use. Rename it.")
        if self.other_names is not None and self.mark_name is None:
            raise ValueError("other_names needs a mark_name. Set one.")
        if self.coordinate_range and self.coordinate_range[0] >= self.coordinate_range[1]:
            raise ValueError("coordinate_range has the lowest value first. Correct it.")
        if self.further_inputs and self.input_socket in (None, *self.further_inputs):
            raise ValueError("further_inputs needs an input_socket besides its own. Set one.")
        if unknown := sorted({*(self.further_paths or ())} - {*(self.further_inputs or ())}):
            raise ValueError(
                f"further_paths names {quoted(unknown[0])}, which further_inputs lacks. Correct it."
            )
        return self


def own_ious(metrics: Sequence[Metric]) -> list[float]:
    """The IoUs at which COCO's metrics among these match the marks."""
    of_coco = (metric for metric in metrics if metric.kind in COCO_KINDS)
    return sorted({iou for metric in of_coco for iou in metric.arguments["iou"] or COCO_IOUS})


def _lesion_metric(name: str, definition: dict[str, Any], kinds: Sequence[Kind]) -> LesionMetric:
    defined = define(name, definition, kinds, LesionMetricKeys)
    metric, column = defined.metric, defined.keys.class_column
    if column and metric.kind not in LESION_KINDS:
        raise ValueError(
            f"the metric {quoted(name)} is of whole cases, which have no classes. Remove its "
            "class_column."
        )
    return LesionMetric(metric.name, metric.kind, metric.arguments, class_column=column)
