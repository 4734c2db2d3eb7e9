"""The settings that say how cases are read, and the outputs that a submission must hold."""

from typing import Literal, NamedTuple

from pydantic import Field

from rarescore.settings import Settings

SLUG = r"^[-a-zA-Z0-9_]+$"
Values = Literal["scores", "probabilities", "decisions"]


class Output(NamedTuple):
    """One value per case that a submission must give."""

    column: str | None
    """Its column in a table. Without one, the rule for finding the score applies."""
    socket: str
    """Its socket in a job."""
    values: Values = "scores"
    positive: str | None = None
    """The class that it scores, which may name its column."""


class CaseSettings(Settings):
    """docs/reference/settings.md describes each key."""

    input_socket: str = Field(default="stacked-barretts-esophagus-endoscopy-images", pattern=SLUG)
    output_socket: str = Field(default="stacked-neoplastic-lesion-likelihoods", pattern=SLUG)
    stack_size: int | None = Field(default=None, ge=1)
    positive: str | None = None
    negatives: list[str] | None = Field(default=None, min_length=1)
    ignore: list[str] | None = None
    targets: list[str] | None = Field(default=None, min_length=1)
    id_column: str | None = None
    label_column: str | None = None
    label_name: str | None = None
    score_column: str | None = None
    patient_column: str | None = None
    public_id_column: str | None = None
    excluded_column: str | None = None

    @property
    def outputs(self) -> list[Output]:
        """What the metrics need, each once. The first is the ranked metric's."""
        columns: list[str | None] = [*self.targets] if self.targets else [self.score_column]
        return [Output(name, self.output_socket, "scores", self.positive) for name in columns]
