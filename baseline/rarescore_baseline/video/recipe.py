"""What `baseline tune` chooses and stores: how to fuse, and how to decode."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from rarescore_baseline.scorer import Checked, Cut, EventSettings, Singles, Stored
from rarescore_baseline.video import fusion

Order = Literal["viterbi", "running-max", "none"]
Share = Annotated[float, Field(ge=0, le=1)]
Length = Annotated[int, Field(ge=1, le=1_000_000)]


class Cleaning(Checked):
    """The median's window in rows, and the shortest run and gap that stay, in frames."""

    window: Length = 1
    opening: Length = 1
    closing: Length = 1

    @field_validator("window")
    @classmethod
    def _odd(cls, window: int) -> int:
        if window % 2 == 0:
            raise ValueError("should be odd")
        return window


class Decoder(Checked):
    """From fused probabilities to events. The defaults are the report's, but for the order."""

    order: Order = "viterbi"
    cut: Cut = "tuple"
    anatomy: Cleaning = Cleaning(window=15, opening=10, closing=5)
    findings: Cleaning = Cleaning(window=7, opening=3, closing=2)
    reach: int = Field(default=50, ge=0, le=1_000_000_000)
    """How many frames a landmark may lie from its regions."""
    thresholds: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    """0.5 for a label that is not listed."""


class Member(Checked):
    """One backbone, or one folder of probabilities, in the fusion."""

    name: str
    weight: Share
    heads: dict[str, list[Share]] = Field(min_length=1)
    """Each head's weight for each label."""


class DecodingRecipe(Stored):
    """The file that `tune` writes and `predict` reads."""

    labels: list[str]
    """The names of the event labels."""
    members: list[Member] = Field(min_length=1)
    temperature: float = Field(default=1.0, ge=0.2, le=100)
    decoder: Decoder = Decoder()
    heads_id: str | None = None
    """The trained heads that it was tuned for; `None` for tables."""
    tuned_on: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        EventSettings(labels=self.labels)
        rows = [row for member in self.members for row in member.heads.values()]
        if any(len(row) != len(self.labels) for row in rows):
            raise ValueError("each head should have one weight per label")
        sums = [np.sum(list(member.heads.values()), axis=0) for member in self.members]
        if not np.allclose([*np.ravel(sums), sum(m.weight for m in self.members)], 1, atol=1e-3):
            raise ValueError("the weights of the members, and of their heads, should add up to 1")
        if unknown := self.decoder.thresholds.keys() - set(self.labels):
            raise ValueError(f"{min(unknown)!r} has a threshold but is no label")
        return self

    def fuse(self, evidence: Sequence[Singles]) -> Singles:
        """One video's probabilities, from those of each member's heads."""
        used = [pair for pair in zip(self.members, evidence, strict=True) if pair[0].weight]
        blends = [fusion.blend(heads, np.array(list(m.heads.values()))) for m, heads in used]
        return fusion.temper(fusion.mix(blends, [m.weight for m, _ in used]), self.temperature)


def untuned(label_names: Sequence[str], members: Mapping[str, Sequence[str]]) -> DecodingRecipe:
    """Equal weights and the default decoder, for members with these heads."""
    alike = []
    for name, heads in members.items():
        weights = {head: [1 / len(heads)] * len(label_names) for head in heads}
        alike.append(Member(name=name, weight=1 / len(members), heads=weights))
    return DecodingRecipe(format_version=1, labels=list(label_names), members=alike)
