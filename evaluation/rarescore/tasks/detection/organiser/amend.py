"""Excluding and relabelling cases. No row moves, since a frame is known by its position."""

from pathlib import Path

import numpy as np

from rarescore.display import first_few
from rarescore.files.columns import columns_named
from rarescore.inputs.classes import class_key
from rarescore.messages import Messages
from rarescore.organiser.base import Amended
from rarescore.organiser.bundle import LABELS_FILE
from rarescore.organiser.changes import Names, Relabelled, read_list
from rarescore.organiser.exclusions import Excludable, listed_rows
from rarescore.tasks.detection.organiser import sheets
from rarescore.tasks.detection.organiser.records import by_stack, split_rows
from rarescore.tasks.detection.organiser.relabelling import new_labels
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.truth import DetectionTruth


def amend_cases(
    truth: DetectionTruth,
    settings: DetectionSettings,
    exclude: Path | None,
    relabel: Path | None,
    messages: Messages,
) -> Amended:
    """The labels in the shape that they came in, with the changes made."""
    columns = sheets.named_columns(truth)
    name_of = {column: name for name, column in columns.items()}
    cells = {name: list(column.text()) for name, column in columns.items()}
    ids = list(truth.cases.names)
    relabelled, unchanged = [], set[str]()
    own = [*columns, "public_id", settings.label_name or ""]
    if relabel is not None:
        table = read_list(relabel, own, messages)
        for label in new_labels(table, truth, settings, messages):
            row, name, new = label.row, name_of[label.column], label.text
            old = label.column.text()[row]
            if class_key(old) != class_key(new):
                relabelled.append(Relabelled(id=ids[row], column=name, old=old, new=new))
                cells[name][row] = new
            else:
                unchanged.add(ids[row])
    if unchanged := unchanged - {each.id for each in relabelled}:
        messages.note_on(relabel, f"these had that label already: {first_few(sorted(unchanged))}.")
    earlier = ~truth.cases.included
    marks, changes = earlier.copy(), {"labels_file": LABELS_FILE, "sheet": None}
    if exclude is not None:
        table = read_list(exclude, own, messages)
        labels = _excludable(truth, settings)
        marks[sorted(listed_rows(table, sheets.listed_ids(table, truth), labels, messages))] = True
    if marks.any():
        marked = sheets.column_named(truth, settings.excluded_column)
        changes["excluded_column"] = name = name_of[marked] if marked else _free_name(truth)
        cells[name] = np.where(marks, "true", "false").tolist()
    # Columns may gain a name or move, and a sheet's label may have been the only one that could.
    if truth.classes is not None:
        changes["label_column"] = name_of[truth.classes]
    if truth.cases.patients is not None and settings.patient_column:
        patients = columns_named(truth.cases.columns, truth.cases.patients.name)
        changes["patient_column"] = name_of[patients[0]]
    records = [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]
    stacks = split_rows(np.arange(len(records)), truth.cases.stacks or {})
    return Amended(
        settings.model_copy(update=changes),
        by_stack(records, stacks) if truth.is_stacked else records,
        [ids[row] for row in np.flatnonzero(marks & ~earlier).tolist()],
        relabelled,
        {s: np.flatnonzero(marks[rows]).tolist() for s, rows in stacks.items() if any(marks[rows])},
    )


def _excludable(truth: DetectionTruth, settings: DetectionSettings) -> Excludable:
    return Excludable(
        cases=Names(truth.cases.ids, truth.cases.public_ids),
        patients=truth.cases.patient_column,
        columns=truth.cases.columns,
        included=truth.cases.included,
    )


def _free_name(truth: DetectionTruth) -> str:
    """A sheet's own column called `excluded` may mean anything, and stays."""
    name = "excluded"
    while sheets.column_named(truth, name):
        name += "_case"
    return name
