"""Limits on input, far above real use. Past one, the input is refused before it is unpacked."""

FILE_BYTES = 1 << 30
UNPACKED_BYTES = 2 << 30
FILES = 100_000
ARCHIVE_NESTING = 3
JSON_NESTING = 32
JSON_VALUES = 50_000_000
"""In one file. They are counted by their commas and brackets, before it is parsed."""
XML_BYTES = 64 << 20
CLASS_LIST_BYTES = 256 << 10
TABLE_CELLS = 200_000_000
SHEET_CELLS = 50_000_000
TABLE_COLUMNS = 20_000
ITERATIONS = 1_000_000
CASES_DRAWN = 5_000_000_000
LAST_FRAME = 10**15
UPLOAD_FOR_A_VIDEO = 256 << 20
FRAME_ROWS = 50_000_000
MARKS = 2_000_000
HITS = 4_000_000
"""Pairs of a finding and a prediction that are close enough to match."""
UPLOAD_OF_MARKS = 512 << 20
REGIONS = 100_000
"""In one detection map."""
VOXELS = 1 << 28
COORDINATE = 1e12


def upload_of_scores(cases: int, outputs: int = 0) -> int:
    """The bytes of an upload with a row for each case, with room for many spare columns."""
    return (2 << 20) + (4096 + 32 * outputs) * cases
