"""Small copies of a few cases' images, from a folder of images or of stacks, as a figure."""

import io
from collections.abc import Sequence
from math import ceil
from pathlib import Path

import numpy as np
from PIL import Image

from rarescore.arrays import Ints, Pixels
from rarescore.cases.ids import stem
from rarescore.display import counted
from rarescore.errors import InputError, UsageError, blame
from rarescore.files.images import list_images, read_image
from rarescore.files.stacks import read_stack
from rarescore.remarks import Remarks
from rarescore.report.charts import BLUE, layer, plot
from rarescore.report.page import data_url
from rarescore.report.parts import Spec
from rarescore.tasks.detection.inputs.stills import find_images
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.report.answers import Answers

_PIXELS = 320
_TITLE, _SQUARE, _GAP = 10, 9, 4


class Thumbnails:
    """Only the images that are shown are read."""

    def __init__(self, folder: Path, truth: Truth, most: int) -> None:
        self.folder, self.truth, self.cases, self.most = folder, truth, truth.cases, most
        with blame(UsageError):
            self._paths = list_images(folder)

    def of(self, answers: Answers, cases: Ints) -> list[str]:
        """The image of each of these cases, as an address that holds it."""
        rows = answers.rows_to_show(cases, self.truth)
        stems = {stem(path.name) for path in self._paths}
        try:
            if stems.intersection(map(stem, self.cases.stacks or ())):
                return self._from_stacks(rows)
            return self._from_images(rows)
        except InputError as error:
            raise UsageError(
                f"--images: {error} Give the folder with the labelled images or their stacks."
            ) from None

    def _from_stacks(self, rows: Ints) -> list[str]:
        found: dict[int, str] = {}
        first = 0
        for name, size in (self.cases.stacks or {}).items():
            if wanted := [row for row in rows.tolist() if first <= row < first + size]:
                (path,) = find_images([name], self.folder, self._paths, Remarks())
                if isinstance(path, InputError):
                    raise path
                if len(frames := read_stack(path)) != size:
                    count = counted(len(frames), "frame")
                    raise InputError(f"{path} has {count}, but its labels have {size:,}.")
                found |= {row: _small(frames[row - first]) for row in wanted}
            first += size
        return [found[row] for row in rows.tolist()]

    def _from_images(self, rows: Ints) -> list[str]:
        fault = InputError("the labels have no ids by which to find the images.")
        for ids in filter(None, (self.cases.public_ids, self.cases.ids)):
            paths = find_images([ids[row] for row in rows], self.folder, self._paths, Remarks())
            if not (faults := [each for each in paths if isinstance(each, InputError)]):
                return [_small(read_image(p).pixels) for p in paths if isinstance(p, Path)]
            fault = faults[0]
        raise fault


def _small(pixels: Pixels) -> str:
    image, stream = Image.fromarray(np.ascontiguousarray(pixels)), io.BytesIO()
    image.thumbnail((_PIXELS, _PIXELS))
    image.save(stream, "JPEG", quality=85)
    return data_url(stream.getvalue(), "image/jpeg")


def gallery(
    pictures: Sequence[str], titles: Sequence[str], found: Sequence[Sequence[bool]], width: float
) -> Spec:
    """A grid of pictures, each under its title and over a square for each submission."""
    columns = max(3, min(int(width / 80), 6))
    side = (width - 8 + _GAP) / columns - _GAP
    in_a_row = int(side / _SQUARE)
    tall = _TITLE + side + _SQUARE * ceil(len(found[0]) / in_a_row) + _GAP
    rows: list[Spec] = []
    for n, (picture, title, marks) in enumerate(zip(pictures, titles, found, strict=True)):
        x, y = (side + _GAP) * (n % columns), tall * (n // columns) + _TITLE
        rows.append({"kind": "picture", "x": x, "y": y, "url": picture, "title": title})
        for team, mark in enumerate(marks):
            down, right = (_SQUARE * (step + 0.5) for step in divmod(team, in_a_row))
            at = {"x": x + right, "y": y + side + down + 1}
            rows.append({"kind": "square", **at, "title": team + 1, "found": mark, "picture": n})
    place = {k: {"field": k, "type": "quantitative", "scale": None, "axis": None} for k in "xy"}
    text = {"field": "title"}

    def either(if_found: str, if_missed: str) -> Spec:
        return {"condition": {"test": "datum.found", "value": if_found}, "value": if_missed}

    frame = {"width": side, "height": side, "align": "left", "baseline": "top"}
    above = {"align": "left", "baseline": "bottom", "dy": -1}
    square = {"size": (_SQUARE - 0.6) ** 2, "opacity": 1}
    layers = [
        layer("image", "picture", frame, **place, url={"field": "url"}),
        layer("text", "picture", above, **place, text=text),
        layer("square", "square", square, **place, color=either(BLUE, "#fbe3c0")),
        layer("text", "square", {"dy": 0.4}, **place, text=text, color=either("white", "black")),
    ]
    wide = (side + _GAP) * min(columns, len(pictures)) - _GAP
    return plot(rows, wide, tall * ceil(len(pictures) / columns), *layers)
