"""Boxes in pixels, or as shares of their image, and the sizes that lead from one to the other.

An IoU is the same in both, so shares on both sides need no size.
"""

import io
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from rarescore.arrays import Floats, Ints
from rarescore.files.sources import FileSet, Source, open_files
from rarescore.inputs.ids import IdIndex
from rarescore.messages import InputError
from rarescore.tasks.lesions.model import CaseRecord, LesionTruth, Size
from rarescore.tasks.lesions.settings import LesionSettings

LARGEST_SHARE = 1.5
"""A box may reach past its image, but no further than this."""
_PICTURES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".ppm"}
_PAST_THE_EDGE = 1.1


def are_shares(place: Floats) -> bool:
    """Whether boxes are shares of their images. In pixels, all would lie in the first two."""
    return bool(np.abs(place).max(initial=0) <= LARGEST_SHARE and (place != place.round()).any())


def unit_of(truth: LesionTruth, settings: LesionSettings) -> str | None:
    """The labels' `coordinates`. For a mere list of cases, only the settings can tell."""
    if not len(truth.lesions.place):
        return settings.given.get("coordinates")
    if truth.in_millimetres or settings.coordinates == "mm":
        return "mm"
    return "shares" if truth.shape == "boxes" and are_shares(truth.lesions.place) else "pixels"


def size_of_all(settings: LesionSettings) -> Size | None:
    """The size that the settings give every image that has none of its own."""
    return (settings.image_size[0], settings.image_size[1], 1) if settings.image_size else None


def pictures_of(files: FileSet) -> tuple[str, list[Source]]:
    """The pictures that labels are of, and the name of their folder.

    They are those of `--images`, or else those among the labels, or else those of a YOLO data set.
    """
    folder = open_files(files.images) if files.images else files
    if not (files.images or any(map(_is_picture, files.sources))):
        folder = _images_of_data_set(files) or files
    return folder.name, list(filter(_is_picture, folder.sources))


def _is_picture(source: Source) -> bool:
    """VOC keeps masks under the images' names, in folders such as SegmentationClass."""
    is_mask = source.path.parent.name.startswith("Segmentation")
    return source.path.suffix.lower() in _PICTURES and not is_mask


def _images_of_data_set(files: FileSet) -> FileSet | None:
    """Those in images/val for text files in labels/val, and in val/images for val/labels."""
    folders = {
        each.on_disk.parent for each in files.sources if each.on_disk and each.path.suffix == ".txt"
    }
    if not folders:
        return None
    labels = Path(os.path.commonpath(list(map(os.path.abspath, folders))))
    if labels.name == "labels":
        images = labels.parent / "images"
    elif labels.parent.name == "labels":
        images = labels.parent.parent / "images" / labels.name
    else:
        return None
    return open_files(images) if os.path.isdir(images) else None  # noqa: PTH112 - never raises


def with_sizes(truth: LesionTruth, files: FileSet, settings: LesionSettings) -> LesionTruth:
    """The labels with the sizes of their pictures. Shares become pixels if every size is known."""
    cases, pictures = truth.records, pictures_of(files)[1]
    if not pictures and not settings.image_size:
        return truth
    index = IdIndex([str(picture.path) for picture in pictures])

    def size_of(case: CaseRecord) -> Size | None:
        rows = index.fitting(case.id, any_extension=True)
        return _size_of_picture(pictures[rows[0]]) if len(rows) == 1 else None

    sizes = [case.size or size_of(case) or size_of_all(settings) for case in cases]
    cases = [
        case.model_copy(update={"size": size}) for case, size in zip(cases, sizes, strict=True)
    ]
    if unit_of(truth, settings) == "shares" and all(sizes):
        cases = list(map(_in_pixels, cases))
    return truth.with_records(cases)


def _size_of_picture(source: Source) -> Size | None:
    """As it is shown, which is how annotation tools and detectors see it."""
    from PIL import Image

    from rarescore.files.images import shown_size

    try:
        with Image.open(source.on_disk or io.BytesIO(source.read())) as picture:
            return (*shown_size(picture), 1)
    except (OSError, ValueError, Image.DecompressionBombError):
        return None  # whatever needs the size says that it is missing


def _in_pixels(case: CaseRecord) -> CaseRecord:
    sides = (case.size or ())[:2] * 2
    lesions = tuple(
        each.model_copy(update={"place": tuple(map(float.__mul__, each.place, sides))})
        for each in case.lesions
    )
    return case.model_copy(update={"lesions": lesions})


def _sides(image: Ints, sizes: Sequence[Size | None]) -> Floats:
    """For each box its image's width, height, width and height, or NaN."""
    sides = np.array([size[:2] if size else (np.nan, np.nan) for size in sizes], dtype=np.float64)
    return np.tile(sides.reshape(-1, 2), 2)[image]


def as_in_labels(
    place: Floats,
    image: Ints,
    sizes: Sequence[Size | None],
    unit: str | None,
    where: Callable[[int], str],
    marks_are_shares: bool,
) -> Floats:
    """The marks' boxes in the `unit` of the labels. `image` has each one's place in `sizes`."""
    if unit is None or not len(place) or marks_are_shares == (unit == "shares"):
        return place
    if unit == "mm":
        raise InputError(f"{where(0)}: the labels are in millimetres. Give the boxes in those.")
    sides = _sides(image, sizes)
    if (unsized := np.isnan(sides[:, 0])).any():
        kinds = ["shares of the image", "pixels"]
        of_marks, of_labels = kinds if marks_are_shares else kinds[::-1]
        fault = (
            f"{where(int(np.argmax(unsized)))}: the marks are in {of_marks} and the labels in "
            f"{of_labels}, but the image's size is not known."
        )
        raise InputError(
            f"{fault} Give the folder of the images to --images, or set image_size = [WIDTH, "
            "HEIGHT].",
            public=f"{fault} Give the boxes in {of_labels}.",
        )
    return place * sides if marks_are_shares else place / sides


def refuse_corners_as_sizes(
    place: Floats, image: Ints, sizes: Sequence[Size | None], where: Callable[[int], str]
) -> None:
    """Refuse COCO boxes that leave their images, where all would fit as two corners."""
    sides, written = _sides(image, sizes)[:, :2], place[:, 2:] - place[:, :2]
    leaves = (place[:, 2:] > _PAST_THE_EDGE * sides).any(axis=1)
    if leaves.any() and ((written > place[:, :2]) & (written <= _PAST_THE_EDGE * sides)).all():
        raise InputError(
            f'{where(int(np.argmax(leaves)))}: the box leaves its image, and every "bbox" looks '
            "like two corners. Write it as [x, y, width, height]."
        )
