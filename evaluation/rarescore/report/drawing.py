"""The look that all charts share, drawing one at an exact width, and fitting names into it.

A chart's unit is the point, so text has the size on paper that it has here.
"""

import io
import json
import mmap
import re
import sys
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import cache
from textwrap import wrap
from unicodedata import east_asian_width

import vl_convert
from PIL import Image

from rarescore.display import printable
from rarescore.inputs.ids import repeated
from rarescore.report.parts import Spec

POINTS_PER_MM = 72 / 25.4
FULL_WIDTH, COLUMN_WIDTH = 180.0, 88.0
"""A journal's page and one of its two columns, in millimetres."""
FONT, SMALL_FONT = 7, 6.5

_DPI = 300
_FONTS = "Liberation Sans, Arial, Helvetica, sans-serif"
_SLACK = 1.02  # a chart that is this much too wide is scaled down, not drawn again
_TEXT = {"labelFontSize": FONT, "titleFontSize": FONT, "titleFontWeight": "normal", "labelLimit": 0}
_CONFIG = {
    "aria": False,
    "font": _FONTS,
    "view": {"stroke": None},
    "text": {"fontSize": SMALL_FONT},
    "axis": {
        **_TEXT,
        **dict.fromkeys(("gridWidth", "domainWidth", "tickWidth"), 0.5),
        "gridColor": "#e4e4e4",
        "tickSize": 2.5,
        "titlePadding": 3,
        "labelSeparation": 3,
        "maxExtent": 400,
    },
    "legend": {
        **_TEXT,
        "orient": "top",
        "layout": {"top": {"anchor": "end", "offset": 5}},
        "titleOrient": "left",
        "symbolSize": 36,
        "columnPadding": 7,
        "gradientThickness": 6,
        "gradientLength": 70,
    },
    "header": {**_TEXT, "labelPadding": 2},
    "title": {"fontSize": FONT, "fontWeight": "normal", "anchor": "start", "offset": 3},
}
_SIZE = re.compile(r'width="([\d.]+)" height="([\d.]+)" viewBox="[^"]*"')
_UNSEEN = re.compile(
    r'<path class="(?:back|fore)ground"(?![^>]* (?:fill|stroke)="[^n])[^>]*/>'
    r"|<text[^>]*/>"
    r'| (?:role|aria-[a-z]+|pointer-events|font-family)="[^"]*"| opacity="1"'
)
LONGEST_LABEL = 84
_RESERVED_GIB = 65
NO_ROOM = (
    f"Drawing figures reserves {_RESERVED_GIB} GiB of addresses, though it uses little memory, and "
    "this process may not have that many. Run it where `ulimit -v` is unlimited."
)


@cache
def can_draw() -> bool:
    """Whether vl-convert's JavaScript engine can start. If it cannot, it aborts the process."""
    if sys.platform != "win32":
        try:
            mmap.mmap(-1, _RESERVED_GIB << 30, flags=mmap.MAP_PRIVATE, prot=0).close()
        except OSError:
            return False
    return True


def render(draw: Callable[[float], Spec], millimetres: float) -> str:
    """A chart as SVG of that width. It may load nothing. Ask `can_draw` first.

    The size of labels is known only once they are drawn. Panels that prove too wide give up the
    excess, and a chart that needs less stands in the middle.
    """
    width = millimetres * POINTS_PER_MM
    spec = {"padding": 2, "background": None, "config": _CONFIG, **deepcopy(draw(width))}
    for _ in range(5):
        svg = vl_convert.vegalite_to_svg(json.dumps(spec, allow_nan=False), allowed_base_urls=[])
        drawn, height = map(float, next(_SIZE.finditer(svg)).groups())
        if drawn <= _SLACK * width:
            break
        for chart in spec.get("vconcat", [spec]):
            panel, excess = chart.get("spec", chart), drawn - width + 1
            panel["width"] = max(20, panel["width"] - excess / chart.get("columns", 1))
    box = max(drawn, width)
    left, tall = (drawn - box) / 2, height * width / box
    size = (
        f'width="{width:.2f}" height="{tall:.2f}" viewBox="{left:.2f} 0 {box:.2f} {height}" '
        f'font-family="{_FONTS}">'
        f'<rect x="{left:.2f}" width="{box:.2f}" height="{height}" fill="white"/'
    )
    return _SIZE.sub(size, re.sub(r"<[^>]+>", _compact, svg), 1)


def _compact(tag: re.Match[str]) -> str:
    """A tag without what draws nothing, and with its numbers cut to two decimals."""
    return re.sub(r"(?<=\d\.\d\d)\d+", "", _UNSEEN.sub("", tag[0]))


def convert(svg: str, kind: str) -> bytes:
    """A drawn chart as a file of its true size: 'svg', 'pdf', or 'png' at 300 dots an inch."""
    if kind == "svg":
        return re.sub(
            r'width="(.*?)" height="(.*?)"', r'width="\1pt" height="\2pt"', svg, count=1
        ).encode()
    if kind == "pdf":
        return vl_convert.svg_to_pdf(svg)
    # Saved again, a PNG takes a fraction of the space.
    image, stream = Image.open(io.BytesIO(vl_convert.svg_to_png(svg, ppi=_DPI))), io.BytesIO()
    image.convert("RGB").save(stream, "PNG", dpi=(_DPI, _DPI))
    return stream.getvalue()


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
