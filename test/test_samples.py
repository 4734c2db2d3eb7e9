import json
import subprocess
import sys

import pytest

from make_samples import make
from rarescore.scoring.result import rounded
from rarescore.tasks.events.settings import LABELS
from support import event_reference, reference
from support.commands import PUBLISHED, ROOT, assert_holds


def load(path):
    return json.loads((ROOT / path).read_text())


def test_the_script_makes_the_samples_that_are_kept(tmp_path):
    make(tmp_path)
    made = [path.relative_to(tmp_path) for path in tmp_path.rglob("*") if path.is_file()]
    assert len(made) == 15
    for path in made:
        if path.name == "metrics.json":
            assert rounded(load(path), 12) == rounded(load(tmp_path / path), 12)
        else:
            assert (tmp_path / path).read_bytes() == (ROOT / path).read_bytes(), path


def test_expected_detection_metrics_are_the_scikit_learn_loops():
    stacks, cases = load("ground-truth/a_tarball_subdirectory/val_metadata.json"), []
    for job in load("test/input/predictions.json"):
        scores = load(f"test/input/{job['pk']}/output/stacked-neoplastic-lesion-likelihoods.json")
        frames = stacks[job["inputs"][0]["image"]["name"]]
        cases += [(f["filename"], int(f["class"] == "neo"), scores[f["index"]]) for f in frames]
    _, labels, scores = zip(*sorted(cases), strict=True)
    expected = load("test/expected/metrics.json")
    assert_holds(expected, reference.thirteen_values(labels, scores), PUBLISHED)
    assert expected["warnings"] == []
    assert expected["AUROC"] == pytest.approx(0.9, abs=0.02)


def test_expected_event_metrics_are_the_plain_loops():
    truth = load("test/event-sample/ground-truth/events.json")
    predicted = load("test/event-sample/input/predictions.csv")
    expected = event_reference.figures(truth, predicted, LABELS)
    assert_holds(load("test/event-sample/expected/metrics.json"), expected, PUBLISHED)


@pytest.mark.parametrize(("sample", "labels"), [("test", "."), ("test/event-sample",) * 2])
def test_evaluate_on_json_imports_only_numpy_and_pydantic(sample, labels, tmp_path):
    words = ["--input", f"{sample}/input", "--ground-truth", f"{labels}/ground-truth"]
    command = [sys.executable, "-X", "importtime", "-m", "rarescore", "evaluate", *words]
    done = subprocess.run(
        [*command, "--output", tmp_path], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0
    loaded = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert {"numpy", "pydantic"} <= loaded
    assert not loaded & {"pandas", "pyarrow", "sklearn", "scipy", "SimpleITK", "rich", "torch"}
    assert not loaded & {"charset_normalizer", "natsort", "tabulate"}
