"""Zip, tar and gzip, unpacked in memory within the limits. Nothing is written to disk."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from rarescore import limits
from rarescore.errors import InputError


class Allowance:
    """How much one input may still unpack, over all its files.

    `upload` is the most that an upload to the platform could need, where that is known.
    """

    def __init__(self, upload: int | None = None) -> None:
        self.upload = upload
        self.total = self._bytes = min(upload or limits.UNPACKED_BYTES, limits.UNPACKED_BYTES)
        self.file_bytes = min(self.total, limits.FILE_BYTES)
        self.cells = self._cells = upload // limits.CELL_BYTES if upload else limits.TABLE_CELLS
        self._files = limits.FILES

    def spend(self, size: int, name: str, cells: int = 0) -> None:
        """Account for one more file."""
        self._bytes -= size
        self._cells -= cells
        self._files -= 1
        if size > self.file_bytes or min(self._bytes, self._cells, self._files) < 0:
            raise self.passed(name)

    def spend_table(self, rows: int, columns: int, name: str) -> None:
        """Account for a table as a full rectangle, since that is how it is held."""
        if columns > limits.TABLE_COLUMNS:
            raise InputError(
                f"{name}: the table passes the limit of {limits.TABLE_COLUMNS:,} columns. Keep "
                "only what is scored, one case to a row."
            )
        self.spend(0, name, rows * columns)

    def admit(self, data: bytes, name: str) -> bytes:
        """Account for the values in a file of an upload, by their separators, before parsing."""
        if self.upload:
            self.spend(0, name, len(data) - len(data.translate(None, b",;|\t\r\n{")))
        return data

    def within(self) -> "Allowance":
        """The allowance for the inside of a workbook or other table. An upload has only one."""
        return self if self.upload else Allowance()

    def passed(self, name: str) -> InputError:
        """The refusal."""
        if self.upload:
            return InputError(
                f"{name}: this is far larger than predictions for the test set need to be (the "
                f"limit is {self.total >> 20:,} MiB unpacked). Send only the ids and predictions."
            )
        return InputError(
            f"{name}: this passes the limit of {self.file_bytes >> 20:,} MiB a file, or "
            f"{self.total >> 20:,} MiB, {self.cells:,} cells and {limits.FILES:,} files unpacked. "
            "Keep only the predictions or labels."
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
        # A bounded read, since the directory may understate a size.
        return _by_path([(e.filename, archive.open(e).read(e.file_size)) for e in entries], name)


def unpack(data: bytes, name: str, allowance: Allowance) -> dict[str, bytes] | bytes | None:
    """An archive's files, or a compressed file's content, or `None` for any other file."""
    if data.startswith(b"\x1f\x8b"):
        import gzip

        with reading(name, "gzip file"), gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            # The trailer states the size, so an honest giant is refused unread. Deflate packs at
            # most 1,032 to 1, which tells a stated size from the last bytes of a cut file.
            if allowance.file_bytes < int.from_bytes(data[-4:], "little") <= 1032 * len(data):
                raise allowance.passed(name)
            content = read_bounded(stream, allowance.file_bytes)
        allowance.spend(len(content), name)
        return _tar_members(content, name, allowance) if _is_tar(content) else content
    if _is_tar(data):
        return _tar_members(data, name, allowance)
    if is_zip(data) and zip_kind(data, name) == "zip":
        return zip_members(data, name, allowance)
    return None


def read_bounded(stream: IO[bytes] | io.BufferedIOBase, most: int) -> bytes:
    """A stream's content, cut just past `most` bytes."""
    content = io.BytesIO()
    while content.tell() <= most and (block := stream.read(1 << 20)):
        content.write(block)
    return content.getvalue()


def _is_tar(data: bytes) -> bool:
    return data[257:262] == b"ustar" and b"\0" in data[:257]


def _tar_members(data: bytes, name: str, allowance: Allowance) -> dict[str, bytes]:
    import tarfile

    members = []
    with reading(name, "tar file"), tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        for entry in archive:
            if entry.issym() or entry.islnk():
                raise InputError(f"{name}: the archive holds a link. Pack the files themselves.")
            allowance.spend(entry.size, name)
            if entry.isfile() and (stream := archive.extractfile(entry)):
                members.append((entry.name, stream.read()))
    return _by_path(members, name)


def _by_path(members: list[tuple[str, bytes]], name: str) -> dict[str, bytes]:
    found = {path.replace("\\", "/").removeprefix("./"): content for path, content in members}
    if len(found) < len(members):
        raise InputError(f"{name}: two files in the archive have one name. Pack it again.")
    return found
