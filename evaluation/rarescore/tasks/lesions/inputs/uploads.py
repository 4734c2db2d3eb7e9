"""A submission that is a file, folder or archive, and not the jobs of an algorithm."""

from dataclasses import replace
from functools import partial

from rarescore.files.columns import Table
from rarescore.files.reader import read_tables
from rarescore.files.sources import FileSet, Source
from rarescore.inputs.ids import without_extension
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.inputs import documents, images, tables
from rarescore.tasks.lesions.inputs.checks import refuse_too_many
from rarescore.tasks.lesions.inputs.maps import MapFile, read_maps
from rarescore.tasks.lesions.inputs.marks import (
    is_of_case_scores,
    read_case_scores,
    read_marks,
)
from rarescore.tasks.lesions.inputs.roster import UNKNOWN, Roster
from rarescore.tasks.lesions.model import Form, LesionPredictions, LesionTruth, Marks, joined_marks
from rarescore.tasks.lesions.settings import LesionSettings


def read_upload(
    files: FileSet, truth: LesionTruth, roster: Roster, settings: LesionSettings, messages: Messages
) -> LesionPredictions:
    """Tables of marks, a platform object for each case, or a map for each case."""
    if truth.shape == "maps":
        return _read_maps(files.within_zip(), roster, settings, messages)
    if files.sources and not images.without_images(files).sources:
        raise InputError(
            f"{files.name}: these are images, but the lesions are {truth.shape}. Give a table of "
            f"{truth.shape}."
        )
    of_objects, all_tables = [], []
    read = partial(_read_file, form=truth.form, roster=roster, settings=settings, messages=messages)
    for content in images.without_images(files).read_each(read, messages):
        if isinstance(content, Table):
            all_tables.append(content)
        else:
            of_objects.append(content)
    of_marks = [table for table in all_tables if not is_of_case_scores(table, settings)]
    if not of_marks and not of_objects:
        of_marks = all_tables  # reading them as marks says which column is missing
    if not of_marks and len(of_objects) < sum(not case.left_out for case in roster.cases):
        messages.warn("Some cases have no file, and so count as having no mark.")
    of_tables = [read_marks(table, truth.form, roster, settings, messages) for table in of_marks]
    parts = of_objects + of_tables
    _require_one_part_each(parts, files.name)
    marks = joined_marks(parts, truth.shape, truth.axes)
    refuse_too_many(len(marks.case), files.name)
    return LesionPredictions(
        marks, case_scores=read_case_scores(all_tables, roster, settings, messages)
    )


def _read_file(
    source: Source, form: Form, roster: Roster, settings: LesionSettings, messages: Messages
) -> list[Marks | Table]:
    """The marks of a platform object, whose file is named after its case, or else the tables."""
    if documents.shape_of(source.json) is None:
        return [*read_tables(source, tables.WORDS, messages, settings.sheet)]
    (case,) = roster.numbers([without_extension(source.path.name)], source.name, messages)
    marks = documents.read_document(source.json, source.name, case, form, settings, messages)
    return [joined_marks([] if case == UNKNOWN else [marks], form.shape, form.axes)]


def _require_one_part_each(parts: list[Marks], name: str) -> None:
    """Two files with marks in one case are likelier two submissions than halves of one."""
    cases = [set(part.case.tolist()) for part in parts]
    if sum(map(len, cases)) > len(set().union(*cases)):
        raise InputError(
            f"{name}: more than one file or sheet has marks in the same case. Give one submission, "
            "with each case in one file."
        )


def _read_maps(
    files: FileSet, roster: Roster, settings: LesionSettings, messages: Messages
) -> LesionPredictions:
    named = images.find_masks_or_maps(files, images.MAP_ENDING)
    if not named:
        raise InputError(
            f"{files.name}: there is no detection map in it. Give a folder or zip with an image "
            f"for each case, such as ID.mha or ID{images.MAP_ENDING}.nii.gz."
        )
    numbers = roster.numbers([name for name, _ in named], files.name, messages)
    roster.require_all(numbers, files.name, "map", messages)
    beside = images.tables_beside(files, settings.sheet, messages)
    if images.holds_masks_and_maps(files):  # any other table there is part of the labels
        beside = [table for table in beside if is_of_case_scores(table, settings)]
    case_scores = read_case_scores(beside, roster, settings, messages)
    if case_scores is None and settings.case_metrics and (beside or images.passed_over(files)):
        messages.warn(
            "No scores for the cases were read from the files beside the maps, so each case has "
            "its highest mark's. Give the cases' own scores in a CSV file with id,score."
        )
    maps = [
        MapFile(case, source, source.name)
        for case, (_, source) in zip(numbers.tolist(), named, strict=True)
        if case != UNKNOWN
    ]
    return replace(read_maps(maps, roster.cases, messages), case_scores=case_scores)
