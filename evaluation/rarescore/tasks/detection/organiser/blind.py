"""Simulated submissions for any metrics: those that see no image, and two equally good models."""

from collections.abc import Callable
from itertools import product
from statistics import NormalDist

import numpy as np
from scipy.optimize import isotonic_regression

from rarescore.arrays import Bools, Floats, Ints
from rarescore.challenge.challenge import Challenge
from rarescore.inputs.outputs import CaseScores, Output
from rarescore.tasks.detection.matching import LabelsAndPredictions
from rarescore.tasks.detection.rare25 import resampling_of
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.truth import DetectionTruth, labels_for, positives_of_target

DetectionChallenge = Challenge[DetectionSettings, DetectionTruth, CaseScores, LabelsAndPredictions]
MODEL_AUROC = 0.92
_HUGE = 1e200


def answered(challenge: DetectionChallenge, guess: Callable[[Bools], Floats]) -> CaseScores:
    """Each output, from a guess at its positives: scores that are higher for those."""
    truth, settings = challenge.truth, challenge.settings
    outputs: dict[Output, Floats] = {}
    for metric in settings.plan.metrics:
        for target, output in metric.targets.items():
            if output in outputs:
                continue
            positive = positives_of_target(target, truth)
            scores = guess(positive) if positive.any() else np.zeros(len(positive))
            if output in judged_by_loss(settings):
                scores = _calibrated(scores, positive, labels_for(target, truth).rows)
            elif output.values == "scores or decisions":
                scores = _around_thresholds(scores, _dealt_out(positive, scores) == 1, settings)
            elif output.values != "scores":
                true = truth.grades[target].clip(0) if output.grades else positive
                scores = _dealt_out(true, scores)
            outputs[output] = scores
    return CaseScores(outputs)


def judged_by_loss(settings: DetectionSettings) -> set[Output]:
    """The outputs that hold probabilities for a loss, which punishes a wrong 0 or 1 hardest."""
    losses = (metric for metric in settings.plan.metrics if not metric.higher_is_better)
    return {o for loss in losses for o in loss.targets.values() if o.values == "probabilities"}


def _dealt_out(true: Bools | Ints, scores: Floats) -> Floats:
    """The true values, in the order of the scores. They need no scale."""
    place = np.searchsorted(np.sort(scores), scores, side="right") - 1
    return np.sort(true)[place].astype(float)


def _around_thresholds(scores: Floats, alarm: Bools, settings: DetectionSettings) -> Floats:
    """Scores in the same order, which give these alarms at each of the metrics' thresholds."""
    thresholds = [
        m.arguments["threshold"] for m in settings.plan.metrics if "threshold" in m.arguments
    ]
    rank = np.searchsorted(np.sort(scores), scores)
    moved: Floats = rank + np.where(alarm, max(thresholds) + 1.0, min(thresholds) - len(scores))
    return moved


def _calibrated(scores: Floats, positive: Bools, counted_rows: Ints) -> Floats:
    """The probabilities that fit the labels best, of those that keep the order of the scores."""
    scores = scores.round(6)  # without the jitter, a group's cases share one probability
    levels, level, sizes = np.unique(scores[counted_rows], return_inverse=True, return_counts=True)
    if not len(levels):
        return np.zeros(len(scores))
    shares = np.bincount(level, weights=positive[counted_rows]) / sizes
    probabilities: Floats = np.interp(scores, levels, isotonic_regression(shares, weights=sizes).x)
    return probabilities


def constant(challenge: DetectionChallenge, value: float = 1) -> CaseScores:
    """One value for every case. 1 stands for an alarm at any threshold, and 0 for none."""
    return CaseScores(_filled(challenge, value))


def _filled(challenge: DetectionChallenge, value: float) -> dict[Output, Floats]:
    past_any_threshold = _HUGE if value else -_HUGE
    return {
        output: np.full(
            challenge.truth.cases.count,
            past_any_threshold if output.values == "scores or decisions" else float(value),
        )
        for output in challenge.settings.outputs
    }


def alarms_but_one(challenge: DetectionChallenge) -> CaseScores:
    """An alarm for every case but one negative, for each target and in each cohort.

    A blind guess nearly always finds a negative, and the NPV is then 1.
    """
    truth, settings = challenge.truth, challenge.settings
    outputs, quiet = _filled(challenge, 1), _filled(challenge, 0)
    case_of_row = truth.rows if truth.merged_by is None else truth.merged_by.codes().codes
    parts = [(each.rows, truth.part(each)) for each in truth.cohorts.values()] or [
        (truth.rows, truth)
    ]
    asked = [pair for metric in settings.plan.metrics for pair in metric.targets.items()]
    for (target, output), (rows_of_part, part) in product(asked, parts):
        labels = labels_for(target, part)
        first_negative = rows_of_part[labels.first_rows[~labels.truth.positive][:1]]
        rows = np.isin(case_of_row, case_of_row[first_negative])
        outputs[output][rows] = quiet[output][rows]
    return CaseScores(outputs)


def prevalence(challenge: DetectionChallenge) -> CaseScores:
    """Where probabilities are wanted, the share of positives for every case, and elsewhere 0."""
    truth, outputs = challenge.truth, _filled(challenge, 0)
    for metric in challenge.settings.plan.metrics:
        for target, output in metric.targets.items():
            if output.values == "probabilities":
                share = labels_for(target, truth).truth.positive.mean()
                outputs[output] = np.full(truth.cases.count, share)
    return CaseScores(outputs)


def at_random(challenge: DetectionChallenge, random: np.random.RandomState) -> CaseScores:
    """Uniform scores, or decisions by a coin, or grades by a die."""
    cases, outputs = challenge.truth.cases, {}
    for output in challenge.settings.outputs:
        outputs[output] = uniform = random.rand(cases.count)[cases.case_numbers]
        if output.takes_classes:
            outputs[output] = np.floor(uniform * (len(output.grades) or 2))
    return CaseScores(outputs)


def by_position(place: Ints, jitter: Floats, positive: Bools) -> Floats:
    """The place, from 0 to 1, in the direction in which the positives lie."""
    scores: Floats = (place + jitter / 2) / (place.max() + 1)
    return scores if place[positive].mean() >= place[~positive].mean() else 1 - scores


def by_group(group: Ints, jitter: Floats, positive: Bools) -> Floats:
    """How many times the usual share of positives each case's group has."""
    shares = np.bincount(group, weights=positive) / np.maximum(np.bincount(group), 1)
    scores: Floats = shares[group] / positive.mean() + 1e-9 * jitter
    return scores


def equal_models(challenge: DetectionChallenge, seed: int) -> list[CaseScores]:
    """Two models. Half of their noise is shared, and half goes with the patient."""
    cases = challenge.truth.cases
    count, gap = cases.count, NormalDist().inv_cdf(MODEL_AUROC) * np.sqrt(2)
    by_id = cases.case_numbers  # a sheet and its shuffled stacks must agree

    def model(own: int) -> CaseScores:
        random = np.random.RandomState(seed)

        def scores(positive: Bools) -> Floats:
            noise = random.normal(size=(3, count))[:, by_id]
            if cases.patient_numbers is not None:
                noise += random.normal(size=(3, count))[:, cases.patient_numbers]
                noise /= np.sqrt(2)
            simulated: Floats = gap * positive + (noise[0] + noise[own]) / np.sqrt(2)
            return simulated

        return answered(challenge, scores)

    return [model(1), model(2)]


def without_intervals(challenge: DetectionChallenge) -> DetectionChallenge:
    """The challenge under settings that give the same estimates as quickly as can be."""
    needs_samples = resampling_of(challenge.truth, challenge.settings).method == "draws"
    return challenge if needs_samples else challenge.with_settings(iterations=1)
