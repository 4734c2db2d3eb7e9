"""The look that all charts share, and drawing them.

Charts refer to teams, labels and videos by number. Their names reach only the text of an axis or
legend, so no name can be taken for a field or an expression.
"""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import vl_convert

from rarescore.display import printable
from rarescore.report.parts import Spec

# Okabe and Ito's colours (no yellow; grey for black), then three of Paul Tol's. Both sets are made
# for colour-blind readers. Past ten teams they repeat, so every team is also named by its marks.
PALETTE = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555"),
    *("#882255", "#999933", "#332288"),
)
BLUE, ORANGE = PALETTE[0], PALETTE[4]
GREY = "#777777"
ROW = 22
_MOST_OVERLAID = 5
_DASHES = [[1, 0], [7, 3], [2, 2], [9, 3, 2, 3], [4, 4]]
_CONFIG = {
    "aria": False,
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",
    "view": {"stroke": None},
    "axis": {
        "labelFontSize": 11,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "gridColor": "#e8e8e8",
        "labelLimit": 200,
    },
    "legend": {
        "labelFontSize": 11,
        "titleFontSize": 11,
        "titleFontWeight": "normal",
        "labelLimit": 240,
    },
    "header": {"labelFontSize": 12, "labelLimit": 160},
    "title": {"fontSize": 13, "anchor": "start", "limit": 900},
}


def render(spec: Spec, kind: str) -> bytes:
    """A chart as 'svg', 'png' or 'pdf'. It may load nothing."""
    whole = json.dumps(
        {"background": "white", "padding": 8, "config": _CONFIG, **spec}, allow_nan=False
    )
    svg = vl_convert.vegalite_to_svg(whole, allowed_base_urls=[])
    return from_svg(svg.encode(), kind)


def from_svg(svg: bytes, kind: str) -> bytes:
    """A drawn chart in another format."""
    if kind == "png":
        return vl_convert.svg_to_png(svg.decode(), scale=2)
    return vl_convert.svg_to_pdf(svg.decode()) if kind == "pdf" else svg


def footnote(text: str) -> Spec:
    """A title that stands under a chart, as a key."""
    return {"text": text, "orient": "bottom", "fontSize": 11, "fontWeight": "normal", "offset": 10}


def records(**columns: Any) -> list[Spec]:
    """Rows of data from columns. A single value is repeated."""
    arrays = np.broadcast_arrays(*map(np.atleast_1d, columns.values()))
    return [
        dict(zip(columns, row, strict=True))
        for row in zip(*(a.tolist() for a in arrays), strict=True)
    ]


def label_of(names: Sequence[str]) -> str:
    """The expression that turns a number into its name."""
    # Vega's parser fails on a bare string such as "constructor", hence the added first letter.
    return f"slice({json.dumps(['x' + printable(name) for name in names])}[datum.value], 1)"


def named(field: str, names: Sequence[str], **axis: Any) -> Spec:
    """A position that runs over names."""
    return {
        "field": field,
        "type": "ordinal",
        "scale": {"domain": list(range(len(names)))},
        "axis": {
            "title": None,
            "labelExpr": label_of(names),
            "ticks": False,
            "domain": False,
            "labelPadding": 6,
            **axis,
        },
    }


def number(field: str, title: str | None, style: str | None = None, **scale: Any) -> Spec:
    """A position that runs over numbers, with ticks in the given d3 format."""
    axis: Spec = {"title": title, "tickCount": 5, **({"format": style} if style else {})}
    if scale.get("type") == "log":
        steps = (1, 3) if scale["domain"][1] / scale["domain"][0] < 400 else (1,)
        axis["values"] = [step * 10.0**power for power in range(-10, 1) for step in steps]
        axis["tickCount"] = 30
    return {"field": field, "type": "quantitative", "axis": axis, "scale": scale}


def team_colour(teams: Sequence[str], legend: Spec | None = None) -> Spec:
    """Each team's own colour, which follows from its place on the leaderboard."""
    colours = [PALETTE[place % len(PALETTE)] for place in range(len(teams))]
    scale = {"domain": list(range(len(teams))), "range": colours}
    return {"field": "team", "type": "nominal", "scale": scale, "legend": legend}


def layer(
    mark: str, kind: str | None = None, look: Mapping[str, Any] = {}, **encoding: Any
) -> Spec:
    """One kind of mark, for the rows whose `kind` is the given one."""
    only = {"transform": [{"filter": {"field": "kind", "equal": kind}}]} if kind else {}
    return {"mark": {"type": mark, **look}, "encoding": encoding, **only}


def curves(teams: Sequence[str], rows: list[Spec], x: Spec, y: Spec, guide: list[Spec]) -> Spec:
    """A line per team with marked points, and a grey guide: overlaid for a few, else a panel each.

    `rows` have `team`, `x`, `y` and `kind`, which is 'line' or 'point', in drawing order.
    """
    overlaid = len(teams) <= _MOST_OVERLAID
    legend = (
        {"title": None, "labelExpr": label_of(teams), "symbolType": "stroke", "symbolSize": 500}
        if overlaid
        else None
    )
    for team in range(1 if overlaid else len(teams)):
        rows = rows + [{**row, "team": team, "kind": "guide"} for row in guide]
    data = {"values": [{**row, "step": step} for step, row in enumerate(rows)]}
    colour, order = team_colour(teams, legend), {"field": "step", "type": "quantitative"}
    dashes = {
        "field": "team",
        "type": "nominal",
        "legend": legend,
        "scale": {"domain": list(range(len(teams))), "range": _DASHES},
    }
    layers = [
        layer(
            "line",
            "guide",
            {"color": GREY, "strokeWidth": 0.8, "strokeDash": [3, 3], "clip": True},
            x=x,
            y=y,
            order=order,
        ),
        layer(
            "line",
            "line",
            {"strokeWidth": 1.8, "clip": True},
            x=x,
            y=y,
            color=colour,
            order=order,
            **({"strokeDash": dashes} if overlaid else {}),
        ),
        layer(
            "circle",
            "point",
            {"size": 60, "opacity": 1, "stroke": "white", "strokeWidth": 1},
            x=x,
            y=y,
            fill=team_colour(teams),
        ),
    ]
    if overlaid:
        return {"data": data, "width": 420, "height": 300, "layer": layers}
    header = {"title": None, "labelExpr": label_of(teams), "labelPadding": 4}
    return {
        "data": data,
        "facet": {"field": "team", "type": "ordinal", "header": header},
        "columns": min(5, -(-len(teams) // 2))
        if len(teams) <= 10
        else 4
        if len(teams) <= 12
        else 5,
        "spacing": 18,
        "spec": {"width": 160, "height": 130, "layer": layers},
    }


def heatmap(
    across: Sequence[str], down: Sequence[str], values: Sequence[Sequence[float | None]], title: str
) -> Spec:
    """Values from 0 to 1, with a row for each name of `down`. Missing ones stay blank."""
    rows = [
        {"x": x, "y": y, "value": value}
        for y, row in enumerate(values)
        for x, value in enumerate(row)
        if value is not None
    ]
    width = max(10, min(44, 800 // len(across)))
    x = named(
        "x",
        across,
        orient="top",
        labelAngle=-45 if width > 16 else -90,
        labelAlign="left",
        labelFontSize=min(11, width),
    )
    place = {"x": x, "y": named("y", down)}
    value = {"field": "value", "type": "quantitative"}
    seen = [value for row in values for value in row if value is not None] or [0, 1]
    low, high = min(0.9, math.floor(10 * min(seen)) / 10), max(0.1, math.ceil(10 * max(seen)) / 10)
    scale = {"scheme": "cividis", "domain": [min(low, high - 0.1), high]}
    layers = [
        layer(
            "rect",
            None,
            {"stroke": "white"},
            **place,
            color={**value, "scale": scale, "legend": {"title": title, "gradientLength": 90}},
        )
    ]
    if width >= 30:
        ink = {
            "condition": {"test": f"datum.value < {(low + high) / 2}", "value": "white"},
            "value": "black",
        }
        layers.append(
            layer(
                "text", None, {"fontSize": 10}, **place, text={**value, "format": ".2f"}, color=ink
            )
        )
    return {
        "data": {"values": rows},
        "width": {"step": width},
        "height": {"step": ROW},
        "layer": layers,
    }
