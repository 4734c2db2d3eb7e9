"""Boxes of any format as a submission: on the labels' cases, classes and unit."""

from collections.abc import Sequence

import numpy as np

from rarescore.arrays import Ints
from rarescore.display import natural, quoted
from rarescore.inputs.classes import class_key
from rarescore.inputs.ids import stem
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.classes import number_mark_classes
from rarescore.tasks.lesions.geometry import size_in_words
from rarescore.tasks.lesions.inputs import units
from rarescore.tasks.lesions.inputs.detectors.boxes import CLASS, Boxes, Classes
from rarescore.tasks.lesions.inputs.detectors.labels import classes_under
from rarescore.tasks.lesions.inputs.marks import scored_marks, with_the_wanted_name, within_range
from rarescore.tasks.lesions.inputs.roster import UNKNOWN, Roster
from rarescore.tasks.lesions.inputs.tables import check_places, refuse_each
from rarescore.tasks.lesions.model import ClassScheme, LesionTruth, Marks, Size
from rarescore.tasks.lesions.settings import LesionSettings

_HOW_TO_SCORE = {
    "COCO": 'Give each result a "score".',
    "YOLO": "Write it last in each row, as Ultralytics does with save_conf=True.",
    "VOC": "Give each object a <score>.",
}


def as_marks(
    boxes: Boxes, truth: LesionTruth, roster: Roster, settings: LesionSettings, messages: Messages
) -> Marks:
    """The marks in file order."""
    cases = _cases_of_images(boxes, roster, settings, messages)
    if boxes.format == "VOC":  # the other two say that an image with no entry has no mark
        roster.require_all(cases, boxes.name, "VOC file", messages)
    case = cases[boxes.image]
    sound = (case != UNKNOWN) & check_places(boxes.place, "boxes", boxes.where, messages)
    sizes = _sizes_of_images(boxes, cases, roster, settings)
    if boxes.format == "COCO":
        units.refuse_corners_as_sizes(boxes.place, boxes.image, sizes, boxes.where)
    unit = units.unit_of(truth, settings)
    are_shares = boxes.format == "YOLO" or (unit != "mm" and units.are_shares(boxes.place))
    place = units.as_in_labels(boxes.place, boxes.image, sizes, unit, boxes.where, are_shares)
    sound &= within_range(place, boxes.where, settings, messages)
    classes = [_classes(boxes, truth, n, settings, messages) for n in range(len(truth.schemes))]
    if not truth.schemes and settings.mark_name is not None:
        own = boxes.classes(CLASS)
        names = [own.names.get(cell, cell) for cell in own.cells] if own else [""] * len(case)
        sound &= with_the_wanted_name(names, boxes.where, settings, messages)
    if settings.needs_scores:
        fault = f"the score is missing or no number. {_HOW_TO_SCORE[boxes.format]}"
        refuse_each(sound & np.isnan(boxes.score), boxes.where, fault, messages)
        sound &= ~np.isnan(boxes.score)
    score = np.where(np.isnan(boxes.score), 1, boxes.score)
    return scored_marks(Marks(case, place, score), classes, sound, boxes.where, messages)


# Which case an image is


def _cases_of_images(
    boxes: Boxes, roster: Roster, settings: LesionSettings, messages: Messages
) -> Ints:
    names = [image.name or str(image.coco_id) for image in boxes.images]
    if not any(image.name for image in boxes.images):
        names = _names_of_coco_ids(boxes, roster, settings)
    unknown = (
        image for image, name in zip(boxes.images, names, strict=True) if not roster.has(name)
    )
    return roster.numbers(names, next((image.place for image in unknown), boxes.name), messages)


def _names_of_coco_ids(boxes: Boxes, roster: Roster, settings: LesionSettings) -> list[str]:
    """An image_id is the id that COCO labels give the image, or else the stem of its file.

    Ultralytics writes the stem, and drops the leading zeros of one that is a number.
    """
    ids = [str(image.coco_id) for image in boxes.images]
    with_number = {str(number): name for number, name in roster.numbered_names.items()}
    stems = [(stem(name), name) for name in roster.names]
    with_stem = {own.lstrip("0") or "0": name for own, name in stems if own.isdigit()}
    if len(with_stem) < sum(own.isdigit() for own, _ in stems):
        with_stem = {}
    as_stems = [with_stem.get(each, each) for each in ids]
    if not with_number or settings.id_column == "file_name":
        return as_stems
    as_numbers = [with_number.get(each, each) for each in ids]
    unknown_numbers = sum(each not in with_number for each in ids)
    if as_numbers == as_stems or settings.id_column == "id":
        return as_numbers
    if not unknown_numbers and all(map(roster.has, as_stems)):
        raise InputError(
            f'{boxes.name}: each "image_id" of these COCO results could be an image\'s "id" or the '
            'name of its file, and those differ. Add a "file_name" to each result.',
            remedy="Or give --id-column id, as pycocotools means it, or --id-column file_name, as "
            "Ultralytics does.",
        )
    if unknown_numbers and sum(not roster.has(name) for name in as_stems) < unknown_numbers:
        return as_stems
    # A number that no image has must not then pass for a name.
    return [with_number.get(each, f"image_id {each}") for each in ids]


def _sizes_of_images(
    boxes: Boxes, cases: Ints, roster: Roster, settings: LesionSettings
) -> Sequence[Size | None]:
    """Each image's size, from either side or from the settings."""
    sizes = []
    for image, case in zip(boxes.images, cases.tolist(), strict=True):
        labelled = None if case == UNKNOWN else roster.cases[case].size
        if image.size and labelled and image.size != labelled:
            remedy = "Give the boxes in the pixels of the labelled image."
            raise InputError(
                f"{image.place}: the image has the size {size_in_words(image.size)}, but in the "
                f"labels {size_in_words(labelled)}. {remedy}",
                public=f"{image.place}: the image has another size than the case. {remedy}",
            )
        sizes.append(labelled or image.size or units.size_of_all(settings))
    return sizes


# Which class a code is


def _classes(
    boxes: Boxes, truth: LesionTruth, number: int, settings: LesionSettings, messages: Messages
) -> Ints:
    scheme = truth.schemes[number]
    classes = classes_under(boxes, scheme.column) or (None if number else boxes.classes(CLASS))
    cells, are_codes = [""] * len(boxes.image), False
    if classes is not None:
        cells, are_codes = classes.cells, classes.are_codes
        is_mapped = not number and settings.mark_classes and set(settings.mark_classes) & set(cells)
        has_names = not all(name.isdigit() for name in scheme.names)
        if classes.names and has_names and not is_mapped:
            cells, are_codes = [classes.names.get(cell, cell) for cell in cells], False
        elif are_codes and not is_mapped:
            cells = _as_codes_of_labels(boxes, classes, scheme, truth)
    return number_mark_classes(
        cells, truth.schemes, number, settings, boxes.where, messages, are_codes=are_codes
    )


def _as_codes_of_labels(
    boxes: Boxes, classes: Classes, scheme: ClassScheme, truth: LesionTruth
) -> list[str]:
    """YOLO counts its classes from 0, and COCO's results count theirs from 0 or from 1."""
    given, cells = set(classes.cells), classes.cells
    codes = sorted(scheme.codes or scheme.names, key=natural)
    if len(codes) == 1 and given in ({"0"}, {"1"}):
        return codes * len(cells)
    if boxes.format == "YOLO" and scheme.codes:
        code_of = {str(place): code for place, code in enumerate(codes)}
        return [code_of.get(cell, f"{cell} (from 0)") for cell in cells]
    are_coco_labels = any(case.image_number is not None for case in truth.records)
    labels_from_0 = "0" in map(class_key, codes)
    if boxes.format == "YOLO":
        is_unclear = not labels_from_0 and "1" in map(class_key, codes)
    else:
        is_unclear = labels_from_0 and "0" not in given and not are_coco_labels
    if is_unclear and given - {""}:
        raise InputError(
            f"{boxes.where(0)}: the labels count their classes from {int(not labels_from_0)}, and "
            f"these marks may count theirs from {int(labels_from_0)}, so the class "
            f'{quoted(cells[0])} is unclear. Name the classes in "categories" or classes.txt.',
            remedy="Or set mark_classes from the marks' numbers to the labels', as in { 1 = \"0\", "
            '2 = "1" }, also where they are the same.',
        )
    return cells
