"""What could make a reader misjudge a result."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from rarescore.display import counted, first_few, quoted
from rarescore.messages import Message, SubmissionError
from rarescore.tasks.lesions.matching import Matches, find_hits
from rarescore.tasks.lesions.model import LesionTruth, Marks
from rarescore.tasks.lesions.settings import LesionSettings

_FEW_FOUND = 0.1
"""Up to this share of the lesions may be found by luck, even with the wrong axes."""
_FEWEST_FOR_A_SIGN = 10
_FAR_MORE = 4
"""How many times as many lesions the swapped marks must hit."""


def public_warnings(matches: Matches, settings: LesionSettings) -> Iterator[str]:
    """The warnings for metrics.json. They tell nothing of the labels."""
    if not len(matches.marks.case):
        named = f" with the name {quoted(settings.mark_name)}" if settings.mark_name else ""
        yield f"The submission has no mark{named}."
    elif settings.needs_scores and matches.are_decisions:
        yield "All marks have the same score, so no threshold tells them apart."


def about_cut(matches: Matches, settings: LesionSettings) -> Iterator[Message]:
    """A note on the marks that `most_marks` took away."""
    cut = matches.marks.case[matches.is_entered & ~matches.is_kept]
    if len(cut):
        yield Message(
            "note",
            f"most_marks = {settings.most_marks} cut {counted(len(cut), 'mark')} from "
            f"{counted(len(np.unique(cut)), 'case')}.",
        )


def about_unlisted(truth: LesionTruth, settings: LesionSettings) -> Iterator[Message]:
    """A note on the lesions that `classes` leaves out."""
    if not (settings.classes and truth.schemes) or settings.mark_name:
        return
    is_lesion = [not each.excluded for case in truth.records for each in case.lesions]
    classes = truth.lesions.classes[np.flatnonzero(is_lesion)]
    if len(left_out := classes[~truth.is_chosen(classes), 0]):
        names = [truth.schemes[0].names[number] for number in np.unique(left_out)]
        yield Message(
            "note", f"`classes` leaves out {counted(len(left_out), 'lesion')}: {first_few(names)}."
        )


def about_classes(matches: Matches) -> Iterator[Message]:
    """A local warning where the marks lie on lesions, but hardly ever on one of their own class."""
    truth, hits = matches.truth, matches.hits
    is_hit = (hits.closeness >= matches.least_iou) & ~truth.lesions.excluded[hits.lesion]
    hit, found = len(np.unique(hits.lesion[is_hit])), len(matches.pairs.lesion)
    if truth.schemes and hit >= _FEWEST_FOR_A_SIGN and found < _FEW_FOUND * hit:
        yield Message(
            "warning",
            f"The marks find {counted(found, 'lesion')}, but hit {hit:,} whatever their classes. "
            "If the marks name or count their classes otherwise, set mark_classes.",
        )


def about_axes(matches: Matches, settings: LesionSettings) -> Iterator[Message]:
    """A local warning where few marks hit, with a slip in the axes that would explain it."""
    truth, found = matches.truth, len(matches.pairs.lesion)
    marks = matches.marks.take(matches.is_kept)
    lesions = truth.lesions_per_case.sum()
    if _FAR_MORE * found > lesions or not len(marks.case):
        return  # no slip could hit that many times more
    as_given = max(found, _lesions_hit(truth, marks, settings))
    would_hit = {slip: _lesions_hit(truth, own, settings) for slip, own in _undone(marks, truth)}
    slip = max(would_hit, key=would_hit.__getitem__)
    if would_hit[slip] > _FEW_FOUND * lesions and would_hit[slip] >= _FAR_MORE * as_given:
        yield Message(
            "warning",
            f"The marks find {counted(found, 'lesion')}, but with {slip.change} they would hit "
            f"{would_hit[slip]:,}. {slip.remedy}",
        )
    elif not as_given:
        yield Message(
            "warning", "No mark hits a lesion. Check that both have the same unit, origin and axes."
        )


class _Slip(NamedTuple):
    change: str
    remedy: str


def _undone(marks: Marks, truth: LesionTruth) -> Iterator[tuple[_Slip, Marks]]:
    """Each usual slip, and the marks as they would be without it."""
    for first, second in combinations(range(truth.axes), 2):
        change = f"{'xyz'[first]} and {'xyz'[second]} swapped"
        remedy = "Check the order of the axes: an array is indexed [z, y, x]."
        yield _Slip(change, remedy), _swapped(marks, truth, first, second)
    if truth.shape == "boxes":
        remedy = "Give the box's lower corner, or in a table call them x_center and y_center."
        half = np.tile(marks.place[:, 2:] - marks.place[:, :2], 2) / 2
        yield _Slip("x and y as centres", remedy), marks._replace(place=marks.place - half)
    if truth.form == ("points", 3):
        remedy = "Check the signs: DICOM and SimpleITK use LPS, and nibabel uses RAS."
        yield _Slip("x and y negated", remedy), marks._replace(place=marks.place * [-1, -1, 1])


def _swapped(marks: Marks, truth: LesionTruth, first: int, second: int) -> Marks:
    """The marks with two axes changed over, in a point or in both corners of a box."""
    place = marks.place.copy()
    corner_starts = [0] if truth.shape == "points" else [0, place.shape[1] // 2]
    for start in corner_starts:
        place[:, [start + first, start + second]] = place[:, [start + second, start + first]]
    return marks._replace(place=place)


def _lesions_hit(truth: LesionTruth, marks: Marks, settings: LesionSettings) -> int:
    """A map's regions are judged by the boxes around them, since their voxels are not kept."""
    try:
        found = find_hits(truth, marks, settings, settings.least_iou(truth.shape))
    except SubmissionError:  # past the limit of hits, which is no sign of a slip
        return 0
    return int(np.count_nonzero(~truth.lesions.excluded[np.unique(found.lesion)]))
