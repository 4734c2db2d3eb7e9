"""The pieces of a chart, and the charts that every task uses: heatmaps and curves.

Charts refer to teams, labels and videos by number. Their names reach only the text of an axis or
legend, so no name can be taken for a field or an expression.
"""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rarescore.report.drawing import FONT, LONGEST_LABEL, shortened, text_width, title_lines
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
MOST_TEAMS = 30
"""How many submissions fit a figure that is a page high. Tables hold them all."""
MOST_OVERLAID = 5
_DASHES = [[1, 0], [5, 2], [1.5, 1.5], [6, 2, 1.5, 2], [3, 3]]


def with_count(chart: Spec, drawn: int, submissions: int) -> Spec:
    """The chart, with a line that says so if it holds only the first submissions."""
    if drawn >= submissions:
        return chart
    title = {"text": f"The first {drawn} of {submissions:,} submissions", "fontStyle": "italic"}
    return {"title": title, "vconcat": [chart]}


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


def label_of(names: Sequence[str], room: float = LONGEST_LABEL) -> str:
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


def number(
    field: str, title: str | list[str] | None, style: str | None = None, **scale: Any
) -> Spec:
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


def heatmap(
    columns: Sequence[str],
    teams: Sequence[str],
    values: Sequence[Sequence[float | None]],
    title: str,
    width: float,
) -> Spec:
    """A row of values for each team. Missing ones stay blank."""
    submissions, teams, values = len(teams), teams[:MOST_TEAMS], values[:MOST_TEAMS]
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
    colour = {**value, "scale": scale, "legend": {"title": title_lines(title, width - 100)}}
    layers = [layer("rect", None, {"stroke": "white", "strokeWidth": 0.3}, **place, color=colour)]
    if step >= 18:
        text = {**value, "format": ".3f" if step >= 24 else ".2f"}
        layers.append(written(place, text, f"datum.value > {0.35 * low + 0.65 * high}"))
    chart = plot(rows, step * len(columns), ROW * len(teams), *layers)
    return with_count(chart, len(teams), submissions)


def curves(
    teams: Sequence[str], rows: list[Spec], x: Spec, y: Spec, guide: list[Spec], width: float
) -> Spec:
    """A line per team with marked points, and a grey guide: overlaid for a few, else a panel each.

    `rows` have `team`, `x`, `y` and `kind`, which is 'line', 'point' or 'band', in drawing order.
    A band reaches from `y` to `upper`.
    """
    drawn = sorted({row["team"] for row in rows})
    if len(drawn) <= MOST_OVERLAID:
        side = min(250, width - 42)
        layers = _curve_layers(teams, x, y, _overlaid(teams, drawn, width, at_side=width > 380))
        rows = rows + [{**row, "kind": "guide"} for row in guide]
        return plot(_in_order(rows), side, 0.75 * side, *layers)
    last = drawn[:MOST_TEAMS][-1]
    rows = [{**row, "panel": row["team"]} for row in rows if row["team"] <= last]
    layers = _curve_layers(teams, _sparse(x), _sparse(y), {"color": team_colour(teams)})
    chart = _panels(teams, rows, guide, layers, width, narrowest=66)
    return with_count(chart, last + 1 if drawn[MOST_TEAMS:] else len(teams), len(teams))


def curves_by_part(
    parts: Sequence[str],
    teams: Sequence[str],
    rows: list[Spec],
    x: Spec,
    y: Spec,
    guide: list[Spec],
    width: float,
) -> Spec:
    """As `curves`, with the first teams overlaid in a panel per part. `rows` also have `panel`."""
    drawn = list(range(len(teams)))[:MOST_OVERLAID]
    rows = [row for row in rows if row["team"] in drawn]
    style = _overlaid(teams, drawn, width - 40, at_side=False)
    layers = _curve_layers(teams, _sparse(x), _sparse(y), style)
    chart = _panels(parts, rows, guide, layers, width, narrowest=90)
    return with_count(chart, len(drawn), len(teams))


def _overlaid(teams: Sequence[str], drawn: list[int], width: float, *, at_side: bool) -> Spec:
    """A colour and a dash for each team that is drawn, with their legend."""
    legend: Spec = {"title": None, "labelExpr": label_of(teams), "values": drawn}
    legend |= {"symbolType": "stroke", "symbolSize": 250, "symbolStrokeWidth": 1.1}
    entry = width - beside([teams[team] for team in drawn] or [""], width) + 18
    legend |= {"orient": "right"} if at_side else {"columns": max(1, int(width / entry))}
    colour = team_colour(teams, legend if len(teams) > 1 else None)
    dashes = [_DASHES[drawn.index(n) if n in drawn else 0] for n in range(len(teams))]
    scale = {"domain": list(range(len(teams))), "range": dashes}
    return {"color": colour, "strokeDash": {**colour, "scale": scale}}


def _curve_layers(teams: Sequence[str], x: Spec, y: Spec, style: Spec) -> list[Spec]:
    order = {"field": "step", "type": "quantitative"}
    dot = {"size": 24, "opacity": 1, "stroke": "white", "strokeWidth": 0.5}
    shade = {"opacity": 0.15, "clip": True}
    return [
        layer("line", "guide", {**DASHED, "clip": True}, x=x, y=y, order=order),
        layer("line", "line", {"strokeWidth": 1.1, "clip": True}, x=x, y=y, order=order, **style),
        # Before the lines, a band would take their legend away.
        layer("area", "band", shade, x=x, y=y, y2={"field": "upper"}, fill=team_colour(teams)),
        layer("circle", "point", dot, x=x, y=y, fill=team_colour(teams)),
    ]


def _in_order(rows: list[Spec]) -> list[Spec]:
    return [{**row, "step": step} for step, row in enumerate(rows)]


def _sparse(position: Spec) -> Spec:
    """A position with few ticks, for a small panel."""
    if "values" in position["axis"]:
        return position
    return {**position, "axis": {**position["axis"], "tickCount": 2}}


def _panels(
    names: Sequence[str],
    rows: list[Spec],
    guide: list[Spec],
    layers: list[Spec],
    width: float,
    narrowest: float,
) -> Spec:
    """The layers in a grid, once for each `panel` of the rows, over a single title for x."""
    panels = sorted({row["panel"] for row in rows})
    rows = rows + [{**row, "panel": panel, "kind": "guide"} for panel in panels for row in guide]
    lines = math.ceil(len(panels) / max(2, int((width - 28) / narrowest)))
    columns = math.ceil(len(panels) / lines)
    side = min(130, (width - 34) / columns - 9)
    x = layers[0]["encoding"]["x"]
    untitled = {**x, "axis": {**x["axis"], "title": None}}
    layers = [{**each, "encoding": {**each["encoding"], "x": untitled}} for each in layers]
    header = {"title": None, "labelExpr": label_of(names, side)}
    return {
        "data": {"values": _in_order(rows)},
        "title": {"text": x["axis"]["title"], "orient": "bottom", "anchor": "middle"},
        "facet": {"field": "panel", "type": "ordinal", "header": header},
        "columns": columns,
        "spacing": {"column": 8, "row": 4},
        "resolve": {"axis": {"x": "independent"}},
        "spec": {"width": side, "height": 0.65 * side, "layer": layers},
    }
