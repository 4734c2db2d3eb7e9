"""DENTEX's teeth: each box has three classes, and its z is its image. Readers are all it needs."""

import json

import numpy as np
import pandas as pd

from rarescore import SubmissionError

SCHEMES = ["quadrant", "enumeration", "diagnosis"]
COLUMNS = ["id", "x1", "y1", "x2", "y2", *SCHEMES]


def read_labels(folder):
    coco = json.loads((folder / "gt.json").read_text())
    for box in coco["annotations"]:
        x, y, width, height = box["bbox"]
        classes = [box[f"category_id_{number}"] for number in (1, 2, 3)]
        yield dict(
            zip(COLUMNS, [box["image_id"], x, y, x + width, y + height, *classes], strict=True)
        )
    with_boxes = {box["image_id"] for box in coco["annotations"]}
    yield from ({"id": image["id"]} for image in coco["images"] if image["id"] not in with_boxes)


def row_of(box):
    corners = np.array(box["corners"], dtype=float)
    quadrant, enumeration, diagnosis = map(int, box["name"].split("-"))
    place = *corners[:, :2].min(axis=0), *corners[:, :2].max(axis=0)
    return int(corners[0, 2]), *place, quadrant, enumeration, diagnosis, box["probability"]


def read_job(job):
    """One job writes the boxes of all images."""
    try:
        boxes = job.outputs["abnormal-teeth-detection"]["boxes"]
        return pd.DataFrame(map(row_of, boxes), columns=[*COLUMNS, "score"])
    except (LookupError, TypeError, ValueError):
        raise SubmissionError(
            'Give each of the "boxes" its corners, a probability, and a name such as "1 - 2 - 3".'
        ) from None
