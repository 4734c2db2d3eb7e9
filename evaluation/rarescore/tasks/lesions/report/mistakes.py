"""The missed lesions and the worst false positives: as tables, and drawn on their 2D images."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from rarescore.arrays import Floats, Ints, Pixels
from rarescore.files.images import read_image
from rarescore.messages import InputError
from rarescore.report.parts import Cell, Exact, ReportTable, TableRow
from rarescore.tasks.lesions.inputs.images import geometry_of
from rarescore.tasks.lesions.matching import Matches
from rarescore.tasks.lesions.model import LesionTruth
from rarescore.tasks.lesions.settings import LesionSettings

_WORST = 20
LEGEND = (
    "Lesions have a thick line: green, or yellow if they were missed. The highest-scoring marks "
    "have a thin line, and their score where there is room: blue if they found a lesion, white if "
    "they are false positives, and grey if they count for nothing."
)
_FOUND, _MISSED = "#00d060", "#ffe600"
_TRUE, _FALSE, _IDLE, _FEATURED = "#4db8ff", "#ffffff", "#999999", "#ff4dff"
_LONGEST_SIDE = 512
"""This and the next four are in the pixels of the picture that is drawn."""
_THICK_LINE = 12
_THIN_LINE = 4
_FONT = 34
_SMALLEST_CIRCLE = 9
_MOST_MARKS = 6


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
        row += _cells(truth, lesions.place[lesion])
        if sized:
            row.append(None if np.isnan(diameter) else Exact(diameter))
        if several:
            row += len(missers), ", ".join(teams[team] for team in missers)
        rows.append(row)
    header = ["case", *_header(truth)]
    if sized:
        header.append("diameter")
    if several:
        header += "misses", "missed by"
    caption = f"The lesions that no mark found, at any score. {_about_places(truth)}"
    return ReportTable("missed-lesions", caption.strip(), header, rows, most_rows=200)


def false_table(matches: Sequence[Matches], teams: Sequence[str]) -> ReportTable:
    """A row for each of each submission's worst false positives."""
    truth = matches[0].truth
    rows: list[TableRow] = [
        [
            team,
            truth.records[own.marks.case[mark]].id,
            *_cells(truth, own.marks.place[mark]),
            Exact(own.marks.score[mark]),
        ]
        for team, own in zip(teams, matches, strict=True)
        for mark in worst_false_positives(own)
    ]
    caption = f"The false positives with the highest scores, up to {_WORST} for each submission."
    header = ["submission", "case", *_header(truth), "score"]
    caption = f"{caption} {_about_places(truth)}".strip()
    return ReportTable("false-positives", caption, header, rows, grouped=1)


def _header(truth: LesionTruth) -> list[str]:
    return ["x1", "y1", "x2", "y2"] if truth.shape == "boxes" else list("xyz"[: truth.axes])


def _cells(truth: LesionTruth, place: Floats) -> list[Exact]:
    if truth.shape == "maps":
        place = ((place[:3] + place[3:] - 1) / 2)[: truth.axes]
    return list(map(Exact, place))


def _about_places(truth: LesionTruth) -> str:
    is_region = truth.shape == "maps"
    return "A place is the middle of the region, as an index from 0." if is_region else ""


class Scene(NamedTuple):
    """One case to draw, with one submission's marks."""

    case: int
    team: int
    mark: int | None = None
    """The false positive that the picture is about. It is drawn whatever its score."""


class _Label(NamedTuple):
    text: str
    colour: str
    corner: tuple[float, float]
    """The upper left one of the mark."""


def draw_scene(scene: Scene, matches: Matches, path: Path, settings: LesionSettings) -> Pixels:
    """The case's image with its lesions and marks."""
    truth, marks = matches.truth, matches.marks
    image = Image.fromarray(np.ascontiguousarray(read_image(path).pixels))
    origin, spacing = np.zeros(4), np.ones(4)
    if settings.coordinates == "mm" and truth.shape != "maps":
        geometry = geometry_of(path)
        origin, spacing = np.tile(geometry.origin[:2], 2), np.tile(geometry.spacing[:2], 2)

    def in_pixels(place: Floats) -> Floats:
        """The place's outline, as x1, y1, x2 and y2."""
        lower, upper = (place, place) if truth.shape == "points" else np.split(place, 2)
        outline: Floats = (np.r_[lower[:2], upper[:2]] - origin) / spacing
        return outline

    lesions = np.flatnonzero((truth.lesions.case == scene.case) & ~truth.lesions.excluded)
    outlines = [in_pixels(truth.lesions.place[lesion]) for lesion in lesions]
    size = truth.records[scene.case].size
    if (size and size[:2] != image.size) or any((box[:2] > image.size).any() for box in outlines):
        raise InputError(f"{path}: it has another size than the image that was labelled.")
    scale = _LONGEST_SIDE / max(image.size)
    image = image.resize((max(1, round(image.width * scale)), max(1, round(image.height * scale))))
    as_circles = truth.shape == "points"
    for lesion, outline in zip(lesions, outlines, strict=True):
        colour = _FOUND if lesion in matches.pairs.lesion else _MISSED
        reach = (settings.radius or truth.lesions.diameter[lesion] / 2) / spacing[0]
        _draw(image, outline * scale, colour, reach * scale if as_circles else None, _THICK_LINE)
    own = np.flatnonzero((marks.case == scene.case) & matches.is_kept)
    highest = own[np.argsort(-marks.score[own], kind="stable")[:_MOST_MARKS]].tolist()
    colours = {mark: _colour_of(mark, matches) for mark in highest[::-1] if mark != scene.mark}
    if scene.mark is not None:
        colours[scene.mark] = _FEATURED
    labels = []
    for mark, colour in colours.items():
        outline = in_pixels(marks.place[mark]) * scale
        corner = _draw(image, outline, colour, 0 if as_circles else None, _THIN_LINE)
        labels.append(_Label(f"{marks.score[mark]:.3g}", colour, corner))
    _write(image, labels[::-1])
    return np.asarray(image)


def _colour_of(mark: int, matches: Matches) -> str:
    if mark in matches.pairs.mark:
        return _TRUE
    return _FALSE if matches.is_false[mark] else _IDLE


def _draw(
    image: Image.Image, outline: Floats, colour: str, radius: float | None, line: int
) -> tuple[float, float]:
    """Draw a box, or with a `radius` a circle, and give its upper left corner.

    A black edge sets it off from tissue of any colour.
    """
    pen = ImageDraw.Draw(image)
    shape = pen.rectangle if radius is None else pen.ellipse
    margin = 0 if radius is None else max(radius, _SMALLEST_CIRCLE)
    x1, y1, x2, y2 = np.clip(
        outline + np.array([-1, -1, 1, 1]) * margin, -_LONGEST_SIDE, 2 * _LONGEST_SIDE
    )
    for ink, width in ("black", line + 2), (colour, line):
        half = width / 2
        shape((x1 - half, y1 - half, x2 + half, y2 + half), outline=ink, width=width)
    return x1, y1


def _write(image: Image.Image, labels: Sequence[_Label]) -> None:
    """Write each label above its mark, unless it would cover an earlier one."""
    pen, width, height = ImageDraw.Draw(image), 2.6 * _FONT, 1.2 * _FONT
    taken: list[tuple[float, float]] = []
    for text, colour, (x, y) in labels:
        left = float(np.clip(x, 2, image.width - width))
        top = float(np.clip(y - height, 0, image.height - height))
        if all(abs(left - other[0]) >= width or abs(top - other[1]) >= _FONT for other in taken):
            taken.append((left, top))
            pen.text(taken[-1], text, colour, font_size=_FONT, stroke_width=2, stroke_fill="black")
