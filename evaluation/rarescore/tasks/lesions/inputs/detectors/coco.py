"""COCO's JSON: a whole document, or a flat list of results. A `bbox` is x, y, width and height."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from rarescore.arrays import Bools, Floats
from rarescore.files.columns import as_float, as_text
from rarescore.messages import InputError, Messages
from rarescore.spelling import loose_key
from rarescore.tasks.lesions.inputs.detectors.boxes import CLASS, Boxes, Classes, Image, size_from
from rarescore.tasks.lesions.inputs.marks import numbered, refuse_too_many
from rarescore.tasks.lesions.inputs.tables import refuse_each

Entries = Sequence[dict[str, Any]]
_NO_BOX = [None] * 4
_OF_THE_FILE = {"id", "file_name", "width", "height", "license", "coco_url", "flickr_url"}
"""The keys of an image that say nothing of its case."""


def is_coco(document: object) -> bool:
    """Whether parsed JSON has entries with an `image_id` and a `bbox`, or lists images for them."""
    if isinstance(document, dict):
        if all(isinstance(document.get(key), list) for key in ("images", "categories")):
            return True
        document = document.get("annotations")
    first = document[0] if isinstance(document, list) and document else None
    return isinstance(first, dict) and first.keys() >= {"image_id", "bbox"}


def read_coco(document: Any, name: str, messages: Messages) -> Boxes:
    """The annotations or results. Where no images are listed, they are those with a box."""
    noun = "COCO annotation" if isinstance(document, dict) else "COCO result"
    document = document if isinstance(document, dict) else {"annotations": document}
    entries, where = _entries(document, "annotations", name), numbered(name, noun)
    refuse_too_many(len(entries), name)
    ids = _ids(entries, "image_id", where)
    if listed := _entries(document, "images", name):
        images = _listed_images(listed, numbered(name, "COCO image"))
        number_of: dict[object, int] = {str(each.coco_id): n for n, each in enumerate(images)}
        keys: Sequence[object] = list(map(str, ids))
    else:
        # Ultralytics cuts 007.png and 7.png to one image_id, and later versions add the file_name.
        names = [as_text(entry.get("file_name")) for entry in entries]
        keys = list(zip(ids, names, strict=True))
        first_rows = dict(zip(keys[::-1], reversed(range(len(keys))), strict=True))
        rows = sorted(first_rows.values())
        images = [Image(names[row] or None, where(row), ids[row]) for row in rows]
        number_of = {keys[row]: number for number, row in enumerate(rows)}
    image = np.array([number_of.get(key, -1) for key in keys], dtype=np.int64)
    if (image < 0).any():
        raise InputError(
            f'{where(int(np.argmin(image)))}: its "image_id" is not among the file\'s "images". '
            "List that image."
        )
    return Boxes(
        format="COCO",
        name=name,
        images=images,
        image=image,
        place=_corners(entries, where, messages),
        score=_floats([entry.get("score") for entry in entries]),
        excluded=_flagged(entries, "iscrowd", "ignore", "difficult"),
        crowd=_flagged(entries, "iscrowd"),
        classes=partial(_classes, document, entries, name),
        where=where,
    )


def _entries(document: dict[str, Any], key: str, name: str) -> Entries:
    entries = document.get(key, [])
    if not isinstance(entries, list) or not set(map(type, entries)) <= {dict}:
        raise InputError(f'{name}: COCO\'s "{key}" must be a list of objects. Write it so.')
    return entries


def _ids(entries: Entries, key: str, where: Callable[[int], str]) -> list[int | str]:
    """Each entry's id. Ids are compared as text, so 7, 7.0 and "7" are one."""
    ids: list[Any] = [entry.get(key) for entry in entries]
    if set(map(type, ids)) <= {int}:
        return ids
    for row, given in enumerate(ids):
        if type(given) not in (int, float, str) or not (text := as_text(given)):
            raise InputError(f'{where(row)}: there is no "{key}". Give a number or a name.')
        ids[row] = int(text) if type(given) is not str and text.isdigit() else text
    return ids


def _listed_images(entries: Entries, where: Callable[[int], str]) -> list[Image]:
    ids = _ids(entries, "id", where)
    seen: set[str] = set()
    images = []
    for row, (coco_id, entry) in enumerate(zip(ids, entries, strict=True)):
        if str(coco_id) in seen:
            raise InputError(f'{where(row)}: an earlier image has the same "id". List each once.')
        seen.add(str(coco_id))
        name = as_text(entry.get("file_name")) or None
        columns = {
            key: as_text(value)
            for key, value in entry.items()
            if key not in _OF_THE_FILE and not isinstance(value, list | dict)
        }
        size = size_from(as_float(entry.get("width")), as_float(entry.get("height")))
        images.append(Image(name, where(row), coco_id, size, columns))
    return images


def _flagged(entries: Entries, *keys: str) -> Bools:
    """The entries in which any of these keys is 1 or true."""
    given = np.array([[entry.get(key) in (1, "1") for entry in entries] for key in keys], np.bool_)
    flagged: Bools = np.logical_or.reduce(given)
    return flagged


def _floats(values: list[Any]) -> Floats:
    """JSON's numbers, with NaN for anything else."""
    is_plain = set(map(type, values)) <= {float}
    return np.array(values if is_plain else list(map(as_float, values)), dtype=np.float64)


def _corners(entries: Entries, where: Callable[[int], str], messages: Messages) -> Floats:
    boxes = (entry.get("bbox") for entry in entries)
    fours = (box if type(box) is list and len(box) == 4 else _NO_BOX for box in boxes)
    corner, size = np.hsplit(_floats(list(chain.from_iterable(fours))).reshape(-1, 4), 2)
    is_whole = np.isfinite(np.abs(np.hstack([corner, size])).max(axis=1))
    fault = 'the "bbox" is not four numbers. Write it as [x, y, width, height].'
    refuse_each(~is_whole, where, fault, messages)
    extras = (entry.get("attributes") for entry in entries)
    turns = _floats([own.get("rotation", 0.0) if type(own) is dict else 0.0 for own in extras])
    fault = 'the box has a "rotation". Give the upright box around it.'
    refuse_each(np.nan_to_num(turns, posinf=0, neginf=0) % 180 != 0, where, fault, messages)
    is_flat = is_whole & (size.min(axis=1) <= 0)
    fault = "the box has no area. Remove it, or give it a width and a height above 0."
    refuse_each(is_flat, where, fault, messages)
    is_sound = (is_whole & ~is_flat)[:, None]  # `check` goes on, and need not name them again
    corner, size = np.where(is_sound, corner, 0), np.where(is_sound, size, 1)
    return np.hstack([corner, corner + size])


def _classes(document: dict[str, Any], entries: Entries, name: str, column: str) -> Classes | None:
    """Those of `category_id`, or of a key such as category_id_2 with its own categories_2."""
    key = "category_id" if column == CLASS else column
    given = [entry.get(key) for entry in entries]
    if given and given.count(None) == len(given):
        return None
    cells = list(map(str if set(map(type, given)) <= {int} else as_text, given))
    if not key.startswith("category_id"):
        return Classes(cells, are_codes=False, names={})
    listed = _entries(document, key.replace("category_id", "categories"), name)
    codes = map(str, _ids(listed, "id", numbered(name, "COCO category")))
    names = {
        code: as_text(entry.get("name")) or code for code, entry in zip(codes, listed, strict=True)
    }
    parents = {as_text(entry.get("supercategory")) for entry in listed if entry["id"] != 0}
    first = names.get("0", "")
    if (first in parents - {""} or loose_key(first) == "background") and "0" not in cells:
        del names["0"]  # Roboflow lists the parent of all classes first, and LabelMe the background
    return Classes(cells, are_codes=True, names=names)
