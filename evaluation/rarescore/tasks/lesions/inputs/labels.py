"""Checked labels from any form: a sheet, LUNA16's folder, MIDOG's JSON, masks or labels.json."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from rarescore.display import first_few, quoted
from rarescore.files.columns import as_text, name_key
from rarescore.files.sources import FileSet, Source
from rarescore.grand_challenge.ground_truth import find_document
from rarescore.inputs.schema import find_patients
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.inputs import images, sheets
from rarescore.tasks.lesions.inputs.marks import coordinates, numbered
from rarescore.tasks.lesions.inputs.masks import read_masks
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

_CASES_AT_A_PLACEHOLDER = 5


def read_labels(files: FileSet, settings: LesionSettings, messages: Messages) -> LesionTruth:
    """The cases in the order of their ids, with their patients where those are known."""
    truth = _read_any_form(files, settings, messages)
    truth = _with_patients(truth.with_records(in_id_order(truth.records)), settings, messages)
    if twice := [case.id for case in truth.records if _repeats_a_lesion(case)]:
        messages.note_on(
            truth.name, f"a lesion is listed twice, and counts twice, in {first_few(twice)}."
        )
    if truth.shape == "points":
        _note_placeholder(truth, messages)
    return truth


def _read_any_form(files: FileSet, settings: LesionSettings, messages: Messages) -> LesionTruth:
    if "seriesuids.csv" in sheets.luna16_files(files):
        return sheets.read_luna16(files, settings, messages)
    if (source := _json_labels(files)) is not None:
        if is_annotations(source.json):
            return _read_annotations(source.json, source.name, settings, messages)
        stored = StoredLabels.parse(source.json, source.name, "rarescore pack")
        return stored.to_truth(source.name)
    if images.images_are_the_data(files):
        return read_masks(files, settings, messages)
    table = sheets.only_table(images.without_images(files).data(messages), settings, messages)
    return sheets.read_sheet(table, settings, messages)


def _json_labels(files: FileSet) -> Source | None:
    """The labels that rarescore stored, or MIDOG's, if the files have either."""
    others = images.without_images(files)
    has_json = any(each.path.suffix.lower() == ".json" for each in others.sources)
    if not has_json and images.images_are_the_data(files):
        return None  # masks may have no other file at all
    return find_document(others, lambda document: is_stored(document) or is_annotations(document))


def _with_patients(truth: LesionTruth, settings: LesionSettings, messages: Messages) -> LesionTruth:
    """The same labels, with the patients under the one name that the rest of the task reads."""
    column = find_patients(truth.cases, truth.name, settings, messages)
    if column is None and truth.cases.patient_column is None:
        return truth
    cases = []
    for row, case in enumerate(truth.records):
        others = {key: cell for key, cell in case.columns.items() if name_key(key) != PATIENT}
        if column:
            own = {PATIENT: column.text()[row]}
        else:  # the settings say that the column of this name is not the patients'
            own = {f"source_{PATIENT}": case.columns.get(PATIENT, "")}
        cases.append(case.model_copy(update={"columns": own | others}))
    return truth.with_records(cases)


def _note_placeholder(truth: LesionTruth, messages: Messages) -> None:
    cases_at = Counter(
        place for case in truth.records for place in {each.place for each in case.lesions}
    )
    for place, cases in cases_at.most_common(1):
        if cases >= _CASES_AT_A_PLACEHOLDER:
            messages.note_on(
                truth.name,
                f"{cases:,} cases have a lesion at the very same place, {place}. If "
                "that stands for no lesion, leave the coordinates blank.",
            )


def _repeats_a_lesion(case: CaseRecord) -> bool:
    return len({lesion for lesion in case.lesions if not lesion.excluded}) < case.lesion_count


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
