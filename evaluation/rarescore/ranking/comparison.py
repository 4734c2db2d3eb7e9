"""The work of `rarescore compare`: from paths to named submissions, a ranking, and who moved."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rarescore.challenge.challenge import AnyChallenge
from rarescore.challenge.opening import Flags, open_challenge, open_shared
from rarescore.challenge.runs import OUT_OF_FOLD, note_unused_groups, note_validation_sets, table_of
from rarescore.display import counted, first_few
from rarescore.files.output import Document
from rarescore.files.sources import is_junk, open_files
from rarescore.grand_challenge import JOB_LIST, REHEARSAL
from rarescore.grand_challenge.jobs import find_job_list
from rarescore.inputs.ids import repeated
from rarescore.messages import InputError, Messages, UsageError
from rarescore.ranking.leaderboard import rank_submissions
from rarescore.ranking.movement import Movement, read_earlier, saved_standings
from rarescore.ranking.non_inferiority import checked_margin
from rarescore.ranking.result import Ranking

_EXTENSION = re.compile(r"(?<=.)(\.[a-z][a-z0-9]*)?(\.gz)?$", re.IGNORECASE)
_PROSE = (".md", ".pdf", ".html")


@dataclass(frozen=True)
class Comparison:
    """A challenge, the ranking of its submissions, and any movement since an earlier ranking."""

    challenge: AnyChallenge
    ranking: Ranking
    movement: Movement | None

    def to_dict(self) -> Document:
        """The document of `compare --json`."""
        against = {"against": self.movement.to_dict()} if self.movement else {}
        return {**self.ranking.to_dict(), **against}

    def to_text(self) -> str:
        """What `rarescore compare` prints below the notes."""
        text = self.ranking.to_text()
        return f"{text}\n\n{self.movement}" if self.movement else text


def compare_files(
    submissions: Sequence[Path],
    labels: Path | None,
    flags: Flags,
    messages: Messages,
    *,
    by: Sequence[str],
    reference: str | None,
    margin: float | None,
    against: Path | None,
) -> Comparison:
    """Rank the submissions at these paths. Without `labels`, they must hold their own."""
    paths = name_submissions(submissions, labels, messages)
    checked = checked_margin(reference, margin, list(paths))
    earlier = read_earlier(against) if against else None
    note_validation_sets(paths.values(), messages)
    if labels:
        note_unused_groups(paths.values(), flags, messages)
        challenge = open_challenge(labels, flags, messages)
    else:
        challenge = open_shared(paths, flags, messages)
    readers = {name: partial(challenge.read, path) for name, path in paths.items()}
    ranking = rank_submissions(challenge, readers, messages, by=by, margin=checked)
    movement = None
    if earlier and ranking.entries:
        movement = Movement(
            source=str(against), earlier=earlier, now=saved_standings(ranking.to_dict())
        )
    return Comparison(challenge=challenge, ranking=ranking, movement=movement)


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
