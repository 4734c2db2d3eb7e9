"""What a report is made of."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

from rarescore.display import p_text, printable, threshold_text
from rarescore.files.output import csv_text

Spec = dict[str, Any]
"""A Vega-Lite chart, or a part of one. Its lengths are in points."""
Cell = str | int | float | None
TableRow = Sequence[Cell]


class Exact(float):
    """A score or threshold, which is shown with every digit that tells it from its neighbours."""


class MarkScore(float):
    """A score beside many other figures, which is shown as in the pictures."""


class PValue(float):
    """A p-value, which is shown as in the terminal."""


class Length(float):
    """A coordinate or a size, which is shown with just the digits that find the place."""


@dataclass(frozen=True)
class CasePicture:
    """The image of one case, in a gallery."""

    title: str
    case: str
    """The case's id."""
    jpeg: bytes | None
    """From `gallery.thumbnail`, or `None` where the image could not be read."""
    found: Sequence[bool] = ()
    """Whether each of the first submissions found the case."""
    detail: str = ""
    """What the page adds when the picture is enlarged."""


@dataclass(frozen=True)
class Figure:
    """A chart. `name` is that of its files, and `draw` lays it out for a width in points."""

    name: str
    caption: str
    draw: Callable[[float], Spec]
    pictures: Sequence[CasePicture] = ()
    """A gallery's pictures, which the page shows in place of the chart."""


@dataclass(frozen=True)
class ReportTable:
    """Rows under a header. The CSV file holds every row and column."""

    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[TableRow]
    shown: int = 30
    """A longer table is folded on the page."""
    grouped: int = 0
    """How many leading columns stay the same over a run of rows, and can stand above it."""
    on_page: int | None = None
    """Where the columns that the page shows end."""
    in_latex: int | None = None
    """How many of those go into a paper."""
    most_rows: int = 10_000
    """The page and the LaTeX file end after this many rows, and say so."""
    for_page: "ReportTable | None" = None
    """The same content in a layout that suits a screen. The files keep this table's own."""
    stacked: bool = False
    """Whether rows have two texts and then five numbers, which a phone sets in two lines."""

    @cached_property
    def text_columns(self) -> list[bool]:
        """Which columns hold text, and so align left."""
        return [any(isinstance(row[n], str) for row in self.rows) for n in range(len(self.header))]

    @property
    def groups(self) -> list[tuple[TableRow, list[TableRow]]]:
        """Each run of rows up to `most_rows`, after the cells that it shares."""
        runs = groupby(self.rows[: self.most_rows], lambda row: row[: self.grouped])
        return [(shared, list(rows)) for shared, rows in runs]

    def to_csv(self) -> str:
        """Figures in full. Text can neither run as a formula nor steer a terminal."""
        return csv_text(
            [printable(cell) if isinstance(cell, str) else cell for cell in row]
            for row in [self.header, *self.rows]
        )


@dataclass(frozen=True)
class Viewer:
    """A part of the page that responds to the reader. Users' text goes in `data` alone."""

    markup: str
    script: str
    data: object
    """It reaches the script as JSON, in the element whose id is `viewer-data`."""


Item = str | Figure | ReportTable | Viewer


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs, figures and tables."""

    title: str
    items: Sequence[Item]


def without_figures(sections: Sequence[Section]) -> list[Section]:
    """The sections that have anything else, with only that."""
    rest = ([item for item in each.items if not isinstance(item, Figure)] for each in sections)
    return [Section(each.title, items) for each, items in zip(sections, rest, strict=True) if items]


def cell_text(cell: Cell) -> str:
    """A cell as people read it."""
    if cell is None:
        return "-"
    if isinstance(cell, str):
        return printable(cell)
    if isinstance(cell, int):
        return f"{cell:,}"
    return _FORMATS.get(type(cell), _figure_text)(cell)


def _figure_text(value: float) -> str:
    if math.isinf(value):
        return "infinite"
    if 0 < abs(value) < 0.00005:
        return f"{value:.0e}"
    return f"{value:,.{1 if abs(value) >= 10 else 4}f}"


def _length_text(length: float) -> str:
    return f"{round(length, 1 if abs(length) >= 10 else 3):.15g}"


def score_text(score: float) -> str:
    """A score to three digits. Near 1, where probabilities crowd, two digits follow the nines."""
    digits = 1 + math.ceil(-math.log10(1 - score)) if 0.99 < score < 1 else 3
    return f"{score:.{min(digits, 16)}g}" if not 100 <= abs(score) < 1e6 else f"{score:.0f}"


_FORMATS: dict[type, Callable[[float], str]] = {
    Exact: threshold_text,
    MarkScore: score_text,
    PValue: p_text,
    Length: _length_text,
}


def slug(text: str) -> str:
    """Text as a part of a file's name."""
    return re.sub(r"[^a-z0-9_]+", "-", text.lower()).strip("-")[:60]
