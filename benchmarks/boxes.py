"""Boxes with classes: `compare` beside hotcoco, and very many boxes in one image."""

import json
import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np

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


def main():
    begin("Boxes")
    with tempfile.TemporaryDirectory() as name:
        two_teams(Path(name))
        one_image(Path(name))


if __name__ == "__main__":
    main()
