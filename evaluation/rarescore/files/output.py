"""Writing whole files and folders or nothing, and never over a user's files unasked."""

import csv
import io
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rarescore.display import printable
from rarescore.messages import UsageError

_FORMULA = re.compile(r"'*\s*[=+\-@]|\t")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

Document = dict[str, Any]
"""A JSON object."""


def require_free(path: Path, *, force: bool = False) -> None:
    """Refuse, before any work, a file that exists."""
    with _writing(path):
        if path.is_dir():
            raise UsageError(f"{path}: this is a folder. Give the name of a file.")
    if os.path.lexists(path) and not force:
        raise _exists(path)


def _exists(path: Path) -> UsageError:
    return UsageError(f"{path}: the file exists. Choose another name, or add --force.")


def require_empty(folder: Path) -> None:
    """Refuse, before any work, a folder that holds anything."""
    with _writing(folder):
        taken = any(folder.iterdir()) if folder.is_dir() else os.path.lexists(folder)
    if taken:
        raise UsageError(f"{folder}: this exists and is not an empty folder. Choose a new name.")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal into a message that names the output."""
    try:
        yield
    except BrokenPipeError:
        raise  # of standard output, which is no fault of this path
    except OSError as error:
        raise UsageError(
            f"{path}: cannot be written ({error.strerror or error}). Check the path, its rights "
            "and the free space."
        ) from None


@contextmanager
def _staged(path: Path) -> Iterator[Path]:
    """A hidden name beside `path`, which is renamed to it on success and removed on failure."""
    final = Path(os.path.realpath(path))
    draft = final.with_name(f".{os.urandom(4).hex()}.{final.name[-100:]}")
    with _writing(path):
        try:
            final.parent.mkdir(parents=True, exist_ok=True)
            yield draft
            draft.replace(final)
        finally:
            if draft.is_dir():
                shutil.rmtree(draft, ignore_errors=True)
            elif os.path.lexists(draft):
                draft.unlink()


@contextmanager
def new_file(path: Path, *, force: bool = False) -> Iterator[Path]:
    """A draft with the same extension, which takes the file's name once it is whole."""
    require_free(path, force=force)
    with _staged(path) as draft:
        yield draft
        try:
            if not force:
                path.touch(exist_ok=False)  # of two runs that overlap, only one can create it
        except FileExistsError:
            raise _exists(path) from None


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """A draft folder, which takes the folder's name once it is whole."""
    require_empty(folder)
    if folder.exists() and folder.samefile(Path.cwd()):
        raise UsageError(f"{folder}: this is the current folder. Give a new folder within it.")
    with _staged(folder) as draft:
        draft.mkdir()
        yield draft
        require_empty(folder)  # for the message: neither step below takes a folder with files
        if folder.is_dir():
            Path(os.path.realpath(folder)).rmdir()


def write_file(path: Path, content: str | bytes, *, force: bool = False) -> None:
    """Write a whole file, as UTF-8 if it is text."""
    with new_file(path, force=force) as draft:
        draft.write_bytes(content if isinstance(content, bytes) else content.encode())


def guarded(text: str) -> str:
    """Text that no spreadsheet or terminal will run. A formula's start gets an apostrophe."""
    text = _spelt_out(text)
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(text: str) -> str:
    """One spelling for a text and its `guarded` form, so that ids in our own tables join."""
    text = _spelt_out(text)
    return text[1:] if text.startswith("'") and _FORMULA.match(text[1:]) else text


def _spelt_out(text: str) -> str:
    return _CONTROL.sub(lambda found: printable(found[0]), text)


def csv_text(rows: Iterable[Sequence[object]], separator: str = ",") -> str:
    """Rows as CSV, with text guarded and floats in full."""
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator, lineterminator="\n").writerows(
        [guarded(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return stream.getvalue()


def to_json(document: object) -> str:
    """Strict JSON, in the one layout that every command writes."""
    return json.dumps(document, indent=2, allow_nan=False) + "\n"
