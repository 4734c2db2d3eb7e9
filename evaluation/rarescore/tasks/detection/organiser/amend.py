"""Excluding and relabelling cases. No row moves, since a frame is known by its position."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rarescore.cases import roles
from rarescore.cases.classes import NEGATIVE_WORDS, POSITIVE_WORDS, class_key
from rarescore.display import counted, first_few, quoted
from rarescore.errors import InputError
from rarescore.files.tables.columns import Column, Table, name_key
from rarescore.organiser.base import Amended
from rarescore.organiser.bundle import LABELS_FILE
from rarescore.organiser.changes import Names, Relabelled, read_list
from rarescore.remarks import Remarks
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.organiser import sheets
from rarescore.tasks.detection.organiser.records import by_stack, split_rows
from rarescore.tasks.detection.settings import DetectionSettings


def amend_cases(
    truth: Truth,
    settings: DetectionSettings,
    exclude: Path | None,
    relabel: Path | None,
    remarks: Remarks,
) -> Amended:
    """The labels in the shape that they came in, with the changes made."""
    columns = sheets.named_columns(truth)
    name_of = {column: name for name, column in columns.items()}
    cells = {name: list(column.text()) for name, column in columns.items()}
    ids = list(truth.cases.ids or (f"row {row + 1}" for row in range(truth.cases.count)))
    relabelled, unchanged = [], set[str]()
    own = [*columns, "public_id", settings.label_name or ""]
    if relabel is not None:
        table = read_list(relabel, own, remarks)
        for row, found, new in _new_labels(table, truth, settings, remarks):
            name, old = name_of[found], found.text()[row]
            if class_key(old) != class_key(new):
                relabelled.append(Relabelled(id=ids[row], column=name, old=old, new=new))
                cells[name][row] = new
            else:
                unchanged.add(ids[row])
    if unchanged := unchanged - {each.id for each in relabelled}:
        remarks.note(f"{relabel}: these had that label already: {first_few(sorted(unchanged))}.")
    earlier = ~sheets.included(truth)
    marks, changes = earlier.copy(), {"labels_file": LABELS_FILE, "sheet": None}
    if exclude is not None:
        table = read_list(exclude, own, remarks)
        marks[sorted(_listed_rows(table, truth, settings, remarks))] = True
    if marks.any():
        marked = sheets.column_named(truth, settings.excluded_column)
        changes["excluded_column"] = name = name_of[marked] if marked else _free_name(truth)
        cells[name] = np.where(marks, "true", "false").tolist()
    # Columns may gain a name or move, and a sheet's label may have been the only one that could.
    if truth.classes is not None:
        changes["label_column"] = name_of[truth.classes]
    if truth.patients is not None and settings.patient_column:
        changes["patient_column"] = name_of[truth.patients]
    records = [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]
    stacks = split_rows(np.arange(len(records)), truth.cases.stacks or {})
    return Amended(
        settings.model_copy(update=changes),
        by_stack(records, stacks) if sheets.is_stacked(truth) else records,
        [ids[row] for row in np.flatnonzero(marks & ~earlier).tolist()],
        relabelled,
        {s: np.flatnonzero(marks[rows]).tolist() for s, rows in stacks.items() if any(marks[rows])},
    )


def _free_name(truth: Truth) -> str:
    """A sheet's own column called `excluded` may mean anything, and stays."""
    name = "excluded"
    while sheets.column_named(truth, name):
        name += "_case"
    return name


def _id_columns(table: Table, truth: Truth) -> list[Column]:
    own = sheets.id_column(truth)
    keys = [own.key if own and own.key else "id", "public_id", *roles.ID]
    return table.find(keys)[:1]


def _listed_rows(
    table: Table, truth: Truth, settings: DetectionSettings, remarks: Remarks
) -> set[int]:
    """The rows that the file names. A header says whether it lists cases or patients."""
    cases = Names(truth.cases.ids, truth.cases.public_ids)
    patients = truth.patients or roles.find_patients(truth.columns, settings.patient_column, "")
    people: dict[str, set[int]] = defaultdict(set)
    for row, name in enumerate(patients.text() if patients else ()):
        people[name.casefold()].add(row)
    by_patient = table.find([patients.key if patients else "patient", *roles.PATIENT])[:1]
    # Beside an id, a patient says whose the case is. It does not exclude the other cases.
    by_id = [column for column in _id_columns(table, truth) if column not in by_patient]
    chosen: set[int] = set()
    for row in range(len(table.rows)):
        column = next((c for c in [*by_id, *by_patient] if c.text()[row]), table.columns[0])
        name, place = column.text()[row], table.place(row)
        of_case = set() if column in by_patient else cases.rows(name, place)
        of_patient = people[name.casefold()] if name and not (of_case and by_id) else set()
        if of_case and of_patient and of_case != of_patient:
            raise InputError(
                f"{place}: {quoted(name)} is both a case and a patient. Put the header id or "
                "patient_id above the list."
            )
        if len(of_case) > 1:
            raise InputError(f"{place}: several cases are called {quoted(name)}. Rename them.")
        if not (rows := of_case or of_patient):
            raise InputError(
                f"{place}: the labels have no case or patient {quoted(name)}. Correct it or remove "
                "it. If it is a header, make it id or patient_id."
            )
        chosen |= rows
    cases.note(table, remarks)
    if again := sum(not kept for kept in sheets.included(truth)[sorted(chosen)]):
        remarks.note(f"{table.name}: {counted(again, 'case')} had been excluded already.")
    return chosen


def _new_labels(
    table: Table, truth: Truth, settings: DetectionSettings, remarks: Remarks
) -> Iterator[tuple[int, Column, str]]:
    """Each row, column of labels and new cell that the file gives."""
    named = (_id_columns(table, truth) or table.columns)[0]
    rest = Table(table.name, [column for column in table.columns if column is not named], ())
    targets = [c for c in sheets.label_columns(truth, settings) if c is not truth.classes]
    given = {column: found[0] for column in targets if (found := rest.find([column.key]))}
    spare = Table(table.name, [c for c in rest.columns if c not in given.values()], ())
    if truth.classes is not None:
        keys = [truth.classes.key, name_key(settings.label_name or ""), *roles.LABEL]
        alone = spare.columns if len(rest.columns) == 1 else ()
        if labels := spare.find(list(filter(None, keys))) or alone:
            given[truth.classes] = labels[0]
    if not given:
        raise InputError(f"{table.name}: no column holds the new labels. Head them id and label.")
    cases, rows = Names(truth.cases.ids, truth.cases.public_ids), {}
    for line, name in enumerate(named.text()):
        fits = cases.rows(name, place := table.place(line))
        if len(fits) != 1:
            fault = "several cases" if fits else "no case"
            raise InputError(f"{place}: the labels have {fault} called {quoted(name)}. Correct it.")
        if (row := fits.pop()) in rows:
            raise InputError(f"{place}: {quoted(name)} is listed twice. Give each case once.")
        rows[row] = line
    cases.note(table, remarks)
    for column, source in given.items():
        twins = _twins(column, truth)
        for row, line in rows.items():
            new = _spelled(source.text()[line], column, settings, table.place(line))
            yield row, column, new
            yield from ((row, twin, spelling[new]) for twin, spelling in twins if new in spelling)


def _spelled(label: str, column: Column, settings: DetectionSettings, place: str) -> str:
    """A label as the column spells it: 1 is neo among neo and ndbe."""
    values = column.codes()[0]
    known = {class_key(value): value for value in [*(settings.ignore or ()), *values]}
    key = class_key(label)
    for words in (POSITIVE_WORDS, NEGATIVE_WORDS):
        if key not in known and key in words and len(same := words & known.keys()) == 1:
            (key,) = same
    if key not in known or not label:
        raise InputError(
            f"{place}: {quoted(label)} is none of the classes, {first_few(values, 12)}. Correct it."
        )
    return known[key]


def _twins(column: Column, truth: Truth) -> list[tuple[Column, dict[str, str]]]:
    """Other label columns that say the same in other words, and so must change with this one."""
    found = []
    for other in sheets.named_columns(truth).values() if column is truth.classes else ():
        if other is not column and other.key in roles.LABEL:
            pairs = set(zip(column.text(), other.text(), strict=True))
            if len(pairs) == len(dict(pairs)) == len(set(other.text())):
                found.append((other, dict(pairs)))
    return found
