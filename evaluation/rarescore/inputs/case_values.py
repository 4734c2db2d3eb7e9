"""What a table with several rows for a case says of whole cases, such as their patients."""

from collections.abc import Collection, Sequence

from rarescore.display import quoted
from rarescore.files.columns import Column, Table
from rarescore.messages import InputError


def per_case(
    table: Table, column: Column, ids: Column, remedy: str = "Give each case one value."
) -> dict[str, str]:
    """A column's one value for each case. It need stand in only one of the case's rows."""
    values: dict[str, str] = {}
    for row, (case, cell) in enumerate(zip(ids.text(), column.text(), strict=True)):
        if cell and values.setdefault(case, cell) != cell:
            raise InputError(
                f"{table.place(row)}: {quoted(column.name)} differs from an earlier row of the "
                f"same case. {remedy}"
            )
    return values


def case_values(
    table: Table, columns: Sequence[Column], ids: Column, needed: Collection[str]
) -> dict[str, dict[str, str]]:
    """`per_case` under the name of each column that has one value for a case, as `needed` must."""

    def describes_cases(column: Column) -> bool:
        # Most columns hold coordinates or scores, which take long to spell out.
        if column.numeric and _varies(ids.sample(), column.sample()):
            return False
        return not _varies(ids.text(), column.in_one_spelling().text())

    return {
        column.name: per_case(table, column.in_one_spelling(), ids)
        for column in columns
        if column.name in needed or describes_cases(column)
    }


def _varies(ids: Sequence[str], cells: Sequence[str]) -> bool:
    """Whether two rows of one case have different values. A blank cell is no value."""
    pairs = {(case, cell) for case, cell in zip(ids, cells, strict=True) if cell}
    return len(pairs) > len(dict(pairs))
