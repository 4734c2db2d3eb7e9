"""One target with every submission's answer: what the detection sections draw."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rarescore.arrays import Ints
from rarescore.display import percent
from rarescore.metrics.kinds import AUROC
from rarescore.tasks.detection.matching import (
    LabelsAndPredictions,
    ThresholdedCases,
    decides,
    operating_metric,
    thresholded,
)
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.truth import DetectionTruth

_TOP_TARGET = "the decision for each case's highest-scoring target"


class Answer(NamedTuple):
    """One submission on one target."""

    scored: ThresholdedCases
    """What the curves are drawn from."""
    decided: ThresholdedCases
    """What the counts and the single cases follow."""


def answers_to_targets(matched: LabelsAndPredictions) -> list[Answer]:
    """Each target once, decided by the first metric that decides it. The Score's come first."""
    settings = matched.settings
    first, *rest = settings.plan.metrics
    metrics = [first, *sorted(rest, key=lambda each: each.kind.values == "decisions")]
    deciding = list(filter(decides, settings.plan.metrics))
    if settings.has_one_threshold:  # that of the result
        deciding.insert(0, operating_metric(settings))
    decided = {each.target: each for each in thresholded(matched, [*deciding, *metrics])}
    for target, each in decided.items():
        if each.metric.kind.of_top_target:
            decided[target] = each._replace(threshold=each.threshold._replace(origin=_TOP_TARGET))
    on_scores = [replace(m, kind=AUROC) if m.kind.of_top_target else m for m in metrics]
    return [Answer(each, decided[each.target]) for each in thresholded(matched, on_scores)]


class Answers:
    """The cases that the target counts. Lists follow the leaderboard."""

    def __init__(
        self, teams: list[str], answers: Sequence[Answer], settings: DetectionSettings
    ) -> None:
        submissions = [each.decided for each in answers]
        first, metric = submissions[0], answers[0].scored.metric
        self.teams, self.labels, self.positive = teams, first.cases.labels, first.cases.positive
        self.target, self.name = first.target, first.target.name or metric.name
        self.models = [each.scored.cases.scores for each in answers]
        self.counts = [each.confusion for each in submissions]
        self.predicted = np.array([each.alarms for each in submissions])
        self.thresholds = [each.threshold for each in submissions]
        self.are_decisions = all(each.scored.cases.are_decisions for each in answers)

        # The sensitivity has no prevalence, but the PPV beside it may have been given one.
        assumed = next(
            (m for m in settings.plan.metrics if m.prevalence and self.target in m.targets), None
        )
        of_estimate = None if settings.plan.estimate == "full-set" else settings.ratio
        ratio = of_estimate or metric.ratio or (assumed and assumed.ratio)
        self.odds = ratio or float((~self.positive).sum() / self.positive.sum())
        """The negatives per positive, once weighted."""
        self.weighting = f"at the test set's own prevalence of {100 / (1 + self.odds):.3g}%"
        if assumed and assumed.prevalence and ratio == assumed.ratio:
            self.weighting = f"at an assumed prevalence of {percent(assumed.prevalence)}"
        elif ratio:
            self.weighting = f"with the classes weighted to {ratio:g}:1"

    @property
    def operating_point(self) -> str:
        """How the thresholds came about, in words."""
        return origins([self])

    def name_of(self, case: int) -> str:
        """A case's id, or its row where it has none."""
        ids = self.labels.truth.cases.ids
        return f"row {self.labels.first_rows[case] + 1}" if ids is None else ids[case]

    def rows_to_show(self, cases: Ints, truth: DetectionTruth) -> Ints:
        """For each case, the row of the labels whose image shows it: a positive one, if any."""
        rows, starts = self.labels.rows, self.labels.starts
        if starts is None:
            return rows[cases]
        members, answers = np.split(rows, starts[1:]), truth.answers[self.target]
        return np.array([members[case][np.argmax(answers[members[case]])] for case in cases])


def origins(targets: Sequence[Answers]) -> str:
    """How the thresholds of these targets came about. A reader's differs from a model's."""
    found = (threshold.origin for answers in targets for threshold in answers.thresholds)
    return ", or ".join(dict.fromkeys(found))
