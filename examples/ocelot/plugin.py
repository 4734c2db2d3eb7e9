"""OCELOT's cells: a point's name is its image, and its z is its class. Readers are all it needs."""

import json

import pandas as pd

from rarescore import SubmissionError

CLASSES = {1: "BC", 2: "TC"}  # background cells and tumour cells
COLUMNS = ["id", "x", "y", "class", "score"]


def rows_of(document):
    for cell in document["points"]:
        x, y, z = cell["point"]
        yield cell["name"], x, y, CLASSES[z], cell.get("probability")


def read_labels(folder):
    document = json.loads((folder / "cell_gt.json").read_text())
    cells = list(rows_of(document))
    images = {f"image_{number}" for number in range(document["num_images"])}
    empty = [(name, None, None, None, None) for name in images - {cell[0] for cell in cells}]
    return pd.DataFrame(cells + empty, columns=COLUMNS).drop(columns="score")


def read_job(job):
    """One job writes the points of all images."""
    try:
        return pd.DataFrame(rows_of(job.outputs["cell-classification"]), columns=COLUMNS)
    except (KeyError, TypeError, ValueError):
        raise SubmissionError(
            'Give each of the "points" its image as "name", and its class, 1 or 2, as its z.'
        ) from None
