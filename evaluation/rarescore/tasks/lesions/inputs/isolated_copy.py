"""A copy of a mask or map in a folder of its own, for SimpleITK to read.

A file in an archive has no path without one. And some headers can name any file on the machine as
their voxels, such as the hidden labels, so the copy's header names only a copy of its neighbour.
"""

import re
from pathlib import Path
from typing import NamedTuple

from rarescore.files.archives import Allowance, unpack
from rarescore.files.sources import Source
from rarescore.messages import InputError
from rarescore.tasks.lesions.inputs.images import (
    READERS,
    VOXELS_OF_HEADER,
    image_stem,
    image_suffix,
)

_UNPACKED_FIRST = (".gipl.gz", ".hdr.gz", ".img.gz")
"""A cut in these shows only once they are unpacked."""


class IsolatedCopy(NamedTuple):
    """One image, and the empty folder that it is copied into."""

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
