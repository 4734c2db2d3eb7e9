"""Full-set intervals beside rapidstats' Poisson bootstrap, in CPU time on one thread. Simulated.

rapidstats redraws single cases, since it knows no patients. Its samples are not ours, so the two
intervals agree only roughly.

    OMP_NUM_THREADS=1 POLARS_MAX_THREADS=1 python benchmarks/full_set.py [small] [test] [large]
"""

import sys
import time

import numpy as np
import rapidstats

import rarescore
from measure import begin, verdict
from support import simulate

SIZES = {
    "small": (2937, 158, 1000),
    "test": (*simulate.TEST_SET, 1000),
    "large": (499_600, 400, 100),
}
"""Negatives, positives and bootstrap samples."""
THRESHOLD = 0.5
AUROC = {"AUROC": {"kind": "auroc"}}
RATES = {
    kind: {"kind": kind, "threshold": THRESHOLD}
    for kind in ("sensitivity", "specificity", "ppv", "npv", "f1")
}


def least_cpu_seconds(*calls, repeats=3):
    """The least CPU time of each call. They take turns, so that noise falls on all alike."""

    def cpu_seconds(call):
        start = time.process_time()
        call()
        return time.process_time() - start

    return np.min([list(map(cpu_seconds, calls)) for _ in range(repeats)], axis=0)


def beside_peer(what, labels, scores, iterations, metrics):
    """Time `score` on single cases and on patients of five cases, beside one run of the peer."""
    bootstrap = rapidstats.Bootstrap(iterations, sampling_method="poisson", seed=0, n_jobs=1)
    patients = np.argsort(np.argsort(labels, kind="stable")) // 5

    def ours(groups=None):
        return rarescore.score(
            labels, scores, iterations=iterations, metrics=metrics, groups=groups
        )

    def peer():
        if metrics is AUROC:
            return bootstrap.roc_auc(labels, scores)
        return bootstrap.confusion_matrix(labels, scores >= THRESHOLD).tpr

    first = next(iter(ours().overall.values()))
    assert np.allclose([first.lower, first.value, first.upper], peer(), atol=0.03)
    theirs, cases, grouped = least_cpu_seconds(peer, ours, lambda: ours(patients))
    print(f"{what}: rapidstats {theirs:.3f} s; score {cases:.3f} s; with patients {grouped:.3f} s")
    verdict("  rapidstats / score", theirs / cases, at_least=10)
    verdict("  rapidstats / score with patients", theirs / grouped, at_least=10)


def main():
    begin("Full-set intervals (simulated)")
    for name in sys.argv[1:] or SIZES:
        negatives, positives, iterations = SIZES[name]
        print(f"\n{negatives:,} negatives, {positives:,} positives, {iterations:,} samples")
        labels, scores = simulate.scored_cases(negatives, positives)
        beside_peer("AUROC", labels, scores, iterations, AUROC)
        beside_peer("AUROC of scores with two decimals", labels, scores.round(2), iterations, AUROC)
        beside_peer("Five metrics at a threshold", labels, scores, iterations, RATES)


if __name__ == "__main__":
    main()
