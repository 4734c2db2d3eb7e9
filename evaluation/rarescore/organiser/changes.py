"""The files that say what `amend` must change, and the record that it keeps."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from rarescore.cases import roles
from rarescore.cases.ids import stem
from rarescore.display import quoted
from rarescore.errors import InputError
from rarescore.files.output import unguarded
from rarescore.files.sources import open_files
from rarescore.files.stored import Checked, Stored
from rarescore.files.tables.columns import Column, Table, name_key
from rarescore.files.tables.reader import read_tables
from rarescore.remarks import Remarks

RECORD = "amendments.json"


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


def read_list(path: Path, names: Iterable[str], remarks: Remarks) -> Table:
    """A short table. Its top row is a header only if it holds a usual name, or one of `names`."""
    known = roles.WORDS.names | set(map(name_key, names)) - {""}
    files, own = open_files(path), Remarks()
    tables = read_tables(files.data()[0], replace(roles.WORDS, names=known), own)
    if len(files.data()) + len(tables) > 2:
        raise InputError(f"{path}: this holds more than one table. Give a file with one.")
    (table,) = tables
    if not any(column.key in known for column in table.columns):
        if own.notes:
            raise InputError(f"{path}: the rows are uneven. Put a header first, such as id.")
        if any(column.name for column in table.columns):
            columns = [Column("", [column.name, *column.text()]) for column in table.columns]
            table = replace(table, columns=columns, rows=[table.rows[0] - 1, *table.rows])
    remarks.notes += own.notes
    return table


class Names:
    """The rows that go by each name. Letter case, folder and extension matter only if they must."""

    def __init__(self, *lists: Sequence[str] | None) -> None:
        self._exact: dict[str, set[int]] = defaultdict(set)
        self._loose: dict[str, set[str]] = defaultdict(set)
        for names in filter(None, lists):
            for row, name in enumerate(names):
                self._exact[name].add(row)
                self._loose[_loosely(name)].add(name)

    def rows(self, name: str, place: str) -> set[int]:
        """The rows, of which there may be none."""
        fits = {name} & self._exact.keys() or self._loose.get(_loosely(name), set())
        if len(fits) > 1:
            raise InputError(
                f"{place}: {quoted(name)} could be {' or '.join(map(quoted, sorted(fits)[:3]))}. "
                "Write it as the labels do."
            )
        return {row for each in fits for row in self._exact[each]}


def _loosely(name: str) -> str:
    return unicodedata.normalize("NFC", stem(unguarded(name))).casefold()
