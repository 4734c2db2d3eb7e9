"""A lesion challenge through the organiser's commands, and its ranking and report."""

import csv
import json
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import SimpleITK
from jsonschema import Draft7Validator
from PIL import Image

from rarescore.challenge.opening import open_pair
from rarescore.messages import Messages
from rarescore.organiser import site
from rarescore.tasks.lesions.inputs.images import geometry_of
from rarescore.tasks.lesions.matching import match_submission
from rarescore.tasks.lesions.model import CaseRecord, Lesion, LesionTruth
from rarescore.tasks.lesions.organiser.audit import simulated
from rarescore.tasks.lesions.report.mistakes import Outcome
from rarescore.tasks.lesions.report.pictures import Scene, draw_scene
from support import mock_platform
from support.commands import ROOT, assert_holds, flat, run
from support.lesion_files import (
    boxes_output,
    points_output,
    simulated_box_marks,
    simulated_boxes,
    simulated_scan,
    write_image,
    write_jobs,
    write_rows,
)

MARKS = "id,x1,y1,x2,y2,score"
PACK_ONE_PLACE = "pack", "--allow=grid"
"""Where all lesions lie in one place, a grid finds them."""
LESIONS = simulated_boxes()
GOOD, POOR = simulated_box_marks(LESIONS, 0.95, 1), simulated_box_marks(LESIONS, 0.4, 2)


@pytest.fixture
def boxes(here):
    write_rows(here / "lesions.csv", "id,x1,y1,x2,y2,patient_id,centre", LESIONS)
    write_rows(here / "good.csv", MARKS, GOOD)
    write_rows(here / "poor.csv", MARKS, POOR)
    (here / "images").mkdir()
    for number in range(60):
        Image.new("RGB", (120, 90), (number, 60, 60)).save(here / f"images/img{number}.png")


@pytest.fixture
def scans(here):
    random = np.random.RandomState(0)
    for number in range(16):
        mask, detection_map = simulated_scan(random, (4, 16, 20))
        write_image(here / f"masks/{number}.nii.gz", np.minimum(mask, 1))
        write_image(here / f"maps/{number}.mha", detection_map)
    write_rows(here / "masks/cases.csv", "id,patient_id", [[n, f"p{n // 2}"] for n in range(16)])


def done(*words):
    outcome = run(*words)
    assert outcome.code == 0, outcome
    return outcome.out


def figures(marks, labels):
    result = run("score", marks, "--labels", labels, "--json").json
    return {key: round(result[key], 4) for key in ("CPM", "AP", "F1")} | result["counts"]


def rows_of(path):
    with Path(path).open(newline="") as stream:
        return list(csv.DictReader(stream))


def evaluate(folder, truth):
    return run("evaluate", "--input", folder, "--ground-truth", truth, "--output", "out")


def test_a_packed_challenge_takes_public_ids_alone(boxes, here):
    done("pack", "lesions.csv", "--images", "images", "--phase", "file", "--out", "phase")
    public = {row["id"]: row["public_id"] for row in rows_of("phase/ground-truth/ids.csv")}
    assert Image.open(f"phase/images/{public['img7.png']}.png").getpixel((0, 0)) == (7, 60, 60)
    assert "img" not in Path("phase/cases.json").read_text()
    write_rows(here / "in/predictions.csv", MARKS, [[public[row[0]], *row[1:]] for row in GOOD])
    assert "Accepted" in done("check", "in/predictions.csv", "--cases", "phase/cases.json")
    assert evaluate("in", "phase/ground-truth.tar.gz").code == 0
    metrics = json.loads(Path("out/metrics.json").read_text())
    assert metrics["Score"] == figures("good.csv", "lesions.csv")["CPM"]
    columns = json.loads(Path("phase/leaderboard.json").read_text())["extra_results_columns"]
    assert {"AP", "F1"} <= {column["path"] for column in columns} <= flat(metrics).keys()

    assert figures("good.csv", "phase/ground-truth") == figures("good.csv", "lesions.csv")
    write_rows(here / "in/predictions.csv", MARKS, GOOD)
    assert "img" not in evaluate("in", "phase/ground-truth").refused(1, "not in the test set")


def test_images_stay_hidden_unless_a_file_phase_is_asked_for(boxes):
    done("pack", "lesions.csv", "--images", "images", "--out", "phase")
    assert len(list(Path("phase/stacks").iterdir())) == 60 and not Path("phase/images").exists()


def test_split_keeps_every_lesion_and_divides_no_patient(boxes):
    done("split", "lesions.csv", "--phase", "a=0.5", "--phase", "b=0.5", "--out", "parts")
    first, second = rows_of("parts/a.csv"), rows_of("parts/b.csv")
    assert not {row["patient_id"] for row in first} & {row["patient_id"] for row in second}
    written = [[cell.removesuffix(".0") for cell in row.values()] for row in first + second]
    assert sorted(written) == sorted([str(cell) for cell in row] for row in LESIONS)
    assert run("audit", "parts/a.csv", "--against", "parts/b.csv").code == 0
    assert "shares 15 patients" in run("audit", "parts/a.csv", "--against", "lesions.csv").out


def test_masks_are_split_and_packed_without_their_images(scans):
    whole = figures("maps", "masks")
    done("pack", "masks", "--out", "phase")
    assert figures("maps", "phase/ground-truth.tar.gz") == whole
    done("split", "masks", "--phase", "a=0.5", "--phase", "b=0.5", "--out", "parts")
    cases = [json.loads(Path(f"parts/{name}.json").read_text())["cases"] for name in "ab"]
    assert sum(len(case.get("lesions", ())) for part in cases for case in part) == whole["lesions"]


def test_an_amended_challenge_scores_as_the_corrected_sheet(boxes, here):
    done("pack", "lesions.csv", "--out", "phase")
    Path("out.txt").write_text("p0\nimg5.png\n")
    new = [["img8.png", "", "", "", ""], ["img9.png", 1, 1, 30, 30]]
    write_rows(here / "new.csv", "id,x1,y1,x2,y2", new)
    done("amend", "phase", "--exclude", "out.txt", "--relabel", "new.csv", "--out", "amended")
    gone = {"img0.png", "img1.png", "img5.png"}
    kept = [row[:5] for row in LESIONS if row[0] not in {*gone, "img8.png", "img9.png"}]
    write_rows(here / "corrected.csv", "id,x1,y1,x2,y2", kept + new)
    write_rows(here / "rest.csv", MARKS, [row for row in GOOD if row[0] not in gone])
    amended = figures("good.csv", "amended/ground-truth")
    assert amended == figures("rest.csv", "corrected.csv") != figures("good.csv", "lesions.csv")
    run("amend", "amended", "--relabel", "new.csv", "--out", "again").refused(3, "already in it")


def test_audit_says_what_a_grid_and_ties_earn(here):
    """Five marks on a line hit all five lesions of a case, wherever in their cells those lie."""
    rows = [[case, 10 * n + case % 2, 5, 30] for case in range(12) for n in range(5)]
    write_rows(here / "wide.csv", "id,x,y,diameter", rows)
    Path("rules.toml").write_text(
        'most_marks = 5\n[metrics]\nC = { kind = "froc", rule = "interpolated" }'
    )
    audit = json.loads(run("audit", "wide.csv", "--settings", "rules.toml", "--json").out)
    scores = {name: each["Score"] for name, each in audit["baselines"].items()}
    assert scores == {"empty": 0, "grid": 1, "tied": 1}
    assert {"grid", "ties", "no-negatives"} <= {each["kind"] for each in audit["findings"]}


def test_a_grid_is_not_blamed_for_luck_on_the_cases(here):
    rows = [
        [case, *([7 * case, 500 - 9 * case, 0.001] if case % 2 else [""] * 3)] for case in range(8)
    ]
    write_rows(here / "tiny.csv", "id,x,y,diameter", rows)
    metrics = '"Lesion AP" = { kind = "lesion_ap" }\nA = { kind = "auroc" }'
    Path("rules.toml").write_text(f'score = {{ "Lesion AP" = 0.5, A = 0.5 }}\n[metrics]\n{metrics}')
    lucky = 0
    for seed in range(3):
        audit = run("audit", "tiny.csv", "--settings", "rules.toml", "--seed", seed, "--json").json
        lucky += audit["baselines"]["grid"]["A"] > 0.6
        assert "grid" not in {each["kind"] for each in audit["findings"]}
    assert lucky


def test_a_grid_earns_little_on_small_lesions(scans, boxes):
    for labels in ("lesions.csv", "masks"):
        audit = run("audit", labels, "--json").json
        assert 0 < audit["baselines"]["tied"]["F1"] < 0.3
    assert 0.05 < run("audit", "lesions.csv", "--json").json["resolution"]["gaps"]["CPM"] < 0.5


WRITES_BOXES = """
import json, os
corners = [[5, 5, 0], [{}, 5, 0], [{}, 60, 0], [5, 60, 0]]
boxes = {{"boxes": [{{"corners": corners, "probability": 0.5}}]}}
boxes |= {{"type": "Multiple 2D bounding boxes", "version": {{"major": 1, "minor": 0}}}}
json.dump(boxes, open(os.environ["RARESCORE_OUTPUT"] + "/marks.json", "w"))
"""
COPIES_ITS_INPUT = """
import glob, os, shutil
out = os.environ["RARESCORE_OUTPUT"]
(scan,) = glob.glob(os.environ["RARESCORE_INPUT"] + "/images/*/*")
os.makedirs(out + "/images/cspca-detection-map")
shutil.copy(scan, out + "/images/cspca-detection-map")
open(out + "/cspca-case-level-likelihood.json", "w").write("0.5")
"""


def rehearse(script, out):
    return run(
        "rehearse", "--stacks", "phase/stacks", "--out", out, "--", sys.executable, "-Sc", script
    )


def test_an_algorithm_that_writes_boxes_is_rehearsed_and_scored(boxes, here):
    write_rows(
        here / "few.csv", "id,x1,y1,x2,y2", [["img1", 5, 5, 40, 60], ["img2", "", "", "", ""]]
    )
    done(*PACK_ONE_PLACE, "few.csv", "--images", "images", "--phase", "algorithm", "--out", "phase")
    assert rehearse(WRITES_BOXES.format(40, 40), "jobs").code == 0
    assert evaluate("jobs", "phase/ground-truth").code == 0
    assert json.loads(Path("out/metrics.json").read_text())["F1"] == 0.6667
    assert "no area" in rehearse(WRITES_BOXES.format(5, 5), "flat").err
    unversioned = WRITES_BOXES.format(40, 40).replace("version", "edition")
    assert "the platform refuses these boxes" in rehearse(unversioned, "other").err

    assert run("audit", "phase", "--stacks", "phase/stacks").code == 0
    next(Path("phase/stacks").iterdir()).unlink()
    assert "lacks 1 stack" in run("audit", "phase", "--stacks", "phase/stacks").out


def test_a_job_gets_every_scan_of_its_own_case(scans, here):
    """The T2 scans are blank, so the marks can only come from the ADC scans."""
    for number in range(16):
        write_image(
            here / f"scans/{number}/{number}_t2w.mha", np.full((4, 16, 20), number + 1, np.int16)
        )
        shutil.copy(f"maps/{number}.mha", f"scans/{number}/{number}_adc.mha")
    pack = "pack", "masks", "--preset", "picai", "--images", "scans", "--out"
    assert "none for transverse-hbv" in done(*pack, "phase")
    assert run("audit", "phase", "--stacks", "phase/stacks").code == 0
    copies_adc = COPIES_ITS_INPUT.replace("images/*/*", "images/transverse-adc-prostate-mri/*")
    assert rehearse(copies_adc, "jobs").code == 0
    (job, *_) = json.loads(Path("jobs/predictions.json").read_text())
    assert [each["socket"]["slug"].split("-")[1] for each in job["inputs"]] == ["t2", "adc"]
    assert evaluate("jobs", "phase/ground-truth").code == 0
    local = run("score", "maps", "--labels", "masks", "--preset", "picai", "--json").json
    metrics = json.loads(Path("out/metrics.json").read_text())
    assert metrics["counts"] == local["counts"] and local["counts"]["true_positives"] > 3

    done("pack", "phase", "--images", "phase/stacks", "--out", "again")
    assert len(list(Path("again/stacks").glob("*/transverse-adc-prostate-mri.mha"))) == 16
    next(Path("again/stacks").glob("*/*.mha")).unlink()
    assert "no image for 'transverse-adc" in run("audit", "again", "--stacks", "again/stacks").out
    Path("scans/7/7_adc.mha").unlink()
    run(*pack, "other").refused(3, "'7_adc'", "no such image")


@pytest.mark.parametrize(
    ("document", "fits"),
    [
        (boxes_output([[1, 1, 5, 5, 0.5]]), True),
        (boxes_output([]), True),
        ({"boxes": [{"corners": [[1, 1], [5, 1], [5, 5], [1, 5]], "probability": -3}]}, True),
        ({"boxes": [{"corners": [[1, 1], [5, 1], [5, 5], [1, 5]]}]}, False),
        ({"boxes": [{"corners": [[1, 1], [5, 5]], "probability": 1}]}, False),
        (points_output([([1, 1, 0], 0.5, "a")]), False),
    ],
)
def test_the_output_schema_takes_what_is_scored(here, document, fits):
    Path("lesions.csv").write_text("id,x1,y1,x2,y2\na,1,1,5,5\n")
    done(*PACK_ONE_PLACE, "lesions.csv", "--phase", "algorithm", "--out", "phase")
    schema = json.loads(Path("phase/output-schema.json").read_text())
    Draft7Validator.check_schema(schema)
    Path("in").mkdir()
    write_jobs(here / "in", "image", {"a": {("marks", "marks.json"): document}})
    assert Draft7Validator(schema).is_valid(document) == fits
    assert (evaluate("in", "phase/ground-truth").code == 0) == fits


def test_labels_that_name_only_some_patients_are_neither_split_nor_compared(boxes, here):
    gaps = [[*row[:5], "" if row[5] == "p3" else row[5]] for row in LESIONS]
    write_rows(here / "gaps.csv", "id,x1,y1,x2,y2,patient_id", gaps)
    write_rows(here / "none.csv", "id,x1,y1,x2,y2", [row[:5] for row in LESIONS])
    halves = "--phase", "a=0.5", "--phase", "b=0.5", "--out", "parts"
    run("split", "gaps.csv", *halves).refused(3, "names no patient")
    for other in ("gaps.csv", "none.csv"):
        run("audit", "lesions.csv", "--against", other).refused(3, other, "has a patient")
        run("audit", other, "--against", "lesions.csv").refused(3, other, "has a patient")
    assert "shares 60 cases" in run("audit", "none.csv", "--against", "none.csv").out

    Path("out.csv").write_text("id,patient_id,reason\nimg0.png,p0,blurred\n,p5,withdrawn\n")
    done("amend", "gaps.csv", "--exclude", "out.csv", "--out", "amended")
    record = json.loads(Path("amended/ground-truth/amendments.json").read_text())
    assert record["amendments"][0]["excluded"] == ["img0.png", "img10.png", "img11.png"]


def test_a_packed_settings_file_serves_other_labels(boxes):
    done("pack", "lesions.csv", "--metric", "lesion_ap", "--out", "phase")
    flags = "--labels", "lesions.csv", "--settings", "phase/ground-truth/challenge.toml", "--json"
    assert (
        run("score", "good.csv", *flags).json["Score"] == figures("good.csv", "lesions.csv")["AP"]
    )


def test_an_algorithm_that_writes_maps_is_rehearsed_collected_and_scored(scans, monkeypatch):
    done(
        "pack", "masks", "--preset", "picai", "--images", "maps", "--allow=copies", "--out", "phase"
    )
    assert rehearse(COPIES_ITS_INPUT, "jobs").code == 0
    assert evaluate("jobs", "phase/ground-truth").code == 0
    metrics = json.loads(Path("out/metrics.json").read_text())
    local = run("score", "maps", "--labels", "masks", "--preset", "picai", "--json").json
    assert (metrics["AP"], metrics["AUROC"]) == (pytest.approx(local["AP"], abs=1e-4), 0.5)

    monkeypatch.setenv(site.TOKEN, mock_platform.TOKEN)
    with mock_platform.serving() as platform:
        platform.publish(Path("jobs"), Path("team.json"))
        run("score", "team.json", "--labels", "phase/ground-truth").refused(1, "collect")
        done("collect", "team.json", "--out", "teams", "--site", platform.site.url)
    assert run("score", "teams/team", "--labels", "phase/ground-truth", "--json").json == metrics


@pytest.mark.usefixtures("svg_only")
def test_the_report_ranks_and_lists_what_was_missed(boxes):
    flags = "--labels", "lesions.csv", "--report", "report", "--images", "images", "--json"
    ranking = run("compare", "poor.csv", "good.csv", *flags).json
    good, poor = ranking["submissions"]
    assert (good["name"], ranking["pairs"][0]["distinguishable"]) == ("good", True)
    missed = rows_of("report/tables/missed-lesions.csv")
    assert sum("poor" in row["missed by"] for row in missed) == poor["counts"]["missed"]
    corners = {tuple(map(str, row[:5])) for row in LESIONS}
    assert all(
        tuple(c.removesuffix(".0") for c in list(row.values())[:5]) in corners for row in missed
    )
    worst = rows_of("report/tables/false-positives.csv")[0]
    assert float(worst["score"]) == max(row[5] for row in GOOD if row[3] - row[1] == 9)
    curve = [float(row["sensitivity"]) for row in rows_of("report/tables/froc.csv")]
    assert np.mean(curve[:7]) == pytest.approx(good["Score"])
    files = {path.stem for path in Path("report/figures").glob("*.png")}
    assert {"froc", "missed-lesions", "false-positives"} <= files


def test_a_picture_labelled_in_millimetres_keeps_its_spacing(here):
    Path("gt").mkdir()
    Image.new("RGB", (100, 100)).save("gt/1.tiff", dpi=(25_400, 25_400))
    Path("gt/truth.json").write_text(json.dumps({"1.tiff": {"annotations": [[0.02, 0.08, 0]]}}))
    done("pack", "gt", "--preset", "midog25-detection", "--images", "gt", "--out", "phase")
    (image,) = Path("phase/stacks").iterdir()
    assert geometry_of(image).spacing[:2] == pytest.approx((0.001, 0.001))

    marks = write_rows(here / "marks.csv", "id,x,y", [["1.tiff", "", ""]])
    challenge, nothing = open_pair(marks, "phase/ground-truth", {}, Messages())
    matches = match_submission(challenge.truth, nothing, challenge.settings)
    outcome = Outcome(matches, challenge.settings)
    rows, columns, _ = np.nonzero(draw_scene(Scene(0, 0), outcome, image, challenge.settings))
    assert (columns.mean() / 512, rows.mean() / 512) == pytest.approx((0.2, 0.8), abs=0.01)


@pytest.mark.parametrize("shape", ["boxes", "maps"])
@pytest.mark.parametrize("version", [1, 2])
def test_stored_ground_truths_score_as_when_they_were_packed(shape, version):
    zipfile.ZipFile(ROOT / f"test/stored/lesions-{version}.zip").extractall()
    assert evaluate(f"{shape}/input", f"{shape}/ground-truth.tar.gz").code == 0
    now, then = (json.loads(Path(f, "metrics.json").read_text()) for f in ("out", shape))
    del then["signature"], then["warnings"]
    assert_holds(now, {key: value for key, value in flat(then).items() if "Bound" not in key})


def test_an_image_labelled_in_pixels_gets_a_spacing_of_one():
    image = SimpleITK.Image(40, 30, SimpleITK.sitkUInt8)
    image.SetSpacing((0.5, 0.5))
    image.SetOrigin((7, 7))
    Path("scans").mkdir()
    SimpleITK.WriteImage(image, "scans/a.mha")
    Path("lesions.csv").write_text("id,x1,y1,x2,y2\na,5,5,20,20\n")
    done(
        *PACK_ONE_PLACE,
        "lesions.csv",
        "--images",
        "scans",
        "--phase",
        "algorithm",
        "--out",
        "phase",
    )
    packed = SimpleITK.ReadImage(str(next(Path("phase/stacks").iterdir())))
    assert (packed.GetSpacing(), packed.GetOrigin()) == ((1, 1), (0, 0))


def test_the_log_of_changes_shows_a_new_diameter():
    Path("lesions.csv").write_text("id,x,y,diameter\na,5,6,2\n")
    Path("new.csv").write_text("id,x,y,diameter\na,5,6,9\n")
    done(*PACK_ONE_PLACE, "lesions.csv", "--out", "old")
    done("amend", "old/ground-truth", "--relabel", "new.csv", "--out", "new")
    written = "".join(path.read_text() for path in Path("new").rglob("*.json"))
    assert "(diameter 2)" in written and "(diameter 9)" in written


@pytest.mark.usefixtures("svg_only")
def test_a_froc_band_is_the_leaderboards_interval(here):
    lesions = simulated_boxes()
    write_rows(here / "lesions.csv", "id,x1,y1,x2,y2,patient_id,centre", lesions)
    write_rows(here / "marks.csv", "id,x1,y1,x2,y2,score", simulated_box_marks(lesions, 0.7, 1))
    flags = "--labels", "lesions.csv", "--metric", "froc:false_positives=0.125", "--json"
    result = run("score", "marks.csv", *flags, "--report", "report").json
    (row,) = pd.read_csv("report/tables/froc.csv").itertuples()
    bounds = [value for key, value in result.items() if key.endswith(" Bound")]
    assert [row.lower, row.upper] == pytest.approx(bounds, abs=1e-4) and row.lower < row.upper


def test_a_simulated_detector_can_give_decisions_alone():
    cases = [CaseRecord(id=str(number), lesions=(Lesion(place=(1, 2)),)) for number in range(30)]
    matches = simulated(LesionTruth.of("labels", "points", 2, cases), seed=0, decides=True)
    assert set(matches.marks.score) == {0, 1}


def test_split_keeps_a_column_that_is_also_called_id(here):
    rows = [[f"old{n}", f"scan{n}", 5, 5, 4] for n in range(8)]
    write_rows(here / "lesions.csv", "id,scan,x,y,diameter", rows)
    halves = "--phase", "a=0.5", "--phase", "b=0.5", "--out", "parts"
    done("split", "lesions.csv", "--id-column", "scan", *halves)
    written = rows_of("parts/a.csv") + rows_of("parts/b.csv")
    assert sorted([row["original_id"], row["id"]] for row in written) == [row[:2] for row in rows]


def test_a_radiograph_of_16_bits_keeps_its_values(here):
    pixels = np.arange(1200, dtype=np.uint16).reshape(30, 40) * 50
    write_image(here / "images/a.png", pixels)
    Path("lesions.csv").write_text("id,x1,y1,x2,y2\na,5,5,20,20\n")
    done(*PACK_ONE_PLACE, "lesions.csv", "--images", "images", "--phase", "file", "--out", "phase")
    (packed,) = Path("phase/images").iterdir()
    assert np.array_equal(SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(str(packed))), pixels)


@pytest.mark.parametrize(
    ("box", "words"),
    [("5,5,20,20", None), ("150,5,190,20", "outside the image"), ("0.1,0.1,1.6,1.7", "first two")],
)
def test_pack_warns_of_lesions_that_do_not_fit_their_image(boxes, box, words):
    Path("one.csv").write_text(f"id,x1,y1,x2,y2\nimg1,{box}\n")
    printed = done(
        *PACK_ONE_PLACE, "--allow=units", "one.csv", "--images", "images", "--out", "phase"
    )
    assert (
        words in printed if words else printed.count("Warning") == printed.count("Warning: A grid")
    )


@pytest.mark.parametrize(("sign", "warned"), [(1, False), (-1, True)])
def test_pack_holds_points_against_the_scans_direction(sign, warned):
    Path("points.csv").write_text("id,x,y,z,diameter\na,7,5,1,2\n")
    scan = SimpleITK.Image(10, 10, 3, SimpleITK.sitkInt16)
    scan.SetDirection(np.diag([sign, sign, 1.0]).ravel())
    Path("scans").mkdir()
    SimpleITK.WriteImage(scan, "scans/a.mha")
    printed = done(
        *PACK_ONE_PLACE, "--allow=units", "points.csv", "--images", "scans", "--out", "phase"
    )
    assert ("outside the image" in printed) == warned


def test_audit_finds_ids_that_tell_of_a_lesion_until_the_images_are_renamed(boxes, here):
    rows = [[f"{'neo' if n < 30 else 'ndbe'}_{n}", *[5, 5, 9, 9] * (n < 30)] for n in range(60)]
    write_rows(here / "telling.csv", "id,x1,y1,x2,y2", [(row + [""] * 4)[:5] for row in rows])
    for number, (name, *_) in enumerate(rows):
        Path(f"images/img{number}.png").rename(f"images/{name}.png")

    def errors(phase):
        findings = json.loads(run("audit", phase, "--json").out)["findings"]
        return {each["kind"] for each in findings if each["severity"] == "error"}

    run("pack", "telling.csv", "--out", "kept").refused(3, "A class is spelled out", "--images")
    assert errors("telling.csv") == {"order", "names", "grid"}
    done(
        *PACK_ONE_PLACE,
        "telling.csv",
        "--images",
        "images",
        "--shuffle-seed",
        "1",
        "--out",
        "renamed",
    )
    assert not errors("renamed")


def test_audit_notices_a_ground_truth_that_was_edited_after_packing(boxes):
    done("pack", "lesions.csv", "--out", "phase")
    assert "which the platform would get" not in done("audit", "phase")
    settings = Path("phase/ground-truth/challenge.toml")
    settings.write_text(settings.read_text().replace("decimals = 4", "decimals = 3"))
    assert "which the platform would get" in done("audit", "phase")
