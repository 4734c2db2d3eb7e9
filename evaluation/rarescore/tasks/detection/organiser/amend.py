"""Excluding and relabelling cases. No row moves, since a frame is known by its position."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rarescore.display import first_few, quoted, suggestion
from rarescore.files.columns import Column, Table, columns_named, name_key
from rarescore.inputs import schema
from rarescore.inputs.classes import (
    NEGATIVE_WORDS,
    POSITIVE_WORDS,
    all_class_words,
    class_key,
    class_word,
    classes_named,
    same_classes,
)
from rarescore.messages import InputError, Messages
from rarescore.organiser.base import Amended
from rarescore.organiser.bundle import LABELS_FILE
from rarescore.organiser.changes import Names, Relabelled, note_unused
from rarescore.tasks.detection.organiser import sheets
from rarescore.tasks.detection.organiser.sheets import by_stack, split_rows
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.truth import DetectionTruth


class NewLabel(NamedTuple):
    """What one cell of the labels must hold."""

    row: int
    column: Column
    text: str


def amend_cases(
    truth: DetectionTruth,
    settings: DetectionSettings,
    changed: Sequence[NewLabel],
    excluded: list[int],
) -> Amended:
    """The labels in the shape that they came in, with these cells changed and rows excluded."""
    columns = sheets.named_columns(truth)
    name_of = {column: name for name, column in columns.items()}
    cells = {name: list(column.text()) for name, column in columns.items()}
    ids, relabelled = list(truth.cases.names), []
    for row, column, new in changed:
        name, old = name_of[column], column.text()[row]
        relabelled.append(Relabelled(id=ids[row], column=name, old=old, new=new))
        cells[name][row] = new
    earlier = ~truth.cases.included
    marks, changes = earlier.copy(), {"labels_file": LABELS_FILE, "sheet": None}
    marks[excluded] = True
    if marks.any():
        marked = sheets.column_named(truth, settings.excluded_column)
        changes["excluded_column"] = name = name_of[marked] if marked else _free_name(truth)
        cells[name] = np.where(marks, "true", "false").tolist()
    # Columns may gain a name or move, and a sheet's label may have been the only one that could.
    if truth.classes is not None:
        changes["label_column"] = name_of[truth.classes]
    patients = truth.cases.patient_column
    if patients and (settings.patient_column or not settings.tag_key):
        changes["patient_column"] = name_of[columns_named(truth.cases.columns, patients.name)[0]]
    records = [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]
    stacks = split_rows(np.arange(len(records)), truth.cases.stacks or {})
    return Amended(
        settings.model_copy(update=changes),
        by_stack(records, stacks) if truth.is_stacked else records,
        [ids[row] for row in np.flatnonzero(marks & ~earlier).tolist()],
        relabelled,
        {s: np.flatnonzero(marks[rows]).tolist() for s, rows in stacks.items() if any(marks[rows])},
    )


def _free_name(truth: DetectionTruth) -> str:
    """A sheet's own column called `excluded` may mean anything, and stays."""
    name = "excluded"
    while sheets.column_named(truth, name):
        name += "_case"
    return name


def new_labels(
    table: Table,
    id_keys: Sequence[str],
    truth: DetectionTruth,
    settings: DetectionSettings,
    messages: Messages,
) -> list[NewLabel]:
    """Every label that the table gives. A column that might be meant as a change is never lost."""
    ids = (table.find(id_keys) or table.columns)[0]
    sheet = list(sheets.named_columns(truth).values())
    # Each further column of the table, with the column of the labels that has its name.
    namesakes = {c: _namesake(c, sheet, table) for c in table.columns if c is not ids}
    sources = _sources(namesakes, truth, settings)
    rows = _rows_of_cases(table, ids, truth, messages)
    labels = []
    for column, source in sources.items():
        twins = _twins(column, sheet) if column is truth.classes else {}
        spelt = _as_spelt_in(column, source, settings)
        for line, (row, typed) in enumerate(zip(rows, source.text(), strict=True)):
            if (text := spelt[typed]) is None:
                raise InputError(
                    f"{table.place(line)}: {quoted(typed)} is none of the classes, "
                    f"{first_few(column.codes()[0], 12)}. Correct it."
                )
            labels.append(NewLabel(row, column, text))
            labels += [NewLabel(row, twin, its[text]) for twin, its in twins.items() if text in its]
    unused = [column for column in namesakes if column not in sources.values()]
    for column in unused:
        if (namesake := namesakes[column]) is not None:
            _require_unchanged(table, column, namesake, rows, labels)
        else:
            _require_no_labels(table, column, sheets.label_columns(truth, settings), settings)
    if not sources:
        raise InputError(f"{table.name}: no column holds the new labels. Head them id and label.")
    note_unused(table, unused, messages)
    return labels


def only_changed(
    labels: Sequence[NewLabel], truth: DetectionTruth, source: Path, messages: Messages
) -> list[NewLabel]:
    """The labels that differ from the present ones. A case with none of those gets a note."""
    changed = [
        label
        for label in labels
        if class_key(label.text) != class_key(label.column.text()[label.row])
    ]
    ids = truth.cases.names
    if unchanged := {ids[each.row] for each in labels} - {ids[each.row] for each in changed}:
        messages.note_on(source, f"these had that label already: {first_few(sorted(unchanged))}.")
    return changed


def _namesake(column: Column, sheet: Sequence[Column], table: Table) -> Column | None:
    found = columns_named(sheet, column.name) if column.key else []
    if len(found) > 1:
        raise InputError(
            f"{table.name}: the column {quoted(column.name)} could be any of "
            f"{first_few([each.name for each in found])}. Write its name as the labels do."
        )
    return found[0] if found else None


def _sources(
    namesakes: Mapping[Column, Column | None], truth: DetectionTruth, settings: DetectionSettings
) -> dict[Column, Column]:
    """For each column of labels that is to change, the column of the table with the new cells."""
    label_columns, sources = sheets.label_columns(truth, settings), dict[Column, Column]()
    for column, namesake in namesakes.items():
        if namesake is not None and namesake in label_columns:
            sources.setdefault(namesake, column)
    if truth.classes is None or truth.classes in sources:
        return sources
    usual_names = {*schema.LABEL, name_key(settings.label_name or "")} - {""}
    # One column of new labels may have any name, if there is only one thing that it can mean.
    plain = len(namesakes) == len(label_columns) == 1 and not any(namesakes.values())
    for column in namesakes:
        if plain or (column.key in usual_names and column not in sources.values()):
            return {**sources, truth.classes: column}
    return sources


def _rows_of_cases(
    table: Table, ids: Column, truth: DetectionTruth, messages: Messages
) -> list[int]:
    """For each line of the table, its case's row in the labels."""
    cases, rows = Names(truth.cases.ids, truth.cases.public_ids), dict[int, None]()
    for line, name in enumerate(ids.text()):
        fits = cases.rows(name, place := table.place(line))
        if len(fits) != 1:
            fault = "several cases" if fits else "no case"
            raise InputError(f"{place}: the labels have {fault} called {quoted(name)}. Correct it.")
        if (row := fits.pop()) in rows:
            raise InputError(f"{place}: {quoted(name)} is listed twice. Give each case once.")
        rows[row] = None
    cases.note(table, messages)
    return list(rows)


def _as_spelt_in(
    column: Column, typed: Column, settings: DetectionSettings
) -> dict[str, str | None]:
    """Each typed label as the column spells it, or `None` if it is none of its classes."""
    cells = column.codes()[0]
    return {label: _class_meant(label, cells, settings) for label in typed.codes()[0]}


def _class_meant(label: str, cells: Sequence[str], settings: DetectionSettings) -> str | None:
    ignored = settings.ignore or ()
    grades = [grade for target in settings.all_targets for grade in target.grades]
    spellings = {class_key(cell): cell for cell in [*grades, *ignored, *cells]}
    if label and (named := classes_named([label], spellings.values())):
        return spellings[named.pop()]
    # Among neo and ndbe, 1 is neo. But -1 often marks a case to leave out, so it is no such word.
    left_out = classes_named(ignored, cells)
    scored = {class_key(cell): cell for cell in cells if class_key(cell) not in left_out}
    if all_class_words(scored.values()) and same_classes(settings.positives, ()):
        for words in (POSITIVE_WORDS, NEGATIVE_WORDS):
            alike = [cell for cell in scored.values() if class_word(cell) in words]
            if class_word(label) in words - {"-1"} and len(alike) == 1:
                return alike[0]
    return None


def _twins(column: Column, sheet: Sequence[Column]) -> dict[Column, dict[str, str]]:
    """Other label columns that say the same in other words, and so must change with this one."""
    found = {}
    for other in sheet:
        if other is not column and other.key in schema.LABEL:
            pairs = set(zip(column.text(), other.text(), strict=True))
            its_keys = {(class_key(ours), class_key(its)) for ours, its in pairs}
            if len(its_keys) == len(dict(its_keys)) == len({its for _, its in its_keys}):
                found[other] = dict(sorted(pairs))
    return found


def _require_unchanged(
    table: Table, column: Column, namesake: Column, rows: Sequence[int], labels: Sequence[NewLabel]
) -> None:
    """A column that was copied from the labels must say what they will say."""
    changed = {label.row: label.text for label in labels if label.column is namesake}
    for line, (row, typed) in enumerate(zip(rows, column.text(), strict=True)):
        kept = changed.get(row, namesake.text()[row])
        if typed and class_key(typed) != class_key(kept):
            raise InputError(
                f"{table.place(line)}: {quoted(column.name)} is {quoted(typed)} here, but would be "
                f"{quoted(kept)} in the labels. `amend` changes each label once, and nothing else. "
                "Correct the cell, or remove the column."
            )


def _require_no_labels(
    table: Table, column: Column, label_columns: Sequence[Column], settings: DetectionSettings
) -> None:
    """A column of an unknown name may hold messages. If it holds a class, its name is misspelt."""
    if any(any(_as_spelt_in(each, column, settings).values()) for each in label_columns):
        names = [each.name or "label" for each in label_columns]
        raise InputError(
            f"{table.name}: the column {quoted(table.title(column))} holds labels that would not "
            f"be applied. Give one column for each of {first_few(names, 12)} that changes, under "
            f"that name.{suggestion(column.name, names)}"
        )
