"""A small workbook cannot fill the memory."""

import io
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import xlsxwriter

from rarescore.files.columns import Vocabulary
from rarescore.files.reader import read_tables
from rarescore.files.sources import open_files
from rarescore.messages import Messages
from support.commands import shared, skip_unless
from support.simulate import write

PEAK = """
import resource, subprocess, sys
code = subprocess.run(sys.argv[1:]).returncode
print(code, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def xlsx_with_a_far_cell(addresses=True):
    stream, changed = io.BytesIO(), io.BytesIO()
    with xlsxwriter.Workbook(stream) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, range(40))
        sheet.write(1_000_000, 0, 1)
    with zipfile.ZipFile(stream) as source, zipfile.ZipFile(changed, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            target.writestr(name, content if addresses else re.sub(rb'<c r="\w+"', b"<c", content))
    return changed.getvalue()


FAR = {
    "xls": lambda: shared("inputs/values/far-cell.xls").read_bytes(),
    "xlsx": xlsx_with_a_far_cell,
    "xlsx without addresses": lambda: xlsx_with_a_far_cell(addresses=False),
}


@pytest.mark.parametrize("kind", FAR)
def test_evaluate_refuses_a_far_cell_within_300_megabytes(kind):
    skip_unless(sys.platform == "linux", "only Linux limits a process's memory")
    write(Path("in/predictions.csv"), FAR[kind]())
    # Labels of long videos allow a large upload, so the limit on cells does not come first.
    write(Path("truth/events.csv"), "video_id,start,end,label\n1,0,3000000,colon\n")
    words = "evaluate", "--input", "in", "--ground-truth", "truth", "--output", "out"
    command = [sys.executable, "-c", PEAK, sys.executable, "-m", "rarescore", *words]
    done = subprocess.run(command, capture_output=True, text=True)
    code, kibibytes = map(int, done.stdout.split())
    assert (code, "cells far from the table" in done.stderr) == (1, True)
    assert kibibytes * 1024 < 300e6


def test_an_ordinary_xls_file_is_read():
    far = shared("inputs/values/far-cell.xls").read_bytes()
    number_record = b"\x7e\x02\x0a\x00"  # its type and length; the row and the column follow
    near = far.replace(number_record + b"\xff\xff\xff\x00", number_record + b"\x01\x00\x01\x00")
    (source,) = open_files(write(Path("a.xls"), near)).data()
    (table,) = read_tables(source, Vocabulary(frozenset({"score"})), Messages())
    assert table.require("score", "").numbers().tolist() == [1]
