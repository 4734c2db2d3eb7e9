"""One value for each pixel of a picture that has channels, a palette or one bit to a pixel.

SimpleITK misreads such a TIFF, and a tiled one. It hides the palette of a PNG, and fails on grey
with alpha and on a BMP of one bit. Of a damaged JPEG it prints lines on the standard output. Pillow
reads all those.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarescore.files.tiff import check_tiff, tiff_pages
from rarescore.messages import InputError
from rarescore.tasks.lesions.geometry import Size

_PNG_BITS, _PNG_COLOUR_TYPE = slice(24, 25), slice(25, 26)
_PNG_PALETTE, _PNG_GREY_AND_ALPHA = b"\x03", b"\x04"
_PHOTOMETRIC, _WHITE_IS_ZERO, _PALETTE = 262, 0, 3
_SIGNED = 2


def several_channels(title: str) -> InputError:
    """The refusal of an image whose channels do not come to one value."""
    return InputError(
        f"{title}: the image has several channels that differ. Write one value for each pixel or "
        "voxel, as in a grey image with no transparency."
    )


def one_channel(channels: NDArray[Any], title: str) -> NDArray[Any]:
    """The grey of the last axis. Any alpha may hide nothing, or else just the background."""
    grey = channels[..., 0]
    if channels.shape[-1] > 2 and np.ptp(channels[..., :3], axis=-1).any():
        raise several_channels(title)
    if channels.shape[-1] in (2, 4):
        alpha = channels[..., -1]
        is_even = alpha.min() == alpha.max() > 0
        if not is_even and not np.array_equal(alpha, (grey != 0) * alpha.max()):
            raise several_channels(title)
    return grey


def needs_pillow(path: Path, reader: str, title: str) -> bool:
    """Whether this `reader` of SimpleITK's would misread the picture."""
    if reader == "PNGImageIO":
        head = path.read_bytes().partition(b"IDAT")[0]
        return head[_PNG_COLOUR_TYPE] in (_PNG_PALETTE, _PNG_GREY_AND_ALPHA) or b"tRNS" in head
    if reader != "TIFFImageIO":
        return reader in ("BMPImageIO", "JPEGImageIO")
    first, *others = tiff_pages(path)
    if any(
        page._replace(parts=first.parts, compression=first.compression) != first for page in others
    ):
        raise _unusual(title)
    return (
        first.is_tiled
        or first.channels not in (1, 3)
        or first.bits < 8
        or first.photometric == _PALETTE
        or (first.photometric == _WHITE_IS_ZERO and first.bits == 8)
    )


@contextmanager
def opened(path: Path, reader: str, title: str) -> Iterator[tuple[Any, Size]]:
    """Pillow's picture and its size, with a page for each slice. Damage raises `EOFError`."""
    from PIL import Image, UnidentifiedImageError

    kind = reader.removesuffix("ImageIO")
    if kind == "TIFF":
        first = tiff_pages(path)[0]
        loses_bits = first.channels > 1 if first.bits > 8 else first.sample_format == _SIGNED
    else:
        loses_bits = kind == "PNG" and path.read_bytes()[_PNG_BITS] == bytes([16])
    if loses_bits:
        raise _unusual(title)
    try:
        with Image.open(path, formats=[kind]) as picture:
            picture.verify()
        with Image.open(path, formats=[kind]) as picture:
            size = width, height, depth = *picture.size, getattr(picture, "n_frames", 1)
            yield picture, size
    except InputError:
        raise
    except (UnidentifiedImageError, Image.DecompressionBombError):
        raise _unusual(title) from None
    except Exception:  # decoders raise errors of many kinds on damaged data
        raise EOFError from None
    if kind == "TIFF":
        check_tiff(path, 4 * width * height * depth)


def read_pages(picture: Any, title: str) -> tuple[NDArray[Any], bool]:
    """The values along z, y and x, and whether they are places in a palette of colours."""
    from PIL.ImageSequence import all_frames

    white_is_zero = getattr(picture, "tag_v2", {}).get(_PHOTOMETRIC) == _WHITE_IS_ZERO
    pages: list[Any] = all_frames(picture)
    if pages[0].mode.startswith(("I", "F")):
        return np.stack(pages), False
    shown = np.stack([page.convert("RGBA") for page in pages])
    if pages[0].mode == "P" and np.ptp(shown[..., :3], axis=-1).any():
        places = np.stack(pages)
        if not np.array_equal(places != 0, shown[..., :3].any(axis=-1) & (shown[..., 3] != 0)):
            raise _unclear_background(title)
        return places, True
    values = one_channel(shown, title)
    if white_is_zero:
        values = 255 - values  # as they are stored, which is how ImageJ and tifffile mean them
    is_reversed = white_is_zero or (pages[0].mode == "P" and values[np.stack(pages) == 0].any())
    if is_reversed and 2 * np.count_nonzero(values) > values.size:
        raise _unclear_background(title)
    return values, False


def _unclear_background(title: str) -> InputError:
    return InputError(
        f"{title}: the image does not show its 0 as black, so its background is unclear. Save it "
        "as a plain grey image, with 0 for the background."
    )


def _unusual(title: str) -> InputError:
    return InputError(
        f"{title}: this picture is damaged, or of a kind that cannot be read exactly. Save it as "
        "a plain grey image, with like pages, no tiles and no transparency."
    )
