"""Which submissions some paths stand for, and what each is called."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from rarescore.challenge.runs import OUT_OF_FOLD, table_of
from rarescore.display import counted, first_few
from rarescore.files.sources import is_junk, open_files
from rarescore.grand_challenge import JOB_LIST, REHEARSAL
from rarescore.grand_challenge.jobs import find_job_list
from rarescore.inputs.ids import repeated
from rarescore.messages import InputError, Messages, UsageError

_EXTENSION = re.compile(r"(?<=.)(\.[a-z][a-z0-9]*)?(\.gz)?$", re.IGNORECASE)
_PROSE = (".md", ".pdf", ".html")


def own_name(path: Path) -> str:
    """A folder's name, or a file's without its extension."""
    name = _absolute(path).name
    return name if path.is_dir() else _EXTENSION.sub("", name, 1)


def name_submissions(
    paths: Sequence[Path], labels: Path | None, messages: Messages
) -> dict[str, Path]:
    """Each submission's path under its name. A single folder stands for the submissions in it."""
    if len(paths) == 1 and paths[0].is_dir() and not _is_one_submission(paths[0], labels):
        paths = _contents(paths[0], labels, messages)
    absolute = list(map(_absolute, paths))
    if twice := repeated(list(map(str, absolute))):
        raise UsageError(f"{twice[0]}: this submission is given twice. Give each once.")
    names = _distinct_names(absolute)
    return {name: Path(table_of(path)) for name, path in zip(names, paths, strict=True)}


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 - a link keeps its own name


def _distinct_names(paths: Sequence[Path]) -> list[str]:
    """Each path's own name. Namesakes get their extensions, or as many folders as they need."""
    names = list(map(own_name, paths))
    for depth in range(1, max(len(path.parts) for path in paths) + 1):
        for name in repeated(names):
            namesakes = {place: path for place, path in enumerate(paths) if names[place] == name}
            for place, path in namesakes.items():
                shares_folder = sum(each.parent == path.parent for each in namesakes.values()) > 1
                last = path.name if shares_folder else name.rpartition("/")[2]
                folders = () if shares_folder and depth == 1 else path.parts[-depth - 1 : -1]
                names[place] = "/".join([*folders, last])
    return names


def _is_one_submission(folder: Path, labels: Path | None) -> bool:
    """Whether a folder is a training run, or holds a job list and nothing else to score."""
    if (folder / OUT_OF_FOLD).is_file():
        return True
    if not (folder / JOB_LIST).is_file():
        return False
    others = [
        path
        for path in folder.iterdir()
        if path.name not in (JOB_LIST, REHEARSAL, "inputs.json")
        and not _is_no_submission(path, labels)
    ]
    if any(path.is_file() or (path / JOB_LIST).exists() for path in others):
        return False
    with suppress(InputError):  # then reading it will say what is wrong
        return not others or find_job_list(open_files(folder / JOB_LIST), None) is not None
    return True


def _is_no_submission(path: Path, labels: Path | None) -> bool:
    """Whether a path among the submissions is the label file, a document or a system's own file."""
    given = labels is not None and path.resolve() == labels.resolve()
    return given or is_junk(path.name) or path.suffix.lower() in _PROSE


def _contents(folder: Path, labels: Path | None, messages: Messages) -> list[Path]:
    listed = sorted(path for path in folder.iterdir() if not is_junk(path.name))
    other = [path for path in listed if _is_no_submission(path, labels)]
    found = [path for path in listed if path not in other]
    if not found:
        raise UsageError(f"{folder}: there is no submission in it. Give their files or folders.")
    left_out = f" Left out: {first_few([path.name for path in other])}." if other else ""
    messages.note_on(folder, f"taken to hold {counted(len(found), 'submission')}.{left_out}")
    return found
