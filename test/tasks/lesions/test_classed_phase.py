"""Lesions with classes, through `pack`, `audit` and `amend`."""

import json
from pathlib import Path

import pytest

from support.commands import flat, run
from support.lesion_files import simulated_box_marks, simulated_boxes, write_rows

pytestmark = pytest.mark.usefixtures("here")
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
