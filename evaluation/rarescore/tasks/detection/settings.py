"""The settings of a detection challenge. The defaults are RARE25's."""

from typing import Literal

from pydantic import Field

from rarescore.cases.settings import CaseSettings
from rarescore.results import percent_name
from rarescore.tasks.detection.metrics.curves import PpvRule
from rarescore.tasks.detection.metrics.kinds import Metric


class DetectionSettings(CaseSettings):
    """docs/reference/settings.md describes each key."""

    task: str = "detection"
    ratio: float = Field(default=100.0, ge=1, le=1e9)
    recall: float = Field(default=0.9, gt=0, le=1)
    ppv_rule: PpvRule = "interpolated"
    resample: Literal["image", "patient"] = "image"
    positive_patients: int = Field(default=10, ge=1, le=1_000_000)
    negative_patients: int = Field(default=1000, ge=1, le=1_000_000)

    @property
    def ppv_name(self) -> str:
        """The key of the PPV, such as PPV@90RECALL."""
        return f"PPV@{percent_name(self.recall)}RECALL"

    @property
    def reported(self) -> list[Metric]:
        """The metrics, the ranked one first."""
        ppv = Metric(self.ppv_name, "ppv", {"recall": self.recall, "rule": self.ppv_rule})
        return [ppv, Metric("AUROC", "auroc"), Metric("AUPRC", "auprc")]
