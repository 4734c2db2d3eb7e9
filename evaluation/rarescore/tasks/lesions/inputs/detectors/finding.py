"""Which of the formats some files are in, and their boxes."""

from collections.abc import Callable
from functools import partial

from rarescore.display import first_few
from rarescore.files.sources import FileSet, Source
from rarescore.files.text import first_characters
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.inputs import images, tables
from rarescore.tasks.lesions.inputs.detectors import coco, image_sets, voc, yolo
from rarescore.tasks.lesions.inputs.detectors.boxes import (
    PARTS_OF_A_DATA_SET,
    Boxes,
    refuse_several_parts,
)
from rarescore.tasks.lesions.inputs.detectors.class_lists import YAML_NAMES, is_class_list

_WITH_JSON = (".json", ".jsonl", ".json.gz", ".zip")


def holds_boxes(files: FileSet) -> bool:
    """Whether the files are in one of the formats, with no word from the settings.

    One text file alone may as well be a table with no header, and so may empty ones.
    """
    texts = yolo.yolo_files(files)
    is_yolo = len(texts) > 1 and any(source.read().strip() for source in texts)
    has_others = voc.voc_files(files) or _coco_files(files, empty_too=False)
    return is_yolo or bool(
        has_others or image_sets.root_of_list(files) or _what_to_give_instead(files)
    )


def find_boxes(files: FileSet, messages: Messages, *, are_marks: bool) -> Boxes | None:
    """The boxes, if the files are in one of the formats. An empty JSON list is no marks."""
    files = files.within_zip()
    readers: dict[str, Callable[[], Boxes]] = {
        str(source.path): partial(coco.read_coco, source.json, source.name, messages)
        for source in _coco_files(files, empty_too=are_marks)
    }
    if documents := voc.voc_files(files):
        readers["*.xml"] = partial(voc.read_voc, files, documents)
    if (texts := yolo.yolo_files(files)) and not _are_spare(texts, files):
        readers["*.txt"] = partial(yolo.read_yolo, files, texts, are_marks=are_marks)
    if not readers:
        if advice := _what_to_give_instead(files):
            raise InputError(f"{files.name}: {advice}")
        return None
    if not are_marks and documents:
        image_sets.refuse_mixed_parts(files, documents)
    if not are_marks and (documents or texts):
        refuse_several_parts(_lists_of_images(files, texts), files.name)
    sheets = [
        each.part for each in images.tables_beside(files, None, Messages()) if tables.shape_of(each)
    ]
    if len(found := [*readers, *sheets]) > 1:
        raise InputError(f"{files.name}: {first_few(found)} each hold boxes. Give one of them.")
    return readers[found[0]]()


def _lists_of_images(files: FileSet, of_boxes: list[Source]) -> list[str]:
    """The parts of a data set whose images a text file lists, as Darknet's train.txt does."""
    named = (each for each in files.sources if each.path.stem in PARTS_OF_A_DATA_SET)
    lists = (each for each in named if each.path.suffix == ".txt" and each not in of_boxes)
    return [each.path.stem for each in lists if each.read().strip()]


def _what_to_give_instead(files: FileSet) -> str | None:
    """Advice on one file of a detector's data set that is not read."""
    if not files.single:
        return None
    source = files.sources[0]
    if source.path.name in YAML_NAMES:
        return "this only names the classes. Give the folder of YOLO files, such as labels/val."
    if source.path.suffix.lower() == ".xml" and "<annotations>" in first_characters(source.read()):
        return "CVAT's own XML is not read. Export the boxes as COCO, YOLO or Pascal VOC."
    return None


def _are_spare(texts: list[Source], files: FileSet) -> bool:
    """Whether text files are all empty, and lie beside other data."""
    others = (each for each in files.sources if each.path.suffix.lower() != ".txt")
    is_alone = all(map(is_class_list, others))
    return not is_alone and not any(source.read().strip() for source in texts)


def _coco_files(files: FileSet, *, empty_too: bool) -> list[Source]:
    """The platform calls any single upload predictions.csv."""
    endings = (*_WITH_JSON, "predictions.csv")
    named = [each for each in files.sources if each.path.name.lower().endswith(endings)]
    if not files.single and not named:
        return []
    sources = (files if files.single else files.only(*named)).data()
    if empty_too and len(files.sources) == 1 and sources[0].json == []:
        return sources
    return [source for source in sources if coco.is_coco(source.json)]
