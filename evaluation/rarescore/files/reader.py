"""From any source to its tables. The content tells the format.

JSON and numpy arrays are read here. Text, workbooks and Parquet have modules of their own, since
each loads a large library.
"""

import io
import math
import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarescore import limits
from rarescore.display import first_few, quoted
from rarescore.files.archives import (
    Allowance,
    is_zip,
    pickle_error,
    refusing_damage,
    zip_kind,
    zip_members,
)
from rarescore.files.columns import (
    Column,
    Table,
    Vocabulary,
    as_text,
    name_key,
)
from rarescore.files.sources import Source
from rarescore.messages import InputError, Messages

_WRAPPERS = {"predictions", "results", "data", "records", "rows", "items", "scores", "labels"}


def read_tables(
    source: Source,
    words: Vocabulary,
    messages: Messages,
    sheet: str | None = None,
    *,
    peek: bool = False,
) -> list[Table]:
    """The tables in a source, each with at least one row. With `peek`, the first rows may do.

    A format's library is imported only when a file needs it.
    """
    with source.allowance.for_table(source.name) as allowance:
        tables = _read_any_format(source, words, messages, sheet, allowance, peek=peek)
    if not tables or not all(len(table.rows) and table.columns for table in tables):
        raise InputError(f"{source.name}: a table in it has no rows. Save the whole table again.")
    return [replace(table, part=table.part or str(source.path)) for table in tables]


def _read_any_format(
    source: Source,
    words: Vocabulary,
    messages: Messages,
    sheet: str | None,
    allowance: Allowance,
    *,
    peek: bool,
) -> list[Table]:
    data, name = source.read(), source.name
    kind = zip_kind(data, name) if is_zip(data) else None
    if kind == "xlsx" or data.startswith(b"\xd0\xcf\x11\xe0"):
        from rarescore.files.workbook import read_workbook

        if peek:  # a failed formula must not hide what kind of table this is
            words = replace(words, empty_has_meaning=frozenset())
        tables = read_workbook(data, name, words, messages, sheet, allowance)
    elif kind == "npz" or data.startswith(b"\x93NUMPY"):
        tables = read_arrays(data, name, words, allowance)
    elif data.startswith(b"PAR1") and b"\0" in data:
        from rarescore.files.arrow import read_parquet

        tables = [read_parquet(data, name, allowance)]
    elif re.match(rb"\x80[\x02-\x05]", data):
        raise pickle_error(name)
    elif source.json is not None:
        tables = json_tables(source.json, name, words, allowance)
    else:
        from rarescore.files.delimited import read_delimited

        tables = [read_delimited(data, name, words, messages, allowance, peek=peek)]
    return tables


def json_tables(document: Any, name: str, words: Vocabulary, allowance: Allowance) -> list[Table]:
    """The table in a document. An object of lists that are not columns gives one table per key."""
    if not document or not isinstance(document, list | dict):
        raise InputError(f"{name}: the JSON holds no table. Write a list with one entry per case.")
    if isinstance(document, list):
        return [_from_list(document, name, words, allowance)]
    values = list(document.values())
    nested = [key for key, value in document.items() if isinstance(value, list | dict)]
    if "columns" in nested and "data" in nested and _all(document["data"], list):
        if isinstance(document["columns"], list):
            return [_from_rows(document["data"], list(map(as_text, document["columns"])), name)]
    elif len(wrappers := [key for key in nested if name_key(key) in _WRAPPERS]) == 1:
        inner = document[wrappers[0]]
        if len(nested) == 1 or _all(inner, dict):
            return json_tables(inner, name, words, allowance)
    if any(name_key(key) in words.names for key in nested):
        return [_from_columns({key: document[key] for key in nested}, name)]
    if _all(values, dict):
        return [_keyed(_from_records(values, name, allowance), list(document), words)]
    if _all(values, list) and any(len(value) != 1 for value in values):
        return [
            replace(_from_list(value, f"{name}, key {number}", words, allowance), part=key)
            for number, (key, value) in enumerate(document.items(), 1)
        ]
    if 0 < len(nested) < len(values) and any(isinstance(value, dict) for value in values):
        remedy = "Write a list with one entry per case, or an object from each id to its value."
        raise InputError(
            f"{name}: the JSON is no table. Its keys are {first_few(list(document), 12)}. {remedy}",
            public=f"{name}: the JSON is no table. {remedy}",
        )
    return [_keyed(_table(name, [("value", values)]), list(document), words)]


def _from_list(values: list[Any], name: str, words: Vocabulary, allowance: Allowance) -> Table:
    if _all(values, dict):
        return _from_records(values, name, allowance)
    if _all(values, list) and len(values[0]) > 1:
        first = list(map(as_text, values[0]))
        if len(values) > 1 and any(name_key(cell) in words.names for cell in first):
            return _from_rows(values[1:], first, name)
        return _from_rows(values, [""] * len(first), name)
    flat = [value[0] if isinstance(value, list) and len(value) == 1 else value for value in values]
    cells = np.fromiter(flat, dtype=object, count=len(flat))
    return Table(name, [Column("", cells)], range(len(flat)), unit="index")


def _from_records(records: list[dict[str, Any]], name: str, allowance: Allowance) -> Table:
    titles = dict.fromkeys(key for record in records for key in record)
    if len(titles) == len(records) > 1 and all(len(record) == 1 for record in records):
        return _table(
            name, [("id", list(titles)), ("value", [v for r in records for v in r.values()])]
        )
    allowance.spend_table(len(records), len(titles), name)
    return _table(name, [(key, [record.get(key) for record in records]) for key in titles])


def _from_rows(rows: list[list[Any]], titles: list[str], name: str) -> Table:
    Allowance().spend_table(len(rows), len(titles), name)
    for number, row in enumerate(rows, 1):
        if len(row) != len(titles):
            raise InputError(
                f"{name}, entry {number}: it has {len(row)} values where the table has "
                f"{len(titles)}. Give every entry the same values."
            )
    return _table(name, list(zip(titles, map(list, zip(*rows, strict=True)), strict=True)))


def _from_columns(columns: dict[str, Any], name: str) -> Table:
    first = next(iter(columns.values()))
    for title, values in columns.items():
        alike = type(values) is type(first) and len(values) == len(first)
        if not alike or (isinstance(values, dict) and values.keys() != first.keys()):
            raise InputError(
                f"{name}: {quoted(title)} does not have the same entries as the first column. "
                "Give every column one value per case."
            )
    if isinstance(first, list):
        return _table(name, list(columns.items()))
    listed = [(title, [values[key] for key in first]) for title, values in columns.items()]
    return _table(name, [("", list(first)), *listed])


def _keyed(table: Table, keys: list[str], words: Vocabulary) -> Table:
    """Add an object's keys as the first column. It is unnamed, as a pandas index would be."""
    alone = not any(column.key in words.names for column in table.columns)
    return replace(table, columns=[Column("id" if alone else "", keys), *table.columns])


def _table(name: str, columns: list[tuple[str, list[Any]]]) -> Table:
    if not columns:
        raise InputError(f"{name}: the entries are empty. Write the values in them.")
    made = [Column(title, list(map(as_text, values))) for title, values in columns]
    return Table(name, made, range(1, len(columns[0][1]) + 1), unit="entry")


def _all(values: Any, kind: type) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(v, kind) for v in values)


def read_arrays(data: bytes, name: str, words: Vocabulary, allowance: Allowance) -> list[Table]:
    """One table with a column per array, or a table per array where no name is a column's."""
    if not is_zip(data):
        return [_table_of_array(name, {"": _load(data, name, allowance)})]
    members = zip_members(data, name, allowance)
    arrays = {
        path.removesuffix(".npy"): _load(member, name, allowance)
        for path, member in members.items()
    }
    arrays = {key: array for key, array in arrays.items() if array.ndim}
    if any(name_key(key) in words.names or key.startswith("arr_") for key in arrays):
        return [_table_of_array(name, arrays)]
    return [
        _table_of_array(f"{name}, array {quoted(key)}", {"": a}, key) for key, a in arrays.items()
    ]


def _load(data: bytes, name: str, allowance: Allowance) -> NDArray[Any]:
    """The array in an npy file, whose header is checked before any memory is taken."""
    with refusing_damage(name, "numpy file"):
        stream = io.BytesIO(data)
        old = np.lib.format.read_magic(stream) == (1, 0)
        header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        shape, _, dtype = header(stream)
        if dtype.hasobject:
            raise pickle_error(name)
        if math.prod(shape) * max(1, dtype.itemsize) > len(data):
            raise ValueError("the header promises more than the file holds")
        allowance.spend(name, cells=math.prod(shape))
        array: NDArray[Any] = np.load(io.BytesIO(data), allow_pickle=False)
        return array


def _table_of_array(name: str, arrays: dict[str, NDArray[Any]], part: str = "") -> Table:
    """A table with a column for each vector, each column of a matrix, and each record field."""
    flat: list[tuple[str, NDArray[Any]]] = []
    for key, array in arrays.items():
        if array.ndim == 2 and len(array) == 1 and len(arrays) == 1:
            array = array[0]
        fields = [(f, array[f]) for f in array.dtype.names or ()] or [(key, array)]
        for title, values in fields:
            if values.ndim == 1:
                flat.append((title, values))
            elif values.ndim == 2 and values.shape[1] <= limits.TABLE_COLUMNS:
                several = title and values.shape[1] > 1
                flat += [(f"{title}_{n}" if several else title, v) for n, v in enumerate(values.T)]
            else:
                raise InputError(
                    f"{name}: an array has shape {values.shape}. Save one row per case."
                )
    lengths = sorted({len(values) for _, values in flat})
    if len(lengths) != 1:
        raise InputError(
            f"{name}: the arrays have {len(lengths)} different lengths. Save only arrays with one "
            "value per case."
        )
    columns = [
        Column(title, values if values.dtype.kind in "fiu" else list(map(as_text, values.tolist())))
        for title, values in flat
    ]
    return Table(name, columns, range(lengths[0]), unit="index", part=part)
