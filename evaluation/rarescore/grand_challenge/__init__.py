"""The contract with grand-challenge.org: its paths, its job list and its ground truth."""

from pathlib import Path

SITE = "https://grand-challenge.org"

INPUT = Path("/input")
OUTPUT = Path("/output")
MODEL = Path("/opt/ml/model")
GROUND_TRUTH = Path("/opt/ml/input/data/ground_truth")
BAKED_GROUND_TRUTH = Path("/opt/app/ground-truth")
"""Where `build.sh --bake` puts labels. A tarball wins over them."""

JOB_LIST = "predictions.json"
REHEARSAL = "rehearsal.json"
"""What `rarescore rehearse` keeps beside the job list."""
METRICS = "metrics.json"
SETTINGS = "challenge.toml"
LONGEST_MESSAGE = 1024
