"""The same simulated boxes as COCO, YOLO and VOC files, and as a table."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from support.lesion_files import put

CLASSES = ["polyp", "ulcer", "angiectasia"]


class Box(NamedTuple):
    image: int
    kind: int
    x: float
    y: float
    width: float
    height: float
    score: float | None = None


def size_of(image):
    return 400 + 40 * (image % 3), 300


def simulated(images=24, seed=0):
    """Lesions and marks. Every fourth image has no lesion, and the last has no mark."""
    random, lesions, marks = np.random.RandomState(seed), [], []

    def box(image):
        place = [*random.uniform(5, 150, 2), *random.uniform(40, 120, 2)]
        return Box(image, random.randint(len(CLASSES)), *np.round(place, 2).tolist())

    for image in range(images):
        own = [box(image) for _ in range(image % 4)]
        near = [each._replace(x=each.x + random.uniform(-4, 12)) for each in own]
        lesions += own
        if image < images - 1:
            marks += [each._replace(score=random.rand()) for each in (*near, box(image))]
    return lesions, marks


def coco_document(boxes, images=24):
    return {
        "images": [
            {"id": 100 + n, "file_name": f"im{n}.png", "width": size_of(n)[0], "height": 300}
            for n in range(images)
        ],
        "categories": [{"id": n, "name": name} for n, name in enumerate(CLASSES, 1)],
        "annotations": coco_results(boxes),
    }


def coco_results(boxes):
    return [
        {"image_id": 100 + box.image, "category_id": box.kind + 1, "bbox": list(box[2:6])}
        | ({} if box.score is None else {"score": box.score})
        for box in boxes
    ]


def write_coco(name, boxes, images=24):
    return put(f"{name}.json", json.dumps(coco_document(boxes, images)))


def write_yolo(name, boxes, images=24):
    put(f"{name}/classes.txt", "\n".join(CLASSES))
    rows = {image: [] for image in range(images)}
    for image, kind, x, y, width, height, score in boxes:
        shares = np.divide([x + width / 2, y + height / 2, width, height], size_of(image) * 2)
        rows[image].append(" ".join(map(str, [kind, *shares, *filter(None, [score])])))
    for image, own in rows.items():
        put(f"{name}/im{image}.txt", "".join(f"{row}\n" for row in own))
    return Path(name)


def write_voc(name, boxes, images=24):
    objects = dict.fromkeys(range(images), "")
    for image, kind, x, y, width, height, score in boxes:
        corners = zip(["xmin", "ymin", "xmax", "ymax"], [x, y, x + width, y + height], strict=True)
        box = "".join(f"<{key}>{value}</{key}>" for key, value in corners)
        scored = f"<score>{score}</score>" if score else ""
        objects[image] += (
            f"<object><name>{CLASSES[kind]}</name>{scored}<bndbox>{box}</bndbox></object>"
        )
    for image, own in objects.items():
        size = "<size><width>{}</width><height>{}</height></size>".format(*size_of(image))
        put(f"{name}/im{image}.xml", f"<annotation>\n{size}\n{own}</annotation>")
    return Path(name)


def write_table(name, boxes, images=24):
    scored = boxes[0].score is not None
    rows = [["id", "class", "x", "y", "width", "height", "score"]]
    rows += [[f"im{box.image}.png", CLASSES[box.kind], *box[2:]] for box in boxes]
    rows += [[f"im{n}.png", *[""] * 6] for n in range(images) if all(b.image != n for b in boxes)]
    return put(f"{name}.csv", "".join(",".join(map(str, row[: 6 + scored])) + "\n" for row in rows))


def write_pictures(name, images=24):
    from PIL import Image

    Path(name).mkdir(parents=True)
    for image in range(images):
        Image.new("L", size_of(image), image).save(f"{name}/im{image}.png")
    return Path(name)


WRITERS = {"coco": write_coco, "yolo": write_yolo, "voc": write_voc, "table": write_table}
