"""The report on lesions with classes, at a threshold and per unit of area, on simulated boxes."""

from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from support.lesion_files import simulated_box_marks, simulated_boxes, write_rows
from support.reports import CHARTS, MARKUP, figures_of, pixels_of, write_plain_images, write_report

CLASSES = ["polyp", MARKUP, "ulcer"]
LESIONS = simulated_boxes()
QUICK = "--labels", "lesions.csv", "--iterations", 100
COUNTS = "true_positives", "missed", "false_positives"


def class_of(name):
    return CLASSES[int(name[3:-4]) % 3]


@pytest.fixture
def teams(here):
    rows = [
        [name, *box, class_of(name) if box[0] != "" else "", len(name) / 100]
        for name, *box in (row[:5] for row in LESIONS)
    ]
    write_rows(here / "lesions.csv", "id,x1,y1,x2,y2,class,area_mm2", rows)
    Path("teams").mkdir()
    for seed, team in enumerate("ab"):
        marks = simulated_box_marks(LESIONS, 0.8 - seed / 3, seed)
        rows = [[*row, class_of(row[0]) if n % 6 else "polyp"] for n, row in enumerate(marks)]
        write_rows(here / f"teams/{team}.csv", "id,x1,y1,x2,y2,score,class", rows)


def test_each_class_has_the_figures_and_counts_of_the_result(teams, browse):
    report = write_report("r", "compare", "teams", *QUICK, "--preset", "coco")
    results = {own["name"]: own for own in report.submissions}
    assert len(report.table("classes")) == 2 * 3 * 4
    for team, name, metric, *figures in (row.values() for row in report.table("classes")):
        assert figures == figures_of(results[team]["targets"][name], metric)
    assert len(report.table("class-counts")) == 2 * 3
    for team, name, *counts in (row.values() for row in report.table("class-counts")):
        assert counts == [results[team]["class_counts"][name][key] for key in COUNTS]
    assert all(row["class"] == class_of(row["case"]) for row in report.table("missed-lesions"))
    page = browse(report.folder / "index.html")
    assert page.locator("img").count() == 0
    assert [c for c in page.eval_on_selector_all(".chart svg", CHARTS) if c["faults"]] == []
    for words in ("at any score and an IoU of 0.5", "of its own class", "101 recalls"):
        assert words in page.inner_text("body")


@pytest.mark.parametrize("keys", ["false_positives=0.05", "false_positives=1,per=area_mm2"])
def test_the_curves_and_bands_are_the_leaderboards(teams, keys):
    report = write_report("r", "score", "teams/a.csv", *QUICK, "--metric", f"froc:{keys}")
    (metric,) = {row["metric"] for row in report.table("classes")}
    (row,) = report.table("froc")
    assert list(row.values())[2:] == approx(figures_of(report.document, metric), abs=1e-4)
    assert ("per unit of area_mm2" in list(row)[1]) == ("per=" in keys)
    for panel, own in enumerate(report.document["targets"].values()):
        (dot,) = report.data("froc-per-class", panel=panel, kind="point")
        assert dot["y"] == approx(own[metric], abs=1e-4)


def test_the_mistakes_are_those_at_the_threshold(teams):
    report = write_report("r", "score", "teams/a.csv", *QUICK, "--threshold", 0.6)
    counts = report.document["counts"]
    assert list(report.table("counts")[0].values())[1:] == [counts[key] for key in COUNTS]
    assert len(report.table("missed-lesions")) == counts["missed"]
    false = [row["score"] for row in report.table("false-positives")]
    assert len(false) == counts["false_positives"] and min(false) >= 0.6
    assert f"At a threshold of 0.6, the marks find {counts['true_positives']} of" in report.text
    own = write_report("own", "score", "teams/a.csv", *QUICK, "--metric", "lesion_f1:threshold=0.6")
    assert own.table("counts") == report.table("counts")
    metrics = 'metrics = { AP.kind = "lesion_ap", F1 = { kind = "lesion_f1", threshold = 0.6 } }'
    Path("own.toml").write_text(f'task = "lesions"\nscore = {{ AP = 1, F1 = 1 }}\n{metrics}')
    summed = write_report("sum", "score", "teams/a.csv", *QUICK, "--settings", "own.toml")
    assert summed.table("counts") == report.table("counts")


def test_a_picture_names_the_classes_unless_they_are_pooled(here):
    write_rows(here / "marks.csv", "id,x1,y1,x2,y2,score,class", [["b", 1, 1, 9, 9, 1, "ulcer"]])
    rows = [["a", 100, 100, 200, 200, "polyp"], ["b", 1, 1, 9, 9, "ulcer"]]
    write_rows(here / "lesions.csv", "id,x1,y1,x2,y2,class", rows)
    write_plain_images(["a.png", "b.png"], (512, 512))
    for pooled in ("true", "false"):
        Path("own.toml").write_text(f'task = "lesions"\npool_classes = {pooled}\n')
        words = "--images", "images", "--settings", "own.toml"
        report = write_report(pooled, "score", "marks.csv", *QUICK, *words)
        below = pixels_of(report.figures["missed-lesions"].pictures[0])[218:245, 100:200]
        assert (np.ptp(below, axis=(0, 1)).max() > 100) == (pooled == "false")
        assert ("Results per class" in report.text) == (pooled == "false")
