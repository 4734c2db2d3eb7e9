"""Running a participant's algorithm once: an image in a container engine, or a plain command."""

import contextlib
import hashlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

from rarescore import grand_challenge as platform
from rarescore.display import printable, quoted
from rarescore.errors import UsageError

ENGINES = ("docker", "podman", "buildah")
_ALL_GPUS = "nvidia.com/gpu=all"
_SCRIPTS = (".py", ".sh", ".r", ".jl")


class Folders(NamedTuple):
    """What one job reads and writes."""

    input: Path
    output: Path
    model: Path | None


@dataclass(frozen=True)
class Command:
    """A program on this machine. Nothing isolates it."""

    words: Sequence[str]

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

    def run(self, folders: Folders, log: BinaryIO, seconds: float) -> int | None:
        """The exit code, or `None` when the time ran out."""
        named = {f"RARESCORE_{key.upper()}": str(v) for key, v in folders._asdict().items() if v}
        return _run_for(self.words, log, seconds, {**os.environ, **named})


@dataclass(frozen=True)
class Image:
    """An image, run as the platform runs it: at the platform's paths, with no network."""

    name: str
    engine: str
    gpus: bool = False

    def version(self) -> str:
        """The image's id. It is never pulled."""
        inspect = ["inspect", "--type", "image", "--format"]
        field = "{{.FromImageID}}" if self.engine == "buildah" else "{{.Id}}"
        return self._ask(*inspect, field, "--", self.name)

    def run(self, folders: Folders, log: BinaryIO, seconds: float) -> int | None:
        """The exit code, or `None` when the time ran out."""
        mounts = ["-v", f"{folders.input}:{platform.INPUT}:ro"]
        mounts += ["-v", f"{folders.output}:{platform.OUTPUT}"]
        mounts += ["-v", f"{folders.model}:{platform.MODEL}:ro"] if folders.model else []
        with self._container(mounts) as words:
            return _run_for(words, log, seconds)

    @contextlib.contextmanager
    def _container(self, mounts: list[str]) -> Iterator[list[str]]:
        name = f"rarescore-{uuid.uuid4().hex[:12]}"
        flags = ["--network", "none", *mounts]
        if self.gpus:
            flags += ["--gpus", "all"] if self.engine == "docker" else ["--device", _ALL_GPUS]
        try:
            if self.engine == "buildah":
                yield self._buildah_words(name, flags)
            else:
                flags += ["--read-only", "--tmpfs", "/tmp:exec", "--shm-size", "2g"]
                flags += ["--security-opt", "label=disable", "--pull", "never"]
                yield [self.engine, "run", "--name", name, *flags, "--", self.name]
        finally:
            force = [] if self.engine == "buildah" else ["--force"]
            subprocess.run([self.engine, "rm", *force, name], capture_output=True, check=False)

    def _buildah_words(self, name: str, flags: list[str]) -> list[str]:
        """Buildah neither applies the entry point nor, in a chroot, cuts the network by itself."""
        described = json.loads(self._ask("inspect", "--type", "image", "--", self.name))
        config = described["OCIv1"]["config"]
        entry = [*(config.get("Entrypoint") or []), *(config.get("Cmd") or [])]
        if not entry:
            raise UsageError(f"{quoted(self.name)}: the image has no ENTRYPOINT. Give it one.")
        self._ask("from", "--pull-never", "--name", name, "--", self.name)
        isolate = []
        if os.environ.get("BUILDAH_ISOLATION") == "chroot":
            isolate = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
            isolate = isolate if os.geteuid() == 0 else ["buildah", "unshare", *isolate]
            flags = flags[2:]
        return [*isolate, "buildah", "run", *flags, name, "--", *entry]

    def _ask(self, *words: str) -> str:
        done = subprocess.run([self.engine, *words], capture_output=True, text=True, check=False)
        if done.returncode:
            cause = printable(done.stderr.strip().rpartition("\n")[2][:300])
            raise UsageError(
                f"{quoted(self.name)}: {self.engine} cannot use this image ({cause}). Build or "
                "load it first."
            )
        return done.stdout.strip()


def find_engine(wanted: str | None) -> str:
    """The engine that a flag or RARESCORE_ENGINE names, or else the first that answers."""
    tried = (wanted or os.environ.get("RARESCORE_ENGINE", "")).split() or list(ENGINES)
    for engine in filter(shutil.which, tried):
        if not subprocess.run([engine, "info"], capture_output=True, check=False).returncode:
            return engine
    raise UsageError(
        f"No container engine answers (tried {', '.join(tried)}). Install or start one, or give "
        "a plain command after --."
    )


def fingerprint(paths: Iterable[Path], *, by_content: bool = False) -> str:
    """Text that changes when one of the files does. Large ones are told by size and date."""
    digest = hashlib.sha256()
    for path in paths:
        stat = path.stat()
        digest.update(
            path.read_bytes() if by_content else b"%d %d " % (stat.st_size, stat.st_mtime_ns)
        )
    return digest.hexdigest()[:16]


def _run_for(
    words: Sequence[str], log: BinaryIO, seconds: float, env: Mapping[str, str] | None = None
) -> int | None:
    try:
        process = subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env, start_new_session=True
        )
    except OSError as error:
        raise UsageError(
            f"{quoted(words[0])}: cannot be started ({error.strerror}). Check the command."
        ) from None
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
    finally:
        # What the algorithm started must not outlive it, and write into a later job.
        with contextlib.suppress(OSError):
            if hasattr(os, "killpg"):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()
