"""Cases drawn on their 2D images, with their lesions and one submission's marks."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from anyascii import anyascii
from PIL import Image, ImageDraw

from rarescore.arrays import Bools, Floats, Ints, Pixels
from rarescore.display import counted
from rarescore.files.images import list_images, read_image
from rarescore.messages import InputError, Messages, UsageError, blame
from rarescore.report.drawing import shortened
from rarescore.report.gallery import gallery, tell_of_gaps, thumbnail
from rarescore.report.parts import CasePicture, Figure, score_text
from rarescore.tasks.lesions.inputs.images import geometry_of, look_for_case_images
from rarescore.tasks.lesions.inputs.units import unit_of
from rarescore.tasks.lesions.model import LesionTruth
from rarescore.tasks.lesions.report.mistakes import Outcome, has_several_classes
from rarescore.tasks.lesions.settings import LesionSettings

_MOST_PICTURES, _MOST_LESIONS, _MOST_OTHER_MARKS, _MOST_LABELS = 12, 40, 6, 10
_LEGEND = (
    "Lesions have a thick line: green, or yellow if they were missed. Every mark that found a "
    f"lesion is blue. Up to {_MOST_OTHER_MARKS} others are drawn, first those on a missed lesion "
    "and then those with the highest scores: white if they are false positives, and grey if they "
    "are under the threshold or else count for nothing."
)
_FOUND, _MISSED = "#00d060", "#ffe600"
_TRUE, _FALSE, _IDLE, _FEATURED = "#4db8ff", "#ffffff", "#999999", "#ff4dff"
_TITLE_WIDTH, _CLASS_WIDTH = 75, 50  # points
_LONGEST_SIDE = 512
"""This and the next four are in the pixels of the picture that is drawn."""
_THICK_LINE = 8
_THIN_LINE = 3
_FONT = 28
_SMALLEST_CIRCLE = 6
_OUTWARDS = np.array([-1, -1, 1, 1])


class Scene(NamedTuple):
    """One case to draw, with one submission's marks."""

    case: int
    team: int
    mark: int | None = None
    """The false positive that the picture is about. It is drawn whatever its score."""
    lesion: int = 0
    """Without a `mark`, the missed lesion that the picture is about."""


class Pictures:
    """The galleries of a report. An image that cannot be read leaves a gap."""

    def __init__(
        self,
        folder: Path,
        outcomes: Sequence[Outcome],
        teams: Sequence[str],
        settings: LesionSettings,
    ) -> None:
        self.outcomes, self.teams, self.settings = outcomes, teams, settings
        self.truth = outcomes[0].truth
        if self.truth.axes != 2:
            raise UsageError("Only 2D lesions are drawn on their images. Leave out --images.")
        with blame(UsageError):
            paths = list_images(folder)
        self._paths = look_for_case_images(self.truth.records, folder, paths, settings)
        self._faults: dict[int, InputError] = {}

    def figure(self, name: str, caption: str, scenes: Sequence[Scene]) -> Figure:
        """The first scenes. `caption` says what they all are, as in '50 cases with a lesion'."""
        shown = scenes[:_MOST_PICTURES]
        some = f"{len(shown)} of the " if len(shown) < len(scenes) else ""
        sentences = [some + caption, _LEGEND, "A score stands by its mark where there is room."]
        if has_several_classes(self.truth):
            sentences.append("So does a mark's class, and a lesion's stands below it.")
        if any(self.truth.lesions_per_case[scene.case] > _MOST_LESIONS for scene in shown):
            sentences.append(f"Of an image with over {_MOST_LESIONS} lesions, a part is shown.")
        if self.truth.shape == "maps":
            sentences.append("A region is shown by the box around it.")
        return gallery(name, " ".join(sentences), list(map(self._picture, shown)))

    def tell_of_gaps(self, messages: Messages) -> None:
        """Note the images that could not be read. Refuse a folder with no labelled image."""
        is_other = not any(isinstance(each, Path) for each in self._paths)
        tell_of_gaps([*self._faults.values()], messages, in_wrong_folder=is_other)

    def _picture(self, scene: Scene) -> CasePicture:
        outcome, path, jpeg = self.outcomes[scene.team], self._paths[scene.case], None
        try:
            if isinstance(path, InputError):
                raise path
            jpeg = thumbnail(draw_scene(scene, outcome, path, self.settings))
        except InputError as fault:
            self._faults[scene.case] = fault
        title = shortened([f"Marks of {team}" for team in self.teams], _TITLE_WIDTH)[scene.team]
        counts = outcome.counts(np.array([scene.case]))
        detail = (
            f"In this case {self.teams[scene.team]} finds {counts.true_positives:,} of "
            f"{counted(counts.lesions, 'lesion')}, with "
            f"{counted(counts.false_positives, 'false positive')}."
        )
        return CasePicture(title, self.truth.records[scene.case].id, jpeg, detail=detail)


class _Shape(NamedTuple):
    """A lesion or a mark, in the pixels of the picture."""

    outline: Floats
    """x1, y1, x2 and y2."""
    colour: str
    text: str
    is_lesion: bool


def draw_scene(scene: Scene, outcome: Outcome, path: Path, settings: LesionSettings) -> Pixels:
    """The case's image with its lesions and marks, or of a crowded image the part that matters."""
    truth, marks, matches = outcome.truth, outcome.marks, outcome.matches
    image = Image.fromarray(np.ascontiguousarray(read_image(path, upright=True).pixels))
    origin, spacing = np.zeros(4), np.ones(4)
    if settings.coordinates == "mm" and truth.shape != "maps":
        geometry = geometry_of(path)
        origin, spacing = np.tile(geometry.origin[:2], 2), np.tile(geometry.spacing[:2], 2)
    elif unit_of(truth, settings) == "shares":
        spacing = 1 / np.tile(image.size, 2)

    def boxes(places: Floats) -> Floats:
        """x1, y1, x2 and y2 in the image's pixels."""
        lower, upper = (places, places) if truth.shape == "points" else np.split(places, 2, axis=-1)
        in_pixels: Floats = (np.hstack([lower[..., :2], upper[..., :2]]) - origin) / spacing
        return in_pixels

    own = np.flatnonzero((truth.lesions.case == scene.case) & ~truth.lesions.excluded)
    own_boxes, size = boxes(truth.lesions.place[own]), truth.records[scene.case].size
    if (size and size[:2] != image.size) or (own_boxes[:, :2] > image.size).any():
        raise InputError(f"{path}: it has another size than the image that was labelled.")
    own_marks = np.flatnonzero((marks.case == scene.case) & matches.is_kept)
    window = np.array([0, 0, *image.size])
    if len(own) > _MOST_LESIONS:
        about = truth.lesions.place[scene.lesion] if scene.mark is None else marks.place[scene.mark]
        window = _window(boxes(about), own_boxes, image.size)
        own = own[_overlap(own_boxes, window)]
        own_marks = own_marks[_overlap(boxes(marks.place[own_marks]), window)]
    image = image.crop(window.tolist())
    scale = _LONGEST_SIDE / max(image.size)
    image = image.resize([max(1, round(side * scale)) for side in image.size])

    def outline(place: Floats, radius: float = 0) -> Floats:
        """In the picture's pixels. A point becomes the square around its circle."""
        reach = max(radius / spacing[0] * scale, _SMALLEST_CIRCLE) if truth.shape == "points" else 0
        box: Floats = (boxes(place) - np.tile(window[:2], 2)) * scale + reach * _OUTWARDS
        return box

    classes = _class_texts(truth)
    lesions = [
        _Shape(
            outline(truth.lesions.place[n], settings.radius or truth.lesions.diameter[n] / 2),
            _MISSED if outcome.is_missed[n] else _FOUND,
            classes[matches.lesion_class[n]],
            is_lesion=True,
        )
        for n in own[np.argsort(~outcome.is_missed[own], kind="stable")].tolist()
    ]
    marked = [
        _Shape(
            outline(marks.place[n]),
            colour,
            f"{classes[matches.mark_class[n]]} {score_text(marks.score[n])}".strip(),
            is_lesion=False,
        )
        for n, colour in _marks_to_draw(own_marks, outcome, scene.mark).items()
    ]
    for shape in [*reversed(lesions), *reversed(marked)]:
        _draw(image, shape, as_circle=truth.shape == "points")
    _write(image, [*marked[:1], *lesions[: _MOST_LABELS // 2], *marked[1:]])
    return np.asarray(image)


def _window(box: Floats, lesions: Floats, size: tuple[int, int]) -> Ints:
    """The square around a box that holds its nearest lesions, moved to lie within the image."""
    middle = np.tile((box[:2] + box[2:]) / 2, 2)
    reaches = np.sort(np.abs(lesions - middle).max(axis=1))
    reach = max(reaches[_MOST_LESIONS // 3], *(box[2:] - box[:2]), 1)
    sides = np.minimum(np.ceil(2 * reach), size)
    corner = np.clip(middle[:2] - sides / 2, 0, size - sides).round()
    return np.concatenate([corner, corner + sides]).astype(np.int64)


def _overlap(boxes: Floats, window: Ints) -> Bools:
    return np.asarray(((boxes[:, 2:] >= window[:2]) & (boxes[:, :2] <= window[2:])).all(axis=1))


def _marks_to_draw(marks: Ints, outcome: Outcome, featured: int | None) -> dict[int, str]:
    """The colour of each, in order: the featured one, those on a missed lesion, and by score."""
    hits = outcome.matches.hits
    is_elsewhere = ~np.isin(marks, hits.mark[outcome.is_missed[hits.lesion]])
    marks = marks[np.lexsort((-outcome.marks.score[marks], is_elsewhere))]
    is_true = outcome.is_true[marks]
    is_drawn = (is_true | (np.cumsum(~is_true) <= _MOST_OTHER_MARKS)) & (marks != featured)
    colours = np.select([is_true, outcome.is_false[marks]], [_TRUE, _FALSE], _IDLE)
    others = dict(zip(marks[is_drawn].tolist(), colours[is_drawn].tolist(), strict=True))
    return others if featured is None else {featured: _FEATURED, **others}


def _class_texts(truth: LesionTruth) -> list[str]:
    """Each class in a few Latin letters, which are all that Pillow's own font has."""
    names = truth.schemes[0].names if has_several_classes(truth) else [""]
    return [name.replace("…", ".") for name in shortened(list(map(anyascii, names)), _CLASS_WIDTH)]


def _draw(image: Image.Image, shape: _Shape, *, as_circle: bool) -> None:
    """The line runs outside the shape, so it covers no lesion, and has a black outer edge."""
    pen = ImageDraw.Draw(image)
    line = _THICK_LINE if shape.is_lesion or shape.colour == _FEATURED else _THIN_LINE
    x1, y1, x2, y2 = np.clip(shape.outline, -_LONGEST_SIDE, 2 * _LONGEST_SIDE)
    for ink, width in ("black", line + 1), (shape.colour, line):
        box = x1 - width, y1 - width, x2 + width, y2 + width
        (pen.ellipse if as_circle else pen.rectangle)(box, outline=ink, width=width)


def _write(image: Image.Image, shapes: Sequence[_Shape]) -> None:
    """Write below each lesion, and above or else below each mark, but never on an earlier label."""
    pen, height = ImageDraw.Draw(image), 1.2 * _FONT
    taken: list[tuple[float, float, float]] = []
    for (x1, y1, _, y2), colour, text, is_lesion in (each for each in shapes if each.text):
        width = pen.textlength(text, font_size=_FONT) + 4
        left = max(2, min(x1, image.width - width))
        above, below = y1 - height - _THICK_LINE // 2, y2 + _THICK_LINE
        tops = np.clip([below] if is_lesion else [above, below], 0, max(0, image.height - height))
        in_the_way = [y for x, y, w in taken if x - width < left < x + w]
        top = next((top for top in tops if all(abs(top - y) >= _FONT for y in in_the_way)), None)
        if top is not None:
            taken.append((left, top, width))
            pen.text((left, top), text, colour, font_size=_FONT, stroke_width=2, stroke_fill="#000")
        if len(taken) == _MOST_LABELS:
            return
