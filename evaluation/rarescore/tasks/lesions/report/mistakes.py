"""The missed lesions and the worst false positives, as tables."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rarescore.arrays import Bools, Floats, Ints
from rarescore.metrics.lesions import RATE_KINDS
from rarescore.report.parts import Cell, Length, MarkScore, ReportTable, TableRow
from rarescore.tasks.lesions.matching import Matches
from rarescore.tasks.lesions.model import NO_CLASS, LesionCounts, LesionTruth
from rarescore.tasks.lesions.settings import LesionSettings

_WORST = 20


class Outcome:
    """What became of one submission's marks and the lesions, at the Score's threshold if any."""

    def __init__(self, matches: Matches, settings: LesionSettings) -> None:
        self.matches, self.truth, self.marks = matches, matches.truth, matches.marks
        in_score = (m for m in settings.plan.metrics if m.name in settings.plan.score.weights)
        own = next((m.arguments["threshold"] for m in in_score if m.kind in RATE_KINDS), None)
        self.threshold: float | None = settings.threshold if own is None else own
        counts = self.marks.score >= (-np.inf if self.threshold is None else self.threshold)
        self.is_true: Bools = counts & (matches.found_by > 0)
        self.is_false: Bools = counts & matches.is_false
        self.is_missed: Bools = ~self.truth.lesions.excluded
        self.is_missed[matches.pairs.lesion[counts[matches.pairs.mark]]] = False

    def counts(self, cases: Ints, of_class: int | None = None) -> LesionCounts:
        """In some cases, of one class or of all."""
        return self.matches.counts(cases, of_class, self.threshold)

    @property
    def worst_false_positives(self) -> Ints:
        """Those with the highest scores, the highest first."""
        false = np.flatnonzero(self.is_false)
        return false[np.lexsort((self.marks.case[false], -self.marks.score[false]))[:_WORST]]


class Missed(NamedTuple):
    """A lesion that at least one submission did not find."""

    lesion: int
    teams: list[int]
    """The submissions that missed it, by their places on the leaderboard from 0."""


def missed_lesions(outcomes: Sequence[Outcome]) -> list[Missed]:
    """Those that most submissions missed come first."""
    teams_of: dict[int, list[int]] = {}
    for team, own in enumerate(outcomes):
        for lesion in np.flatnonzero(own.is_missed).tolist():
            teams_of.setdefault(lesion, []).append(team)
    missed = [Missed(lesion, teams) for lesion, teams in teams_of.items()]
    return sorted(missed, key=lambda each: (-len(each.teams), each.lesion))


def missed_table(
    truth: LesionTruth, missed: Sequence[Missed], teams: Sequence[str], where: str
) -> ReportTable:
    """A row for each missed lesion. `where` names the threshold, as in 'at any score'."""
    lesions, several = truth.lesions, len(teams) > 1
    sized = not np.isnan(lesions.diameter).all()
    rows: list[TableRow] = []
    for lesion, missers in missed:
        diameter = float(lesions.diameter[lesion])
        row: list[Cell] = [truth.records[lesions.case[lesion]].id]
        row += *_class_cells(truth, lesions.classes, lesion), *_cells(truth, lesions.place[lesion])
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
    caption = f"The lesions that {who} missed, {where}. {_about_places(truth)}"
    return ReportTable("missed-lesions", caption.strip(), header, rows, most_rows=200)


def false_table(outcomes: Sequence[Outcome], teams: Sequence[str]) -> ReportTable:
    """A row for each of each submission's worst false positives."""
    truth = outcomes[0].truth
    rows: list[TableRow] = [
        [
            team,
            truth.records[own.marks.case[mark]].id,
            MarkScore(own.marks.score[mark]),
            *_class_cells(truth, own.marks.classes, mark),
            *_cells(truth, own.marks.place[mark]),
        ]
        for team, own in zip(teams, outcomes, strict=True)
        for mark in own.worst_false_positives
    ]
    caption = f"The false positives with the highest scores, up to {_WORST} for each submission."
    header = ["submission", "case", "score", *_header(truth)]
    caption = f"{caption} {_about_places(truth)}".strip()
    return ReportTable("false-positives", caption, header, rows, grouped=1)


def has_several_classes(truth: LesionTruth) -> bool:
    """Whether there are classes to tell apart."""
    return any(scheme.names[1:] for scheme in truth.schemes)


def _class_cells(truth: LesionTruth, classes: Ints | None, row: int) -> list[str]:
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
