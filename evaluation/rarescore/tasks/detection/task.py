"""The detection task as `rarescore.tasks` sees it: files in, results out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from rarescore.arrays import Floats
from rarescore.cases.job_outputs import read_job_scores
from rarescore.display import counted, first_few
from rarescore.errors import InputError, LabelsError, UsageError
from rarescore.files.sources import FileSet
from rarescore.grand_challenge.cases import CaseList
from rarescore.grand_challenge.ground_truth import find_document
from rarescore.grand_challenge.jobs import find_job_list
from rarescore.remarks import Remarks
from rarescore.resamples import PairedDraws
from rarescore.tasks.detection import cautions
from rarescore.tasks.detection.inputs.labels import is_stack_labels, read_stack_labels
from rarescore.tasks.detection.metrics.bootstrap import require_patients
from rarescore.tasks.detection.model import Cases, Submission, Truth
from rarescore.tasks.detection.result import DetectionResult
from rarescore.tasks.detection.scoring import score_checked
from rarescore.tasks.detection.settings import DetectionSettings

if TYPE_CHECKING:
    from rarescore.cases.rows import Holds, Rows

settings_type = DetectionSettings


def read_rows(
    files: FileSet, holds: "Holds", settings: DetectionSettings, remarks: Remarks
) -> "Rows":
    """Tables. Their readers, like all that an algorithm phase does not use, load on demand."""
    from rarescore.cases import rows as tabular

    return tabular.read_rows(files, holds, settings, remarks)


def claims(files: FileSet) -> bool:
    """Whether the files hold stack labels. Tables that no other task claims come here too."""
    return any(is_stack_labels(source.json) for source in files.data())


def usual_phase(truth: Truth) -> str:
    """Stack labels are for algorithm jobs, and a table of labels for an uploaded file."""
    return "algorithm" if truth.cases.stacks else "file"


def describe(truth: Truth) -> str:
    """The labels in a few words, for the organiser."""
    positives, stacks = int(truth.positive.sum()), truth.cases.stacks
    negatives = counted(truth.cases.count - positives, "negative")
    within = f" in {counted(len(stacks), 'stack')}" if stacks else ""
    return f"{counted(positives, 'positive')} and {negatives}{within}"


def read_truth(files: FileSet, settings: DetectionSettings, remarks: Remarks) -> Truth:
    """Stack labels if there are any, and otherwise tables."""
    if source := find_document(files, is_stack_labels):
        truth = read_stack_labels(source.json, source.name, settings, remarks)
    else:
        truth = read_rows(files, "labels", settings, remarks).truth(settings, remarks)
        if settings.submission == "algorithm":
            message = "An algorithm phase needs labels per stack, as `rarescore pack` writes them."
            raise LabelsError(f"{files.name}: {message}", public=message)
    if settings.resample == "patient":
        require_patients(truth)
    return truth


def read_submission(
    files: FileSet, truth: Truth, settings: DetectionSettings, remarks: Remarks
) -> Submission:
    """Jobs or tables, in the order of the labels."""
    return _read(files, truth.cases, truth, settings, remarks)


def _read(
    files: FileSet,
    cases: Cases | None,
    truth: Truth | None,
    settings: DetectionSettings,
    remarks: Remarks,
) -> Submission:
    if job_list := find_job_list(files, settings.submission):
        if cases is not None and not cases.stacks:
            raise LabelsError(
                f"{files.name}: these are algorithm jobs, but the labels do not say which frame "
                "of which stack each case is. Give the ground truth that `rarescore pack` wrote."
            )
        submission = read_job_scores(job_list, cases.stacks if cases else None, settings, remarks)
    else:
        from rarescore.cases.joining import align

        rows = read_rows(files, "scores", settings, remarks)
        submission = align(rows, cases, truth.columns if truth else (), settings, remarks)
    for warning in cautions.about_scales(submission.parts):
        remarks.warn(warning)
        remarks.note(f"On another scale: {first_few(cautions.off_scale(submission.parts))}.")
    return submission


def read_both(
    files: FileSet, settings: DetectionSettings, remarks: Remarks
) -> tuple[Truth, Submission]:
    """Tables that hold labels and scores side by side."""
    if find_job_list(files, None):
        raise UsageError(f"{files.name}: algorithm jobs hold no labels. Give --labels.")
    rows = read_rows(files, "both", settings, remarks)
    if settings.id_column:
        rows.parts[0].table.require(settings.id_column, "--id-column")
    return rows.truth(settings, remarks), Submission(rows.scores)


def score(
    truth: Truth, submission: Submission, settings: DetectionSettings, remarks: Remarks
) -> DetectionResult:
    """The result that the leaderboard gets."""
    return score_checked(truth, submission.scores, settings, remarks.warnings)


def explain(
    result: DetectionResult, truth: Truth, submission: Submission, by: str | None, remarks: Remarks
) -> DetectionResult:
    """Add what is safe only locally: a participant's own columns could probe hidden labels."""
    from rarescore.tasks.detection import groups

    columns = [*truth.columns, *submission.columns]
    pooling = groups.about_folds(truth, submission.scores, columns, result.settings)
    result = replace(result, warnings=(*result.warnings, *pooling))
    if by is None:
        return result
    return groups.with_groups(result, truth, submission.scores, columns, by)


def leaderboard_draws(
    truth: Truth, submission: Submission, result: DetectionResult
) -> dict[str, Floats]:
    """The three metrics in each of the leaderboard's draws."""
    from rarescore.tasks.detection import paired

    return paired.leaderboard_draws(truth, submission.scores, result.settings)


def paired_draws(
    truth: Truth,
    submissions: Sequence[Submission],
    results: Sequence[DetectionResult],
    settings: DetectionSettings,
) -> PairedDraws:
    """Draws of both classes."""
    from rarescore.tasks.detection import paired

    return paired.paired_draws(truth, [each.scores for each in submissions], settings)


def read_cases(listed: CaseList | FileSet, settings: DetectionSettings, remarks: Remarks) -> Cases:
    """What a submission must cover, from cases.json, stack labels or any table of ids."""
    if isinstance(listed, CaseList):
        count = sum(listed.stacks.values()) if listed.stacks else len(listed.ids or ())
        return Cases(count, listed.ids, listed.stacks)
    if source := find_document(listed, is_stack_labels):
        return read_stack_labels(source.json, source.name, settings, remarks).cases
    if settings.public_id_column:
        cases = read_truth(listed, settings, remarks).cases
    else:
        rows = read_rows(listed, "ids", settings, remarks)
        cases = Cases(rows.count, rows.ids, chose_ids=rows.chose_ids(settings))
    if cases.ids is None:
        raise InputError(f"{listed.name}: no column holds ids. Name it with --id-column.")
    return cases


def check(
    files: FileSet, cases: Cases | None, settings: DetectionSettings, remarks: Remarks
) -> str:
    """Read a submission without labels, and say what it holds."""
    submission = _read(files, cases, None, settings, remarks)
    for warning in cautions.about_values(submission.scores[np.isfinite(submission.scores)]):
        remarks.warn(warning)
    within = f" in {counted(len(submission.parts), 'stack')}" if submission.parts else ""
    return f"{counted(len(submission.scores), 'score')}{within}"
