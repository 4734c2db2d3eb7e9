"""What `check` holds a submission against: whole labels, a list of ids, or nothing."""

from rarescore.challenge.task import Listed
from rarescore.files.sources import FileSet
from rarescore.grand_challenge.ground_truth import CaseList
from rarescore.grand_challenge.jobs import find_job_list
from rarescore.messages import LabelsError, Messages, blame
from rarescore.tasks.lesions.inputs import documents, images, jobs, recognition, sheets, tables
from rarescore.tasks.lesions.inputs.labels import read_labels
from rarescore.tasks.lesions.model import CaseRecord, Form, LesionTruth
from rarescore.tasks.lesions.settings import LesionSettings


def truth_for_check(submission: FileSet, listed: Listed, settings: LesionSettings) -> LesionTruth:
    """The labels that `--cases` gave, or else its cases without lesions, in the marks' own form."""
    with blame(LabelsError):
        if isinstance(listed, FileSet) and _are_whole_labels(listed):
            return read_labels(listed, settings, Messages())
        cases = [CaseRecord(id=name) for name in _listed_ids(listed, settings)]
    form = _apparent_form(submission, settings)
    return LesionTruth.of("The list of cases", form.shape, settings.axes or form.axes, cases)


def _is_list_of_scans(files: FileSet) -> bool:
    return files.single and "seriesuids.csv" in sheets.luna16_files(files)


def _are_whole_labels(files: FileSet) -> bool:
    if _is_list_of_scans(files):
        return False
    table = recognition.first_table(files)
    return recognition.are_lesion_files(files) or table is None or bool(tables.shape_of(table))


def _listed_ids(listed: Listed, settings: LesionSettings) -> list[str]:
    if listed is None:
        return []
    if isinstance(listed, CaseList):
        return listed.ids or []
    if _is_list_of_scans(listed):
        return sheets.listed_scans(listed.sources[0])
    table = sheets.only_table(listed.data(), settings, Messages())
    if len(table.columns) == 1:
        return table.columns[0].codes().values
    return tables.id_column(table, settings, Messages()).codes().values


def _apparent_form(submission: FileSet, settings: LesionSettings) -> Form:
    """The shape of the settings, or else the marks' own. Only a table shows a third axis."""
    if job_list := find_job_list(submission, None):
        return Form(settings.shape or jobs.apparent_shape(job_list, settings), axes=2)
    if images.images_are_the_data(submission):
        return Form(settings.shape or "maps", axes=2)
    table = recognition.first_table(submission)
    if table is not None and (shape := tables.shape_of(table)):
        return Form(settings.shape or shape, axes=3 if table.find(tables.POINT["z"]) else 2)
    return Form(settings.shape or documents.shape_of(submission.data()[0].json) or "points", axes=2)
