"""The readers give the number that was typed. A rank metric would not notice 50% read as 50."""

import io
from math import nan
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from rarescore.files import delimited
from rarescore.files.columns import Vocabulary
from rarescore.files.reader import read_tables
from rarescore.files.sources import open_files
from rarescore.messages import Messages
from support.simulate import write

WORDS = Vocabulary(frozenset({"id", "score"}))

SPELLINGS = [
    (["0.5", ".25", "1.", "+2", "-3", "007"], [0.5, 0.25, 1, 2, -3, 7]),
    (["50%", "12.5 %", "100%", "0.25"], [0.5, 0.125, 1, 0.25]),
    (["12,5%", "0,25", "-1,5", ",5", "3"], [0.125, 0.25, -1.5, 0.5, 3]),
    (["1e-3", "2.5E+2", "1e-300"], [0.001, 250, 1e-300]),
    (["1,5E-02", "0,001"], [0.015, 0.001]),
    (["\N{MINUS SIGN}0.5", "1e\N{MINUS SIGN}2"], [-0.5, 0.01]),
    (["[0.5]", "tensor(0.25)", "np.float32(0.125)"], [0.5, 0.25, 0.125]),
    ([" 0.5 ", "\N{NO-BREAK SPACE}2"], [0.5, 2]),
    (["0.1", "0.30000000000000004"], [0.1, 0.1 + 0.2]),
    (["1,234", "2,500"], [1.234, 2.5]),
    (["987", "1,234"], [987, nan]),
    (["0.5", "0,5"], [0.5, nan]),
    (["1", "", "NA", "TRUE", "1_0", "0x10", "1 000", "1/2"], [1, *[nan] * 7]),
]


def scores_in(content):
    (source,) = open_files(write(Path("data"), content)).data()
    (table,) = read_tables(source, WORDS, Messages())
    return table.columns[-1].numbers()


def saved(form, scores):
    table = pd.DataFrame({"id": [f"case_{n}" for n in range(len(scores))], "score": scores})
    stream = io.BytesIO()
    if form == "xlsx":
        table.to_excel(stream, index=False, engine="xlsxwriter")
    elif form == "parquet":
        table.to_parquet(stream)
    elif form == "npz":
        np.savez(stream, score=np.array(scores))
    elif form == "json":
        return table.to_dict("records")
    else:
        table.to_csv(stream, index=False, sep=";" if form == "semicolons" else ",")
    return stream.getvalue()


@pytest.mark.parametrize(
    "form", ["csv", "large csv", "semicolons", "xlsx", "parquet", "npz", "json"]
)
def test_each_spelling_gives_its_number(form, monkeypatch):
    if form == "large csv":
        monkeypatch.setattr(delimited, "LARGE", 0)
    for cells, expected in SPELLINGS:
        np.testing.assert_array_equal(scores_in(saved(form, cells)), expected, str(cells))


@pytest.mark.parametrize("form", ["csv", "large csv", "parquet", "npz", "json"])
def test_floats_come_back_to_the_last_bit(form, monkeypatch):
    if form == "large csv":
        monkeypatch.setattr(delimited, "LARGE", 0)

    @given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5))
    def check(scores):
        assert scores_in(saved(form, scores)).tolist() == scores

    check()


def test_a_workbook_gives_the_stored_number_whatever_its_format():
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "score")
        sheet.write(1, 0, 0.5, book.add_format({"num_format": "0%"}))
        sheet.write(2, 0, 0.123456, book.add_format({"num_format": "0.0"}))
        sheet.write_formula(3, 0, "=1/4", None, 0.25)
    assert scores_in(stream.getvalue()).tolist() == [0.5, 0.123456, 0.25]
