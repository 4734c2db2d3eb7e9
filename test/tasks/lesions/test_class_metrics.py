"""Classes, `per` and `--threshold` through the commands, on figures that are worked by hand."""

import numpy as np
import pandas as pd
import pytest

import rarescore
from support.commands import run
from support.lesion_files import put

LESIONS = """id,x1,y1,x2,y2,class,site,centre,area_mm2
a,0,0,10,10,polyp,left,north,2
a,50,50,60,60,ulcer,left,north,2
b,0,0,10,10,polyp,right,north,2
c,0,0,10,10,polyp,right,south,4
d,0,0,10,10,polyp,left,south,4
e,,,,,,,south,8
"""
MARKS = """id,x1,y1,x2,y2,class,site,score
e,0,0,10,10,polyp,left,0.95
a,0,0,10,10,polyp,left,0.9
a,50,50,60,60,polyp,left,0.8
b,0,0,10,10,polyp,left,0.7
c,0,0,10,10,polyp,right,0.2
"""


def score(settings="", *flags):
    files = put("marks.csv", MARKS), "--labels", put("lesions.csv", LESIONS)
    rules = put("rules.toml", f'task = "lesions"\n{settings}')
    return run("score", *files, "--settings", rules, *flags, "--json")


def test_a_metric_may_have_classes_of_its_own():
    found = '{ kind = "lesion_sensitivity"'
    document = score(f'[metrics]\nA = {found} }}\nB = {found}, class_column = "site" }}').json
    by_class = {name: own.get("A", own.get("B")) for name, own in document["targets"].items()}
    assert by_class == pytest.approx({"polyp": 3 / 4, "ulcer": 0, "left": 2 / 3, "right": 1 / 2})
    assert (document["A"], document["B"]) == pytest.approx((3 / 8, 7 / 12))
    assert "class_column=site" in document["signature"]


@pytest.mark.parametrize(
    ("settings", "found"), [("pool_classes = true", 4 / 5), ('classes = ["polyp"]', 3 / 4)]
)
def test_classes_can_be_pooled_or_chosen(settings, found):
    assert score(settings, "--metric", "lesion_sensitivity").json["Score"] == found


def test_a_cohort_or_group_has_the_mean_over_its_own_classes():
    settings = 'cohort_column = "centre"\n[metrics]\nS = { kind = "lesion_sensitivity" }'
    document = score(settings, "--by", "centre").json
    assert {name: own["S"] for name, own in document["cohorts"].items()} == {
        "north": 0.5,
        "south": 0.5,
    }
    assert [list(group["targets"]) for group in document["groups"]] == [
        ["polyp", "ulcer"],
        ["polyp"],
    ]


def test_a_threshold_gives_rates_and_counts_at_it():
    document = score("pool_classes = true", "--threshold", 0.7).json
    rates = [document[key] for key in ("Score", "Sensitivity", "PPV", "False positives per case")]
    assert rates == pytest.approx([6 / 9, 3 / 5, 3 / 4, 1 / 5])
    assert list(document["counts"].values()) == [5, 3, 1, 2]


def test_a_threshold_keeps_a_presets_score():
    plain, at_it = (
        score("", "--preset", "coco", *more).json for more in ([], ["--threshold", 0.7])
    )
    assert (at_it["Score"], at_it["Sensitivity"]) == (plain["AP"], 1 / 4)


def test_a_float32_score_lies_on_its_threshold():
    lesions = {"id": ["a"], "x": [10], "y": [10], "diameter": [8]}
    marks = {"id": ["a"], "x": [10], "y": [10], "score": [float(np.float32(0.7))]}
    assert rarescore.score_lesions(lesions, marks, threshold=0.7).score == 1


@pytest.mark.parametrize(("rate", "found"), [(0.049, 0), (0.05, 4 / 5)])
def test_false_positives_count_per_unit_of_a_column(rate, found):
    metric = f"froc:false_positives={rate},per=area_mm2"
    assert score("pool_classes = true", "--metric", metric).json["Score"] == found


def test_what_cannot_be_scored_is_refused():
    score("", "--metric", "froc:per=centre").refused(3, "per 'centre'", "5 cases")
    points = put("points.csv", "id,x,y,diameter\na,1,1,4")
    flags = "--settings", "rules.toml", "--metric", "coco_ap"
    run("score", points, "--labels", points, *flags).refused(3, "no IoU")


def test_teams_are_tested_in_pairs_on_the_mean_over_the_classes():
    def table(cases):
        rows = [(case, kind) for case in cases for kind in "pu"]
        box = {"x1": 0, "y1": 0, "x2": 9, "y2": 9}
        return pd.DataFrame({"id": f"c{case}", **box, "class": kind} for case, kind in rows)

    def team(cases):
        return table(range(cases)).assign(score=range(2 * cases))

    ranking = rarescore.compare(
        table(range(30)), {"all": team(30), "half": team(15)}, preset="coco"
    )
    (pair,) = ranking.to_dict()["pairs"]
    assert pair["distinguishable"]
    assert pair["interval"][0] < pair["difference"] == pytest.approx(50 / 101)


def test_a_class_that_is_too_rare_for_a_verdict_is_named():
    teams = put("a.csv", MARKS), put("b.csv", MARKS.replace("0.95", "0.1"))
    text = run("compare", *teams, "--labels", put("lesions.csv", LESIONS), "--preset", "coco").out
    assert "only 1 'ulcer' case" in text


def test_packed_labels_follow_another_class_column():
    found = '{ kind = "lesion_sensitivity"'
    by_site = score(f'[metrics]\nA = {found} }}\nB = {found}, class_column = "site" }}').json["B"]
    packed = run(
        "pack", "lesions.csv", "--settings", "rules.toml", "--out", "phase", "--allow", "grid"
    )
    assert packed.code == 0, packed.err
    rules = put("site.toml", f'class_column = "site"\n[metrics]\nA = {found} }}')
    flags = "--labels", "phase/ground-truth", "--settings", rules, "--json"
    assert run("score", "marks.csv", *flags).json["A"] == pytest.approx(by_site, abs=1e-4)


def test_one_metrics_classes_are_not_lent_to_another():
    rules = '[metrics]\nA = { kind = "froc" }\nB = { kind = "froc", class_column = "site" }'
    labels = put("sites.csv", "id,x1,y1,x2,y2,site\na,0,0,9,9,left\na,20,20,29,29,right")
    flags = "--labels", labels, "--settings", put("rules.toml", f'task = "lesions"\n{rules}')
    run("score", put("marks.csv", MARKS), *flags).refused(3, "Set class_column")
