"""Losses, training and the stored heads, on users' own features."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from support import simulate, tracks
from support.commands import ROOT, needs_extra, run

torch = needs_extra()

from rarescore_baseline import losses  # noqa: E402
from rarescore_baseline.stills.novelty import Novelty  # noqa: E402

TRAIN = "baseline", "train", "clip", "frame", "--labels", "truth.json", "--epochs", 2
STORED = ROOT / "test/stored"


def test_each_loss_against_its_formula():
    rng = np.random.RandomState(0)
    logits, targets = rng.normal(0, 3, (40, 2)), (rng.rand(40, 2) < [0.25, 0.6]).astype(float)
    weights = (40 - targets.sum(axis=0)) / targets.sum(axis=0)
    expected = np.zeros(3)
    for (row, label), logit in np.ndenumerate(logits):
        p = 1 / (1 + math.exp(-logit))
        easy = max(p - 0.05, 0)
        if targets[row, label]:
            expected -= np.array([weights[label], 0.25 * (1 - p) ** 2, 1 - p]) * math.log(p)
        else:
            expected -= [
                math.log(1 - p),
                0.75 * p**2 * math.log(1 - p),
                easy**4 * math.log(1 - easy),
            ]
    x, y = torch.tensor(logits), torch.tensor(targets)
    found = (
        losses.bce(x, y, losses.positive_weights(y)),
        losses.focal(x, y),
        losses.asymmetric(x, y),
    )
    assert list(map(float, found)) == pytest.approx(expected / 80, rel=1e-6)


def test_extreme_logits_give_finite_gradients():
    logits = torch.tensor([[-200.0, 200, -200, 200]], requires_grad=True)
    targets = torch.tensor([[1.0, 1, 0, 0]])
    for loss in (losses.focal, losses.asymmetric):
        assert torch.autograd.grad(loss(logits, targets), logits)[0].isfinite().all()


def test_novelty_equals_scikit_learns_neighbours_and_skips_a_patients_own_images():
    from sklearn.metrics.pairwise import cosine_distances

    normal, new = np.random.RandomState(0).normal(size=(2, 30, 6)).astype(np.float32)
    patient = np.arange(30) // 3
    own = np.sort(cosine_distances(normal) + 9 * (patient[:, None] == patient))[:, :5].mean(axis=1)
    apart = np.sort(cosine_distances(new, normal))[:, :5].mean(axis=1)
    found = Novelty.fit(normal, patient).scores(new).numpy()
    np.testing.assert_allclose(found, (apart - own.mean()) / own.std(), atol=1e-4)


@pytest.fixture
def features():
    truth, _ = simulate.event_pair(videos=6, frames=1200)
    simulate.write(Path("truth.json"), truth)
    tracks.write_features(Path(), truth)
    return truth


def weights(folder):
    return Path(folder, "heads.safetensors").read_bytes()


def test_training_is_seeded_and_blind_to_the_validation_videos(features):
    kept = "--validation", 5, 6
    assert run(*TRAIN, *kept, "--out", "a").code == 0
    np.save("frame/6.npy", -np.load("frame/6.npy"))
    run(*TRAIN, *kept, "--out", "b")
    run(*TRAIN, *kept, "--out", "c", "--seed", 1)
    assert weights("a") == weights("b") != weights("c")
    run(*TRAIN, "--out", "a").refused(2, "not an empty folder")
    tune = "baseline", "tune", "clip", "frame", "--labels", "truth.json", "--out", "t.json"
    run(*tune, "--heads", "a", "--videos", 1).refused(2, "trained on '1'")
    assert run(*tune, "--heads", "a").code == 0
    predict = "baseline", "predict", "clip", "frame", "--tuning", "t.json", "--out", "p.json"
    run(*predict, "--heads", "c").refused(2, "other heads")
    run(*predict).refused(2, "Add --heads")
    Path("a/heads.safetensors").write_bytes(weights("c"))
    run(*predict, "--heads", "a").refused(3, "heads.safetensors")


def test_heads_learn_and_their_weights_follow_their_validation_ap(features):
    from sklearn.metrics import average_precision_score

    from rarescore_baseline import trained
    from rarescore_baseline.video import training as video_heads

    run(*TRAIN, "--epochs", 12, "--learning-rate", 0.01, "--validation", 5, 6, "--out", "heads")
    words = "frame", "clip", "--heads", "heads", "--labels", "truth.json", "--videos", 5
    report = run("baseline", "tune", *words, "--out", "t.json", "--json").json
    assert report["held_out"]["frame_f1"] > 0.5
    opened = trained.open_trained(Path("heads"))
    video = video_heads.evidence_of_heads([Path("clip"), Path("frame")], opened, "cpu").read("5")
    marks = tracks.marks_of(features["videos"][4])[1]
    members = json.loads(Path("t.json").read_text())["members"]
    for member, heads in zip(members, video.members, strict=True):
        ap = np.array([average_precision_score(marks[2], head[2]) for head in heads])
        assert ap.min() > 0.8
        assert [own[2] for own in member["heads"].values()] == pytest.approx(ap / ap.sum())


@pytest.mark.parametrize(
    ("content", "word"),
    [
        (np.full((1200, 24), np.nan), "NaN"),
        (np.zeros((1200, 23)), "shape"),
        (np.zeros((1200, 24, 2)), "one row per frame"),
        (np.array([{}], dtype=object), "pickled"),
        (np.zeros((1000, 24)), "one per row"),
    ],
)
def test_bad_features_leave_no_heads(features, content, word):
    np.save("frame/2.npy", content)
    run(*TRAIN, "--validation", 6, "--out", "heads").refused(1, "2.npy", word)
    assert not list(Path().glob("*heads"))


def write_stills(count=240):
    """One vector per image. Positives lie off the plane of the normal ones; patients have four."""
    rng, lines = np.random.RandomState(0), []
    Path("own").mkdir()
    for number in range(count):
        label = int(number // 4 % 6 == 0)
        np.save(f"own/i{number}.npy", rng.normal(size=4) * [1, 1, 0.1, 0.1] + [0, 0, 2 * label, 0])
        lines.append(f"i{number}.png,{label},c_{number // 4}\n")
    simulate.write(Path("labels.csv"), "filename,label,patient_id\n" + "".join(reversed(lines)))


def test_stills_get_folds_by_patient_and_a_table_that_score_and_calibrate_read():
    write_stills()
    train = "baseline", "train", "own", "--labels", "labels.csv", "--learning-rate", 0.02
    assert run(*train, "--epochs", 20, "--out", "heads").code == 0
    table = pd.read_csv("heads/out-of-fold.csv")
    assert table.groupby("patient_id")["fold"].nunique().max() == 1
    assert table.groupby("fold")["label"].sum().min() > 0
    for column in ([], ["--score-column", "supervised"], ["--score-column", "novelty"]):
        assert run("score", "heads/out-of-fold.csv", *column, "--json").json["AUROC"] > 0.95
    assert run("calibrate", "heads/out-of-fold.csv", "--out", "calibration.json").code == 0
    assert run("baseline", "predict", "own", "--heads", "heads", "--out", "p.csv").code == 0
    assert run("score", "p.csv", "--labels", "labels.csv", "--json").json["AUROC"] > 0.95
    run(*train, "--folds", 11, "--out", "more").refused(3, "10 patients")
    Path("own/i7.npy").unlink()
    run(*train, "--out", "more").refused(3, "i7.png")


def test_out_of_fold_scores_of_noise_are_at_chance_though_patients_can_be_memorised():
    write_stills()
    rng = np.random.RandomState(1)
    for number, vector in enumerate(rng.normal(size=(60, 48)).repeat(4, axis=0)):
        np.save(f"own/i{number}.npy", vector)
    words = "own", "--labels", "labels.csv", "--epochs", 20, "--learning-rate", 0.02
    run("baseline", "train", *words, "--out", "heads")
    run("baseline", "predict", "own", "--heads", "heads", "--out", "seen.csv")
    assert run("score", "seen.csv", "--labels", "labels.csv", "--json").json["AUROC"] > 0.99
    assert run("score", "heads/out-of-fold.csv", "--json").json["AUROC"] < 0.75


def test_features_and_heads_of_format_1_still_give_their_scores():
    shutil.unpack_archive(STORED / "stills-1.zip")
    assert run("baseline", "predict", "features", "--heads", "heads", "--out", "now.csv").code == 0
    pd.testing.assert_frame_equal(pd.read_csv("now.csv"), pd.read_csv("scores.csv"), atol=1e-5)


def test_label_names_that_the_heads_or_the_tuning_contradict_are_refused(features):
    run(*TRAIN, "--validation", 5, 6, "--out", "heads")
    predict = "baseline", "predict", "clip", "frame", "--out", "p.json", "--label-names"
    run(*predict, "a", "b", "--heads", "heads").refused(2, "--label-names", "heads")
    tuning = "--tuning", STORED / "tuning-1.json"
    run(*predict, "a", "b", *tuning).refused(2, "--label-names", "tuning-1.json")
    names = json.loads(Path("heads/heads.json").read_text())["labels"]
    assert run(*predict, *names, "--heads", "heads").code == 0
