"""A run of the reference entry as a submission: its table, and the groups that it holds."""

import json
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from rarescore.challenge.challenge import PathLike
from rarescore.files.reader import read_tables
from rarescore.files.sources import open_files
from rarescore.inputs import schema
from rarescore.messages import InputError, Messages

OUT_OF_FOLD = "out-of-fold.csv"
_GROUP = "group"


def table_of(path: PathLike) -> PathLike:
    """The out-of-fold table of a run's folder. Any other path stands for itself."""
    table = Path(path, OUT_OF_FOLD)
    return table if os.path.isfile(table) else path  # noqa: PTH113 - never raises


def note_validation_sets(tables: Iterable[PathLike], messages: Messages) -> None:
    """Say if a table is that of `finetune --validation`, whose images guided the training."""
    if any(_description(Path(table)).get("on_validation_set") for table in tables):
        messages.note(
            "A run of --validation is scored on its validation set, not out of fold. Those images "
            "fitted its recalibration and may have chosen its epoch, so new ones may score worse."
        )


def note_unused_groups(
    tables: Iterable[PathLike], flags: Mapping[str, Any], messages: Messages
) -> None:
    """Say that the runs' groups are not the patients, unless the user has named those."""
    if not flags.get("patient_column") and any(_groups(Path(table)) for table in tables):
        messages.note(
            "With --labels or --settings, a run's groups of near-duplicates are not used, so the "
            "intervals may be too narrow. To use them, leave out --labels and give "
            f"--patient-column {_GROUP}."
        )


def with_groups_as_patients(
    tables: Collection[PathLike], flags: Mapping[str, Any], messages: Messages
) -> Mapping[str, Any]:
    """The flags, with the runs' groups as the patients if every table has the same groups.

    A group joins a patient's images and their near-duplicates, so it is the unit to resample. The
    user's own --patient-column or settings file goes first.
    """
    if flags.get("patient_column") or flags.get("settings"):
        note_unused_groups(tables, flags, messages)
        return flags
    groups = [_groups(Path(table)) for table in tables]
    if not any(groups):
        return flags
    if any(each != groups[0] for each in groups):
        messages.note(
            "The tables do not all have the same groups of near-duplicates, so those are not "
            "used. To use one run's, give its table to --labels, with --patient-column group."
        )
        return flags
    messages.note(f"Patients are the column '{_GROUP}', which also joins near-duplicates.")
    return {**flags, "patient_column": _GROUP}


def _description(table: Path) -> dict[str, Any]:
    """What a run wrote beside its table. It is empty for any other file."""
    if table.name != OUT_OF_FOLD:
        return {}
    try:
        return dict(json.loads(table.with_suffix(".json").read_bytes()))
    except (OSError, ValueError, TypeError, RecursionError):  # the table can be scored without it
        return {}


def _groups(path: Path) -> dict[str, str]:
    """Each image's group, if this is the table in a run's folder and still has both columns."""
    if path.name != OUT_OF_FOLD or not path.with_suffix(".json").is_file():
        return {}
    try:
        table = read_tables(open_files(path).sources[0], schema.CASE_SCHEMA.words, Messages())[0]
    except InputError:  # reading it as a submission will say what is wrong
        return {}
    columns = table.find(["filename", _GROUP])
    if [column.key for column in columns] != ["filename", _GROUP]:
        return {}
    images, groups = columns
    return dict(zip(images.text(), groups.text(), strict=True))
