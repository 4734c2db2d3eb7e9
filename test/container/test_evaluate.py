import gzip
import json
import math
import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from rarescore import container, grand_challenge
from support import simulate
from support.commands import flat, published, run, shared
from support.simulate import write

HIDDEN = ("sim_batch", "sima_", "simb_", "simc_", "simd_", "SECRET", "val_metadata", "Traceback")


class Phase:
    """A small algorithm phase in the current folder, to be spoiled in one way or another."""

    def __init__(self):
        self.labels, self.scores = simulate.scored_cases(80, 16)
        self.stacks = simulate.stack_labels(self.labels, frames=32)
        self.frames = [frame for frames in self.stacks.values() for frame in frames]
        self.jobs = simulate.write_input(Path("in"), self.stacks, self.scores)
        self.output = simulate.output_path(Path("in"), self.jobs[0]["pk"])
        self.save()

    def save(self):
        simulate.write_labels(Path("truth"), self.stacks)
        write(Path("in/predictions.json"), self.jobs)

    def run(self, labels="truth"):
        write(Path("out/metrics.json"), {"Score": 1, "signature": "rarescore:0.1.0|task:detection"})
        return run("evaluate", "--input", "in", "--ground-truth", labels, "--output", "out")

    def metrics(self, labels="truth"):
        outcome = self.run(labels)
        assert (outcome.code, outcome.err) == (0, "")
        return Path("out/metrics.json").read_text()

    def refused(self, code, *words):
        line = self.run().refused(code, *words)
        assert list(Path("out").iterdir()) == []
        assert len(line) <= 1024
        assert not [word for word in HIDDEN if word in line]

    def upload(self):
        """Turn it into a file phase, and give the table that a participant would send."""
        write(Path("truth/challenge.toml"), 'submission = "file"')
        shutil.rmtree("in")
        write(Path("in/inputs.json"), [{"socket": {"slug": "upload"}}])
        return pd.DataFrame(
            {"filename": [f["filename"] for f in self.frames], "score": self.scores}
        )


@pytest.fixture
def phase():
    return Phase()


def test_order_clutter_and_spelling_change_no_byte(phase):
    expected = phase.metrics()
    phase.jobs.reverse()
    phase.stacks = {name: frames[::-1] for name, frames in reversed(phase.stacks.items())}
    for frame in phase.frames[::2]:
        frame["class"] = frame["class"].upper()
    entry = phase.jobs[0]["outputs"][0]
    entry["socket"] = entry.pop("interface")
    path = simulate.output_path(Path("in"), phase.jobs[0]["pk"])
    entry["value"] = json.loads(path.read_text())
    path.unlink()
    write(phase.output, [[score] for score in json.loads(phase.output.read_text())])
    phase.save()
    for name in ("README.md", "notes.txt", ".DS_Store", "._val.json", "__MACOSX/val.json"):
        write(Path("truth", name), b"\x00\x05clutter")
    write(Path("in/challenge.toml"), "seed = 9")
    Path("in").rename("real")
    Path("in").symlink_to("real")
    assert phase.metrics() == expected
    with tarfile.open("truth.tar.gz", "w:gz") as archive:
        archive.add("truth")
    assert phase.metrics("truth.tar.gz") == expected
    local = run("score", "in", "--labels", "truth.tar.gz", "--json").json
    assert local.keys() - json.loads(expected).keys() == {
        "threshold",
        "threshold_scale",
        "at_threshold",
    }
    assert json.loads(expected).items() <= published(local).items()
    assert run("score", "in/predictions.json", "--labels", "truth", "--json").json == local


@pytest.mark.parametrize(
    ("output", "words"),
    [
        ([0.5] * 31, "31 scores but the stack has 32 frames"),
        ([0.5] * 33, "33 scores but the stack has 32 frames"),
        ([], "0 scores"),
        *(
            ([0.5] * 7 + [value] + [0.5] * 24, f"frame 7 (counted from 0): the score is {kind}")
            for value, kind in [
                (None, "null"),
                (math.nan, "NaN"),
                (-math.inf, "infinite"),
                (10**400, "infinite"),
                ("SECRET", "text"),
                ("0.5", "text"),
                (True, "a boolean"),
                ([0.5], "a list"),
            ]
        ),
        ([[0.4, 0.6]] * 32, "write p1 alone"),
        ({"SECRET": [0.5] * 32}, "not a list"),
        ('{"SECRET": 1, "SECRET": 2}', "repeated key"),
        ("[0.5, SECRET", "broken at line 1, column 7"),
        ("", "broken"),
        (b"\xff\x00\x81\x8d\x00", "not readable text"),
        pytest.param("[" * 100_000 + "]" * 100_000, "nested", id="deep"),
        pytest.param(f"[{'9' * 5000}]", "digits", id="long"),
    ],
)
def test_bad_output(phase, output, words):
    write(phase.output, output)
    phase.refused(1, phase.jobs[0]["pk"], words)


@pytest.mark.parametrize(
    ("spoil", "code", "words"),
    [
        (lambda p: p.jobs.pop(), 3, "missing for 1 of 3"),
        (lambda p: p.jobs.append({**p.jobs[0], "pk": "again"}), 3, "duplicates"),
        (lambda p: p.jobs[0]["inputs"][0].update(image={"name": "SECRET"}), 3, "unknown stack"),
        (lambda p: p.jobs[0].update(status="Failed"), 1, "failed"),
        (lambda p: p.jobs[0].update(outputs=[]), 1, "socket"),
        (lambda p: p.jobs[0].pop("pk"), 1, "list of jobs"),
        (lambda p: p.output.unlink(), 1, "missing"),
        (lambda p: p.jobs[0].update(pk="../truth"), 1, "outside"),
        (lambda p: p.jobs[0].update(pk="/truth"), 1, "outside"),
        (lambda p: p.frames[3].update({"class": "SECRET"}), 3, "unknown class"),
        (lambda p: p.frames[3].pop("class"), 3, "no class"),
        (lambda p: [f.update({"class": "ndbe"}) for f in p.frames], 3, "both classes"),
        (lambda p: p.frames[3].update(index=4), 3, "numbered"),
        (lambda p: p.frames[31].update(index=32), 3, "numbered"),
        (lambda p: write(Path("truth/test.json"), p.stacks), 3, "more than one"),
        (lambda p: write(Path("truth/SECRET.json"), "{"), 3, "cannot be read"),
        (lambda p: write(Path("truth/settings.toml"), "seed = 1"), 3, "not called"),
    ],
)
def test_bad_jobs_and_labels(phase, spoil, code, words):
    spoil(phase)
    phase.save()
    phase.refused(code, words)


@pytest.mark.parametrize("content", ["[{", "{}", "[1]", "[" * 9999])
def test_bad_job_list(phase, content):
    write(Path("in/predictions.json"), content)
    phase.refused(1, "predictions.json")


def test_a_link_out_of_the_input_is_not_followed(phase):
    phase.output.rename("SECRET.json")
    phase.output.symlink_to(Path("SECRET.json").resolve())
    phase.refused(1, "outside")
    phase.upload()
    Path("in/predictions.csv").symlink_to(next(Path("truth").rglob("*.json")).resolve())
    phase.refused(1, "outside")


def test_an_unexpected_error_gets_a_neutral_line(phase, monkeypatch):
    monkeypatch.setattr(container, "to_json", lambda _: {}["SECRET"])
    phase.refused(3, "unexpected error")


def test_the_organiser_gets_the_details(phase):
    phase.frames[3]["class"] = "lgd"
    phase.save()
    outcome = run("evaluate", "--check-labels", "--ground-truth", "truth")
    outcome.refused(3, "val_metadata.json", "sim_batch_0_31.tiff", "index 3", "lgd")


def test_the_tarball_wins_over_baked_labels_and_neither_is_an_error(phase, monkeypatch):
    for name in ("GROUND_TRUTH", "BAKED_GROUND_TRUTH"):
        monkeypatch.setattr(grand_challenge, name, Path(name))
    write(Path("GROUND_TRUTH/.DS_Store"), "")
    words = "evaluate", "--input", "in", "--output", "out"
    run(*words).refused(3, "no labels")
    for seed, folder in enumerate(["BAKED_GROUND_TRUTH", "GROUND_TRUTH"], 1):
        shutil.copytree("truth", folder, dirs_exist_ok=True)
        write(Path(folder, "challenge.toml"), f"seed = {seed}")
        assert run(*words).code == 0
        assert json.loads(Path("out/metrics.json").read_text())["protocol"]["seed"] == seed


def test_settings_apply_and_flags_override_them(phase):
    settings = 'format_version = 1\nseed = 4\nratio = 10\nrecall = 0.8\nppv_rule = "threshold"\n'
    write(Path("truth/challenge.toml"), settings + "decimals = 15")
    exact = flat(json.loads(phase.metrics()))
    write(Path("truth/challenge.toml"), settings + "decimals = 3")
    cut = flat(json.loads(phase.metrics()))
    assert exact["protocol.positives_drawn"] == 8
    assert exact["PPV@80RECALL"] == exact["operating_point.ppv"]
    assert cut.pop("signature") == exact.pop("signature").replace("decimals:15", "decimals:3")
    assert cut == {k: round(v, 3) if isinstance(v, float) else v for k, v in exact.items()}
    protocol = run("score", "in", "--labels", "truth", "--seed", 0, "--json").json["protocol"]
    assert (protocol["seed"], protocol["ratio"]) == (0, 10)
    run("score", "in", "--labels", "truth", "--recall", 90).refused(2, "--recall", "90")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("itertions = 5", "Did you mean 'iterations'?"),
        ('seed = "SECRET"', "seed should be a valid integer"),
        ("recall = nan", "recall"),
        ("iterations = 1_000_000_000", "iterations"),
        ("format_version = 3", "upgrade rarescore"),
        ('task = "detecton"', "Did you mean 'detection'?"),
        ("seed = SECRET", "not valid TOML"),
        ('labels_file = "SECRET.json"', "missing"),
    ],
)
def test_bad_settings(phase, settings, words):
    write(Path("truth/challenge.toml"), settings)
    phase.refused(3, words)


def test_logits_in_one_stack_warn_and_stay_as_they_are(phase):
    write(phase.output, [40 * score - 9 for score in phase.scores[:32]])
    assert "differs in 1 of 3 stacks" in phase.metrics()


@pytest.mark.parametrize(
    "save",
    [
        lambda table: table.to_csv("in/predictions.csv", sep=";", decimal=",", index=False),
        lambda table: table.to_parquet("in/predictions.csv"),
        lambda table: write(Path("in/predictions.csv"), gzip.compress(table.to_csv().encode())),
        lambda table: write(Path("in/wrap/predictions.json"), table.to_dict("records")),
        lambda table: [write(Path(f"in/w/{n}.csv"), table[n::2].to_csv()) for n in (0, 1)],
    ],
)
def test_an_upload_scores_as_the_jobs_do(phase, save):
    expected = phase.metrics()
    save(phase.upload().iloc[::-1])
    assert phase.metrics() == expected


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda table: table[3:], "missing or extra"),
        (lambda table: pd.concat([table, table[:1]]), "1 repeated id"),
        (lambda table: table.assign(score=table.score.shift()), "row 2"),
        (lambda table: table.assign(filename="x" + table.filename), "missing or extra"),
    ],
)
def test_a_bad_upload_names_nothing_hidden(phase, spoil, words):
    spoil(phase.upload()).to_csv("in/predictions.csv", index=False)
    phase.refused(1, words)


def test_an_uploads_own_labels_and_folds_have_no_effect(phase):
    expected = phase.metrics()
    table = phase.upload().assign(label=1 - phase.labels, fold=phase.labels, patient_id="a")
    table.to_csv("in/predictions.csv", index=False)
    assert phase.metrics() == expected


def test_the_platforms_own_job_list_is_read(phase):
    template = json.loads(shared("data/rare25-template-predictions.json").read_text())
    expected = phase.metrics()
    for job, ours in zip(template, phase.jobs, strict=True):
        job["inputs"][0]["image"] = ours["inputs"][0]["image"]
        Path("in", ours["pk"]).rename(Path("in", job["pk"]))
    write(Path("in/predictions.json"), template)
    assert phase.metrics() == expected


@pytest.mark.parametrize("theirs", ['{"Score": 0.9}', "", "[1]", '{"signature": "Dr A"}', b"\xff"])
@pytest.mark.parametrize("folder", ["in", "mistyped"])
def test_somebody_elses_metrics_are_left_alone(phase, theirs, folder):
    before = write(Path("out/metrics.json"), theirs).read_bytes()
    words = "evaluate", "--input", folder, "--ground-truth", "truth", "--output", "out"
    run(*words).refused(2, "metrics.json", "--output")
    assert Path("out/metrics.json").read_bytes() == before
