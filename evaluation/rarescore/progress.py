"""Progress bars for long work. They appear on a terminal only, on standard error."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def track(items: Iterable[Item], title: str, total: int | None = None) -> Iterator[Item]:
    """Yield the items, with a bar that vanishes when they run out."""
    if not sys.stderr.isatty():
        yield from items
        return
    from rich import console, markup, progress

    yield from progress.track(
        items,
        description=markup.escape(title),
        total=total,
        console=console.Console(stderr=True),
        transient=True,
    )
