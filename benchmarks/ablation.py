"""The ablation, on features simulated from the 80 real Galar tracks. No image is involved.

An argument is the seed of training (default 0). The features and the split stay the same.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from measure import RARESCORE, REPORT_VALIDATION, begin, galar
from support import tracks


def main(seed="0"):
    begin(__doc__.splitlines()[0])
    document = json.loads(galar().read_text())
    others = [v["video_id"] for v in document["videos"] if v["video_id"] not in REPORT_VALIDATION]
    unseen = np.random.RandomState(0).permutation(others)[:28].tolist()
    with tempfile.TemporaryDirectory() as name:
        tracks.write_features(Path(name), document)
        common = ["clip", "frame", "--labels", galar()]
        kept = ["--validation", *REPORT_VALIDATION, *unseen]
        for words in (
            ["train", *common, "--out", "heads", "--every", "20", "--seed", seed, *kept],
            ["ablate", *common, "--heads", "heads", "--videos", *REPORT_VALIDATION],
        ):
            subprocess.run([*RARESCORE, "baseline", *words], cwd=name, check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
