"""The custom task: 1,000 samples of a `per_case` metric, beside one pass over the cases."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import rarescore
from measure import RARESCORE, begin, in_turns, processes, python, verdict
from plugin_metrics import best_f1, counts, sizes

CASES, PLUGIN = 500, Path(__file__).with_name("plugin_metrics.py")
METRIC = "plugin:function=best_f1,per_case=counts"


def one_pass(labels, predictions, per_case=counts):
    """A hand-written evaluator, with no checks and no interval."""
    pairs = zip(labels.groupby("id"), predictions.groupby("id"), strict=True)
    return best_f1(np.sum([per_case(true, marks) for (_, true), (_, marks) in pairs], axis=0))


def simulated(points):
    random = np.random.RandomState(0)
    labels = pd.DataFrame(random.uniform(0, 300, (CASES * points, 2)), columns=["x", "y"])
    marks = (labels + random.normal(0, 4, labels.shape)).assign(score=random.rand(len(labels)))
    ids = np.repeat([f"slide{number}" for number in range(CASES)], points)
    return labels.assign(id=ids), marks.assign(id=ids)


def in_python(frames, per_case):
    metrics = {"F1": {"kind": "plugin", "function": "best_f1", "per_case": per_case.__name__}}

    def scored():
        return rarescore.score(*frames, metrics=metrics, plugin=PLUGIN).score

    assert scored() == one_pass(*frames, per_case)
    ours, peer = in_turns(scored, lambda: one_pass(*frames, per_case))
    size = f"{CASES} simulated cases of {len(frames[0]) // CASES} points, {per_case.__name__}"
    print(f"{size}: score with 1,000 samples {ours:.3f} s; one pass {peer:.3f} s")
    return ours / peer


def main():
    begin("Plug-ins")
    frames = simulated(150)
    verdict("score / one pass", in_python(frames, counts), at_most=1.2)
    in_python(simulated(5), sizes)
    with tempfile.TemporaryDirectory() as name:
        files = Path(name, "labels.csv"), Path(name, "marks.csv")
        for frame, file in zip(frames, files, strict=True):
            frame.to_csv(file, index=False)
        flags = "--labels", files[0], "--plugin", PLUGIN, "--metric", METRIC
        by_hand = "from plugins import one_pass, pd; one_pass(*map(pd.read_csv, sys.argv[1:]))"
        ours, peer = processes(
            [*RARESCORE, "score", files[1], *flags], python(by_hand, *files), repeats=3
        )
    print(f"\nThe first from CSV files: the command {ours}; one pass {peer}")
    verdict("command / one pass", ours.seconds / peer.seconds, at_most=1.2)


if __name__ == "__main__":
    main()
