import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rarescore
from rarescore.metrics import curves, kernel
from rarescore.tasks.detection.rare25 import uniform_draws
from support import reference, simulate
from support.commands import assert_holds

SEEDS = st.integers(0, 2**32 - 1)
LEVELS = st.sampled_from([1, 2, 3, 10, 10**6])


def tied_cases(negatives, positives, levels, seed):
    labels, scores = simulate.scored_cases(negatives, positives, auroc=0.8, seed=seed)
    return labels, np.floor(scores**0.3 * levels)


@pytest.mark.parametrize(("negatives", "k"), [(7, 1), (199, 1), (1040, 10), (23_176, 231)])
@settings(max_examples=12)
@given(positives=st.sampled_from([1, 2, 9, 103, 3232]), levels=LEVELS, seed=SEEDS)
def test_official_values_equal_a_scikit_learn_loop(negatives, k, positives, levels, seed):
    labels, scores = tied_cases(negatives, positives, levels, seed)
    document = rarescore.score(labels, scores, None, seed, 7, ppv_rule="official").to_dict()
    assert document["protocol"]["positives_drawn"] == k
    assert_holds(document, reference.thirteen_values(labels, scores, 7, seed))


@settings(max_examples=20)
@given(st.sampled_from([7, 1040, 2300]), st.sampled_from([1, 2, 9, 103]), SEEDS)
def test_untied_scores_keep_the_official_values_by_default(negatives, positives, seed):
    labels, scores = simulate.scored_cases(negatives, positives, seed=seed)
    document = rarescore.score(labels, scores, None, seed, 5, preset="rare25").to_dict()
    assert_holds(document, reference.thirteen_values(labels, scores, 5, seed))
    assert "ppv_by_rule" not in document


@given(st.integers(1, 60), st.integers(1, 25), LEVELS, SEEDS, st.sampled_from([0.3, 0.9, 0.99]))
def test_ties_never_earn_more_than_when_broken_against(negatives, positives, levels, seed, recall):
    labels, scores = tied_cases(negatives, positives, levels, seed)
    parted = reference.negatives_above_ties(labels, scores)
    broken = parted + np.random.RandomState(seed).rand(len(labels)) / 2
    protocol = {"seed": seed, "iterations": 9, "recall": recall, "ratio": 2}
    tied, untied = (
        rarescore.score(labels, s, preset="rare25", **protocol) for s in (scores, broken)
    )
    name = next(iter(tied.estimates))
    assert (tied.draws[name] <= untied.draws[name] + 1e-12).all()
    assert tied.ppv.full <= untied.ppv.full + 1e-12
    draws = reference.official_draws(labels, 9, seed, 2)
    ppv = [reference.interpolated_ppv(labels[rows], parted[rows], recall) for rows in draws]
    expected = {
        name: np.median(ppv),
        f"{name} 95% CI Lower Bound": np.percentile(ppv, 2.5),
        f"{name} 95% CI Upper Bound": np.percentile(ppv, 97.5),
        f"{name} Full Dataset": reference.interpolated_ppv(labels, parted, recall),
    }
    assert_holds(tied.to_dict(), expected)


@given(
    st.integers(1, 40),
    st.integers(1, 20),
    LEVELS,
    SEEDS,
    st.sampled_from([0.01, 0.25, 0.5, 0.7, 0.95, 1.0]),
    st.sampled_from([1, 2.5, 4]),
)
def test_any_recall_and_ratio(negatives, positives, levels, seed, recall, ratio):
    labels, scores = tied_cases(negatives, positives, levels, seed)
    arguments = {"seed": seed, "iterations": 3, "recall": recall, "ratio": ratio}
    document = rarescore.score(labels, scores, ppv_rule="official", **arguments).to_dict()
    assert_holds(document, reference.thirteen_values(labels, scores, **arguments))

    rows = reference.official_draws(labels, 3, seed, ratio)
    medians = np.median([reference.threshold_rule(labels[r], scores[r], recall) for r in rows], 0)
    assert list(document["operating_point"].values()) == pytest.approx(medians, abs=1e-12)
    ruled = rarescore.score(labels, scores, ppv_rule="threshold", estimate="draws", **arguments)
    assert ruled.score == document["operating_point"]["ppv"]
    for weighting in (None, ratio):
        expected = reference.threshold_rule(labels, scores, recall, weighting)[0]
        assert rarescore.ppv_at_recall(labels, scores, recall, weighting) == pytest.approx(expected)


@given(st.integers(1, 30), st.integers(1, 12), LEVELS, SEEDS)
def test_weighted_counts_equal_scikit_learn(negatives, positives, levels, seed):
    labels, scores = tied_cases(negatives, positives, levels, seed)
    weights = np.random.RandomState(seed).randint(0, 3, size=len(labels))
    weights[[np.argmax(labels), np.argmin(labels)]] = 1
    counter = kernel.WeightedCounter(labels == 1, scores, np.arange(len(labels)))
    counts = counter.count(counter.running_sums(weights[None]))
    for ratio in (None, 100):
        scale = 1 if ratio is None else ratio * (weights @ labels) / (weights @ (1 - labels))
        expected = reference.three_metrics(
            labels, scores, 0.9, weights * np.where(labels, 1, scale)
        )
        got = counts if ratio is None else counts.at_ratio(ratio)
        ppv = curves.ppv(got, recall=0.9, rule="official")
        assert np.ravel([ppv, curves.auroc(got), curves.auprc(got)]) == pytest.approx(expected)


def test_a_case_of_weight_zero_adds_no_threshold():
    counter = kernel.WeightedCounter(
        np.array([0, 1, 0, 1]) == 1, np.array([0.9, 0.8, 0.5, 0.2]), np.arange(4)
    )
    counts = counter.count(counter.running_sums(np.array([[0, 2, 1, 1]])))
    assert curves.auprc(counts) == pytest.approx([11 / 12])


@pytest.mark.parametrize("size", [1, 231, 20_000])
@pytest.mark.parametrize("positives", [1, 2, 3, 256, 257, 3232, 2**20 + 1])
def test_blocks_are_the_one_frozen_matrix(positives, size):
    drawn = np.concatenate(list(uniform_draws(positives, size, 150, 7, max(1, 2**15 // size))))
    assert np.array_equal(drawn, np.random.RandomState(7).randint(0, positives, size=(150, size)))


def test_patient_scheme_equals_a_loop_over_whole_patients():
    labels, scores = tied_cases(300, 25, 40, seed=1)
    patients = np.array([f"p{n}" for n in np.random.RandomState(1).randint(90, size=len(labels))])
    ill = sorted(set(patients[labels == 1]))
    well = sorted(set(patients) - set(ill))
    stream = np.random.RandomState(5)

    def draw():
        chosen = [*stream.choice(ill, 10), *stream.choice(well, 1000)]
        return np.concatenate([np.flatnonzero(patients == patient) for patient in chosen])

    expected = reference.thirteen_values(labels, scores, draws=[draw() for _ in range(9)])
    result = rarescore.score(
        labels, scores, None, 5, 9, resample="patient", groups=patients, ppv_rule="official"
    )
    assert_holds(result.to_dict(), expected)
    assert "resample:patient|patients:10+1000" in result.signature


@given(SEEDS)
def test_with_ids_only_the_ranking_matters(seed):
    labels, scores = tied_cases(400, 30, 50, seed)
    ids = np.array([str(number) for number in range(len(labels))])
    order = np.random.RandomState(seed).permutation(len(labels))
    plain = rarescore.score(labels, scores, ids, iterations=20)
    moved = rarescore.score(labels[order], scores[order] * 1e-200, ids[order], iterations=20)
    assert moved.to_metrics() == plain.to_metrics()
    as_text = np.argsort(ids)
    assert rarescore.score(labels[as_text], scores[as_text], iterations=20).ppv == plain.ppv


def test_a_constant_is_paid_by_the_official_rule_alone():
    labels, _ = simulate.scored_cases(*simulate.TEST_SET)
    usual, official = (
        rarescore.score(labels, np.zeros(len(labels)), ppv_rule=rule) for rule in (None, "official")
    )
    assert usual.to_dict()["operating_point"]["ppv"] == usual.ppv.chance == 231 / (231 + 23_176)
    assert usual.score == pytest.approx(0.9 * usual.ppv.chance)
    assert official.score == pytest.approx(0.109, abs=5e-4)
    for result in usual, official:
        both = {"interpolated": usual.score, "official": official.score}
        assert result.to_dict()["ppv_by_rule"] == both and "ppv_by_rule" not in result.to_metrics()
        assert f"{usual.score:.4f}" in str(result) and f"{official.score:.4f}" in str(result)
        assert any("Tied scores" in each for each in result.warnings) == (result is official)


@pytest.mark.parametrize(
    ("negatives", "sign", "rule", "words"),
    [
        (2100, 1, "interpolated", []),
        (2000, 1, "interpolated", ["whole number"]),
        (2000, 1, "threshold", []),
        (1900, 1, "interpolated", ["only 19 positives"]),
        (1040, 1, "interpolated", ["only 10 positives", "whole number"]),
        (2100, -1, "interpolated", ["reversed"]),
    ],
)
def test_warnings(negatives, sign, rule, words):
    labels, scores = simulate.scored_cases(negatives, 100)
    warnings = rarescore.score(labels, sign * scores, ppv_rule=rule, estimate="draws").warnings
    assert len(warnings) == len(words)
    assert all(word in warning for word, warning in zip(words, warnings, strict=True))
