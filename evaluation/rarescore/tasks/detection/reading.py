"""Files to label sheets and submissions: the organisers' stack labels, tables and jobs."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, repeat, starmap
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from rarescore import limits
from rarescore.arrays import Floats
from rarescore.challenge.task import Listed
from rarescore.display import capitalised, counted, first_few, natural, quoted
from rarescore.files.columns import Column, as_text
from rarescore.files.sources import FileSet
from rarescore.grand_challenge.ground_truth import find_document
from rarescore.grand_challenge.jobs import find_job_list
from rarescore.inputs import schema
from rarescore.inputs.cases import EACH_CASE_ONCE, CaseTable, LabelSheet, Study
from rarescore.inputs.classes import MOST_CLASSES_SHOWN, class_key, classes_named
from rarescore.inputs.ids import check_unique
from rarescore.inputs.jobs import read_job_scores
from rarescore.inputs.outputs import CaseScores, CaseSettings
from rarescore.inputs.scales import FEWEST_TO_BE_PROBABILITIES
from rarescore.inputs.schema import with_found_patients, with_packed_targets_renamed
from rarescore.messages import LabelsError, Messages, SubmissionError, UsageError, blame
from rarescore.tasks.detection import cautions
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.thresholds import fit_for_thresholds
from rarescore.tasks.detection.truth import DetectionTruth, shortfall

if TYPE_CHECKING:
    from rarescore.inputs.rows import Rows


def read_sheet(
    files: FileSet,
    settings: DetectionSettings,
    messages: Messages,
    holds: Literal["labels", "ids"] = "labels",
) -> LabelSheet:
    """Stack labels if there are any, and otherwise tables."""
    if source := find_document(files, is_stack_labels):
        return read_stack_labels(source.json, source.name, settings, messages)
    # The readers of tables, like all that RARE25's own phase does not use, load on demand.
    from rarescore.inputs.rows import read_rows

    return _sheet_of_rows(read_rows(files, holds, settings, messages), settings, messages)


def _sheet_of_rows(rows: "Rows", settings: CaseSettings, messages: Messages) -> LabelSheet:
    """The labels, from rows that were read with them."""
    public_ids = None
    if settings.public_id_column:
        public_ids = rows.table.require(settings.public_id_column, "public_id_column").text()
        check_unique(public_ids, rows.name, "public id", rows.place, messages)
    stacks = None
    if size := settings.stack_size:
        firsts = range(0, rows.count, size)
        stacks = {str(first // size): min(size, rows.count - first) for first in firsts}
    cases = CaseTable(
        count=rows.count,
        ids=rows.ids,
        stacks=stacks,
        row_numbers=rows.row_numbers,
        chose_ids=bool(settings.id_column and rows.parts[0].table.lookup(settings.id_column)),
        public_ids=public_ids,
        repeats=rows.repeats_cases,
        unpredicted=rows.unscored,
    )
    # A column of scores may have a target's name, and must not pass for its labels.
    scores = set(rows.score_columns)
    columns = [column for column in rows.columns if column not in scores]
    return make_sheet(
        cases,
        rows.label,
        columns,
        name=rows.name,
        place=rows.place,
        settings=settings,
        messages=messages,
    )


def make_sheet(
    cases: CaseTable,
    classes: Column | None,
    columns: Sequence[Column],
    *,
    name: str,
    place: Callable[[int], str],
    settings: CaseSettings,
    messages: Messages,
) -> LabelSheet:
    """The label sheet, with its patients, and with centres if only the patient ids name them."""
    cases = with_found_patients(replace(cases, columns=columns), name, settings, messages)
    patients = None if cases.incomplete_patients else cases.patients
    columns = list(columns)
    has_centres = any(column.key in schema.CENTRE for column in columns)
    if patients and not has_centres and all("_" in cell for cell in patients.sample()):
        ids = patients.text
        columns.append(
            Column("centre", lambda: [cell.partition("_")[0] for cell in ids()], derived=True)
        )
        messages.note_on(name, "the centre is read off the patient id, up to its first underscore.")
    if classes and (negatives := _describe_negatives(classes, settings)):
        messages.note_on(name, f"every other class counts as negative: {negatives}.")
    return LabelSheet(name, place, replace(cases, columns=columns), classes)


def _describe_negatives(column: Column, settings: CaseSettings) -> str | None:
    """The classes that count as negative only because they were not chosen, with their sizes.

    There is nothing to tell if the settings list the negatives, or if there are just two classes.
    """
    chosen = settings.targets or (() if settings.negatives else settings.positives)
    if not chosen:
        return None
    cells, codes = column.in_one_spelling().codes()
    named = classes_named([*chosen, *(settings.ignore or ())], cells)
    others = [
        f"{quoted(cell)} ({size:,})"
        for cell, size in zip(cells, np.bincount(codes).tolist(), strict=True)
        if class_key(cell) not in named
    ]
    fewest_worth_telling = 1 if len(chosen) > 1 or settings.targets else 2
    if not named or len(others) < fewest_worth_telling:
        return None
    unshown = len(others) - MOST_CLASSES_SHOWN
    more = f" and {unshown:,} more" if unshown > 0 else ""
    return ", ".join(others[:MOST_CLASSES_SHOWN]) + more


def read_submission(
    files: FileSet,
    cases: CaseTable | None,
    truth: DetectionTruth | LabelSheet | None,
    settings: DetectionSettings,
    messages: Messages,
    study: Study = EACH_CASE_ONCE,
    public_phase: str | None = None,
) -> CaseScores:
    """Jobs or tables, in the order of the cases. On the platform, `public_phase` is its phase.

    `truth` lends the names of its classes and columns. Cases without it are read by public names
    alone, as the platform and `check --cases cases.json` must.
    """
    job_list = find_job_list(files, public_phase)
    if job_list and study.partial:
        raise UsageError(f"{files.name}: --partial takes tables with ids, not jobs. Leave it out.")
    if job_list:
        classes = truth.classes if truth else None
        submission = read_job_scores(
            job_list, cases, settings, messages, classes, public=bool(public_phase)
        )
    else:
        is_listed = truth is None and public_phase is None  # cases.json is the published order
        is_published = bool(cases and (is_listed or _order_is_published(cases, settings)))
        submission = _read_tables(files, cases, truth, settings, messages, study, is_published)
    warn_of_mixed_scales(submission.scores_by_stack, messages)
    return submission if messages.problems else fit_for_thresholds(submission, settings, files.name)


def _read_tables(
    files: FileSet,
    cases: CaseTable | None,
    truth: DetectionTruth | LabelSheet | None,
    settings: DetectionSettings,
    messages: Messages,
    study: Study,
    order_is_published: bool,
) -> CaseScores:
    from rarescore.inputs.joining import align
    from rarescore.inputs.rows import read_rows
    from rarescore.inputs.score_columns import KnownLabels

    labels = KnownLabels(
        classes=truth.classes if truth else None,
        columns=truth.cases.columns if truth else (),
        ids=(cases and cases.ids) or (),
        hidden=cases is not None and truth is None,
    )
    rows = read_rows(files, "scores", settings, messages, labels, study)
    submission = align(
        rows,
        cases,
        settings,
        messages,
        labels=labels,
        order_is_published=order_is_published,
        partial=study.partial,
    )
    return replace(submission, named_scales=rows.named_scales)


def _order_is_published(cases: CaseTable, settings: DetectionSettings) -> bool:
    """Whether participants know the order of the labels, from cases.json or the stacks' names."""
    is_packed = settings.labels_file is not None and settings.shuffle_seed is not None
    if stacks := list(cases.stacks or ()):
        return is_packed or stacks == sorted(stacks, key=natural)
    return is_packed and settings.submission == "file"


def read_both(
    files: FileSet, settings: DetectionSettings, messages: Messages, study: Study
) -> tuple[LabelSheet, CaseScores]:
    """Tables that hold labels and scores side by side."""
    if find_job_list(files, None):
        raise UsageError(f"{files.name}: algorithm jobs hold no labels. Give --labels.")
    from rarescore.inputs.rows import read_rows

    rows = read_rows(files, "both", settings, messages, study=study)
    if settings.id_column:
        rows.parts[0].table.require(settings.id_column, "--id-column")
    submission = CaseScores(rows.outputs, named_scales=rows.named_scales)
    submission = fit_for_thresholds(submission, settings, files.name)
    return _sheet_of_rows(rows, settings, messages), submission


def check_scores(
    files: FileSet, listed: Listed, settings: DetectionSettings, messages: Messages
) -> str:
    """Read a submission against cases.json, labels or any table of ids, and say what it holds."""
    sheet, cases = None, None
    if listed is not None and not isinstance(listed, FileSet):
        count = sum(listed.stacks.values()) if listed.stacks else len(listed.ids or ())
        cases = CaseTable(
            count, ids=listed.ids, stacks=listed.stacks, chose_ids="id_column" in listed.settings
        )
    elif listed is not None:
        with blame(LabelsError):
            sheet = read_sheet(listed, settings, Messages(), "ids")
        cases = sheet.cases
        if not (cases.ids or cases.stacks):
            raise LabelsError(f"{listed.name}: no column holds ids. Name it with --id-column.")
    submission = read_submission(files, cases, sheet, settings, messages)
    count = (cases and cases.count) or len(submission.scores)
    limit = limits.upload_of_scores(count, len(settings.outputs))
    files.require_within(limit, messages, jobs=bool(find_job_list(files, None)))
    scores = np.empty(0) if settings.outputs[0].takes_classes else submission.scores
    for warning in cautions.about_values(scores[np.isfinite(scores)]):
        messages.warn(warning)
    within = (
        f" in {counted(len(submission.scores_by_stack), 'stack')}"
        if submission.scores_by_stack
        else ""
    )
    return f"{counted(len(submission.scores), 'score')}{within}"


def labels_of_predictions(
    truth: DetectionTruth, predictions: CaseScores, settings: DetectionSettings
) -> DetectionTruth:
    """The labels with a row for each prediction, where those leave out or repeat cases."""
    if predictions.label_rows is None and not predictions.left_out:
        return truth
    part = truth if predictions.label_rows is None else truth.take(predictions.label_rows)
    cases = replace(part.cases, repeats=predictions.repeats_cases, unpredicted=predictions.left_out)
    part = replace(part, cases=cases)
    reasons = [shortfall(part, metric, fewest=1) for metric in settings.plan.metrics]
    if (cohort := settings.score_cohort) is not None and cohort not in part.cohorts:
        reasons.append(f"none is of the cohort {quoted(cohort)}")
    if reason := next(filter(None, reasons), None):
        raise SubmissionError(
            f"The cases that have a prediction cannot be scored. {capitalised(reason)}. Predict "
            "more cases."
        )
    return part


def is_stack_labels(document: Any) -> bool:
    """Whether a JSON document is meant as stack labels, valid or not."""
    return isinstance(document, dict) and any(starmap(_is_stack, document.items()))


def _is_stack(name: str, records: Any) -> bool:
    """Whether the first record is a frame's, or has a class under the name of a file."""
    first = records[0] if isinstance(records, list) and records else None
    if not isinstance(first, dict):
        return False
    return ("index" in first and "filename" in first) or ("class" in first and "." in name)


def read_stack_labels(
    document: dict[str, Any], name: str, settings: DetectionSettings, messages: Messages
) -> LabelSheet:
    """The labels, stack by stack. `index` gives a frame's position; list order does not."""
    records = [
        record
        for stack, listed in document.items()
        for record in _in_frame_order(listed, f"{name}, stack {quoted(stack)}")
    ]
    stacks = {stack: len(listed) for stack, listed in document.items()}
    starts = [0, *accumulate(stacks.values())]

    def place(row: int) -> str:
        stack = bisect_right(starts, row) - 1
        return f"{name}, stack {quoted(list(stacks)[stack])}, index {row - starts[stack]}"

    def cells(key: str) -> list[str]:
        try:  # much faster, where every frame has text under this key
            return list(map(str.strip, map(itemgetter(key), records)))
        except (KeyError, TypeError):
            return [as_text(record.get(key)).strip() for record in records]

    def stack_names() -> list[str]:
        return [stack for stack, size in stacks.items() for _ in range(size)]

    keys = set().union(*records)
    classes = None
    # Each target may have a key of its own in place of the class.
    if "class" in keys or settings.needs_label_column:
        classes = Column("class", partial(cells, "class"))
    columns = [classes] if classes else []
    columns += [Column(key, partial(cells, key)) for key in sorted(keys - {"class"})]
    columns = with_packed_targets_renamed(columns, settings)
    columns.append(Column("stack", stack_names, derived=True))
    cases = CaseTable(
        len(records), ids=cells("filename") if "filename" in keys else None, stacks=stacks
    )
    return make_sheet(
        cases, classes, columns, name=name, place=place, settings=settings, messages=messages
    )


def _in_frame_order(records: Any, place: str) -> list[dict[str, Any]]:
    """The records of one stack, sorted by `index`, which must count from 0 with no gap."""
    public = "A stack in the hidden labels is empty, or its frames are numbered wrongly."
    if not isinstance(records, list) or set(map(type, records)) != {dict}:
        raise LabelsError(
            f"{place}: this is not a list of frames. List one object per frame, with filename, "
            "index and class.",
            public=public,
        )
    given = list(map(dict.get, records, repeat("index")))
    if given == list(range(len(given))) and set(map(type, given)) == {int}:
        return records
    slots: list[Any] = [None] * len(records)
    for number, record in enumerate(records, 1):
        index = record.get("index")
        if type(index) is not int or not 0 <= index < len(slots) or slots[index] is not None:
            raise LabelsError(
                f"{place}, entry {number}: the index is {quoted(index)}. Number the stack's "
                f"frames 0 to {len(slots) - 1}, each once, with no gap.",
                public=public,
            )
        slots[index] = record
    return slots


def warn_of_mixed_scales(stacks: Mapping[str, Floats], messages: Messages) -> None:
    """Warn of the stacks on the less common scale. Only the local note names them."""
    # A job that wrote one number has no scale of its own.
    stacks = {name: scores for name, scores in stacks.items() if len(scores) > 1}
    probabilities = [name for name, s in stacks.items() if s.min() >= 0 and s.max() <= 1]
    logits = [name for name, s in stacks.items() if s.min() < -0.5 or s.max() > 2]
    odd = logits
    if len(logits) > len(probabilities):
        odd = [name for name in probabilities if len(stacks[name]) >= FEWEST_TO_BE_PROBABILITIES]
    if odd:
        messages.warn_publicly(
            f"The scale of the scores differs in {len(odd):,} of {len(stacks):,} stacks: some lie "
            "within 0 to 1 and others look like logits. Scores are pooled as they are, so write "
            "all stacks on one scale."
        )
        messages.note(f"On another scale: {first_few(odd)}.")
