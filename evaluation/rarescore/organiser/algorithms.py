"""A participant's algorithm: an image in a container engine, or a plain command."""

import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rarescore import grand_challenge as platform
from rarescore.display import printable, quoted
from rarescore.messages import SubmissionError, UsageError
from rarescore.organiser import invoke
from rarescore.organiser.engines import LocalImage

_METHOD = "org.grand-challenge.api-method"
_SCRIPTS = (".py", ".sh", ".r", ".jl")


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


def fingerprint(paths: Iterable[Path], *, by_content: bool = False) -> str:
    """Text that changes when one of the files does. Large ones are told by size and date."""
    digest = hashlib.sha256()
    for path in paths:
        stat = path.stat()
        digest.update(
            path.read_bytes() if by_content else b"%d %d " % (stat.st_size, stat.st_mtime_ns)
        )
    return digest.hexdigest()[:16]
