"""Each preset through `evaluate`, on simulated submissions in its challenge's own layout."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import auc, balanced_accuracy_score, roc_auc_score, roc_curve

from support import screening_reference as slow
from support.commands import ROOT, assert_holds, flat, published, run, shared
from support.simulate import write

FINDINGS = ["Atelectasis", "Cardiomegaly", "Consolidation", "Edema", "Pleural Effusion"]
CLASSES = ["Angioectasia", "Bleeding", "Erosion", "Erythema", "Foreign Body"]
CLASSES += ["Lymphangiectasia", "Normal", "Polyp", "Ulcer", "Worms"]


@pytest.fixture
def rng():
    Path("input").mkdir()
    return np.random.RandomState(0)


def evaluate(preset, labels, warnings=0):
    write(Path("truth/challenge.toml"), f'preset = "{preset}"\niterations = 40')
    labels.to_csv("truth/reference.csv", index=False)
    outcome = run("evaluate", "--input", "input", "--ground-truth", "truth", "--output", ".")
    assert outcome.code == 0, outcome.err
    text = Path("metrics.json").read_text()
    assert "secret" not in text + outcome.out
    document = json.loads(text)
    assert len(document["warnings"]) == warnings, document["warnings"]
    exact = run("score", "input", "--labels", "truth", "--json").json
    assert document.items() <= published(exact).items()
    leaves = flat(document)
    for key in [key for key in leaves if key.endswith("Lower Bound")]:
        assert (leaves[key] or 0) <= (leaves[key.replace("Lower", "Upper")] or 0)
    return exact


def upload(frame):
    frame.sample(frac=1, random_state=0).to_csv("input/submission.csv", index=False)


def probabilities(rng, marks):
    return (1 / (1 + np.exp(1 - rng.normal(size=np.shape(marks)) - 1.5 * marks))).round(2)


def socket(slug, **content):
    interface = {"slug": slug, "relative_path": f"{slug}.json"}
    return {"interface": interface, "file": None, "image": None, "value": None, **content}


def write_airogs(classes, glaucoma, blurred, without=None):
    outputs = {
        "glaucoma-likelihoods": glaucoma,
        "glaucoma-binary-decisions": glaucoma > 0.5,
        "ungradability-scores": blurred,
        "ungradability-binary-decisions": blurred > 5,
    }
    jobs = [
        {
            "inputs": [socket("color-fundus-image", image={"name": f"{n}.tiff"})],
            "outputs": [
                socket(f"multiple-referable-{name}", value=values[300 * n :][:300].tolist())
                for name, values in outputs.items()
                if name != without
            ],
        }
        for n in (2, 0, 1)
    ]
    write(Path("input/predictions.json"), jobs)
    return pd.DataFrame({"challenge_id": [f"secret{n}" for n in range(700)], "class": classes})


@pytest.mark.usefixtures("svg_only")
def test_airogs_gives_two_metrics_where_no_case_is_ungradable(rng):
    classes = rng.choice(["NRG", "RG"], 700, p=[0.8, 0.2])
    glaucoma = probabilities(rng, classes == "RG")
    found = evaluate("airogs", write_airogs(classes, glaucoma, rng.rand(700) * 9), warnings=1)
    assert found["pAUC"] == pytest.approx(roc_auc_score(classes == "RG", glaucoma, max_fpr=0.1))
    assert found["Ungradable kappa"] is found["Ungradable AUROC"] is None
    assert "no Ungradable kappa, Ungradable AUROC" in found["warnings"][0]

    shutil.copytree("input", "again")
    compared = run("compare", "input", "again", "--labels", "truth", "--json", "--report", "paper")
    assert compared.json["pairs"][0]["difference"] == 0
    assert run("pack", "truth", "--out", "packed").code == 0
    assert "Ungradable" not in Path("packed/leaderboard.json").read_text()
    assert "Ungradable" not in run("audit", "packed").out


@pytest.mark.parametrize(
    ("scale", "without", "words"),
    [(9, None, "from 0 to 1"), (1, "glaucoma-binary-decisions", "glaucoma-binary-decisions")],
)
def test_airogs_refuses_what_its_organisers_refuse(rng, scale, without, words):
    classes = rng.choice(["NRG", "RG", "U"], 700)
    labels = write_airogs(classes, rng.rand(700) * scale, rng.rand(700) * 9, without)
    labels.to_csv("labels.csv", index=False)
    run("score", "input", "--labels", "labels.csv", "--preset", "airogs").refused(1, words)


def test_airogs(rng):
    classes = rng.choice(["NRG", "RG", "U"], 700, p=[0.8, 0.12, 0.08])
    glaucoma, blurred = probabilities(rng, classes == "RG"), probabilities(rng, classes == "U") * 9
    labels = write_airogs(classes, glaucoma, blurred)
    graded = (classes == "RG")[classes != "U"], glaucoma[classes != "U"]
    expected = {
        "pAUC": roc_auc_score(*graded, max_fpr=0.1),
        "Sensitivity": slow.sensitivity(*graded, 0.95),
        "Ungradable kappa": slow.kappa(classes == "U", blurred > 5),
        "Ungradable AUROC": roc_auc_score(classes == "U", blurred),
    }
    assert_holds(evaluate("airogs", labels), {"Score": expected["pAUC"], **expected})


def test_luna25(rng):
    ids, marks = [f"secret{n // 3}_{n % 3}" for n in range(120)], rng.rand(120) < 0.3
    scores, jobs = probabilities(rng, marks), []
    for scan in range(40):
        points = [
            {"name": ids[n], "point": [0, 0, 0], "probability": scores[n]}
            for n in range(3 * scan + 2, 3 * scan - 1, -1)
        ]
        slug, document = (
            "nodule-locations-likelihoods",
            {"type": "Multiple points", "points": points},
        )
        write(Path(f"input/job-{scan}/output/{slug}.json"), document)
        inputs = [
            socket("nodule-locations", value={}),
            socket("chest-ct", image={"name": f"secret{scan}.mha"}),
        ]
        jobs.append(
            {"pk": f"job-{scan}", "inputs": inputs, "outputs": [socket(slug, file="(a link)")]}
        )
    write(Path("input/predictions.json"), jobs)
    expected = {
        "Score": roc_auc_score(marks, scores),
        "Sensitivity": slow.sensitivity(marks, scores, 0.95),
        "Specificity": slow.specificity(marks, scores, 0.95),
    }
    assert_holds(
        evaluate("luna25", pd.DataFrame({"AnnotationID": ids, "label": marks * 1})), expected
    )


def test_luna25_keeps_the_roc_points_that_its_own_evaluator_drops(rng):
    """The example in docs/reference/presets.md."""
    marks, scores = np.repeat([1, 0], 20), np.r_[10:30, 0:20] / 100
    table = pd.DataFrame({"AnnotationID": range(40), "label": marks, "score": scores})
    table.to_csv("nodules.csv", index=False)
    found = run("score", "nodules.csv", "--preset", "luna25", "--json").json
    assert_holds(found, {"Sensitivity": 0.55, "Specificity": 0.55})
    false_rate, sensitivity, _ = roc_curve(marks, scores, drop_intermediate=True)
    assert sensitivity[false_rate <= 0.05].max() == 0.5
    assert 1 - false_rate[sensitivity >= 0.95].min() == 0.5


def test_isic2024(rng):
    labels = pd.DataFrame(
        {"isic_id": [f"secret{n}" for n in range(500)], "target": rng.binomial(1, 0.1, 500)}
    )
    scores = probabilities(rng, labels.target.to_numpy())
    upload(labels.assign(target=scores))
    x, y, _ = roc_curve(1 - labels.target, -scores)
    stop = np.searchsorted(x, 0.2, "right")
    edge = np.interp(0.2, x[stop - 1 : stop + 1], y[stop - 1 : stop + 1])
    area = auc([*x[:stop], 0.2], [*y[:stop], edge])
    assert_holds(evaluate("isic2024", labels), {"Score": area, "pAUC": area})


def test_rsna_mammography(rng):
    ids = [f"secret{n // 2}_{'LR'[n % 2]}" for n in range(300)]
    labels = pd.DataFrame({"prediction_id": ids, "cancer": rng.binomial(1, 0.1, 300)})
    scores = probabilities(rng, labels.cancer.to_numpy())
    for values in scores, (scores > 0.5) * 1:
        upload(labels.assign(cancer=values))
        assert_holds(evaluate("rsna-mammography", labels), {"pF1": slow.pf1(labels.cancer, values)})
    upload(labels.assign(cancer=scores * 2))
    run("evaluate", "--input", "input", "--ground-truth", "truth", "--output", ".").refused(
        1, "0 to 1"
    )


def test_chexpert(rng):
    marks, studies = rng.binomial(1, 0.3, (200, 6)), [f"valid/secret{n}/study1" for n in range(200)]
    scores = probabilities(rng, marks[:, 1:])
    upload(pd.DataFrame(scores, columns=FINDINGS).assign(Study=studies).iloc[:, ::-1])
    labels = pd.DataFrame(marks * 1.0, columns=["No Finding", *FINDINGS]).assign(Study=studies)
    each = roc_auc_score(marks[:, 1:], scores, average=None)
    expected = {f"targets.{name}.AUROC": value for name, value in zip(FINDINGS, each, strict=True)}
    assert_holds(evaluate("chexpert", labels), {"Score": each.mean(), **expected})


def capsule_values(classes, scores):
    auroc = np.mean([roc_auc_score(classes == name, scores[name]) for name in CLASSES])
    balanced = balanced_accuracy_score(classes, scores[CLASSES].idxmax(axis=1))
    return {"Score": (auroc + balanced) / 2, "AUROC": auroc, "Balanced accuracy": balanced}


@pytest.mark.parametrize("column", ["class_label", "label"])
def test_capsule_vision_2024(rng, column):
    truth, paths = rng.randint(10, size=300), [f"secret{n}.jpg" for n in range(300)]
    scores = pd.DataFrame(probabilities(rng, np.eye(10)[truth]), columns=CLASSES)
    sheet = scores.assign(image_path=paths, predicted_class=scores.idxmax(axis=1))
    sheet.to_excel("input/team.xlsx", index=False, engine="xlsxwriter")
    labels = pd.DataFrame({"image_path": paths, column: np.array(CLASSES)[truth]})
    assert_holds(evaluate("capsule-vision-2024", labels), capsule_values(labels[column], scores))


def test_a_real_capsule_vision_workbook(rng):
    workbook, labels = (
        shared("data/capsule-scores.xlsx"),
        pd.read_csv(shared("data/capsule-labels.csv")),
    )
    write(Path("input/team.xlsx"), workbook.read_bytes())
    both = labels.merge(pd.read_excel(workbook, engine="calamine"), on="image_path", validate="1:1")
    assert len(both) == 16_132
    assert_holds(evaluate("capsule-vision-2024", labels), capsule_values(both.label, both))


@pytest.mark.parametrize(
    ("preset", "sample", "truth"),
    [
        ("rare25", "test", "ground-truth"),
        ("rare-vision", "test/event-sample", "test/event-sample/ground-truth"),
    ],
)
def test_the_two_rare_presets_are_the_defaults(rng, preset, sample, truth):
    (labels,) = (ROOT / truth).rglob("*.json")
    write(Path("truth/labels.json"), labels.read_bytes())
    write(Path("truth/challenge.toml"), f'preset = "{preset}"')
    run("evaluate", "--input", ROOT / sample / "input", "--ground-truth", "truth", "--output", ".")
    assert Path("metrics.json").read_text() == (ROOT / sample / "expected/metrics.json").read_text()


def test_a_number_where_points_belong_is_the_submissions_fault(rng):
    output = socket("nodule-locations-likelihoods", value=0.5)
    job = {"inputs": [socket("chest-ct", image={"name": "secret.mha"})], "outputs": [output]}
    write(Path("input/predictions.json"), [job])
    write(Path("truth/challenge.toml"), 'preset = "luna25"')
    write(Path("truth/labels.csv"), "AnnotationID,label\nsecret_1,0\nsecret_2,1\n")
    words = "evaluate", "--input", "input", "--ground-truth", "truth", "--output", "."
    assert "secret" not in run(*words).refused(1, "Write points")


def test_isic2024_takes_decisions_too(rng):
    labels = pd.DataFrame({"isic_id": [f"secret{n}" for n in range(50)], "target": [0, 1] * 25})
    upload(labels)
    assert evaluate("isic2024", labels)["Score"] == pytest.approx(0.2)


def test_a_saved_index_counts_as_ids_that_an_upload_must_give(rng):
    labels = pd.DataFrame({"label": np.repeat([0, 1], [200, 20])}, rng.permutation(9000)[:220])
    write(Path("truth/labels.csv"), labels.to_csv())
    write(Path("input/predictions.json"), list(range(220)))
    words = "evaluate", "--input", "input", "--ground-truth", "truth", "--output", "."
    run(*words).refused(1, "ids are needed")
