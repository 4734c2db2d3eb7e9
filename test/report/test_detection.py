"""The detection sections, against the JSON result and against scikit-learn on the input files."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import metrics

from support.commands import run
from support.reports import rows_pictured, write_coloured_images, write_report
from support.simulate import write


@pytest.fixture(scope="module")
def labels(cases):
    table = pd.read_csv(cases / "labels.csv")
    return table.assign(positive=table.label == "neo")


def scores_of(cases, name):
    return pd.read_csv(cases / f"teams/{name}.csv", dtype=str).score.map(float).to_numpy()


@pytest.fixture(scope="module")
def teams(many, cases):
    """Each submission's place, JSON and scores."""
    return [(n, own, scores_of(cases, own["name"])) for n, own in enumerate(many.submissions)]


def weights_of(positive):
    return np.where(positive, 1 / positive.sum(), 100 / (~positive).sum()) / 101


def xy(rows):
    return np.array([[row["x"], row["y"]] for row in rows]).T


def test_these_are_all_the_figures_and_tables(many, one):
    def files(report, pattern):
        return " ".join(sorted(path.stem for path in report.folder.glob(pattern)))

    assert files(many, "tables/*.csv") == (
        "calibration groups leaderboard leaderboard-auprc leaderboard-auroc names operating-points "
        "pairs pairs-auprc pairs-auroc positives rank-stability thresholds warnings"
    )
    assert files(many, "figures/*.svg") == (
        "false-alarms groups-auroc groups-false-positive-rate groups-recall groups-score "
        "leaderboard leaderboard-auprc leaderboard-auroc net-benefit pairs positives "
        "positives-images ppv-against-prevalence precision-recall ranks-auprc ranks-auroc "
        "ranks-ppv-90recall reliability roc"
    )
    assert files(one, "figures/*-images.svg") == "false-alarms-images misses-images"


def test_thresholds_stand_beside_their_own_counts_and_rates(many, teams, labels):
    counts, rates = many.table("thresholds"), many.table("operating-points")
    tested = {row[side]: row[f"value of {side}"] for row in many.table("pairs") for side in "ab"}
    for team, own, scores in teams:
        name, predicted = many.names[team], scores >= own["threshold"]
        tn, fp, fn, tp = metrics.confusion_matrix(labels.positive, predicted).ravel()
        assert list(counts[team].values()) == [name, own["threshold"], tp, fn, fp, tn]
        weights = weights_of(labels.positive)
        ppv = metrics.precision_score(labels.positive, predicted, sample_weight=weights)
        burden = 1000 / 101 * tp / 110, 1000 / 1.01 * fp / 700
        assert list(rates[team].values()) == approx([name, tp / 110, fp / 700, ppv, *burden])
        assert many.data("false-alarms", team=team)[0]["alarms"] == approx(burden[1])
        assert tested[name] == approx(ppv)
        for figure, point in (
            ("roc", (fp / 700, tp / 110)),
            ("precision-recall", (tp / 110, ppv)),
            ("ppv-against-prevalence", (1 / 101, ppv)),
        ):
            assert xy(many.data(figure, team=team, kind="point")).ravel() == approx(point)
        share, drawn = xy(many.data("ppv-against-prevalence", team=team, kind="line"))
        assert drawn == approx(share * tp / 110 / (share * tp / 110 + (1 - share) * fp / 700))


def test_curves(many, teams, labels):
    for team, own, scores in teams[:: len(teams) // 4]:
        x, y = xy(many.data("roc", team=team, kind="line"))
        assert np.trapezoid(y, x) == approx(own["AUROC Full Dataset"], abs=5e-4)
        weights = weights_of(labels.positive)
        ppv, recall, _ = metrics.precision_recall_curve(
            labels.positive, scores, sample_weight=weights
        )
        drawn = xy(many.data("precision-recall", team=team, kind="line")).T
        assert len(drawn) > 50
        assert np.abs(drawn[:, None] - np.c_[recall, ppv]).sum(axis=2).min(axis=1).max() < 1e-9


def test_groups(many, teams):
    rows = iter(many.table("groups"))
    for team, own, _ in teams:
        for x, group in enumerate(own["groups"]):
            keys = ["name", "positives", "negatives", "Score"]
            keys += [f"PPV@90RECALL 95% CI {side} Bound" for side in ("Lower", "Upper")]
            rates = [group["at_threshold"][key] for key in ("recall", "false_positive_rate")]
            values = [*map(group.get, keys), *rates, group["AUROC"], group["AUPRC"]]
            assert list(next(rows).values()) == [many.names[team], *values]
            for figure, key in (
                ("score", 3),
                ("recall", 6),
                ("false-positive-rate", 7),
                ("auroc", 8),
            ):
                assert many.data(f"groups-{figure}", x=x, y=team)[0]["value"] == values[key]
    assert next(rows, None) is None


def test_calibration(many, teams, labels):
    positive, weights = labels.positive.to_numpy(), weights_of(labels.positive)
    rows = {row["submission"]: list(row.values())[1:] for row in many.table("calibration")}

    def benefit(scores, threshold):
        gain = np.where(positive, 1, -threshold / (1 - threshold))
        return 1000 * (weights * gain)[scores >= threshold].sum()

    for team, _, scores in teams:
        if many.names[team] == "logs":
            assert "logs" not in rows and "are not probabilities: logs." in many.text
            assert many.data("reliability", team=team) == many.data("net-benefit", team=team) == []
            continue
        losses = (metrics.brier_score_loss, metrics.log_loss)
        wanted = [loss(positive, scores, sample_weight=weights) for loss in losses]
        wanted += [benefit(scores, 1 / 101), benefit(scores, 5 / 101)]
        assert rows[many.names[team]] == approx(wanted, abs=1e-8)
        x, y = xy(many.data("net-benefit", team=team, kind="line"))
        assert y == approx([benefit(scores, threshold) for threshold in x])
        bins = np.digitize(scores, [0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7])
        means = [
            [np.average(values[bins == n], weights=weights[bins == n]) for n in np.unique(bins)]
            for values in (scores, positive)
        ]
        assert xy(many.data("reliability", team=team, kind="point")) == approx(np.array(means))


def test_who_found_which_positive(many, teams, labels):
    rows = many.table("positives")
    cases = labels.reset_index().set_index("filename")["index"][[row["id"] for row in rows]]
    assert sorted(cases) == labels.index[labels.positive].tolist()
    found = np.array([scores[cases] >= own["threshold"] for _, own, scores in teams])
    above = [(scores[~labels.positive] >= scores[cases, None]).mean(axis=1) for *_, scores in teams]
    assert [row["found by"] for row in rows] == sorted(found.sum(axis=0))
    assert [row["mean share of negatives at or above"] for row in rows] == approx(
        np.mean(above, axis=0)
    )
    for team, name in enumerate(many.names):
        assert [row[name] for row in rows] == found[team].tolist()
        runs = many.data("positives", team=team)
        drawn = [n for run in runs for n in range(int(run["x"]), int(run["to"]))]
        assert drawn == np.flatnonzero(found[team, : drawn[-1] + 1]).tolist()
        assert found[team, drawn[-1] + 1 :].all()

    pictured = [cases.tolist().index(row) for row in rows_pictured(many, "positives-images")]
    assert pictured == list(range(12))
    for n, place in enumerate(pictured):
        squares = many.data("positives-images", kind="square", picture=n)
        assert [square["found"] for square in squares] == found[:, place].tolist()
        picture = many.figures["positives-images"].pictures[n]
        assert picture.title == f"#{place + 1}: found by {found[:, place].sum()}"
        assert picture.case == rows[place]["id"]


def test_a_picture_has_its_id_and_can_be_enlarged(many, browse):
    page, hardest = browse(many.folder / "index.html"), many.table("positives")[0]
    picture = page.locator(".pictures .picture").first
    assert hardest["id"] in picture.inner_text()
    small = picture.locator("img").bounding_box()["width"]
    picture.locator("img").click()
    assert page.locator("dialog img").bounding_box()["width"] > 3 * small
    assert hardest["id"] in page.inner_text("dialog") and "Found by" in page.inner_text("dialog")
    page.locator("dialog img").click()
    assert not page.locator("dialog").is_visible()


def test_the_three_ppvs_are_explained_once(many, one):
    for report in (many, one):
        own, weighted = report.submissions[0], report.table("operating-points")[0]["PPV"]
        values = f"{own['Score']:.4f}, {weighted:.4f} and {own['PPV@90RECALL Full Dataset']:.4f}."
        assert report.text.count("has three values") == 1 and values in report.text
        assert "(2) is read at a real threshold" in report.text
        assert ("paired tests" in report.text) == (report is many)


def test_one_submissions_threshold_misses_and_false_alarms(one, cases, labels):
    table = labels.assign(score=scores_of(cases, "team-0_final"))
    above = table.score >= one.document["threshold"]
    misses = table[table.positive & ~above].sort_values("score")
    alarms = table[~table.positive & above].sort_values("score", ascending=False)
    assert (
        f"At a threshold of {one.document['threshold']}, it finds 99 of 110 positives (90.0%) "
        f"and misses 11. It raises {len(alarms)} false alarms among 700 negatives "
        f"({len(alarms) / 700:.1%})."
    ) in one.text
    for name, wanted in (("misses", misses), ("false-alarms", alarms)):
        listed = [[row["id"], row["score"]] for row in one.table(name)]
        assert listed == wanted[["filename", "score"]].to_numpy().tolist()
        assert rows_pictured(one, f"{name}-images") == wanted.index[:12].tolist()


def test_a_printed_threshold_gives_the_printed_counts(cases, labels, here):
    scores = 1 - (1 - scores_of(cases, "team-0_final")) * 1e-9
    table = pd.DataFrame({"label": labels.positive.astype(int), "score": scores})
    report = write_report("r", "score", write(here / "near-one.csv", table.to_csv(index=False)))
    printed = re.search(r"At a threshold of (\S+),", report.text)[1]
    (row,) = report.table("thresholds")
    assert (scores >= float(printed)).sum() == row["positives found"] + row["false alarms"]
    assert f"<td>{printed}<" in report.text.split('id="table-thresholds"')[1]
    assert printed in (report.folder / "tables/thresholds.tex").read_text()


def test_a_missing_or_broken_image_leaves_a_gap(one, cases, here):
    images = shutil.copytree(cases / "images", here / "images")
    missing, broken = (images / row["id"] for row in one.table("misses")[:2])
    missing.unlink()
    broken.write_bytes(b"no image")
    words = "score", cases / "teams/team-0_final.csv", "--labels", cases / "labels.csv"
    report = write_report("r", *words, "--images", images, "--preset", "rare25")
    assert report.document == one.document
    assert rows_pictured(report, "misses-images") == rows_pictured(one, "misses-images")[2:]
    assert report.text.count(">no image<") == 2
    assert "in place of 2 images" in report.notes and missing.name in report.notes


def test_the_only_picture_may_be_missing(here):
    rows = [f"{n}.png,{int(n < 10)},{0.9 if 0 < n < 10 else 0.1}" for n in range(30)]
    write_coloured_images(here, [f"{n}.png" for n in range(30)])
    (here / "images/0.png").unlink()
    words = "score", write(here / "a.csv", "\n".join(["id,label,score", *rows]))
    report = write_report("r", *words, "--images", "images")
    assert report.text.count(">no image<") == 1 and "in place of 1 image" in report.notes
    write(here / "other/x.png", "of another set")
    run(*words, "--report", "s", "--images", "other").refused(2, "--images", "0.png")


def test_stacks_give_the_same_pictures_as_images(one, cases, here):
    words = "pack", cases / "labels.csv", "--images", cases / "images", "--frames", 100
    assert run(*words, "--out", "packed").code == 0
    words = "score", cases / "teams/team-0_final.csv", "--labels", "packed/ground-truth"
    report = write_report("r", *words, "--images", "packed/stacks")
    for figure in ("misses-images", "false-alarms-images"):
        assert rows_pictured(report, figure) == rows_pictured(one, figure)
    run(*words, "--report", "again", "--images", "packed/ground-truth").refused(2, "--images")
    assert not (here / "again").exists()


def test_degenerate_scores_and_flags_that_cannot_apply(here, videos):
    words = "score", write(here / "flat.csv", "label,score\n1,0\n0,0\n0,0\n")
    text = write_report("r", *words).text
    assert "infinite" in text and "There is no missed positive" in text
    run(*words, "--report", "r").refused(2, "not an empty folder")
    run(*words, "--images", ".").refused(2, "--images", "--report")
    run(*words, "--figure-width", 88).refused(2, "--figure-width", "--report")
    run(*words, "--report", "s", "--images", "absent").refused(2, "absent")
    run(*words, "--report", "s", "--images", ".").refused(2, "no ids")
    run(*words, "--timeline", "a.png").refused(2, "--report")
    for width in ("nan", "3", "wide"):
        assert "70 to 500" in run(*words, "--report", "s", "--figure-width", width).err
    words = "score", videos / "teams/a.json", "--labels", videos / "truth.json"
    run(*words, "--report", "s", "--images", ".").refused(2, "shows no images")
    assert not (here / "s").exists()
