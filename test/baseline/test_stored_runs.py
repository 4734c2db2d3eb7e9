"""Runs that earlier releases stored, and the warning about images that a run has seen."""

import itertools
import json
import math
import shutil
import statistics
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from rarescore.challenge.opening import open_challenge
from rarescore.messages import Messages
from support.commands import ROOT, needs_extra, run
from support.entry_models import (
    FINETUNE,
    baseline,
    out_of_fold,
    predicted,
    scene,
    tiny_timm,
    write_recipe,
)

torch = needs_extra()

from rarescore_baseline.stills.ensembles import Entry, open_entry  # noqa: E402
from rarescore_baseline.stills.splitting import SplitOptions, wanted_folds  # noqa: E402

AS_STORED = "finetune", "labels.csv", "--images", "images", "--recipe", "recipe.toml"
PREDICT = "predict", "images", "--out", "scores.csv", "--force", "--run"


def unpack(version):
    shutil.unpack_archive(ROOT / f"test/stored/entry-{version}.zip")


@pytest.mark.parametrize("version", [1, 2])
def test_stored_runs_give_their_tables_and_their_recipes_mean_the_same(version):
    unpack(version)
    baseline("ensemble", "frozen", "tuned", "--pool", "noisy-or", "--out", "now")
    pd.testing.assert_frame_equal(out_of_fold("now"), out_of_fold("both"))
    baseline("predict", "features", "--heads", "frozen", "--out", "features.csv")
    alone = pd.read_csv("features.csv").score
    np.testing.assert_allclose(predicted("--run", "frozen"), alone, rtol=1e-3)
    baseline(*AS_STORED, "--out", "again")
    again, then = (open_entry([Path(name)]).runs[0].plan for name in ("again", "tuned"))
    assert again.recipe == then.recipe


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_run_resumes_under_its_own_recipe_though_the_file_names_no_format(version):
    unpack(version)
    recipe, then = Path("recipe.toml"), out_of_fold("tuned")
    recipe.write_text(recipe.read_text().replace(f"format_version = {version}", ""))
    for path in [*Path("tuned/models").glob("fold-1-base.*"), *Path("tuned").glob("out-of-fold.*")]:
        path.unlink()
    assert "Fold 1 (base) keeps" in baseline(*AS_STORED, "--precision", "float32", "--out", "tuned")
    pd.testing.assert_frame_equal(out_of_fold("tuned"), then, atol=0.01)


def test_an_ensemble_of_format_2_gives_its_stored_scores():
    unpack(2)
    np.testing.assert_allclose(predicted("--run", "both"), pd.read_csv("then.csv").score, rtol=1e-3)


def model_probabilities(name):
    """For each image, the probabilities of a run's models as a list for each fold."""
    paths = sorted(Path("images").iterdir())
    logits = open_entry([Path(name)]).runs[0].logits(paths, torch.device("cpu"))
    probabilities = 1 / (1 + np.exp(-np.moveaxis(logits, 2, 0)))
    return dict(zip((path.name for path in paths), probabilities.tolist(), strict=True))


def noisy_or(folds):
    return 1 - math.prod(1 - probability for fold in folds for probability in fold)


def test_the_models_of_format_1_keep_their_probabilities_and_their_folds():
    """then.csv holds the noisy-OR of all folds at once, which is no score of today's."""
    unpack(1)
    frozen, tuned = map(model_probabilities, ("frozen", "tuned"))
    then = pd.read_csv("then.csv")
    found = [noisy_or(frozen[image] + tuned[image]) for image in then.filename]
    np.testing.assert_allclose(found, then.score, rtol=1e-3)
    table = out_of_fold("tuned")
    own_fold = [noisy_or([tuned[image][fold]]) for image, fold in table.fold.items()]
    stored = json.loads(Path("tuned/out-of-fold.json").read_text())["logits"]
    expected = noisy_or([1 / (1 + np.exp(-np.array(stored)))])
    np.testing.assert_allclose(own_fold, expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("words", "names"),
    [
        (["both"], ["frozen", "tuned"]),
        (["frozen", "--run", "tuned", "--pool", "noisy-or"], ["frozen", "tuned"]),
        (["frozen", "--pool", "noisy-or"], ["frozen"]),
        (["tuned", "--pool", "noisy-or"], ["tuned"]),
    ],
)
def test_format_1_gives_the_mean_over_every_choice_of_one_fold_from_each_run(words, names):
    unpack(1)
    runs, found = list(map(model_probabilities, names)), predicted("--run", *words)
    expected = [
        statistics.mean(map(noisy_or, itertools.product(*(each[image] for each in runs))))
        for image in found.index
    ]
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_an_ensemble_of_format_1_and_its_export_score_on_the_scale_of_its_table():
    unpack(1)
    assert "Warning" not in baseline("export", "both", "--out", "upload")
    shutil.unpack_archive("upload/model.tar.gz", "exported")
    scores = predicted("--run", "both")
    assert scores.median() == pytest.approx(out_of_fold("both").score.median(), rel=0.15)
    pd.testing.assert_series_equal(predicted("--run", "exported"), scores)


@pytest.mark.parametrize(("as_format_1", "count"), [(True, 3), (False, 2)])
@pytest.mark.parametrize("flag", [None, "fold"])
def test_a_run_of_format_1_keeps_a_fold_for_each_spelling(flag, as_format_1, count):
    rows = "".join(f"{n}.png,{n % 2},{'AaB'[n % 3]}\n" for n in range(12))
    Path("labels.csv").write_text("filename,label,fold\n" + rows)
    truth = open_challenge("labels.csv", {}, Messages()).truth
    options = SplitOptions(folds=flag, as_format_1=as_format_1)
    assert len(set(wanted_folds(options, truth, 5, Messages()).text())) == count


def test_damaged_thumbnails_are_refused_before_any_image_is_scored(monkeypatch):
    unpack(1)
    Path("tuned/thumbnails.npy").write_text("damaged")
    monkeypatch.delattr(Entry, "scores")
    run("baseline", *PREDICT, "tuned").refused(3, "thumbnails.npy", "delete it")


def test_a_run_with_no_thumbnails_knows_its_images_by_name():
    unpack(1)
    assert "file names, trained or validated on 24 of these 24" in baseline(*PREDICT, "tuned")


def test_training_images_are_recognised_under_any_name_and_new_ones_are_not(monkeypatch):
    Path("images").mkdir()
    for number in range(24):
        Image.fromarray(scene(number)).save(f"images/{number}.png")
    rows = "".join(f"{number}.png,{number % 2}\n" for number in range(24))
    Path("labels.csv").write_text("filename,label\n" + rows)
    tiny_timm("model")
    write_recipe(epochs=1)
    baseline(*FINETUNE, "--out", "tuned")
    baseline("extract", "images", "--stills", "--model", "model", "--size", 32, "--out", "features")
    baseline("train", "features", "--labels", "labels.csv", "--epochs", 1, "--out", "frozen")
    said = baseline("predict", "features", "--run", "frozen", "--out", "features.csv")
    assert "Warning: frozen was trained or validated on 24 of these 24 images" in said

    assert run("pack", "labels.csv", "--images", "images", "--out", "phase").code == 0
    monkeypatch.setenv("RARESCORE_INPUT", "phase/stacks")
    monkeypatch.setenv("RARESCORE_OUTPUT", "output")
    assert "24 of these 24 images" in baseline("predict", "--run", "tuned")

    for number in range(24):
        Image.fromarray(scene(100 + number)).save(f"images/{number}.png")
    assert "Warning" not in baseline(*PREDICT, "tuned")
    for number in range(3):
        Image.fromarray(scene(number)).resize((200, 160)).save(f"images/copy-{number}.jpg")
    baseline("ensemble", "frozen", "tuned", "--out", "both")
    assert "3 of these 27 images" in baseline(*PREDICT, "both")
