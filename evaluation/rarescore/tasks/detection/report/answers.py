"""One target with every submission's answer: what the detection sections draw."""

from collections.abc import Sequence

import numpy as np

from rarescore.arrays import Ints
from rarescore.display import percent
from rarescore.tasks.detection.matching import ThresholdedCases
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.truth import DetectionTruth


class Answers:
    """The cases that the target counts. Lists follow the leaderboard."""

    def __init__(
        self, teams: list[str], submissions: Sequence[ThresholdedCases], settings: DetectionSettings
    ) -> None:
        first, metric = submissions[0], submissions[0].metric
        self.teams, self.labels, self.positive = teams, first.cases.labels, first.cases.positive
        self.target, self.name = first.target, first.target.name or metric.name
        self.models = [each.cases.scores for each in submissions]
        self.counts = [each.confusion for each in submissions]
        self.predicted = np.array([each.alarms for each in submissions])
        self.thresholds = [each.threshold for each in submissions]
        self.are_decisions = all(each.cases.are_decisions for each in submissions)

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
