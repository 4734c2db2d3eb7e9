"""What a user says of a model besides its name: its weights, its input, and how it runs."""

from dataclasses import dataclass
from pathlib import Path

from rarescore_baseline.features import Precision, Preprocessing
from rarescore_baseline.networks import ModelSource


@dataclass(frozen=True)
class ModelOptions:
    """The options that `extract` and `finetune` share. `None` leaves a choice to the step."""

    weights: Path | None = None
    preprocessing: Preprocessing | None = None
    precision: Precision | None = None
    workers: int | None = None
    device: str | None = None

    def source(self, model: str, size: int | None, usual: Preprocessing = "model") -> ModelSource:
        """The model to load, for square images of `size` pixels or else of its own size."""
        shape = (size, size) if size else None
        return ModelSource(model, self.weights, shape, self.preprocessing or usual)
