"""Finding the table in a grid of text: titles above it, its header if any, and its rows."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median_low
from typing import NamedTuple

from rarescore.display import counted, quoted
from rarescore.files.columns import MISSING, Column, Table, Vocabulary, is_number, name_key
from rarescore.messages import InputError, Messages

LAYOUT_ROWS = 60
"""The layout is read off this many rows."""
_MOST_DETAIL_ROWS = 4
"""In a table without numbers, the header is looked for in this many rows."""


class GridRow(NamedTuple):
    """A row that is not blank, with its number in the file."""

    number: int
    cells: list[str]


class TableLayout(NamedTuple):
    """The column names, if there are any, and the place of the first data row."""

    names: list[str] | None
    first: int


def find_layout(
    rows: Sequence[GridRow], words: Vocabulary, name: str, messages: Messages
) -> TableLayout:
    """Read the layout off the first rows, and note what is skipped above the table."""
    grid = [row.cells for row in rows[:LAYOUT_ROWS]]
    if not grid:
        raise InputError(f"{name}: the file is empty. Save the table in it again.")
    header = _numbered_header(grid, name)
    if header is None:
        header = _named_header(grid, words)
    if header is None:
        titles = 0
        while titles + 1 < len(grid) and _is_title(rows[titles], rows[titles + 1], grid[-1]):
            titles += 1
        layout = TableLayout(None, titles)
    else:
        titles, layout = header, TableLayout(grid[header], header + 1)
    for row in rows[layout.first : LAYOUT_ROWS]:
        if _known_name_count(row.cells, words) > 1 and not _number_places(row.cells):
            raise InputError(
                f"{name}, row {row.number}: this is a header, but other rows stand above it. "
                "Keep one header, and put it first."
            )
    if titles:
        messages.note_on(name, f"skipped {counted(titles, 'row')} above the table.")
    if layout.first >= len(rows):
        raise InputError(f"{name}: there is a header but no data. Save the whole table again.")
    return layout


def _filled_count(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _number_places(cells: list[str]) -> set[int]:
    return {place for place, cell in enumerate(cells) if is_number(cell)}


def _numbered_header(grid: list[list[str]], name: str) -> int | None:
    """0 if the first row is the header 0,1,2 that pandas writes for unnamed columns."""
    first, body = grid[0], grid[1:]
    indexed = first[0] == "" and all(row[0] for row in body)
    if not body or first[indexed:] != [str(n) for n in range(len(first) - indexed)]:
        return None
    if indexed or all("." in cell or "e" in cell for row in body for cell in row):
        return 0
    if all("." in row[-1] for row in body):
        raise InputError(
            f"{name}: the first row, {','.join(first)}, could be data or numbered columns. "
            "Put column names at the top."
        )
    return None


def _named_header(grid: list[list[str]], words: Vocabulary) -> int | None:
    """The place of the header row, or `None` if the table has none.

    The header is the row above the data with the most known column names. With no known name, it
    is the first row about as full as the data, provided that its cells could be names.
    """
    body = grid[len(grid) // 2 :]
    usual = median_low(map(_filled_count, body))
    seen = Counter(place for row in body for place in _number_places(row))
    numeric = {place for place, count in seen.items() if 2 * count > len(body)}
    # A header cannot come after a row that looks like data: those rows would be lost.
    data = (n for n, row in enumerate(grid) if numeric and _is_data(row, numeric, usual))
    first_data = next(data, len(grid))
    # The header of a pandas index is blank, and counts as filled.
    filled = [_filled_count(row) + (row[0] == "") for row in grid[: first_data + 1]]
    wide = [n for n, count in enumerate(filled) if count >= min(2, usual)]
    if not numeric:
        wide = wide[:_MOST_DETAIL_ROWS]
    known = {n: _known_name_count(grid[n], words) for n in wide}
    if any(known.values()):
        return max(known, key=known.__getitem__)
    if len(grid) == 1:
        return None  # a lone row such as `3.png,blurred` is data
    for least in (usual, usual - 1) if numeric or usual > 1 else ():
        for n in wide:
            if n < first_data and filled[n] >= least:
                return n if _could_be_names(grid[n], grid[n + 1 :], words, numeric) else None
    return None


def _known_name_count(cells: list[str], words: Vocabulary) -> int:
    return sum(name_key(cell) in words.names for cell in cells)


def _is_data(cells: list[str], numeric: set[int], usual: int) -> bool:
    """Whether a row has numbers in all the `numeric` places, and over half the `usual` cells."""
    return numeric <= _number_places(cells) and 2 * _filled_count(cells) > usual


def _could_be_names(
    cells: list[str], below: list[list[str]], words: Vocabulary, numeric: set[int]
) -> bool:
    """Whether no cell is a number, a gap, a class, or shaped like a cell below it."""
    for place, cell in enumerate(cells):
        # img_01 above img_02 is data: names differ from their column in more than digits.
        shapes = {re.sub(r"\d+", "0", row[place]) for row in below if place < len(row)}
        recurs = re.sub(r"\d+", "0", cell) in shapes
        is_value = place not in numeric and name_key(cell) in words.values
        if cell and (is_number(cell) or cell.casefold() in MISSING or recurs or is_value):
            return False
    return True


def _is_title(row: GridRow, following: GridRow, last: list[str]) -> bool:
    """In a file with no header, whether a top row is plainly no data."""
    if row.cells[0].startswith("#") and not last[0].startswith("#"):
        return True
    if row.number == 1 and re.fullmatch(r"sep=.?", "".join(row.cells)):
        return True
    alone = (
        _filled_count(row.cells) == 1 and _filled_count(last) > 1 and not _number_places(row.cells)
    )
    return alone and (len(row.cells) == 1 or following.number > row.number + 1)


def build_table(name: str, rows: Sequence[GridRow], layout: TableLayout) -> Table:
    """The table below the header. Columns with neither a name nor a value are left out."""
    body = rows[layout.first :]
    names = layout.names or []
    width = named_width(names)
    for row in body:
        if any(row.cells[width:]):
            width = named_width(row.cells)
    padded = (row.cells[:width] + [""] * (width - len(row.cells)) for row in body)
    titles = (names + [""] * width)[:width]
    columns = [
        Column(title, list(cells))
        for title, cells in zip(titles, zip(*padded, strict=True), strict=True)
        if title or any(cells)
    ]
    return Table(name, columns, [row.number for row in body])


def even_rows(
    name: str, rows: Sequence[GridRow], layout: TableLayout, messages: Messages
) -> list[GridRow]:
    """Refuse rows of delimited text whose cells have shifted; return the others."""
    body = rows[layout.first :]
    sample = [row.cells for row in body[:LAYOUT_ROWS]]
    needed = median_low(map(named_width, sample))
    allowed = named_width(layout.names) if layout.names else needed
    needed = min(needed, allowed)
    kept = list(rows[: layout.first])
    for row in body:
        if len(row.cells) >= needed and not any(row.cells[allowed:]):
            kept.append(row)
            continue
        short = len(row.cells) < needed
        fault = (
            f"has {counted(len(row.cells) if short else named_width(row.cells), 'cell')} where "
            f"the table has {allowed}. "
        ) + (
            "Complete the row, or remove it if it is no data."
            if short
            else "Name every column, and put quotes around a cell that holds the separator."
        )
        place = f"{name}, row {row.number}"
        messages.problem(
            InputError(
                f"{place}: the row that starts with {quoted(row.cells[0])} {fault}",
                public=f"{place}: the row {fault}",
            )
        )
    if len(kept) == layout.first:
        raise InputError(f"{name}: no row fits the header. Save the table again.")
    return kept


def named_width(cells: list[str]) -> int:
    """The number of cells up to the last filled one."""
    return max((place + 1 for place, cell in enumerate(cells) if cell), default=0)
