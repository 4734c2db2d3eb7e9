"""`split`: whole patients, even classes and centres, and sheets that lose nothing."""

import csv
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from rarescore.challenge.challenge import Challenge, task_named
from rarescore.messages import Messages
from rarescore.organiser.base import open_ground_truth
from rarescore.ranking.pairing import paired_metrics
from rarescore.ranking.significance import paired_test
from rarescore.tasks.events import organiser as event_organiser
from support import simulate
from support.commands import run

SHARES = {"training": 0.6, "validation": 0.1, "test": 0.3}
PHASES = [f"{name}={share}" for name, share in SHARES.items()]


def sheet(patients=900, seed=0):
    """Patients of 1 to 12 images in three unlike centres. Some have images of both classes."""
    rng, rows = np.random.RandomState(seed), []
    for patient in range(patients):
        centre = rng.choice(3, p=[0.6, 0.3, 0.1])
        ill = rng.rand() < (0.1, 0.15, 0.4)[centre]
        for image in range(min(12, rng.geometric(0.35))):
            label = "1" if ill and (not image or rng.rand() < 0.7) else "-1"
            rows.append([f"{len(rows):05}", label, f"p{patient}", "abc"[centre], 'a, "b"'])
    return write(rows)


def write(rows, header=("Image ID", "label", "patient", "Site", "Note")):
    with Path("labels.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([header, *rows])
    return rows


def read(folder, name):
    return list(csv.reader(Path(folder, f"{name}.csv").read_text().splitlines()))


@pytest.mark.parametrize("seed", range(3))
def test_each_phase_gets_its_share_of_each_class_in_each_centre(seed):
    rows = sheet(seed=seed)
    done = run("split", "labels.csv", "--phase", *PHASES, "--out", "out", "--seed", seed, "--json")
    parts = {name: read("out", name)[1:] for name in SHARES}
    assert sorted(row for part in parts.values() for row in part) == rows
    assert read("out", "test")[0] == ["Image ID", "label", "patient", "Site", "Note"]
    patients = [{row[2] for row in part} for part in parts.values()]
    assert sum(map(len, patients)) == len(set().union(*patients))
    totals, ill = Counter((r[1], r[3]) for r in rows), {r[2] for r in rows if r[1] == "1"}
    for (name, share), own in zip(SHARES.items(), patients, strict=True):
        found = Counter((row[1], row[3]) for row in parts[name])
        assert all(abs(found[cell] - share * total) <= 4 for cell, total in totals.items())
        assert abs(len(own & ill) - share * len(ill)) <= 2
        said = done.json["phases"][name]
        assert said["patients"] == len(own)
        assert said["labels"].startswith(f"{sum(row[1] == '1' for row in parts[name])} positives")
    gaps = [done.json["phases"][name]["resolution"]["auroc_gap"] for name in SHARES]
    assert gaps[0] < gaps[2] < gaps[1]


def test_the_seed_alone_decides():
    rows = sheet(120)
    for out, seed in (("a", 0), ("b", 1), ("c", 0)):
        write(rows[::-1] if out == "c" else rows)
        words = "--phase", "x=50%", "--phase", "y=50%", "--seed", seed
        assert run("split", "labels.csv", *words, "--out", out).code == 0
    assert sorted(read("a", "x")) == sorted(read("c", "x")) != sorted(read("b", "x"))


def test_a_patient_spelled_two_ways_is_one_and_cells_stay_text():
    write([[f"=i{n}", int(n % 40 < 10), f"{'pP'[n // 40]}{n % 40}", "a", ""] for n in range(80)])
    assert run("split", "labels.csv", "--phase", "x=0.5", "y=0.5", "--out", "out").code == 0
    assert set(Counter(row[2].lower() for row in read("out", "x")[1:]).values()) == {2}
    assert all(row[0].startswith("'=") for row in read("out", "x")[1:])


def test_unknown_patients():
    write([[f"i{n}", n % 2] for n in range(20)], ["id", "label"])
    words = "split", "labels.csv", "--phase", "x=0.5", "y=0.5", "--out"
    assert "may be in two phases" in run(*words, "out").out
    write([[f"i{n}", n % 2, n or ""] for n in range(20)], ["id", "label", "patient"])
    run(*words, "other").refused(3, "no patient")


@pytest.mark.parametrize(
    ("phases", "code", "words"),
    [
        (["a=0.2", "b=0.7"], 2, "add up to 0.9"),
        (["a=0", "b=1"], 2, "above 0"),
        (["a=0.5", "A=0.5"], 2, "name of its own"),
        (["../a=0.5", "b=0.5"], 2, "plain name"),
        (["a=0.99", "b=0.01"], 3, "Phase 'b'"),
    ],
)
def test_refusals_write_nothing(phases, code, words):
    sheet(60)
    done = run("split", "labels.csv", "--phase", *phases, "--out", "out")
    assert (done.code, words in done.err) == (code, True)
    assert [path.name for path in Path().iterdir()] == ["labels.csv"]


def test_videos_are_split_whole():
    truth, _ = simulate.event_pair(videos=12)
    simulate.write(Path("truth.json"), truth)
    assert run("split", "truth.json", "--phase", "x=0.25", "y=0.75", "--out", "out").code == 0
    for name in "xy":
        assert run("convert", f"out/{name}.csv", "--out", f"{name}.json").code == 0
    x, y = (json.loads(Path(f"{name}.json").read_text())["videos"] for name in "xy")
    assert len(x) == 3
    assert sorted(x + y, key=lambda video: int(video["video_id"])) == truth["videos"]


def test_a_phase_of_videos_gets_its_gap_or_the_reason_for_none():
    simulate.write(Path("truth.json"), simulate.event_pair(videos=16)[0])
    said = run("split", "truth.json", "--phase", "x=0.25", "y=0.75", "--out", "out").out
    few, enough = " ".join(said.split()).split("y.csv")
    assert "With 4 videos no two submissions can be told apart" in few
    assert "two simulated submissions" in enough
    assert "row" not in said


def test_the_simulated_model_has_the_auroc_that_is_said(monkeypatch):
    """Three ill patients: by luck, a model's AUROC on them is often far from 0.92."""
    write([[n, int(n < 9), n // 3] for n in range(150)], ["id", "label", "patient"])
    scored, score = [], Challenge.leaderboard_result
    monkeypatch.setattr(Challenge, "leaderboard_result", lambda *a: scored.append(a) or score(*a))
    said = (
        open_ground_truth(Path("labels.csv"), {"estimate": "draws"}, Messages()).resolution().text
    )
    challenge, model = scored[0]
    auroc = roc_auc_score(challenge.truth.positive, *model.outputs.values())
    assert f"model of AUROC {auroc:.2f} scores" in said
    assert auroc == pytest.approx(0.92, abs=0.02)


def test_a_gap_of_the_size_that_is_said_is_found_four_times_in_five():
    simulate.write(Path("truth.json"), simulate.event_pair(videos=12)[0])
    whole = open_ground_truth(Path("truth.json"), {"iterations": 200}, Messages())
    (gap,), truth, found = whole.resolution().figures["gaps"].values(), whole.truth.events, []
    for seed in range(100, 250):
        pair = (event_organiser.simulate(truth, seed, own) for own in (1, 2))
        tested = paired_metrics(whole.challenge, list(map(whole.challenge.match, pair))).ranked
        found.append(paired_test(tested, tested.values[0] + gap, tested.values[1]).p_value < 0.05)
    assert np.mean(found) == pytest.approx(0.8, abs=0.12)


@pytest.fixture
def no_organiser(monkeypatch):
    """Labels are read as for detection, by a task whose folder has no `organiser` module."""
    monkeypatch.setattr(type(task_named("detection")), "__module__", "support.task")


def test_a_task_with_no_organiser_is_split_by_patient_and_centre(no_organiser):
    rows = sheet()
    said = run("split", "labels.csv", "--phase", *PHASES, "--out", "out", "--json").json
    parts = {name: read("out", name)[1:] for name in SHARES}
    assert sorted(row for part in parts.values() for row in part) == rows
    assert sum(len({row[2] for row in part}) for part in parts.values()) == 900
    in_centre = Counter(row[3] for row in rows)
    for name, share in SHARES.items():
        assert said["phases"][name]["resolution"] == {}
        for centre, count in Counter(row[3] for row in parts[name]).items():
            assert count == pytest.approx(share * in_centre[centre], abs=3)


@pytest.mark.parametrize(
    "words",
    [["pack", "--out", "out"], ["audit"], ["amend", "--exclude", "gone.csv", "--out", "out"]],
)
def test_a_task_with_no_organiser_says_which_command_it_lacks(no_organiser, words):
    sheet(patients=50)
    command, *flags = words
    run(command, "labels.csv", *flags).refused(2, f"`{command}` does not apply to the detection")
    assert not Path("out").exists()
