"""Ids left in Arrow behave as a list of them does."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rarescore
from rarescore.files.arrow import ArrowText
from support import simulate

IDS = st.lists(st.text("ab7é\U0001f600\uffff", max_size=20), min_size=1, max_size=30)


def held(ids, cut, kind):
    return ArrowText(pa.chunked_array([pa.array(["x", *ids], kind)[1:][:cut], ids[cut:]], kind))


@given(IDS, st.integers(0, 5), st.sampled_from([pa.string(), pa.large_string()]), st.randoms())
def test_distinctness_order_and_join(ids, cut, kind, rng):
    ours, rows = held(ids, cut, kind), np.arange(len(ids))
    assert list(ours) == ids
    assert ours.surely_distinct() == (len(set(ids) - {""}) == len(ids))
    assert ours.in_order(rows).tolist() == sorted(rows, key=ids.__getitem__)
    wanted = rng.sample(ids, len(ids))
    assert [ids[row] for row in ours.places_of(held(wanted, 1, kind))] == wanted
    assert ours.places_of(held(["other", *wanted[1:]], 1, kind)) is None


@pytest.mark.parametrize("iterations", [1, 3000])
def test_threads_change_no_result(iterations, monkeypatch):
    cases = simulate.scored_cases(23_000, 300)
    alone = rarescore.score(*cases, iterations=iterations)
    monkeypatch.setattr("rarescore.tasks.detection.rare25._POSITIVES_FOR_THREADS", 1)
    assert rarescore.score(*cases, iterations=iterations) == alone
