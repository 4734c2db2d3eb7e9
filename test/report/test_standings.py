"""The sections that every task has, against the JSON result."""

import re
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from rarescore.report.parts import slug
from support import simulate
from support.reports import write_report
from support.teams import models


def interval_of(submission, metric):
    if "interval" in submission:
        return submission["interval"][metric]
    return [submission[f"{metric} 95% CI {side} Bound"] for side in ("Lower", "Upper")]


def opening_of(report):
    return unescape(re.search(r'id="opening">(.*?)</section>', report.text, re.DOTALL)[1])


def test_leaderboards_and_their_charts(comparison):
    names, submissions = comparison.names, comparison.submissions
    for place, (metric, stability) in enumerate(comparison.document["stability"].items()):
        name = f"leaderboard-{slug(metric)}" if place else "leaderboard"
        rows, points = comparison.table(name), comparison.data(name)
        values = sorted((each[metric] for each in submissions), reverse=True)
        assert [row[metric] for row in rows] == values
        assert len(points) == len(names)
        for team, (own, point) in enumerate(zip(submissions, points, strict=True)):
            (row,) = (row for row in rows if row["submission"] == names[team])
            wanted = [own[metric], *interval_of(own, metric)]
            assert [row[metric], row["95% lower"], row["95% upper"]] == wanted
            assert [point[key] for key in ("team", "value", "low", "high")] == [team, *wanted]
            assert row.get("full set") == own.get(f"{metric} Full Dataset")
            assert point["full"] == own.get(f"{metric} Full Dataset", own[metric])
            assert row["rank"] == stability["submissions"][team]["rank"]
        for row, above in zip(rows[1:], values, strict=False):
            assert row["relative gap to previous"] == approx(1 - row[metric] / above)
            assert row["relative gap to first"] == approx(1 - row[metric] / values[0])


def test_a_dot_stands_at_its_value_and_beside_its_name(many):
    svg = ElementTree.parse(many.folder / "figures/leaderboard-auroc.svg")

    def placed(kind):
        marks = (mark for g in svg.iter() if kind in g.get("class", "") for mark in g)
        spot = r"translate\(([-\d.e]+),([-\d.e]+)"
        return [(m.text, *map(float, re.match(spot, m.get("transform")).groups())) for m in marks]

    labels, dots = placed("role-axis-label"), placed("mark-symbol")[:27]
    ticks = np.array([(float(text), x) for text, x, _ in labels if re.fullmatch(r"[\d.]+", text)])
    scale = np.polyfit(ticks[:, 1], ticks[:, 0], 1)
    read = np.polyval(scale, [x for _, x, _ in dots])
    assert read == approx([each["AUROC"] for each in many.submissions], abs=0.003)
    heights = {text: y for text, _, y in labels}
    for name in ("constructor", "team-3"):
        assert heights[name] == approx(dots[many.names.index(name)][2], abs=3)


def test_rank_stability(comparison):
    rows = iter(comparison.table("rank-stability"))
    for metric, stability in comparison.document["stability"].items():
        chart = f"ranks-{slug(metric)}"
        assert f"{stability['kendall_tau']['median']:.2f} (" in comparison.figures[chart].caption
        for team, own in enumerate(stability["submissions"]):
            wanted = [own["rank"], own["first_place_share"], *own["rank_interval"]]
            assert list(next(rows).values()) == [metric, comparison.names[team], *wanted]
            blobs = {b["rank"]: b["share"] for b in comparison.data(chart, kind="blob", team=team)}
            assert blobs == {n: share for n, share in enumerate(own["rank_frequencies"]) if share}
            (span,) = comparison.data(chart, kind="span", team=team)
            assert [span["rank"] + 1, span["to"] + 1] == own["rank_interval"]
            (median,) = comparison.data(chart, kind="median", team=team)
            assert median["rank"] == np.argmax(np.cumsum(own["rank_frequencies"]) > 0.5 - 1e-9)


def test_pairs_and_their_matrix(comparison):
    place = {each["name"]: n for n, each in enumerate(comparison.submissions)}
    pairs, names = comparison.document["pairs"], comparison.names
    cells = {(cell["y"], cell["x"]): cell for cell in comparison.data("pairs")}
    assert len(cells) == 2 * len(pairs)
    for pair, row in zip(pairs, comparison.table("pairs"), strict=True):
        a, b, gap = place[pair["a"]], place[pair["b"]], pair["difference"]
        assert [row["a"], row["b"], row["a minus b"]] == [names[a], names[b], gap]
        assert row["value of a"] - row["value of b"] == approx(gap)
        assert [row["95% lower"], row["95% upper"]] == pair["interval"]
        assert [row["unadjusted p"], row["adjusted p"]] == [pair["p_value"], pair["p_adjusted"]]
        assert row["distinguishable"] == ("yes" if pair["distinguishable"] else "no")
        assert (cells[a, b]["gap"], cells[b, a]["gap"]) == (gap, -gap)
        for cell in cells[a, b], cells[b, a]:
            better = "row is better" if cell["gap"] > 0 else "column is better"
            assert cell["verdict"] == (
                better if pair["distinguishable"] else "cannot be told apart"
            )
    for metric in list(comparison.document["stability"])[1:]:
        for pair, row in zip(pairs, comparison.table(f"pairs-{slug(metric)}"), strict=True):
            assert row["a minus b"] == pair[metric]["difference"]
            assert [row["95% lower"], row["95% upper"]] == pair[metric]["interval"]
    assert ("and the intervals are not" in comparison.text) == (len(pairs) > 1)


def test_the_opening_says_who_leads_and_who_could_be_the_best(many):
    first, text, winner = many.submissions[0], opening_of(many), many.document["winner"]
    shown = dict(zip((each["name"] for each in many.submissions), many.names, strict=True))
    assert 1 < len(winner["contenders"]) < 27 and not winner["clear"]
    assert f"{many.names[0]} ranks first of 27 submissions" in text
    assert f"a Score of {first['Score']:.4f}" in text
    assert "the median over bootstrap samples" in text
    assert "no clear winner" in text and "_final" not in text
    assert all(shown[name] in text for name in winner["contenders"])


def test_the_leaderboard_says_which_ranks_a_submission_could_have(comparison):
    wanted = ["{} to {}".format(*own["rank_confidence"]) for own in comparison.submissions]
    assert [row["could rank"] for row in comparison.table("leaderboard")] == wanted


def write_teams(folder, labels, teams):
    for name, scores in teams.items():
        table = pd.DataFrame({"id": range(len(labels)), "label": labels, "score": scores})
        simulate.write(folder / f"teams/{name}.csv", table.to_csv(index=False))
    return "compare", "teams", "--iterations", 200


def test_no_pair_stands_against_a_clear_winner(here):
    labels, teams = models({"best": 0.875} | {f"other{n}": 0.8 for n in range(9)})
    report = write_report("r", *write_teams(here, labels, teams), "--metric", "auroc")
    own = [pair for pair in report.document["pairs"] if pair["a"] == "best"]
    assert report.document["winner"]["clear"] and all(p["distinguishable"] for p in own)
    assert all(pair["p_adjusted"] == pair["p_value"] for pair in own)
    assert "best is the clear winner" in opening_of(report)
    rows = [row for row in report.table("pairs") if row["a"] == "best"]
    assert [row["distinguishable"] for row in rows] == ["yes"] * 9
    assert [cell["verdict"] for cell in report.data("pairs", y=0)] == ["row is better"] * 9
    assert report.text.count(">worse than<td>best<") == 9
    assert "cannot be told from<td>best<" not in report.text


def test_a_reader_gets_no_verdict_and_a_margin_gets_its_table(here):
    labels, teams = models({"model": 0.9, "poor": 0.7})
    teams["reader"] = np.r_[np.arange(600) < 12, np.arange(120) < 102].astype(int)
    words = write_teams(here, labels, teams)
    report = write_report(
        "r",
        *words,
        "--reference",
        "reader",
        "--margin",
        0.1,
        "--metric=auroc",
        "--metric=f1:threshold=0.8",
    )
    opening = opening_of(report)
    assert opening.split("<p>")[1].startswith("No verdict on whether model and poor are non-inf")
    assert "no verdict on who won" in opening and opening.count("only a reader's answers") == 1
    for row in report.table("pairs"):
        assert (row["distinguishable"] == "no verdict") == ("reader" in (row["a"], row["b"]))
    assert len(report.data("pairs", verdict="no verdict")) == 4
    rows = {(row["submission"], row["metric"]): row for row in report.table("non-inferiority")}
    for own in report.document["non_inferiority"]:
        row, test = rows[own["name"], "f1:threshold=0_8"], own["f1:threshold=0_8"]
        figures = [row["difference"], row["95% lower"], row["95% upper"]]
        assert figures == [test["difference"], *test["interval"]]
        assert (row["non-inferior"] == "yes") == test["non_inferior"]
        assert rows[own["name"], "auroc"]["non-inferior"] == "no verdict"


def test_ties_are_explained_where_only_a_further_metric_has_them(here):
    labels, teams = models({"a": 0.9, "b": 0.9})
    words = *write_teams(here, labels, teams), "--metric", "auroc", "--estimate", "full-set"
    report = write_report("r", *words, "--metric", "sensitivity:specificity=0.5")
    assert sum(own["first_place_share"] for own in report.submissions) == approx(1)
    assert "add up to more than 100%" in report.text


def test_the_page_holds_the_warnings_that_its_caution_points_to(many):
    assert "own warnings." in many.text and "own warnings</h2>" in many.text
    listed = {row["submission"]: row["warning"] for row in many.table("warnings")}
    own = dict(zip(many.names, many.submissions, strict=True))
    assert len(listed) > 3 and all(text in own[name]["warnings"] for name, text in listed.items())


def test_unknown_patients_are_a_caution_on_the_page(two, many):
    for each, expected in ((two, True), (many, False)):
        cautions = " ".join(re.findall(r'class="caution">(.*)</p>', each.text))
        assert ("--patient-column" in cautions) == expected
        assert "keep it private" in cautions
    assert "constructor is better than team-15" in opening_of(two)


@pytest.mark.parametrize("name", ["one", "one_of_events"])
def test_a_single_submission_has_its_own_opening_and_no_ranks(name, request):
    report = request.getfixturevalue(name)
    document, rows = report.document, report.table("metrics")
    chance = document.get("empty_baseline", 7 / 707)
    assert f"a Score of {document['Score']:.4f}" in opening_of(report)
    assert f"scores {chance:.4f}" in opening_of(report)
    assert list(rows[0].values())[-1] == approx(chance)
    for metric, *figures in (row.values() for row in rows):
        assert figures[:3] == [document[metric], *interval_of(document, metric)]
    assert "Leaderboard" not in report.text and ">rank<" not in report.text


def test_tied_leaders_too_few_videos_and_a_shifted_axis(here):
    truth, predicted = simulate.event_pair(2)
    for name in "ab":
        simulate.write(here / f"teams/{name}.json", predicted)
    for event in predicted["videos"][1]["events"]:
        event |= {"start": event["start"] + 9000, "end": event["end"] + 9000}
    simulate.write(here / "teams/c.json", predicted)
    report = write_report(
        "r", "compare", "teams", "--labels", simulate.write(here / "t.json", truth)
    )
    assert "a and b share first place" in opening_of(report)
    assert "95% interval" not in opening_of(report) and "add up to more than 100%" in report.text
    assert "no verdict" in opening_of(report) and "at least 10" in opening_of(report)
    assert {row["distinguishable"] for row in report.table("pairs")} == {"no verdict"}
    assert "Holm-adjusted" not in report.text
    assert "Warning for c: In 1 video (&#39;2&#39;) the predicted range" in report.text
