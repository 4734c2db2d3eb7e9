"""A threshold or a calibration meets scores on its own scale alone."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import rarescore
from rarescore.inputs.scales import on_thresholds
from support.commands import run
from support.simulate import write

Y = np.arange(200) % 2
LOGITS = np.random.RandomState(0).normal(2 * Y - 1)
SCORES = {"probability": expit(LOGITS), "logit": LOGITS}
QUICK = "--iterations", 2, "--json"


def save(name, **columns):
    table = pd.DataFrame({"id": range(len(Y)), "label": Y, **columns})
    return write(Path(name), table.to_csv(index=False))


def validated(scale):
    """The saved result, with a threshold that could be on either scale."""
    metric = "--metric", "specificity:sensitivity=0.7"
    document = run("score", save("own.csv", score=SCORES[scale]), *metric, *QUICK).json
    assert 0 < document["threshold"] < 1
    return write(Path("saved.json"), document)


@pytest.mark.parametrize(("own", "other"), [("probability", "logit"), ("logit", "probability")])
def test_a_saved_threshold_or_calibration_refuses_the_other_scale(own, other):
    saved, wrong = ("--threshold-from", validated(own)), save("other.csv", score=SCORES[other])
    right = save("right.csv", **{own: SCORES[own]})
    assert run("score", right, *saved, *QUICK).json["Sensitivity"] == 0.7
    run("score", wrong, *saved).refused(1, "the threshold is for", "--threshold")
    assert "the threshold is for" in run("compare", right, wrong, *saved).out
    assert run("check", wrong, *saved).code == 1
    with pytest.raises(rarescore.RarescoreError, match="the threshold is for"):
        rarescore.score(Y, SCORES[other], threshold=0.5, settings={"threshold_scale": own})

    assert run("calibrate", right, "--out", "fit.json").code == 0
    apply = "--apply", "fit.json", "--out", "new.csv"
    run("calibrate", wrong, *apply).refused(1, "the fit was made on")
    assert not Path("new.csv").exists()
    assert run("calibrate", right, *apply).code == 0


@pytest.mark.parametrize("is_typed", [False, True])
def test_a_packed_threshold_keeps_its_scale(is_typed):
    flags = ("--threshold", 0.5) if is_typed else ("--threshold-from", validated("probability"))
    flags += "--keep-ids", "--allow", "order"
    assert run("pack", save("labels.csv"), *flags, "--out", "phase").code == 0
    for scale, code in ("probability", 0), ("logit", 1):
        save("in/a.csv", score=SCORES[scale])
        assert run("check", "in", "--cases", "phase/cases.json").code == code
        words = "--input", "in", "--ground-truth", "phase/ground-truth", "--output", "."
        assert run("evaluate", *words).code == code


def test_an_earlier_result_has_no_scale_but_what_its_threshold_shows():
    document = json.loads(validated("logit").read_text())
    del document["threshold_scale"]
    saved = "--threshold-from", write(Path("saved.json"), document)
    run("score", "own.csv", *saved).refused(1, "--threshold-scale logit")
    settled = run("score", "own.csv", *saved, "--threshold-scale", "logit", *QUICK)
    assert settled.json["Sensitivity"] == 0.7
    assert run("score", save("a.csv", score=SCORES["probability"]), *saved, *QUICK).code == 0
    write(Path("saved.json"), document | {"threshold": -0.3})
    run("score", save("a.csv", score=SCORES["probability"]), *saved).refused(1, "is for logits")


@pytest.mark.parametrize("threshold", [0.2, 0.5, 0.6])
@pytest.mark.parametrize(
    "columns",
    [
        {"logit": LOGITS},
        {"LogitScore": LOGITS},
        {"log_odds": LOGITS},
        {"logits_0": -LOGITS / 2, "logits_1": LOGITS / 2},
    ],
)
def test_a_probability_is_not_applied_to_a_column_of_logits(columns, threshold):
    table = save("a.csv", **columns)
    run("score", table, "--metric", f"sensitivity:threshold={threshold}").refused(1, "logits")
    said = run("score", table, "--threshold", threshold).refused(1, "logits")
    advised = re.search(r"with (--threshold=\S+ --threshold-scale logit)", said)[1].split()
    for flags, scale in (
        (advised, "probability"),
        (["--threshold", threshold, *advised[1:]], "logit"),
    ):
        expected = np.mean(SCORES[scale][Y == 1] >= threshold)
        assert run("score", table, *flags, *QUICK).json["Sensitivity"] == pytest.approx(expected)


def test_a_series_has_a_name_too():
    with pytest.raises(rarescore.RarescoreError, match="the scores are logits"):
        rarescore.score(Y, pd.Series(LOGITS, name="logit"), threshold=0.5)


def test_the_container_takes_numbered_classes_from_its_settings_alone():
    pd.DataFrame({"id": range(len(Y)), "label": 2 + 2 * Y}).to_csv("labels.csv", index=False)
    write(Path("truth/labels.csv"), Path("labels.csv").read_text())

    def evaluate(negative, more=""):
        write(Path("truth/challenge.toml"), f'positive = "4"\nthreshold = 0.5\n{more}')
        table = pd.DataFrame({"id": range(len(Y)), "prediction": np.where(Y, 4, negative)})
        write(Path("in/a.csv"), table.to_csv(index=False))
        return run("evaluate", "--input", "in", "--ground-truth", "truth", "--output", ".")

    assert evaluate(3).refused(1, "true and false") == evaluate(2).refused(1)
    assert "Score 1.0," in evaluate(2, 'negatives = ["2"]').out
    flags = "--positive", 4, "--threshold", 0.5, "--threshold-scale", "probability"
    assert run("score", "in", "--labels", "labels.csv", *flags, *QUICK).json["Score"] == 1


def test_the_scale_of_a_few_new_scores_is_their_names_or_the_flags():
    assert run("calibrate", save("a.csv", score=LOGITS), "--out", "fit.json").code == 0
    apply = "--apply", "fit.json", "--out", "new.csv", "--force"
    assert run("calibrate", write(Path("b.csv"), "id,score\na,0.4\n"), *apply).code == 0
    named = write(Path("b.csv"), "id,probability\na,0.4\n")
    run("calibrate", named, *apply).refused(1, "--scale logit")
    assert run("calibrate", named, *apply, "--scale", "logit").code == 0


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("threshold", [0.1, 0.3, 0.7, 0.9])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_short_floats_decide_as_their_decimals_do(dtype, threshold, strict):
    scores = SCORES["probability"].round(1)
    metrics = {"S": {"kind": "specificity", "threshold": threshold, "strict": strict}}
    alarms = scores > threshold if strict else scores >= threshold
    single = scores.astype(dtype)
    table, through_json = pd.DataFrame({"label": Y, "score": single}), pd.Series(single).to_json()
    for given in (Y, single), (Y, [*json.loads(through_json).values()]), (table,):
        found = rarescore.score(*given, metrics=metrics, iterations=2).at_threshold
        assert found.true_positives + found.false_positives == alarms.sum()


def test_no_other_score_is_moved_onto_a_threshold():
    ratings, near = np.array([2.0, 3.0, 4.0]), np.array([float(np.float32(0.7)), 0.69999999])
    assert on_thresholds(ratings, [3.0000001, 1e300]).tolist() == ratings.tolist()
    assert on_thresholds(np.array([4128, 15 / 32]), [4130, 0.4688]).tolist() == [4128, 15 / 32]
    assert on_thresholds(near, [0.7]).tolist() == near.tolist()


def test_files_on_two_scales_are_not_pooled():
    for scale, rows in ("logit", slice(100)), ("probability", slice(100, None)):
        table = pd.DataFrame({"id": range(len(Y)), "label": Y, scale: SCORES[scale]})
        write(Path(f"folds/{scale}.csv"), table[rows].to_csv(index=False))
    run("score", "folds").refused(1, "logit.csv holds logits", "one scale")


def test_calibrated_scores_take_a_threshold_on_either_scale():
    assert run("calibrate", save("a.csv", score=LOGITS), "--out", "fit.json").code == 0
    assert run("calibrate", "a.csv", "--apply", "fit.json", "--out", "new.csv").code == 0
    fit = json.loads(Path("fit.json").read_text())
    words = "score", "new.csv", "--threshold", fit["threshold"], "--threshold-scale", "probability"
    run(*words).refused(1, "--score-column")
    assert run(*words, "--score-column", "probability", *QUICK).json["Sensitivity"] == 0.9
    by_logit = run("score", "new.csv", "--threshold", fit["threshold_logit"], *QUICK)
    assert by_logit.json["Sensitivity"] == 0.9
