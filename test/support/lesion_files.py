"""Simulated lesions, marks and maps, and the files and jobs that hold them."""

import csv
import json
import uuid
from pathlib import Path

import numpy as np
import SimpleITK
from scipy import ndimage

from support.commands import run

LESIONS = "id,x,y,diameter\nhidden1,10,70,8\nhidden1,50,90,8\nhidden2,,,\nhidden3,20,60,8\n"
MARKS = "id,x,y,score\nhidden1,11,71,0.9\nhidden2,5,5,0.8\nhidden3,20,61,0.4\n"
BOX_HEADER = "id,x1,y1,x2,y2"


def put(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return path


def evaluate():
    return run("evaluate", "--input", "in", "--ground-truth", "gt", "--output", "out")


def block(value=1.0, shape=(3, 10, 10)):
    voxels = np.zeros(shape, np.float32)
    voxels[..., 1:3, 6:9] = value
    return voxels


def write_rows(path, header, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as stream:
        csv.writer(stream).writerows([header.split(","), *rows])
    return path


def write_image(path, voxels, compressed=True):
    path.parent.mkdir(parents=True, exist_ok=True)
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(voxels), str(path), compressed)
    return path


def simulated_boxes(cases=60, seed=0):
    """Rows of id, x1, y1, x2, y2, patient and centre, in images of 120 x 90 pixels."""
    random, rows = np.random.RandomState(seed), []
    for case in range(cases):
        about = f"p{case // 2}", "AB"[case // 2 % 2]
        boxes = []
        for number in range(random.choice([0, 1, 2])):
            x, y = 55 * number + random.randint(5, 25), random.randint(5, 50)
            boxes.append([x, y, x + random.randint(15, 30), y + random.randint(15, 30)])
        rows += [[f"img{case}.png", *box, *about] for box in boxes or [[""] * 4]]
    return rows


def simulated_box_marks(lesions, found, seed):
    """Rows of id, x1, y1, x2, y2 and score, which find about this share of the lesions."""
    random, rows = np.random.RandomState(seed), []
    for name, *box in (row[:5] for row in lesions):
        if box[0] != "" and random.uniform() < found:
            rows.append([name, *(box + random.randint(-1, 2, 4)), random.uniform(0.4, 1)])
        if random.uniform() < 0.5:
            x, y = random.randint(0, 100), random.randint(0, 70)
            rows.append([name, x, y, x + 9, y + 9, random.uniform(0, 0.7)])
    return rows


def simulated_scan(random, shape):
    """A mask and a detection map with axes z, y and x. Marks may touch, split or miss lesions."""
    mask, marked = np.zeros(shape, np.uint8), np.zeros(shape, bool)
    largest = np.maximum(np.array(shape) // 12, [4, 7, 7])

    def block(corner):
        sides = random.randint(2, largest + 1)
        return tuple(slice(max(at, 0), at + side) for at, side in zip(corner, sides, strict=True))

    for _ in range(random.choice([0, 0, 1, 1, 2, 3])):
        corner = random.randint(0, shape)
        mask[block(corner)] = random.randint(1, 6)
        for _ in range(random.choice([0, 1, 1, 1, 2])):
            marked[block(corner + random.randint(-1, 2, 3))] = True
        if random.uniform() < 0.3:
            marked[:, :, min(corner[2] + 2, shape[2] - 1)] = False
    for _ in range(random.randint(0, 4)):
        marked[block(random.randint(0, shape))] = True
    regions, count = ndimage.label(marked, np.ones((3, 3, 3)))
    scores = np.r_[0, random.randint(1, 21, count) / 20].astype(np.float32)
    return mask, scores[regions]


def points_output(points):
    """The platform's object, from (place, probability, name)."""
    entries = [{"name": name, "point": list(at), "probability": p} for at, p, name in points]
    return {"type": "Multiple points", "version": {"major": 1, "minor": 0}, "points": entries}


def boxes_output(boxes):
    """The platform's object, from (x1, y1, x2, y2, probability)."""
    entries = [
        {"corners": [[x2, y2, 0], [x1, y2, 0], [x1, y1, 0], [x2, y1, 0]], "probability": p}
        for x1, y1, x2, y2, p in np.array(boxes, float).reshape(-1, 5).tolist()
    ]
    version = {"major": 1, "minor": 0}
    return {"type": "Multiple 2D bounding boxes", "version": version, "boxes": entries}


def write_jobs(folder, input_slug, outputs_of):
    """A platform input folder, from each image's name to its outputs by (slug, path)."""
    jobs = []
    for number, (image, outputs) in enumerate(outputs_of.items()):
        pk, listed = str(uuid.UUID(int=number)), []
        for (slug, path), content in outputs.items():
            target = folder / pk / "output" / path
            entry = {"interface": {"slug": slug, "relative_path": path}}
            if isinstance(content, np.ndarray):
                write_image(target / f"{pk}.mha", content)
                entry["image"] = {"pk": pk, "name": "map.mha"}
            else:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_text(json.dumps(content))
            listed.append(entry)
        given = {"socket": {"slug": input_slug}, "image": {"name": image}}
        jobs.append({"pk": pk, "status": "Succeeded", "inputs": [given], "outputs": listed})
    (folder / "predictions.json").write_text(json.dumps(jobs))
    return folder
