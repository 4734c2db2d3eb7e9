"""How often the interval of a plug-in's metric holds the truth. Simulated.

Each metric is a sum over the cases, divided by another. The command line may give the trials.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import rarescore
from measure import begin

TRIALS = int(sys.argv[1]) if sys.argv[1:] else 1000
METRICS = {"M": {"kind": "plugin", "per_case": "parts", "function": "ratio"}}


def parts(labels, predictions):
    return predictions["value"].item(), labels["counts"].item()


def ratio(total):
    return total[0] / total[1] if total[1] else np.nan


def mean_of(cases, draw):
    return lambda random: (draw(random, cases), np.ones(cases))


def sensitivity(positives):
    is_positive = np.arange(100) < positives
    return lambda random: (1.0 * (is_positive & (random.rand(100) < 0.9)), 1.0 * is_positive)


SCENARIOS = {
    "Mean Dice, 30 cases": (0.8, mean_of(30, lambda random, n: random.beta(4, 1, n))),
    "Mean error, 30 cases": (1, mean_of(30, lambda random, n: random.exponential(1, n))),
    "Mean error, 100 cases": (1, mean_of(100, lambda random, n: random.exponential(1, n))),
    "Sensitivity of 0.9, 10 positives": (0.9, sensitivity(10)),
    "Sensitivity of 0.9, 50 positives": (0.9, sensitivity(50)),
}


def interval(simulate, seed):
    values, counts = simulate(np.random.RandomState(seed + TRIALS))
    cases = pd.DataFrame({"id": [f"case{number}" for number in range(len(values))]})
    frames = cases.assign(counts=counts), cases.assign(value=values)
    result = rarescore.score(*frames, metrics=METRICS, plugin=Path(__file__), seed=seed)
    return result.ranked.interval


def main():
    begin(f"Intervals of a plug-in's metrics ({TRIALS:,} simulated trials)")
    for name, (truth, simulate) in SCENARIOS.items():
        given = list(filter(None, (interval(simulate, seed) for seed in range(TRIALS))))
        held = np.mean([lower <= truth <= upper for lower, upper in given])
        print(f"{name}: {len(given) / TRIALS:.1%} have one, {held:.1%} of those hold", flush=True)


if __name__ == "__main__":
    main()
