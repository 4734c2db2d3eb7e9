"""Which images the platform imports from a job: MetaImage files, and TIFF files with a resolution.

These are the rules of its importer, panimg, which is too large to depend on.
"""

import re
import struct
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
    with image.open("rb") as stream:
        line = re.search(rb"(?m)^ElementDataFile *=(.*)", stream.read(_LONGEST_HEADER))
    name = line[1].strip().decode(errors="replace") if line else "LOCAL"
    return None if name == "LOCAL" else image.parent / name


def check_image(image: Path, name: str) -> None:
    """Refuse a TIFF file that would fail its job on the platform."""
    if image.suffix.lower() in METAIMAGE:
        return
    tags = _first_tags(image)
    resolution = [tags.get(tag) for tag in (tiff.X_RESOLUTION, tiff.Y_RESOLUTION)]
    has_unit = tags.get(tiff.RESOLUTION_UNIT) in _INCH_OR_CENTIMETRE
    if not (has_unit and all(isinstance(n, tiff.IFDRational) and n > 0 for n in resolution)):
        fault = "states no resolution in inches or centimetres"
    elif tags.get(tiff.PHOTOMETRIC_INTERPRETATION) not in _GREY_RGB_OR_YCBCR:
        fault = "has a palette, or 0 for white"
    else:
        return
    raise InputError(
        f"{name}: the platform refuses a TIFF file that {fault}. Write an .mha file, as "
        "SimpleITK.WriteImage does."
    )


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
        except (SyntaxError, ValueError, OSError, struct.error):
            return {}
