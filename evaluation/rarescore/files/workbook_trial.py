"""A script that loads the workbook on its standard input within a given number of bytes.

It is a process of its own, because calamine aborts the process when memory runs out.
"""

import io
import resource
import sys
from contextlib import suppress

from python_calamine import CalamineError, CalamineWorkbook


def load_within(memory: int) -> None:
    """Hold all the sheets at once. Damage is left for the real reading to report."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # a lower limit is already in force
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    sheets = []
    with suppress(CalamineError):
        book = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
        for title in book.sheet_names:
            with suppress(CalamineError):
                loaded = book.get_sheet_by_name(title, load_merged_cells=False)
                sheets.append(loaded.to_python(skip_empty_area=False, preserve_errors=True))


if __name__ == "__main__":
    load_within(int(sys.argv[1]))
