"""Sheets with one sensible reading get it, and those with two are refused with a remedy."""

import json
from pathlib import Path

import pytest

from rarescore import limits
from support.commands import run
from support.lesion_files import (
    BOX_HEADER,
    LESIONS,
    MARKS,
    boxes_output,
    evaluate,
    points_output,
    put,
    write_jobs,
)


def score(marks, labels, settings="", *flags):
    put("gt/challenge.toml", f'task = "lesions"\n{settings}')
    put("gt/labels.csv", labels)
    return run("score", put("in/marks.csv", marks), "--labels", "gt", "--json", *flags)


def test_a_column_of_numbers_on_both_sides_may_be_a_third_axis():
    labels, marks = "id,x,y,k,diameter\na,5,5,7,4\n", "id,x,y,k,score\na,5,5,67,1\n"
    score(marks, labels).refused(1, "'k'", "axes = 2")
    assert "'k'" not in evaluate().refused(1, "third coordinate")
    assert score(marks.replace("k", "guess"), labels).code == 0
    evaluate().refused(1, "third coordinate")  # or the exit code would confirm a hidden name
    assert score(marks, labels, "axes = 2").json["F1"] == 1
    assert score(marks.replace("k", "z"), labels.replace("k", "z")).json["F1"] == 0
    assert score(marks.replace("k", "lesion_id"), labels.replace("k", "lesion_id")).json["F1"] == 1


@pytest.mark.parametrize("place", ["0,0", "-1,-1", "-999,-999"])
def test_several_cases_with_a_lesion_at_the_origin_are_refused(place):
    assert score(MARKS, f"{LESIONS}a,{place},8\n").json["counts"]["lesions"] == 4
    score(MARKS, f"{LESIONS}a,{place},8\nb,{place},8\n").refused(3, "origin", "'a', 'b'", "blank")


def test_a_comma_that_may_mark_thousands_is_refused():
    marks = "id,x,y,score\na,1.2,1.3,1\n"
    score(marks, 'id,x,y,diameter\na,"1,200","1,300",4\n').refused(3, "row 2", "'1,200'")
    score('id,x,y,score\nhidden1,"1,200","1,300",1\n', LESIONS).refused(1, "'1,200'")
    for labels in "id;x;y;diameter\na;1,200;1,300;1\n", 'id,x,y,diameter\na,"1,200","1,3",1\n':
        assert score(marks, labels).json["F1"] == 1


def test_a_mark_of_thousands_is_refused_between_semicolons_too():
    labels = "id;x;y;diameter\na;1200;50;4\nb;800;70;4\n"
    score("id;x;y;score\na;1.200;50;0,9\n", labels).refused(1, "the point in '1.200'")
    score(MARKS, labels.replace("1200", "1,200")).refused(3, "the comma in '1,200'")


@pytest.mark.parametrize(
    ("header", "place"), [("id,x,y,diameter", "5,5,4"), (BOX_HEADER, "1,1,5,5")]
)
@pytest.mark.parametrize("plane", ["frame", "slice_idx"])
def test_a_mark_on_another_frame_finds_no_lesion_unasked(header, place, plane):
    labels, marks = f"{header},frame\na,{place},3\n", f"{header},{plane},score\na,{place},{{}},1\n"
    score(marks.format(80), labels).refused(1, "row 2", "axes = 2")
    run("pack", "gt", "--out", "phase").refused(3, "'frame'", "axes = 2")
    assert score(marks.format(80), labels, "axes = 2").json["F1"] == 1


def test_pack_asks_about_numbers_that_only_lesions_have():
    put("l.csv", "id,x,y,diameter,k\na,5,5,4,7\nb,,,,\n")
    run("pack", "l.csv", "--out", "phase").refused(3, "'k'", "axes = 2")
    put("l.csv", "id,x,y,diameter,age\na,5,5,4,70\nb,,,,60\n")
    assert run("pack", "l.csv", "--out", "phase", "--allow", "grid").code == 0


@pytest.mark.parametrize("name", ["is_excluded", "ignore_flag"])
def test_other_spellings_exclude_a_finding(name):
    labels = f"id,x,y,diameter,{name}\na,5,5,4,0\na,50,50,4,1\n"
    assert score("id,x,y,score\na,5,5,1\n", labels).json["counts"]["lesions"] == 1


def test_the_table_of_one_case_needs_no_ids_and_no_rows():
    labels = put("l.csv", "id,x,y,diameter\na,5,5,4\nb,9,9,4\nc,,,\n")
    put("m/a.csv", "x,y,score\n5,5,0.9\n50,50,0.1\n"), put("m/b.csv", "x,y,score\n")
    run("score", "m", "--labels", labels).refused(1, "no file of marks", "'c'")
    put("m/c.csv", "id,x,y,score\n")
    counts = run("score", "m", "--labels", labels, "--json").json["counts"]
    assert list(counts.values()) == [2, 1, 1, 1]


def test_check_and_the_container_agree_on_the_size_of_a_jobs_output(monkeypatch):
    put("gt/l.csv", "id,x,y,diameter\na,5,5,4\nb,,,\n")
    outputs = {("marks", "marks.json"): points_output([((5, 5, 0), 0.5, "a")] * 50)}
    write_jobs(Path("in"), "scan", {"a.mha": outputs, "b.mha": outputs})
    size = next(Path("in").rglob("marks.json")).stat().st_size
    for limit, code in (size, 0), (size - 1, 1):
        monkeypatch.setattr(limits, "UPLOAD_OF_MARKS", limit)
        assert (evaluate().code, run("check", "in", "--cases", "gt").code) == (code, code)


def test_a_no_break_space_makes_no_second_case():
    labels = "id,x,y,diameter\nscan a,5,5,4\nscan\N{NO-BREAK SPACE}a,50,50,4\n"
    score("id,x,y,score\nscan a,5,5,1\n", labels).refused(3, "'scan a'", "no-break space")


def test_millimetres_are_not_taken_for_pixels():
    labels, marks = LESIONS.replace("x,y", "x_mm,y_mm"), MARKS.replace("x,y", "X (mm),Y (mm)")
    expected = score(MARKS, LESIONS).json["AP"]
    score(marks, LESIONS).refused(1, "'X (mm)'", 'coordinates = "mm"')
    score(MARKS, LESIONS.replace("diameter", "diameter_mm")).refused(3, 'coordinates = "mm"')
    score(marks, labels, 'coordinates = "pixels"').refused(3, "'x_mm'")
    assert score(marks, LESIONS, 'coordinates = "mm"').json["AP"] == expected
    assert score(marks, labels).json["AP"] == expected
    assert run("pack", "gt", "--out", "phase", "--allow", "grid").code == 0
    assert 'coordinates = "mm"' in Path("phase/ground-truth/challenge.toml").read_text()


def test_only_excluded_findings_and_boxes_under_cocos_rule_may_repeat():
    score(MARKS, LESIONS + "hidden3,20,60,8\n").refused(3, "listed twice", "'hidden3'")
    marks, labels = f"{BOX_HEADER},score\na,1,1,5,5,1\n", f"{BOX_HEADER},ignore\na,1,1,5,5,0\n"
    assert score(marks, labels + "a,6,6,9,9,1\n" * 2).json["counts"]["lesions"] == 1
    score(marks, labels + "a,1,1,5,5,0\n").refused(3, "--preset coco")
    assert score(marks, labels + "a,1,1,5,5,0\n", 'preset = "coco"').json["AR"] == 0.5


@pytest.mark.parametrize("name", ["excluded", "ignore", "iscrowd", "Difficult"])
def test_other_names_for_excluded(name):
    labels = f"{BOX_HEADER},{name}\na,1,1,5,5,\na,6,6,9,9,1\n"
    counts = score(f"{BOX_HEADER},score\na,6,6,9,9,1\n", labels).json["counts"]
    assert (counts["lesions"], counts["false_positives"]) == (1, 0)


def test_cases_with_no_mark_are_counted_and_partial_leaves_out_those_not_named():
    marks = "id,x,y,score\nhidden1,11,71,0.9\nhidden2,,,\n"
    whole, part = score(marks, LESIONS), score(marks, LESIONS, "", "--partial")
    assert "no mark in 2 of 3 cases" in whole.err and "--partial" in whole.err
    alone = score(marks, LESIONS.replace("hidden3,20,60,8\n", "")).json
    assert part.json["signature"] == alone["signature"] + "|partial:-1"
    assert {**part.json, "signature": alone["signature"], "warnings": alone["warnings"]} == alone
    score("id,x,y,score\nhidden2,5,5,1\n", LESIONS, "", "--partial").refused(1, "Predict more")


@pytest.mark.parametrize("suffix", ["json", "csv"])
def test_a_folder_with_a_file_for_each_case_must_have_them_all(suffix):
    put("gt/l.csv", f"{BOX_HEADER}\na,1,1,5,5\nb,1,1,5,5\nhidden,1,1,5,5\n")

    def write(case):
        text = json.dumps(boxes_output([(1, 1, 5, 5, 0.5)]))
        put(
            f"in/{case}.{suffix}", text if suffix == "json" else f"{BOX_HEADER},p\n{case},1,1,5,5,1"
        )

    write("a"), write("b")
    assert "hidden" not in evaluate().refused(1, "no file of marks for 1 case")
    run("score", "in", "--labels", "gt").refused(1, "'hidden'", "--partial")
    assert run("score", "in", "--labels", "gt", "--partial", "--json").json["F1"] == 1
    write("hidden")
    assert evaluate().code == 0


def test_label_files_whose_ids_differ_by_leading_zeros_are_refused():
    header = "seriesuid,coordX,coordY,coordZ,diameter_mm\n"
    put("gt/seriesuids.csv", "094\n100\n"), put("gt/annotations_excluded.csv", header)
    put("gt/annotations.csv", f"{header}94,1,2,3,8\n100,1,2,3,8\n")
    marks = put("m.csv", "id,x,y,z,score\n094,1,2,3,1\n")
    run("score", marks, "--labels", "gt").refused(3, "'94'", "'094'")


def test_the_container_reads_jobs_where_the_settings_name_no_kind_of_phase():
    put("gt/l.csv", "id,x,y,diameter\na,5,5,4\nb,,,\n")
    points = {"a": [((5, 5, 0), 0.5, "a")], "b": []}
    write_jobs(
        Path("in"), "img", {c: {("m", "m.json"): points_output(p)} for c, p in points.items()}
    )
    assert "Score 1.0" in evaluate().out
    put("gt/challenge.toml", 'submission = "file"')
    assert evaluate().code == 1


@pytest.mark.parametrize(
    ("column", "cells", "found"),
    [
        ("class", "abab", 2),
        ("Category", "0101", 2),
        ("label", "abab", 2),
        ("label", "abcd", 4),
        ("label", "1111", 4),
    ],
)
def test_which_columns_are_classes(column, cells, found):
    """The marks all have the first lesion's class."""
    labels = "".join(f"i{n},1,1,5,5,{cell}\n" for n, cell in enumerate(cells))
    marks = "".join(f"i{n},1,1,5,5,{cells[0]},1\n" for n in range(4))
    put("l.csv", f"{BOX_HEADER},{column}\n{labels}i0,7,7,9,9,{cells[0] * (len(set(cells)) < 4)}\n")
    result = run(
        "score",
        put("m.csv", f"{BOX_HEADER},{column},score\n{marks}"),
        "--labels",
        "l.csv",
        "--json",
    )
    assert result.json["counts"]["true_positives"] == found


def test_marks_need_the_classes_of_the_labels():
    labels = f"{BOX_HEADER},class\na,1,1,5,5,polyp\na,6,6,9,9,ulcer\n"
    score(f"{BOX_HEADER},score\na,1,1,5,5,1\n", labels).refused(1, "row 2", "pool_classes")
    marks = f"{BOX_HEADER},confidence,class,name\na,1,1,5,5,1,7,polyp\na,6,6,9,9,1,7,polyp\n"
    assert score(marks, labels).json["counts"]["true_positives"] == 1
    assert score(marks, labels, "pool_classes = true").json["counts"]["true_positives"] == 2
    assert score(marks, labels, 'mark_name = "ulcer"').json["counts"]["missed"] == 1


@pytest.mark.parametrize("other", ["polyp.", "\uff50olyp"])
def test_a_class_that_is_spelt_in_two_ways_is_refused(other):
    Path("l.csv").write_bytes(f"{BOX_HEADER},class\na,1,1,5,5,polyp\na,6,6,9,9,{other}\n".encode())
    run("score", put("m.csv", MARKS), "--labels", "l.csv").refused(3, "one class or two")


def test_a_width_and_a_height_that_may_be_the_images_are_refused():
    rows = "".join(f"i{n},{100 * n},50,640,480\n" for n in range(1, 7))
    score(MARKS, f"id,x,y,width,height\n{rows}").refused(3, "of the images", "x1,y1,x2,y2")


def test_check_and_the_container_take_thousands_of_cells_in_an_image(monkeypatch):
    rows = "".join(f"hidden{n % 3 + 1},{n % 997},{n % 991},0.5\n" for n in range(60_000))
    assert score(f"id,x,y,score\n{rows}", LESIONS, "", "--iterations", 1).code == 0
    assert evaluate().code == run("check", "in", "--cases", "gt").code == 0
    monkeypatch.setattr(limits, "UPLOAD_OF_MARKS", 1 << 20)
    evaluate().refused(1, "may unpack to 1.0 MiB")
    assert "may unpack to 1.0 MiB" in run("check", "in", "--cases", "gt").out
