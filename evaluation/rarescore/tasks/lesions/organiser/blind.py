"""Submissions that look at no image."""

from functools import cache
from itertools import product

import numpy as np

from rarescore.arrays import Floats
from rarescore.tasks.lesions.inputs.voxels import DetectionMap, joined_maps, of_one_map
from rarescore.tasks.lesions.model import LesionPredictions, LesionTruth, Marks, Size, joined_marks
from rarescore.tasks.lesions.regions import Regions, find_regions

_MOST_IN_A_CASE = 1000
_MOST_IN_ALL = 200_000


def nothing(truth: LesionTruth) -> LesionPredictions:
    """No mark at all."""
    if truth.shape == "maps":
        return joined_maps([], truth.records)
    return LesionPredictions(joined_marks([], truth.shape, truth.axes))


def grid(truth: LesionTruth, most_marks: int | None) -> LesionPredictions:
    """The same even grid in every case, with every score 1.

    It covers the part of an image where lesions lie, and its boxes have a lesion's median size. A
    participant can learn both from the training set.
    """
    most = min(most_marks or _MOST_IN_A_CASE, _MOST_IN_A_CASE, _MOST_IN_ALL // truth.cases.count)
    places = truth.lesions.place[~truth.lesions.excluded]
    lower, upper = (places, places) if truth.shape == "points" else np.hsplit(places, 2)
    sides = np.median(upper - lower, axis=0)
    # Regions that touched would be one mark, but points and boxes may lie as close as they like.
    least_step = sides + 1 if truth.shape == "maps" else 0
    centres = _even_points((lower + upper) / 2, max(most, 1), least_step)
    if truth.shape == "maps":
        return _grid_of_maps(truth, centres, sides)
    in_one_case = centres
    if truth.shape == "boxes":
        in_one_case = np.hstack([centres - sides / 2, centres + sides / 2])
    case = np.repeat(np.arange(truth.cases.count), len(in_one_case))
    return LesionPredictions(
        Marks(case, np.tile(in_one_case, (truth.cases.count, 1)), np.ones(len(case)))
    )


def _even_points(centres: Floats, most: int, least_step: Floats | int) -> Floats:
    """At most `most` points that divide the range of the centres into equal cells.

    The axis with the longest cells gets one more, for as long as an axis has room for it.
    """
    start, extent = centres.min(axis=0), np.ptp(centres, axis=0)
    counts = np.ones(len(extent), dtype=np.int64)
    while True:
        points_with_one_more = counts.prod() / counts * (counts + 1)
        has_room = (extent / (counts + 1) > least_step) & (points_with_one_more <= most)
        if not has_room.any():
            break
        counts[np.argmax(np.where(has_room, extent / counts, 0))] += 1
    cells = np.array(list(product(*map(range, counts))))
    points: Floats = start + (cells + 0.5) * extent / counts
    return points


def _grid_of_maps(truth: LesionTruth, centres: Floats, sides: Floats) -> LesionPredictions:
    first = np.maximum(np.floor(centres - sides / 2), 0).astype(np.int64)
    width, height, depth = sides.astype(np.int64)

    @cache
    def regions_in(size: Size) -> Regions:
        filled = np.zeros(size[::-1], dtype=np.bool_)
        for x, y, z in first:
            filled[z : z + depth, y : y + height, x : x + width] = True
        return find_regions(filled)

    parts = []
    for number, case in enumerate(truth.records):
        regions = regions_in(size := case.size or (1, 1, 1))
        parts.append(of_one_map(DetectionMap(size, regions, np.ones(regions.total)), number, case))
    return joined_maps(parts, truth.records)
