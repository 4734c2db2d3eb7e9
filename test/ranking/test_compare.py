import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata

import rarescore
from support import screening_reference as slow
from support import simulate
from support.commands import ROOT, run
from support.simulate import write


@pytest.fixture
def teams(here):
    simulate.write_teams(here, {"b": 0.8, "a.v1": 0.93, "c": 0.7}, 600, 120)


def compare(*words):
    return run("compare", *words, "--labels", "labels.csv", "--json")


def test_each_row_is_its_own_score(teams):
    flags = ["--by", "centre", "--seed", 4, "--resample", "patient", "--iterations", 50]
    document = compare("teams", *flags).json
    assert [row["name"] for row in document["submissions"]] == ["a.v1", "b", "c"]
    assert document["resampled_by"] == "patient"
    for row in document["submissions"]:
        own = run("score", f"teams/{row['name']}.csv", "--labels", "labels.csv", "--json", *flags)
        assert own.json.items() <= row.items()


def test_python_gives_the_same_document(teams):
    paths = {path.stem: path for path in Path("teams").iterdir()}
    assert rarescore.compare("labels.csv", paths).to_dict() == compare(*paths.values()).json


def test_broken_submissions_are_listed_and_the_rest_ranked(teams):
    write(Path("teams/short.csv"), "filename,score\nx,0.5\n")
    outcome = compare(*Path("teams").iterdir(), "absent.csv", ROOT / "test/input")
    document = json.loads(outcome.out)
    assert (outcome.code, len(document["submissions"]), len(document["pairs"])) == (1, 3, 3)
    reasons = {row["name"]: row["reason"] for row in document["rejected"]}
    assert reasons.keys() == {"short", "absent", "input"}
    assert "720 missing" in reasons["short"]
    alone = run("compare", "absent.csv", "--labels", "labels.csv", "--report", "report")
    assert (alone.code, Path("report").exists()) == (1, False)
    assert "Rejected absent" in alone.out


def test_namesakes_are_told_apart(teams):
    paths = ["x/run/p.csv", "y/run/p.csv", "z/q.csv", "z/q.txt", "z/r.csv.gz"]
    for path in paths:
        write(Path(path), Path("teams/b.csv").read_text())
    names = [row["name"] for row in compare(*paths).json["submissions"]]
    assert names == ["q.csv", "q.txt", "r", "x/run/p", "y/run/p"]
    compare("z/q.csv", "./z/q.csv").refused(2, "twice")


def test_two_models_get_a_sentence(teams):
    words = ["--labels", "labels.csv"]
    assert "a.v1 is better than c" in run("compare", "teams/c.csv", "teams/a.v1.csv", *words).out
    shutil.copy("teams/c.csv", "d.csv")
    assert "cannot tell c from d" in run("compare", "teams/c.csv", "d.csv", *words).out


def test_ranks_follow_the_published_decimals(teams):
    write(Path("truth/challenge.toml"), "decimals = 1")
    shutil.copy("labels.csv", "truth")
    document = run("compare", "teams/b.csv", "teams/c.csv", "--labels", "truth", "--json").json
    assert [(row["Score"], row["rank"]) for row in document["submissions"]] == [(0, 1), (0, 1)]


@pytest.mark.parametrize(("videos", "verdict"), [(9, None), (12, True)])
def test_events(videos, verdict):
    truth, close = simulate.event_pair(videos, jitter=1)
    far = simulate.event_pair(videos, jitter=25)[1]
    document = rarescore.compare(truth, {"far": far, "close": close, "bad": {}}).to_dict()
    first, second = document["submissions"]
    assert rarescore.score_events(truth, close).to_dict().items() <= first.items()
    (pair,) = document["pairs"]
    assert pair["difference"] == pytest.approx(first["Score"] - second["Score"])
    assert pair["mAP_95"]["difference"] == pytest.approx(first["mAP_95"] - second["mAP_95"])
    assert pair["distinguishable"] is verdict
    assert [row["name"] for row in document["rejected"]] == ["bad"]


@pytest.mark.parametrize("jobs", [False, True])
def test_downloads_of_one_name_are_each_ranked(jobs):
    labels, scores = simulate.scored_cases(60, 20)
    stacks = simulate.stack_labels(labels, 80)
    simulate.write_labels(Path("truth"), stacks)
    names = ["predictions (2)", "predictions", "predictions (1)"]
    for name, values in zip(names, [labels + scores, scores, -scores], strict=True):
        job = simulate.job("pk", *stacks)
        job["outputs"][0].update(file=None, value=values.tolist())
        write(Path(f"downloads/{name}.json"), [job] if jobs else values.tolist())
    document = run("compare", "downloads", "--labels", "truth", "--json").json
    assert [row["name"] for row in document["submissions"]] == names


def test_a_platform_folder_is_one_submission_and_a_run_is_its_out_of_fold_table(teams):
    one = run("compare", ROOT / "test/input", "--labels", ROOT / "ground-truth", "--json").json
    assert [row["name"] for row in one["submissions"]] == ["input"]
    for name in "bc":
        write(Path(f"runs/{name}/out-of-fold.csv"), Path(f"teams/{name}.csv").read_text())
        write(Path(f"runs/{name}/run.json"), {"format_version": 1})
    assert compare("runs").json == compare("teams/b.csv", "teams/c.csv").json
    assert [row["name"] for row in compare("runs/b").json["submissions"]] == ["b"]


def test_tables_that_agree_need_no_labels(teams):
    labels, expected = pd.read_csv("labels.csv"), compare("teams").json
    for seed, path in enumerate(sorted(Path("teams").iterdir())):
        own = labels if seed else labels.drop(columns="patient_id")
        own.merge(pd.read_csv(path, dtype=str)).sample(frac=1, random_state=seed).to_csv(
            path, index=False
        )
    assert run("compare", "teams", "--json").json == expected
    write(Path("teams/c.csv"), Path("teams/c.csv").read_text().replace("ndbe", "neo", 1))
    run("compare", "teams").refused(3, "'b' and 'c' disagree on the label", "--labels")


def test_tables_without_labels_need_them(teams):
    run("compare", "teams").refused(2, "--labels")


def test_against_an_earlier_ranking(teams):
    earlier = compare("teams").json
    write(Path("earlier.json"), earlier)
    Path("teams/a.v1.csv").rename("teams/d.csv")
    pd.read_csv("teams/b.csv").eval("score = -score").to_csv("teams/b.csv", index=False)
    now = compare("teams", "--against", "earlier.json", "--seed", 1).json
    found = now["against"]
    moves = [
        (row["name"], row["earlier_rank"], row["rank"], row["moved"])
        for row in found["submissions"]
    ]
    assert moves == [("c", 3, 2, 1), ("b", 2, 3, -1)]
    change = now["submissions"][2]["Score"] - earlier["submissions"][1]["Score"]
    assert found["submissions"][1]["score_change"] == change
    assert (found["new"], found["gone"], found["kendall_tau"]) == (["d"], ["a.v1"], -1)
    text = run(
        "compare", "teams", "--labels", "labels.csv", "--against", "earlier.json", "--seed", 1
    ).out
    assert all(words in text for words in ["up 1", "down 1", "seed:0 is now seed:1"])
    for wrong in "labels.csv", "absent.json", "teams", write(Path("one.json"), {"Score": 1}):
        compare("teams", "--against", wrong).refused(2, str(wrong))


def test_a_ranking_of_a_later_format_is_refused(teams):
    document = compare("teams").json
    assert document["format_version"] == 1
    later = write(Path("later.json"), document | {"format_version": 2})
    compare("teams", "--against", later).refused(2, "later.json", "newer release")


@pytest.mark.parametrize(
    ("name", "release"), [("0.1.0", "0.1.0"), ("0.2.0", "0.2.0"), ("1", "0.3.0")]
)
def test_against_a_ranking_that_a_release_stored(teams, name, release):
    stored = ROOT / f"test/stored/ranking-{name}.json"
    found = compare("teams", "--against", stored).json["against"]
    assert found["earlier_signature"].startswith(f"rarescore:{release}|")
    assert [(r["name"], r["earlier_rank"], r["earlier_score"]) for r in found["submissions"]] == [
        (r["name"], r["rank"], r["Score"]) for r in json.loads(stored.read_text())["submissions"]
    ]


def test_mean_rank_orders_the_teams_and_the_verdict_stays_the_scores():
    rng, labels = np.random.RandomState(3), np.repeat([0, 1], [200, 60])
    teams = {
        f"t{n}": rng.normal(size=260) * (1 + labels * n / 2) + labels * (1.2 + n / 4)
        for n in range(5)
    }
    metrics = {
        "Specificity": {"kind": "specificity", "sensitivity": 0.9},
        "Sensitivity": {"kind": "sensitivity", "specificity": 0.95},
        "AUPRC": {"kind": "auprc"},
    }
    keys = {"ranking": "mean-rank", "estimate": "full-set", "metrics": metrics, "iterations": 20}
    document = rarescore.compare(labels, teams, settings=keys).to_dict()
    rows, by_score = document["submissions"], lambda row: -row["Score"]
    assert rows != sorted(rows, key=by_score)

    def mean_ranks(cases):
        values = [
            [slow.value(m, labels[cases], teams[row["name"]][cases]) for m in metrics.values()]
            for row in rows
        ]
        return rankdata(-np.round(values, 12), "min", axis=0).mean(axis=1)

    means = mean_ranks(np.arange(260))
    assert [row["mean_rank"] for row in rows] == sorted(means)
    assert [row["rank"] for row in rows] == rankdata(means, "min").tolist()
    draws = slow.full_set_draws([range(200, 260), range(200)], np.arange(260), 20)
    firsts = np.mean([rankdata(mean_ranks(cases), "min") == 1 for cases in draws], axis=0)
    assert [row["first_place_share"] for row in rows] == firsts.tolist()
    pair = document["pairs"][0]
    assert pair["values"] == [rows[0]["Score"], rows[1]["Score"]]
    assert pair["AUPRC"]["p_value"] <= pair["AUPRC"]["p_adjusted"]


def test_the_notes_come_first_and_once(teams):
    table = pd.read_csv("teams/b.csv")
    table.assign(filename=table.filename.str.upper()).to_csv("teams/b.csv", index=False)
    paths = {path.stem: path for path in sorted(Path("teams").iterdir())}
    ranking = rarescore.compare("labels.csv", paths, iterations=20)
    assert ranking.notes and "Note:" not in ranking.to_text()
    notes = "".join(f"Note: {note}\n" for note in ranking.notes)
    assert str(ranking) == f"{notes}\n{ranking.to_text()}"
    printed = run("compare", *paths.values(), "--labels", "labels.csv", "--iterations", 20).out
    assert printed == f"{ranking}\n"
