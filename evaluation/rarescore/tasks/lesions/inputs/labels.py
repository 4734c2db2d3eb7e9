"""Checked labels from any form: a sheet, LUNA16's folder, MIDOG's JSON, masks or labels.json."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from rarescore.display import counted, first_few, quoted
from rarescore.files.columns import Table, as_text, name_key
from rarescore.files.output import Document
from rarescore.files.sources import FileSet, Source
from rarescore.files.stored import Stored
from rarescore.grand_challenge.ground_truth import find_document
from rarescore.inputs import schema
from rarescore.inputs.ids import match_ids, repeated
from rarescore.inputs.schema import find_patients, note_unknown_patients
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.inputs import images, sheets, tables, voxels
from rarescore.tasks.lesions.inputs.marks import coordinates, is_of_case_scores, numbered
from rarescore.tasks.lesions.inputs.tables import check_places
from rarescore.tasks.lesions.model import (
    PATIENT,
    CaseRecord,
    Lesion,
    LesionTruth,
    Shape,
    as_places,
    in_id_order,
)
from rarescore.tasks.lesions.regions import as_lesions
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
        return LesionTruth.of(source.name, stored.shape, stored.axes, stored.cases)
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
    column = find_patients(truth.cases, truth.name, settings)
    if column is None:
        return truth
    note_unknown_patients(column, truth.name, messages)
    cases = []
    for case, patient in zip(truth.records, column.text(), strict=True):
        others = {key: cell for key, cell in case.columns.items() if name_key(key) != PATIENT}
        cases.append(case.model_copy(update={"columns": {PATIENT: patient, **others}}))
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


# A folder of masks, perhaps with a table that describes the cases


def read_masks(files: FileSet, settings: LesionSettings, messages: Messages) -> LesionTruth:
    """A mask for each case, and perhaps a table of the cases' patients and centres."""
    masks = images.find_masks_or_maps(files, images.MASK_ENDING)
    names = [name for name, _ in masks]
    if not masks:
        raise InputError(f"{files.name}: there is no mask in it. Give the folder of the labels.")
    if twice := repeated(names):
        raise InputError(
            f"{files.name}: there are several masks for {counted(len(twice), 'case')}: "
            f"{first_few(twice)}. Keep one for each."
        )
    if others := images.passed_over(files):
        messages.note_on(
            files.name,
            f"left out {counted(len(others), 'file')} with no mask's name or "
            f"format: {first_few(others, 3)}.",
        )
    table = _table_beside(files, settings, messages)
    cases = list(voxels.map_in_threads(_read_case, masks))
    if table is not None:
        cases = _described_by(table, cases, settings, messages)
    flat = all(case.size and case.size[2] == 1 for case in cases)
    return LesionTruth.of(files.name, "maps", 2 if flat else 3, cases)


def _read_case(mask: tuple[str, Source]) -> CaseRecord:
    name, source = mask
    size, direction, regions = voxels.read_mask(source)
    return CaseRecord(id=name, size=size, direction=direction, lesions=as_lesions(regions, size))


def _describes_cases(table: Table, settings: LesionSettings) -> bool:
    """Any table does, but for a submission's case scores with no patient or centre beside them."""
    has_groups = bool(table.find((*schema.PATIENT, *schema.CENTRE)))
    return has_groups or not is_of_case_scores(table, settings)


def _table_beside(files: FileSet, settings: LesionSettings, messages: Messages) -> Table | None:
    """The table that describes the cases."""
    found = images.tables_beside(files, settings.sheet, messages)
    found = [table for table in found if _describes_cases(table, settings)]
    if len(found) > 1:
        raise InputError(
            f"{files.name}: {first_few([table.name for table in found])} could each describe the "
            "cases. Keep one table beside the masks."
        )
    if found and found[0].find(tables.EXCLUDED):
        raise InputError(
            f"{found[0].name}: a table beside masks cannot exclude anything. Remove the column "
            "excluded, and leave cases out with `rarescore amend --exclude`."
        )
    return found[0] if found else None


def _described_by(
    table: Table, cases: list[CaseRecord], settings: LesionSettings, messages: Messages
) -> list[CaseRecord]:
    """The cases with their cells of the table, which must list each of them and no other."""
    ids = tables.id_column(table, settings, messages)
    cells = sheets.case_columns(table, ids, settings)
    listed = list(cells)
    places = match_ids(listed, [case.id for case in cases], table.name, "id", messages)
    if places is None:
        return cases
    case_of = {listed[place]: case for place, case in zip(places, cases, strict=True)}
    has_lesion = [bool(case_of[name].lesions) for name in ids.text()]
    sheets.refuse_contradicting_labels(table, has_lesion, messages)
    return [case.model_copy(update={"columns": cells[name]}) for name, case in case_of.items()]


# The labels.json that `pack`, `amend` and `split` write


class StoredLabels(Stored):
    """Every case with its lesions. Masks are held as runs, so no image is needed to score."""

    format_version: Literal[1]
    shape: Shape
    axes: Literal[2, 3]
    cases: list[CaseRecord] = Field(min_length=1)

    @model_validator(mode="after")
    def _whole(self) -> Self:
        lesions = [lesion for case in self.cases for lesion in case.lesions]
        width = as_places([], self.shape, self.axes).shape[1]
        if any(len(lesion.place) != width for lesion in lesions):
            raise ValueError(f"each place needs {width} numbers")
        has_voxels = all(case.size for case in self.cases) and all(each.runs for each in lesions)
        if self.shape == "maps" and not has_voxels:
            raise ValueError("each case needs a size, and each lesion its runs")
        if len({case.id for case in self.cases}) < len(self.cases):
            raise ValueError("an id is repeated")
        return self


def is_stored(document: object) -> bool:
    """Whether parsed JSON is meant as `StoredLabels`."""
    return isinstance(document, dict) and {"format_version", "shape", "cases"} <= document.keys()


def to_document(truth: LesionTruth) -> Document:
    """The labels as `StoredLabels`."""
    cases = [case.model_dump(mode="json", exclude_defaults=True) for case in truth.records]
    return {"format_version": 1, "shape": truth.shape, "axes": truth.axes, "cases": cases}
