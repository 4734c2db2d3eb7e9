"""Checked labels of the detection task, and the cases that each target counts of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarescore.arrays import Bools, Floats, Ints
from rarescore.display import counted, printable
from rarescore.files.columns import Column
from rarescore.inputs.cases import CaseTable, GroundTruth, Subset
from rarescore.metrics.metric import BinaryCases, GradedCases
from rarescore.scoring.resampling import Units, number_units
from rarescore.tasks.detection.targets import DetectionMetric, Target

TargetAnswers = NDArray[np.int8]
"""For each row of the labels: 1 for positive, 0 for negative, and -1 for left out."""


@dataclass(frozen=True, eq=False, kw_only=True)
class DetectionTruth(GroundTruth):
    """A label for each row. `positive` is for the ranked metric's first target."""

    positive: Bools
    classes: Column | None = None
    """Each case's class, as the labels spell it."""
    answers: Mapping[Target, TargetAnswers] = field(default_factory=dict)
    """Each target's label for each row. Empty if `is_plain_binary`, as `positive` then says all."""
    grades: Mapping[Target, Ints] = field(default_factory=dict)
    """For a target of grades, each row's place in its list. It is positive above the lowest."""
    merged_by: Column | None = None
    """The column of `aggregate`, whose rows make one case."""

    @property
    def is_plain_binary(self) -> bool:
        """Whether there is one target, on which each row is a case of its own."""
        return not self.answers

    @property
    def is_stacked(self) -> bool:
        """Whether the labels came stack by stack, and not as a flat sheet."""
        return any(column.derived and column.key == "stack" for column in self.cases.columns)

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

    @property
    def positives(self) -> Sequence[Bools]:
        """Those of each target."""
        return [positives_of_target(target, self) for target in self.answers] or [self.positive]

    @property
    def used_columns(self) -> Sequence[Column]:
        """The labels and the column of `aggregate` too."""
        return [*super().used_columns, *filter(None, [self.classes, self.merged_by])]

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

    def take(self, rows: Ints) -> "DetectionTruth":
        """These rows, which rise and may repeat."""
        return DetectionTruth(
            name=self.name,
            cases=self.cases.take(rows),
            positive=self.positive[rows],
            classes=self.classes and self.classes.take(rows),
            answers={target: answers[rows] for target, answers in self.answers.items()},
            grades={target: grades[rows] for target, grades in self.grades.items()},
            merged_by=self.merged_by and self.merged_by.take(rows),
        )

    def part(self, subset: Subset) -> "DetectionTruth":
        """A cohort or group as labels of its own. The whole is `self`, with its excluded rows."""
        if subset is self.whole:
            return self
        if subset not in self.cache:
            self.cache[subset] = self.take(subset.rows)
        part: DetectionTruth = self.cache[subset]
        return part

    @cached_property
    def positives_in_id_order(self) -> Ints:
        """The rows of the positives, as RARE25's draws number them."""
        return self.cases.in_id_order(np.flatnonzero(self.positive))

    @cached_property
    def units(self) -> Units:
        """Patients where they are known, and else cases. Each target's positives are a stratum."""
        if self.cases.patients or self.merged_by is None:
            name, key = "patient" if self.cases.patients else "image", self.cases.unit_numbers
        else:
            name, key = "case", self.merged_by.sorted_codes().codes
        return number_units(name, key, self.positives, self.counted)


class TargetLabels(NamedTuple):
    """The cases of one target: without the ignored classes, and merged as `aggregate` says."""

    truth: DetectionTruth
    """One row per case, with its label, id and patient."""
    rows: Ints
    """The rows of the whole labels that count. Those of one case stand together."""
    starts: Ints | None = None
    """Where each case starts in `rows`, if rows are merged."""

    @property
    def first_rows(self) -> Ints:
        """For each case, one row of the whole labels."""
        return self.rows if self.starts is None else self.rows[self.starts]

    def case_scores(self, row_scores: Floats, how: str | None) -> Floats:
        """A score per case, from one per row. `how` merges a case's rows: 'mean' or 'max'."""
        if self.starts is None:
            return row_scores if len(row_scores) == len(self.rows) else row_scores[self.rows]
        scores, starts = row_scores[self.rows], self.starts
        highest: Floats = np.maximum.reduceat(scores, starts)
        if how == "max":
            return highest
        # An exact sum does not depend on the order of the rows. Huge scores must not overflow it.
        scale, ends = 2.0**64 if np.abs(scores).max() > 1e280 else 1, [*starts[1:], len(scores)]
        sums = [
            math.fsum(scores[start:end] / scale) for start, end in zip(starts, ends, strict=True)
        ]
        mean = sums / np.subtract(ends, starts) * scale
        # Rounding must not part equal scores by the number of their rows.
        return np.clip(mean, np.minimum.reduceat(scores, starts), highest)


@dataclass(frozen=True, eq=False)
class TargetCases(BinaryCases):
    """One submission's scores for the cases of a target."""

    labels: TargetLabels


@dataclass(frozen=True, eq=False)
class GradedTargetCases(TargetCases, GradedCases):
    """One submission's grades for the cases of a target."""


def labels_for(target: Target, truth: DetectionTruth) -> TargetLabels:
    """The cases that a target counts."""
    if truth.is_plain_binary:
        return TargetLabels(truth, truth.rows)
    if target not in truth.cache:
        counted = truth.answers[target] >= 0
        truth.cache[target] = _select(
            truth, positives_of_target(target, truth), np.flatnonzero(counted)
        )
    labels: TargetLabels = truth.cache[target]
    return labels


def positives_of_target(target: Target, truth: DetectionTruth) -> Bools:
    """Which rows are positive. Of grades, those above the lowest that these rows have."""
    if target not in truth.grades:
        return truth.positive if truth.is_plain_binary else truth.answers[target] == 1
    grades, counted = truth.grades[target], truth.answers[target] >= 0
    above_lowest: Bools = counted & (grades > grades.min(where=counted, initial=len(target.grades)))
    return above_lowest


def _select(truth: DetectionTruth, positive: Bools, rows: Ints) -> TargetLabels:
    if truth.merged_by is None or not len(rows):
        single = replace(truth, positive=positive, answers={})
        return TargetLabels(single if len(rows) == len(positive) else single.take(rows), rows)
    names, case_of_row = truth.merged_by.sorted_codes()
    rows = rows[np.argsort(case_of_row[rows], kind="stable")]
    kept, starts = np.unique(case_of_row[rows], return_index=True)
    ids, patients = [names[number] for number in kept.tolist()], truth.cases.patients
    merged = DetectionTruth(
        name=truth.name,
        cases=CaseTable(len(kept), ids, patients=patients and patients.take(rows[starts])),
        positive=np.logical_or.reduceat(positive[rows], starts),
    )
    return TargetLabels(merged, rows, starts)


def shortfall(truth: DetectionTruth, metric: DetectionMetric, fewest: int) -> str | None:
    """A public clause on why a metric has no value, if a class has under `fewest` cases."""
    for target in metric.targets:
        positive = labels_for(target, truth).truth.positive
        for side, members in ("positive", positive), ("negative", ~positive):
            if np.count_nonzero(members) < fewest:
                of_target = f" for {target.name}" if target.name else ""
                if fewest == 1:
                    return f"there is no {side} case{of_target}"
                # In a cohort, naming the side would tell its cases' labels.
                return f"there are under {fewest} cases of a class{of_target}"
    return None
