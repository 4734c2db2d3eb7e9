"""Boxes of any format as the ground truth."""

from collections.abc import Sequence

import numpy as np

from rarescore.arrays import Bools
from rarescore.display import counted, first_few, quoted
from rarescore.files.columns import name_key
from rarescore.files.sources import FileSet
from rarescore.inputs.classes import class_key
from rarescore.inputs.ids import IdIndex, repeated
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.inputs import units
from rarescore.tasks.lesions.inputs.beside import with_table_beside
from rarescore.tasks.lesions.inputs.detectors.boxes import CLASS, Boxes, Classes, names_of_files
from rarescore.tasks.lesions.inputs.tables import USUAL_CLASS, check_places
from rarescore.tasks.lesions.model import CaseRecord, ClassScheme, Lesion, LesionTruth
from rarescore.tasks.lesions.settings import LesionSettings


def as_labels(
    boxes: Boxes, files: FileSet, settings: LesionSettings, messages: Messages
) -> LesionTruth:
    """A case for each image. YOLO's boxes stay shares here."""
    check_places(boxes.place, "boxes", boxes.where, messages)
    if len(np.unique(boxes.score)) > 1 and not any(image.size for image in boxes.images):
        raise InputError(
            f"{boxes.name}: these {boxes.format} boxes have scores, as a detector's marks do. "
            "Check that these are the labels."
        )
    if boxes.format == "COCO":
        units.refuse_corners_as_sizes(
            boxes.place, boxes.image, [each.size for each in boxes.images], boxes.where
        )
    schemes, classes = _schemes(boxes, settings)
    lesions: list[list[Lesion]] = [[] for _ in boxes.images]
    flags = _excluded(boxes, settings, messages).tolist(), boxes.crowd.tolist()
    for image, place, excluded, crowd, *own in zip(
        boxes.image.tolist(), boxes.place.tolist(), *flags, *classes, strict=True
    ):
        lesions[image].append(
            Lesion(place=place, excluded=excluded, crowd=crowd, classes=tuple(own))
        )
    cases = [
        CaseRecord(
            id=image.name or str(image.coco_id),
            image_number=image.coco_id,
            size=image.size,
            columns=dict(image.columns),
            lesions=tuple(own),
        )
        for image, own in zip(boxes.images, lesions, strict=True)
    ]
    if twice := repeated([case.id for case in cases]):
        raise InputError(
            f"{boxes.name}: several {boxes.format} images are called {first_few(twice)}. List each "
            "image once."
        )
    if boxes.format != "COCO" and not boxes.lists_every_image:
        cases += _background(cases, boxes.format, files, messages)
    cases = with_table_beside(files, cases, settings, messages)
    return LesionTruth.of(boxes.name, "boxes", 2, cases, schemes)


def _excluded(boxes: Boxes, settings: LesionSettings, messages: Messages) -> Bools:
    """The excluded findings. Of a COCO file's flags, pycocotools heeds `iscrowd` alone."""
    if boxes.format != "COCO" or settings.matching != "coco":
        return boxes.excluded
    if flagged := np.count_nonzero(boxes.excluded & ~boxes.crowd):
        messages.note_on(
            boxes.name,
            f'"ignore" and "difficult" exclude nothing under COCO\'s matching, as in pycocotools. '
            f"They are set in {counted(int(flagged), 'annotation')}.",
        )
    return boxes.crowd


def _schemes(boxes: Boxes, settings: LesionSettings) -> tuple[list[ClassScheme], list[list[str]]]:
    """The schemes that the settings ask for, and under each the name of every box's class."""
    schemes, names = [], []
    for column in settings.class_columns:
        classes = classes_under(boxes, column or CLASS)
        if classes is not None and any(classes.cells):
            schemes.append(_scheme(column or CLASS, classes, boxes))
            names.append([classes.names.get(cell, cell) for cell in classes.cells])
    return schemes, names


def classes_under(boxes: Boxes, column: str) -> Classes | None:
    """The classes under a key, for which the usual ones answer to any of their names."""
    return boxes.classes(CLASS if name_key(column) in USUAL_CLASS else column)


def _scheme(column: str, classes: Classes, boxes: Boxes) -> ClassScheme:
    if not classes.names:
        return ClassScheme(column=column)
    if unlisted := set(classes.cells) - {"", *classes.names}:
        row = next(row for row, cell in enumerate(classes.cells) if cell in unlisted)
        raise InputError(
            f"{boxes.where(row)}: the class {quoted(classes.cells[row])} is not among the file's "
            '"categories". List it there.'
        )
    if twice := repeated(list(map(class_key, classes.names.values()))):
        raise InputError(
            f"{boxes.name}: several {boxes.format} classes are called {first_few(twice)}. Give "
            "each its own name."
        )
    return ClassScheme(
        column=column, names=tuple(classes.names.values()), codes=dict(classes.names)
    )


def _background(
    cases: Sequence[CaseRecord], format: str, files: FileSet, messages: Messages
) -> list[CaseRecord]:
    """A case for each picture that has no file of labels, as is usual where there is no lesion."""
    name, pictures = units.pictures_of(files)
    if not pictures:
        messages.note_on(
            files.name,
            "each file is a case. If some images have no file, give their folder to --images.",
        )
        return []
    names = names_of_files(pictures, name)
    index = IdIndex(names)
    rows = [index.fitting(case.id, any_extension=True) for case in cases]
    if lacking := [case.id for case, own in zip(cases, rows, strict=True) if len(own) != 1]:
        raise InputError(
            f"{name}: there is no image, or more than one, for {counted(len(lacking), 'file')} of "
            f"{format} labels: {first_few(lacking)}. Give --images the folder of the images that "
            "the labels are of."
        )
    others = sorted(set(names) - {names[row] for (row,) in rows})
    if others:
        messages.note_on(
            name,
            f"there is no file of labels, and so no lesion, in {counted(len(others), 'image')}.",
        )
    return [CaseRecord(id=other) for other in others]
