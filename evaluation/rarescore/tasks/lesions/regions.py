"""The connected regions of a mask or detection map, held as runs of voxels along x."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from rarescore.arrays import Bools, Floats, Ints
from rarescore.files.first_use import first_use_alone
from rarescore.metrics.hits import Hits
from rarescore.tasks.lesions.geometry import Geometry, Size, Turn, turn_onto
from rarescore.tasks.lesions.model import CaseRecord, Lesion


class Regions(NamedTuple):
    """Runs in the order of their voxels. Regions are numbered from 0, by their first voxel."""

    start: Ints
    """The index of each run's first voxel in the flattened image."""
    length: Ints
    region: Ints

    @property
    def total(self) -> int:
        """How many regions there are."""
        return int(self.region.max(initial=-1)) + 1

    @property
    def volumes(self) -> Floats:
        """The voxels of each region."""
        return np.bincount(self.region, self.length).astype(np.float64)

    def boxes(self, size: Size) -> Floats:
        """The box around each region: its first voxel along x, y and z, and one past its last."""
        z, y, x = np.unravel_index(self.start, size[::-1])
        lower, upper = np.full((self.total, 3), max(size)), np.zeros((self.total, 3), np.int64)
        np.minimum.at(lower, self.region, np.column_stack([x, y, z]))
        np.maximum.at(upper, self.region, np.column_stack([x + self.length, y + 1, z + 1]))
        return np.hstack([lower, upper]).astype(np.float64)


def find_regions(filled: Bools) -> Regions:
    """The 26-connected components of an array whose axes are z, y and x."""
    if not filled.any():
        return Regions(*np.empty((3, 0), np.int64))
    # Most of a map is empty, and labelling costs by the voxel. One empty slice, row or column
    # keeps two regions apart as well as many do.
    depth, height, width = filled.shape
    used_slices, used_rows = np.nonzero(filled.any(axis=2))
    zs, ys = _with_gaps(used_slices, depth), _with_gaps(used_rows, height)
    part = filled[np.ix_(zs, ys)]
    xs = _with_gaps(np.flatnonzero(part.any(axis=(0, 1))), width)
    part = np.ascontiguousarray(part[:, :, xs])

    # Along a row the edges take turns: a run begins at one, and ends at the next.
    z, y, edges = np.nonzero(np.diff(part, axis=2, prepend=False, append=False))
    z, y, first, past_last = z[::2], y[::2], edges[::2], edges[1::2]
    return Regions(
        start=np.ravel_multi_index((zs[z], ys[y], xs[first]), filled.shape),
        length=past_last - first,
        region=_region_at(part, z, y, first),
    )


def _region_at(filled: Bools, z: Ints, y: Ints, x: Ints) -> Ints:
    """The number of the region in which each of these voxels lies."""
    import SimpleITK

    with first_use_alone("labelling"):
        labelling = SimpleITK.ConnectedComponentImageFilter()
        labelling.SetFullyConnected(True)
        labelling.SetNumberOfThreads(1)
        labelling.SetNumberOfWorkUnits(1)
        image = SimpleITK.GetImageFromArray(filled.view(np.uint8), isVector=False)
        labelled = labelling.Execute(image)
    labels: Ints = SimpleITK.GetArrayViewFromImage(labelled)[z, y, x].astype(np.int64)
    return labels - 1


def _with_gaps(used: Ints, length: int) -> Ints:
    """The used positions along an axis, and the first unused one after each stretch of them."""
    return np.union1d(used, np.minimum(used + 1, length - 1))


def as_lesions(regions: Regions, size: Size) -> tuple[Lesion, ...]:
    """The regions of a mask, as the labels keep them."""
    runs: list[list[str]] = [[] for _ in range(regions.total)]
    for start, length, region in np.column_stack(
        [regions.start, regions.length, regions.region]
    ).tolist():
        runs[region].append(f"{start} {length}")
    return tuple(
        Lesion(place=box, runs=" ".join(own))
        for box, own in zip(regions.boxes(size).tolist(), runs, strict=True)
    )


def as_regions(lesions: Sequence[Lesion]) -> Regions:
    """The runs of a case's lesions, each lesion being one region."""
    words = [(lesion.runs or "").split() for lesion in lesions]
    start, length = np.array(list(chain.from_iterable(words)), np.int64).reshape(-1, 2).T
    region = np.repeat(np.arange(len(words)), np.array([len(own) // 2 for own in words], np.int64))
    order = np.argsort(start, kind="stable")
    return Regions(start[order], length[order], region[order])


def laid_on(case: CaseRecord, size: Size, geometry: Geometry | None) -> CaseRecord | None:
    """The case with its mask turned to another image's axes, or `None` if it does not fit that."""
    if not case.size or not (turn := turn_onto(case.size, case.geometry, size, geometry)):
        return None
    lesions = case.lesions
    if turn != Turn():
        runs, filled = as_regions(lesions), np.zeros(case.size[::-1], np.bool_)
        filled.flat[_ranges(runs.start, runs.length)] = True
        lesions = as_lesions(find_regions(turn.apply(filled)), size)
    return case.model_copy(update={"size": size, "geometry": geometry, "lesions": lesions})


def overlaps(lesions: Sequence[Lesion], marks: Regions) -> Hits:
    """The IoU of each lesion of one case with each region of its map that shares a voxel.

    Only runs that meet are paired, and there are fewer such pairs than runs.
    """
    truth = as_regions(lesions)
    true_end, mark_end = truth.start + truth.length, marks.start + marks.length
    first_met = np.searchsorted(mark_end, truth.start, side="right")
    met = np.searchsorted(marks.start, true_end) - first_met
    true_run, mark_run = np.repeat(np.arange(len(met)), met), _ranges(first_met, met)
    start = np.maximum(truth.start[true_run], marks.start[mark_run])
    end = np.minimum(true_end[true_run], mark_end[mark_run])
    pairs, pair_of_runs = np.unique(
        truth.region[true_run] * marks.total + marks.region[mark_run], return_inverse=True
    )
    lesion, mark = np.divmod(pairs, marks.total)
    shared = np.bincount(pair_of_runs, end - start)
    return Hits(lesion, mark, shared / (truth.volumes[lesion] + marks.volumes[mark] - shared))


def _ranges(start: Ints, length: Ints) -> Ints:
    """The `length` whole numbers from each `start` on, one range after the other."""
    numbers: Ints = np.repeat(start - np.cumsum(length) + length, length) + np.arange(length.sum())
    return numbers
