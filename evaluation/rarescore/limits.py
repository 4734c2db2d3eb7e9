"""Limits on input, far above real use. Past one, the input is refused before it is unpacked."""

FILE_BYTES = 1 << 30
UNPACKED_BYTES = 2 << 30
FILES = 100_000
ARCHIVE_NESTING = 3
JSON_NESTING = 32
CELL_BYTES = 32
"""A value counts as at least this much of an upload, since `0,` takes far more once parsed."""
TABLE_CELLS = 200_000_000
SHEET_CELLS = 50_000_000
TABLE_COLUMNS = 20_000
ITERATIONS = 1_000_000
CASES_DRAWN = 5_000_000_000
LAST_FRAME = 10**15
FRAME_ROWS = 50_000_000
MARKS = 2_000_000
HITS = 4_000_000
"""Pairs of a finding and a prediction that are close enough to match."""
REGIONS = 100_000
"""In one detection map."""
VOXELS = 1 << 28
COORDINATE = 1e12
