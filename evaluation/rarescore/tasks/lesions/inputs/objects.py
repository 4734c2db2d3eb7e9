"""Marks in the platform's JSON objects, "Multiple points" and "Multiple 2D bounding boxes".

No public message repeats what an algorithm wrote in one.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rarescore.arrays import Bools, Floats
from rarescore.display import first_few
from rarescore.files.columns import as_float, as_text
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.classes import number_mark_classes
from rarescore.tasks.lesions.inputs.marks import (
    numbered,
    refuse_too_many,
    scored_marks,
    with_the_wanted_name,
    within_range,
)
from rarescore.tasks.lesions.inputs.tables import check_places, refuse_each
from rarescore.tasks.lesions.model import (
    ClassScheme,
    Form,
    Marks,
    Shape,
    as_places,
)
from rarescore.tasks.lesions.settings import LesionSettings

_FORMS = {
    "points": 'a "Multiple points" object, whose "points" each have a "point" [x, y, z]',
    "boxes": 'a "Multiple 2D bounding boxes" object, whose "boxes" each have four "corners"',
}


def shape_of_document(document: object) -> Shape | None:
    """Points or boxes, if parsed JSON is one of the platform's two objects."""
    if not isinstance(document, dict):
        return None
    return "boxes" if "boxes" in document else "points" if "points" in document else None


def coordinates(point: object, fewest: int) -> list[float]:
    """A list of at least `fewest` numbers as x, y and z. Anything else gives NaN."""
    if not isinstance(point, list) or not fewest <= len(point) <= 3:
        return [math.nan] * 3
    return [*map(as_float, point), 0.0][:3]


def read_document(
    document: Any,
    title: str,
    case: int,
    form: Form,
    settings: LesionSettings,
    messages: Messages,
    schemes: Sequence[ClassScheme] = (),
) -> Marks:
    """One case's marks, whose `name` is their class. Where the labels are 2D, z plays no part."""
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
    sound &= within_range(place, where, settings, messages)
    if settings.strict_entries:
        _refuse_loose_entries(entries, where, settings, messages)
    classes = [
        number_mark_classes(
            _classes_of(entries, scheme, number, settings),
            schemes,
            number,
            settings,
            where,
            messages,
        )
        for number, scheme in enumerate(schemes)
    ]
    if not schemes and settings.mark_name is not None:
        names = [name if isinstance(name := entry.get("name"), str) else "" for entry in entries]
        sound &= with_the_wanted_name(names, where, settings, messages)
    absent = math.nan if settings.needs_scores else 1.0
    written = [entry.get("probability") for entry in entries]
    scores = np.array([absent if score is None else as_float(score) for score in written])
    marks = Marks(np.full(len(entries), case), place, scores)
    return scored_marks(marks, classes, sound, where, messages)


def _refuse_loose_entries(
    entries: list[dict[str, Any]],
    where: Callable[[int], str],
    settings: LesionSettings,
    messages: Messages,
) -> None:
    unscored = np.array(["probability" not in entry for entry in entries], np.bool_)
    refuse_each(unscored, where, 'there is no "probability". Give each entry one.', messages)
    if settings.mark_name is not None and settings.other_names is not None:
        names = [settings.mark_name, *settings.other_names]
        misspelt = np.array([entry.get("name") not in names for entry in entries], np.bool_)
        fault = f"the name is none of {first_few(names, len(names))}. Write one of those."
        refuse_each(misspelt, where, fault, messages)


def _classes_of(
    entries: list[dict[str, Any]], scheme: ClassScheme, number: int, settings: LesionSettings
) -> list[str]:
    """The class under the scheme's own key, or else the `name`.

    Where the lesions have but one class, a name is only a caption.
    """
    takes_name = number == 0 and (len(scheme.names) > 1 or settings.mark_name is not None)
    return [
        as_text(entry.get(scheme.column, entry.get("name") if takes_name else None))
        for entry in entries
    ]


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
