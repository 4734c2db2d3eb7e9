"""What counts toward the limit on an upload, in the container and in `check`."""

import gzip
import io
from pathlib import Path

import pandas as pd
import pytest

from rarescore import limits
from rarescore.files.reader import read_tables
from rarescore.files.sources import open_files
from rarescore.inputs.schema import CASE_SCHEMA
from rarescore.messages import InputError, Messages
from support.commands import run
from support.simulate import write

LIMIT = 10_000
FULL = "id,score\n" + "a,1\n" * 2497 + "a,1"


def parquet(rows):
    stream = io.BytesIO()
    pd.DataFrame({"score": [True] * rows}).to_parquet(stream)
    return stream.getvalue()


def read_twice(files):
    for source in [*files.data(), *files.only(*files.sources).data()]:
        read_tables(source, CASE_SCHEMA.words, Messages())


def in_the_container():
    read_twice(open_files("upload", LIMIT))


def in_check():
    read_twice(files := open_files("upload"))
    files.require_within(LIMIT, Messages())


def upload(contents):
    for number, content in enumerate(contents):
        path = write(Path("upload", f"{number}.csv"), "")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.mark.parametrize("read", [in_the_container, in_check])
def test_a_text_file_counts_by_its_bytes_alone(read):
    assert len(FULL) == LIMIT
    upload([FULL])
    read()
    upload([FULL + "0"])
    with pytest.raises(InputError, match="far larger"):
        read()


@pytest.mark.parametrize("read", [in_the_container, in_check])
@pytest.mark.parametrize(
    "contents",
    [
        [gzip.compress(FULL.encode() + b"0")],
        ["id,score" + "," * 200 + "\na,1" + "," * 200 + "\n" * 100],
        [FULL[:6001]] * 2,
        [parquet(6000)] * 2,
    ],
    ids=["unpacked", "blank cells", "two files", "packed cells"],
)
def test_what_unpacks_past_the_limit_is_refused(read, contents):
    upload(contents)
    with pytest.raises(InputError, match="far larger"):
        read()


def test_json_is_counted_before_it_is_parsed(monkeypatch):
    monkeypatch.setattr(limits, "JSON_VALUES", 100)
    upload(["[" + "[]," * 60 + "broken"])
    with pytest.raises(InputError, match="limit of 100 values"):
        in_check()


@pytest.mark.parametrize(
    ("labels", "header", "row"),
    [
        ("id,label\na,1\nb,0\n", "id,score,note\nb,0.1,\n", "a,0.9,"),
        (
            "video_id,start,end,label\nv,0,9,mouth\n",
            "video_id,start,end,label,note\n",
            "v,0,9,mouth,",
        ),
    ],
    ids=["detection", "events"],
)
def test_check_and_the_container_agree_to_the_byte(labels, header, row, monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_FOR_A_VIDEO", LIMIT)
    monkeypatch.setattr(limits, "upload_of_scores", lambda *_: LIMIT)
    write(Path("truth/labels.csv"), labels)
    for size, code in (LIMIT, 0), (LIMIT + 1, 1):
        upload([(header + row).ljust(size, "x")])
        checked = run("check", "upload", "--cases", "truth")
        scored = run("evaluate", "--input", "upload", "--ground-truth", "truth", "--output", "out")
        assert (checked.code, scored.code) == (code, code), (checked, scored)
