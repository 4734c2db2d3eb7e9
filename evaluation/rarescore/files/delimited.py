"""CSV, TSV and their relatives. The first rows give the separator and the layout.

Arrow parses the body. It takes rows of one width, so those of other widths are parsed apart.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv

from rarescore import limits
from rarescore.files.archives import Allowance
from rarescore.files.arrow import ArrowText, as_arrow, as_numpy
from rarescore.files.columns import Column, Table, Vocabulary, is_number, name_key
from rarescore.files.layout import (
    LAYOUT_ROWS,
    GridRow,
    TableLayout,
    build_table,
    even_rows,
    find_layout,
    named_width,
)
from rarescore.files.text import decode
from rarescore.messages import InputError, Messages

LARGE = 1 << 20
"""From this many characters on, a table's cells stay in Arrow and do not become Python strings."""

_HEAD_CHARACTERS = 1 << 18
_ROWS_AT_ONCE = 256
_SEPARATORS = "\t;|,"
_NO_SEPARATOR = "\x1f"
"""A control character that no table holds, so that each line is one cell."""
_BLOCK_BYTES = 1 << 22
"""Arrow parses this much at a time, so a row of this size always fits."""
_QUOTED_CELL = r'"[^"]*(?:""[^"]*)*"'
_QUOTED_IN_ONE_LINE = r'"[^"\n]*(?:""[^"\n]*)*"(?!")'
_ASCII_SPACES = " \t\v\f\x1c\x1d\x1e\x1f"


def read_delimited(
    data: bytes,
    name: str,
    words: Vocabulary,
    messages: Messages,
    allowance: Allowance,
    *,
    peek: bool = False,
) -> Table:
    """The table in a text file. With `peek`, its first rows only, unchecked."""
    start = data[: 4 * _HEAD_CHARACTERS]  # if it is ASCII, the cut splits no character
    text = decode(start if peek and start.isascii() else data, name)
    file = _normalised(_head(text) if peek else text, name, words)
    first_lines = replace(file, text=_head(file.text))
    last_line = first_lines.text.rstrip("\n").rpartition("\n")[2]
    usual_width = min(last_line.count(file.separator) + 1, limits.TABLE_COLUMNS)
    first_rows = list(islice(first_lines.rows(usual_width), LAYOUT_ROWS))
    layout = find_layout(first_rows, words, name, messages)
    first = first_rows[layout.first]
    lines = file.text.count("\n") + 1
    width = max(len(first.cells), *(named_width(row.cells) for row in first_rows))
    allowance.spend_table(lines, width, name)

    if layout.names and _has_row_names(first_lines, first_rows[layout.first - 1 :]):
        messages.note_on(name, "the first column has no heading, and is read as R's row names.")
        layout = TableLayout(["", *layout.names], layout.first)
    if peek:
        return build_table(name, first_rows, layout)

    body = replace(file, text=file.text.split("\n", first.number - 1)[-1], first_line=first.number)
    if '"' in body.text:
        file.check_quotes(messages)
    if (table := _rectangular_table(body, first, layout, lines)) is None:
        Allowance().spend(name, cells=body.text.count(body.separator))  # later rows may be wider
        rows = [*first_rows[: layout.first], *body.rows(len(first.cells))]
        table = build_table(name, even_rows(name, rows, layout, messages), layout)
    return replace(table, separator=file.separator)


@dataclass(frozen=True)
class Delimited:
    """Lines of a file, which end in a line feed, and the character between their cells."""

    name: str
    text: str
    separator: str
    first_line: int = 1
    """The number in the file of the first of these lines."""

    def check_quotes(self, messages: Messages) -> None:
        """Refuse a quoted cell that is left open: Arrow would take the following rows into it.

        A quotation that closes on its own line loses no row, even if more text follows in its cell.
        """
        whole_cell = rf"{_QUOTED_CELL}(?= *(?:[{self.separator}\n]|\Z))"
        if (stray := self._first_row_unlike(whole_cell)) is None:
            return
        if row := self._first_row_unlike(f"{whole_cell}|{_QUOTED_IN_ONE_LINE}"):
            raise InputError(
                f"{self.name}, row {row}: a quotation mark is out of place or never closed. Mend "
                "the row, or save the file again as CSV."
            )
        messages.note(
            f"{self.name}, row {stray}: a cell goes on after its closing quotation mark. Such "
            "cells are read without their first two quotation marks."
        )

    def _first_row_unlike(self, quotation: str) -> int | None:
        """The first row with a cell that opens with a quotation mark and misses the pattern."""
        edge = f"{self.separator}\n"
        at_start, within_a_cell = rf"(?<![^{edge}])(?:{quotation})", rf'(?<=[^{edge}])"'
        # A run is bounded, since the regex engine keeps a record of each repetition.
        sound_run = re.compile(rf'(?:[^"]+|{at_start}|{within_a_cell}){{1,1000}}')
        place = 0
        while run := sound_run.match(self.text, place):
            place = run.end()
        if place == len(self.text):
            return None
        return self.first_line + self.text.count("\n", 0, place)

    def columns(self, width: int) -> list[Any] | None:
        """The cells as Arrow columns, or `None` unless every row has `width` cells.

        A quoted cell may keep a line feed at its start or end.
        """
        try:
            columns: list[Any] = self._parse(self.text, width)
        except pa.ArrowInvalid:
            return None
        spaces = _ASCII_SPACES.replace(self.separator, "")
        if self.text.isascii() and not any(space in self.text for space in spaces):
            return columns
        return list(map(compute.utf8_trim_whitespace, columns))

    def rows(self, usual_width: int = 1) -> Iterator[GridRow]:
        """The rows that are not blank, whatever their widths. A good `usual_width` saves time."""
        try:
            all_cells = self._cells_by_row(usual_width) if self.text else ()
        except pa.ArrowInvalid:
            raise InputError(
                f"{self.name}: a row is longer than {_BLOCK_BYTES >> 20} MiB or has over "
                f"{limits.TABLE_COLUMNS:,} cells, which passes the limit. Write one case to a row."
            ) from None
        line = self.first_line
        for cells in all_cells:
            if any(trimmed := [cell.strip() for cell in cells]):
                yield GridRow(line, trimmed)
            line += 1 + "".join(cells).count("\n")

    def _cells_by_row(self, usual_width: int) -> Iterator[Sequence[str]]:
        others: dict[int, dict[int, str]] = defaultdict(dict)  # width, then place, to a row's text

        def set_aside(row: Any) -> str:
            others[row.actual_columns][row.number - 1] = row.text
            return "skip" if row.actual_columns <= limits.TABLE_COLUMNS else "error"

        columns = self._parse(self.text, usual_width, set_aside)
        placed: dict[int, Sequence[str]] = {}
        for width, texts in others.items():
            cells = _transposed(self._parse("\n".join(texts.values()), width))
            placed.update(zip(texts, cells, strict=True))
        # Put the rows of other widths back in file order, between the usual ones.
        usual, places = _transposed(columns), range(len(columns[0]) + len(placed))
        return (placed.get(place) or next(usual) for place in places)

    def _parse(self, text: str, width: int, set_aside: Callable[[Any], str] | None = None) -> Any:
        names = list(map(str, range(width)))
        return csv.read_csv(
            pa.BufferReader(text.encode()),
            csv.ReadOptions(
                column_names=names,
                block_size=_BLOCK_BYTES,
                # Threads do not know the numbers of their rows.
                use_threads=set_aside is None and len(text) > _BLOCK_BYTES,
            ),
            csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values='"' in text,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        ).columns


def _transposed(columns: Sequence[Any]) -> Iterator[Sequence[str]]:
    """The rows, made a few at a time, since many callers want only the first."""
    for start in range(0, len(columns[0]), _ROWS_AT_ONCE):
        cells = (column.slice(start, _ROWS_AT_ONCE).to_pylist() for column in columns)
        yield from zip(*cells, strict=True)


def _normalised(text: str, name: str, words: Vocabulary) -> Delimited:
    """The text with one kind of line end and no padding, and its separator."""
    if "\r" in text:
        text = re.sub(r"\r\r?\n?", "\n", text) if "\r\r\n" in text else text.replace("\r\n", "\n")
        text = text.replace("\r", "\n")
    separator = find_separator(_head(text), words)
    if separator == " ":
        text = re.sub(r"(?m)^# +| +$", "", text)  # numpy.savetxt writes its header as a comment
    return Delimited(name, without_padding(text, separator), separator)


def _head(text: str) -> str:
    """The whole lines at the start of a text."""
    if len(text) <= _HEAD_CHARACTERS:
        return text
    head = text[:_HEAD_CHARACTERS]
    return head[: max(head.rfind("\n"), head.rfind("\r")) + 1] or head


def find_separator(head: str, words: Vocabulary) -> str:
    """The separator that splits the longest unbroken run of a file's first lines.

    A decimal comma splits the data but not the header, so the true separator wins by a line, or on
    a tie by its place in the list.
    """
    if declared := re.match(r'"?sep=([\t;|,])', head):
        return declared[1]
    unquoted = re.sub(r'"[^"]*"', "q", head)
    lines = list(islice((line for line in unquoted.split("\n") if line.strip()), LAYOUT_ROWS))

    def longest_run(separator: str) -> int:
        marks = [separator in line for line in lines]
        runs = [len(list(run)) for marked, run in groupby(marks) if marked]
        most = max(runs, default=0)
        return most if 2 * sum(marks) > len(lines) or marks[-2:] == [True, True] else 0

    best = max(_SEPARATORS, key=longest_run)
    if best == "," and len(lines) > 1 and _one_column_of_decimals(lines, words):
        return _NO_SEPARATOR
    if longest_run(best):
        return best
    body = [line.split() for line in lines[len(lines) // 2 :]]
    spaced = body and all(len(cells) == len(body[0]) > 1 for cells in body)
    ends = {name_key(cells[-1]) for cells in body if not is_number(cells[-1])}
    return " " if spaced and ends <= words.values else _NO_SEPARATOR


def _one_column_of_decimals(lines: list[str], words: Vocabulary) -> bool:
    """Whether '0,12' is one number: under a single known name, or where no id or label fits."""
    if not all(is_number(line.strip()) for line in lines[1:]):
        return False
    if is_number(lines[0].strip()):
        return any("," not in line or re.search(r",0\d", line) for line in lines)
    return "," not in lines[0] and name_key(lines[0]) in words.names


def without_padding(text: str, separator: str) -> str:
    """The text without spaces at the start of a cell, after which Arrow would not see a quote.

    Where spaces are the separator, this leaves one of each run.
    """
    # A search for one character is many times quicker than one for two, and most files end here.
    if separator != " " and ('"' not in text or ' "' not in text):
        return text
    return re.sub(rf"(?<![^{separator}\n]) *({_QUOTED_CELL})?", r"\1", text)


def _has_row_names(first_lines: Delimited, rows: list[GridRow]) -> bool:
    """Whether each row has one cell more than the header, as R's write.table saves it.

    Row names are quoted, or count the rows. Decimal commas also add a cell, so commas need both.
    """
    header, *body = rows
    if any(named_width(row.cells) != len(header.cells) + 1 for row in body):
        return False
    lines = first_lines.text.split("\n")
    in_quotes = all(lines[row.number - 1].startswith('"') for row in body)
    counting = all(row.cells[0] == str(number) for number, row in enumerate(body, 1))
    return (in_quotes and counting) if first_lines.separator == "," else (in_quotes or counting)


def _rectangular_table(
    body: Delimited, first: GridRow, layout: TableLayout, lines: int
) -> Table | None:
    """The table, if each line is one row that fits the header: such rows need no further check.

    `first` is the first row of the body, and `lines` is the number of lines in the whole file.
    """
    names = layout.names or [""] * len(first.cells)
    cells = body.columns(len(names)) if len(names) == len(first.cells) else None
    last_line = lines - body.text.endswith("\n")
    if cells is None or first.number + len(cells[0]) - 1 != last_line:
        return None
    filled = np.array([as_numpy(compute.binary_length(column)) > 0 for column in cells])
    if filled[named_width(layout.names or first.cells) :].any():
        return None
    rows = np.flatnonzero(filled.any(axis=0))

    def column(title: str, cells: Any) -> Column:
        kept = cells if len(rows) == len(cells) else cells.take(as_arrow(rows))
        large = len(body.text) >= LARGE
        return Column(title, ArrowText(kept) if large else kept.to_pylist())

    used = [place for place, title in enumerate(names) if title or filled[place].any()]
    columns = [column(names[place], cells[place]) for place in used]
    return Table(body.name, columns, rows + first.number)
