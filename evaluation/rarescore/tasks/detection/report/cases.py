"""The detection sections on single cases, with their images: who found and missed what."""

from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from rarescore.arrays import Bools, Ints, Pixels
from rarescore.display import counted, listed, threshold_text
from rarescore.files.images import list_images, read_image
from rarescore.files.stacks import read_stack
from rarescore.inputs.ids import stem
from rarescore.inputs.image_files import find_images
from rarescore.messages import InputError, Messages, UsageError, blame
from rarescore.report.charts import (
    MOST_TEAMS,
    ROW,
    beside,
    layer,
    named,
    number,
    plot,
    records,
    team_colour,
    with_count,
)
from rarescore.report.gallery import gallery, tell_of_gaps, thumbnail
from rarescore.report.parts import (
    CasePicture,
    Cell,
    Exact,
    Figure,
    Item,
    ReportTable,
    Section,
    Spec,
    score_text,
)
from rarescore.tasks.detection.report.answers import Answers
from rarescore.tasks.detection.truth import DetectionTruth

_HARDEST_DRAWN = 400
_ON_THE_PAGE = 200


class Thumbnails:
    """Only the images that are shown are read. One that cannot be read leaves a gap."""

    def __init__(self, folder: Path, truth: DetectionTruth, most: int) -> None:
        self.folder, self.truth, self.cases, self.most = folder, truth, truth.cases, most
        with blame(UsageError):
            self._paths = list_images(folder)
        self._stems = {stem(path.name) for path in self._paths}
        self._read: dict[int, bytes | InputError] = {}

    def of(self, answers: Answers, cases: Ints) -> list[bytes | None]:
        """The image of each of these cases as a JPEG file, or `None` where there is none."""
        rows = answers.rows_to_show(cases, self.truth).tolist()
        in_stacks = self._stems.intersection(map(stem, self.cases.stacks or ()))
        self._read |= self._from_stacks(rows) if in_stacks else self._from_images(rows)
        return [each if isinstance(each := self._read[row], bytes) else None for row in rows]

    def tell_of_gaps(self, messages: Messages) -> None:
        """Note the images that could not be read. Refuse a folder with no labelled image."""
        faults = [each for each in self._read.values() if isinstance(each, InputError)]
        labelled = chain(self.cases.stacks or (), self.cases.public_ids or (), self.cases.ids or ())
        is_other = len(faults) == len(self._read) and self._stems.isdisjoint(map(stem, labelled))
        tell_of_gaps(faults, messages, in_wrong_folder=is_other)

    def _from_stacks(self, rows: list[int]) -> dict[int, bytes | InputError]:
        found: dict[int, bytes | InputError] = {}
        first = 0
        for name, size in (self.cases.stacks or {}).items():
            if wanted := [row for row in rows if first <= row < first + size]:
                try:
                    frames = self._frames(name, size)
                    found |= {row: thumbnail(frames[row - first]) for row in wanted}
                except InputError as fault:
                    found |= dict.fromkeys(wanted, fault)
            first += size
        return found

    def _frames(self, name: str, size: int) -> Pixels:
        (path,) = find_images([name], self.folder, self._paths, Messages())
        if isinstance(path, InputError):
            raise path
        if len(frames := read_stack(path)) != size:
            count = counted(len(frames), "frame")
            raise InputError(f"{path} has {count}, but its labels have {size:,}.")
        return frames

    def _from_images(self, rows: list[int]) -> dict[int, bytes | InputError]:
        """By the public ids, and where those find nothing, by the labels' own."""
        no_ids = InputError("the labels have no ids by which to find the images.")
        paths: dict[int, Path | InputError] = dict.fromkeys(rows, no_ids)
        for ids in filter(None, (self.cases.public_ids, self.cases.ids)):
            sought = [row for row in rows if isinstance(paths[row], InputError)]
            found = find_images([ids[row] for row in sought], self.folder, self._paths, Messages())
            paths |= zip(sought, found, strict=True)
        return {row: _read(path) if isinstance(path, Path) else path for row, path in paths.items()}


def _read(path: Path) -> bytes | InputError:
    try:
        return thumbnail(read_image(path).pixels)
    except InputError as fault:
        return fault


def who_found_what(answers: Answers, thumbnails: Thumbnails | None, *, brief: bool) -> Section:
    """Each positive, hardest first: found by fewest, then with most negatives at or above it.

    A `brief` section is one of many on the page. It has no chart, and unfolds fewer rows.
    """
    teams, negative = answers.teams, ~answers.positive
    cases = np.array(sorted(np.flatnonzero(answers.positive).tolist(), key=answers.name_of))
    below = [np.searchsorted(np.sort(scores[negative]), scores[cases]) for scores in answers.models]
    outranked = 1 - np.mean(below, axis=0) / negative.sum()
    order = np.lexsort((-outranked, answers.predicted[:, cases].sum(axis=0)))
    cases, outranked = cases[order], outranked[order]
    found = answers.predicted[:, cases]
    finders, missed = found.sum(axis=0).tolist(), int((~found.all(axis=0)).sum())
    items: list[Item] = [
        f"Of {counted(len(cases), 'positive')}, at {answers.operating_point}: "
        f"{len(cases) - missed:,} found by every submission, and {finders.count(0):,} by none."
    ]
    if not brief:
        drawn = min(len(cases), _HARDEST_DRAWN, missed + max(5, missed // 10))
        caption = f"The {drawn:,} hardest positives. A submission found those that are coloured."
        items.append(Figure("positives", caption, partial(_strips, teams, found[:, :drawn])))
    if thumbnails:
        items.append(_hardest_pictures(answers, cases[: thumbnails.most], thumbnails))
    rows: list[list[Cell]] = [
        [n + 1, answers.name_of(case), finders[n], float(outranked[n]), *marks]
        for n, (case, marks) in enumerate(
            zip(cases.tolist(), found.T.astype(int).tolist(), strict=True)
        )
    ]
    caption = (
        "Positives, hardest first. The CSV file has a column per submission, with 1 for found."
    )
    header = ["number", "id", "found by", "mean share of negatives at or above", *teams]
    shown = 3 if brief else 12
    table = ReportTable(
        "positives", caption, header, rows, shown, on_page=4, most_rows=_ON_THE_PAGE
    )
    return Section("Who found which positive", [*items, table])


def _hardest_pictures(answers: Answers, cases: Ints, thumbnails: Thumbnails) -> Figure:
    teams = np.array(answers.teams)
    pictures: list[CasePicture] = []
    for case, jpeg in zip(cases.tolist(), thumbnails.of(answers, cases), strict=True):
        found = answers.predicted[:, case]
        title = f"#{len(pictures) + 1}: found by {found.sum()}"
        verb, fewer = ("Found", found) if found.mean() <= 0.5 else ("Missed", ~found)
        detail = f"{verb} by {listed(teams[fewer].tolist()) or 'no submission'}."
        marks = found[:MOST_TEAMS].tolist()
        pictures.append(CasePicture(title, answers.name_of(case), jpeg, marks, detail))
    which = f"the first {MOST_TEAMS} submissions" if len(teams) > MOST_TEAMS else "the submissions"
    caption = (
        f"The {counted(len(cases), 'hardest positive')}, numbered as in the table. The squares are "
        f"{which} in the leaderboard's order: blue found the positive, and pale missed it."
    )
    return gallery("positives-images", caption, pictures)


def own_errors(answers: Answers, thumbnails: Thumbnails | None, *, brief: bool) -> list[Section]:
    """The only submission's misses and false alarms, the worst first."""
    (scores,), (predicted,), (at,) = answers.models, answers.predicted, answers.counts
    where = f"at the threshold {threshold_text(at.threshold)}"
    if answers.thresholds[0].is_decision:
        where = f"by {answers.operating_point}"
    sections = []
    for name, what, wrong, sign in (
        ("misses", "missed positive", answers.positive & ~predicted, 1),
        ("false-alarms", "false alarm", ~answers.positive & predicted, -1),
    ):
        items: list[Item] = []
        sections.append(Section(f"{what.capitalize()}s", items))
        cases = np.flatnonzero(wrong)
        cases = cases[np.argsort(sign * scores[cases], kind="stable")]
        if not len(cases):
            items.append(f"There is no {what} at the operating point.")
            continue
        order = f", with the {'lowest' if sign > 0 else 'highest'} score first"
        caption = f"{counted(len(cases), what)} {where}{'' if answers.are_decisions else order}."
        if thumbnails:
            worst = cases[: thumbnails.most]
            jpegs = thumbnails.of(answers, worst)
            pictures = [
                CasePicture(f"#{n}: score {score_text(scores[case])}", answers.name_of(case), jpeg)
                for n, (case, jpeg) in enumerate(zip(worst.tolist(), jpegs, strict=True), 1)
            ]
            items.append(gallery(f"{name}-images", f"{len(worst)} of {caption}", pictures))
        rows: list[list[Cell]] = [
            [n, answers.name_of(case), Exact(scores[case])]
            for n, case in enumerate(cases.tolist(), 1)
        ]
        header, shown = ["number", "id", "score"], 3 if brief else 12
        items.append(ReportTable(name, caption, header, rows, shown, most_rows=_ON_THE_PAGE))
    return sections


def _strips(teams: list[str], found: Bools, width: float) -> Spec:
    drawn = teams[:MOST_TEAMS]
    runs: list[Spec] = []
    for team, marks in enumerate(found[:MOST_TEAMS]):
        edges = np.flatnonzero(np.diff(np.r_[False, marks, False]))
        runs += records(team=team, x=edges[::2] + 0.5, to=edges[1::2] + 0.5)
    span = [0.5, found.shape[1] + 0.5]
    x = number("x", "Positives, hardest first", "d", domain=span, nice=False, zero=False)
    x["axis"] |= {"grid": False, "tickMinStep": 1}
    bars = layer("bar", x=x, x2={"field": "to"}, y=named("team", drawn), color=team_colour(drawn))
    chart = plot(runs, beside(drawn, width), ROW * len(drawn), bars)
    return with_count(chart, len(drawn), len(teams))
