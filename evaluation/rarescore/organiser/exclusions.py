"""Reading the list of `amend --exclude`: one case or one patient to a row."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rarescore.arrays import Bools
from rarescore.display import counted, quoted
from rarescore.files.columns import Column, Table
from rarescore.inputs import schema
from rarescore.messages import InputError, Messages
from rarescore.organiser.changes import Names, note_unused, refuse_second_name
from rarescore.spelling import value_key


@dataclass(frozen=True)
class Excludable:
    """The rows of the labels, as a list may name them."""

    cases: Names
    patients: Column | None
    """A blank cell is a case whose patient is not known."""
    columns: Sequence[Column]
    """All of the labels' own. The list may have copies of them."""
    included: Bools
    """The rows that no earlier amendment excluded."""


def listed_rows(
    table: Table, listed_ids: Column | None, labels: Excludable, messages: Messages
) -> set[int]:
    """The rows of the labels that the list names. A header says if they are cases or patients.

    `listed_ids` is the list's column that is headed as one of ids, if it has one.
    """
    reader = _Reader(table, listed_ids, labels)
    chosen = {row for line in range(len(table.rows)) for row in reader.rows_named_on(line)}
    labels.cases.note(table, messages)
    note_unused(
        table, [column for column in table.columns if column not in reader.naming], messages
    )
    if again := sum(not labels.included[row] for row in chosen):
        messages.note_on(table.name, f"{counted(again, 'case')} had been excluded already.")
    return chosen


class _Reader:
    """Reads the list. A *line* is a row of the list, and a *row* is one of the labels."""

    def __init__(self, table: Table, listed_ids: Column | None, labels: Excludable) -> None:
        self._table, self._cases = table, labels.cases
        self._rows_of_patient = _rows_of_each(labels.patients)
        patient_keys = [labels.patients.key if labels.patients else "patient", *schema.PATIENT]
        self._patients = next(iter(table.find(patient_keys)), None)
        self._ids = None if listed_ids is self._patients else listed_ids
        self.naming = [each for each in (self._ids, self._patients) if each] or [table.columns[0]]
        """A line's first filled cell in these says what it excludes. So beside an id, a patient
        says whose the case is, and does not exclude that patient's other cases."""
        # Cells that were copied from the labels, such as a class of 1, are no names.
        copied = {column.key for column in labels.columns if column.key} - {*schema.ID, "public_id"}
        self._may_hold_names = [c for c in table.columns if c in self.naming or c.key not in copied]

    def rows_named_on(self, line: int) -> set[int]:
        """The rows of the one case or patient that a line names."""
        column = next((each for each in self.naming if each.text()[line]), self.naming[0])
        of_case = self._as_case(column, line)
        of_patient = set() if of_case and self._ids else self._as_patient(column, line)
        rows = _one_meaning(column.text()[line], of_case, of_patient, self._table.place(line))
        further = {
            other: self._as_case(other, line) or self._as_patient(other, line)
            for other in self._may_hold_names
            if other is not column
        }
        refuse_second_name(self._table, line, further, rows)
        return rows

    def _as_case(self, column: Column, line: int) -> set[int]:
        if column is self._patients:
            return set()
        return self._cases.rows(column.text()[line], self._table.place(line))

    def _as_patient(self, column: Column, line: int) -> set[int]:
        return self._rows_of_patient.get(value_key(column.text()[line]), set())


def _rows_of_each(patients: Column | None) -> dict[str, set[int]]:
    rows: dict[str, set[int]] = defaultdict(set)
    for row, name in enumerate(patients.text() if patients else ()):
        if name:
            rows[value_key(name)].add(row)
    return rows


def _one_meaning(name: str, of_case: set[int], of_patient: set[int], place: str) -> set[int]:
    """The rows of the one case or patient that goes by a name."""
    if of_case and of_patient and of_case != of_patient:
        raise InputError(
            f"{place}: {quoted(name)} is both a case and a patient. Put the header id or "
            "patient_id above the list."
        )
    if len(of_case) > 1:
        raise InputError(f"{place}: several cases are called {quoted(name)}. Rename them.")
    if not (of_case or of_patient):
        raise InputError(
            f"{place}: the labels have no case or patient {quoted(name)}. Correct it or remove "
            "it. If it is a header, make it id or patient_id."
        )
    return of_case or of_patient
