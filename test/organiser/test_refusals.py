"""`pack` refuses where `audit` says not to launch, and `audit` says what the digits tell."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from support import pictures, simulate
from support.commands import run
from support.lesion_files import write_rows
from support.simulate import write

RATES = '[metrics]\nA = { kind = "auroc" }\nS = { kind = "specificity", threshold = 0.5 }\n'


def sheet(negatives=160, positives=40):
    labels, _ = simulate.scored_cases(negatives, positives)
    ids = [f"c{number:03}" for number in range(len(labels))]
    site = np.where(np.arange(len(labels)) < 9, "few", "most")
    table = pd.DataFrame({"id": ids, "label": labels, "other": 1 - labels, "site": site})
    table.assign(half=np.where(table.index % 2, "b", "a")).to_csv("labels.csv", index=False)
    return labels


def errors(*words):
    outcome = run("audit", *words, "--json")
    kinds = {f["kind"] for f in json.loads(outcome.out)["findings"] if f["severity"] == "error"}
    assert outcome.code == (3 if kinds else 0)
    return kinds


def assert_refused_until_allowed(kind, labels, *flags):
    assert errors(labels, *flags) == {kind}
    before = set(Path().iterdir())
    run("pack", labels, *flags, "--out", "out").refused(3, f"--allow {kind}")
    run("pack", labels, *flags, "--out", "out", "--allow", "stack").refused(3, f"--allow {kind}")
    assert set(Path().iterdir()) == before
    assert "Warning" in run("pack", labels, *flags, "--out", "out", "--allow", kind).out
    assert errors("out") == set()
    assert run("pack", "out", "--out", "again").code == 0


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("constant", 'threshold = 0.5\nscore = "Sensitivity"'),
        ("constant", 'aggregate.by = "id"\nmetrics.S = { kind = "sensitivity", threshold = 2.0 }'),
        ("constant", 'threshold = 0.5\nscore = "NPV"'),
        ("constant", f'score = "S"\n{RATES}'),
        ("constant", f'ranking = "mean-rank"\n{RATES}'),
        ("constant", 'ppv_rule = "official"'),
        ("constant", 'preset = "rare25"\nppv_rule = "official"'),
        ("constant", 'threshold = 0.5\nscore = "NPV"\ncohort_column = "half"\nscore_cohort = "b"'),
        ("constant", 'targets = ["label", "other"]\nmetrics.N = { kind = "npv", threshold = 0.5 }'),
        ("cohort", 'cohort_column = "site"'),
    ],
)
def test_cases(kind, settings):
    sheet(2000, 40)
    write(Path("own.toml"), f"iterations = 30\n{settings}")
    assert_refused_until_allowed(kind, "labels.csv", "--settings", "own.toml")


def test_a_free_metric_that_does_not_rank_is_no_error():
    sheet()
    write(Path("own.toml"), RATES)
    assert errors("labels.csv", "--settings", "own.toml") == set()


def test_a_grid_is_refused_unless_the_metric_is_a_presets():
    write_rows(Path("lesions.csv"), "id,x,y,z,diameter", [[n, n % 2, 5, 5, 30] for n in range(12)])
    flags = "--preset", "luna16", "--iterations", 20
    assert errors("lesions.csv", *flags) == set()
    assert run("pack", "lesions.csv", *flags, "--out", "preset").code == 0
    assert errors("preset") == set()
    write(Path("own.toml"), 'preset = "luna16"\nmost_marks = 99\niterations = 20')
    assert_refused_until_allowed("grid", "lesions.csv", "--settings", "own.toml")


def videos(labels):
    """Each video has one of the labels, so silence is right for all the others."""
    events = ([{"start": 0, "end": 9, "label": [label]}] for label in labels)
    document = {"videos": [{"video_id": f"v{n}", "events": e} for n, e in enumerate(events)]}
    return write(Path("events.json"), document)


def test_silence_is_refused_unless_the_labels_are_rare_visions():
    assert run("pack", videos(["polyp", "ulcer"] * 6), "--out", "official").code == 0
    own = list("abcdefghijkl")
    write(Path("own.toml"), f'task = "events"\nlabels = {own}\nevent_rule = "rare-vision"')
    assert_refused_until_allowed("empty", videos(own), "--settings", "own.toml")


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("tables", "publish_tables = true"),
        ("cohort", f"cohorts.a = ['v0', 'v1']\ncohorts.b = {[f'v{n}' for n in range(2, 12)]}"),
    ],
)
def test_events(kind, settings):
    write(Path("own.toml"), f'task = "events"\n{settings}')
    assert_refused_until_allowed(kind, videos(["polyp"] * 12), "--settings", "own.toml")


def test_audit_finds_one_image_under_two_labels_in_the_stacks():
    positive, twin, *_, negative = pictures.write_images(Path())
    pack = "pack", "labels.csv", "--images", "images", "--frames", 20, "--out"
    shutil.copy(f"images/{positive}", f"images/{twin}")
    assert "count more than once" in run(*pack, "agreeing").out
    shutil.copy(f"images/{positive}", f"images/{negative}")
    run(*pack, "out").refused(3, positive, negative, "--allow copies")
    assert run(*pack, "out", "--allow", "copies").code == 0
    settings = Path("out/ground-truth/challenge.toml")
    settings.write_text(settings.read_text().replace('"copies"', '"order"'))
    assert errors("out", "--stacks", "out/stacks") == {"copies"}


@pytest.mark.parametrize(("kind", "expected"), [("log_loss", 11), ("brier", 6)])
def test_an_upload_reads_as_many_labels_from_a_loss_as_audit_says(kind, expected):
    labels = sheet()
    assert run("pack", "labels.csv", "--metric", kind, "--keep-ids", "--out", "out").code == 0
    audit = run("audit", "out", "--json").json
    assert audit["disclosure"]["labels_read"] == expected
    assert f"about {expected} labels" in audit["findings"][0]["message"]
    assert "No leak" not in run("audit", "out").out

    # A positive label adds 1, 2, 4, ... of the last digit to the mean loss.
    steps, scores = 1e-4 * 200 * 2.0 ** np.arange(expected), np.full(200, 0.5)
    scores[:expected] = 1 / (1 + np.exp(steps)) if kind == "log_loss" else (1 - steps) / 2
    if_all_negative = np.mean(-np.log1p(-scores) if kind == "log_loss" else scores**2)
    upload = pd.DataFrame({"id": pd.read_csv("labels.csv").id, "score": scores})
    write(Path("input/predictions.csv"), upload.to_csv(index=False))
    run("evaluate", "--input", "input", "--ground-truth", "out/ground-truth", "--output", ".")
    number = round((json.loads(Path("metrics.json").read_text())["Score"] - if_all_negative) * 1e4)
    assert [number >> place & 1 for place in range(expected)] == labels[:expected].tolist()


def test_audit_counts_the_published_figures_and_the_labels_bits():
    sheet(100, 100)
    audit = run("audit", "labels.csv", "--metric", "auroc", "--json").json
    assert audit["disclosure"] == pytest.approx(
        {
            "decimals": 4,
            "figures": 3,
            "bits_per_figure": 13.29,
            "label_bits": 200,
            "labels_read": 0,
        },
        abs=0.01,
    )
    text = " ".join(run("audit", "labels.csv", "--metric", "auroc").out.split())
    assert "16 crafted uploads where only the Score is shown, and 6" in text
    write(Path("own.toml"), "decimals = 15")
    findings = run("audit", "labels.csv", "--settings", "own.toml", "--json").json["findings"]
    assert "rounding" in [each["kind"] for each in findings]


def test_amend_refuses_a_cohort_that_gets_too_small_and_tells_of_a_new_estimate():
    labels = sheet(2000, 40)
    table = pd.read_csv("labels.csv")
    table.assign(site=np.where(table.index < 10, "few", "most")).to_csv("labels.csv", index=False)
    write(Path("own.toml"), 'cohort_column = "site"\niterations = 20')
    assert run("pack", "labels.csv", "--settings", "own.toml", "--out", "old").code == 0
    amend = "amend", "old", "--exclude", write(Path("gone.txt"), table.id[np.argmin(labels)])
    run(*amend, "--out", "new").refused(3, "'few'", "Exclude the rest", "--allow cohort")
    assert "--estimate draws" in run(*amend, "--allow", "cohort", "--out", "new").out
    assert errors("new") == set()
    kept = run(*amend, "--allow", "cohort", "--estimate", "draws", "--out", "kept")
    assert (kept.code, "The Score was" in kept.out, "'few'" in kept.out) == (0, False, True)
