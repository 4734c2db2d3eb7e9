"""The platform's "Multiple points" and "Multiple 2D bounding boxes" objects, as checked marks.

No public message repeats what an algorithm wrote.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rarescore.arrays import Bools, Floats
from rarescore.files.columns import as_float
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.inputs.checks import (
    check_places,
    check_scores,
    of_the_wanted_class,
    refuse_each,
    refuse_too_many,
)
from rarescore.tasks.lesions.model import Form, Marks, Shape, as_places
from rarescore.tasks.lesions.settings import LesionSettings

_FORMS = {
    "points": 'a "Multiple points" object, whose "points" each have a "point" [x, y, z]',
    "boxes": 'a "Multiple 2D bounding boxes" object, whose "boxes" each have four "corners"',
}


def shape_of(document: object) -> Shape | None:
    """Points or boxes, if parsed JSON is one of the platform's two objects."""
    if not isinstance(document, dict):
        return None
    return "boxes" if "boxes" in document else "points" if "points" in document else None


def coordinates(point: object, fewest: int) -> list[float]:
    """A list of at least `fewest` numbers as x, y and z. Anything else gives NaN."""
    if not isinstance(point, list) or not fewest <= len(point) <= 3:
        return [math.nan] * 3
    return [*map(as_float, point), 0.0][:3]


def numbered(title: str, noun: str) -> Callable[[int], str]:
    """What a message calls an entry of a JSON list."""
    return lambda number: f"{title}, {noun} {number} (counted from 0)"


def read_document(
    document: Any, title: str, case: int, form: Form, settings: LesionSettings, messages: Messages
) -> Marks:
    """One case's marks. Where the labels are 2D, z plays no part."""
    entries = document.get(form.shape) if isinstance(document, dict) else None
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(
            f"{title}: there is no list of {form.shape}. Write {_FORMS[form.shape]} and a "
            '"probability".'
        )
    refuse_too_many(len(entries), title)
    if form.shape == "boxes":
        where = numbered(title, "box")
        place, sound = _boxes(entries, where, messages)
    else:
        where = numbered(title, "point")
        points = [coordinates(entry.get("point"), form.axes) for entry in entries]
        place = as_places(points, "points", 3)[:, : form.axes]
        sound = check_places(place, "points", where, messages)
    if settings.mark_name is not None:
        names = [name if isinstance(name := entry.get("name"), str) else "" for entry in entries]
        sound &= of_the_wanted_class(names, where, settings.mark_name, messages)
    absent = math.nan if settings.needs_scores else 1.0
    written = [entry.get("probability") for entry in entries]
    scores = np.array([absent if score is None else as_float(score) for score in written])
    sound &= check_scores(np.where(sound, scores, 0), where, messages)
    return Marks(np.full(sound.sum(), case), place[sound], scores[sound])


def _boxes(
    entries: list[dict[str, Any]], where: Callable[[int], str], messages: Messages
) -> tuple[Floats, Bools]:
    """The lower and upper corner of each box, whose four corners may come in any order."""
    corners = np.full((len(entries), 4, 2), np.nan)
    for number, entry in enumerate(entries):
        if isinstance(given := entry.get("corners"), list) and len(given) == 4:
            corners[number] = [coordinates(corner, 2)[:2] for corner in given]
    lower, upper = corners.min(axis=1), corners.max(axis=1)
    place = np.hstack([lower, upper])
    sound = check_places(place, "boxes", where, messages)
    on_an_edge = (corners == lower[:, None]) | (corners == upper[:, None])
    turned = sound & ~on_an_edge.all(axis=(1, 2))
    fault = "the corners are not those of an upright box. Give its sides along x and y."
    refuse_each(turned, where, fault, messages)
    return place, sound & ~turned
