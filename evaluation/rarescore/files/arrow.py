"""Tables in Arrow's memory: text that needs no Python string per cell, and Parquet files."""

import io
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute, parquet

from rarescore.arrays import Floats, Ints
from rarescore.files.archives import Allowance, refusing_damage
from rarescore.files.columns import BulkText, Coded, Column, Table, as_text


class ArrowText(BulkText):
    """Cells that stay in Arrow until someone asks for them one by one."""

    def __init__(self, cells: Any) -> None:
        self._cells = cells
        self._joins: dict[ArrowText, Ints | None] = {}

    def __len__(self) -> int:
        return len(self._cells)

    def __getitem__(self, row: Any) -> Any:
        return self._listed[row]

    def __iter__(self) -> Iterator[str]:
        return iter(self._listed)

    def as_list(self) -> list[str]:
        """Every cell as a Python string."""
        return self._listed

    @cached_property
    def _listed(self) -> list[str]:
        return list(self._cells.to_pylist())  # `to_numpy` would import pandas

    def first(self, count: int) -> list[str]:
        """The first cells."""
        return list(self._cells[:count].to_pylist())

    def plain_numbers(self) -> Floats | None:
        """Every cell as a number, correctly rounded, or `None` unless all are plain numbers."""
        try:
            return as_numpy(compute.cast(self._cells, pa.float64()))
        except pa.ArrowInvalid:
            return None

    def codes(self) -> Coded:
        """The distinct cells in order of appearance, and each row's place among them."""
        coded = compute.dictionary_encode(self._cells).combine_chunks()
        codes = np.from_dlpack(coded.indices).astype(np.int64)
        return Coded(values=coded.dictionary.to_pylist(), codes=codes)

    def surely_distinct(self) -> bool:
        """True only if no cell is blank or repeated."""
        return self._distinct

    @cached_property
    def _distinct(self) -> bool:
        filled = as_numpy(compute.binary_length(self._cells)).all()
        rising = compute.all(compute.less(self._cells[:-1], self._cells[1:])).as_py()
        return bool(filled and (rising or len(compute.unique(self._cells)) == len(self)))

    def places_of(self, wanted: Sequence[str]) -> Ints | None:
        """Where each wanted cell is, if both sides plainly hold the same cells."""
        if not isinstance(wanted, ArrowText) or len(wanted) != len(self):
            return None
        if self._cells.equals(wanted._cells):
            return np.arange(len(self))
        if wanted not in self._joins:
            places = compute.index_in(wanted._cells, value_set=self._cells)
            self._joins[wanted] = None if places.null_count else as_numpy(places).astype(np.int64)
        return self._joins[wanted]

    def in_order(self, rows: Ints) -> Ints:
        """The rows by their text. UTF-8 bytes sort as Python's strings do."""
        chosen = self._cells.take(as_arrow(rows)).combine_chunks()
        return rows[np.from_dlpack(compute.sort_indices(chosen)).astype(np.int64)]


def as_numpy(values: Any) -> NDArray[Any]:
    """Arrow numbers with no nulls. Their own `to_numpy` would import pandas."""
    return np.concatenate([np.from_dlpack(chunk) for chunk in values.chunks if len(chunk)])


def as_arrow(rows: Ints) -> Any:
    """Row numbers as an Arrow array. `pa.array` would import pandas."""
    data = pa.py_buffer(np.ascontiguousarray(rows, dtype=np.int64))
    return pa.Array.from_buffers(pa.int64(), len(rows), [None, data])


def read_parquet(data: bytes, name: str, allowance: Allowance) -> Table:
    """A Parquet file. A saved pandas index is one more column."""
    with refusing_damage(name, "Parquet file"):
        file = parquet.ParquetFile(io.BytesIO(data))
        table = _read_batches(file, name, allowance)
        columns = list(map(_stored_column, table.column_names, table.columns))
        for index in (file.schema_arrow.pandas_metadata or {}).get("index_columns", []):
            if isinstance(index, dict) and index["name"]:  # a named range is stored as its bounds
                numbers = index["start"] + index["step"] * np.arange(table.num_rows)
                columns.append(Column(str(index["name"]), numbers))
    return Table(name, columns, range(1, table.num_rows + 1))


def _read_batches(file: Any, name: str, allowance: Allowance) -> Any:
    """The Arrow table, read in batches, since a long text stored once may fill every row."""
    groups = list(map(file.metadata.row_group, range(file.metadata.num_row_groups)))
    chunks = [group.column(place) for group in groups for place in range(group.num_columns)]
    stored = sum(chunk.total_uncompressed_size for chunk in chunks)
    allowance.spend(name, size=stored, cells=sum(chunk.num_values for chunk in chunks))
    batches = []
    for batch in file.iter_batches(min(1 << 20, 16 * allowance.total_bytes // max(1, stored))):
        plain = [
            c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in batch.columns
        ]
        batches.append(pa.RecordBatch.from_arrays(plain, batch.schema.names))
        allowance.spend(name, size=batches[-1].nbytes)
    return pa.Table.from_batches(batches) if batches else file.read()


def _stored_column(name: str, cells: Any) -> Column:
    if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
        cells.validate(full=True)
        return Column(name, ArrowText(compute.utf8_trim_whitespace(cells.fill_null(""))))
    if pa.types.is_floating(cells.type) or (
        pa.types.is_integer(cells.type) and not cells.null_count
    ):
        return Column(name, cells.to_numpy())
    return Column(name, list(map(as_text, cells.to_pylist())))
