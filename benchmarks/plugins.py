"""The custom task: 1,000 samples of a `per_case` metric, beside one pass over the cases.

Times are CPU seconds.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import rarescore
from measure import RARESCORE, begin, in_turns, processes, python, verdict
from plugin_metrics import counts, one_pass, sizes

CASES, PLUGIN = 500, Path(__file__).with_name("plugin_metrics.py")
METRIC = "plugin:function=best_f1,per_case=counts"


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
    ours, peer = in_turns(scored, lambda: one_pass(*frames, per_case), clock=time.process_time)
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
        by_hand = "import pandas; from plugin_metrics import one_pass\n"
        by_hand += "one_pass(*map(pandas.read_csv, sys.argv[1:]))"
        ours, peer = processes(
            [*RARESCORE, "score", files[1], *flags], python(by_hand, *files), repeats=7
        )
    print("\nThe first from CSV files:")
    for what, cost in ("the command", ours), ("one pass as a script", peer):
        print(f"{what}: {cost.cpu_seconds:.2f} s, {cost.mebibytes:,.0f} MiB")
    verdict("command / one pass", ours.cpu_seconds / peer.cpu_seconds, at_most=1.2)


if __name__ == "__main__":
    main()
