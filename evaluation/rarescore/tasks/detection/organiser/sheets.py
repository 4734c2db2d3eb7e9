"""A detection label sheet as columns of text, to be split or written again."""

import csv
from pathlib import Path

import numpy as np

from rarescore.arrays import Bools, Ints
from rarescore.files.columns import Column, Table, columns_named, is_number
from rarescore.files.output import guarded
from rarescore.inputs import schema
from rarescore.inputs.classes import class_key
from rarescore.messages import Messages
from rarescore.organiser.base import Strata, require_all_patients_or_none
from rarescore.spelling import value_key
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.truth import DetectionTruth


def named_columns(truth: DetectionTruth) -> dict[str, Column]:
    """The sheet's own columns. Those with no name, or the name of another, get one."""
    own = [column for column in truth.cases.columns if not column.derived or column.key == "file"]
    label, ids = truth.classes, id_column(truth)
    if label is not None and label not in own:  # of several files, each was joined by itself
        twin = next((c for c in own if c.key == label.key and c.text() == label.text()), None)
        own = [label if column is twin else column for column in own] if twin else [*own, label]
    if ids is None and truth.cases.ids:
        own.insert(0, ids := Column("", list(truth.cases.ids)))
    headed, named = any(column.key for column in own), {}
    for number, column in enumerate(own, 1):
        name = column.name
        if not column.key and column in (label, ids):
            name = "label" if column is label else "id"
        elif not headed:
            name = f"column_{number}"
        named[f"{name}_{number}" if name in named else name] = column
    return named


def id_column(truth: DetectionTruth) -> Column | None:
    """The column that the ids came from."""
    ids = list(truth.cases.ids or ())
    return next((column for column in truth.cases.columns if column.text() == ids), None)


def listed_ids(table: Table, truth: DetectionTruth) -> Column | None:
    """The column of ids in a table of changes to the labels, if one is headed so."""
    own = id_column(truth)
    found = table.find([own.key if own and own.key else "id", "public_id", *schema.ID])
    return found[0] if found else None


def column_named(truth: DetectionTruth, name: str | None) -> Column | None:
    """The column that a setting names."""
    return Table("The labels", truth.cases.columns, ()).lookup(name) if name else None


def target_columns(truth: DetectionTruth, settings: DetectionSettings) -> list[Column]:
    """The metrics' own label columns, and those of the targets that are no classes."""
    found = (columns_named(truth.cases.columns, name) for name in settings.target_names)
    own = (columns_named(truth.cases.columns, name)[0] for name in settings.own_label_columns)
    of_targets = [columns[0] for columns in found if columns and columns[0] is not truth.classes]
    return list(dict.fromkeys([*of_targets, *own]))


def label_columns(truth: DetectionTruth, settings: DetectionSettings) -> list[Column]:
    """The label column, if there is one, and those of the targets."""
    return [*filter(None, [truth.classes]), *target_columns(truth, settings)]


def positives_of(truth: DetectionTruth) -> list[Bools]:
    """The positive rows of each target that has any."""
    positives = (answers == 1 for answers in truth.answers.values())
    return [rows for rows in positives if rows.any()] or [truth.positive]


def centres_of(truth: DetectionTruth) -> Ints | None:
    """Each case's centre, where there are several."""
    found = Table("The labels", truth.cases.columns, ()).find(schema.CENTRE)
    return centres if found and (centres := _numbered(found[0])).any() else None


def _numbered(column: Column) -> Ints:
    """Numbers that depend neither on the order of the rows nor on how a value is spelt."""
    values, codes = column.codes()
    return np.unique(list(map(value_key, values)), return_inverse=True)[1][codes]


def units_of(truth: DetectionTruth) -> tuple[str, Ints]:
    """What must stay together, and each row's number among those."""
    if truth.cases.patients is not None:
        return "patient", _numbered(truth.cases.patients)
    if truth.merged_by is not None:
        return "case", _numbered(truth.merged_by)
    return "case", truth.cases.case_numbers


def strata_of(
    truth: DetectionTruth, settings: DetectionSettings, source: Path, messages: Messages
) -> Strata:
    """Each case once for each column of labels."""
    require_all_patients_or_none(truth.cases.patient_column, source, messages)
    noun, unit = units_of(truth)
    centre, kept, kinds = centres_of(truth), truth.cases.included, []
    for number, column in enumerate(label_columns(truth, settings)):
        values, codes = column.codes()
        kinds.append(np.array([f"{number} {class_key(value)}" for value in values])[codes[kept]])
    kind = np.unique(np.concatenate(kinds), return_inverse=True)[1]
    centre = np.zeros_like(unit) if centre is None else centre
    return Strata(noun, np.tile(unit[kept], len(kinds)), kind, np.tile(centre[kept], len(kinds)))


def write_sheet(
    truth: DetectionTruth, settings: DetectionSettings, units: Bools, path: Path
) -> None:
    """The rows of these units, without the columns that only a packed ground truth needs."""
    packed = [column_named(truth, settings.public_id_column)]
    packed += [column_named(truth, settings.excluded_column)]
    packed += [column_named(truth, "index")] if truth.is_stacked else []
    columns = {name: c.text() for name, c in named_columns(truth).items() if c not in packed}
    rows = np.flatnonzero(np.isin(units_of(truth)[1], np.flatnonzero(units)) & truth.cases.included)
    lines = [list(columns), *([cells[row] for cells in columns.values()] for row in rows.tolist())]
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
        csv.writer(stream, lineterminator="\n").writerows(
            [cell if is_number(cell) else guarded(cell) for cell in line] for line in lines
        )
