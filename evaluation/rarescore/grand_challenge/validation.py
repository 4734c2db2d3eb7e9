"""What the platform itself refuses: in a job's points and boxes, and in its upload form."""

import zipfile
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rarescore.display import printable
from rarescore.files.sources import open_files
from rarescore.files.text import decode, first_characters
from rarescore.grand_challenge.jobs import find_job_list
from rarescore.messages import InputError

KIND_OF_SHAPE = {"points": "Multiple points", "boxes": "Multiple 2D bounding boxes"}
_EXAMPLES = {
    "points": '{"type": "Multiple points", "version": {"major": 1, "minor": 0}, "points": '
    '[{"name": "a_1", "point": [0, 0, 0], "probability": 0.9}]}',
    "boxes": '{"type": "Multiple 2D bounding boxes", "version": {"major": 1, "minor": 0}, "boxes": '
    '[{"corners": [[0, 0, 0], [9, 0, 0], [9, 9, 0], [0, 9, 0]], "probability": 0.9}]}',
}
_Vector = Annotated[list[float], Field(min_length=3, max_length=3)]


class _Closed(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class _Version(_Closed):
    major: Annotated[float, Field(ge=0, multiple_of=1)]
    minor: Annotated[float, Field(ge=0, multiple_of=1)]


class _Annotation(_Closed):
    name: str = ""
    probability: Annotated[float, Field(ge=0, le=1)] = 0
    view_plane: Annotated[list[_Vector], Field(min_length=2, max_length=2)] = []
    time_index: Annotated[int, Field(ge=0)] = 0


class _Point(_Annotation):
    type: Literal["Point"] = "Point"
    point: _Vector


class _Box(_Annotation):
    type: Literal["2D bounding box"] = "2D bounding box"
    corners: Annotated[list[_Vector], Field(min_length=4, max_length=4)]


class _MultiplePoints(_Closed):
    type: Literal["Multiple points"]
    version: _Version
    points: list[_Point]
    name: str = ""


class _MultipleBoxes(_Closed):
    type: Literal["Multiple 2D bounding boxes"]
    version: _Version
    boxes: list[_Box]
    name: str = ""


def check_annotations(document: object, shape: str, name: str) -> None:
    """Refuse "points" or "boxes" that the platform would refuse. An output without them passes."""
    if not (isinstance(document, dict) and shape in document):
        return
    try:
        (_MultiplePoints if shape == "points" else _MultipleBoxes).model_validate(document)
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f"[{part!r}]" for part in fault["loc"])[:200]
        cause = "Input should be an object" if fault["type"] == "model_type" else fault["msg"]
        raise InputError(
            f"{name}: the platform refuses these {shape} (at {printable(place)}: {cause}). Write "
            f"them as in {_EXAMPLES[shape]}."
        ) from None


SMALLEST_JSON = 2049
"""The fewest bytes of a JSON file that the upload form takes."""


def about_upload(path: Path) -> list[str]:
    """A warning where the form would refuse a file that rarescore can read."""
    try:
        files = open_files(path) if path.is_file() else None
        if files is None or find_job_list(files, None):
            return []
        suffix = path.suffix.lower()
        if suffix == ".zip" and not files.single and zipfile.is_zipfile(path):
            return []
        data = path.read_bytes()
        document = files.sources[0].json if files.single else None
    except InputError:
        return []  # the reader has said what is wrong
    if suffix not in (".csv", ".json") or not _is_text(data):
        what = "this kind of file"
    elif isinstance(document, list) and first_characters(data).startswith("{"):
        what = "JSON lines"
    elif document is not None and len(data) < SMALLEST_JSON:
        what = f"JSON of under {SMALLEST_JSON:,} bytes"
    else:
        return []
    return [
        f"The upload form of grand-challenge.org refuses {what}. If your phase takes a file, zip "
        "this one and upload the zip."
    ]


def _is_text(data: bytes) -> bool:
    try:
        decode(data, "")
    except InputError:
        return False
    return True
