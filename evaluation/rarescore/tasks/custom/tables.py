"""Labels and predictions as DataFrames with an `id`, and any number of rows for a case."""

import base64
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from rarescore.arrays import Bools, Ints
from rarescore.challenge.plugin_readers import JobTable
from rarescore.display import quoted
from rarescore.files.columns import Column, Table
from rarescore.files.sources import FileSet
from rarescore.files.stored import Stored
from rarescore.inputs import schema
from rarescore.inputs.case_values import case_values
from rarescore.inputs.cases import CaseTable, GroundTruth, match_cases
from rarescore.inputs.classes import read_yes_or_no
from rarescore.messages import InputError, Messages

ID = schema.ID.preferring("id")
SCHEMA = schema.Schema([ID, schema.LABEL, schema.SCORE, schema.PATIENT, schema.CENTRE])
_IF_EMPTY = "A case may go without a prediction only if the organisers set empty_cases = true."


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
        frame.index = np.arange(len(frame)) - np.repeat(sizes.cumsum() - sizes, sizes)
        groups = iter(frame.groupby(np.repeat(np.arange(len(sizes)), sizes)))
        return (next(groups)[1] if size else frame[:0].copy() for size in sizes.tolist())

    @cached_property
    def _nested(self) -> list[str]:
        """The columns with cells that a function could change in place."""
        objects = (name for name, kind in self.frame.dtypes.items() if kind == np.dtype(object))
        return [n for n in objects if list in set(map(type, self.frame[n]))]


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
    from rarescore.files.typed import as_frame

    source, excluded = files.data()[0], []
    if isinstance(source.json, dict) and "parquet" in source.json:
        stored = StoredTable.parse(source.json, source.name, "rarescore pack")
        data = base64.b64decode(stored.parquet)
        files = files.only(replace(source, path=source.path.with_suffix(".pq"), read=lambda: data))
        excluded = stored.excluded
    table, ids, arrow, is_typed = _read_table(files, settings, messages)
    names, case_of_row = _sorted_codes(ids)
    others = [column for column in table.columns if column is not ids]
    flags = settings.excluded_column and table.require(settings.excluded_column, "excluded_column")
    cohorts = settings.cohort_column and table.require(settings.cohort_column, "cohort_column")
    rows = CaseTable(len(table.rows), columns=others)
    patients = schema.find_patients(rows, table.name, settings, Messages())
    needed = [column.name for column in (patients, cohorts, flags) if column]
    of_cases = {
        title: Column(title, [values.get(name, "") for name in names])
        for title, values in case_values(table, others, ids, needed).items()
    }

    def place(case: int) -> str:
        return table.place(int(np.argmax(case_of_row == case)))

    left_out = np.isin(names, excluded)
    if flags:
        left_out |= read_yes_or_no(of_cases.pop(flags.name), place)
        arrow = arrow.drop_columns([flags.name])
    if left_out.all():
        raise InputError(f"{table.name}: every case is excluded. Keep some.")
    cases = CaseTable(
        len(names),
        names,
        columns=[*of_cases.values()],
        excluded=left_out if left_out.any() else None,
    )
    cases = schema.with_found_patients(cases, table.name, settings, messages)
    cases = schema.with_chosen_cohorts(cases, table.name, place, settings)
    frame = as_frame(arrow)
    if cases.patients:
        frame[cases.patients.name] = cases.patients.take(case_of_row).text()
    return CustomTruth(
        name=table.name, cases=cases, rows=CaseRows.of(frame, case_of_row, cases), is_typed=is_typed
    )


def read_rows(
    files: FileSet, cases: CaseTable | None, settings: Any, messages: Messages
) -> CaseRows:
    """A submission's rows, less those with only an id. Without `cases`, every id is a case."""
    from rarescore.files.typed import as_frame

    table, ids, arrow, _ = _read_table(files, settings, messages)
    names, name_of_row = _sorted_codes(ids)
    cases = cases or CaseTable(len(names), names)
    places = match_cases(names, cases, table.name, "id", messages, partial=True)
    if places is not None and not settings.empty_cases and (places[cases.included] < 0).any():
        places = match_cases(names, cases, table.name, "id", messages, if_missing=_IF_EMPTY)
    if places is None:  # `check` has listed the problem
        cases, places = CaseTable(len(names), names), np.arange(len(names))
    case_of_name = np.argsort(places)[-len(names) :]
    values = arrow.drop_columns(["id"])
    filled = np.zeros(arrow.num_rows, dtype=bool)
    for cells in values.columns:
        filled |= ~cells.is_null(nan_is_null=True).to_numpy()
    # pandas skips a NaN and a merge drops a lacking row, so a team could leave out its hard cases.
    if not (filled.all() or settings.empty_cases or isinstance(files, JobTable)):
        fault = f"{table.place(int(np.argmin(filled)))}: there is an id but no prediction."
        messages.problem(InputError(f"{fault} Fill in the row. {_IF_EMPTY}"))
    for name, cells in zip(values.column_names, values.columns, strict=True):
        if name not in settings.blank_columns and (gaps := filled & _has_gap(cells)).any():
            fault = f"{table.place(int(np.argmax(gaps)))}: {quoted(name)} is blank or has a NaN."
            remedy = "Give it a value, or remove the column if it is not scored."
            unless = "Only a column that the organisers list in blank_columns may have gaps."
            messages.problem(InputError(f"{fault} {remedy} {unless}"))
    frame = as_frame(arrow.filter(filled))
    return CaseRows.of(frame, case_of_name[name_of_row[filled]], cases)


def _has_gap(cells: Any) -> Bools:
    """Whether each cell of an Arrow column is blank or NaN, or is a list that holds such a one."""
    from pyarrow import compute

    gaps: Bools = np.array(cells.is_null(nan_is_null=True), dtype=bool)
    if hasattr(cells.type, "value_field"):
        cell_of_item = compute.list_parent_indices(cells).to_numpy()
        gaps[cell_of_item[_has_gap(compute.list_flatten(cells))]] = True
    return gaps


def _read_table(
    files: FileSet, settings: Any, messages: Messages
) -> tuple[Table, Column, Any, bool]:
    """The table, its ids, the same in Arrow, where a gap changes no type, and if it was typed."""
    import pyarrow

    from rarescore.files.typed import stored_columns, typed_column

    table, source = SCHEMA.read_table(files, settings, messages), files.data()[0]
    chosen = table.lookup(settings.id_column or "id")
    ids = ID.checked(chosen, table) if chosen else SCHEMA.require(ID, table, None, messages)
    titles = [column.name for column in table.columns]
    if len(set(titles)) < len(titles) or (ids.name != "id" and "id" in titles):
        raise InputError(f"{table.name}: two columns would have one name. Rename one.")
    stored = stored_columns(source)
    columns = {"id": pyarrow.nulls(len(table.rows))} | {
        column.name: stored[column.name] if column.name in stored else typed_column(column, table)
        for column in table.columns
        if column is not ids and column.key
    }
    return table, ids, pyarrow.table(columns), bool(stored)


def _sorted_codes(ids: Column) -> tuple[list[str], Ints]:
    """The distinct ids in sorted order, and each row's place among them. Letter case counts."""
    names, codes = ids.codes()
    return sorted(names), np.argsort(sorted(range(len(names)), key=names.__getitem__))[codes]
