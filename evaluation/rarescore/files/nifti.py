"""What SimpleITK's reader of NIfTI lacks: it knows version 1 alone, and reads NaN as 0."""

import struct
from pathlib import Path
from typing import Any

import numpy as np

from rarescore.files.archives import Allowance, unpack
from rarescore.files.integrity import first_bytes, nifti_voxel_file
from rarescore.messages import InputError

_FLOATS = {"16": "f4", "64": "f8"}
_HEADER_1, _HEADER_2 = 348, 540
"""The length of each version's header, which is also the number that it starts with."""
_VOXELS_1 = 352
_ENOUGH_TO_UNPACK = 1 << 17
# Each field that bears on the voxels: its place and type in version 2, and then in version 1.
_FIELDS = {
    "datatype, bitpix": (12, "2h", 70, "2h"),
    "dim": (16, "8q", 40, "8h"),
    "pixdim": (104, "8d", 76, "8f"),
    "scl_slope, scl_inter": (176, "2d", 112, "2f"),
    "qform_code, sform_code": (344, "2i", 252, "2h"),
    "quatern, qoffset, srow": (352, "18d", 256, "18f"),
    "xyzt_units": (500, "i", 123, "B"),
}
_VOX_OFFSET_2, _VOX_OFFSET_1, _MAGIC_1 = 168, 108, 344


def in_version_1(path: Path, title: str, folder: Path) -> Path:
    """The file itself, or for NIfTI-2 a copy in this folder with the header of NIfTI-1."""
    with path.open("rb") as stream:
        start = first_bytes(stream.read(_ENOUGH_TO_UNPACK), 4)
    if not (order := _byte_order(start, _HEADER_2)):
        return path
    data = path.read_bytes()
    if isinstance(unpacked := unpack(data, title, Allowance()), bytes):
        data = unpacked
    header = bytearray(_VOXELS_1)
    fields = [struct.unpack_from(order + kind, data, at) for at, kind, _, _ in _FIELDS.values()]
    try:
        for values, (_, _, at, kind) in zip(fields, _FIELDS.values(), strict=True):
            struct.pack_into(order + kind, header, at, *values)
    except (struct.error, OverflowError):
        raise InputError(
            f"{title}: this NIfTI-2 image is larger than NIfTI-1 allows. Write it as .mha."
        ) from None
    struct.pack_into(order + "i", header, 0, _HEADER_1)
    struct.pack_into(order + "f", header, _VOX_OFFSET_1, _VOXELS_1)
    struct.pack_into("4s", header, _MAGIC_1, b"n+1")
    (offset,) = struct.unpack_from(order + "q", data, _VOX_OFFSET_2)
    voxels = nifti_voxel_file(path).read_bytes() if path.suffix == ".hdr" else data
    copy = folder / "version-1.nii"
    copy.write_bytes(header + voxels[offset:])
    return copy


def refuse_not_finite(image: Any, path: Path, title: str) -> None:
    """Refuse NaN and infinity among the voxels as the file has them."""
    if kind := _FLOATS.get(image.GetMetaData("datatype")):
        order = _byte_order(first_bytes(path.read_bytes(), 4), _HEADER_1) or "<"
        offset, count = int(float(image.GetMetaData("vox_offset"))), image.GetNumberOfPixels()
        data = nifti_voxel_file(path).read_bytes()
        if path.suffix == ".gz":
            data = first_bytes(data, offset + count * np.dtype(kind).itemsize)
        if not np.isfinite(np.frombuffer(data, order + kind, count, offset)).all():
            raise InputError(
                f"{title}: the image has a value that is not finite. Write 0 for the background."
            )


def _byte_order(start: bytes, number: int) -> str | None:
    """The order in which a file starts with this number, if it does."""
    return next((order for order in "<>" if start == struct.pack(order + "i", number)), None)
