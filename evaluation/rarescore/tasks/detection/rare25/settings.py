"""The settings of RARE25's protocol."""

from typing import Literal

from pydantic import Field

from rarescore.metrics.curves import PpvRule
from rarescore.scoring.results import percent_name
from rarescore.settings import Settings

EstimateKind = Literal["auto", "draws", "full-set"]
DRAW_KEYS = ("ratio", "resample", "positive_patients", "negative_patients")
"""The keys that say how to draw, and have no effect on a full-set estimate."""
FEWEST_DRAWN = 20
"""The positives that a draw must hold to be steady, and for `auto` to choose draws."""


class Rare25Settings(Settings):
    """docs/reference/settings.md describes each key."""

    estimate: EstimateKind = "auto"
    ratio: float = Field(default=100.0, ge=1, le=1e9)
    recall: float = Field(default=0.9, gt=0, le=1)
    ppv_rule: PpvRule = "interpolated"
    resample: Literal["image", "patient"] = "image"
    positive_patients: int = Field(default=10, ge=1, le=1_000_000)
    negative_patients: int = Field(default=1000, ge=1, le=1_000_000)

    def positives_per_draw(self, negatives: int) -> int:
        """How many positives a draw of images takes beside this many negatives."""
        return max(1, int(negatives / self.ratio))

    @property
    def ppv_name(self) -> str:
        """The key of the PPV, such as PPV@90RECALL."""
        return f"PPV@{percent_name(self.recall)}RECALL"

    @property
    def ppv_arguments(self) -> dict[str, object]:
        """The arguments of a `ppv` that gives none of its own."""
        return {"recall": self.recall, "rule": self.ppv_rule}
