"""How often full-set intervals hold the truth with 12 and 20 positives. Simulated.

Each set has ten negatives for each positive. Scores are normal, and shifted for the positives. In
the clustered sets the counts are of patients, who have 3 images and share half of the variance.

    python benchmarks/small_sets.py [cases] [lesions] [pairs] [scores]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from statistics import NormalDist

import numpy as np

import rarescore
from measure import begin, verdict
from significance import models, true_ppv
from support.simulate import separation

TRIALS, POSITIVES, NEGATIVES_PER_POSITIVE, LEAST_COVERAGE = 2000, (12, 20), 10, 0.92
CDF, QUANTILE = NormalDist().cdf, NormalDist().inv_cdf
CURVE_METRICS = {
    "AUROC": {"kind": "auroc"},
    "Sensitivity at 95% specificity": {"kind": "sensitivity", "specificity": 0.95},
    "PPV at 90% recall, 100:1": {"kind": "ppv", "recall": 0.9, "rule": "threshold", "ratio": 100},
}
LESION_METRICS = {"AP": {"kind": "lesion_ap"}, "F1": {"kind": "lesion_f1"}}
DECISION_METRICS = {"PPV": {"kind": "ppv"}, "NPV": {"kind": "npv"}, "F1": {"kind": "f1"}}


def patients(positives, images):
    """Each image's patient and label."""
    patient = np.arange(positives * (1 + NEGATIVES_PER_POSITIVE)).repeat(images)
    return patient, patient < positives


def noise(random, patient):
    return (
        random.normal(size=len(patient)) + random.normal(size=patient[-1] + 1)[patient]
    ) / 2**0.5


def held(intervals, truths):
    """For each metric, whether its interval holds the truth, and the interval's width."""
    pairs = zip(intervals, truths, strict=True)
    return [(lower <= truth <= upper, upper - lower) for (lower, upper), truth in pairs]


def case_trial(positives, images, auroc, seed):
    (patient, labels), shift = patients(positives, images), separation(auroc)
    scores = noise(np.random.RandomState(seed), patient) + shift * labels
    result = rarescore.score(labels, scores, groups=patient, metrics=CURVE_METRICS, seed=seed)
    truths = auroc, CDF(shift - QUANTILE(0.95)), true_ppv(auroc)
    return held((each.interval for each in result.estimates.values()), truths)


def lesion_result(positives, sensitivity, false_per_case, seed, iterations=1000):
    """A case has one lesion or two. True marks score two standard deviations above false ones."""
    random, cases = np.random.RandomState(seed), positives * (1 + NEGATIVES_PER_POSITIVE)
    second = np.flatnonzero(random.uniform(size=positives) < 0.25)
    case, x = np.r_[np.arange(positives), second], np.r_[[10.0] * positives, [50.0] * len(second)]
    found = random.uniform(size=len(case)) < sensitivity
    false = np.arange(cases).repeat(random.poisson(false_per_case, cases))
    places = [*x.tolist(), *[None] * (cases - positives)]
    sheet = {"id": [*case.tolist(), *range(positives, cases)], "x": places, "y": places}
    marked = np.r_[x[found], [90.0] * len(false)].tolist()
    scores = np.r_[random.normal(2, 1, found.sum()), random.normal(0, 1, len(false))]
    marks = {"id": np.r_[case[found], false].tolist(), "x": marked, "y": marked}
    settings = {"hit": {"by": "distance", "radius": 3}, "metrics": LESION_METRICS}
    return rarescore.score_lesions(
        sheet,
        marks | {"score": scores.tolist()},
        settings=settings,
        seed=seed,
        iterations=iterations,
    )


def lesion_trial(positives, detector, truths, seed):
    estimates = lesion_result(positives, *detector, seed).estimates
    return held((each.interval for each in estimates.values()), truths)


def decision_truths(sensitivity, specificity):
    false, cleared = (
        NEGATIVES_PER_POSITIVE * (1 - specificity),
        NEGATIVES_PER_POSITIVE * specificity,
    )
    ppv, npv = sensitivity / (sensitivity + false), cleared / (cleared + 1 - sensitivity)
    return np.array([ppv, npv, 2 * sensitivity / (1 + sensitivity + false)])


def pair_trial(positives, rates, shared, seed):
    """Two models at a threshold of 0, each with its sensitivity and specificity."""
    (patient, labels), random = patients(positives, 1), np.random.RandomState(seed)
    common, models = shared**0.5 * noise(random, patient), {}
    for name, (sensitivity, specificity) in zip("ab", rates, strict=True):
        shift = np.where(labels, QUANTILE(sensitivity), -QUANTILE(specificity))
        models[name] = common + (1 - shared) ** 0.5 * noise(random, patient) + shift
    ranking = rarescore.compare(labels, models, metrics=DECISION_METRICS, threshold=0.0, seed=seed)
    (pair,) = ranking.pairs
    truths = decision_truths(*rates[0]) - decision_truths(*rates[1])
    intervals = (each.interval for each in [pair.difference, *pair.others.values()])
    return held(intervals, truths if pair.a == "a" else -truths)


def score_trial(sizes, aurocs, seed):
    """Two models' scores under the default settings."""
    labels, teams, _ = models(np.random.RandomState(seed), sizes, aurocs, 1)
    (pair,) = rarescore.compare(labels, teams, seed=seed).pairs
    truths = np.array([true_ppv(aurocs[0]) - true_ppv(aurocs[1]), aurocs[0] - aurocs[1]])
    intervals = pair.difference.interval, pair.others["AUROC"].interval
    return held(intervals, truths if pair.a == "0" else -truths)


def report(pool, title, trial, names):
    outcomes = list(pool.map(trial, range(TRIALS), chunksize=50))
    print(title)
    for name, (coverage, width) in zip(names, np.mean(outcomes, axis=0), strict=True):
        verdict(f"  {name}, {width:.3f} wide, covers", coverage, at_least=LEAST_COVERAGE)


def cases(pool):
    for positives, images, auroc in product(POSITIVES, (1, 3), (0.9, 0.98)):
        trial = partial(case_trial, positives, images, auroc)
        report(pool, f"{positives} positives x {images}, AUROC {auroc}", trial, CURVE_METRICS)


def lesions(pool):
    for detector in (0.8, 0.1), (0.95, 0.01):
        population = lesion_result(50_000, *detector, seed=TRIALS, iterations=1)
        truths = [each.value for each in population.estimates.values()]
        for positives in POSITIVES:
            title = f"{positives} cases with lesions; found and false per case {detector}"
            trial = partial(lesion_trial, positives, detector, truths)
            report(pool, f"{title}; truths {np.round(truths, 3)}", trial, LESION_METRICS)


def pairs(pool):
    scenarios = [((0.95, 0.95), (0.85, 0.9)), ((0.98, 0.99), (0.8, 0.99))]
    for positives, rates, shared in product(POSITIVES, scenarios, (0.5, 0.9)):
        title = f"Differences; {positives} positives, rates {rates}, {shared:.0%} shared"
        report(pool, title, partial(pair_trial, positives, rates, shared), DECISION_METRICS)


def scores(pool):
    for sizes, aurocs in product([(120, 12), (200, 20), (66, 71)], [(0.98, 0.9), (0.98, 0.98)]):
        title = f"Differences; negatives and positives {sizes}, AUROCs {aurocs}"
        report(pool, title, partial(score_trial, sizes, aurocs), ["PPV at 90% recall", "AUROC"])


def main():
    begin(f"Full-set intervals on small sets ({TRIALS:,} simulated trials each)")
    with ProcessPoolExecutor() as pool:
        for part in (cases, lesions, pairs, scores):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(pool)


if __name__ == "__main__":
    main()
