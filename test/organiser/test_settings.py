"""The organiser's commands under other metrics, targets and kinds of job."""

import json
import sys
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import SimpleITK
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from support import pictures, simulate
from support.commands import PUBLISHED, assert_holds, flat, run

FINDINGS = ["Atelectasis", "Cardiomegaly", "Consolidation", "Edema", "Pleural Effusion"]
CAPSULE = ["Angioectasia", "Bleeding", "Erosion", "Erythema", "Foreign Body"]
CAPSULE += ["Lymphangiectasia", "Normal", "Polyp", "Ulcer", "Worms"]
# It needs no library: an MHA file ends with its pixels.
ALGORITHM = """
import json, os, pathlib, re
(path,) = pathlib.Path(os.environ["RARESCORE_INPUT"]).glob("images/*/*.mha")
header, pixels = path.read_bytes().split(b"ElementDataFile = LOCAL\\n")
frames = [pixels[first : first + 12 * 8 * 3] for first in range(0, len(pixels), 12 * 8 * 3)]
red, green = ([sum(frame[c::3]) / 96 for frame in frames] for c in (0, 1))
for name, value in ({}).items():
    pathlib.Path(os.environ["RARESCORE_OUTPUT"], name + ".json").write_text(json.dumps(value))
"""


def read(path):
    return json.loads(Path(path).read_text())


def table(path, **columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return simulate.write(Path(path), "".join(",".join(map(str, row)) + "\n" for row in rows))


def rehearse(outputs, *flags, stacks="out", out="input"):
    words = "--stacks", stacks, "--out", out, *flags
    return run("rehearse", *words, "--", sys.executable, "-c", ALGORITHM.format(outputs))


def evaluate(folder="out"):
    """metrics.json, and the paths that the platform ranks on. Every column must be a number."""
    truth = f"{folder}/ground-truth.tar.gz"
    done = run("evaluate", "--input", "input", "--ground-truth", truth, "--output", "result")
    assert done.code == 0, done.err
    metrics, phase = read("result/metrics.json"), read("out/leaderboard.json")
    columns = [{"path": phase["score_jsonpath"]}, *phase["extra_results_columns"]]
    assert all(isinstance(flat(metrics)[column["path"]], float) for column in columns)
    assert phase["result_display_choice"] == "rec"
    assert phase["display_all_metrics"] is phase["auto_publish_new_results"] is False
    done = run("check", "input", "--cases", "out/cases.json")
    assert done.code == 0, done
    ranked = [column["path"] for column in columns if not column.get("exclude_from_ranking")]
    return metrics, (phase["scoring_method_choice"], ranked)


def sheet_of(preset):
    """A simulated label sheet in the preset's own layout, and a model's columns."""
    rng = np.random.RandomState(0)
    ids = [f"case{number}" for number in rng.permutation(400)]
    if preset == "chexpert":
        labels = {name: (rng.rand(400) < 0.2).astype(int) for name in FINDINGS}
        return "Study", ids, labels, {name: v + rng.rand(400) * 2 for name, v in labels.items()}
    if preset == "capsule-vision-2024":
        classes = rng.choice(CAPSULE, 400)
        scores = {name: (classes == name) + rng.rand(400) * 2 for name in CAPSULE}
        return "image_path", ids, {"class_label": classes}, scores
    key, name = ("isic_id", "target") if preset == "isic2024" else ("prediction_id", "cancer")
    labels = (rng.rand(400) < 0.2).astype(int)
    return key, ids, {name: labels}, {name: (labels + rng.rand(400) * 2) / 3, "age": rng.rand(400)}


@pytest.mark.parametrize(
    "preset", ["isic2024", "rsna-mammography", "chexpert", "capsule-vision-2024"]
)
def test_a_preset_is_split_packed_audited_and_scored_as_its_sheet_is(preset):
    key, ids, labels, scores = sheet_of(preset)
    table("labels.csv", **{key: ids}, **labels)
    chosen = "--preset", preset
    assert run("split", "labels.csv", *chosen, "--phase", "a=50", "b=50", "--out", "two").code == 0
    assert run("pack", "labels.csv", *chosen, "--iterations", 50, "--out", "out").code == 0
    public = dict(line.split(",") for line in Path("out/ground-truth/ids.csv").read_text().split())
    table("input/predictions.csv", **{key: map(public.get, ids)}, **scores)
    own = table("own.csv", **{key: ids}, **scores), "--labels", "labels.csv", "--iterations", 50
    expected = flat(run("score", *own, *chosen, "--json").json)
    metrics, ranked = evaluate()
    assert ranked == ("abs", ["Score"])
    assert_holds(
        expected, {k: v for k, v in flat(metrics).items() if isinstance(v, float)}, PUBLISHED
    )

    audit = run("audit", "out", "--json").json
    kinds, baselines = [finding["kind"] for finding in audit["findings"]], audit["baselines"]
    share = np.mean(labels.get("cancer", 0))
    constant = {"isic2024": 0.02, "chexpert": 0.5, "rsna-mammography": 2 * share / (1 + share)}
    assert baselines["constant"]["Score"] == pytest.approx(constant.get(preset, 0.3))
    assert baselines["position"].keys() == baselines["random"].keys() <= metrics.keys()
    assert kinds == ["constant"] * (preset == "rsna-mammography")
    assert all(0 < gap < 0.3 for gap in audit["resolution"]["gaps"].values())


def test_several_outputs_an_ignored_class_and_mean_ranks():
    pixels = pictures.write_images(Path(), 60, 30)
    classes = np.repeat(["RG", "U", "NRG"], [20, 15, 55])
    table("labels.csv", challenge_id=pixels, **{"class": classes})
    flags = "--preset", "airogs", "--images", "images", "--frames", 45, "--format", "mha"
    assert run("pack", "labels.csv", *flags, "--iterations", 50, "--out", "out").code == 0
    outputs = """{
        "multiple-referable-glaucoma-likelihoods": [value / 255 for value in red],
        "multiple-referable-glaucoma-binary": [value > 140 for value in red],
        "multiple-ungradability-scores": green,
        "multiple-ungradability-binary": [value > 90 for value in green],
    }"""
    assert "out of range" in rehearse(outputs.replace("value > 90", "value"), out="bad").err
    assert rehearse(outputs).code == 0
    metrics, ranked = evaluate()
    assert ranked == ("avg", ["Score", "Sensitivity", "Ungradable kappa", "Ungradable AUROC"])
    red, green = np.mean(list(pixels.values()), axis=(1, 2)).T[:2]
    graded = classes != "U"
    expected = {
        "Score": roc_auc_score(classes[graded] == "RG", red[graded], max_fpr=0.1),
        "Ungradable AUROC": roc_auc_score(~graded, green),
        "Ungradable kappa": cohen_kappa_score(~graded, green > 90),
    }
    assert_holds(metrics, expected, PUBLISHED)
    (decisions,) = Path("out").glob("output-schema-*ungradability*decisions.json")
    valid = jsonschema.Draft7Validator(read(decisions)).is_valid
    assert (valid([True, 0]), valid([0.5])) == (True, False)

    # Numbered stacks keep the sheet's order, which here is sorted by class.
    numbered = "pack", "labels.csv", "--preset", "airogs", "--out", "flat"
    run(*numbered).refused(3, "position gives labels away", "--images")
    assert run(*numbered, "--allow", "order").code == 0
    assert read("flat/cases.json")["stacks"] == {"0": 90}
    assert "Warning (order)" in run("audit", "flat").out


def test_one_image_to_a_job():
    pixels = pictures.write_images(Path(), 8, 4)
    flags = "--images", "images", "--single-images", "--output-socket", "score"
    chosen = "--metric", "auroc", "--estimate", "full-set"
    assert run("pack", "labels.csv", *flags, *chosen, "--out", "out").code == 0
    for name, (record,) in read("out/ground-truth/labels.json").items():
        written = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(f"out/stacks/{name}"))
        np.testing.assert_equal(written, pixels[record["filename"]])
    assert rehearse('{"score": green[0]}').code == 0
    green = [image[..., 1].mean() for image in pixels.values()]
    assert evaluate()[0]["Score"] == round(roc_auc_score([1] * 4 + [0] * 8, green), 4)
    assert jsonschema.Draft7Validator(read("out/output-schema.json")).is_valid(0.5)
    audit = run("audit", "out", "--stacks", "out", "--json").json
    assert list(audit["baselines"]) == ["constant", "random", "position", "centre"]


def test_named_points_on_scans_of_the_organisers_own():
    Path("scans").mkdir()
    for scan in range(3):
        volume = np.repeat(np.arange(2 * scan, 2 * scan + 2, dtype=np.uint8), 12 * 8 * 3)
        image = SimpleITK.GetImageFromArray(volume.reshape(2, 8, 36))
        SimpleITK.WriteImage(image, f"scans/{scan}.mha")
    table("labels.csv", AnnotationID=[f"n{n}" for n in range(6)], label=[0, 1, 0, 0, 1, 1])
    assert run("pack", "labels.csv", "--preset", "luna25", "--out", "out").code == 0
    points = '[{"name": f"n{value:.0f}", "probability": value / 9} for value in red]'
    points = points.replace('"probability"', '"point": [0, 0, 0], "probability"')
    head = '"type": "Multiple points", "version": {"major": 1, "minor": 0}'
    outputs = f'{{"lung-nodule-malginancy-likelihoods": {{{head}, "points": {points}}}}}'
    refused = rehearse(outputs.replace(f"{head}, ", ""), "--preset", "luna25", stacks="scans")
    assert (refused.code, "the platform refuses these points" in refused.err) == (1, True)
    assert rehearse(outputs, "--preset", "luna25", stacks="scans").code == 0
    assert evaluate()[0]["Score"] == round(7 / 9, 4)
    valid = jsonschema.Draft7Validator(read("out/output-schema.json")).is_valid
    assert valid(read(next(Path("input").glob("*/output/*.json"))))
    assert not valid({"points": [{"name": "n0"}]})


def test_the_columns_that_the_settings_name_survive_packing_and_amending():
    rng, eyes = np.random.RandomState(0), np.arange(240) // 2
    labels, ids = (eyes % 3 == 0).astype(int), [f"i{n}" for n in range(240)]
    columns = {"Eye key": eyes, "Stack": np.where(eyes < 60, "old", "new")}
    table("labels.csv", id=ids, label=labels, **columns)
    settings = """
    estimate = "full-set"
    iterations = 20
    ranking = "mean-rank"
    score = { AUROC = 1, AUPRC = 1 }
    aggregate = { by = "3" }
    cohort_column = "Stack"
    score_cohort = "new"
    metrics = { AUROC = { kind = "auroc" }, AUPRC = { kind = "auprc" } }
    """
    chosen = "--settings", simulate.write(Path("own.toml"), settings)
    assert (
        run("pack", "labels.csv", *chosen, "--keep-ids", "--allow=order", "--out", "out").code == 0
    )
    scores = labels + 3 * rng.rand(240)
    table("input/predictions.csv", id=ids, score=scores)
    metrics, ranked = evaluate()
    assert ranked == ("avg", ["cohorts.new.AUROC", "cohorts.new.AUPRC"])
    means = scores.reshape(-1, 2).mean(axis=1)
    assert_holds(metrics, {ranked[1][0]: roc_auc_score(labels[120::2], means[60:])}, 5e-5)
    assert run("amend", "out", "--exclude", table("x.csv", id=ids[-6:]), "--out", "new").code == 0
    wanted = roc_auc_score(labels[120:-6:2], means[60:-3])
    assert_holds(evaluate("new")[0], {ranked[1][0]: wanted}, 5e-5)


def test_one_finding_of_a_case_is_relabelled():
    key, ids, labels, scores = sheet_of("chexpert")
    table("labels.csv", **{key: ids}, **labels, label=labels["Atelectasis"][::-1])
    labels["Edema"][:9] = 1 - labels["Edema"][:9]
    changes = table("changes.csv", Study=ids[:9], Edema=labels["Edema"][:9])
    done = run("amend", "labels.csv", "--preset", "chexpert", "--relabel", changes, "--out", "new")
    (record,) = read("new/ground-truth/amendments.json")["amendments"]
    assert (done.code, [each["column"] for each in record["relabelled"]]) == (0, ["Edema"] * 9)
    own = table("own.csv", **{key: ids}, **scores)
    expected = np.mean([roc_auc_score(labels[name], scores[name]) for name in FINDINGS])
    assert_holds(
        run("score", own, "--labels", "new/ground-truth", "--json").json,
        {"Score": expected},
        PUBLISHED,
    )
