"""Nothing is written over, and nothing written can steer a terminal."""

from pathlib import Path

import pytest

from rarescore.files.output import csv_text, new_file, new_folder, write_file
from rarescore.messages import UsageError
from support.commands import run
from support.simulate import write


def test_of_two_runs_on_one_file_the_first_to_finish_keeps_it(here):
    with pytest.raises(UsageError, match="--force"), new_file(Path("a.csv")) as draft:
        draft.write_text("later")
        write_file(Path("a.csv"), "earlier")
    assert {path.name: path.read_text() for path in here.iterdir()} == {"a.csv": "earlier"}


def test_of_two_runs_on_one_folder_the_first_to_finish_keeps_it(here):
    with pytest.raises(UsageError, match="not an empty folder"), new_folder(Path("out")) as draft:
        write(draft / "later", "")
        write(Path("out/earlier"), "")
    assert [path.name for path in here.rglob("*")] == ["out", "earlier"]


def test_terminal_escapes_are_spelt_out_and_such_ids_still_join():
    ids = ["a\x1b[2J", "b\x9b1m\r", "\u202ec"]
    text = csv_text([("id", "score"), *zip(ids, [0.1, 0.9, 0.2], strict=True)])
    assert text.replace("\n", "").isprintable()
    assert r"a\x1b[2J" in text
    labels = write(Path("labels.json"), dict(zip(ids, [0, 1, 0], strict=True)))
    assert run("score", write(Path("a.csv"), text), "--labels", labels, "--json").json["AUROC"] == 1
