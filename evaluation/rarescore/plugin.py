"""An organiser's own Python file: loading it, calling it, and what is said when it fails.

Only `--plugin` and the argument `plugin` make a `Plugin`. No settings file, ground truth or upload
can name one, so code runs only where its user asks. docs/guides/plugins.md describes the file.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from rarescore.display import printable, quoted, suggestion
from rarescore.messages import LabelsError, SubmissionError, UsageError

SUBMISSION_READERS = "read_upload", "read_job"
READERS = "read_labels", *SUBMISSION_READERS


class PluginError(LabelsError):
    """The organiser's own code is at fault."""


class Plugin(NamedTuple):
    """A file as it was read. Its code first runs when one of its functions is asked for."""

    path: Path
    source: bytes
    """With Unix line endings, so that a checkout on Windows has the same hash."""

    @classmethod
    def open(cls, given: "str | os.PathLike[str] | Plugin | None") -> "Plugin | None":
        """The file that a flag or an argument names, if any."""
        if given is None or isinstance(given, Plugin):
            return given
        if not isinstance(given, str | os.PathLike):
            raise UsageError("plugin takes the path of a Python file.")
        try:
            return cls(Path(given), Path(given).read_bytes().replace(b"\r\n", b"\n"))
        except OSError as error:
            raise UsageError(
                f"{given}: cannot be read ({error.strerror}). Give --plugin a Python file."
            ) from None

    def __repr__(self) -> str:
        return f"Plugin({str(self.path)!r})"

    @property
    def sha256(self) -> str:
        """The hash that `pack` records. A signature shows its start."""
        import hashlib

        return hashlib.sha256(self.source).hexdigest()

    def has(self, *names: str) -> bool:
        """Whether the file defines any of these functions."""
        return any(callable(vars(_module_of(self)).get(name)) for name in names)

    def require(self, name: str) -> None:
        """Refuse a file that lacks a function."""
        if not self.has(name):
            nearest = suggestion(name, filter(self.has, vars(_module_of(self))))
            raise self.fault(name, f"is not in the file.{nearest or ' Define it.'}")

    def call(self, name: str, *arguments: Any, on: str) -> Any:
        """What a function returns. `on` says what it was given, for the local message."""
        refusals = (SubmissionError,) if name in SUBMISSION_READERS else ()
        function = getattr(_module_of(self), name)

        def work() -> Any:
            returned = function(*arguments)  # a generator has run none of its code yet
            return list(returned) if isinstance(returned, Iterator) else returned

        return _guarded(self, name, work, f"failed on {on}", refusals)

    def fault(self, name: str, what: str) -> PluginError:
        """The error for a function's fault. The container shows the function's name alone."""
        return PluginError(
            f"{name} {what}",
            source=printable(str(self.path)),
            public=f"The evaluation stopped in the organisers' own code, at {quoted(name)}.",
        )


@cache
def _module_of(plugin: Plugin) -> ModuleType:
    """Run the very bytes that were hashed. An import could take a stale .pyc in their place."""
    module = ModuleType(f"rarescore_plugin_{plugin.sha256[:12]}")
    module.__file__ = str(plugin.path.absolute())
    sys.modules[module.__name__] = module  # dataclasses and pickle look for it there

    def run() -> None:
        exec(compile(plugin.source, str(plugin.path), "exec", dont_inherit=True), vars(module))

    _guarded(plugin, "the top level", run, "could not be run", ())
    return module


def _guarded(
    plugin: Plugin,
    name: str,
    work: Callable[[], Any],
    failed: str,
    refusals: tuple[type[Exception], ...],
) -> Any:
    """Run some of the file's code. It prints to standard error, which leaves `--json` whole."""
    try:
        with redirect_stdout(sys.stderr):
            return work()
    except BaseException as error:  # sys.exit too, whose text Python would print
        if isinstance(error, (KeyboardInterrupt, *refusals)):
            raise
        import traceback

        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename == __file__:
            frames = frames.tb_next
        lines = traceback.format_exception(type(error), error, frames)
        raise plugin.fault(name, f"{failed}:\n{''.join(lines).rstrip()}") from error


@contextmanager
def output_dropped() -> Iterator[None]:
    """Drop all that is printed, also by compiled code and by child processes."""
    streams = list(filter(None, [sys.__stdout__, sys.__stderr__]))
    for stream in streams:
        stream.flush()
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        try:
            for descriptor in saved:
                os.dup2(nowhere.fileno(), descriptor)
            yield
        finally:
            for stream in streams:
                stream.flush()
            for descriptor, copy in saved.items():
                os.dup2(copy, descriptor)
                os.close(copy)
