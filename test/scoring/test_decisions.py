"""The metrics of a decision, beside scikit-learn or a plain loop. All data is simulated."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

import rarescore

SEEDS = st.integers(0, 2**32 - 1)
AT_THRESHOLD = {
    "sensitivity": metrics.recall_score,
    "specificity": lambda labels, alarm: metrics.recall_score(labels, alarm, pos_label=0),
    "ppv": lambda labels, alarm: metrics.precision_score(labels, alarm, zero_division=0),
    "npv": lambda labels, alarm: metrics.precision_score(1 - labels, ~alarm, zero_division=0),
    "f1": metrics.f1_score,
    "kappa": metrics.cohen_kappa_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
}


def tied_cases(seed, count=40):
    """Labels, and scores in quarters from 0 to 1, so that many lie on any such threshold."""
    random = np.random.RandomState(seed)
    labels = np.r_[0, 1, random.rand(count - 2) < 0.3].astype(int)
    return labels, np.r_[0.5, (random.randint(0, 4, count) + labels)[1:] / 4]


def score(labels, scores, definitions, **more):
    more = {"iterations": 2, **more}
    return rarescore.score(labels, scores, metrics=definitions, estimate="full-set", **more)


def first_sample(labels):
    stream = np.random.RandomState(0)
    strata = np.flatnonzero(labels), np.flatnonzero(1 - labels)
    return np.concatenate([stream.choice(each, len(each)) for each in strata])


@settings(max_examples=30)
@given(SEEDS, st.sampled_from([-1, 0, 0.25, 0.5, 0.6, 1, 2]), st.booleans())
def test_metrics_at_a_threshold_equal_scikit_learn(seed, threshold, strict):
    labels, scores = tied_cases(seed)
    arguments = {"threshold": threshold, "strict": strict}
    result = score(labels, scores, {kind: {"kind": kind, **arguments} for kind in AT_THRESHOLD})
    alarm, rows = scores > threshold if strict else scores >= threshold, first_sample(labels)
    for kind, reference in AT_THRESHOLD.items():
        estimate = result.estimates[kind]
        assert estimate.value == pytest.approx(reference(labels, alarm), abs=1e-12)
        assert estimate.lower <= estimate.value <= estimate.upper
        assert estimate.lower < estimate.upper or kind == "kappa"
        in_sample = reference(labels[rows], alarm[rows])
        assert result.draws[kind][0] == pytest.approx(in_sample, abs=1e-12)
    assert np.array_equal(scores >= result.threshold, alarm)
    assert any("0 over 0" in each for each in result.warnings) == (alarm.all() or not alarm.any())


@settings(max_examples=20)
@given(SEEDS, st.sampled_from([0.001, 0.03, 0.5]))
def test_predictive_values_at_a_prevalence_follow_bayes(seed, prevalence):
    labels, scores = tied_cases(seed)
    result = rarescore.score(labels, scores, threshold=0.5, prevalence=prevalence, iterations=2)
    alarm = scores >= 0.5
    weight = np.where(labels, prevalence / labels.sum(), (1 - prevalence) / (1 - labels).sum())
    for name, side in ("PPV", 1), ("NPV", 0):
        expected = metrics.precision_score(
            labels, alarm, pos_label=side, sample_weight=weight, zero_division=0
        )
        assert result.estimates[name].value == pytest.approx(expected, abs=1e-12)
        assert (
            result.estimates[name].lower <= expected + 1e-12 <= result.estimates[name].upper + 2e-12
        )


@pytest.mark.parametrize("threshold", [-3, 0, 0.5, 7])
@pytest.mark.parametrize(
    "spelling", [[0, 1], [False, True], ["benign", "Malignant"], ["no", "yes"]]
)
def test_decisions_are_taken_as_they_are_at_any_threshold(threshold, spelling):
    labels, scores = tied_cases(3)
    alarm = scores >= 0.5
    decisions = [spelling[int(each)] for each in alarm]
    classes = np.array(["benign", "malignant"])[labels]
    result = rarescore.score(classes, decisions, positive="malignant", threshold=threshold)
    assert result.score == pytest.approx(metrics.balanced_accuracy_score(labels, alarm))
    assert result.estimates["Sensitivity"].value == metrics.recall_score(labels, alarm)
    assert result.estimates["Specificity"].value == AT_THRESHOLD["specificity"](labels, alarm)
    assert result.auroc.value == pytest.approx(metrics.roc_auc_score(labels, alarm))
    assert any("not applied" in each for each in result.warnings) == (threshold != 0.5)


def test_a_group_of_low_ratings_is_not_taken_for_decisions():
    labels, ratings = [0, 0, 1, 1] * 2, [0, 0, 1, 1, 1, 2, 4, 5]
    result = rarescore.score(labels, ratings, threshold=3, by=list("aaaabbbb"))
    assert [group["Sensitivity"] for group in result.to_dict()["groups"]] == [0, 1]


def referred_by_hand(labels, scores, referred):
    places, found = math.floor(Fraction(str(referred)) * len(labels)), 0
    for value in sorted(set(scores), reverse=True):
        block = labels[scores == value]
        taken = min(places, len(block))
        found, places = found + taken * block.mean(), places - taken
    return found / labels.sum()


@settings(max_examples=30)
@given(SEEDS, st.sampled_from([0.001, 0.05, 0.29, 0.5, 0.99]), st.booleans())
def test_sensitivity_with_a_share_referred_equals_a_loop(seed, referred, tied):
    labels, scores = tied_cases(seed, 100)
    scores = scores if tied else scores + np.random.RandomState(seed).rand(100)
    result = score(labels, scores, {"S": {"kind": "sensitivity", "referred": referred}})
    rows = first_sample(labels)
    assert result.score == pytest.approx(referred_by_hand(labels, scores, referred), abs=1e-12)
    in_sample = referred_by_hand(labels[rows], scores[rows], referred)
    assert result.draws["S"][0] == pytest.approx(in_sample, abs=1e-12)
    refers_nobody = referred * 100 < 1  # the value is then 0 for any submission
    assert result.ranked.lower < result.ranked.upper or refers_nobody
    assert np.count_nonzero(scores >= result.threshold) <= referred * 100 + 1e-9


@settings(max_examples=30)
@given(SEEDS)
def test_losses_equal_scikit_learn(seed):
    labels, scores = tied_cases(seed)
    scores[1] = 0  # a positive that is called impossible
    result = score(labels, scores, {"L": {"kind": "log_loss"}, "B": {"kind": "brier"}})
    assert result.score == pytest.approx(metrics.log_loss(labels, scores), abs=1e-12)
    assert result.estimates["B"].value == pytest.approx(metrics.brier_score_loss(labels, scores))
    assert not result.ranked.higher_is_better
    assert result.ranked.chance == pytest.approx(metrics.log_loss(labels, [labels.mean()] * 40))


@settings(max_examples=30)
@given(SEEDS, st.sampled_from([None, "linear", "quadratic"]), st.booleans())
def test_kappa_of_grades_equals_scikit_learn(seed, weights, in_words):
    random, grades = np.random.RandomState(seed), list(range(6))
    true = np.r_[1, 5, random.choice([1, 2, 5], 30)]  # some grades do not occur
    predicted = (true + random.randint(-2, 2, 32)).clip(0, 5)
    expected = metrics.cohen_kappa_score(true, predicted, labels=grades, weights=weights)
    if in_words:
        grades = ["none", "mild", "moderate", "severe", "worse", "worst"]
        true, predicted = np.array(grades)[true], np.array(grades)[predicted]
    definition = {"kind": "kappa", "grades": grades} | ({"weights": weights} if weights else {})
    result = score(true, predicted, {"K": definition})
    assert result.score == pytest.approx(expected, abs=1e-12)
    assert "threshold" not in result.to_dict()


def test_a_value_that_is_no_grade_is_refused_on_either_side():
    definitions = {"K": {"kind": "kappa", "grades": [0, 1, 2]}}
    with pytest.raises(rarescore.SubmissionError, match=r"scores\[1\]"):
        score([0, 1, 2], [0, 1.5, 2], definitions)
    with pytest.raises(rarescore.LabelsError, match=r"labels\[2\].*'3'"):
        score([0, 1, 3], [0, 1, 2], definitions)


@pytest.mark.parametrize(("found", "positives"), [(20, 20), (1, 1), (0, 7), (45, 50)])
def test_a_rate_has_wilsons_interval(found, positives):
    labels = np.r_[np.ones(positives), np.zeros(30)]
    scores = np.r_[np.arange(positives) < found, np.arange(30) < 4] * 0.8 + 0.1
    estimates = rarescore.score(labels, scores, threshold=0.5).estimates
    for name, trials in ("Sensitivity", positives), ("PPV", found + 4):
        expected = stats.binomtest(found, trials).proportion_ci(method="wilson")
        assert estimates[name].interval == pytest.approx(expected, abs=1e-12)


def test_copies_of_an_image_do_not_narrow_a_rates_interval():
    labels, scores = tied_cases(5, 60)
    once = rarescore.score(labels, scores, threshold=0.5).ranked
    copies = [np.repeat(each, 4) for each in (labels, scores, np.arange(60))]
    copied = rarescore.score(*copies[:2], groups=copies[2], threshold=0.5).ranked
    assert copied.interval == pytest.approx(once.interval, abs=1e-12)


def test_a_mean_over_weighted_targets_keeps_an_interval_when_all_are_perfect():
    labels = pd.DataFrame({"id": range(40), "A": [0, 1] * 20, "B": [0, 0, 0, 1] * 10})
    definitions = {"S": {"kind": "sensitivity", "threshold": 0.5}}
    weights = {"targets": {"A": 3, "B": 1}}
    perfect = score(labels, labels, definitions, settings=weights)
    errors = [1 - stats.binomtest(n, n).proportion_ci(method="wilson").low for n in (20, 10)]
    assert perfect.ranked.interval == pytest.approx(
        (1 - math.hypot(errors[0] * 3, errors[1]) / 4, 1)
    )
    assert score(labels, labels.assign(B=0.2), definitions, settings=weights).score == 0.75


def test_the_intervals_of_draws_warn_when_they_cannot_hold():
    labels = np.r_[np.ones(20), np.zeros(30)]

    def warnings(scores, **more):
        definitions = {"S": {"kind": "sensitivity", "specificity": 0.9}}
        draws = {"estimate": "draws", "ratio": 1, "iterations": 50}
        return rarescore.score(labels, scores, metrics=definitions, **draws, **more).warnings

    assert ["no width" in each for each in warnings(labels + np.arange(50) / 99)] == [True]
    scores = np.random.RandomState(0).rand(50) + labels / 2
    assert not warnings(scores)
    few = warnings(scores, groups=np.arange(50) // 5)
    assert ["under 10 patients" in each for each in few] == [True]


def test_each_balanced_accuracy_decides_among_its_own_targets():
    random = np.random.RandomState(0)
    classes = random.choice(list("abc"), 60)
    labels = pd.DataFrame({"id": range(60), **{c: (classes == c) * 1 for c in "abc"}})
    labels["other"] = 1 - labels.a
    scores = pd.DataFrame({"id": range(60), **{c: random.rand(60) for c in labels.columns[1:]}})
    lists = {"Three": ["a", "b", "c"], "Two": ["a", "other"]}
    definitions = {n: {"kind": "balanced_accuracy", "targets": own} for n, own in lists.items()}
    estimates = score(labels, scores, definitions).estimates
    for name, own in lists.items():
        expected = metrics.balanced_accuracy_score(
            labels[own].idxmax(axis=1), scores[own].idxmax(axis=1)
        )
        assert estimates[name].value == pytest.approx(expected, abs=1e-12)


def test_classes_that_are_numbers_are_decisions_too():
    classes, called = [2, 2, 2, 4, 4, 4], [2, 2, 4, 2, 4, 4]
    result = rarescore.score(classes, called, positive=4, threshold=0.5)
    assert result.score == result.estimates["Specificity"].value == 2 / 3
