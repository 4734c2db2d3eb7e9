"""How often `compare` is right, on simulated models whose true difference is known.

Each model's score is a normal variable, shifted for positives. Half of its variance is shared with
the other models. In the clustered sets half of it belongs to the patient.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import NormalDist

import numpy as np

import rarescore
from measure import begin, verdict
from support.simulate import TEST_SET, separation

TRIALS = 500
TRAINING_SET = 2937, 158
ELEVEN = [0.92, 0.88, 0.91, 0.90, 0.89, 0.87, 0.86, 0.85, 0.83, 0.80, 0.75]


def true_ppv(auroc):
    normal = NormalDist()
    return 0.9 / (0.9 + 100 * normal.cdf(normal.inv_cdf(0.9) - separation(auroc)))


def models(rng, sizes, aurocs, per_patient):
    labels = np.repeat([0, 1], sizes)
    patient = np.r_[
        np.arange(sizes[0]) // per_patient, sizes[0] + np.arange(sizes[1]) // per_patient
    ]

    def noise():
        return (rng.normal(size=len(labels)) + rng.normal(size=len(labels))[patient]) / 2**0.5

    common = noise()
    scores = [(common + noise()) / 2**0.5 + separation(auroc) * labels for auroc in aurocs]
    return labels, {str(number): each for number, each in enumerate(scores)}, patient


def judge(ranking, truth):
    """The verdict on models 0 and 1, and whether their interval holds the true difference."""
    pair = next(p for p in ranking.to_dict()["pairs"] if {p["a"], p["b"]} == {"0", "1"})
    sign = 1 if pair["a"] == "0" else -1
    right_way = truth == 0 or sign * pair["difference"] > 0
    low, high = pair["interval"]
    return pair["distinguishable"] and right_way, low <= sign * truth <= high


def detection_trial(sizes, aurocs, per_patient, grouped, seed):
    labels, scores, patient = models(np.random.RandomState(seed), sizes, aurocs, per_patient)
    ranking = rarescore.compare(labels, scores, groups=patient if grouped else None, seed=seed)
    return judge(ranking, true_ppv(aurocs[0]) - true_ppv(aurocs[1]))


def event_trial(videos, seed):
    """Two models that each find a video's 30 events with the same, video-dependent, chance."""
    rng = np.random.RandomState(seed)

    def side(chances):
        found = (np.flatnonzero(rng.rand(30) < chance).tolist() for chance in chances)
        events = ([{"start": 9 * n, "end": 9 * n + 4, "label": "polyp"} for n in f] for f in found)
        return {"videos": [{"video_id": n, "events": each} for n, each in enumerate(events)]}

    chances = rng.uniform(0.3, 0.9, videos)
    teams = {"0": side(chances), "1": side(chances)}
    return judge(rarescore.compare(side(np.ones(videos)), teams, seed=seed), 0)


def main():
    begin("Paired tests on simulated models")
    equal, gap = [0.9, 0.9], [0.92, 0.88]
    detection = partial(partial, detection_trial)
    false, found = {"at_most": 0.07}, {"at_least": 0.9}
    scenarios = [
        ("Equal; 2,937 + 158 images", detection(TRAINING_SET, equal, 1, False), TRIALS, false),
        ("Equal; 5 images a patient", detection(TRAINING_SET, equal, 5, True), TRIALS, false),
        ("The same, patients not given", detection(TRAINING_SET, equal, 5, False), TRIALS, None),
        ("Equal; 10 positive patients", detection((1000, 50), equal, 5, True), TRIALS, false),
        ("Equal; events in 10 videos", partial(event_trial, 10), TRIALS, false),
        ("Equal; test set, 8 a patient", detection(TEST_SET, equal, 8, True), TRIALS, false),
        ("0.92 and 0.88; test set", detection(TEST_SET, gap, 1, False), TRIALS, found),
        ("The same among eleven", detection(TEST_SET, ELEVEN, 1, False), 100, found),
    ]
    with ProcessPoolExecutor(int(sys.argv[1]) if sys.argv[1:] else None) as pool:
        for title, trial, trials, target in scenarios:
            called, covered = np.mean(list(pool.map(trial, range(trials), chunksize=10)), axis=0)
            print(f"{title} ({trials} trials)")
            if target is None:
                print(f"  distinguishable: {called:.3f}; interval covers: {covered:.3f}")
                continue
            verdict("  distinguishable", called, **target)
            verdict("  interval covers", covered, at_least=0.92)


if __name__ == "__main__":
    main()
