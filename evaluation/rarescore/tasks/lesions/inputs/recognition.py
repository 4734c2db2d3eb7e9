"""Whether files are this task's, where no setting says so.

The less that is settled, the more evidence a test asks for:

- With no task named, `LesionTask.claims` asks `are_lesion_files`, which wants telling names or
  columns.
- With a flag such as `--preset luna16`, `LesionTask.suits` takes anything but a table of cases.
- Once the task is settled, `images.images_are_the_data` takes any images for masks or maps, unless
  a sheet of lesions lies beside them.
"""

from rarescore.files.columns import Table
from rarescore.files.reader import read_tables
from rarescore.files.sources import FileSet
from rarescore.inputs import roles
from rarescore.inputs.classes import all_class_words
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.inputs import documents, images, tables
from rarescore.tasks.lesions.inputs.labels import is_annotations
from rarescore.tasks.lesions.inputs.sheets import luna16_files
from rarescore.tasks.lesions.inputs.stored import is_stored

_OF_A_CASE = {"", *tables.ID, *roles.PATIENT, *roles.CENTRE}
_OF_A_SHEET = {*_OF_A_CASE, *tables.OF_A_LESION, *tables.CASE_SCORE, *roles.SCORE}


def are_lesion_files(files: FileSet) -> bool:
    """Whether the files are masks, maps, lesions or marks, by their names or columns."""
    try:
        if "seriesuids.csv" in luna16_files(files) or look_like_masks_or_maps(files):
            return True
        document = images.without_images(files).data()[0].json
    except InputError:
        return False  # whichever task reads the files will say what is wrong with them
    if is_stored(document) or is_annotations(document) or documents.shape_of(document) == "boxes":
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
        return read_tables(source, tables.WORDS, Messages(), peek=True)[0]
    except InputError:
        return None


def _is_lesion_table(table: Table) -> bool:
    """Whether a table has coordinates, and no column that seems to hold its cases' labels."""
    shape = tables.shape_of(table)
    others = [column for column in table.columns if column.key not in _OF_A_SHEET]
    if any(column.key in roles.LABEL or all_class_words(column.sample()) for column in others):
        return False
    if shape == "points":  # y is also a name for a label
        y = table.find(tables.POINT["y"])[0]
        return not any(y.sample()) or (y.numeric and not all_class_words(y.sample()))
    return shape == "boxes"
