import csv
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from rarescore.remarks import Remarks
from rarescore.report.parts import Table
from rarescore.tasks.detection.report.operating import roc_curve
from rarescore.tasks.events.api import as_true_side
from rarescore.tasks.events.report.timeline import lanes
from support import reference, simulate
from support.commands import ROOT, run, skip_unless
from support.simulate import write

MARKUP, FORMULA = "<img src=x onerror=alert(1)>", '=1+1 & \\input{x} "]'
SAMPLE = ROOT / "test/event-sample"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    skip_unless(os.name == "posix", "needs file names that hold markup")
    folder = tmp_path_factory.mktemp("report")
    simulate.write_teams(folder, {MARKUP: 0.93, FORMULA: 0.85, "constructor": 0.8}, 900, 100)
    table = pd.read_csv(folder / "teams/constructor.csv")
    table.assign(score=np.log(table.score)).to_csv(folder / "teams/logs.csv", index=False)
    outcome = run(
        "compare",
        folder / "teams",
        "--labels",
        folder / "labels.csv",
        "--report",
        folder / "r",
        "--json",
    )
    return folder / "r", outcome.json


@pytest.fixture(scope="module")
def browse():
    """Open a page offline. Gives its charts' sizes and marks, its text, and all that went wrong."""
    program = shutil.which("chromium") or shutil.which("google-chrome")
    skip_unless(program, "needs Chromium or Chrome on the PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=quiet)

        def open_page(path):
            page, faults = browser.new_context(offline=True).new_page(), []
            for event in ("console", "pageerror", "dialog", "requestfailed"):
                page.on(event, lambda fault: faults.append(fault))
            page.goto(path.resolve().as_uri())
            charts = page.eval_on_selector_all(
                ".chart svg",
                "all => all.map(chart => [...chart.querySelectorAll('.role-mark > *')]"
                ".filter(mark => mark.getBoundingClientRect().width > 0).length)",
            )
            assert faults == []
            assert charts and min(charts) > 0
            assert page.locator("img, script").count() == 0
            return len(charts), page.inner_text("body")

        yield open_page
        browser.close()


def rows(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def test_in_a_browser_every_chart_is_drawn_and_names_stay_text(report, browse):
    charts, text = browse(report[0] / "index.html")
    assert charts == len(list(report[0].glob("figures/*.svg"))) == 15
    assert MARKUP in text and FORMULA in text
    assert "not probabilities: logs." in text
    assert "Each of 1,000 bootstrap draws (seed 0) kept every negative and took 9 positives" in text


def test_every_figure_and_table_has_its_files(report):
    for svg in report[0].glob("figures/*.svg"):
        assert svg.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
        assert svg.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    for table in report[0].glob("tables/*.csv"):
        latex = table.with_suffix(".tex").read_text()
        assert r"\input" not in latex and "<" not in latex
        assert not any(
            cell.startswith("=") for row in rows(table) for cell in [*row, *row.values()]
        )


def test_the_tables_hold_the_documents_figures(report):
    folder, document = report
    board = rows(folder / "tables/leaderboard.csv")
    assert [float(row["PPV@90RECALL"]) for row in board] == [
        s["Score"] for s in document["submissions"]
    ]
    first, second = (s["Score"] for s in document["submissions"][:2])
    assert float(board[1]["relative gap to first"]) == pytest.approx(1 - second / first)
    positives = rows(folder / "tables/positives.csv")
    found = [int(row["found by"]) for row in positives]
    assert found == sorted(found)
    assert sum(int(row[MARKUP]) for row in positives) == 90


def test_latex_escapes():
    text = Table("t", "", ["a_b"], [["[50%] $x^2$ #{~}"]]).to_latex()
    assert r"{[}50\%{]} \$x\textasciicircum{}2\$ \#\{\textasciitilde{}\} \\" in text


def test_the_drawn_curve_has_the_auroc_and_the_operating_point():
    labels, scores = simulate.scored_cases(5000, 900)
    for values in (scores, scores.round(1)):
        curve = roc_curve(labels == 1, values, 0.9)
        area = np.trapezoid(curve.recall, curve.false_rate)
        assert area == pytest.approx(reference.three_metrics(labels, values)[1], abs=3e-4)
        assert curve.point[0] == reference.threshold_rule(labels, values)[1]


def test_score_reports_on_degenerate_scores_and_overwrites_nothing(here, browse):
    write(Path("flat.csv"), "label,score\n1,0\n0,0\n0,0\n")
    assert run("score", "flat.csv", "--report", "r").code == 0
    assert "infinite" in browse(Path("r/index.html"))[1]
    run("score", "flat.csv", "--report", "r").refused(2, "not an empty folder")


def test_event_report(here, browse):
    for number in range(2):
        truth, predicted = simulate.event_pair(2, noise_seed=number)
        write(Path(f"teams/{number}.json"), predicted)
    assert (
        run("compare", "teams", "--labels", write(Path("t.json"), truth), "--report", "r").code == 0
    )
    charts, text = browse(Path("r/index.html"))
    assert charts == 10
    assert "a verdict needs at least 10" in text


def test_a_timeline_tells_hits_misses_and_false_events_apart():
    def side(*starts):
        events = [{"start": start, "end": start + 9, "label": "polyp"} for start in starts]
        return as_true_side({"videos": [{"video_id": 1, "events": events}]}, {}, Remarks())[
            0
        ].events

    spans, states = lanes(side(0, 20), side(50, 22))
    assert dict(zip(spans.start.tolist(), states.tolist(), strict=True)) == {
        20: 0,
        0: 1,
        22: 2,
        50: 3,
    }


def test_timeline_files(here, browse):
    words = ["score", SAMPLE / "input", "--labels", SAMPLE / "ground-truth", "--timeline"]
    assert run(*words, "all.html").code == 0
    assert browse(Path("all.html"))[0] == 3
    assert run(*words, "one.svg", "--video", 2).code == 0
    assert Path("one.svg").read_text().count(">Video ") == 1
    run(*words, "one.svg").refused(2, "exists")
    run(*words, "a.jpg").refused(2, ".png")
    run(*words, "a.png", "--video", 9).refused(2, "'9'")
    run(
        "score", ROOT / "test/input", "--labels", ROOT / "ground-truth", "--timeline", "a.png"
    ).refused(2, "--report")
