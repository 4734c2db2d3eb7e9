"""Excel workbooks, one table per visible sheet. Formulas give their saved values.

A sheet is loaded as a full rectangle from A1, and a shared string once for each cell that has it.
So one far cell, or one long text in many cells, costs far more than the file's size suggests, and
a workbook's size is checked before it is loaded.
"""

import io
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from rarescore import limits
from rarescore.display import counted, first_few, quoted
from rarescore.files.archives import Allowance, is_zip, refusing_damage, zip_members
from rarescore.files.columns import Table, Vocabulary, as_text, name_key
from rarescore.files.layout import LAYOUT_ROWS, GridRow, TableLayout, build_table, find_layout
from rarescore.messages import InputError, Messages

_BASE_MEMORY = 160 << 20
_MEMORY_PER_BYTE = 32
"""A full sheet takes under this many bytes of memory for each byte of the unpacked workbook."""
_FILLED_CELL = re.compile(rb"""c [^>]*?\br=["']([A-Za-z]+)([0-9]{1,12})["'][^>/]*>""")
_REMEDY = "Delete the cells far from the table, or save it as CSV."


class _FailedFormula(NamedTuple):
    """A cell with an error such as #N/A. Rows count from 1, and columns from 0."""

    row: int
    column: int
    error: str


class _Sheet(NamedTuple):
    """The rows that are not blank, as text. The cell of a failed formula is empty there."""

    rows: list[GridRow]
    failed: list[_FailedFormula]


def read_workbook(
    data: bytes,
    name: str,
    words: Vocabulary,
    messages: Messages,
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
                    remedy="Choose one with --sheet.",
                )
            titles = chosen
        sheets = {title: own for title in titles if (own := _read_sheet(book, title)).rows}
    if not sheets:
        raise InputError(f"{name}: the workbook is empty. Save the table in it again.")
    known = {title: own for title, own in sheets.items() if _has_a_known_name(own.rows, words)}
    if known and len(known) < len(sheets):
        others = [title for title in sheets if title not in known]
        messages.note_on(name, f"left out sheets with no known column: {first_few(others)}.")
    tables = []
    for title, own in (known or sheets).items():
        place = f"{name}, sheet {quoted(title)}" if len(sheets) > 1 else name
        layout = find_layout(own.rows, words, place, messages)
        _check_formulas(own, layout, words, place, messages)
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
            rows.append(GridRow(number, text))
    return _Sheet(rows, failed)


def _has_a_known_name(rows: list[GridRow], words: Vocabulary) -> bool:
    return any(name_key(cell) in words.names for row in rows[:LAYOUT_ROWS] for cell in row.cells)


def _check_formulas(
    sheet: _Sheet, layout: TableLayout, words: Vocabulary, place: str, messages: Messages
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
        messages.note_on(
            place,
            f"took {counted(len(failed), 'failed formula')} as empty, the first in row "
            f"{failed[0].row} ({quoted(failed[0].error)}).",
        )


def check_workbook_size(data: bytes, name: str, allowance: Allowance) -> None:
    """Check an xlsx file by its cells' addresses, and an xls file or an upload by a trial.

    An xls file shows no addresses before it is loaded, and an upload may hide them.
    """
    unpacked_bytes = len(data)
    if is_zip(data):
        members = zip_members(data, name, allowance)
        _check_addresses(members, name, allowance)
        unpacked_bytes = sum(map(len, members.values()))
    if allowance.upload_bytes or not is_zip(data):
        memory = _BASE_MEMORY + _MEMORY_PER_BYTE * unpacked_bytes
        if not _loads_within(data, memory):
            raise InputError(
                f"{name}: this workbook is damaged, or passes the limit of {memory >> 20:,} MiB of "
                f"memory for a file of its size. {_REMEDY}"
            )


def _check_addresses(members: dict[str, bytes], name: str, allowance: Allowance) -> None:
    """Spend the cells that each sheet of an xlsx file spans."""
    longest_string = max(map(len, members.get("xl/sharedStrings.xml", b"").split(b"</si>")))
    for sheet in (content for path, content in members.items() if "worksheets/" in path):
        addresses = _FILLED_CELL.findall(sheet)
        width = max(map(_column_number, {letters for letters, _ in addresses}), default=0)
        height = max((int(row) for _, row in addresses), default=0)
        if width * height > (most := min(limits.SHEET_CELLS, allowance.cells)):
            raise InputError(
                f"{name}: a sheet spans more than the limit of {most:,} cells. {_REMEDY}"
            )
        allowance.spend(name, cells=width * height)
        if longest_string * sheet.count(b'"s"') > 16 * allowance.total_bytes:
            raise allowance.too_large(name)


def _column_number(letters: bytes) -> int:
    """A is 1, and AA is 27. Eight letters are already past every limit."""
    last_first = reversed(letters.upper()[-8:])
    return sum(26**place * (letter - ord("A") + 1) for place, letter in enumerate(last_first))


def _loads_within(data: bytes, memory: int) -> bool:
    """Whether a process of its own can load every sheet in `memory` bytes.

    Only Linux, which the container runs, holds a process to such a limit.
    """
    if sys.platform != "linux":
        return True
    trial = Path(__file__).with_name("workbook_trial.py")
    command = [sys.executable, "-P", str(trial), str(memory)]
    return subprocess.run(command, input=data, capture_output=True, check=False).returncode == 0
