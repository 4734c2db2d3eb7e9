"""Labels and predictions as DataFrames with an `id`, and any number of rows for a case."""

import base64
import io
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from rarescore.arrays import Ints
from rarescore.display import quoted
from rarescore.files.columns import MISSING, Column, Table, is_number
from rarescore.files.sources import FileSet, as_files
from rarescore.files.stored import Stored
from rarescore.inputs import schema
from rarescore.inputs.cases import CaseTable, GroundTruth, match_cases
from rarescore.inputs.classes import read_yes_or_no
from rarescore.messages import InputError, Messages

ID = schema.ID.preferring("id")
SCHEMA = schema.Schema([ID, schema.LABEL, schema.SCORE, schema.PATIENT, schema.CENTRE])


@dataclass(frozen=True, eq=False)
class CaseRows:
    """A DataFrame whose rows are sorted by case, and within a case stay in their order."""

    frame: Any
    starts: Ints
    """Where each case's rows start, and where the last one's end."""

    @classmethod
    def of(cls, frame: Any, case_of_row: Ints, cases: CaseTable) -> "CaseRows":
        """The rows, each with the labels' own id of its case."""
        order, ids = np.argsort(case_of_row, kind="stable"), np.array(cases.names, dtype=object)
        frame = frame.assign(id=ids[case_of_row]).astype({"id": str}).take(order)
        starts = np.searchsorted(case_of_row[order], np.arange(cases.count + 1))
        return cls(frame.reset_index(drop=True), starts)

    def sizes(self, cases: Ints) -> Ints:
        """How many rows each of these cases has."""
        return self.starts[cases + 1] - self.starts[cases]

    def take(self, cases: Ints) -> Any:
        """A copy of the rows of these cases, which may repeat. It shares nothing with `frame`."""
        sizes = self.sizes(cases)
        rows = np.repeat(self.starts[cases] - (sizes.cumsum() - sizes), sizes)
        frame = self.frame.take(rows + np.arange(len(rows)))
        frame.index = range(len(rows))
        for name in self._nested:
            frame[name] = frame[name].map(deepcopy)
        return frame

    def each(self, cases: Ints) -> Iterator[Any]:
        """As `take` for one case after another, but cut from a single copy."""
        frame, sizes = self.take(cases), self.sizes(cases)
        for end, size in zip(sizes.cumsum().tolist(), sizes.tolist(), strict=True):
            own = frame[end - size : end].copy(deep=False)
            own.index = frame.index[:size]
            yield own

    @cached_property
    def _nested(self) -> list[str]:
        """The columns with cells that a function could change in place."""
        objects = (name for name, kind in self.frame.dtypes.items() if kind == np.dtype(object))
        return [n for n in objects if {list, dict, np.ndarray} & set(map(type, self.frame[n]))]


@dataclass(frozen=True, eq=False, kw_only=True)
class CustomTruth(GroundTruth):
    """The labels. The cases are in the order of their ids, and each has a row or more."""

    rows: CaseRows
    is_typed: bool
    """Whether the file said what type each column has, as text cannot."""


class StoredTable(Stored):
    """The labels.json of a packed phase."""

    format_version: Literal[1]
    task: Literal["custom"]
    excluded: list[str]
    parquet: str
    """The table in Base64, since Parquet keeps the type of every column."""

    @classmethod
    def of(cls, frame: Any, excluded: list[str]) -> "StoredTable":
        """The document for a table of labels."""
        parquet = base64.b64encode(frame.to_parquet(index=False)).decode()
        return cls(format_version=1, task="custom", excluded=excluded, parquet=parquet)


def read_truth(files: FileSet, settings: Any, messages: Messages) -> CustomTruth:
    """One table of any format, or the labels that `pack` stored."""
    source, excluded = files.data()[0], []
    if isinstance(source.json, dict) and "parquet" in source.json:
        stored = StoredTable.parse(source.json, source.name, "rarescore pack")
        data = base64.b64decode(stored.parquet)
        files = files.only(replace(source, path=source.path.with_suffix(".pq"), read=lambda: data))
        excluded = stored.excluded
    table, ids, arrow, is_typed = _read_table(files, settings, messages)
    names, case_of_row = _sorted_codes(ids)
    others = [column for column in table.columns if column is not ids]
    of_cases = {column.name: _one_per_case(column, case_of_row, len(names)) for column in others}
    cases = CaseTable(len(names), names, columns=others)
    flags = settings.excluded_column and table.require(settings.excluded_column, "excluded_column")
    cohorts = settings.cohort_column and table.require(settings.cohort_column, "cohort_column")
    patients = schema.find_patients(cases, table.name, settings, Messages())
    for column in filter(None, [patients, cohorts, flags]):
        if of_cases.get(column.name) is None:
            raise InputError(
                f"{table.name}: {quoted(column.name)} differs between the rows of a case. Give "
                "each case one value."
            )

    def place(case: int) -> str:
        return table.place(int(np.argmax(case_of_row == case)))

    left_out = np.isin(names, excluded)
    if flags and (answers := of_cases.pop(flags.name)):
        left_out |= read_yes_or_no(answers, place)
        arrow = arrow.drop_columns([flags.name])
    if left_out.all():
        raise InputError(f"{table.name}: every case is excluded. Keep some.")
    columns = list(filter(None, of_cases.values()))
    cases = replace(cases, columns=columns, excluded=left_out if left_out.any() else None)
    cases = schema.with_found_patients(cases, table.name, settings, messages)
    cases = schema.with_chosen_cohorts(cases, table.name, place, settings)
    frame = arrow.to_pandas()
    if cases.patients:
        frame[cases.patients.name] = cases.patients.take(case_of_row).text()
    rows = CaseRows.of(frame, case_of_row, cases)
    return CustomTruth(name=table.name, cases=cases, rows=rows, is_typed=is_typed)


def read_rows(
    files: FileSet, cases: CaseTable | None, settings: Any, messages: Messages
) -> CaseRows:
    """A submission's rows, less those with only an id. Without `cases`, every id is a case."""
    table, ids, arrow, _ = _read_table(files, settings, messages)
    names, name_of_row = _sorted_codes(ids)
    cases = cases or CaseTable(len(names), names)
    places = match_cases(names, cases, table.name, "id", messages, partial=True)
    if places is not None and not settings.empty_cases and (places[cases.included] < 0).any():
        advice = "A case that has nothing needs a row with only its id, or empty_cases = true."
        places = match_cases(names, cases, table.name, "id", messages, if_missing=advice)
    if places is None:  # `check` has listed the problem
        cases, places = CaseTable(len(names), names), np.arange(len(names))
    case_of_name = np.argsort(places)[-len(names) :]
    filled = np.zeros(arrow.num_rows, dtype=bool)
    for name in set(arrow.column_names) - {"id"}:
        filled |= arrow[name].is_valid().to_numpy()
    frame = arrow.filter(filled).to_pandas()
    return CaseRows.of(frame, case_of_name[name_of_row[filled]], cases)


def _read_table(
    files: FileSet, settings: Any, messages: Messages
) -> tuple[Table, Column, Any, bool]:
    """The table, its ids, the same in Arrow, where a gap changes no type, and if it was typed."""
    import pandas
    import pyarrow
    from pyarrow import parquet

    table, source = SCHEMA.read_table(files, settings, messages), files.data()[0]
    chosen = table.lookup(settings.id_column or "id")
    ids = ID.checked(chosen, table) if chosen else SCHEMA.require(ID, table, None, messages)
    titles = [column.name for column in table.columns]
    if len(set(titles)) < len(titles) or (ids.name != "id" and "id" in titles):
        raise InputError(f"{table.name}: two columns would have one name. Rename one.")
    if isinstance(source.json, list) and set(map(type, source.json)) == {dict}:
        source = as_files(pandas.DataFrame(source.json, dtype=object), table.name).sources[0]
    stored = {}
    if (data := source.read()).startswith(b"PAR1") and b"\0" in data:
        typed = parquet.ParquetFile(io.BytesIO(data)).read()
        stored = dict(zip(typed.column_names, typed.columns, strict=True))
    columns = {"id": pyarrow.array(ids.text())} | {
        column.name: stored[column.name] if column.name in stored else _typed(column, table)
        for column in table.columns
        if column is not ids and column.key
    }
    return table, ids, pyarrow.table(columns), bool(stored)


def _typed(column: Column, table: Table) -> Any:
    """Cells of text as whole numbers, numbers or booleans, if all are such, and else as text."""
    import pyarrow

    numbers = column.numbers()
    gaps, has_fractions = np.isnan(numbers), (np.modf(numbers)[0] != 0)[np.isfinite(numbers)].any()
    if has_fractions and not gaps.any():
        return pyarrow.array(numbers)
    cells = column.text()
    words = {cells[row].casefold() for row in np.flatnonzero(gaps).tolist()} - MISSING
    if gaps.all() and words and words <= {"true", "false"}:
        return pyarrow.array([{"true": True, "false": False}.get(c.casefold()) for c in cells])
    # Grades such as 1, 2 and 3a are text. Measurements as text would be compared letter by letter.
    if words and (all(map(is_number, words)) or (column.numeric and has_fractions)):
        row = next(row for row, cell in enumerate(cells) if cell.casefold() in words)
        raise InputError(
            f"{table.place(row)}: {quoted(column.name)} is no plain number, as the others in its "
            "column are. Write it with a decimal point alone, or leave it blank."
        )
    if words or (gaps.all() and any(cells)):
        return pyarrow.array([cell or None for cell in cells])
    filled = np.array(cells, dtype=object)[~gaps].tolist()
    if filled and all(cell.lstrip("-").isdecimal() and len(cell) < 19 for cell in filled):
        return pyarrow.array([None if gap else int(c) for c, gap in zip(cells, gaps, strict=True)])
    return pyarrow.array(numbers, mask=gaps)


def _sorted_codes(ids: Column) -> tuple[list[str], Ints]:
    """The distinct ids in sorted order, and each row's place among them. Letter case counts."""
    names, codes = ids.codes()
    return sorted(names), np.argsort(sorted(range(len(names)), key=names.__getitem__))[codes]


def _one_per_case(column: Column, case_of_row: Ints, cases: int) -> Column | None:
    """A column with one value for each case, which need stand in only one of the case's rows."""

    def agreed(cells: Any, filled: Any, blank: object) -> Any:
        of_case = np.full(cases, blank, dtype=cells.dtype)
        of_case[case_of_row[filled]] = cells[filled]
        return of_case if (of_case[case_of_row[filled]] == cells[filled]).all() else None

    # Most columns hold coordinates or scores, which take long to spell out.
    if column.numeric and agreed(found := column.numbers(), ~np.isnan(found), np.nan) is None:
        return None
    cells = np.array(column.in_one_spelling().text(), dtype=object)
    of_case = agreed(cells, cells != "", "")
    return None if of_case is None else Column(column.name, of_case.tolist())
