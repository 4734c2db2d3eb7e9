"""Ranks and paired tests against plain loops, scipy and scikit-learn. All data is simulated."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import rarescore
from rarescore.challenge.challenge import Challenge
from rarescore.inputs.outputs import CaseScores
from rarescore.ranking import significance, stability
from rarescore.ranking.pairing import paired_metrics
from rarescore.ranking.significance import PairedSamples
from rarescore.tasks.detection.arrays import as_truth
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.task import TASK
from support import reference
from support.teams import models

SEEDS = st.integers(0, 2**31)


def paired_on_arrays(truth, models, settings):
    challenge = Challenge(TASK, settings, truth)
    predictions = [CaseScores(dict.fromkeys(settings.outputs, scores)) for scores in models]
    return paired_metrics(challenge, list(map(challenge.match, predictions)))


@pytest.mark.filterwarnings("ignore")
@given(SEEDS, st.integers(2, 7))
def test_ranks_and_tau_with_ties(seed, teams):
    values = np.random.RandomState(seed).randint(0, 4, (teams, 9)).astype(float)
    ranks = stability.ranks(values)
    assert (ranks == stats.rankdata(-values, "min", axis=0)).all()
    expected = [stats.kendalltau(ranks[:, 0], column).statistic for column in ranks.T]
    np.testing.assert_allclose(stability.kendall_tau(ranks[:, 0], ranks), expected, atol=1e-12)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm(values):
    ordered = sorted(values)
    expected = [
        min(1, max((len(values) - n) * q for n, q in enumerate(ordered) if q <= p)) for p in values
    ]
    assert significance.holm(np.array(values)).tolist() == pytest.approx(expected)


def test_on_a_mean_the_test_is_students_paired_one():
    rng = np.random.RandomState(0)
    gaps = rng.normal(0.6, 1, 12)
    drawn = gaps[rng.randint(0, 12, (200_000, 12))].mean(axis=1)
    expected = stats.ttest_1samp(gaps, 0)
    row = np.r_[gaps.mean(), drawn]
    test = significance.paired_test(PairedSamples(row[None], "", 12, ""), row, 0 * row)
    assert test.p_value == pytest.approx(expected.pvalue, rel=0.05)
    assert test.interval == pytest.approx(expected.confidence_interval(), abs=0.01)


def test_for_two_teams_the_verdict_the_p_value_and_the_interval_agree():
    verdicts = []
    for seed in range(60):
        labels, scores = models({"a": 0.97, "b": 0.88}, (72, 41), seed)
        (pair,) = rarescore.compare(labels, scores, iterations=200).to_dict()["pairs"]
        for gap in pair, pair["AUROC"], pair["AUPRC"]:
            low, high = gap["interval"]
            assert gap["distinguishable"] == (gap["p_value"] < 0.05) == (low > 0 or high < 0)
            assert low <= gap["difference"] == gap["values"][0] - gap["values"][1] <= high
        assert -1 <= pair["interval"][0] <= pair["interval"][1] <= 1
        verdicts.append(pair["distinguishable"])
    assert 10 < sum(verdicts) < 50


def test_each_estimator_is_named_and_adjustment_is_said():
    labels, scores = models({"a": 0.9, "b": 0.85, "c": 0.8})
    assert "(full set, weighted to the ratio)" in str(rarescore.compare(labels, scores))
    text = " ".join(str(rarescore.compare(labels, scores, estimate="draws")).split())
    assert "Score is PPV at 90% recall (median of bootstrap samples)" in text
    assert "PPV at 90% recall (full set, weighted to 100:1, threshold rule)" in text
    assert "Holm-adjusted over 3 pairs and the intervals are not" in text
    del scores["c"]
    two = rarescore.compare(labels, scores)
    assert "Holm" not in str(two)
    for name, values in scores.items():
        value = reference.threshold_rule(labels, values, ratio=100)[0]
        assert f"{value:.4f} for {name}" in two.sentence


@pytest.mark.parametrize("grouped", [False, True])
def test_paired_draws_equal_a_loop_over_resampled_rows(grouped):
    labels, scores = models({"a": 0.85}, (90, 30))
    scores = scores["a"].round(1)
    unit = np.random.RandomState(1).randint(100, 140, 120) if grouped else np.arange(120)
    settings = DetectionSettings(iterations=25, seed=3)
    truth = as_truth(labels, None, unit if grouped else None, settings)
    ours = np.array(
        [each.values for each in paired_on_arrays(truth, [scores], settings).tests.values()]
    )[:, 0].T

    sick = sorted(set(unit[labels == 1]))
    strata, stream = (sick, sorted(set(unit) - set(sick))), np.random.RandomState(3)
    for draw, found in enumerate(ours):
        drawn = [
            s[n]
            for s in strata
            for n in (stream.randint(0, len(s), len(s)) if draw else range(len(s)))
        ]
        rows = np.concatenate([np.flatnonzero(unit == each) for each in drawn])
        y, s = labels[rows], scores[rows]
        weights = np.where(y == 1, 1, 100 * y.sum() / (1 - y).sum())
        expected = (
            reference.threshold_rule(y, s, ratio=100)[0],
            *reference.three_metrics(y, s, weights=weights)[1:],
        )
        assert found == pytest.approx(expected, abs=1e-12)


def test_rank_frequencies_come_from_the_official_draws():
    labels, scores = models({"a": 0.9, "b": 0.89, "c": 0.87}, (1100, 60))
    document = rarescore.compare(labels, scores, iterations=40, preset="rare25").to_dict()
    names = [row["name"] for row in document["submissions"]]
    draws = reference.official_draws(labels, 40, 0)
    values = np.array(
        [[reference.three_metrics(labels[r], scores[n][r]) for n in names] for r in draws]
    )
    for place, metric in enumerate(["PPV@90RECALL", "AUROC", "AUPRC"]):
        ranks = stats.rankdata(-values[..., place].round(12), "min", axis=1)
        for row, own in zip(document["stability"][metric]["submissions"], ranks.T, strict=True):
            assert row["rank_frequencies"] == [np.mean(own == rank) for rank in (1, 2, 3)]
    for row in document["submissions"]:
        assert (
            rarescore.score(labels, scores[row["name"]], iterations=40, preset="rare25")
            .to_dict()
            .items()
            <= row.items()
        )


def test_a_real_gap_survives_holm_among_eleven_and_twins_share_a_rank():
    labels, scores = models({f"t{n}": 0.95 - 0.02 * n for n in range(10)}, (4000, 800))
    document = rarescore.compare(labels, {**scores, "twin": scores["t0"]}, iterations=200).to_dict()
    assert [row["rank"] for row in document["submissions"][:3]] == [1, 1, 3]
    found = {(pair["a"], pair["b"]): pair for pair in document["pairs"]}
    assert len(found) == 55
    assert (found["t0", "twin"]["p_value"], found["t0", "twin"]["distinguishable"]) == (1, False)
    assert found["t0", "t4"]["distinguishable"] is True
    gap = rarescore.ppv_at_recall(labels, scores["t0"]) - rarescore.ppv_at_recall(
        labels, scores["t4"]
    )
    assert found["t0", "t4"]["difference"] == pytest.approx(gap, abs=1e-12)


def test_a_constant_that_tops_the_official_rule_is_called_the_worse():
    labels, scores = models({"real": 0.9})
    ranking = rarescore.compare(
        labels, {**scores, "flat": np.zeros(len(labels))}, ppv_rule="official"
    )
    assert ranking.names == ["flat", "real"]
    assert ranking.sentence.startswith("real is better than flat")


def test_perfect_models_give_finite_figures():
    labels, scores = models({"b": 0.8})
    (pair,) = rarescore.compare(labels, {"a": labels * 1.0, **scores}).to_dict()["pairs"]
    assert pair["distinguishable"] is True
    assert 0.3 < pair["interval"][0] <= pair["difference"] <= pair["interval"][1] < 1


@pytest.mark.parametrize(("patients", "verdict"), [(9, None), (10, True)])
def test_a_verdict_needs_ten_positive_patients(patients, verdict):
    labels, scores = models({"a": 0.99, "b": 0.6})
    groups = np.where(labels, np.arange(720) % patients, 100 + np.arange(720))
    (pair,) = rarescore.compare(labels, scores, groups=groups).to_dict()["pairs"]
    assert pair["distinguishable"] is verdict
    assert verdict or "9 positive patients" in pair["reason"]


def test_with_ids_the_order_of_rows_changes_nothing():
    labels, scores = models({"a": 0.9, "b": 0.88})
    ids, order = np.arange(720).astype(str), np.random.RandomState(0).permutation(720)
    moved = {name: values[order] for name, values in scores.items()}
    assert (
        rarescore.compare(labels[order], moved, ids[order]).to_dict()
        == rarescore.compare(labels, scores, ids).to_dict()
    )
