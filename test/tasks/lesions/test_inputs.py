"""Files as users bring them, and what is refused, locally and in the container."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import rarescore
from rarescore import limits
from support.commands import published, run
from support.lesion_files import (
    BOX_HEADER,
    LESIONS,
    MARKS,
    boxes_output,
    evaluate,
    put,
    simulated_box_marks,
    simulated_boxes,
    write_jobs,
    write_rows,
)

COUNTS = {"lesions": 3, "true_positives": 2, "false_positives": 1, "missed": 1}


def score(marks=MARKS, lesions=LESIONS, settings="", *flags):
    put("gt/challenge.toml", settings)
    put("gt/lesions.csv", lesions)
    return run("score", put("in/predictions.csv", marks), "--labels", "gt", "--json", *flags)


@pytest.mark.parametrize(
    "marks",
    [
        MARKS,
        MARKS.replace(",", ";").replace("0.", "0,"),
        "My marks\n\n" + MARKS.replace("id,x,y,score", "Image ID,X,Y,Confidence") + ",,,\n",
        MARKS.replace("hidden", "images/hidden").replace("n1", "n1.png"),
        MARKS + "hidden3,,,\n",
        MARKS.replace("x,y", "coordX,coordY"),
        pd.DataFrame(
            [line.split(",") for line in MARKS.split()[1:]], None, MARKS.split()[0].split(",")
        )
        .astype({"x": float, "y": float, "score": float})
        .to_json(orient="records"),
    ],
)
def test_a_table_scores_the_same_however_it_was_saved(marks):
    result = score(marks).json
    assert result["counts"] == COUNTS
    assert (result["AP"], result["F1"]) == pytest.approx((1 / 3 + 2 / 9, 2 / 3))
    assert result["CPM"] == pytest.approx((2 * 1 / 3 + 5 * 2 / 3) / 7)


def test_the_names_that_detection_takes_are_taken_too():
    usual = score().json
    lesions = LESIONS.replace("id,", "StudyUID,")
    marks = MARKS.replace("id,", "StudyUID,").replace("score", "y_pred")
    assert score(marks, lesions).json["AP"] == usual["AP"]
    notes = run("score", "in/predictions.csv", "--labels", "gt")
    assert "ids from column 'StudyUID'" in notes.out + notes.err
    assert "scores from column 'y_pred'" in notes.out + notes.err
    assert evaluate().code == 0
    assert json.loads(Path("out/metrics.json").read_text())["AP"] == round(usual["AP"], 4)


def test_a_usual_name_goes_before_one_that_only_resembles_it():
    header, *rows = MARKS.split()
    rows = [f"other{n},0.{n + 1},{row}" for n, row in enumerate(rows)]
    marks = "\n".join([f"StudyUID,y_pred,{header}", *rows])
    assert score(marks).json["AP"] == score().json["AP"]


@pytest.mark.parametrize(
    ("usual", "other", "fault"),
    [
        ("id,", "lesion_id,", "no column names the case"),
        ("id,", "patient_id,", "no column names the case"),
        ("score", "pred_class", "no column holds the marks' scores"),
        ("score", "patient_prob", "no column holds the marks' scores"),
    ],
)
def test_the_id_or_score_of_something_else_is_not_taken(usual, other, fault):
    score(MARKS.replace(usual, other)).refused(1, fault)


def test_predicted_coordinates_are_no_scores():
    score("id,x,y,x_pred,y_pred\nhidden1,11,71,12,72\n").refused(1, "could each hold the score")


@pytest.mark.parametrize(
    ("row", "local", "public"),
    [
        ("guess,1,1,0.5", "'guess'", "not in the test set"),
        ("hidden1,inf,1,0.5", "row 5: a coordinate", "row 5: a coordinate"),
        ("hidden1,,1,0.5", "row 5: a coordinate", "row 5: a coordinate"),
        ("hidden1,1e200,1,0.5", "row 5: a coordinate", "row 5: a coordinate"),
        ("hidden1,,,0.5", "row 5: there is a score but no place", "no place"),
        ("hidden1,nan,nan,nan", "row 5: a coordinate", "row 5: a coordinate"),
        ("hidden1,1,1,", "row 5: the score", "row 5: the score"),
        (",1,1,0.5", "row 5: the id is blank", "blank"),
        ("hidden1.png,1,1,0.5", "would be the case 'hidden1'", "folder or extension"),
    ],
)
def test_a_bad_mark_is_refused_without_a_hidden_name(row, local, public):
    score(f"{MARKS}{row}\n").refused(1, local)
    assert "hidden" not in evaluate().refused(1, public)
    assert not Path("out/metrics.json").exists()
    assert run("check", "in/predictions.csv", "--cases", "gt").code == 1


@pytest.mark.parametrize(
    ("lesions", "settings", "words"),
    [
        ("id,x,y\na,5,6\nb,,\n", "", "no diameter"),
        ("id,x,y,diameter\na,5,6,-1\n", "", "row 2: the diameter"),
        ("id,x,y,diameter\na,5,6,2\nb,,,4\n", "", "row 3: there is a diameter but no place"),
        ("id,x,y,diameter,patient\na,5,6,2,p\na,7,8,2,q\n", "", "row 3: 'patient' differs"),
        ("id,image_id,x,y,diameter\n1,a,5,6,2\n2,a,7,8,2\n", "", "could name the case"),
        ("id,image_id,x,y,diameter\n1,2,5,6,2\n2,1,7,8,2\n", "", "could name the case"),
        ("id,x,y,diameter\na,5,6,2\nb,?,?,\n", "", "row 3: a coordinate"),
        ("id,x,y,diameter,excluded\na,5,6,2,\nb,,,,1\n", "", "row 3: a finding is excluded"),
        ("id,frame,x,y,diameter\na,7,5,6,2\na,90,5,6,2\n", "", "'frame' part of the id"),
        ("id,x1,y1,x2,y2\na,10,10,5,20\n", "", "inside out"),
        ("id,x,y,diameter\na,,,\n", 'task = "lesions"', "no case has a lesion"),
        (LESIONS + "Total,80,220,24\n", "", "row 6: 'Total' sums up"),
        (LESIONS, 'hit = { by = "iou" }', 'by = "distance"'),
        (LESIONS, 'hit = { by = "iou", radius = 2 }', "at_least with"),
        (LESIONS, 'matching = "overlap"', "no overlap"),
        (LESIONS, 'preset = "picai"', "the settings are for maps"),
        (LESIONS, '[metrics]\nA = { kind = "frog" }', "Did you mean 'froc'"),
        ("id,x,y,diameter\na,5,6,2\n", '[metrics]\nA = { kind = "auroc" }', "every case has"),
    ],
)
def test_bad_labels_and_settings_are_the_organisers_fault(lesions, settings, words):
    score(MARKS, lesions, settings).refused(3, words)
    evaluate().refused(3, "tell the organisers")


@pytest.mark.parametrize(("rates", "expected"), [("1", 2 / 3), ("0.25+1", 1 / 2)])
def test_the_metric_flag_takes_one_rate_or_several(rates, expected):
    outcome = score(MARKS, LESIONS, "", "--metric", f"froc:false_positives={rates}")
    assert outcome.json["Score"] == pytest.approx(expected)


def test_too_many_marks_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "MARKS", 2)
    score().refused(1, "limit of 2 marks")


def test_check_lists_every_problem_and_needs_no_labels():
    outcome = run(
        "check", put("a.csv", f"{BOX_HEADER},score\na,5,5,1,9,1\nb,1,1,2,2,x\n"), "--json"
    )
    first, second = json.loads(outcome.out)["problems"]
    assert "row 2: the box is inside out" in first and "row 3: the score" in second
    put("b.csv", MARKS + "hidden1,3,3,0.1\n")
    assert "4 marks in 3 cases" in run("check", "b.csv").out
    put("c.csv", "id\nhidden1\nhidden2\n")
    assert "'hidden3'" in run("check", "b.csv", "--cases", "c.csv").out


def test_marks_on_several_frames_of_a_case_are_refused():
    marks = "id,frame,x,y,score\nhidden1,5,11,71,0.9\nhidden1,900,50,90,0.8\n"
    score(marks).refused(1, "row 3", "'frame' part of the id")


def test_a_point_needs_no_probability_where_none_counts():
    put("gt/truth.json", json.dumps({"a": {"annotations": [[1, 2, 0]]}}))
    names = "mitotic figure", "non-mitotic figure"
    points = [{"name": name, "point": [1, 2, 0], "probability": None} for name in names]
    put("in/a.json", json.dumps({"points": points}))
    assert (
        run("score", "in", "--labels", "gt", "--preset", "midog25-detection", "--json").json["F1"]
        == 1
    )


def test_swapped_axes_get_a_warning_but_only_locally():
    assert "x and y swapped they would hit 2" in score(MARKS.replace("x,y", "y,x")).out
    assert "x and y swapped" in run("check", "in/predictions.csv", "--cases", "gt").out
    assert evaluate().code == 0
    assert "swapped" not in Path("out/metrics.json").read_text() + score().out


def test_a_case_has_its_own_score_or_its_highest_marks():
    lesions, auroc = LESIONS + "hidden4,,,\n", '[metrics]\nA = { kind = "auroc" }'
    negative = MARKS.replace("0.", "-0.")
    assert score(negative, lesions, auroc).json["A"] == roc_auc_score([1, 0, 1, 0], [1, 2, 3, 0])
    put("in/cases.csv", "id,score\nhidden1,4\nhidden2,1\nhidden3,3\nhidden4,2\n")
    assert run("score", "in", "--labels", "gt", "--json").json["A"] == 1
    put("in/cases.csv", "id,score\nhidden1,4\nhidden2,1\nhidden3,3\n")
    assert "hidden4" not in evaluate().refused(1, "no case score for 1 case")


@pytest.mark.parametrize(
    "definition",
    [
        {"kind": "auprc"},
        {"kind": "brier"},
        {"kind": "pf1"},
        {"kind": "ppv", "recall": 0.8, "rule": "threshold"},
        {"kind": "sensitivity", "threshold": 0.5},
        {"kind": "partial_auroc", "specificity": 0.5},
    ],
)
def test_a_kind_for_cases_gives_what_it_gives_without_places(definition):
    columns = BOX_HEADER.split(",")
    lesions = pd.DataFrame([row[:5] for row in simulated_boxes()], columns=columns)
    marks = pd.DataFrame(simulated_box_marks(lesions.values, 0.7, 1), columns=[*columns, "score"])
    positive = (lesions.x1 != "").groupby(lesions.id).any()
    highest = marks.groupby("id").score.max().reindex(positive.index, fill_value=0)
    metrics = {"M": definition}
    ours = rarescore.score_lesions(lesions.to_dict("list"), marks, metrics=metrics)
    plain = rarescore.score(positive, highest, metrics=metrics, estimate="full-set")
    assert ours.score == pytest.approx(plain.score, abs=1e-12)


def test_a_case_with_no_mark_is_under_every_threshold():
    settings = '[metrics]\nS = { kind = "specificity", threshold = -5.0 }'
    assert score(MARKS, LESIONS + "hidden4,,,\n", settings).json["S"] == 0.5


def test_boxes_score_the_same_from_a_table_from_jobs_and_from_python(here):
    lesions = simulated_boxes()
    marks = simulated_box_marks(lesions, 0.7, seed=1)
    write_rows(here / "gt/lesions.csv", BOX_HEADER + ",patient_id,centre", lesions)
    write_rows(here / "marks.csv", BOX_HEADER + ",score", marks)
    expected = run("score", "marks.csv", "--labels", "gt", "--json").json
    assert 0.4 < expected["Score"] < 0.9 and "unit:patient" in expected["signature"]

    frames = (pd.read_csv(name) for name in ("gt/lesions.csv", "marks.csv"))
    shuffled = (frame.sample(frac=1, random_state=0) for frame in frames)
    assert rarescore.score_lesions(*shuffled).to_dict() == expected

    outputs = {
        row[0]: {("polyps", "polyps.json"): boxes_output([m[1:] for m in marks if m[0] == row[0]])}
        for row in lesions
    }
    write_jobs(here / "in", "endoscopy-image", outputs)
    put("gt/challenge.toml", 'submission = "algorithm"')
    assert evaluate().code == 0
    assert json.loads(Path("out/metrics.json").read_text()) == published(expected)

    turned = {"boxes": [{"corners": [[0, 1], [1, 0], [2, 1], [1, 2]], "probability": 1}]}
    next(Path("in").glob("*/output/polyps.json")).write_text(json.dumps(turned))
    assert "img" not in evaluate().refused(1, "box 0 (counted from 0)", "upright")


def test_python_compares_marks_in_any_form():
    table = pd.read_csv(put("marks.csv", MARKS))
    given = {"path": "marks.csv", "frame": table, "rows": table.to_dict("records"), "bad": [1, 2]}
    ranking = rarescore.compare(pd.read_csv(put("lesions.csv", LESIONS)), given)
    assert [entry.result.counts.true_positives for entry in ranking.entries] == [2, 2, 2]
    assert [name for name, _ in ranking.rejected] == ["bad"]


def test_samples_draw_whole_patients():
    """Copies of a patient's image add no information, so they leave the interval as it is."""
    lesions = [[f"{n}", 0, 0, 9, 9, f"p{n}"] for n in range(10, 40)]
    marks = [[f"{n}", 0, 0, 9, 9, 1] for n in range(10, 30)]

    def interval(copies, **settings):
        truth, given = (
            pd.DataFrame(
                [[f"{r[0]}_{c}", *r[1:]] for r in rows for c in range(copies)], None, names
            )
            for rows, names in (
                (lesions, [*BOX_HEADER.split(","), "patient"]),
                (marks, [*BOX_HEADER.split(","), "score"]),
            )
        )
        return rarescore.score_lesions(truth, given, settings=settings).estimates["AP"].interval

    assert interval(1) == interval(5)
    assert np.ptp(interval(5, resample="image")) < 0.6 * np.ptp(interval(5))


def test_a_cohort_scores_as_its_cases_alone():
    lesions = pd.DataFrame(simulated_boxes(), None, [*BOX_HEADER.split(","), "patient", "centre"])
    lesions = lesions.replace("", np.nan)
    marks = pd.DataFrame(simulated_box_marks(simulated_boxes(), 0.7, 1))
    marks.columns = [*BOX_HEADER.split(","), "score"]
    settings = {"cohort_column": "centre", "score_cohort": "b"}
    whole = rarescore.score_lesions(lesions, marks, settings=settings)
    part = lesions[lesions.centre == "B"]
    alone = rarescore.score_lesions(part, marks[marks.id.isin(part.id)])
    assert (whole.score, whole.ranked.interval) == (alone.score, alone.ranked.interval)
    assert whole.to_metrics()["CPM"] == rarescore.score_lesions(lesions, marks).score != alone.score
    group = rarescore.score_lesions(lesions, marks, by="centre").to_dict()["groups"][1]
    assert (group["name"], group["Score"]) == ("B", alone.score)
    assert group["counts"] == alone.to_metrics()["counts"]


@pytest.mark.parametrize("cohort", ["B", ""])
def test_a_cohort_for_the_score_needs_its_column(cohort):
    lesions = {"id": ["a", "b"], "x": [10, 40], "y": [10, 40], "diameter": [8, 8]}
    marks = {"id": ["a"], "x": [11], "y": [12], "score": [0.9]}
    with pytest.raises(rarescore.RarescoreError, match="score_cohort needs cohort_column"):
        rarescore.score_lesions(lesions, marks, settings={"score_cohort": cohort})


def test_a_positive_case_without_a_place_is_not_taken_for_a_healthy_one():
    put("gt/challenge.toml", 'task = "lesions"')
    put("marks.csv", "id,x1,y1,x2,y2,score\na,1,1,5,5,0.5\n")
    sheet = "id,x1,y1,x2,y2,label\na,1,1,5,5,1\na,,,,,1\nb,,,,,{}\n"
    put("gt/lesions.csv", sheet.format(0))
    assert run("score", "marks.csv", "--labels", "gt", "--json").json["Score"] == 1
    put("gt/lesions.csv", sheet.format("Yes"))
    run("score", "marks.csv", "--labels", "gt").refused(3, "row 4", "positive", "no lesion")


def test_an_id_matches_in_either_unicode_form():
    Path("lesions.csv").write_text("id,x1,y1,x2,y2\nl\u00e9sion,1,1,5,5\n", encoding="utf-8")
    Path("marks.csv").write_text("id,x1,y1,x2,y2,score\nle\u0301sion,1,1,5,5,1\n", encoding="utf-8")
    assert run("score", "marks.csv", "--labels", "lesions.csv", "--json").json["Score"] == 1


def scored(marks, labels, *flags):
    return run("score", put("m.csv", marks), "--labels", put("l.csv", labels), *flags, "--json")


def test_a_mark_on_an_excluded_finding_does_not_raise_its_cases_score():
    labels = "id,x,y,diameter,excluded\na,5,5,4,0\nb,5,5,4,1\n"
    marks = "id,x,y,score\na,5,5,0.6\nb,{},5,0.9\n"
    assert scored(marks.format(5), labels, "--metric", "auroc").json["Score"] == 1
    assert scored(marks.format(9), labels, "--metric", "auroc").json["Score"] == 0


def test_a_column_of_ids_is_not_taken_in_silence():
    numbered = "id,name,x,y,diameter\n1,a.png,5,5,4\n2,b.png,9,9,4\n"
    scored(MARKS, numbered).refused(3, "both 'id' and 'name'")
    assert "no column 'scna'" in scored(MARKS, LESIONS, "--id-column", "scna").err


def test_marks_with_no_class_are_refused_where_only_one_class_counts():
    settings = put("s.toml", 'task = "lesions"\nmark_name = "polyp"')
    scored(MARKS, LESIONS, "--settings", settings).refused(1, "row 2", "Write 'polyp'")


def test_a_second_table_gives_case_scores_only_if_it_holds_nothing_else():
    put("l.csv", LESIONS)
    put("in/marks.csv", MARKS.replace("score", "conf2"))
    put("in/more.csv", "id,score\nhidden1,0.1\nhidden2,0.9\nhidden3,0.1\n")
    flags = "--labels", "l.csv", "--metric", "auroc", "--score-column", "conf2", "--json"
    assert run("score", "in", *flags).json["Score"] == 0
    put("in/more.csv", "id,cx,cy,score\nhidden1,1,1,0.1\nhidden2,1,1,0.9\nhidden3,1,1,0.1\n")
    run("score", "in", *flags).refused(1, "more.csv", "no column 'x'")


def test_check_needs_no_patients():
    settings = put("s.toml", 'task = "lesions"\nresample = "patient"')
    assert "Well formed" in run("check", put("m.csv", MARKS), "--settings", settings).out


def test_a_column_of_exclusions_is_not_taken_for_the_cases_class():
    labels = "id,x1,y1,x2,y2,excluded\na,1,1,5,5,0\nb,1,1,5,5,1\nc,,,,,0\n"
    marks = "id,x1,y1,x2,y2,score\na,1,1,5,5,0.5\nb,1,1,5,5,0.9\nc,1,1,5,5,0.1\n"
    assert scored(marks, labels).json["counts"]["lesions"] == 1


def test_a_warning_names_the_slip_that_explains_the_most():
    """Negated, the first mark also hits with x and y swapped."""
    places = [(20, -20), *((10 * n, 7) for n in range(1, 6))]
    labels = "id,x,y,z,diameter\n" + "".join(f"a,{x},{y},0,2\n" for x, y in places)
    for factor, words in (-1, "x and y negated they would hit 6"), (100, "No mark hits"):
        rows = "".join(f"a,{factor * x},{factor * y},0,{x}\n" for x, y in places)
        assert words in " ".join(scored("id,x,y,z,score\n" + rows, labels).json["warnings"])


@pytest.mark.parametrize("name", ["z_world", "Z (px)", "pos_z", "posZ", "zcoord", "cz", "depth"])
def test_a_third_coordinate_under_another_name_is_not_dropped(name):
    labels, marks = f"id,x,y,{name},diameter\na,5,5,7,4\n", f"id,x,y,{name},score\na,5,5,99,1\n"
    scored(marks, labels).refused(3, "third coordinate", "axes = 2")
    flat = put("s.toml", 'task = "lesions"\naxes = 2')
    assert scored(marks, labels, "--settings", flat).json["Score"] == 1


@pytest.mark.parametrize(("name", "cell"), [("zone", 2), ("layer", 7), ("invasion_depth", "sm1")])
def test_other_columns_beside_2d_points_are_taken_and_numbers_get_a_note(name, cell):
    outcome = scored("id,x,y,score\na,5,5,1\n", f"id,x,y,{name},diameter\na,5,5,{cell},4\n")
    assert outcome.json["Score"] == 1
    assert (f"no account of '{name}'" in outcome.err) == isinstance(cell, int)


def test_a_failed_lookup_is_not_taken_for_a_case_without_a_lesion():
    labels = "id,x,y,diameter\na,5,5,4\nb,#N/A,#N/A,#N/A\n"
    scored("id,x,y,score\na,5,5,1\n", labels).refused(3, "row 3", "give no coordinates")


@pytest.mark.parametrize("name", ["frame_no", "Video frame", "SliceNumber"])
def test_frames_under_any_name_are_not_matched_as_one(name):
    scored(MARKS, f"id,{name},x,y,diameter\na,7,5,6,2\na,90,5,6,2\n").refused(3, "part of the id")


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("a,1,1,5,5,1,0\nb,0,0,1,1,0,0\n", "row 3: 'target' says that the case is negative"),
        ("a,1,1,5,5,1,0\nb,1,1,5,5,1,1\n", "row 3: 'target' says that the case is positive"),
    ],
)
def test_a_label_may_not_contradict_the_lesions(rows, words):
    marks, header = f"{BOX_HEADER},score\na,1,1,5,5,1\n", f"{BOX_HEADER},target,excluded\n"
    score(marks, header + rows, 'task = "lesions"').refused(3, words)
    assert score(marks, header + "a,1,1,5,5,0,0\n", 'task = "lesions"').json["Score"] == 1


def test_only_entries_of_the_wanted_class_need_a_score():
    flags = "--settings", put("s.toml", 'task = "lesions"\nmark_name = "polyp"')
    marks = "id,x,y,score,name\nhidden1,11,71,0.9,polyp\nhidden2,5,5,,bubble\n"
    assert scored(marks, LESIONS, *flags).json["F1"] == 0.5
    two = "id,x,y,score,name,class\nhidden1,11,71,0.9,first,polyp\n"
    scored(two, LESIONS, *flags).refused(1, "could each hold the class")


def test_marks_that_hit_but_are_cut_get_no_advice_on_axes():
    tied = "id,x,y,score\nhidden1,11,71,0.9\nhidden1,50,90,0.9\n"
    outcome = score(tied, LESIONS, "most_marks = 1")
    assert outcome.json["counts"]["true_positives"] == 0 and "No mark hits" not in outcome.out


def test_python_keeps_the_notes_on_both_sides():
    lesions = put("l.csv", LESIONS.replace("id,", "StudyUID,"))
    result = rarescore.score_lesions(lesions, put("m.csv", MARKS.replace("n1", "n1.png")))
    ids, loose = result.notes
    assert "'StudyUID'" in ids and "'hidden1.png' with 'hidden1'" in loose


def test_columns_that_play_no_part_get_a_note():
    assert "no account of 'model'" in score("id,x,y,score,model\nhidden1,11,71,0.9,a\n").err


def test_swapped_axes_get_a_warning_even_if_some_marks_hit_by_luck():
    places = [(5, 5), *((10 * n, 99) for n in range(1, 5))]
    labels = "id,x,y,diameter\n" + "".join(f"a,{x},{y},2\n" for x, y in places)
    marks = "id,y,x,score\n" + "".join(f"a,{x},{y},{x}\n" for x, y in places)
    assert "find 1 lesion, but with x and y swapped they would hit 5" in scored(marks, labels).out
