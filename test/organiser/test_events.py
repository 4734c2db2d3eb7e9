"""Events under the pooled rule, through the organiser's commands."""

import json
from pathlib import Path

import pytest

from support import simulate
from support.commands import flat, run
from support.lesion_files import write_rows

HEADER = "video_id,start,end,label"
RULES = "--settings", "rules.toml"
HEALTHY = 0, 1, 5, 9, 10, 14, 20, 22
TRUE = [[n, *([""] * 3 if n in HEALTHY else [10, 50 + n, "polyp"])] for n in range(24)]
PREDICTED = [[n, 10, 50 + n, "polyp", n * 7 % 24] for n in range(24)]


@pytest.fixture(autouse=True)
def labels(here):
    simulate.write(Path("rules.toml"), 'labels = ["polyp"]\niterations = 20')
    write_rows(Path("true.csv"), HEADER, TRUE)


def evaluate(phase):
    write_rows(Path("in/predictions.csv"), f"{HEADER},score", PREDICTED)
    words = "--input", "in", "--ground-truth", f"{phase}/ground-truth.tar.gz", "--output", "out"
    assert run("evaluate", *words).code == 0
    return json.loads(Path("out/metrics.json").read_text())


def test_every_column_of_the_leaderboard_is_a_number_and_silence_earns_nothing():
    assert run("pack", "true.csv", *RULES, "--out", "phase").code == 0
    metrics, board = flat(evaluate("phase")), json.loads(Path("phase/leaderboard.json").read_text())
    assert {type(metrics[column["path"]]) for column in board["extra_results_columns"]} == {float}
    audit = run("audit", "phase", "--json").json
    assert (audit["baselines"]["empty"]["Score"], audit["findings"]) == (0, [])
    assert 0 < audit["resolution"]["gaps"]["mAP_50"] < 1


def test_an_excluded_video_does_not_become_a_healthy_one():
    assert run("pack", "true.csv", *RULES, "--out", "phase").code == 0
    gone = simulate.write(Path("gone.txt"), "17")
    assert run("amend", "phase", "--exclude", gone, "--out", "new").code == 0
    assert run("pack", "new", "--out", "again").code == 0
    write_rows(Path("rest.csv"), HEADER, [row for row in TRUE if row[0] != 17])
    write_rows(Path("p.csv"), f"{HEADER},score", [row for row in PREDICTED if row[0] != 17])
    rest = run("score", "p.csv", "--labels", "rest.csv", *RULES, "--json").json["Score"]
    assert evaluate("new")["Score"] == evaluate("again")["Score"] == round(rest, 4)
    assert evaluate("phase")["Score"] != round(rest, 4)
    assert run("split", "new", "--phase", "a=0.5", "b=0.5", "--out", "parts").code == 0
    lines = [line for path in Path("parts").iterdir() for line in path.read_text().split()[1:]]
    assert {int(line.split(",")[0]) for line in lines} == set(range(24)) - {17}


def test_ids_that_tell_which_videos_are_healthy_are_refused():
    rows = [[f"{row[3] or 'normal'}_{row[0]}", *row[1:]] for row in TRUE]
    write_rows(Path("named.csv"), HEADER, rows)
    run("pack", "named.csv", *RULES, "--out", "phase").refused(3, "A class is spelled out")
    rows = [[n, *([10, 50, "polyp"] if n < 15 else [""] * 3)] for n in range(30)]
    write_rows(Path("sorted.csv"), HEADER, rows)
    run("pack", "sorted.csv", *RULES, "--out", "phase").refused(3, "Sorted by id")
