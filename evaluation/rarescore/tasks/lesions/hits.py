"""Which marks hit which findings: points by their distance, and boxes by their IoU."""

from itertools import chain

import numpy as np

from rarescore.arrays import Floats, Ints
from rarescore.tasks.lesions.model import Hits, Lesions, Marks

_MARGIN = 1 + 1e-6
"""The search for neighbours reaches a little too far, so that only the exact rule decides."""


def by_distance(lesions: Lesions, marks: Marks, radius: float | None) -> Hits:
    """The points within `radius`, that distance included, or else strictly inside the lesion."""
    reach = lesions.diameter / 2 if radius is None else np.full(len(lesions.case), radius)
    lesion, mark = _neighbours(lesions.case, lesions.place, reach, marks.case, marks.place)
    squared = ((lesions.place[lesion] - marks.place[mark]) ** 2).sum(axis=1)
    within = np.less if radius is None else np.less_equal
    return Hits(lesion, mark, -squared).take(within(squared, reach[lesion] ** 2))


def by_iou(lesions: Lesions, marks: Marks, at_least: float) -> Hits:
    """The boxes whose intersection over union is at least this. No pixel is added to a side."""
    lower, upper = np.hsplit(lesions.place, 2)
    mark_lower, mark_upper = np.hsplit(marks.place, 2)
    # No side of a box that hits is longer than the lesion's own, divided by `at_least`. The two
    # overlap, so their centres are at most (side + side / at_least) / 2 apart.
    reach = (upper - lower).max(axis=1) * (1 + 1 / at_least) / 2
    lesion, mark = _neighbours(
        lesions.case, (lower + upper) / 2, reach, marks.case, (mark_lower + mark_upper) / 2
    )
    sides = np.minimum(upper[lesion], mark_upper[mark]) - np.maximum(
        lower[lesion], mark_lower[mark]
    )
    shared = np.maximum(sides, 0).prod(axis=1)
    areas = (upper - lower).prod(axis=1)[lesion] + (mark_upper - mark_lower).prod(axis=1)[mark]
    iou = shared / (areas - shared)
    return Hits(lesion, mark, iou).take(iou >= at_least)


def _neighbours(
    lesion_case: Ints, lesion_centre: Floats, reach: Floats, mark_case: Ints, mark_centre: Floats
) -> tuple[Ints, Ints]:
    """Each lesion with each mark of its case that is within its reach along every axis."""
    from scipy.spatial import KDTree

    # One tree serves all cases: an extra axis sets them further apart than any lesion reaches.
    apart = 2 * reach.max(initial=0) + 1
    tree = KDTree(np.column_stack([mark_case * apart, mark_centre]), balanced_tree=False)
    centres = np.column_stack([lesion_case * apart, lesion_centre])
    near = tree.query_ball_point(centres, reach * _MARGIN, p=np.inf)
    lesion = np.repeat(np.arange(len(near)), np.fromiter(map(len, near), np.int64))
    return lesion, np.fromiter(chain.from_iterable(near), np.int64)
