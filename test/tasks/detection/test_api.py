import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB

import rarescore
from support import reference, simulate
from support.commands import run

LABELS, SCORES = simulate.scored_cases(300, 40)


@pytest.mark.parametrize(
    "labels",
    [
        LABELS.tolist(),
        LABELS == 1,
        2.0 * LABELS - 1,
        np.where(LABELS, "Neo", " NDBE"),
        pd.Series(LABELS, index=range(340, 0, -1)),
        LABELS[:, None],
    ],
)
def test_labels_in_any_usual_form(labels):
    assert rarescore.score(labels, SCORES[:, None]) == rarescore.score(LABELS, SCORES.tolist())


@pytest.mark.parametrize(
    ("arguments", "kind", "words"),
    [
        (([0, 1], [0.1]), rarescore.SubmissionError, "1 value but there are 2"),
        (([0, 1], [0.1, np.nan]), rarescore.SubmissionError, r"scores\[1\] is nan"),
        (([0, 1], [0.1, None]), rarescore.SubmissionError, r"scores\[1\]"),
        (([0, 1], [0.1, True]), rarescore.SubmissionError, r"scores\[1\]"),
        (([0, 1], np.array(["0.1", "0.2"])), rarescore.SubmissionError, r"scores\[0\]"),
        (([0, 1], np.ma.array([1, 2], mask=[0, 1])), rarescore.SubmissionError, "masked"),
        (
            ([0, 1], [[0.9, 0.1], [0.2, 0.8]]),
            rarescore.SubmissionError,
            "two logits, give the second minus the first",
        ),
        (([0, 1, 2], [1, 2, 3]), rarescore.LabelsError, r"labels\[2\]: unknown class '2'"),
        (([0, 1, -1, 0], [1, 2, 3, 4]), rarescore.LabelsError, "unknown class '-1'"),
        (([0, 1, np.nan], [1, 2, 3]), rarescore.LabelsError, "class is missing"),
        (([0, 0], [1, 2]), rarescore.LabelsError, "no positive"),
        (([], []), rarescore.LabelsError, "shape"),
        (([0, 1], [1, 2], ["a", "a"]), rarescore.LabelsError, "1 repeated id"),
        (([0, 1], [1, 2], None, -1), rarescore.RarescoreError, "seed"),
        (([0, 1], [1, 2], None, 0, 10**9), rarescore.RarescoreError, "iterations"),
    ],
)
def test_bad_arguments_are_refused(arguments, kind, words):
    with pytest.raises(kind, match=words):
        rarescore.score(*arguments)


def test_result_is_frozen_readable_and_the_commands_document(here):
    ids = [f"img{n}" for n in range(len(LABELS))]
    result = rarescore.score(LABELS, SCORES, ids, seed=np.int64(3))
    pd.DataFrame({"id": ids, "label": LABELS, "score": SCORES}).to_csv("a.csv", index=False)
    assert result.to_dict() == run("score", "a.csv", "--seed", 3, "--json").json
    assert str(result) in run("score", "a.csv", "--seed", 3).out
    assert f"Score {result.score:.4f}: the leaderboard ranks on this. Chance" in str(result)
    assert "order:ids" in result.signature
    assert "order:given" in rarescore.score(LABELS, SCORES).signature
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.threshold = 0


def test_another_recall_renames_the_keys_without_a_dot():
    assert "PPV@92_5RECALL Full Dataset" in rarescore.score(LABELS, SCORES, recall=0.925).to_dict()


@pytest.mark.parametrize("model", [LogisticRegression(), GaussianNB()])
@pytest.mark.parametrize("names", [(0, 1), ("ndbe", "neo"), ("normal", "neoplasia")])
def test_scorer_follows_the_positive_class(model, names):
    features, labels = SCORES[:, None], np.array(names)[LABELS]
    folds = list(StratifiedKFold(2).split(features, LABELS))
    expected = []
    for train, test in folds:
        scores = model.fit(features[train], LABELS[train]).predict_proba(features[test])[:, 1]
        expected.append(reference.threshold_rule(LABELS[test], scores, 0.8, 50)[0])
    scorer = pickle.loads(pickle.dumps(rarescore.ppv_scorer(0.8, 50)))
    got = cross_val_score(model, features, labels, cv=folds, scoring=scorer)
    assert got == pytest.approx(expected)
    search = GridSearchCV(model, {}, cv=folds, scoring=scorer).fit(features, labels)
    assert search.best_score_ == pytest.approx(np.mean(expected))
