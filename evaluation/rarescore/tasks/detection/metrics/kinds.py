"""A metric as an object, and the list of kinds. To add a kind, add one entry to `KINDS`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from rarescore.arrays import Bools, Floats
from rarescore.tasks.detection.metrics import curves
from rarescore.tasks.detection.metrics.kernel import Counts, Thresholds


@dataclass(frozen=True)
class Kind:
    """A way to measure."""

    function: Callable[..., Floats]
    """From counts to one value per sample. Its keyword arguments are those of the metric."""
    title: Callable[..., str]
    """The metric in words, from those arguments."""
    chance: Callable[..., float] | None = None
    """What random scores earn, from the prevalence and those arguments."""
    higher_is_better: bool = True


KINDS = {
    "auroc": Kind(curves.auroc, lambda: "AUROC", lambda _: 0.5),
    "auprc": Kind(curves.auprc, lambda: "AUPRC", lambda share: share),
    "ppv": Kind(
        curves.ppv,
        lambda recall, rule: f"PPV at {recall * 100:g}% recall",
        lambda share, **_: share,
    ),
}


@dataclass(frozen=True)
class Metric:
    """A kind with its arguments, under the name that is its key in metrics.json."""

    name: str
    kind: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    ratio: float | None = None
    """The negatives weigh this many times the positives. Without it, they count as they are."""

    @property
    def title(self) -> str:
        """The metric in words."""
        return KINDS[self.kind].title(**self.arguments)

    @property
    def higher_is_better(self) -> bool:
        """The metric's direction."""
        return KINDS[self.kind].higher_is_better

    def chance(self, prevalence: float) -> float | None:
        """What random scores earn."""
        chance = KINDS[self.kind].chance
        share = prevalence if self.ratio is None else 1 / (1 + self.ratio)
        return None if chance is None else chance(share, **self.arguments)

    def on_draws(self, counts: Counts) -> Floats:
        """The value on each of a batch of bootstrap samples."""
        weighted = counts if self.ratio is None else counts.at_ratio(self.ratio)
        return KINDS[self.kind].function(weighted, **self.arguments)

    def on_full_set(self, positive: Bools, scores: Floats) -> float:
        """The value on all cases."""
        counts = Thresholds(scores[positive], scores[~positive]).count_full_set()
        return float(self.on_draws(counts).item())
