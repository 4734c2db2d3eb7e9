"""What the command line does for every command: patterns, and outputs that cannot be written."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.commands import ROOT, run, skip_unless
from support.simulate import write

TABLE = "id,patient,label,score\n" + "".join(
    f"c{n},p{n},{int(n % 4 == 0)},{(n % 4 == 0) * 0.2 + n / 60}\n" for n in range(40)
)
SAMPLE = ROOT / "test/input", ROOT / "ground-truth"


def compared(*submissions):
    outcome = run("compare", *submissions, "--labels", write(Path("labels.csv"), TABLE), "--json")
    return sorted(entry["name"] for entry in outcome.json["submissions"])


def test_a_pattern_is_expanded_as_a_shell_would(here):
    for name in ("a.csv", "b.csv", ".hidden.csv", "c.txt"):
        write(Path("teams", name), TABLE)
    assert compared("teams/*") == ["a", "b", "c"]
    assert compared(here / "teams/?.csv") == ["a", "b"]
    unmatched = run("compare", "teams/*.json", "--labels", "labels.csv")
    assert (unmatched.code, "*.json: there is no such file" in unmatched.out) == (1, True)


def test_a_name_that_exists_is_no_pattern():
    for name in ("a[1].csv", "a1.csv", "b.csv"):
        write(Path(name), TABLE)
    assert compared("a[1].csv", "b.csv") == ["a[1]", "b"]


def test_brackets_are_no_wildcards():
    for name in ("run1.csv", "teams [final]/a.csv", "teams [final]/b.csv"):
        write(Path(name), TABLE)
    assert compared("teams [final]/*") == ["a", "b"]
    run("score", "run[1].csv").refused(1, "run[1].csv", "no such file")


def test_a_pattern_where_one_path_is_wanted():
    write(Path("out/a.csv"), TABLE)
    assert run("score", "out/*.csv", "--json").json == run("score", "out/a.csv", "--json").json
    write(Path("out/b.csv"), TABLE)
    run("score", "out/*.csv").refused(2, "2 paths", "b.csv")


@pytest.mark.parametrize("inside", ["", "/new"])
@pytest.mark.parametrize(
    "words",
    [
        ["calibrate", "a.csv", "--out"],
        ["split", "a.csv", "--phase", "a=0.5", "b=0.5", "--out"],
        ["convert", ROOT / "test/event-sample/input/predictions.csv", "--out"],
        ["score", "a.csv", "--report"],
    ],
    ids=lambda words: words[0],
)
def test_an_output_that_cannot_be_entered(words, inside):
    write(Path("a.csv"), TABLE)
    # Rights do not hold for root, but nobody can enter a folder whose name is too long.
    run(*words, f"{'x' * 300}{inside}.csv").refused(2, "xxx", "cannot be written")


def test_any_other_refusal_by_the_system_is_one_message(monkeypatch):
    def refuse(_):
        raise PermissionError(errno.EACCES, "Permission denied", "locked/a")

    monkeypatch.setattr("rarescore.cli.audit.run", refuse)
    run("audit", "a").refused(2, "locked/a", "Permission denied")


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize(
    "words",
    [
        ["score", SAMPLE[0], "--labels", SAMPLE[1]],
        ["evaluate", "--input", SAMPLE[0], "--ground-truth", SAMPLE[1], "--output", "result"],
    ],
    ids=lambda words: words[0],
)
def test_a_full_standard_output(unbuffered, words):
    skip_unless(Path("/dev/full").exists(), "needs /dev/full")
    command = [sys.executable, "-m", "rarescore", *words]
    environment = {**os.environ, "PYTHONUNBUFFERED": unbuffered}
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            command, stdout=full, stderr=subprocess.PIPE, text=True, env=environment
        )
    assert done.returncode == 2
    (message,) = done.stderr.splitlines()
    assert "standard output" in message
