"""`rehearse`: one job per stack, and the input folder that the platform would make of them."""

import contextlib
import os
import shutil
import tarfile
import time
import uuid
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel

from rarescore.challenge.plugin_readers import PluginJob
from rarescore.display import counted, quoted
from rarescore.files.output import Document, require_empty, to_json, write_file
from rarescore.files.sources import is_within
from rarescore.files.stacks import count_frames
from rarescore.files.stored import Stored
from rarescore.grand_challenge import INPUT_LIST, JOB_LIST, REHEARSAL
from rarescore.messages import InputError, LabelsError, UsageError, blame
from rarescore.organiser.algorithms import (
    Command,
    ContainerImage,
    Runner,
    fingerprint,
    runner_for,
    work_folder,
)
from rarescore.organiser.sockets import Sockets

_LOCK = ".rehearsal.lock"


class JobRun(BaseModel, frozen=True):
    """How the job on one stack went."""

    stack: str
    frames: int
    version: str
    """A fingerprint of the stack, the algorithm and its model."""
    started_at: datetime
    seconds: float
    fault: str | None
    log: str


class RehearsalRecord(Stored):
    """What a folder holds so far, so that a rehearsal can resume."""

    algorithm: str
    runs: list[JobRun]


@dataclass(frozen=True)
class Rehearsal:
    """An algorithm, and where and how it runs."""

    algorithm: Command | ContainerImage
    out: Path
    sockets: Sockets
    model: Path | None
    seconds: float

    def run(
        self, stacks: Sequence[Path], force: bool, tell: Callable[[JobRun, bool], None]
    ) -> list[JobRun]:
        """Run or resume the jobs. `tell` hears of each, and whether it was done before.

        The job list exists only while every job has succeeded, as on the platform.
        """
        with blame(LabelsError):
            frames = [count_frames(stack) for stack in stacks]
        version = f"{self.algorithm.version()} "
        version += model_version(self.model) if self.model else fingerprint([])
        try:
            with (
                self._alone(),
                self._model_folder() as model,
                runner_for(self.algorithm, model) as runner,
            ):
                known = self._earlier_runs(force)
                self._save(known)
                (self.out / JOB_LIST).unlink(missing_ok=True)
                for stack, count in zip(stacks, frames, strict=True):
                    files = [each.file for each in self.sockets.inputs_of(stack)]
                    current = f"{version} {fingerprint(files)}"
                    if not (done := self._still_holds(known.get(stack.name), stack, current)):
                        if known.pop(stack.name, None):
                            self._save(known)
                        known[stack.name] = self._run_job(stack, count, current, runner)
                        self._save(known)
                    tell(known[stack.name], done)
                runs = [known[stack.name] for stack in stacks]
                if not any(run.fault for run in runs):
                    jobs = list(map(self._listed, runs, stacks))
                    write_file(self.out / JOB_LIST, to_json(jobs))
                return runs
        except OSError as error:
            raise UsageError(
                f"{error.filename or self.out}: cannot be used ({error.strerror or error}). Check "
                "the rights and the free space, then run the same command to resume."
            ) from None

    def _alone(self) -> AbstractContextManager[object]:
        """A lock on the folder, which ends with the process."""
        if not any((self.out / name).is_file() for name in (REHEARSAL, _LOCK)):
            require_empty(self.out)
        self.out.mkdir(parents=True, exist_ok=True)
        try:
            return FileLock(self.out / _LOCK).acquire(timeout=0)
        except Timeout:
            raise UsageError(
                f"{self.out}: another rehearsal is running in this folder. Wait for it to end, or "
                "choose another folder."
            ) from None

    @contextmanager
    def _model_folder(self) -> Iterator[Callable[[], Path | None]]:
        """What gives each job its model. A plain command gets a folder as it is."""
        if self.model is None or (self.model.is_dir() and isinstance(self.algorithm, Command)):
            yield lambda: self.model and self.model.resolve()
        else:
            with WorkingCopy(self.model, self.algorithm) as copy:
                yield copy.folder

    def _earlier_runs(self, force: bool) -> dict[str, JobRun]:
        if not (self.out / REHEARSAL).is_file():
            return {}
        record = RehearsalRecord.read(self.out / REHEARSAL, "rarescore rehearse")
        done = sum(run.fault is None for run in record.runs)
        if record.algorithm == self.algorithm.name and not force:
            # No fingerprint sees all that an algorithm imports, so only an unfinished one resumes.
            is_finished = (self.out / JOB_LIST).exists()
            # A server's job may have failed on what earlier jobs left, and would pass by itself.
            server_failed = self.algorithm.is_server and done < len(record.runs)
            return {} if is_finished or server_failed else {run.stack: run for run in record.runs}
        if done and not force:
            raise UsageError(
                f"{self.out}: this holds {counted(done, 'job')} of {quoted(record.algorithm)}. "
                "Choose a new folder, or add --force to run every job anew."
            )
        return {}

    def _save(self, runs: dict[str, JobRun]) -> None:
        record = RehearsalRecord(
            format_version=1, algorithm=self.algorithm.name, runs=list(runs.values())
        )
        write_file(self.out / REHEARSAL, record.to_json(), force=True)

    def _kept(self, stack: str) -> Path:
        return self.out / _pk(stack) / "output"

    def _still_holds(self, run: JobRun | None, stack: Path, version: str) -> bool:
        if run is None or run.fault or run.version != version or run.seconds > self.seconds:
            return False
        return self._fault(self._kept(run.stack), stack, run.frames) is None

    def _run_job(self, stack: Path, frames: int, version: str, runner: Runner) -> JobRun:
        log, kept = Path("logs", f"{stack.name}.log"), self._kept(stack.name)
        (self.out / "logs").mkdir(exist_ok=True)
        if kept.exists():
            shutil.rmtree(kept)
        with (self.out / log).open("wb") as stream:
            folders = runner.prepare(stream)
            self._fill(folders.input, stack)
            started_at, start = datetime.now(UTC), time.monotonic()
            fault = runner.run(stream, self.seconds)
            seconds = min(round(time.monotonic() - start, 3), self.seconds)
            fault = fault or self._fault(folders.output, stack, frames)
            if fault is None:
                for socket in self.sockets.outputs:
                    for file in socket.find(folders.output, self._output_name):
                        write_file(kept / file.relative_to(folders.output), file.read_bytes())
        return JobRun(
            stack=stack.name,
            frames=frames,
            version=version,
            started_at=started_at,
            seconds=seconds,
            fault=fault,
            log=log.as_posix(),
        )

    def _fill(self, folder: Path, stack: Path) -> None:
        """A copy of each input for any user to read. Images get new names, as on the platform."""
        listed = []
        for given in self.sockets.inputs_of(stack):
            name = f"{uuid.uuid4()}{given.file.suffix.lower()}"
            copy = folder / given.path / name if given.is_image else folder / given.path
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(given.file, copy)
            listed.append(given.listed(name))
        (folder / INPUT_LIST).write_text(to_json(listed))
        for path in folder.rglob("*"):
            path.chmod(0o755 if path.is_dir() else 0o644)

    @property
    def _output_name(self) -> str:
        return "/output" if isinstance(self.algorithm, ContainerImage) else "$RARESCORE_OUTPUT"

    def _fault(self, output: Path, stack: Path, frames: int) -> str | None:
        """What is wrong with a job's outputs, if anything."""
        try:
            outputs = {
                each.slug: each.require_valid(
                    each.find(output, self._output_name)[0], stack, frames
                )
                for each in self.sockets.outputs
            }
            if self.sockets.check_job:
                inputs = {each.slug: each.content for each in self.sockets.inputs_of(stack)}
                self.sockets.check_job(PluginJob(inputs, outputs))
        except InputError as error:
            # Its remedy is a change of settings, which a participant cannot make.
            return str(replace(error.message, remedy=""))
        return None

    def _listed(self, run: JobRun, stack: Path) -> Document:
        return {
            "pk": _pk(run.stack),
            "inputs": [each.listed(each.file.name) for each in self.sockets.inputs_of(stack)],
            "outputs": [socket.listed(_pk(run.stack)) for socket in self.sockets.outputs],
            "status": "Succeeded",
            "started_at": run.started_at.isoformat(),
            "completed_at": (run.started_at + timedelta(seconds=run.seconds)).isoformat(),
        }


def _pk(stack: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"rarescore:{stack}"))


def model_version(model: Path) -> str:
    """Text that changes when the tarball does, or anything in the folder."""
    return fingerprint(sorted(filter(os.path.exists, [model, *model.rglob("*")])))


class WorkingCopy(contextlib.ExitStack):
    """A copy of a folder or tarball. It may be large, so it is made again only once changed."""

    def __init__(self, model: Path, algorithm: Command | ContainerImage) -> None:
        super().__init__()
        self._model, self._algorithm = model, algorithm
        self._made: tuple[Path, str] | None = None

    def folder(self) -> Path:
        """The copy, as it was uploaded."""
        if self._made is None or model_version(self._made[0]) != self._made[1]:
            self.close()
            private = self.enter_context(work_folder(self._algorithm))
            (copy := private / "model").mkdir()
            if self._model.is_dir():
                shutil.copytree(self._model, copy, dirs_exist_ok=True)
            else:
                _unpack(self._model, copy)
            for path in (copy, *copy.rglob("*")):
                if not path.is_symlink():
                    path.chmod(0o777)
            self._made = copy, model_version(copy)
        return self._made[0]


def _unpack(tarball: Path, folder: Path) -> None:
    """Unpack the tarball, and refuse a device, or a path or link that leads out of the folder.

    Python has the filter for that from 3.11.4 on. Without it, every link is refused.
    """
    remedy = "Pack the weights with `tar -czhf model.tar.gz -C FOLDER .`"

    def refusal(member: tarfile.TarInfo) -> UsageError:
        fault = "is a device, or a link or path that may lead out of the tarball"
        return UsageError(f"{tarball}: {quoted(member.name)} {fault}. {remedy}")

    try:
        with tarfile.open(tarball, "r:gz") as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            for member in archive if archive.extraction_filter is None else ():
                is_plain = member.isfile() or member.isdir()
                if not (is_plain and is_within(folder / member.name, folder)):
                    raise refusal(member)
            archive.extractall(folder)
    except (tarfile.TarError, EOFError, zlib.error, KeyError) as error:  # KeyError: a broken link
        if refused := getattr(error, "tarinfo", None):
            raise refusal(refused) from None
        raise UsageError(f"{tarball}: this is no whole .tar.gz file. {remedy}") from None
