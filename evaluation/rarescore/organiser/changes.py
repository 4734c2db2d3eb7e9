"""The files that say what `amend` must change, and the record that it keeps."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from difflib import SequenceMatcher
from pathlib import Path

from rarescore.display import counted, first_few, quoted
from rarescore.files.columns import Column, Table, name_key
from rarescore.files.reader import read_tables
from rarescore.files.sources import open_files
from rarescore.files.stored import Checked, Stored
from rarescore.inputs import schema
from rarescore.inputs.ids import IdIndex
from rarescore.messages import InputError, Messages
from rarescore.spelling import value_key

RECORD = "amendments.json"
_LEAST_RESEMBLANCE = 0.75


class Relabelled(Checked):
    """One changed cell of the labels."""

    id: str
    column: str
    old: str
    new: str


class Amendment(Checked):
    """What one run of `amend` changed."""

    date: datetime
    excluded: list[str]
    relabelled: list[Relabelled]


class Record(Stored):
    """Every amendment of a ground truth, oldest first. It is as hidden as the labels."""

    amendments: list[Amendment]


def read_list(path: Path, names: Iterable[str], messages: Messages) -> Table:
    """A short table. Its top row is a header only if it holds a usual name, or one of `names`."""
    known = schema.CASE_SCHEMA.words.names | set(map(name_key, names)) - {""}
    files, own = open_files(path), Messages()
    tables = read_tables(files.data()[0], replace(schema.CASE_SCHEMA.words, names=known), own)
    if len(files.data()) + len(tables) > 2:
        raise InputError(f"{path}: this holds more than one table. Give a file with one.")
    (table,) = tables
    if not any(column.key in known for column in table.columns):
        if own.notes:
            raise InputError(f"{path}: the rows are uneven. Put a header first, such as id.")
        if any(column.name for column in table.columns):
            columns = [Column("", [column.name, *column.text()]) for column in table.columns]
            table = replace(table, columns=columns, rows=[table.rows[0] - 1, *table.rows])
    messages.add(*own.said)
    return table


def refuse_second_name(
    table: Table, line: int, further: Mapping[Column, set[int]], listed: set[int]
) -> None:
    """Refuse a line of an exclusion list that names two things.

    `listed` holds the rows of the labels that its first name means, and `further` those that each
    of its other cells means. A case with its own patient beside it is one thing. In a column with
    no header, a cell that resembles the first name is taken for a misspelt second one.
    """
    for column, rows in further.items():
        cell = column.text()[line]
        misspelt = not rows and not column.name and _resemble(cell, table.columns[0].text()[line])
        if misspelt or (rows and rows.isdisjoint(listed)):
            raise InputError(
                f"{table.place(line)}: {quoted(cell)} in column {quoted(table.title(column))} "
                f"{'may be' if misspelt else 'is'} a second name in this row. Put each name in a "
                "row of its own. If that column holds no names, remove it."
            )


def _resemble(one: str, other: str) -> bool:
    """Whether two texts are nearly the same but for their numbers, as 3.png and 14.pgn are."""
    shape, other_shape = (re.sub(r"\d+", "0", value_key(text)) for text in (one, other))
    return SequenceMatcher(a=shape, b=other_shape).ratio() >= _LEAST_RESEMBLANCE


def note_unused(table: Table, columns: Sequence[Column], messages: Messages) -> None:
    """Say which columns, such as one of reasons, changed nothing."""
    if columns:
        titles = first_few([table.title(column) for column in columns])
        messages.note_on(
            table.name, f"{counted(len(columns), 'column')} changed nothing: {titles}."
        )


class Names:
    """The rows that go by each name. One side may lack folders or the extension, but not differ."""

    def __init__(self, *lists: Sequence[str] | None) -> None:
        self._names = next(filter(None, lists), ())
        self._index = IdIndex(*lists, may_differ=(), key=value_key)
        self._taken: dict[str, str] = {}

    def rows(self, name: str, place: str) -> set[int]:
        """The rows, of which there may be none."""
        rows = self._index.rows(name)
        if not self._index.is_exact(name):
            fits = sorted({self._names[row] for row in rows})
            if len(fits) > 1:
                raise InputError(
                    f"{place}: {quoted(name)} could be {' or '.join(map(quoted, fits[:3]))}. "
                    "Write it as the labels do."
                )
            self._taken.update((name, each) for each in fits)
        return set(rows)

    def note(self, table: Table, messages: Messages) -> None:
        """Say which names were not written as the labels write them."""
        if self._taken:
            messages.note_on(
                table.name,
                f"{counted(len(self._taken), 'name')} matched only without regard to "
                f"letter case or a missing folder or extension: {first_few(list(self._taken))} "
                f"as {first_few(list(self._taken.values()))}.",
            )
