"""Tables as studies have them: several classes, long tables, overlapping splits and subsets."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, cohen_kappa_score, roc_auc_score

import rarescore
from support import simulate
from support.commands import assert_holds, run, shared
from support.simulate import write

Y, S = simulate.scored_cases(40, 20, auroc=0.8)
ROW = np.arange(len(Y))
T = pd.DataFrame({"id": [f"c{n:02}.png" for n in ROW], "label": Y, "score": S})
RNG = np.random.RandomState(0)
LONG = pd.concat(
    T.assign(reader=reader, aid=aid, score=S + RNG.normal(0, 0.3, len(S)), seconds=RNG.rand(len(S)))
    for reader in ("Ann", "Bo")
    for aid in (2, 10)
).sample(frac=1, random_state=0, ignore_index=True)
AUROC = "AUROC Full Dataset"


def save(name, table):
    return write(Path(name), table.to_csv(index=False))


def score(table, *flags):
    path = save("a.csv", table) if hasattr(table, "to_csv") else table
    return run("score", path, *flags, "--iterations", 20, "--json")


def auroc(table):
    return pytest.approx(roc_auc_score(table.label, table.score), abs=1e-12)


def advised(message):
    """The flags of the command that a message gives."""
    return shlex.split(re.search("`rarescore score (.*?)`", message)[1])


@pytest.mark.parametrize("folder", ["inputs/values", "inputs/studies"])
def test_the_shared_cases(folder, monkeypatch):
    monkeypatch.chdir(shared(folder))
    for case in json.loads(Path("cases.json").read_text()):
        outcome, expected = score(case["file"], *case["args"]), case["outcome"]
        if "exit" in expected:
            outcome.refused(expected["exit"], expected["names"])
        elif "groups" in expected:
            found = sorted(group[AUROC] for group in outcome.json["groups"])
            assert found == pytest.approx(expected["groups"], abs=1e-12)
            assert "Score" not in outcome.json
        else:
            assert expected.pop("warns", False) == ("--partial" in str(outcome.json["warnings"]))
            assert_holds(outcome.json, expected)


GRADES = T.assign(label=np.where(Y, 2 + ROW % 2, ROW % 2))


def test_several_positive_classes_by_flags_in_the_settings_and_in_python():
    by_flags = score(GRADES, "--positive", 2, "--positive", 3).json
    assert by_flags[AUROC] == auroc(T)
    assert "positive:2,3" in by_flags["signature"]
    assert (
        score(GRADES, "--settings", write(Path("a.toml"), 'positive = ["2", "3"]')).json == by_flags
    )
    for positive in [2, 3], np.array([2.0, 3.0]), {"3", "2"}:
        found = rarescore.score(GRADES.label, S, T.id, iterations=20, positive=positive)
        assert found.to_dict() == by_flags
    write(Path("a.toml"), 'metrics.A = { kind = "auroc", positive = ["2", "3"] }')
    own = score(GRADES, "--settings", "a.toml", "--estimate", "full-set")
    assert own.json["Score"] == auroc(T)
    score(GRADES, "--positive", 2, "--positive", 4).refused(3, "positive class '4'")
    score(GRADES, "--positive", 2, "--positive", 3, "--ignore", 3).refused(2, "ignore leaves out")


def test_several_positive_classes_outlive_packing():
    flags = "--positive", 2, "--positive", 3
    packed = run("pack", save("labels.csv", GRADES[["id", "label"]]), *flags, "--out", "phase")
    assert packed.code == 0, packed.err
    found = score(T[["id", "score"]], "--labels", "phase/ground-truth").json
    assert found[AUROC] == auroc(T)


@pytest.mark.parametrize("columns", [["prob_2"], ["prob_2", "prob_3"], ["2", "3", "0"]])
def test_the_score_of_one_class_is_not_that_of_several(columns):
    table = GRADES[["id", "label"]].assign(**dict.fromkeys(columns, S))
    score(table, "--positive", 2, "--positive", 3).refused(1, "the sum of their probabilities")


@pytest.mark.parametrize("share", [0.1, 0.7])
def test_the_advice_on_minus_one_leaves_those_cases_out(share):
    kept = np.random.RandomState(1).rand(len(Y)) > share
    table = T.assign(label=np.where(kept, Y, -1))
    score(table).refused(3, "unknown class '-1'", "give --ignore=-1.")
    assert score(table, "--ignore=-1").json[AUROC] == auroc(T[kept])


@pytest.mark.parametrize("blank", ["", "NA"])
def test_the_advice_on_a_missing_class_leaves_those_cases_out(blank):
    table = T.assign(label=np.where(ROW % 7, Y.astype(str), blank))
    flags = re.search(r"out with (--ignore \S+)\.", score(table).refused(3))[1]
    assert score(table, *shlex.split(flags)).json[AUROC] == auroc(T[ROW % 7 > 0])


@pytest.mark.parametrize("name", ["{}", "prob_{}", "p{}"])
def test_a_score_for_each_class_is_scored_by_targets(name):
    labels, scores = ROW % 3, np.random.RandomState(3).rand(len(Y), 3)
    table = T[["id"]].assign(label=labels, **{name.format(n): scores[:, n] for n in range(3)})
    score(table).refused(1, "--target", "--positive")
    targets = [word for n in range(3) for word in ("--target", n)]
    found = score(table, *targets, "--metric", "auroc", "--estimate", "full-set").json
    mean = np.mean([roc_auc_score(labels == n, scores[:, n]) for n in range(3)])
    assert found["Score"] == pytest.approx(mean, abs=1e-12)


def test_the_column_of_the_positive_class_is_the_score_and_not_the_id():
    groups = np.where(Y, "Case", "Control")
    table = pd.DataFrame({"group": groups, "Control": 1 - S, "Case": S})
    assert score(table, "--positive", "Case").json[AUROC] == auroc(T)
    numbered = pd.DataFrame({"case": ROW, "group": groups, "model": S})
    assert "ids from column 'case'" in score(numbered, "--positive", "Case").err


@pytest.mark.parametrize("apart", [False, True])
def test_a_reader_study_is_scored_group_by_group(apart):
    table = LONG.drop(columns="label") if apart else LONG
    labels = ["--labels", save("labels.csv", T[["id", "label"]])] if apart else []
    flags = advised(score(table, *labels).refused(1, "60 repeated ids"))
    assert flags == ["--by", "reader", "--by", "aid"]
    assert advised(score(table, *labels, "--by", "aid").refused(1)) == flags

    found = score(table, *labels, *flags).json
    assert [group["name"] for group in found["groups"]] == ["Ann, 2", "Ann, 10", "Bo, 2", "Bo, 10"]
    assert not {"Score", "AUROC", "threshold", "at_threshold"} & found.keys()
    for group, (_, rows) in zip(found["groups"], LONG.groupby(["reader", "aid"]), strict=True):
        alone = score(rows).json
        assert group[AUROC] == auroc(rows)
        assert group["values"] == {"reader": rows.reader.iloc[0], "aid": str(rows.aid.iloc[0])}
        assert all(group[key] == alone[key] for key in ("Score", "threshold", "operating_point"))
    for key, mean in found["mean_of_groups"].items():
        assert mean == pytest.approx(np.mean([group[key] for group in found["groups"]]))
    assert {"Score", "AUROC", AUROC, "AUPRC"} <= found["mean_of_groups"].keys()


def test_the_terminal_shows_each_group_and_their_mean():
    flags = "--by", "reader", "--by", "aid", "--metric", "auroc", "--estimate", "full-set"
    printed = run("score", save("a.csv", LONG), *flags, "--iterations", 20).out
    values = [roc_auc_score(rows.label, rows.score) for _, rows in LONG.groupby(["reader", "aid"])]
    shown = re.findall(r"^(?:Ann|Bo|\(mean).*? (0\.\d+)", printed, re.MULTILINE)
    assert list(map(float, shown)) == pytest.approx([*values, np.mean(values)], abs=1e-4)
    assert "not pooled" in printed


def test_overlapping_splits_are_scored_file_by_file():
    parts = {"fold_0": T[ROW % 3 > 0], "fold_1": T[ROW % 3 < 2].assign(score=lambda t: -t.score)}
    for name, part in parts.items():
        save(f"own/{name}.csv", part)
        save(f"apart/{name}.csv", part.drop(columns="label"))
    for words in ["own"], ["apart", "--labels", save("labels.csv", T[["id", "label"]])]:
        assert advised(score(*words).refused(1)) == ["--by", "file"]
        groups = score(*words, "--by", "file").json["groups"]
        assert {g["name"]: g[AUROC] for g in groups} == {n: auroc(p) for n, p in parts.items()}


def test_several_columns_without_repeats_keep_the_pooled_figures():
    table = T.assign(centre=np.where(ROW % 2, "south", "North"), scanner=ROW // 2 % 2)
    table.loc[::4, "centre"] = "NORTH"
    found = score(table, "--by", "centre", "--by", "scanner").json
    assert (found[AUROC], "mean_of_groups" in found) == (auroc(T), False)
    expected = [auroc(rows) for _, rows in table.groupby([table.centre.str.lower(), "scanner"])]
    assert [group[AUROC] for group in found["groups"]] == expected
    assert len(score(table, "--by", "centre").json["groups"]) == 2


def test_a_group_with_one_class_is_left_out_of_the_mean_with_a_warning():
    table = pd.concat([T.assign(reader="a"), T[Y == 1].assign(reader="b")])
    found = score(table, "--by", "reader").json
    assert found["mean_of_groups"][AUROC] == auroc(T)
    assert "leaves out 'b'" in " ".join(found["warnings"])
    one_class_each = table.assign(reader=lambda t: t.reader + t.label.astype(str))
    score(one_class_each, "--by", "reader").refused(3, "No group can be scored")


def test_a_mere_duplicate_is_not_explained_by_a_measurement():
    table = pd.concat([T, T[:1]]).assign(seconds=RNG.rand(len(T) + 1), centre="a")
    assert "--by" not in score(table).refused(1, "Give each id once")
    assert "--by" not in score(table, "--by", "centre").refused(1, "1 repeated id")


@pytest.mark.parametrize("name", ["Case number", "Row Index", "patient_id", "subject", "index"])
def test_repeats_in_a_column_that_is_not_known_as_the_id_are_refused(name):
    table = LONG.assign(id=LONG.id.str[1:3].astype(int)).rename(columns={"id": name})[3:]
    found = score(table, *advised(score(table).refused(1))).json
    assert len(found["groups"]) == 4 and AUROC not in found  # nothing is pooled
    assert score(table, "--patient-column", name).json[AUROC] == auroc(table)


def test_two_eyes_with_their_own_labels_are_no_repeated_readings():
    table = T.drop(columns="id").assign(patient_id=ROW // 2, eye=ROW % 2)
    assert score(table).json[AUROC] == auroc(table)


def test_cases_that_repeat_beside_a_unique_id_for_each_reading_are_refused():
    table = LONG.assign(ReadingID=[f"r{row}" for row in LONG.index])
    flags = advised(score(table).refused(1))
    assert len(score(table, *flags).json["groups"]) == 4


def test_repeated_cases_are_not_ranked_reported_or_accepted_by_the_container():
    labels, long = save("truth/labels.csv", T[["id", "label"]]), LONG.drop(columns="label")
    flags = "--labels", labels, "--by", "reader", "--by", "aid"
    score(long, *flags, "--report", "page").refused(2, "--report")
    score(long, *flags, "--timeline", "t.svg").refused(2, "--timeline")
    assert not Path("page").exists()
    save("in/a.csv", long)
    ranked = run("compare", "in/a.csv", save("b.csv", T[["id", "score"]]), *flags[:2], "--json")
    assert "rarescore score --by" in json.loads(ranked.out)["rejected"][0]["reason"]
    public = run("evaluate", "--input", "in", "--ground-truth", "truth", "--output", "out")
    assert "--" not in public.refused(1, "repeated ids")


def test_partial_scores_the_cases_that_have_a_prediction():
    labels = "--labels", save("labels.csv", T[["id", "label"]].assign(centre=ROW % 2))
    seen = T[ROW % 3 > 0][::-1]
    stems = seen[["id", "score"]].assign(id=seen.id.str.removesuffix(".png"))
    blank = T.assign(score=np.where(ROW % 3, S, np.nan))
    assert advised(score(stems, *labels).refused(1, "20 missing ids")) == ["--partial"]
    alone = score(seen).json
    for words in [stems, *labels], [blank], [blank.drop(columns="label"), *labels]:
        assert score(*words).code == 1
        found = score(*words, "--partial").json
        assert (found[AUROC], found["Score"]) == (auroc(seen), alone["Score"])
        assert re.search("Left out 20 .* of 60", " ".join(found["warnings"]))
        assert "partial" in found["signature"]
    groups = score(stems, *labels, "--partial", "--by", "centre").json["groups"]
    assert [g[AUROC] for g in groups] == [auroc(seen[seen.index % 2 == n]) for n in (0, 1)]
    assert score(T, *labels, "--partial").json == score(T, *labels).json


def test_partial_does_not_pass_over_other_faults():
    labels = "--labels", save("labels.csv", T[["id", "label"]]), "--partial"
    score(T[["id", "score"]].replace("c03.png", "x"), *labels).refused(1, "1 extra id ('x')")
    score(T[["score"]][:30], *labels).refused(2, "need ids")
    score(T[Y == 1][["id", "score"]], *labels).refused(1, "no negative case")
    write(Path("a.toml"), "partial = true")
    score(T, "--settings", "a.toml").refused(3, "unknown key 'partial'")


def test_python_takes_by_as_values_or_as_column_names():
    expected = score(LONG, "--by", "reader", "--by", "aid").json
    arrays = LONG.label, LONG.score, LONG.id
    tables = T[["id", "label"]], LONG.drop(columns="label")
    for result in (
        rarescore.score(LONG, by=["reader", "aid"], iterations=20),
        rarescore.score(*tables, by=["reader", "aid"], iterations=20),
        rarescore.score(*arrays, by=LONG[["reader", "aid"]], iterations=20),
    ):
        assert result.to_dict() == expected
        assert result.score == expected["mean_of_groups"]["Score"]
    pooled = rarescore.score(Y, S, by=ROW % 2, iterations=20)
    assert pooled.auroc.full == auroc(T)
    odd = average_precision_score(Y[1::2], S[1::2])
    assert pooled.groups[1].result.auprc.full == pytest.approx(odd)
    with pytest.raises(rarescore.RarescoreError, match="repeated ids"):
        rarescore.score(*arrays, by=LONG.reader)
    with pytest.raises(rarescore.RarescoreError, match="by has 2 values"):
        rarescore.score(Y, S, by=[0, 1])


def test_rows_that_are_merged_are_not_warned_of_as_repeats():
    merge = write(Path("a.toml"), 'aggregate = { by = "patient" }')
    found = score(LONG.rename(columns={"id": "patient"}), "--settings", merge).json
    assert "repeat" not in " ".join(found["warnings"])


def test_partial_keeps_a_grade_or_decision_that_looks_missing():
    names = np.array(["none", "mild", "severe"])
    true, given = ROW % 3, np.where(ROW % 4, ROW % 3, 0)
    table = T.assign(label=names[true], score=np.where(ROW < 5, "", names[given]))
    kappa = "--metric", "kappa:grades=none+mild+severe", "--estimate", "full-set"
    found = score(table, *kappa, "--partial").json
    assert found["Score"] == pytest.approx(cohen_kappa_score(true[5:], given[5:]))

    alarm = np.median(S) < S
    table = T.assign(label=np.where(Y, "+", "-"), score=np.where(alarm, "+", "-"))
    found = score(table, "--positive", "+", "--negatives=-", "--threshold", 0.5, "--partial").json
    assert found["Specificity"] == pytest.approx(1 - alarm[Y == 0].mean())


def test_a_reader_who_skips_cases_is_named():
    flags = "--labels", save("labels.csv", T[["id", "label"]]), "--by", "reader"
    table = pd.concat([T.assign(reader="Ann"), T.assign(reader="Bo")]).drop(columns="label")
    assert not score(table, *flags).json["warnings"]
    assert "'Bo' has 50 of 60" in " ".join(score(table[:-10], *flags).json["warnings"])
    blank = table.assign(score=[*table.score[:-10], *[np.nan] * 10])
    assert score(blank, *flags, "--partial").json["signature"].endswith("|partial:-10")


def test_labels_that_repeat_name_the_column_that_explains_it():
    labels = save("labels.csv", LONG.drop(columns="score"))
    flags = advised(score(LONG.drop(columns="label"), "--labels", labels).refused(3, "one table"))
    assert len(score(LONG, *flags).json["groups"]) == 4


def test_by_file_means_the_files_of_the_predictions():
    for name, rows in {"north": ROW % 2 == 0, "south": ROW % 2 == 1}.items():
        save(f"labels/{name}.csv", T[rows][["id", "label"]])
    folds = {f"fold_{n}": T[n == ROW % 3] for n in range(3)}
    for name, fold in folds.items():
        save(f"folds/{name}.csv", fold[["id", "score"]])
    groups = score("folds", "--labels", "labels", "--by", "file").json["groups"]
    assert {g["name"]: g[AUROC] for g in groups} == {n: auroc(f) for n, f in folds.items()}


def test_the_advice_on_minus_one_in_python_leaves_those_cases_out():
    labels = np.where(ROW % 5, Y, -1)
    for given in (labels, S), (T.assign(label=labels),):
        with pytest.raises(rarescore.LabelsError) as refusal:
            rarescore.score(*given)
        settings = json.loads(re.search(r"settings=(\{.*?\})", str(refusal.value))[1])
        found = rarescore.score(*given, settings=settings, iterations=20)
        assert found.auroc.full == auroc(T[ROW % 5 > 0])
    with pytest.raises(rarescore.LabelsError, match="To leave out the cases of '-1', remove them"):
        rarescore.ppv_at_recall(labels, S)


def test_python_reads_a_pandas_index_of_cases():
    long = LONG.set_index("id")
    found = rarescore.score(long.label, long.score, by=long[["reader", "aid"]], iterations=20)
    assert found.to_dict() == score(LONG, "--by", "reader", "--by", "aid").json
    with pytest.raises(rarescore.RarescoreError, match=r"index repeats.*groups=labels\.index"):
        rarescore.score(long.label, long.score)
    pooled = rarescore.score(long.label, long.score, groups=long.index, iterations=20)
    assert pooled.auroc.full == auroc(LONG)

    table = T.assign(centre=ROW % 2, patient=ROW // 7).set_index("id")
    in_order, backwards = (
        rarescore.score(
            table.label, S, by=each.centre, groups=each.patient, iterations=20, estimate="full-set"
        )
        for each in (table, table[::-1])
    )
    assert backwards.to_dict() == in_order.to_dict()
    assert backwards.groups[0].result.auroc.full == auroc(T[::2])


def test_a_blank_group_and_one_that_is_called_so_stay_apart():
    by = ["", "(blank)", "x"] * 20
    result = rarescore.score([0, 1] * 30, np.arange(60), by=by, iterations=10)
    sizes = {group.name: group.positives + group.negatives for group in result.groups}
    assert sizes == {"(blank)": 20, "'(blank)'": 20, "x": 20}


def test_python_keeps_the_note_that_it_turned_the_scores_round():
    table = pd.DataFrame({"id": list("abcd"), "label": [0, 0, 1, 1], "y_pred": [0, 0, 1, 1]})
    result = rarescore.score(table.assign(confidence=[0.9, 0.6, 0.7, 0.8]), iterations=10)
    (note,) = (each for each in result.notes if "one less it" in each)
    assert f"Note: {note}" in str(result)
