"""A table's plain x and y are a box's corner, but some detectors write its centre there."""

import numpy as np

from rarescore.arrays import Floats
from rarescore.display import counted
from rarescore.messages import InputError, SubmissionError
from rarescore.metrics.hits import Locations, box_hits
from rarescore.tasks.lesions.model import LesionTruth, Marks

_IOU = 0.5
"""Whatever the settings: at a low IoU, a box that is half its size off would still hit."""
_FAR_MORE = 4
_BY_LUCK = 2, 15
"""Half of the lesions, held within these bounds, may be hit by luck."""


def refuse_centres(marks: Marks, truth: LesionTruth, name: str, *, marks_may_be: bool) -> None:
    """Refuse plain x and y on either side, if far more lesions are hit when they are centres.

    A poor detector hits little under both readings. The outcome depends on the labels, so this is
    not for the platform, where a refusal costs a team nothing.
    """
    if not (marks_may_be or truth.may_be_centres) or not len(truth.lesions.case):
        return

    def lesions_hit(lesions: Floats, marked: Floats) -> int:
        sides = Locations(truth.lesions.case, lesions), Locations(marks.case, marked)
        try:
            return len(np.unique(box_hits(*sides, _IOU).lesion))
        except SubmissionError:  # matching tells of the limit of hits, if it is reached there too
            return 0

    true, marked = truth.lesions.place, marks.place
    as_corners = lesions_hit(true, marked)
    if _FAR_MORE * as_corners > len(true):
        return
    readings = {name: (true, _around_corner(marked))} if marks_may_be else {}
    if truth.may_be_centres:
        readings[truth.name] = _around_corner(true), marked
    for source, places in readings.items():
        hit = lesions_hit(*places)
        if hit >= _FAR_MORE * as_corners and hit > np.clip(len(true) / 2, *_BY_LUCK):
            raise InputError(
                f"{source}: x and y seem to be the centres of the boxes. The marks then hit "
                f"{counted(hit, 'lesion')}, against {as_corners:,} with corners. Call the columns "
                "x_center and y_center, or left and top if they are corners."
            )


def _around_corner(boxes: Floats) -> Floats:
    """Each box, moved so that its centre lies where its lower corner was."""
    return boxes - np.tile(boxes[:, 2:] - boxes[:, :2], 2) / 2
