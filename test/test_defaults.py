"""With no flag set, nothing wins without looking, and every entry point gives one number."""

import json
import tomllib
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

import rarescore
from support import reference, simulate
from support import screening_reference as slow
from support.commands import PUBLISHED, SHARED, assert_holds, published, run, shared
from support.simulate import write

SHARED_CASES = [
    {**case, "in": f"{folder}/{case['in']}"}
    for folder in ("defaults", "reading", "boxes")
    if (listed := SHARED / "inputs" / folder / "cases.json").exists()
    for case in json.loads(listed.read_text())
] or [{"in": "defaults", "run": ""}]


@pytest.mark.parametrize("case", SHARED_CASES, ids=lambda case: f"{case['in']}: {case['run']}")
def test_the_shared_cases(case, tmp_path, monkeypatch):
    """A case has the right `values`, or words of its refusal, or both where either is right."""
    monkeypatch.chdir(shared(f"inputs/{case['in']}"))
    words = [tmp_path / "out" if word == "OUT" else word for word in case["run"].split()]
    outcome = run(*words, *["--json"] * bool(case.get("values")))
    if "refused" in case and (outcome.code or "values" not in case):
        assert outcome.code in ([3] if case["in"].startswith("defaults") else [1, 2, 3]), outcome
        outcome.refused(outcome.code, case["refused"])
        assert list(tmp_path.iterdir()) == []
        return
    assert outcome.code == 0, outcome.err
    for path, expected in case["values"].items():
        steps = [int(step) if step.isdecimal() else step for step in path.split(".")]
        found = reduce(lambda part, step: part[step], steps, outcome.json)
        assert found == pytest.approx(expected, abs=1e-6), path


def table_of(negatives, positives, **columns):
    labels, scores = simulate.scored_cases(negatives, positives)
    ids = [f"c{number:04}" for number in range(len(labels))]
    return pd.DataFrame({"id": ids, "label": labels, "score": scores, **columns})


@pytest.mark.parametrize(("negatives", "estimate"), [(1999, "weighted"), (2000, "draws")])
@pytest.mark.parametrize("flags", [[], ["--threshold", 0.3], ["--metric", "auprc"]])
def test_python_score_compare_and_a_packed_phase_agree(negatives, estimate, flags):
    table = table_of(negatives, 60).round(2)  # with ties
    table[["id", "label"]].to_csv("labels.csv", index=False)
    write(Path("input/predictions.csv"), table[["id", "score"]].to_csv(index=False))
    common = "--iterations", 50, *flags
    local = run("score", "input", "--labels", "labels.csv", *common, "--json").json
    assert flags or local["protocol"]["estimate"] == estimate

    arguments = {
        "--threshold": {"threshold": 0.3},
        "--metric": {"metrics": {"A": {"kind": "auprc"}}},
    }
    own = arguments[flags[0]] if flags else {}
    assert rarescore.score(table, iterations=50, **own).score == local["Score"]
    ranking = run("compare", "input/predictions.csv", "--labels", "labels.csv", *common, "--json")
    assert ranking.json["submissions"][0].items() >= local.items()

    assert run("pack", "labels.csv", *common, "--out", "phase").code == 0
    run("evaluate", "--input", "input", "--ground-truth", "phase/ground-truth", "--output", ".")
    metrics = json.loads(Path("metrics.json").read_text())
    del metrics["signature"]  # it has the labels' tag
    assert metrics.items() <= published(local).items()


def test_pack_writes_the_defaults_down():
    table_of(100, 20).drop(columns="score").to_csv("labels.csv", index=False)
    assert run("pack", "labels.csv", "--out", "phase").code == 0
    written = tomllib.loads(Path("phase/ground-truth/challenge.toml").read_text())
    defaults = {"format_version": 2, "estimate": "auto", "ppv_rule": "interpolated", "decimals": 4}
    assert written.items() >= defaults.items()


def test_a_set_too_small_for_draws_is_weighted_to_the_ratio():
    labels, scores = simulate.scored_cases(150, 50)
    result = rarescore.score(labels, scores, iterations=20)
    weights = np.where(labels, 1, 100 * 50 / 150)
    ppv, _, alarms = reference.threshold_rule(labels, scores, ratio=100)
    unweighted = reference.three_metrics(labels, scores)
    strata = np.flatnonzero(labels), np.flatnonzero(1 - labels)
    draws = list(slow.full_set_draws(strata, np.arange(200), 20))
    expected = {
        "Score": ppv,
        "AUROC": unweighted[1],
        "AUROC 95% CI Lower Bound": slow.curve_interval({"kind": "auroc"}, labels, scores, draws)[
            0
        ],
        "AUPRC": average_precision_score(labels, scores, sample_weight=weights),
        "PPV@90RECALL Full Dataset": unweighted[0],
        "AUPRC Full Dataset": unweighted[2],
        "operating_point.ppv": ppv,
        "operating_point.false_alarms_per_detection": alarms * 100 * 50 / 150,
    }
    assert_holds(result.to_dict(), expected)
    protocol = result.to_dict()["protocol"]
    assert (protocol["ppv_rule"], protocol["positives_drawn"]) == ("threshold", None)
    assert "weighted to 100:1" in str(result) and not result.warnings


@pytest.mark.parametrize(
    "asked",
    [
        {"estimate": "draws"},
        {"preset": "rare25"},
        {"ppv_rule": "official"},
        {"resample": "patient", "groups": range(200)},
        {"ratio": 7},
    ],
)
def test_a_setting_or_a_preset_asks_for_draws(asked):
    result = rarescore.score(*simulate.scored_cases(150, 50), iterations=5, **asked)
    assert result.to_dict()["protocol"]["estimate"] == "draws"


@pytest.mark.parametrize(
    ("settings", "estimate"),
    [("", "draws"), ('estimate = "auto"', "weighted"), ('metrics.A.kind = "auroc"', "full-set")],
)
def test_stack_labels_get_draws_unless_they_state_otherwise(settings, estimate):
    labels, scores = simulate.scored_cases(80, 16)
    stacks = simulate.stack_labels(labels)
    simulate.write_labels(Path("truth"), stacks)
    simulate.write_input(Path("input"), stacks, scores)
    write(Path("truth/challenge.toml"), f"iterations = 5\n{settings}")
    assert run("pack", "truth", "--out", "phase", "--allow", "order").code == 0
    for truth in "truth", "phase/ground-truth":
        signature = run("score", "input", "--labels", truth, "--json").json["signature"]
        assert f"|estimate:{estimate}|" in signature
        own = run("score", "input", "--labels", truth, "--metric", "auprc", "--json").json
        assert own["Score"] == pytest.approx(average_precision_score(labels, scores), abs=PUBLISHED)


@pytest.mark.usefixtures("svg_only")
def test_each_cohort_and_group_gets_the_estimate_that_its_size_allows():
    table = table_of(2500, 100, centre=np.where(np.arange(2600) < 2300, "large", "small"))
    table.to_csv("all.csv", index=False)
    write(Path("own.toml"), 'cohort_column = "centre"\niterations = 30')
    words = "score", "all.csv", "--settings", "own.toml", "--by", "centre"
    document = run(*words, "--json").json
    for group, estimate in zip(document["groups"], ["draws", "weighted"], strict=True):
        alone = rarescore.score(table[table.centre == group["name"]], iterations=30).score
        cohort = document["cohorts"][group["name"]]
        assert cohort["PPV@90RECALL"] == group["Score"] == alone
        assert cohort["estimate"] == group["protocol"]["estimate"] == estimate
    assert "estimate:draws+weighted" in document["signature"]
    text = " ".join(run(*words, "--report", "paper").out.split())
    assert text.count("the value on all cases, with the classes weighted to the ratio") == 2
    assert "were measured on all their cases" in Path("paper/index.html").read_text()
    drawn = run(*words, "--estimate", "draws", "--json").json["warnings"]
    assert any("biased upward in 1 group: 'small'" in warning for warning in drawn)


def test_a_weighted_ppv_that_rests_on_a_few_negatives_gets_a_warning():
    (warning,) = rarescore.score(*simulate.scored_cases(66, 71), iterations=5).warnings
    assert "A few negatives stand for many" in warning


def test_at_full_recall_a_perfect_model_has_a_ppv_of_one():
    labels = np.arange(2100) >= 2000
    assert rarescore.score(labels, np.arange(2100), recall=1, iterations=5).score == 1


@pytest.mark.parametrize("kind", ["auroc", "auprc", "partial_auroc"])
def test_a_reader_gets_no_verdict_under_a_metric_of_the_whole_curve(kind):
    labels, scores = simulate.scored_cases(300, 100)
    teams = {"model": scores, "noisy": scores + np.sin(np.arange(400)), "reader": scores.round()}
    metric = {"kind": kind} | ({"specificity": 0.8} if kind == "partial_auroc" else {})
    ranking = rarescore.compare(
        labels, teams, iterations=50, metrics={"M": metric}, reference="reader", margin=0.3
    )
    for pair in ranking.pairs:
        assert (pair.distinguishable is None) == ("reader" in (pair.a, pair.b))
    for each in ranking.non_inferiority:
        assert not each.non_inferior and "one operating point" in each.ranked.reason


def test_marks_without_scores_get_a_verdict_on_f1_alone():
    lesions = pd.DataFrame({"id": range(30), "x": np.arange(30.0), "y": 5, "diameter": 4})
    marks = lesions.drop(columns="diameter")
    teams = {"model": marks.assign(score=np.arange(30) / 30), "reader": marks[:9].assign(score=1)}
    (pair,) = rarescore.compare(lesions, teams, iterations=50, settings={"task": "lesions"}).pairs
    assert (pair.distinguishable, pair.others["AP"].distinguishable) == (None, None)
    assert pair.others["F1"].distinguishable
    assert "--threshold" in pair.reason
    settings = {"task": "lesions", "threshold": 0.1}
    (pair,) = rarescore.compare(lesions, teams, iterations=50, settings=settings).pairs
    assert (pair.a, pair.distinguishable) == ("model", True)
