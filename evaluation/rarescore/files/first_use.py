"""SimpleITK's first use of each of its parts, made safe in threads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LOCK = threading.Lock()
_in_use: set[str] = set()


@contextmanager
def first_use_alone(part: str) -> Iterator[None]:
    """Let one thread at a time use a part, such as a format's reader, until it has worked once.

    ITK enters each of its global objects in one table when it first needs it, and does not lock
    that table. Two threads that do so at once crash the process or hang it.
    """
    if part in _in_use:
        yield
    else:
        with _LOCK:
            yield
            _in_use.add(part)
