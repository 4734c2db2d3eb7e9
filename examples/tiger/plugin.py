"""TIGER's FROC for lymphocytes, which matches the marks anew at every threshold."""

import json
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

PIXEL_MM, RADIUS, FALSE_PER_MM2 = 0.0005, 8, [10, 20, 50, 100, 200, 300]


def read_labels(folder):
    for name, slide in json.loads((folder / "labels.json").read_text()).items():
        for x, y in slide["points"] or [(np.nan, np.nan)]:
            yield {"id": name, "x": x, "y": y, "area_mm2": slide["area_mm2"]}


def read_job(job):
    marks = job.outputs["detected-lymphocytes"]["points"]
    rows = [(*np.divide(mark["point"][:2], PIXEL_MM), mark["probability"]) for mark in marks]
    table = pd.DataFrame(rows, columns=["x", "y", "score"], dtype=float)
    return table.assign(id=Path(job.inputs["breast-cancer-wsi"]).stem)


@lru_cache(maxsize=10_000)  # every bootstrap sample holds the same slides
def gains(points, marks):
    """For each of a slide's scores, the hits and the marks that lowering the threshold adds."""
    points, marks = np.frombuffer(points).reshape(-1, 2), np.frombuffer(marks).reshape(-1, 3)
    distances = (np.hypot(*(marks[:, :2] - point).T) for point in points)
    near = [sorted(np.flatnonzero(own <= RADIUS), key=own.__getitem__) for own in distances]
    scores, counts = np.unique(marks[:, 2])[::-1], []
    for free in (marks[:, 2] >= threshold for threshold in scores):
        kept = free.sum()
        for candidates in near:
            free[[mark for mark in candidates if free[mark]][:1]] = False
        counts.append((kept - free.sum(), free.sum()))
    return np.column_stack([scores, np.diff(np.reshape(counts, (-1, 2)), axis=0, prepend=0)])


def froc(labels, predictions):
    cells, steps = labels.dropna(subset="x"), [[(np.inf, 0, 0)]]
    points, marks = (
        cells[["x", "y"]].to_numpy(float),
        predictions[["x", "y", "score"]].to_numpy(float),
    )
    points_of = cells.groupby("id").indices
    for slide, rows in predictions.groupby("id").indices.items():
        steps.append(gains(points[points_of.get(slide, [])].tobytes(), marks[rows].tobytes()))
    curve = pd.DataFrame(np.vstack(steps)).groupby(0).sum()[::-1].cumsum().to_numpy()
    hits, per_mm2 = curve[:, 0], curve[:, 1] / labels.drop_duplicates("id").area_mm2.sum()
    last = [hits[per_mm2 <= most][-1] for most in FALSE_PER_MM2]
    return np.mean(last) / len(cells) if len(cells) else np.nan
