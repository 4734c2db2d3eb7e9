"""Matching and the metrics against plain loops. Small numbers give many ties and boundaries."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import ndimage

from rarescore.metrics import lesions as metrics
from rarescore.metrics.detections import Detections
from rarescore.tasks.lesions.matching import match_submission
from rarescore.tasks.lesions.model import (
    CaseRecord,
    Lesion,
    LesionPredictions,
    LesionTruth,
    Marks,
    as_places,
)
from rarescore.tasks.lesions.regions import as_lesions, find_regions, overlaps
from rarescore.tasks.lesions.settings import LesionSettings
from support import lesion_reference as reference

SCORES = st.sampled_from([-1.0, 0.0, 0.25, 0.5, 1.0])
AT = st.integers(0, 5)
BOXES = st.builds(
    lambda x, y, width, height: (x, y, x + width, y + height),
    *[st.integers(0, 2)] * 2,
    *[st.sampled_from([1, 2, 4, 5])] * 2,
)
RULES = {"duplicates": st.sampled_from(["drop", "false"]), "most": st.none() | st.integers(1, 4)}


def cases_of(places):
    finding = {
        "place": places,
        "diameter": st.sampled_from([2, 4, 6, 10]),
        "excluded": st.sampled_from([False, False, True]),
    }
    findings = st.lists(st.fixed_dictionaries(finding), max_size=3)
    marks = st.lists(st.fixed_dictionaries({"place": places, "score": SCORES}), max_size=5)
    return st.lists(st.tuples(findings, marks), min_size=1, max_size=4)


def assert_matches_as_the_loop(cases, shape, axes, hit, closeness, matching, duplicates, most):
    labelled = [
        CaseRecord(id=str(number), lesions=[Lesion(**each) for each in findings])
        for number, (findings, _) in enumerate(cases)
    ]
    # The marks of different cases alternate, as they may in a file.
    rows = sorted((at, n, mark) for n, (_, own) in enumerate(cases) for at, mark in enumerate(own))
    marks = Marks(
        np.array([number for _, number, _ in rows], dtype=np.int64),
        as_places([mark["place"] for *_, mark in rows], shape, axes),
        np.array([mark["score"] for *_, mark in rows]),
    )
    rules = LesionSettings(hit=hit, matching=matching, duplicates=duplicates, most_marks=most)
    matches = match_submission(
        LesionTruth.of("", shape, axes, labelled), LesionPredictions(marks), rules
    )
    for number, (findings, own) in enumerate(cases):
        found = matches.detections(np.array([number]))
        outcome = sorted(found.score[found.is_true]), sorted(found.score[~found.is_true])
        assert outcome in reference.match_case(findings, own, closeness, matching, duplicates, most)


@pytest.mark.parametrize("matching", ["score", "any", "nearest"])
@pytest.mark.parametrize(("axes", "radius"), [(2, None), (3, None), (2, 2), (3, 3)])
@given(data=st.data(), **RULES)
def test_points_match_as_in_a_plain_loop(matching, axes, radius, data, duplicates, most):
    cases = data.draw(cases_of(st.tuples(*[AT] * axes)))
    hit, closeness = {"by": "distance", "radius": radius}, reference.distance_hit(radius)
    assert_matches_as_the_loop(cases, "points", axes, hit, closeness, matching, duplicates, most)


@pytest.mark.parametrize("matching", ["score", "any", "nearest", "overlap"])
@settings(max_examples=100)
@given(cases=cases_of(BOXES), at_least=st.sampled_from([0.1, 0.25, 0.5, 1]), **RULES)
def test_boxes_match_as_in_a_plain_loop(matching, cases, at_least, duplicates, most):
    hit, closeness = {"by": "iou", "at_least": at_least}, reference.iou_hit(at_least)
    assert_matches_as_the_loop(cases, "boxes", 2, hit, closeness, matching, duplicates, most)


@pytest.mark.parametrize(("radius", "found"), [(None, 0), (5, 1)])
def test_a_set_radius_includes_its_edge_and_a_lesions_own_does_not(radius, found):
    truth = LesionTruth.of(
        "", "points", 2, [CaseRecord(id="a", lesions=[Lesion(place=(0, 0), diameter=10)])]
    )
    marks = Marks(np.array([0]), np.array([[3.0, 4.0]]), np.array([1.0]))
    rules = LesionSettings(hit={"by": "distance", "radius": radius})
    assert len(match_submission(truth, LesionPredictions(marks), rules).pairs.mark) == found


OUTCOMES = st.builds(
    lambda missed, true, false: (missed + len(true), true, false),
    st.integers(0, 2),
    st.lists(SCORES, max_size=3),
    st.lists(SCORES, max_size=6),
)


@settings(max_examples=150)
@given(
    cases=st.lists(OUTCOMES, min_size=1, max_size=6),
    rates=st.lists(st.sampled_from([0, 0.1, 0.25, 0.3, 0.5, 1, 2, 8]), min_size=1, max_size=3),
    threshold=st.none() | SCORES,
    seed=st.integers(0, 9),
)
def test_weighted_metrics_are_those_of_repeated_cases(cases, rates, threshold, seed):
    entries = [
        (score, is_true, number)
        for number, (_, true, false) in enumerate(cases)
        for is_true, scores in ((1, true), (0, false))
        for score in scores
    ]
    score, is_true, case = np.array(entries).reshape(-1, 3).T
    lesions = np.array([each[0] for each in cases])
    assume(lesions.any())
    found = Detections(np.arange(len(cases)), score, is_true > 0, case.astype(int), lesions)
    weights = np.random.RandomState(seed).choice([0, 1, 1, 2, 130], (4, len(cases))).astype("u1")
    weights[0] = 1
    pairs = [
        (metrics.lesion_ap(found), reference.lesion_ap),
        (
            metrics.lesion_f1(found, threshold=threshold),
            lambda s: reference.lesion_f1(s, threshold),
        ),
        *(
            (
                metrics.froc(found, false_positives=rates, rule=rule),
                lambda sample, rule=rule: reference.froc(sample, rates, rule),
            )
            for rule in ("threshold", "interpolated")
        ),
    ]
    samples = [[cases[n] for n in np.repeat(np.arange(len(cases)), row)] for row in weights]
    for ours, plain in pairs:
        expected = [plain(s if any(each[0] for each in s) else cases) for s in samples]
        np.testing.assert_allclose(ours(weights), expected, rtol=0, atol=1e-12)


@given(
    seed=st.integers(0, 10**6), depth=st.sampled_from([1, 5]), share=st.sampled_from([3, 10, 40])
)
def test_regions_and_their_overlaps_are_those_of_the_voxels(seed, depth, share):
    mask, marked = np.random.RandomState(seed).uniform(0, 100, (2, depth, 7, 9)) < share
    (true, lesions), (guessed, marks) = (
        ndimage.label(a, np.ones((3,) * 3)) for a in (mask, marked)
    )
    ious = {
        (a, b): ((true == a + 1) & (guessed == b + 1)).sum()
        / ((true == a + 1) | (guessed == b + 1)).sum()
        for a in range(lesions)
        for b in range(marks)
    }
    regions, size = find_regions(marked), (9, 7, depth)
    pairs = overlaps(as_lesions(find_regions(mask), size), regions)
    assert {(a, b): iou for a, b, iou in zip(*pairs, strict=True)} == {
        pair: iou for pair, iou in ious.items() if iou
    }
    assert regions.boxes(size).tolist() == [
        [x.start, y.start, z.start, x.stop, y.stop, z.stop]
        for z, y, x in ndimage.find_objects(guessed)
    ]
