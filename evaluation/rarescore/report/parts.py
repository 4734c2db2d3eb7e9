"""What a report is made of, and each table as CSV and LaTeX."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rarescore.display import printable
from rarescore.files.output import csv_text

Spec = dict[str, Any]
"""A Vega-Lite chart, or a part of one."""
Cell = str | int | float | None

_LATEX = {
    **{mark: f"\\{mark}" for mark in "#$%&_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*"},  # after a line break, these are its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


@dataclass(frozen=True)
class Figure:
    """A chart. `name` is that of its files."""

    name: str
    caption: str
    spec: Spec


@dataclass(frozen=True)
class Table:
    """Rows under a header. The page shows the first `shown`; the files hold them all."""

    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    shown: int = 60

    @property
    def text_columns(self) -> list[bool]:
        """Which columns hold text, and so align left."""
        return [any(isinstance(row[n], str) for row in self.rows) for n in range(len(self.header))]

    def to_csv(self) -> str:
        """Figures in full. Text cannot run as a formula."""
        return csv_text([self.header, *self.rows])

    def to_latex(self) -> str:
        """A booktabs tabular. Text cannot run as a command."""
        header, *rows = (
            " & ".join(_latex(cell_text(cell)) for cell in row) + r" \\"
            for row in [self.header, *self.rows]
        )
        layout = "".join("l" if text else "r" for text in self.text_columns)
        lines = [r"% Needs \usepackage{booktabs}", rf"\begin{{tabular}}{{{layout}}}", r"\toprule"]
        return "\n".join([*lines, header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs, figures and tables."""

    title: str
    items: Sequence[str | Figure | Table]


def cell_text(cell: Cell) -> str:
    """A cell as people read it."""
    if cell is None:
        return "-"
    if isinstance(cell, str):
        return printable(cell)
    if isinstance(cell, int):
        return f"{cell:,}"
    if math.isinf(cell):
        return "infinite"
    if 0 < abs(cell) < 0.00005:
        return f"{cell:.0e}"
    return f"{cell:,.{1 if abs(cell) >= 100 else 4}f}"


def _latex(text: str) -> str:
    return re.sub(r"[^\w\s]|_", lambda mark: _LATEX.get(mark[0], mark[0]), text)
