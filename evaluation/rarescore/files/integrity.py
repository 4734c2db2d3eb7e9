"""Whether an image that SimpleITK has read was whole.

Several of its readers fill in what is missing from a file, and pass over a wrong checksum. Here
such a file raises one of `ERRORS`.
"""

import gzip
import io
import os
import re
import struct
import zlib
from pathlib import Path
from typing import IO, Any

from numpy.typing import NDArray

from rarescore.files.tiff import check_tiff, tiff_pages

ERRORS = RuntimeError, UnicodeDecodeError, EOFError, struct.error, zlib.error, gzip.BadGzipFile
"""The first two are SimpleITK's. The second comes from a message that quotes a damaged file."""

_GZIP_START = b"\x1f\x8b"
_JPEG_END = b"\xff\xd9"
_SPARE_BYTES = 1 << 24
"""How much a compressed stream may hold beyond its voxels."""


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
            _check_gzip(packed, voxels.nbytes)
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


def _check_gzip(packed: bytes, length: int) -> None:
    """Unpack a stream to its end, where the checksum is. It must hold `length` bytes or more."""
    with gzip.open(io.BytesIO(packed)) as stream:
        if not length <= stream.seek(length + _SPARE_BYTES) < length + _SPARE_BYTES:
            raise EOFError


def first_bytes(data: bytes, count: int) -> bytes:
    """The start of a file's content, which may be compressed with gzip."""
    if not data.startswith(_GZIP_START):
        return data[:count]
    with gzip.open(io.BytesIO(data)) as stream:
        return stream.read(count)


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
        _check_gzip(data, length)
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
