"""Fine-tuning: its loss, its sampling and augmentation, LoRA, honesty and resuming."""

import json
import math
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import expit

from support import pictures
from support.commands import needs_extra, run
from support.entry_models import (
    FINETUNE,
    baseline,
    out_of_fold,
    scene,
    tiny_timm,
    tiny_vit,
    weights,
    write_recipe,
)

torch = needs_extra()

import safetensors.torch  # noqa: E402

from rarescore_baseline import backbones, losses, networks  # noqa: E402
from rarescore_baseline.stills.finetune import augmentation, loop, recipe, schedule  # noqa: E402
from rarescore_baseline.stills.finetune.classifier import Classifier  # noqa: E402


@pytest.fixture
def task():
    pictures.write_images(Path(), 24, 24, size=(32, 32), gap=60)
    tiny_timm("model")
    write_recipe()


def test_the_surrogate_against_a_worked_example_and_a_loop():
    # Negatives: precision 1.4 / 1.7 and recall 0.7. Positives: precision 0.7 / 1.3 and recall 0.7.
    logits = torch.tensor([[0.8, 0.2], [0.6, 0.4], [0.3, 0.7]]).log()
    found = losses.ppv_surrogate(logits, torch.tensor([0, 0, 1]))
    assert float(found) == pytest.approx((-14 / 17 + 0.02 - 7 / 13 + 0.02) / 2)
    for seed in range(30):
        rng = np.random.RandomState(seed)
        targets = (rng.rand(6) < seed / 29).astype(int)
        logits = rng.normal(0, 2, (6, 2)) + seed % 5 * np.eye(2)[targets]
        terms = []
        for own in set(targets):
            said = [math.exp(row[own]) / (math.exp(row[0]) + math.exp(row[1])) for row in logits]
            right = [p for p, target in zip(said, targets, strict=True) if target == own]
            terms.append(-sum(right) / sum(said) + 0.1 * max(0, 0.9 - sum(right) / len(right)))
        found = losses.ppv_surrogate(torch.tensor(logits), torch.tensor(targets))
        assert float(found) == pytest.approx(np.mean(terms))


def test_both_classes_are_drawn_equally_often():
    positive = np.arange(200) < 10
    draws = schedule.balanced_draws(positive, 20_000, np.random.RandomState(0))
    assert positive[draws].mean() == pytest.approx(0.5, abs=0.01)
    assert set(draws) == set(range(200))


@pytest.mark.parametrize("preset", [name for name in augmentation.PRESETS if name != "none"])
def test_each_preset_changes_every_image_in_its_own_way(preset):
    torch.manual_seed(0)
    batch = backbones.as_input(torch.from_numpy(scene(0)[:48])).expand(32, -1, -1, -1)
    changed = augmentation.Augmentation(augmentation.PRESETS[preset])(batch)
    assert changed.shape == batch.shape
    assert 0 <= changed.min() <= changed.max() <= 1
    assert torch.pdist(changed.flatten(1)).min() > 0.1
    assert abs(changed.mean() - batch.mean()) < 0.03


def test_augmentation_and_the_surrogate_stay_on_their_device_and_never_wait_for_it():
    """The meta device has no values, so it refuses both a read and a tensor from elsewhere."""
    images = torch.empty(4, 3, 16, 16, device="meta")
    for chances in augmentation.PRESETS.values():
        assert augmentation.Augmentation(chances).to("meta")(images).is_meta
    assert losses.ppv_surrogate(images[:, :2, 0, 0], images[:, 0, 0, 0].long()).is_meta


def test_crops_flips_and_rotations_keep_to_the_winners_ranges():
    torch.manual_seed(0)
    steps = (torch.arange(40) + 0.5) / 40
    ramps = torch.stack(torch.meshgrid(steps, steps, indexing="xy")).expand(2000, -1, -1, -1)
    changed = augmentation.Augmentation(augmentation.Chances(rotation=0.8))(ramps)
    across = (changed[:, :, 20, 25] - changed[:, :, 20, 15]) * 4
    down = (changed[:, :, 25, 20] - changed[:, :, 15, 20]) * 4
    area, degrees = across.square().sum(dim=1), (across[:, 1] / across[:, 0]).atan().rad2deg().abs()
    assert [area.min(), area.max()] == pytest.approx([0.8, 1], abs=0.005)
    assert degrees.max() == pytest.approx(15, abs=0.1)
    shares = [(each > 0).float().mean() for each in (degrees - 0.01, across[:, 0], down[:, 1])]
    assert shares == pytest.approx([0.8, 0.5, 0.5], abs=0.04)


def test_the_winners_recipes_hold_the_published_settings():
    resnet, dino = (recipe.read_recipe(f"winner-{name}", {}) for name in ("resnet", "dinov3"))
    assert sum(each.folds * len(each.augmentation) for each in (resnet, dino)) == 40
    assert (resnet.loss, resnet.select_by, resnet.patience) == ("ppv-surrogate", "ppv", 10)
    assert (dino.lora, dino.lora * dino.lora_alpha_factor, dino.lora_dropout) == (32, 64, 0.1)
    assert resnet.pool == dino.pool == "noisy-or"


@pytest.mark.parametrize("model", ["vit", "test_vit", "test_resnet"])
def test_lora_trains_its_adapters_and_the_head_and_nothing_else(task, monkeypatch, model):
    tiny_vit("base") if model == "vit" else tiny_timm("base", model)
    trained, fit = [], loop.Trainer.fit

    def watched(self, *arguments):
        trained.append(self.classifier)
        return fit(self, *arguments)

    monkeypatch.setattr(loop.Trainer, "fit", watched)
    write_recipe(freeze_batch_norm=False)
    baseline(*FINETUNE, "--model", "base", "--lora", 2, "--out", "run")
    fresh = backbones.open_backbone(
        networks.ModelSource("base", size=(32, 32)), torch.device("cpu")
    )
    after = trained[-1].network.state_dict()
    frozen = {k.replace(".base_layer", ""): v for k, v in after.items() if ".lora_" not in k}
    torch.testing.assert_close(frozen, dict(fresh.network.state_dict()), rtol=0, atol=0)
    saved = safetensors.torch.load_file("run/models/fold-1-light.safetensors")
    assert all(re.search(r"\.lora_[AB]\.|^head\.", name) for name in saved)
    moved = [value.any() for name, value in saved.items() if ".lora_B." in name]
    used = [layer for name, layer in fresh.network.named_modules() if "pooler" not in name]
    linear = [layer for layer in used if isinstance(layer, torch.nn.Linear)]
    assert any(moved) if model == "test_resnet" else sum(moved) == len(linear) > 0


def test_the_winners_dinov3_architecture_takes_an_adapter_on_every_linear_layer():
    import timm

    body = timm.create_model("vit_small_patch16_dinov3_qkvb", num_classes=0, depth=1)
    network = networks.Network(body, (32, 32), networks.Normalisation([0.5], [0.5]))
    backbone = backbones.Backbone(network, None, body.num_features, torch.device("cpu"))
    classifier = Classifier(backbone, recipe.read_recipe("winner-dinov3", {}))
    classifier(torch.rand(2, 3, 32, 32))[0, 0].backward()
    reached = [p.grad.any() for name, p in classifier.named_parameters() if "lora_B" in name]
    assert reached == [True] * 4


@pytest.mark.parametrize("command", [FINETUNE, ("train", "features", "--labels", "labels.csv")])
def test_a_folds_own_labels_reach_neither_its_stopping_nor_its_recalibration(task, command):
    baseline("extract", "images", "--stills", "--model", "model", "--size", 32, "--out", "features")
    table = pd.read_csv("labels.csv").assign(fold=np.arange(48) // 2 % 2)
    for out in ("a", "b"):
        table.to_csv("labels.csv", index=False)
        baseline(*command, "--epochs", 3, "--out", out)
        table.loc[table.fold == 0, "class"] = table["class"].map({"neo": "ndbe", "ndbe": "neo"})
    a, b = out_of_fold("a"), out_of_fold("b")
    assert (a.score == b.score).tolist() == (a.fold == 0).tolist()


def test_it_stops_keeps_the_best_epoch_and_predicts_what_the_table_holds(task):
    write_recipe(epochs=30, patience=2, loss="ppv-surrogate", learning_rate=0.02, pool="noisy-or")
    said = baseline(*FINETUNE, "--precision", "float32", "--out", "run")
    records = [json.loads(Path(f"run/models/fold-{n}-light.json").read_text()) for n in (0, 1)]
    for record in records:
        validation = [epoch["loss"] for epoch in record["epochs"]]
        assert record["kept_epoch"] == np.argmin(validation) + 1 == len(validation) - 2
    assert said.count("validation loss") == sum(len(record["epochs"]) for record in records)

    from rarescore_baseline.stills.ensembles import open_entry

    table = out_of_fold("run")
    paths = [Path("images", name) for name in table.index]
    logits = open_entry([Path("run")]).runs[0].logits(paths, torch.device("cpu"))
    np.testing.assert_allclose(expit(logits[table.fold, 0, range(48)]), table.score, atol=1e-5)
    kept = records[0]["kept_epoch"]
    steady = {"loss": "ppv-surrogate", "learning_rate": 0.02, "final_rate_factor": 1}
    write_recipe(epochs=kept, select_by="loss", **steady)
    baseline(*FINETUNE, "--out", "short")
    write_recipe(epochs=kept + 2, select_by="loss", **steady)
    baseline(*FINETUNE, "--out", "long")
    for name, data in weights("long").items():
        record = json.loads(Path("long/models", name).with_suffix(".json").read_text())
        assert (data == weights("short")[name]) == (record["kept_epoch"] <= kept)


def test_a_killed_run_and_two_processes_give_the_weights_of_one_that_ran_through(task):
    write_recipe(epochs=4, least_steps=4, augmentation=["preset-1", "preset-2"])
    baseline(*FINETUNE, "--out", "whole")
    command = "-m", "rarescore", "baseline", *FINETUNE, "--out"
    with subprocess.Popen([sys.executable, *command, "killed"], stdout=subprocess.PIPE) as process:
        next(line for line in process.stdout if b"Fold 1 (preset-1), epoch 1" in line)
        process.kill()
    run("baseline", "export", "killed", "--out", "x").refused(2, "still lacks")
    run("baseline", *FINETUNE, "--epochs", 5, "--out", "killed").refused(2, "'epochs'")
    said = baseline(*FINETUNE, "--out", "killed")
    assert "Fold 0 (preset-1) was done earlier" in said
    assert "Fold 1 (preset-1), epoch 1" not in said
    assert (
        sorted(p.suffix for p in Path("killed/models").iterdir())
        == [".json"] * 4 + [".safetensors"] * 4
    )

    torchrun = sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"
    torchrun += ("--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1")
    done = subprocess.run([*torchrun, *command, "two"], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert "2 of 2: Fold 1 (preset-2) keeps" in done.stdout
    assert weights("killed") == weights("whole")
    # torchrun gives each process one thread, which may add up in another order.
    for other, tolerance in (("killed", 0), ("two", 0.01)):
        pd.testing.assert_frame_equal(out_of_fold(other), out_of_fold("whole"), atol=tolerance)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("epoch = 3", ["'epoch'", "'epochs'"]),
        ("epochs = 0", ["epochs", "greater"]),
        ("loss = 'hinge'", ["ppv-surrogate"]),
        ("augmentation = ['base', 'base']", ["once"]),
        ("format_version = 3", ["upgrade"]),
        ("loss = 'logit-adjusted'", ['sampling = "plain"']),
        ("focal_gamma = 0.5", ["focal_gamma", "1 or more"]),
        ("folds = 1", ["2 or more", "--validation"]),
        ("", ["no setting"]),
        ("epochs: 3", ["TOML", "line 1"]),
    ],
)
def test_a_bad_recipe_is_refused(line, words):
    Path("quick.toml").write_text(line)
    run("baseline", *FINETUNE, "--out", "run").refused(3, "quick.toml", *words)


def test_bad_input_leaves_nothing(task):
    def finetune(*words):
        return run("baseline", *FINETUNE, "--out", "run", *words)

    finetune("--recipe", "winner").refused(2, "'winner-resnet'")
    finetune("--recipe", "winner-resnet").refused(2, "--weights")
    finetune("--learning-rate", 2).refused(2, "--learning-rate")
    finetune("--folds", 13).refused(3, "12 patients")
    finetune("--out", "images").refused(2, "did not write")
    Path("own.toml").write_text(
        "estimate = 'full-set'\nmetrics.K = { kind = 'kappa', grades = ['ndbe', 'neo'] }"
    )
    finetune("--settings", "own.toml").refused(2, "score grades")
    image = next(Path("images").iterdir())
    Image.new("I;16", (8, 8)).save(image)
    finetune().refused(1, image.name, "8 bits")
    image.unlink()
    finetune().refused(3, image.name)
    assert not Path("run").exists()
