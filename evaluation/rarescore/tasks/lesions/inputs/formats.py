"""An image file as a SimpleITK image that holds all of the file's voxels, and no others.

SimpleITK alone does not promise that. Several of its readers fill in a file that was cut off, its
NIfTI reader turns NaN into 0, and some headers can name any other file as their voxels.
"""

import gzip
import io
import locale
import re
import tempfile
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarescore import limits
from rarescore.files.archives import Allowance, unpack
from rarescore.files.first_use import first_use_alone
from rarescore.files.sources import Source
from rarescore.messages import InputError
from rarescore.tasks.lesions.inputs.images import (
    READERS,
    VOXELS_OF_HEADER,
    image_stem,
    image_suffix,
    size_in_words,
    size_of,
)
from rarescore.tasks.lesions.model import Size

_BLIND_TO_A_CUT = {"BMPImageIO", "GiplImageIO", "MRCImageIO", "VTKImageIO"}
_OF_PICTURES = {"BMPImageIO", "JPEGImageIO", "PNGImageIO", "TIFFImageIO"}
_ON_HDF5 = {"HDF5ImageIO", "MINCImageIO"}
_HDF5_LOCK = threading.Lock()
"""The HDF5 library serves one thread at a time."""
_SETTING_THE_LOCALE = {"StimulateImageIO", "VTKImageIO"}
_LOCALE_LOCK = threading.Lock()
_READ_ERRORS = RuntimeError, UnicodeDecodeError, EOFError, gzip.BadGzipFile, zlib.error
"""The second comes from a message of SimpleITK's that quotes a damaged file's bytes."""
_GZIP_START = b"\x1f\x8b"
_JPEG_END = b"\xff\xd9"
_NIFTI_FLOATS = {"16": "f4", "64": "f8"}
_NIFTI_HEADER_BYTES = 348
_UNPACKED_FIRST = (".gipl.gz", ".hdr.gz", ".img.gz")
"""A cut in these shows only once they are unpacked."""


def voxels_of(image: Any) -> NDArray[Any]:
    """The voxels along z, y and x. They are the image's own, and last only as long as it does."""
    return _view(image).reshape(size_of(image)[::-1])


def read_mask_or_map(source: Source, title: str, size: Size | None) -> Any:
    """An image with one channel, and of this `size` if any. Its header is checked first."""
    kind = READERS[image_suffix(source) or ""]
    if kind in _ON_HDF5 and source.allowance.upload_bytes:
        raise InputError(
            f"{title}: HDF5 and MINC files can draw on other files, so the platform does not take "
            "them. Write the map as .mha or .nii.gz."
        )
    with (
        first_use_alone(kind),
        _HDF5_LOCK if kind in _ON_HDF5 else nullcontext(),
        _keeping_the_locale() if kind in _SETTING_THE_LOCALE else nullcontext(),
        tempfile.TemporaryDirectory() as folder,
    ):
        path = IsolatedCopy(source, title, Path(folder)).write()
        try:
            image = _read_checked(path, kind, title, size)
        except _READ_ERRORS:
            raise InputError(
                f"{title}: SimpleITK cannot read this image; it is damaged or cut off. Write it "
                "again."
            ) from None
    return image if image.GetNumberOfComponentsPerPixel() == 1 else _grey_of(image, title)


def _read_checked(path: Path, kind: str, title: str, size: Size | None) -> Any:
    """The image, through the reader of this `kind`. A file that was cut off raises `EOFError`."""
    import SimpleITK

    SimpleITK.ProcessObject.SetGlobalWarningDisplay(False)
    if kind == "JPEGImageIO" and not path.read_bytes().rstrip(b"\0").endswith(_JPEG_END):
        raise EOFError
    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO(kind)
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    _check_header(reader, title, size)
    image = _read_whole(reader, path) if kind in _BLIND_TO_A_CUT else reader.Execute()
    if kind == "NiftiImageIO":
        _check_nifti(reader, image, path, title)
    return image


def _grey_of(image: Any, title: str) -> Any:
    """The one channel of a grey picture that was saved as red, green and blue."""
    import SimpleITK

    if np.ptp(_view(image), axis=-1).any():
        raise _several_channels(title)
    with first_use_alone("channels"):
        return SimpleITK.VectorIndexSelectionCast(image, 0)


@contextmanager
def _keeping_the_locale() -> Iterator[None]:
    """Some readers set the locale to C, after which the caller's text files read as ASCII."""
    with _LOCALE_LOCK:
        before = locale.setlocale(locale.LC_ALL)
        try:
            yield
        finally:
            locale.setlocale(locale.LC_ALL, before)


def _view(image: Any) -> NDArray[Any]:
    import SimpleITK

    view: NDArray[Any] = SimpleITK.GetArrayViewFromImage(image)
    return view


def _several_channels(title: str) -> InputError:
    return InputError(
        f"{title}: the image has several channels, or a palette of colours. Write one value for "
        "each pixel or voxel, as in a grey image."
    )


def _check_header(header: Any, title: str, wanted: Size | None) -> None:
    import SimpleITK

    is_complex = header.GetPixelID() in (SimpleITK.sitkComplexFloat32, SimpleITK.sitkComplexFloat64)
    channels = (1, 3) if header.GetImageIO() in _OF_PICTURES else (1,)
    has_time = max(header.GetSize()[3:], default=1) > 1
    if header.GetNumberOfComponents() not in channels or is_complex or has_time:
        raise _several_channels(title)
    size = width, height, depth = size_of(header)
    if width * height * depth > limits.VOXELS:
        raise InputError(
            f"{title}: the image passes the limit of {limits.VOXELS:,} voxels. Write it at the "
            "size of the case's own image."
        )
    if wanted is not None and size != wanted:
        remedy = "Write it at the size of the case's own image, with the axes in the same order."
        raise InputError(
            f"{title}: the map has the size {size_in_words(size)}, but the labels have "
            f"{size_in_words(wanted)}. {remedy}",
            public=f"{title}: the map has another size than the case. {remedy}",
        )


def _read_whole(reader: Any, path: Path) -> Any:
    """The image, or `EOFError` if its file was cut off.

    The file is read twice, with different bytes added to it. Only a cut file gives two results.
    """
    data, images = path.read_bytes(), []
    for filler in (b"1 ", b"7\n"):  # these are numbers in a text format too
        path.write_bytes(data + filler * 64)
        images.append(reader.Execute())
    if not np.array_equal(_view(images[0]), _view(images[1]), equal_nan=True):
        raise EOFError
    return images[0]


def _check_nifti(header: Any, image: Any, path: Path, title: str) -> None:
    """Raise `EOFError` if voxels are missing, and refuse NaN. SimpleITK reads both as 0."""
    offset = int(float(header.GetMetaData("vox_offset")))
    length = image.GetNumberOfPixels() * int(header.GetMetaData("bitpix")) // 8
    data = (path.with_suffix(".img") if path.suffix == ".hdr" else path).read_bytes()
    is_packed = path.suffix == ".gz" and data.startswith(_GZIP_START)
    with gzip.GzipFile(fileobj=io.BytesIO(data)) if is_packed else io.BytesIO(data) as stream:
        before_voxels = stream.read(offset)
        if is_packed and _has_checksum_of(data, before_voxels, image):
            return  # SimpleITK changed no voxel, so the file need not be unpacked again
        stored = stream.read(length)
    if len(stored) < length:
        raise EOFError
    if kind := _NIFTI_FLOATS.get(header.GetMetaData("datatype")):
        start = path.read_bytes() if path.suffix == ".hdr" else before_voxels
        order = "<" if int.from_bytes(start[:4], "little") == _NIFTI_HEADER_BYTES else ">"
        if not np.isfinite(np.frombuffer(stored, order + kind)).all():
            raise InputError(
                f"{title}: the image has a value that is not finite. Write 0 for the background."
            )


def _has_checksum_of(packed: bytes, before_voxels: bytes, image: Any) -> bool:
    """Whether a gzip file ends with the checksum of these bytes and then the image's voxels."""
    checksum = zlib.crc32(_view(image).data, zlib.crc32(before_voxels))
    return checksum == int.from_bytes(packed[-8:-4], "little")


class IsolatedCopy(NamedTuple):
    """A copy of one image in an empty folder, for SimpleITK to read.

    A file in an archive has no path without one. And some headers can name any file on the machine
    as their voxels, such as the hidden labels, so the copy's header names only a copy of its
    neighbour.
    """

    source: Source
    title: str
    """What messages call the image. An algorithm chooses its file's name, so that is not public."""
    folder: Path

    def write(self) -> Path:
        """Write the image's files, and give the path to be read."""
        suffix = image_suffix(self.source) or ""
        try:
            data = self.source.read()
        except InputError as error:
            public = error.public.replace(self.source.name, self.title)
            raise InputError(str(error), public=public) from None
        if READERS[suffix] == "MetaImageIO":
            data = re.sub(rb"ElementDataFile(?P<name>[^\n]*)", self._metaimage_line, data)
        elif READERS[suffix] == "NrrdImageIO":
            header, *rest = re.split(rb"(\r?\n\r?\n)", data, maxsplit=1)
            header = re.sub(rb"(?m)^#[^\r\n]*", b"#", header)  # a comment names no file
            header = re.sub(rb"(?i)data ?file(?P<name>[^\n]*)", self._nrrd_line, header)
            data = b"".join([header, *rest])
        elif READERS[suffix] == "StimulateImageIO":
            # Without this line, the voxels are in the file of the header's own name.
            lines = data.split(b"\n")
            data = b"\n".join(line for line in lines if b"stimFileName" not in line)
        if voxel_suffix := VOXELS_OF_HEADER.get(suffix):
            self._write_file(voxel_suffix, self._neighbour(image_stem(self.source) + voxel_suffix))
        return self._write_file(suffix, data)

    def _metaimage_line(self, line: re.Match[bytes]) -> bytes:
        name = _named_in(line)
        is_inline = name.upper() == "LOCAL"
        return b"ElementDataFile = " + (b"LOCAL" if is_inline else self._copy_voxels(name))

    def _nrrd_line(self, line: re.Match[bytes]) -> bytes:
        return b"data file: " + self._copy_voxels(_named_in(line))

    def _copy_voxels(self, name: str) -> bytes:
        """Copy the file that a header names, and give the name of the copy."""
        return self._write_file(".raw", self._neighbour(name)).name.encode()

    def _neighbour(self, name: str) -> bytes:
        if (content := self.source.beside(name) if name.isprintable() else None) is None:
            raise InputError(
                f"{self.title}: the header puts the voxels in a file that is not beside it. Write "
                "the image as one .mha or .nii.gz file."
            )
        return content

    def _write_file(self, suffix: str, content: bytes) -> Path:
        if suffix in _UNPACKED_FIRST:
            unpacked = unpack(content, self.title, Allowance())
            content = unpacked if isinstance(unpacked, bytes) else content
            suffix = suffix.removesuffix(".gz")
        path = self.folder / f"image{suffix}"
        path.write_bytes(content)
        return path


def _named_in(line: re.Match[bytes]) -> str:
    return line["name"].strip(b" \t\r=:").decode(errors="replace")
