"""A mask or map as an array that holds all of the file's voxels, and no others.

SimpleITK alone does not promise that. Several of its readers fill in a file that was cut off, its
NIfTI reader turns NaN into 0, and some headers can name any other file as their voxels.
"""

import locale
import os
import re
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from rarescore import limits
from rarescore.files import integrity, nifti
from rarescore.files.archives import Allowance, unpack
from rarescore.files.dicom import check_dicom
from rarescore.files.first_use import first_use_alone
from rarescore.files.sources import Source
from rarescore.messages import InputError
from rarescore.tasks.lesions.geometry import Geometry, Size, Turn, difference, turn_onto
from rarescore.tasks.lesions.inputs import pictures
from rarescore.tasks.lesions.inputs.images import (
    READERS,
    VOXELS_OF_HEADER,
    image_stem,
    image_suffix,
    size_of,
)

_BLIND_TO_A_CUT = {"GiplImageIO", "MRCImageIO", "VTKImageIO"}
_OF_PICTURES = {"PNGImageIO", "TIFFImageIO"}
"""These may have channels. They have no geometry, whatever resolution they state for printing."""
_ON_HDF5 = {"HDF5ImageIO", "MINCImageIO"}
_HDF5_LOCK = threading.Lock()
"""The HDF5 library serves one thread at a time."""
_SETTING_THE_LOCALE = {"StimulateImageIO", "VTKImageIO"}
_LOCALE_LOCK = threading.Lock()
_UNPACKED_FIRST = (".gipl.gz", ".hdr.gz", ".img.gz")
"""A cut in these shows only once they are unpacked."""


class Voxels(NamedTuple):
    """One number for each voxel of a mask or map."""

    values: NDArray[Any]
    """Along z, y and x."""
    geometry: Geometry
    is_of_colours: bool = False
    """Whether the values are places in a palette of colours."""
    owner: object = None
    """The SimpleITK image whose memory the values share."""

    @property
    def size(self) -> Size:
        """The voxels along x, y and z."""
        depth, height, width = self.values.shape
        return width, height, depth


def read_mask_or_map(
    source: Source, title: str, size: Size | None = None, geometry: Geometry | None = None
) -> Voxels:
    """An image, turned to lie on the voxels of a case of this `size` and `geometry`, if any."""
    kind = READERS[image_suffix(source) or ""]
    if kind in _ON_HDF5 and source.allowance.upload_bytes:
        raise InputError(
            f"{title}: HDF5 and MINC files can draw on other files, so the platform does not take "
            "them. Write the map as .mha or .nii.gz."
        )
    case = _Case(title, size, geometry)
    with (
        _HDF5_LOCK if kind in _ON_HDF5 else nullcontext(),
        _keeping_the_locale() if kind in _SETTING_THE_LOCALE else nullcontext(),
        tempfile.TemporaryDirectory() as folder,
    ):
        path = IsolatedCopy(source, title, Path(folder)).write()
        try:
            with _QUIET:
                if pictures.needs_pillow(path, kind, title):
                    return _read_with_pillow(path, kind, case)
                with first_use_alone(kind):
                    return _read_with_simpleitk(path, kind, case)
        except (*integrity.ERRORS, ValidationError):
            raise InputError(
                f"{title}: this image cannot be read; it is damaged or cut off. Write it again."
            ) from None


class _Case(NamedTuple):
    """What an image must fit. A mask need fit nothing, and older labels have no geometry."""

    title: str
    size: Size | None
    geometry: Geometry | None

    def turn_for(self, size: Size, geometry: Geometry) -> Turn:
        """How to lay an image with this header on the case. Nothing public tells either header."""
        width, height, depth = size
        if width * height * depth > limits.VOXELS:
            raise InputError(
                f"{self.title}: the image passes the limit of {limits.VOXELS:,} voxels. Write it "
                "at the size of the case's own image."
            )
        if self.size is None:
            return Turn()
        if turn := turn_onto(size, geometry, self.size, self.geometry):
            return turn
        own, wanted = difference(size, geometry, self.size, self.geometry)
        remedy = (
            "Write it with the size, spacing, origin and direction of the case's own image, which "
            "SimpleITK's CopyInformation copies."
        )
        if self.geometry and self.geometry.is_bare:
            remedy = (
                "The labels have no geometry to turn it by. Write it with the size and in the "
                "array order of the case's own image, and with no geometry either."
            )
        raise InputError(
            f"{self.title}: the map has {own}, but the labels have {wanted}. {remedy}",
            public=f"{self.title}: the map does not lie on the voxels of its case. {remedy}",
        )


def _read_with_pillow(path: Path, kind: str, case: _Case) -> Voxels:
    with pictures.opened(path, kind, case.title) as (picture, size):
        case.turn_for(size, Geometry())  # a picture is never turned, but must have the size
        values, is_of_colours = pictures.read_pages(picture, case.title)
    return Voxels(values, Geometry(), is_of_colours)


def _read_with_simpleitk(path: Path, kind: str, case: _Case) -> Voxels:
    """The header is checked before a voxel is read."""
    import SimpleITK

    SimpleITK.ProcessObject.SetGlobalWarningDisplay(False)
    if kind == "NiftiImageIO":
        path = nifti.in_version_1(path, case.title, path.parent)
    elif kind == "GDCMImageIO":
        check_dicom(path.read_bytes())
    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO(kind)
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    is_complex = reader.GetPixelID() in (SimpleITK.sitkComplexFloat32, SimpleITK.sitkComplexFloat64)
    has_time = max(reader.GetSize()[3:], default=1) > 1
    if (
        reader.GetNumberOfComponents() > (4 if kind in _OF_PICTURES else 1)
        or is_complex
        or has_time
    ):
        raise pictures.several_channels(case.title)
    geometry = Geometry() if kind in _OF_PICTURES else Geometry.of(reader)
    turn = case.turn_for(size_of(reader), geometry)
    image = _read_twice(reader, path) if kind in _BLIND_TO_A_CUT else reader.Execute()
    if not integrity.require_whole(image, path, kind) and kind == "NiftiImageIO":
        nifti.refuse_not_finite(image, path, case.title)
    channels = _view(image).reshape(*size_of(image)[::-1], -1)
    values = turn.apply(pictures.one_channel(channels, case.title))
    return Voxels(values, geometry, owner=image)


@contextmanager
def _keeping_the_locale() -> Iterator[None]:
    """Some readers set the locale to C, after which the caller's text files read as ASCII."""
    with _LOCALE_LOCK:
        before = locale.setlocale(locale.LC_ALL)
        try:
            yield
        finally:
            locale.setlocale(locale.LC_ALL, before)


class _Quiet:
    """Shuts the process's standard error for as long as any thread is within it.

    ITK's libraries print lines about a bad file there, which can tell a hidden image's size.
    """

    def __init__(self) -> None:
        self._lock, self._within, self._original = threading.Lock(), 0, -1

    def __enter__(self) -> None:
        with self._lock:
            if not self._within and sys.__stderr__:  # a process may have none
                self._original = os.dup(2)
                with Path(os.devnull).open("wb") as nowhere:
                    os.dup2(nowhere.fileno(), 2)
            self._within += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._within -= 1
            if not self._within and sys.__stderr__:
                os.dup2(self._original, 2)
                os.close(self._original)


_QUIET = _Quiet()


def _view(image: Any) -> NDArray[Any]:
    import SimpleITK

    view: NDArray[Any] = SimpleITK.GetArrayViewFromImage(image)
    return view


def _read_twice(reader: Any, path: Path) -> Any:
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
