"""Checked labels and predictions of the detection task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from rarescore.arrays import Bools, Floats, Ints
from rarescore.files.tables.columns import BulkText, Column


@dataclass(frozen=True)
class Cases:
    """Which cases there are: all that reading a submission needs, and no label."""

    count: int
    ids: Sequence[str] | None = None
    stacks: Mapping[str, int] | None = None
    """The frames of each stack. Cases run stack by stack, in frame order."""
    row_numbers: Sequence[str] | None = None
    """A saved pandas index of whole numbers, which may or may not be meant as ids."""
    chose_ids: bool = False
    """Whether `--id-column` named the column that the ids came from."""
    public_ids: Sequence[str] | None = None
    """What participants call the cases, where `ids` are hidden. The draws still follow `ids`."""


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


@dataclass(frozen=True)
class Submission:
    """One finite score per case, in the order of the labels."""

    scores: Floats
    parts: Mapping[str, Floats] = field(default_factory=dict)
    """The scores of each stack, under a name that its author knows."""
    columns: Sequence[Column] = ()
    """The other columns of its table, in the order of the labels."""
