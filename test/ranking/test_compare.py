import json
import shutil
from pathlib import Path

import pytest

import rarescore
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
