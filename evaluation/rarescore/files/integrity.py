"""Whether an image that SimpleITK has read was whole.

Several of its readers fill in what is missing from a file, and pass over a wrong checksum. Here
such a file raises one of `ERRORS`.
"""

import io
import os
import re
import struct
import sys
import threading
import warnings
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from numpy.typing import NDArray

ERRORS = RuntimeError, UnicodeDecodeError, EOFError, struct.error, zlib.error
"""The first two are SimpleITK's. The second comes from a message that quotes a damaged file."""

_GZIP_START = b"\x1f\x8b"
_JPEG_END = b"\xff\xd9"
_CHUNK = 1 << 20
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
        if voxels.itemsize > 1 and "TileOffsets" in tiff_pages(path)[0]:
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
        given = unpacking.unconsumed_tail or stream.read(_CHUNK >> 4)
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


def tiff_pages(path: Path) -> list[Mapping[Any, Any]]:
    """The tags of each page, by name. A file that ends before its last page raises `EOFError`."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    pages: dict[int, Mapping[Any, Any]] = {}
    with path.open("rb") as stream:
        start = stream.read(16)
        try:
            header = start if b"+" in start[2:4] else start[:8]  # BigTIFF has a longer one
            offset = ImageFileDirectory_v2(header).next
            while offset:
                page = ImageFileDirectory_v2(header)
                page.next = offset  # which stays so if the page cannot be read
                stream.seek(offset)
                page.load(stream)
                pages[offset] = page.named()
                if (offset := page.next) in pages:
                    raise EOFError
        except (SyntaxError, OSError, ValueError, OverflowError, MemoryError):
            raise EOFError from None
    if not pages:
        raise EOFError
    return list(pages.values())


def check_tiff(path: Path, voxel_bytes: int) -> None:
    """Every page must be there with all its pixels, and with sound checksums if it has any."""
    size, most = path.stat().st_size, 4 * voxel_bytes + _SPARE_BYTES  # tiles reach past the edge
    with path.open("rb") as stream:
        for page in tiff_pages(path):
            part = "Tile" if "TileOffsets" in page else "Strip"
            starts, lengths = page.get(f"{part}Offsets", ()), page.get(f"{part}ByteCounts", ())
            for start, length in zip(starts, lengths, strict=False):
                if not isinstance(start + length, int) or not 0 <= start <= start + length <= size:
                    raise EOFError
                if length and page.get("Compression") in _TIFF_DEFLATE:
                    stream.seek(start)
                    most -= sum(map(len, _unpacked_parts(stream.read(length), most)))


class _Quiet:
    """The process's standard error, shut for as long as any thread asks for that."""

    def __init__(self) -> None:
        self._lock, self._askers, self._original = threading.Lock(), 0, -1

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._askers:
                sys.stderr.flush()
                self._original = os.dup(2)
                with Path(os.devnull).open("wb") as nowhere:
                    os.dup2(nowhere.fileno(), 2)
            self._askers += 1
        try:
            yield
        finally:
            with self._lock:
                self._askers -= 1
                if not self._askers:
                    os.dup2(self._original, 2)
                    os.close(self._original)


quietly = _Quiet()
"""Keeps back what ITK's libraries print about a bad file, which can tell a hidden image's size."""
