"""Ensembles, and the way from real images to the leaderboard."""

import itertools
import json
import math
import os
import shutil
import subprocess
import sys
import tarfile
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from PIL import Image

from rarescore_baseline.stills.pooling import pooled, pooled_by_fold
from support import pictures
from support.commands import ROOT, needs_extra, run, shared
from support.engine import BASE_IMAGE, builds_images, find_engine
from support.entry_guides import assert_example
from support.entry_models import (
    RESNET,
    baseline,
    downloaded,
    out_of_fold,
    predicted,
    tiny_timm,
    tiny_vit,
)

torch = needs_extra()

IMAGES = "labels.csv", "--images", "images"


def test_pooling_against_worked_values():
    logits = np.log([[1 / 9, 1, 1e-30], [1 / 4, 3, 3e-30]])  # 0.1, 0.5, 1e-30 and 0.2, 0.75, 3e-30
    assert pooled(logits, "mean") == pytest.approx([0.15, 0.625, 2e-30], rel=1e-12, abs=0)
    assert pooled(logits, "noisy-or") == pytest.approx([0.28, 0.875, 4e-30], rel=1e-12, abs=0)


@pytest.mark.parametrize("pool", ["mean", "noisy-or"])
def test_a_new_image_gets_the_mean_over_every_choice_of_one_fold_from_each_run(pool):
    rng = np.random.RandomState(0)
    runs = [rng.normal(-3, 2, (folds, models, 6)) for folds, models in ((2, 1), (3, 4), (1, 2))]
    each = []
    for folds in itertools.product(*runs):
        p = 1 / (1 + np.exp(-np.concatenate(folds)))
        each.append(p.mean(axis=0) if pool == "mean" else 1 - (1 - p).prod(axis=0))
    assert pooled_by_fold(runs, pool) == pytest.approx(np.mean(each, axis=0), rel=1e-12)
    extremes = pooled_by_fold([np.full((3, 1, 2), [-70.0, 800])], pool)
    assert extremes == pytest.approx([math.exp(-70), 1], rel=1e-12, abs=0)


def assert_jobs_equal(expected):
    stacks, count = json.loads(Path("phase/ground-truth/labels.json").read_text()), 0
    for job in json.loads(Path("jobs/predictions.json").read_text()):
        names = [record["filename"] for record in stacks[job["inputs"][0]["image"]["name"]]]
        scores = json.loads(Path("jobs", job["outputs"][0]["file"]).read_text())
        assert scores == pytest.approx(expected[names].tolist(), rel=1e-4, abs=0)
        count += len(scores)
    assert count == len(expected)
    assert expected.max() > 1.1 * expected.min()


@pytest.fixture
def runs():
    """A frozen run from a state dict, and a LoRA run of transformers on the rows in reverse."""
    pictures.write_images(Path(), 24, 16, size=(32, 32), gap=60)
    for path in Path("images").iterdir():
        pixels = np.array(Image.open(path))
        pixels[:, :5] = 0
        Image.fromarray(pixels).save(path)
    torch.save(tiny_timm("timm").state_dict(), "weights.pth")
    tiny_vit("vit")
    model = "--model", "test_resnet", "--weights", "weights.pth", "--size", 32
    baseline("extract", "images", "--stills", "--flip", *model, "--out", "features")
    baseline("train", "features", "--labels", "labels.csv", "--folds", 2, "--out", "frozen")
    pd.read_csv("labels.csv")[::-1].to_csv("labels.csv", index=False)
    words = "--model", "vit", "--lora", 2, "--epochs", 2, "--folds", 3, "--learning-rate", 0.01
    Path("short.toml").write_text("least_steps = 8\ntest_views = 'flips'\ncrop_border = true")
    baseline("finetune", *IMAGES, *words, "--recipe", "short.toml", "--out", "tuned")


def test_an_ensemble_pools_each_models_recalibrated_probability(runs):
    a, b = out_of_fold("frozen"), out_of_fold("tuned")
    maps = json.loads(Path("frozen/heads.json").read_text())["calibrations"]
    for row in a.itertuples():
        logit = maps[row.fold]["slope"] * row.raw + maps[row.fold]["intercept"]
        assert row.score == pytest.approx(1 / (1 + math.exp(-logit)))
    formulas = {"mean": (a.score + b.score) / 2, "noisy-or": 1 - (1 - a.score) * (1 - b.score)}
    for pool, expected in formulas.items():
        baseline("ensemble", "frozen", "tuned", "--pool", pool, "--out", pool)
        np.testing.assert_allclose(out_of_fold(pool).score, expected[a.index], rtol=1e-9)
    assert "fold" not in out_of_fold("mean")
    ranking = run("compare", "frozen", "tuned", "mean", "--json").json["submissions"]
    assert {each["name"] for each in ranking} == {"frozen", "tuned", "mean"}

    frozen, tuned = predicted("--run", "frozen"), predicted("--heads", "tuned")
    np.testing.assert_allclose(predicted("--run", "mean"), (frozen + tuned) / 2, rtol=1e-9)

    ensemble = "baseline", "ensemble", "--out", "x", "tuned"
    run(*ensemble, "mean").refused(2, "same models")
    run(*ensemble, "images").refused(2, "no run")
    train = "train", "features", "--epochs", 1, "--folds", 2, "--labels"
    baseline(*train, "labels.csv", "--ratio", 10, "--out", "other")
    run(*ensemble, "other").refused(2, "10:1")
    pd.read_csv("labels.csv")[1:].to_csv("fewer.csv", index=False)
    shutil.rmtree("frozen")
    baseline(*train, "fewer.csv", "--out", "frozen")
    run(*ensemble, "frozen").refused(3, "same label table")
    run("baseline", "export", "mean", "--out", "x").refused(3, "no longer")
    Path("tuned/models/fold-0-light.safetensors").write_bytes(b"")
    run("baseline", "export", "tuned", "--out", "x").refused(3, "fold-0-light.safetensors")
    assert not list(Path().glob("*x"))


def modules_outside(requirements):
    """The installed modules that installing these requirements would not bring."""
    brought, waiting = {"rarescore", "pip", "setuptools"}, list(map(Requirement, requirements))
    while waiting:
        wanted = waiting.pop()
        name = canonicalize_name(wanted.name)
        if name not in brought and (not wanted.marker or wanted.marker.evaluate({"extra": ""})):
            brought.add(name)
            waiting += map(Requirement, metadata.requires(name) or [])
    owners = metadata.packages_distributions()
    return [each for each in owners if brought.isdisjoint(map(canonicalize_name, owners[each]))]


def test_an_export_needs_nothing_but_itself_and_names_no_image(runs, monkeypatch):
    both = "frozen", "tuned", "--pool", "noisy-or"
    expected = predicted("--run", "frozen", "--run", *both[1:])
    said = baseline("export", *both, "--out", "upload")
    baseline("export", *both, "--torch-build", "cu126", "--out", "again")
    assert Path("again/model.tar.gz").read_bytes() != Path("upload/model.tar.gz").read_bytes()
    assert 'ARG TORCH_BUILD="cu126"' in Path("again/Dockerfile").read_text()
    assert run("baseline", "export", *both, "--torch-build", "cu1 && x", "--out", "x").code == 2
    run("pack", *IMAGES, "--out", "phase", "--frames", 40)
    for folder in ("frozen", "tuned", "vit", "features"):
        shutil.rmtree(folder)
    Path("weights.pth").unlink()
    with tarfile.open("upload/model.tar.gz") as archive:
        content = b"".join(archive.extractfile(m).read() for m in archive if m.isfile())
    assert b"sima_" not in content
    assert {"peft", "timm", "transformers"} <= {
        line.partition("==")[0] for line in Path("upload/requirements.txt").read_text().split()
    }

    assert b"NUMPY" not in content
    # The job cannot import what the image would lack.
    absent = modules_outside(Path("upload/requirements.txt").read_text().split())
    assert "pandas" in absent
    hiding = f"import sys; sys.modules.update(dict.fromkeys({absent}))"
    Path("upload/sitecustomize.py").write_text(hiding)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for name, value in {"PATH": path, "HF_HOME": "empty", "HF_HUB_OFFLINE": "1"}.items():
        monkeypatch.setenv(name, value)
    entry_point = json.loads(Path("upload/Dockerfile").read_text().split("ENTRYPOINT")[1])
    advised = next(line for line in said.splitlines() if "PYTHONPATH" in line).split()
    assert advised[-3:] == entry_point[1:]
    assert run(*(word.replace("STACKS", "phase/stacks") for word in advised[1:])).code == 0
    assert_jobs_equal(expected)


@builds_images
def test_real_images_go_through_finetune_export_an_image_rehearse_and_evaluate():
    engine, name = find_engine(), f"rarescore-test-entry-{os.getpid()}"
    shutil.unpack_archive(shared("data/barrett-images.zip"))
    downloaded(RESNET)
    baseline("finetune", *IMAGES, "--size", 64, "--epochs", 1, "--folds", 2, "--out", "run")
    baseline("export", "run", "--out", "upload")
    # A stack has one size, so the same pixels are those of images that have it already.
    for path in Path("images").iterdir():
        Image.open(path).resize((96, 96)).save(path)
    assert run("pack", *IMAGES, "--out", "phase").code == 0
    build = [engine, "build", "--build-arg", f"BASE_IMAGE={BASE_IMAGE}", "--tag", name]
    if engine == "buildah":
        build += ["--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024"]
    try:
        built = subprocess.run([*build, "upload"], capture_output=True, text=True)
        assert built.returncode == 0, built.stderr
        words = "--stacks", "phase/stacks", "--model", "upload/model.tar.gz", "--out", "jobs"
        done = run("rehearse", *words, "--image", name)
    finally:
        subprocess.run([engine, "rmi", name], capture_output=True)
    assert done.code == 0, [log.read_text() for log in Path("jobs/logs").iterdir()]
    assert_jobs_equal(predicted("--run", "run"))
    truth = "--ground-truth", "phase/ground-truth"
    assert run("evaluate", "--input", "jobs", *truth, "--output", ".").code == 0
    local = run("score", "scores.csv", "--labels", "labels.csv", "--json").json
    metrics = json.loads(Path("metrics.json").read_text())
    assert metrics["AUROC Full Dataset"] == pytest.approx(local["AUROC Full Dataset"], abs=1e-3)
    assert metrics["AUROC Full Dataset"] > 0.55


def test_score_and_compare_take_a_runs_folder_and_resample_its_groups():
    shutil.unpack_archive(ROOT / "test/stored/entry-1.zip")
    for name in ("frozen", "tuned"):
        table = out_of_fold(name).drop(columns="patient_id")
        table.to_csv(f"{name}/out-of-fold.csv")
        table.to_csv(f"{name}.csv")
    auroc = "--metric", "auroc", "--estimate", "full-set", "--json"
    for command, names in (("score", ["tuned"]), ("compare", ["frozen", "tuned"])):
        copies = [f"{name}.csv" for name in names]
        found = run(command, *names, *auroc).json
        assert found == run(command, *copies, *auroc, "--patient-column", "group").json
        assert found != run(command, *copies, *auroc).json
    assert run("score", "tuned", "--labels", "labels.csv").code == 0
    out_of_fold("tuned").assign(group=range(24)).to_csv("tuned/out-of-fold.csv")
    assert "same groups" in run("compare", "frozen", "tuned").out


def test_an_ensemble_joins_the_groups_of_its_runs():
    shutil.unpack_archive(ROOT / "test/stored/entry-1.zip")
    for name, shift in (("frozen", 0), ("tuned", 1)):
        stored = json.loads(Path(name, "out-of-fold.json").read_text())
        ranks = np.argsort(np.argsort(stored["ids"]))
        stored["columns"]["group"] = [f"g{(rank + shift * (rank < 3)) // 2}" for rank in ranks]
        Path(name, "out-of-fold.json").write_text(json.dumps(stored))
    baseline("ensemble", "frozen", "tuned", "--out", "new")
    group = out_of_fold("new").sort_index().group
    assert pd.factorize(group)[0].tolist() == [0] * 4 + [n // 2 for n in range(2, 22)]


def test_the_guides_example_learns_an_easy_task_with_the_default_recipe():
    downloaded(RESNET)
    assert_example("docs/guides/baseline.md")
    assert run("score", "run/out-of-fold.csv", "--json").json["AUROC Full Dataset"] > 0.97
