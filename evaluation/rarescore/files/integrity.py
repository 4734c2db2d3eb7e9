"""Whether an image that SimpleITK has read was whole.

Several of its readers fill in what is missing from a file, and pass over a wrong checksum. Here
such a file raises one of `ERRORS`.
"""

import io
import os
import re
import struct
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

ERRORS = RuntimeError, UnicodeDecodeError, EOFError, struct.error, zlib.error
"""The first two are SimpleITK's. The second comes from a message that quotes a damaged file."""

_GZIP_START = b"\x1f\x8b"
_JPEG_END = b"\xff\xd9"
_CHUNK = 1 << 16
_SPARE_BYTES = 1 << 24
"""How much a compressed stream may hold beyond its voxels."""
_ZLIB_OR_GZIP = zlib.MAX_WBITS | 32
_TIFF_DEFLATE = 8, 32946

# Pillow warns of large images and odd metadata, and refuses what is really too large.
warnings.filterwarnings("ignore", module=r"PIL\.")


def require_whole(image: Any, path: Path, reader: str) -> bool:
    """Check the file from which this `reader`, such as "MetaImageIO", gave the image.

    For NIfTI, whose reader may change values, the result says whether a checksum shows that it
    changed none.
    """
    import SimpleITK

    voxels = SimpleITK.GetArrayViewFromImage(image)
    if reader == "NiftiImageIO":
        return _check_nifti(image, voxels, path)
    if reader == "MetaImageIO" and (packed := _compressed_in_metaimage(path)) is not None:
        if not (_has_checksum(packed, voxels) or _has_checksum(packed, voxels.byteswap())):
            raise EOFError
    elif reader == "NrrdImageIO" and (packed := _compressed_in_nrrd(path)) is not None:
        if not _has_checksum(packed, voxels):
            _check_stream(packed, voxels.nbytes)
    elif reader == "TIFFImageIO":
        check_tiff(path, voxels.nbytes)
        if voxels.itemsize > 1 and tiff_pages(path)[0].is_tiled:
            raise RuntimeError("SimpleITK keeps only 8 bits of a tiled TIFF")
    elif reader == "JPEGImageIO" and not path.read_bytes().rstrip(b"\0").endswith(_JPEG_END):
        raise EOFError
    return False


def _has_checksum(packed: bytes, voxels: NDArray[Any], before: bytes = b"") -> bool:
    """Whether a gzip or zlib stream ends with the checksum of `before` and then the voxels."""
    if packed.startswith(_GZIP_START):
        return zlib.crc32(voxels.data, zlib.crc32(before)) == int.from_bytes(
            packed[-8:-4], "little"
        )
    return zlib.adler32(voxels.data, zlib.adler32(before)) == int.from_bytes(packed[-4:], "big")


def _check_stream(packed: bytes, length: int) -> None:
    """Unpack a stream to its end, where the checksum is. It must hold `length` bytes or more."""
    if sum(map(len, _unpacked_parts(packed, length + _SPARE_BYTES))) < length:
        raise EOFError


def _unpacked_parts(packed: bytes, most: int) -> Iterator[bytes]:
    """The content of a zlib stream or of gzip streams, which must end within `most` bytes."""
    stream, unpacking = io.BytesIO(packed), zlib.decompressobj(_ZLIB_OR_GZIP)
    while not unpacking.eof:
        given = unpacking.unconsumed_tail or stream.read(_CHUNK)
        part = unpacking.decompress(given, _CHUNK)
        if (most := most - len(part)) < 0 or not (given or part):
            raise EOFError
        yield part
        end = stream.tell() - len(unpacking.unused_data)
        if unpacking.eof and packed.startswith(_GZIP_START, end):
            stream.seek(end)
            unpacking = zlib.decompressobj(_ZLIB_OR_GZIP)


def first_bytes(data: bytes, count: int) -> bytes:
    """The start of a file's content, which may be compressed with gzip."""
    if not data.startswith(_GZIP_START):
        return data[:count]
    start = bytearray()
    for part in _unpacked_parts(data, count + _CHUNK):
        start += part
        if len(start) >= count:
            break
    return bytes(start[:count])


def nifti_voxel_file(path: Path) -> Path:
    """The file itself, or for a header the .img beside it."""
    return path.with_name(re.sub(r"\.hdr(?=(\.gz)?$)", ".img", path.name))


def _check_nifti(image: Any, voxels: NDArray[Any], path: Path) -> bool:
    offset = int(float(image.GetMetaData("vox_offset")))
    length = offset + image.GetNumberOfPixels() * int(image.GetMetaData("bitpix")) // 8
    data = nifti_voxel_file(path).read_bytes()
    if path.suffix.lower() == ".gz" and data.startswith(_GZIP_START):
        if _has_checksum(data, voxels, before=first_bytes(data, offset)):
            return True
        _check_stream(data, length)
    elif len(data) < length:
        raise EOFError
    return False


def _compressed_in_metaimage(path: Path) -> bytes | None:
    """The stream of a .mha or .mhd file, if its voxels are compressed."""
    with path.open("rb") as stream:
        fields = {}
        for line in stream:
            key, *value = re.split(rb"[=:]", line, maxsplit=1)
            fields[key.strip()] = b"".join(value).strip()
            if b"ElementDataFile" in fields:
                break
        if not fields.get(b"CompressedData", b"").startswith((b"T", b"t", b"1")):
            return None
        name, size = fields.get(b"ElementDataFile", b""), fields.get(b"CompressedDataSize", b"")
        packed = _voxel_bytes(stream, path, b"" if name.upper() == b"LOCAL" else name)
    return packed[: int(size) or None] if packed and re.fullmatch(rb"\d{1,18}", size) else packed


def _compressed_in_nrrd(path: Path) -> bytes | None:
    """The stream of a .nrrd or .nhdr file, if its voxels are compressed with gzip."""
    with path.open("rb") as stream:
        header = b"".join(iter(lambda: stream.readline().lstrip(), b""))  # up to the blank line
        if not re.search(rb"(?im)^encoding: *gz", header):
            return None
        named = re.search(rb"(?im)^data ?file:(.*)", header)
        return _voxel_bytes(stream, path, named[1].strip() if named else b"")


def _voxel_bytes(after_header: IO[bytes], path: Path, name: bytes) -> bytes | None:
    """The rest of a file, or the file that its header names. A list of files gives `None`."""
    if not name:
        return after_header.read()
    named = path.parent / os.fsdecode(name)
    return named.read_bytes() if named.is_file() else None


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
                if length and page.compression in _TIFF_DEFLATE:
                    stream.seek(start)
                    most -= sum(map(len, _unpacked_parts(stream.read(length), most)))
