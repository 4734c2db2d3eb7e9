"""The search for near-duplicates on 5,000 simulated thumbnails, which are all alike."""

import resource
import time

import numpy as np

from measure import begin, verdict
from rarescore.messages import Messages
from rarescore_baseline.stills.folds import connect, near_duplicates

IMAGES = 5000


def main():
    begin(__doc__)
    rng = np.random.RandomState(0)
    thumbnails = (rng.randint(40, 200, 1024) + rng.randint(0, 20, (IMAGES, 1024))).astype(np.uint8)
    positive, patient = np.arange(IMAGES) % 2 == 0, np.arange(IMAGES)
    start = time.process_time()
    pairs = near_duplicates(thumbnails, positive, patient, 0.6, Messages())
    seconds = time.process_time() - start
    assert connect(pairs, patient).max() == 0
    print(f"It took {seconds:.0f} seconds of processor time.")
    verdict(
        "Peak memory in MB", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3, at_most=500
    )


if __name__ == "__main__":
    main()
