"""From labels and the user's options to the folds that `train` and `finetune` use."""

from dataclasses import dataclass

import numpy as np

from rarescore_baseline.scorer import (
    FOLD,
    Column,
    DetectionSettings,
    DetectionTruth,
    Messages,
    Pixels,
    Singles,
    UsageError,
    find_group_column,
    first_few,
    printable,
    quoted,
    value_key,
)
from rarescore_baseline.stills import folds
from rarescore_baseline.stills.labelled import Labelled

FOLDS = 5


@dataclass(frozen=True)
class SplitOptions:
    """How images are split. `None` stands for a flag that was not given."""

    folds: int | str | None = None
    """Their number, or the name of a column."""
    validation: str | None = None
    """COLUMN=VALUE: one split in place of folds."""
    similarity: float | None = None
    as_format_1: bool = False
    """On only to resume a run of format 1. Its folds came from rounded arithmetic, and each
    spelling of a value in a fold column was a fold of its own."""


def wanted_folds(
    options: SplitOptions, truth: DetectionTruth, usual: int, messages: Messages
) -> folds.Wanted:
    """What the options ask for, or the labels' own folds, or else the usual number."""
    wanted = options.folds
    if options.validation is not None:
        if wanted is not None:
            raise UsageError("--validation makes one split in place of folds. Leave out --folds.")
        return _validation_set(options.validation, truth)
    if isinstance(wanted, str):
        return _as_folds(_column(truth, wanted, "--folds"), options)
    own = next((_as_folds(c, options) for c in truth.cases.columns if c.key in FOLD), None)
    if own and wanted in (None, len(set(own.text()))):
        return own
    if own:
        messages.note(
            f"--folds {wanted} draws new folds, in place of the column {quoted(own.name)}."
        )
    return wanted or usual


def _as_folds(column: Column, options: SplitOptions) -> Column:
    return column if options.as_format_1 else column.in_one_spelling()


def _column(truth: DetectionTruth, name: str, flag: str) -> Column:
    if column := find_group_column(truth.cases.columns, name):
        return column
    names = first_few([column.name for column in truth.cases.columns if column.key], 12)
    raise UsageError(f"{flag} {printable(name)}: the labels have only the columns {names}.")


def _validation_set(text: str, truth: DetectionTruth) -> folds.ValidationSet:
    name, equals, value = text.partition("=")
    if not equals:
        raise UsageError(
            f"--validation {printable(text)}: give a column of the labels and the value that "
            "marks the validation images, as in split=val."
        )
    cells = _column(truth, name, "--validation").text()
    chosen = np.array([value_key(cell) == value_key(value) for cell in cells])
    if not chosen.any():
        raise UsageError(
            f"--validation {printable(text)}: no image has that value. Give one of "
            f"{first_few(sorted(set(cells)))}."
        )
    return folds.ValidationSet(chosen)


def split_images(
    truth: DetectionTruth,
    settings: DetectionSettings,
    wanted: folds.Wanted,
    options: SplitOptions,
    messages: Messages,
    *,
    thumbnails: Pixels | None,
    features: Singles | None = None,
) -> Labelled:
    """The images with their folds. For want of `thumbnails`, copies are found by `features`."""
    ids, positive = list(truth.cases.ids or ()), truth.positive
    in_integers = not options.as_format_1
    if (patient := truth.cases.patient_numbers) is None:
        patient = np.unique(ids, return_inverse=True)[1]
        messages.note(
            "Patients are unknown. If a patient has several images, the out-of-fold figures are "
            "too good; give a label table with patient_id."
        )
    if thumbnails is not None:
        pairs = folds.near_duplicates(
            thumbnails, positive, patient, options.similarity, messages, in_integers=in_integers
        )
    else:
        pairs = folds.equal_features(np.asarray(features, np.float32))
        messages.note(
            "The features come with no thumbnails, so only exact copies of an image are kept "
            "together. `baseline extract` into a new folder writes them."
        )
    columns = {
        "patient_id": truth.cases.patient_column,
        "centre": find_group_column(truth.cases.columns, "centre"),
    }
    return Labelled(
        ids=ids,
        positive=positive,
        folds=folds.make_folds(
            positive, patient, pairs, wanted, settings.seed, messages, in_integers=in_integers
        ),
        known={name: each.in_one_spelling().text() for name, each in columns.items() if each},
        thumbnails=thumbnails,
        ratio=settings.ratio,
        recall=settings.recall,
    )
