"""Excel workbooks, one table per visible sheet. Formulas give their saved values."""

import io
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from rarescore.display import counted, first_few, quoted
from rarescore.errors import InputError
from rarescore.files.allowance import Allowance
from rarescore.files.archives import refusing_damage
from rarescore.files.tables.columns import Table, Vocabulary, name_key
from rarescore.files.tables.layout import LAYOUT_ROWS, Layout, Row, build_table, find_layout
from rarescore.files.tables.numbers import as_text
from rarescore.files.tables.workbook_size import check_workbook_size
from rarescore.remarks import Remarks


class _FailedFormula(NamedTuple):
    """A cell with an error such as #N/A. Rows count from 1, as in `Row`, and columns from 0."""

    row: int
    column: int
    error: str


class _Sheet(NamedTuple):
    """The rows that are not blank, as text. The cell of a failed formula is empty there."""

    rows: list[Row]
    failed: list[_FailedFormula]


def read_workbook(
    data: bytes,
    name: str,
    words: Vocabulary,
    remarks: Remarks,
    sheet: str | None,
    allowance: Allowance,
) -> list[Table]:
    """The chosen sheet, or else every sheet that has a known column name."""
    check_workbook_size(data, name, allowance)
    with refusing_damage(name, "workbook"):
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        titles = [
            entry.name
            for entry in book.sheets_metadata
            if entry.typ == SheetTypeEnum.WorkSheet and entry.visible == SheetVisibleEnum.Visible
        ]
        if sheet is not None and len(titles) > 1:
            chosen = [title for title in titles if title.casefold() == sheet.casefold()]
            if not chosen:
                raise InputError(
                    f"{name}: there is no sheet {quoted(sheet)}. The sheets are "
                    f"{first_few(titles, 12)}.",
                    hint="Choose one with --sheet.",
                )
            titles = chosen
        sheets = {title: own for title in titles if (own := _read_sheet(book, title)).rows}
    if not sheets:
        raise InputError(f"{name}: the workbook is empty. Save the table in it again.")
    known = {title: own for title, own in sheets.items() if _has_a_known_name(own.rows, words)}
    if known and len(known) < len(sheets):
        others = [title for title in sheets if title not in known]
        remarks.note(f"{name}: left out sheets with no known column: {first_few(others)}.")
    tables = []
    for title, own in (known or sheets).items():
        place = f"{name}, sheet {quoted(title)}" if len(sheets) > 1 else name
        layout = find_layout(own.rows, words, place, remarks)
        _check_formulas(own, layout, words, place, remarks)
        tables.append(replace(build_table(place, own.rows, layout), sheet=title))
    return tables


def _read_sheet(book: CalamineWorkbook, title: str) -> _Sheet:
    loaded = book.get_sheet_by_name(title, load_merged_cells=False)
    grid: Sequence[Sequence[object]] = loaded.to_python(skip_empty_area=False, preserve_errors=True)
    rows, failed = [], []
    for number, cells in enumerate(grid, 1):
        text = []
        for column, cell in enumerate(cells):
            if isinstance(cell, CellError):
                failed.append(_FailedFormula(number, column, cell.value))
                text.append("")
            else:
                text.append(as_text(cell))
        if any(text):
            rows.append(Row(number, text))
    return _Sheet(rows, failed)


def _has_a_known_name(rows: list[Row], words: Vocabulary) -> bool:
    return any(name_key(cell) in words.names for row in rows[:LAYOUT_ROWS] for cell in row.cells)


def _check_formulas(
    sheet: _Sheet, layout: Layout, words: Vocabulary, place: str, remarks: Remarks
) -> None:
    """Refuse a failed formula where an empty cell has a meaning, and note any other."""
    header_row = sheet.rows[layout.first - 1].number if layout.names else 0
    failed = [each for each in sheet.failed if each.row >= header_row]
    for row, column, error in failed:
        if layout.names and name_key(layout.names[column]) in words.empty_has_meaning:
            raise InputError(
                f"{place}, row {row}, column {quoted(layout.names[column])}: the formula gives "
                f"{quoted(error)}. Correct it, or clear the cell if it should be empty."
            )
    if failed:
        remarks.note(
            f"{place}: took {counted(len(failed), 'failed formula')} as empty, the first in row "
            f"{failed[0].row} ({quoted(failed[0].error)})."
        )
