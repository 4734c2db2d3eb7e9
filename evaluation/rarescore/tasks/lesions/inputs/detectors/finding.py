"""Which of the formats some files are in, and their boxes."""

from collections.abc import Callable
from functools import partial

from rarescore.display import first_few
from rarescore.files.sources import FileSet, Source
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.inputs import images, tables
from rarescore.tasks.lesions.inputs.detectors import coco, voc, yolo
from rarescore.tasks.lesions.inputs.detectors.boxes import Boxes

_WITH_JSON = (".json", ".jsonl", ".json.gz", ".zip")


def holds_boxes(files: FileSet) -> bool:
    """Whether the files are in one of the formats, with no word from the settings.

    One text file alone may as well be a table with no header, and so may empty ones.
    """
    texts = yolo.yolo_files(files)
    is_yolo = len(texts) > 1 and any(source.read().strip() for source in texts)
    return is_yolo or bool(voc.voc_files(files) or _coco_files(files, empty_too=False))


def find_boxes(files: FileSet, messages: Messages, *, are_marks: bool) -> Boxes | None:
    """The boxes, if the files are in one of the formats. An empty JSON list is no marks."""
    files = files.within_zip()
    readers: dict[str, Callable[[], Boxes]] = {
        str(source.path): partial(coco.read_coco, source.json, source.name, messages)
        for source in _coco_files(files, empty_too=are_marks)
    }
    if sources := voc.voc_files(files):
        readers["the VOC files"] = partial(voc.read_voc, files, sources)
    if (sources := yolo.yolo_files(files)) and not _are_spare(sources, files):
        readers["the YOLO files"] = partial(yolo.read_yolo, files, sources, are_marks=are_marks)
    if not readers:
        return None
    sheets = [
        each.part for each in images.tables_beside(files, None, Messages()) if tables.shape_of(each)
    ]
    if len(found := [*readers, *sheets]) > 1:
        raise InputError(f"{files.name}: {first_few(found)} each hold boxes. Give one of them.")
    return readers[found[0]]()


def _are_spare(texts: list[Source], files: FileSet) -> bool:
    """Whether text files are all empty, and lie beside other data."""
    is_alone = all(each.path.suffix.lower() == ".txt" for each in files.sources)
    return not is_alone and not any(source.read().strip() for source in texts)


def _coco_files(files: FileSet, *, empty_too: bool) -> list[Source]:
    named = [each for each in files.sources if each.path.name.lower().endswith(_WITH_JSON)]
    if not files.single and not named:
        return []
    sources = (files if files.single else files.only(*named)).data()
    if empty_too and len(files.sources) == 1 and sources[0].json == []:
        return sources
    return [source for source in sources if coco.is_coco(source.json)]
