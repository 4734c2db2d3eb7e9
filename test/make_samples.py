"""Make the simulated samples again: `python test/make_samples.py [FOLDER]`.

The expected files are what `rarescore evaluate` writes. test_samples.py holds them against the
slow references, so they are not right merely by construction.
"""

import json
import shutil
import sys
from pathlib import Path

from rarescore.container import evaluate
from support import simulate

NOTICE = """\
# Simulated sample labels

These labels are simulated by `test/make_samples.py`; no patient is behind them. They serve the
tests and the README. Keep real labels outside the checkout, and give their path to `export.sh`.
"""


def make(root):
    labels, scores = simulate.scored_cases(2_304, 256, auroc=0.9, seed=25)
    stacks = simulate.stack_labels(labels)
    events = root / "test" / "event-sample"
    for folder in (root / "test" / "input", events):
        shutil.rmtree(folder, ignore_errors=True)

    simulate.write_labels(root / "ground-truth", stacks)
    simulate.write_input(root / "test" / "input", stacks, scores.round(7))
    truth, predicted = simulate.event_pair(seed=25)
    simulate.write(events / "ground-truth" / "events.json", one_event_a_line(truth))
    # The platform gives a single upload this name, whatever it holds.
    simulate.write(events / "input" / "predictions.csv", one_event_a_line(predicted))
    for sample, ground_truth in ((root / "test", root), (events, events)):
        simulate.write(ground_truth / "ground-truth" / "README.md", NOTICE)
        evaluate(sample / "input", ground_truth / "ground-truth", sample / "expected")


def one_event_a_line(document):
    return json.dumps(document).replace('{"start', '\n {"start').replace(", \n", ",\n") + "\n"


if __name__ == "__main__":
    make(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parent.parent)
