"""Boxes of any format as a submission: on the labels' cases, classes and unit."""

from collections.abc import Sequence

import numpy as np

from rarescore.arrays import Ints
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.geometry import size_in_words
from rarescore.tasks.lesions.inputs import units
from rarescore.tasks.lesions.inputs.detectors.boxes import CLASS, Boxes
from rarescore.tasks.lesions.inputs.detectors.codes import classes_of_marks
from rarescore.tasks.lesions.inputs.marks import scored_marks, with_the_wanted_name, within_range
from rarescore.tasks.lesions.inputs.roster import UNKNOWN, Roster
from rarescore.tasks.lesions.inputs.tables import check_places, refuse_each
from rarescore.tasks.lesions.model import LesionTruth, Marks, Size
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
    has_labels_ids = all(
        case == UNKNOWN or roster.has_coco_id(case, image.coco_id)
        for image, case in zip(boxes.images, cases.tolist(), strict=True)
    )
    classes = [
        classes_of_marks(boxes, truth, number, settings, messages, has_labels_ids=has_labels_ids)
        for number in range(len(truth.schemes))
    ]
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


def _cases_of_images(
    boxes: Boxes, roster: Roster, settings: LesionSettings, messages: Messages
) -> Ints:
    names = [image.name or str(image.coco_id) for image in boxes.images]
    if not any(image.name for image in boxes.images):
        names = roster.names_of_image_ids(names, settings.id_column, boxes.name)
    unknown = (
        image for image, name in zip(boxes.images, names, strict=True) if not roster.has(name)
    )
    return roster.numbers(names, next((image.place for image in unknown), boxes.name), messages)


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
