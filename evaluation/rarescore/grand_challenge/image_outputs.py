"""Which images the platform imports from a job: MetaImage files, and TIFF files with a resolution.

These are the rules of its importer, panimg, which is too large to depend on.
"""

import struct
from contextlib import suppress
from pathlib import Path

from PIL import TiffImagePlugin as tiff

from rarescore.messages import InputError

METAIMAGE = (".mha", ".mhd")
SUFFIXES = (*METAIMAGE, ".tif", ".tiff")
_LONGEST_HEADER = 1 << 20
_INCH_OR_CENTIMETRE = (2, 3)
_GREY_RGB_OR_YCBCR = (1, 2, 6)


def voxel_file(image: Path) -> Path | None:
    """The file in which a MetaImage header puts its voxels, unless it holds them itself."""
    if image.suffix.lower() not in METAIMAGE:
        return None
    name = _data_file(image)
    return None if name is None or name == "LOCAL" else image.parent / name


def _data_file(image: Path) -> str | None:
    """The `ElementDataFile` that ends a MetaImage header, unless the importer cannot read that."""
    with image.open("rb") as stream, suppress(UnicodeDecodeError):
        for line in stream.read(_LONGEST_HEADER).split(b"\n"):
            key, _, value = line.decode().partition("=")
            if key.strip() == "ElementDataFile":
                return value.strip()
    return None


def check_image(image: Path, name: str) -> None:
    """Refuse an image whose header would fail its job on the platform."""
    is_metaimage = image.suffix.lower() in METAIMAGE
    if fault := (_fault_of_metaimage if is_metaimage else _fault_of_tiff)(image):
        raise InputError(
            f"{name}: the platform refuses {fault}. Write an .mha file, as SimpleITK.WriteImage "
            "does."
        )


def _fault_of_metaimage(image: Path) -> str | None:
    return None if _data_file(image) else "a header that is not UTF-8, or has no ElementDataFile"


def _fault_of_tiff(image: Path) -> str | None:
    tags = _first_tags(image)
    resolution = [tags.get(tag) for tag in (tiff.X_RESOLUTION, tiff.Y_RESOLUTION)]
    has_unit = tags.get(tiff.RESOLUTION_UNIT) in _INCH_OR_CENTIMETRE
    if not (has_unit and all(isinstance(n, tiff.IFDRational) and n > 0 for n in resolution)):
        return "a TIFF file that states no resolution in inches or centimetres"
    if tags.get(tiff.PHOTOMETRIC_INTERPRETATION) not in _GREY_RGB_OR_YCBCR:
        return "a TIFF file that has a palette, or 0 for white"
    return None


def _first_tags(image: Path) -> dict[int, object]:
    """The tags of the first page, whatever its type of pixel. A file that is no TIFF has none."""
    with image.open("rb") as stream:
        header = stream.read(16)
        try:
            is_big_tiff = header[2:3] == b"+"
            page = tiff.ImageFileDirectory_v2(header if is_big_tiff else header[:8])
            stream.seek(page.next)
            page.load(stream)
            return dict(page)
        except (SyntaxError, ValueError, IndexError, OSError, struct.error):
            return {}
