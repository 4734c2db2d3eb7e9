"""The detection sections on parts of the test set: its centres, and its positives."""

from collections.abc import Sequence

import numpy as np

from rarescore.arrays import Floats
from rarescore.report.charts import ROW, heatmap, layer, named, number, records, team_colour
from rarescore.report.parts import Cell, Figure, Section, Spec, Table
from rarescore.tasks.detection.groups import find_column, with_groups
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.result import DetectionResult

_HARDEST_DRAWN = 400
_MOST_GROUPS_DRAWN = 80


def by_group(
    teams: list[str], truth: Truth, models: list[Floats], results: Sequence[DetectionResult]
) -> Section:
    """Results per centre, or per value of `--by`."""
    if results[0].grouped_by is None:
        if find_column(truth.columns, "centre") is None:
            return Section(
                "Results per centre",
                ["Left out: the labels name no centre. Choose another column with --by."],
            )
        results = [
            with_groups(r, truth, s, truth.columns, "centre")
            for r, s in zip(results, models, strict=True)
        ]
    column = results[0].grouped_by
    rows: list[list[Cell]] = [
        [
            team,
            group.name,
            group.positives,
            group.negatives,
            group.result.score if group.result else None,
            group.result.auroc.full if group.result else None,
            group.recall_at_threshold,
            group.false_positive_rate_at_threshold,
        ]
        for team, result in zip(teams, results, strict=True)
        for group in result.groups
    ]
    header = [
        "submission",
        str(column),
        "positives",
        "negatives",
        "Score",
        "AUROC",
        "recall",
        "false positive rate",
    ]
    caption = (
        "Recall and false positive rate are at each submission's own threshold on the full set. "
        "A group of one class has no Score or AUROC."
    )
    names = list(dict.fromkeys(str(row[1]) for row in rows))
    figures = []
    for place in (5, 6, 7) if len(names) <= _MOST_GROUPS_DRAWN else ():
        found = {
            (row[0], row[1]): float(value) for row in rows if (value := row[place]) is not None
        }
        values = [[found.get((team, name)) for name in names] for team in teams]
        title = header[place]
        figures.append(
            Figure(
                f"groups-{title.lower().replace(' ', '-')}",
                f"{title[0].upper()}{title[1:]} per {column}. Blank: undefined.",
                heatmap(names, teams, values, title),
            )
        )
    return Section(f"Results per {column}", [*figures, Table("groups", caption, header, rows, 24)])


def who_found_what(
    teams: list[str], truth: Truth, models: list[Floats], results: Sequence[DetectionResult]
) -> Section:
    """Each positive, hardest first: found by fewest, then with most negatives above it."""
    rows, negative = truth.positives_in_draw_order, ~truth.positive
    found = np.array([s[rows] >= r.threshold for s, r in zip(models, results, strict=True)])
    outranked = np.mean(
        [1 - np.searchsorted(np.sort(s[negative]), s[rows]) / negative.sum() for s in models],
        axis=0,
    )
    order = np.lexsort((-outranked, found.sum(axis=0)))
    rows, found, outranked = rows[order], found[:, order], outranked[order]

    missed = int((~found.all(axis=0)).sum())
    drawn = min(len(rows), _HARDEST_DRAWN, missed + max(5, missed // 10))
    runs: list[Spec] = []
    for team, marks in enumerate(found[:, :drawn]):
        edges = np.flatnonzero(np.diff(np.r_[False, marks, False]))
        runs += records(team=team, x=edges[::2] + 0.5, to=edges[1::2] + 0.5)
    x = number(
        "x", "Positives, hardest first", "d", domain=[0.5, drawn + 0.5], nice=False, zero=False
    )
    x["axis"] |= {"grid": False, "tickMinStep": 1}
    spec = {
        "data": {"values": runs},
        "width": 800,
        "height": {"step": ROW},
        **layer("bar", x=x, x2={"field": "to"}, y=named("team", teams), color=team_colour(teams)),
    }
    ids = truth.cases.ids
    listed: list[list[Cell]] = [
        [
            place + 1,
            f"row {row + 1}" if ids is None else ids[row],
            int(found[:, place].sum()),
            float(outranked[place]),
            *found[:, place].astype(int).tolist(),
        ]
        for place, row in enumerate(rows.tolist())
    ]
    return Section(
        "Who found which positive",
        [
            f"Of {len(rows):,} positives, {int((~found.any(axis=0)).sum()):,} were found by no "
            f"submission and {len(rows) - missed:,} by every one, each at its own operating point.",
            Figure(
                "positives",
                f"The {drawn:,} hardest positives. Coloured: found. White: missed.",
                spec,
            ),
            Table(
                "positives",
                "1: found. This table names positives, so keep it private while the labels are "
                "hidden.",
                ["number", "id", "found by", "mean share of negatives above", *teams],
                listed,
                15,
            ),
        ],
    )
