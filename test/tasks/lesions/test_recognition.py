"""Which task gets files where no setting names one."""

import numpy as np
import pytest

from support.commands import run
from support.lesion_files import (
    BOX_HEADER,
    LESIONS,
    MARKS,
    block,
    put,
    write_image,
)


def test_lesion_files_given_to_another_task_name_this_one(here):
    put("labels.csv", "id,label\nhidden1,1\nhidden2,0\nhidden3,1\n")
    scan = write_image(here / "maps/hidden1.nii.gz", block())
    for given in (scan, scan.parent):
        assert "CSV" not in run("score", given, "--labels", "labels.csv").refused(1, "lesions task")
    put("marks.csv", MARKS + "hidden1,3,3,0.1\n")
    run("score", "marks.csv", "--labels", "labels.csv").refused(1, "lesions task")
    put("boxes.csv", f"{BOX_HEADER},label\na,1,1,5,5,polyp\na,6,6,9,9,polyp\n")
    run("score", "marks.csv", "--labels", "boxes.csv").refused(1, "These boxes need")


def test_labelled_cases_with_coordinates_stay_cases():
    put("labels.csv", "id,x,y,label\nhidden1,5,6,1\nhidden2,7,8,0\nhidden3,9,9,1\n")
    put("scores.csv", "id,score\nhidden1,0.9\nhidden2,0.1\nhidden3,0.8\n")
    put("named.csv", "id,x,y\nhidden1,5,1\nhidden2,7,0\nhidden3,9,1\n")
    for labels in (["named.csv"], ["labels.csv", "--label-column", "label"]):
        assert run("score", "scores.csv", "--labels", *labels, "--json").json["AUROC"] == 1


@pytest.mark.parametrize("header", ["id,x,y", BOX_HEADER])
@pytest.mark.parametrize("blank", [False, True])
def test_a_score_for_each_case_stays_one_beside_coordinates(header, blank):
    place = "5,6" if header == "id,x,y" else "5,6,8,9"
    second = "," * place.count(",") if blank else place
    put("scores.csv", f"{header},score\na,{place},0.9\nb,{second},0.1\n")
    put("labels.csv", "id,label\na,1\nb,0\n")
    put("more.csv", "id,label\na,1\nb,0\nc,0\n")
    alone = run("check", "scores.csv")
    assert alone.code == 0 and "2 scores" in alone.out and "lesions" in alone.out + alone.err
    assert "2 scores" in run("check", "scores.csv", "--cases", "labels.csv").out
    assert run("check", "scores.csv", "--cases", "more.csv").code == 1
    assert run("score", "scores.csv", "--labels", "labels.csv", "--json").json["AUROC"] == 1


def test_a_sheet_of_lesions_makes_check_read_marks():
    put("marks.csv", MARKS.replace("hidden2,5,5,0.8\n", ""))
    outcome = run("check", "marks.csv", "--cases", put("lesions.csv", LESIONS))
    assert outcome.code == 0 and "2 marks in 2 cases and none in 1" in outcome.out


def test_flags_that_choose_classes_mean_cases():
    put("both.csv", f"{BOX_HEADER},histology,score\na,1,1,5,5,adenoma,0.9\nb,,,,,lipoma,0.1\n")
    flags = "--label-column", "histology", "--positive"
    assert run("score", "both.csv", *flags, "adenoma", "--json").json["AUROC"] == 1
    run("score", "both.csv", *flags, "adenome").refused(3, "'adenoma'")
    put("grades.csv", "id,x,y,score\na,5,2,0.9\nb,6,1,0.2\nc,7,0,0.1\n")
    assert run("score", "grades.csv", "--positive", "2", "--json").json["AUROC"] == 1


def test_a_stray_mask_does_not_take_labels_from_their_task(here):
    write_image(here / "gt/a_label.png", block(shape=(10, 10)).astype(np.uint8))
    put("gt/labels.csv", "id,label\na,1\nb,0\n")
    put("scores.csv", "id,score\na,0.9\nb,0.1\n")
    assert run("score", "scores.csv", "--labels", "gt", "--json").json["AUROC"] == 1
    put("gt/challenge.toml", 'task = "detection"')
    put("gt/labels.csv", "id,label\na,1\nb,\nc,0\n")
    run("score", "scores.csv", "--labels", "gt").refused(3, "row 3")


def test_a_y_of_0_beside_a_diameter_is_a_coordinate():
    put("l.csv", "id,x,y,diameter\na,5,0,4\nb,,,\nc,,,\n")
    put("m.csv", "id,x,y,score\na,5,0,0.9\nb,9,1,0.2\n")
    counts = run("score", "m.csv", "--labels", "l.csv", "--json").json["counts"]
    assert (counts["true_positives"], counts["false_positives"]) == (1, 1)
