"""A table of any format with a type for each column, for code that takes DataFrames."""

import io
from typing import Any

import numpy as np
import pandas
import pyarrow
from pyarrow import parquet

from rarescore.display import quoted
from rarescore.files.columns import MISSING, Column, Table, is_number
from rarescore.files.sources import Source, as_files
from rarescore.messages import InputError


def stored_columns(source: Source) -> dict[str, Any]:
    """The Arrow columns of a file that states their types, as Parquet and JSON records do."""
    if isinstance(source.json, list) and set(map(type, source.json)) == {dict}:
        source = as_files(pandas.DataFrame(source.json, dtype=object), source.name).sources[0]
    if not ((data := source.read()).startswith(b"PAR1") and b"\0" in data):
        return {}
    table = parquet.ParquetFile(io.BytesIO(data)).read()
    for field in table.schema:
        if "struct<" in str(field.type):  # each dict would gain the keys of all the others
            raise InputError(
                f"{source.name}: the cells of {quoted(field.name)} hold keys and values. Give "
                "each key a column, or write them as JSON text."
            )
    return dict(zip(table.column_names, table.columns, strict=True))


def typed_column(column: Column, table: Table) -> Any:
    """Cells of text as whole numbers, numbers or booleans, if all are such, and else as text."""
    if column.numeric:
        table.refuse_thousands(column)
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


def as_frame(table: Any) -> Any:
    """An Arrow table as a DataFrame. Lists stay lists, of which pandas would make arrays."""
    frame = table.to_pandas()
    for field in table.schema:
        if pyarrow.types.is_nested(field.type):
            frame[field.name] = pandas.Series(table[field.name].to_pylist(), dtype=object)
    return frame
