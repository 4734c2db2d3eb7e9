"""The plug-ins of examples/: on simulated files against plain loops, and on the shared files."""

import contextlib
import io
import json
import math
import shutil
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest

from support.commands import ROOT, assert_holds, flat, shared
from support.plugins import evaluate, evaluated, plugin, write_jobs
from support.simulate import write

FALSE_PER_MM2 = 10, 20, 50, 100, 200, 300


def flags_of(name):
    """Put an example's settings in the ground truth, and give the flag of its plug-in."""
    settings = (ROOT / "examples" / name / "challenge.toml").read_text()
    write(Path("truth/challenge.toml"), f"decimals = 15\niterations = 20\n{settings}")
    source = (ROOT / "examples" / name / "plugin.py").read_text()
    if name == "tiger":  # each of the sensitivities of which its Score is the mean
        with Path("truth/challenge.toml").open("a") as more:
            for most in FALSE_PER_MM2:
                source += f"def at{most}(a, b): return froc(a, b, [{most}])\n"
                more.write(f'at{most} = {{ kind = "plugin", function = "at{most}" }}\n')
    return plugin(source)


def as_tiger(metrics):
    each = {f"at{most}": metrics[f"at{most}"] for most in FALSE_PER_MM2}
    return each | {"froc": metrics["Score"]}


def as_ocelot(metrics):
    rounded = {f"F1/{name}": round(own["mF1"], 4) for name, own in metrics["targets"].items()}
    return rounded | {"mF1": round(metrics["Score"], 4)}


def as_dentex(metrics):
    schemes, names = ["Quadrant", "Enumeration", "Diagnosis"], ["AP", "AP50", "AP75", "AR"]
    figures = {scheme: {name: metrics[f"{scheme} {name}"] for name in names} for scheme in schemes}
    means = {name: fmean(figures[scheme][name] for scheme in schemes) for name in names}
    return figures | {"Aggregates": means | {"AP": metrics["Score"]}}


AS_PUBLISHED = {
    "ocelot": as_ocelot,
    "dentex": as_dentex,
    "tiger": as_tiger,
    "odelia": dict,
}


@pytest.mark.parametrize("name", AS_PUBLISHED)
def test_an_example_gives_what_the_challenges_own_evaluator_gives(name):
    folder = shared(f"inputs/challenges/{name}")
    shutil.copytree(folder / "truth", "truth", copy_function=shutil.copyfile)
    Path("truth").chmod(0o755)
    expected = json.loads((folder / "expected.json").read_text())
    each = zip(FALSE_PER_MM2, expected.pop("sensitivities", ()), strict=False)
    expected = flat(expected) | {f"at{most}": sensitivity for most, sensitivity in each}
    assert_holds(AS_PUBLISHED[name](evaluated(*flags_of(name), given=folder / "input")), expected)


def nearest_within(place, others, radius):
    return min(
        (o for o in others if math.dist(o, place) <= radius),
        key=lambda o: math.dist(o, place),
        default=None,
    )


def test_ocelot():
    random = np.random.RandomState(0)

    def cells(images, count):
        return [
            {
                "name": f"image_{random.choice(images)}",
                "point": [*random.uniform(0, 80, 2).tolist(), int(random.randint(1, 3))],
                "probability": random.rand(),
            }
            for _ in range(count)
        ]

    true, marks = cells([0, 1, 2], 60), cells([0, 1, 3], 70)
    write(Path("truth/cell_gt.json"), {"num_images": 4, "points": true})
    expected = {}
    for z, name in (1, "BC"), (2, "TC"):
        free, own = ([cell for cell in side if cell["point"][2] == z] for side in (true, marks))
        places = [(int(cell["name"][-1]) * 1000, *cell["point"]) for cell in free]
        for mark in sorted(own, key=lambda cell: -cell["probability"]):
            if hit := nearest_within((int(mark["name"][-1]) * 1000, *mark["point"]), places, 15):
                places.remove(hit)
        expected[f"targets.{name}.mF1"] = 2 * (len(free) - len(places)) / (len(free) + len(own))
    for points, figures in (marks, expected), ([], dict.fromkeys(expected, 0)):
        write_jobs("input", {"all.tif": {"points": points}}, "cell-patches", "cell-classification")
        assert_holds(evaluated(*flags_of("ocelot")), figures | {"Score": fmean(figures.values())})
    marks[0]["point"][2] = 3
    write_jobs("input", {"all.tif": {"points": marks}}, "cell-patches", "cell-classification")
    evaluate(*flags_of("ocelot")).refused(1, "its class, 1 or 2")


def test_dentex():
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    random, true, marks, boxes = np.random.RandomState(0), [], [], []
    for number in range(1, 61):
        box = {
            "id": number,
            "image_id": number % 11 + 1,
            "bbox": random.uniform(40, 200, 4).tolist(),
        }
        classes = random.randint(0, 3, 3).tolist()
        true.append(box | {f"category_id_{n}": own for n, own in enumerate(classes, 1)})
        x, y, width, height = bbox = (box["bbox"] + random.normal(0, 6, 4)).tolist()
        classes[number % 3], image, score = (
            0,
            number % 12 + 1 if number > 50 else box["image_id"],
            random.rand(),
        )
        marks.append({"image_id": image, "bbox": bbox, "score": score, "classes": classes})
        corners = [[a, b, image] for a in (x, x + width) for b in (y, y + height)]
        boxes.append(
            {"name": " - ".join(map(str, classes)), "corners": corners, "probability": score}
        )
    images = [{"id": number} for number in range(1, 13)]
    write(Path("truth/gt.json"), {"images": images, "annotations": true})
    sockets = "panoramic-dental-xrays", "abnormal-teeth-detection"
    write_jobs("input", {"all.mha": {"boxes": boxes}}, *sockets)
    metrics = evaluated(*flags_of("dentex"))
    for n, scheme in enumerate(["Quadrant", "Enumeration", "Diagnosis"]):
        coco, common = COCO(), {"area": 1, "iscrowd": 0}
        coco.dataset = {"info": {}, "images": images, "categories": [{"id": c} for c in range(3)]}
        coco.dataset["annotations"] = [
            box | common | {"category_id": box[f"category_id_{n + 1}"]} for box in true
        ]
        with contextlib.redirect_stdout(io.StringIO()):
            coco.createIndex()
            found = coco.loadRes([mark | {"category_id": mark["classes"][n]} for mark in marks])
            peer = COCOeval(coco, found, "bbox")
            peer.evaluate(), peer.accumulate(), peer.summarize()
        names = (f"{scheme} {name}" for name in ["AP", "AP50", "AP75", "AR"])
        assert_holds(metrics, dict(zip(names, peer.stats[[0, 1, 2, 8]], strict=True)), 1e-9)
        for own in range(3):  # the schemes have the same names for their classes
            precision = peer.eval["precision"][:, :, own, 0, -1].mean()
            assert_holds(metrics["targets"][str(own)], {f"{scheme} AP": precision}, 1e-9)


def test_tiger():
    random, slides, marks = np.random.RandomState(0), {}, {}
    for number, (points, marked) in enumerate([(15, 25), (20, 20), (0, 5), (6, 0)]):
        true = random.uniform(0, 50, (points, 2)).tolist()
        slides[f"slide{number}"] = {"points": true, "area_mm2": 0.02}
        scores = random.rand(marked).round(1).tolist()
        marks[f"slide{number}"] = [(tuple(random.uniform(0, 50, 2)), score) for score in scores]
    write(Path("truth/labels.json"), slides)
    jobs = {
        f"{name}.tif": {
            "points": [{"point": [x / 2000, y / 2000, 0.5], "probability": p} for (x, y), p in own]
        }
        for name, own in marks.items()
    }
    write_jobs("input", jobs, "breast-cancer-wsi", "detected-lymphocytes")
    curve = []
    for threshold in np.arange(11, -1, -1) / 10:
        hits = false = 0
        for name, slide in slides.items():
            free = [place for place, score in marks[name] if score >= threshold]
            for point in slide["points"]:
                if hit := nearest_within(point, free, 8):
                    free.remove(hit)
                    hits += 1
            false += len(free)
        curve.append((false / 0.08, hits / 41))
    last = [[s for rate, s in curve if rate <= most][-1] for most in FALSE_PER_MM2]
    assert len(set(last)) > 2
    assert list(as_tiger(evaluated(*flags_of("tiger"))).values()) == pytest.approx(
        [*last, fmean(last)]
    )
    for mark in {"point": [1, 1]}, {"point": [1, 1], "probability": None}:
        write(Path("input/job0/output/detected-lymphocytes.json"), {"points": [mark]})
        evaluate(*flags_of("tiger")).refused(1, "a probability")


def test_odelia():
    random, classes = np.random.RandomState(0), ["normal", "benign", "malignant"]
    labels = random.randint(0, 3, (23, 2))
    is_class = np.eye(3, dtype=bool)[labels]
    scores = random.normal(is_class)
    rows = "".join(f"{n:03},{left},{right}\n" for n, (left, right) in enumerate(labels))
    write(Path("truth/ground_truth.csv"), f"studyID,Lesion_Left,Lesion_Right\n{rows}")
    jobs = {
        f"{n:03}^dce0.nii": {
            side: dict(zip(classes, own, strict=True))
            for side, own in zip(["left", "right"], study, strict=True)
        }
        for n, study in enumerate(scores.tolist())
    }
    sockets = "dce-breast-mri-timepoint-0", "bilateral-breast-classification-likelihoods"
    write_jobs("input", jobs, *sockets)
    # No scores tie, and 90% is no whole number of either class, so the curve is flat at that point.
    positives, negatives = np.sort(scores[is_class]), np.sort(scores[~is_class])
    expected = {
        "AUC": np.mean(positives[:, None] > negatives),
        "Sensitivity": np.mean(positives > negatives[int(0.9 * len(negatives))]),
        "Specificity": np.mean(negatives < positives[int(0.1 * len(positives))]),
    }
    assert_holds(evaluated(*flags_of("odelia")), expected | {"Score": fmean(expected.values())})
    del jobs["000^dce0.nii"]
    write_jobs("input", jobs, *sockets)
    evaluate(*flags_of("odelia")).refused(3, "no job accounts")
    jobs["001^dce0.nii"]["left"]["normal"] = "nan"
    write_jobs("input", jobs, *sockets)
    evaluate(*flags_of("odelia")).refused(1, "Write a number")
