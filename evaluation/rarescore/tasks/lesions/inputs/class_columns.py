"""The columns in which tables give the classes of their lesions and marks."""

from collections.abc import Sequence

from rarescore.arrays import Ints
from rarescore.files.columns import MISSING, Column, Table, columns_named
from rarescore.inputs.classes import CLASS_WORDS, POSITIVE_WORDS, class_word
from rarescore.tasks.lesions.inputs.tables import CLASS_OF_A_MARK, USUAL_CLASS
from rarescore.tasks.lesions.model import NO_CLASS, ClassScheme
from rarescore.tasks.lesions.settings import LesionSettings


def columns_of_labels(
    table: Table, ids: Column, rows: Ints, settings: LesionSettings
) -> list[Column]:
    """The column of each scheme that the settings ask for. `rows` are those with a place."""
    found = (
        table.require(name, "class_column") if name else _usual_column(table, ids, rows, settings)
        for name in settings.class_columns
    )
    return list(filter(None, found))


def _usual_column(table: Table, ids: Column, rows: Ints, settings: LesionSettings) -> Column | None:
    """One that only calls each lesion positive, or that has a caption for each, holds no class."""
    for column in table.find(CLASS_OF_A_MARK if settings.mark_name else (*USUAL_CLASS, "label")):
        cells = [cell for cell in class_cells(column.take(rows)) if cell]
        words = set(map(class_word, set(cells)))
        if column is ids or words <= POSITIVE_WORDS:
            continue
        if column.key in USUAL_CLASS or (len(words) < len(cells) and not words <= CLASS_WORDS):
            return column
    return None


def class_cells(column: Column) -> list[str]:
    """The class in each row, which is empty where there is none."""
    cells = column.text()
    blank = {cell for cell in set(cells) if cell.casefold() in MISSING - {"none"}}
    return ["" if cell in blank else cell for cell in cells] if blank else cells


def column_of_marks(
    table: Table, ids: Column, rows: Ints, schemes: Sequence[ClassScheme], number: int
) -> Column | None:
    """The column of one scheme. Of a name and a number, it is the one that the labels know."""
    scheme = schemes[number]
    candidates = columns_named(table.columns, scheme.column)
    if number == 0:
        usual = (*USUAL_CLASS, "label", *(["name"] if len(scheme.names) > 1 else []))
        candidates += table.find(usual)
    candidates = [column for column in candidates if column is not ids]
    known = (
        column
        for column in candidates
        if NO_CLASS not in scheme.numbers(column.take(rows).codes().values)
    )
    return next(known, None) or next(iter(candidates), None)
