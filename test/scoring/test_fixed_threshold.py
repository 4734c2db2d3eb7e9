"""A threshold that is fixed beforehand, through the commands. All data is simulated."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from support.commands import run
from support.simulate import write

SIX = ["Balanced accuracy", "Sensitivity", "Specificity", "PPV", "NPV", "AUROC"]


def study(name, seed, shift=0.0):
    random = np.random.RandomState(seed)
    table = pd.DataFrame({"id": [f"{name}{n}" for n in range(400)], "label": [0, 0, 0, 1] * 100})
    table["centre"] = np.where(table.index < 3, "healthy", np.where(table.index < 200, "a", "b"))
    table["score"] = (random.normal(size=400) + (2 + shift) * table.label - 1.5) * 1e-5
    table.to_csv(f"{name}.csv", index=False)
    return table


def score(*flags, name="test"):
    return run("score", f"{name}.csv", "--iterations", 20, *flags)


def test_a_threshold_from_validation_is_not_chosen_again():
    study("validation", 0)
    test = study("test", 1, shift=-0.8)
    write(Path("validation.json"), score("--json", name="validation").out)
    threshold = json.loads(Path("validation.json").read_text())["threshold"]
    flags = ["--prevalence", 0.01, "--by", "centre"]
    found = score("--threshold-from", "validation.json", *flags, "--json").json

    alarm = test.score >= threshold
    assert [key for key in found if key in SIX] == SIX
    assert found["Score"] == pytest.approx(metrics.balanced_accuracy_score(test.label, alarm))
    assert found["Sensitivity"] == metrics.recall_score(test.label, alarm) < 0.8
    assert found["threshold"] == threshold < 0
    assert [group["name"] for group in found["groups"]] == ["a", "b", "healthy"]
    for group in found["groups"]:
        own = test.centre == group["name"]
        assert group["threshold"] == threshold
        assert group["at_threshold"]["false_positives"] == (own & alarm & (test.label == 0)).sum()
    assert score("--threshold", repr(threshold), *flags, "--json").json == found
    text = " ".join(score("--threshold", repr(threshold), *flags).out.split())
    assert "no alarm" in text
    assert "PPV and NPV are given for a prevalence of 1%" in text


def test_the_flag_fills_in_only_the_metrics_that_lack_an_operating_point():
    test = study("test", 1)
    texts = ["f1", "sensitivity:specificity=0.5", "ppv", "npv:threshold=1", "ppv:recall=1"]
    found = score("--threshold", 0, *(f"--metric={text}" for text in texts), "--json").json
    assert found["f1"] == pytest.approx(metrics.f1_score(test.label, test.score >= 0))
    assert found["ppv"] == metrics.precision_score(test.label, test.score >= 0)
    assert found["sensitivity:specificity=0_5"] > 0.9
    assert found["npv:threshold=1"] == 0.75
    lowest_positive = test.score[test.label == 1].min()
    assert found["ppv:recall=1"] == test.label[test.score >= lowest_positive].mean()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--threshold", 0, "--estimate", "draws"], ["full set"]),
        (["--threshold", 0, "--prevalence", 0.1, "--ratio", 9], ["--ratio"]),
        (["--threshold", 0, "--prevalence", 0.1, "--metric", "ppv:ratio=9"], ["both a ratio"]),
        (["--threshold", 0, "--recall", 0.8], ["--recall", "threshold"]),
        (["--threshold", 0, "--prevalence", 1], ["--prevalence"]),
        (["--threshold", "nan"], ["--threshold"]),
        (["--prevalence", 0.1], ["--prevalence", "no threshold"]),
        (["--threshold-from", "test.csv"], ["test.csv", "no threshold"]),
        (["--threshold-from", "absent.json"], ["absent.json"]),
        (["--threshold", 0, "--threshold-from", "test.csv"], ["Leave one out"]),
        (["--metric", "sensitivity:threshold=0,specificity=0.9"], ["one form"]),
        (["--metric", "kappa:grades=0+1", "--estimate", "draws"], ["full-set"]),
    ],
)
def test_flags_that_contradict_each_other_are_refused(flags, words):
    study("test", 1)
    score(*flags).refused(2, *words)


def test_a_score_outside_the_range_is_refused():
    study("test", 1)
    write(Path("own.toml"), "score_range = [0, 1]")
    score("--settings", "own.toml").refused(1, "test.csv", "a number from 0 to 1")


def test_a_word_that_names_no_class_is_no_decision():
    classes = ["benign", "malignant"] * 20
    table = pd.DataFrame({"id": range(40), "label": classes, "prediction": classes})
    table.to_csv("test.csv", index=False)
    flags = ["--positive", "malignant", "--metric", "f1", "--estimate", "full-set"]
    assert score(*flags, "--json").json["f1"] == 1
    table.loc[7, "prediction"] = "malignent"
    table.to_csv("test.csv", index=False)
    score(*flags).refused(1, "'malignent'")


def test_where_the_classes_are_1_and_2_a_decision_of_1_is_still_an_alarm():
    flags = ["--positive", 2, "--metric", "f1", "--estimate", "full-set"]
    table = pd.DataFrame({"id": list("abcdefgh"), "label": [1, 2] * 4, "prediction": [0, 1] * 4})
    table.to_csv("test.csv", index=False)
    assert score(*flags, "--json").json["f1"] == 1
    table.assign(prediction=[1, 2] * 4).to_csv("test.csv", index=False)
    score(*flags).refused(1, "true or false")


def test_audit_says_what_each_constant_earns():
    study("test", 1).drop(columns="score").to_csv("labels.csv", index=False)
    texts = ["sensitivity", "specificity", "f1", "brier"]
    flags = ["--threshold", 3, *(f"--metric={text}" for text in texts), "--iterations", 20]
    assert run("pack", "labels.csv", "--out", "phase", *flags, "--allow", "constant").code == 0
    audit = run("audit", "phase", "--json").json
    rows = {name: [row[text] for text in texts] for name, row in audit["baselines"].items()}
    assert rows["constant"] == [1, 0, 0.4, 0.75]
    assert rows["never"] == [0, 1, 0, 0.25]
    assert rows["prevalence"][-1] == 0.25 * 0.75
    assert any("gets no better" in finding["message"] for finding in audit["findings"])


def test_the_counts_are_at_a_fixed_threshold_even_if_another_metric_ranks():
    table = pd.DataFrame({"id": list("abcdef"), "label": [0, 0, 0, 1, 1, 1]})
    table.assign(score=[0.1, 0.5, 0.7, 0.2, 0.5, 0.9]).to_csv("test.csv", index=False)
    texts = ["--metric=auroc", "--metric=f1:threshold=0.5,strict=true", "--estimate=full-set"]
    counts = score(*texts, "--json").json["at_threshold"]
    assert (counts["true_positives"], counts["false_positives"]) == (1, 1)


def test_decisions_lend_no_threshold():
    test = study("test", 1)
    test.assign(score=test.score > 0).to_csv("reader.csv", index=False)
    write(Path("reader.json"), score("--threshold", 0.5, "--json", name="reader").out)
    score("--threshold-from", "reader.json").refused(2, "reader.json", "decisions")


@pytest.mark.parametrize(("label", "kept"), [(0, "Specificity"), (1, "Sensitivity")])
def test_a_group_of_one_class_keeps_the_rate_of_that_class(label, kept):
    table = study("test", 1).assign(centre="mixed")
    own = (table.label == label) & (table.index < 120)
    table.loc[own, "centre"] = "alike"
    table.to_csv("test.csv", index=False)
    right = int(((table.score >= 0) == table.label)[own].sum())
    wilson = binomtest(right, int(own.sum())).proportion_ci(method="wilson")

    group = score("--threshold", 0, "--by", "centre", "--json").json["groups"][0]
    assert [name for name in SIX if group[name] is not None] == [kept]
    assert group[kept] == right / own.sum()
    assert group["Score"] is None
    bounds = [group[f"{kept} 95% CI {side} Bound"] for side in ("Lower", "Upper")]
    assert bounds == pytest.approx([wilson.low, wilson.high], abs=1e-12)
    assert kept not in group["reason"] and "AUROC" in group["reason"]

    write(Path("cohorts.toml"), 'cohort_column = "centre"\nthreshold = 0')
    assert score("--settings", "cohorts.toml", "--json").json["cohorts"]["alike"][kept] is None


def test_check_takes_a_readers_decisions_beside_a_threshold():
    write(Path("reader.csv"), "id,decision\na,yes\nb,no\n")
    assert run("check", "reader.csv").code == 1
    assert run("check", "reader.csv", "--threshold", 0.5).code == 0


def test_audit_gives_the_centre_its_whole_worth_under_a_loss_and_beside_a_threshold():
    labels = pd.DataFrame({"id": range(400), "centre": ["a"] * 100 + ["b"] * 300})
    labels["label"] = [0, 1] * 50 + [0, 0, 0, 0, 0, 1] * 50
    labels.sample(frac=1, random_state=0).assign(id=range(400)).to_csv("labels.csv", index=False)
    flags = [f"--metric={kind}" for kind in ("log_loss", "brier", "auroc", "sensitivity")]
    audit = run("audit", "labels.csv", "--threshold", 0.5, *flags, "--json").json
    centre, share = audit["baselines"]["centre"], labels.groupby("centre").label.transform("mean")
    assert centre["log_loss"] == pytest.approx(metrics.log_loss(labels.label, share))
    assert centre["brier"] == pytest.approx(metrics.brier_score_loss(labels.label, share))
    assert centre["sensitivity"] == 0.5
    assert audit["resolution"]["gaps"]["log_loss"] < 0.2
    assert audit["resolution"]["simulated_auroc"] == pytest.approx(0.92, abs=0.03)

    flags = ["--threshold", 0.5, "--metric=auroc", "--metric=f1", "--json"]
    beside = run("audit", "labels.csv", *flags).json
    alone = run("audit", "labels.csv", "--estimate=full-set", "--metric=auroc", "--json").json
    assert beside["resolution"]["gaps"]["auroc"] == alone["resolution"]["gaps"]["auroc"]
    assert beside["baselines"]["centre"]["auroc"] == alone["baselines"]["centre"]["auroc"]


def test_amend_takes_a_listed_grade_that_no_case_has_yet():
    write(Path("labels.csv"), "id,label\n" + "".join(f"c{n},{n % 2}\n" for n in range(20)))
    flags = ["--metric=kappa:grades=0+1+2", "--keep-ids", "--allow=order"]
    assert run("pack", "labels.csv", *flags, "--out", "phase").code == 0
    amend = ["amend", "phase/ground-truth", "--relabel", "new.csv", "--out", "amended"]
    write(Path("new.csv"), "id,label\nc0,3\n")
    assert run(*amend).code == 3
    write(Path("new.csv"), "id,label\nc0,2\n")
    assert run(*amend).code == 0
    assert '"2"' in Path("amended/ground-truth/labels.json").read_text()


def test_a_metrics_own_label_column_can_be_the_usual_one_too():
    table = pd.DataFrame({"id": list("abcd"), "class": [0, 0, 1, 1], "grade": [1, 0, 1, 0]})
    table.assign(score=[0.1, 0.3, 0.2, 0.4]).to_csv("test.csv", index=False)
    texts = ["--metric=auroc", "--metric=auroc:label_column=class", "--estimate=full-set"]
    assert score(*texts, "--json").json["auroc"] == 0.75
