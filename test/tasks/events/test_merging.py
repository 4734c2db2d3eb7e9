"""Merged spans are the runs of the frames that any span covers."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rarescore import limits
from rarescore.metrics.events import Spans, merged

SPANS = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 30), st.integers(1, 6)), max_size=20)


@given(SPANS, st.sampled_from([0, limits.LAST_FRAME - 36]))
def test_merged_spans_equal_the_runs_of_frames(spans, origin):
    cell, start, length = np.array(spans, dtype=np.int64).reshape(-1, 3).T
    runs = merged(Spans(cell, origin + start, origin + start + length - 1))
    frames = sorted({(c, origin + s + step) for c, s, size in spans for step in range(size)})
    starts = [(c, frame) for c, frame in frames if (c, frame - 1) not in frames]
    ends = [frame for c, frame in frames if (c, frame + 1) not in frames]
    assert np.transpose(runs).tolist() == [[*s, end] for s, end in zip(starts, ends, strict=True)]
