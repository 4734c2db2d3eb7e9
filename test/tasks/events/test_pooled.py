"""The pooled rule, against a plain loop over sets of frames."""

import json
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest

import rarescore
from rarescore.messages import Messages
from rarescore.tasks.events.matching import mean_ap_of
from rarescore.tasks.events.reading import read_document
from support import lesion_reference as reference
from support.commands import ROOT, run
from support.lesion_files import put

LABELS = ["polyp", "ulcer", "unused"]


def document(*videos):
    """Each video is a list of (start, end, labels), perhaps with a score."""
    keys = "start", "end", "label", "score"
    listed = ([dict(zip(keys, event, strict=False)) for event in events] for events in videos)
    return {"videos": [{"video_id": str(n), "events": own} for n, own in enumerate(listed)]}


def score(truth, predicted, **keys):
    return rarescore.score_events(document(*truth), document(*predicted), labels=LABELS, **keys)


def simulate(random, scored):
    def event():
        start, labels = random.randint(40), [["polyp"], ["ulcer"], LABELS[:2]][random.randint(3)]
        return start, start + random.randint(12), labels, *[random.randint(4) / 4] * scored

    return [[event() for _ in range(random.randint(9 if scored else 4))] for _ in range(5)]


def plain_ap(truth, predicted, label, threshold):
    videos = []
    for true, guessed in zip(truth, predicted, strict=True):
        frames = sorted({f for a, b, labels in true if label in labels for f in range(a, b + 1)})
        free = [{f for _, f in run} for _, run in groupby(enumerate(frames), lambda p: p[1] - p[0])]
        videos.append(outcome := (len(free), [], []))
        for start, end, labels, sure in sorted(guessed, key=lambda event: -event[3]):
            own = set(range(start, end + 1))
            ious = [len(own & run) / len(own | run) for run in free]
            if label in labels and max(ious, default=0) >= threshold:
                free.pop(ious.index(max(ious)))
                outcome[1].append(sure)
            elif label in labels:
                outcome[2].append(sure)
    return reference.lesion_ap(videos) if any(video[0] for video in videos) else None


@pytest.mark.parametrize("seed", range(30))
def test_the_map_is_that_of_a_plain_loop(seed):
    random = np.random.RandomState(seed)
    truth, predicted = simulate(random, scored=False), simulate(random, scored=True)
    result = score(truth, predicted, iou_thresholds=[0.1, 0.5], iterations=20)
    for place, threshold in enumerate([0.1, 0.5]):
        aps = [plain_ap(truth, predicted, label, threshold) for label in LABELS]
        ours = [row.mean_ap[place] if row.mean_ap else None for row in result.per_label]
        assert ours == pytest.approx(aps, abs=1e-12)
        assert result.mean_ap[place] == pytest.approx(np.mean([a for a in aps if a is not None]))


@pytest.mark.parametrize("rule", ["pooled", "rare-vision"])
def test_the_tuner_measures_the_map_that_is_published(rule):
    random = np.random.RandomState(0)
    truth, predicted = ([[(0, 0, "polyp"), *own] for own in simulate(random, False)] for _ in "ab")
    sides = (read_document(document(*side), "", LABELS, Messages()) for side in (truth, predicted))
    expected = score(truth, predicted, event_rule=rule).score
    assert mean_ap_of(*sides, 0.5, pooled=rule == "pooled") == pytest.approx(expected)


def test_silence_earns_nothing_and_healthy_videos_count():
    truth = [[(0, 9, "polyp")], [], []]
    assert score(truth, [[], [], []]).score == 0
    alarms = [[(0, 9, "polyp")], [(0, 99, "polyp")], [(0, 99, "polyp")]]
    assert score(truth, alarms).score == pytest.approx(1 / 3)
    assert score(truth, alarms, event_rule="rare-vision").score == 1


def test_the_labels_score_1_against_themselves_in_the_tuple_cut():
    truth = [[(0, 9, ["ulcer"]), (10, 19, ["ulcer", "polyp"]), (20, 49, ["ulcer"])]]
    assert score(truth, truth).mean_ap == (1, 1)
    assert score(truth, [[(0, 49, "ulcer"), (0, 49, "ulcer"), (10, 19, "polyp")]]).score == 0.75


def test_an_event_without_a_score_among_scored_ones_is_refused():
    with pytest.raises(rarescore.SubmissionError, match="event 2: the score is missing"):
        score([[(0, 9, "polyp")]], [[(0, 9, "polyp", 0.5), (20, 29, "polyp")]])


@pytest.fixture
def polyps():
    put("polyp.toml", 'task = "events"\nlabels = ["polyp"]')
    put("truth.json", json.dumps(document([(500, 599, "polyp")], [], [(0, 9, "polyp")])))
    rows = "0,0,9,polyp,0.01\n0,500,599,polyp,0.9\n1,5,9,polyp,0.7\n2,0,9,polyp,0.5\n"
    put("scored.csv", f"video_id,start,end,label,Confidence\n{rows}")
    return "--labels", "truth.json", "--settings", "polyp.toml"


@pytest.mark.parametrize("name", ["copy.json", "copy.xlsx"])
def test_scores_count_in_tables_and_survive_convert(polyps, name):
    convert = "convert", "scored.csv", "--out", name, "--label-names", "polyp"
    assert "scores are not written" in run(*convert, "--cut", "per-label").out
    run(*convert, "--force")
    for file in "scored.csv", name:
        assert run("score", file, *polyps, "--json").json["Score"] == pytest.approx(5 / 6)


def test_scores_in_only_some_files_are_refused(polyps):
    put("team/0.csv", "start,end,label,score\n0,9,polyp,1")
    put("team/1.csv", "start,end,label\n0,9,polyp")
    run("score", "team", *polyps).refused(1, "1.csv", "no score")


def test_a_packed_phase_keeps_its_rule_and_an_excluded_video_is_no_healthy_one(polyps):
    def evaluated(bundle):
        run(
            "evaluate",
            "--input",
            "in",
            "--ground-truth",
            f"{bundle}/ground-truth",
            "--output",
            "out",
        )
        return json.loads(Path("out/metrics.json").read_text())["Score"]

    put("in/scored.csv", Path("scored.csv").read_text())
    run("pack", *polyps[1:], "--out", "phase")
    assert evaluated("phase") == 0.8333
    run("amend", "phase", "--exclude", put("gone.csv", "video_id\n0"), "--out", "amended")
    assert evaluated("amended") == 0.5


@pytest.mark.parametrize(("rule", "expected"), [("rare-vision", 0.5833), ("pooled", 0.75)])
def test_a_stored_bundle_keeps_its_rule(rule, expected):
    """0.1.0 packed the first, with no `event_rule`. Both have labels of their own."""
    rows = "v0,50,59,polyp,0.1\nv0,0,9,polyp,0.9\nv1,5,24,polyp,0.8\nv2,50,59,ulcer,0.7\n"
    predicted = put("p.csv", f"video_id,start,end,label,score\n{rows}v2,0,9,polyp,0.2\n")
    bundle = ROOT / f"test/stored/events-{rule}.zip"
    assert run("score", predicted, "--labels", bundle, "--json").json["Score"] == expected


def test_a_far_false_alarm_is_no_sign_of_another_axis_unless_nothing_is_found():
    truth, far = [[(0, 9, "polyp")]], (5000, 5009, "polyp")
    assert not score(truth, [[*truth[0], far]]).warnings
    assert "same axis" in score(truth, [[far]]).warnings[0]
