"""The report on a fixed threshold, on decisions and on grades, with simulated tables."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import confusion_matrix

from support.reports import write_report
from support.simulate import write

RNG = np.random.RandomState(0)
LABELS = (RNG.rand(200) < 0.3).astype(int)
SCORES = (1 / (1 + np.exp(1 - 2 * LABELS - RNG.normal(size=200)))).round(3)
DECISIONS = np.where(RNG.rand(200) < 0.9, LABELS, 1 - LABELS)


def table(path, **columns):
    return write(path, pd.DataFrame({"id": range(200), **columns}).to_csv(index=False))


def counts_of(alarms):
    """Found, missed, false alarms and true negatives."""
    return confusion_matrix(LABELS, alarms).ravel()[[3, 2, 1, 0]].tolist()


def test_a_model_at_a_fixed_threshold_beside_a_reader(here):
    table(here / "teams/model.csv", label=LABELS, score=SCORES)
    table(here / "teams/reader.csv", label=LABELS, score=DECISIONS)
    words = "--threshold", 0.4, "--prevalence", 0.01, "--iterations", 50
    report = write_report("r", "compare", "teams", *words)
    rows = {name: cells for name, *cells in (row.values() for row in report.table("thresholds"))}
    assert rows == {
        "model": [0.4, *counts_of(SCORES >= 0.4)],
        "reader": [None, *counts_of(DECISIONS)],
    }
    for row, own in zip(report.table("operating-points"), report.submissions, strict=True):
        assert [row["recall"], row["PPV"]] == approx([own["Sensitivity"], own["PPV"]])
    for words in ("assumed prevalence of 1%", "fixed beforehand", "own yes-or-no decision"):
        assert words in report.text


def test_decisions_have_no_threshold_and_no_calibration(here):
    path = table(here / "reader.csv", label=LABELS, score=DECISIONS)
    text = write_report("r", "score", path, "--metric", "f1", "--iterations", 50).text
    assert f"With its own decisions, it finds {counts_of(DECISIONS)[0]} of" in text
    assert "Calibration" not in text and "a threshold of" not in text


def test_grades_have_their_confusion_table_and_no_curve(here):
    rng = np.random.RandomState(1)
    true = rng.randint(4, size=200)
    predicted = np.clip(true + rng.randint(-1, 2, size=200), 0, 3)
    kappa = '{ kind = "kappa", grades = [0, 1, 2, 3, 4], weights = "quadratic" }'
    write(here / "own.toml", f'estimate = "full-set"\niterations = 50\nmetrics.Kappa = {kappa}\n')
    path = table(here / "grades.csv", label=true, score=predicted)
    report = write_report("r", "score", path, "--settings", "own.toml", "--images", ".")
    assert "a report on grades shows no pictures" in report.notes
    shown = [list(row.values())[2:] for row in report.table("grades")]
    assert shown == confusion_matrix(true, predicted, labels=range(5)).tolist()
    assert not report.figures and "scored on 200 cases." in report.text
    assert "threshold" not in report.text.partition("Signature")[0]


def test_weighted_targets_and_a_metric_with_its_own(here):
    table(here / "labels.csv", Any=LABELS, Left=DECISIONS)
    path = table(here / "model.csv", Any=SCORES, Left=SCORES)
    write(
        here / "own.toml",
        'estimate = "full-set"\niterations = 50\ntargets = { Any = 3, Left = 1 }\n[metrics]\n'
        'F1 = { kind = "f1", threshold = 0.5 }\nB = { kind = "brier", targets = ["Any"] }\n',
    )
    report = write_report("r", "score", path, "--labels", "labels.csv", "--settings", "own.toml")
    first = list(report.table("thresholds")[0].values())
    assert first == [
        "model",
        "Any",
        0.5,
        *counts_of(SCORES >= 0.5),
        np.mean(SCORES[LABELS == 1] >= 0.5),
    ]
    assert "the weights 3 for Any and 1 for Left" in report.text
    assert "B is measured on Any." in report.text


AT_SPECIFICITY = 'D = { kind = "sensitivity", specificity = 0.95 }'
FOUND_AT_SPECIFICITY = (np.sort(SCORES[LABELS == 0])[-1 - (LABELS == 0).sum() // 20] < SCORES) & (
    LABELS == 1
)


@pytest.mark.parametrize(
    ("score", "metric", "alarms"),
    [
        ("{ A = 1, D = 1 }", AT_SPECIFICITY, SCORES[FOUND_AT_SPECIFICITY].min() <= SCORES),
        ('"D"', AT_SPECIFICITY, SCORES[FOUND_AT_SPECIFICITY].min() <= SCORES),
        ("{ A = 1, D = 1 }", 'D = { kind = "f1", score_column = "call" }', DECISIONS),
        ('"A"', AT_SPECIFICITY, SCORES >= 0.3),
    ],
)
def test_the_counts_follow_the_decision_that_the_score_uses(score, metric, alarms, here):
    others = 'A = { kind = "auroc" }\nF1 = { kind = "f1", threshold = 0.3 }'
    keys = f'estimate = "full-set"\niterations = 20\nscore = {score}'
    write(here / "own.toml", f"{keys}\n[metrics]\n{others}\n{metric}\n")
    path = table(here / "model.csv", label=LABELS, score=SCORES, call=DECISIONS)
    report = write_report("r", "score", path, "--settings", "own.toml")
    assert list(report.table("thresholds")[0].values())[2:] == counts_of(alarms)
    assert report.document["at_threshold"]["true_positives"] == counts_of(alarms)[0]
