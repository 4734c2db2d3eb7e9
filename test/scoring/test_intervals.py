"""A full-set interval holds its own estimate and has a width. benchmarks/ has its coverage."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import rarescore
from support import simulate

OF_SCORES = [
    {"kind": "auroc"},
    {"kind": "auprc", "ratio": 100},
    {"kind": "ppv", "recall": 0.9},
    {"kind": "ppv", "recall": 0.9, "rule": "threshold", "ratio": 100},
    {"kind": "sensitivity", "specificity": 0.95},
    {"kind": "sensitivity", "referred": 0.5},
    {"kind": "specificity", "sensitivity": 0.95},
    {"kind": "partial_auroc", "sensitivity": 0.8, "standardised": False},
    {"kind": "pf1"},
    {"kind": "brier"},
    {"kind": "log_loss"},
    {"kind": "f1", "threshold": 0.5},
    {"kind": "kappa", "threshold": 0.5},
]
OF_DECISIONS = [{"kind": "kappa"}, {"kind": "kappa", "grades": [0, 1]}, {"kind": "npv"}]


def assert_sound(estimates):
    for name, each in estimates.items():
        assert each.lower <= each.value <= each.upper, name
        assert each.upper - each.lower > 1e-6, name


@settings(max_examples=30)
@given(st.integers(2, 30), st.integers(2, 12), st.integers(0, 999), st.sampled_from("prcn"))
def test_for_cases(negatives, positives, seed, quality):
    labels, noisy = simulate.scored_cases(negatives, positives, seed=seed)
    perfect, reverse, constant = labels * 1.0, 1.0 - labels, np.full(len(labels), 0.5)
    scores = {"p": perfect, "r": reverse, "c": constant, "n": noisy}[quality]
    for definitions, values in (OF_SCORES, scores), (OF_DECISIONS, (scores > 0.5) * 1):
        metrics = {f"M{number}": each for number, each in enumerate(definitions)}
        summed = {"score": {"M0": 0.5, "M1": 0.5}}
        result = rarescore.score(labels, values, None, seed, 60, metrics=metrics, settings=summed)
        assert_sound(result.estimates)


@pytest.mark.parametrize("shift", [0, 50])
def test_for_lesions_that_are_all_found_or_all_missed(shift):
    lesions = {"id": [*range(12)], "x": [*range(12)], "y": [5] * 12, "diameter": [4] * 12}
    marks = {"id": [*range(12)], "x": [*range(12)], "y": [5 + shift] * 12, "score": [*range(12)]}
    result = rarescore.score_lesions(lesions, marks)
    assert result.score == (shift == 0)
    assert_sound(result.estimates)


def test_for_events_that_are_all_found():
    truth, _ = simulate.event_pair(videos=5)
    assert_sound(rarescore.score_events(truth, truth).estimates)


def test_twelve_positives_above_all_negatives_get_about_jeffreys_bound():
    metrics = {"AUROC": {"kind": "auroc"}, "S": {"kind": "sensitivity", "specificity": 0.5}}
    result = rarescore.score(np.arange(42) >= 30, range(42), iterations=20_000, metrics=metrics)
    jeffreys = stats.beta.ppf(0.025, 12.5, 0.5)
    assert result.estimates["S"].interval == pytest.approx((jeffreys, 1), abs=0.015)
    assert 0.75 < result.auroc.lower < jeffreys


def test_on_a_large_set_the_interval_comes_down_to_the_percentiles():
    labels, scores = simulate.scored_cases(6000, 3000)
    result = rarescore.score(labels, scores, iterations=300, metrics={"AUROC": {"kind": "auroc"}})
    plain = np.percentile(result.draws["AUROC"], [2.5, 97.5])
    assert result.auroc.interval == pytest.approx(plain, abs=0.1 * np.ptp(plain))


@pytest.mark.parametrize(
    ("kind", "four_wrong"), [("npv", 4 / 124), ("f1", 4 / 20), ("ppv", 4 / 16)]
)
def test_two_models_that_agree_on_every_case_may_still_differ_by_a_few(kind, four_wrong):
    labels = np.arange(132) < 12
    metrics = {"M": {"kind": kind, "threshold": 0.5}}
    (pair,) = rarescore.compare(labels, {"a": labels, "b": labels}, metrics=metrics).pairs
    reach = stats.t.ppf(0.975, 11) ** 2 * four_wrong / 4
    assert pair.p_value == 1
    assert pair.difference.interval == pytest.approx((-reach, reach), rel=0.02)


@pytest.mark.parametrize("false_alarms", [0, 1])
def test_that_allowance_hides_no_large_gap_in_a_ppv_at_a_low_prevalence(false_alarms):
    row = np.arange(400)
    good, poor = ((row < 180) | (row >= 400 - count) for count in (false_alarms, 60))
    metrics = {"PPV": {"kind": "ppv", "threshold": 0.5, "prevalence": 0.01}}
    (pair,) = rarescore.compare(row < 200, {"good": good, "poor": poor}, metrics=metrics).pairs
    assert pair.distinguishable and pair.difference.interval[0] > 0


def test_a_ppv_without_a_false_positive_is_not_taken_for_certain_in_a_pair():
    labels, noisy = simulate.scored_cases(66, 71)
    teams = {"perfect": labels + noisy, "twin": 2 * labels + noisy, "noisy": noisy}
    twins, unequal, _ = rarescore.compare(labels, teams, iterations=200).pairs
    assert twins.difference.interval[0] < -0.5 and twins.difference.interval[1] > 0.5
    assert unequal.difference.interval[0] < 0.2 < 0.9 < unequal.difference.value
