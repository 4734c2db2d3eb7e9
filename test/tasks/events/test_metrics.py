import copy
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rarescore
from rarescore.messages import Messages
from rarescore.metrics import events as matching
from rarescore.metrics.events import Spans
from rarescore.tasks.events.model import recut
from rarescore.tasks.events.reading import read_document
from rarescore.tasks.events.settings import LABELS, REGIONS
from support import event_reference as reference
from support import simulate
from support.commands import assert_holds, shared
from support.screening_reference import mean_interval

SPANS = st.builds(
    lambda start, length: (start, start + length - 1),
    st.integers(0, 25),
    st.sampled_from([1, 2, 3, 4, 7, 8, 10, 19, 20, 38, 40]),
)
LABEL_SETS = st.lists(st.sampled_from(["colon", "blood", "polyp"]), max_size=3)
EVENTS = st.lists(
    st.builds(
        lambda span, label: {"start": span[0], "end": span[1], "label": label}, SPANS, LABEL_SETS
    ),
    max_size=12,
)


def document(*videos):
    return {"videos": [{"video_id": str(n), "events": e} for n, e in enumerate(videos, 1)]}


def colon(*spans):
    return [{"start": start, "end": end, "label": ["colon"]} for start, end in spans]


@settings(max_examples=150)
@given(st.lists(st.tuples(EVENTS, EVENTS), min_size=1, max_size=3))
def test_every_figure_equals_the_plain_loops(pairs):
    truth = document(colon((0, 19)), *(true for true, _ in pairs))
    predicted = document(colon((0, 18)), *(guessed for _, guessed in pairs))
    predicted["videos"].reverse()
    result = rarescore.score_events(truth, predicted)
    assert_holds(result.to_dict(), reference.figures(truth, predicted, LABELS))


@settings(max_examples=300)
@given(
    st.lists(SPANS, max_size=25),
    st.lists(SPANS, max_size=25),
    st.sampled_from([0.01, 0.1, 0.3, 0.5, 0.7, 0.95, 1]),
    st.sampled_from([0, 10**14]),
    st.sampled_from([1, 5, 1 << 20]),
)
def test_matching_is_the_greedy_loop(true, guessed, threshold, offset, batch):
    sides = (np.array(side, dtype=np.int64).reshape(-1, 2) + offset for side in (true, guessed))
    spans = [Spans(0 * side[:, 0], side[:, 0], side[:, 1]) for side in sides]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matching, "_PAIRS_AT_ONCE", batch)
        taken = matching.match(*spans, threshold).tolist()
    assert taken == reference.matches(true, guessed, threshold)


@pytest.mark.parametrize(
    ("true", "guessed", "at_50", "at_95"),
    [
        ([(5, 5)], [(5, 5)], 1, 1),
        ([(10, 19)], [(10, 19), (50, 59)], 1, 1),
        ([(10, 19)], [(50, 59), (10, 19)], 0.5, 0.5),
        ([(0, 19)], [(0, 9)], 1, 0),
        ([(0, 19)], [(0, 8)], 0, 0),
        ([(0, 19)], [(1, 19)], 1, 1),
        ([(0, 10**15)], [(1, 10**15)], 1, 1),
    ],
)
def test_worked_values(true, guessed, at_50, at_95):
    sides = document(colon(*true)), document(colon(*guessed))
    result = rarescore.score_events(*sides, labels=["colon"], event_rule="rare-vision")
    assert result.mean_ap == (at_50, at_95)


@given(EVENTS)
def test_both_cuts_equal_plain_ones(events):
    parsed = read_document(document(events), "", LABELS, Messages())
    runs = [(e["start"], e["end"], label) for e in events for label in e["label"]]
    assert recut(parsed, "tuple").to_document() == document(simulate.as_tuples(runs))
    (video,) = recut(parsed, "per-label").to_document()["videos"]
    for label in LABELS:
        spans = reference.spans_of({"events": events}, label)
        assert reference.spans_of(video, label) == reference.runs_of(spans)


def per_label(truth, labels=LABELS):
    cut = copy.deepcopy(truth)
    for video in cut["videos"]:
        video["events"] = [
            {"start": start, "end": end, "label": [label]}
            for label in labels
            for start, end in reference.runs_of(reference.spans_of(video, label))
        ]
    return cut


def moved(truth, start, end):
    cut = copy.deepcopy(truth)
    for event in (event for video in cut["videos"] for event in video["events"]):
        event.update(start=start(event["start"]), end=end(event["end"]))
    return cut


@pytest.mark.parametrize(
    ("derive", "at_50", "at_95"),
    [
        (lambda truth: truth, 1, 1),
        (lambda truth: per_label(truth, []), 0.424265, 0.424265),
        (per_label, 0.822978, 0.788584),
        (lambda truth: per_label(truth, REGIONS), 0.541292, 0.525898),
        (lambda truth: moved(truth, lambda n: n + 1, lambda n: n + 1), 0.809088, 0.494360),
        (lambda truth: moved(truth, lambda n: n, lambda n: n + 1), 1, 0.531994),
    ],
)
def test_right_answers_on_80_real_videos(derive, at_50, at_95):
    path = shared("data/galar-events.json")
    result = rarescore.score_events(path, derive(json.loads(path.read_text())))
    expected = {"Score": at_50, "mAP_50": at_50, "mAP_95": at_95, "empty_baseline": 577 / 1360}
    assert_holds(result.to_dict(), expected, 1e-6)
    assert not any("range of frames" in warning for warning in result.warnings)


def test_warnings_of_another_cut_or_axis():
    truth, predicted = simulate.event_pair()
    assert rarescore.score_events(truth, predicted).warnings == ()
    assert rarescore.score_events(truth, per_label(predicted, ["blood"])).warnings == ()
    result = rarescore.score_events(truth, per_label(truth))
    assert result.per_label_cut == (1, 1)
    assert ["--cut tuple" in warning for warning in result.warnings] == [True]
    assert "--cut per-label" in rarescore.score_events(per_label(truth), truth).warnings[0]
    wide = moved(truth, lambda n: 5 * n, lambda n: 5 * n + 4)
    for sides in ((truth, wide), (wide, truth)):
        result = rarescore.score_events(*sides)
        assert "In 3 videos ('1', '2', '3') the predicted range" in result.warnings[0]
        assert "In 3 videos the predicted range" in result.to_published()["warnings"][0]


def test_tables_and_the_interval_follow_from_the_videos():
    result = rarescore.score_events(*simulate.event_pair(videos=12), seed=3).to_dict()
    values = np.array([video["mAP_50"] for video in result["per_video"]])
    assert values.mean() == pytest.approx(result["mAP_50"])
    assert np.mean([r["mAP_95"] for r in result["per_label"].values()]) == pytest.approx(
        result["mAP_95"]
    )
    means = values[np.random.RandomState(3).randint(0, 12, size=(1000, 12))].mean(axis=1)
    assert result["interval"]["mAP_50"] == pytest.approx(
        mean_interval(values.mean(), means, 12, seed=3)
    )
    assert rarescore.score_events(*simulate.event_pair(videos=1)).to_dict()["interval"] is None
