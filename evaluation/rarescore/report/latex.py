"""A table as LaTeX that fits one column of a two-column article, and needs booktabs alone.

The packages that break a table across pages either fail in two columns or are missing from a small
TeX. So a long table is a series of short ones with the same columns, and a page may end between
any two. One with too many columns is set in parts, each of which repeats the leading columns.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from math import ceil
from operator import add

from anyascii import anyascii

from rarescore.report.parts import ReportTable, TableRow, cell_text

_COLUMN = 220.0  # points: the standard article's, on A4
_SIZE, _GAP = 7, 3.0
_NARROWEST_TEXT, _LONGEST_WORD = 50.0, 50.0
_LINES_AT_ONCE = 28
_SHORTER = {"distinguishable": "differ"}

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
\begingroup\providecommand{\rarescoretext}[2]{#2}\fontsize{7}{8.5}\selectfont"""


def to_latex(table: ReportTable) -> str:
    """The table, with its caption as a note below. Text cannot run as a command."""
    table = replace(table, header=[_SHORTER.get(name, name) for name in table.header])
    if len(table.rows) > table.most_rows:
        cut = f"These are the first {table.most_rows:,} of {len(table.rows):,} rows."
        table = replace(table, rows=table.rows[: table.most_rows], caption=f"{table.caption} {cut}")
    columns = range(len(table.header[: table.on_page][: table.in_latex]))[table.grouped :]
    text = table.text_columns
    # Text stands on the left and numbers on the right, so text after a number needs more room.
    gaps = {n: _GAP * (2 if n - 1 in columns and text[n] > text[n - 1] else 1) for n in columns}
    least, natural = {}, {}
    for n in columns:
        word = min(_LONGEST_WORD, _longest(table.header[n]))
        widest = max((_points(cell_text(row[n])) for row in table.rows), default=0)
        natural[n] = max(word, widest) + gaps[n]
        least[n] = min(natural[n], max(word, _NARROWEST_TEXT) + gaps[n]) if text[n] else natural[n]

    keys = list(columns[: 2 if len(columns) > 1 and text[columns[1]] else 1])
    parts = [keys.copy()]
    for n in columns[len(keys) :]:
        if sum(least[m] for m in [*parts[-1], n]) > _COLUMN:
            parts.append(keys.copy())
        parts[-1].append(n)

    lines = [_PREAMBLE]
    for part in parts:
        # What is left over goes to the text that would wrap, and then to all columns alike.
        spare = _COLUMN - sum(least[n] for n in part)
        wanted = sum(natural[n] - least[n] for n in part)
        share, rest = min(1, spare / (wanted or 1)), max(0, spare - wanted) / len(part)
        widths = {n: least[n] + share * (natural[n] - least[n]) + rest - gaps[n] for n in part}
        lines += _tabulars(table, widths, gaps)
    note = _wrapping(table.caption, _COLUMN)
    return "\n".join([*lines, rf"\noindent\raggedright {note}\par\endgroup", ""])


def _tabulars(
    table: ReportTable, widths: dict[int, float], gaps: dict[int, float]
) -> Iterator[str]:
    text = table.text_columns
    layout = "".join(
        rf"@{{\hspace{{{gaps[n] if place else 0}pt}}}}p{{{width / _COLUMN:.4f}\linewidth}}"
        for place, (n, width) in enumerate(widths.items())
    )

    def line(cells: Sequence[str]) -> str:
        return " & ".join(cells) + r" \tabularnewline"

    def cell(row: TableRow, n: int) -> str:
        shown = cell_text(row[n])
        if isinstance(row[n], str):
            return (r"\raggedright " if text[n] else r"\raggedleft ") + _wrapping(shown, widths[n])
        return r"\hfill " + re.sub("^-", "--", shown)

    def heading(n: int) -> str:
        """It wraps early, and leaves no letter alone, so that it cannot be read into the next."""
        name = table.header[n]
        tail = _points(" ".join(re.findall(r"\S+ \w$", name)))
        width = min(widths[n], max(widths[n] - 2 * _GAP, _longest(name), tail))
        words = re.sub(r" (?=\w$)", "~" if tail <= width else " ", _wrapping(name, width))
        side = r"\raggedright" if text[n] else r"\raggedleft"
        return rf"{side}\parbox[b]{{{width / widths[n]:.3f}\linewidth}}{{{side} {words}}}"

    header = line(list(map(heading, widths)))
    for block in _blocks(table, widths):
        yield rf"\par\noindent\begin{{tabular}}{{{layout}@{{}}}}"
        yield from (r"\toprule", header)
        for place, row in enumerate(block):
            shared = row[: table.grouped]
            if place == 0 or shared != block[place - 1][: table.grouped]:
                yield r"\midrule"
                named = zip(table.header, map(cell_text, shared), strict=False)
                if title := _wrapping("; ".join(map(": ".join, named)), _COLUMN / 2):
                    span = rf"\multicolumn{{{len(widths)}}}{{@{{}}p{{0.95\linewidth}}@{{}}}}"
                    yield line([rf"{span}{{\raggedright\itshape {title}}}"])
            yield line([cell(row, n) for n in widths])
        yield from (r"\bottomrule", r"\end{tabular}\par\smallskip")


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
