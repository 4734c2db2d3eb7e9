"""The files that say what `amend` must change, and the record that it keeps."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from difflib import SequenceMatcher
from itertools import chain
from pathlib import Path

from rarescore.display import counted, first_few, quoted
from rarescore.files.columns import Column, Table, name_key
from rarescore.files.reader import read_tables
from rarescore.files.sources import open_files
from rarescore.files.stored import Checked, Stored
from rarescore.inputs import schema
from rarescore.inputs.cases import GroundTruth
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


class AmendmentLog(Stored):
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
        self._index = IdIndex(*lists, key=value_key)
        self._taken: dict[str, str] = {}

    def rows(self, name: str, place: str) -> set[int]:
        """The rows, of which there may be none."""
        rows = self._index.fitting(name)
        if not self._index.exactly(name):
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


def listed_rows(
    table: Table,
    truth: GroundTruth,
    id_keys: Sequence[str],
    messages: Messages,
    *,
    with_patients: bool,
) -> list[int]:
    """The rows of the labels that an exclusion list names, each once and in the list's order.

    A line names one case, or `with_patients` one patient, and a header says which. `id_keys` are
    the headers of a column of cases, the likeliest first.
    """
    reader = _ExclusionList(table, truth, id_keys, with_patients)
    lines = (sorted(reader.rows_named_on(line)) for line in range(len(table.rows)))
    chosen = list(dict.fromkeys(chain.from_iterable(lines)))
    reader.names.note(table, messages)
    unused = [column for column in table.columns if column not in reader.naming]
    note_unused(table, unused, messages)
    if again := int((~truth.cases.included[chosen]).sum()):
        messages.note_on(table.name, f"{counted(again, truth.noun)} had been excluded already.")
    return chosen


class _ExclusionList:
    """Reads the list. A *line* is a row of the list, and a *row* is one of the labels."""

    def __init__(
        self, table: Table, truth: GroundTruth, id_keys: Sequence[str], with_patients: bool
    ) -> None:
        cases, patients = truth.cases, truth.cases.patient_column
        self.names = Names(cases.ids, cases.public_ids)
        self._table, self._noun, self._with_patients = table, truth.noun, with_patients
        self._rows_of_patient = _rows_of_each(patients)
        patient_keys = [patients.key if patients else "patient", *schema.PATIENT]
        self._patients = next(iter(table.find(patient_keys)), None) if with_patients else None
        ids = next(iter(table.find(id_keys)), None)
        self._ids = None if ids is self._patients else ids
        self.naming = [each for each in (self._ids, self._patients) if each] or [table.columns[0]]
        """A line's first filled cell in these says what it excludes. So beside an id, a patient
        says whose the case is, and does not exclude that patient's other cases."""
        # Cells that were copied from the labels, such as a class of 1, are no names.
        copied = {column.key for column in cases.columns if column.key} - {*schema.ID, "public_id"}
        self._may_hold_names = [c for c in table.columns if c in self.naming or c.key not in copied]

    def rows_named_on(self, line: int) -> set[int]:
        """The rows of the one case or patient that a line names."""
        column = next((each for each in self.naming if each.text()[line]), self.naming[0])
        of_case = self._as_case(column, line)
        of_patient = set() if of_case and self._ids else self._as_patient(column, line)
        rows = self._one_meaning(column.text()[line], of_case, of_patient, self._table.place(line))
        further = {
            other: self._as_case(other, line) or self._as_patient(other, line)
            for other in self._may_hold_names
            if other is not column
        }
        _refuse_second_name(self._table, line, further, rows)
        return rows

    def _as_case(self, column: Column, line: int) -> set[int]:
        if column is self._patients:
            return set()
        return self.names.rows(column.text()[line], self._table.place(line))

    def _as_patient(self, column: Column, line: int) -> set[int]:
        return self._rows_of_patient.get(value_key(column.text()[line]), set())

    def _one_meaning(
        self, name: str, of_case: set[int], of_patient: set[int], place: str
    ) -> set[int]:
        """The rows of the one case or patient that goes by a name."""
        noun = self._noun
        if of_case and of_patient and of_case != of_patient:
            raise InputError(
                f"{place}: {quoted(name)} is both a {noun} and a patient. Put the header id or "
                "patient_id above the list."
            )
        if len(of_case) > 1:
            raise InputError(f"{place}: several {noun}s are called {quoted(name)}. Rename them.")
        if of_case or of_patient:
            return of_case or of_patient
        if not self._with_patients:
            raise InputError(f"{place}: the labels have no {noun} {quoted(name)}. Correct it.")
        raise InputError(
            f"{place}: the labels have no {noun} or patient {quoted(name)}. Correct it or remove "
            "it. If it is a header, make it id or patient_id."
        )


def _rows_of_each(patients: Column | None) -> dict[str, set[int]]:
    rows: dict[str, set[int]] = defaultdict(set)
    for row, name in enumerate(patients.text() if patients else ()):
        if name:
            rows[value_key(name)].add(row)
    return rows


def _refuse_second_name(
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
