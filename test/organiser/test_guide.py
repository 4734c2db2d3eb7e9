"""One challenge, from the sheet to the amended ranking, as the organiser's guide tells it."""

import csv
import glob
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from itertools import combinations, takewhile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import average_precision_score, roc_auc_score

from support import mock_platform, pictures, reference, simulate
from support.commands import ROOT, assert_holds, flat, run
from support.engine import builds_images, find_engine

GUIDE = (ROOT / "docs/guides/organisers.md").read_text()
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", GUIDE, re.DOTALL)
TEAMS = "red", "green", "blue"


def blocks(kind):
    return [text for language, text in BLOCKS if language == kind]


def follow(words, *flags):
    """Run the block that holds these words, and hold the output against what the guide shows."""
    (place,) = (n for n, (kind, text) in enumerate(BLOCKS) if kind == "sh" and words in text)
    for line in BLOCKS[place][1].splitlines():
        command, _, target = line.removeprefix("rarescore ").partition(" > ")
        typed = [sys.executable if word == "python3" else word for word in shlex.split(command)]
        done = run(*(each for word in typed for each in sorted(glob.glob(word)) or [word]), *flags)  # noqa: PTH207
        assert done.code == 0, done
        if target:
            Path(target).write_text(done.out)
    for _, shown in takewhile(lambda block: block[0] == "text", BLOCKS[place + 1 :]):
        for part in shown.split("...\n"):
            assert part in done.out, done.out


def assert_ranking(document, labels):
    """Every team's figures and every pair's difference, from the images themselves."""
    names = sorted(labels)
    truth = np.array([labels[name] for name in names])
    colours = np.array([np.mean(Image.open(f"images/{name}"), axis=(0, 1)) for name in names])
    scores, expected = dict(zip(TEAMS, colours.T, strict=True)), {}
    draws = list(reference.official_draws(truth, 1000, 0))
    for team, values in scores.items():
        parted = reference.negatives_above_ties(truth, values)
        ppv = [reference.interpolated_ppv(truth[rows], parted[rows]) for rows in draws]
        expected[team] = {
            "Score": np.median(ppv),
            "PPV@90RECALL 95% CI Lower Bound": np.percentile(ppv, 2.5),
            "PPV@90RECALL 95% CI Upper Bound": np.percentile(ppv, 97.5),
            "PPV@90RECALL Full Dataset": reference.interpolated_ppv(truth, parted),
            "AUROC Full Dataset": roc_auc_score(truth, values),
            "AUPRC Full Dataset": average_precision_score(truth, values),
        }
    order = sorted(TEAMS, key=lambda team: -expected[team]["Score"])
    assert [(each["rank"], each["name"]) for each in document["submissions"]] == [
        *enumerate(order, 1)
    ]
    for each in document["submissions"]:
        assert_holds(each, expected[each["name"]], 5.001e-5)  # the figures have four decimals
    verdicts = [pair["distinguishable"] for pair in document["pairs"]]
    assert verdicts == [True, True, False]
    weighted = {t: reference.threshold_rule(truth, v, ratio=100)[0] for t, v in scores.items()}
    differences = {(a, b): weighted[a] - weighted[b] for a, b in combinations(order, 2)}
    found = {(pair["a"], pair["b"]): pair["difference"] for pair in document["pairs"]}
    assert found == pytest.approx(differences, abs=5.001e-5)
    return expected


def test_a_challenge_from_the_sheet_to_the_amended_ranking(monkeypatch):
    simulation, shown, teams, _ = blocks("python")
    exec(simulation, {})
    for command in ("split", "pack", "audit"):
        follow(f"rarescore {command}")
    assert shown in Path("test/starter-kit/inference.py").read_text()
    exec(teams, {})
    follow("rarescore rehearse")
    monkeypatch.setenv("GRAND_CHALLENGE_AUTHORIZATION", mock_platform.TOKEN)
    with mock_platform.serving() as platform:
        for team in TEAMS:
            platform.publish(Path("jobs", team), Path(f"downloads/{team}.json"))
        follow("rarescore collect", "--site", platform.site.url)
    follow("> ranking.json")
    rows = list(csv.DictReader(Path("sheets/test.csv").read_text().splitlines()))
    labels = {row["filename"]: int(row["class"] == "neo") for row in rows}
    before = assert_ranking(json.loads(Path("ranking.json").read_text()), labels)
    assert_holds(json.loads(Path("result/metrics.json").read_text()), before["red"], 5.001e-5)

    withdrawn, corrected = blocks("csv")
    simulate.write(Path("withdrawn.txt"), withdrawn)
    simulate.write(Path("corrected.csv"), corrected)
    follow("rarescore amend")
    follow("--against ranking.json")
    labels[corrected.split()[1].removesuffix(",neo")] = 1
    for row in rows:
        if {row["filename"], row["patient_id"]} & set(withdrawn.split()):
            del labels[row["filename"]]
    assert len(labels) == len(rows) - 4
    again = "--labels", "amended/ground-truth", "--against", "ranking.json", "--json"
    document = run("compare", *Path("teams").iterdir(), *again).json
    after = assert_ranking(document, labels)
    assert after != before


@builds_images
def test_export_takes_what_pack_wrote():
    find_engine()
    pictures.write_images(Path())
    assert run("pack", "labels.csv", "--images", "images", "--out", "test").code == 0
    (export,) = (text for text in blocks("sh") if "export.sh" in text)
    own = {"CHECKOUT": str(ROOT), "RARESCORE_IMAGE": "rarescore-test"}
    done = subprocess.run(["bash", "-ec", export], env=os.environ | own, capture_output=True)
    assert done.returncode == 0, done
    (image,) = Path("upload").iterdir()
    assert image.match("rarescore-*.tar.gz")
    assert image.stat().st_size > 10**7


def test_a_bundle_and_a_rehearsal_of_format_1_still_open():
    shutil.unpack_archive(ROOT / "test/stored/bundle-1.zip")
    truth = "--ground-truth", "phase/ground-truth.tar.gz"
    assert run("evaluate", "--input", "jobs", *truth, "--output", "now").code == 0
    now, then = (json.loads(Path(f"{n}/metrics.json").read_text()) for n in ("now", "then"))
    assert set(now["warnings"]) >= set(then.pop("warnings"))
    del then["signature"]
    assert flat(now).items() >= flat(then).items()
    assert run("check", "jobs", "--cases", "phase/cases.json").code == 0
    run("rehearse", "--stacks", "phase", "--out", "jobs", "--", "true").refused(2, "2 jobs")


def test_an_amended_bundle_with_metrics_of_its_own_still_opens():
    """Simulated, with a tag, a label's own name, a cohort, an excluded case and its record."""
    shutil.unpack_archive(ROOT / "test/stored/bundle-1-amended.zip")
    for name in ("phase", "amended"):
        truth = "--ground-truth", f"{name}/ground-truth.tar.gz"
        assert run("evaluate", "--input", "jobs", *truth, "--output", "now").code == 0
        now, then = (
            json.loads(Path(n, "metrics.json").read_text()) for n in ("now", f"then/{name}")
        )
        assert_holds(
            now,
            {
                key: value
                for key, value in flat(then).items()
                if type(value) is float and "CI" not in key
            },
        )
        assert now["signature"].split("tag:")[1] == then["signature"].split("tag:")[1]
    assert run("check", "jobs", "--cases", "phase/cases.json").code == 0
    changes = simulate.write(Path("withdrawn.txt"), "7.png\n")
    assert run("amend", "amended", "--exclude", changes, "--out", "again").code == 0
    old, new = (
        json.loads(Path(n, "ground-truth/amendments.json").read_text())
        for n in ("amended", "again")
    )
    assert new["amendments"][:-1] == old["amendments"]
