"""Groups of rows, as `--by` asks for them, and the columns that explain why ids repeat."""

from collections.abc import Sequence

import numpy as np

from rarescore.display import first_few, suggestion
from rarescore.files.columns import Column, Table, columns_named, name_key
from rarescore.inputs import roles
from rarescore.inputs.cases import group_numbers
from rarescore.inputs.classes import flag_with
from rarescore.messages import UsageError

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


def require_group_columns(columns: Sequence[Column], by: Sequence[str], fault: str) -> list[Column]:
    """As `group_columns`, in one spelling. `fault` says where a missing one was looked for."""
    names = list(dict.fromkeys(column.name for column in columns if column.key))
    for wanted in by:
        if find_group_column(columns, wanted) is None:
            raise UsageError(
                f"--by {wanted}: {fault}. They have "
                f"{first_few(names, 12) or 'no named columns'}.{suggestion(wanted, names)}"
            )
    return [column.in_one_spelling() for column in group_columns(columns, by)]


def once_in_each_group(ids: Column, columns: Sequence[Column]) -> bool:
    """Whether no id comes twice among the rows that have the same values in `columns`."""
    names, case = ids.codes()
    return len(np.unique(group_numbers(columns, len(case)) * len(names) + case)) == len(case)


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
