"""A whole submission: an uploaded file, folder or archive, or an algorithm's job for each case."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

import numpy as np

from rarescore.files.columns import Table
from rarescore.files.reader import read_tables
from rarescore.files.sources import FileSet, Source
from rarescore.files.text import first_characters
from rarescore.grand_challenge.jobs import Job, SocketValue, find_job_list, read_jobs
from rarescore.inputs.ids import without_extension
from rarescore.inputs.jobs import match_jobs
from rarescore.inputs.outputs import invalid, wanted
from rarescore.messages import InputError, LabelsError, Messages, UsageError
from rarescore.tasks.lesions.inputs import images, tables, units
from rarescore.tasks.lesions.inputs.centres import refuse_centres
from rarescore.tasks.lesions.inputs.detectors.finding import find_boxes
from rarescore.tasks.lesions.inputs.detectors.marks import as_marks
from rarescore.tasks.lesions.inputs.maps import read_uploaded_maps
from rarescore.tasks.lesions.inputs.marks import (
    is_of_case_scores,
    read_case_score,
    read_case_scores,
    read_marks,
    refuse_too_many,
)
from rarescore.tasks.lesions.inputs.objects import read_document, shape_of_document
from rarescore.tasks.lesions.inputs.roster import UNKNOWN, Roster
from rarescore.tasks.lesions.inputs.voxels import MapFile, read_maps
from rarescore.tasks.lesions.model import (
    CaseRecord,
    LesionPredictions,
    LesionTruth,
    Marks,
    Shape,
    joined_marks,
)
from rarescore.tasks.lesions.settings import LesionSettings

MARKS_SOCKET, CASE_SCORE_SOCKET = "marks", "case-score"
"""What the outputs are called where the settings do not name them."""


def read_submission(
    files: FileSet, truth: LesionTruth, roster: Roster, settings: LesionSettings, messages: Messages
) -> LesionPredictions:
    """Jobs or an upload. The platform keeps to the settings' `submission`, if they have one."""
    public = roster.public
    if job_list := find_job_list(files, settings.submission if public else None):
        if roster.partial:
            raise UsageError("--partial does not apply to an algorithm's jobs. Leave it out.")
        submission = read_job_marks(files, job_list, truth, settings, messages, public=public)
        roster.named.update(range(len(truth.records)))
    else:
        submission = read_upload(files, truth, roster, settings, messages)
    output = settings.case_output
    if submission.case_scores is None and invalid(submission.marks.score, output).any():
        raise InputError(
            f"{files.name}: a case gets the score of its highest mark, and the metrics need "
            f"that to be {wanted(output)}. Write each mark's score as such."
        )
    if submission.case_scores is None and settings.case_metrics:
        messages.note("No scores were given for the cases, so each has its highest mark's.")
    return submission


# A file, folder or archive


def read_upload(
    files: FileSet, truth: LesionTruth, roster: Roster, settings: LesionSettings, messages: Messages
) -> LesionPredictions:
    """Tables of marks, a detector's own files, or for each case a platform object or a map."""
    if truth.shape == "maps":
        return read_uploaded_maps(files.within_zip(), roster, settings, messages)
    if files.sources and not images.without_images(files).sources:
        raise InputError(
            f"{files.name}: these are images, but the lesions are {truth.shape}. Give a table of "
            f"{truth.shape}."
        )
    if (boxes := find_boxes(files, messages, are_marks=True)) is None:
        marks, all_tables = _read_files(files, truth, roster, settings, messages)
    elif truth.shape != "boxes" and len(boxes.image):
        raise InputError(
            f"{files.name}: these are {boxes.format} boxes, but the lesions are {truth.shape}. "
            f"Give a table of {truth.shape}."
        )
    else:
        own = [as_marks(boxes, truth, roster, settings, messages)] if truth.shape == "boxes" else []
        marks = joined_marks(own, truth.shape, truth.axes)
        all_tables = images.tables_beside(files.within_zip(), settings.sheet, messages)
    if truth.shape == "boxes" and not roster.public:
        may_be = any(map(tables.may_be_centres, all_tables))
        refuse_centres(marks, truth, files.name, marks_may_be=may_be)
    return LesionPredictions(
        marks, case_scores=read_case_scores(all_tables, roster, settings, messages)
    )


def _read_files(
    files: FileSet, truth: LesionTruth, roster: Roster, settings: LesionSettings, messages: Messages
) -> tuple[Marks, list[Table]]:
    """The marks in tables and platform objects, and all the tables."""
    of_objects, all_tables = [], []
    read = partial(_read_file, truth=truth, roster=roster, settings=settings, messages=messages)
    for content in images.without_images(files).read_each(read, messages):
        if isinstance(content, Table):
            all_tables.append(content)
        else:
            of_objects.append(content)
    of_marks = [table for table in all_tables if not is_of_case_scores(table, settings)]
    if not of_marks and not of_objects:
        of_marks = all_tables  # reading them as marks says which column is missing
    parts = of_objects + [
        read_marks(table, truth, roster, settings, messages) for table in of_marks
    ]
    has_a_file_each = len(of_marks) != 1 or bool(of_objects)
    if has_a_file_each and all(roster.has(table.part) for table in of_marks) and truth.records:
        roster.require_all(np.flatnonzero(roster.is_named), files.name, "file of marks", messages)
    _require_one_part_each(parts, files.name)
    marks = joined_marks(parts, truth.shape, truth.axes)
    refuse_too_many(len(marks.case), files.name)
    return _in_unit_of_labels(marks, truth, settings, files.name), all_tables


def _read_file(
    source: Source, truth: LesionTruth, roster: Roster, settings: LesionSettings, messages: Messages
) -> list[Marks | Table]:
    """The marks of a platform object, or else the tables. A file may be named after its case."""
    name, form, case_name = source.name, truth.form, without_extension(source.path.name)
    is_of_a_case = bool(truth.records) and roster.has(case_name)
    if is_of_a_case and _is_a_header_alone(source):
        roster.numbers([case_name], name, messages)
        return [joined_marks([], form.shape, form.axes)]
    if shape_of_document(source.json) is None:
        found = read_tables(source, tables.SCHEMA.words, messages, settings.sheet)
        found = list(map(tables.with_bbox_split, found))
        return [tables.with_ids(table, case_name) if is_of_a_case else table for table in found]
    (case,) = roster.numbers([case_name], name, messages)
    marks = read_document(source.json, name, case, form, settings, messages, truth.schemes)
    return [joined_marks([] if case == UNKNOWN else [marks], form.shape, form.axes)]


def _is_a_header_alone(source: Source) -> bool:
    is_text = source.path.suffix.lower() in (".csv", ".tsv")
    start = first_characters(source.read()).rstrip() if is_text else ""
    return bool(re.fullmatch(r"[^\r\n]+", start)) and not re.search(r"\b\d", start)


def _in_unit_of_labels(
    marks: Marks, truth: LesionTruth, settings: LesionSettings, name: str
) -> Marks:
    unit = units.unit_of(truth, settings)
    if truth.shape != "boxes" or unit == "mm" or not truth.records:
        return marks
    sizes = [case.size or units.size_of_all(settings) for case in truth.records]
    are_shares = units.are_shares(marks.place)
    place = units.as_in_labels(marks.place, marks.case, sizes, unit, lambda _: name, are_shares)
    return marks._replace(place=place)


def _require_one_part_each(parts: list[Marks], name: str) -> None:
    """Two files with marks in one case are likelier two submissions than halves of one."""
    cases = [set(part.case.tolist()) for part in parts]
    if sum(map(len, cases)) > len(set().union(*cases)):
        raise InputError(
            f"{name}: more than one file or sheet has marks in the same case. Give one submission, "
            "with each case in one file."
        )


# An algorithm's jobs


def read_job_marks(
    files: FileSet,
    job_list: Source,
    truth: LesionTruth,
    settings: LesionSettings,
    messages: Messages,
    *,
    public: bool,
) -> LesionPredictions:
    """Every job's marks and case score. Without labels, each job's image is a case."""
    if not (jobs := read_jobs(job_list)):
        raise InputError(f"{job_list.name}: the list of jobs is empty. Run the algorithm first.")
    cases, scored_jobs = _cases_of_jobs(jobs, truth, job_list, settings, messages)
    images_in = _images_by_folder(files)
    marks: list[Marks] = []
    maps: list[MapFile] = []
    case_scores, mark_count = np.zeros(len(cases)), 0
    for case, job in scored_jobs:
        try:
            if truth.shape == "maps":
                folder = job_list.path.parent / job.output_path(_marks_slug(job, settings))
                maps.append(MapFile(case, _only_map(job, images_in[folder]), job.title))
            else:
                document = _output(job, _marks_slug(job, settings), job_list, public=public)
                own = read_document(
                    document, job.title, case, truth.form, settings, messages, truth.schemes
                )
                mark_count += len(own.case)
                refuse_too_many(mark_count, job.title)
                marks.append(own)
            if settings.jobs_give_case_scores:
                document = _output(job, _case_score_slug(job, settings), job_list, public=public)
                case_scores[case] = read_case_score(document, job.title, settings)
        except InputError as error:
            messages.problem(error)
    if truth.shape == "maps":
        submission = read_maps(maps, cases, messages)
    else:
        joined = joined_marks(marks, truth.shape, truth.axes)
        submission = LesionPredictions(_in_unit_of_labels(joined, truth, settings, job_list.name))
    return replace(submission, case_scores=case_scores if settings.jobs_give_case_scores else None)


def _cases_of_jobs(
    jobs: Sequence[Job],
    truth: LesionTruth,
    job_list: Source,
    settings: LesionSettings,
    messages: Messages,
) -> tuple[Sequence[CaseRecord], list[tuple[int, Job]]]:
    """All cases, and the number of each one that is scored with its job."""
    image_names = [_case_name(job, settings) for job in jobs]
    if not truth.records:
        truth = truth.with_records([CaseRecord(id=name) for name in dict.fromkeys(image_names)])
    cases = truth.records
    case_ids = match_jobs(jobs, image_names, truth.cases, job_list.name, messages)
    number_of = {case.id: number for number, case in enumerate(cases) if not case.left_out}
    pairs = zip(case_ids, jobs, strict=True)
    return cases, [(number_of[case_id], job) for case_id, job in pairs if case_id in number_of]


def _images_by_folder(files: FileSet) -> dict[PurePosixPath, list[Source]]:
    found = defaultdict(list)
    for source in filter(images.image_suffix, files.sources):
        found[source.path.parent].append(source)
    return found


def apparent_shape(job_list: Source, settings: LesionSettings) -> Shape:
    """What the first job's marks look like, where no labels say what they should be."""
    for job in read_jobs(job_list)[:1]:
        if any(output.image for output in job.outputs):
            return "maps"
        document = _output(job, _marks_slug(job, settings), job_list, public=False)
        return shape_of_document(document) or "points"
    return "points"


def _case_name(job: Job, settings: LesionSettings) -> str:
    """The name of the job's image, without `image_ending`."""
    slugs = list(_paths_by_slug([each for each in job.inputs if each.image]))
    name = job.image_name(settings.input_socket or _only(slugs, job, "input_socket"))
    bare, ending = without_extension(name), settings.image_ending
    return bare.removesuffix(ending) if ending and bare.endswith(ending) else name


def _marks_slug(job: Job, settings: LesionSettings) -> str:
    if slug := _slug_at(job, settings.output_path) or settings.output_socket:
        return slug
    others = [
        slug for slug in _paths_by_slug(job.outputs) if slug != _case_score_slug(job, settings)
    ]
    # A job without an output is the submission's fault, which reading any socket then reports.
    return _only(others or [MARKS_SOCKET], job, "output_socket")


def _case_score_slug(job: Job, settings: LesionSettings) -> str:
    return (
        _slug_at(job, settings.case_score_path) or settings.case_score_socket or CASE_SCORE_SOCKET
    )


def _slug_at(job: Job, path: str | None) -> str | None:
    """The socket of the output with this path, if there is one."""
    return next((slug for slug, own in _paths_by_slug(job.outputs).items() if own == path), None)


def _paths_by_slug(values: Sequence[SocketValue]) -> dict[str, str]:
    sockets = filter(None, (value.described for value in values))
    return {socket.slug: socket.relative_path for socket in sockets}


def _only(slugs: Sequence[str], job: Job, setting: str) -> str:
    if len(slugs) != 1:
        message = (
            f"{job.title}: {len(slugs)} sockets could be meant. Set {setting} in challenge.toml."
        )
        raise LabelsError(message, public=message)
    return slugs[0]


def _output(job: Job, slug: str, job_list: Source, *, public: bool) -> object:
    if not public and job.only_links(slug, job_list):
        raise InputError(
            f"{job.title}: the list of jobs holds only a link to the output, as the platform "
            "gives it. Download the outputs with `rarescore collect`, and give that folder."
        )
    return job.output(slug, job_list)


def _only_map(job: Job, found: Sequence[Source]) -> Source:
    if len(found) != 1:
        raise InputError(
            f"{job.title}: there is {'more than one' if found else 'no'} detection map in the "
            "output's folder. Write one .mha file there, also where you find no lesion.",
            remedy="If you downloaded the list of jobs, get the maps with `rarescore collect`.",
        )
    return found[0]
