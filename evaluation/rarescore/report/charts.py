"""The pieces that charts are made of.

Charts refer to teams, labels and videos by number. Their names reach only the text of an axis or
legend, so no name can be taken for a field or an expression.
"""

import json
import math
from collections.abc import Sequence
from typing import Any
from unicodedata import east_asian_width

import numpy as np

from rarescore.cases.ids import repeated
from rarescore.display import printable
from rarescore.report.drawing import FONT
from rarescore.report.parts import Spec

# Okabe and Ito's colours (no yellow; grey for black), then three of Paul Tol's. Both sets are made
# for colour-blind readers. Past ten teams they repeat, so every team is also named by its marks.
PALETTE = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555"),
    *("#882255", "#999933", "#332288"),
)
BLUE, ORANGE = PALETTE[0], PALETTE[4]
GREY = "#777777"
ROW = 11
DASHED = {"color": GREY, "strokeWidth": 0.6, "strokeDash": [2, 2]}
_LONGEST_LABEL = 84
_MOST_OVERLAID = 5
_DASHES = [[1, 0], [5, 2], [1.5, 1.5], [6, 2, 1.5, 2], [3, 3]]


def text_width(text: str) -> float:
    """About how many points a label takes."""
    return FONT * sum(
        1 if east_asian_width(c) in "WF" or c in "MW@…" else 0.85 if c in "mw%" else
        0.28 if c in "fijltI.,:/ " else 0.72 if c.isupper() else 0.56
        for c in text
    )  # fmt: skip


def shortened(names: Sequence[str], room: float = _LONGEST_LABEL) -> list[str]:
    """Names that fit, cut in the middle. Those that would look alike get their place in front."""

    def cut(name: str, room: float) -> str:
        short, kept = name, min(len(name), 60)
        while text_width(short) > room and kept > 2:
            kept -= 1
            short = f"{name[: kept // 2]}…{name[-(kept - kept // 2) :]}"
        return short

    names = [printable(name) for name in names]
    short = [cut(name, room) for name in names]
    alike = set(repeated(short))
    return [
        f"({place}) {cut(name, room - 14)}" if own in alike else own
        for place, (name, own) in enumerate(zip(names, short, strict=True), 1)
    ]


def beside(names: Sequence[str], width: float) -> float:
    """The width that is left for a plot with these names at its side."""
    return width - max(map(text_width, shortened(names))) - 10


def records(**columns: Any) -> list[Spec]:
    """Rows of data from columns. A single value is repeated."""
    arrays = np.broadcast_arrays(*map(np.atleast_1d, columns.values()))
    return [
        dict(zip(columns, row, strict=True))
        for row in zip(*(a.tolist() for a in arrays), strict=True)
    ]


def label_of(names: Sequence[str], room: float = _LONGEST_LABEL) -> str:
    """The expression that turns a number into its name."""
    # Vega's parser fails on a bare string such as "constructor", hence the added first letter.
    return f"slice({json.dumps(['x' + name for name in shortened(names, room)])}[datum.value], 1)"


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
            "labelPadding": 4,
            **axis,
        },
    }


def across(field: str, names: Sequence[str], step: float, **axis: Any) -> Spec:
    """Names over columns that are `step` wide: turned as needed, and thinned if none would fit."""
    level = max(map(text_width, shortened(names))) + 2 < step or all(map(str.isdigit, names))
    needed = max(map(text_width, names)) + 2 if level else FONT + 0.5
    # A slanted label juts out to the right, and the columns give up that room.
    angle = 0 if level else -45 if step - 50 / len(names) >= 11 else -90
    turned = {} if level else {"labelAlign": "left", "labelBaseline": "middle"}
    label = f"datum.value % {math.ceil(needed / step)} ? '' : {label_of(names)}"
    axis = {"orient": "top", "labelAngle": angle, "labelExpr": label, **turned, **axis}
    return named(field, names, **axis)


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


def layer(mark: str, kind: str | None = None, look: Spec | None = None, **encoding: Any) -> Spec:
    """One kind of mark, for the rows whose `kind` is the given one."""
    only = {"transform": [{"filter": {"field": "kind", "equal": kind}}]} if kind else {}
    return {"mark": {"type": mark, **(look or {})}, "encoding": encoding, **only}


def plot(rows: list[Spec], width: float, height: float, *layers: Spec) -> Spec:
    """Layers of marks over the same rows of data."""
    return {"data": {"values": rows}, "width": width, "height": height, "layer": list(layers)}


def written(place: Spec, text: Spec, dark: str) -> Spec:
    """Text on coloured cells: white where the expression `dark` holds, and else black."""
    ink = {"condition": {"test": dark, "value": "white"}, "value": "black"}
    return layer("text", None, {}, **place, text=text, color=ink)


def curves(
    teams: Sequence[str], rows: list[Spec], x: Spec, y: Spec, guide: list[Spec], width: float
) -> Spec:
    """A line per team with marked points, and a grey guide: overlaid for a few, else a panel each.

    `rows` have `team`, `x`, `y` and `kind`, which is 'line' or 'point', in drawing order.
    """
    drawn = sorted({row["team"] for row in rows})
    overlaid = len(drawn) <= _MOST_OVERLAID
    legend: Spec | None = None
    if overlaid and len(teams) > 1:
        legend = {"title": None, "labelExpr": label_of(teams), "values": drawn}
        legend |= {"symbolType": "stroke", "symbolSize": 250, "symbolStrokeWidth": 1.1}
        entry = width - beside(teams, width) + 18
        legend |= {"orient": "right"} if width > 380 else {"columns": max(1, int(width / entry))}
    for team in drawn[: 1 if overlaid else None]:
        rows = rows + [{**row, "team": team, "kind": "guide"} for row in guide]
    rows = [{**row, "step": step} for step, row in enumerate(rows)]
    line = {"color": team_colour(teams, legend), "order": {"field": "step", "type": "quantitative"}}
    if overlaid:
        dashes = [_DASHES[drawn.index(n) if n in drawn else 0] for n in range(len(teams))]
        scale = {"domain": list(range(len(teams))), "range": dashes}
        line["strokeDash"] = {**line["color"], "scale": scale}
    title = x["axis"]["title"]
    if not overlaid:
        x, y = ({**each, "axis": {**each["axis"]}} for each in (x, y))
        x["axis"]["title"] = None
        for axis in (each["axis"] for each in (x, y) if "values" not in each["axis"]):
            axis["tickCount"] = 2
    dot = {"size": 24, "opacity": 1, "stroke": "white", "strokeWidth": 0.5}
    layers = [
        layer("line", "guide", {**DASHED, "clip": True}, x=x, y=y, order=line["order"]),
        layer("line", "line", {"strokeWidth": 1.1, "clip": True}, x=x, y=y, **line),
        layer("circle", "point", dot, x=x, y=y, fill=team_colour(teams)),
    ]
    if overlaid:
        side = min(250, width - 42)
        return plot(rows, side, 0.75 * side, *layers)
    columns = math.ceil(len(drawn) / math.ceil(len(drawn) / max(2, int((width - 28) / 66))))
    side = min(130, (width - 32) / columns - 9)
    header = {"title": None, "labelExpr": label_of(teams, side)}
    return {
        "data": {"values": rows},
        "title": {"text": title, "orient": "bottom", "anchor": "middle"},
        "facet": {"field": "team", "type": "ordinal", "header": header},
        "columns": columns,
        "spacing": {"column": 8, "row": 4},
        "resolve": {"axis": {"x": "independent"}},
        "spec": {"width": side, "height": 0.65 * side, "layer": layers},
    }


def heatmap(
    columns: Sequence[str],
    teams: Sequence[str],
    values: Sequence[Sequence[float | None]],
    title: str,
    width: float,
) -> Spec:
    """A row of values for each team. Missing ones stay blank."""
    rows = [
        {"x": x, "y": y, "value": value}
        for y, row in enumerate(values)
        for x, value in enumerate(row)
        if value is not None
    ]
    teams = teams if len(teams) > 1 else [""]
    step = min(48, beside(teams, width) / len(columns))
    place = {"x": across("x", columns, step), "y": named("y", teams)}
    value = {"field": "value", "type": "quantitative"}
    seen = [value for row in values for value in row if value is not None] or [0, 1]
    high = math.ceil(10 * max(seen)) / 10 or 0.1
    low = min(math.floor(10 * min(seen)) / 10, high - 0.1)
    scale = {"scheme": "blues", "domain": [low, high]}
    colour = {**value, "scale": scale, "legend": {"title": shortened([title])[0]}}
    layers = [layer("rect", None, {"stroke": "white", "strokeWidth": 0.3}, **place, color=colour)]
    if step >= 18:
        text = {**value, "format": ".3f" if step >= 24 else ".2f"}
        layers.append(written(place, text, f"datum.value > {0.35 * low + 0.65 * high}"))
    return plot(rows, step * len(columns), ROW * len(teams), *layers)
