"""The cases of a test set with their lesions, and the marks of a submission.

A *place* is a row of numbers: x, y and perhaps z for a point, and the lower and then the upper
corner for a box. A region of a mask or map has the box around it, in voxels along x, y and z.

Two things can be set aside. A finding is *excluded* if it need not be found, which is LUNA16's
word. A whole case is *left out* after `amend --exclude`, and the other cases are *scored*.

Lesions may have *classes*, such as polyp and ulcer. Labels can class the same lesions in several
ways, such as by tooth and by diagnosis, and each way is a *scheme*. Most labels have one or none.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from rarescore.arrays import Bools, Floats, Ints
from rarescore.display import counted, natural, quoted
from rarescore.files.columns import Column, name_key
from rarescore.files.stored import Checked
from rarescore.inputs.cases import CaseTable, GroundTruth
from rarescore.inputs.classes import class_key
from rarescore.messages import InputError
from rarescore.metrics.hits import Hits
from rarescore.tasks.lesions.geometry import Geometry
from rarescore.tasks.lesions.geometry import Size as Size

Shape = Literal["points", "boxes", "maps"]

PATIENT = "patient_id"
"""The name of the patient column, whatever the organiser's own sheet called it."""
NO_CLASS = -1
"""In place of a class's number. An excluded finding with no class excuses marks of any class."""


class Form(NamedTuple):
    """What lesions and marks look like, whatever their cases."""

    shape: Shape
    axes: int


class ClassScheme(Checked):
    """One way to class the lesions. A class's number is its place in `names`."""

    column: str
    """The column or key of the labels that holds it."""
    names: tuple[str, ...] = ()
    """The classes that the labels list or hold."""
    codes: dict[str, str] = Field(default_factory=dict)
    """Where the labels number their classes, as COCO's do, the name under each such code."""

    def including(self, names: Iterable[str]) -> "ClassScheme":
        """The scheme, with any of these classes that it lacks after its own, in natural order."""
        known = {"", *map(class_key, self.names)}
        new = {class_key(name): name for name in sorted(set(names), reverse=True)}
        added = [name for key, name in new.items() if key not in known]
        return self.model_copy(update={"names": (*self.names, *sorted(added, key=natural))})

    def numbers(self, names: Sequence[str]) -> Ints:
        """The number of each of these classes, or `NO_CLASS`."""
        number_of_key = {class_key(name): number for number, name in enumerate(self.names)}
        number_of = {name: number_of_key.get(class_key(name), NO_CLASS) for name in set(names)}
        return np.array([number_of[name] for name in names], dtype=np.int64)


class Lesion(Checked):
    """One annotated finding: a lesion, or with `excluded` a place where marks do not count."""

    place: tuple[float, ...]
    diameter: float | None = Field(default=None, gt=0)
    excluded: bool = False
    """Whether it need not be found. A mark on it counts for nothing."""
    crowd: bool = False
    """Whether an excluded box is COCO's crowd, whose overlap is a share of the mark's own area."""
    classes: tuple[str, ...] = ()
    """The name of its class in each scheme. An excluded finding may have none."""
    runs: str | None = Field(default=None, pattern=r"^[0-9]+ [0-9]+( [0-9]+ [0-9]+)*$")
    """A region's voxels: the first index and the length of each run along x."""

    def class_in(self, scheme: int) -> str:
        """The name of its class in the scheme of this number, which is empty if it has none."""
        return self.classes[scheme] if scheme < len(self.classes) else ""

    @property
    def voxels(self) -> int:
        """How many voxels a region has. A point or a box has none."""
        return sum(map(int, (self.runs or "").split()[1::2]))


class CaseRecord(Checked):
    """One image or scan."""

    id: str
    public_id: str | None = None
    """The name that `pack` gave it, where `id` is hidden."""
    image_number: int | str | None = None
    """Its id in a COCO file, as it is written there. By that pycocotools orders tied marks."""
    columns: dict[str, str] = Field(default_factory=dict)
    """What else the labels say of it, such as its patient and centre."""
    size: Size | None = None
    """That of its mask, or for boxes that of its image where the labels tell it."""
    geometry: Geometry | None = None
    """Where the voxels of its mask lie. Labels that were stored in version 1 do not say."""
    left_out: bool = False
    """Whether `amend` excluded it. A submission may still mark it, to no effect."""
    lesions: tuple[Lesion, ...] = ()

    @property
    def public_name(self) -> str:
        """What participants call it."""
        return self.public_id or self.id

    @property
    def lesion_count(self) -> int:
        """How many lesions a submission should find."""
        return 0 if self.left_out else sum(not lesion.excluded for lesion in self.lesions)


class Lesions(NamedTuple):
    """The findings of all cases as arrays, case by case and in file order within a case."""

    case: Ints
    place: Floats
    diameter: Floats
    """NaN where there is none."""
    excluded: Bools
    crowd: Bools
    classes: Ints
    """The number of each finding's class. Shape (findings, schemes)."""


@dataclass(frozen=True, eq=False, kw_only=True)
class LesionTruth(GroundTruth):
    """The labels. The cases are sorted by id, so that the order of a file changes no sample."""

    shape: Shape
    axes: int
    """2 or 3."""
    records: Sequence[CaseRecord]
    """Each case with its lesions, as the labels are stored."""
    schemes: tuple[ClassScheme, ...] = ()
    """Without any, classes play no part."""
    chosen_classes: tuple[int, ...] | None = None
    """The classes of the first scheme that count, where the settings pick some."""
    amounts: Mapping[str, Floats] = field(default_factory=dict)
    """Under the name of each column that a metric has as its `per`, each case's number."""
    in_millimetres: bool = False
    """Whether the names of a sheet's coordinates say so."""
    may_be_centres: bool = False
    """Whether a sheet's boxes have a plain x and y, which were read as their corners."""
    unused_numbers: tuple[str, ...] = ()
    """The columns of a 2D sheet that could be a third axis: frames, slices and unknown numbers."""

    @classmethod
    def of(
        cls,
        name: str,
        shape: Shape,
        axes: int,
        records: Sequence[CaseRecord],
        schemes: Sequence[ClassScheme] = (),
    ) -> "LesionTruth":
        """The labels, with the table of cases that the records describe.

        Each scheme gains the classes that the lesions hold. Without a scheme, they lose theirs.
        """
        if not schemes:
            records = list(map(_without_classes, records))
        schemes = tuple(
            scheme.including(each.class_in(number) for case in records for each in case.lesions)
            for number, scheme in enumerate(schemes)
        )
        columns = [
            Column(heading, [case.columns.get(heading, "") for case in records]).in_one_spelling()
            for heading in dict.fromkeys(heading for case in records for heading in case.columns)
        ]
        is_renamed = any(case.public_id for case in records)
        cases = CaseTable(
            count=len(records),
            ids=[case.id for case in records],
            public_ids=[case.public_name for case in records] if is_renamed else None,
            excluded=np.array([case.left_out for case in records], dtype=np.bool_),
            columns=columns,
        ).with_patients(next((column for column in columns if column.name == PATIENT), None))
        return cls(name=name, cases=cases, shape=shape, axes=axes, records=records, schemes=schemes)

    def with_records(self, records: Sequence[CaseRecord]) -> "LesionTruth":
        """Labels of the same form for other cases, which have no cohorts."""
        truth = self.of(self.name, self.shape, self.axes, records, self.schemes)
        return replace(self, cases=truth.cases, records=records, schemes=truth.schemes, amounts={})

    def require_settled_axes(self, known_columns: Collection[str]) -> None:
        """Refuse a column that could be a third axis, since only rows with a lesion fill it."""
        of_cases = {name for case in self.records if not case.lesions for name in case.columns}
        known = set(map(name_key, [*of_cases, *known_columns]))
        if names := [name for name in self.unused_numbers if name_key(name) not in known]:
            raise InputError(
                f"{self.name}: {quoted(names[0])} could be a third coordinate. If it is, call it z "
                "or make it part of the id. If it plays no part, set axes = 2."
            )

    @property
    def form(self) -> Form:
        """The form that the marks must have."""
        return Form(shape=self.shape, axes=self.axes)

    @cached_property
    def lesions(self) -> Lesions:
        """Every finding. Those of a case that is left out, or a class not chosen, are excluded."""
        found = [lesion for case in self.records for lesion in case.lesions]
        case = np.repeat(np.arange(len(self.records)), [len(case.lesions) for case in self.records])
        classes = np.empty((len(found), len(self.schemes)), dtype=np.int64)
        for number, scheme in enumerate(self.schemes):
            classes[:, number] = scheme.numbers([lesion.class_in(number) for lesion in found])
        excluded = np.array([lesion.excluded for lesion in found], bool) | ~self.counted[case]
        return Lesions(
            case=case,
            place=as_places([lesion.place for lesion in found], self.shape, self.axes),
            diameter=np.array([lesion.diameter or np.nan for lesion in found]),
            excluded=excluded | ~self.is_chosen(classes),
            crowd=np.array([lesion.crowd for lesion in found], bool),
            classes=classes,
        )

    def is_chosen(self, classes: Ints) -> Bools:
        """Which findings or marks are of a class that counts. They have a column per scheme."""
        if self.chosen_classes is None:
            return np.ones(len(classes), dtype=np.bool_)
        return np.isin(classes[:, 0], self.chosen_classes)

    @cached_property
    def coco_order(self) -> Ints:
        """Each case's place among tied marks: by COCO's ids, or else in natural order.

        Where `pack` renamed the cases, their own order may tell of their lesions and plays no part.
        """
        keys: list[Any] = [None if case.public_id else case.image_number for case in self.records]
        if None in keys:
            keys = [natural(case.public_name) for case in self.records]
        elif str in map(type, keys):
            keys = list(map(str, keys))  # so "10" comes before "7", as in pycocotools
        return np.argsort(sorted(range(len(keys)), key=keys.__getitem__))

    @property
    def has_lesion(self) -> Bools:
        """Which cases have a lesion to find."""
        return self.lesions_per_case > 0

    @property
    def positives(self) -> Sequence[Bools]:
        """The cases that have a lesion."""
        return [self.has_lesion]

    @cached_property
    def lesions_per_case(self) -> Ints:
        """How many lesions a submission should find in each case."""
        return np.bincount(self.lesions.case[~self.lesions.excluded], minlength=self.cases.count)

    def describe(self) -> str:
        """The labels in a few words."""
        counts = self.lesions_per_case[self.counted]
        return (
            f"{counted(int(counts.sum()), 'lesion')} in {np.count_nonzero(counts):,} of "
            f"{counted(len(counts), 'case')}"
        )


def _without_classes(case: CaseRecord) -> CaseRecord:
    if not any(lesion.classes for lesion in case.lesions):
        return case
    lesions = tuple(lesion.model_copy(update={"classes": ()}) for lesion in case.lesions)
    return case.model_copy(update={"lesions": lesions})


class Marks(NamedTuple):
    """What a submission points at, in file order."""

    case: Ints
    place: Floats
    score: Floats
    classes: Ints | None = None
    """The number of each mark's class, where the labels have classes. Shape (marks, schemes)."""

    def take(self, chosen: Bools | Ints) -> "Marks":
        """Some of the marks."""
        classes = None if self.classes is None else self.classes[chosen]
        return Marks(self.case[chosen], self.place[chosen], self.score[chosen], classes)


@dataclass(frozen=True)
class LesionPredictions:
    """Checked marks on the cases of the labels."""

    marks: Marks
    overlaps: Hits | None = None
    """For maps, the IoU of every pair that shares a voxel. The voxels themselves are not kept."""
    case_scores: Floats | None = None
    """A score for each case, where these were submitted apart from the marks."""


def as_places(rows: Sequence[Sequence[float]], shape: Shape, axes: int) -> Floats:
    """Places as an array, which has the right width even when there are none."""
    width = {"points": axes, "boxes": 4, "maps": 6}[shape]
    return np.array(rows, dtype=np.float64).reshape(len(rows), width)


def joined_marks(parts: Iterable[Marks], shape: Shape, axes: int) -> Marks:
    """Several files' or jobs' marks, one after the other."""
    empty = Marks(np.empty(0, np.int64), as_places([], shape, axes), np.empty(0))
    cases, places, scores, classes = zip(empty, *parts, strict=True)
    given = [each for each in classes if each is not None and len(each)]
    joined = np.concatenate(cases), np.concatenate(places), np.concatenate(scores)
    return Marks(*joined, classes=np.concatenate(given) if given else None)


def in_id_order(cases: Iterable[CaseRecord]) -> list[CaseRecord]:
    """The cases as a `LesionTruth` holds them."""
    return sorted(cases, key=lambda case: case.id)


@dataclass(frozen=True)
class LesionCounts:
    """What the matching gave, over all marks or those at a threshold."""

    lesions: int
    true_positives: int
    false_positives: int
    missed: int

    def __str__(self) -> str:
        return (
            f"The marks find {self.true_positives:,} of {counted(self.lesions, 'lesion')} and miss "
            f"{self.missed:,}, with {counted(self.false_positives, 'false positive')}."
        )
