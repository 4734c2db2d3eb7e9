"""The contract with grand-challenge.org. Here are its paths, its file names and its limits."""

from pathlib import Path

SITE = "https://grand-challenge.org"

INPUT = Path("/input")
OUTPUT = Path("/output")
MODEL = Path("/opt/ml/model")
SCRATCH = Path("/opt/ml/checkpoints"), Path("/opt/ml/output/data")
"""Where an algorithm may write, besides /output, /tmp and its model."""
GROUND_TRUTH = Path("/opt/ml/input/data/ground_truth")
BAKED_GROUND_TRUTH = Path("/opt/app/ground-truth")
"""Where `build.sh --bake` puts labels. A tarball wins over them."""

JOB_LIST = "predictions.json"
INPUT_LIST = "inputs.json"
REHEARSAL = "rehearsal.json"
"""What `rarescore rehearse` keeps beside the job list."""
METRICS = "metrics.json"
KIT = "starter-kit"
SETTINGS = "challenge.toml"
LONGEST_MESSAGE = 1024
JOB_SECONDS = 1200
EVALUATION_SECONDS = 3600
