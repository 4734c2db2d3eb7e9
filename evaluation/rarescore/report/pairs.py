"""The paired tests: the matrix of verdicts, every pair's figures, and non-inferiority."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from rarescore.ranking.non_inferiority import MarginVerdicts
from rarescore.ranking.pairs import Difference
from rarescore.ranking.result import Ranking
from rarescore.report.charts import (
    BLUE,
    MOST_TEAMS,
    ORANGE,
    ROW,
    across,
    beside,
    layer,
    named,
    plot,
    with_count,
    written,
)
from rarescore.report.parts import Cell, Figure, Item, PValue, ReportTable, Section, Spec, slug


class _Outcome(NamedTuple):
    """How one submission fares against another, in the matrix and in the table."""

    legend: str
    colour: str
    words: str


_BETTER = _Outcome("row is better", BLUE, "better than")
_WORSE = _Outcome("column is better", ORANGE, "worse than")
_ALIKE = _Outcome("cannot be told apart", "#e4e4e4", "cannot be told from")
_UNTESTED = _Outcome("no verdict", "#b0b0b0", "no verdict against")


class _Side(NamedTuple):
    """A pair as one of its submissions sees it."""

    team: str
    rival: str
    gap: Difference
    """The team minus its rival."""
    verdict: _Outcome


def paired_differences(ranking: Ranking) -> list[Item]:
    """The tested metric."""
    caption = (
        f"Differences in {ranking.verdicts.tested}. Each cell is the row's value minus the "
        "column's, or just its sign where there is no room. A row could be the best if no column "
        "is better."
    )
    matrix = Figure("pairs", caption, partial(_matrix, ranking))
    return [*ranking.verdicts.further_reasons, matrix, pair_table(ranking)]


def pair_table(ranking: Ranking, other: str | None = None) -> ReportTable:
    """Every pair under the tested metric, or under another."""
    gaps = [pair.others[other] if other else pair.difference for pair in ranking.pairs]
    rows: list[list[Cell]] = []
    for pair, gap in zip(ranking.pairs, gaps, strict=True):
        sides = pair.a, gap.values[0], pair.b, gap.values[1]
        test = *(gap.interval or (None, None)), _p(gap.p_adjusted), gap.in_a_word, _p(gap.p_value)
        rows.append([*sides, gap.value, *test])
    of_other = f"{other} on the full set, resampled and weighted as in the Score's test"
    tested = of_other if other else ranking.verdicts.tested
    caption = f"The values are {tested}. The test resamples {ranking.verdicts.unit}s."
    notes = [ranking.verdicts.holm_note(other)]
    if other:
        notes += dict.fromkeys(
            gap.reason or "" for gap in gaps if gap.reason not in ranking.verdicts.reasons
        )
    caption = " ".join(filter(None, [caption, *notes]))
    header = ["a", "value of a", "b", "value of b", "a minus b", "95% lower", "95% upper"]
    header += ["adjusted p", "distinguishable", "unadjusted p"]
    name = f"pairs-{slug(other)}" if other else "pairs"
    order = " Of a pair, a comes first on the main leaderboard." * (len(rows) > 1)
    listing = _by_submission(ranking, other, name, caption)
    return ReportTable(name, caption + order, header, rows, grouped=2, in_latex=9, for_page=listing)


def _p(p_value: float | None) -> Cell:
    return None if p_value is None else PValue(p_value)


def _by_submission(ranking: Ranking, other: str | None, name: str, caption: str) -> ReportTable:
    """Each pair under both of its submissions. A single pair is listed once."""
    rows: dict[str, list[list[Cell]]] = {team: [] for team in ranking.names}
    for team, rival, gap, verdict in _sides(ranking, other):
        own, rivals = gap.values
        test = *(gap.interval or (None, None)), _p(gap.p_adjusted)
        rows[team].append([team, own, verdict.words, rival, rivals, gap.value, *test])
    header = ["submission", "value", "verdict", "other submission", "its value", "difference"]
    header += ["95% lower", "95% upper", "adjusted p"]
    listed = ranking.names if ranking.pairs[1:] else ranking.names[:1]
    caption = (
        f"Each submission against each other one, as its own value minus the other's. {caption}"
    )
    every = [row for team in listed for row in rows[team]]
    return ReportTable(name, caption, header, every, 6 if other else 15, grouped=2, stacked=True)


def _sides(ranking: Ranking, other: str | None = None) -> Iterator[_Side]:
    """Both sides of every pair, under the tested metric or under another."""
    for pair in ranking.pairs:
        gap = pair.others[other] if other else pair.difference
        for team, rival, own in ((pair.a, pair.b, gap), (pair.b, pair.a, gap.mirrored())):
            if own.distinguishable:
                verdict = _BETTER if own.favours_a else _WORSE
            else:
                verdict = _UNTESTED if own.reason else _ALIKE
            yield _Side(team, rival, own, verdict)


def _matrix(ranking: Ranking, width: float) -> Spec:
    teams = ranking.names[:MOST_TEAMS]
    cells = [
        {
            "x": teams.index(rival),
            "y": teams.index(team),
            "gap": gap.value,
            "verdict": verdict.legend,
            "sign": "" if verdict in (_ALIKE, _UNTESTED) else "+\u2212"[gap.value < 0],
        }
        for team, rival, gap, verdict in _sides(ranking)
        if team in teams and rival in teams
    ]
    step = min(48, beside(teams, width) / len(teams))
    columns = teams
    if step < 8:  # no name fits over a column, so both sides are numbered
        columns = [str(place + 1) for place in range(len(teams))]
        teams = [f"{place}. {name}" for place, name in zip(columns, teams, strict=True)]
    place = {"x": across("x", columns, step), "y": named("y", teams)}
    keyed = [_BETTER, _WORSE, _ALIKE, *([_UNTESTED] if ranking.verdicts.reasons else [])]
    fill = {
        "field": "verdict",
        "type": "nominal",
        "scale": {"domain": [k.legend for k in keyed], "range": [k.colour for k in keyed]},
        "legend": {"title": None, "columns": len(keyed) if width > 75 * len(keyed) else 2},
    }
    style = "+.4f" if step >= 28 else "+.3f"
    text = {"field": "gap", "type": "quantitative", "format": style}
    tiles = layer("rect", None, {"stroke": "white", "strokeWidth": 0.5}, **place, fill=fill)
    dark = "datum.verdict == 'row is better'"
    words = written(place, text if step >= 24 else {"field": "sign"}, dark)
    height = (ROW + 3 * (len(teams) < 12)) * len(teams)
    chart = plot(cells, step * len(teams), height, tiles, words)
    return with_count(chart, len(teams), len(ranking.names))


def non_inferiority(verdicts: MarginVerdicts) -> Section:
    """The figures under every metric. The page's opening has the verdicts in words."""
    rows: list[list[Cell]] = []
    for submission in verdicts.submissions:
        for metric, test in submission.by_metric.items():
            figures = *test.values, test.difference, *(test.interval or (None, None))
            rows.append([submission.name, metric, test.in_a_word, *figures])
    header = ["submission", "metric", "non-inferior", "value", "reference", "difference"]
    header += ["95% lower", "95% upper"]
    margin = verdicts.margin
    caption = (
        f"Each submission minus {margin.reference}. It is non-inferior if the whole interval lies "
        f"on the good side of the margin of {margin.size:g}."
    )
    table = ReportTable("non-inferiority", caption, header, rows, grouped=1)
    return Section("Non-inferiority", [table, *verdicts.notes()])
