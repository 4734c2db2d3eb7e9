"""A column gives the same answers in whichever form it holds its cells."""

import numpy as np
import pyarrow as pa
import pytest

from rarescore.files.arrow import ArrowText
from rarescore.files.columns import SAMPLE, Column

VALUES = [2, 0.5, 2, 7] * SAMPLE
TEXT = ["2", "0.5", "2", "7"] * SAMPLE
FORMS = {
    "list": lambda: TEXT,
    "function": lambda: TEXT.copy,
    "arrow": lambda: ArrowText(pa.chunked_array([TEXT[:3], TEXT[3:]])),
    "numbers": lambda: np.array(VALUES),
    "json": lambda: np.array(VALUES, dtype=object),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_cells(form):
    column = Column("a", FORMS[form]())
    values, codes = column.codes()
    assert [values[code] for code in codes] == list(column.ids()) == column.text() == TEXT
    assert column.numbers().tolist() == VALUES
    assert column.sample() == TEXT[:SAMPLE]
    assert column.sorted_codes().values == ["0.5", "2", "7"]
    assert column.take(np.array([3, 1])).text() == ["7", "0.5"]


@pytest.mark.parametrize("form", ["arrow", "numbers"])
def test_numbers_and_codes_need_no_string_per_cell(form, monkeypatch):
    monkeypatch.delattr(Column, "text")
    monkeypatch.delattr(ArrowText, "_listed")
    column = Column("a", FORMS[form]())
    assert column.numeric
    assert column.numbers().tolist() == VALUES
    assert column.sorted_codes().codes[:4].tolist() == [1, 0, 1, 2]


def test_only_a_json_list_refuses_quoted_numbers():
    cells = np.array([0.5, "0.5", True, None], dtype=object)
    assert np.isnan(Column("a", cells).numbers()).tolist() == [False, True, True, True]
    assert (
        Column("a", ArrowText(pa.chunked_array([["0,5", "50%"]]))).numbers().tolist() == [0.5] * 2
    )
