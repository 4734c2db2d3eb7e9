"""`tune`, `predict` and `ablate` on any model's frame probabilities, which need no torch."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rarescore.tasks.events.settings import LABELS
from support import simulate, tracks
from support.commands import ROOT, run

LABELLED = "--labels", "truth.json"
STORED = ROOT / "test/stored/tuning-1.json"


@pytest.fixture(autouse=True)
def models(here):
    truth, _ = simulate.event_pair(videos=6, frames=1200)
    simulate.write(Path("truth.json"), truth)
    rng = np.random.default_rng(0)
    for name, strength in (("good", 5), ("poor", 2)):
        Path(name).mkdir()
        for video in truth["videos"]:
            rows = tracks.probabilities(tracks.marks_of(video)[1], rng, strength)
            table = pd.DataFrame(rows.T.round(4), columns=LABELS)
            table.to_csv(f"{name}/{video['video_id']}.csv", index_label="index")


def read(path):
    return json.loads(Path(path).read_text())


def tune(*words):
    return run("baseline", "tune", *words, *LABELLED, "--out", "t.json", "--force", "--json")


def predict(*words):
    return run("baseline", "predict", *words, "--out", "p.json", "--force")


def test_what_tune_reports_is_what_the_evaluator_gives_the_prediction():
    report, recipe = tune("poor", "good").json, read("t.json")
    sides = [{row["video_id"] for row in part["per_video"]} for part in report.values()]
    assert sorted(map(len, sides)) == [3, 3]
    assert not sides[0] & sides[1]
    assert recipe["members"][1]["weight"] > recipe["members"][0]["weight"]
    assert predict("good", "poor", "--tuning", "t.json").code == 0  # matched by name
    rows = run("score", "p.json", *LABELLED, "--json").json["per_video"]
    reported = [row for part in report.values() for row in part["per_video"]]
    assert rows == sorted(reported, key=lambda row: row["video_id"])
    assert report["held_out"]["Score"] > report["held_out"]["empty_baseline"]


def test_under_the_pooled_rule_healthy_videos_are_tuned_on_and_scored():
    Path("own").mkdir()
    events = [{"start": 20, "end": 59, "label": ["lump"]}]
    videos = [{"video_id": f"v{n}", "events": events if n < 2 else []} for n in range(6)]
    simulate.write(Path("truth.json"), {"videos": videos})
    for video in videos:
        lump = np.where((np.arange(200) >= 20) & (np.arange(200) < 60), 0.9, 0.1)
        pd.DataFrame({"lump": lump}).to_csv(f"own/{video['video_id']}.csv", index_label="index")
    own = "own", "--label-names", "lump"
    report = tune(*own).json
    assert len(read("t.json")["tuned_on"]) == 3
    # One hit ties with two false alarms. Without the healthy videos, the AP would be 1.
    assert [part["Score"] for part in report.values()] == pytest.approx([1 / 3, 1 / 3])
    assert "true event" in tune(*own, "--videos", "v4").err


def test_held_out_labels_do_not_reach_the_tuning():
    tune("good", "poor", "--videos", 1, 2, 3)
    before, truth = read("t.json"), read("truth.json")
    truth["videos"][3]["events"], truth["videos"][4]["events"] = (
        truth["videos"][4]["events"],
        truth["videos"][3]["events"],
    )
    simulate.write(Path("truth.json"), truth)
    assert tune("good", "poor", "--videos", 1, 2, 3).code == 0
    assert read("t.json") == before


@pytest.mark.parametrize("cut", ["tuple", "per-label"])
def test_check_accepts_either_cut(cut):
    assert predict("good", "--cut", cut).code == 0
    assert run("check", "p.json", "--cases", "truth.json").code == 0
    widest = max(len(event["label"]) for event in read("p.json")["videos"][0]["events"])
    assert (widest == 1) == (cut == "per-label")


def test_each_of_the_reports_choices_can_be_had():
    assert tune("good", "--method", "report").json["held_out"] is None
    recipe = read("t.json")
    assert (recipe["decoder"]["order"], recipe["decoder"]["cut"]) == ("running-max", "per-label")
    flags = "--order running-max --temperature-by ap --truth-cut per-label --cut per-label"
    tune("good", *flags.split(), "--threshold-search", "local", "--hold-out", 0)
    assert read("t.json") == recipe
    tune("good")
    assert read("t.json")["temperature"] != recipe["temperature"] == 1


def test_ablate_has_nine_rows_that_tune_reproduces():
    table = run("baseline", "ablate", "poor", "good", *LABELLED, "--json").json
    assert not set(table["tuned_on"]) & set(table["scored_on"])
    scores = [row["mAP_50"] for row in table["rows"]]
    improved = tune("poor", "good").json["held_out"]
    report = tune("poor", "good", "--method", "report", "--hold-out", 0.5, "--cut", "tuple").json
    assert scores[7:] == [improved["Score"], pytest.approx(improved["empty_baseline"])]
    assert scores[3] == report["held_out"]["Score"]
    assert table["gain"]["difference"] == pytest.approx(scores[7] - scores[3])


def test_no_torch_is_imported():
    code = "import sys; sys.modules['torch'] = None; from rarescore.cli import launch; launch()"
    for words in (["tune", *LABELLED, "--out", "t.json"], ["predict", "--out", "p.json"]):
        subprocess.run([sys.executable, "-c", code, "baseline", *words, "good"], check=True)
    words = ["baseline", "train", "good", "--out", "h"]
    done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)
    assert (done.returncode, "[baseline]" in done.stderr) == (2, True)


def test_a_tuning_of_format_1_still_opens():
    assert predict("good", "poor", "--tuning", STORED).code == 0
    assert run("score", "p.json", *LABELLED, "--json").json["Score"] > 0.7
    predict("good", "--tuning", STORED).refused(2, "2 folders")
    for key, value, word in (("format_version", 2, "newer"), ("labels", ["a"], "per label")):
        changed = simulate.write(Path("t.json"), read(STORED) | {key: value})
        predict("good", "poor", "--tuning", changed).refused(3, word)


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        (lambda t: t.assign(polyp=t["polyp"] - 1), 1, ["row 2", "polyp", "sigmoid"]),
        (lambda t: t.assign(ulcer=np.nan), 1, ["ulcer", "from 0 to 1"]),
        (lambda t: t.rename(columns={"polyp": "polip"}), 1, ["Did you mean 'polyp'"]),
        (lambda t: t.drop(columns="colon"), 1, ["colon", "--order none"]),
        (lambda t: t.assign(index=t["index"] * 5), 3, ["Number both alike"]),
        (lambda t: t[:300], 3, ["Number both alike"]),
    ],
)
def test_bad_tables(change, code, words):
    for path in Path("good").iterdir():
        change(pd.read_csv(path)).to_csv(path, index=False)
    tune("good").refused(code, *words)
    assert not Path("t.json").exists()


def test_models_must_cover_the_same_frames():
    pd.read_csv("poor/2.csv")[1:].to_csv("poor/2.csv", index=False)
    predict("good", "poor").refused(1, "'2'", "same frames")
