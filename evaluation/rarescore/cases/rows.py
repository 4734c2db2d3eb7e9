"""Ids, labels and scores from one table, or from several that continue one another."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Literal

import numpy as np

from rarescore.arrays import Floats
from rarescore.cases import roles
from rarescore.cases.ids import check_unique, stem
from rarescore.cases.model import Cases, Sheet
from rarescore.cases.score_columns import choose_score
from rarescore.cases.settings import CaseSettings
from rarescore.display import first_few, quoted
from rarescore.errors import InputError, UsageError
from rarescore.files.sources import FileSet
from rarescore.files.tables.columns import Column, Table, joined
from rarescore.files.tables.numbers import is_number
from rarescore.files.tables.reader import read_tables
from rarescore.remarks import Remarks

Holds = Literal["labels", "scores", "both", "ids"]


@dataclass(frozen=True)
class Part:
    """One table, with the role of each column settled."""

    table: Table
    ids: Column | None
    label: Column | None
    scores: Floats


@dataclass(frozen=True)
class Rows:
    """The rows of all parts, one below the other."""

    name: str
    parts: Sequence[Part]

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(len(part.table.rows) for part in self.parts)]

    @property
    def count(self) -> int:
        """The number of rows."""
        return self._starts[-1]

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        part = bisect_right(self._starts, row) - 1
        return self.parts[part].table.place(row - self._starts[part])

    @cached_property
    def ids(self) -> Sequence[str] | None:
        """The ids, where the parts have them."""
        columns = [part.ids for part in self.parts if part.ids]
        return joined(columns).ids() if columns else None

    @property
    def row_numbers(self) -> list[str] | None:
        """A saved pandas index, where that is all there is to join by."""
        alone = self.ids is None and len(self.parts) == 1
        index = roles.find_row_numbers(self.parts[0].table) if alone else None
        return index.text() if index else None

    @property
    def scores(self) -> Floats:
        """The scores, in row order."""
        return np.concatenate([part.scores for part in self.parts])

    @cached_property
    def columns(self) -> list[Column]:
        """The columns that all parts share, and `file` where there are several parts."""
        tables = [part.table for part in self.parts]
        if len(tables) == 1:
            return list(tables[0].columns)
        shared = ([table.find([column.key]) for table in tables] for column in tables[0].columns)
        columns = [joined([found[0] for found in each]) for each in shared if all(each)]
        names = [stem(table.part) for table in tables]
        names = names if len(set(names)) == len(names) else [table.part for table in tables]
        sizes = [len(table.rows) for table in tables]
        return [*columns, Column("file", lambda: np.repeat(names, sizes).tolist())]

    def chose_ids(self, settings: CaseSettings) -> bool:
        """Whether `--id-column` names a column here."""
        return bool(settings.id_column and self.parts[0].table.lookup(settings.id_column))

    def sheet(self, settings: CaseSettings, remarks: Remarks) -> Sheet:
        """The labels, from rows that were read with them."""
        labels = joined([part.label for part in self.parts if part.label])
        public = None
        if wanted := settings.public_id_column:
            public = Table(self.name, self.columns, ()).require(wanted, "public_id_column").text()
            check_unique(public, self.name, "public id", self.place, remarks)
        chose_ids = self.chose_ids(settings)
        cases = Cases(self.count, self.ids, None, self.row_numbers, chose_ids, public)
        return roles.make_sheet(
            cases, labels, self.columns, self.name, self.place, settings, remarks
        )


def read_rows(files: FileSet, holds: Holds, settings: CaseSettings, remarks: Remarks) -> Rows:
    """Read every table under a path. `holds` says what each must have."""
    parts = []
    for source in files.data(remarks):
        try:
            tables = read_tables(source, roles.WORDS, remarks, settings.sheet)
            if len(tables) > 1 and tables[0].sheet is not None:
                raise InputError(
                    f"{source.name}: more than one sheet holds a table: "
                    f"{first_few([table.sheet for table in tables])}. Choose with --sheet."
                )
            parts += [_read_part(table, files.name, holds, settings, remarks) for table in tables]
        except InputError as error:
            if files.single:
                raise
            remarks.problem(error)
    if not parts:
        raise InputError(f"{files.name}: no file in it could be read. Mend those listed.")
    rows = Rows(files.name, parts)
    if rows.ids is not None:
        for part in parts:
            if part.ids is None:
                raise InputError(
                    f"{part.table.name}: this has no id column, but other files do. Give all "
                    "files the same columns."
                )
        check_unique(rows.ids, files.name, "id", rows.place, remarks)
    return rows


def _read_part(
    table: Table, name: str, holds: Holds, settings: CaseSettings, remarks: Remarks
) -> Part:
    flagged = [settings.label_column, settings.score_column, settings.patient_column]
    chosen = [table.lookup(wanted) if wanted else None for wanted in flagged]
    ids = roles.find_id(table, settings, [column for column in chosen[:2] if column])
    if holds == "ids" and ids is None and len(table.columns) == 1:
        ids = table.columns[0]
    used = {"ids": quoted(table.title(ids))} if ids else {}
    label, scores = None, np.empty(0)
    if holds in ("labels", "both"):
        label = roles.find_label(table, settings, ids)
        if label is None:
            raise _no_labels(table, holds)
        used["labels"] = quoted(table.title(label))
    if holds in ("scores", "both"):
        choice = choose_score(table, settings, [ids, label or chosen[0], chosen[2]])
        columns = [choice.column, *choice.rivals]
        scores = choice.combine([_finite(table, column, ids, remarks) for column in columns])
        if choice.rivals and not remarks.problems and not np.isfinite(scores).all():
            raise InputError(f"{table.name}: the logits are too large to subtract. Scale them.")
        used["scores"] = choice.describe(table)
    if len(table.columns) > 1:
        said = ", ".join(f"{role} from column {title}" for role, title in used.items())
        remarks.note(f"{name}: {said}.")
    return Part(table, ids, label, scores)


def _no_labels(table: Table, holds: Holds) -> InputError | UsageError:
    titles = first_few([table.title(column) for column in table.columns], 12)
    fault = f"{table.name}: no column holds labels; the columns are {titles}."
    if holds == "both":
        return UsageError(f"{fault} Give --labels FILE, or name the column with --label-column.")
    return InputError(f"{fault} Name it with --label-column.")


def _finite(table: Table, column: Column, ids: Column | None, remarks: Remarks) -> Floats:
    values = column.numbers()
    for row in np.flatnonzero(~np.isfinite(values)).tolist():
        cell = column.text()[row]
        whose = f" of {quoted(ids.text()[row])}" if ids and ids.text()[row] else ""
        remedy = "Give every case a finite number."
        if not cell:
            fault = "is blank, null or NaN"
        elif is_number(cell) and "," in cell:
            fault = f"is {quoted(cell)}, where the comma could mark decimals or thousands"
            remedy = "Write all scores with a decimal point."
        elif is_number(cell) and np.isnan(values[row]):
            fault, remedy = f"is the text {quoted(cell)}", "Write it as a number, without quotes."
        else:
            fault = f"is {quoted(cell)}"
        remarks.problem(
            InputError(
                f"{table.place(row)}: the score{whose} {fault}. {remedy}",
                public=f"{table.place(row)}: the score is blank or no finite number. {remedy}",
            )
        )
    return values
