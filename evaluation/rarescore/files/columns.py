"""A table as every reader returns it: its columns, their names, and cells as text or numbers."""

import math
import re
from abc import abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarescore.arrays import Floats, Ints
from rarescore.display import first_few, quoted, suggestion
from rarescore.messages import InputError
from rarescore.spelling import value_key, words_and_signs

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "?", "-"})
"""The cells, in lower case, that stand for no value."""
SAMPLE = 200
"""A column's role is told from this many cells."""

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?( ?%)?")
_WRAPPED = re.compile(r"\[(.*)\]|(?:tensor|np\.float\d\d)\(([^,]*)\)")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


class Coded(NamedTuple):
    """A column as its distinct values, and a code for each row: row i holds `values[codes[i]]`."""

    values: list[str]
    codes: Ints


class BulkText(Sequence[str]):
    """Very many cells of text, with quick ways to do what is otherwise done on a list.

    Arrow holds them. This interface lets a `Column` do without that library until a file needs it.
    """

    @abstractmethod
    def as_list(self) -> list[str]:
        """Every cell as a Python string."""

    @abstractmethod
    def first(self, count: int) -> list[str]:
        """The first cells."""

    @abstractmethod
    def plain_numbers(self) -> Floats | None:
        """Every cell as a number, correctly rounded, or `None` unless all are plain numbers."""

    @abstractmethod
    def codes(self) -> Coded:
        """The distinct cells in order of appearance, and each row's place among them."""

    @abstractmethod
    def surely_distinct(self) -> bool:
        """True only if no cell is blank or repeated."""

    @abstractmethod
    def places_of(self, wanted: Sequence[str]) -> Ints | None:
        """Where each wanted cell is, if both sides plainly hold the same cells."""

    @abstractmethod
    def in_order(self, rows: Ints) -> Ints:
        """The rows in the sorted order of their cells."""


class Column:
    """A named column, whose cells can be had as text, ids, numbers or codes.

    The cells stay in the form that they are given in, and become strings only when asked for:

    - a list of strings, or a function that makes one;
    - `BulkText`, for a large text file or Parquet;
    - an array of numbers, from a binary format;
    - an array of objects, for a flat JSON list, in which a quoted number is text and no number.
    """

    def __init__(
        self,
        name: str,
        cells: list[str] | Callable[[], list[str]] | BulkText | NDArray[Any],
        *,
        derived: bool = False,
    ) -> None:
        self.name = name
        self.derived = derived
        """Whether a reader added it, so that the user's file does not hold it."""
        self.key = name_key(name)
        self._cells = cells
        self._array_text: list[str] | None = None

    def text(self) -> list[str]:
        """Every cell, without the spaces around it."""
        if callable(self._cells):
            self._cells = self._cells()
        if isinstance(self._cells, BulkText):
            return self._cells.as_list()
        if isinstance(self._cells, np.ndarray):
            if self._array_text is None:
                self._array_text = list(map(as_text, self._cells.tolist()))
            return self._array_text
        return self._cells

    def ids(self) -> Sequence[str]:
        """Every cell, to be checked and joined as an id."""
        return self._cells if isinstance(self._cells, BulkText) else self.text()

    def sample(self) -> list[str]:
        """The first cells, from which a column's role can be told."""
        if isinstance(self._cells, BulkText):
            return self._cells.first(SAMPLE)
        if isinstance(self._cells, np.ndarray):
            return list(map(as_text, self._cells[:SAMPLE].tolist()))
        return self.text()[:SAMPLE]

    def numbers(self) -> Floats:
        """Every cell as a number, and NaN where it is none."""
        cells = self._cells
        if isinstance(cells, np.ndarray):
            if cells.dtype == object:
                return np.array(list(map(as_float, cells.tolist())), dtype=np.float64)
            return cells.astype(np.float64)
        if isinstance(cells, BulkText) and (numbers := cells.plain_numbers()) is not None:
            return numbers
        return parse_numbers(self.text())

    def has_comma(self) -> bool:
        """Whether any cell has one. That is quick for a column of plain numbers."""
        cells = self._cells
        if isinstance(cells, np.ndarray) or (
            isinstance(cells, BulkText) and cells.plain_numbers() is not None
        ):
            return False
        return "," in "".join(self.text())

    def codes(self) -> Coded:
        """The distinct cells as typed, and each row's place among them.

        They are in order of appearance, but those of an array of numbers are in rising order.
        """
        if isinstance(self._cells, BulkText):
            return self._cells.codes()
        if isinstance(self._cells, np.ndarray) and self._cells.dtype != object:
            values, codes = np.unique(self._cells, return_inverse=True)
            return Coded(values=list(map(as_text, values.tolist())), codes=codes)
        return self._coded_text

    @cached_property
    def _coded_text(self) -> Coded:
        cells = self.text()
        place = {cell: number for number, cell in enumerate(dict.fromkeys(cells))}
        codes = np.fromiter(map(place.__getitem__, cells), np.int64, len(cells))
        codes.flags.writeable = False  # every caller gets the same array
        return Coded(values=list(place), codes=codes)

    def in_one_spelling(self) -> "Column":
        """This column, with the cells that are the same value (`value_key`) spelt alike.

        The commonest spelling stands for all, and of equally common ones the first in sorted
        order. A column that spells each value in one way is returned as it is.
        """
        return self._respelt or self

    @cached_property
    def _respelt(self) -> "Column | None":
        spellings, codes = self.codes()
        keys = list(map(value_key, spellings))
        if len(set(keys)) == len(keys):
            return None
        count_of = dict(zip(spellings, np.bincount(codes).tolist(), strict=True))
        chosen: dict[str, str] = {}
        for spelling in sorted(spellings, key=lambda each: (-count_of[each], each)):
            chosen.setdefault(value_key(spelling), spelling)
        cells = [chosen[keys[code]] for code in codes.tolist()]
        return Column(self.name, cells, derived=self.derived)

    def sorted_codes(self) -> Coded:
        """The distinct values (`value_key`) in sorted order, and each row's place among them.

        The numbering does not depend on the order of the rows, so seeded draws can rest on it.
        """
        values, codes = self.in_one_spelling().codes()
        order = sorted(range(len(values)), key=values.__getitem__)
        return Coded(values=[values[place] for place in order], codes=np.argsort(order)[codes])

    def take(self, rows: Ints) -> "Column":
        """These rows, as text."""

        def cells() -> list[str]:
            return list(map(self.text().__getitem__, rows.tolist()))

        return Column(self.name, cells, derived=self.derived)

    def repeats(self) -> bool:
        """Whether a filled cell occurs twice."""
        ids = self.ids()
        if isinstance(ids, BulkText) and ids.surely_distinct():
            return False
        filled = list(filter(None, ids))
        return len(set(filled)) < len(filled)

    @cached_property
    def numeric(self) -> bool:
        """Whether most of the first filled cells are numbers."""
        filled = [cell for cell in self.sample() if cell.casefold() not in MISSING]
        return 2 * sum(map(is_number, filled)) > len(filled)


def joined(columns: Sequence[Column]) -> Column:
    """Columns one below the other, under the first one's name."""
    if len(columns) == 1:
        return columns[0]
    return Column(columns[0].name, lambda: [cell for column in columns for cell in column.text()])


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length, and where each row came from."""

    name: str
    columns: Sequence[Column]
    rows: Sequence[int] | Ints
    """The number by which a user finds each row."""
    unit: str = "row"
    part: str = ""
    """The name of its file or JSON key, which may be that of a stack, fold or video."""
    sheet: str | None = None
    separator: str = ""
    """That of a text file."""

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        return f"{self.name}, {self.unit} {self.rows[row]}"

    def take(self, rows: Ints) -> "Table":
        """These rows, under the numbers that they have in the file."""
        columns = [column.take(rows) for column in self.columns]
        return replace(self, columns=columns, rows=np.asarray(self.rows)[rows])

    def refuse_thousands(self, column: Column) -> None:
        """Refuse a column of measures such as 1,200 or 1.200, which may be 1200 or 1.2.

        The comma is decimal in a file with semicolons, and beside a number such as 0,5. Such a
        number puts the point in doubt.
        """
        with_comma = (each.text() for each in self.columns if each.has_comma())
        commas = {cell for cells in with_comma for cell in cells if "," in cell and is_number(cell)}
        if not commas:
            return
        is_decimal = not all(map(_THOUSANDS.fullmatch, commas))
        is_read = (is_decimal or self.separator == ";") & ~np.isnan(column.numbers())
        for row, cell in enumerate(column.text()):
            mark, is_unclear = ("point", is_decimal) if "." in cell else ("comma", not is_read[row])
            if is_unclear and _THOUSANDS.fullmatch(cell.replace(".", ",")):
                fault = "may mark thousands or decimals. Write numbers as 1200 or 1.2."
                raise InputError(
                    f"{self.place(row)}: the {mark} in {quoted(cell)} {fault}",
                    public=f"{self.place(row)}: a {mark} {fault}",
                )

    def title(self, column: Column) -> str:
        """A column's name, or its number where it has none."""
        return column.name if column.key else str(self._numbers[column])

    def find(self, keys: Collection[str]) -> list[Column]:
        """The columns with one of these keys, in the order of the keys."""
        return [column for key in keys for column in self._by_key.get(key, ())]

    @cached_property
    def _numbers(self) -> dict[Column, int]:
        return {column: number for number, column in enumerate(self.columns, 1)}

    @cached_property
    def _by_key(self) -> dict[str, list[Column]]:
        found: dict[str, list[Column]] = {}
        for column in self.columns:
            found.setdefault(column.key, []).append(column)
        return found

    def lookup(self, wanted: str) -> Column | None:
        """The column that a user means, by name or else by number from 1."""
        found = columns_named(self.columns, wanted)
        if len(found) > 1:
            raise InputError(
                f"{self.name}: {len(found)} columns are called {quoted(wanted)}. Rename one.",
                remedy="Or give the column's number.",
            )
        if not found and re.fullmatch(r"[1-9][0-9]{0,5}", wanted):
            found = list(self.columns[int(wanted) - 1 : int(wanted)])
        return found[0] if found else None

    def require(self, wanted: str, flag: str) -> Column:
        """As `lookup`, but the column must be there."""
        column = self.lookup(wanted)
        if column is None:
            titles = [self.title(column) for column in self.columns]
            fault = f"{self.name}: there is no column {quoted(wanted)}"
            advice = f"The columns are {first_few(titles, 12)}.{suggestion(wanted, titles)}"
            raise InputError(f"{fault} ({flag}). {advice}", public=f"{fault}. Add it. {advice}")
        return column


def columns_named(columns: Sequence[Column], wanted: str) -> list[Column]:
    """The columns that fit a name from a flag or a setting best. Several mean that it is unclear.

    The closest spelling wins, so a loose match never joins two columns that the file tells apart.
    """
    same, key = value_key(wanted), name_key(wanted)
    return (
        [column for column in columns if column.name == wanted]
        or [column for column in columns if value_key(column.name) == same]
        or [column for column in columns if key and column.key == key]
    )


def name_key(name: str) -> str:
    """A header as its words and signs: ' Image ID' is 'image_id', and 'CD4+' is 'cd4_+'.

    The key is empty for a column with no name, or with one that pandas made up. In a header
    such as 'Label (+/-)', the signs list the values and are no part of the name.
    """
    key = "_".join(words_and_signs(name.replace("(+/-)", " ").replace("(-/+)", " ")))
    return "" if re.fullmatch(r"unnamed_\d+|index_level_\d+", key) else key


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """What a reader knows of a kind of table, above all to tell a header from data."""

    names: frozenset[str]
    """Keys of column names."""
    values: frozenset[str] = frozenset()
    """Words that are data, such as class names, in lower case with underscores between them."""
    empty_has_meaning: frozenset[str] = frozenset()
    """Keys of the columns where an empty cell says something, such as that a case has no lesion."""


def as_text(value: object) -> str:
    """A typed cell as it would be written in a CSV file: 7.0 is '7', and a gap is empty."""
    if isinstance(value, str):
        return value.strip()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    return str(value.tolist() if isinstance(value, np.ndarray) else value)


def as_float(value: object) -> float:
    """A JSON number as a float. Anything else, a boolean too, gives NaN."""
    if type(value) is float:
        return value
    try:
        return float(value) if type(value) is int else math.nan
    except OverflowError:
        return math.inf


def is_number(cell: str) -> bool:
    """Whether one cell, seen alone, spells a number."""
    return len(cell) < 400 and _NUMBER.fullmatch(_bare(cell)) is not None


def parse_numbers(cells: Sequence[str]) -> Floats:
    """A column of numbers, each rounded correctly.

    A comma is a decimal comma, unless the column also has decimal points, or every comma could
    mark thousands beside plain whole numbers (987 and 1,234). Those cells give NaN.
    """
    if "_" not in "".join(cells):  # Python reads 1_000 as a number; no spreadsheet does
        with suppress(ValueError):
            return np.array(cells, dtype=np.float64)
    bare = [_bare(cell) if is_number(cell) else "nan" for cell in cells]
    commas = [cell for cell in bare if "," in cell]
    ambiguous = any("." in cell for cell in bare) or (
        len(commas) < len(bare) and all(map(_THOUSANDS.fullmatch, commas))
    )
    return np.array([math.nan if ambiguous and "," in cell else _value(cell) for cell in bare])


def _bare(cell: str) -> str:
    """A cell without the wrapping of [0.5] or tensor(0.5), and with a plain minus sign."""
    if wrapped := _WRAPPED.fullmatch(cell):
        cell = (wrapped[1] or wrapped[2] or "").strip()
    return cell.replace("\N{MINUS SIGN}", "-")


def _value(cell: str) -> float:
    """A number with a decimal point or comma. A percentage gives its share: 50% is 0.5."""
    cell = cell.replace(",", ".")
    return float(cell[:-1]) / 100 if cell.endswith("%") else float(cell)
