"""Every output that the metrics need is read in the labels' order, from jobs and from tables."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from rarescore.files.sources import open_files
from rarescore.inputs.jobs import read_job_output
from rarescore.inputs.outputs import Output
from rarescore.messages import InputError, LabelsError, Messages, RarescoreError
from rarescore.tasks.detection import calibrating as unlabelled
from rarescore.tasks.detection import reading
from rarescore.tasks.detection.settings import DetectionSettings
from support import simulate
from support.commands import run
from support.simulate import write

Y, S = simulate.scored_cases(18, 5)
IDS = [f"SECRET_{n}" for n in range(len(Y))]
LABELS = pd.DataFrame({"challenge_id": IDS, "class": Y})
RISK, CHANCE = Output(None, "risk"), Output(None, "risk", "probabilities")
GRADABLE = Output(None, "gradable", "decisions")
EDEMA, EFFUSION = Output("Edema", "risk"), Output("Pleural Effusion", "risk")


def read(*wanted, labels=LABELS, **keys):
    """The label sheet, and what the folder `in` holds for these outputs."""

    class Settings(DetectionSettings):
        @property
        def outputs(self):
            return list(wanted)

    settings = Settings(task="detection", input_socket="scan", **keys)
    write(Path("labels.csv"), labels.to_csv(index=False))
    sheet = reading.read_sheet(open_files("labels.csv"), settings, Messages())
    found = reading.read_submission(open_files("in"), sheet.cases, sheet, settings, Messages())
    assert list(found.outputs) == list(wanted)
    return sheet, [values.tolist() for values in found.outputs.values()]


def refusal(*wanted, kind=InputError, **keys):
    with pytest.raises(kind) as caught:
        read(*wanted, **keys)
    assert "SECRET" not in caught.value.public
    assert " --" not in caught.value.public.replace("evaluate --check-labels", "")
    return caught.value


def write_jobs(outputs, inline=True):
    """A job for each image, last first, with a second input and an output that is not scored."""
    jobs = []
    for number, (image, sockets) in enumerate(reversed(outputs.items())):
        job = {"status": "Succeeded", "outputs": [{"socket": {"slug": "map"}, "file": "a link"}]}
        job["inputs"] = [
            {"socket": {"slug": "age"}, "value": 61},
            {"socket": {"slug": "scan"}, "image": {"name": image}},
        ]
        for slug, value in sockets.items():
            socket = {"slug": slug, "relative_path": f"{slug}.json"}
            job["outputs"].append({"socket": socket, "value": value if inline else None})
            if not inline:
                job["pk"] = f"pk{number}"
                write(Path("in", job["pk"], "output", f"{slug}.json"), value)
        jobs.append(job)
    write(Path("in/predictions.json"), jobs)


def numbers(values=S):
    return {f"{name}.mha": {"risk": value} for name, value in zip(IDS, values, strict=True)}


def points(ids=IDS, values=S):
    listed = [{"name": n, "probability": v and float(v)} for n, v in zip(ids, values, strict=False)]
    return {
        f"ct{n}.mha": {"risk": {"type": "Multiple points", "points": listed[n::4]}}
        for n in range(4)
    }


def stacks(suffix=".tiff", **sockets):
    return {
        f"{n}{suffix}": {
            slug: each[10 * n : 10 * n + 10].tolist() for slug, each in sockets.items()
        }
        for n in range(3)
    }


@pytest.mark.parametrize("inline", [True, False])
@pytest.mark.parametrize(
    ("outputs", "keys"),
    [
        (numbers(), {}),
        (numbers([[value] for value in S]), {}),
        (points(), {}),
        (stacks(risk=S), {"stack_size": 10}),
        (stacks(".nii.gz", risk=S), {"stack_size": 10}),
    ],
)
def test_each_shape_follows_the_labels(outputs, keys, inline):
    write_jobs(outputs, inline)
    assert read(RISK, CHANCE, **keys)[1] == [S.tolist()] * 2


def test_sockets_of_its_own_make_a_flat_sheet_an_algorithm_phase():
    write_jobs(numbers())
    write(Path("truth/labels.csv"), LABELS.to_csv(index=False))
    write(Path("truth/challenge.toml"), 'input_socket = "scan"\noutput_socket = "risk"')
    assert run("evaluate", "--input", "in", "--ground-truth", "truth", "--output", ".").code == 0
    metrics = json.loads(Path("metrics.json").read_text())
    assert metrics["AUROC Full Dataset"] == round(roc_auc_score(Y, S), 4)


def test_single_numbers_are_read_without_labels_under_their_images_names():
    write_jobs(
        {f"{name}.png": {"risk": score} for name, score in zip(IDS, S.tolist(), strict=True)}
    )
    settings = DetectionSettings(input_socket="scan", output_socket="risk")
    found = unlabelled.read_scores(Path("in"), settings, Messages())
    read_back = dict(zip(found.columns["id"], found.scores, strict=True))
    assert read_back == {f"{name}.png": score for name, score in zip(IDS, S, strict=True)}


def test_zero_is_a_number_and_false_a_decision():
    write_jobs({name: {"risk": 0, "gradable": False} for name in IDS})
    assert read(RISK, GRADABLE)[1] == [[0] * len(Y)] * 2


def test_each_socket_serves_its_own_output():
    write_jobs(stacks(risk=S, gradable=S > 0.1))
    assert read(RISK, GRADABLE, stack_size=10)[1] == [S.tolist(), (S > 0.1).tolist()]


def test_targets_in_a_job_go_by_name():
    expected = [S.tolist(), (-S).tolist()]
    named = [{"pleural_effusion": -s, "Edema": s} for s in S]
    write_jobs(numbers(named))
    assert read(EDEMA, EFFUSION)[1] == expected
    write_jobs(stacks(risk=np.array(named)))
    assert read(EDEMA, EFFUSION, stack_size=10)[1] == expected
    for outputs in (numbers(), points(), numbers([{"Edema": 1, "SECRET": 1}] * len(Y))):
        write_jobs(outputs)
        assert "each of 'Edema', 'Pleural Effusion'" in refusal(EDEMA, EFFUSION).public


@pytest.mark.parametrize(
    ("outputs", "wanted", "words"),
    [
        (numbers([*S[1:], "SECRET"]), RISK, "Job number 1: the score is text"),
        (numbers([*S[1:], True]), RISK, "a boolean"),
        (numbers([*S[1:], None]), RISK, "NaN arrives as null"),
        (numbers([*S[1:], [0.4, 0.6]]), RISK, "2 scores for one image"),
        (numbers([*S[1:], 1.0625]), CHANCE, "Write a probability from 0 to 1"),
        (numbers(), Output(None, "risk", "decisions"), "Write true or false"),
        (numbers(), GRADABLE, "socket 'gradable'"),
        (points(values=[None, *S]), RISK, "Job number 4, point 0"),
        (points([None, *IDS]), RISK, "is incomplete"),
        (points([IDS[1], *IDS[1:]]), RISK, "repeated point name"),
        ({**points(), "ct9.mha": {"risk": 0.5}}, RISK, "other jobs wrote points"),
    ],
)
def test_bad_outputs(outputs, wanted, words):
    write_jobs(outputs)
    public = refusal(wanted).public
    assert words in public
    assert "0625" not in public


def test_no_public_message_confirms_a_points_name():
    messages = set()
    for ids in (IDS[1:], ["other", *IDS[1:]], [IDS[0], *"abc"], "abcd"):
        write_jobs(points(ids))
        messages.add(refusal(RISK).public)
    assert len(messages) == 1


@pytest.mark.parametrize(
    ("outputs", "keys", "words"),
    [
        (dict(list(numbers().items())[1:]), {}, "missing for 1 of 23 images"),
        ({**numbers(), "SECRET_0.tif": {"risk": 1}}, {}, "duplicates"),
        (stacks(risk=S), {}, "stack_size"),
        (stacks(risk=S), {"stack_size": 12}, "unknown stack"),
    ],
)
def test_images_that_the_labels_lack_are_the_organisers_fault(outputs, keys, words):
    write_jobs(outputs)
    assert words in refusal(RISK, kind=LabelsError, **keys).public


def test_one_output_is_checked_alone():
    def check(document, frames):
        return read_job_output(document, [RISK], "out.json", Messages(), frames)

    assert check(0.5, None).values[RISK].tolist() == check([0.5], 1).values[RISK].tolist() == [0.5]
    assert check(points()["ct0.mha"]["risk"], None).ids == IDS[::4]
    for document in (0.5, [0.5], points()["ct0.mha"]["risk"]):
        with pytest.raises(RarescoreError, match="one score per frame"):
            check(document, 2)


def upload(**columns):
    table = pd.DataFrame({"id": IDS, **columns}).iloc[::-1]
    write(Path("in/predictions.csv"), table.to_csv(index=False))


def test_targets_are_neither_the_id_nor_the_label():
    labels = pd.DataFrame({"Edema": Y, "Study": IDS, "Pleural Effusion": 1 - Y, "Sex": Y})
    upload(pleural_effusion=-S, score=0.5, Edema=S)
    keys = {"labels": labels, "targets": ["Edema", "Pleural Effusion"]}
    sheet, values = read(EDEMA, EFFUSION, **keys)
    assert (sheet.classes, list(sheet.cases.ids)) == (None, IDS)
    assert values == [S.tolist(), (-S).tolist()]
    upload(Edema=S, score=S)
    assert "no column 'Pleural Effusion'" in refusal(EDEMA, EFFUSION, **keys).public


def test_a_second_socket_never_gets_the_first_ones_column():
    upload(score=S)
    assert "no column 'gradable'" in refusal(RISK, GRADABLE).public
    upload(resnet=S, gradable=S > 0.1)
    assert read(RISK, GRADABLE)[1] == [S.tolist(), (S > 0.1).tolist()]


def test_one_score_never_serves_two_classes():
    both = [Output(None, "risk", positives=(name,)) for name in ("polyp", "ulcer")]
    expected = [S.tolist(), (-S).tolist()]
    upload(score=S)
    assert "score_column" in str(refusal(*both))
    upload(ulcer=-S, polyp=S)
    assert read(*both)[1] == expected
    write_jobs(numbers())
    assert "output_socket" in str(refusal(*both))
    write_jobs(numbers([{"polyp": s, "ulcer": -s} for s in S]))
    assert read(*both)[1] == expected


def test_decisions_are_found_beside_scores():
    upload(score=S, prediction=S > 0.1)
    decided = Output(None, "risk", "decisions")
    assert read(RISK, decided)[1] == [S.tolist(), (S > 0.1).tolist()]


@pytest.mark.parametrize(
    ("values", "wanted", "words"),
    [
        ([1.0625, *S[1:]], CHANCE, "row 24: the score is not a probability"),
        ([0.0625, *Y[1:]], Output("score", "risk", "decisions"), "row 24: the decision is not"),
        (Y == 1, RISK, "row 2: the score is not a finite number"),
    ],
)
def test_bad_values_in_a_table(values, wanted, words):
    upload(score=values)
    error = refusal(wanted)
    assert words in error.public
    assert "0625" not in error.public
    assert "SECRET" in str(error)
