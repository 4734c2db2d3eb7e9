"""Classes and COCO's metrics against pycocotools. Small whole numbers give many ties."""

import contextlib
import io
from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import rarescore
from rarescore.challenge.challenge import Challenge
from rarescore.messages import Messages
from rarescore.metrics.lesions import COCO_IOUS, coco_ap, coco_ar
from rarescore.tasks.lesions.model import (
    CaseRecord,
    ClassScheme,
    Lesion,
    LesionPredictions,
    LesionTruth,
    Marks,
    in_id_order,
)
from rarescore.tasks.lesions.settings import LesionSettings
from rarescore.tasks.lesions.task import TASK, fitted

CLASSES = 4
"""The last has marks, and no lesion."""


def simulate(seed, images=8, most_marks=12, scores=5):
    """The ids of the images, and COCO's annotations and results. The last image is empty."""
    random = np.random.RandomState(seed)
    ids = random.permutation(100)[:images].tolist()
    scale = random.choice([3, 12])

    def box(classes):
        corner, size = random.randint(0, scale, 2), random.randint(scale, 2 * scale, 2)
        where = {
            "image_id": ids[random.randint(images - 1)],
            "category_id": random.randint(classes),
        }
        return {**where, "bbox": [*corner.tolist(), *size.tolist()]}

    lesions = [
        {**box(CLASSES - 1), "id": n + 1, "area": 1, "iscrowd": int(n and random.rand() < 0.2)}
        for n in range(random.randint(1, 6 * images))
    ]
    marks = [box(CLASSES) for _ in range(random.randint(1, most_marks * images))]
    marks += [{key: each[key] for key in marks[0]} for each in lesions if random.rand() < 0.4]
    order = random.permutation(len(marks))
    return ids, lesions, [{**marks[n], "score": random.randint(scores) / scores} for n in order]


def by_pycocotools(ids, lesions, marks):
    truth = COCO()
    truth.dataset = {
        "images": [{"id": each} for each in ids],
        "annotations": [dict(each) for each in lesions],
        "categories": [{"id": number} for number in range(CLASSES)],
    }
    with contextlib.redirect_stdout(io.StringIO()):
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes([dict(each) for each in marks]), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation


def corners(entry):
    x, y, width, height = entry["bbox"]
    return x, y, x + width, y + height


def challenge_and_marks(ids, lesions, marks, **keys):
    def finding(each):
        crowd = bool(each["iscrowd"])
        name = str(each["category_id"])
        return Lesion(place=corners(each), excluded=crowd, crowd=crowd, classes=(name,))

    records = in_id_order(
        CaseRecord(
            id=f"image {at}",
            image_number=number,
            lesions=[finding(each) for each in lesions if each["image_id"] == number],
        )
        for at, number in enumerate(ids)
    )
    scheme = ClassScheme(column="category", names=tuple(map(str, range(CLASSES))))
    settings = LesionSettings.from_file({"preset": "coco", "iterations": 2, **keys}, "")
    truth = fitted(LesionTruth.of("truth", "boxes", 2, records, [scheme]), settings)
    case_of = {record.image_number: case for case, record in enumerate(records)}
    given = Marks(
        np.array([case_of[each["image_id"]] for each in marks]),
        np.array(list(map(corners, marks)), dtype=float),
        np.array([each["score"] for each in marks]),
        np.array([[each["category_id"]] for each in marks]),
    )
    return Challenge.of(TASK, settings, truth), LesionPredictions(given)


@pytest.mark.parametrize(
    ("seed", "sizes"),
    [
        *((seed, {}) for seed in range(40)),
        *((seed, {"scores": 1}) for seed in range(5)),
        *((seed, {"images": 2, "most_marks": 700}) for seed in (0, 1, 3)),
    ],
)
def test_the_preset_equals_pycocotools(seed, sizes):
    data = simulate(seed, **sizes)
    challenge, marks = challenge_and_marks(*data)
    result, theirs = challenge.leaderboard_result(marks), by_pycocotools(*data)
    ours = [result.estimates[name].value for name in ("AP", "AP50", "AP75", "AR")]
    np.testing.assert_allclose(ours, theirs.stats[[0, 1, 2, 8]], rtol=0, atol=1e-9)
    by_class = theirs.eval["precision"][:, :, :, 0, -1].mean(axis=(0, 1))
    expected = {str(number): ap for number, ap in enumerate(by_class) if ap >= 0}
    ours = {name: own["AP"].value for name, own in result.targets.items()}
    assert ours == pytest.approx(expected, abs=1e-9)
    if "images" in sizes:
        assert not challenge.match(marks).is_kept.all()


@pytest.mark.parametrize("as_id", [int, str, "scan-{}".format])
@pytest.mark.parametrize("seed", range(8))
def test_files_equal_pycocotools_with_any_ids_and_with_decimals(seed, as_id):
    """In tenths, an IoU that lies on a threshold is rounded to either side of it."""
    numbers, *sides = simulate(seed, scores=2)
    ids = list(map(as_id, numbers))
    lesions, marks = (
        [
            each
            | {"image_id": as_id(each["image_id"]), "bbox": [n * 13 / 10 for n in each["bbox"]]}
            for each in side
        ]
        for side in sides
    )
    labels = {
        "images": [{"id": each, "file_name": f"im{at}.png"} for at, each in enumerate(ids)],
        "categories": [{"id": number} for number in range(CLASSES)],
        "annotations": lesions,
    }
    result = rarescore.score_lesions(labels, marks, preset="coco", iterations=2)
    ours = [result.estimates[name].value for name in ("AP", "AP50", "AP75", "AR")]
    theirs = by_pycocotools(ids, lesions, marks).stats[[0, 1, 2, 8]]
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_a_sample_has_the_figures_of_its_repeated_images(seed):
    ids, lesions, marks = simulate(seed, scores=10**6)
    lesions = [{**each, "category_id": 0} for each in lesions]
    challenge, given = challenge_and_marks(ids, lesions, marks)
    weights = np.random.RandomState(seed).randint(0, 4, len(ids))
    copies = np.repeat([case.image_number for case in challenge.truth.records], weights)

    def repeated(entries):
        own = [
            (at, each)
            for at, old in enumerate(copies)
            for each in entries
            if each["image_id"] == old
        ]
        return [{**each, "image_id": at, "id": n + 1} for n, (at, each) in enumerate(own)]

    theirs = by_pycocotools(range(len(copies)), repeated(lesions), repeated(marks))
    found = challenge.match(given).detections(np.arange(len(ids)), 0, COCO_IOUS)
    ours = [metric(found)(weights[None]).item() for metric in (coco_ap, coco_ar)]
    np.testing.assert_allclose(ours, theirs.stats[[0, 8]], rtol=0, atol=1e-9)


def test_each_class_scores_as_it_would_alone_and_the_metric_is_their_mean():
    metrics = {
        "CPM": {"kind": "froc", "rule": "interpolated"},
        "AP": {"kind": "lesion_ap"},
        "F1": {"kind": "lesion_f1"},
    }
    ids, lesions, marks = simulate(0)
    challenge, given = challenge_and_marks(ids, lesions, marks, metrics=metrics, iterations=50)
    result = challenge.score(challenge.match(given), Messages())
    assert list(result.targets) == ["0", "1", "2"]
    for name, estimates in result.targets.items():
        own = ([e for e in side if e["category_id"] == int(name)] for side in (lesions, marks))
        pooled, alone = challenge_and_marks(ids, *own, metrics=metrics, pool_classes=True)
        alone = replace(alone, marks=alone.marks._replace(classes=None))
        picked = challenge_and_marks(ids, lesions, marks, metrics=metrics, mark_name=name)[0]
        for other in pooled.leaderboard_result(alone), picked.leaderboard_result(given):
            assert {k: e.value for k, e in other.estimates.items()} == {
                k: e.value for k, e in estimates.items()
            }
    for key, mean in result.estimates.items():
        assert mean.value == pytest.approx(np.mean([e[key].value for e in result.targets.values()]))
        assert mean.lower < mean.value < mean.upper
    assert "marks but no lesion, and are left out: '3'" in " ".join(str(result).split())
    assert result.to_published()["targets"]["1"]["AP"] == round(result.targets["1"]["AP"].value, 4)
