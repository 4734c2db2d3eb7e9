"""The sheet of points or boxes that `split` writes."""

from rarescore.files.columns import Column
from rarescore.files.output import csv_text
from rarescore.tasks.lesions.inputs import tables
from rarescore.tasks.lesions.model import CaseRecord, LesionTruth


def to_sheet(truth: LesionTruth) -> str:
    """CSV with a row for each lesion, and for each case without one."""
    coordinates = list(tables.BOX if truth.shape == "boxes" else "xyz"[: truth.axes])
    lesions = [lesion for case in truth.records for lesion in case.lesions]
    of_lesion = list(coordinates)
    if any(lesion.diameter for lesion in lesions):
        of_lesion.append("diameter")
    if any(lesion.excluded for lesion in lesions):
        of_lesion.append("excluded")
    rows: list[list[object]] = [["id", *of_lesion, *map(_heading, truth.cases.columns)]]
    for case in truth.records:
        of_case = [case.columns.get(column.name) for column in truth.cases.columns]
        for cells in _cells_of_lesions(case, coordinates) or [{}]:
            rows.append([case.id, *map(cells.get, of_lesion), *of_case])
    return csv_text(rows)


def _heading(column: Column) -> str:
    """A column's name, unless the column could then be taken for the ids."""
    return f"original_{column.name}" if column.key in tables.ID else column.name


def _cells_of_lesions(case: CaseRecord, coordinates: list[str]) -> list[dict[str, object]]:
    return [
        {
            **dict(zip(coordinates, lesion.place, strict=True)),
            "diameter": lesion.diameter,
            "excluded": int(lesion.excluded),
        }
        for lesion in case.lesions
    ]
