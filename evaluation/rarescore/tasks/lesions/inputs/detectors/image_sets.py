"""The lists in Pascal VOC's ImageSets/Main, each of which names the images of one part."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rarescore.display import first_few
from rarescore.files.sources import FileSet, Source, open_files
from rarescore.files.text import decode
from rarescore.messages import InputError
from rarescore.tasks.lesions.inputs.detectors import voc
from rarescore.tasks.lesions.inputs.detectors.boxes import PARTS_OF_A_DATA_SET, Boxes, Image

_FOLDER = "ImageSets", "Main"


def root_of_list(files: FileSet) -> Path | None:
    """The folder of the whole data set, if the one file that was given is such a list."""
    if not (files.single and files.file):
        return None
    path = _absolute(files.file)
    return path.parents[2] if path.suffix == ".txt" and path.parts[-3:-1] == _FOLDER else None


def read_part(listing: Source, whole: FileSet) -> Boxes:
    """The boxes of the listed images. One with a picture but no XML file has no lesion."""
    if not (names := _listed(listing)):
        raise InputError(f"{listing.name}: this lists no image. Give the list of another part.")
    documents = [each for each in voc.voc_files(whole) if each.path.stem in names]
    if unknown := names - {each.path.stem for each in whole.sources if documents}:
        raise InputError(
            f"{listing.name}: {whole.name} has no VOC file for {first_few(sorted(unknown))}. List "
            "one image to a line, by the name of its XML file without the extension."
        )
    boxes = voc.read_voc(whole, documents)
    bare = sorted(names - {each.path.stem for each in documents})
    images = [*boxes.images, *(Image(name, listing.name) for name in bare)]
    return replace(boxes, name=listing.name, images=images, lists_every_image=True)


def refuse_mixed_parts(files: FileSet, documents: Sequence[Source]) -> None:
    """Refuse XML files of which a list such as val.txt names only some."""
    lists = [each for each in files.sources if each.path.parts[-3:-1] == _FOLDER]
    if not lists and (first := documents[0].on_disk):
        folder = _absolute(first).parent.parent.joinpath(*_FOLDER)
        lists = list(open_files(folder).sources) if os.path.isdir(folder) else []  # noqa: PTH112
    names = {each.path.stem for each in documents}
    parts = [each for each in lists if each.path.stem in PARTS_OF_A_DATA_SET]
    if parts := [each for each in parts if 0 < len(names & _listed(each)) < len(names)]:
        parts.sort(key=lambda each: each.path.stem)
        raise InputError(
            f"{files.name}: this holds several parts of a data set, and ImageSets/Main lists "
            f"{first_few([each.path.stem for each in parts])}. Give the list of the part that is "
            f"scored as the labels, such as {parts[-1].on_disk or parts[-1].path}."
        )


def _listed(listing: Source) -> set[str]:
    return set(map(str.strip, decode(listing.read_counted(), listing.name).splitlines())) - {""}


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 - `resolve` would follow links
