"""CSV, TSV and their relatives, with the separator read off the file."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from itertools import groupby, islice

from rarescore.errors import InputError
from rarescore.files.archives import Allowance
from rarescore.files.tables.columns import Column, Table, Vocabulary, name_key
from rarescore.files.tables.layout import (
    HEAD,
    Layout,
    Row,
    build_table,
    even_rows,
    find_layout,
    named_width,
)
from rarescore.files.tables.numbers import is_number
from rarescore.files.text import decode
from rarescore.remarks import Remarks

LARGE = 1 << 20
"""From this many characters on, importing Arrow pays for itself."""

_HEAD_CHARACTERS = 1 << 18
_SEPARATORS = "\t;|,"
_NO_SEPARATOR = "\x1f"


def read_delimited(
    data: bytes,
    name: str,
    words: Vocabulary,
    remarks: Remarks,
    allowance: Allowance,
    *,
    peek: bool = False,
) -> Table:
    """The table in a text file. With `peek`, its first rows only, unchecked."""
    if len(data) >= LARGE and not peek and (start := _utf8_start(data)):
        # The bytes of a large file go to Arrow as they are, where they need no mending.
        _, separator, head, layout = _prepared(_head(start), name, words, remarks, Allowance())
        if table := _by_arrow(data, separator, name, head, layout):
            return table
    text = (peek and len(data) >= LARGE and _utf8_start(data)) or decode(data, name)
    text, separator, head, layout = _prepared(
        _head(text) if peek else text, name, words, remarks, allowance
    )
    if peek:
        return build_table(name, head, layout)
    if len(text) >= LARGE and (table := _by_arrow(text.encode(), separator, name, head, layout)):
        return table
    if table := _in_bulk(text, separator, name, head, layout):
        return table
    rows = list(_rows(text, separator, name, strict=True))
    return build_table(name, even_rows(name, rows, layout, remarks), layout)


def _utf8_start(data: bytes) -> str | None:
    """More than the head of the text, if it is plain ASCII so far and so can be UTF-8."""
    start = data[: 2 * _HEAD_CHARACTERS].removeprefix(codecs.BOM_UTF8)
    return start.decode() if start.isascii() and b"\0" not in start else None


def _by_arrow(
    data: bytes, separator: str, name: str, head: list[Row], layout: Layout
) -> Table | None:
    from rarescore.files.tables.arrow_tables import read_regular

    return read_regular(data, separator, name, head, layout)


def _in_bulk(text: str, separator: str, name: str, head: list[Row], layout: Layout) -> Table | None:
    """One full row per line and no quotes, split all at once. `None` for any other text."""
    first = head[layout.first].number
    body = text.split("\n", first - 1)[-1].rstrip("\n")
    names = layout.names or [""] * len(head[layout.first].cells)
    if separator == " " or '"' in body or (layout.names and not names[-1]):
        return None
    # Each line end becomes a cell, and those must fall in one column.
    cells = body.replace("\n", f"{separator}\n{separator}").split(separator)
    lines, step = body.count("\n") + 1, len(names) + 1
    if len(cells) != lines * step - 1 or cells[step - 1 :: step].count("\n") != lines - 1:
        return None
    columns = [list(map(str.strip, cells[place::step])) for place in range(len(names))]
    if not all(columns[0]) or not (names[-1] or all(columns[-1])):
        return None
    kept = [Column(*pair) for pair in zip(names, columns, strict=True) if pair[0] or any(pair[1])]
    return Table(name, kept, range(first, first + lines))


def _prepared(
    text: str, name: str, words: Vocabulary, remarks: Remarks, allowance: Allowance
) -> tuple[str, str, list[Row], Layout]:
    """The text with plain line ends, its separator, its first rows and their layout."""
    if "\r" in text:
        text = re.sub(r"\r\r?\n?", "\n", text) if "\r\r\n" in text else text.replace("\r\n", "\n")
        text = text.replace("\r", "\n")
    separator = _separator(_head(text), words)
    if separator == " ":
        text = re.sub(r"(?m)^# +| +$", "", text)
    if '" ' in text and separator != " ":
        text = re.sub(rf'" +(?=[{separator}\n]|$)', '"', text)
    head = list(islice(_rows(_head(text), separator, name, strict=False), HEAD))
    lines = text.count("\n") + 1
    widths = [text.count(separator) // lines, *(named_width(row.cells) for row in head)]
    allowance.spend_table(lines, max(widths), name)
    layout = find_layout(head, words, name, remarks)
    if layout.names and _has_row_names(_head(text), separator, head[layout.first - 1 :]):
        remarks.note(f"{name}: the first column has no heading, and is read as R's row names.")
        layout = Layout(["", *layout.names], layout.first)
    return text, separator, head, layout


def _has_row_names(text: str, separator: str, rows: list[Row]) -> bool:
    """Whether each row has one cell more than the header, as R's write.table saves it.

    Row names are quoted, or count the rows. Decimal commas also add a cell, so commas need both.
    """
    header, *body = rows
    if any(named_width(row.cells) != len(header.cells) + 1 for row in body):
        return False
    lines = text.split("\n")
    in_quotes = all(lines[row.number - 1].startswith('"') for row in body)
    counting = all(row.cells[0] == str(number) for number, row in enumerate(body, 1))
    return in_quotes + counting > (separator == ",")


def _head(text: str) -> str:
    if len(text) <= _HEAD_CHARACTERS:
        return text
    head = text[:_HEAD_CHARACTERS]
    return head[: max(head.rfind("\n"), head.rfind("\r")) + 1] or head


def _rows(text: str, separator: str, name: str, *, strict: bool) -> Iterator[Row]:
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    number = 1
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells):
                yield Row(number, cells)
            number = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{name}, row {number}: a quotation mark is out of place or never closed, or a cell "
            "is far too long. Mend the row, or save the file again as CSV."
        ) from None


def _separator(head: str, words: Vocabulary) -> str:
    """The separator that splits the longest unbroken run of lines.

    A decimal comma splits the data but not the header, so the true separator wins by a line, or on
    a tie by its place in the list.
    """
    if declared := re.match(r'"?sep=([\t;|,])', head):
        return declared[1]
    unquoted = re.sub(r'"[^"]*"', "q", head)
    lines = list(islice((line for line in unquoted.split("\n") if line.strip()), HEAD))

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
