"""Submissions of yes or no, such as a human reader's, under a metric that needs scores.

A reader has one operating point. A metric of the whole curve, such as the AUROC, can only join that
point to the corners. A metric that asks for more recall than the point has can only read the reader
as raising an alarm on every case. A paired test would then call a worse model better, so such a
submission gets no verdict. A reader who only just reaches the recall is misread in many bootstrap
samples, which hides real differences. That verdict stands, with a caution.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rarescore.display import percent
from rarescore.metrics import curves
from rarescore.metrics.decisions import confusion_at
from rarescore.metrics.metric import BinaryCases
from rarescore.ranking.significance import PairedSamples
from rarescore.scoring.plan import SCORE_KEY, WeightedScore
from rarescore.scoring.resampling import MetricInput


class _Misreading(NamedTuple):
    """How a reader falls short of a metric's operating point."""

    on_test_set: bool
    """Otherwise, only in some of the bootstrap samples."""
    sentence: str


def mark_readers(
    tests: Mapping[str, PairedSamples],
    submissions: Sequence[Sequence[MetricInput]],
    score: WeightedScore,
    remedy: str | None = None,
) -> dict[str, PairedSamples]:
    """The tests with their misread and borderline rows. `submissions` has each row's inputs."""
    misread: dict[str, dict[int, str]] = {name: {} for name in tests}
    borderline: dict[str, dict[int, str]] = {name: {} for name in tests}
    for row, inputs in enumerate(submissions):
        for each in inputs:
            if shortfall := _misreading(each):
                marked = misread if shortfall.on_test_set else borderline
                marked[each.metric.name].setdefault(row, shortfall.sentence)
                if score.is_sum and each.metric.name in score.weights:
                    marked[SCORE_KEY].setdefault(row, shortfall.sentence)
    return {
        name: replace(
            tested,
            misread_rows=misread[name],
            borderline_rows=borderline[name],
            reader_remedy=remedy,
        )
        for name, tested in tests.items()
    }


def _misreading(each: MetricInput) -> _Misreading | None:
    """How an input misses its metric's operating point, if its scores are a reader's answers."""
    metric, cases = each.metric, each.cases
    if metric.kind.of_whole_curve and cases.has_one_operating_point:
        sentence = f"That is one operating point, and {metric.title} needs a whole curve."
        return _Misreading(on_test_set=True, sentence=sentence)
    at_recall = metric.kind.function in (curves.ppv, curves.specificity)
    if not at_recall and metric.kind.function is not curves.sensitivity:
        return None
    assert isinstance(cases, BinaryCases)
    if not cases.has_one_operating_point:
        return None
    answers = np.unique(cases.scores)
    if at_recall:  # 'unsure' counts as whichever answer helps the rate
        counts = confusion_at(cases, answers[1])
        rate, alarms = "recall", "every case"
        right, total = counts.true_positives, counts.positives
        needed = metric.arguments.get("recall") or metric.arguments["sensitivity"]
    else:
        counts = confusion_at(cases, answers[-1])
        rate, alarms = "specificity", "no case"
        right, total = counts.true_negatives, counts.true_negatives + counts.false_positives
        needed = metric.arguments["specificity"]

    reached = right / total
    misreading = f"{metric.title} reads it as raising an alarm on {alarms}"
    if reached < needed:
        sentence = (
            f"Its {rate} is {reached:.1%} and never reaches {percent(needed)}, so {misreading}."
        )
        return _Misreading(on_test_set=True, sentence=sentence)
    standard_error = math.sqrt(reached * (1 - reached) / total)
    if reached - 2 * standard_error < needed:
        sentence = (
            f"Its {rate} is {reached:.1%}, and in the bootstrap samples where that falls under "
            f"{percent(needed)}, {misreading}. So the test may miss a real difference."
        )
        return _Misreading(on_test_set=False, sentence=sentence)
    return None
