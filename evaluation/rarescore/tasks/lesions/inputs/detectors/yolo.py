"""YOLO's text files, one for each image.

A row has a class, the centre, width and height of a box as shares of the image, and for a mark its
score. In a longer row, the corners of a polygon take the place of the box.
"""

import re
from collections.abc import Callable, Sequence
from itertools import chain, islice

import numpy as np

from rarescore.arrays import Bools, Floats, Ints
from rarescore.files.columns import parse_numbers
from rarescore.files.sources import FileSet, Source
from rarescore.files.text import decode, first_characters
from rarescore.messages import InputError
from rarescore.tasks.lesions.inputs.detectors.boxes import (
    CLASS,
    Boxes,
    Classes,
    Image,
    names_of_files,
)
from rarescore.tasks.lesions.inputs.detectors.class_lists import class_names
from rarescore.tasks.lesions.inputs.marks import refuse_too_many
from rarescore.tasks.lesions.inputs.units import LARGEST_SHARE

_OF_NO_IMAGE = re.compile(r"(classes|readme.*|licen[cs]e.*|train|val|valid|test)\.txt", re.I)
"""Such a file is an image's only if it has a YOLO row. Darknet lists its images in train.txt."""
_ROW = re.compile(r"\d+(\.[0e+]*)?([ \t]+-?[\d.][\d.,e+-]*){4}", re.I)
_FILES_LOOKED_AT = 20
_MOST_CLASSES = 10_000
_BOX_VALUES = 4
_MOSTLY = 0.8
"""The share of the rows from which a reading counts as the file's."""
_ROUNDING = 0.01
"""How far a box may reach past its image, as a share, and still lie within it."""


def yolo_files(files: FileSet) -> list[Source]:
    """The text files of the images, if they are all empty or one of the first has a YOLO row."""
    sources = [
        source
        for source in files.sources
        if source.path.suffix.lower() == ".txt"
        if not _OF_NO_IMAGE.fullmatch(source.path.name)
        or _ROW.match(first_characters(source.read()))
    ]
    starts = filter(None, (first_characters(source.read()) for source in sources))
    first = list(islice(starts, _FILES_LOOKED_AT))
    return sources if not first or any(map(_ROW.match, first)) else []


def read_yolo(files: FileSet, sources: Sequence[Source], *, are_marks: bool) -> Boxes:
    """The boxes in these files, as shares. An empty file is an image with no box."""
    rows: list[list[str]] = []
    image: list[int] = []
    line_numbers: list[int] = []
    for number, source in enumerate(sources):
        text = decode(source.read_counted(), source.name)
        refuse_too_many(len(rows) + max(map(text.count, "\r\n")), source.name)
        for line_number, line in enumerate(text.splitlines(), 1):
            if row := line.split():
                rows.append(row)
                image.append(number)
                line_numbers.append(line_number)

    def where(row: int) -> str:
        return f"{sources[image[row]].name}, YOLO row {line_numbers[row]}"

    codes, place, score = _parse_rows(rows, where, are_marks=are_marks)
    listed_in, names = class_names(files, None if are_marks else sources[0].on_disk)
    if not names and not are_marks:
        names = {str(code): str(code) for code in range(codes.max(initial=0) + 1)}
    _require(
        codes < (len(names) or _MOST_CLASSES),
        where,
        f"the class is not in {listed_in}, whose first name is class 0. Add it there.",
    )
    pairs = zip(names_of_files(sources, files.name), sources, strict=True)
    return Boxes(
        format="YOLO",
        name=files.name,
        images=[Image(name, source.name) for name, source in pairs],
        image=np.array(image, dtype=np.int64),
        place=place,
        score=score,
        excluded=np.zeros(len(rows), dtype=np.bool_),
        crowd=np.zeros(len(rows), dtype=np.bool_),
        classes={CLASS: Classes(list(map(str, codes.tolist())), True, names)}.get,
        where=where,
    )


def _parse_rows(
    rows: Sequence[Sequence[str]], where: Callable[[int], str], *, are_marks: bool
) -> tuple[Ints, Floats, Floats]:
    """Each row's class, corners and score. A score makes the count of a row's values even."""
    counts = np.array(list(map(len, rows)), dtype=np.int64)
    has_score = counts % 2 == 0
    _require(
        counts > _BOX_VALUES,
        where,
        "there are under five values. Write the class, centre x, centre y, width and height.",
    )
    _require(
        ~has_score | are_marks,
        where,
        "there is a score after the box, as in a detector's marks. Check that these are labels.",
    )
    values, starts = parse_numbers(list(chain.from_iterable(rows))), np.cumsum(counts) - counts
    is_finite = np.logical_and.reduceat(np.isfinite(values), starts)
    _require(is_finite, where, "a value is not a finite number. Correct it.")
    codes = values[starts]
    _require(
        (codes >= 0) & (codes < _MOST_CLASSES) & (codes == codes.round()),
        where,
        f"the class is not a whole number from 0 to {_MOST_CLASSES - 1:,}. Correct it.",
    )
    place = _corners(values, starts + 1)
    score = np.where(has_score, values[starts + counts - 1], np.nan)
    is_box = counts - has_score == 1 + _BOX_VALUES
    longer = np.flatnonzero(~is_box).tolist()
    polygons = [values[starts[n] + 1 : starts[n] + counts[n] - has_score[n]] for n in longer]
    place[longer] = _around(polygons, lambda number: where(longer[number]))
    if are_marks and ((last := values[starts + counts - 1]) == last.round()).all():
        _require(last <= 1, where, "each row seems to end in the id of a track. Remove those.")
    _require(
        np.abs(place).max(axis=1) <= LARGEST_SHARE,
        where,
        "the box lies far outside the image. Give it as shares from 0 to 1, and not in pixels.",
    )
    _require(
        (place[:, 2:] - place[:, :2]).min(axis=1) > 0,
        where,
        "the box has no area. Remove it, or give it a width and a height above 0.",
    )
    if len(rows) and (is_box & has_score).all():
        is_within, fits_otherwise = _are_within(place), _are_within(_corners(values, starts + 2))
        if is_within.mean() < _MOSTLY < fits_otherwise.mean():
            fault = "the score seems to stand before the box. Write it last in each row."
            _require(is_within, where, fault)
    return codes.astype(np.int64), place, score


def _around(polygons: Sequence[Floats], where: Callable[[int], str]) -> Floats:
    """The box of each polygon. Rows that mostly look like poses are refused."""
    corners = [polygon.reshape(-1, 2) for polygon in polygons]
    is_pose = np.array(list(map(_looks_like_a_pose, polygons)), dtype=np.bool_)
    if is_pose.sum() > max(_MOSTLY * len(corners), 2):
        _require(~is_pose, where, "key points follow the box. Remove them in every row.")
    return np.array([[*own.min(axis=0), *own.max(axis=0)] for own in corners]).reshape(-1, 4)


def _looks_like_a_pose(values: Floats) -> bool:
    """Whether values are a centre, a size, and points within that box, of two or three values each.

    A small polygon fits that too, but its second corner lies next to its first.
    """
    centre, size, rest = values[:2], values[2:4], values[4:]
    for step in 2, 3:
        offsets = np.abs(rest[: len(rest) // step * step].reshape(-1, step)[:, :2] - centre)
        is_inside = len(offsets) and (offsets <= size / 2 + _ROUNDING).all()
        if is_inside and np.hypot(*offsets.T).max() < np.hypot(*(size - centre)):
            return True
    return False


def _corners(values: Floats, starts: Ints) -> Floats:
    """The boxes whose centre, width and height start at these places among the values."""
    centre, size = np.hsplit(values[starts[:, None] + np.arange(_BOX_VALUES)], 2)
    return np.hstack([centre - size / 2, centre + size / 2])


def _are_within(place: Floats) -> Bools:
    within: Bools = np.abs(place - 0.5).max(axis=1) <= 0.5 + _ROUNDING
    return within


def _require(is_sound: Bools, where: Callable[[int], str], fault: str) -> None:
    if not is_sound.all():
        raise InputError(f"{where(int(np.argmin(is_sound)))}: {fault}")
