import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn import metrics

from rarescore.calibration import regression
from support import simulate
from support.commands import ROOT, run
from support.simulate import write

pytestmark = pytest.mark.filterwarnings("error::FutureWarning")
LABELS, SCORES = simulate.scored_cases(3000, 600)
WEIGHTS = np.where(LABELS, 1, 100 * 600 / 3000)


def save(scores, labels=LABELS, name="oof.csv"):
    ids = [f"{number:04}" for number in range(len(labels))]
    pd.DataFrame({"id": ids, "label": labels, "score": scores}).to_csv(name, index=False)
    return name


def fit(*words):
    return run("calibrate", "oof.csv", "--out", "fit.json", "--force", "--json", *words)


def apply(source="oof.csv", out="new.csv", file="fit.json"):
    return run("calibrate", source, "--apply", file, "--out", out, "--force")


@given(st.integers(0, 2**31))
def test_measures_against_scikit_learn_and_a_loop(seed):
    rng = np.random.RandomState(seed)
    positive, said = np.arange(40) < rng.randint(1, 39), rng.randint(1, 20, 40) / 20
    weights = np.where(positive, 1, 7 * positive.sum() / (~positive).sum())
    assert regression.brier(positive, said, 7) == pytest.approx(
        metrics.brier_score_loss(positive, said, sample_weight=weights)
    )
    assert regression.log_loss(positive, said, 7) == pytest.approx(
        metrics.log_loss(positive, said, sample_weight=weights)
    )
    worth = [
        np.average((said >= t) * np.where(positive, 1, -t / (1 - t)), weights=weights)
        for t in (0.1, 0.5)
    ]
    assert regression.net_benefit(positive, said, 7, np.array([0.1, 0.5])) == pytest.approx(worth)
    bins = regression.reliability(positive, said, 7)
    assert bins.observed[-1] == pytest.approx(np.average(positive, weights=weights * (said >= 0.7)))
    assert bins.share @ bins.observed == pytest.approx(1 / 8)


@pytest.mark.parametrize("method", ["platt", "temperature"])
@pytest.mark.parametrize("scores", [SCORES, logit(SCORES)], ids=["probabilities", "logits"])
def test_the_fit_minimises_the_weighted_log_loss(method, scores):
    def loss(values):
        z = values[0] * logit(SCORES) + values[1] * (method == "platt")
        return np.average(np.logaddexp(0, np.where(LABELS, -z, z)), weights=WEIGHTS)

    save(scores)
    found = fit("--method", method).json
    best = minimize(loss, [1, 0], tol=1e-12).x
    assert [found["slope"], found["intercept"]] == pytest.approx(best, abs=1e-4)


def test_prior_shift_is_bayes_rule():
    save(SCORES)
    assert fit("--method", "prior-shift").json["intercept"] == pytest.approx(np.log(5 / 100))
    assert fit("--method", "prior-shift", "--source-prevalence", 0.5).json[
        "intercept"
    ] == pytest.approx(np.log(0.01))
    fit("--source-prevalence", 0.5).refused(2, "prior-shift")


def test_applying_keeps_ids_order_score_and_recall_with_exact_0_and_1():
    scores = np.where(SCORES < 0.01, 0, np.where(SCORES > 0.9, 1, SCORES))
    save(scores)
    fitted = fit().json
    assert "exactly 1" in apply().out
    # Older pandas reads the last digit of a float wrongly, and one case lies on the threshold.
    table = pd.read_csv("new.csv", converters={"id": str, "probability": float})
    assert list(table.id[:2]) == ["0000", "0001"]
    assert (table.logit.rank() == pd.Series(scores).rank()).all()
    assert np.allclose(expit(table.logit), table.probability)
    assert (table.probability[LABELS == 1] >= fitted["threshold"]).mean() == 0.9
    before, after = (run("score", name, "--json").json for name in ("oof.csv", "new.csv"))
    assert before["Score"] == after["Score"]

    write(Path("far.json"), [0, 1e-300, 0.5, 1 - 1e-15, 1])
    assert apply("far.json", "new.json").code == 0
    assert (np.diff([row["logit"] for row in json.loads(Path("new.json").read_text())]) > 0).all()


def test_jobs_keep_their_score():
    truth = ["--labels", ROOT / "ground-truth"]
    assert run("calibrate", ROOT / "test/input", *truth, "--out", "fit.json").code == 0
    assert apply(ROOT / "test/input").code == 0
    before, after = (
        run("score", p, *truth, "--json").json for p in (ROOT / "test/input", "new.csv")
    )
    assert before["AUPRC"] == after["AUPRC"]


def test_separated_classes_get_a_finite_slope():
    save([0.1, 0.2, 0.8, 0.9], [0, 0, 1, 1])
    outcome = fit()
    assert 0 < outcome.json["slope"] < 5
    # The classes mirror each other, so a score of 0.5 tells nothing: its odds are the prevalence's.
    assert outcome.json["intercept"] == pytest.approx(-np.log(100), abs=0.01)
    assert "smoothed" in outcome.err


@pytest.mark.parametrize("method", ["platt", "temperature", "prior-shift"])
@pytest.mark.parametrize(("scores", "word"), [(1 - SCORES, "reverse"), (0 * SCORES, "constant")])
def test_a_useless_fit_is_refused(method, scores, word):
    save(scores)
    fit("--method", method).refused(1, word)
    assert not Path("fit.json").exists()


def test_format_version_1_opens_and_others_are_refused():
    stored = ROOT / "test/stored/calibration-1.json"
    assert apply(write(Path("p.json"), [0.5]), file=stored).code == 0
    assert pd.read_csv("new.csv").logit[0] == -2
    apply(write(Path("logits.json"), [-3, 4]), file=stored).refused(1, "made on probabilities")
    for change, word in (({"format_version": 2}, "newer release"), ({"slope": -1}, "slope")):
        apply(
            "p.json", file=write(Path("f.json"), json.loads(stored.read_text()) | change)
        ).refused(3, word)
