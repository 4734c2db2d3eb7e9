"""The organiser's commands join and part values as `score` does, and take several positives."""

import csv
import json
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from support import simulate
from support.commands import run

AUROC = 'estimate = "full-set"\nmetrics = {AUROC = {kind = "auroc"}}\n'


def write_sheet(path, header, rows):
    lines = [header, *(",".join(map(str, row)) for row in rows)]
    return simulate.write(Path(path), "\n".join(lines))


def two_spellings():
    """Twenty patients, each once composed in lower case and once decomposed in upper case."""
    names = [f"renée{n}" for n in range(20)]
    names += [unicodedata.normalize("NFD", name.upper()) for name in names]
    return [(f"c{row}", int(row % 20 < 8), name) for row, name in enumerate(names)]


def test_split_keeps_a_patient_whole_and_parts_007_from_7():
    rows = [*two_spellings(), ("x", 0, "007"), ("y", 0, "7")]
    write_sheet("labels.csv", "id,label,patient", rows)
    words = "split", "labels.csv", "--phase", "a=0.5", "b=0.5", "--out", "out", "--json"
    run(*words).refused(3, "both '007' and '7'")
    done = run(*words, "--patient-column", "patient")
    assert sum(phase["patients"] for phase in done.json["phases"].values()) == 22
    with Path("out/a.csv").open(encoding="utf-8") as stream:
        ids = [row["id"] for row in csv.DictReader(stream) if row["id"].startswith("c")]
    assert set(Counter(int(name[1:]) % 20 for name in ids).values()) == {2}


def test_amend_excludes_every_spelling_of_a_patient():
    write_sheet("labels.csv", "id,label,who", two_spellings())
    simulate.write(Path("gone.txt"), "Renée3\n")
    done = run(
        "amend", "labels.csv", "--patient-column", "who", "--exclude", "gone.txt", "--out", "o"
    )
    assert "Excluded 2 cases: 'c23', 'c3'." in done.out


def test_audit_finds_a_patient_who_is_spelt_otherwise_in_another_split():
    rows = two_spellings()
    ours = write_sheet("ours.csv", "id,label,patient", rows[:20])
    theirs = write_sheet("theirs.csv", "id,label,patient", rows[20:])
    done = run("audit", ours, "--against", theirs)
    assert (done.code, "shares 20 patients" in done.out) == (3, True)


def packed_score(settings, header, labels, scores):
    simulate.write(Path("settings.toml"), settings)
    write_sheet("labels.csv", header, ((f"c{n}", *row) for n, row in enumerate(labels)))
    done = run("pack", "labels.csv", "--settings", "settings.toml", "--keep-ids", "--out", "out")
    assert done.code == 0, done.err
    rows = ((f"c{n}", *row) for n, row in enumerate(zip(*scores.values(), strict=True)))
    write_sheet("input/predictions.csv", ",".join(["id", *scores]), rows)
    truth = "--ground-truth", "out/ground-truth.tar.gz"
    done = run("evaluate", "--input", "input", *truth, "--output", ".")
    assert done.code == 0, done.err
    return json.loads(Path("metrics.json").read_text())["Score"]


@pytest.mark.parametrize("targets", [["benign?"], ["benign", "benign?"], ["CD4-", "CD4+"]])
def test_pack_keeps_apart_the_columns_that_the_sheet_tells_apart(targets):
    names, random = ["Benign", "Benign?", "CD4+", "CD4-"], np.random.RandomState(0)
    labels = dict(zip(map(str.lower, names), random.randint(0, 2, (4, 60)), strict=True))
    scores = {target: labels[target.lower()] + 3 * random.rand(60) for target in targets}
    expected = np.mean([roc_auc_score(labels[t.lower()], scores[t]) for t in targets])
    settings = f"targets = {json.dumps(targets)}\n{AUROC}"
    rows = zip(*labels.values(), strict=True)
    found = packed_score(settings, ",".join(["id", *names]), rows, scores)
    assert found == pytest.approx(expected, abs=5.1e-5)


def test_a_metrics_own_column_is_not_lost_to_a_name_of_the_ground_truth():
    write_sheet("labels.csv", "id,label,class", [(f"c{n}", n % 2, n // 4) for n in range(8)])
    metrics = '[metrics]\nA = {kind = "auroc"}\nB = {kind = "auroc", label_column = "class"}\n'
    settings = simulate.write(Path("settings.toml"), f'label_column = "label"\n{metrics}')
    run("pack", "labels.csv", "--settings", settings, "--out", "out").refused(
        3, "'class'", "Rename"
    )


def test_a_target_may_be_called_class_where_no_other_column_needs_that_name():
    rows = [(f"c{n}", n % 2, n // 4) for n in range(8)]
    write_sheet("labels.csv", "id,Class,grade", rows)
    write_sheet("scores.csv", "id,Class,grade", [(f"c{n}", n / 10, n / 10) for n in range(8)])
    targets = "--target", "Class", "--target", "grade"
    assert run("pack", "labels.csv", *targets, "--out", "out").code == 0
    found = run("score", "scores.csv", "--labels", "out/ground-truth", "--json").json
    assert found["AUROC Full Dataset"] == (10 / 16 + 1) / 2


def test_several_positive_classes_and_an_ignored_one_go_through_every_command():
    random = np.random.RandomState(0)
    grades = random.choice(["0", "+", "++", "+++", "?"], 200)
    positive, scores = np.isin(grades, ["++", "+++"]), random.rand(200)
    expected = roc_auc_score(positive[grades != "?"], scores[grades != "?"])
    settings = f'positive = ["++", "+++"]\nignore = ["?"]\n{AUROC}'
    rows = [(grade, f"p{n}x") for n, grade in enumerate(grades)]
    found = packed_score(settings, "id,label,patient", rows, {"score": scores})
    assert found == pytest.approx(expected, abs=5.1e-5)
    assert run("check", "input", "--cases", "out/cases.json").code == 0
    assert run("audit", "out", "--against", "labels.csv").out.count("shares 200 patients") == 1

    simulate.write(Path("right.csv"), f"id,label\nc{grades.tolist().index('+')},+++\n")
    done = run("amend", "out", "--relabel", "right.csv", "--out", "amended")
    assert f"After: {positive.sum() + 1} positives" in done.out

    done = run("split", "out", "--phase", "a=0.5", "b=0.5", "--out", "sheets", "--json")
    halves = [int(phase["labels"].split()[0]) for phase in done.json["phases"].values()]
    assert sum(halves) == positive.sum()
    assert abs(halves[0] - halves[1]) <= 2
    flags = "--settings", "settings.toml", "--out", "half"
    assert f"Packed {halves[0]} positives" in run("pack", "sheets/a.csv", *flags).out
