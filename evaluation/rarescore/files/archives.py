"""Zip, tar and gzip, unpacked in memory within the `Allowance` of one input.

A zip's files are unpacked one at a time, whenever they are read.
"""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING

from rarescore import limits
from rarescore.messages import InputError

if TYPE_CHECKING:
    from zipfile import ZipFile, ZipInfo

Members = dict[str, Callable[[], bytes]]
"""For each path in an archive, a function that gives the file's content."""


class Allowance:
    """The bytes, cells and files that one input may unpack to.

    `upload_bytes` is the limit on an upload to the platform. It is `None` for local files and for
    labels, which have the general limits alone.
    """

    def __init__(self, upload_bytes: int | None = None) -> None:
        self.upload_bytes = upload_bytes
        self.total_bytes = min(upload_bytes or limits.UNPACKED_BYTES, limits.UNPACKED_BYTES)
        self.file_bytes = min(self.total_bytes, limits.FILE_BYTES)
        self.cells = min(self.total_bytes, limits.TABLE_CELLS)
        self._bytes = self._cells = self._files = 0
        self._opened: set[str] = set()
        self._bytes_of_table: dict[str, int] = {}
        self._bytes_of_tables = 0
        self.largest_beside = 0
        """The size of the largest file that was read by its path, as a job's output is."""

    @property
    def used_bytes(self) -> int:
        """The size of the input so far, as the limit on an upload counts it.

        Every cell takes a byte of a CSV file, so it counts as one in a format that packs it.
        """
        return max(self._bytes, self._cells, self._bytes_of_tables)

    def spend(self, name: str, *, size: int = 0, cells: int = 0) -> None:
        """Count `size` bytes and so many cells, and refuse them past a limit."""
        self._bytes += size
        self._cells += cells
        total = self.used_bytes if self.upload_bytes else self._bytes
        too_many = self._cells > self.cells or self._files > limits.FILES
        if too_many or size > self.file_bytes or total > self.total_bytes:
            raise self.too_large(name)

    def spend_file(self, name: str, size: int) -> None:
        """Count one more file, of `size` bytes."""
        self._files += 1
        self.spend(name, size=size)

    def spend_once(self, name: str, size: int) -> None:
        """Count a file of a folder, unless it has been opened before."""
        if name not in self._opened:
            self._opened.add(name)
            self.spend_file(name, size)

    def spend_table(self, rows: int, columns: int, name: str) -> None:
        """Count a table as rows times columns, since blank cells take memory too."""
        if columns > limits.TABLE_COLUMNS:
            raise InputError(
                f"{name}: the table passes the limit of {limits.TABLE_COLUMNS:,} columns. Keep "
                "only what is scored, one case to a row."
            )
        self.spend(name, cells=rows * columns)

    @contextmanager
    def for_table(self, name: str) -> Iterator["Allowance"]:
        """The allowance for parsing one file. A file that is parsed again counts once."""
        own = Allowance(self.upload_bytes)
        yield own
        self._bytes_of_tables += own.used_bytes - self._bytes_of_table.get(name, 0)
        self._bytes_of_table[name] = own.used_bytes
        self.spend(name)

    def too_large(self, name: str) -> InputError:
        """The error for a file that passes a limit. It names an upload's, if that comes first."""
        upload_comes_first = self.total_bytes <= limits.FILE_BYTES
        is_too_many = self._files > limits.FILES or self._cells > limits.TABLE_CELLS
        if self.upload_bytes and upload_comes_first and not is_too_many:
            return InputError(
                f"{name}: this is far larger than predictions for the test set need to be. An "
                f"upload may unpack to {self.total_bytes / 2**20:,.1f} MiB, and each cell of a "
                "table counts as at least a byte toward that limit. Send only the ids and "
                "predictions."
            )
        return InputError(
            f"{name}: this passes the limit of {limits.FILE_BYTES >> 20:,} MiB a file, or "
            f"{limits.UNPACKED_BYTES >> 20:,} MiB, {limits.TABLE_CELLS:,} cells and "
            f"{limits.FILES:,} files unpacked. Keep only the predictions or labels."
        )


def unpack(data: bytes, name: str, allowance: Allowance) -> Members | bytes | None:
    """An archive's files, or a compressed file's content, or `None` for any other file."""
    if data.startswith(b"\x1f\x8b"):
        import gzip

        with refusing_damage(name, "gzip file"), gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            # The trailer states the size, so an honest giant is refused unread. Deflate packs at
            # most 1,032 to 1, which tells a stated size from the last bytes of a cut file.
            if allowance.file_bytes < int.from_bytes(data[-4:], "little") <= 1032 * len(data):
                raise allowance.too_large(name)
            content = read_bounded(stream, allowance.file_bytes)
        allowance.spend_file(name, len(content))
        return _tar_members(content, name, allowance) if _is_tar(content) else content
    if _is_tar(data):
        return _tar_members(data, name, allowance)
    if is_zip(data) and zip_kind(data, name) == "zip":
        return zip_readers(data, name, allowance)
    return None


def read_bounded(stream: IO[bytes] | io.BufferedIOBase, most: int) -> bytes:
    """A stream's content, cut just past `most` bytes."""
    content = io.BytesIO()
    while content.tell() <= most and (block := stream.read(1 << 20)):
        content.write(block)
    return content.getvalue()


def is_zip(data: bytes) -> bool:
    """Whether the bytes open as a zip file does."""
    return data.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def zip_kind(data: bytes | Path, name: str) -> str:
    """What a zip file is: 'xlsx', 'npz', or a plain 'zip'."""
    with _open_zip(data, name) as archive:
        names = archive.namelist()
    if "xl/workbook.xml" in names:
        return "xlsx"
    if "xl/workbook.bin" in names or "content.xml" in names:
        raise InputError(f"{name}: this kind of spreadsheet is not read. Save it as xlsx or CSV.")
    if any(member.endswith("/data.pkl") for member in names):
        raise pickle_error(name)
    arrays = names and all(member.endswith(".npy") and "/" not in member for member in names)
    return "npz" if arrays and not name.lower().endswith(".zip") else "zip"


def zip_members(data: bytes, name: str, allowance: Allowance) -> dict[str, bytes]:
    """The content of every file in a zip."""
    return {path: read() for path, read in zip_readers(data, name, allowance).items()}


def zip_readers(data: bytes | Path, name: str, allowance: Allowance) -> Members:
    """The files in a zip. Sizes are checked against its directory before any is read."""
    archive = _open_zip(data, name)  # it closes when the last of its readers is gone

    def read(entry: "ZipInfo") -> bytes:
        with refusing_damage(name, "zip file"), archive.open(entry) as stream:
            return stream.read(entry.file_size)  # bounded, since the directory may understate it

    with refusing_damage(name, "zip file"):
        entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    for entry in entries:
        allowance.spend_file(name, entry.file_size)
    return _by_path([(entry.filename, partial(read, entry)) for entry in entries], name)


def _open_zip(data: bytes | Path, name: str) -> "ZipFile":
    import zipfile

    with refusing_damage(name, "zip file"):
        return zipfile.ZipFile(io.BytesIO(data) if isinstance(data, bytes) else data)


def _is_tar(data: bytes) -> bool:
    return data[257:262] == b"ustar" and b"\0" in data[:257]


def _tar_members(data: bytes, name: str, allowance: Allowance) -> Members:
    """The regular files in an uncompressed tar."""
    import tarfile

    members: list[tuple[str, Callable[[], bytes]]] = []
    with (
        refusing_damage(name, "tar file"),
        tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive,
    ):
        for entry in archive:
            if entry.issym() or entry.islnk():
                raise InputError(f"{name}: the archive holds a link. Pack the files themselves.")
            allowance.spend_file(name, entry.size)
            if entry.isfile() and (stream := archive.extractfile(entry)):
                members.append((entry.name, partial(bytes, stream.read())))
    return _by_path(members, name)


def _by_path(members: list[tuple[str, Callable[[], bytes]]], name: str) -> Members:
    """The members by their paths, which are spelt with forward slashes and must be distinct."""
    found = {path.replace("\\", "/").removeprefix("./"): content for path, content in members}
    if len(found) < len(members):
        raise InputError(f"{name}: two files in the archive have one name. Pack it again.")
    return found


@contextmanager
def refusing_damage(name: str, kind: str) -> Iterator[None]:
    """Turn whatever a format's library raises on a damaged file into one message."""
    try:
        yield
    except (InputError, KeyboardInterrupt, ImportError):
        raise
    except BaseException:  # a panic in a Rust library is no Exception
        raise InputError(
            f"{name}: this {kind} is damaged, incomplete or locked with a password. Save it again."
        ) from None


def pickle_error(name: str) -> InputError:
    """The error for a file that only unpickling could read."""
    return InputError(
        f"{name}: this holds pickled Python objects, which rarescore never loads since they can "
        "run code. Save plain numbers and text, as CSV for example."
    )
