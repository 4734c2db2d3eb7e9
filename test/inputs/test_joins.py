"""Scores meet their own labels, or the join is refused."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import rarescore
from support import simulate
from support.commands import run
from support.simulate import write

Y, S = simulate.scored_cases(90, 30)
T = pd.DataFrame({"id": [f"c{n}" for n in range(len(Y))], "label": Y, "score": S})
AUROC = pytest.approx(roc_auc_score(Y, S), abs=1e-12)
QUICK = "--metric", "auroc", "--iterations", 2


def save(name, table):
    return write(Path(name), table.to_csv(index=False))


@pytest.mark.parametrize(
    ("labels", "scores"), [(["id", "label"], ["score"]), (["label"], ["id", "score"])]
)
def test_ids_on_one_side_need_same_order(labels, scores):
    files = save("a.csv", T[scores]), "--labels", save("labels.csv", T[labels])
    for words in ["score", *QUICK], ["calibrate", "--out", "fit.json"]:
        run(words[0], *files, *words[1:]).refused(1, "--same-order")
        assert run(words[0], *files, *words[1:], "--same-order").code == 0
    scored = run("score", *files, *QUICK, "--same-order", "--json").json
    assert (scored["Score"], scored["warnings"]) == (AUROC, [])
    assert "--same-order" in run("compare", *files, *QUICK).out
    assert run("compare", *files, *QUICK, "--same-order").code == 0

    frames = T[labels].assign(remark="a"), T[scores].assign(remark="a")
    with pytest.raises(rarescore.RarescoreError, match="same_order=True"):
        rarescore.score(*frames)
    assert rarescore.score(*frames, iterations=2, same_order=True).auroc.full == AUROC


def test_without_any_ids_the_order_is_the_same():
    files = save("a.csv", T[["score"]]), "--labels", save("labels.csv", T[["label"]])
    assert run("score", *files, *QUICK, "--json").json["Score"] == AUROC


def test_pack_publishes_the_order():
    labels = save("labels.csv", T[["id", "label"]])
    assert run("pack", labels, *QUICK, "--decimals", 15, "--out", "phase").code == 0
    own_id = pd.read_csv("phase/ground-truth/ids.csv", index_col="public_id").filename
    listed = own_id[json.loads(Path("phase/cases.json").read_text())["ids"]]
    upload = write(Path("in/a.json"), T.set_index("id").score[listed].tolist())
    assert run("check", upload, "--cases", "phase/cases.json").code == 0
    assert run("score", upload, "--labels", "phase/ground-truth", "--json").json["Score"] == AUROC
    run("evaluate", "--input", "in", "--ground-truth", "phase/ground-truth", "--output", ".")
    assert json.loads(Path("metrics.json").read_text())["Score"] == AUROC
    settings = "--settings", write(Path("own.toml"), 'shuffle_seed = 1\nsubmission = "file"')
    run("score", upload, "--labels", labels, *settings).refused(1, "--same-order")


def test_stacks_publish_the_order_of_their_names():
    stacks = dict(enumerate(simulate.stack_labels(Y, frames=60).values()))
    scores = write(Path("a.json"), S.tolist())
    labels = write(Path("up.json"), {"s9.tiff": stacks[0], "s10.tiff": stacks[1]})
    assert run("score", scores, "--labels", labels, *QUICK, "--json").json["Score"] == AUROC
    labels = write(Path("down.json"), {"s10.tiff": stacks[0], "s9.tiff": stacks[1]})
    run("score", scores, "--labels", labels).refused(1, "--same-order")


def test_numbered_patients_are_not_joined_to_numbered_cases():
    table = T.assign(id=T.index, patient_id=T.index[::-1])
    labels = save("labels.csv", table[["id", "patient_id", "label"]])
    words = "score", save("a.csv", table[["patient_id", "score"]]), "--labels", labels, *QUICK
    run(*words).refused(1, "only its patients", "--id-column")
    assert run(*words, "--id-column", "patient_id", "--json").json["Score"] == AUROC


@pytest.mark.parametrize("named", [None, "case"])
def test_series_with_one_index_in_two_orders_are_refused(named):
    labels, scores = T.label.rename_axis(named), T.score.sort_values()
    for call in (
        lambda: rarescore.score(labels, scores),
        lambda: rarescore.score(T[["id", "label"]], scores),
        lambda: rarescore.score(labels, S, groups=scores),
        lambda: rarescore.score(labels, S, by=scores > 0.5),
        lambda: rarescore.score(labels, S, ids=T.id[::-1]),
        lambda: rarescore.ppv_at_recall(labels, scores),
    ):
        with pytest.raises(rarescore.RarescoreError, match="in another order"):
            call()
    assert "in another order" in rarescore.compare(labels, {"a": scores}).rejected[0].reason
    assert rarescore.score(labels, scores.loc[labels.index], iterations=2).auroc.full == AUROC


def test_a_test_set_keeps_its_index_beside_a_new_series():
    labels = T.label.set_axis(np.random.RandomState(0).permutation(500)[: len(Y)])
    assert rarescore.score(labels, pd.Series(S), iterations=2).auroc.full == AUROC


def test_the_ppv_joins_by_an_index_of_ids():
    table = T.set_index("id")
    assert rarescore.ppv_at_recall(table.label, table.score[::-1]) == rarescore.ppv_at_recall(Y, S)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(["1", "2", "3", "4"], ["04", "03", "02", "01"]), ([1, 2, 3, 4], ["4", "3", "2", "1"])],
)
def test_series_whose_ids_are_spelt_otherwise_are_not_joined_by_position(ours, theirs):
    labels, scores = pd.Series([0, 0, 1, 1], ours), pd.Series([0.9, 0.8, 0.2, 0.1], theirs)
    with pytest.raises(rarescore.RarescoreError, match=r"scores\.to_numpy"):
        rarescore.score(labels, scores)
    assert rarescore.score(labels, scores.to_numpy(), iterations=2).auroc.full == 0
