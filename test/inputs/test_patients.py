"""No patient is passed over, and no gap among the patients drops the others."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rarescore
from rarescore.inputs.patients import clusters_within
from support.commands import run
from support.simulate import write

PATIENT = np.arange(300) // 5
NAMES = np.array([f"p{number:02}" for number in PATIENT], dtype=object)
LABEL = (PATIENT % 3 == 0) * 1
RANDOM = np.random.RandomState(0)
SCORE = LABEL + RANDOM.normal(size=60)[PATIENT] + RANDOM.normal(size=300) / 5
IDS = [f"c{number:03}" for number in range(300)]
QUICK = "--metric", "auroc", "--iterations", 40
HALVES = "--phase", "a=0.5", "b=0.5"
OWN_IDS = "--keep-ids", "--allow", "order"
BOUND = "auroc 95% CI Lower Bound"


def sheet(path="labels.csv", **columns):
    pd.DataFrame({"id": IDS, "label": LABEL, **columns}).to_csv(path, index=False)
    return path


def lesions(**columns):
    x = np.where(LABEL, np.arange(300) + 10, np.nan)
    table = pd.DataFrame({"id": IDS, "x": x, "y": x, "diameter": x * 0 + 4, **columns})
    table.to_csv("labels.csv", index=False)
    return "labels.csv"


def scores(path="in/predictions.csv"):
    return write(Path(path), pd.DataFrame({"id": IDS, "score": SCORE}).to_csv(index=False))


def bound(labels, *flags):
    return run("score", scores(), "--labels", labels, *QUICK, *flags, "--json").json[BOUND]


def published_bound(*flags):
    scores()
    assert run("pack", "labels.csv", *QUICK, *flags, *OWN_IDS, "--out", "phase").code == 0
    run("evaluate", "--input", "in", "--ground-truth", "phase/ground-truth", "--output", ".")
    return json.loads(Path("metrics.json").read_text())[BOUND]


@pytest.mark.parametrize("name", ["PatientNr", "Pat ID", "SUBJID", "participant_id", "MRN"])
def test_other_names_for_the_patients(name):
    expected = bound(sheet(patient_id=NAMES))
    assert bound(sheet()) > expected + 0.03
    assert bound(sheet(**{name: NAMES})) == expected
    assert published_bound() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("gap", ["", "NA", "n/a", "Unknown"])
def test_a_gap_is_one_patient_for_each_case(gap):
    own, gaps = NAMES.copy(), NAMES.copy()
    own[:10], gaps[:10] = [f"({number})" for number in range(10)], gap
    expected = bound(sheet(patient_id=own))
    assert bound(sheet(patient_id=gaps)) == expected
    assert published_bound() == pytest.approx(expected, abs=1e-4)
    metrics = {"auroc": {"kind": "auroc"}}
    result = rarescore.score(LABEL, SCORE, IDS, iterations=40, groups=gaps, metrics=metrics)
    assert result.to_dict()[BOUND] == expected
    for labels in "labels.csv", "phase", lesions(patient_id=gaps):
        run("split", labels, *HALVES, "--out", "out").refused(3, "no patient for 10 cases", "c000")


def test_any_row_of_a_merged_case_may_name_its_patient():
    write(Path("merged.toml"), 'aggregate = { by = "visit" }')
    gaps = np.where(np.arange(300) % 5, NAMES, "")
    bounds = {
        bound(sheet(patient_id=each, visit=PATIENT), "--settings", "merged.toml")
        for each in (NAMES, gaps)
    }
    assert len(bounds) == 1


@pytest.mark.parametrize("labels", [sheet, lesions])
def test_a_column_that_behaves_like_patients_is_asked_about(labels):
    labels(dossier=NAMES)
    for words in (
        ["split", "labels.csv", *HALVES, "--out", "out"],
        ["pack", "labels.csv", "--out", "out"],
        ["compare", scores("a.csv"), scores("b.csv"), "--labels", "labels.csv"],
    ):
        run(*words).refused(3, "--patient-column dossier", "--patient-column none")
    assert not Path("out").exists()
    for choice, is_apart in ("dossier", True), ("none", False):
        assert (
            run("split", "labels.csv", *HALVES, "--patient-column", choice, "--out", choice).code
            == 0
        )
        a, b = (set(pd.read_csv(f"{choice}/{phase}.csv").dossier) for phase in "ab")
        assert a.isdisjoint(b) == is_apart


def test_patients_are_asked_about_though_few_of_their_images_are_positive():
    patient = np.arange(2000) // 8
    label = (patient % 10 == 0) & (np.random.RandomState(0).rand(2000) < 0.4)
    pd.DataFrame({"id": range(2000), "label": label, "who": patient}).to_csv("a.csv", index=False)
    run("split", "a.csv", *HALVES, "--out", "out").refused(3, "--patient-column who")


def test_cases_that_repeat_for_no_stated_reason_are_not_pooled():
    table = pd.DataFrame({"Case number": PATIENT, "label": LABEL, "score": SCORE})
    table.to_csv("a.csv", index=False)
    run("score", "a.csv", *QUICK).refused(1, "--patient-column 'Case number'")
    pooled = run("score", "a.csv", *QUICK, "--patient-column", "Case number", "--json")
    assert "unit:patient" in pooled.json["signature"]


def test_a_column_that_only_numbers_the_rows_does_not_hide_the_patients():
    labels = sheet(pid=range(300), dossier=NAMES)
    run("split", labels, *HALVES, "--out", "out").refused(3, "--patient-column dossier")


def test_a_blank_does_not_hide_numbered_patients():
    labels = sheet(dossier=["", *map(str, PATIENT[1:])])
    run("split", labels, *HALVES, "--out", "out").refused(3, "--patient-column dossier")


@pytest.mark.parametrize("spelling", ["{}.0", "{:04}"])
def test_a_patient_s_number_in_two_spellings_is_asked_about(spelling):
    cells = [(spelling if row % 2 else "{}").format(each) for row, each in enumerate(PATIENT)]
    words = "split", sheet(patient_id=cells), *HALVES, "--out", "out"
    run(*words).refused(3, "in one way", "--patient-column patient_id")
    assert run(*words, "--patient-column", "patient_id").code == 0


def test_minus_one_names_no_patient():
    labels = sheet(patient_id=[-1, -1, *PATIENT[2:]])
    run("split", labels, *HALVES, "--out", "out").refused(3, "no patient for 2 cases")


def test_python_asks_too():
    labels = pd.DataFrame({"id": IDS, "label": LABEL, "dossier": NAMES})
    teams = {"a": SCORE, "b": -SCORE}
    with pytest.raises(rarescore.RarescoreError, match="patient_column"):
        rarescore.compare(labels, teams)
    ranking = rarescore.compare(
        labels, teams, iterations=20, settings={"patient_column": "dossier"}
    )
    assert ranking.to_dict()["resampled_by"] == "patient"


def test_none_holds_after_packing():
    expected = bound(sheet())
    assert bound(sheet(patient_id=NAMES), "--patient-column", "none") == expected
    assert published_bound("--patient-column", "none") == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "column",
    [
        RANDOM.randint(20, 90, 300) + 8 * LABEL,  # an age
        LABEL * RANDOM.randint(1, 30, 300),  # a size, which is 0 for each negative
        np.round(LABEL + RANDOM.rand(300) / 2, 2),  # an earlier model's output
        PATIENT % 15,  # a few scanners
    ],
)
def test_ordinary_columns_are_not_asked_about(column):
    assert run("split", sheet(other=column), *HALVES, "--out", "out").code == 0


@pytest.mark.parametrize(("groups", "share"), [(25, 0.01), (70, 0.01), (900, 0.1), (5000, 0.3)])
def test_chance_rarely_looks_like_patients(groups, share):
    random = np.random.RandomState(0)
    trials = ((random.randint(groups, size=500), [random.rand(500) < share]) for _ in range(500))
    assert sum(clusters_within(*trial) for trial in trials) <= 1


@pytest.mark.parametrize(("name", "gap"), [("patientnr", "p00"), ("patient_id", "")])
def test_an_earlier_ground_truth_keeps_its_figures(name, gap):
    """0.2.0 passed over such a name, and over a column with a blank, and stated neither."""
    expected = bound(sheet())
    assert run("pack", "labels.csv", *OWN_IDS, "--out", "phase").code == 0
    path, patient_of = Path("phase/ground-truth/labels.json"), dict(zip(IDS, NAMES, strict=True))
    patient_of[IDS[0]] = gap
    write(path, [row | {name: patient_of[row["filename"]]} for row in json.loads(path.read_text())])
    assert bound("phase/ground-truth") == pytest.approx(expected, abs=1e-4)


def test_a_patient_with_one_row_is_its_id():
    table = pd.DataFrame({"PatientNr": range(300), "label": LABEL, "score": SCORE})
    expected = rarescore.score(LABEL, SCORE, iterations=5).auroc.full
    labels, shuffled = table[["PatientNr", "label"]], table.sample(frac=1, random_state=0)
    assert (
        rarescore.score(labels, shuffled.drop(columns="label"), iterations=5).auroc.full == expected
    )


def test_the_participants_of_a_reader_study_are_no_patients():
    table = pd.DataFrame({"id": IDS, "label": LABEL, "score": SCORE})
    pd.concat([table.assign(participant_id=reader) for reader in "AB"]).to_csv("a.csv", index=False)
    groups = run("score", "a.csv", "--by", "participant_id", *QUICK, "--json").json["groups"]
    assert [group[BOUND] for group in groups] == [bound(sheet())] * 2


def test_calibrating_each_fold_asks_too():
    words = "calibrate", sheet(score=SCORE, dossier=NAMES, fold=PATIENT % 2), "--by", "fold"
    run(*words, "--out", "new.csv").refused(3, "--patient-column dossier")
    assert run(*words, "--out", "new.csv", "--patient-column", "dossier").code == 0
