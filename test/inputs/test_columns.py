"""The rule for columns: a flag, then a name, then being the only one; values can contradict."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from support import simulate
from support.commands import run
from support.simulate import write

Y, S = simulate.scored_cases(90, 30, auroc=0.85)
OTHER, NOISE = simulate.scored_cases(80, 40, seed=1)
IDS = [f"img_{n:03}.png" for n in range(len(Y))]
T = pd.DataFrame({"filename": IDS, "label": Y, "score": S})
ID, DECIDED = T[["filename"]], (S >= 0.5) * 1
SURE = np.maximum(S, 1 - S)
FINDINGS = ID.assign(melanoma=Y, keratosis=OTHER)
CLASSES = ID.assign(label=np.where(Y, "polyp", np.where(OTHER, "ulcer", "clean")))
AUROC, HARD = roc_auc_score(Y, S), roc_auc_score(Y, DECIDED)


def save(name, table):
    return write(Path(name), table.to_csv(index=False) if hasattr(table, "to_csv") else table)


def score(table, *flags, labels=None):
    more = () if labels is None else ("--labels", save("labels.csv", labels))
    return run("score", save("in/a.csv", table), *more, *flags, "--iterations", 2, "--json")


def auroc(outcome):
    return pytest.approx(outcome.json["AUROC Full Dataset"], abs=1e-12)


OWN_LABELS = {
    "an id that repeats": (
        T[["label", "score"]].assign(
            SeriesUID=[f"1.2.{n // 2 * 2 + (n > 9) * (n % 2)}" for n in T.index], AnnotationID=IDS
        ),
        "ids come from 'AnnotationID'",
    ),
    "an id that names the fold": (
        pd.DataFrame(
            {"id": "Fold1", ".pred_yes": S, ".pred_no": 1 - S, ".row": T.index + 1}
        ).assign(Class=np.where(Y, "yes", "no")),
        "ids come from '.row'",
    ),
    "an id called after predictions": (T.rename(columns={"filename": "prediction_id"}), "ids from"),
    "R's row names": (
        '"filename" "label" "score"\n'
        + T.set_axis((T.index + 7).astype(str)).to_csv(sep=" ", header=False, quoting=2),
        "row names",
    ),
    "the winner's confidence": (
        ID.assign(label=Y, prediction=DECIDED, confidence=SURE),
        "one less it",
    ),
    "the winner's confidence, by class name": (
        ID.assign(label=Y, predicted_class=np.where(DECIDED, "neo", "ndbe"), prob=SURE),
        "one less it",
    ),
    "high scores with their own cut": (
        ID.assign(label=Y, prediction=DECIDED, score=0.5 + S / 2),
        "scores from column 'score'",
    ),
    "an unnamed score behind the decisions": (
        ID.assign(label=Y, y_pred=DECIDED, sigmoid=S, seconds=NOISE),
        "scores from column 'sigmoid'",
    ),
    "high scores, cut at a threshold per fold": (
        ID.assign(label=Y, prob=0.5 + S / 2, pred=(0.3 + T.index % 3 / 10 < S) * 1),
        "scores from column 'prob'",
    ),
    "the winner's confidence in percent": (
        ID.assign(label=Y, prediction=DECIDED, confidence=100 * SURE),
        "one less it",
    ),
    "a spare column of two classes": (T.assign(smoker=OTHER), "labels from column 'label'"),
}


@pytest.mark.parametrize("kind", OWN_LABELS)
def test_tables_with_their_own_labels(kind):
    table, said = OWN_LABELS[kind]
    outcome = score(table)
    assert auroc(outcome) == AUROC
    assert said in outcome.err


@pytest.mark.parametrize("more", [{}, {"prob_keratosis": NOISE}])
def test_another_findings_labels_are_never_the_score(more):
    score(FINDINGS.assign(**more), *MELANOMA[2]).refused(1, "--score-column")
    assert auroc(score(FINDINGS.assign(**more, prob_melanoma=S), *MELANOMA[2])) == AUROC


def test_a_pandas_index_never_stands_in_for_a_repeated_id():
    score(pd.concat([T, T[:1]], ignore_index=True).to_csv()).refused(1, "1 repeated id")


@pytest.mark.parametrize("confidence", [0.5 + (1 - DECIDED) * 0.25 + S / 5, SURE])
@pytest.mark.parametrize("decided", [DECIDED, 0 * DECIDED])
def test_confidence_where_positives_are_unsure_or_never_predicted(decided, confidence):
    table = ID.assign(label=Y, prediction=decided, confidence=confidence)
    assert auroc(score(table)) == roc_auc_score(Y, np.where(decided, confidence, 1 - confidence))
    assert auroc(score(table, "--score-column", "confidence")) == roc_auc_score(Y, confidence)


def test_confidence_is_judged_over_all_files():
    table = ID.assign(label=Y, prediction=DECIDED, confidence=SURE)
    save("in/b.csv", table[DECIDED == 1])
    save("in/a.csv", table[DECIDED == 0])
    assert auroc(run("score", "in", "--json")) == AUROC


@pytest.mark.parametrize("label", [DECIDED, 1 - DECIDED])
def test_a_label_that_is_the_score_cut_is_a_question(label):
    table = ID.assign(Outcome=Y, Label=label, Score=S)
    for labels in (None, table):
        score(table, labels=labels).refused(3, "'Label'", "'Outcome'", "--label-column")
    assert auroc(score(table, "--label-column", "Outcome")) == AUROC
    assert auroc(score(table.drop(columns="Outcome"))) == roc_auc_score(label, S)


@pytest.mark.parametrize(
    "truth", [{"Outcome": CLASSES.label}, {"Outcome": ["", *Y[1:]]}, {"case": Y}]
)
def test_whatever_else_could_hold_the_labels_makes_that_a_question(truth):
    score(ID.assign(**truth, Label=DECIDED, Score=S)).refused(3, *truth, "--label-column")


def test_out_of_fold_tables_are_not_scored_on_their_own_labels():
    isic = T.rename(columns={"filename": "isic_id", "label": "target", "score": "prediction"})
    two = FINDINGS.assign(melanoma_pred=S, prob_keratosis=NOISE)
    save("a.toml", 'targets = ["melanoma", "keratosis"]')
    mean = (AUROC + roc_auc_score(OTHER, NOISE)) / 2
    for table, flags, value in (
        (isic, ["--preset", "isic2024"], AUROC),
        (two, ["--settings", "a.toml"], mean),
    ):
        for labels in None, table.iloc[:, : len(table.columns) // 2 + 1]:
            found = score(
                table, *flags, "--metric", "auroc", "--estimate", "full-set", labels=labels
            )
            assert found.json["Score"] == pytest.approx(value, abs=1e-12)


def test_a_predicted_label_beside_its_confidence_is_a_question():
    table = ID.assign(Outcome=Y, Label=DECIDED, Score=SURE)
    score(table).refused(3, "'Label'", "'Outcome'", "--label-column")
    score(table, "--label-column", "Outcome").refused(1, "confidence", "--score-column")


MELANOMA = FINDINGS, 'label_column = "melanoma"', ("--label-column", "melanoma")
POLYP = CLASSES, 'positive = "polyp"', ("--positive", "polyp")
PLAIN = ID.assign(label=Y), "seed = 0", ()
APART = {
    "the label's name": (ID.assign(keratosis=NOISE, melanoma=S), MELANOMA, AUROC),
    "the label's name and a word": (ID.assign(score=NOISE, prob_melanoma=S), MELANOMA, AUROC),
    "the label's name, hard": (ID.assign(melanoma=DECIDED, keratosis=NOISE), MELANOMA, HARD),
    "a copy of the labels": (ID.assign(melanoma=Y, score=S), MELANOMA, AUROC),
    "the label's name, unasked": (
        ID.assign(melanoma=S, seconds=NOISE),
        (ID.assign(melanoma=Y), "seed = 0", ()),
        AUROC,
    ),
    "another finding alone": (ID.assign(prob_keratosis=NOISE), MELANOMA, "no column holds scores"),
    "another finding and a time": (ID.assign(keratosis=S, seconds=S), MELANOMA, "no column holds"),
    "the class's name, beside its own marks": (
        ID.assign(ulcer=NOISE, polyp=S),
        (CLASSES.assign(polyp=Y, ulcer=OTHER), *POLYP[1:]),
        AUROC,
    ),
    "decisions and a time": (ID.assign(pred=DECIDED, seconds=NOISE), PLAIN, HARD),
    "decisions called label, and a time": (
        ID.assign(label=DECIDED, seconds=NOISE),
        PLAIN,
        "'label', 'seconds'",
    ),
    "decisions and a vague name": (
        ID.assign(pred=DECIDED, pred_std=NOISE),
        PLAIN,
        "'pred', 'pred_std'",
    ),
    "another finding, by a part of its name": (
        ID.assign(melanoma=DECIDED, keratosis_score=NOISE),
        (FINDINGS.rename(columns={"keratosis": "seborrheic_keratosis"}), *MELANOMA[1:]),
        HARD,
    ),
    "a label and its confidence": (ID.assign(label=DECIDED, score=SURE), PLAIN, "confidence of"),
    "a confidence at another threshold": (
        ID.assign(pred=(S > 0.2) * 1, confidence=np.where(S > 0.2, S, 1 - S)),
        PLAIN,
        "confidence of",
    ),
    "the only fractions": (ID.assign(age=T.index % 50, seconds=NOISE), PLAIN, "'age', 'seconds'"),
    "a number that is an id": (ID.assign(LesionID=T.index % 3), PLAIN, "no column holds scores"),
    "a sample submission of zeros": (ID.assign(label=0), PLAIN, 0.5),
    "the only numbers": (ID.assign(resnet=S, remark="fine"), PLAIN, AUROC),
    "the class's name": (ID.assign(score=NOISE, ulcer=NOISE, polyp=S), POLYP, AUROC),
    "a usual negative class alone": (ID.assign(prob_normal=NOISE), POLYP, "negative class"),
    "the winner's confidence": (ID.assign(pred=DECIDED, confidence=SURE), PLAIN, AUROC),
    "the confidence of three": (
        ID.assign(pred=CLASSES.label, confidence=SURE),
        POLYP,
        "confidence of the class",
    ),
    "ids to decisions": (dict(zip(IDS, DECIDED.tolist(), strict=True)), PLAIN, HARD),
    "ids to booleans": (dict.fromkeys(IDS, True), PLAIN, "entry 1: the score"),
    "ids to nested lists": (dict.fromkeys(IDS, ((0.1, 0.9),)), PLAIN, "entry 1: the score"),
    "ids to pairs": (dict.fromkeys(IDS, (0.1, 0.9)), PLAIN, "p1 alone"),
}
NO_PUBLIC_NAME = "does not say that it scores the positive class"
ON_THE_PLATFORM = {
    "the label's name, hard": "more than one column",
    "the label's name, unasked": "more than one column",
    "another finding alone": NO_PUBLIC_NAME,
    "another finding and a time": "more than one column",
    "another finding, by a part of its name": NO_PUBLIC_NAME,
    "the only numbers": NO_PUBLIC_NAME,
    "a usual negative class alone": NO_PUBLIC_NAME,
}
"""The container's refusals, where only the hidden names of the labels could settle the choice."""


@pytest.mark.parametrize("kind", APART)
def test_score_check_and_the_container_agree(kind):
    table, (labels, settings, flags), expected = APART[kind]
    scored = score(table, *flags, labels=labels)
    checked = run("check", "in/a.csv", "--cases", "labels.csv", *flags)
    save("truth/labels.csv", labels)
    save("truth/challenge.toml", settings)
    public = run("evaluate", "--input", "in", "--ground-truth", "truth", "--output", "out")
    if isinstance(expected, str):
        scored.refused(1, expected)
        assert checked.code == 1
        assert expected in checked.out
    else:
        assert (checked.code, auroc(scored)) == (0, expected)
    if isinstance(refusal := ON_THE_PLATFORM.get(kind, expected), str):
        assert "--" not in public.refused(1, refusal)
    else:
        metrics = json.loads(Path("out/metrics.json").read_text())
        assert metrics["AUROC Full Dataset"] == round(scored.json["AUROC Full Dataset"], 4)


def evaluate(table, truth="truth"):
    save("in/a.csv", table)
    return run("evaluate", "--input", "in", "--ground-truth", truth, "--output", "out")


def test_the_container_knows_the_word_positive_whatever_the_class_is_called():
    save("truth/labels.csv", "id,label\na,glioma\nb,glioma\nc,cyst\nd,cyst\n")
    save("truth/challenge.toml", 'positive = "glioma"\n[metrics]\nA = { kind = "auroc" }')
    table = "id,probability_positive\na,0.9\nb,0.8\nc,0.2\nd,0.1\n"
    assert "Score 1.0," in evaluate(table).out


@pytest.mark.parametrize("name", ["prob_{}", "{}", "{}_score"])
def test_the_container_does_not_confirm_a_guess_at_a_hidden_class_or_column(name):
    save("labels.csv", CLASSES.assign(smoker=OTHER, centre="a"))
    flags = "--positive", "polyp", "--iterations", 2, "--keep-ids", "--allow", "order"
    assert run("pack", "labels.csv", *flags, "--out", "phase").code == 0
    answers = set()
    for guess in "ulcer", "erosion", "smoker", "drinker", "normal":
        answers.add(evaluate(ID.assign(**{name.format(guess): S}), "phase/ground-truth").refused(1))
        assert NO_PUBLIC_NAME in run("check", "in", "--cases", "phase/cases.json").out
    assert len(answers) == 1
    for public in name.format("polyp"), "score", "y_pred", "Model output", "predicted_risk":
        assert evaluate(ID.assign(**{public: S}), "phase/ground-truth").code == 0
        assert run("check", "in", "--cases", "phase/cases.json").code == 0
    score(ID.assign(prob_ulcer=S), *POLYP[2], labels=CLASSES).refused(1, "negative class")


def test_the_container_confirms_no_hidden_column_or_class_in_a_join_or_a_decision():
    save("truth/labels.csv", pd.DataFrame({"label": np.where(Y, "polyp", "clean"), "site": OTHER}))
    save("truth/challenge.toml", 'positive = "polyp"\nthreshold = 0.5\niterations = 2')
    by_column = {evaluate(pd.DataFrame({"score": S, guess: "a"})) for guess in ("site", "hospital")}
    by_class = {
        evaluate(pd.DataFrame({"prediction": np.where(DECIDED, "polyp", guess)}))
        for guess in ("clean", "ulcer")
    }
    assert [each.code for each in (*by_column, *by_class)] == [1, 1]


def test_one_column_is_never_both_label_and_score():
    score(T, "--label-column", "label", "--score-column", "2").refused(2, "both the labels")


def test_scores_for_targets_are_not_taken_for_their_own_labels():
    save("a.toml", 'targets = ["melanoma", "keratosis"]')
    table = ID.assign(melanoma=S, keratosis=NOISE, smoker=OTHER)
    score(table, "--settings", "a.toml").refused(2, "--labels")


def test_check_takes_a_preset():
    table = save("a.csv", ID.assign(cancer=2 * S).rename(columns={"filename": "prediction_id"}))
    assert run("check", table).code == 0
    assert "a probability from 0 to 1" in run("check", table, "--preset", "rsna-mammography").out


def test_the_labels_name_outlives_packing():
    save("truth/labels.csv", ID.assign(**{"class": Y}, keratosis=OTHER))
    save("truth/challenge.toml", 'label_column = "class"\nlabel_name = "melanoma"')
    table = save("a.csv", ID.assign(keratosis=NOISE, melanoma=S))
    assert auroc(run("score", table, "--labels", "truth", "--json")) == AUROC
    cases = {"format_version": 1, "task": "detection", "ids": IDS}
    save("cases.json", {**cases, "settings": {"label_name": "melanoma", "id_column": "isic_id"}})
    assert "scores from column 'melanoma'" in run("check", table, "--cases", "cases.json").out


def test_what_is_inferred_is_noted():
    sizes = CLASSES.label.value_counts()
    said = score(CLASSES.assign(score=S), "--positive", "polyp").err
    assert all(f"'{name}' ({sizes[name]})" in said for name in ("ulcer", "clean"))
    patients = T.assign(patient_id=[f"site{n % 2}_{n}" for n in T.index])
    assert "centre is read off the patient id" in score(patients).err
    assert "centre is read" not in score(patients.assign(centre="a")).err
