"""Still images as 8-bit RGB arrays.

Pillow reads the common formats, because SimpleITK fills in a cut-off JPEG without a word.
Pixels come as they are stored, which is how stored models have seen them. Where people have drawn
on a photograph, `upright` turns it as its EXIF data says, and so as they saw it.
Grey is repeated in three channels, a palette is looked up and an alpha channel is dropped.
More than 8 bits are refused, since any way of reducing them would be a guess.
"""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps

from rarescore.arrays import Pixels
from rarescore.display import printable
from rarescore.files.sources import is_junk
from rarescore.messages import InputError

_MEDICAL = (".mha", ".mhd", ".nii", ".nii.gz", ".nrrd", ".nhdr", ".dcm")
SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".ppm", *_MEDICAL)
_ON_ITS_SIDE = 5, 6, 7, 8
"""The EXIF orientations that swap the width and the height."""
Size = tuple[int, int]
"""Width and height."""

# Pillow warns of large images and odd metadata, and refuses what is really too large.
warnings.filterwarnings("ignore", module=r"PIL\.")


class Picture(NamedTuple):
    """An image's pixels, and what had to be done to them."""

    pixels: Pixels
    grey: bool
    alpha: bool
    resized: bool


def list_images(folder: Path) -> list[Path]:
    """Every file with an image's extension under a folder, in sorted order."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be listed ({error.strerror}). Give a folder.")

    found: list[Path] = []
    for parent, folders, files in os.walk(folder, followlinks=True, onerror=refuse):
        here = Path(parent).resolve()
        folders[:] = [
            name
            for name in folders
            if not is_junk(name) and not here.is_relative_to((here / name).resolve())
        ]
        names = (name for name in files if name.lower().endswith(SUFFIXES) and not is_junk(name))
        found += [Path(parent, name) for name in names]
    return sorted(found)


def image_size(path: Path, *, upright: bool = False) -> Size:
    """The size of an image, as far as possible from its header alone."""
    with _opened(path) as image:
        return shown_size(image) if upright else image.size


def shown_size(image: Image.Image) -> Size:
    """The size of an open image, once it is turned upright."""
    return (image.height, image.width) if _orientation(image) in _ON_ITS_SIDE else image.size


def read_image(path: Path, size: Size | None = None, *, upright: bool = False) -> Picture:
    """The pixels, stretched to `size` if they have another."""
    with _opened(path) as image:
        if upright and _orientation(image):
            ImageOps.exif_transpose(image, in_place=True)
        grey, alpha = image.mode in ("1", "L", "LA"), image.mode in ("LA", "PA", "RGBA")
        colour = image if image.mode == "RGB" else image.convert("RGB")
        resized = size is not None and size != colour.size
        if size is not None and resized:
            colour = colour.resize(size, Image.Resampling.BICUBIC)
        return Picture(np.asarray(colour), grey, alpha, resized)


def is_turned_by_some(path: Path) -> bool:
    """Whether only some tools heed an image's orientation: a PNG's, or a TIFF's on its side."""
    try:
        with Image.open(path, formats=["PNG", "TIFF"]) as image:
            doubtful = range(2, 9) if image.format == "PNG" else _ON_ITS_SIDE
            return image.getexif().get(ExifTags.Base.Orientation) in doubtful
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return False  # it has another format, or reading its pixels says what is wrong


def _orientation(image: Image.Image) -> object:
    """That of a photograph. Pillow turns a TIFF itself."""
    is_photograph = image.format in ("JPEG", "MPO", "WEBP")
    return image.getexif().get(ExifTags.Base.Orientation) if is_photograph else None


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    name = printable(str(path))
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{name}: this is not a regular file.")
        medical = path.name.lower().endswith(_MEDICAL)
        with _read_medical(path, name) if medical else Image.open(path) as image:
            # Pillow opens 16-bit colour as RGB, and shows the depth in its decoder's mode alone.
            decoders = str([tile[3] for tile in getattr(image, "tile", ())])
            if image.mode.startswith(("I", "F")) or ";16" in decoders:
                raise InputError(f"{name}: it has more than 8 bits a channel.")
            if image.format != "MPO" and getattr(image, "is_animated", False):
                raise InputError(f"{name}: it holds several frames.")
            yield image
    except (InputError, MemoryError):
        raise
    except Exception as error:  # decoders raise errors of many kinds on damaged data
        cause = getattr(error, "strerror", None) or "it is damaged, cut off or no image"
        raise InputError(f"{name}: {cause}.") from None


def _read_medical(path: Path, name: str) -> Image.Image:
    from rarescore.files.stacks import read_channels

    frames = read_channels(path)
    if len(frames) > 1:
        raise InputError(f"{name}: it holds several frames.")
    return Image.fromarray(frames[0, ..., 0] if frames.shape[3] == 1 else frames[0, ..., :4])
