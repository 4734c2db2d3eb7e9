"""Which submissions some paths stand for, and what each is called."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from rarescore.cases.ids import repeated
from rarescore.display import counted, first_few
from rarescore.errors import InputError, UsageError
from rarescore.files.sources import is_junk, open_files
from rarescore.grand_challenge import JOB_LIST, REHEARSAL
from rarescore.grand_challenge.jobs import find_job_list
from rarescore.remarks import Remarks

_EXTENSION = re.compile(r"(?<=.)(\.[a-z][a-z0-9]*)?(\.gz)?$", re.IGNORECASE)
OUT_OF_FOLD = "out-of-fold.csv"
_PROSE = (".md", ".pdf", ".html")


def own_name(path: Path) -> str:
    """A folder's name, or a file's without its extension."""
    name = Path(os.path.abspath(path)).name  # noqa: PTH100 - a link keeps its own name
    return name if path.is_dir() else _EXTENSION.sub("", name, 1)


def name_submissions(
    paths: Sequence[Path], labels: Path | None, remarks: Remarks
) -> dict[str, Path]:
    """Each after its file or folder. A single folder stands for what it holds."""
    if len(paths) == 1 and paths[0].is_dir() and not _is_one(paths[0], labels):
        paths = _contents(paths[0], labels, remarks)
    whole = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 - links keep their names
    if twice := repeated(list(map(str, whole))):
        raise UsageError(f"{twice[0]}: this submission is given twice. Give each once.")
    names = list(map(own_name, whole))
    # Namesakes are told apart by their folders, and failing that by their extensions.
    for depth in range(1, max(len(path.parts) for path in whole) + 1):
        for name in repeated(names):
            alike = [n for n, other in enumerate(names) if other == name]
            for n in alike:
                shared = sum(whole[m].parent == whole[n].parent for m in alike) > 1
                last = whole[n].name if shared else name.rpartition("/")[2]
                folders = () if shared and depth == 1 else whole[n].parts[-depth - 1 : -1]
                names[n] = "/".join([*folders, last])
    tables = [path / OUT_OF_FOLD if (path / OUT_OF_FOLD).is_file() else path for path in paths]
    return dict(zip(names, tables, strict=True))


def _is_one(folder: Path, labels: Path | None) -> bool:
    """Whether a folder is a training run, or holds a job list and nothing else to score."""
    if (folder / OUT_OF_FOLD).is_file():
        return True
    others = [
        path
        for path in folder.iterdir()
        if path.name not in (JOB_LIST, REHEARSAL, "inputs.json") and not _is_beside(path, labels)
    ]
    if not (folder / JOB_LIST).is_file() or any(
        p.is_file() or (p / JOB_LIST).exists() for p in others
    ):
        return False
    with suppress(InputError):  # then reading it will say what is wrong
        return not others or find_job_list(open_files(folder / JOB_LIST), None) is not None
    return True


def _is_beside(path: Path, labels: Path | None) -> bool:
    """Whether this is no submission, though it may stand among them."""
    given = labels is not None and path.resolve() == labels.resolve()
    return given or is_junk(path.name) or path.suffix.lower() in _PROSE


def _contents(folder: Path, labels: Path | None, remarks: Remarks) -> list[Path]:
    listed = sorted(path for path in folder.iterdir() if not is_junk(path.name))
    other = [path for path in listed if _is_beside(path, labels)]
    found = [path for path in listed if path not in other]
    if not found:
        raise UsageError(f"{folder}: there is no submission in it. Give their files or folders.")
    left_out = f" Left out: {first_few([path.name for path in other])}." if other else ""
    remarks.note(f"{folder}: taken to hold {counted(len(found), 'submission')}.{left_out}")
    return found
