"""A detection map for each case, as marks and their overlaps with the lesions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rarescore.display import first_few
from rarescore.files.sources import Source
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.inputs import voxels
from rarescore.tasks.lesions.inputs.checks import refuse_too_many
from rarescore.tasks.lesions.model import (
    CaseRecord,
    Hits,
    LesionPredictions,
    Marks,
    joined_hits,
    joined_marks,
)
from rarescore.tasks.lesions.regions import overlaps


class MapFile(NamedTuple):
    """One case's map, before it is read."""

    case: int
    source: Source
    title: str
    """What messages call it."""


class CaseMarks(NamedTuple):
    """The marks of one map, and their overlaps. These count lesions and marks within the case."""

    case: int
    marks: Marks
    overlaps: Hits


def read_maps(
    files: Sequence[MapFile], cases: Sequence[CaseRecord], messages: Messages
) -> LesionPredictions:
    """Only a few maps are in memory at a time. That of a case that is left out is not read."""
    turned: list[MapFile] = []

    def read(file: MapFile) -> CaseMarks | InputError:
        try:
            found = voxels.read_map(file.source, file.title, cases[file.case].size)
        except InputError as error:
            return error
        direction = found.direction
        if not _is_identity(direction) and cases[file.case].is_turned_against(direction):
            turned.append(file)
        return of_one_map(found, file.case, cases[file.case])

    parts, total = [], 0
    wanted = [file for file in files if not cases[file.case].left_out]
    for file, part in zip(wanted, voxels.map_in_threads(read, wanted), strict=True):
        if isinstance(part, InputError):
            messages.problem(part)
        else:
            total += len(part.marks.case)
            refuse_too_many(total, file.title)
            parts.append(part)
    if turned:
        messages.warn(
            "The axes of some maps point another way than those of their masks. Maps are matched "
            "by array index, so write each in the orientation of its case's own image."
        )
        messages.note(f"The turned maps are {first_few(sorted(file.title for file in turned))}.")
    return joined_maps(parts, cases)


def _is_identity(direction: Sequence[float]) -> bool:
    """Whether this is the direction that a bare array gets, which says nothing of its axes."""
    return np.allclose(direction, np.eye(math.isqrt(len(direction))).ravel())


def of_one_map(found: voxels.DetectionMap, number: int, case: CaseRecord) -> CaseMarks:
    """A mark for each region of the map of the case with this number."""
    marks = Marks(np.full(len(found.scores), number), found.regions.boxes(found.size), found.scores)
    return CaseMarks(number, marks, overlaps(case.lesions, found.regions))


def joined_maps(parts: Sequence[CaseMarks], cases: Sequence[CaseRecord]) -> LesionPredictions:
    """The marks of several maps, with the lesions and marks numbered throughout."""
    first_lesion = np.cumsum([0, *(len(case.lesions) for case in cases)])
    first_mark, hits = 0, []
    for case, marks, own in parts:
        hits.append(Hits(own.lesion + first_lesion[case], own.mark + first_mark, own.closeness))
        first_mark += len(marks.case)
    return LesionPredictions(
        joined_marks((part.marks for part in parts), "maps", 3), joined_hits(hits)
    )
