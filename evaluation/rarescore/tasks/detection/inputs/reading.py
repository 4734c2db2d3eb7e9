"""Files to label sheets and submissions."""

from typing import TYPE_CHECKING

import numpy as np

from rarescore.cases.job_outputs import read_job_scores
from rarescore.cases.model import Cases, Sheet, Submission
from rarescore.display import counted, first_few
from rarescore.errors import InputError, LabelsError, UsageError, blame
from rarescore.files.sources import FileSet
from rarescore.grand_challenge.cases import CaseList
from rarescore.grand_challenge.ground_truth import find_document
from rarescore.grand_challenge.jobs import find_job_list
from rarescore.remarks import Remarks
from rarescore.tasks.detection import cautions
from rarescore.tasks.detection.inputs.stacks import is_stack_labels, read_stack_labels
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.settings import DetectionSettings

if TYPE_CHECKING:
    from rarescore.cases.rows import Holds, Rows


def read_rows(
    files: FileSet, holds: "Holds", settings: DetectionSettings, remarks: Remarks
) -> "Rows":
    """Tables. Their readers, like all that an algorithm phase does not use, load on demand."""
    from rarescore.cases import rows as tabular

    return tabular.read_rows(files, holds, settings, remarks)


def read_sheet(files: FileSet, settings: DetectionSettings, remarks: Remarks) -> Sheet:
    """Stack labels if there are any, and otherwise tables."""
    if source := find_document(files, is_stack_labels):
        return read_stack_labels(source.json, source.name, settings, remarks)
    sheet = read_rows(files, "labels", settings, remarks).sheet(settings, remarks)
    if settings.submission == "algorithm":
        message = "An algorithm phase needs labels per stack, as `rarescore pack` writes them."
        raise LabelsError(f"{files.name}: {message}", public=message)
    return sheet


def read_submission(
    files: FileSet,
    cases: Cases | None,
    truth: Truth | None,
    settings: DetectionSettings,
    remarks: Remarks,
) -> Submission:
    """Jobs or tables, in the order of the cases."""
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
) -> tuple[Sheet, Submission]:
    """Tables that hold labels and scores side by side."""
    if find_job_list(files, None):
        raise UsageError(f"{files.name}: algorithm jobs hold no labels. Give --labels.")
    rows = read_rows(files, "both", settings, remarks)
    if settings.id_column:
        rows.parts[0].table.require(settings.id_column, "--id-column")
    return rows.sheet(settings, remarks), Submission({settings.outputs[0]: rows.scores})


def read_cases(listed: CaseList | FileSet, settings: DetectionSettings, remarks: Remarks) -> Cases:
    """What a submission must cover, from cases.json, stack labels or any table of ids."""
    if isinstance(listed, CaseList):
        count = sum(listed.stacks.values()) if listed.stacks else len(listed.ids or ())
        return Cases(count, listed.ids, listed.stacks)
    if source := find_document(listed, is_stack_labels):
        return read_stack_labels(source.json, source.name, settings, remarks).cases
    if settings.public_id_column:
        cases = read_sheet(listed, settings, remarks).cases
    else:
        rows = read_rows(listed, "ids", settings, remarks)
        cases = Cases(rows.count, rows.ids, chose_ids=rows.chose_ids(settings))
    if cases.ids is None:
        raise InputError(f"{listed.name}: no column holds ids. Name it with --id-column.")
    return cases


def check(
    files: FileSet, listed: CaseList | FileSet | None, settings: DetectionSettings, remarks: Remarks
) -> str:
    """Read a submission without labels, and say what it holds."""
    with blame(LabelsError):
        cases = None if listed is None else read_cases(listed, settings, Remarks())
    submission = read_submission(files, cases, None, settings, remarks)
    for warning in cautions.about_values(submission.scores[np.isfinite(submission.scores)]):
        remarks.warn(warning)
    within = f" in {counted(len(submission.parts), 'stack')}" if submission.parts else ""
    return f"{counted(len(submission.scores), 'score')}{within}"
