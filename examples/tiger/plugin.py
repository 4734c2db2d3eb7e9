"""TIGER's FROC for lymphocytes, which matches the marks anew at every threshold."""

import json
from functools import lru_cache

import numpy as np
import pandas as pd

from rarescore import SubmissionError

PIXEL_MM, RADIUS, FALSE_PER_MM2 = 0.0005, 8, [10, 20, 50, 100, 200, 300]


def read_labels(folder):
    for name, slide in json.loads((folder / "labels.json").read_text()).items():
        for x, y in slide["points"] or [(np.nan, np.nan)]:
            yield {"id": name, "x": x, "y": y, "area_mm2": slide["area_mm2"]}


def read_job(job):
    try:
        marks = job.outputs["detected-lymphocytes"]["points"]
        rows = np.asarray_chkfinite([(*m["point"][:2], m["probability"]) for m in marks], float)
        table = pd.DataFrame(rows.reshape(len(marks), 3), columns=["x", "y", "score"])
    except (KeyError, TypeError, ValueError):
        raise SubmissionError('Give each of the "points" a point and a probability.') from None
    return table.div([PIXEL_MM, PIXEL_MM, 1]).assign(id=job.inputs["breast-cancer-wsi"])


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
    return np.column_stack([scores, np.diff(counts, axis=0, prepend=0)])


def froc(labels, predictions, limits=FALSE_PER_MM2):
    points, steps = labels[["x", "y"]].to_numpy(float), [[(np.inf, 0, 0)]]
    marks, rows_of = predictions[["x", "y", "score"]].to_numpy(float), labels.groupby("id").indices
    for slide, rows in predictions.groupby("id").indices.items():
        steps.append(gains(points[rows_of[slide]].tobytes(), marks[rows].tobytes()))
    hits, false = pd.DataFrame(np.vstack(steps)).groupby(0).sum()[::-1].cumsum().to_numpy().T
    per_mm2 = false / labels.drop_duplicates("id").area_mm2.sum()
    return np.mean([hits[per_mm2 <= most][-1] for most in limits]) / labels.x.count()
