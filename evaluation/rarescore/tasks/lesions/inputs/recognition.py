"""What files hold, where no setting says so: this task's data, whole labels or a list of cases.

The less that is settled, the more evidence a test asks for:

- With no task named, `are_lesion_files` wants telling names or columns.
- With a flag such as `--preset luna16`, `LesionTask.resemblance` takes all but a table of cases.
- Once the task is settled, `images.images_are_the_data` takes any images for masks or maps, unless
  a sheet of lesions lies beside them.
"""

from typing import Self

from pydantic import Field, PositiveInt, ValidationError

from rarescore.challenge.task import Listed
from rarescore.files.columns import Column, Table
from rarescore.files.reader import read_tables
from rarescore.files.sources import FileSet
from rarescore.files.stored import Checked
from rarescore.grand_challenge.case_list import CaseList
from rarescore.grand_challenge.jobs import find_job_list
from rarescore.inputs import schema
from rarescore.inputs.classes import all_class_words
from rarescore.messages import InputError, LabelsError, Messages, blame
from rarescore.tasks.lesions.classes import with_chosen_classes
from rarescore.tasks.lesions.inputs import images, sheets, tables
from rarescore.tasks.lesions.inputs.detectors.finding import find_boxes, holds_boxes
from rarescore.tasks.lesions.inputs.labels import is_annotations, read_labels
from rarescore.tasks.lesions.inputs.objects import shape_of_document
from rarescore.tasks.lesions.inputs.predictions import apparent_shape
from rarescore.tasks.lesions.inputs.sheets import luna16_files
from rarescore.tasks.lesions.inputs.stored import is_stored
from rarescore.tasks.lesions.model import CaseRecord, ClassScheme, Form, LesionTruth
from rarescore.tasks.lesions.settings import LesionSettings

_OF_A_CASE = {"", *tables.ID, *schema.PATIENT, *schema.CENTRE}
_OF_A_SHEET = {*_OF_A_CASE, *tables.OF_A_LESION, *tables.CASE_SCORE, *schema.SCORE}


def are_lesion_files(files: FileSet) -> bool:
    """Whether the files are masks, maps, lesions or marks, by their names or columns."""
    try:
        if (
            "seriesuids.csv" in luna16_files(files)
            or look_like_masks_or_maps(files)
            or holds_boxes(files)
        ):
            return True
        document = images.without_images(files).data()[0].json
    except InputError:
        return False  # whichever task reads the files will say what is wrong with them
    if is_stored(document) or is_annotations(document) or shape_of_document(document) == "boxes":
        return True
    return (table := first_table(files)) is not None and _is_lesion_table(table)


def look_like_masks_or_maps(files: FileSet) -> bool:
    """Whether there are images named as such, or volumes with nothing else that could be labels."""
    found = [source for source in files.sources if images.image_suffix(source)]
    if any(images.image_stem(source).lower().endswith(images.ENDINGS) for source in found):
        return True
    if not any(images.image_suffix(source) in images.VOLUME_SUFFIXES for source in found):
        return False
    in_class_folders = len({source.path.parent for source in found}) > 1
    if in_class_folders or any(source.path.suffix.lower() == ".json" for source in files.sources):
        return False
    try:
        beside = images.tables_beside(files, None, Messages())
    except InputError:
        return False
    return all(column.key in _OF_A_CASE for table in beside for column in table.columns)


def first_table(files: FileSet) -> Table | None:
    """The top of the first table among the files, if one can be read."""
    try:
        source = images.without_images(files).data()[0]
        first = next(iter(source.json.values()), None) if isinstance(source.json, dict) else None
        if isinstance(first, list) and first and isinstance(first[0], dict):
            return None  # stacks or videos, which can be large and are no sheet
        return read_tables(source, tables.SCHEMA.words, Messages(), peek=True)[0]
    except InputError:
        return None


def _is_lesion_table(table: Table) -> bool:
    """Whether a table has coordinates, and no column that seems to hold its cases' labels."""
    shape = tables.shape_of(table)
    others = [column for column in table.columns if column.key not in _OF_A_SHEET]
    if shape == "boxes" and any(ids.repeats() for ids in table.find(tables.ID)):
        others = [column for column in others if column.key not in tables.CLASS_OF_A_MARK]
    if any(map(_may_label_the_cases, others)):
        return False
    if shape == "points" and not tables.find_measure(table, tables.DIAMETER):
        # y is also a name for a label
        y = tables.find_measure(table, tables.POINT["y"])[0]
        return not any(y.sample()) or (y.numeric and not all_class_words(y.sample()))
    return shape is not None


def _may_label_the_cases(column: Column) -> bool:
    """Classes such as polyp and ulcer are the lesions', unless the default task can read them."""
    is_named = column.key in schema.LABEL and column.key not in tables.CLASS_OF_A_MARK
    return is_named or all_class_words(column.sample())


# What `check` holds a submission against: whole labels, a list of ids, or nothing


def truth_for_check(submission: FileSet, listed: Listed, settings: LesionSettings) -> LesionTruth:
    """The labels that `--cases` gave, or else its cases without lesions, in the marks' own form."""
    with blame(LabelsError):
        if isinstance(listed, FileSet) and _are_whole_labels(listed):
            return with_chosen_classes(read_labels(listed, settings, Messages()), settings)
        details = _Details.of(listed)
        cases = [details.case(name) for name in _listed_ids(listed, settings)]
    shape, axes = _apparent_form(submission, settings)
    return LesionTruth.of("The list of cases", shape, settings.axes or axes, cases, details.schemes)


def listed_schemes(listed: CaseList | None) -> list[ClassScheme]:
    """The classes that a cases.json gives."""
    return _Details.of(listed).schemes


class _Details(Checked):
    """The `details` of a cases.json for lesions."""

    schemes: list[ClassScheme] = Field(default_factory=list)
    sizes: dict[str, tuple[PositiveInt, PositiveInt]] = Field(default_factory=dict)
    """Each image's width and height."""
    image_ids: dict[str, int | str] = Field(default_factory=dict)
    """Each image's id in COCO labels."""

    @classmethod
    def of(cls, listed: Listed) -> Self:
        try:
            return cls.model_validate((isinstance(listed, CaseList) and listed.details) or {})
        except ValidationError:
            raise InputError(
                "cases.json: its details are not what `rarescore pack` writes. Give that file."
            ) from None

    def case(self, name: str) -> CaseRecord:
        size = (*self.sizes[name], 1) if name in self.sizes else None
        return CaseRecord(id=name, size=size, image_number=self.image_ids.get(name))


def _is_list_of_scans(files: FileSet) -> bool:
    return files.single and "seriesuids.csv" in sheets.luna16_files(files)


def _are_whole_labels(files: FileSet) -> bool:
    if _is_list_of_scans(files):
        return False
    table = first_table(files)
    return are_lesion_files(files) or table is None or bool(tables.shape_of(table))


def _listed_ids(listed: Listed, settings: LesionSettings) -> list[str]:
    if listed is None:
        return []
    if isinstance(listed, CaseList):
        return listed.ids or []
    if _is_list_of_scans(listed):
        return sheets.listed_scans(listed.sources[0])
    table = tables.SCHEMA.read_table(listed, settings, Messages())
    if len(table.columns) == 1:
        return table.columns[0].codes().values
    return tables.id_column(table, settings, Messages()).codes().values


def _apparent_form(submission: FileSet, settings: LesionSettings) -> Form:
    """The shape of the settings, or else the marks' own. Only a table shows a third axis."""
    if job_list := find_job_list(submission, None):
        return Form(settings.shape or apparent_shape(job_list, settings), axes=2)
    if find_boxes(submission, Messages(keep_going=True), are_marks=True):
        return Form(settings.shape or "boxes", axes=2)
    if images.images_are_the_data(submission):
        return Form(settings.shape or "maps", axes=2)
    table = first_table(submission)
    if table is not None and (shape := tables.shape_of(table)):
        return Form(settings.shape or shape, axes=3 if table.find(tables.POINT["z"]) else 2)
    return Form(settings.shape or shape_of_document(submission.data()[0].json) or "points", axes=2)
