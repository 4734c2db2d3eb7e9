"""Pascal VOC's XML files, one for each image. A file's own name is that of its image."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

import numpy as np

from rarescore import limits
from rarescore.files.columns import parse_numbers
from rarescore.files.sources import FileSet, Source
from rarescore.files.text import decode, first_characters
from rarescore.messages import InputError
from rarescore.tasks.lesions.inputs.detectors.boxes import (
    CLASS,
    Boxes,
    Classes,
    Image,
    names_of_files,
    size_from,
)
from rarescore.tasks.lesions.inputs.marks import refuse_too_many

_CORNERS = "xmin", "ymin", "xmax", "ymax"
_FILES_LOOKED_AT = 20


def voc_files(files: FileSet) -> list[Source]:
    """The XML files, if one of the first is an annotation."""
    sources = [source for source in files.sources if source.path.suffix.lower() == ".xml"]
    starts = (first_characters(source.read()) for source in sources[:_FILES_LOOKED_AT])
    is_voc = any(re.search(r"<(!DOCTYPE\s+)?annotation[\s>/\[]", start) for start in starts)
    return sources if is_voc else []


def read_voc(files: FileSet, sources: Sequence[Source]) -> Boxes:
    """The objects in these files. A mark has a `score` or a `confidence`."""
    images: list[Image] = []
    rows: list[tuple[int, int]] = []
    corners: list[str] = []
    scores, classes, difficult = [], [], []
    for name, source in zip(names_of_files(sources, files.name), sources, strict=True):
        root = _parse(source)
        objects = root.findall("object")
        refuse_too_many(len(rows) + len(objects), source.name)
        for number, found in enumerate(objects, 1):
            rows.append((len(images), number))
            box = found.find("bndbox")
            corners += [_text(box, key) for key in _CORNERS]
            scores.append(_text(found, "score") or _text(found, "confidence") or "nan")
            classes.append(_text(found, "name"))
            difficult.append(_text(found, "difficult").lower() in ("1", "true"))
        sides = [_text(root.find("size"), key) for key in ("width", "height")]
        images.append(Image(name, source.name, size=size_from(*parse_numbers(sides).tolist())))
    return Boxes(
        format="VOC",
        name=files.name,
        images=images,
        image=np.array([image for image, _ in rows], dtype=np.int64),
        place=parse_numbers(corners).reshape(-1, 4),
        score=parse_numbers(scores),
        excluded=np.array(difficult, dtype=np.bool_),
        crowd=np.zeros(len(rows), dtype=np.bool_),
        classes={CLASS: Classes(classes, are_codes=False, names={})}.get,
        where=lambda row: f"{images[rows[row][0]].place}, VOC object {rows[row][1]}",
    )


def _text(parent: ElementTree.Element | None, key: str) -> str:
    return "" if parent is None else parent.findtext(key, "").strip()


def _parse(source: Source) -> ElementTree.Element:
    """Entities can swell to any size or draw on other files, so none reaches the parser."""
    if len(data := source.read_counted()) > limits.XML_BYTES:
        raise InputError(
            f"{source.name}: this VOC file passes the limit of {limits.XML_BYTES >> 20} MiB. Keep "
            "only the boxes of one image in it."
        )
    text = decode(data, source.name)
    if (start := text.find("<!ENTITY")) >= 0:
        line = text.count("\n", 0, start) + 1
        raise InputError(
            f"{source.name}, line {line}: this VOC file declares an XML entity, which is not read. "
            "Write the values themselves."
        )
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise InputError(
            f"{source.name}, line {error.position[0]}: the XML of this VOC file is broken. Write "
            "it again."
        ) from None
    if root.tag != "annotation":
        raise InputError(
            f"{source.name}: this is no VOC <annotation>, as the others are. Remove it."
        )
    return root
