"""Opening what `tune`, `predict` and `ablate` decode: features with heads, or tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

from rarescore_baseline.scorer import (
    EventSettings,
    Messages,
    SubmissionError,
    are_regions,
    first_few,
)
from rarescore_baseline.video.probabilities import Evidence, evidence_of_tables
from rarescore_baseline.video.recipe import Order

if TYPE_CHECKING:
    from rarescore_baseline.trained import Trained


@dataclass(frozen=True)
class VideoInputs:
    """A folder for each backbone. Without `heads` they hold tables, and torch is not loaded."""

    folders: Sequence[Path]
    heads: Path | None = None
    label_names: list[str] | None = None
    sheet: str | None = None
    device: str | None = None

    @cached_property
    def trained(self) -> "Trained | None":
        """The opened heads."""
        if self.heads is None:
            return None
        from rarescore_baseline.trained import open_trained

        return open_trained(self.heads)

    def evidence(self, settings: EventSettings, messages: Messages) -> Evidence:
        """What the heads say of the features, or else what the tables hold."""
        if self.trained is None:
            return evidence_of_tables(self.folders, settings, messages)
        from rarescore_baseline.devices import choose_device
        from rarescore_baseline.video.training import evidence_of_heads

        return evidence_of_heads(self.folders, self.trained, choose_device(self.device))


def require_regions(evidence: Evidence, order: Order) -> None:
    """Refuse to put regions in order where a table has no column for one."""
    absent = list(compress(evidence.absent, are_regions(evidence.absent)))
    if absent and order != "none":
        raise SubmissionError(
            f"The tables have no column for {first_few(absent)}, so the regions cannot be put in "
            "order. Add them, or tune with --order none."
        )
