"""The detection sections on single cases: who found which positive, and one submission's errors."""

from functools import partial

import numpy as np

from rarescore.arrays import Bools
from rarescore.display import counted
from rarescore.report.charts import ROW, beside, layer, named, number, plot, records, team_colour
from rarescore.report.parts import Cell, Exact, Figure, Item, Section, Spec, Table
from rarescore.tasks.detection.report.answers import Answers
from rarescore.tasks.detection.report.thumbnails import Thumbnails, gallery

_HARDEST_DRAWN = 400
_FALSE_ALARMS_LISTED = 200


def who_found_what(answers: Answers, thumbnails: Thumbnails | None) -> Section:
    """Each positive, hardest first: found by fewest, then with most negatives above it."""
    teams, negative = answers.teams, ~answers.positive
    cases = np.array(sorted(np.flatnonzero(answers.positive).tolist(), key=answers.name_of))
    below = [np.searchsorted(np.sort(scores[negative]), scores[cases]) for scores in answers.models]
    outranked = 1 - np.mean(below, axis=0) / negative.sum()
    order = np.lexsort((-outranked, answers.predicted[:, cases].sum(axis=0)))
    cases, outranked = cases[order], outranked[order]
    found = answers.predicted[:, cases]
    finders, missed = found.sum(axis=0).tolist(), int((~found.all(axis=0)).sum())
    drawn = min(len(cases), _HARDEST_DRAWN, missed + max(5, missed // 10))
    items: list[Item] = [
        f"There are {counted(len(cases), 'positive')}. With each submission at its own operating "
        f"point, all miss {finders.count(0):,} of them, and all find {len(cases) - missed:,}.",
        Figure(
            "positives",
            f"The {drawn:,} hardest positives. A submission found those that are coloured.",
            partial(_strips, teams, found[:, :drawn]),
        ),
    ]
    if thumbnails:
        # Evenly over those that someone missed, and then the easiest.
        spread = np.linspace(0, max(0, missed - 1), thumbnails.most - 1).round().astype(int)
        chosen = sorted({*spread.tolist(), len(cases) - 1})
        titles = [f"#{n + 1:,}: found by {finders[n]}" for n in chosen]
        key = ", ".join(f"{place} {name}" for place, name in enumerate(teams, 1))
        caption = (
            "Positives from most missed to most found, numbered as in the table. Each square is "
            f"a submission, blue if it found the positive and pale if it missed it: {key}."
        )
        pictures = thumbnails.of(answers, cases[chosen])
        draw = partial(gallery, pictures, titles, found[:, chosen].T.tolist())
        items.append(Figure("positives-images", caption, draw))
    rows: list[list[Cell]] = [
        [n + 1, answers.name_of(case), finders[n], float(outranked[n]), *map(int, found[:, n])]
        for n, case in enumerate(cases.tolist())
    ]
    caption = (
        "Positives, hardest first. The CSV file has a column per submission, with 1 for found."
    )
    header = ["number", "id", "found by", "mean share of negatives above", *teams]
    table = Table("positives", caption, header, rows, shown=12, on_page=4)
    return Section("Who found which positive", [*items, table])


def own_errors(answers: Answers, thumbnails: Thumbnails | None) -> list[Section]:
    """The only submission's misses and false alarms, the worst first."""
    (scores,), (predicted,), (at,) = answers.models, answers.predicted, answers.counts
    sections = []
    for name, what, wrong, sign, most in (
        ("misses", "missed positive", answers.positive & ~predicted, 1, None),
        ("false-alarms", "false alarm", ~answers.positive & predicted, -1, _FALSE_ALARMS_LISTED),
    ):
        items: list[Item] = []
        sections.append(Section(f"{what.capitalize()}s", items))
        cases = np.flatnonzero(wrong)
        cases = cases[np.argsort(sign * scores[cases], kind="stable")][:most]
        if not len(cases):
            items.append(f"There is no {what} at the operating point.")
            continue
        of = (
            f"of {counted(int(wrong.sum()), what)} at the threshold {at.threshold:.6g}, with "
            f"the {'lowest' if sign > 0 else 'highest'} score first"
        )
        if thumbnails:
            worst = cases[: thumbnails.most]
            titles = [f"#{n}: score {score:.3g}" for n, score in enumerate(scores[worst], 1)]
            draw = partial(gallery, thumbnails.of(answers, worst), titles, [[]] * len(worst))
            items.append(Figure(f"{name}-images", f"{len(worst)} {of}.", draw))
        rows: list[list[Cell]] = [
            [n, answers.name_of(case), Exact(scores[case])]
            for n, case in enumerate(cases.tolist(), 1)
        ]
        items.append(Table(name, f"{len(rows):,} {of}.", ["number", "id", "score"], rows, shown=12))
    return sections


def _strips(teams: list[str], found: Bools, width: float) -> Spec:
    runs: list[Spec] = []
    for team, marks in enumerate(found):
        edges = np.flatnonzero(np.diff(np.r_[False, marks, False]))
        runs += records(team=team, x=edges[::2] + 0.5, to=edges[1::2] + 0.5)
    span = [0.5, found.shape[1] + 0.5]
    x = number("x", "Positives, hardest first", "d", domain=span, nice=False, zero=False)
    x["axis"] |= {"grid": False, "tickMinStep": 1}
    bars = layer("bar", x=x, x2={"field": "to"}, y=named("team", teams), color=team_colour(teams))
    return plot(runs, beside(teams, width), ROW * len(teams), bars)
