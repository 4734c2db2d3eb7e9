"""The leaderboard's figures and tables: each metric's intervals, and how the ranks vary."""

from dataclasses import replace
from functools import partial

from rarescore.display import span
from rarescore.ranking.result import Ranking
from rarescore.ranking.stability import Stability, ties_note
from rarescore.report.base import AnyReporter
from rarescore.report.charts import (
    DASHED,
    GREY,
    MOST_TEAMS,
    ROW,
    across,
    beside,
    layer,
    named,
    number,
    plot,
    team_colour,
    with_count,
)
from rarescore.report.drawing import title_lines
from rarescore.report.parts import Cell, Figure, Item, ReportTable, Spec, slug
from rarescore.scoring.estimate import Estimate
from rarescore.scoring.plan import SCORE_KEY

_COLUMNS_IN_A_PAPER = 6
"""Those up to the interval, and one more: 'could rank', or else 'full set'."""
_COULD_RANK = " 'Could rank' holds the true rank with 95% confidence."
_RELATIVE_GAP = (
    " A relative gap is the distance to the previous or first value, as a share of that value."
)


def _cells(reporter: AnyReporter, estimate: Estimate) -> dict[str, Cell]:
    """An estimate under the names of its columns."""
    kind = "median" if reporter.results[0].method == "draws" else "value"
    full = {"full set": estimate.full} if reporter.shows_full_set else {}
    return {kind: estimate.value, "95% lower": estimate.lower, "95% upper": estimate.upper, **full}


def _about_full_set(reporter: AnyReporter) -> str:
    full = " 'Full set' is the value on all cases, at their own prevalence."
    return full * reporter.shows_full_set


def own_metrics(reporter: AnyReporter) -> ReportTable:
    """Every metric of the only submission."""
    rows = [
        [metric, *_cells(reporter, estimate).values(), estimate.chance]
        for metric in reporter.results[0].estimates
        for estimate in reporter.estimates(metric)
    ]
    header = ["metric", *_cells(reporter, reporter.results[0].ranked), reporter.chance_name]
    caption = f"Each metric is {reporter.estimator}, with its 95% interval. The first is the Score."
    return ReportTable("metrics", caption + _about_full_set(reporter), header, rows)


def leaderboard(reporter: AnyReporter, stability: Stability) -> list[Item]:
    """The submissions under one metric."""
    is_ranked = stability is reporter.ranking.overall
    metric, estimates = stability.metric, reporter.estimates(stability.metric)
    first, ranks = estimates[0], [standing.rank for standing in stability.standings]
    order = sorted(range(len(ranks)), key=ranks.__getitem__)
    is_tested = stability is reporter.ranking.stability[0]
    rows: list[list[Cell]] = []
    for place, team in enumerate(order):
        own, could_rank = estimates[team], span(reporter.ranking.rank_confidence[team], "d")
        value, low, high, *full = _cells(reporter, own).values()
        cells = [value, low, high, *[could_rank] * is_tested, *full]
        gaps: list[Cell] = [None, None]
        if place > 0:
            previous, leader = estimates[order[place - 1]], estimates[order[0]]
            gaps = [_gap(previous, own), _gap(leader, own)]
        rows.append([ranks[team], reporter.teams[team], *cells, *gaps])
    header = ["rank", "submission", metric, "95% lower", "95% upper", *["could rank"] * is_tested]
    header += ["full set"] * reporter.shows_full_set
    name = "leaderboard" if is_ranked else f"leaderboard-{slug(metric)}"
    lower = "" if first.higher_is_better else " Lower is better."
    marks = f"{first.title}. The dot is {reporter.estimator}, and the line its 95% interval.{lower}"
    if reporter.shows_full_set:
        marks += " The diamond is the value on the full set, at its own prevalence."
    chance = first.chance if is_ranked else None
    if chance is not None:
        marks += f" The dashed line is {reporter.chance_name} ({chance:.4f})."
    caption = f"{first.title}: {reporter.estimator}, with its 95% interval.{lower}"
    notes = [_COULD_RANK] * is_tested + [_about_full_set(reporter), _RELATIVE_GAP]
    in_latex = min(len(header), _COLUMNS_IN_A_PAPER)
    header += ["relative gap to previous", "relative gap to first"]
    table = ReportTable(name, caption + notes[0], header, rows, in_latex=in_latex)
    return [
        Figure(name, marks, partial(_intervals, reporter, metric, chance)),
        replace(table, for_page=replace(table, caption=caption + "".join(notes))),
    ]


def mean_ranks(reporter: AnyReporter) -> list[Item]:
    """The leaderboard by the mean of each submission's ranks."""
    ranking = reporter.ranking
    metrics = [each for each in ranking.stability if each.metric != SCORE_KEY]
    rows: list[list[Cell]] = [
        [
            ranking.overall.standings[team].rank,
            name,
            ranking.mean_ranks[team],
            *(each.standings[team].rank for each in metrics),
        ]
        for team, name in enumerate(reporter.teams)
    ]
    header = ["rank", "submission", "mean rank", *(f"rank by {each.metric}" for each in metrics)]
    caption = "Submissions are ranked on each metric, and then by the mean of those ranks."
    return [ReportTable("leaderboard", f"{caption} Each metric has a section below.", header, rows)]


def _gap(above: Estimate, own: Estimate) -> float | None:
    return abs((above.value - own.value) / above.value) if above.value else None


def _intervals(reporter: AnyReporter, metric: str, chance: float | None, width: float) -> Spec:
    teams, estimates = reporter.teams, reporter.estimates(metric)
    points = [
        {"team": team, "value": own.value, "low": own.lower, "high": own.upper, "full": own.full}
        for team, own in enumerate(estimates)
    ]
    seen = [
        v for own in estimates for v in (own.value, own.lower, own.full, chance) if v is not None
    ]
    title = estimates[0].title
    scale: Spec = {"zero": False, "padding": 6, "nice": False}
    # A PPV on the full set can be ten times that of a bootstrap sample.
    if reporter.shows_full_set and chance and 0 < 10 * min(seen) < max(seen) <= 1:
        scale, title = {"type": "log", "domain": [0.8 * min(seen), 1]}, f"{title} (log scale)"
    place = {"y": named("team", teams, grid=True), "color": team_colour(teams)}

    def x(field: str) -> Spec:
        return number(field, title_lines(title, beside(teams, width)), "~g", **scale)

    layers = [
        layer("rule", None, {"strokeWidth": 1.2}, x=x("low"), x2={"field": "high"}, **place),
        layer("circle", None, {"size": 28, "opacity": 1}, x=x("value"), **place),
    ]
    if reporter.shows_full_set:
        diamond = {"shape": "diamond", "size": 28, "opacity": 1, "strokeWidth": 0.7}
        layers.append(layer("point", None, diamond, x=x("full"), **place))
    if chance is not None:
        guide = layer("rule", None, DASHED, x=x("value"))
        layers.append({**guide, "data": {"values": [{"value": chance}]}})
    return plot(points, beside(teams, width), ROW * len(teams), *layers)


def blob_plot(teams: list[str], stability: Stability) -> Figure:
    """How often each submission took each rank."""
    caption = (
        f"Ranks by {stability.metric}. A blob's area is the share of bootstrap samples with that "
        "rank. The line spans 95% of them, and the cross is the median."
    )
    if tau := stability.kendall_tau:
        caption += (
            f" Kendall's tau between a sample's order and this metric's own has the median "
            f"{tau.median:.2f} (95%: {tau.lower:.2f} to {tau.upper:.2f})."
        )
    return Figure(f"ranks-{slug(stability.metric)}", caption, partial(_blobs, teams, stability))


def rank_table(ranking: Ranking) -> ReportTable:
    """First places and the spread of ranks, under each metric."""
    stabilities = list(filter(None, [ranking.by_mean_rank, *ranking.stability]))
    rows: list[list[Cell]] = [
        [each.metric, name, standing.rank, standing.first_place_share, *standing.interval]
        for each in stabilities
        for name, standing in zip(ranking.names, each.standings, strict=True)
    ]
    header = ["metric", "submission", "rank", "share of first places"]
    header += ["2.5th percentile", "97.5th percentile"]
    caption = (
        "Ranks over the bootstrap samples. The percentiles show their spread, and are no "
        f"confidence interval of the true rank. {ties_note(stabilities)}"
    ).strip()
    return ReportTable("rank-stability", caption, header, rows, shown=15, grouped=1)


def _blobs(teams: list[str], stability: Stability, width: float) -> Spec:
    teams, standings = teams[:MOST_TEAMS], stability.standings[:MOST_TEAMS]
    rows: list[Spec] = []
    for team, standing in enumerate(standings):
        shares = enumerate(standing.frequencies)
        rows += [{"kind": "blob", "team": team, "rank": n, "share": s} for n, s in shares if s]
        low, high = standing.interval
        rows.append({"kind": "span", "team": team, "rank": low - 1, "to": high - 1})
        rows.append({"kind": "median", "team": team, "rank": standing.median - 1})
    largest = max(0.25, *(max(standing.frequencies) for standing in standings))
    worst = max(len(teams), *(row["rank"] + 1 for row in rows))
    ranks = [str(n + 1) for n in range(worst)]
    step = min(beside(teams, width) / worst, max(30, 130 / worst))
    row = max(9, min(step, 20 if len(teams) <= 12 else 13))
    title = title_lines(f"Rank by {stability.metric}", step * worst)
    place = {
        "x": across("rank", ranks, step, title=title, orient="bottom", grid=True),
        "y": named("team", teams, grid=True),
    }
    size = {
        "field": "share",
        "type": "quantitative",
        "scale": {"domain": [0, largest], "range": [0, (row - 1) ** 2]},
        "legend": {
            "title": "Share of samples",
            "format": ".0%",
            "values": [share for share in (0.05, 0.25, 1) if share <= largest],
            "symbolFillColor": GREY,
            "symbolStrokeWidth": 0,
        },
    }
    cross = {"shape": "cross", "angle": 45, "size": 1.5 * row, "filled": True, "color": "black"}
    cross |= {"stroke": "white", "strokeWidth": 0.3, "opacity": 1}
    blob = {"opacity": 1, "fillOpacity": 0.75}  # an opacity would make a PDF far larger
    layers = [
        layer("circle", "blob", blob, **place, size=size, color=team_colour(teams)),
        layer("rule", "span", {"color": "black", "strokeWidth": 0.6}, **place, x2={"field": "to"}),
        layer("point", "median", cross, **place),
    ]
    chart = plot(rows, step * worst, row * len(teams), *layers)
    return with_count(chart, len(teams), len(stability.standings))
