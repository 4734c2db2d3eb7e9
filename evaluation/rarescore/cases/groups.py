"""Groups of rows, as `--by` asks for them, and the columns that explain why ids repeat."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rarescore.arrays import Bools, Ints
from rarescore.cases import roles
from rarescore.cases.classes import flag_with
from rarescore.display import first_few, natural, suggestion
from rarescore.errors import UsageError
from rarescore.files.tables.columns import Column, Table, columns_named, name_key

_SYNONYMS = (roles.CENTRE, roles.PATIENT, (*roles.FOLD, "file"))
_MOST_COLUMNS_TRIED = 16
_FEWEST_ROWS_PER_GROUP = 4
"""A group of fewer rows cannot hold two cases of each class."""


def as_column_names(by: object) -> tuple[str, ...]:
    """The argument `by` of a Python function, where it names columns."""
    names = [by] if isinstance(by, str) else [] if by is None else by
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise UsageError("Beside a table of labels, by takes the names of columns.")
    return tuple(names)


def find_group_column(columns: Sequence[Column], wanted: str) -> Column | None:
    """The first column of that name, or else of another name for it: `site` for `centre`."""
    synonyms = next((keys for keys in _SYNONYMS if name_key(wanted) in keys), ())
    found = columns_named(columns, wanted) if wanted else []
    return next(iter(found or Table("", columns, ()).find(synonyms)), None)


def group_columns(columns: Sequence[Column], by: Sequence[str]) -> list[Column]:
    """The columns that `by` names, each once. Names that none of `columns` has are passed over."""
    found = (find_group_column(columns, wanted) for wanted in by)
    return list(dict.fromkeys(filter(None, found)))


@dataclass(frozen=True)
class Grouping:
    """The columns of `--by`. A group is the rows that have the same value in each."""

    columns: Sequence[Column]

    @classmethod
    def named(cls, columns: Sequence[Column], by: Sequence[str], fault: str) -> "Grouping":
        """The columns that `by` names. `fault` says where a missing one was looked for."""
        names = list(dict.fromkeys(column.name for column in columns if column.key))
        for wanted in by:
            if find_group_column(columns, wanted) is None:
                raise UsageError(
                    f"--by {wanted}: {fault}. They have "
                    f"{first_few(names, 12) or 'no named columns'}.{suggestion(wanted, names)}"
                )
        return cls([column.in_one_spelling() for column in group_columns(columns, by)])

    @property
    def title(self) -> str:
        """The names of the columns."""
        return ", ".join(column.name for column in self.columns)

    @cached_property
    def column(self) -> Column:
        """One column with a value for each group. It sorts as the first column, then the second."""
        if len(self.columns) == 1:
            return self.columns[0]
        group_of_row = group_numbers(self.columns, len(self.columns[0].text()))
        first_rows = np.unique(group_of_row, return_index=True)[1].tolist()
        keys = [list(map(natural, self.values_at(row).values())) for row in first_rows]
        place_of_group = np.argsort(sorted(range(len(keys)), key=keys.__getitem__))
        return Column("", list(map(str, place_of_group[group_of_row].tolist())))

    def values_at(self, row: int) -> dict[str, str]:
        """A row's cell under the name of each column."""
        return {column.name: column.text()[row] for column in self.columns}


def rows_of_each_value(column: Column, counted: Bools) -> dict[str, Ints]:
    """The `counted` rows of each value that has any, in natural order: 2 comes before 10."""
    values, codes = column.codes()
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    kept = dict(zip(values, (rows[counted[rows]] for rows in members), strict=True))
    return {value: kept[value] for value in sorted(values, key=natural) if len(kept[value])}


def group_numbers(columns: Sequence[Column], rows: int) -> Ints:
    """A number from 0 for each row. Rows share it if they have the same value in every column."""
    numbers = np.zeros(rows, dtype=np.int64)
    for column in columns:
        numbers = _combined(numbers, column.sorted_codes().codes)
    return numbers


def _combined(first: Ints, second: Ints) -> Ints:
    """A number from 0 for each distinct pair of numbers."""
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def once_in_each_group(ids: Column, columns: Sequence[Column]) -> bool:
    """Whether no id comes twice among the rows that have the same values in `columns`."""
    cases = ids.codes().codes
    return bool(_combined(cases, group_numbers(columns, len(cases))).max() + 1 == len(cases))


def explain_repeats(ids: Column, candidates: Sequence[Column]) -> list[Column]:
    """The columns in whose groups each id comes once, such as the reader. Empty if there are none.

    All candidates are taken at first. Then each one that is not needed is dropped, those with the
    most values first, since a measurement would part the rows too, but into groups of one.
    """
    rows = len(ids.ids())
    most_groups = rows // _FEWEST_ROWS_PER_GROUP
    values_in = {column: len(column.codes().values) for column in candidates}
    usable = [column for column in candidates if 1 < values_in[column] <= most_groups]
    needed = sorted(usable, key=values_in.__getitem__)[:_MOST_COLUMNS_TRIED]
    if not once_in_each_group(ids, needed):
        return []
    for column in needed[::-1]:
        without = [other for other in needed if other is not column]
        if once_in_each_group(ids, without):
            needed = without
    if group_numbers(needed, rows).max() >= most_groups:
        return []
    return [column for column in candidates if column in needed]


def advice_on_groups(columns: Sequence[Column], flags: str = "") -> str:
    """Two sentences that name these columns, and the command that scores their groups apart."""
    return (
        f"{_once_for_each(columns)} Keep one such group, or score each by itself with "
        f"`rarescore score {flags}{_by_flags(columns)}`."
    )


def advice_on_labels(columns: Sequence[Column]) -> str:
    """Two sentences for labels that repeat ids, and that stand apart from the scores."""
    return (
        f"{_once_for_each(columns)} Keep one such group in the labels, or give labels and scores "
        f"as one table to `rarescore score {_by_flags(columns)}`."
    )


def _once_for_each(columns: Sequence[Column]) -> str:
    names = [column.name for column in columns]
    return f"A case comes once for each value of {first_few(names, len(names))}."


def _by_flags(columns: Sequence[Column]) -> str:
    return " ".join(flag_with("--by", column.name) for column in columns)
