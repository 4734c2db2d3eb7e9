"""What counts toward the limit on an upload."""

from pathlib import Path

import pytest

from rarescore.files.reader import read_tables
from rarescore.files.sources import open_files
from rarescore.inputs.schema import CASE_SCHEMA
from rarescore.limits import CELL_BYTES
from rarescore.messages import InputError, Messages
from support.simulate import write

pytestmark = pytest.mark.usefixtures("here")
ROWS = "".join(f"c{n},0.5\n" for n in range(400))


def read_upload(*texts):
    """The number of rows in each file of an upload that may hold 1,000 cells."""
    for number, text in enumerate(texts):
        write(Path("upload", f"{number}.csv"), text)
    sources = open_files("upload", 1000 * CELL_BYTES).data()
    return [len(read_tables(source, CASE_SCHEMA.words, Messages())[0].rows) for source in sources]


@pytest.mark.parametrize("header", ["id,score\n", "id,score" + "," * 100 + "\n"])
def test_a_cell_counts_once_and_a_padded_header_for_its_own_line(header):
    assert read_upload(header + ROWS) == [400]


@pytest.mark.parametrize(
    "texts",
    [
        ["id,score\n" + ROWS * 2],
        ["id,score" + "," * 20 + "\na,1" + "," * 20 + "\n" * 100],
        ["id,score,a,b\nc,1,1,1" + "\n" * 150] * 2,
    ],
    ids=["cells", "blank lines of a wide table", "two files"],
)
def test_too_many_cells_are_refused(texts):
    with pytest.raises(InputError, match="far larger"):
        read_upload(*texts)
