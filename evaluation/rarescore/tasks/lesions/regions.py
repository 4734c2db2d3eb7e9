"""The connected regions of a mask or detection map, held as runs of voxels along x."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rarescore.arrays import Bools, Floats, Ints
from rarescore.files.first_use import first_use_alone
from rarescore.tasks.lesions.model import Hits, Lesion, Size, joined_hits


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


def overlaps(lesions: Sequence[Lesion], marks: Regions) -> Hits:
    """The IoU of each lesion of one case with each region of its map that shares a voxel."""
    volumes, parts = marks.volumes, []
    for number, lesion in enumerate(lesions):
        start, length = np.array((lesion.runs or "").split(), np.int64).reshape(-1, 2).T
        before_end = _voxels_before(marks.start + marks.length, start, length)
        shared = np.bincount(marks.region, before_end - _voxels_before(marks.start, start, length))
        touching = np.flatnonzero(shared)
        iou = shared[touching] / (length.sum() + volumes[touching] - shared[touching])
        parts.append(Hits(lesion=np.full(len(touching), number), mark=touching, closeness=iou))
    return joined_hits(parts)


def _voxels_before(indexes: Ints, start: Ints, length: Ints) -> Ints:
    """How many voxels of the sorted runs lie before each index."""
    run = np.maximum(np.searchsorted(start, indexes, side="right") - 1, 0)
    in_earlier_runs = np.cumsum(length) - length
    count: Ints = in_earlier_runs[run] + np.clip(indexes - start[run], 0, length[run])
    return count
