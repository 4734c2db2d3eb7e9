"""The report under other settings than RARE25's, on simulated tables."""

import re

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import confusion_matrix, roc_auc_score

from rarescore.report.parts import slug
from support.reports import figures_of, rows_pictured, typeset, write_coloured_images, write_report
from support.simulate import write

FINDINGS = ["Atelectasis", "Cardiomegaly", "Consolidation", "Edema", "Pleural Effusion"]
CLASSES = ["Angioectasia", "Bleeding", "Erosion", "Erythema", "Foreign Body"]
CLASSES += ["Lymphangiectasia", "Normal", "Polyp", "Ulcer", "Worms"]
CASES = 400


def simulated(preset):
    """A preset's labels, and for each column of a submission the cases that should score high."""
    rng, ids = np.random.RandomState(0), [f"case{n}.png" for n in range(CASES)]
    positive = rng.rand(CASES) < 0.2
    if preset == "airogs":
        classes = np.where(rng.rand(CASES) < 0.1, "U", np.where(positive, "RG", "NRG"))
        columns = dict.fromkeys(["ungradable", "ungradable_decision"], classes == "U")
        return {"challenge_id": ids, "class": classes}, {"score": classes == "RG", **columns}
    if preset == "chexpert":
        findings = {name: rng.rand(CASES) < 0.2 for name in FINDINGS}
        return {"Study": ids, **{name: own.astype(int) for name, own in findings.items()}}, findings
    if preset == "capsule-vision-2024":
        classes = rng.choice(CLASSES, CASES)
        return {"image_path": ids, "label": classes}, {name: classes == name for name in CLASSES}
    key, label, score = {
        "luna25": ("AnnotationID", "label", "score"),
        "isic2024": ("isic_id", "target", "target"),
        "rsna-mammography": ("prediction_id", "cancer", "cancer"),
    }[preset]
    return {key: ids, label: positive.astype(int)}, {score: positive}


def write_challenge(folder, labels, high):
    """labels.csv and three submissions. Returns their tables."""
    rng, key, tables = np.random.RandomState(1), next(iter(labels)), {}
    write(folder / "labels.csv", pd.DataFrame(labels).to_csv(index=False))
    for name, skill in (("a", 2.5), ("b", 1.8), ("c", 0.8)):
        table = pd.DataFrame({key: labels[key]})
        for column, wanted in high.items():
            scores = 1 / (1 + np.exp(1 - rng.normal(size=CASES) - skill * wanted))
            table[column] = (scores > 0.6).astype(int) if "decision" in column else scores.round(4)
        write(folder / f"teams/{name}.csv", table.to_csv(index=False))
        tables[name] = table
    return tables


def area(report, figure, team, **panel):
    line = report.data(figure, team=team, kind="line", **panel)
    return np.trapezoid([row["y"] for row in line], [row["x"] for row in line])


@pytest.mark.parametrize(
    "preset",
    ["airogs", "luna25", "isic2024", "rsna-mammography", "chexpert", "capsule-vision-2024"],
)
def test_each_preset(preset, here):
    labels, high = simulated(preset)
    tables = write_challenge(here, labels, high)
    words = "--labels", "labels.csv", "--preset", preset, "--iterations", 100
    report = write_report("r", "compare", "teams", *words)
    assert "median over" not in report.text and "weighted to" not in report.text
    metrics = [name for name in report.document["stability"] if name != "mean rank"]
    for place, metric in enumerate(metrics):
        ranked = place == 0 and preset != "airogs"
        rows = report.table("leaderboard" if ranked else f"leaderboard-{slug(metric)}")
        shown = {row["submission"]: list(row.values())[2:5] for row in rows}
        for own in report.submissions:
            wanted = [own["Score"]] if metric == "Score" else figures_of(own, metric)
            assert shown[own["name"]][: len(wanted)] == wanted
        rows = report.table(f"pairs-{slug(metric)}" if place else "pairs")
        tests = [pair[metric] if place else pair for pair in report.document["pairs"]]
        assert [row["adjusted p"] for row in rows] == [test["p_adjusted"] for test in tests]

    for team, own in enumerate(report.submissions):
        table = tables[own["name"]]
        if "targets" in own:
            rows = [row for row in report.table("targets") if row["submission"] == own["name"]]
            for x, (row, (target, figures)) in enumerate(
                zip(rows, own["targets"].items(), strict=True)
            ):
                assert list(row.values())[1:] == [target, "AUROC", *figures_of(figures, "AUROC")]
                assert report.data("targets", x=x, y=team)[0]["value"] == figures["AUROC"]
                assert area(report, "roc", team, panel=x) == approx(figures["AUROC"], abs=1e-3)
                at = report.table("thresholds")[team * len(rows) + x]
                if preset == "capsule-vision-2024":  # its Score takes each case's top class
                    alarms = table[CLASSES].idxmax(axis=1) == target
                else:
                    alarms = table[target] >= at["threshold"]
                counts = confusion_matrix(high[target], alarms).ravel()[[3, 2, 1, 0]]
                recall = approx(counts[0] / (counts[0] + counts[1]))
                assert list(at.values()) == [own["name"], target, at["threshold"], *counts, recall]
                listed = report.table(f"positives-{slug(target)}")
                assert sum(case[own["name"]] for case in listed) == counts[0]
            assert "as positive." not in report.text.split("<h2>Methods")[1]
            continue
        keys = "true_positives", "false_negatives", "false_positives", "true_negatives"
        wanted = [own["name"], own["threshold"], *map(own["at_threshold"].get, keys)]
        assert list(report.table("thresholds")[team].values()) == wanted
        column = next(iter(high))
        counted = labels["class"] != "U" if preset == "airogs" else slice(None)
        auroc = roc_auc_score(high[column][counted], table[column][counted])
        assert area(report, "roc", team) == approx(auroc, abs=1e-3)
        if preset == "airogs":
            drawn = area(report, "roc-ungradable-auroc", team)
            assert drawn == approx(own["Ungradable AUROC"], abs=1e-3)
            at = report.table("thresholds-ungradable-auroc")[team]
            assert at["positives found"] == table.ungradable_decision[high["ungradable"]].sum()
            listed = report.table("positives-ungradable-auroc")
            assert sum(case[own["name"]] for case in listed) == at["positives found"] > 0
            row = list(report.table("leaderboard")[team].values())
            assert row[:3] == [own["rank"], own["name"], own["mean_rank"]]
            assert np.mean(row[3:]) == own["mean_rank"]
    if preset == "airogs":
        assert f"a mean rank of {report.submissions[0]['mean_rank']:.2f}" in report.text
        assert "without the cases of U" in report.text
        assert re.search(r"clear winner in the Score", report.text)
    paths = sorted(report.folder.glob("tables/*.tex"))
    typeset(here, "\n".join(rf"\input{{{path.as_posix()}}}" for path in paths))


def test_one_submission_with_targets_and_images(here):
    labels, high = simulated("chexpert")
    table = write_challenge(here, labels | {"centre": ["x", "y"] * (CASES // 2)}, high)["b"]
    write_coloured_images(here, labels["Study"])
    words = "--labels", "labels.csv", "--preset", "chexpert", "--iterations", 100, "--by", "centre"
    report = write_report("r", "score", "teams/b.csv", *words, "--images", "images")
    for place, name in enumerate(FINDINGS):
        auroc = report.document["targets"][name]["AUROC"]
        assert area(report, "roc", 0, panel=place) == approx(auroc, abs=1e-3)
        worst = table[name][~high[name]].sort_values(ascending=False, kind="stable").index[:12]
        assert rows_pictured(report, f"false-alarms-images-{slug(name)}") == worst.tolist()
    for row, group in zip(report.table("groups"), report.document["groups"], strict=True):
        assert list(row.values())[1:] == [group["name"], *figures_of(group, "AUROC")]


def test_the_pictures_follow_the_top_class_where_the_score_does(here):
    labels, high = simulated("capsule-vision-2024")
    table = write_challenge(here, labels, high)["a"]
    table["Ulcer"] /= 100  # it still ranks the cases, but is never the top class
    write(here / "a.csv", table.to_csv(index=False))
    write_coloured_images(here, labels["image_path"])
    words = "--labels", "labels.csv", "--preset", "capsule-vision-2024", "--iterations", 20
    report = write_report("r", "score", "a.csv", *words, "--images", "images")
    counts = {row["target"]: row for row in report.table("thresholds")}
    recalls = [counts[name]["positives found"] / high[name].sum() for name in CLASSES]
    assert np.mean(recalls) == approx(report.document["Balanced accuracy"], abs=1e-4)
    assert counts["Ulcer"]["positives found"] == 0
    assert len(report.table("misses-ulcer")) == high["Ulcer"].sum()
    is_false = (table[CLASSES].idxmax(axis=1) == "Polyp") & ~high["Polyp"]
    worst = table.Polyp[is_false].sort_values(ascending=False, kind="stable").index[:6]
    assert rows_pictured(report, "false-alarms-images-polyp") == worst.tolist()


def test_centres_without_any_value_get_their_reasons_and_no_table(here):
    labels, high = simulated("chexpert")
    write_challenge(here, labels | {"centre": np.where(high["Edema"], "x", "y")}, high)
    words = "--labels", "labels.csv", "--preset", "chexpert", "--iterations", 20
    report = write_report("r", "score", "teams/c.csv", *words)
    assert "x: There" in report.text and 'id="table-groups"' not in report.text


def test_every_target_has_all_its_errors_without_images(here):
    labels, high = simulated("chexpert")
    write_challenge(here, labels, high)
    words = "--labels", "labels.csv", "--preset", "chexpert", "--iterations", 50
    report = write_report("r", "score", "teams/c.csv", *words)
    for at in report.table("thresholds"):
        assert len(report.table(f"misses-{slug(at['target'])}")) == at["positives missed"]
        assert len(report.table(f"false-alarms-{slug(at['target'])}")) == at["false alarms"]
    most = int(max(at["false alarms"] for at in report.table("thresholds")))
    assert f"the first 200 of {most} rows" in report.text


def test_merged_cases_cohorts_and_a_group_with_a_reason(here):
    rows = np.arange(CASES)
    eye, ids = rows // 2, [f"case{n}.png" for n in rows]
    positive = (rows % 8 == 1) & (eye < 180)
    site = np.where(eye >= 180, "tiny", np.where(eye < 100, "inner", "outer"))
    labels = {"id": ids, "label": positive.astype(int), "eye": eye, "site": site}
    write_challenge(here, labels, {"score": positive})
    write_coloured_images(here, ids)
    write(
        here / "own.toml",
        'estimate = "full-set"\niterations = 100\naggregate = { by = "eye", how = "max" }\n'
        'cohort_column = "site"\nscore_cohort = "outer"\n[metrics]\n'
        '"Se (1)" = { kind = "sensitivity", specificity = 0.9 }\n'
        '"Se 2" = { kind = "sensitivity", specificity = 0.8 }\n"Se-2" = { kind = "auroc" }\n',
    )
    words = "--labels", "labels.csv", "--settings", "own.toml", "--by", "site", "--images", "images"
    report = write_report("r", "compare", "teams", *words)
    assert "count the cohort outer alone" in report.text and "tiny: There" in report.text
    assert "Se 2" in report.table("leaderboard-se-2")[0]
    assert "Se-2" in report.table("leaderboard-se-2_2")[0]
    by_name = {own["name"]: own for own in report.submissions}
    assert len(report.table("cohorts")) == 27
    for name, cohort, metric, *figures in (row.values() for row in report.table("cohorts")):
        assert figures == figures_of(by_name[name]["cohorts"][cohort], metric)
    for row in report.table("leaderboard"):
        assert row["Se (1)"] == by_name[row["submission"]]["cohorts"]["outer"]["Se (1)"]
    for row in report.table("groups"):
        (group,) = (g for g in by_name[row["submission"]]["groups"] if g["name"] == row["site"])
        assert [row["Score"], row["95% lower"], row["95% upper"]] == figures_of(group, "Se (1)")
        assert (row["Score"] is None) == (row["site"] == "tiny")
    assert sorted(row["id"] for row in report.table("positives")) == eye[positive].tolist()
    pictured = rows_pictured(report, "positives-images")
    assert len(pictured) > 5 and positive[pictured].all()


def test_a_threshold_that_finds_nothing(here):
    write(here / "flat.csv", "label,score\n" + "1,0.5\n0,0.5\n" * 20)
    words = "score", "flat.csv", "--metric", "sensitivity:specificity=0.95"
    report = write_report("r", *words)
    assert report.document["threshold"] is None
    assert report.table("operating-points")[0]["PPV"] is None
    assert "No threshold finds a positive" in report.text


def test_the_targets_and_the_methods_follow_the_cohort_of_the_score(here):
    labels, high = simulated("chexpert")
    site = np.where(np.arange(CASES) < 100, "inner", "outer")
    write_challenge(here, labels | {"site": site}, high)
    settings = 'cohort_column = "site"\nscore_cohort = "inner"\nratio = 10\niterations = 50\n'
    settings += 'estimate = "draws"\n'
    write(here / "own.toml", f'{settings}id_column = "Study"\ntargets = ["Edema", "Atelectasis"]\n')
    words = "--labels", "labels.csv", "--settings", "own.toml"
    report = write_report("r", "score", "teams/b.csv", *words)
    inner = report.document["cohorts"]["inner"]["targets"]
    for row in report.table("targets"):
        assert row["value"] == inner[row["target"]][row["metric"]]
    assert "the values per target count the cohort inner alone" in report.text
    assert f"took {(~high['Edema'][:100]).sum() // 10} positives" in report.text
