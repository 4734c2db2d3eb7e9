"""The entrants' methods: each key of a recipe, and each shipped recipe."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import expit

from rarescore_baseline.borders import without_border
from support import pictures
from support.commands import needs_extra, run
from support.entry_models import (
    FINETUNE,
    baseline,
    out_of_fold,
    predicted,
    scene,
    tiny_timm,
    weights,
    write_recipe,
)

torch = needs_extra()

import safetensors.torch  # noqa: E402

from rarescore_baseline.stills.ensembles import open_entry  # noqa: E402
from rarescore_baseline.stills.finetune import learner, loop, schedule  # noqa: E402
from rarescore_baseline.stills.finetune.classifier import Classifier  # noqa: E402
from rarescore_baseline.stills.finetune.objectives import objective  # noqa: E402
from rarescore_baseline.stills.finetune.recipe import read_recipe, shipped  # noqa: E402

CPU = torch.device("cpu")


@pytest.fixture
def task():
    pictures.write_images(Path(), 24, 24, size=(32, 32), gap=60)
    tiny_timm("model")


def record(name):
    return json.loads(Path(f"run/models/{name}.json").read_text())


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        ("cross-entropy", -(math.log(0.8) + math.log(0.4) + math.log(0.97)) / 3),
        ("weighted-cross-entropy", -(9 * math.log(0.8) + math.log(0.4) + math.log(0.97)) / 11),
        (
            "focal",
            -(
                0.7 * 0.2**3 * math.log(0.8)
                + 0.3 * 0.6**3 * math.log(0.4)
                + 0.3 * 0.03**3 * math.log(0.97)
            )
            / 3,
        ),
        # The second negative lies under the margin of 0.05, and costs nothing.
        ("asymmetric", -(0.2 * math.log(0.8) + 0.55**4 * math.log(0.45)) / 3),
        # Each probability is weighted by its class's prior, 0.1 or 0.9.
        (
            "logit-adjusted",
            -(math.log(0.08 / 0.26) + math.log(0.36 / 0.42) + math.log(0.873 / 0.876)) / 3,
        ),
    ],
)
def test_each_loss_against_a_worked_example(loss, expected):
    """One positive at 0.8 and two negatives at 0.6 and 0.03, where a tenth is positive."""
    changes = {"loss": loss, "sampling": "plain", "focal_alpha": 0.7, "focal_gamma": 3}
    recipe = read_recipe("default", changes)
    logits = torch.tensor([[0.2, 0.8], [0.4, 0.6], [0.97, 0.03]]).log() + 2
    classes, positive = torch.tensor([1, 0, 0]), np.arange(50) < 5
    assert float(objective(recipe, positive, 0.9, CPU)(logits, classes)) == pytest.approx(
        expected, rel=1e-5
    )
    # The meta device has no values, so it refuses both a read and a tensor from elsewhere.
    meta = torch.device("meta")
    assert objective(recipe, positive, 0.9, meta)(logits.to(meta), classes.to(meta)).is_meta


def test_the_rate_warms_up_falls_on_a_cosine_and_restarts():
    changes = {"learning_rate": 0.1, "final_rate_factor": 0, "epochs": 6}
    recipe = read_recipe("default", changes | {"warmup_epochs": 0.5, "restart_epochs": 3})
    first = [schedule.learning_rate(recipe, 0, step, 8) for step in range(6)]
    assert first == pytest.approx([0.025, 0.05, 0.075, 0.1, 0.1, 0.1])
    later = [schedule.learning_rate(recipe, epoch, 0, 8) for epoch in range(1, 6)]
    assert later == pytest.approx([0.075, 0.025, 0.1, 0.075, 0.025])


def test_plain_sampling_shows_every_image_before_any_comes_again():
    draws = schedule.plain_draws(np.arange(10) < 2, 24, np.random.RandomState(0))
    assert sorted(draws[:10]) == sorted(draws[10:20]) == list(range(10))
    assert len(set(draws[20:])) == 4


def test_frozen_epochs_change_the_head_alone(task):
    start = safetensors.torch.load_file("model/model.safetensors")
    for epochs in (1, 2):
        write_recipe(frozen_epochs=1, epochs=epochs, freeze_batch_norm=False)
        baseline(*FINETUNE, "--out", epochs)
        saved = safetensors.torch.load(weights(str(epochs))["fold-0-light.safetensors"])
        body = {k.removeprefix("network.body."): v for k, v in saved.items() if "body" in k}
        assert {value.equal(start[name]) for name, value in body.items()} == {epochs == 1}


def test_a_note_says_when_the_backbone_never_learns(task):
    write_recipe(frozen_epochs=1, epochs=1)
    assert "only the head learns" in baseline(*FINETUNE, "--out", "run")


def test_the_kept_weights_are_the_moving_average_of_each_steps(task, monkeypatch):
    biases, step = [], learner.Learner.step

    def watched(self, *arguments, **named):
        step(self, *arguments, **named)
        biases.append(self.state()["last"]["head.bias"])

    monkeypatch.setattr(learner.Learner, "step", watched)
    write_recipe(ema_decay=0.6, least_steps=3, learning_rate=0.01)
    baseline(*FINETUNE, "--out", "run")
    average = 0
    for number, bias in enumerate(biases[:6]):
        decay = min(0.6, 1 - (1 + number) ** (-2 / 3))
        average = decay * average + (1 - decay) * bias
    kept = safetensors.torch.load(weights("run")["fold-0-light.safetensors"])["head.bias"]
    torch.testing.assert_close(kept, average)
    assert not torch.allclose(kept, biases[5])


def test_mixup_mixes_the_labels_as_it_mixes_the_images(monkeypatch):
    """Positives are white and negatives black, so an image's grey is its mixed label."""
    Path("images").mkdir()
    rows = [f"{n}.png,{int(n < 12)}\n" for n in range(60)]
    Path("labels.csv").write_text("filename,label\n" + "".join(rows))
    for n in range(60):
        pixels = np.full((32, 32, 3), 255 * (n < 12), np.uint8)
        pixels[0, 0] = 4 * n + 10  # or all images of a class would be copies
        Image.fromarray(pixels).save(f"images/{n}.png")
    tiny_timm("model")
    seen, losses, forward, step = [], [], Classifier.forward, learner.Learner.step

    def watched_forward(self, images):
        logits = forward(self, images)
        if self.training:
            seen.append((images[:, 0, 16, 16], logits.detach()))
        return logits

    def watched_step(self, loss, *arguments, **named):
        losses.append(loss.item())
        step(self, loss, *arguments, **named)

    monkeypatch.setattr(Classifier, "forward", watched_forward)
    monkeypatch.setattr(learner.Learner, "step", watched_step)
    write_recipe(mixup=2, augmentation="none", least_steps=5)
    baseline(*FINETUNE, "--similarity", 1, "--out", "run")
    for (grey, logits), loss in zip(seen, losses, strict=True):
        mixed = torch.stack([1 - grey, grey], dim=1)
        expected = -(mixed * logits.log_softmax(1)).sum(1).mean().item()
        assert loss == pytest.approx(expected, rel=1e-5)
    greys = torch.cat([grey for grey, _ in seen])
    assert ((greys > 0) & (greys < 1)).float().mean() > 0.3
    # A balanced batch is half positive, and a plain one a fifth.
    assert greys.mean().item() == pytest.approx(0.35, abs=0.08)


def test_the_border_goes_with_its_text_and_a_dark_image_stays_whole():
    framed = np.pad(scene(0), [(7, 3), (60, 5), (0, 0)])
    framed[20:28, 10:40] = 255
    assert np.array_equal(without_border(framed), scene(0))
    assert without_border(np.zeros((9, 8, 3), np.uint8)).shape == (9, 8, 3)


@pytest.mark.parametrize(
    ("keys", "change"),
    [
        ({"test_views": "flips"}, np.flipud),
        ({"test_views": "rotations"}, np.rot90),
        ({"crop_border": True}, lambda pixels: np.pad(pixels, [(3, 9), (20, 0), (0, 0)])),
    ],
)
def test_views_and_cropping_make_the_scores_blind_to_that_change(task, keys, change):
    for out, own in (("plain", {}), ("run", keys)):
        write_recipe(learning_rate=0.01, **own)
        baseline(*FINETUNE, "--out", out)
    before = {out: predicted("--run", out) for out in ("plain", "run")}
    for path in Path("images").iterdir():
        Image.fromarray(change(np.asarray(Image.open(path)))).save(path)
    assert np.allclose(predicted("--run", "run"), before["run"], rtol=1e-4, atol=0)
    assert not np.allclose(predicted("--run", "plain"), before["plain"], rtol=1e-4, atol=0)
    table = out_of_fold("run")
    paths = [Path("images", name) for name in table.index]
    logits = open_entry([Path("run")]).runs[0].logits(paths, CPU)
    np.testing.assert_allclose(expit(logits[table.fold, 0, range(48)]), table.score, rtol=1e-4)


@pytest.mark.parametrize("name", shipped())
def test_each_shipped_recipe_trains_for_an_epoch_on_small_substitute_weights(task, name):
    import timm

    recipe = read_recipe(name, {})
    assert timm.models.get_pretrained_cfg(recipe.model.removeprefix("timm/")) is not None
    small = "--model", "model", "--size", 32, "--epochs", 1, "--folds", 2, "--batch-size", 4
    # Only the length is cut: fewer steps, and at most two repeats.
    text = shipped()[name].read_text().replace("repeats = 5", "repeats = 2")
    text = text.replace("least_steps = 24", "") + "least_steps = 0\n" * ("steps = 0" not in text)
    Path("quick.toml").write_text(text)
    baseline(*FINETUNE, *small, "--out", "run")
    assert len(set(weights("run").values())) == 2 * len(recipe.augmentation) * min(
        recipe.repeats, 2
    )
    new, table = predicted("--run", "run"), out_of_fold("run")
    assert new.nunique() > 40
    assert new.mean() == pytest.approx(table.score.mean(), rel=0.25)


def test_a_run_that_stops_after_any_epoch_resumes_to_the_same_bytes(task, monkeypatch):
    keys = {"ema_decay": 0.9, "mixup": 0.4, "optimiser": "nadam", "frozen_epochs": 1}
    write_recipe(epochs=3, warmup_epochs=1.5, final_model=True, **keys)
    baseline(*FINETUNE, "--out", "whole")
    save = loop._save

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(loop, "_save", save_and_stop)
    codes = [run("baseline", *FINETUNE, "--out", "run").code for _ in range(7)]
    assert codes == [130] * 6 + [0]
    assert weights("run") == weights("whole")


def test_a_final_model_trains_on_every_image_and_alone_scores_new_ones(task, monkeypatch):
    tasks, fit = [], loop.Trainer.fit
    monkeypatch.setattr(loop.Trainer, "fit", lambda *a: tasks.append(a[1]) or fit(*a))
    write_recipe(folds=3, epochs=6, select_by="loss", learning_rate=0.02)
    baseline(*FINETUNE, "--final-model", "--out", "run")
    assert tasks[-1].training.tolist() == list(range(48))
    kept = sorted(record(f"fold-{n}-light")["kept_epoch"] for n in range(3))
    assert len(record("final-light")["epochs"]) == kept[1]
    assert "another scale" in baseline("predict", "images", "--run", "run", "--out", "new.csv")
    assert "not out of fold" not in run("score", "run").out
    scores = predicted("--run", "run")
    for path in Path("run/models").glob("fold-*"):
        path.unlink()
    assert predicted("--run", "run").equals(scores)
    assert scores.nunique() > 40


def test_an_explicit_validation_set_is_kept_from_training_with_its_patients(task, monkeypatch):
    tasks, fit = [], loop.Trainer.fit
    monkeypatch.setattr(loop.Trainer, "fit", lambda *a: tasks.append(a[1]) or fit(*a))
    table = pd.read_csv("labels.csv")
    chosen = (table.index // 2 % 3 == 0) | (table.index == 2)
    table.assign(part=np.where(chosen, "Val", "train")).to_csv("labels.csv", index=False)
    write_recipe()
    said = baseline(*FINETUNE, "--validation", "part=val", "--out", "run")
    assert "Left out of training 1 image" in said
    assert "On the validation set" in said
    (only,) = tasks
    assert only.validation.tolist() == np.flatnonzero(chosen).tolist()
    assert only.training.tolist() == [row for row in np.flatnonzero(~chosen) if row != 3]
    scores = out_of_fold("run").score
    assert scores.index.tolist() == table.filename[chosen].tolist()
    np.testing.assert_allclose(predicted("--run", "run")[scores.index], scores, rtol=1e-4)
    assert "On the validation set" in baseline("ensemble", "run", "--out", "pool")
    assert "not out of fold" in run("score", "run").out
    assert "not out of fold" in run("compare", "run", "pool").out
    table[chosen].to_csv("chosen.csv", index=False)
    said = run("compare", "run", "pool", "--labels", "chosen.csv").out
    assert "not out of fold" in said
    assert "near-duplicates are not used" in said
    assert (
        "near-duplicates are not used"
        in run("score", "run", "--labels", "labels.csv", "--partial").out
    )

    finetune = "baseline", *FINETUNE, "--out", "x", "--validation"
    run(*finetune, "part").refused(2, "split=val")
    run(*finetune, "part=test").refused(2, "'Val'")
    run(*finetune, "side=val").refused(2, "'part'")
    run(*finetune, "part=val", "--folds", 2).refused(2, "--folds")
    run(*finetune, "class=neo").refused(3, "lacks one of the two classes")
