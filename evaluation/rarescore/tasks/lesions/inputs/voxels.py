"""The voxels of a mask or detection map, as checked regions."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np

from rarescore import limits
from rarescore.arrays import Floats
from rarescore.files.sources import Source
from rarescore.messages import InputError
from rarescore.tasks.lesions.inputs.formats import read_mask_or_map, size_of, voxels_of
from rarescore.tasks.lesions.inputs.images import image_suffix
from rarescore.tasks.lesions.model import Size
from rarescore.tasks.lesions.regions import Regions, find_regions

T = TypeVar("T")
R = TypeVar("R")

_AT_ONCE = 2
"""How many images are in memory at a time. The platform gives two processors."""


class Mask(NamedTuple):
    """The lesions of one case."""

    size: Size
    direction: tuple[float, ...]
    regions: Regions


class DetectionMap(NamedTuple):
    """The marks of one map."""

    size: Size
    regions: Regions
    scores: Floats
    direction: tuple[float, ...] = ()


def map_in_threads(read: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on a few images at a time. SimpleITK lets other threads run while it reads."""
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        yield from pool.map(read, items)


def read_mask(source: Source) -> Mask:
    """A mask with whole numbers above 0 on its lesions."""
    if image_suffix(source) in (".jpg", ".jpeg"):
        raise InputError(
            f"{source.name}: JPEG leaves specks around each edge, which would count as lesions. "
            "Threshold the mask, and save it as PNG."
        )
    image = read_mask_or_map(source, source.name, None)
    voxels = voxels_of(image)
    filled = voxels != 0
    values = voxels[filled]
    if not (np.isfinite(values) & (values > 0) & (values == np.round(values))).all():
        raise InputError(
            f"{source.name}: a mask holds 0 for the background and whole numbers above 0 for "
            "lesions, and this holds other values. Check that these are the labels."
        )
    return Mask(size_of(image), image.GetDirection(), find_regions(filled))


def read_map(source: Source, title: str, size: Size | None) -> DetectionMap:
    """A detection map, which must have `size` if that is known. Messages call it `title`."""
    image = read_mask_or_map(source, title, size)
    with np.errstate(over="ignore"):
        voxels = voxels_of(image).astype(np.float32, copy=False)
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
    return DetectionMap(size_of(image), regions, decimals, image.GetDirection())
