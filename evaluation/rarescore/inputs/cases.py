"""The cases of a test set, which every task shares, and the subsets that figures are given for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from rarescore.arrays import Bools, Ints
from rarescore.display import BLANK_GROUP, counted, natural
from rarescore.files.columns import MISSING, BulkText, Column
from rarescore.inputs.ids import IdIndex, match_ids
from rarescore.messages import Messages
from rarescore.spelling import value_key

_NOBODY = MISSING | {"unknown", "missing", "-1"}


def names_nobody(cell: str) -> bool:
    """Whether a cell among the patients is blank, or a word such as NA."""
    return cell.casefold() in _NOBODY


@dataclass(frozen=True, eq=False)
class CaseTable:
    """A row for each case: all that is known of it but its label."""

    count: int
    ids: Sequence[str] | None = None
    public_ids: Sequence[str] | None = None
    """What participants call the cases, where `ids` are hidden. The samples still follow `ids`."""
    patients: Column | None = None
    """Each case's patient. A case whose patient is not known has one of its own."""
    incomplete_patients: Column | None = None
    """The column of the patients as it was given, if it leaves some unknown."""
    cohorts: Column | None = None
    excluded: Bools | None = None
    """The rows that count as never having been in the set. A submission may still name them."""
    columns: Sequence[Column] = ()
    """What the labels say of each case, such as its centre."""
    stacks: Mapping[str, int] | None = None
    """The number of frames in each stack. Cases run stack by stack, in frame order."""
    row_numbers: Sequence[str] | None = None
    """A saved pandas index of whole numbers, which may or may not be meant as ids."""
    chose_ids: bool = False
    """Whether `--id-column` named the column that the ids came from."""
    repeats: bool = False
    """Whether a case has a row in several groups of `--by`, so that the rows must not be pooled."""
    unpredicted: int = 0
    """How much `--partial` left out, for the signature: cases, or rows with a blank score."""

    @property
    def names(self) -> Sequence[str]:
        """The ids, or where there are none, `row 1`, `row 2` and so on."""
        return self.ids or [f"row {row + 1}" for row in range(self.count)]

    @cached_property
    def index(self) -> IdIndex:
        """The rows under their ids and their public ids.

        On the platform, ask it only about names that no participant wrote, such as a job's image.
        """
        return IdIndex(self.ids, self.public_ids)

    @property
    def included(self) -> Bools:
        """The rows that are not excluded."""
        return np.ones(self.count, dtype=np.bool_) if self.excluded is None else ~self.excluded

    @property
    def patient_column(self) -> Column | None:
        """The column of the patients as it was given, to be written or looked up in."""
        return self.incomplete_patients or self.patients

    @cached_property
    def patient_numbers(self) -> Ints | None:
        """Each case's patient, numbered in the sorted order of the patients' ids."""
        return None if self.patients is None else self.patients.sorted_codes().codes

    @cached_property
    def case_numbers(self) -> Ints:
        """Each row's place in `in_id_order`."""
        return np.argsort(self.in_id_order(np.arange(self.count)))

    @property
    def unit_numbers(self) -> Ints:
        """Each case's patient as a number. Where patients are unknown, a case is its own."""
        return self.case_numbers if self.patient_numbers is None else self.patient_numbers

    def in_id_order(self, rows: Ints) -> Ints:
        """Some rows, sorted by id as text, then by stack, and else as given.

        Seeded samples number the cases in this order, so the order of a file changes none.
        """
        if isinstance(self.ids, BulkText):
            return self.ids.in_order(rows)
        if self.ids is None and not self.stacks:
            return rows
        ordered: list[int] = rows.tolist()
        if stacks := self.stacks:
            stack = np.repeat(np.array(list(stacks), dtype=object), list(stacks.values()))
            ordered.sort(key=stack.__getitem__)
        if self.ids is not None:
            ordered.sort(key=self.ids.__getitem__)
        return np.array(ordered, dtype=np.int64)

    def with_patients(
        self, column: Column | None, case_of_row: Column | None = None
    ) -> "CaseTable":
        """The table with this column as its patients. A blank or NA is a patient for each case.

        Where several rows make one case, `case_of_row` names it, and any of them may name its
        patient.
        """
        unknown = set(filter(names_nobody, column.codes().values)) if column else set()
        if column is None or not unknown:
            return replace(self, patients=column, incomplete_patients=None)
        rows = list(
            zip(case_of_row.text() if case_of_row else self.names, column.text(), strict=True)
        )
        known = {case: patient for case, patient in rows if patient not in unknown}
        filled = [
            known.get(case, f"(unknown, of {case})") if patient in unknown else patient
            for case, patient in rows
        ]
        patients = Column(column.name, filled) if known else None
        return replace(self, patients=patients, incomplete_patients=column)

    def with_cohorts(self, column: Column, score_cohort: str | None) -> "CaseTable":
        """The table with this column as its cohorts, and the Score's spelt as the settings do."""
        column = column.in_one_spelling()
        names, codes = column.codes()
        if score_cohort is not None and score_cohort not in names:
            names = [score_cohort if value_key(n) == value_key(score_cohort) else n for n in names]
            column = Column(column.name, [names[n] for n in codes.tolist()], derived=column.derived)
        return replace(self, cohorts=column)

    def take(self, rows: Ints) -> "CaseTable":
        """These rows, which rise and may repeat."""

        def names_at(names: Sequence[str] | None) -> list[str] | None:
            return None if names is None else list(map(names.__getitem__, rows.tolist()))

        if stacks := self.stacks:
            sizes = np.diff(np.searchsorted(rows, np.cumsum([0, *stacks.values()])))
            stacks = dict(zip(stacks, sizes.tolist(), strict=True))
        return CaseTable(
            count=len(rows),
            ids=names_at(self.ids),
            public_ids=names_at(self.public_ids),
            patients=self.patients and self.patients.take(rows),
            incomplete_patients=self.incomplete_patients and self.incomplete_patients.take(rows),
            cohorts=self.cohorts and self.cohorts.take(rows),
            excluded=None if self.excluded is None else self.excluded[rows],
            columns=[column.take(rows) for column in self.columns],
            stacks=stacks,
        )


@dataclass(frozen=True, eq=False)
class Subset:
    """Rows of a `CaseTable` that get figures of their own: all that count, a cohort or a group."""

    rows: Ints
    """In rising order."""
    name: str = ""
    """No other subset of the same columns has it. The whole has none."""
    values: Mapping[str, str] = field(default_factory=dict)
    """Under the name of each column that sets the subset apart, its cell."""

    def mask(self, count: int) -> Bools:
        """Which of `count` rows are in the subset."""
        mask = np.zeros(count, dtype=np.bool_)
        mask[self.rows] = True
        return mask


@dataclass(frozen=True, eq=False, kw_only=True)
class GroundTruth:
    """The cases of a test set. Each task adds its labels in a subclass."""

    name: str
    """Where the labels came from, for a message."""
    cases: CaseTable
    cache: dict[object, Any] = field(default_factory=dict, init=False, repr=False)
    """What follows from the labels alone, kept so that all submissions share the work."""

    noun: ClassVar[str] = "case"
    """What a row is."""

    @cached_property
    def counted(self) -> Bools:
        """The rows that some metric counts."""
        return self.cases.included

    @cached_property
    def whole(self) -> Subset:
        """All rows that count."""
        return Subset(np.flatnonzero(self.counted))

    @property
    def positives(self) -> Sequence[Bools]:
        """For each thing to be found, the rows that have it. They help to tell the patients."""
        return ()

    @property
    def used_columns(self) -> Sequence[Column]:
        """The columns that the settings give a role."""
        return [self.cases.cohorts] if self.cases.cohorts else []

    @property
    def cohorts(self) -> dict[str, Subset]:
        """Each cohort under its name, if there are cohorts."""
        return self.groups([self.cases.cohorts]) if self.cases.cohorts else {}

    def cohort_or_whole(self, name: str | None) -> Subset:
        """The cohort of this name, or without a name, all rows that count."""
        return self.whole if name is None else self.cohorts[name]

    def groups(self, columns: Sequence[Column]) -> dict[str, Subset]:
        """Under its name, each set of counted rows that have the same cells in these columns.

        They come in the natural order of the first column, in which 2 is before 10, and then in
        that of the second.
        """
        if (key := tuple(columns)) not in self.cache:
            rows = self.whole.rows
            group_of_row = group_numbers(columns, self.cases.count)[rows]
            ends = np.cumsum(np.bincount(group_of_row))[:-1]
            groups = [
                (own, {column.name: column.text()[own[0]] for column in columns})
                for own in np.split(rows[np.argsort(group_of_row, kind="stable")], ends)
                if len(own)
            ]
            groups.sort(key=lambda group: list(map(natural, group[1].values())))
            has_blank = any("" in values.values() for _, values in groups)
            subsets = (
                Subset(own, _group_name(values, has_blank), values) for own, values in groups
            )
            self.cache[key] = {subset.name: subset for subset in subsets}
        return dict(self.cache[key])

    def describe(self) -> str:
        """The labels in a few words."""
        return counted(len(self.whole.rows), self.noun)


def _group_name(values: Mapping[str, str], some_are_blank: bool) -> str:
    """The cells in one text. Those that could make two groups alike stand in quotes."""

    def shown(cell: str) -> str:
        like_several = len(values) > 1 and "," in cell
        like_blank = some_are_blank and cell in (BLANK_GROUP, repr(BLANK_GROUP))
        return repr(cell) if like_several or like_blank else cell or BLANK_GROUP

    return ", ".join(map(shown, values.values()))


def group_numbers(columns: Sequence[Column], rows: int) -> Ints:
    """A number from 0 for each row. Rows share it if they have the same value in every column."""
    numbers = np.zeros(rows, dtype=np.int64)
    for column in columns:
        codes = column.sorted_codes().codes
        numbers = np.unique(numbers * (codes.max() + 1) + codes, return_inverse=True)[1]
    return numbers


class LabelSheet(NamedTuple):
    """Labels as read, before a task decides what their classes mean."""

    name: str
    place: Callable[[int], str]
    """Where a row is, for a message."""
    cases: CaseTable
    classes: Column | None
    """The label column. Only a sheet with `targets` may have none."""


class Study(NamedTuple):
    """The local options that let a table hold other rows than one for each labelled case."""

    by: tuple[str, ...] = ()
    """The columns of `--by`. A case may come once in each of their groups."""
    partial: bool = False
    """Whether cases with no prediction are left out, as with `--partial`."""
    needs_pooling: bool = False
    """Whether figures on all rows are needed, as for a report. No case may then come twice."""


EACH_CASE_ONCE = Study()


def match_cases(
    given: Sequence[str],
    cases: CaseTable,
    name: str,
    noun: str,
    messages: Messages,
    *,
    partial: bool = False,
    if_missing: str = "",
) -> Ints | None:
    """As `match_ids`, with the cases' public ids, or else with their own."""
    trial = Messages(keep_going=True, said=messages.said)
    for wanted in [ids for ids in (cases.public_ids, cases.ids) if ids] or [()]:
        places = match_ids(given, wanted, name, noun, trial, partial=partial, if_missing=if_missing)
        if places is not None:
            return places
    messages.problem(trial.problems[0])
    return None
