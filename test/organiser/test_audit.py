"""`audit`, and its tests for order against brute force and under true shuffles."""

import json
import shutil
from itertools import combinations, groupby
from pathlib import Path

import numpy as np
import pytest

from rarescore.inputs import order as patterns
from support import pictures, simulate
from support.commands import ROOT, run, shared


def audit(*words):
    done = run("audit", *words, "--json")
    document = json.loads(done.out)
    assert all(f["remedy"] and f["remedy"] in f["message"] for f in document["findings"])
    assert done.code == (3 if any(f["severity"] == "error" for f in document["findings"]) else 0)
    return {finding["kind"]: finding["severity"] for finding in document["findings"]}, document


def labels_of(classes, frames=192):
    return simulate.write_labels(Path("truth"), simulate.stack_labels(np.array(classes), frames))


def test_rare25s_validation_set_is_flagged_and_its_repacking_is_not():
    kinds, document = audit(labels_of([1] * 103 + [0] * 1040))
    assert kinds == {
        "order": "error",
        "stack": "error",
        "small-sample": "warning",
    }
    constant = 0.9 * 10 / 1050
    assert document["baselines"]["constant"]["Score"] == pytest.approx(constant, abs=1e-12)
    assert document["baselines"]["stack"]["AUROC"] > 0.9
    assert document["baselines"]["position"]["AUROC"] > 0.7
    assert document["resolution"]["positives_drawn"] == 10

    pictures.write_images(Path(), 1040, 103, size=(4, 4))
    run("pack", "labels.csv", "--images", "images", "--out", "out")
    kinds, document = audit("out/ground-truth", "--stacks", "out/stacks")
    assert kinds == {}
    assert document["baselines"]["constant"]["Score"] == pytest.approx(1 / 101)


@pytest.mark.parametrize(
    "classes",
    [
        [0] * 500 + [1] * 40,
        ([1] * 4 + [0] * 188) * 5,
        [0] * 280 + [1] * 16 + [0] * 280,
        ([0] * 16 + [1]) * 40,
        [1] * 4 + [0] * 16,
    ],
    ids=["last", "first of each", "middle", "every 17th", "tiny"],
)
def test_other_orders_are_flagged(classes):
    assert audit(labels_of(classes), "--iterations", 20)[0]["order"] == "error"


def test_true_shuffles_pass():
    rng, position = np.random.RandomState(0), np.arange(600) % 192
    for positives in (1, 2, 5, 60, 300, 590):
        for _ in range(25):
            labels = rng.permutation(np.arange(600) < positives)
            assert not patterns.order_faults(labels, position)
            assert patterns.imbalance(labels, np.arange(600) // 192) > patterns.LEVEL


def test_the_runs_test_equals_a_count_of_all_arrangements():
    every = [np.isin(np.arange(9), chosen) for chosen in combinations(range(9), 4)]
    runs = np.array([sum(bool(key) for key, _ in groupby(labels)) for labels in every])
    expected = [np.mean(runs <= count) for count in runs]
    assert list(map(patterns.clumping, every)) == pytest.approx(expected)


def test_a_centre_that_tells_the_class():
    labels, _ = simulate.scored_cases(2000, 200)
    rich = np.random.RandomState(0).rand(2200) < 0.2 + 0.5 * labels
    rows = (
        f"{n},{label},{'xy'[int(r)]}\n"
        for n, (label, r) in enumerate(zip(labels, rich, strict=True))
    )
    kinds, document = audit(simulate.write(Path("l.csv"), "id,label,centre\n" + "".join(rows)))
    assert kinds["centre"] == "warning"
    assert document["baselines"]["centre"]["AUROC"] == pytest.approx(0.75, abs=0.04)


def test_ids_that_spell_a_class():
    labels, _ = simulate.scored_cases(50, 10)
    rows = (f"{n}_{'neo' if label else 'x'}.png,{label}\n" for n, label in enumerate(labels))
    assert audit(simulate.write(Path("l.csv"), "id,label\n" + "".join(rows)))[0]["names"] == "error"


def test_short_patient_ids_are_not_seen_in_opaque_names():
    rows = (f"i{n},{int(n % 5 == 0)},{n % 2}\n" for n in range(60))
    simulate.write(Path("labels.csv"), "id,label,patient\n" + "".join(rows))
    run("pack", "labels.csv", "--out", "out")
    assert "names" not in audit("out")[0]


def test_stacks_that_do_not_fit_their_labels():
    pictures.write_images(Path())
    run("pack", "labels.csv", "--images", "images", "--out", "out", "--frames", 12)
    first, second, third, _, last = sorted(Path("out/stacks").iterdir())
    shutil.copy(first, last)
    second.rename("out/stacks/other.tiff")
    third.write_bytes(third.read_bytes()[:100])
    _, document = audit("out", "--stacks", "out/stacks")
    said = " ".join(f["message"] for f in document["findings"] if f["kind"] == "mismatch")
    for words in ("12 frames but 1 label", second.name, "other.tiff", third.name):
        assert words in said


def test_patients_shared_with_another_split():
    pictures.write_images(Path())
    run("pack", "labels.csv", "--out", "out")
    simulate.write(Path("apart.csv"), "id,label,patient\na,1,p\nb,0,q\n")
    simulate.write(Path("shared.csv"), "id,label,patient\na,1,SIMA_10000\nb,0,q\n")
    assert "overlap" not in audit("out", "--against", "apart.csv")[0]
    assert (
        audit("out", "--against", "apart.csv", "--against", "shared.csv")[0]["overlap"] == "error"
    )
    simulate.write(Path("unknown.csv"), "id,label\na,1\nb,0\n")
    run("audit", "out", "--against", "unknown.csv").refused(3, "unknown.csv", "--patient-column")


def test_events_on_the_real_labels():
    kinds, document = audit(shared("data/galar-events.json"))
    assert kinds == {"empty": "warning", "regions": "warning"}
    figures = [document["baselines"][name]["mAP_50"] for name in ("empty", "regions")]
    assert figures == pytest.approx([0.424265, 0.541292], abs=1e-6)


def test_few_and_shared_videos():
    sample = ROOT / "test/event-sample/ground-truth"
    kinds, _ = audit(sample, "--against", sample)
    assert (kinds["overlap"], kinds["small-sample"]) == ("error", "warning")


def test_centres_that_differ_by_chance_get_no_warning():
    """Ten images of each of 40 patients: image by image, the centres would seem to differ."""
    by_image = []
    for seed in range(8):
        centres = np.random.RandomState(seed).randint(4, size=40)
        rows = (f"i{n},{int(n % 40 < 8)},p{n % 40},{centres[n % 40]}\n" for n in range(400))
        simulate.write(Path("l.csv"), "id,label,patient,centre\n" + "".join(rows))
        assert "centre" not in audit("l.csv", "--iterations", 10)[0]
        by_image.append(patterns.imbalance(np.arange(400) % 40 < 8, np.tile(centres, 10)))
    assert min(by_image) < 1e-6
