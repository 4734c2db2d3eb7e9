"""The weighted Score and the cohorts, which every task shares. All data is simulated."""

import numpy as np
import pytest
from sklearn import metrics

import rarescore
from rarescore.metrics.kinds import KINDS
from rarescore.metrics.metric import Kind
from support import simulate


def squared_error(cases):
    errors = (cases.scores - cases.positive) ** 2
    return lambda weights: weights @ errors / weights.sum(axis=1)


@pytest.fixture
def with_losses():
    KINDS.append(kind := Kind("error", squared_error, lambda: "Error", higher_is_better=False))
    yield {"AUROC": {"kind": "auroc"}, "Error": {"kind": "error"}, "Again": {"kind": "error"}}
    KINDS.remove(kind)


def test_a_weighted_scores_interval_holds_its_samples_and_its_parts_errors(with_losses):
    labels, scores = simulate.scored_cases(60, 30)
    settings = {"score": {"AUROC": 0.7, "Error": -2}, "estimate": "full-set"}
    result = rarescore.score(labels, scores, iterations=80, metrics=with_losses, settings=settings)

    def score_of(rows):
        sample = labels[rows], scores[rows]
        return 0.7 * metrics.roc_auc_score(*sample) - 2 * metrics.brier_score_loss(*sample)

    stream, strata = np.random.RandomState(0), (np.flatnonzero(labels), np.flatnonzero(1 - labels))
    drawn = [np.concatenate([stream.choice(s, len(s)) for s in strata]) for _ in range(80)]
    expected = np.percentile(list(map(score_of, drawn)), [2.5, 97.5])
    assert result.score == pytest.approx(score_of(slice(None)), abs=1e-12)
    auroc, error = result.estimates["AUROC"], result.estimates["Error"]
    below = np.hypot(0.7 * (auroc.value - auroc.lower), 2 * (error.upper - error.value))
    above = np.hypot(0.7 * (auroc.upper - auroc.value), 2 * (error.value - error.lower))
    expected = min(expected[0], result.score - below), max(expected[1], result.score + above)
    assert result.ranked.interval == pytest.approx(expected, abs=1e-12)
    assert result.ranked.title == "0.7 x AUROC - 2 x Error"


@pytest.mark.parametrize(
    ("weights", "higher_is_better"),
    [
        ({"Error": -1, "AUROC": 1}, True),
        ({"AUROC": 1, "Error": -1}, True),
        ({"Error": -1}, True),
        ({"Error": 1, "Again": 3}, False),
    ],
)
def test_a_perfect_team_wins_under_any_accepted_sum(with_losses, weights, higher_is_better):
    labels, _ = simulate.scored_cases(60, 30)
    teams = {
        "guess": np.random.RandomState(0).rand(90),
        "perfect": abs(labels - np.arange(90) / 1e6),
    }
    settings = {"score": weights, "estimate": "full-set", "iterations": 50}
    ranking = rarescore.compare(labels, teams, metrics=with_losses, settings=settings)
    assert ranking.names == ["perfect", "guess"]
    assert ranking.entries[0].result.ranked.higher_is_better == higher_is_better
    assert (ranking.pairs[0].difference.value > 0) == higher_is_better
    assert "perfect is better than guess" in ranking.sentence


@pytest.mark.parametrize(
    "weights",
    [{"AUROC": 1, "Error": 1}, {"AUROC": -1}, {"Error": 1, "Again": -1}, {"AUROC": 1, "Error": 0}],
)
def test_a_sum_with_no_direction_is_refused(with_losses, weights):
    with pytest.raises(rarescore.RarescoreError, match="negative weights to losses"):
        rarescore.score([0, 1], [0.2, 0.8], metrics=with_losses, settings={"score": weights})


def videos(shifts):
    """A video for each name, whose one event is that many frames late."""
    return {
        "videos": [
            {"video_id": name, "events": [{"start": late, "end": 99 + late, "label": ["polyp"]}]}
            for name, late in shifts.items()
        ]
    }


def test_events_have_a_weighted_score_and_cohorts():
    late = {"a": 0, "b": 10, "c": 10, "d": 60, "e": 0, "f": 0}
    settings = {
        "labels": ["polyp"],
        "event_rule": "rare-vision",
        "score": {"mAP_50": 0.25, "mAP_95": 0.75},
        "cohorts": {"north": ["a", "b", "c"], "south": ["d", "e", "of another phase"], "x": ["f"]},
        "score_cohort": "north",
    }
    truth, teams = videos(dict.fromkeys(late, 0)), {"team": videos(late)}
    document = rarescore.compare(truth, teams, settings=settings).entries[0].result.to_metrics()
    assert document["Score"] == pytest.approx(0.25 * 1 + 0.75 / 3)
    assert (document["mAP_50"], document["mAP_95"]) == pytest.approx((5 / 6, 3 / 6))
    assert document["cohorts"]["south"]["mAP_50"] == 0.5
    assert document["cohorts"]["x"]["mAP_50"] is None
    assert "under 2 videos" in document["cohorts"]["x"]["reason"]

    settings["cohorts"]["x"] = ["misspelt"]
    with pytest.raises(rarescore.LabelsError, match=r"exactly one cohort.*'f'"):
        rarescore.compare(truth, teams, settings=settings)


def test_a_difference_of_weighted_event_scores_may_pass_one():
    names = "abcdefghijkl"
    truth = videos(dict.fromkeys(names, 0))
    teams = {"exact": truth, "late": videos(dict.fromkeys(names, 60) | {"a": 0})}
    settings = {
        "labels": ["polyp"],
        "event_rule": "rare-vision",
        "score": {"mAP_50": 1, "mAP_95": 2},
    }
    (pair,) = rarescore.compare(truth, teams, settings=settings).to_dict()["pairs"]
    assert 2 < pair["interval"][0] < pair["difference"] == pytest.approx(3 * 11 / 12)
    assert pair["interval"][1] == 3


def test_few_videos_that_are_all_right_give_a_wide_interval():
    def result(late, **settings):
        truth, teams = videos(dict.fromkeys(late, 0)), {"team": videos(late)}
        return rarescore.compare(truth, teams, settings=settings).entries[0].result

    few = result(dict.fromkeys("abcd", 0))
    assert few.ranked.lower < 0.7 < few.score == few.ranked.upper == 1
    assert result({"a": 0}).ranked.interval is None
    mixed = {name: 40 * (n % 2) for n, name in enumerate("abcdefghijkl")}
    cohorts = {"north": list("abcdefghij"), "south": list("kl")}
    split = result(mixed, cohorts=cohorts, score_cohort="north")
    assert "counts all videos" in str(split)


def test_a_new_metric_is_not_taken_to_lie_from_0_to_1(with_losses):
    labels, scores = simulate.scored_cases(60, 30)
    arguments = {"metrics": {"Error": with_losses["Error"]}, "estimate": "full-set"}
    (pair,) = rarescore.compare(labels, {"near": scores, "far": scores + 9}, **arguments).pairs
    lower, upper = pair.difference.interval
    assert lower < pair.difference.value < upper < -50
