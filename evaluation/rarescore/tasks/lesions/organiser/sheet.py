"""The sheet of points or boxes that `split` writes."""

from rarescore.files.output import csv_text
from rarescore.files.tables.columns import Column
from rarescore.tasks.lesions.inputs import tables
from rarescore.tasks.lesions.model import Case, Truth


def to_sheet(truth: Truth) -> str:
    """CSV with a row for each lesion, and for each case without one."""
    coordinates = list(tables.BOX if truth.shape == "boxes" else "xyz"[: truth.axes])
    lesions = [lesion for case in truth.cases for lesion in case.lesions]
    of_lesion = list(coordinates)
    if any(lesion.diameter for lesion in lesions):
        of_lesion.append("diameter")
    if any(lesion.excluded for lesion in lesions):
        of_lesion.append("excluded")
    rows: list[list[object]] = [["id", *of_lesion, *map(_heading, truth.columns)]]
    for case in truth.cases:
        of_case = [case.columns.get(column.name) for column in truth.columns]
        for cells in _cells_of_lesions(case, coordinates) or [{}]:
            rows.append([case.id, *map(cells.get, of_lesion), *of_case])
    return csv_text(rows)


def _heading(column: Column) -> str:
    """A column's name, unless the column could then be taken for the ids."""
    return f"original_{column.name}" if column.key in tables.ID else column.name


def _cells_of_lesions(case: Case, coordinates: list[str]) -> list[dict[str, object]]:
    return [
        {
            **dict(zip(coordinates, lesion.place, strict=True)),
            "diameter": lesion.diameter,
            "excluded": int(lesion.excluded),
        }
        for lesion in case.lesions
    ]
