"""A file phase may ask for more than the upload, and the platform puts it all in one folder."""

import json
import shutil
from pathlib import Path

import pytest

from support import simulate
from support.commands import ROOT, run

ADDITIONAL = {
    "method-description.json": '"A ResNet"',
    "tables/training-log.csv": "id,score\nepoch1,0.3\n",
    "images/architecture": None,
}


def evaluate(truth, upload, additional, key="socket"):
    """inputs.json lists each input's socket, the upload's among them."""
    for path, content in additional.items():
        simulate.write(Path("input", path if content else f"{path}/1.npy"), content or "pixels")
    sockets = [{"slug": Path(path).stem, "relative_path": path} for path in [upload, *additional]]
    values = [{key: socket, "value": None, "file": None, "image": None} for socket in sockets]
    simulate.write(Path("input/inputs.json"), values)
    done = run("evaluate", "--input", "input", "--ground-truth", truth, "--output", "result")
    assert done.code == 0, done.err
    return json.loads(Path("result/metrics.json").read_text())


@pytest.mark.parametrize("key", ["socket", "interface"])
@pytest.mark.parametrize(
    ("upload", "file"), [("predictions.csv", "predictions.csv"), ("predictions.zip", "a/b.txt")]
)
def test_an_additional_input_changes_no_result(upload, file, key):
    simulate.write(Path("labels.csv"), "id,label\na,1\nb,0\nc,0\n")
    simulate.write(Path("input", file), "id,score\na,0.5\nb,0.1\nc,0.9\n")
    alone = evaluate("labels.csv", upload, {})
    assert alone["AUROC Full Dataset"] == 0.5
    assert evaluate("labels.csv", upload, ADDITIONAL, key) == alone


def test_the_same_holds_for_events():
    sample = ROOT / "test/event-sample"
    shutil.copytree(sample / "input", "input")
    found = evaluate(sample / "ground-truth", "predictions.csv", ADDITIONAL)
    assert found["Score"] == json.loads((sample / "expected/metrics.json").read_text())["Score"]


def test_check_passes_over_them_too():
    simulate.write(Path("labels.csv"), "id,label\na,1\nb,0\n")
    simulate.write(Path("input/predictions.csv"), "id,score\na,0.5\nb,0.1\n")
    evaluate("labels.csv", "predictions.csv", ADDITIONAL)
    assert run("check", "input", "--cases", "labels.csv", "--json").json["problems"] == []
