"""Each preset through `evaluate`, against the organisers' own figures or code."""

import json
import shutil
import zipfile

import numpy as np
import pytest

from support.commands import published, run, shared
from support.lesion_files import points_output, simulated_scan, write_image, write_jobs, write_rows

MAP = "cspca-detection-map", "images/cspca-detection-map"
LIKELIHOOD = "prostate-cancer-likelihood", "cspca-case-level-likelihood.json"


def evaluate(folder, truth, preset):
    (truth / "challenge.toml").write_text(f'preset = "{preset}"\n')
    outcome = run("evaluate", "--input", folder, "--ground-truth", truth, "--output", "out")
    assert (outcome.code, outcome.err) == (0, "")
    return json.loads((truth.parent / "out/metrics.json").read_text())


@pytest.mark.parametrize(
    ("name", "cpm", "false_positives"),
    [("marks.csv", 0.8241758241758242, 10_682), ("marks-rounded.csv", 0.48939574779865647, 10_190)],
)
def test_luna16_gives_the_official_scripts_figures(here, name, cpm, false_positives):
    zipfile.ZipFile(shared("data/luna16-part.zip")).extractall()
    local = run("score", name, "--labels", "labels", "--preset", "luna16", "--json").json
    (here / "input").mkdir()
    shutil.copy(name, "input/predictions.csv")
    metrics = evaluate("input", here / "labels", "luna16")
    assert metrics == published(local)
    assert local["Score"] == local["CPM"] == cpm
    assert metrics["CPM 95% CI Lower Bound"] < cpm < metrics["CPM 95% CI Upper Bound"]
    counts = {"lesions": 260, "true_positives": 244, "false_positives": false_positives}
    assert metrics["counts"] == {**counts, "missed": 16}


def test_luna16_reads_excluded_findings_and_negative_diameters(here):
    header = "seriesuid,coordX,coordY,coordZ,"
    write_rows(here / "gt/annotations.csv", header + "diameter_mm", [["1.1", 0, 0, 0, 4]])
    write_rows(
        here / "gt/annotations_excluded.csv", header + "diameter_mm", [["1.1", 50, 0, 0, -1]]
    )
    (here / "gt/seriesuids.csv").write_text("1.1\n1.10\n")
    marks = [["1.1", x, 0, 0, 0.1 * n] for n, x in enumerate([1, 1.5, 2, 54.9, 55])]
    write_rows(here / "in/predictions.csv", header + "probability", [*marks, ["1.10", 0, 0, 0, 1]])
    counts = evaluate("in", here / "gt", "luna16")["counts"]
    assert counts == {"lesions": 1, "true_positives": 1, "false_positives": 3, "missed": 0}


def scans(seed, count=40):
    random = np.random.RandomState(seed)
    return {f"{n // 2}_{n}": simulated_scan(random, (6, 24, 20)) for n in range(count)}


def official(cases):
    import picai_eval

    masks, maps = zip(*cases.values(), strict=True)
    return picai_eval.evaluate(maps, masks, subject_list=list(cases), num_parallel_calls=1)


@pytest.mark.parametrize("seed", range(4))
def test_detection_maps_score_as_in_picai_eval(here, seed):
    cases, suffix = scans(seed), [".nii.gz", ".mha", ".mhd", ".nrrd"][seed]
    for name, (mask, detection_map) in cases.items():
        write_image(here / f"both/{name}_label{suffix}", mask)
        write_image(here / f"both/{name}_detection_map{suffix}", detection_map)
    theirs, ours = official(cases), run("score", "both", "--preset", "picai", "--json").json
    assert 0.05 < theirs.AP < 0.95
    expected = {"Score": theirs.score, "AP": theirs.AP, "AUROC": theirs.auroc}
    assert {key: ours[key] for key in expected} == pytest.approx(expected, abs=1e-9, rel=0)
    outcomes = [(lesion, score > 0) for lesion, score, _ in theirs.lesion_results_flat]
    assert [ours["counts"][key] for key in ("true_positives", "false_positives", "missed")] == [
        outcomes.count(outcome) for outcome in ((1, True), (0, True), (1, False))
    ]


def test_picai_jobs_bring_their_own_case_scores(here):
    cases, outputs = scans(5, 24), {}
    likelihoods = dict(zip(cases, np.random.RandomState(0).uniform(size=24).tolist(), strict=True))
    for name, (mask, detection_map) in cases.items():
        write_image(here / f"gt/{name}.nii.gz", mask)
        outputs[f"{name}_t2w.mha"] = {MAP: detection_map, LIKELIHOOD: likelihoods[name]}
    write_jobs(here / "in", "transverse-t2-prostate-mri", outputs)
    theirs = official(cases)
    theirs.case_pred = likelihoods
    metrics = evaluate("in", here / "gt", "picai")
    exact = run("score", "in", "--labels", "gt", "--json").json["Score"]
    assert exact == pytest.approx(theirs.score, abs=1e-9, rel=0)
    assert metrics["Score"] == round(exact, 4)
    assert metrics["Score 95% CI Lower Bound"] < metrics["Score"]
    assert run("check", "in", "--preset", "picai").code == 0


def test_midog_counts_one_class_and_every_duplicate(here):
    about = {"tumor domain": "A", "roi type": "hotspot"}
    labels = {
        "1.tiff": {"annotations": [[0, 0, 0], [0.01, 0, 0], [1, 1, 0]], **about},
        "2.tiff": {"annotations": [], **about},
    }
    (here / "gt").mkdir()
    (here / "gt/ground_truth.json").write_text(json.dumps(labels))
    figure, other = "mitotic figure", "non-mitotic figure"
    first = [
        ([0.006, 0, 7], 0.01, figure),  # the first lesion takes it, though the second is nearer
        ([0, 0.0075, 0], 0.9, figure),  # on the edge, but a duplicate
        ([1, 1, 0], 0.9, other),
    ]
    socket = "mitotic-figures", "mitotic-figures.json"
    outputs = {"1.tiff": first, "2.tiff": [([0, 0, 0], 0.5, figure)]}
    outputs = {name: {socket: points_output(points)} for name, points in outputs.items()}
    write_jobs(here / "in", "histopathology-region-of-interest-cropout", outputs)
    metrics = evaluate("in", here / "gt", "midog25-detection")
    counts = {"lesions": 3, "true_positives": 1, "false_positives": 2, "missed": 2}
    assert (metrics["Score"], metrics["F1"], metrics["counts"]) == (0.3333, 0.3333, counts)
    local = run("score", "in", "--labels", "gt", "--by", "tumor domain", "--json").json
    assert [(group["name"], group["counts"]) for group in local["groups"]] == [("A", counts)]


@pytest.mark.parametrize("seed", range(3))
def test_midog_counts_as_the_function_that_its_evaluator_calls(here, seed):
    """The points are so crowded that most marks are within reach of several figures."""
    from grand_challenge_metrics.scorers import score_detection

    random, labels, outputs, theirs = np.random.RandomState(seed), {}, {}, np.zeros(3, int)
    for image in (f"{number}.tiff" for number in range(20)):
        true, marked = (
            [[*random.uniform(0, 0.03, 2).tolist(), 0] for _ in range(random.randint(12))]
            for _ in range(2)
        )
        labels[image] = {"annotations": true}
        points = points_output([(place, 0.5, "mitotic figure") for place in marked])
        outputs[image] = {("mitotic-figures", "mitotic-figures.json"): points}
        theirs += score_detection(ground_truth=true, predictions=marked, radius=0.0075)
    (here / "gt").mkdir()
    (here / "gt/ground_truth.json").write_text(json.dumps(labels))
    write_jobs(here / "in", "histopathology-region-of-interest-cropout", outputs)
    counts = evaluate("in", here / "gt", "midog25-detection")["counts"]
    ours = [counts[key] for key in ("true_positives", "missed", "false_positives")]
    assert ours == theirs.tolist() and min(ours) > 10
