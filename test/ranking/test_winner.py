"""Who won, and the ranks that each team could have. All data is simulated."""

import re
import shlex

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rarescore
from rarescore.ranking.pairs import Difference, Pair, compare_pairs
from rarescore.ranking.significance import PairedMetrics, PairedSamples, holm
from rarescore.ranking.verdicts import Verdicts
from rarescore.ranking.winner import settle_first
from support import simulate
from support.teams import AUROC, models


def flowing(ranking):
    return " ".join(str(ranking).split())


def gaussian_teams(seed, teams, higher_is_better=True):
    """Values on the test set, and samples around them with each team's own spread."""
    rng = np.random.RandomState(seed)
    values = rng.normal(0, 3, (teams, 1)) + np.zeros(401)
    values[:, 1:] += rng.normal(size=(teams, 400)) * rng.uniform(0.3, 1.5, (teams, 1))
    return PairedSamples(values, "", 10**6, "", higher_is_better)


def verdict_on(tested):
    names = tuple(str(row) for row in range(len(tested.values)))
    first = names[np.argmax(tested.direction * tested.values[:, 0])]
    pairs = settle_first(first, compare_pairs(names, PairedMetrics({"": tested}, "", "")))
    verdicts = Verdicts(names=names, first=first, pairs=pairs)
    return verdicts.winner, verdicts.rank_confidence


@given(st.integers(0, 2**31))
def test_a_loss_is_judged_as_the_opposite_gain(seed):
    gain = gaussian_teams(seed, 5)
    loss = PairedSamples(-gain.values, "", gain.units, "", higher_is_better=False)
    assert verdict_on(loss) == verdict_on(gain)


def test_only_a_clear_winner_keeps_its_own_p_values():
    seen = set()
    for seed in range(25):
        labels, scores = models({"a": 0.91, **dict.fromkeys("bcde", 0.85)}, (200, 80), seed)
        ranking = rarescore.compare(labels, scores, iterations=100, **AUROC)
        own = ranking.pairs[:4]
        assert ranking.winner.clear == all(pair.p_value < 0.05 for pair in own)
        assert ranking.winner.clear == all(pair.p_adjusted == pair.p_value for pair in own)
        assert ranking.winner.clear == all(pair.distinguishable for pair in own)
        by_holm = holm(np.array([pair.p_value for pair in ranking.pairs]))
        assert [pair.p_adjusted for pair in ranking.pairs[4:]] == by_holm[4:].tolist()
        seen.add((ranking.winner.clear, by_holm[:4].max() < 0.05))
    assert seen == {(False, False), (True, False), (True, True)}


def test_a_lone_contender_that_is_no_clear_winner_names_whom_it_does_not_beat():
    def pair(a, b, p_value):
        return Pair(a, b, Difference(1, (0, 2), (1, 0), True, p_value, p_value), others={})

    pairs = pair("a", "b", 0.01), pair("a", "c", 0.2), pair("b", "c", 0.01)
    verdicts = Verdicts(names=("a", "b", "c"), leaders=("a",), first="a", pairs=pairs)
    assert verdicts.rank_confidence == ((1, 2), (2, 2), (2, 3))
    assert verdicts.who_won() == (
        "There is no clear winner. Only a could be the best. But this test set cannot tell it "
        "from c."
    )


def test_every_contender_is_named():
    names = [f"team{letter}" for letter in "abcdefghijkl"]
    labels, scores = models({**dict.fromkeys(names, 0.9), "poor": 0.55}, (100, 40))
    ranking = rarescore.compare(labels, scores, iterations=50, **AUROC)
    assert sorted(re.findall(r"team\w|poor", ranking.who_won)) == names


def test_twins_tie_and_the_shares_of_first_places_are_explained():
    labels, scores = models({"a": 0.95, "c": 0.7})
    ranking = rarescore.compare(labels, {**scores, "b": scores["a"]}, iterations=100, **AUROC)
    assert (ranking.winner.clear, ranking.winner.p_value) == (False, 1)
    assert ranking.winner.contenders == ("a", "b")
    assert ranking.rank_confidence == ((1, 2), (1, 2), (3, 3))
    assert "a and b share first place. There is no clear winner." in flowing(ranking)
    assert "add up to more than 100%" in flowing(ranking)
    assert "100%." not in flowing(rarescore.compare(labels, scores, iterations=100, **AUROC))


@pytest.mark.parametrize(("better", "worse"), ["az", "za"])
def test_the_verdict_on_tied_leaders_does_not_follow_the_alphabet(better, worse):
    labels, scores = models({better: 0.93, worse: 0.87, "m": 0.7}, (1500, 500))
    ranking = rarescore.compare(labels, scores, iterations=100, settings={"decimals": 1}, **AUROC)
    assert set(ranking.verdicts.leaders) == {"a", "z"}
    assert (ranking.winner.name, ranking.winner.clear) == (better, True)
    assert "share first place once the Scores are rounded" in ranking.who_won


def test_a_first_that_the_test_finds_worse_is_no_winner():
    labels, scores = models({"real": 0.9, "poor": 0.7})
    ranking = rarescore.compare(
        labels, {**scores, "flat": np.zeros(720)}, iterations=200, ppv_rule="official"
    )
    assert (ranking.winner.name, ranking.winner.clear) == ("flat", False)
    assert ranking.winner.contenders == ("real",)
    assert ranking.who_won.startswith("flat ranks first, but is no clear winner: another")
    assert ranking.who_won.endswith("By that test, only real could be the best.")


def test_a_small_p_value_against_the_first_comes_with_a_reason():
    labels, scores = models({"real": 0.9})
    ranking = rarescore.compare(
        labels, {**scores, "flat": np.zeros(720)}, iterations=200, ppv_rule="official"
    )
    winner = ranking.to_dict()["winner"]
    assert (winner["name"], winner["clear"]) == ("flat", False) and winner["p_value"] < 0.05
    assert "finds another submission better" in winner["reason"]
    assert "flat ranks first, but is no clear winner" in flowing(ranking)
    figures = r"real is better than flat: .* for real and .* for flat, a gap of \+.*interval 0"
    assert re.search(figures, ranking.sentence)


def test_the_terminal_says_where_merged_warnings_are():
    labels, scores = models({"a": 0.95, "b": 0.9, "c": 0.8, "d": 0.7})
    ranking = rarescore.compare(labels, scores, iterations=20, estimate="draws")
    assert "is in each submission's warnings in --json." in flowing(ranking)


def test_without_a_test_anyone_could_be_the_best():
    labels, scores = models({"a": 0.99, "b": 0.7, "c": 0.6}, (100, 9))
    document = rarescore.compare(labels, scores, iterations=50, **AUROC).to_dict()
    winner = document["winner"]
    assert (winner["clear"], winner["p_value"], len(winner["contenders"])) == (False, None, 3)
    assert "only 9 positive" in winner["reason"]
    assert [row["rank_confidence"] for row in document["submissions"]] == [[1, 3]] * 3


def test_one_submission_or_none_is_no_win():
    labels, scores = models({"a": 0.9})
    alone = rarescore.compare(labels, scores, iterations=20).to_dict()
    assert (alone["winner"]["clear"], alone["submissions"][0]["rank_confidence"]) == (False, [1, 1])
    assert rarescore.compare(labels, {"short": [0.5]}).to_dict()["winner"] is None


def test_events_have_a_winner():
    truth, close = simulate.event_pair(12, jitter=1)
    others = {f"far{jitter}": simulate.event_pair(12, jitter=jitter)[1] for jitter in (20, 25)}
    ranking = rarescore.compare(truth, {"close": close, **others}, iterations=100)
    assert (ranking.winner.clear, ranking.winner.contenders) == (True, ("close",))
    assert ranking.renamed({name: name.upper() for name in ranking.names}).who_won.startswith(
        "CLOSE is the clear winner"
    )


def reader(found, false_alarms):
    """Decisions on the 600 negatives and 120 positives of `models`."""
    return np.r_[np.arange(600) < false_alarms, np.arange(120) < found] * 1.0


@pytest.mark.parametrize(
    ("metrics", "words"),
    [
        (None, "Its recall is 85.0% and never reaches 90%"),
        ({"M": {"kind": "specificity", "sensitivity": 0.9}}, "an alarm on every case"),
        ({"M": {"kind": "sensitivity", "specificity": 0.99}}, "Its specificity is 98.0%"),
    ],
)
def test_no_verdict_against_a_reader_who_misses_the_operating_point(metrics, words):
    labels, scores = models({"model": 0.9, "poor": 0.7})
    teams = {**scores, "Dr O'Hara": reader(found=102, false_alarms=12)}
    ranking = rarescore.compare(labels, teams, iterations=100, metrics=metrics)
    for pair in ranking.pairs:
        with_reader = "Dr O'Hara" in (pair.a, pair.b)
        assert (pair.distinguishable is None) == (pair.difference.interval is None) == with_reader
        assert all(bool(other.reason) == with_reader for other in pair.others.values())
    assert (ranking.winner.clear, ranking.winner.p_value) == (False, None)
    assert words in ranking.winner.reason
    assert "Dr O'Hara" in shlex.split(ranking.winner.reason.partition("run: ")[2])
    assert "Dr O'Hara" in ranking.winner.contenders
    assert flowing(ranking).count(words) == 1
    assert "could be the best. For a verdict on the rest, leave out" in ranking.who_won


@pytest.mark.parametrize(("false_alarms", "is_told"), [(300, True), (12, False), (0, False)])
def test_a_win_on_sensitivity_names_its_cost_in_specificity(false_alarms, is_told):
    labels, _ = models({})
    teams = {"model": reader(120, false_alarms), "reader": reader(102, 12)}
    ranking = rarescore.compare(
        labels, teams, threshold=0.5, iterations=100, settings={"score": "Sensitivity"}
    )
    assert (ranking.winner.name, ranking.winner.clear) == ("model", True)
    assert ("in Specificity, model is worse than reader." in flowing(ranking)) == is_told


def test_an_unsure_answer_does_not_make_a_reader_a_model():
    labels, scores = models({"model": 0.95})
    answers = reader(found=102, false_alarms=12)
    answers[-1] = 0.5
    (pair,) = rarescore.compare(labels, {**scores, "reader": answers}, iterations=50).pairs
    assert pair.distinguishable is None and "Its recall is 85.8%" in pair.reason


def test_a_reader_who_only_just_reaches_the_recall_gets_a_caution():
    labels, scores = models({"model": 0.9})
    ranking = rarescore.compare(labels, {**scores, "reader": reader(108, 12)}, iterations=100)
    assert ranking.pairs[0].distinguishable is False
    assert "may miss a real difference" in flowing(ranking)
    assert "--reference reader" in ranking.cautions[-1]


@pytest.mark.parametrize("found", [102, 108])
def test_a_reason_has_the_display_name_and_its_command_the_real_one(found):
    labels, scores = models({"model": 0.9})
    teams = {**scores, "dr_final": reader(found, 12)}
    ranking = rarescore.compare(labels, teams, iterations=50, reference="model", margin=0.1)
    text = flowing(ranking.renamed({"model": "model", "dr_final": "Dr"}))
    assert "The submission 'Dr' " in text and "--reference dr_final " in text
    assert "'dr_final'" not in text


def test_a_reader_who_reaches_the_recall_gets_a_verdict():
    labels, scores = models({"model": 0.8})
    ranking = rarescore.compare(labels, {**scores, "reader": reader(118, 12)}, iterations=100)
    assert ranking.sentence.startswith("reader is better than model")
    assert not ranking.verdicts.borderline_readers


def test_a_weighted_score_with_such_a_metric_gives_no_verdict_either():
    labels, scores = models({"model": 0.9})
    metrics = {
        "A": {"kind": "f1", "threshold": 0.5},
        "S": {"kind": "specificity", "sensitivity": 0.9},
    }
    settings = {"metrics": metrics, "score": {"A": 0.5, "S": 0.5}, "estimate": "full-set"}
    teams = {**scores, "reader": reader(102, 12)}
    (pair,) = rarescore.compare(labels, teams, iterations=50, settings=settings).pairs
    assert [bool(each.reason) for each in (pair, *pair.others.values())] == [True, False, True]


def test_within_a_rounded_rank_the_better_score_comes_first():
    labels, scores = models({"abe": 0.97, "zed": 0.995})
    ranking = rarescore.compare(labels, scores, settings={**AUROC, "decimals": 1}, iterations=100)
    rows = ranking.to_dict()["submissions"]
    assert [(row["name"], row["rank"]) for row in rows] == [("zed", 1), ("abe", 1)]
