"""How often "who won", "could rank" and non-inferiority are right, on simulated teams.

Each score is a normal variable, shifted for positives. Half of its variance is shared between the
teams. In the clustered sets half of it belongs to the patient.

    python benchmarks/verdicts.py [winner] [margin]
"""

import sys
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from measure import begin, verdict
from rarescore.challenge.challenge import Challenge
from rarescore.inputs.outputs import CaseScores
from rarescore.ranking.non_inferiority import Margin, compare_with_reference
from rarescore.ranking.pairing import paired_metrics
from rarescore.ranking.pairs import compare_pairs
from rarescore.ranking.significance import holm
from rarescore.ranking.winner import find_winner, rank_confidence, settle_first
from rarescore.tasks.detection.arrays import as_truth
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.task import TASK
from support.simulate import separation

WINNER_TRIALS, MARGIN_TRIALS, ITERATIONS = 1000, 2000, 300
TRIALS_PER_BOOTSTRAP = 20
FIELD_SIZES = 3, 11, 27
FIELD_AUROC = 0.85
PPV = {"kind": "ppv", "recall": 0.9, "rule": "threshold"}
AUROC = {"kind": "auroc"}
SENSITIVITY = {"kind": "sensitivity", "threshold": 0}


def paired_on_arrays(truth, models, settings):
    challenge = Challenge(TASK, settings, truth)
    predictions = [CaseScores(dict.fromkeys(settings.outputs, scores)) for scores in models]
    return paired_metrics(challenge, list(map(challenge.match, predictions)))


@dataclass(frozen=True)
class Design:
    """A simulated test set, in patients."""

    positives: int
    negatives: int
    images_each: int = 1

    def __str__(self):
        patients = f"{self.positives} + {self.negatives}"
        return f"{patients} patients x {self.images_each}" if self.images_each > 1 else patients

    def draws(self, metric, shifts, seed, shared=0.5, trials=1):
        """The product's own bootstrap of teams whose positives score higher by these shifts.

        Each trial adds a row per shift, with scores of its own. The trials share the labels.
        """
        rng = np.random.RandomState(seed)
        patient = np.arange(self.positives + self.negatives).repeat(self.images_each)
        labels = patient < self.positives

        def noise():
            of_patient = rng.normal(size=self.positives + self.negatives)[patient]
            return (rng.normal(size=len(labels)) + of_patient) / 2**0.5

        scores = []
        for _ in range(trials):
            common = shared**0.5 * noise()
            scores += [common + (1 - shared) ** 0.5 * noise() + shift * labels for shift in shifts]
        settings = DetectionSettings(
            metrics={"M": metric}, estimate="full-set", iterations=ITERATIONS, seed=seed
        )
        truth = as_truth(labels, None, patient if self.images_each > 1 else None, settings)
        return paired_on_arrays(truth, scores, settings)


@dataclass(frozen=True)
class Outcome:
    """The verdict on one field, whose teams are numbered from the truly best."""

    winner: int | None
    holm_winner: int | None
    """The team that beats all others in the Holm-adjusted pairs."""
    rank_is_covered: list[bool]


def judge(rows, tested, pairs):
    """The verdict on some of a trial's teams. A pair's test does not depend on the other teams."""
    names = [str(row) for row in rows]
    first = str(max(rows, key=lambda row: tested.values[row, 0]))
    among = [pair for pair in pairs if pair.a in names and pair.b in names]
    adjusted = holm(np.array([pair.p_value for pair in among])).tolist()
    by_holm = [
        replace(pair, difference=replace(pair.difference, p_adjusted=p_adjusted))
        for pair, p_adjusted in zip(among, adjusted, strict=True)
    ]
    table = settle_first(first, by_holm)
    return Outcome(
        winner=names.index(first) if find_winner(first, names, table).clear else None,
        holm_winner=names.index(first) if find_winner(first, names, by_holm).clear else None,
        rank_is_covered=[
            each.best <= rank <= each.worst
            for rank, each in enumerate(rank_confidence(names, table), 1)
        ],
    )


def winner_trial(design, metric, leader_auroc, seed):
    """One bootstrap of two leaders and a field of equals serves every scenario and size."""
    aurocs = [leader_auroc] * 2 + [FIELD_AUROC] * max(FIELD_SIZES)
    draws = design.draws(metric, [separation(auroc) for auroc in aurocs], seed)
    pairs = compare_pairs([str(row) for row in range(len(aurocs))], draws)
    field = list(range(2, len(aurocs)))
    return {
        (size, leaders): judge([*range(leaders), *field][:size], draws.ranked, pairs)
        for size in FIELD_SIZES
        for leaders in (0, 1, 2)
    }


def winners(title, design, metric, leader_auroc):
    """Equal teams stand for teams a hair apart: each has a true rank, and one is the best."""
    trials = [winner_trial(design, metric, leader_auroc, seed) for seed in range(WINNER_TRIALS)]
    print(f"{title}, {design}; leaders of AUROC {leader_auroc} ({WINNER_TRIALS:,} trials)")
    for size in FIELD_SIZES:
        equal, led, close = ([trial[size, leaders] for trial in trials] for leaders in (0, 1, 2))
        print(f"  {size} teams")
        anyone = np.mean([each.winner is not None for each in equal])
        verdict("    all equal: a winner is named", anyone, at_most=0.05)
        wrong = np.mean([each.winner not in (None, 0) for each in close])
        verdict("    two leaders a hair apart: the wrong team is named", wrong, at_most=0.05)
        either = np.mean([each.winner is not None for each in close])
        print(f"    the same: either is named: {either:.3f}")
        covered = [np.mean([o.rank_is_covered for o in each], 0) for each in (equal, led, close)]
        verdict("    the least covered team's rank is covered", np.min(covered), at_least=0.93)
        power = np.mean([each.winner == 0 for each in led])
        holm_power = np.mean([each.holm_winner == 0 for each in led])
        print(f"    one leader is named: {power:.3f}; by Holm's pairs: {holm_power:.3f}")


def margins(title, design, metric, reference, margin, shared=0.5):
    """A model that is worse by exactly the margin, and one that equals the reference."""
    shift = NormalDist().inv_cdf if metric is SENSITIVITY else separation
    shifts = [shift(reference), shift(reference - margin), shift(reference)]
    names, passed = ["reference", "worse", "equal"], []
    for seed in range(MARGIN_TRIALS // TRIALS_PER_BOOTSTRAP):
        draws = design.draws(metric, shifts, seed, shared, TRIALS_PER_BOOTSTRAP)
        for values in np.split(draws.ranked.values, TRIALS_PER_BOOTSTRAP):
            trial = replace(draws, tests={"M": replace(draws.ranked, values=values)})
            found = compare_with_reference(names, trial, Margin("reference", margin))
            passed.append([each.non_inferior for each in found])
    worse, equal = np.mean(passed, axis=0)
    print(f"{title} {reference}, margin {margin}, {design} ({MARGIN_TRIALS:,} trials)")
    verdict("  worse by the margin, yet non-inferior", worse, at_most=0.04)
    print(f"  equal, and non-inferior: {equal:.3f}")


def main():
    begin("Verdicts on simulated teams")
    parts = sys.argv[1:] or ["winner", "margin"]
    if "winner" in parts:
        winners("PPV at 90% recall", Design(100, 400), PPV, 0.93)
        winners("PPV at 90% recall", Design(40, 120, images_each=3), PPV, 0.93)
        winners("AUROC", Design(15, 45, images_each=3), AUROC, 0.95)
    if "margin" in parts:
        margins("Sensitivity", Design(20, 20), SENSITIVITY, 0.97, 0.1)
        margins("Sensitivity", Design(50, 20), SENSITIVITY, 0.97, 0.1)
        margins("Sensitivity", Design(158, 20), SENSITIVITY, 0.9, 0.1)
        margins("Sensitivity", Design(158, 20), SENSITIVITY, 0.97, 0.05)
        margins("Sensitivity", Design(50, 20, images_each=5), SENSITIVITY, 0.9, 0.1)
        margins("Sensitivity", Design(50, 20, images_each=5), SENSITIVITY, 0.97, 0.05)
        margins("Near twins; sensitivity", Design(158, 20), SENSITIVITY, 0.97, 0.05, shared=0.99)
        clustered = Design(50, 20, images_each=5)
        margins("Near twins; sensitivity", clustered, SENSITIVITY, 0.97, 0.05, shared=0.99)
        margins("AUROC", Design(20, 200), AUROC, 0.97, 0.05)
        margins("AUROC", Design(100, 400), AUROC, 0.9, 0.05)
        margins("AUROC", Design(40, 120, images_each=3), AUROC, 0.9, 0.05)


if __name__ == "__main__":
    main()
