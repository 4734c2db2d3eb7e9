"""Checked labels from any form: a sheet, LUNA16's folder, MIDOG's JSON, masks or labels.json.

COCO, YOLO and VOC files have the package `detectors`.
"""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rarescore.display import counted, first_few, quoted
from rarescore.files.columns import as_text, name_key
from rarescore.files.sources import FileSet, Source, open_files
from rarescore.grand_challenge.ground_truth import find_document
from rarescore.inputs.ids import repeated
from rarescore.inputs.schema import find_patients
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.inputs import images, sheets, tables, units
from rarescore.tasks.lesions.inputs.detectors import image_sets
from rarescore.tasks.lesions.inputs.detectors.finding import find_boxes
from rarescore.tasks.lesions.inputs.detectors.labels import as_labels
from rarescore.tasks.lesions.inputs.marks import numbered
from rarescore.tasks.lesions.inputs.masks import read_masks
from rarescore.tasks.lesions.inputs.misspelt import refuse_misspelt_classes
from rarescore.tasks.lesions.inputs.objects import coordinates
from rarescore.tasks.lesions.inputs.stored import StoredLabels, is_stored
from rarescore.tasks.lesions.inputs.tables import check_places
from rarescore.tasks.lesions.model import (
    PATIENT,
    CaseRecord,
    Lesion,
    LesionTruth,
    as_places,
    in_id_order,
)
from rarescore.tasks.lesions.settings import LesionSettings


def read_labels(files: FileSet, settings: LesionSettings, messages: Messages) -> LesionTruth:
    """The cases in the order of their ids, with their patients where those are known."""
    listing = None
    if root := image_sets.root_of_list(files):
        listing, files = files.sources[0], replace(open_files(root), images=files.images)
    truth = _read_any_form(files, listing, settings, messages)
    if truth.shape == "boxes":
        truth = units.with_sizes(truth, files.within_zip(), settings)
    cases = in_id_order(_with_patients(truth, settings, messages))
    return truth if all(map(operator.is_, cases, truth.records)) else truth.with_records(cases)


def _read_any_form(
    files: FileSet, listing: Source | None, settings: LesionSettings, messages: Messages
) -> LesionTruth:
    """`listing` names the images of one part of a VOC data set, if it was given as the labels."""
    if listing:
        truth = as_labels(image_sets.read_part(listing, files), files, settings, messages)
    elif "seriesuids.csv" in sheets.luna16_files(files):
        truth = sheets.read_luna16(files, settings, messages)
    elif settings.shape != "maps" and (boxes := find_boxes(files, messages, are_marks=False)):
        truth = as_labels(boxes, files.within_zip(), settings, messages)
    elif source := _json_labels(files):
        if not is_annotations(source.json):  # what was packed stands as it is
            stored = StoredLabels.parse(source.json, source.name, "rarescore pack")
            return stored.to_truth(source.name)
        truth = _read_annotations(source.json, source.name, settings, messages)
    elif images.images_are_the_data(files):
        return read_masks(files, settings, messages)
    else:
        table = tables.SCHEMA.read_table(images.without_images(files), settings, messages)
        truth = sheets.read_sheet(table, settings, messages)
    _refuse_respaced_ids(truth)
    _refuse_placeholders(truth)
    refuse_misspelt_classes(truth, settings)
    if not any(metric.kind.name.startswith("coco") for metric in settings.plan.metrics):
        _refuse_repeats(truth)
    return truth


def _json_labels(files: FileSet) -> Source | None:
    """The labels that rarescore stored, or MIDOG's, if the files have either."""
    others = images.without_images(files)
    has_json = any(each.path.suffix.lower() == ".json" for each in others.sources)
    if not has_json and images.images_are_the_data(files):
        return None  # masks may have no other file at all
    return find_document(others, lambda document: is_stored(document) or is_annotations(document))


def _with_patients(
    truth: LesionTruth, settings: LesionSettings, messages: Messages
) -> Sequence[CaseRecord]:
    """The cases, with the patients under the one name that the rest of the task reads."""
    column = find_patients(truth.cases, truth.name, settings, messages)
    if column is None and truth.cases.patient_column is None:
        return truth.records
    cases = []
    for row, case in enumerate(truth.records):
        others = {key: cell for key, cell in case.columns.items() if name_key(key) != PATIENT}
        if column:
            own = {PATIENT: column.text()[row]}
        else:  # the settings say that the column of this name is not the patients'
            own = {f"source_{PATIENT}": case.columns.get(PATIENT, "")}
        cases.append(case.model_copy(update={"columns": own | others}))
    return cases


def _refuse_respaced_ids(truth: LesionTruth) -> None:
    """A case has several rows, so a no-break space in one of them would make a second case."""
    if twice := repeated([" ".join(case.id.split()) for case in truth.records]):
        raise InputError(
            f"{truth.name}: {first_few(twice)} is written in several ways, which differ only by "
            "their spaces, as a no-break space does. Write each id alike in all its rows."
        )


def _refuse_placeholders(truth: LesionTruth) -> None:
    """Data sets write a place such as (0, 0), (-999, -999) or (0, 0, 1, 1) where there is none."""
    if truth.shape == "boxes" and units.are_shares(truth.lesions.place):
        return

    def is_none(place: tuple[float, ...]) -> bool:
        return place == (0, 0, 1, 1) or (len(set(place)) == 1 and place[0] <= 0)

    at_origin = [
        case.id
        for case in truth.records
        if any(is_none(each.place) and not each.excluded for each in case.lesions)
    ]
    if len(at_origin) > 1:
        raise InputError(
            f"{truth.name}: {len(at_origin):,} cases have a lesion at the origin, or at a place "
            f"such as (-1, -1): {first_few(at_origin, 3)}. Where a case has no lesion, leave its "
            "coordinates blank."
        )


def _refuse_repeats(truth: LesionTruth) -> None:
    """No mark could find the second of two, but COCO's rule counts both."""

    def repeats(case: CaseRecord) -> bool:
        lesions = {(each.place, each.classes) for each in case.lesions if not each.excluded}
        return len(lesions) < case.lesion_count

    if twice := [case.id for case in filter(repeats, truth.records)]:
        raise InputError(
            f"{truth.name}: a lesion is listed twice in {counted(len(twice), 'case')}: "
            f"{first_few(twice)}. List each lesion once.",
            remedy="Or give --preset coco, which counts both." if truth.shape == "boxes" else "",
        )


# MIDOG's JSON


def is_annotations(document: object) -> bool:
    """Whether parsed JSON leads from each image's name to its `annotations`, as MIDOG's does."""
    first = next(iter(document.values()), None) if isinstance(document, dict) else None
    return isinstance(first, dict) and isinstance(first.get("annotations"), list)


def _read_annotations(
    document: Mapping[str, Any], name: str, settings: LesionSettings, messages: Messages
) -> LesionTruth:
    places = {}
    for image, entry in document.items():
        title = f"{name}, {quoted(image)}"
        points = entry.get("annotations") if isinstance(entry, dict) else None
        if not isinstance(points, list):
            raise InputError(f'{title}: "annotations" is no list. Give a list of [x, y, z].')
        places[image] = as_places([coordinates(point, 2) for point in points], "points", 3)
        check_places(places[image], "points", numbered(title, "annotation"), messages)
    axes = settings.axes or (3 if any(np.any(each[:, 2]) for each in places.values()) else 2)
    cases = [
        CaseRecord(
            id=image,
            columns={
                key: as_text(value)
                for key, value in entry.items()
                if not isinstance(value, list | dict)
            },
            lesions=tuple(Lesion(place=place) for place in places[image][:, :axes].tolist()),
        )
        for image, entry in document.items()
    ]
    return LesionTruth.of(name, "points", axes, cases)
