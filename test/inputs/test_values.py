"""When two values are the same: outer spaces, letter case and Unicode form do not matter."""

import doctest
import json
import re
import shlex
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import rarescore
from rarescore import spelling
from rarescore.files.columns import Column
from rarescore.inputs import classes
from support import simulate
from support.commands import run
from support.simulate import write

Y, S = simulate.scored_cases(80, 40, auroc=0.8)
OTHER, NOISE = simulate.scored_cases(60, 60, seed=1)
ROW = np.arange(len(Y))
T = pd.DataFrame({"id": [f"c{n:03}" for n in ROW], "label": Y, "score": S})
AUROC = roc_auc_score(Y, S)
COMPOSED, DECOMPOSED = (unicodedata.normalize(form, "Renée") for form in ("NFC", "NFD"))
SAME = [("p1", "P1"), ("south", " South "), (COMPOSED, DECOMPOSED), (COMPOSED, DECOMPOSED.upper())]
APART = [("<10mm", ">10mm"), ("+", "+++"), ("a", "a?"), ("a b", "a_b"), ("HP+", "HP-")]
NUMBERS_APART = [("1", "1,000"), ("1", "100%"), ("[1]", "1")]


def save(name, table):
    return write(Path(name), table.to_csv(index=False))


def score(table, *flags, settings=""):
    toml = write(Path("a.toml"), f'estimate = "full-set"\n{settings}')
    flags = "--settings", toml, "--metric", "auroc", "--iterations", 20, "--json", *flags
    return run("score", save("a.csv", table), *flags)


def value(outcome):
    return pytest.approx(outcome.json["Score"], abs=1e-12)


@pytest.mark.parametrize("module", [spelling, classes])
def test_the_examples_in_the_docstrings(module):
    outcome = doctest.testmod(module)
    assert outcome.attempted
    assert not outcome.failed


@pytest.mark.parametrize(("one", "other"), [*SAME, ("1", "1.0"), ("1", "1,0"), ("1", "1.0e+00")])
def test_two_spellings_are_one_class(one, other):
    table = T.assign(label=np.where(Y, np.where(ROW % 2, one, other), "clean"))
    assert value(score(table, "--positive", other)) == AUROC


LONG_CODES = "900000000000207008", "900000000000207009"


@pytest.mark.parametrize(
    ("one", "other"), [*APART, *[pair[::-1] for pair in APART], LONG_CODES, *NUMBERS_APART]
)
def test_all_else_parts_two_classes(one, other):
    table = T.assign(label=np.where(Y, one, np.where(ROW % 2, other, "clean")))
    assert value(score(table, "--positive", one)) == AUROC
    kept = table.label != other
    left = roc_auc_score(Y[kept], S[kept])
    assert value(score(table, "--positive", one, "--ignore", other)) == left


def test_a_name_matches_loosely_only_where_that_joins_nothing():
    table = T.assign(label=np.where(Y, "Foreign Body", np.where(ROW % 2, "<10mm", "clean")))
    assert value(score(table, "--positive", "foreign_body")) == AUROC
    for wrong in ">10mm", "10mm", "clean?":
        score(table, "--positive", wrong).refused(3, "no case has the positive class")
    two = table.replace("clean", "foreign-body")
    score(two, "--positive", "foreign_body").refused(3, "'Foreign Body'", "'foreign-body'")


def test_the_usual_words_match_loosely_but_keep_their_marks():
    assert value(score(T.assign(label=np.where(Y, "Neoplasia", "Non-dysplastic")))) == AUROC
    score(T.assign(label=np.where(Y, "neo?", "ndbe"))).refused(3, "unknown class 'neo?'")


@pytest.mark.parametrize(
    ("name", "cell"),
    [("lgd_ind", "LGD/IND"), ("barrett_s", "Barrett's"), ("polyp_small", "Polyp (small)")],
)
def test_the_punctuation_between_words_does_not_matter_in_a_name(name, cell):
    assert value(score(T.assign(label=np.where(Y, cell, "clean")), "--positive", name)) == AUROC


def test_a_sign_before_a_space_is_no_hyphen():
    table = T.assign(label=np.where(Y, "ER- PR+", "clean"))
    score(table, "--positive", "ER PR+").refused(3, "no case has the positive class")


@pytest.mark.parametrize("form", ["tensor({})", "[{}]", "{},000"])
def test_zeros_and_ones_are_known_in_any_spelling(form):
    assert value(score(T.assign(label=[form.format(label) for label in Y]))) == AUROC


@pytest.mark.parametrize(
    ("yes", "no", "flags"),
    [
        ("Neoplasia", "Non-dysplastic", []),
        ("Foreign Body", "Clean", ["--positive", "foreign_body"]),
    ],
)
def test_decisions_match_the_names_of_the_classes_loosely(yes, no, flags):
    alarm = np.median(S) < S
    table = T.assign(label=np.where(Y, yes, no), score=np.where(alarm, yes, no))
    found = run("score", save("a.csv", table), *flags, "--threshold", 0.5, "--json").json
    assert found["Sensitivity"] == pytest.approx(alarm[Y == 1].mean())


@pytest.mark.parametrize(("none", "mild", "severe"), [("-", "+", "++"), ("none", "mild", "severe")])
def test_the_advice_on_a_class_that_looks_missing_keeps_its_cases(none, mild, severe):
    table = T.assign(label=np.where(Y, severe, np.where(ROW % 2, mild, none)))
    flag = re.search(r"as in (.*?)\. If not", score(table, "--positive", severe).refused(3))[1]
    flags = "--positive", severe, *shlex.split(flag)
    score(table, *flags).refused(3, f"unknown class '{mild}'", "negatives")
    assert value(score(table, *flags, "--negatives", mild)) == AUROC


def test_decisions_may_be_y_and_n():
    alarm = np.median(S) < S
    path = save("a.csv", T.assign(score=np.where(alarm, "Y", "n")))
    found = run("score", path, "--threshold", 0.5, "--json").json
    assert found["Sensitivity"] == pytest.approx(alarm[Y == 1].mean())


def test_check_without_labels_says_how_to_name_the_negative_class():
    path = save("a.csv", T[["id"]].assign(score=np.where(ROW == 3, "typical", "atypical")))
    settings = 'positive = "atypical"\nmetrics.A = { kind = "balanced_accuracy" }\n'
    refused = run("check", path, "--settings", write(Path("a.toml"), settings))
    assert "under negatives" in refused.out + refused.err
    listed = write(Path("b.toml"), settings + 'negatives = ["typical"]')
    assert run("check", path, "--settings", listed).code == 0


def test_a_class_that_looks_missing_may_be_a_target():
    table = T[["id"]].assign(label=np.where(Y, "severe", "none"), severe=S, none=NOISE)
    score(table, "--target", "severe").refused(3, "--target none")
    both = score(table, "--target", "severe", "--target", "none")
    assert value(both) == (AUROC + roc_auc_score(1 - Y, NOISE)) / 2


@pytest.mark.parametrize(("one", "other"), [("benign?", "benign"), (">=10mm", ">10mm")])
@pytest.mark.parametrize("flag", ["--positive", "--target"])
def test_the_score_of_a_class_is_not_that_of_its_lookalike(one, other, flag):
    for wanted, rival in (one, other), (other, one):
        labels = np.where(Y, wanted, np.where(ROW % 2, rival, "clean"))
        table = T[["id"]].assign(label=labels, prob_clean=NOISE)
        score(table.assign(**{f"prob_{rival}": S}), flag, wanted).refused(1, "exact name")
        assert value(score(table.assign(**{f"prob_{wanted}": S}), flag, wanted)) == AUROC


def patients(one, other):
    """Two rows for each patient, which are spelt with `one` and with `other`."""
    return [f"{(one, other)[row % 2].strip()}{row // 2}" for row in ROW]


@pytest.mark.parametrize(("one", "other"), SAME)
def test_two_spellings_are_one_patient(one, other):
    merge = 'aggregate = { by = "patient", how = "max" }'
    mixed = score(T.assign(patient=patients(one, other)), settings=merge)
    assert value(mixed) == roc_auc_score(Y.reshape(-1, 2).max(1), S.reshape(-1, 2).max(1))
    assert "letter case and Unicode form do not matter" in mixed.err
    in_python = [
        rarescore.score(Y, S, groups=patients(one, each), estimate="full-set", iterations=20)
        for each in (one, other)
    ]
    assert in_python[0].to_dict() == in_python[1].to_dict()
    numbers = Column("", patients(one, other)).sorted_codes().codes
    assert (numbers[::2] == numbers[1::2]).all()
    assert len(set(numbers)) == len(Y) // 2


@pytest.mark.parametrize(("one", "other"), [("00", ""), ("a-", "a_")])
def test_all_else_parts_two_patients(one, other):
    merge = 'aggregate = { by = "patient", how = "max" }'
    assert value(score(T.assign(patient=patients(one, other)), settings=merge)) == AUROC


@given(st.lists(st.text("aBcD1_é", min_size=1, max_size=3), min_size=1, max_size=30))
def test_patients_with_one_spelling_are_numbered_in_the_order_of_their_text(cells):
    """The seeded draws rest on this numbering."""
    assert Column("", cells).sorted_codes().codes.tolist() == [
        sorted(set(cells)).index(cell) for cell in cells
    ]


@given(st.lists(st.sampled_from(["a", "A", "b", "B", "c"]), min_size=1), st.randoms())
def test_the_spelling_that_stands_for_a_value_does_not_depend_on_the_order(cells, random):
    shuffled = random.sample(cells, len(cells))
    values = Column("", cells).sorted_codes().values
    assert values == Column("", shuffled).sorted_codes().values
    assert len(values) == len({cell.lower() for cell in cells})


@pytest.mark.parametrize(("one", "other"), SAME)
def test_two_spellings_are_one_cohort_whichever_the_settings_use(one, other):
    table = T.assign(centre=np.where(ROW % 2, "north", np.where(ROW % 3, one, other)))
    for name in one, other.strip():
        found = score(table, settings=f'cohort_column = "centre"\nscore_cohort = "{name}"')
        assert value(found) == roc_auc_score(Y[::2], S[::2])
        assert set(found.json["cohorts"]) == {"north", name}


def test_submissions_that_spell_a_patient_differently_agree():
    tables = [
        save(f"{each}{n}.csv", T.assign(patient=patients(each, each)))
        for n, each in enumerate("pP")
    ]
    assert run("compare", *tables, "--iterations", 20).code == 0


def test_two_targets_never_share_their_labels():
    labels = save("labels.csv", T[["id"]].assign(benign=Y))
    table = T[["id"]].assign(**{"benign": S, "benign?": NOISE})
    flags = "--labels", labels, "--target", "benign", "--target", "benign?"
    score(table, *flags).refused(3, "match the same column")


@pytest.mark.parametrize(("yes", "no"), [("Y", "N"), ("yes", ""), ("TRUE", "false"), ("1.0", "0")])
def test_excluded_column_takes_yes_and_no(yes, no):
    kept = ROW % 3 > 0
    outcome = score(T.assign(gone=np.where(kept, no, yes)), settings='excluded_column = "gone"')
    assert value(outcome) == roc_auc_score(Y[kept], S[kept])


@pytest.mark.parametrize("word", ["x", "blurred", "2", "yes?", "NA"])
def test_excluded_column_refuses_any_other_word(word):
    table = T.assign(gone=np.where(ROW == 4, word, ""))
    score(table, settings='excluded_column = "gone"').refused(3, "row 6", repr(word), "yes nor no")


@pytest.mark.parametrize(("one", "other"), [("CD4+", "CD4-"), ("CD4-", "CD4"), *APART])
@pytest.mark.parametrize("prefix", ["", "prob_"])
def test_two_targets_are_two_columns(one, other, prefix):
    labels = save("labels.csv", T[["id"]].assign(**{one: Y, other: OTHER}))
    table = T[["id"]].assign(**{prefix + other: NOISE, prefix + one: S})
    flags = "--labels", labels, "--target", one
    both = score(table, *flags, "--target", other)
    if both.code:  # two loose matches are a question
        assert (prefix, one) in [("prob_", "a"), ("prob_", "a b")]
        both.refused(1, "more than one column")
        return
    assert value(both) == (AUROC + roc_auc_score(OTHER, NOISE)) / 2
    assert value(score(table, *flags)) == AUROC
    assert score(table.drop(columns=prefix + one), *flags, "--target", other).code == 1


def test_a_column_with_another_sign_is_never_taken():
    table = T.rename(columns={"score": "CD4-"})
    score(table, "--score-column", "CD4+").refused(1, "there is no column 'CD4+'")
    assert value(score(table, "--score-column", "cd4 (-)")) == AUROC
    signed = T[["id"]].assign(label=2 * Y - 1, **{"p_-1": 1 - S, "p_1": S})
    assert value(score(signed)) == AUROC
    score(signed.drop(columns="p_1")).refused(1, "negative class")


def test_signs_that_list_a_columns_values_are_no_part_of_its_name():
    assert value(score(T.rename(columns={"label": "Label (+/-)"}).assign(sex=OTHER))) == AUROC


def test_files_of_a_folder_keep_two_such_columns_apart():
    table = T[["id", "score"]].assign(**{"benign?": OTHER, "benign": Y})
    save("in/a.csv", table[:50])
    save("in/b.csv", table[50:])
    for name, labels in ("benign", Y), ("benign?", OTHER):
        found = run("score", "in", "--label-column", name, "--iterations", 2, "--json").json
        assert found["AUROC Full Dataset"] == pytest.approx(roc_auc_score(labels, S))


def test_a_column_without_the_sign_is_never_taken():
    labels = "--labels", save("labels.csv", T[["id"]].assign(er=Y))
    score(T[["id"]].assign(**{"ER-": S}), *labels, "--target", "ER-").refused(3)
    score(T[["id", "score"]], *labels, "--label-column", "ER-").refused(3, "no column")


@pytest.mark.parametrize("stacked", [False, True])
def test_targets_that_were_packed_without_their_signs_still_open(stacked):
    packed = pd.DataFrame({"filename": T.id, "er": Y, "tumor_10mm": OTHER}).astype(str)
    stacks = {"stack.tiff": packed.assign(index=ROW).to_dict("records")}
    write(Path("truth/labels.json"), stacks if stacked else packed.to_dict("records"))
    write(Path("truth/challenge.toml"), f'tag_key = "{"0" * 32}"\ntargets = ["ER+", "Tumor >10mm"]')
    table = T[["id"]].assign(**{"ER+": S, "ER-": S, "Tumor >10mm": NOISE})
    assert value(score(table, "--labels", "truth")) == (AUROC + roc_auc_score(OTHER, NOISE)) / 2
    score(table, "--labels", "truth", "--target", "ER+", "--target", "ER-").refused(3)


def test_jobs_that_each_wrote_one_logit_are_not_stacks_on_different_scales():
    stacks = simulate.stack_labels(Y, frames=1)
    simulate.write_labels(Path("truth"), stacks)
    simulate.write_input(Path("in"), stacks, np.where(ROW % 9, S, 5 * S - 9))
    assert run("evaluate", "--input", "in", "--ground-truth", "truth", "--output", "out").code == 0
    assert "scale" not in " ".join(json.loads(Path("out/metrics.json").read_text())["warnings"])
