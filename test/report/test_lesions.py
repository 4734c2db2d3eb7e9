"""The report on simulated lesions: its curves, its tables and its pictures."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageColor

from rarescore.report.parts import score_text
from support.commands import run
from support.lesion_files import simulated_box_marks, simulated_boxes, write_rows
from support.reports import CHARTS, TISSUE, pixels_of, write_plain_images, write_report
from support.simulate import write

LESIONS, BOXES, MARKS = simulated_boxes(), "id,x1,y1,x2,y2", "id,x1,y1,x2,y2,score"
QUICK = "--labels", "lesions.csv", "--iterations", 50
BLUE, GREEN = "#4db8ff", "#00d060"


def write_teams(count):
    write_rows(Path("lesions.csv"), f"{BOXES},patient_id,centre", LESIONS)
    Path("teams").mkdir()
    for team in range(count):
        marks = simulated_box_marks(LESIONS, 0.7 - team / 100, team)
        unrounded = [[name, *np.add(box, 1 / 3), score] for name, *box, score in marks]
        write_rows(Path(f"teams/t{team}.csv"), MARKS, unrounded)


def has_colour(pixels, colour):
    return (np.abs(pixels - ImageColor.getrgb(colour)).max(axis=-1) < 70).any()


def test_more_teams_than_a_figure_holds():
    write_teams(31)
    report = write_report("r", "compare", "teams", *QUICK)
    assert {row["team"] for row in report.data("froc", kind="band")} == set(range(30))
    assert len(report.table("counts")) == 31


def test_labels_stand_under_their_ticks_and_scores_within_their_table(in_each_browser):
    write_teams(7)
    page = in_each_browser(write_report("r", "compare", "teams", *QUICK).folder / "index.html")
    (chart,) = page.eval_on_selector_all("#figure-froc svg", CHARTS)
    assert chart["faults"] == []
    offsets = page.eval_on_selector_all(
        "#figure-froc .wide text",
        """all => all.filter(text => text.textContent === "0.125").map(text => {
            const { x, width } = text.getBBox();
            return x + width / 2;
        })""",
    )
    assert offsets == pytest.approx([0] * 7, abs=1)
    overflow = "all => all.map(table => table.scrollWidth - table.clientWidth)"
    assert set(page.eval_on_selector_all("#table-false-positives [open] div", overflow)) == {0}
    assert not re.search(r"\.3333333", page.inner_text("#table-false-positives"))


def test_the_captions_say_how_many_and_whose():
    write_teams(2)
    write_plain_images({row[0] for row in LESIONS})
    report = write_report("r", "compare", "teams", *QUICK, "--images", "images")
    missed, figure = report.table("missed-lesions"), report.figures["missed-lesions"]
    assert figure.caption.startswith(f"12 of the {len({row['case'] for row in missed})} cases")
    for picture in figure.pictures:
        first = next(row for row in missed if row["case"] == picture.case)
        assert picture.title == f"Marks of {first['missed by'].split(',')[0]}"
    assert "lesions that at least one submission missed" in report.text
    false = sum(own["counts"]["false_positives"] for own in report.submissions)
    assert report.figures["false-positives"].caption.startswith(f"12 of the {false} false")


def test_a_missing_a_broken_and_a_smaller_image_leave_gaps(here):
    write_rows(here / "lesions.csv", BOXES, [[name, 50, 50, 70, 70] for name in "abcd"])
    write_rows(here / "marks.csv", MARKS, [[name, 1, 1, 9, 9, 0.5] for name in "abcd"])
    write_plain_images(["a.png", "b.png"])
    Path("images/b.png").write_bytes(b"cut off")
    Image.new("RGB", (20, 20)).save("images/c.png")
    report = write_report("r", "score", "marks.csv", *QUICK, "--images", "images")
    for figure in ("missed-lesions", "false-positives"):
        drawn = {each.case: bool(each.jpeg) for each in report.figures[figure].pictures}
        assert drawn == {"a": True, "b": False, "c": False, "d": False}
    assert "a gap in place of 3 images" in report.notes
    Path("empty").mkdir()
    words = "score", "marks.csv", *QUICK, "--images", "empty", "--report", "other"
    run(*words).refused(2, "no such image", "folder with the labelled images")


def test_a_small_lesion_keeps_its_inside_and_its_low_scoring_mark(here):
    lesions = [["a", 400, 400, 410, 410], ["a", 40, 400, 90, 450], ["b", 1, 1, 9, 9]]
    false = [["a", 50 * n, 60, 50 * n + 20, 80, 0.9] for n in range(9)]
    write_rows(here / "lesions.csv", BOXES, lesions)
    write_rows(here / "marks.csv", MARKS, [*false, [*lesions[0], 0.01]])
    write_plain_images(["a.png", "b.png"], (512, 512))
    report = write_report("r", "score", "marks.csv", *QUICK, "--images", "images")
    pixels = pixels_of(report.figures["missed-lesions"].pictures[0])
    assert np.abs(pixels[403:408, 403:408] - TISSUE).max() < 30
    assert has_colour(pixels[405:415, 395:415], BLUE) and has_colour(pixels[405:425], GREEN)
    drawn = [has_colour(pixels[81:84, 50 * n + 5 : 50 * n + 15], "white") for n in range(9)]
    assert drawn == [True] * 6 + [False] * 3


def test_the_mark_under_the_threshold_on_a_missed_lesion_is_drawn_with_its_score(here):
    lesions = [["a", 200, 300, 260, 360], ["b", 1, 1, 9, 9]]
    false = [["a", 50 * n, 60, 50 * n + 20, 80, 0.9] for n in range(9)]
    write_rows(here / "lesions.csv", BOXES, lesions)
    write_rows(here / "marks.csv", MARKS, [*false, [*lesions[0], 0.4]])
    write_plain_images(["a.png", "b.png"], (512, 512))
    words = "score", "marks.csv", *QUICK, "--images", "images", "--threshold", 0.5
    pixels = pixels_of(write_report("r", *words).figures["missed-lesions"].pictures[0])
    assert has_colour(pixels[262:286, 200:240], "#999999")


def test_shares_are_drawn_in_place_though_an_image_is_broken(here):
    for name in "ab":
        write(here / f"labels/{name}.txt", "0 0.5 0.5 0.25 0.5\n")
        write(here / f"marks/{name}.txt", "0 0.1 0.1 0.1 0.1 0.9\n")
    write_plain_images(["a.png"], (512, 256))
    Path("images/b.png").write_bytes(b"cut off")
    report = write_report("r", "score", "marks", "--labels", "labels", "--images", "images")
    drawn, gap = report.figures["missed-lesions"].pictures
    assert gap.jpeg is None and has_colour(pixels_of(drawn)[120:130, 184:192], "#ffe600")


def test_a_crowded_image_is_shown_around_the_mistake(here):
    lesions = [["a", 50 + 100 * x, 50 + 100 * y, 20] for x in range(20) for y in range(20)]
    marks = [[*row[:3], 0.5] for row in lesions if row[1:3] != [1250, 750]]
    write_rows(here / "lesions.csv", "id,x,y,diameter", [*lesions, ["b", 5, 5, 4]])
    write_rows(here / "marks.csv", "id,x,y,score", [*marks, ["a", 600, 1500, 0.1]])
    write_plain_images(["a.png", "b.png"], (2000, 2000))
    report = write_report("r", "score", "marks.csv", *QUICK, "--images", "images")
    for name, colour in (("missed-lesions", "#ffe600"), ("false-positives", "#ff4dff")):
        pixels = pixels_of(report.figures[name].pictures[0])
        assert has_colour(pixels[230:280, 230:280], colour)
        assert (np.abs(pixels - TISSUE).max(axis=-1) < 30).mean() > 0.75
        assert "a part is shown" in report.figures[name].caption


@pytest.mark.parametrize(
    ("score", "text"),
    [(0.12345, "0.123"), (0.9995, "0.9995"), (0.99999612, "0.9999961"), (1, "1"), (1234.5, "1234")],
)
def test_a_score_under_one_is_never_written_as_one(score, text):
    assert score_text(score) == text
