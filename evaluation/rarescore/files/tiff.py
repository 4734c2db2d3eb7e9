"""The pages of a TIFF as its tags describe them, and whether the file holds them all."""

import warnings
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

_DEFLATE = 8, 32946
_SPARE_BYTES = 1 << 24
"""How much the tiles of a small image may hold beyond its pixels."""

# Pillow warns of large images and odd metadata, and refuses what is really too large.
warnings.filterwarnings("ignore", module=r"PIL\.")


class TiffPage(NamedTuple):
    """The tags that say how a page's pixels are stored, with the defaults of the format."""

    is_reduced: bool
    """Whether it is a thumbnail, or a level of a pyramid."""
    size: tuple[int, ...]
    bits: int
    channels: int
    sample_format: int
    photometric: int
    compression: int
    is_tiled: bool
    parts: list[tuple[int, int]]
    """The start and the length of each strip or tile."""

    @classmethod
    def of(cls, tags: Any) -> "TiffPage":
        """From Pillow's directory of tags."""
        from PIL.ExifTags import Base

        def numbers(name: str, default: int = 1) -> list[int]:
            return list(map(int, np.ravel(tags.get(Base[name], default))))

        part = "Tile" if Base.TileOffsets in tags else "Strip"
        starts, lengths = numbers(f"{part}Offsets"), numbers(f"{part}ByteCounts", 0)
        return cls(
            is_reduced=numbers("NewSubfileType", 0) == [1],
            size=(*numbers("ImageWidth"), *numbers("ImageLength")),
            bits=max(numbers("BitsPerSample")),
            channels=max(numbers("SamplesPerPixel")),
            sample_format=max(numbers("SampleFormat")),
            photometric=max(numbers("PhotometricInterpretation")),
            compression=max(numbers("Compression")),
            is_tiled=part == "Tile",
            parts=list(zip(starts, lengths, strict=False)),
        )


def tiff_pages(path: Path) -> list[TiffPage]:
    """The pages of full size. A file that ends before its last page raises `EOFError`."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    pages: dict[int, TiffPage] = {}
    with path.open("rb") as stream:
        start = stream.read(16)
        # Pillow tells a BigTIFF, with its longer header, only in little-endian order.
        header = b"II+\0" + start[4:] if b"+" in start[2:4] else start[:8]
        try:
            tags = ImageFileDirectory_v2(header, prefix=start[:2])
            while offset := tags.next:  # which stays as it was if a page cannot be read
                if offset in pages:
                    raise EOFError
                stream.seek(offset)
                tags.load(stream)
                pages[offset] = TiffPage.of(tags)
        except Exception:  # Pillow raises errors of many kinds on damaged tags
            raise EOFError from None
    if not (full := [page for page in pages.values() if not page.is_reduced]):
        raise EOFError
    return full


def check_tiff(path: Path, voxel_bytes: int) -> None:
    """Every page must be there with all its pixels, and with sound checksums if it has any."""
    size, most = path.stat().st_size, 4 * voxel_bytes + _SPARE_BYTES  # tiles reach past the edge
    with path.open("rb") as stream:
        for page in tiff_pages(path):
            for start, length in page.parts:
                if not 0 <= start <= start + length <= size:
                    raise EOFError
                if length and page.compression in _DEFLATE:
                    stream.seek(start)
                    unpacking = zlib.decompressobj()
                    most -= len(unpacking.decompress(stream.read(length), most))
                    if not unpacking.eof or most <= 0:
                        raise EOFError
