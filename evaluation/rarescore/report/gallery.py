"""The images of some cases as a figure, for any task."""

import base64
import io
from collections.abc import Sequence
from functools import partial
from math import ceil

import numpy as np
from PIL import Image

from rarescore.arrays import Pixels
from rarescore.display import counted
from rarescore.messages import InputError, Messages, UsageError
from rarescore.report.charts import BLUE, layer, plot
from rarescore.report.drawing import shortened
from rarescore.report.parts import CasePicture, Figure, Spec

_ON_THE_PAGE, _IN_A_FILE = 512, 320  # pixels
_LINE, _SQUARE, _GAP = 8, 9, 4  # points
_MISSED = "#fbe3c0"


def thumbnail(pixels: Pixels) -> bytes:
    """An image as a JPEG file that is small enough for the page."""
    return _jpeg(Image.fromarray(np.ascontiguousarray(pixels)), _ON_THE_PAGE)


def gallery(name: str, caption: str, pictures: Sequence[CasePicture]) -> Figure:
    """A grid of pictures. On the page, a click enlarges one."""
    return Figure(name, caption, partial(_grid, pictures), pictures)


def tell_of_gaps(
    faults: Sequence[InputError], messages: Messages, *, in_wrong_folder: bool
) -> None:
    """Note the images that could not be read, or refuse a folder that has no labelled image."""
    if not faults:
        return
    if in_wrong_folder:
        raise UsageError(
            f"--images: {faults[0]} Give the folder with the labelled images or their stacks."
        )
    messages.note(
        f"--images: the report has a gap in place of {counted(len(faults), 'image')}. "
        f"The first: {faults[0]}"
    )


def jpeg_url(content: bytes) -> str:
    """A JPEG file as an address that holds it."""
    return f"data:image/jpeg;base64,{base64.b64encode(content).decode()}"


def _jpeg(image: Image.Image, longest_side: int) -> bytes:
    stream = io.BytesIO()
    image.thumbnail((longest_side, longest_side))
    image.save(stream, "JPEG", quality=80, subsampling=0)  # thin lines keep their colour
    return stream.getvalue()


def _grid(pictures: Sequence[CasePicture], width: float) -> Spec:
    """Each picture under its title and its id, and over a square for each submission."""
    columns = max(3, min(int(width / 80), 6))
    side = (width - 8 + _GAP) / columns - _GAP
    in_a_row = int(side / _SQUARE)
    heading = 2 * _LINE + 2
    tall = heading + side + _SQUARE * ceil(len(pictures[0].found) / in_a_row) + _GAP
    stems = {picture.case: picture.case.replace("\\", "/").split("/")[-1] for picture in pictures}
    ids = dict(zip(stems, shortened([*stems.values()], side), strict=True))
    rows: list[Spec] = []
    for n, picture in enumerate(pictures):
        x, y = (side + _GAP) * (n % columns), tall * (n // columns) + heading
        rows.append({"kind": "words", "x": x, "y": y - _LINE, "text": picture.title})
        rows.append({"kind": "words", "x": x, "y": y, "text": ids[picture.case]})
        if picture.jpeg:
            small = _jpeg(Image.open(io.BytesIO(picture.jpeg)), _IN_A_FILE)
            rows.append({"kind": "picture", "x": x, "y": y, "url": jpeg_url(small)})
        else:
            rows.append({"kind": "words", "x": x, "y": y + side / 2, "text": "(no image)"})
        for team, found in enumerate(picture.found):
            down, right = (_SQUARE * (step + 0.5) for step in divmod(team, in_a_row))
            at = {"x": x + right, "y": y + side + down + 1}
            rows.append({"kind": "square", **at, "text": team + 1, "found": found, "picture": n})
    place = {k: {"field": k, "type": "quantitative", "scale": None, "axis": None} for k in "xy"}
    text = {"field": "text"}

    def either(if_found: str, if_missed: str) -> Spec:
        return {"condition": {"test": "datum.found", "value": if_found}, "value": if_missed}

    frame = {"width": side, "height": side, "align": "left", "baseline": "top"}
    above = {"align": "left", "baseline": "bottom", "dy": -1}
    square = {"size": (_SQUARE - 0.6) ** 2, "opacity": 1}
    layers = [
        layer("image", "picture", frame, **place, url={"field": "url"}),
        layer("text", "words", above, **place, text=text),
        layer("square", "square", square, **place, color=either(BLUE, _MISSED)),
        layer("text", "square", {"dy": 0.4}, **place, text=text, color=either("white", "black")),
    ]
    wide = (side + _GAP) * min(columns, len(pictures)) - _GAP
    return plot(rows, wide, tall * ceil(len(pictures) / columns), *layers)
