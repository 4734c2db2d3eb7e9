"""A metric is one entry. All data is simulated."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import rarescore
from rarescore.metrics.kinds import KINDS
from rarescore.metrics.metric import Kind
from support import simulate
from support.commands import run
from support.reference import official_draws
from support.simulate import write


def missed(cases, *, threshold: float):
    """A threshold metric: the share of the positives that score under it."""
    under = (cases.positive & (cases.scores < threshold)).astype(float)
    return lambda weights: weights @ under / (weights @ cases.positive.astype(float))


def absolute_error(cases):
    """A loss."""
    errors = np.abs(cases.scores - cases.positive)
    return lambda weights: weights @ errors / weights.sum(axis=1)


def matthews(cases, *, threshold: float):
    """A function of the confusion matrix."""
    cells = np.eye(4)[2 * cases.positive + (cases.scores >= threshold)]

    def statistic(weights):
        tn, fp, fn, tp = (weights @ cells).T
        scale = np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
        return (tp * tn - fp * fn) / np.maximum(scale, 1)

    return statistic


NEW_METRICS = {
    "missed:threshold=0.3": (
        Kind("missed", missed, lambda threshold: "Missed share", higher_is_better=False),
        lambda labels, scores: 1 - metrics.recall_score(labels, scores >= 0.3),
    ),
    "error": (
        Kind(
            "error", absolute_error, lambda: "Error", higher_is_better=False, values="probabilities"
        ),
        metrics.mean_absolute_error,
    ),
    "mcc:threshold=0.3": (
        Kind("mcc", matthews, lambda threshold: "Matthews correlation"),
        lambda labels, scores: metrics.matthews_corrcoef(labels, scores >= 0.3),
    ),
}


@pytest.fixture(params=NEW_METRICS)
def new_metric(request):
    """The metric's name and reference, while its one entry is in `KINDS`."""
    kind, reference = NEW_METRICS[request.param]
    KINDS.append(kind)
    yield request.param, kind, reference
    KINDS.remove(kind)


@pytest.mark.usefixtures("svg_only")
def test_a_new_metric_passes_every_command(here, new_metric):
    name, kind, reference = new_metric
    simulate.write_teams(here, {"poor": 0.6, "good": 0.97}, 300, 100)
    labels = (pd.read_csv("labels.csv").label == "neo").astype(int)
    poor, good = (reference(labels, pd.read_csv(f"teams/{t}.csv").score) for t in ("poor", "good"))
    flags = ["--metric", name, "--estimate", "full-set", "--iterations", 100]

    scored = run("score", "teams/good.csv", "--labels", "labels.csv", "--json", *flags).json
    key = name.replace(".", "_")
    assert scored[f"{key} 95% CI Lower Bound"] < scored[key] < scored[f"{key} 95% CI Upper Bound"]
    assert scored["Score"] == pytest.approx(good, abs=1e-12)

    compared = ["compare", "teams", "--labels", "labels.csv", "--json", "--report", "paper"]
    ranking = run(*compared, *flags).json
    assert [row["name"] for row in ranking["submissions"]] == ["good", "poor"]
    assert ranking["pairs"][0]["difference"] == pytest.approx(good - poor, abs=1e-12)
    assert ranking["pairs"][0]["distinguishable"]
    assert key in Path("paper/index.html").read_text()

    allow = [f"--allow={finding}" for finding in ("order", "names", "constant")]
    assert run("pack", "labels.csv", "--out", "phase", "--keep-ids", *allow, *flags).code == 0
    order = json.loads(Path("phase/leaderboard.json").read_text())["score_default_sort"]
    assert order == ("desc" if kind.higher_is_better else "asc")
    assert run("check", "teams/good.csv", "--cases", "phase/cases.json").code == 0
    audit = run("audit", "phase", "--json").json
    constant = audit["baselines"]["constant"]["Score"]
    assert constant == pytest.approx(reference(labels, np.ones(len(labels))), abs=1e-4)
    assert run("split", "phase", "--phase", "a=0.5", "--phase", "b=0.5", "--out", "parts").code == 0

    write(Path("gone.csv"), "id\n" + pd.read_csv("labels.csv").iloc[0, 0])
    assert run("amend", "phase", "--exclude", "gone.csv", "--out", "amended").code == 0
    write(Path("input/predictions.csv"), Path("teams/good.csv").read_text())
    run("evaluate", "--input", "input", "--ground-truth", "amended/ground-truth", "--output", ".")
    amended = reference(labels[1:], pd.read_csv("teams/good.csv").score[1:])
    assert json.loads(Path("metrics.json").read_text())["Score"] == round(amended, 4)


def test_a_new_metric_is_measured_on_rare25s_draws(new_metric):
    name, kind, reference = new_metric
    labels, scores = simulate.scored_cases(400, 40)
    definition = {"kind": kind.name} | ({"threshold": 0.3} if ":" in name else {})
    result = rarescore.score(
        labels, scores, iterations=15, ratio=10, estimate="draws", metrics={"M": definition}
    )
    expected = [reference(labels[rows], scores[rows]) for rows in official_draws(labels, 15, 0, 10)]
    assert result.draws["M"] == pytest.approx(expected, abs=1e-12)
