"""Each row of the guide's table of other challenges' rules, through `pack` and `evaluate`.

The settings are read from the guide. The files are simulated, in each challenge's own shape.
"""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from PIL import Image
from sklearn.metrics import balanced_accuracy_score, cohen_kappa_score, f1_score, roc_auc_score

from support.commands import ROOT, assert_holds, run
from support.simulate import write

DIAGNOSES = ["AKIEC", "BCC", "BEN_OTH", "BKL", "DF", "INF", "MAL_OTH", "MEL", "NV", "SCCKA", "VASC"]
PAIRED_ARTERIES = [
    "Infraclinoid Internal Carotid",
    "Supraclinoid Internal Carotid",
    "Middle Cerebral",
    "Anterior Cerebral",
    "Posterior Communicating",
]
LOCATIONS = ["Basilar Tip", "Anterior Communicating Artery", "Other Posterior Circulation"]
LOCATIONS += [f"{side} {name} Artery" for name in PAIRED_ARTERIES for side in ("Left", "Right")]


@pytest.fixture
def rng():
    Path("input").mkdir()
    return np.random.RandomState(0)


def pack(challenge, labels, *flags, other_names=()):
    """Pack the labels with the settings of that challenge's row."""
    guide = (ROOT / "docs/guides/your-own-challenge.md").read_text()
    (cell,) = re.findall(rf"^\| {challenge} \| .* \| (.*) \|$", guide, re.MULTILINE)
    lines = ['estimate = "full-set"', "iterations = 40", *re.findall(r"`(.*?)`", cell)]
    write(Path("rules.toml"), "\n".join(lines).replace("...", ", ".join(other_names)))
    labels.to_csv("labels.csv", index=False)
    words = "labels.csv", "--settings", "rules.toml", "--decimals", 15, "--out", "phase"
    outcome = run("pack", *words, *flags)
    assert outcome.code == 0, outcome.err


def evaluation():
    return run(
        "evaluate", "--input", "input", "--ground-truth", "phase/ground-truth", "--output", "."
    )


def assert_evaluates_to(expected):
    outcome = evaluation()
    assert outcome.code == 0, outcome.err
    assert_holds(json.loads(Path("metrics.json").read_text()), expected)


def upload(table):
    table.sample(frac=1, random_state=0).to_csv("input/submission.csv", index=False)


def probabilities(rng, marks):
    """To one decimal, so that many tie, and some lie exactly on a threshold."""
    return (1 / (1 + np.exp(1 - rng.normal(size=np.shape(marks)) - 1.5 * marks))).round(1)


def job(input_socket, image, outputs):
    """A job of the platform's list, whose outputs are inline."""

    def socket(slug, **content):
        interface = {"slug": slug, "relative_path": f"{slug}.json"}
        return {"interface": interface, "file": None, "image": None, "value": None, **content}

    return {
        "inputs": [socket(input_socket, image={"name": image})],
        "outputs": [socket(slug, value=value) for slug, value in outputs.items()],
    }


def test_milk10k(rng):
    ids = pd.Index([f"IL_{n:07}" for n in range(330)], name="lesion_id")
    marks = np.eye(11)[rng.randint(0, 11, 330)]
    scores = probabilities(rng, marks)
    labels, submission = (
        pd.DataFrame(each, ids, DIAGNOSES).reset_index() for each in (marks, scores)
    )
    pack("MILK10k", labels, "--keep-ids", other_names=[f'"{name}"' for name in DIAGNOSES[2:]])
    upload(submission)
    expected = f1_score(marks, scores > 0.5, average="macro")
    assert expected != pytest.approx(f1_score(marks, scores >= 0.5, average="macro"))
    melanoma = f1_score(labels.MEL, submission.MEL > 0.5)
    assert_evaluates_to({"Score": expected, "targets.MEL.F1": melanoma})

    upload(submission.assign(MEL=submission.MEL + 1))
    evaluation().refused(1, "MEL")


def test_panda(rng):
    ids = [rng.bytes(16).hex() for _ in range(200)]
    grades = rng.choice([0, 1, 2, 4, 5], 200)  # grade 3 occurs on neither side, and still counts
    guessed = np.where(rng.rand(200) < 0.6, grades, rng.permutation(grades))
    labels = pd.DataFrame(
        {
            "image_id": ids,
            "data_provider": rng.choice(["karolinska", "radboud"], 200),
            "isup_grade": grades,
            "gleason_score": np.array(["0+0", "3+3", "3+4", "4+3", "4+4", "4+5"])[grades],
        }
    )
    pack("PANDA", labels, "--keep-ids")
    upload(pd.DataFrame({"image_id": ids, "isup_grade": guessed}))
    expected = cohen_kappa_score(grades, guessed, labels=range(6), weights="quadratic")
    assert_evaluates_to({"Score": expected})

    upload(pd.DataFrame({"image_id": ids, "isup_grade": guessed + 1}))
    evaluation().refused(1, "grade")


def test_midog_2025_track_2(rng):
    classes = rng.choice(["normal", "atypical"], 100, p=[0.75, 0.25])
    guessed = np.where(rng.rand(100) < 0.7, classes, rng.permutation(classes))
    Path("images").mkdir()
    for number in range(100):  # a crop's grey level is its row of the labels
        Image.new("RGB", (8, 8), (number,) * 3).save(f"images/{number}.png")
    labels = pd.DataFrame({"image": [f"{n}.png" for n in range(100)], "label": classes})
    pack("MIDOG 2025, track 2", labels, "--images", "images", "--frames", 16)

    jobs = []
    for stack in Path("phase/stacks").iterdir():
        rows = sitk.GetArrayFromImage(sitk.ReadImage(stack))[:, 0, 0, 0]
        answers = [{"class": guessed[row], "confidence": rng.rand()} for row in rows]
        outputs = {"multiple-mitotic-figure-classification": answers}
        jobs.append(job("stacked-histopathology-roi-cropouts", stack.name, outputs))
    write(Path("input/predictions.json"), jobs)
    assert_evaluates_to({"Score": balanced_accuracy_score(classes, guessed)})


def test_rsna_aneurysm(rng):
    ids = pd.Index([f"1.2.826.0.1.3680043.8.498.{n}" for n in range(300)], name="SeriesInstanceUID")
    marks = pd.DataFrame((rng.rand(300, 13) < 0.05).astype(int), ids, LOCATIONS)
    marks["Aneurysm Present"] = marks.max(axis=1)
    scores = probabilities(rng, marks)
    labels = marks.assign(PatientAge=rng.randint(20, 90, 300), Modality="CTA").reset_index()
    weights = [f'"{name}" = 1' for name in LOCATIONS[1:]]
    pack("RSNA aneurysm", labels, "--keep-ids", other_names=weights)
    upload(scores.reset_index())
    *at_locations, anywhere = roc_auc_score(marks, scores, average=None)
    assert_evaluates_to({"Score": (anywhere + np.mean(at_locations)) / 2})


def test_stoic2021(rng):
    patients, covid = rng.permutation(9000)[:150], rng.rand(150) < 0.6
    severe = covid & (rng.rand(150) < 0.3)
    labels = pd.DataFrame({"PatientID": patients, "probCOVID": covid * 1})
    labels["probSevere"] = np.where(covid, (severe * 1).astype(str), "no-covid")
    pack("STOIC2021", labels, "--keep-ids", "--phase", "algorithm")
    of_covid, of_severe = probabilities(rng, covid), probabilities(rng, 1 * covid + severe)
    jobs = [
        job(
            "ct-image",
            f"{patient}.mha",
            {"probability-covid-19": a, "probability-severe-covid-19": b},
        )
        for patient, a, b in zip(patients, of_covid, of_severe, strict=True)
    ]
    write(Path("input/predictions.json"), jobs[::-1])
    severity = roc_auc_score(severe[covid], of_severe[covid])
    assert_evaluates_to({"Score": severity, "COVID": roc_auc_score(covid, of_covid)})


def test_physionet_2025(rng):
    records, chagas = np.arange(1010) + 500_000, rng.rand(1010) < 0.05
    scores = probabilities(rng, chagas)
    pack("PhysioNet 2025", pd.DataFrame({"record": records, "label": chagas}), "--keep-ids")
    upload(pd.DataFrame({"record": records, "probability": scores}))
    found, places = 0, 50
    for score in sorted(set(scores), reverse=True):
        tied = chagas[scores == score]
        referred = min(places, len(tied))
        found, places = found + referred * tied.mean(), places - referred
    assert found % 1  # the cut falls within a block of ties
    assert_evaluates_to({"Score": found / chagas.sum()})
