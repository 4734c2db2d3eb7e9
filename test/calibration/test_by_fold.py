"""`calibrate --by`, its parts, and the guide."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from rarescore.calibration.regression import cross_fit, fit_small_set, stratified_parts
from support import simulate
from support.commands import run
from support.entry_guides import assert_example

LABELS, SCORES = simulate.scored_cases(1000, 200)
POSITIVE, LOGITS, PATIENT = LABELS == 1, logit(SCORES), np.arange(1200) // 3


def by_scikit_learn(positive, logits, ratio):
    """Each case comes twice, as a negative and as a positive, weighted by its smoothed target."""
    n, m = positive.sum(), (~positive).sum()
    target = np.where(positive, (n + 1) / (n + 2), 1 / (m + 2))
    weights = np.r_[ratio * (1 - target) / (1 - target).sum(), target / target.sum()]
    model = LogisticRegression(C=1e12, tol=1e-12, max_iter=10_000)
    model.fit(np.tile(logits, 2)[:, None], np.repeat([0, 1], n + m), sample_weight=weights)
    return model.coef_.item(), model.intercept_.item()


def test_each_part_gets_the_fit_of_the_other_patients():
    found = cross_fit(POSITIVE, LOGITS, PATIENT, 100)
    part = stratified_parts(POSITIVE, PATIENT, 5, 0)
    for scored in (part == number for number in range(5)):
        assert not set(PATIENT[scored]) & set(PATIENT[~scored])
        slope, intercept = by_scikit_learn(POSITIVE[~scored], LOGITS[~scored], 100)
        np.testing.assert_allclose(found[scored], slope * LOGITS[scored] + intercept, atol=1e-4)


def test_a_model_worse_than_chance_keeps_its_order_and_says_the_prevalence():
    slope, intercept = fit_small_set(POSITIVE, -LOGITS, 100)
    assert slope > 0
    np.testing.assert_allclose(slope * -LOGITS + intercept, -np.log(100), atol=0.05)


@given(st.integers(0, 2**31), st.integers(2, 6))
def test_a_class_reaches_as_many_parts_as_it_has_groups(seed, parts):
    rng = np.random.RandomState(seed)
    groups = np.r_[0, 11, rng.randint(0, 12, 40)]
    positive = groups < rng.randint(1, 11)
    part = stratified_parts(positive, groups, parts, seed)
    assert len(set(zip(groups, part, strict=True))) == len(set(groups))
    for side in (positive, ~positive):
        assert len(set(part[side])) == min(parts, len(set(groups[side])))


def save(**changes):
    fold = PATIENT % 4
    columns = {"id": np.arange(1200), "label": LABELS, "patient_id": PATIENT, "fold": fold}
    columns["score"] = LOGITS * (1 + fold) + 9 * fold
    pd.DataFrame(columns | changes).to_csv("oof.csv", index=False)


def by_fold(*words, source="oof.csv"):
    return run("calibrate", source, "--by", "fold", "--out", "new.csv", "--force", *words)


def test_folds_on_different_scales_are_brought_together():
    save()
    fits = by_fold("--json").json["fits"]
    rows = PATIENT % 4 == 1
    expected = by_scikit_learn(POSITIVE[rows], 2 * LOGITS[rows] + 9, 100)
    assert (fits["1"]["slope"], fits["1"]["intercept"]) == pytest.approx(expected, abs=1e-4)
    before, after = (run("score", name, "--json").json for name in ("oof.csv", "new.csv"))
    assert before["AUROC"] < 0.8
    assert after["AUROC"] == pytest.approx(roc_auc_score(LABELS, SCORES), abs=0.015)

    table, together = pd.read_csv("oof.csv"), pd.read_csv("new.csv")
    table[["id", "label", "patient_id"]].to_csv("labels.csv", index=False)
    table[["id", "fold", "score"]][::-1].to_csv("scores.csv", index=False)
    assert by_fold("--labels", "labels.csv", source="scores.csv").code == 0
    pd.testing.assert_frame_equal(pd.read_csv("new.csv"), together)


def test_two_spellings_of_a_fold_are_one_fold():
    names = np.array([f"fold{number}" for number in PATIENT % 4])
    save(fold=names)
    expected = by_fold("--json").json
    save(fold=np.where(np.arange(1200) < 900, names, np.char.capitalize(names)))
    assert by_fold("--json").json == expected


def test_what_cannot_be_fitted_is_refused():
    save(label=LABELS * (PATIENT % 4 > 0))
    by_fold().refused(3, "fold '0'", "too few")
    save(score=-LOGITS)
    by_fold().refused(1, "reverse")
    by_fold("--by", "split").refused(2, "'split'", "'fold'")
    by_fold("--method", "temperature").refused(2, "--method")
    assert not Path("new.csv").exists()


def test_excluded_cases_do_not_count_as_negatives():
    save(gone=(np.arange(1200) >= 900).astype(int))
    table = pd.read_csv("oof.csv").assign(score=LOGITS)
    Path("truth").mkdir()
    table[["id", "label", "gone"]].to_csv("truth/labels.csv", index=False)
    Path("truth/challenge.toml").write_text("excluded_column = 'gone'")
    table[["id", "score"]].to_csv("all.csv", index=False)
    table[["id", "label", "score"]][:900].to_csv("kept.csv", index=False)
    found = run("calibrate", "all.csv", "--labels", "truth", "--out", "a.json", "--json").json
    assert found == run("calibrate", "kept.csv", "--out", "b.json", "--json").json


def test_presets_and_settings_apply_unless_they_ask_for_more_than_one_fit():
    table = pd.DataFrame({"isic_id": np.arange(1200), "target": LABELS, "score": LOGITS})
    table.assign(lesion=np.arange(1200), other=1 - LABELS).to_csv("isic.csv", index=False)
    words = "calibrate", "isic.csv", "--out", "fit.json", "--force", "--json"
    assert run(*words, "--preset", "isic2024", "--ratio", 50).json["ratio"] == 50
    Path("own.toml").write_text("aggregate = { by = 'lesion' }")
    run(*words, "--settings", "own.toml").refused(2, "aggregate")
    table.assign(score=LABELS).to_csv("isic.csv", index=False)
    Path("own.toml").write_text(
        "estimate = 'full-set'\nmetrics.K = { kind = 'kappa', grades = [0, 1] }"
    )
    run(*words, "--settings", "own.toml").refused(2, "grades")


def test_the_guides_example():
    assert_example("docs/guides/calibration.md")


@pytest.mark.parametrize("seed", range(10))
def test_groups_are_dealt_as_exact_fractions_deal_them(seed):
    """Small groups tie often, and a rounded share would break those ties by its last bit."""
    random = np.random.RandomState(seed)
    positive, groups = random.rand(210) < 0.3, np.arange(210) // 3
    shares = [
        [Fraction(int(side[groups == n].sum()), int(side.sum())) for side in (positive, ~positive)]
        for n in range(70)
    ]
    held, expected = np.zeros((5, 2), dtype=object), np.zeros(70, dtype=int)
    for n in sorted(np.random.RandomState(seed).permutation(70), key=lambda n: -max(shares[n])):
        expected[n] = min(range(5), key=lambda k: (sum(held[k] * shares[n]), sum(held[k])))
        held[expected[n]] += shares[n]
    np.testing.assert_equal(stratified_parts(positive, groups, 5, seed), expected[groups])
