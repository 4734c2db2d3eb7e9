"""The search for hits and the sparse assignment, against dense matrices."""

import json
import tracemalloc

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from rarescore import limits
from rarescore.metrics import hits, matching
from rarescore.metrics.hits import Locations, box_hits
from support.commands import run
from support.lesion_files import put


def boxes(random, count, axes=2, side=12, cases=3):
    lower = random.randint(-side, side, (count, axes)).astype(float)
    upper = lower + random.randint(1, 10, (count, axes))
    return Locations(random.randint(cases, size=count), np.hstack([lower, upper]))


def dense_iou(lesions, marks):
    (a, b), (c, d) = np.split(lesions.place[:, None], 2, 2), np.split(marks.place[None], 2, 2)
    shared = (np.minimum(b, d) - np.maximum(a, c)).clip(0).prod(axis=2)
    iou = shared / ((b - a).prod(axis=2) + (d - c).prod(axis=2) - shared)
    return iou * (lesions.case[:, None] == marks.case)


@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_small_batches_along_any_axis_find_each_hit_once(monkeypatch, axes, seed):
    monkeypatch.setattr(hits, "_PAIRS_AT_ONCE", 7)
    monkeypatch.setattr(hits, "_PAIRS_WORTH_ANOTHER_AXIS", 0)
    random = np.random.RandomState(seed)
    lesions, marks = boxes(random, 80, axes), boxes(random, 120, axes)
    iou = dense_iou(lesions, marks)
    expected = [(*pair, iou[tuple(pair)]) for pair in np.argwhere(iou >= 0.01)]
    assert sorted(zip(*box_hits(lesions, marks, 0.01), strict=True)) == expected != []


@pytest.mark.parametrize("seed", range(10))
def test_the_sparse_assignment_has_the_greatest_sum(monkeypatch, seed):
    monkeypatch.setattr(matching, "_MOST_DENSE_CELLS", 0)
    random = np.random.RandomState(seed)
    lesions, marks = boxes(random, 150), boxes(random, 50 + 30 * seed)
    pairs = matching.greatest_overlap(box_hits(lesions, marks, 0.1), marks.case)
    iou = dense_iou(lesions, marks)
    gains = np.where(iou >= 0.1, 1 + iou, 0)
    best = gains[linear_sum_assignment(gains, maximize=True)].sum()
    assert len(set(pairs.lesion)) == len(set(pairs.mark)) == len(pairs.mark)
    assert (1 + pairs.closeness).sum() == pytest.approx(best)


def test_many_boxes_in_one_image_take_little_memory_at_a_low_iou():
    random = np.random.RandomState(0)
    lesions, marks = (boxes(random, 40_000, side=500, cases=1) for _ in range(2))
    tracemalloc.start()
    pairs = matching.greatest_overlap(box_hits(lesions, marks, 1e-6), marks.case)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(pairs.mark) > 20_000
    assert peak < 100e6


def test_a_submission_past_the_limit_of_hits_is_refused_and_the_others_are_ranked(monkeypatch):
    monkeypatch.setattr(limits, "HITS", 2)
    labels = "--labels", put("labels.csv", "id,x1,y1,x2,y2\na,0,0,9,9")
    for count in 2, 3:
        put(f"{count}.csv", "id,x1,y1,x2,y2,score\n" + "a,0,0,9,9,0.5\n" * count)
    run("score", "3.csv", *labels).refused(1, "limit of 2 pairs", "the case 'a'")
    ranking = json.loads(run("compare", "2.csv", "3.csv", *labels, "--json").out)
    assert [each["name"] for each in ranking["submissions"]] == ["2"]
