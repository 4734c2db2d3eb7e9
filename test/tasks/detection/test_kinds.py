"""Each kind of metric against its slow reference, on simulated scores with heavy ties."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import rarescore
from support import reference, simulate
from support import screening_reference as slow
from support.commands import assert_holds

SEEDS = st.integers(0, 2**32 - 1)
LEVELS = st.sampled_from([1, 2, 3, 10, 10**6])
RATES = st.sampled_from([0.05, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95])
SIZES = st.sampled_from([1, 2, 7, 10, 20, 60])


def tied(negatives, positives, levels, seed):
    labels, scores = simulate.scored_cases(negatives, positives, auroc=0.8, seed=seed)
    return labels, np.floor(scores**0.3 * levels) / levels


def curve_metrics(rate):
    return {
        "sensitivity": {"kind": "sensitivity", "specificity": rate},
        "no false positive": {"kind": "sensitivity", "specificity": 1},
        "specificity": {"kind": "specificity", "sensitivity": rate},
        "left": {"kind": "partial_auroc", "specificity": rate},
        "left raw": {"kind": "partial_auroc", "specificity": rate, "standardised": False},
        "top": {"kind": "partial_auroc", "sensitivity": rate},
        "top raw": {"kind": "partial_auroc", "sensitivity": rate, "standardised": False},
        "auroc": {"kind": "auroc"},
        "auprc": {"kind": "auprc"},
    }


def expected_keys(metrics, labels, scores, draws, estimate, seed=0, unit=None):
    keys, draws = {}, list(draws)
    unit = np.arange(len(labels)) if unit is None else unit
    for name, definition in metrics.items():
        values = [slow.value(definition, labels[rows], scores[rows]) for rows in draws]
        keys[name] = slow.value(definition, labels, scores)
        if estimate == "draws":
            keys[name], bounds = np.median(values), np.percentile(values, [2.5, 97.5])
        elif name == "kappa":  # it rests on Wilson's interval, which has tests of its own
            continue
        elif name == "pF1":
            units = min(len(set(unit[labels == label])) for label in (0, 1))
            bounds = slow.mean_interval(keys[name], values, units, seed)
        else:
            bounds = slow.curve_interval(definition, labels, scores, draws, seed, unit)
        keys[f"{name} 95% CI Lower Bound"], keys[f"{name} 95% CI Upper Bound"] = bounds
    return keys


@pytest.mark.parametrize("estimate", ["full-set", "draws"])
@settings(max_examples=25)
@given(negatives=SIZES, positives=SIZES, levels=LEVELS, rate=RATES, seed=SEEDS)
def test_values_and_intervals(estimate, negatives, positives, levels, rate, seed):
    labels, scores = tied(negatives, positives, levels, seed)
    scored = {**curve_metrics(rate), "pF1": {"kind": "pf1"}}
    for metrics, values in (scored, scores), ({"kappa": {"kind": "kappa"}}, scores > 0.5):
        if estimate == "draws":
            own, draws = {"ratio": 2}, reference.official_draws(labels, 3, seed, 2)
        else:
            strata = np.flatnonzero(labels), np.flatnonzero(1 - labels)
            own, draws = {}, slow.full_set_draws(strata, np.arange(len(labels)), 3, seed)
        result = rarescore.score(
            labels, values, None, seed, 3, metrics=metrics, estimate=estimate, **own
        )
        expected = expected_keys(metrics, labels, values, draws, estimate, seed)
        assert_holds(result.to_metrics(), expected)
        bounds = {f"{name} 95% CI {side} Bound" for name in metrics for side in ("Lower", "Upper")}
        assert result.to_metrics().keys() == {*metrics, *bounds, "Score", "signature", "warnings"}
        assert result.score == result.to_metrics()[next(iter(metrics))]


@given(SIZES, SIZES, LEVELS, RATES, SEEDS)
def test_standardised_partial_auroc_is_scikit_learns(negatives, positives, levels, rate, seed):
    labels, scores = tied(negatives, positives, levels, seed)
    result = rarescore.score(
        labels, scores, iterations=1, metrics=curve_metrics(rate), estimate="full-set"
    )
    expected = {
        "left": roc_auc_score(labels, scores, max_fpr=1 - rate),
        "top": roc_auc_score(1 - labels, -scores, max_fpr=1 - rate),
    }
    assert_holds(result.to_metrics(), expected)


def test_full_set_intervals_take_whole_patients():
    labels, scores = tied(90, 30, 10, seed=2)
    unit = np.random.RandomState(1).randint(100, 140, len(labels))
    ill = sorted(set(unit[labels == 1]))
    draws = slow.full_set_draws([ill, sorted(set(unit) - set(ill))], unit, 20)
    metrics = {**curve_metrics(0.9), "pF1": {"kind": "pf1"}}
    result = rarescore.score(
        labels, scores, iterations=20, groups=unit, metrics=metrics, estimate="full-set"
    )
    assert_holds(
        result.to_metrics(), expected_keys(metrics, labels, scores, draws, "full-set", unit=unit)
    )
    assert "estimate:full-set|unit:patient" in result.signature


@given(SIZES, SIZES, LEVELS, RATES, SEEDS, st.sampled_from([None, 3, 100]))
def test_a_ppv_and_an_auprc_take_their_own_ratio(negatives, positives, levels, rate, seed, ratio):
    labels, scores = tied(negatives, positives, levels, seed)
    metrics = {
        "threshold rule": {"kind": "ppv", "recall": rate, "rule": "threshold", "ratio": ratio},
        "interpolated": {"kind": "ppv", "recall": rate, "ratio": ratio},
        "official": {"kind": "ppv", "recall": rate, "rule": "official", "ratio": ratio},
        "auprc": {"kind": "auprc", "ratio": ratio},
    }
    weights = np.where(labels, 1, ratio * positives / negatives if ratio else 1)
    official, _, auprc = reference.three_metrics(labels, scores, rate, weights)
    parted = reference.negatives_above_ties(labels, scores)
    interpolated = reference.three_metrics(labels, parted, rate, weights)[0]
    at_threshold = reference.threshold_rule(labels, scores, rate, ratio)[0]
    result = rarescore.score(labels, scores, iterations=1, metrics=metrics, estimate="full-set")
    assert_holds(
        result.to_metrics(),
        dict(zip(metrics, [at_threshold, interpolated, official, auprc], strict=True)),
    )


@given(st.integers(2, 5), LEVELS, SEEDS)
def test_balanced_accuracy_gives_a_tie_to_the_first_listed(classes, levels, seed):
    rng, names = np.random.RandomState(seed), np.array(list("edcba")[:classes])
    truth = rng.permutation(np.r_[np.arange(classes), rng.randint(classes, size=40)])
    scores = np.floor((rng.rand(len(truth), classes) + np.eye(classes)[truth] / 3) * levels)
    metrics = {"Balanced": {"kind": "balanced_accuracy"}, "AUROC": {"kind": "auroc"}}
    keys = {"targets": names.tolist(), "score": {"Balanced": 0.25, "AUROC": 0.75}}
    result = rarescore.score(
        names[truth], scores, iterations=2, metrics=metrics, estimate="full-set", settings=keys
    )
    each = {
        f"targets.{name}.AUROC": roc_auc_score(truth == n, scores[:, n])
        for n, name in enumerate(names)
    }
    balanced, auroc = (
        balanced_accuracy_score(truth, scores.argmax(axis=1)),
        np.mean(list(each.values())),
    )
    expected = {"Balanced": balanced, "AUROC": auroc, "Score": balanced / 4 + auroc * 3 / 4}
    assert_holds(result.to_metrics(), {**expected, **each})
    assert "Balanced" not in result.to_metrics()["targets"]["e"]
    assert result.estimates["Balanced"].chance == pytest.approx(1 / classes)


@pytest.mark.parametrize("constant", [0, 1])
def test_no_metric_but_pf1_pays_a_constant_more_than_chance(constant):
    labels, _ = simulate.scored_cases(400, 40)
    metrics = {**curve_metrics(0.95), "kappa": {"kind": "kappa"}, "pF1": {"kind": "pf1"}}
    metrics["ppv"] = {"kind": "ppv", "rule": "threshold"}
    result = rarescore.score(labels, np.full(440, constant), metrics=metrics, estimate="full-set")
    paid = [name for name, each in result.estimates.items() if each.value > each.chance + 1e-12]
    assert paid == ["pF1"] * constant


def test_chance_is_what_random_scores_earn():
    labels, scores = np.arange(200_000) % 5 == 0, np.random.RandomState(0).rand(200_000)
    metrics = {**curve_metrics(0.8), "pF1": {"kind": "pf1"}, "ppv": {"kind": "ppv", "ratio": 9}}
    result = rarescore.score(labels, scores, iterations=1, metrics=metrics, estimate="full-set")
    for each in result.estimates.values():
        assert each.value == pytest.approx(each.chance, abs=0.006)


def test_rates_are_compared_as_exact_counts():
    labels = np.r_[np.zeros(20), 1, 1]
    scores = np.r_[np.zeros(18), 2, 2, 3, 1]  # two false positives in 20 leave exactly 0.9
    metrics = {"S": {"kind": "sensitivity", "specificity": 0.9}}
    result = rarescore.score(labels, scores, metrics=metrics, estimate="full-set")
    assert (result.score, result.threshold, result.at_threshold.false_positives) == (1, 1, 2)


@pytest.mark.parametrize(
    ("kind", "value"), [("pf1", 1.5), ("pf1", -0.1), ("kappa", 0.5), ("kappa", 2)]
)
def test_values_that_a_metric_cannot_take_are_refused(kind, value):
    with pytest.raises(rarescore.SubmissionError, match=r"scores\[2\] is"):
        rarescore.score([0, 1, 1], [0, 1, value], metrics={"m": {"kind": kind}})
