"""Zip, tar and gzip, unpacked in memory within the limits. Nothing is written to disk."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from rarescore import limits
from rarescore.errors import InputError


class Allowance:
    """How much one input may still unpack, over all its archives."""

    def __init__(self) -> None:
        self._bytes = limits.UNPACKED_BYTES
        self._files = limits.FILES

    def spend(self, size: int, name: str) -> None:
        """Account for one more file."""
        self._bytes -= size
        self._files -= 1
        if size > limits.FILE_BYTES or self._bytes < 0 or self._files < 0:
            raise _too_large(name)


def _too_large(name: str) -> InputError:
    return InputError(
        f"{name}: unpacked, this passes the limit of {limits.FILE_BYTES >> 20:,} MiB a file, or "
        f"{limits.UNPACKED_BYTES >> 20:,} MiB and {limits.FILES:,} files in all. Pack only the "
        "predictions or labels."
    )


@contextmanager
def reading(name: str, kind: str) -> Iterator[None]:
    """Turn whatever a format's library raises on a damaged file into one message."""
    try:
        yield
    except (InputError, KeyboardInterrupt, ImportError):
        raise
    except BaseException:  # a panic in a Rust library is no Exception
        raise InputError(
            f"{name}: this {kind} is damaged, incomplete or locked with a password. Save it again."
        ) from None


def is_zip(data: bytes) -> bool:
    """Whether the bytes open as a zip file does."""
    return data.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def zip_kind(data: bytes, name: str) -> str:
    """What a zip file is: 'xlsx', 'npz', or a plain 'zip'."""
    import zipfile

    with reading(name, "zip file"), zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = archive.namelist()
    if "xl/workbook.xml" in names:
        return "xlsx"
    if "xl/workbook.bin" in names or "content.xml" in names:
        raise InputError(f"{name}: this kind of spreadsheet is not read. Save it as xlsx or CSV.")
    if any(member.endswith("/data.pkl") for member in names):
        raise pickled(name)
    arrays = names and all(member.endswith(".npy") and "/" not in member for member in names)
    return "npz" if arrays and not name.lower().endswith(".zip") else "zip"


def pickled(name: str) -> InputError:
    """The refusal of a file that only unpickling could read."""
    return InputError(
        f"{name}: this holds pickled Python objects, which rarescore never loads since they can "
        "run code. Save plain numbers and text, as CSV for example."
    )


def zip_members(data: bytes, name: str, allowance: Allowance) -> dict[str, bytes]:
    """The files in a zip. Sizes are checked against its directory before any is read."""
    import zipfile

    with reading(name, "zip file"), zipfile.ZipFile(io.BytesIO(data)) as archive:
        entries = [entry for entry in archive.infolist() if not entry.is_dir()]
        for entry in entries:
            allowance.spend(entry.file_size, name)
        members: dict[str, bytes] = {}
        for entry in entries:
            with archive.open(entry) as stream:
                _add(members, entry.filename, stream.read(entry.file_size), name)
        return members


def unpack(data: bytes, name: str, allowance: Allowance) -> dict[str, bytes] | bytes | None:
    """An archive's files, or a compressed file's content, or `None` for any other file."""
    if data.startswith(b"\x1f\x8b"):
        import gzip

        with reading(name, "gzip file"), gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            # The trailer states the size, so an honest giant is refused unread. Deflate packs at
            # most 1,032 to 1, which tells a stated size from the last bytes of a cut file.
            if limits.FILE_BYTES < int.from_bytes(data[-4:], "little") <= 1032 * len(data):
                raise _too_large(name)
            content = read_bounded(stream)
        allowance.spend(len(content), name)
        return content
    if data[257:262] == b"ustar" and b"\0" in data[:257]:
        return _tar_members(data, name, allowance)
    if is_zip(data) and zip_kind(data, name) == "zip":
        return zip_members(data, name, allowance)
    return None


def read_bounded(stream: IO[bytes] | io.BufferedIOBase) -> bytes:
    """A stream's content, cut just past the limit on a file's size."""
    content = io.BytesIO()
    while content.tell() <= limits.FILE_BYTES and (block := stream.read(1 << 20)):
        content.write(block)
    return content.getvalue()


def _tar_members(data: bytes, name: str, allowance: Allowance) -> dict[str, bytes]:
    import tarfile

    members: dict[str, bytes] = {}
    with reading(name, "tar file"), tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        for entry in archive:
            if entry.issym() or entry.islnk():
                raise InputError(f"{name}: the archive holds a link. Pack the files themselves.")
            allowance.spend(entry.size, name)
            if entry.isfile() and (stream := archive.extractfile(entry)):
                _add(members, entry.name, stream.read(), name)
    return members


def _add(members: dict[str, bytes], path: str, content: bytes, name: str) -> None:
    path = path.replace("\\", "/").removeprefix("./")
    if path in members:
        raise InputError(f"{name}: two files in the archive have one name. Pack it again.")
    members[path] = content
