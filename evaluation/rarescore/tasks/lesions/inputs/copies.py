"""A copy of a mask or map in a folder of its own, for SimpleITK to read.

A file in an archive has no path without one. And some headers can name any file on the machine as
their voxels, such as the hidden labels, so the copy's header names only a copy of its neighbour.
"""

import re
from pathlib import Path

from rarescore.errors import InputError
from rarescore.files.allowance import Allowance
from rarescore.files.archives import unpack
from rarescore.files.sources import Source
from rarescore.tasks.lesions.inputs.images import (
    READERS,
    VOXELS_OF_HEADER,
    image_stem,
    image_suffix,
)

_UNPACKED_FIRST = (".gipl.gz", ".hdr.gz")
"""A cut in these shows only once they are unpacked."""


def copy_into(folder: Path, source: Source, title: str) -> Path:
    """Write an image's files, and give the path to be read. Messages call the image `title`."""
    data, suffix = source.read(), image_suffix(source) or ""

    def neighbour(name: str) -> bytes:
        if (voxels := source.beside(name) if name.isprintable() else None) is None:
            raise InputError(
                f"{title}: the header puts the voxels in a file that is not beside it. Write the "
                "image as one .mha or .nii.gz file."
            )
        return voxels

    def write(own_suffix: str, content: bytes) -> Path:
        if suffix in _UNPACKED_FIRST:
            unpacked = unpack(content, title, Allowance())
            content = unpacked if isinstance(unpacked, bytes) else content
            own_suffix = own_suffix.removesuffix(".gz")
        path = folder / f"image{own_suffix}"
        path.write_bytes(content)
        return path

    def redirect(line: re.Match[bytes]) -> bytes:
        """A line that names the file of the voxels, made to name a copy of that file."""
        name = line["name"].strip(b" \t\r=:").decode(errors="replace")
        if READERS[suffix] == "MetaImageIO" and name.upper() == "LOCAL":
            return b"ElementDataFile = LOCAL"
        key = b"ElementDataFile = " if READERS[suffix] == "MetaImageIO" else b"data file: "
        return key + write(".raw", neighbour(name)).name.encode()

    if READERS[suffix] == "MetaImageIO":
        data = re.sub(rb"ElementDataFile(?P<name>[^\n]*)", redirect, data)
    elif READERS[suffix] == "NrrdImageIO":
        header, gap, rest = data.partition(b"\n\n")
        data = re.sub(rb"(?i)data ?file(?P<name>[^\n]*)", redirect, header) + gap + rest
    elif READERS[suffix] == "StimulateImageIO":
        # Without this line, the voxels are in the file of the header's own name.
        data = re.sub(rb"[^\n]*stimFileName[^\n]*", b"", data)
    if voxel_suffix := VOXELS_OF_HEADER.get(suffix):
        write(voxel_suffix, neighbour(image_stem(source) + voxel_suffix))
    return write(suffix, data)
