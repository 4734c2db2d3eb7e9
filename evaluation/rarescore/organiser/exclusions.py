"""Reading the list of `amend --exclude`: one case or one patient to a row."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rarescore.arrays import Bools
from rarescore.cases import roles
from rarescore.display import counted, quoted
from rarescore.errors import InputError
from rarescore.files.tables.columns import Column, Table
from rarescore.organiser.changes import Names, note_unused, refuse_second_name
from rarescore.remarks import Remarks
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
    table: Table, listed_ids: Column | None, labels: Excludable, remarks: Remarks
) -> set[int]:
    """The rows of the labels that the list names. A header says if they are cases or patients.

    `listed_ids` is the list's column that is headed as one of ids, if it has one.
    """
    cases, patients = labels.cases, labels.patients
    rows_of_patient = _rows_of_each(patients)
    by_patient = table.find([patients.key if patients else "patient", *roles.PATIENT])[:1]
    by_id = [listed_ids] if listed_ids is not None and listed_ids not in by_patient else []
    # Beside an id, a patient says whose the case is. It does not exclude the other cases.
    naming = [*by_id, *by_patient] or [table.columns[0]]
    # Cells that were copied from the labels, such as a class of 1, are no names.
    described = {column.key for column in labels.columns if column.key} - {*roles.ID, "public_id"}
    may_name = [c for c in table.columns if c in naming or c.key not in described]

    def as_case(column: Column, line: int) -> set[int]:
        return set() if column in by_patient else cases.rows(column.text()[line], table.place(line))

    def as_patient(column: Column, line: int) -> set[int]:
        return rows_of_patient.get(value_key(column.text()[line]), set())

    chosen: set[int] = set()
    for line in range(len(table.rows)):
        column = next((each for each in naming if each.text()[line]), naming[0])
        of_case = as_case(column, line)
        of_patient = set() if of_case and by_id else as_patient(column, line)
        rows = _one_meaning(column.text()[line], of_case, of_patient, table.place(line))
        further = {c: as_case(c, line) or as_patient(c, line) for c in may_name if c is not column}
        refuse_second_name(table, line, further, rows)
        chosen |= rows
    cases.note(table, remarks)
    note_unused(table, [column for column in table.columns if column not in naming], remarks)
    if again := sum(not kept for kept in labels.included[sorted(chosen)]):
        remarks.note(f"{table.name}: {counted(again, 'case')} had been excluded already.")
    return chosen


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
