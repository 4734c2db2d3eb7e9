"""Docker, Podman or Buildah, for `rehearse` and for the shell scripts.

The scripts run this module from a checkout, so it needs no installed package. With no argument it
prints the engine; with `ENGINE IMAGE [-v MOUNT]... [-- ARGUMENT...]` it runs the image.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rarescore.display import printable, quoted
from rarescore.messages import UsageError

ENGINES = ("docker", "podman", "buildah")
_ALL_GPUS = "nvidia.com/gpu=all"
# A new network namespace has its loopback down. This is `ip link set lo up`, then the command.
_WITH_LOOPBACK = """
import fcntl, os, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))
os.execvp(sys.argv[1], sys.argv[1:])
"""


def find_engine(wanted: str | None = None) -> str:
    """The engine that a flag or RARESCORE_ENGINE names, or else the first that answers."""
    tried = (wanted or os.environ.get("RARESCORE_ENGINE", "")).split() or list(ENGINES)
    for engine in filter(shutil.which, tried):
        if not subprocess.run([engine, "info"], capture_output=True, check=False).returncode:
            return engine
    raise UsageError(
        f"No container engine answers (tried {', '.join(tried)}). Install or start one."
    )


@dataclass(frozen=True)
class LocalImage:
    """An image that an engine holds. It is never pulled."""

    engine: str
    name: str

    @cached_property
    def described(self) -> dict[str, Any]:
        """Its `Id`, `Os`, `Architecture` and `Config`, as Docker names them."""
        found = json.loads(self._ask("inspect", "--type", "image", "--", self.name))
        if self.engine != "buildah":
            return dict(found[0])
        return {"Id": found["FromImageID"]} | {k.title(): v for k, v in found["OCIv1"].items()}

    def entry_point(self, arguments: Sequence[str] = ()) -> list[str]:
        """What the image runs."""
        config = self.described["Config"]
        if entry := [*(config.get("Entrypoint") or ()), *(arguments or config.get("Cmd") or ())]:
            return entry
        raise UsageError(f"{quoted(self.name)}: the image has no ENTRYPOINT. Give it one.")

    @contextlib.contextmanager
    def container(
        self,
        options: Sequence[str],
        command: Sequence[str],
        *,
        read_only: bool,
        gpus: bool = False,
    ) -> Iterator[list[str]]:
        """The words that run a command as the image's user, with no network.

        `options` are the mounts and variables. Buildah cannot make an image `read_only`.
        """
        name, flags = f"rarescore-{uuid.uuid4().hex[:12]}", ["--network", "none", *options]
        if gpus:
            flags += ["--gpus", "all"] if self.engine == "docker" else ["--device", _ALL_GPUS]
        try:
            if self.engine == "buildah":
                self._ask("from", "--pull-never", "--name", name, "--", self.name)
                yield [*_buildah_run(flags), name, "--", *command]
            else:
                flags += ["--platform", "linux/amd64", "--pull", "never", "--shm-size", "2g"]
                flags += ["--tmpfs", "/tmp:exec", "--security-opt", "label=disable"]
                flags += ["--read-only"] if read_only else []
                flags += ["--interactive", "--name", name, "--entrypoint", command[0]]
                yield [self.engine, "run", *flags, "--", self.name, *command[1:]]
        finally:
            force = [] if self.engine == "buildah" else ["--force"]
            subprocess.run([self.engine, "rm", *force, name], capture_output=True, check=False)

    def _ask(self, *words: str) -> str:
        done = subprocess.run([self.engine, *words], capture_output=True, text=True, check=False)
        if done.returncode:
            cause = printable(done.stderr.strip().rpartition("\n")[2][:300])
            raise UsageError(
                f"{quoted(self.name)}: {self.engine} cannot use this image ({cause}). Build or "
                "load it first."
            )
        return done.stdout


def _buildah_run(flags: list[str]) -> list[str]:
    """In a chroot, Buildah does not cut the network by itself."""
    if os.environ.get("BUILDAH_ISOLATION") != "chroot":
        return ["buildah", "run", *flags]
    isolate = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    as_root = ["buildah", "unshare"] if os.geteuid() else []
    return [*as_root, *isolate, sys.executable, "-c", _WITH_LOOPBACK, "buildah", "run", *flags[2:]]


def _main(words: list[str]) -> int:
    if not words:
        print(find_engine())
        return 0
    image, end = LocalImage(*words[:2]), [*words, "--"].index("--")
    entry_point = image.entry_point(words[end + 1 :])
    with image.container(words[2:end], entry_point, read_only=True) as command:
        return subprocess.run(command, stdin=subprocess.DEVNULL, check=False).returncode


if __name__ == "__main__":
    try:
        sys.exit(_main(sys.argv[1:]))
    except UsageError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_code)
