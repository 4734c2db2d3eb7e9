"""Paired tests, groups and cohorts of simulated detectors."""

import numpy as np
import pandas as pd
import pytest

import rarescore
from rarescore.challenge.challenge import Challenge
from rarescore.ranking.pairing import paired_metrics
from rarescore.ranking.significance import paired_test
from rarescore.tasks.lesions.model import CaseRecord, Lesion, LesionTruth
from rarescore.tasks.lesions.organiser.audit import simulated
from rarescore.tasks.lesions.settings import LesionSettings
from rarescore.tasks.lesions.task import TASK
from support.commands import run
from support.lesion_files import simulated_box_marks, simulated_boxes, write_rows

MARKS = "id,x1,y1,x2,y2,score"
LESIONS = simulated_boxes()


def test_equal_detectors_are_seldom_told_apart():
    lesion = Lesion(place=(1, 2))
    cases = [CaseRecord(id=f"{n:03}", lesions=(lesion,) * (n % 3)) for n in range(90)]
    truth, settings = LesionTruth.of("labels", "points", 2, cases), LesionSettings(iterations=200)
    detectors = [simulated(truth, seed) for seed in range(400)]
    tests = paired_metrics(Challenge(TASK, settings, truth), detectors).tests
    for tested in tests.values():
        p_values = [
            paired_test(tested, *tested.values[n : n + 2]).p_value for n in range(0, 400, 2)
        ]
        assert 0.01 <= np.mean(np.array(p_values) < 0.05) <= 0.09


def test_copies_of_a_patients_images_add_no_evidence(here):
    """Each patient's only image comes five times. Taken for cases, the copies would narrow it."""

    def width(copies, patients):
        def copied(rows):
            return [[f"{n}{row[0]}", *row[1:]] for row in rows for n in range(copies)]

        labels = copied([[*row[:5], row[0]] for row in LESIONS])
        write_rows(here / "lesions.csv", "id,x1,y1,x2,y2,patient_id", labels)
        for seed, found in enumerate([0.9, 0.6]):
            marks = copied(simulated_box_marks(LESIONS, found, seed))
            write_rows(here / f"{seed}.csv", MARKS, marks)
        flags = "--labels", "lesions.csv", "--patient-column", patients, "--json"
        ranking = run("compare", "0.csv", "1.csv", *flags).json
        return np.ptp(ranking["pairs"][0]["interval"])

    assert width(5, "patient_id") == pytest.approx(width(1, "patient_id"))
    assert width(5, "none") < 0.6 * width(1, "none")


@pytest.mark.usefixtures("svg_only")
def test_each_group_scores_as_its_own_cases_and_numbers_come_in_order():
    lesions = pd.DataFrame(LESIONS, columns=["id", "x1", "y1", "x2", "y2", "patient_id", "centre"])
    lesions["scope"] = [[2, 10][int(patient[1:]) // 2 % 2] for patient in lesions.patient_id]
    marks = pd.DataFrame(simulated_box_marks(LESIONS, 0.7, 1), columns=MARKS.split(","))
    lesions.to_csv("lesions.csv", index=False)
    marks.to_csv("marks.csv", index=False)
    lesions = pd.read_csv("lesions.csv")
    flags = "--labels", "lesions.csv", "--by", "centre", "--by", "scope", "--report", "report"
    groups = run("score", "marks.csv", *flags, "--json").json["groups"]
    assert [group["name"] for group in groups] == ["A, 2", "A, 10", "B, 2", "B, 10"]
    for group, (_, own) in zip(groups, lesions.groupby(["centre", "scope"]), strict=True):
        alone = rarescore.score_lesions(own, marks[marks.id.isin(own.id)]).to_metrics()
        for key in ("Score", "AP", "F1", "AP 95% CI Lower Bound", "counts"):
            assert group[key] == pytest.approx(alone[key])
    table = pd.read_csv("report/tables/groups.csv").query("metric == 'AP'")
    assert table.value.tolist() == pytest.approx([group["AP"] for group in groups], abs=1e-4)


def test_commas_in_two_columns_merge_no_groups(here):
    rows = [["a", 1, 1, 5, 5, "p, q", "r"], ["b", 1, 1, 5, 5, "p", "q, r"]]
    write_rows(here / "lesions.csv", "id,x1,y1,x2,y2,first,second", rows)
    write_rows(here / "marks.csv", MARKS, [["a", 1, 1, 5, 5, 1]])
    flags = "--labels", "lesions.csv", "--by", "first", "--by", "second", "--json"
    groups = run("score", "marks.csv", *flags).json["groups"]
    assert [group["counts"]["missed"] for group in groups] == [1, 0]
