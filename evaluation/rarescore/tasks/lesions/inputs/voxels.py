"""The voxels of masks and detection maps as checked regions, and a map's regions as marks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from rarescore import limits
from rarescore.arrays import Floats
from rarescore.files.sources import Source
from rarescore.messages import InputError, Messages
from rarescore.metrics.hits import Hits, joined_hits
from rarescore.tasks.lesions.geometry import Geometry
from rarescore.tasks.lesions.inputs.formats import read_mask_or_map
from rarescore.tasks.lesions.inputs.images import image_suffix
from rarescore.tasks.lesions.inputs.marks import refuse_too_many
from rarescore.tasks.lesions.model import (
    CaseRecord,
    LesionPredictions,
    Marks,
    Size,
    joined_marks,
)
from rarescore.tasks.lesions.regions import Regions, find_regions, overlaps

T = TypeVar("T")
R = TypeVar("R")

_AT_ONCE = 2
"""How many images are in memory at a time. The platform gives two processors."""


class Mask(NamedTuple):
    """The lesions of one case."""

    size: Size
    geometry: Geometry
    regions: Regions
    values: list[int]
    """All that it holds besides 0, whether they are lesions or not."""


class DetectionMap(NamedTuple):
    """The marks of one map."""

    size: Size
    regions: Regions
    scores: Floats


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


@contextmanager
def map_in_threads(read: Callable[[T], R], items: Iterable[T]) -> Iterator[Iterator[R]]:
    """`map` on a few images at a time. SimpleITK lets other threads run while it reads.

    No thread outlasts the block, since nothing can be printed while one reads.
    """
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        yield pool.map(read, items)
    finally:
        pool.shutdown(cancel_futures=True)


def read_mask(source: Source, of_lesions: Sequence[int] | Literal["any"] = "any") -> Mask:
    """A mask of whole numbers, in which the lesions have these values."""
    if image_suffix(source) in (".jpg", ".jpeg"):
        raise InputError(
            f"{source.name}: JPEG leaves specks around each edge, which would count as lesions. "
            "Threshold the mask, and save it as PNG."
        )
    image = read_mask_or_map(source, source.name)
    filled = image.values != 0
    values = np.unique(image.values[filled])
    if not (np.isfinite(values) & (values > 0) & (values == np.round(values))).all():
        raise InputError(
            f"{source.name}: a mask holds 0 for the background and whole numbers above 0 for "
            "lesions, and this holds other values. Check that these are the labels."
        )
    if of_lesions != "any":
        filled[filled] = np.isin(image.values[filled], of_lesions)
    return Mask(image.size, image.geometry, find_regions(filled), list(map(int, values)))


def read_map(
    source: Source, title: str, size: Size | None, geometry: Geometry | None = None
) -> DetectionMap:
    """A map, laid on the voxels of its case if those are known. Messages call it `title`."""
    image = read_mask_or_map(source, title, size, geometry)
    if image.is_of_colours:
        raise InputError(f"{title}: the map has a palette of colours. Write its scores as grey.")
    with np.errstate(over="ignore"):
        voxels = image.values.astype(np.float32, copy=False)
    filled = voxels != 0
    values = voxels[filled]
    if not (np.isfinite(values) & (values > 0)).all():
        raise InputError(
            f"{title}: the map has a value that is negative or not finite. Write 0 for the "
            "background, and each lesion's score above 0."
        )
    regions = find_regions(filled)
    if len(np.unique(values)) > regions.total:
        raise InputError(
            f"{title}: the map has more distinct values than regions, as a softmax does. Give "
            "each lesion one score on all its voxels, and the background 0."
        )
    if regions.total > limits.REGIONS:
        raise InputError(
            f"{title}: the map passes the limit of {limits.REGIONS:,} regions. Keep the likeliest."
        )
    scores = np.zeros(regions.total, dtype=np.float32)
    np.maximum.at(scores, np.repeat(regions.region, regions.length), values)
    # By way of its shortest decimal, a float32 of 0.7 reaches a threshold of 0.7.
    decimals = scores.astype(str).astype(np.float64)
    return DetectionMap(image.size, regions, decimals)


def read_maps(
    files: Sequence[MapFile], cases: Sequence[CaseRecord], messages: Messages
) -> LesionPredictions:
    """Only a few maps are in memory at a time. That of a case that is left out is not read."""

    def read(file: MapFile) -> CaseMarks | InputError:
        case = cases[file.case]
        try:
            found = read_map(file.source, file.title, case.size, case.geometry)
        except InputError as error:
            return error
        return of_one_map(found, file.case, case)

    parts, total = [], 0
    wanted = [file for file in files if not cases[file.case].left_out]
    with map_in_threads(read, wanted) as found:
        for file, part in zip(wanted, found, strict=True):
            if isinstance(part, InputError):
                messages.problem(part)
            else:
                total += len(part.marks.case)
                refuse_too_many(total, file.title)
                parts.append(part)
    return joined_maps(parts, cases)


def of_one_map(found: DetectionMap, number: int, case: CaseRecord) -> CaseMarks:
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
