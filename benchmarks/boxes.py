"""Boxes with classes: `compare` beside hotcoco, many boxes in one image, and small sets."""

import json
import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import rarescore
from measure import RARESCORE, begin, process, python, verdict
from support.simulate import write

HOTCOCO = """
import hotcoco
truth = hotcoco.COCO(sys.argv[1])
teams = [hotcoco.COCOeval(truth, truth.loadRes(path), "bbox") for path in sys.argv[2:]]
for team in teams:
    team.evaluate()
print(hotcoco.compare(*teams, n_bootstrap=1000)["metrics_a"]["AP"])
"""


def random_boxes(random, count, images, classes, side):
    """A row for each box: its image, class, corner and size."""
    where = random.randint(1, images + 1, count), random.randint(1, classes + 1, count)
    return np.column_stack(
        [*where, random.uniform(0, side, (count, 2)), random.uniform(20, 120, (count, 2))]
    )


def entries(boxes, **columns):
    return [
        {"image_id": int(image), "category_id": int(kind), "bbox": box}
        | {key: values[number] for key, values in columns.items()}
        for number, (image, kind, *box) in enumerate(boxes.round(2).tolist())
    ]


def write_challenge(root, images, classes, lesions, marks, side=500):
    """COCO's truth and two teams. A team has a box near 85% of the lesions, and the rest stray."""
    random = np.random.RandomState(0)
    true = random_boxes(random, lesions, images, classes, side)
    further = {"area": true[:, 4:].prod(axis=1).tolist(), "iscrowd": [0] * lesions}
    truth = {
        "images": [{"id": n, "file_name": f"{n}.png"} for n in range(1, images + 1)],
        "categories": [{"id": n, "name": f"class {n}"} for n in range(1, classes + 1)],
        "annotations": entries(true, id=range(1, lesions + 1), **further),
    }
    files = [write(root / "truth.json", truth)]
    for team, error in ("a", 0.05), ("b", 0.06):
        near = true[random.rand(lesions) < 0.85]
        near[:, 2:] += np.tile(near[:, 4:], 2) * random.normal(0, error, (len(near), 4))
        stray = random_boxes(random, marks - len(near), images, classes, side)
        scores = np.r_[random.beta(4, 2, len(near)), random.beta(2, 4, len(stray))]
        results = entries(np.vstack([near, stray]), score=scores.round(5).tolist())
        files.append(write(root / f"{team}.json", results))
    return files


def output_and_cpu_seconds(command):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.check_output(command, stderr=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return output, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def two_teams(root):
    truth, *teams = write_challenge(root, images=5000, classes=8, lesions=15_000, marks=50_000)
    compare = [*RARESCORE, "compare", *teams, "--labels", truth, "--preset", "coco", "--json"]
    ranking, ours = output_and_cpu_seconds(compare)
    their_ap, theirs = output_and_cpu_seconds(python(HOTCOCO, truth, *teams))
    our_ap = next(each["AP"] for each in json.loads(ranking)["submissions"] if each["name"] == "a")
    print("5,000 simulated images, 8 classes, 50,000 boxes a team and 1,000 samples, with reading:")
    print(f"rarescore {ours:.2f} CPU seconds; hotcoco {theirs:.2f}")
    print(f"The APs differ by {abs(our_ap - float(their_ap.split()[-1])):.1e}.")
    verdict("CPU time, rarescore / hotcoco", ours / theirs, at_most=0.2)


def one_image(root):
    for boxes, iou in (20_000, 0.5), (40_000, 0.5), (40_000, 0.001):
        truth, team, _ = write_challenge(root, 1, 1, lesions=boxes, marks=boxes, side=5000)
        for matching in "score", "overlap":
            hit = f'hit = {{ by = "iou", at_least = {iou} }}'
            rules = write(root / "rules.toml", f'task = "lesions"\n{hit}\nmatching = "{matching}"')
            cost = process([*RARESCORE, "score", team, "--labels", truth, "--settings", rules])
            what = f"{boxes:,} boxes a side in one image, IoU {iou}, by {matching}"
            verdict(f"{what}, in {cost.seconds:.1f} s; MiB", cost.mebibytes, at_most=476)


def simulated_result(random, images, iterations):
    """Ten classes with 0.15 lesions an image each. A detector finds 80%, and strays once."""

    def table(boxes, **columns):
        names = ["id", "class", "x", "y", "width", "height"]
        return (
            pd.DataFrame(boxes, columns=names).astype({"id": int, "class": int}).assign(**columns)
        )

    true = random_boxes(random, random.poisson(1.5 * images), images, 10, 5000)
    near, stray = true[random.rand(len(true)) < 0.8], random_boxes(random, images, images, 10, 5000)
    near[:, 4] *= random.uniform(0.5, 1, len(near))
    scores = np.r_[random.normal(1, 1, len(near)), random.normal(-1, 1, len(stray))]
    healthy = pd.DataFrame({"id": np.setdiff1d(range(1, images + 1), true[:, 0])})
    return rarescore.score_lesions(
        pd.concat([table(true), healthy]),
        table(np.vstack([near, stray]), score=scores),
        metrics={kind: {"kind": kind} for kind in ("coco_ap", "lesion_ap", "froc")},
        settings={"classes": list(range(1, 11)), "patient_column": "none"},
        iterations=iterations,
    )


def coverage(trials=200):
    random = np.random.RandomState(0)
    truth = simulated_result(random, 50_000, 1).estimates
    results = [simulated_result(random, 100, 200).estimates for _ in range(trials)]
    print(f"\n{trials} simulated sets of 100 images, against one of 50,000:")
    for name, true in truth.items():
        own = [each[name] for each in results]
        mean = np.mean([each.value for each in own])
        print(f"{name} is off by {mean - true.value:+.3f} on average")
        for what, value in ("that of the large set", true.value), ("the small sets' mean", mean):
            held = np.mean([each.lower <= value <= each.upper for each in own])
            verdict(f"  the interval holds {what}", held, at_least=0.92)


def main():
    begin("Boxes")
    with tempfile.TemporaryDirectory() as name:
        two_teams(Path(name))
        one_image(Path(name))
    coverage()


if __name__ == "__main__":
    main()
