"""The labels.json that `pack`, `amend` and `split` write."""

from typing import Literal, Self

from pydantic import Field, model_validator

from rarescore.files.output import Document
from rarescore.files.stored import Stored
from rarescore.tasks.lesions.model import (
    CaseRecord,
    ClassScheme,
    LesionTruth,
    Shape,
    as_places,
)


class StoredLabels(Stored):
    """Every case with its lesions. Masks are held as runs, so no image is needed to score."""

    format_version: Literal[1, 2]
    """Version 1 has no classes and no geometry, so neither plays a part in its bundles."""
    shape: Shape
    axes: Literal[2, 3]
    schemes: list[ClassScheme] = Field(default_factory=list)
    cases: list[CaseRecord] = Field(min_length=1)

    @model_validator(mode="after")
    def _whole(self) -> Self:
        lesions = [lesion for case in self.cases for lesion in case.lesions]
        width = as_places([], self.shape, self.axes).shape[1]
        if any(len(lesion.place) != width for lesion in lesions):
            raise ValueError(f"each place needs {width} numbers")
        has_voxels = all(case.size for case in self.cases) and all(each.runs for each in lesions)
        if self.shape == "maps" and not has_voxels:
            raise ValueError("each case needs a size, and each lesion its runs")
        if len({case.id for case in self.cases}) < len(self.cases):
            raise ValueError("an id is repeated")
        return self

    def to_truth(self, name: str) -> LesionTruth:
        """The labels that were stored."""
        return LesionTruth.of(name, self.shape, self.axes, self.cases, self.schemes)


def is_stored(document: object) -> bool:
    """Whether parsed JSON is meant as `StoredLabels`."""
    return isinstance(document, dict) and {"format_version", "shape", "cases"} <= document.keys()


def to_document(truth: LesionTruth) -> Document:
    """The labels as `StoredLabels`."""
    cases = [case.model_dump(mode="json", exclude_defaults=True) for case in truth.records]
    schemes = [scheme.model_dump(mode="json", exclude_defaults=True) for scheme in truth.schemes]
    form = {"shape": truth.shape, "axes": truth.axes, "schemes": schemes}
    return {"format_version": 2, **form, "cases": cases}
