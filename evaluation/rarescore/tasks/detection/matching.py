"""A submission's outputs beside the labels: each target's cases, and its operating threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rarescore.arrays import Bools, Floats
from rarescore.files.columns import Column
from rarescore.inputs.cases import Subset
from rarescore.inputs.outputs import CaseScores, Output
from rarescore.inputs.scales import on_thresholds
from rarescore.metrics.decisions import (
    Confusion,
    Threshold,
    chosen_threshold,
    confusion_at,
    fixed_threshold,
)
from rarescore.scoring.resampling import MetricInput
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.targets import DetectionMetric, Target
from rarescore.tasks.detection.thresholds import thresholds_of
from rarescore.tasks.detection.truth import (
    DetectionTruth,
    GradedTargetCases,
    TargetCases,
    labels_for,
    shortfall,
)

Outputs = Mapping[Output, Floats]
"""Each output of a submission, with a value per row of the labels."""


@dataclass(frozen=True, eq=False)
class LabelsAndPredictions:
    """Labels with one submission's outputs for their rows."""

    truth: DetectionTruth
    outputs: Outputs
    settings: DetectionSettings
    binary_outputs: frozenset[Output]
    """The outputs that may be decisions, and that hold only 0 and 1 in the whole submission."""
    columns: Sequence[Column] = ()
    """The columns of both sides, in the order in which `--by` looks for a name."""

    @classmethod
    def of(
        cls, truth: DetectionTruth, predictions: CaseScores, settings: DetectionSettings
    ) -> "LabelsAndPredictions":
        """A whole submission beside its labels."""
        outputs = {
            output: on_thresholds(values, thresholds_of(output, settings))
            for output, values in predictions.outputs.items()
        }
        # The labels' columns come first, but `file` means the predictions' files. Where cases
        # repeat, the ids were checked against the predictions' own columns.
        own = () if truth.cases.repeats else truth.cases.columns
        first = [column for column in own if not (column.derived and column.key == "file")]
        columns = [*first, *predictions.columns, *truth.cases.columns]
        return cls(truth, outputs, settings, _binary_outputs(outputs, settings), columns)

    def part(self, subset: Subset) -> "LabelsAndPredictions":
        """A cohort's or a group's rows. Groups that share cases are each a submission of their own.

        So one reader may give decisions where another gives scores.
        """
        if subset is self.truth.whole:
            return self
        outputs = {output: values[subset.rows] for output, values in self.outputs.items()}
        binary = self.binary_outputs
        if self.truth.cases.repeats:
            binary = _binary_outputs(outputs, self.settings)
        return LabelsAndPredictions(self.truth.part(subset), outputs, self.settings, binary)

    def first_cases(self) -> TargetCases:
        """The cases of the ranked metric's first target."""
        metric = self.settings.plan.metrics[0]
        return self.cases_of(metric)[metric.first_target]

    def cases_of(self, metric: DetectionMetric) -> dict[Target, TargetCases]:
        """For each of a metric's targets, the cases with the values that the metric measures."""
        cases = {target: self._cases(target, output) for target, output in metric.targets.items()}
        return _decided_by_top_target(cases) if metric.kind.of_top_target else cases

    def _cases(self, target: Target, output: Output) -> TargetCases:
        how = self.settings.aggregate.how if self.settings.aggregate else None
        labels = labels_for(target, self.truth)
        cases = TargetCases(
            rows=labels.first_rows,
            positive=labels.truth.positive,
            scores=labels.case_scores(self.outputs[output], how),
            are_decisions=output in self.binary_outputs,
            labels=labels,
        )
        if target not in self.truth.grades:
            return cases
        return GradedTargetCases(**vars(cases), true_grades=self.truth.grades[target][cases.rows])

    def metric_inputs(self, metrics: Sequence[DetectionMetric]) -> list[MetricInput]:
        """An input for each metric and target. Those that ask the same share their cases."""
        shared: dict[object, TargetCases] = {}
        inputs = []
        for metric in metrics:
            by_top = metric.kind.of_top_target
            rivals = tuple(metric.targets) if by_top else ()  # they make the decision together
            for target, cases in self.cases_of(metric).items():
                own = MetricInput(
                    metric,
                    cases=shared.setdefault((target, metric.targets[target], rivals), cases),
                    target=None if by_top else target.name,
                    weight=metric.target_weights.get(target.name or "", 1),
                    chance=1 / len(metric.targets) if by_top else None,
                )
                inputs.append(own)
        return inputs


def _binary_outputs(outputs: Outputs, settings: DetectionSettings) -> frozenset[Output]:
    """A mean of zeros and ones is a score, so nothing that is merged so counts as decisions."""
    if settings.aggregate and settings.aggregate.how == "mean":
        return frozenset()
    return frozenset(
        output
        for output, values in outputs.items()
        if output.takes_decisions and ((values == 0) | (values == 1)).all()
    )


def _decided_by_top_target(cases: Mapping[Target, TargetCases]) -> dict[Target, TargetCases]:
    """A decision of 1 for each case's highest-scoring target, the first on a tie, and else 0."""
    top = np.argmax([each.scores for each in cases.values()], axis=0)
    return {
        target: replace(each, scores=(top == place).astype(np.float64), are_decisions=True)
        for place, (target, each) in enumerate(cases.items())
    }


class ThresholdedCases(NamedTuple):
    """One submission on one target, with the threshold that the metric sets on the full set."""

    metric: DetectionMetric
    target: Target
    cases: TargetCases
    threshold: Threshold

    @property
    def alarms(self) -> Bools:
        """Which cases raise an alarm."""
        return self.cases.scores >= self.threshold.value

    @property
    def confusion(self) -> Confusion:
        """The four counts."""
        return confusion_at(self.cases, self.threshold.value)


def decides(metric: DetectionMetric) -> bool:
    """Whether a metric takes each case for positive or negative, as a curve or a loss does not."""
    return not metric.kind.of_whole_curve and metric.kind.values != "probabilities"


def operating_metric(settings: DetectionSettings) -> DetectionMetric:
    """The metric whose threshold stands for a result.

    It is the first in the Score that decides the ranked metric's target, or else the ranked metric.
    """
    plan, ranked = settings.plan, settings.plan.metrics[0]
    in_score = (each for each in plan.metrics if each.name in plan.score.weights)
    of_target = (each for each in in_score if each.first_target == ranked.first_target)
    return next(filter(decides, of_target), ranked)


def threshold_fixed_for(
    metric: DetectionMetric, cases: TargetCases, settings: DetectionSettings
) -> Threshold | None:
    """The threshold that was fixed for this metric's scores, or the submission's own decisions.

    It is the settings' `threshold`, or else the metric's own. A curve or a loss borrows that of
    the first metric that has one and reads the same scores for the same targets.
    """
    alike = [other for other in settings.plan.metrics if other.targets == metric.targets]
    if decides(metric) and settings.threshold is None:
        alike = []
    for arguments in (each.arguments for each in [metric, *alike]):
        if "threshold" in arguments and settings.threshold in (None, arguments["threshold"]):
            return fixed_threshold(cases, arguments["threshold"], arguments.get("strict", False))
    if (
        settings.threshold is not None
        or metric.kind.values == "decisions"
        or metric.kind.of_top_target
    ):
        return fixed_threshold(cases, settings.threshold)
    return None


def thresholded(
    matched: LabelsAndPredictions, metrics: Sequence[DetectionMetric]
) -> list[ThresholdedCases]:
    """Each target of these metrics once, under the first metric that has that target."""
    found: dict[Target, ThresholdedCases] = {}
    settings = matched.settings
    for metric in (each for each in metrics if not shortfall(matched.truth, each, fewest=1)):
        for target, cases in matched.cases_of(metric).items():
            if target not in found:
                threshold = threshold_fixed_for(metric, cases, settings) or chosen_threshold(
                    metric, cases, settings.recall
                )
                found[target] = ThresholdedCases(metric, target, cases, threshold)
    return list(found.values())
