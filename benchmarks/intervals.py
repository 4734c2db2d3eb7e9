"""How often full-set intervals hold the truth, and equal models are called different. Simulated.

Each trial has 100 positive and 500 negative patients with 3 images each, and two models of AUROC
0.9 as significance.py makes them.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from statistics import NormalDist

import numpy as np
from scipy.integrate import quad

import rarescore
from measure import begin, verdict
from screening import METRICS
from significance import models
from support.simulate import separation

TRIALS, AUROC = 2000, 0.9


def true_sensitivity(false_positive_rate):
    return NormalDist().cdf(separation(AUROC) + NormalDist().inv_cdf(false_positive_rate))


TRUTH = {
    "AUROC": AUROC,
    "pAUC": (1 + (quad(true_sensitivity, 0, 0.1)[0] - 0.005) / 0.095) / 2,
    "Sensitivity": true_sensitivity(0.05),
}


def trial(seed):
    """For each metric: whether the first model's interval holds the truth, and the verdict."""
    labels, scores, patient = models(np.random.RandomState(seed), (1500, 300), [AUROC] * 2, 3)
    arguments = {"groups": patient, "seed": seed, "metrics": METRICS}
    ranking = rarescore.compare(labels, scores, **arguments)
    found = ranking.entries[ranking.names.index("0")].result.estimates
    gaps = {"AUROC": ranking.pairs[0].difference, **ranking.pairs[0].others}
    return [
        (found[name].lower <= truth <= found[name].upper, gaps[name].distinguishable)
        for name, truth in TRUTH.items()
    ]


def main():
    begin(f"Full-set intervals and paired tests on clustered images ({TRIALS:,} simulated trials)")
    with ProcessPoolExecutor(int(sys.argv[1]) if sys.argv[1:] else None) as pool:
        shares = np.mean(list(pool.map(trial, range(TRIALS), chunksize=20)), axis=0)
    for name, (covered, called) in zip(TRUTH, shares, strict=True):
        verdict(f"{name}: interval covers", covered, at_least=0.93)
        verdict(f"{name}: interval covers", covered, at_most=0.97)
        verdict(f"{name}: called different", called, at_most=0.065)


if __name__ == "__main__":
    main()
