import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rarescore
from support import simulate
from support.commands import ROOT, run
from support.simulate import write

Y, S = simulate.scored_cases(2937, 158)
TABLE = pd.DataFrame({"id": [f"i{n}" for n in range(len(Y))], "label": Y, "score": S})


def test_check_lists_every_problem_of_a_table():
    write(Path("a.csv"), "id,score\na,0.1\nb,\nc,high\na,0.4\nx,0.5\nf,0,6\n")
    write(Path("cases.json"), {"format_version": 1, "task": "detection", "ids": list("abcde")})
    outcome = run("check", "a.csv", "--cases", "cases.json")
    assert outcome.code == 1
    for words in ("row 3", "row 4", "row 7", "1 repeated id", "2 missing ids", "1 extra id"):
        assert words in outcome.out
    assert len(json.loads(run("check", "a.csv", "--json").out)["problems"]) == 4


def test_check_lists_every_problem_of_every_job():
    stacks = simulate.stack_labels(Y[:40], frames=10)
    jobs = simulate.write_input(Path("in"), stacks, S)
    paths = [simulate.output_path(Path("in"), job["pk"]) for job in jobs]
    write(paths[0], [0.1, None, "a", *S[:7]])
    write(paths[1], S[:9].tolist())
    paths[2].unlink()
    counts = dict.fromkeys([*stacks, "other.tiff"], 10)
    write(Path("cases.json"), {"format_version": 1, "task": "detection", "stacks": counts})
    outcome = run("check", "in", "--cases", "cases.json")
    assert outcome.code == 1
    for words in ("frame 1", "frame 2", "9 scores", "file is missing", "other.tiff", "5 problems"):
        assert words in outcome.out


@pytest.mark.parametrize(
    ("scores", "word"),
    [
        (0 * S, "constant"),
        ((S > 0.5) * 1, "binary"),
        (np.minimum(2 * S, 1), "saturated"),
        (np.maximum(S, 0.05), "saturated"),
        (S, None),
    ],
)
def test_check_warns_without_labels(scores, word):
    TABLE[["id"]].assign(score=scores).to_csv("a.csv", index=False)
    warnings = run(
        "check", "a.csv", "--cases", write(Path("ids.txt"), "\n".join(TABLE.id)), "--json"
    ).json["warnings"]
    assert [word in warning for warning in warnings] == ([True] if word else [])


def test_check_names_a_stack_on_another_scale():
    for name, scores in {"a": S[:50], "b": S[50:100], "c": 20 * S[:50] - 9}.items():
        write(Path(f"in/{name}.json"), scores.tolist())
    outcome = run("check", "in")
    assert outcome.code == 0
    assert "differs in 1 of 3 stacks" in outcome.out
    assert "c.json" in outcome.out


def test_each_group_is_scored_as_if_alone():
    centre = np.where(np.arange(len(Y)) % 3, "st. mary", "b")
    centre[np.flatnonzero(Y == 0)[:50]] = "clean"
    TABLE.assign(Center=centre).to_csv("a.csv", index=False)
    document = run("score", "a.csv", "--by", "centre", "--json").json
    b, clean, mary = document["groups"]
    for group in (b, mary):
        part = TABLE[centre == group["name"]]
        alone = rarescore.score(part.label, part.score, part.id).to_metrics()
        del alone["signature"]
        assert alone.items() <= group.items()
        assert (group["positives"], group["negatives"]) == (sum(part.label), sum(1 - part.label))
    assert clean["Score"] is clean["AUROC"] is clean["at_threshold"]["recall"] is None
    assert "no positive" in clean["reason"]
    flagged = S[centre == "clean"] >= document["threshold"]
    assert clean["at_threshold"]["false_positive_rate"] == flagged.mean()
    run("score", "a.csv", "--by", "centr").refused(2, "Did you mean 'Center'?")


def test_a_predictions_column_follows_its_ids_and_centres_follow_patients():
    TABLE[["id", "label"]].to_csv("labels.csv")
    TABLE[["id", "score"]].assign(kind=Y).iloc[::-1].to_csv("a.csv")
    groups = run("score", "a.csv", "--labels", "labels.csv", "--by", "kind", "--json").json[
        "groups"
    ]
    assert [(g["positives"], g["negatives"]) for g in groups] == [(0, 2937), (158, 0)]
    sample = ROOT / "test/input", "--labels", ROOT / "ground-truth"
    groups = run("score", *sample, "--by", "centre", "--json").json["groups"]
    assert [group["name"] for group in groups] == ["sima", "simb", "simc", "simd"]


@pytest.mark.parametrize("seed", range(8))
def test_pooling_warns_only_when_folds_differ_in_scale(seed):
    labels, scores = simulate.scored_cases(2937, 158, seed=seed)
    fold = np.arange(len(labels)) % 5
    for power, warned in ((1, False), (3.0 ** (fold - 2), True)):
        TABLE.assign(label=labels, score=scores**power, fold=fold).to_csv("a.csv")
        warnings = run("score", "a.csv", "--json").json["warnings"]
        assert any("within folds" in warning for warning in warnings) == warned
