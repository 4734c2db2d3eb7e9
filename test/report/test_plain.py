import sys
from pathlib import Path

import pytest

from support import simulate
from support.reports import write_report
from support.simulate import write


def test_a_task_without_a_report_module_gets_its_cohorts_and_groups(here, monkeypatch):
    monkeypatch.setitem(sys.modules, "rarescore.tasks.detection.report", None)
    simulate.write_teams(here, {"a": 0.9}, 600, 120)
    write(here / "truth/labels.csv", Path("labels.csv").read_text())
    write(here / "truth/challenge.toml", 'cohort_column = "centre"\niterations = 20\n')
    words = "score", "teams/a.csv", "--labels", "truth", "--by", "centre"
    report = write_report(here / "plain", *words)
    tables = {path.stem for path in (report.folder / "tables").iterdir()}
    assert tables == {"metrics", "cohorts", "groups"}
    scores = {group["name"]: group["Score"] for group in report.document["groups"]}
    first_rows = report.table("groups")[: len(scores)]
    assert {row["centre"]: row["value"] for row in first_rows} == pytest.approx(scores)
