"""`rarescore.score` and `evaluate` beside a scikit-learn loop and scors, on simulated scores.

`start` times `evaluate` on the sample beside a process that only imports numpy and pydantic.

    python benchmarks/detection.py [peers] [start]
"""

import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import scors

import rarescore
from measure import IMPORTS, RARESCORE, begin, process, processes, python, seconds, verdict
from support import reference, simulate

LOOP = """
import json, pathlib
from support import reference
root = pathlib.Path(sys.argv[1])
stacks = json.loads(next(root.glob("truth/*/*.json")).read_text())
labels, scores = [], []
for job in json.loads((root / "input/predictions.json").read_text()):
    labels += [int(f["class"] == "neo") for f in stacks[job["inputs"][0]["image"]["name"]]]
    scores += json.loads(next(root.glob(f"input/{job['pk']}/output/*")).read_text())
print(reference.thirteen_values(labels, scores))
"""


def with_scors(labels, scores):
    """AUROC and AP of each draw, by its fastest route: the negatives are sorted once."""
    negatives, positives = np.sort(scores[labels == 0])[::-1].copy(), scores[labels == 1]
    size = len(negatives) // 100
    fixed = np.zeros(len(negatives), dtype=bool), negatives, np.ones(len(negatives))
    marks, weights = np.ones(size, dtype=bool), np.ones(size)
    values = []
    for drawn in np.random.RandomState(0).randint(0, len(positives), (1000, size)):
        sample = marks, np.sort(positives[drawn])[::-1].copy(), weights
        values.append(
            (
                scors.roc_auc_on_two_sorted_samples(*fixed, *sample),
                scors.average_precision_on_two_sorted_samples(*fixed, *sample),
            )
        )
    return np.median(values, axis=0)


def evaluation(root, labels, scores):
    """Write stack labels and their jobs, and give the command that evaluates them."""
    stacks = simulate.stack_labels(labels)
    simulate.write_labels(root / "truth", stacks)
    simulate.write_input(root / "input", stacks, scores)
    folders = ["--input", root / "input", "--ground-truth", root / "truth", "--output", root]
    return [*RARESCORE, "evaluate", *folders]


def peers():
    print("23,176 negatives, 3,232 positives, 1,000 draws")
    labels, scores = simulate.scored_cases(*simulate.TEST_SET)
    result = rarescore.score(labels, scores)
    assert np.allclose(with_scors(labels, scores), [result.auroc.median, result.auprc.median])
    ours = seconds(lambda: rarescore.score(labels, scores), 51)
    peer = seconds(lambda: with_scors(labels, scores), 5)
    loop = seconds(lambda: reference.thirteen_values(labels, scores))
    print(f"rarescore.score {ours:.4f} s; scors {peer:.3f} s; scikit-learn loop {loop:.1f} s")
    verdict("loop / score", loop / ours, at_least=1000)
    verdict("scors / score", peer / ours, at_least=40)

    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        (whole,) = processes(evaluation(root, labels, scores), repeats=21)
        slow = process(python(LOOP, root))
    print(f"\nevaluate {whole}; loop's process {slow}")
    verdict("loop's process / evaluate", slow.seconds / whole.seconds, at_least=25)

    for factor in (10, 100):
        large = simulate.scored_cases(*(factor * size for size in simulate.TEST_SET))
        took = seconds(lambda large=large: rarescore.score(*large), 3)
        tracemalloc.start()
        rarescore.score(*large)
        peak = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        print(f"\n{factor} times the size: {took:.3f} s")
        verdict("time per case, over that at the test set's size", took / ours / factor, at_most=2)
        verdict("peak MiB", peak, at_most=1024)


def start():
    """A whole `evaluate` at the test set's size, over the imports that it cannot do without."""
    labels, scores = simulate.scored_cases(*simulate.TEST_SET)
    with tempfile.TemporaryDirectory() as name:
        words = evaluation(Path(name), labels, scores)
        whole, imports = processes(words, python(IMPORTS), repeats=41)
    print(f"\nevaluate {whole}; imports {imports}")
    verdict("evaluate / imports", whole.seconds / imports.seconds, at_most=2)


def main():
    begin("Detection (simulated)")
    for part in (peers, start):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()


if __name__ == "__main__":
    main()
