"""The lesion task: detection maps beside picai_eval, and a FROC beside a plain loop."""

import json
import shutil
import subprocess
import sys
import tempfile
import zipfile
from itertools import product
from pathlib import Path

import numpy as np

from measure import RARESCORE, SHARED, begin, in_turns, processes, python, seconds, verdict
from rarescore.challenge.opening import open_pair
from rarescore.messages import Messages
from rarescore.tasks.lesions.matching import match_submission
from rarescore.tasks.lesions.model import LesionPredictions, Marks
from support import lesion_reference
from support.lesion_files import simulated_scan, write_image

PICAI_EVAL = """
import picai_eval
print(picai_eval.evaluate_folder(sys.argv[1], verbose=0).score)
"""


def write_scans(folder, count):
    random = np.random.RandomState(0)
    for number in range(count):
        mask, detection_map = simulated_scan(random, (21, 384, 384))
        write_image(folder / f"{number}_label.nii.gz", mask)
        write_image(folder / f"{number}_detection_map.nii.gz", detection_map)
    return folder


def copied(folder, target, copies):
    target.mkdir()
    for file, copy in product(folder.iterdir(), range(copies)):
        shutil.copy(file, target / f"{copy}_{file.name}")
    return target


def maps(root):
    """The peak of memory needs both threads to hold a map at once, which a short run may miss."""
    scans = write_scans(root / "scans", 200)
    more = copied(scans, root / "more", 4)
    on_scans, on_more = (
        [*RARESCORE, "score", folder, "--preset", "picai", "--json"] for folder in (scans, more)
    )
    our_score = json.loads(subprocess.check_output(on_scans, stderr=subprocess.DEVNULL))["Score"]
    their_score = float(subprocess.check_output(python(PICAI_EVAL, scans)).split()[-1])
    ours, theirs, large = processes(on_scans, python(PICAI_EVAL, scans), on_more, repeats=5)
    print(f"200 simulated maps of 384 x 384 x 21: rarescore {ours}; picai_eval {theirs}")
    print(f"The Scores differ by {abs(our_score - their_score):.1e}. 800 maps: rarescore {large}")
    verdict("picai_eval / rarescore, with intervals", theirs.seconds / ours.seconds, at_least=2)
    verdict("memory, 800 maps / 200 maps", large.mebibytes / ours.mebibytes, at_most=1.1)


def plain_bootstrap(detections, rates, samples):
    """Draw the cases, sort their marks and walk the curve, once for each sample."""
    cases = [
        (
            lesions,
            detections.score[(detections.case == number) & detections.is_true].tolist(),
            detections.score[(detections.case == number) & ~detections.is_true].tolist(),
        )
        for number, lesions in enumerate(detections.lesions_per_case.tolist())
    ]
    draws = np.random.RandomState(0).randint(len(cases), size=(samples, len(cases))).tolist()
    return [
        lesion_reference.froc([cases[n] for n in draw], rates, "interpolated") for draw in draws
    ]


def scattered(marks, copies):
    """The marks, and copies of them at other places and with other scores."""
    random = np.random.RandomState(0)
    place, score = np.tile(marks.place, (copies, 1)), np.tile(marks.score, copies)
    place[len(marks.case) :] += random.normal(0, 10, place[len(marks.case) :].shape)
    return Marks(np.tile(marks.case, copies), place, score * random.uniform(0.9, 1, len(score)))


def points(root):
    archive = SHARED / "data" / "luna16-part.zip"
    if not archive.exists():
        sys.exit(f"The rest of this benchmark needs a part of LUNA16, at {archive}.")
    zipfile.ZipFile(archive).extractall(root)
    challenge, real = open_pair(
        root / "marks.csv", root / "labels", {"preset": "luna16"}, Messages()
    )
    truth, settings = challenge.truth, challenge.settings

    def score(submission, challenge):
        return lambda: challenge.leaderboard_result(submission)

    detections = match_submission(truth, real, settings).detections(truth.whole.rows)
    rates = settings.plan.metrics[0].arguments["false_positives"]
    ours = seconds(score(real, challenge), 9)
    plain = seconds(lambda: plain_bootstrap(detections, rates, settings.iterations))
    print(f"\nFROC of {len(real.marks.case):,} real marks, 1,000 samples: {ours:.3f} s with the")
    print(f"matching; a plain loop takes {plain:.2f} s without it")
    verdict("plain loop / rarescore", plain / ours, at_least=25)

    uncut = challenge.with_settings(most_marks=None)
    few, many = in_turns(
        *(score(LesionPredictions(scattered(real.marks, n)), uncut) for n in (10, 100))
    )
    print(f"\nSimulated copies of those marks: 10 in {few:.3f} s; 100 in {many:.3f} s")
    verdict("time for 10 times the marks (quadratic: 100)", many / few, at_most=15)


def main():
    begin("Lesions")
    with tempfile.TemporaryDirectory() as name:
        maps(Path(name))
        points(Path(name))


if __name__ == "__main__":
    main()
