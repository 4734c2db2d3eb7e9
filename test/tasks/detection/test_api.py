import dataclasses
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB

import rarescore
from support import reference, simulate
from support.commands import needs_extra, run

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


def test_result_is_frozen_readable_and_the_commands_document():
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


@pytest.mark.parametrize("names", [("benign", "malignant"), (1, 2), (2, 1), ("z", "a"), (1, 0)])
@pytest.mark.parametrize("model", [LogisticRegression(), GaussianNB()])
def test_the_scorer_takes_pos_label(names, model):
    features, labels = SCORES[:, None], np.array(names)[LABELS]
    expected = cross_val_score(model, features, LABELS, scoring=rarescore.ppv_scorer())
    found = cross_val_score(
        model, features, labels, scoring=rarescore.ppv_scorer(pos_label=names[1])
    )
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("names", "given"), [(("benign", "malignant"), None), ((1, 2), None), ((1, 2), 3)]
)
def test_the_scorer_asks_for_pos_label(names, given):
    features, labels = SCORES[:, None], np.array(names)[LABELS]
    with pytest.raises(rarescore.LabelsError, match=f"classes are .*{names[0]}.*pos_label"):
        rarescore.ppv_scorer(pos_label=given)(GaussianNB().fit(features, labels), features, labels)


def test_tensors_of_any_precision_with_or_without_a_gradient():
    torch = needs_extra()
    half = torch.tensor(SCORES, requires_grad=True).bfloat16()
    expected = rarescore.score(LABELS, half.detach().float().numpy())
    for scores in half, half[:, None], list(half):
        assert rarescore.score(torch.tensor(LABELS), scores) == expected


def test_dataframes_are_read_as_files_are():
    frame = pd.DataFrame(
        {"filename": [f"{n}.png" for n in range(340)], "label": LABELS, "p": SCORES}
    )
    expected = rarescore.score(LABELS, SCORES, frame.filename)
    labels, scores = frame[["filename", "label"]], frame[["filename", "p"]][::-1]
    assert rarescore.score(frame) == rarescore.score(labels, scores) == expected
    assert (
        rarescore.score(labels, SCORES) == rarescore.score(frame.set_index("filename")) == expected
    )
    assert expected.to_frame().loc["AUROC", "value"] == expected.auroc.value
    ranking = rarescore.compare(labels, {"a": scores, "short": scores[1:], "b": -SCORES})
    assert ranking.to_frame().Score.to_dict() == {
        "a": expected.score,
        "b": ranking.entries[1].result.score,
    }
    assert "1 missing id" in dict(ranking.rejected)["short"]
    assert rarescore.compare(labels, {"short": scores[1:]}).to_frame().empty
    with pytest.raises(rarescore.SubmissionError, match="one type"):
        rarescore.score(labels, scores.assign(p=[0.5, "x"] * 170))


def test_a_threshold_stands_beside_its_own_rates():
    result = rarescore.score(LABELS, SCORES, estimate="draws")
    found, false = (int(np.sum(SCORES[side == LABELS] >= result.threshold)) for side in (1, 0))
    counts = result.to_dict()["at_threshold"]
    assert (counts["recall"], counts["false_positive_rate"]) == (found / 40, false / 300)
    (paragraph,) = [
        " ".join(p.split()) for p in str(result).split("\n\n") if str(result.threshold) in p
    ]
    assert f"{false} false positives ({false / 300:.1%}" in paragraph
    assert f"{result.to_dict()['operating_point']['false_positive_rate']:.1%}" not in paragraph


@pytest.mark.parametrize(
    "scores",
    [SCORES, 1 - (1 - SCORES) * 1e-9, SCORES * 1e-30, SCORES - 5e7, SCORES.astype(np.float32)],
    ids=["plain", "near 1", "near 0", "large", "float32"],
)
def test_the_printed_threshold_gives_the_printed_counts(scores):
    text = " ".join(str(rarescore.score(LABELS, scores)).split())
    printed = re.search(r"threshold (\S+) finds (\d+) of .* with (\d+) false positives", text)
    alarms = scores.astype(float) >= float(printed[1])
    assert alarms[LABELS == 1].sum() == int(printed[2]) == 36
    assert alarms[LABELS == 0].sum() == int(printed[3])


def test_few_negatives_warn_of_bias_with_the_figure_that_needs_no_draws():
    labels, scores = simulate.scored_cases(66, 71)
    expected = reference.threshold_rule(labels, scores, ratio=100)[0]
    result = rarescore.score(labels, scores, estimate="draws")
    assert result.score > 3 * expected
    assert [w for w in result.warnings if "biased upward" in w and f"is {expected:.4f}" in w]
    assert not [
        w for w in rarescore.score(*simulate.scored_cases(3000, 71)).warnings if "biased" in w
    ]


def test_the_ratio_is_said_to_have_no_effect_on_draws_of_patients():
    arguments = {"resample": "patient", "groups": np.arange(340), "iterations": 20}
    usual, other = (rarescore.score(LABELS, SCORES, ratio=r, **arguments) for r in (100, 5))
    assert usual.score == other.score
    assert "ratio has no effect" in " ".join(str(usual).split())
    assert [warning for warning in other.warnings if "ratio has no effect" in warning]


def test_an_index_of_ids_is_joined_on():
    frame = pd.DataFrame({"id": [f"i{n}" for n in range(340)], "label": LABELS, "score": SCORES})
    indexed, expected = frame.set_index("id"), rarescore.score(LABELS, SCORES).auroc.full
    for labels in indexed[["label"]], indexed.label, frame[["id", "label"]]:
        for scores in indexed[["score"]][::-1], indexed.score[::-1]:
            assert rarescore.score(labels, scores).auroc.full == expected
        with pytest.raises(rarescore.SubmissionError, match="1 missing"):
            rarescore.score(labels, indexed.score.rename({"i0": "other"}))


def test_a_warning_that_differs_only_in_its_figure_is_given_once():
    teams = {str(n): SCORES + n * LABELS / 10 for n in range(5)}
    ranking = rarescore.compare(LABELS, teams, iterations=20, estimate="draws")
    assert str(ranking).count("biased upward") == 1


def test_indexes_that_differ_by_folder_or_extension_are_joined_by_id():
    labels = pd.Series([0, 0, 0, 1, 1, 1], list("abcdef"))
    scores = pd.Series(np.arange(6.0), [f"x/{name}.png" for name in "abcdef"])
    assert rarescore.score(labels, scores[::-1], iterations=10).auroc.full == 1


def test_results_and_rankings_compare_by_their_figures():
    labels, scores = [0, 0, 0, 1, 1, 1, 0], np.array([0.1, 0.2, 0.6, 0.5, 0.8, 0.9, 0.3])
    result = rarescore.score(labels, scores, by=list("aaaaaab"), iterations=10)
    assert pickle.loads(pickle.dumps(result)) == result
    assert [(g.values, g.has_score) for g in result.groups] == [
        ({"group": "a"}, True),
        ({"group": "b"}, False),
    ]
    teams = {"one": scores, "other": -scores}
    assert rarescore.compare(labels, teams) == rarescore.compare(labels, teams)
