"""Checked labels of the detection task."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rarescore.arrays import Bools, Ints
from rarescore.cases.model import Cases
from rarescore.files.tables.columns import BulkText, Column


@dataclass(frozen=True)
class Truth:
    """Labels with both classes present."""

    cases: Cases
    positive: Bools
    patients: Column | None = None
    columns: Sequence[Column] = ()
    """What else is known of each case, for `--by`."""
    classes: Column | None = None
    """Each case's class, as the labels spell it."""

    @cached_property
    def positives_in_draw_order(self) -> Ints:
        """The rows of the positives, as the draws number them: by id as text, else as given."""
        return self._by_id(np.flatnonzero(self.positive))

    @cached_property
    def rows_in_draw_order(self) -> Ints:
        """Every row in that same order, for schemes that also resample the negatives."""
        return self._by_id(np.arange(self.cases.count))

    @cached_property
    def patient_numbers(self) -> Ints | None:
        """Each case's patient, numbered in the sorted order of the patients' ids."""
        return None if self.patients is None else self.patients.sorted_codes()[1]

    def _by_id(self, rows: Ints) -> Ints:
        if isinstance(self.cases.ids, BulkText):
            return self.cases.ids.in_order(rows)
        ordered: list[int] = rows.tolist()
        if stacks := self.cases.stacks:
            stack = np.repeat(np.array(list(stacks), dtype=object), list(stacks.values()))
            ordered.sort(key=stack.__getitem__)
        if self.cases.ids is not None:
            ordered.sort(key=self.cases.ids.__getitem__)
        return np.array(ordered, dtype=np.int64)
