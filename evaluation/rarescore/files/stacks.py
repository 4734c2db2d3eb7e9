"""Stacks of RGB frames, read and written with SimpleITK, as participants' algorithms read them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import SimpleITK
from numpy.typing import NDArray

from rarescore.arrays import Pixels
from rarescore.display import printable
from rarescore.files import integrity, nifti
from rarescore.files.dicom import check_dicom
from rarescore.files.first_use import first_use_alone
from rarescore.files.sources import is_junk
from rarescore.messages import InputError

SUFFIXES = (".tif", ".tiff", ".mha")

SimpleITK.ProcessObject.SetGlobalWarningDisplay(False)


def list_stacks(folder: Path) -> list[Path]:
    """The stacks in a folder, or in its `stacks` folder, in sorted order."""
    inner = folder / "stacks"
    try:
        listed = sorted((inner if inner.is_dir() else folder).iterdir())
    except OSError as error:
        raise InputError(
            f"{folder}: cannot be listed ({error.strerror}). Give the folder with the stacks."
        ) from None
    found = [p for p in listed if p.suffix.lower() in SUFFIXES and not is_junk(p.name)]
    if not found:
        raise InputError(
            f"{folder}: there is no .tif, .tiff or .mha file in it. Give the folder with the "
            f"stacks."
        )
    return found


def further_inputs(stack: Path) -> dict[str, Path]:
    """A job's other images, by their sockets: `a/SOCKET.mha` goes with the stack `a.mha`."""
    found = sorted(stack.with_suffix("").glob("*"))
    return {p.stem: p for p in found if p.suffix.lower() in SUFFIXES and not is_junk(p.name)}


def count_frames(path: Path) -> int:
    """The frames of a stack, from its header. A single page reads as an image of two dimensions."""
    reader = read_header(path)
    return int(reader.GetSize()[2]) if reader.GetDimension() > 2 else 1


def is_readable(path: Path) -> bool:
    """Whether all the pixels of an image can be read, whatever their type."""
    try:
        read_scan(path)
    except InputError:
        return False
    return True


def read_stack(path: Path) -> Pixels:
    """Frames, rows, columns and three channels."""
    frames = read_channels(path)
    return frames[..., :3] if frames.shape[3] > 2 else frames[..., :1].repeat(3, axis=3)


def read_channels(path: Path) -> Pixels:
    """Frames, rows, columns and the channels as they are stored."""
    image = read_scan(path)
    frames: Pixels = SimpleITK.GetArrayFromImage(image)
    channels = image.GetNumberOfComponentsPerPixel()
    if frames.dtype != np.uint8 or image.GetDimension() > 3:
        raise InputError(f"{printable(str(path))}: these are not 8-bit frames. Save them as such.")
    return frames.reshape(-1, image.GetHeight(), image.GetWidth(), channels)


def read_pixels(path: Path) -> NDArray[Any]:
    """The pixels of any image or scan, in the type and shape that it has."""
    pixels: NDArray[Any] = SimpleITK.GetArrayFromImage(read_scan(path))
    return pixels


def read_scan(path: Path) -> Any:
    """Any image or scan as SimpleITK reads it, unless its file is damaged or cut off."""
    with first_use_alone(path.suffix.lower()), _opened(path) as reader:
        image, name = reader.Execute(), reader.GetFileName()
        integrity.require_whole(image, Path(name), reader.GetImageIOFromFileName(name))
    return image


def write_pixels(path: Path, pixels: Pixels) -> None:
    """Write an image or frames in the format that the extension names, without compression."""
    write_image(path, SimpleITK.GetImageFromArray(pixels, isVector=True), compressed=False)


def write_image(path: Path, image: Any, *, compressed: bool) -> None:
    """Write a SimpleITK image in the format that the extension names."""
    try:
        SimpleITK.WriteImage(image, str(path), compressed)
    except RuntimeError:
        raise OSError("SimpleITK could not write an image") from None


def write_stack(path: Path, frames: Pixels) -> None:
    """Write frames, and check that all arrived."""
    write_pixels(path, frames)
    if count_frames(path) != len(frames):
        raise OSError("a stack was cut off")


def read_header(path: Path) -> Any:
    """SimpleITK's reader of an image, which has read the header alone."""
    with _opened(path) as reader:
        return reader


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """A reader that has read the header, and that can read the voxels within the block."""
    if not path.is_file():
        raise _unreadable(path)
    reader, name = SimpleITK.ImageFileReader(), path.name.lower()
    with ExitStack() as stack:
        try:
            readable = path
            if name.endswith((".dcm", ".dicom")):
                check_dicom(path.read_bytes())
            elif name.endswith((".nii", ".nii.gz")):
                folder = Path(stack.enter_context(TemporaryDirectory()))
                readable = nifti.in_version_1(path, printable(str(path)), folder)
            reader.SetFileName(str(readable))
            reader.ReadImageInformation()
            yield reader
        except (*integrity.ERRORS, OSError, TypeError):
            raise _unreadable(path) from None


def _unreadable(path: Path) -> InputError:
    return InputError(f"{printable(str(path))}: SimpleITK cannot read this. Copy or pack it again.")
