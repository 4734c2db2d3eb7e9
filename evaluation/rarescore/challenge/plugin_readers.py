"""A plug-in's readers. What they return becomes an ordinary table, which any task then checks.

A reader gets copies in a temporary folder. So archives are unpacked for it, the limits on input
hold, and no link in an upload can lead it to the labels.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from rarescore.challenge.plugin_jobs import (
    Account,
    account_for_cases,
    cases_named,
    inputs_of,
    masked,
    public_ids,
)
from rarescore.challenge.task import AnyTask
from rarescore.display import quoted
from rarescore.files.archives import Allowance
from rarescore.files.columns import as_text, name_key
from rarescore.files.sources import FileSet, Source, as_files
from rarescore.grand_challenge import SETTINGS
from rarescore.grand_challenge.jobs import Job, find_job_list, read_jobs
from rarescore.inputs.cases import CaseTable
from rarescore.inputs.schema import ID, PATIENT
from rarescore.messages import (
    InputError,
    LabelsError,
    Messages,
    SubmissionError,
    UsageError,
)
from rarescore.plugin import Plugin
from rarescore.settings import Settings

_SINGLE_UPLOAD = PurePosixPath("predictions.csv")
"""What the platform calls an upload of one file, whatever it holds."""
_OF_VIDEOS = "video", "video_name", "recording"
"""The names of the events task's ids that do not end in `id`."""
_REFUSED_JOBS = (
    "The table that read_job made of the jobs' outputs was refused: a case is missing, unknown or "
    "repeated, or a value is missing or out of range. Try the algorithm with `rarescore rehearse`."
)


@dataclass(frozen=True)
class PluginJob:
    """What `read_job` gets."""

    inputs: Mapping[str, Any]
    """Under each socket's slug, the name of its image or file, or its value."""
    outputs: Mapping[str, Any]
    """Under each socket's slug, the parsed JSON, or the `Path` of an image or another file."""


class JobTable(FileSet):
    """The table that `read_job` made. A row with only an id is a case whose job found nothing."""


def labels_by_plugin(plugin: Plugin, given: FileSet, files: FileSet) -> FileSet:
    """The table of `read_labels`, if there is that. `files` are those `given`, less settings."""
    if _are_in_memory(files) or not plugin.has("read_labels"):
        return files
    with_settings = (s.path.parent for s in given.sources if s.path.name.casefold() == SETTINGS)
    with _copied(files.sources) as folder:
        folder /= next(with_settings, "")
        frame = _frame(plugin, "read_labels", folder, on=files.name)
    return _as_table(plugin, "read_labels", frame, files.name)


@contextmanager
def submission_by_plugin(
    plugin: Plugin,
    files: FileSet,
    settings: Settings,
    cases: CaseTable | None,
    messages: Messages,
    phase: str,
) -> Iterator[tuple[FileSet, Any]]:
    """The files and the settings under which the task reads a submission, within this context.

    They are the given ones, unless the plug-in has a reader for it. `phase` is the platform's.
    """
    as_upload = settings.model_copy(update={"submission": "file"})
    if _are_in_memory(files):
        yield files, settings
    elif job_list := plugin.has("read_job") and _job_list(plugin, files, phase):
        read = _read_jobs(plugin, files, job_list, cases, messages, public=bool(phase))
        frame, missing = _join_jobs(plugin, read, cases, settings, files.name, messages)
        table = _as_table(plugin, "read_job", frame, files.name)
        try:
            yield table, as_upload
        except (InputError, SubmissionError) as error:
            # A table's public messages may quote it, but an algorithm has seen the hidden images.
            raise type(error)(str(error), public=_REFUSED_JOBS) from None
        if missing:
            messages.problem(missing)
    elif plugin.has("read_upload") and phase != "algorithm":
        sources = [replace(s, path=_SINGLE_UPLOAD) if files.single else s for s in files.sources]
        with _copied(sources) as folder:
            frame = _frame(plugin, "read_upload", folder, on=files.name)
        if not len(frame):
            frame = _with_empty_cases(frame, _id_column(frame, cases, settings), cases)
        yield _as_table(plugin, "read_upload", frame, files.name), as_upload
    else:
        yield files, settings


def _are_in_memory(files: FileSet) -> bool:
    return any(source.in_memory for source in files.sources)


def _job_list(plugin: Plugin, files: FileSet, phase: str) -> Source | None:
    """An upload in the organiser's own format may look like broken JSON, and is no job list."""
    try:
        return find_job_list(files, phase or None)
    except InputError:
        if phase or not plugin.has("read_upload"):
            raise
        return None


@contextmanager
def _copied(sources: Iterable[Source]) -> Iterator[Path]:
    """A folder with these files, each at its own path."""
    allowance = Allowance()
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for source in sources:
            if source.path.is_absolute() or ".." in source.path.parts or "\\" in str(source.path):
                raise InputError(f"{source.name}: this path is not plain. Pack the files again.")
            allowance.spend_file(source.name, len(data := source.read()))
            try:
                (copy := Path(folder, source.path)).parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(data)
            except (OSError, ValueError):
                raise InputError(
                    f"{source.name}: this cannot be copied. Check its name and the free space."
                ) from None
        yield Path(folder)


# From what a reader returns to a table


def _frame(plugin: Plugin, reader: str, argument: object, on: str) -> Any:
    """A reader's rows as a DataFrame. Plain values stay objects, so a gap makes no 1 a 1.0."""
    import pandas

    rows = plugin.call(reader, argument, on=on)
    try:
        if rows is None:
            raise ValueError("it returned None")
        frame = rows if isinstance(rows, pandas.DataFrame) else pandas.DataFrame(rows, dtype=object)
        if not frame.columns.is_unique:
            raise ValueError("two columns have one name")
        named = [name for name in frame.index.names if name and name not in frame.columns]
        return (frame.reset_index(named) if named else frame).rename(columns=str)
    except (ValueError, TypeError) as error:
        remedy = "Return a DataFrame, a list of rows as dicts, or a dict of columns."
        raise plugin.fault(reader, f"gave no table for {on} ({error}). {remedy}") from None


def _as_table(plugin: Plugin, reader: str, frame: Any, name: str) -> FileSet:
    for column, cells in frame.items():
        types = set(map(type, cells.dropna())) if cells.dtype == object else set()
        if types & {np.ndarray, set}:
            fault = f"put arrays or sets in {quoted(column)}, which would reach a metric as lists."
            raise plugin.fault(reader, f"{fault} Give lists, as from .tolist().")
        if str in types and types & {int, float}:
            is_text = cells.dropna().map(lambda cell: isinstance(cell, str)).to_numpy()
            odd = np.argmax(is_text != (is_text.mean() > 0.5))
            row = frame[cells.notna().to_numpy()].iloc[odd].to_dict()
            fault = f"gave both text and numbers in {quoted(column)}, as in the row {row!r:.200}."
            raise plugin.fault(reader, f"{fault} Convert each value, or refuse it.")
    try:
        table = as_files(frame.reset_index(drop=True), f"{name}, as {reader} read it")
    except InputError as error:
        raise plugin.fault(reader, f"gave a table that cannot be read. {error}") from None
    return JobTable(table.name, table.sources, table.single) if reader == "read_job" else table


def _named_as_ids(frame: Any, settings: Settings) -> list[str]:
    """The columns whose names an id may have, the likeliest first."""
    name_of = {name_key(name): name for name in frame.columns}
    keys = ID.preferring(name_key(getattr(settings, "id_column", None) or "id"))
    others = (key for key in name_of if key.endswith("id") and key not in PATIENT)
    return [name_of[key] for key in keys.also(*others, *_OF_VIDEOS) if key in name_of]


def _id_column(frame: Any, cases: CaseTable | None, settings: Settings) -> str:
    """The column of the ids, before any task has read the table: the likeliest that names cases."""
    likely = _named_as_ids(frame, settings)

    def names_cases(column: str) -> bool:
        ids = _ids(frame, column)
        return bool(cases and ids and all(cases_named([each], cases) for each in ids))

    return next(filter(names_cases, likely), likely[0] if likely else "id")


def _ids(frame: Any, column: str) -> set[str]:
    return set(map(as_text, frame.get(column, ())))


def _with_empty_cases(
    frame: Any, id_column: str, cases: CaseTable | None, empty: Sequence[str] = ()
) -> Any:
    """The table with a row for each `empty` case. A file must have a row, so one case gets one."""
    if not (empty or len(frame)):
        empty = public_ids(cases)[:1] if cases else ["any"]
    added = frame[:0].reindex(range(len(empty))).assign(**{id_column: list(empty)})
    return _joined([frame, added]) if empty else frame


def _joined(frames: Sequence[Any]) -> Any:
    import pandas

    if len({tuple(frame.dtypes.items()) for frame in frames}) > 1:
        frames = [frame.astype(object) for frame in frames]  # or a gap would make a 1 a 1.0
    return pandas.concat(frames)


# Jobs


def check_job(task: AnyTask, settings: Settings, job: PluginJob) -> None:
    """For `rehearse`: raise an `InputError` if `read_job` or the task refuses one job's outputs."""
    plugin, name = settings.plugin, quoted(next(iter(job.inputs.values())))
    assert plugin is not None
    try:
        rows = _frame(plugin, "read_job", job, on=name)
        _require_ids(plugin, rows, settings)
        rows = rows[rows.count(axis="columns") > 1]  # a row with only an id has nothing to check
        if len(rows):
            table = _as_table(plugin, "read_job", rows, "the output")
            task.check(table, None, settings.model_copy(update={"submission": "file"}), Messages())
    except SubmissionError as error:
        raise InputError(str(error)) from None


def _require_ids(plugin: Plugin, rows: Any, settings: Settings) -> None:
    if len(rows) and not _named_as_ids(rows, settings):
        remedy = 'Put each row\'s case in a column of that name, or in "video_id" for events.'
        raise plugin.fault("read_job", f'gave rows with no "id". {remedy}')


def _read_jobs(
    plugin: Plugin,
    files: FileSet,
    job_list: Source,
    cases: CaseTable | None,
    messages: Messages,
    *,
    public: bool,
) -> list[tuple[Job, Any]]:
    """Each job with its rows. `check` lists every job that is refused."""
    if not (jobs := read_jobs(job_list)):
        raise InputError(f"{job_list.name}: the list of jobs is empty. Run the algorithm first.")
    written = _files_by_output(files, job_list)
    read, refused = [], []
    for job in jobs:
        try:
            read.append((job, _rows_of_job(plugin, job, job_list, written, cases, public=public)))
        except (InputError, SubmissionError) as error:
            refused.append(error)
    for earlier in refused[:-1]:
        messages.problem(earlier)
    if refused:
        raise refused[-1]
    return read


def _join_jobs(
    plugin: Plugin,
    read: Sequence[tuple[Job, Any]],
    cases: CaseTable | None,
    settings: Settings,
    name: str,
    messages: Messages,
) -> tuple[Any, LabelsError | None]:
    """The rows of all jobs, and the `fault` of their `Account`."""
    for _, rows in read:
        _require_ids(plugin, rows, settings)
    frame, account = _joined([rows for _, rows in read]), Account()
    column = _id_column(frame, cases, settings)
    if cases and cases.ids and not cases.stacks:
        ids_of_jobs = [(job, _ids(rows, column)) for job, rows in read]
        account = account_for_cases(ids_of_jobs, cases, name, messages)
    return _with_empty_cases(frame, column, cases, account.empty), account.fault


def _files_by_output(files: FileSet, job_list: Source) -> dict[PurePosixPath, list[Source]]:
    """The files under their own path and their folder's, as seen from the job list."""
    found: dict[PurePosixPath, list[Source]] = {}
    for source in files.sources:
        if source.path.is_relative_to(job_list.path.parent):
            path = source.path.relative_to(job_list.path.parent)
            for place in (path, path.parent):
                found.setdefault(place, []).append(replace(source, path=path))
    return found


def _rows_of_job(
    plugin: Plugin,
    job: Job,
    job_list: Source,
    written: Mapping[PurePosixPath, Sequence[Source]],
    cases: CaseTable | None,
    *,
    public: bool,
) -> Any:
    documents, others = {}, {}
    job.require_success()
    for output in job.outputs:
        if (socket := output.described) is None:
            continue
        if not public and job.only_links(socket.slug, job_list):
            raise UsageError(
                f"{job_list.name}: this list of jobs holds only links to their outputs, as the "
                "platform gives it. Download them with `rarescore collect`, and give that folder."
            )
        if not output.image and (
            output.value is not None or socket.relative_path.endswith(".json")
        ):
            documents[socket.slug] = job.output(socket.slug, job_list)
        elif len(own := written.get(PurePosixPath(job.output_path(socket.slug)), ())) == 1:
            others[socket.slug] = own[0]
        else:
            raise InputError(
                f"{job.title}: there is not exactly one file for {quoted(socket.slug)}. Write one."
            )
    with _copied(others.values()) as folder:
        paths = {slug: folder / source.path for slug, source in others.items()}
        try:
            return _frame(
                plugin, "read_job", PluginJob(inputs_of(job), documents | paths), job.title
            )
        except SubmissionError as error:
            public_text = f"{job.title}: {masked(error.public, job, cases)}"
            raise SubmissionError(str(error), source=job.title, public=public_text) from None
