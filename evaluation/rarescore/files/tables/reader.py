"""The one reader of tables: any source, by its content, to `Table`s."""

import re
from dataclasses import replace

from rarescore.errors import InputError
from rarescore.files.archives import is_zip, pickle_error, zip_kind
from rarescore.files.sources import Source
from rarescore.files.tables.columns import Table, Vocabulary
from rarescore.files.tables.json_tables import json_tables
from rarescore.files.tables.numpy_files import read_arrays
from rarescore.remarks import Remarks


def read_tables(
    source: Source,
    words: Vocabulary,
    remarks: Remarks,
    sheet: str | None = None,
    *,
    peek: bool = False,
) -> list[Table]:
    """The tables in a source, each with at least one row. With `peek`, the first rows may do.

    A format's library is imported only when a file needs it.
    """
    data, name, allowance = source.read(), source.name, source.allowance.for_table()
    kind = zip_kind(data, name) if is_zip(data) else None
    if kind == "xlsx" or data.startswith(b"\xd0\xcf\x11\xe0"):
        from rarescore.files.tables.workbook import read_workbook

        if peek:  # a failed formula must not hide what kind of table this is
            words = replace(words, empty_has_meaning=frozenset())
        tables = read_workbook(data, name, words, remarks, sheet, allowance)
    elif kind == "npz" or data.startswith(b"\x93NUMPY"):
        tables = read_arrays(data, name, words, allowance)
    elif data.startswith(b"PAR1") and b"\0" in data:
        from rarescore.files.tables.parquet_files import read_parquet

        tables = [read_parquet(data, name, allowance)]
    elif re.match(rb"\x80[\x02-\x05]", data):
        raise pickle_error(name)
    elif source.json is not None:
        tables = json_tables(source.json, name, words, allowance)
    else:
        from rarescore.files.tables.delimited import read_delimited

        tables = [read_delimited(data, name, words, remarks, allowance, peek=peek)]
    if not tables or not all(len(table.rows) and table.columns for table in tables):
        raise InputError(f"{name}: a table in it has no rows. Save the whole table again.")
    return [replace(table, part=table.part or str(source.path)) for table in tables]
