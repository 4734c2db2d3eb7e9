"""Tables read through Arrow: Parquet, and large delimited files."""

import io
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv

from rarescore import limits
from rarescore.files.archives import Allowance, reading
from rarescore.files.tables.arrow_text import ArrowColumn, as_numpy
from rarescore.files.tables.columns import ArrayColumn, Column, Table
from rarescore.files.tables.layout import Layout, Row, named_width
from rarescore.files.tables.numbers import as_text

_SPACES = b" \t\v\f\x1c\x1d\x1e\x1f"


def read_regular(
    data: bytes, separator: str, name: str, head: list[Row], layout: Layout
) -> Table | None:
    """UTF-8 with one full row per line. `None` leaves any other file to the general reader."""
    first = head[layout.first]
    names = layout.names or [""] * len(first.cells)
    used = named_width(layout.names or first.cells)
    if separator == " " or len(names) != len(first.cells) or b"\0" in data:
        return None
    if b'"' in data and (b' "' in data or b'" ' in data or data.count(b'"') % 2):
        return None
    end = len(data)
    while data[end - 1 : end] in (b"\n", b"\r"):
        end -= 1
    lines = data.count(b"\n", 0, end) + 1
    if lines * len(names) > limits.TABLE_CELLS:
        return None
    keys = [str(place) for place in range(len(names))]
    try:
        table = csv.read_csv(
            pa.BufferReader(memoryview(data)[:end]),
            read_options=csv.ReadOptions(column_names=keys, skip_rows=first.number - 1),
            parse_options=csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            convert_options=csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != lines + 1 - first.number:
        return None
    cells = table.columns
    if not data.isascii() or any(
        space in data for space in _SPACES.replace(separator.encode(), b"")
    ):
        cells = [compute.utf8_trim_whitespace(column) for column in cells]
    filled = np.array([as_numpy(compute.binary_length(column)) > 0 for column in cells])
    if filled[used:].any():
        return None
    kept = filled.any(axis=0)
    columns = [
        ArrowColumn(title, column if kept.all() else column.filter(kept))
        for title, column, marks in zip(names, cells, filled, strict=True)
        if title or marks.any()
    ]
    return Table(name, columns, np.flatnonzero(kept) + first.number)


def read_parquet(data: bytes, name: str, allowance: Allowance) -> Table:
    """A Parquet file. A saved pandas index is one more column."""
    from pyarrow import parquet

    with reading(name, "Parquet file"):
        file = parquet.ParquetFile(io.BytesIO(data))
        table = _read_within(file, name, allowance)
        columns = list(map(_stored_column, table.column_names, table.columns))
        for index in (file.schema_arrow.pandas_metadata or {}).get("index_columns", []):
            if isinstance(index, dict) and index["name"]:  # a named range is stored as its bounds
                numbers = index["start"] + index["step"] * np.arange(table.num_rows)
                columns.append(ArrayColumn(str(index["name"]), numbers))
    return Table(name, columns, range(1, table.num_rows + 1))


def _read_within(file: Any, name: str, allowance: Allowance) -> Any:
    """A long text that is stored once may fill every row, so rows are read a few at a time."""
    groups = list(map(file.metadata.row_group, range(file.metadata.num_row_groups)))
    chunks = [group.column(place) for group in groups for place in range(group.num_columns)]
    stored = sum(chunk.total_uncompressed_size for chunk in chunks)
    allowance.spend(stored, name, sum(chunk.num_values for chunk in chunks))
    batches = []
    for batch in file.iter_batches(min(1 << 20, 16 * allowance.total // max(1, stored))):
        plain = [
            c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in batch.columns
        ]
        batches.append(pa.RecordBatch.from_arrays(plain, batch.schema.names))
        allowance.spend(batches[-1].nbytes, name)
    return pa.Table.from_batches(batches) if batches else file.read()


def _stored_column(name: str, cells: Any) -> Column:
    if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
        cells.validate(full=True)
        return ArrowColumn(name, compute.utf8_trim_whitespace(cells.fill_null("")))
    if pa.types.is_floating(cells.type) or (
        pa.types.is_integer(cells.type) and not cells.null_count
    ):
        return ArrayColumn(name, cells.to_numpy())
    return Column(name, list(map(as_text, cells.to_pylist())))
