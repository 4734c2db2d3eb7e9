"""Lesions with classes, through `pack`, `audit` and `amend`."""

import json
from pathlib import Path

import pytest
from PIL import Image

from support.commands import flat, run
from support.lesion_files import simulated_box_marks, simulated_boxes, write_rows

HEADER, COCO = "id,x1,y1,x2,y2,class", ("--preset", "coco", "--iterations", 20)


def with_class(row):
    return [*row[:5], row[1] and ("polyp" if row[1] < 50 else "ulcer")]


LESIONS = list(map(with_class, simulated_boxes()))
MARKS = [[*with_class(row), row[5]] for row in simulated_box_marks(LESIONS, 0.9, 1)]


def scored(marks, labels, *flags):
    write_rows(Path("marks.csv"), f"{HEADER},score", marks)
    document = run("score", "marks.csv", "--labels", labels, *flags, "--json").json
    keys = "Score", "targets.polyp.AP", "targets.ulcer.AP", "counts.missed"
    return [round(flat(document)[key], 4) for key in keys]


def test_a_corrected_class_and_an_excluded_case_score_as_the_corrected_sheet():
    assert run("pack", write_rows(Path("l.csv"), HEADER, LESIONS), *COCO, "--out", "old").code == 0
    changed, gone, *_ = dict.fromkeys(row[0] for row in LESIONS if row[5] == "polyp")
    new = [[*row[:5], "ulcer"] for row in LESIONS if row[0] == changed]
    Path("gone.txt").write_text(gone)
    changes = "--exclude", "gone.txt", "--relabel", write_rows(Path("new.csv"), HEADER, new)
    assert run("amend", "old", *changes, "--out", "new").code == 0
    kept = [row for row in LESIONS if row[0] not in (changed, gone)]
    sheet = write_rows(Path("corrected.csv"), HEADER, kept + new)
    expected = scored([row for row in MARKS if row[0] != gone], sheet, *COCO)
    assert scored(MARKS, "new/ground-truth") == expected != scored(MARKS, "old/ground-truth")
    assert run("audit", "new").code == 0


def test_a_grid_is_laid_once_for_each_class():
    rows = [[f"{n}", 5, 5, 25, 25, "abc"[n % 3]] for n in range(30)]
    audit = json.loads(run("audit", write_rows(Path("l.csv"), HEADER, rows), *COCO, "--json").out)
    assert audit["baselines"]["tied"]["AR"] == 1


def test_ids_that_spell_a_class_are_refused():
    rows = [[f"{'polyp' if n % 2 else 'ulcer'}_{n}", 5, n, 25, 25 + n, ""] for n in range(9)]
    labels = write_rows(Path("l.csv"), HEADER, [[*row[:5], row[0][:5]] for row in rows])
    run("pack", labels, *COCO, "--allow=grid", "--out", "p").refused(3, "A class is spelled out")


@pytest.mark.parametrize("labels", ["l.csv", "l.json"])
def test_tied_marks_earn_nothing_from_the_hidden_order_of_the_cases(labels):
    """The cases with a lesion come first, and each case gets the same mark."""
    Path("images").mkdir()
    for n in range(30):
        Image.new("L", (40, 40), n).save(f"images/{n}.png")
    rows = [[n, *([5, 5, 25, 25] if n < 10 else [""] * 4)] for n in range(30)]
    write_rows(Path("l.csv"), "id,x1,y1,x2,y2", rows)
    box = {"category_id": 1, "bbox": [5, 5, 20, 20]}
    coco = {
        "images": [{"id": n, "file_name": f"{n}.png"} for n in range(30)],
        "annotations": [{"id": n + 1, "image_id": n, **box} for n in range(10)],
        "categories": [{"id": 1, "name": "polyp"}],
    }
    Path("l.json").write_text(json.dumps(coco))
    flags = "--images", "images", "--phase=file", "--shuffle-seed=1", "--allow=grid"
    assert run("pack", labels, *COCO, *flags, "--out", "phase").code == 0
    ids = json.loads(Path("phase/cases.json").read_text())["ids"]

    def ap(scores):
        marks = [[name, 5, 5, 25, 25, score] for name, score in zip(ids, scores, strict=True)]
        write_rows(Path("marks.csv"), "id,x1,y1,x2,y2,score", marks)
        return run("score", "marks.csv", "--labels", "phase/ground-truth", "--json").json["AP"]

    assert ap([0.5] * 30) == ap([1 - n / 30 for n in range(30)]) < 0.7
