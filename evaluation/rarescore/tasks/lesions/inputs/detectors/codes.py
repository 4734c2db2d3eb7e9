"""Which class of the labels a detector means by a number.

A detector counts its classes from 0 or from 1, whatever the labels do. YOLO files count from 0,
and Ultralytics' COCO results from either, by version.
"""

import json

from rarescore.arrays import Ints
from rarescore.display import natural
from rarescore.inputs.classes import class_key
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.classes import number_mark_classes
from rarescore.tasks.lesions.inputs.detectors.boxes import CLASS, Boxes
from rarescore.tasks.lesions.inputs.detectors.labels import classes_under
from rarescore.tasks.lesions.model import ClassScheme, LesionTruth
from rarescore.tasks.lesions.settings import LesionSettings


def classes_of_marks(
    boxes: Boxes,
    truth: LesionTruth,
    number: int,
    settings: LesionSettings,
    messages: Messages,
    *,
    has_labels_ids: bool,
) -> Ints:
    """The number of each mark's class in one scheme: by `mark_classes`, its name or its code.

    Results with the image ids of COCO labels were made from those, and so have their codes too.
    """
    scheme = truth.schemes[number]
    classes = classes_under(boxes, scheme.column) or (None if number else boxes.classes(CLASS))
    cells, are_codes = [""] * len(boxes.image), False
    if classes is not None:
        cells, are_codes = classes.cells, classes.are_codes
        is_mapped = not number and settings.mark_classes and set(settings.mark_classes) & set(cells)
        if classes.names and _has_names(scheme) and not is_mapped:
            cells, are_codes = [classes.names.get(cell, cell) for cell in cells], False
        elif are_codes and not is_mapped:
            code_of = _codes_of_labels(boxes, set(cells) - {""}, scheme, has_labels_ids)
            cells = [code_of.get(cell, cell) for cell in cells]
    return number_mark_classes(
        cells, truth.schemes, number, settings, boxes.where, messages, are_codes=are_codes
    )


def _has_names(scheme: ClassScheme) -> bool:
    return not all(name.isdigit() for name in scheme.names)


def _codes_of_labels(
    boxes: Boxes, given: set[str], scheme: ClassScheme, has_labels_ids: bool
) -> dict[str, str]:
    """The labels' code for each of the marks'. If two ways to count fit, they are refused."""
    unlisted = set(scheme.names) - set(scheme.codes.values())
    codes = sorted(map(class_key, [*scheme.codes, *unlisted]), key=natural)
    if len(codes) == 1 and (given == {"0"} or (given == {"1"} and boxes.format == "COCO")):
        return dict.fromkeys(given, codes[0])
    if boxes.format == "YOLO" and scheme.codes:
        in_place = {str(place): code for place, code in enumerate(codes)}
        return {cell: in_place.get(cell, f"{cell} (from 0)") for cell in given}
    are_numbers = given and all(cell.isdecimal() and len(cell) < 10 for cell in given)
    if has_labels_ids or not are_numbers or (boxes.format == "YOLO" and "0" in codes):
        return {}

    def shifted(by: int) -> dict[str, str]:
        return {cell: str(int(cell) + by) for cell in sorted(given, key=int)}

    as_written, from_the_other = shifted(0), shifted(-1 if "0" in codes else 1)
    if not set(from_the_other.values()) <= set(codes):
        return {}
    # Labels that name no class may lack one, so a number that they lack settles nothing.
    if not set(as_written.values()) <= set(codes) and _has_names(scheme):
        return from_the_other
    readings = (
        _as_setting({cell: scheme.codes.get(code, code) for cell, code in reading.items()})
        for reading in (as_written, from_the_other)
    )
    listing = "classes.txt" if boxes.format == "YOLO" else 'the "categories" of a whole document'
    raise InputError(
        f"{boxes.where(0)}: these marks may count their classes from 0 or from 1, so the classes "
        f"are unclear. Name them in {listing}, as the labels do.",
        remedy=f"Or set {' or '.join(readings)}.",
    )


def _as_setting(meant: dict[str, str]) -> str:
    pairs = (f"{number} = {json.dumps(name, ensure_ascii=False)}" for number, name in meant.items())
    return f"mark_classes = {{ {', '.join(pairs)} }}"
