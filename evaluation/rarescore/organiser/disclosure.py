"""How much of the hidden labels one upload can learn from the digits that are published."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass

from rarescore.arrays import Bools
from rarescore.display import counted
from rarescore.files.output import Document
from rarescore.metrics.metric import Metric
from rarescore.metrics.probabilities import entropy
from rarescore.scoring.result import Result


@dataclass(frozen=True)
class Disclosure:
    """What metrics.json can tell, beside what there is to know."""

    decimals: int
    figures: int
    """The numbers in metrics.json that depend on the submission."""
    bits_per_figure: float
    label_bits: float
    """The entropy of the labels, for someone who knows how common each is."""
    labels_read: int
    """The labels that one crafted upload reads exactly from a loss. Without a loss, 0."""

    @classmethod
    def of(
        cls,
        result: Result,
        metrics: Sequence[Metric],
        labels: Iterable[Bools],
        cohort_sizes: Sequence[int],
    ) -> "Disclosure":
        """From any submission's result. `labels` has a yes or no per case for each question."""
        decimals, labels = result.settings.public_decimals, list(labels)
        published = result.to_metrics()
        published.pop("protocol", None)
        largest_loss = max(metric.kind.largest_loss or 0 for metric in metrics)
        sizes = cohort_sizes or [len(labels[0])]
        return cls(
            decimals=decimals,
            figures=_count_numbers(published) - 1,  # the Score repeats or sums others
            bits_per_figure=decimals * math.log2(10),
            label_bits=sum(len(own) * entropy(own.mean()) for own in labels if 0 < own.mean() < 1)
            / math.log(2),
            labels_read=sum(_read_from_a_loss(largest_loss, size, decimals) for size in sizes),
        )

    def to_dict(self) -> Document:
        """The key `disclosure` of `audit --json`."""
        return asdict(self)

    def __str__(self) -> str:
        def uploads(figures: int) -> str:
            needed = math.ceil(self.label_bits / (figures * self.bits_per_figure))
            return counted(max(needed, 1), "crafted upload")

        return (
            f"A figure with {counted(self.decimals, 'decimal')} can tell a team about "
            f"{self.bits_per_figure:.0f} bits, and the labels hold {self.label_bits:,.0f}. So "
            f"reading them all takes at least {uploads(1)} where only the Score is shown, and "
            f"{uploads(self.figures)} where all {self.figures:,} figures of metrics.json are."
        )


def _read_from_a_loss(largest_loss: float, cases: int, decimals: int) -> int:
    """The labels that one published mean loss gives.

    A probability of 0.5 loses the same under either label. The other cases get probabilities under
    which their labels move the mean by 1, 2, 4, ... of its last digit, up to the largest loss.
    """
    last_digits = largest_loss / cases * 10**decimals
    return min(cases, int(last_digits).bit_length())


def _count_numbers(document: object) -> int:
    if isinstance(document, dict):
        document = list(document.values())
    if isinstance(document, list):
        return sum(map(_count_numbers, document))
    return isinstance(document, int | float)
