"""Boxes as a file of any format gives them, before they are labels or marks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rarescore.arrays import Bools, Floats, Ints
from rarescore.display import first_few
from rarescore.files.sources import Source
from rarescore.messages import InputError
from rarescore.tasks.lesions.model import Size

CLASS = "class"
"""What a format's usual classes are called, as a column."""
PARTS_OF_A_DATA_SET = {"train", "training", "val", "valid", "validation", "test"}


@dataclass(frozen=True)
class Image:
    """One image that a file lists or has a box in."""

    name: str | None
    """Its file's name, perhaps with no extension. COCO's results may give only `coco_id`."""
    place: str
    """Where the file names it, for a message."""
    coco_id: int | str | None = None
    size: Size | None = None
    columns: Mapping[str, str] = field(default_factory=dict)


class Classes(NamedTuple):
    """The class of each box."""

    cells: list[str]
    """As written. A cell is empty where the box has none."""
    are_codes: bool
    names: Mapping[str, str]
    """The name under each code, as far as the files list them."""


@dataclass(frozen=True, kw_only=True)
class Boxes:
    """The boxes in file order. Each array has a row for each."""

    format: str
    name: str
    images: Sequence[Image]
    image: Ints
    """The place of each box's image in `images`."""
    place: Floats
    """The lower and the upper corner, or NaN where the file has no numbers."""
    score: Floats
    """NaN where there is none."""
    excluded: Bools
    crowd: Bools
    """Which of the excluded boxes are COCO's crowds."""
    classes: Callable[[str], Classes | None]
    """Those under `CLASS`, or under another key that the format has."""
    where: Callable[[int], str]
    """The format, file and row of a box, for a message."""
    lists_every_image: bool = False
    """Whether `images` has those with no lesion too, though the format need not."""


def names_of_files(sources: Sequence[Source], name: str) -> list[str]:
    """Each file's path without its extension, and without the folders that all files share.

    The parts of a whole data set are refused, since a detector is scored on one of them.
    """
    folders = [source.path.parts[:-1] for source in sources]
    levels = [set(level) for level in zip(*set(folders), strict=False)]
    for level in levels:
        refuse_several_parts(level, name)
    shared = next((depth for depth, level in enumerate(levels) if len(level) > 1), len(levels))
    pairs = zip(folders, sources, strict=True)
    return ["/".join([*own[shared:], source.path.stem]) for own, source in pairs]


def refuse_several_parts(names: Iterable[str], title: str) -> None:
    """Refuse folders or lists of images with names such as train and val."""
    if len(parts := sorted(PARTS_OF_A_DATA_SET.intersection(names))) > 1:
        raise InputError(
            f"{title}: this holds several parts of a data set: {first_few(parts)}. Give a folder "
            "with only the part that is scored."
        )


def size_from(width: float, height: float) -> Size | None:
    """An image's size, if these are one. Some tools write 0 where they do not know."""
    is_known = 1 <= width < 2**31 and 1 <= height < 2**31
    return (round(width), round(height), 1) if is_known else None
