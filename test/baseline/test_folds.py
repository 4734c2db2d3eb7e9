"""No patient and no near-duplicate crosses a fold."""

import io
import itertools
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from rarescore.files.columns import Column
from rarescore.messages import Messages
from rarescore_baseline import thumbnails
from rarescore_baseline.stills import folds
from support.commands import needs_extra, run, shared
from support.entry_models import baseline, out_of_fold, scene, tiny_timm


def pairs_of(images, least=folds.SIMILARITY):
    pairs, _ = thumbnails.similar_pairs(np.array(list(map(thumbnails.thumbnail, images))), least)
    return {(min(pair), max(pair)) for pair in pairs.tolist() if pair[0] != pair[1]}


def near_copies(pixels):
    stream = io.BytesIO()
    Image.fromarray(pixels).resize((70, 60)).save(stream, "JPEG", quality=40)
    bordered = np.pad(pixels, [(4, 4), (50, 6), (0, 0)])
    shifted = np.roll(pixels, (6, -7), axis=(0, 1))
    return [np.asarray(Image.open(stream)), (pixels * 0.7).astype(np.uint8), bordered, shifted]


def test_shrunk_darkened_bordered_and_shifted_copies_are_found_and_nothing_else(monkeypatch):
    monkeypatch.setattr(thumbnails, "_AT_ONCE", 16)
    images = [scene(seed) for seed in range(40)]
    images += [copy for number in range(4) for copy in [near_copies(images[number])[number]]]
    images += [np.full((9, 9, 3), grey, np.uint8) for grey in (90, 90, 140)]
    assert pairs_of(images) == {(0, 40), (1, 41), (2, 42), (3, 43), (44, 45)}


def test_the_forest_joins_what_all_pairs_would_at_every_level(monkeypatch):
    monkeypatch.setattr(thumbnails, "_AT_ONCE", 7)
    rng = np.random.RandomState(0)
    scenes = np.array([thumbnails.thumbnail(scene(seed)) for seed in range(4)]).repeat(8, axis=0)
    small = (scenes + rng.normal(size=scenes.shape) * rng.uniform(0, 20, (32, 1))).clip(0, 255)
    small, alone = small.astype(np.uint8), np.arange(32)
    similarity = np.zeros((32, 32))
    for a, b in itertools.combinations(range(32), 2):
        similarity[a, b] = thumbnails.similar_pairs(small[[a, b]], 0.3)[1].max(initial=0)
    pairs, found = thumbnails.similar_pairs(small, 0.3)
    assert len(pairs) < 32 < np.count_nonzero(similarity)
    assert set(found) <= set(similarity.ravel())  # to the last bit, whatever the matrices' shapes
    sizes = set()
    for level in np.linspace(0.3, 1, 15):
        group = folds.connect(pairs[found >= level], alone)
        assert group.tolist() == folds.connect(np.argwhere(similarity >= level), alone).tolist()
        sizes.add(group.max())
    assert len(sizes) > 4


def test_on_real_images_copies_and_neighbouring_frames_are_found_and_centres_stay_apart():
    shutil.unpack_archive(shared("data/barrett-images.zip"))
    table = pd.read_csv("labels.csv")
    names = [name[8:-4] for name in table.filename]
    found = pairs_of([np.asarray(Image.open(f"images/{name}")) for name in table.filename])
    assert all(table.centre[a] == table.centre[b] for a, b in found)
    named = {(names[a], names[b]) for a, b in found}
    assert {("AJ0019", "AJ0020"), ("AJ0048", "AJ0049"), ("AJ0079", "AJ0080")} <= named


@given(st.integers(0, 2**31), st.booleans())
def test_no_model_meets_a_patient_or_a_near_duplicate_of_what_it_is_judged_on(seed, own_folds):
    rng = np.random.RandomState(seed)
    patient = np.unique(rng.randint(0, 90, 150), return_inverse=True)[1]
    positive, pairs = rng.rand(150) < 0.4, rng.randint(0, 150, (8, 2))
    wanted = Column("fold", list(map(str, rng.randint(0, 5, 150)))) if own_folds else 4
    made = folds.make_folds(positive, patient, pairs, wanted, seed, Messages())
    assert sorted(np.concatenate([split.held_out for split in made.splits])) == list(range(150))
    for split in made.splits:
        assert set(positive[split.training]) == set(positive[split.validation]) == {False, True}
        part = {row: number for number, rows in enumerate(split) for row in rows}
        assert own_folds or len(part) == 150
        for a, b in [*pairs, *np.argwhere(patient[:, None] == patient)]:
            assert a not in part or b not in part or part[a] == part[b]
    if own_folds:
        assert [made.names[fold] for fold in made.fold] == wanted.text()


def test_a_drawn_lesion_does_not_make_one_group_of_all_positives():
    images = np.random.RandomState(0).randint(90, 110, (40, 64, 64, 3), np.uint8)
    images[:20, 20:44, 20:44] = 250
    small, messages = np.array(list(map(thumbnails.thumbnail, [*images, images[0]]))), Messages()
    positive, patient = np.arange(41) % 40 < 20, np.arange(41)
    group = folds.connect(folds.near_duplicates(small, positive, patient, None, messages), patient)
    assert group[0] == group[40]
    assert np.bincount(group).max() <= 8
    assert "--similarity" in messages.notes[0]


@pytest.fixture
def table():
    """Images n and n + 16 are near-duplicates for n under 4, though their patients differ."""
    needs_extra()
    tiny_timm("model")
    Path("images").mkdir()
    images = [scene(seed) for seed in range(16)]
    images += [near_copies(images[n])[n] for n in range(4)] + [scene(s) for s in range(20, 40)]
    for number, pixels in enumerate(images):
        Image.fromarray(pixels).save(f"images/{number}.png")
    rows = np.arange(40)
    columns = {"filename": [f"{n}.png" for n in rows], "label": rows // 2 % 2, "patient": rows // 2}
    baseline("extract", "images", "--stills", "--model", "model", "--size", 32, "--out", "features")
    return pd.DataFrame(columns | {"centre": np.where(rows < 20, "north", "south")})


def both_kinds(table, *words):
    """The same folds come from `train` and from `finetune`."""
    table.to_csv("labels.csv", index=False)
    Path("quick.toml").write_text("least_steps = 0\nsize = 32\nmodel = 'model'")
    for folder in ("frozen", "tuned"):
        shutil.rmtree(folder, ignore_errors=True)
    words = *words, "--epochs", 1, "--out"
    said = baseline("train", "features", "--labels", "labels.csv", *words, "frozen")
    baseline(
        "finetune", "labels.csv", "--images", "images", "--recipe", "quick.toml", *words, "tuned"
    )
    frozen, tuned = out_of_fold("frozen").fold.tolist(), out_of_fold("tuned").fold.tolist()
    assert frozen == tuned
    return frozen, said


def test_both_commands_keep_groups_follow_a_column_and_leave_one_centre_out(table):
    fold, said = both_kinds(table, "--folds", 3)
    assert fold[:4] == fold[16:20]
    assert fold[::2] == fold[1::2]
    assert "8 images have a near-duplicate" in said
    assert both_kinds(table, "--folds", "centre")[0] == table.centre.tolist()
    fold, said = both_kinds(table.assign(fold=table.patient % 3))
    assert fold == (table.patient % 3).tolist()
    assert "divide 2 patients" in said
    respelt = table.assign(centre=table.centre.where(table.index % 5 > 0, table.centre.str.title()))
    assert both_kinds(respelt, "--folds", "centre")[0] == table.centre.tolist()
    train = "baseline", "train", "features", "--labels", "labels.csv", "--out", "x", "--folds"
    run(*train, "scope").refused(2, "'centre'")
    run(*train, "label").refused(3, "no image to train on")


def test_excluded_images_are_neither_trained_on_nor_scored(table):
    Path("truth").mkdir()
    table.assign(gone=(table.index >= 36).astype(int)).to_csv("truth/labels.csv", index=False)
    Path("truth/challenge.toml").write_text("excluded_column = 'gone'")
    baseline("train", "features", "--labels", "truth", "--epochs", 1, "--folds", 2, "--out", "a")
    assert out_of_fold("a").index.tolist() == table.filename[:36].tolist()


def test_a_settings_file_leaves_out_an_ignored_class_folder(table):
    for number, name in enumerate(table.filename):
        folder = Path("sorted", "unsure" if number >= 36 else ["ndbe", "neo"][number % 2])
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(Path("images", name), folder)
    Path("own.toml").write_text("ignore = ['unsure']")
    words = "sorted", "--model", "model", "--size", 32, "--epochs", 1, "--folds", 2, "--out", "a"
    run("baseline", "finetune", *words, "--preset", "rare-vision").refused(2, "for events")
    baseline("finetune", *words, "--settings", "own.toml")
    assert out_of_fold("a").label.to_dict() == {f"{n}.png": n % 2 for n in range(36)}
