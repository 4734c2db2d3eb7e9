"""Recalibrating a file of detection scores: fit, fit within each fold, or apply a saved fit."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from rarescore.arrays import Floats, Ints
from rarescore.calibration.fitting import (
    Calibration,
    FoldColumn,
    Method,
    fit,
    read_logits,
    recalibrate_folds,
)
from rarescore.calibration.results import AppliedResult, FitResult, FoldsResult
from rarescore.challenge.opening import Flags, open_pair
from rarescore.display import first_few, natural, quoted
from rarescore.files.columns import Column, Table, name_key
from rarescore.files.output import csv_text, require_free, to_json, unguarded, write_file
from rarescore.files.sources import open_files
from rarescore.grand_challenge.jobs import find_job_list
from rarescore.inputs import schema
from rarescore.inputs.guessing import holds_fractions
from rarescore.inputs.jobs import read_job_scores
from rarescore.inputs.patients import require_patients_settled
from rarescore.inputs.rows import Rows, read_rows
from rarescore.inputs.scales import Scale, scale_of
from rarescore.inputs.schema import find_group_column
from rarescore.messages import Messages, RarescoreError, SubmissionError, UsageError, blame
from rarescore.metrics.decisions import confusion_at
from rarescore.metrics.metric import BinaryCases
from rarescore.tasks.detection.fitting import (
    binary_cases,
    detection_settings,
    with_ratio_and_recall,
    without_ratio_and_recall,
)
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.truth import DetectionTruth

SUFFIXES = (".csv", ".tsv", ".json")
Columns = dict[str, list[str]]
"""Each column's name, and its cells."""

_KEPT = (*schema.LABEL, *schema.PATIENT, *schema.CENTRE, *schema.FOLD, *schema.STACK, *schema.FRAME)


@dataclass(frozen=True)
class CalibrationRequest:
    """What to read, and where to write."""

    predictions: Path
    labels: Path | None
    """Without a label file, the predictions may hold the labels."""
    flags: Flags
    out: Path
    force: bool

    @property
    def name(self) -> str:
        """The predictions' name in messages."""
        return str(self.predictions)


@dataclass(frozen=True)
class LabelledScores:
    """The cases that count, without those that the settings exclude or ignore."""

    truth: DetectionTruth
    scores: Floats
    columns: list[Column]
    """The other columns of the predictions, and then those of the labels."""
    settings: DetectionSettings


def fit_scores(
    request: CalibrationRequest,
    messages: Messages,
    *,
    method: Method,
    scale: Scale | None,
    source_prevalence: float | None,
) -> FitResult:
    """Fit a recalibration to labelled scores, and save the fit."""
    require_free(request.out, force=request.force)
    labelled = _read_labelled(request, messages)
    positive, scores = labelled.truth.positive, labelled.scores
    calibration = fit(
        positive,
        scores,
        request.name,
        messages,
        ratio=labelled.settings.ratio,
        recall=labelled.settings.recall,
        method=method,
        scale=scale,
        source_prevalence=source_prevalence,
    )
    logits = calibration.apply(scores, request.name, messages)
    write_file(request.out, calibration.to_json(), force=request.force)
    return FitResult(
        calibration=calibration,
        positive=positive,
        scores=scores,
        logits=logits,
        warnings=messages.warnings,
        out=request.out,
    )


def fit_each_fold(
    request: CalibrationRequest, messages: Messages, *, by: str, scale: Scale | None
) -> FoldsResult:
    """Recalibrate the scores within each value of the column `by`, and write the new scores."""
    _require_free_table(request)
    labelled = _read_labelled(request, messages)
    truth, ratio = labelled.truth, labelled.settings.ratio
    column = find_group_column(labelled.columns, by)
    if column is None:
        names = list(dict.fromkeys(each.name for each in labelled.columns if each.key))
        raise UsageError(
            f"{request.name}: there is no column {quoted(by)}. Choose from {first_few(names, 12)}."
        )
    column = column.in_one_spelling()
    require_patients_settled(truth, labelled.settings)
    logits = read_logits(labelled.scores, scale, request.name)
    recalibrated = recalibrate_folds(
        truth.positive,
        logits.values,
        _patients(truth, messages),
        _folds(column),
        ratio=ratio,
        name=request.name,
    )
    _write_table(request, describe_cases(truth, column), recalibrated.logits)
    return FoldsResult(
        column=column.name,
        fits=recalibrated.fits,
        ratio=ratio,
        input_scale=logits.scale,
        out=request.out,
    )


def apply_fit(
    request: CalibrationRequest, messages: Messages, *, saved_fit: Path, scale: Scale | None
) -> AppliedResult:
    """Write new scores under a saved fit. With labels, also count what its threshold finds."""
    _require_free_table(request)
    calibration = Calibration.open(saved_fit)
    labelled: LabelledScores | None
    if request.labels:
        labelled = _read_labelled(request, messages)
        # These two columns are in the label file, and the predictions need not have them.
        settings = labelled.settings.model_copy(
            update={"label_column": None, "patient_column": None}
        )
        scores, kept, named_scale = read_scores(request.predictions, settings, messages)
    else:
        settings = detection_settings(request.flags)
        scores, kept, named_scale = read_scores(request.predictions, settings, messages)
        has_labels = settings.label_column or any(name_key(name) in schema.LABEL for name in kept)
        labelled = _own_labels(request, messages) if has_labels else None
    logits = calibration.apply(scores, request.name, messages)
    calibration.require_scale(scale or scale_of(scores, named_scale), request.name)
    counts = None
    if labelled is not None:
        written = _written_logits(labelled.scores, scores, logits, request.name)
        cases = BinaryCases.of(labelled.truth.positive, written)
        counts = confusion_at(cases, calibration.threshold_logit)
    _write_table(request, kept, logits)
    return AppliedResult(
        calibration=calibration, scores=scores, logits=logits, counts=counts, out=request.out
    )


def _read_labelled(request: CalibrationRequest, messages: Messages) -> LabelledScores:
    """Read the predictions with their labels, as `score` does."""
    challenge, submission = open_pair(
        request.predictions, request.labels, without_ratio_and_recall(request.flags), messages
    )
    if not isinstance(challenge.settings, DetectionSettings):
        raise UsageError(
            f"{request.name}: {challenge.settings.task} have no scores to calibrate. Give a score "
            "per image."
        )
    rows, truth = binary_cases(challenge.truth, messages)
    return LabelledScores(
        truth=truth,
        scores=submission.scores[rows],
        columns=[*(column.take(rows) for column in submission.columns), *truth.cases.columns],
        settings=with_ratio_and_recall(challenge.settings, request.flags),
    )


def _own_labels(request: CalibrationRequest, messages: Messages) -> LabelledScores | None:
    """The predictions with their own label column, if that can be read.

    Applying a fit needs no labels, so a column of placeholders must not stop it.
    """
    try:
        return _read_labelled(request, messages)
    except RarescoreError as error:
        messages.note(f"The label column gives no recall. {error}")
        return None


def _written_logits(wanted: Floats, scores: Floats, logits: Floats, name: str) -> Floats:
    """The logit that is written for each wanted score, so the counts are those of the new file."""
    if not np.isin(wanted, scores).all():
        raise UsageError(
            f"{name}: more than one column could hold the scores. Name one with --score-column."
        )
    order = np.argsort(scores)
    written: Floats = logits[order][np.searchsorted(scores[order], wanted)]
    return written


def _patients(truth: DetectionTruth, messages: Messages) -> Ints:
    """A patient number for each case. Where patients are unknown, each case is its own."""
    if truth.cases.patients is None:
        messages.note("Patients are unknown, so the inner splits may divide a patient's images.")
    return truth.cases.unit_numbers


def _folds(column: Column) -> FoldColumn:
    """A fold for each value of the column, in natural order."""
    names, codes = column.codes()
    members = {name: codes == names.index(name) for name in sorted(names, key=natural)}
    return FoldColumn(column=column.name, members=members)


def _require_free_table(request: CalibrationRequest) -> None:
    require_free(request.out, force=request.force)
    if request.out.suffix.lower() not in SUFFIXES:
        raise UsageError(
            f"{request.out}: scores are written as .csv, .tsv or .json. Change the name."
        )


def _write_table(request: CalibrationRequest, kept: Columns, logits: Floats) -> None:
    text = table_text(kept, logits, expit(logits), request.out.suffix.lower())
    write_file(request.out, text, force=request.force)


class ScoredRows(NamedTuple):
    """Scores, and the columns that `score` joins, labels or groups them by."""

    scores: Floats
    columns: Columns
    named_scale: Scale | None = None
    """The scale that the name of the scores' column tells."""


def read_scores(path: Path, settings: DetectionSettings, messages: Messages) -> ScoredRows:
    """The scores in tables or in the outputs of jobs, in their own order."""
    with blame(SubmissionError):
        files = open_files(path)
        if job_list := find_job_list(files, None):
            submission = read_job_scores(job_list, None, settings, messages)
            return ScoredRows(submission.scores, {c.name: c.text() for c in submission.columns})
        rows = read_rows(files, "scores", settings, messages)
        patients = None if schema.says_no_patients(settings) else settings.patient_column
        named = [
            rows.table.require(name, "a column flag")
            for name in (settings.label_column, patients)
            if name
        ]
    columns = _identifying_column(rows)
    for column in [*rows.table.find(_KEPT), *named]:
        # A sample submission may call its score 'label'. The raw score must not come along.
        if not (column.key in schema.LABEL and holds_fractions(column)):
            columns.setdefault(column.name or "label", column.text())
    return ScoredRows(rows.scores, columns, next(iter(rows.named_scales.values())))


def _identifying_column(rows: Rows) -> Columns:
    """The ids, the saved pandas index or each row's file, under a name that `score` knows."""
    if ids := rows.id_column:
        return {ids.name if ids.key in schema.ID else "id": ids.text()}
    if rows.row_numbers:
        return {"index": rows.row_numbers}
    if len(rows.parts) > 1 and not rows.table.find(schema.STACK):
        return {"stack": next(column for column in rows.columns if column.derived).text()}
    return {}


def describe_cases(truth: DetectionTruth, by: Column) -> Columns:
    """The id, label, patient and groups of each case, so that `score` needs no label file."""
    kept: Columns = {} if truth.cases.ids is None else {"id": list(truth.cases.ids)}
    kept["label"] = [str(int(value)) for value in truth.positive]
    if patients := truth.cases.patient_column:
        kept["patient_id"] = patients.text()
    for column in [by, *Table("", truth.cases.columns, ()).find([*schema.FOLD, *schema.CENTRE])]:
        kept.setdefault(column.name, column.text())
    return kept


def table_text(kept: Columns, logits: Floats, probabilities: Floats, suffix: str) -> str:
    """The kept columns beside the calibrated scores, as CSV, TSV or JSON records."""
    header = [*kept, "logit", "probability"]
    texts = [list(map(unguarded, cells)) for cells in kept.values()]
    rows = zip(*texts, logits.tolist(), probabilities.tolist(), strict=True)
    if suffix == ".json":
        return to_json([dict(zip(header, row, strict=True)) for row in rows])
    return csv_text([header, *rows], "\t" if suffix == ".tsv" else ",")
