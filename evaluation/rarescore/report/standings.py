"""The sections that every task has: leaderboard, rank stability and paired differences."""

import re
from collections.abc import Iterator

from rarescore.ranking.pairs import Difference, Pair
from rarescore.ranking.result import Ranking
from rarescore.ranking.stability import Stability
from rarescore.report.charts import (
    BLUE,
    GREY,
    ORANGE,
    ROW,
    footnote,
    layer,
    named,
    number,
    team_colour,
)
from rarescore.report.parts import Cell, Figure, Section, Spec, Table

_VERDICTS = {
    "row is better": BLUE,
    "column is better": ORANGE,
    "not distinguishable": "#e4e4e4",
    "no verdict": "#f6f6f6",
}


def leaderboard(ranking: Ranking) -> Section:
    """Each metric with its interval."""
    estimates = [entry.result.estimates for entry in ranking.entries]
    has_full = any(each.full != each.value for own in estimates for each in own.values())
    chance = next(iter(estimates[0].values())).chance or 0.0
    panels, tables = [], []
    for place, stability in enumerate(ranking.stability):
        metric, points = stability.metric, []
        rows: list[list[Cell]] = []
        for team, (name, standing) in enumerate(
            zip(ranking.names, stability.standings, strict=True)
        ):
            own = estimates[team][metric]
            point = {"value": own.value, "low": own.lower, "high": own.upper, "full": own.full}
            points.append({"team": team, **point})
            rows.append([standing.rank, name, *list(point.values())[: 3 + has_full]])
        rows.sort(key=lambda row: row[0] or 0)
        values = sorted((own[metric].value for own in estimates), reverse=True)
        for row, value, above in zip(rows, values, [None, *values], strict=False):
            row += [_gap(above, value), _gap(values[0], value) if above is not None else None]
        header = [
            "rank",
            "submission",
            metric,
            "95% lower",
            "95% upper",
            *(["full set"] if has_full else []),
            "relative gap to previous",
            "relative gap to first",
        ]
        name = "leaderboard" if place == 0 else f"leaderboard-{_slug(metric)}"
        tables.append(Table(name, f"{metric}{' (ranked)' if place == 0 else ''}.", header, rows))
        panels.append(
            _intervals(ranking.names, points, metric, chance if place == 0 else None, has_full)
        )
    marks = (
        "Dot: bootstrap median. Line: 95% interval. Diamond: the full set, at its own prevalence."
        if has_full
        else "Dot: the full set. Line: 95% interval."
    )
    figure = Figure(
        "leaderboard",
        f"Grey dashes: chance ({chance:.4f}).",
        {
            "title": footnote(marks),
            "hconcat": panels,
            "spacing": 24,
        },
    )
    return Section("Leaderboard", [figure, *tables])


def _gap(above: float | None, value: float) -> float | None:
    return (above - value) / above if above else None


def _slug(metric: str) -> str:
    return re.sub(r"\W+", "-", metric.lower())


def _intervals(
    teams: list[str], points: list[Spec], metric: str, chance: float | None, has_full: bool
) -> Spec:
    scale: Spec = {"zero": False, "padding": 8, "nice": False}
    lowest = min(min(point["value"], point["low"] or 1, point["full"] or 1) for point in points)
    if has_full and chance and lowest > 0:
        # The full set's PPV is ten times the bootstrap's.
        scale, metric = (
            {"type": "log", "domain": [0.8 * min(chance, lowest), 1]},
            f"{metric} (log scale)",
        )
    y, colour = named("team", teams, labels=chance is not None), team_colour(teams)

    def x(field: str) -> Spec:
        return number(field, metric, "~g", **scale)

    layers = [
        layer(
            "rule", None, {"strokeWidth": 2}, x=x("low"), x2={"field": "high"}, y=y, color=colour
        ),
        layer("circle", None, {"size": 70, "opacity": 1}, x=x("value"), y=y, color=colour),
    ]
    if has_full:
        layers.append(
            layer(
                "point",
                None,
                {"shape": "diamond", "size": 70, "opacity": 1, "strokeWidth": 1.2},
                x=x("full"),
                y=y,
                color=colour,
            )
        )
    if chance is not None:
        guide = layer("rule", None, {"color": GREY, "strokeDash": [3, 3]}, x=x("value"))
        layers.append({**guide, "data": {"values": [{"value": chance}]}})
    return {"data": {"values": points}, "width": 250, "height": {"step": ROW}, "layer": layers}


def rank_stability(ranking: Ranking) -> Section:
    """A blob plot for each metric."""
    figures, teams = [], ranking.names
    for each in ranking.stability:
        tau = each.kendall_tau
        agreement = (
            f" Kendall's tau with this metric's own ranking: median {tau[0]:.2f} (95%: "
            f"{tau[1]:.2f} to {tau[2]:.2f})."
            if tau
            else ""
        )
        caption = (
            f"{each.metric}. A blob's area is the share of draws with that rank; the line spans "
            f"95% of them, and the cross is the median.{agreement}"
        )
        figures.append(Figure(f"ranks-{_slug(each.metric)}", caption, _blobs(teams, each)))
    rows: list[list[Cell]] = [
        [each.metric, name, standing.rank, standing.frequencies[0], *standing.interval]
        for each in ranking.stability
        for name, standing in zip(teams, each.standings, strict=True)
    ]
    header = [
        "metric",
        "submission",
        "rank",
        "share of first places",
        "95% best rank",
        "95% worst rank",
    ]
    table = Table(
        "rank-stability",
        "Ranks over the draws. Tied leaders each take first place.",
        header,
        rows,
        len(teams),
    )
    return Section("Rank stability", [*figures, table])


def _blobs(teams: list[str], stability: Stability) -> Spec:
    rows: list[Spec] = []
    for team, standing in enumerate(stability.standings):
        shares = enumerate(standing.frequencies)
        rows += [{"kind": "blob", "team": team, "rank": n, "share": s} for n, s in shares if s]
        low, high = standing.interval
        rows.append({"kind": "span", "team": team, "rank": low - 1, "to": high - 1})
        rows.append({"kind": "median", "team": team, "rank": standing.median - 1})
    largest = max(0.25, *(max(standing.frequencies) for standing in stability.standings))
    step = 34 if len(teams) <= 12 else 25
    place = {
        "x": named(
            "rank",
            [str(n + 1) for n in range(len(teams))],
            title=f"Rank by {stability.metric}",
            labelAngle=0,
            grid=True,
        ),
        "y": named("team", teams, grid=True),
    }
    size = {
        "field": "share",
        "type": "quantitative",
        "scale": {"domain": [0, largest], "range": [0, (step - 2) ** 2]},
        "legend": {
            "title": "share of draws",
            "format": ".0%",
            "values": [share for share in (0.05, 0.25, 0.5, 1) if share <= largest],
            "symbolFillColor": GREY,
        },
    }
    cross = {
        "shape": "cross",
        "angle": 45,
        "size": 80,
        "filled": True,
        "color": "black",
        "stroke": "white",
        "strokeWidth": 0.6,
        "opacity": 1,
    }
    layers = [
        layer("circle", "blob", {"opacity": 0.75}, **place, size=size, color=team_colour(teams)),
        layer("rule", "span", {"color": "black"}, **place, x2={"field": "to"}),
        layer("point", "median", cross, **place),
    ]
    return {
        "data": {"values": rows},
        "width": {"step": max(step, 130 // len(teams))},
        "height": {"step": step},
        "layer": layers,
    }


def paired_differences(ranking: Ranking) -> Section:
    """The matrix of verdicts, and every pair's figures."""
    teams, first = ranking.names, ranking.pairs[0]
    verdicts = {True: "yes", False: "no", None: "no verdict"}
    rows: list[list[Cell]] = [
        [p.a, p.b, *_bounded(p.difference), p.p_value, p.p_adjusted, verdicts[p.distinguishable]]
        for p in ranking.pairs
    ]
    gap = ["a minus b", "95% lower", "95% upper"]
    tables = [
        Table(
            "pairs",
            f"Differences in {ranking.tested}.",
            ["a", "b", *gap, "p", "Holm p", "distinguishable"],
            rows,
            15,
        )
    ]
    for name in first.others:
        rows = [[pair.a, pair.b, *_bounded(pair.others[name])] for pair in ranking.pairs]
        tables.append(
            Table(
                f"pairs-{_slug(name)}",
                f"Differences in {name}, on the same draws.",
                ["a", "b", *gap],
                rows,
                6,
            )
        )
    place = {
        "x": named("x", teams, orient="top", labelAngle=-45, labelAlign="left"),
        "y": named("y", teams),
    }
    scale = {"domain": list(_VERDICTS), "range": list(_VERDICTS.values())}
    fill = {
        "field": "verdict",
        "type": "nominal",
        "scale": scale,
        "legend": {
            "title": None,
            "values": list(_VERDICTS)[3:] if first.reason else list(_VERDICTS)[:3],
        },
    }
    roomy = len(teams) <= 14
    ink = {
        "condition": {"test": "datum.verdict == 'row is better'", "value": "white"},
        "value": "black",
    }
    text = (
        {"field": "gap", "type": "quantitative", "format": "+.3f"} if roomy else {"field": "sign"}
    )
    spec = {
        "data": {"values": [cell for pair in ranking.pairs for cell in _cells(pair, teams)]},
        "width": {"step": 50 if roomy else ROW},
        "height": {"step": 26 if roomy else ROW},
        "layer": [
            layer("rect", None, {"stroke": "white"}, **place, fill=fill),
            layer("text", None, {"fontSize": 11}, **place, text=text, color=ink),
        ],
    }
    caption = (
        f"{ranking.tested}, row minus column. A verdict needs a Holm-adjusted p-value under 0.05; "
        f"the draws resample {ranking.unit}s."
    )
    lead = ranking.sentence or first.reason
    items: list[str | Figure] = [*([lead] if lead else []), Figure("pairs", caption, spec)]
    return Section("Paired differences", [*items, *tables])


def _bounded(difference: Difference) -> list[Cell]:
    return [difference.value, *(difference.interval or (None, None))]


def _cells(pair: Pair, teams: list[str]) -> Iterator[Spec]:
    a, b = teams.index(pair.a), teams.index(pair.b)
    for y, x, gap in ((a, b, pair.difference.value), (b, a, -pair.difference.value)):
        kind = 3 if pair.reason else int(gap < 0) if pair.distinguishable else 2
        yield {
            "x": x,
            "y": y,
            "gap": gap,
            "verdict": list(_VERDICTS)[kind],
            "sign": "+\u2212  "[kind],
        }
