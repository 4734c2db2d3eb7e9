"""Fitting names and titles into a chart. Widths are in points."""

from collections.abc import Sequence
from textwrap import wrap
from unicodedata import east_asian_width

from rarescore.display import printable
from rarescore.inputs.ids import repeated
from rarescore.report.drawing import FONT

LONGEST_LABEL = 84


def text_width(text: str) -> float:
    """About how many points a label takes."""
    return FONT * sum(
        1 if east_asian_width(c) in "WF" or c in "MW@…" else 0.85 if c in "mw%" else
        0.28 if c in "fijltI.,:/ " else 0.72 if c.isupper() else 0.56
        for c in text
    )  # fmt: skip


def shortened(names: Sequence[str], room: float = LONGEST_LABEL) -> list[str]:
    """Names that fit and stay distinct.

    A long name loses its end. Those that would then look alike lose their middle instead, and if
    that does not help, they get their place in front.
    """
    names = [printable(name) for name in names]
    short = [_cut(name, room, share_of_end=0) for name in names]
    alike = set(repeated(short))
    short = [
        _cut(name, room, share_of_end=0.5) if own in alike else own
        for name, own in zip(names, short, strict=True)
    ]
    alike = set(repeated(short))
    return [
        f"({place}) {_cut(name, room - 14, share_of_end=0.5)}" if own in alike else own
        for place, (name, own) in enumerate(zip(names, short, strict=True), 1)
    ]


def title_lines(title: str, room: float) -> list[str]:
    """A whole title, in as many lines as it needs."""
    title = printable(title)
    for letters in range(len(title), 1, -1):
        lines = wrap(title, letters)
        if all(text_width(line) <= room for line in lines):
            return lines
    return [title]


def _cut(name: str, room: float, share_of_end: float) -> str:
    """The name with '…' for what does not fit. Its end gets that share of the kept letters."""
    short, kept = name, min(len(name), 60)
    while text_width(short) > room and kept > 2:
        kept -= 1
        end = round(kept * share_of_end)
        short = f"{name[: kept - end]}…{name[len(name) - end :]}"
    return short
