"""What a user gave, as a flat set of files: a file, a folder, an archive or a Python object.

An extension only tells which files of a folder are data. The content tells each file's format.
"""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, TypeVar

from rarescore import limits
from rarescore.display import counted, first_few, printable
from rarescore.files.archives import (
    Allowance,
    Members,
    is_zip,
    read_bounded,
    unpack,
    zip_kind,
    zip_readers,
)
from rarescore.files.text import looks_like_json, parse_json
from rarescore.messages import InputError, Messages

T = TypeVar("T")

_DATA = {".csv", ".tsv", ".tab", ".xlsx", ".xlsm", ".xls", ".parquet", ".pq", ".json", ".jsonl"}
_DATA |= {".npy", ".npz", ".gz", ".tgz", ".tar", ".zip", ".pkl", ".pickle", ".ods"}
_MAYBE_DATA = {".txt", ".dat", ""}
_JUNK = {"__macosx", "thumbs.db", "desktop.ini", "__pycache__"}


@dataclass(frozen=True, eq=False)
class Source:
    """One file, on disk or inside an archive."""

    name: str
    """The name that messages use."""
    path: PurePosixPath
    """The path within the folder or archive."""
    read: Callable[[], bytes]
    beside: Callable[[str], bytes | None] = lambda _: None
    """The content at a path relative to this file's folder, if there is a file within it."""
    allowance: Allowance = field(default_factory=Allowance)
    """Shared by all the sources of one input."""
    depth: int = 0
    """The number of archives around the file."""
    in_memory: bool = False
    """Whether it stands for a Python object, such as a DataFrame."""
    on_disk: Path | None = None
    """The file itself, if it lies in a folder."""

    def size(self) -> int:
        """The file's size in bytes if it lies in a folder, and otherwise 0."""
        path = self.on_disk
        return path.stat().st_size if path and os.path.isfile(path) else 0  # noqa: PTH113

    def read_counted(self) -> bytes:
        """The content, counted toward the limits. `FileSet.data` counts its own sources."""
        data = self.read()
        if not self.depth:  # an archive has counted its files
            self.allowance.spend_once(self.name, len(data))
        return data

    @cached_property
    def json(self) -> Any:
        """The parsed document, or `None` when the file is not JSON."""
        data = self.read()
        is_json = looks_like_json(data) or self.path.suffix.lower() == ".json"
        return parse_json(data, self.name) if is_json else None


class _Selection(NamedTuple):
    """The sources that hold data, and the paths of the others."""

    data: list[Source]
    skipped: list[str]


@dataclass(frozen=True, eq=False)
class FileSet:
    """Everything under one path that a user gave."""

    name: str
    sources: tuple[Source, ...]
    single: bool
    """Whether the user named one plain file, which is then data whatever it is called."""
    images: Path | None = None
    """For labels, and for `check`, the folder that `--images` gave."""
    file: Path | None = None
    """The path that the user gave, if that is a file."""

    def named(self, name: str) -> list[Source]:
        """The sources with this file name, at any depth."""
        return [source for source in self.sources if source.path.name == name]

    def only(self, *sources: Source) -> "FileSet":
        """The same set, narrowed to some of its sources."""
        return replace(self, sources=sources, single=len(sources) == 1)

    def within_zip(self) -> "FileSet":
        """The files in a zip that lies alone in a folder. Any other set stays as it is."""
        is_lone_zip = [source.path.suffix.lower() for source in self.sources] == [".zip"]
        return self._lone_zip if is_lone_zip else self

    @cached_property
    def _lone_zip(self) -> "FileSet":
        return replace(_unpacked(self.sources[0]), name=self.name, images=self.images)

    def data(self, messages: Messages | None = None) -> list[Source]:
        """The sources that hold data, with nested archives unpacked. Never empty."""
        found, skipped = self._selection.data, self._selection.skipped
        if not found:
            raise InputError(
                f"{self.name}: there is no data file in it. Expected CSV, TSV, xlsx, Parquet, "
                "JSON, npy or npz."
            )
        if skipped and messages:
            left_out = f"{counted(len(skipped), 'other file')}: {first_few(skipped, 3)}"
            messages.note_on(self.name, f"left out {left_out}.")
        return found

    def read_each(self, read: Callable[[Source], list[T]], messages: Messages) -> list[T]:
        """What `read` finds in each data file. `check` goes on past a file that is at fault."""
        found: list[T] = []
        for source in self.data(messages):
            try:
                found += read(source)
            except InputError as error:
                if self.single:
                    raise
                messages.problem(error)
        if not found:
            raise InputError(f"{self.name}: no file in it could be read. Mend those listed.")
        return found

    def require_within(self, upload_bytes: int, messages: Messages, *, jobs: bool = False) -> None:
        """Refuse files that have been read locally, if the container would for their size.

        With `jobs`, the limit holds for each output, and not for all together.
        """
        for allowance in (source.allowance for source in self.sources[:1]):
            if (allowance.largest_beside if jobs else allowance.used_bytes) > upload_bytes:
                name = f"{self.name}, a job's output" if jobs else self.name
                messages.problem(Allowance(upload_bytes).too_large(name))

    @cached_property
    def _selection(self) -> _Selection:
        skipped: list[str] = []

        def expand(sources: Sequence[Source], single: bool) -> Iterator[Source]:
            chosen = sources if single else _choose_data(sources)
            kept = set(chosen)
            skipped.extend(str(source.path) for source in sources if source not in kept)
            for source in chosen:
                inner = _unpacked(source)
                yield from inner.sources if inner.single else expand(inner.sources, single=False)

        return _Selection(data=list(expand(self.sources, self.single)), skipped=skipped)


def _choose_data(sources: Sequence[Source]) -> list[Source]:
    """The sources with a data file's extension, or failing those, with one such as .txt."""
    # The platform adds inputs.json to every upload, and a .nii.gz file is a scan.
    sources = [source for source in sources if source.path.name != "inputs.json"]
    sources = [source for source in sources if not source.path.name.lower().endswith(".nii.gz")]
    data = [source for source in sources if source.path.suffix.lower() in _DATA]
    return data or [
        source
        for source in sources
        if source.path.suffix.lower() in _MAYBE_DATA
        and not source.path.name.upper().startswith(("README", "LICEN"))
    ]


def open_files(path: str | os.PathLike[str], upload: int | None = None) -> FileSet:
    """List what a path holds.

    `upload` is for a participant's folder in the container: no link may lead out of it, and its
    data may unpack to that many bytes. Only a source that is read directly, as the platform's own
    job list is, does not count.
    """
    path, allowance = Path(path), Allowance(upload)
    name = printable(str(path))
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises where access is denied
        return FileSet(name, tuple(_walk(path, allowance)), single=False)
    if _is_zip_on_disk(path) and zip_kind(path, name) == "zip":
        return _of_archive(name, zip_readers(path, name, allowance), allowance, depth=1)
    data = _read(path, name, Allowance())
    beside = partial(_read_within, path.parent, allowance)
    source = Source(name, PurePosixPath(path.name), lambda: data, beside, allowance)
    return replace(_unpacked(source), file=path)


def as_files(given: Any, name: str) -> FileSet:
    """What a path holds; or a DataFrame as Parquet, or dicts, lists and arrays as JSON."""
    if isinstance(given, str | os.PathLike):
        return open_files(given)
    if hasattr(given, "to_parquet"):
        path, data = "table.parquet", _as_parquet(given, name)
    else:
        path, data = "table.json", _as_json(given, name)
    return FileSet(name, (Source(name, PurePosixPath(path), lambda: data, in_memory=True),), True)


def _as_parquet(frame: Any, name: str) -> bytes:
    try:
        return bytes(frame.rename(columns=str).to_parquet())
    except (ValueError, TypeError, NotImplementedError) as error:
        raise InputError(
            f"{name}: this DataFrame is no plain table ({error.args[-1]}). Give each column its "
            "own name and one type."
        ) from None


def _as_json(document: Any, name: str) -> bytes:
    try:
        return json.dumps(document, default=lambda array: array.tolist()).encode()
    except (ValueError, TypeError, AttributeError):
        raise InputError(
            f"{name}: this is no table. Give a path, a DataFrame, a dict of columns or a list of "
            "rows."
        ) from None


def _is_zip_on_disk(path: Path) -> bool:
    """Whether a path is a zip that can be read piece by piece, as a pipe cannot."""
    with suppress(OSError):  # reading the file will say what is wrong
        if path.is_file():
            with path.open("rb") as stream:
                return is_zip(stream.read(4))
    return False


def _walk(folder: Path, allowance: Allowance) -> Iterator[Source]:
    """The files under a folder, in sorted order. An upload's links are not followed."""
    confined = allowance.upload_bytes is not None

    def refuse(error: OSError) -> None:
        raise InputError(f"{folder}: a folder cannot be read ({error.strerror}). Check its rights.")

    seen, count = set(), 0
    for parent, folders, files in os.walk(folder, followlinks=not confined, onerror=refuse):
        if (real := parent if confined else os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_junk(name))
        for file in sorted(name for name in files if not is_junk(name)):
            if (count := count + 1) > limits.FILES:
                raise InputError(
                    f"{folder}: the folder holds over {limits.FILES:,} files. Give the folder "
                    "with the predictions or labels alone."
                )
            path = Path(parent, file)
            relative = PurePosixPath(*path.parts[len(folder.parts) :])
            name = printable(str(relative if confined else path))
            read = partial(_read_listed, path, name, folder if confined else None)
            beside = partial(_read_within, path.parent, allowance)
            yield Source(name, relative, read, beside, allowance, on_disk=path)


def is_junk(name: str) -> bool:
    """Whether a file or folder is hidden, or is one that a system or editor leaves behind."""
    return name.startswith((".", "~$")) or name.casefold() in _JUNK


def _unpacked(source: Source) -> FileSet:
    """The members of an archive, or else the single file itself, decompressed if need be."""
    allowance = source.allowance
    if source.size() > allowance.file_bytes:
        raise allowance.too_large(source.name)
    content = unpack(data := source.read(), source.name, allowance)
    if content is None:
        if not source.depth:  # an archive has counted its files
            allowance.spend_once(source.name, len(data))
        return FileSet(source.name, (source,), single=True)
    if source.depth >= limits.ARCHIVE_NESTING:
        raise InputError(
            f"{source.name}: archives are nested past the limit of {limits.ARCHIVE_NESTING}. "
            "Pack the files once."
        )
    depth = source.depth + 1
    if not isinstance(content, bytes):
        return _of_archive(source.name, content, allowance, depth)
    path = source.path.with_suffix("") if source.path.suffix.lower() == ".gz" else source.path
    read = partial(bytes, content)
    return _unpacked(Source(source.name, path, read, allowance=allowance, depth=depth))


def _of_archive(name: str, members: Members, allowance: Allowance, depth: int) -> FileSet:
    """An archive's files as sources, in sorted order and without the junk."""

    def beside(folder: PurePosixPath, relative: str) -> bytes | None:
        read = members.get(str(folder / relative))
        return read() if read else None

    paths = {member: PurePosixPath(member) for member in sorted(members)}
    sources = tuple(
        Source(
            name=f"{name}/{printable(str(path))}",
            path=path,
            read=members[member],
            beside=partial(beside, path.parent),
            allowance=allowance,
            depth=depth,
        )
        for member, path in paths.items()
        if path.name and not any(part != ".." and is_junk(part) for part in path.parts)
    )
    return FileSet(name, sources, single=False)


def _read_listed(path: Path, name: str, boundary: Path | None) -> bytes:
    """A file that `_walk` found, which must be a regular file within the `boundary` folder."""
    if boundary and not is_within(path, boundary):
        raise InputError(f"{name}: this link leads outside the input folder. Send the file itself.")
    if not os.path.isfile(path):  # noqa: PTH113 - never raises
        raise InputError(f"{name}: this is not a regular file. Put the file itself there.")
    return _read(path, name, Allowance())


def _read_within(folder: Path, allowance: Allowance, relative: str) -> bytes | None:
    """The file at a relative path, or `None` if there is none or the path leaves the folder."""
    path = folder / relative
    if not (os.path.isfile(path) and is_within(path, folder)):  # noqa: PTH113 - never raises
        return None
    data = _read(path, "the file", allowance)
    allowance.largest_beside = max(allowance.largest_beside, len(data))
    return data


def is_within(path: Path, folder: Path) -> bool:
    """Whether a path lies in a folder, once all links are followed."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def _read(path: Path, name: str, allowance: Allowance) -> bytes:
    """The content of a file or pipe, up to the limit for one file."""
    try:
        if (size := path.stat().st_size) <= allowance.file_bytes:
            with path.open("rb") as stream:
                # A pipe has no size, and may never end.
                data = stream.read(size + 1)
                if len(data) > size:
                    data += read_bounded(stream, allowance.file_bytes)
            if len(data) <= allowance.file_bytes:
                return data
    except FileNotFoundError:
        raise InputError(f"{name}: there is no such file or folder. Check the path.") from None
    except OSError as error:
        raise InputError(f"{name}: cannot be read ({error.strerror}). Check the path.") from None
    raise allowance.too_large(name)
