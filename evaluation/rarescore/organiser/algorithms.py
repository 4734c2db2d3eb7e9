"""A participant's algorithm, as a container image or a plain command, and what runs its jobs."""

import hashlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import BinaryIO, NamedTuple

from rarescore import grand_challenge as platform
from rarescore.display import printable, quoted
from rarescore.messages import SubmissionError, UsageError
from rarescore.organiser import invoke
from rarescore.organiser.engines import LocalImage

_METHOD = "org.grand-challenge.api-method"
_SCRIPTS = (".py", ".sh", ".r", ".jl")
_SECONDS_FOR_ENGINE = 60
"""What a container engine may take to start a container, before the server's own time runs."""
_NEVER_HEALTHY = (
    f"the server ended, or GET /health gave no 200 on port {invoke.PORT} within "
    f"{invoke.SECONDS_TO_START} s. Read the log of the first job that failed so."
)


class Folders(NamedTuple):
    """What one job reads and writes."""

    input: Path
    output: Path
    model: Path | None


class Launch(NamedTuple):
    """How to start an algorithm's process."""

    words: Sequence[str]
    environment: Mapping[str, str] | None = None


@dataclass(frozen=True)
class Command:
    """A program on this machine. Nothing isolates it."""

    words: Sequence[str]
    is_server = False

    @property
    def name(self) -> str:
        """What the user called it."""
        return shlex.join(self.words)

    def version(self) -> str:
        """A fingerprint of the scripts that the command names."""
        if shutil.which(self.words[0]) is None:
            raise UsageError(
                f"{quoted(self.words[0])}: there is no such program. Check the command after --."
            )
        scripts = [Path(word) for word in self.words if word.lower().endswith(_SCRIPTS)]
        return fingerprint(filter(os.path.isfile, scripts), by_content=True)

    @contextmanager
    def launch(self, folders: Folders) -> Iterator[Launch]:
        """The command, with its folders in environment variables."""
        named = {f"RARESCORE_{key.upper()}": str(v) for key, v in folders._asdict().items() if v}
        yield Launch(self.words, {**os.environ, **named})

    def unlock(self, folder: Path) -> None:
        """Let this user remove what the jobs left, such as a folder that they made read-only."""
        for parent, folders, _ in os.walk(folder):
            for path in (Path(parent, name) for name in folders):
                if not path.is_symlink():
                    path.chmod(0o700)


@dataclass(frozen=True)
class ContainerImage(LocalImage):
    """An image, run as the platform runs it: at the platform's paths, with no network."""

    gpus: bool = False

    @property
    def method(self) -> str:
        """How the platform calls it. It reads the label in lower case, without quotes."""
        labels = self.described["Config"].get("Labels") or {}
        value = next((labels[key] for key in labels if key.strip().lower() == _METHOD), "exec")
        return re.sub("['\"]", "", value).strip().lower()

    @property
    def is_server(self) -> bool:
        """Whether one process does job after job."""
        return self.method == "invoke"

    def version(self) -> str:
        """The image's id, if the platform would take the image."""
        system = f"{self.described['Os']}/{self.described['Architecture']}"
        if system != "linux/amd64":
            fault = f"is for {printable(system)}. Build it with --platform linux/amd64"
        elif re.fullmatch(r"(root|0*)(:.*)?", self.described["Config"].get("User") or ""):
            fault = "runs as root. End its Dockerfile with another user, such as USER 1000:1000"
        elif self.method not in ("exec", "invoke"):
            fault = f"has the label {_METHOD}={quoted(self.method)}. Make that exec or invoke"
        else:
            return str(self.described["Id"])
        raise SubmissionError(f"{quoted(self.name)}: the platform refuses an image that {fault}.")

    @contextmanager
    def launch(self, folders: Folders) -> Iterator[Launch]:
        """A container, which is removed afterwards. A server runs under `invoke.py`."""
        command = self.entry_point()
        if self.is_server:
            python = command[0] if re.search(r"python[\d.]*$", command[0]) else "python3"
            command = [python, "-c", Path(invoke.__file__).read_text(), *command]
        mounts = ["-v", f"{folders.input}:{platform.INPUT.as_posix()}:ro"]
        given = {platform.OUTPUT: folders.output, platform.MODEL: folders.model}
        for inner in (platform.OUTPUT, platform.MODEL, *platform.SCRATCH):
            if (outer := given.get(inner)) is None:
                outer = folders.output.with_name(inner.name)
                outer.mkdir()
                outer.chmod(0o777)
            mounts += ["-v", f"{outer}:{inner.as_posix()}"]
        options = [*mounts, "--env", "PYTHONUNBUFFERED=1"]  # as the platform sets it
        with self.container(options, command, read_only=False, gpus=self.gpus) as words:
            yield Launch(words)

    def unlock(self, folder: Path) -> None:
        """Let this user remove what the jobs left. It is the image's user's, who must allow it."""
        folder.chmod(0o755)
        inner = platform.OUTPUT.as_posix()
        mount, command = ["-v", f"{folder}:{inner}"], ["chmod", "-R", "a+rwX", inner]
        with self.container(mount, command, read_only=True) as words:
            subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, check=False)


@contextmanager
def work_folder(algorithm: Command | ContainerImage) -> Iterator[Path]:
    """A temporary folder for jobs to write in. What cannot be removed from it stops nothing."""
    folder = Path(tempfile.mkdtemp())
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        if folder.exists():
            with suppress(OSError):
                algorithm.unlock(folder)
            shutil.rmtree(folder, ignore_errors=True)


def fingerprint(paths: Iterable[Path], *, by_content: bool = False) -> str:
    """Text that changes when one of the files does. Large ones are told by size and date."""
    digest = hashlib.sha256()
    for path in paths:
        stat = path.stat()
        digest.update(
            path.read_bytes() if by_content else b"%d %d " % (stat.st_size, stat.st_mtime_ns)
        )
    return digest.hexdigest()[:16]


class Runner(ExitStack):
    """Gives each job new folders and a new process. Call `prepare`, fill the input, then `run`."""

    def __init__(
        self, algorithm: Command | ContainerImage, model: Callable[[], Path | None]
    ) -> None:
        super().__init__()
        self._algorithm, self._model = algorithm, model

    def prepare(self, log: BinaryIO) -> Folders:
        """The next job's folders, with an empty input. Those of the last job are gone.

        `log` is for a runner that starts something before the job, as `ServerRunner` does.
        """
        self.close()
        work = self.enter_context(work_folder(self._algorithm))
        self._folders = folders = Folders(work / "input", work / "output", self._model())
        for folder, rights in ((work, 0o755), (folders.input, 0o755), (folders.output, 0o777)):
            folder.mkdir(exist_ok=True)
            folder.chmod(rights)
        return folders

    def run(self, log: BinaryIO, seconds: float) -> str | None:
        """Do the job. The result says how it failed, and is `None` if it did not."""
        process = self._start(subprocess.DEVNULL, log)
        try:
            code = process.wait(seconds)
        except subprocess.TimeoutExpired:
            return _too_slow(seconds)
        finally:
            _kill(process)
        return f"it failed with exit code {code}. Read its log." if code else None

    def _start(self, stdin: int, stdout: int | BinaryIO) -> subprocess.Popen[bytes]:
        launch = self.enter_context(self._algorithm.launch(self._folders))
        try:
            process = subprocess.Popen(
                launch.words,
                stdin=stdin,
                stdout=stdout,
                stderr=subprocess.STDOUT,
                env=launch.environment,
                start_new_session=True,
            )
        except OSError as error:
            raise UsageError(
                f"{quoted(launch.words[0])}: cannot be started ({error.strerror}). Check the "
                "command."
            ) from None
        self.enter_context(process)
        self.callback(_kill, process)
        return process


class ServerRunner(Runner):
    """Starts an `invoke` server on an empty input, and keeps it for as long as it answers well."""

    _server: subprocess.Popen[bytes] | None = None
    _start_failed = False
    """Such a server is not started again, since each try may take five minutes."""

    def prepare(self, log: BinaryIO) -> Folders:
        """The running server's folders, or else those of a new one, once it is healthy."""
        has_ended = self._server is None or self._server.returncode is not None
        if has_ended and not self._start_failed:
            super().prepare(log)
            self._server = self._start(subprocess.PIPE, subprocess.PIPE)
            seconds = invoke.SECONDS_TO_START + _SECONDS_FOR_ENGINE
            self._start_failed = _wait_until_ready(self._server, log, seconds) is not _State.READY
        for path in self._folders.input.iterdir():
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
        return self._folders

    def run(self, log: BinaryIO, seconds: float) -> str | None:
        """Ask for the job. The result says how it failed, and is `None` if it did not."""
        if self._start_failed:
            return _NEVER_HEALTHY
        assert self._server is not None and self._server.stdin is not None
        with suppress(OSError):  # a server that has ended takes no job
            os.write(self._server.stdin.fileno(), b"job\n")
        state = _wait_until_ready(self._server, log, seconds)
        if state is _State.ENDED:
            return "the server ended, or POST /invoke did not give 201. Read its log."
        return _too_slow(seconds) if state is _State.LATE else None


def runner_for(algorithm: Command | ContainerImage, model: Callable[[], Path | None]) -> Runner:
    """The runner that calls an algorithm as the platform would. `model` gives its model folder."""
    return (ServerRunner if algorithm.is_server else Runner)(algorithm, model)


def _too_slow(seconds: float) -> str:
    return (
        f"it was stopped at the time limit of {seconds:g} s. Make the algorithm faster, or raise "
        "--timeout."
    )


class _State(Enum):
    READY = auto()
    ENDED = auto()
    LATE = auto()


def _wait_until_ready(server: subprocess.Popen[bytes], log: BinaryIO, seconds: float) -> _State:
    """Copy what the server prints to the log, until it is ready, has ended or is too late."""
    late = threading.Event()

    def stop() -> None:
        late.set()
        _kill(server)

    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), stop)
    timer.start()
    try:
        for line in server.stdout or ():
            log.write(line.removesuffix(invoke.READY))
            log.flush()
            if line.endswith(invoke.READY) and not late.is_set():
                return _State.READY
        server.wait()
        return _State.LATE if late.is_set() else _State.ENDED
    finally:
        timer.cancel()


def _kill(process: subprocess.Popen[bytes]) -> None:
    """End a process and all that it started, which must not write into a later job."""
    with suppress(OSError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
