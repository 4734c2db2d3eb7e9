"""The settings of an event challenge. The defaults are RARE-VISION's."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from rarescore.metrics.events import MEAN_AP, POOLED_AP
from rarescore.metrics.metric import Metric
from rarescore.scoring.plan import ScoringPlan, ScoringSettings, percent_name
from rarescore.settings import Cut

REGIONS = ("mouth", "esophagus", "stomach", "small intestine", "colon")
LANDMARKS = ("z-line", "pylorus", "ileocecal valve")
FINDINGS = (
    "active bleeding",
    "angiectasia",
    "blood",
    "erosion",
    "erythema",
    "hematin",
    "lymphangioectasis",
    "polyp",
    "ulcer",
)
LABELS = REGIONS + LANDMARKS + FINDINGS


def label_key(label: str) -> str:
    """A label without what is forgiven: letter case, spaces, underscores and hyphens."""
    return re.sub(r"[\s_-]+", "", label.casefold())


def are_regions(labels: Iterable[str]) -> list[bool]:
    """Which of these labels are regions."""
    keys = set(map(label_key, REGIONS))
    return [label_key(label) in keys for label in labels]


def map_name(threshold: float) -> str:
    """The key of the mAP at an IoU threshold, such as mAP_50."""
    return f"mAP_{percent_name(threshold)}"


class EventSettings(ScoringSettings):
    """docs/reference/settings.md describes each key."""

    task: str = "events"
    labels: list[str] = Field(default=list(LABELS), min_length=1)
    iou_thresholds: list[Annotated[float, Field(ge=0.01, le=1)]] = Field(
        default=[0.5, 0.95], min_length=1
    )
    score_iou: float | None = None
    event_rule: Literal["rare-vision", "pooled"] | None = None
    cut: Cut | None = None
    publish_tables: bool = False
    cohorts: dict[str, list[str]] | None = Field(default=None, min_length=1)
    excluded_videos: list[str] | None = None

    SCORING = ScoringSettings.SCORING | {"labels", "iou_thresholds", "score_iou", "event_rule"}

    @property
    def has_official_labels(self) -> bool:
        """Whether the labels are RARE-VISION's."""
        return set(self.labels) == set(LABELS)

    @property
    def is_pooled(self) -> bool:
        """Whether AP is over all videos together, as it is by default for labels of one's own."""
        return self.event_rule == "pooled" if self.event_rule else not self.has_official_labels

    def to_values(self) -> dict[str, Any]:
        """Every key that has an effect, as a settings file holds it."""
        return super().to_values() | {"event_rule": "pooled" if self.is_pooled else "rare-vision"}

    def make_plan(self) -> ScoringPlan[Metric]:
        """The mAP at each threshold. By default the Score is that at `score_iou`, or the first."""
        kind = POOLED_AP if self.is_pooled else MEAN_AP
        metrics = [Metric(map_name(iou), kind, {"iou": iou}) for iou in self.iou_thresholds]
        return self.plan_for(metrics, None if self.score_iou is None else map_name(self.score_iou))

    def check_cohorts(self) -> None:
        """Videos have no columns, so the settings list them."""
        if self.cohort_column is not None:
            raise ValueError("Events have no cohort_column. List each cohort's videos in cohorts.")
        if self.score_cohort is not None and self.cohorts is None:
            raise ValueError("score_cohort needs cohorts. List each cohort's videos there.")

    @property
    def ignored_keys(self) -> dict[str, str]:
        """The keys that can have no effect, each with the setting that causes this."""
        return {"score_iou": "score"} if self.score else {}

    @property
    def ranked_threshold(self) -> float:
        """The IoU threshold of the Score's mAP, or of its first if it sums several."""
        return float(self.plan.metrics[0].arguments["iou"])

    @property
    def ranked_name(self) -> str:
        """The key of that mAP."""
        return map_name(self.ranked_threshold)

    @property
    def ranked_place(self) -> int:
        """Its place in whatever follows the order of the thresholds."""
        return self.iou_thresholds.index(self.ranked_threshold)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.by_mean_rank:
            raise ValueError("Events are ranked on the Score. Remove ranking.")
        return self

    @field_validator("labels")
    @classmethod
    def _distinct_labels(cls, labels: list[str]) -> list[str]:
        keys = set(map(label_key, labels))
        if len(keys) < len(labels) or "" in keys or any("." in key for key in keys):
            raise ValueError("should be distinct names without a dot")
        return labels

    @field_validator("iou_thresholds")
    @classmethod
    def _distinct_thresholds(cls, thresholds: list[float]) -> list[float]:
        if len(set(map(map_name, thresholds))) < len(thresholds):
            raise ValueError("should not repeat a value")
        return thresholds

    @field_validator("score_iou")
    @classmethod
    def _listed_threshold(cls, value: float | None, info: ValidationInfo) -> float | None:
        if value is not None and value not in info.data.get("iou_thresholds", [value]):
            raise ValueError("should be one of iou_thresholds")
        return value
