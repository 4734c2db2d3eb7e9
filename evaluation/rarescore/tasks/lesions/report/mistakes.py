"""The missed lesions and the worst false positives, as tables."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rarescore.arrays import Floats, Ints
from rarescore.report.parts import Cell, Exact, Length, ReportTable, TableRow
from rarescore.tasks.lesions.matching import Matches
from rarescore.tasks.lesions.model import NO_CLASS, LesionTruth

_WORST = 20


class Missed(NamedTuple):
    """A lesion that at least one submission did not find."""

    lesion: int
    teams: list[int]
    """The submissions that missed it, by their places on the leaderboard from 0."""


def missed_lesions(matches: Sequence[Matches]) -> list[Missed]:
    """Those that most submissions missed come first."""
    teams_of: dict[int, list[int]] = {}
    for team, own in enumerate(matches):
        for lesion in own.missed.tolist():
            teams_of.setdefault(lesion, []).append(team)
    missed = [Missed(lesion, teams) for lesion, teams in teams_of.items()]
    return sorted(missed, key=lambda each: (-len(each.teams), each.lesion))


def worst_false_positives(matches: Matches) -> Ints:
    """The false positives with the highest scores, the highest first."""
    false = np.flatnonzero(matches.is_false)
    order = np.lexsort((matches.marks.case[false], -matches.marks.score[false]))
    return false[order[:_WORST]]


def missed_table(truth: LesionTruth, missed: Sequence[Missed], teams: Sequence[str]) -> ReportTable:
    """A row for each missed lesion."""
    lesions, several = truth.lesions, len(teams) > 1
    sized = not np.isnan(lesions.diameter).all()
    rows: list[TableRow] = []
    for lesion, missers in missed:
        diameter = float(lesions.diameter[lesion])
        row: list[Cell] = [truth.records[lesions.case[lesion]].id]
        row += *class_cells(truth, lesions.classes, lesion), *_cells(truth, lesions.place[lesion])
        if sized:
            row.append(None if np.isnan(diameter) else Length(diameter))
        if several:
            row += len(missers), ", ".join(teams[team] for team in missers)
        rows.append(row)
    header = ["case", *_header(truth)]
    if sized:
        header.append("diameter")
    if several:
        header += "misses", "missed by"
    who = "at least one submission" if several else "the submission"
    caption = f"The lesions that {who} missed, at any score. {_about_places(truth)}"
    return ReportTable("missed-lesions", caption.strip(), header, rows, most_rows=200)


def false_table(matches: Sequence[Matches], teams: Sequence[str]) -> ReportTable:
    """A row for each of each submission's worst false positives."""
    truth = matches[0].truth
    rows: list[TableRow] = [
        [
            team,
            truth.records[own.marks.case[mark]].id,
            Exact(own.marks.score[mark]),
            *class_cells(truth, own.marks.classes, mark),
            *_cells(truth, own.marks.place[mark]),
        ]
        for team, own in zip(teams, matches, strict=True)
        for mark in worst_false_positives(own)
    ]
    caption = f"The false positives with the highest scores, up to {_WORST} for each submission."
    header = ["submission", "case", "score", *_header(truth)]
    caption = f"{caption} {_about_places(truth)}".strip()
    return ReportTable("false-positives", caption, header, rows, grouped=1)


def class_cells(truth: LesionTruth, classes: Ints | None, row: int) -> list[str]:
    """The name of a lesion's or a mark's class in each scheme."""
    if classes is None:
        return [""] * len(truth.schemes)
    numbers = zip(truth.schemes, classes[row].tolist(), strict=True)
    return ["" if number == NO_CLASS else scheme.names[number] for scheme, number in numbers]


def _header(truth: LesionTruth) -> list[str]:
    place = ["x1", "y1", "x2", "y2"] if truth.shape == "boxes" else "xyz"[: truth.axes]
    return [*(scheme.column for scheme in truth.schemes), *place]


def _cells(truth: LesionTruth, place: Floats) -> list[Length]:
    if truth.shape == "maps":
        place = ((place[:3] + place[3:] - 1) / 2)[: truth.axes]
    return list(map(Length, place))


def _about_places(truth: LesionTruth) -> str:
    is_region = truth.shape == "maps"
    return "A place is the middle of the region, as an index from 0." if is_region else ""
