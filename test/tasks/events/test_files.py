import copy
import json
import re
from pathlib import Path

import pandas as pd
import pytest

import rarescore
from rarescore.tasks.events.settings import LABELS
from support import simulate
from support.commands import ROOT, published, run
from support.simulate import write

TRUTH, PREDICTED = simulate.event_pair(frames=1200)
EXPECTED = rarescore.score_events(TRUTH, PREDICTED).to_dict()


@pytest.fixture(autouse=True)
def files(here):
    write(Path("truth/events.json"), TRUTH)
    write(Path("in/predictions.json"), PREDICTED)


def score(path, *flags):
    return run("score", path, "--labels", "truth", "--json", *flags)


def evaluate():
    return run("evaluate", "--input", "in", "--ground-truth", "truth", "--output", "out")


def events_of(path):
    return json.loads(Path(path).read_text())["videos"][0]["events"]


@pytest.mark.parametrize(
    "target",
    [["a.json"], ["a.xlsx"], ["a.csv"], ["a.tsv"], ["folder"], ["a.csv", "--to", "events"]],
)
def test_every_form_scores_alike_and_converts_back(target):
    assert run("convert", "in", "--out", *target).code == 0
    assert score(target[0]).json == EXPECTED
    assert run("check", target[0], "--cases", "truth").code == 0
    assert run("convert", target[0], "--out", "back.json").code == 0
    assert json.loads(Path("back.json").read_text()) == PREDICTED
    assert run("score", "in", "--labels", target[0], "--json").json["mAP_95"] == 1
    run("convert", "in", "--out", *target).refused(2, "exists")


def test_a_row_holds_until_the_next():
    write(Path("7.csv"), "index,mouth,colon\n10,0,1\n0,1,0\n5,1,0\n")
    run("convert", "7.csv", "--out", "a.json")
    assert events_of("a.json") == [
        {"start": 0, "end": 9, "label": ["mouth"]},
        {"start": 10, "end": 10, "label": ["colon"]},
    ]


def test_frame_tables_as_real_files_have_them():
    run("convert", "in", "--out", "plain")
    for path in Path("plain").iterdir():
        table = pd.read_csv(path).rename(columns=lambda name: name.replace(" ", "_").title())
        table.insert(0, "frame_file", [f"v2_frame_{n:06}.PNG" for n in table.pop("Index")])
        write(Path("real", path.name), table.assign(section="x").to_csv(sep=";", index=False))
    assert score("real").json == EXPECTED
    run("convert", "in", "--out", "cut.json", "--cut", "per-label")
    assert score("real", "--cut", "per-label").json["mAP_50"] == score("cut.json").json["mAP_50"]
    assert run("score", "real", "--labels", "cut.json", "--json").json["mAP_95"] == 1


def test_forgiven_spellings():
    loose = copy.deepcopy(PREDICTED)
    for video in loose["videos"]:
        video["video_id"] = int(video["video_id"])
        for event in video["events"]:
            names = [f" {name.upper().replace(' ', '_')}" for name in event["label"]]
            event.update(label=names if names[1:] else names[0], start=float(event["start"]))
        video["events"].append({"start": 0, "end": 5, "label": []})
    assert score(write(Path("a.json"), loose)).json == EXPECTED


def test_odd_ids_and_empty_videos_survive_a_spreadsheet():
    videos = [{"video_id": "=1+1", "events": events_of("in/predictions.json")}]
    videos += [{"video_id": name, "events": []} for name in ("007", "a/b")]
    write(Path("odd.json"), {"videos": videos})
    for target in (["a.csv"], ["b.csv", "--to", "events"], ["c.xlsx"]):
        run("convert", "odd.json", "--out", *target)
        run("convert", target[0], "--out", "back.json", "--force")
        assert json.loads(Path("back.json").read_text()) == {"videos": videos}
    assert "\n'=1+1," in Path("a.csv").read_text()
    run("convert", "odd.json", "--out", "folder").refused(2, "a/b")
    assert not Path("folder").exists()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"label": ["polip"]}, "unknown label 'polip'. Did you mean 'polyp'?"),
        ({"label": [3]}, "text or a list"),
        ({"start": 9, "end": 8}, "the end (8) is before the start (9)"),
        ({"start": -1}, "negative"),
        ({"end": 9999.5}, "fractional"),
        ({"start": True}, "no plain number"),
        ({"end": None}, "missing"),
        ({"end": 10**20}, "limit"),
    ],
)
def test_bad_events(change, words):
    spoiled = copy.deepcopy(PREDICTED)
    for video in spoiled["videos"][1:]:
        video["events"][2].update(change)
    write(Path("in/predictions.json"), spoiled)
    score("in").refused(1, "video '2', event 3", words)
    evaluate().refused(1, "video number 2, event 3", words)
    assert len(json.loads(run("check", "in", "--json").out)["problems"]) == 2
    run("score", "truth", "--labels", "in").refused(3, words)


@pytest.mark.parametrize(
    ("ids", "words"),
    [([1, 2], "1 missing video"), ([1, 2, 3, 4], "1 extra video"), ([1, "1", 2, 3], "repeated")],
)
def test_the_videos_must_be_the_same(ids, words):
    write(Path("in/predictions.json"), {"videos": [{"video_id": n, "events": []} for n in ids]})
    assert "'" in score("in").refused(1, words)
    public = evaluate().refused(1, "repeated" if words == "repeated" else "missing or extra")
    assert "'" not in public
    assert words == "repeated" or not any(map(str.isdigit, public))


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("index,mouth,colon,polip\n0,1,0,0\n", "Did you mean 'polyp'?"),
        ("index,mouth,colon\n0,0.7,0\n", "not 0 or 1"),
        ("index,mouth,colon\n0,1,0\n0,0,1\n", "row 3: frame 0 comes twice"),
        ("video,start,end,label\n1,0,9,colon\n1,10,19,\nTotal,10,28,\n", "row 4: 'label' is blank"),
        ("start;end;label\n900;1.000;colon\n", "row 2: the end"),
    ],
)
def test_bad_tables(table, words):
    run("convert", write(Path("1.csv"), table), "--out", "a.json").refused(1, words)
    assert not Path("a.json").exists()


def test_a_score_for_each_event_is_said_to_be_unused():
    scored = copy.deepcopy(PREDICTED)
    scored["videos"][1]["events"][2]["score"] = 0.3
    write(Path("a.json"), scored)
    run("convert", "in", "--out", "a.csv", "--to", "events")
    pd.read_csv("a.csv").assign(score=0.3).to_csv("a.csv")
    for outcome in map(score, ["a.json", "a.csv"]):
        assert outcome.json == EXPECTED
        assert "not used: 'score'. Events count in file order" in outcome.err
    assert "not used" not in score("in").err


def test_a_prediction_that_ends_early_is_not_on_another_axis():
    def video(*ends):
        starts = [0, *(end + 1 for end in ends[:-1])]
        runs = zip(starts, ends, ["stomach", "small intestine", "colon"], strict=True)
        events = [{"start": start, "end": end, "label": label} for start, end, label in runs]
        return {"videos": [{"video_id": "SECRET", "events": events}]}

    write(Path("truth/events.json"), video(499, 1999, 9999))
    write(Path("in/predictions.json"), video(480, 2100, 2999))
    assert score("in").json["warnings"] == []
    write(Path("in/predictions.json"), video(96, 420, 1999))
    assert "In 1 video ('SECRET') the predicted range" in score("in").json["warnings"][0]
    assert "In 1 video the predicted range" in (said := evaluate().out)
    assert "SECRET" not in said + Path("out/metrics.json").read_text()


def test_the_public_file_has_no_table_unless_asked():
    assert evaluate().err == ""
    public = json.loads(Path("out/metrics.json").read_text())
    assert EXPECTED.keys() - public.keys() == {"interval", "per_video", "per_label"}
    assert public.items() <= published(EXPECTED).items()
    write(Path("truth/challenge.toml"), "publish_tables = true")
    evaluate()
    assert list(json.loads(Path("out/metrics.json").read_text())["per_label"]) == list(LABELS)


def test_another_challenges_labels_and_thresholds():
    settings = 'labels = ["cut", "tie"]\niou_thresholds = [0.25, 0.625]\nscore_iou = 0.625'
    write(Path("truth/challenge.toml"), settings)
    for path, end in (("truth/events.json", 9), ("in/predictions.json", 3)):
        events = [{"start": 0, "end": end, "label": ["cut"]}]
        write(Path(path), {"videos": [{"video_id": "a", "events": events}]})
    document = score("in").json
    assert (document["mAP_25"], document["mAP_62_5"], document["Score"]) == (1, 0, 0)
    assert rarescore.score_events("truth", "in").to_dict() == document
    score("in", "--ratio", 5).refused(2, "--ratio does not apply")


def test_the_guide_runs_as_written():
    guide = (ROOT / "docs/guides/events.md").read_text()

    def blocks(kind):
        return re.findall(f"```{kind}\n(.*?)```", guide, re.DOTALL)

    write(Path("truth.json"), blocks("json")[0])
    for name, text in zip(["predicted", "polyps", "scored"], blocks("csv"), strict=True):
        write(Path(f"{name}.csv"), text)
    write(Path("polyps.toml"), blocks("toml")[0])
    outcomes = [run(*line.split()[1:]) for line in "".join(blocks("sh")).splitlines()]
    assert [outcome.code for outcome in outcomes] == [0] * 6
    for shown, outcome in zip(blocks("text"), outcomes, strict=False):
        assert set(shown.splitlines()) <= set(outcome.out.splitlines())
    assert f"Score {(14 + 1 + 1 / 3) / 17:.4f}" in blocks("text")[0]


def test_videos_that_do_not_count_do_not_hide_a_cohort_for_each_video():
    event = {"start": 0, "end": 9, "label": ["polyp"]}
    videos = [{"video_id": name, "events": [event] * (name in "abc")} for name in "abcdef"]
    Path("truth.json").write_text(json.dumps({"videos": videos}))
    Path("own.toml").write_text('cohorts = { x = ["a"], y = ["b"], z = ["c"] }')
    outcome = run("score", "truth.json", "--labels", "truth.json", "--settings", "own.toml")
    outcome.refused(3, "names single cases")
