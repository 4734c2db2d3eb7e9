"""Seeded damage to good files: any outcome will do but a traceback or a stray warning."""

import gzip
import io
import json
import os
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rarescore.files import delimited
from support import simulate
from support.commands import run
from support.simulate import write

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "40"))
PIECES = [*b',;\t"\n\r [{]}:-.e\\\x00\xff09']
WORDS = [b"", b"nan", b"1e999", b"null", b"true", b"-1", b"label", b"score", b"index", b"\xc2\xb2"]
VALUES = [
    None,
    True,
    -1,
    0,
    1.5,
    10**30,
    "",
    "x",
    "\ud800",
    "colon",
    [],
    {},
    [[]],
    [None],
    {"a": 1},
]

Y, S = simulate.scored_cases(9, 3)
TABLE = pd.DataFrame({"id": list("abcdefghijkl"), "label": Y, "score": S.round(3), "fold": Y})
STACKS = simulate.stack_labels(Y, frames=6)
EVENTS = simulate.event_pair(videos=2, frames=1200)[0]
for video in EVENTS["videos"]:
    del video["events"][3:]


def binary(save):
    stream = io.BytesIO()
    save(stream)
    return stream.getvalue()


SEEDS = {
    "csv": (TABLE.to_csv(), TABLE.to_csv()),
    "bare csv": (
        TABLE.iloc[:, :3].to_csv(sep=";", decimal=",", header=False, index=False),
        TABLE.to_csv(),
    ),
    "records": (TABLE.to_dict("records"), TABLE.to_dict("list")),
    "by id": (dict(zip(TABLE.id, S, strict=True)), TABLE.to_dict("split")),
    "stacks": ({name: S[:6].tolist() for name in STACKS}, STACKS),
    "parquet": (TABLE.to_parquet(), gzip.compress(TABLE.to_csv().encode(), mtime=0)),
    "numpy": (binary(lambda f: np.save(f, S)), binary(lambda f: np.savez(f, labels=Y))),
    "workbook": (binary(lambda f: TABLE.to_excel(f, engine="xlsxwriter")), TABLE.to_csv()),
    "events": (EVENTS, EVENTS),
    "event tables": (
        "video_id,start,end,label\n1,0,9,\"['mouth', 'blood']\"\n1,10,20,colon\n2,,,\n",
        "video,index,mouth,colon\n1,0,1,0\n1,5,1,0\n1,10,0,1\n2,3,0,1\n",
    ),
}


def damaged(content, rng):
    if not isinstance(content, str | bytes):
        if rng.random() < 0.7:
            return json.dumps(with_one_value_changed(json.loads(json.dumps(content)), rng))
        content = json.dumps(content)
    data = bytearray(content.encode() if isinstance(content, str) else content)
    for _ in range(rng.randint(1, 4)):
        place = rng.randrange(rng.choice([min(30, len(data)), len(data)]) + 1)
        piece = rng.choice([bytes([rng.choice(PIECES)]), rng.choice(WORDS)])
        data[place : place + rng.choice([0, 1, 1, len(piece), 8, 10**6])] = piece
    return bytes(data)


def with_one_value_changed(node, rng):
    if not isinstance(node, list | dict) or not node or rng.random() < 0.15:
        return rng.choice(VALUES)
    key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    if rng.random() < 0.1:
        del node[key]
    else:
        node[key] = with_one_value_changed(node[key], rng)
    return node


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", SEEDS)
def test_damage_never_gives_a_traceback(kind, monkeypatch):
    rng, codes = random.Random(kind), set()
    for number in range(ROUNDS):
        monkeypatch.setattr(delimited, "LARGE", rng.choice([0, 10**9]))
        pair = list(SEEDS[kind])
        if number:
            pair[number % 2] = damaged(pair[number % 2], rng)
        data, labels = write(Path("data"), pair[0]), write(Path("labels"), pair[1])
        outcome = run("score", data, "--labels", labels, "--iterations", 2, "--json")
        assert outcome.code == 0 or (number and outcome.refused(outcome.code))
        checked = run("check", data, "--cases", labels)
        codes |= {outcome.code, checked.code, run("score", data, "--iterations", 2).code}
    assert {0, 1, 3} <= codes <= {0, 1, 2, 3}


def test_damage_to_the_job_list_is_never_unexpected():
    rng = random.Random(0)
    jobs = simulate.write_input(Path("in"), STACKS, S)
    write(Path("labels.json"), STACKS)
    for _ in range(3 * ROUNDS):
        write(Path("in/predictions.json"), damaged(jobs, rng))
        outcome = run(
            "evaluate", "--input", "in", "--ground-truth", "labels.json", "--output", "out"
        )
        assert "unexpected" not in outcome.err
        assert (outcome.code == 0) == Path("out/metrics.json").exists()
