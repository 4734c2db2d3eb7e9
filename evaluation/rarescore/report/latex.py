"""A table as LaTeX that fits one column of a two-column article, and needs booktabs alone.

The packages that break a table across pages either fail in two columns or are missing from a small
TeX. So a long table is a series of short ones with the same columns, and a page may end between
any two. In a float, which cannot break, they join under one header. A table with too many columns
for the width that it finds is set in parts, each of which repeats the leading columns.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from math import ceil
from operator import add
from typing import NamedTuple

from anyascii import anyascii

from rarescore.report.parts import ReportTable, TableRow, cell_text

_COLUMN = 220.0  # points: the standard article's, on A4
_NARROWEST_PAGE, _WIDEST_PAGE = 340.0, 500.0  # the text of one-column papers, and wide floats
_SIZE, _GAP = 7, 3.0
_NARROWEST_TEXT, _LONGEST_WORD = 50.0, 50.0
_SHORT_TEXT = 32.0  # such as '10 to 27', which never wraps
_LINES_AT_ONCE = 28
_SHORTER = {"distinguishable": "differ", "adjusted p": "adj. p"}
_BOUND = re.compile(r"(95% )?(lower|upper)|[\d.]+th percentile")

_ESCAPES = {
    **{mark: f"\\{mark}" for mark in "#$%&_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*-`"},  # these could be options, or form ligatures
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
}
FOREIGN = re.compile(r"((?:[^ -~À-ž]|[ÐðÞþĄąĘęĮįŲųĐđĦħĸĿŀŉŊŋŦŧ])+)")
"""What pdflatex cannot set without further packages."""
_PREAMBLE = r"""% Needs \usepackage{booktabs}. \input this file in the text, where it breaks across
% columns and pages, or in a table float if it is short. It takes the width that it finds.
% Other scripts are spelt in Latin letters. With fonts for them, first define
% \newcommand{\rarescoretext}[2]{#1}
\begingroup\providecommand{\rarescoretext}[2]{#2}\fontsize{7}{8.5}\selectfont
% \rarescorebreak ends the table and repeats its header, but not in a float, which cannot break.
\par\ifinner\long\def\rarescorebreak#1{}\else\long\def\rarescorebreak#1{#1}\fi"""


class _Column(NamedTuple):
    """The room that a column needs, in points. Both widths include the gap before it."""

    gap: float
    least: float
    natural: float
    """The width at which no cell wraps."""


_Columns = dict[int, _Column]
"""Some of a table's columns, under their places in its header."""


def to_latex(table: ReportTable) -> str:
    """The table, with its caption as a note below. Text cannot run as a command."""
    table = replace(table, header=[_SHORTER.get(name, name) for name in table.header])
    if len(table.rows) > table.most_rows:
        cut = f"These are the first {table.most_rows:,} of {len(table.rows):,} rows."
        table = replace(table, rows=table.rows[: table.most_rows], caption=f"{table.caption} {cut}")
    columns = _measured(table)
    parts = _parts(table, columns)
    lines = [line for part in parts for line in _tabular(table, part, _COLUMN)]
    whole = max(_least(columns), _NARROWEST_PAGE)
    if len(parts) > 1 and whole <= _WIDEST_PAGE:
        in_one = _tabular(table, columns, whole)
        lines = [rf"\ifdim\linewidth<{whole:.1f}pt", *lines, r"\else", *in_one, r"\fi"]
    caption = re.sub(r"(?<!\S)'(?=\w)", "`", _wrapping(table.caption, _COLUMN))  # opening quotes
    note = rf"\nopagebreak\smallskip\noindent\raggedright {caption}"
    return "\n".join([_PREAMBLE, *lines, rf"{note}\par\endgroup", ""])


def _measured(table: ReportTable) -> _Columns:
    """The columns that go into a paper. The first text names the row, and keeps more room."""
    places = range(len(table.header[: table.on_page][: table.in_latex]))[table.grouped :]
    text, columns = table.text_columns, {}
    for n in places:
        # Text stands on the left and numbers on the right, so text after a number needs more room.
        gap = _GAP * (2 if n - 1 in places and text[n] > text[n - 1] else 1)
        cells = {cell_text(row[n]) for row in table.rows}
        heading = min(_LONGEST_WORD, _longest(table.header[n]))
        least = natural = max([heading, *map(_points, cells)])
        if text[n]:
            names_row = not any(text[places[0] : n])
            unbroken = natural if names_row or natural <= _SHORT_TEXT else max(map(_longest, cells))
            least = max(heading, min(unbroken, _NARROWEST_TEXT))
        columns[n] = _Column(gap, least + gap, natural + gap)
    return columns


def _least(columns: _Columns) -> float:
    return sum(column.least for column in columns.values())


def _parts(table: ReportTable, columns: _Columns) -> list[_Columns]:
    """Sets of columns that each fit the article's. An estimate stays with both of its bounds."""
    places = list(columns)
    leading = 2 if len(places) > 1 and table.text_columns[places[1]] else 1
    keys = {n: columns[n] for n in places[:leading]}
    runs: list[_Columns] = []
    for n in places[leading:]:
        if not (runs and _BOUND.fullmatch(table.header[n])):
            runs.append({})
        runs[-1][n] = columns[n]
    parts = [keys]
    for run in runs:
        if parts[-1] != keys and _least(parts[-1] | run) > _COLUMN:
            parts.append(keys)
        parts[-1] = parts[-1] | run
    return parts


def _widths(columns: _Columns, room: float) -> dict[int, float]:
    """What is left over goes to the text that would wrap, and then to all columns alike."""
    spare = room - _least(columns)
    wanted = sum(each.natural - each.least for each in columns.values())
    share, rest = min(1, spare / (wanted or 1)), max(0, spare - wanted) / len(columns)
    return {
        n: each.least + share * (each.natural - each.least) + rest - each.gap
        for n, each in columns.items()
    }


def _tabular(table: ReportTable, columns: _Columns, room: float) -> Iterator[str]:
    """The lines of these columns, laid out for a width of `room` points."""
    text, widths = table.text_columns, _widths(columns, room)
    layout = "".join(
        rf"@{{\hspace{{{columns[n].gap if place else 0}pt}}}}p{{{width / room:.4f}\linewidth}}"
        for place, (n, width) in enumerate(widths.items())
    )

    def line(cells: Sequence[str]) -> str:
        return " & ".join(cells) + r" \tabularnewline"

    def cell(row: TableRow, n: int) -> str:
        shown = cell_text(row[n])
        if isinstance(row[n], str):
            return (r"\raggedright " if text[n] else r"\raggedleft ") + _wrapping(shown, widths[n])
        return r"\hfill " + re.sub("^-", "--", shown).replace("< ", "$<$")

    def heading(n: int) -> str:
        """It wraps early, and leaves no letter alone, so that it cannot be read into the next."""
        name = table.header[n]
        tail = _points(" ".join(re.findall(r"\S+ \w$", name)))
        width = min(widths[n], max(widths[n] - 2 * _GAP, _longest(name), tail))
        words = re.sub(r" (?=\w$)", "~" if tail <= width else " ", _wrapping(name, width))
        side = r"\raggedright" if text[n] else r"\raggedleft"
        return rf"{side}\parbox[b]{{{width / widths[n]:.3f}\linewidth}}{{{side} {words}}}"

    def title(row: TableRow) -> list[str]:
        """The rule over a group of rows, and the cells that they share."""
        named = zip(table.header, map(cell_text, row[: table.grouped]), strict=False)
        words = _wrapping("; ".join(map(": ".join, named)), _COLUMN / 2)
        span = rf"\multicolumn{{{len(widths)}}}{{@{{}}p{{0.95\linewidth}}@{{}}}}"
        return [r"\midrule", *[line([rf"{span}{{\raggedright\itshape {words}}}"])] * bool(words)]

    start = [rf"\smallskip\noindent\begin{{tabular}}{{{layout}@{{}}}}", r"\toprule"]
    start.append(line(list(map(heading, widths))))
    end = [r"\bottomrule", r"\end{tabular}\par"]
    yield from start
    group = None
    for block in _blocks(table, widths):
        if group is not None:
            continued = title(block[0]) if block[0][: table.grouped] == group else []
            yield "\n".join([r"\rarescorebreak{%", *end, *start, *continued, "}"])
        for row in block:
            if row[: table.grouped] != group:
                group = row[: table.grouped]
                yield from title(row)
            yield line([cell(row, n) for n in widths])
    yield from end


def _blocks(table: ReportTable, widths: dict[int, float]) -> Iterator[list[TableRow]]:
    """Runs of rows that are well under a page high."""
    block: list[TableRow] = []
    height = 0
    for _, rows in table.groups:
        height += bool(table.grouped)
        for row in rows:
            lines = max(ceil(_points(cell_text(row[n])) / width) for n, width in widths.items())
            if block and height + lines > _LINES_AT_ONCE:
                yield block
                block, height = [], 0
            block.append(row)
            height += max(1, lines)
    yield block


@lru_cache(maxsize=2**15)
def _points(text: str) -> float:
    """At least the width of text in Computer Modern, which is wider than other journals' fonts."""
    sizes = (
        1.16 if c in "MW@" else 0.95 if c in "mw%&#+=<>" or c.isupper() else
        0.33 if c in ".,il" else 0.57 if c in "0123456789-aceo" else 0.46 if c in " frst" else 0.64
        for c in anyascii(text)
    )  # fmt: skip
    return _SIZE * sum(sizes)


def _longest(text: str) -> float:
    return max(map(_points, _words(text)), default=0)


def _words(text: str) -> list[str]:
    return re.findall(r"[^ _/@-]+[_/@-]?|.", text)


@lru_cache(maxsize=2**10)
def _wrapping(text: str, width: float) -> str:
    """Escaped text. What is too long for a line may break at punctuation, or else at a hyphen."""

    def pieces(word: str) -> list[str]:
        if _points(word) <= width or re.fullmatch("[a-z]{3}|.", word):
            return [word]
        parts = _words(word) if len(_words(word)) > 1 else re.findall("[a-z]{3}$|.", word)
        return [piece for part in parts for piece in pieces(part)]

    def joined(word: str) -> str:
        parts = pieces(word)
        within = (re.fullmatch("[A-Za-z]{2}", a[-1] + b[0]) for a, b in pairwise(parts))
        breaks = ["", *(r"\-" if each else r"\allowbreak{}" for each in within)]
        return "".join(map(add, breaks, map(_escaped, parts)))

    return " ".join(map(joined, filter(None, cell_text(text).split(" "))))


def _escaped(text: str) -> str:
    def plain(run: str) -> str:
        return "".join(_ESCAPES.get(c, c) for c in run)

    return "".join(
        rf"\rarescoretext{{{run}}}{{{plain(anyascii(run) or '?')}}}" if n % 2 else plain(run)
        for n, run in enumerate(FOREIGN.split(text))
    )
