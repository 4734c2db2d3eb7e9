"""Checked labels of the detection task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarescore.arrays import Bools, Ints
from rarescore.cases.groups import rows_of_each_value
from rarescore.cases.model import Cases
from rarescore.display import counted, printable
from rarescore.files.tables.columns import BulkText, Column
from rarescore.tasks.detection.targets import Target

Answers = NDArray[np.int8]
"""For each row of the labels: 1 for positive, 0 for negative, and -1 for left out."""


@dataclass(frozen=True)
class Truth:
    """Labels, row by row. `positive` is for the ranked metric's first target."""

    cases: Cases
    positive: Bools
    patients: Column | None = None
    columns: Sequence[Column] = ()
    """What else is known of each case, for `--by`."""
    classes: Column | None = None
    """Each case's class, as the labels spell it."""
    answers: Mapping[Target, Answers] = field(default_factory=dict)
    """Each target's label for each row. Empty if `is_plain_binary`, as `positive` then says all."""
    grades: Mapping[Target, Ints] = field(default_factory=dict)
    """For a target of grades, each row's place in its list. It is positive above the lowest."""
    merged_by: Column | None = None
    """The column of `aggregate`, whose rows make one case."""
    cohorts: Column | None = None
    excluded: Bools | None = None
    """The rows that count as never having been in the set."""
    cache: dict[object, Any] = field(default_factory=dict, init=False, repr=False, compare=False)
    """What follows from the labels alone, kept so that all teams share the work."""

    @property
    def is_plain_binary(self) -> bool:
        """Whether there is one target, on which each row is a case of its own."""
        return not self.answers

    @property
    def is_stacked(self) -> bool:
        """Whether the labels came stack by stack, and not as a flat sheet."""
        return any(column.derived and column.key == "stack" for column in self.columns)

    @property
    def unit(self) -> str:
        """What a sample of both classes draws."""
        return "patient" if self.patients else "case" if self.merged_by else "image"

    @cached_property
    def rows(self) -> Ints:
        """Every row's number."""
        return np.arange(self.cases.count)

    @cached_property
    def counted(self) -> Bools:
        """The rows that some target counts."""
        if self.is_plain_binary:
            return np.ones(self.cases.count, dtype=bool)
        counted: Bools = np.max(list(self.answers.values()), axis=0) >= 0
        return counted

    def describe(self) -> str:
        """The labels in a few words, for the organiser."""
        target, answers = next(iter(self.answers.items()), (Target(), self.positive))
        left_out, negatives, positives = np.bincount(answers + 1, minlength=3).tolist()
        text = f"{counted(positives, 'positive')} and {counted(negatives, 'negative')}"
        if target.grades:
            text = counted(positives + negatives, "graded case")
        text += f" for {printable(target.name)}" if target.name else ""
        text += f" ({left_out:,} more left out)" if left_out else ""
        stacks = self.cases.stacks
        return f"{text} in {counted(len(stacks), 'stack')}" if stacks else text

    def subset(self, rows: Ints) -> "Truth":
        """These rows, which are in rising order."""
        ids, stacks = self.cases.ids, self.cases.stacks
        if stacks:
            sizes = np.diff(np.searchsorted(rows, np.cumsum([0, *stacks.values()])))
            stacks = dict(zip(stacks, sizes.tolist(), strict=True))
        names = None if ids is None else list(map(list(ids).__getitem__, rows.tolist()))
        return Truth(
            Cases(len(rows), names, stacks),
            self.positive[rows],
            self.patients and self.patients.take(rows),
            answers={target: answers[rows] for target, answers in self.answers.items()},
            grades={target: grades[rows] for target, grades in self.grades.items()},
            merged_by=self.merged_by and self.merged_by.take(rows),
        )

    def groups(self, column: Column) -> "dict[str, Part]":
        """Each value of a column with its rows that count. Numbers come in their own order."""
        if column not in self.cache:
            self.cache[column] = {
                name: Part(rows=rows, truth=self.subset(rows))
                for name, rows in rows_of_each_value(column, self.counted).items()
            }
        return dict(self.cache[column])

    @cached_property
    def positives_in_draw_order(self) -> Ints:
        """The rows of the positives, as the draws number them: by id as text, else as given."""
        return self._by_id(np.flatnonzero(self.positive))

    @cached_property
    def rows_in_draw_order(self) -> Ints:
        """Every row in that same order, for schemes that also resample the negatives."""
        return self._by_id(self.rows)

    @cached_property
    def patient_numbers(self) -> Ints | None:
        """Each case's patient, numbered in the sorted order of the patients' ids."""
        return None if self.patients is None else self.patients.sorted_codes().codes

    def _by_id(self, rows: Ints) -> Ints:
        if isinstance(self.cases.ids, BulkText):
            return self.cases.ids.in_order(rows)
        if self.cases.ids is None and not self.cases.stacks:
            return rows
        ordered: list[int] = rows.tolist()
        if stacks := self.cases.stacks:
            stack = np.repeat(np.array(list(stacks), dtype=object), list(stacks.values()))
            ordered.sort(key=stack.__getitem__)
        if self.cases.ids is not None:
            ordered.sort(key=self.cases.ids.__getitem__)
        return np.array(ordered, dtype=np.int64)


class Part(NamedTuple):
    """Some rows of the labels, such as a cohort's."""

    rows: Ints
    truth: Truth
    """Those rows as labels of their own."""
