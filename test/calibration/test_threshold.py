"""The threshold that `calibrate` prints, and what that threshold finds on new cases."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import confusion_matrix, recall_score

from support import simulate
from support.commands import ROOT, run

LABELS, SCORES = simulate.scored_cases(1000, 200)
LOGITS = logit(SCORES)
COLUMN = {"new logit": "logit", "new probability": "probability", "raw score": "score"}


def save(name, **columns):
    pd.DataFrame({"id": np.arange(1200), **columns}).to_csv(name, index=False)


def fit(scores, *words):
    save("validation.csv", label=LABELS, score=scores)
    return run("calibrate", "validation.csv", "--out", "fit.json", *words)


def apply(source, *words):
    return run("calibrate", source, "--apply", "fit.json", "--out", "new.csv", "--force", *words)


def written():
    return pd.read_csv("new.csv", converters={"logit": float, "probability": float})


def printed_thresholds(text):
    found = re.findall(r"^  (\S+) as a (.*)$", text, re.MULTILINE)
    return {COLUMN[scale]: float(number) for number, scale in found}


@pytest.mark.parametrize(
    ("scores", "method", "columns"),
    [
        (SCORES, "platt", {"logit", "probability", "score"}),
        (expit(LOGITS + 22), "platt", {"logit", "probability", "score"}),
        (expit(LOGITS - 40), "platt", {"logit", "probability", "score"}),
        (LOGITS + 80, "prior-shift", {"logit", "score"}),  # every probability rounds to 1
    ],
    ids=["plain", "near 1", "near 0", "saturated"],
)
def test_each_printed_threshold_gives_the_printed_counts(scores, method, columns):
    for text in fit(scores, "--method", method).out, apply("validation.csv").out:
        table, thresholds = written().assign(score=scores), printed_thresholds(text)
        assert set(thresholds) == columns
        for column, threshold in thresholds.items():
            alarms = table[column] >= threshold
            assert alarms[LABELS == 1].sum() == 180
            assert (
                f"finds 180 of 200 positives (recall 90.0%), with {alarms[LABELS == 0].sum()} false"
            ) in " ".join(text.split())


def test_new_cases_get_their_own_recall_and_not_the_fitted_one():
    threshold = fit(LOGITS, "--json").json["threshold_score"]
    shifted = LOGITS - 1
    alarms = shifted >= threshold
    (true_negatives, false_positives), (misses, found) = confusion_matrix(LABELS, alarms)
    expected = {
        "true_positives": found,
        "false_positives": false_positives,
        "false_negatives": misses,
        "true_negatives": true_negatives,
        "recall": recall_score(LABELS, alarms),
        "false_positive_rate": false_positives / 1000,
    }
    assert expected["recall"] < 0.8
    save("both.csv", label=LABELS, score=shifted)
    save("scores.csv", score=shifted)
    pd.read_csv("both.csv")[["id", "label"]][::-1].to_csv("labels.csv", index=False)
    for words in ["both.csv"], ["scores.csv", "--labels", "labels.csv"]:
        document = apply(*words, "--json").json
        assert document == {"cases": 1200, "flagged": alarms.sum(), "at_threshold": expected}
        text = " ".join(apply(*words).out.split())
        assert f"(recall {expected['recall']:.1%})" in text
        assert "90" not in re.findall(r"([\d.]+)%", text)

    with_labels = Path("new.csv").read_text()
    assert apply("scores.csv", "--json").json["at_threshold"] is None
    text = apply("scores.csv").out
    assert "unknown" in text
    assert "%" not in text
    assert Path("new.csv").read_text() == with_labels  # no label reaches the file to be submitted


def test_ignored_cases_are_written_but_not_counted():
    threshold = fit(LOGITS, "--json").json["threshold_score"]
    grades = np.where(np.arange(1200) % 4, np.where(LABELS, "ill", "well"), "blurred")
    save("labels.csv", grade=grades)
    save("scores.csv", score=LOGITS)
    words = "--label-column", "grade", "--positive", "ill", "--ignore", "blurred", "--json"
    document = apply("scores.csv", "--labels", "labels.csv", *words).json
    assert document["cases"] == len(written()) == 1200
    assert document["at_threshold"]["recall"] == np.mean(LOGITS[grades == "ill"] >= threshold)
    assert document["at_threshold"]["true_negatives"] == np.sum(
        LOGITS[grades == "well"] < threshold
    )


def test_jobs_get_the_counts_that_score_gives():
    words = ROOT / "test/input", "--labels", ROOT / "ground-truth", "--json"
    assert run("calibrate", *words, "--out", "fit.json").code == 0
    assert apply(*words).json["at_threshold"] == run("score", *words).json["at_threshold"]


def test_placeholder_labels_give_no_recall_but_wrong_label_files_are_refused():
    fit(LOGITS)
    save("sample.csv", label=0, score=LOGITS)
    outcome = apply("sample.csv", "--json")
    assert outcome.json["at_threshold"] is None
    assert "gives no recall" in outcome.err

    Path("new.csv").unlink()
    save("scores.csv", score=LOGITS)
    save("labels.csv", label=np.zeros(1200, int))
    apply("scores.csv", "--labels", "labels.csv").refused(3, "labels.csv")
    assert not Path("new.csv").exists()
