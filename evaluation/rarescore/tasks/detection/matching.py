"""Matching a submission's outputs to the labels' targets, in the form that the engine scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rarescore.arrays import Floats, Ints
from rarescore.cases.settings import Output
from rarescore.files.tables.numbers import parse_numbers
from rarescore.scoring.matched import FEWEST_CASES, Matched, Term
from rarescore.tasks.detection.estimators import estimator_of
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.selection import (
    GradedTargetCases,
    TargetCases,
    labels_for,
    shortfall,
)
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.targets import DetectionMetric, Target

Outputs = Mapping[Output, Floats]
"""Each output of a submission, with a value per row of the labels."""


@dataclass(frozen=True)
class Answered:
    """Labels with one submission's outputs for their rows."""

    truth: Truth
    outputs: Outputs
    settings: DetectionSettings
    decided_as_a_whole: frozenset[Output] | None = None
    """In a part, the outputs of the whole submission that are decisions. A part cannot tell."""

    def __post_init__(self) -> None:
        outputs = {
            o: _named_classes_as_decisions(o, v, self.truth) for o, v in self.outputs.items()
        }
        object.__setattr__(self, "outputs", outputs)

    @classmethod
    def of(cls, truth: Truth, scores: Floats | Outputs, settings: DetectionSettings) -> "Answered":
        """One array of scores stands for every output."""
        outputs = scores if isinstance(scores, Mapping) else dict.fromkeys(settings.outputs, scores)
        return cls(truth, outputs, settings)

    @cached_property
    def decision_outputs(self) -> frozenset[Output]:
        """The outputs that may be decisions, and hold only 0 and 1. A mean of those is a score."""
        if self.decided_as_a_whole is not None:
            return self.decided_as_a_whole
        merged_by_mean = self.settings.aggregate and self.settings.aggregate.how == "mean"
        return frozenset(
            output
            for output, values in self.outputs.items()
            if output.takes_decisions
            and not merged_by_mean
            and ((values == 0) | (values == 1)).all()
        )

    def scorable(self, metrics: Sequence[DetectionMetric]) -> list[DetectionMetric]:
        """Those of the metrics for which the labels have both classes."""
        return [metric for metric in metrics if not shortfall(self.truth, metric, least=1)]

    def part(self, rows: Ints, truth: Truth) -> "Answered":
        """Only these rows, whose labels are `truth`."""
        outputs = {output: values[rows] for output, values in self.outputs.items()}
        return Answered(truth, outputs, self.settings, self.decision_outputs)

    def cohorts(self) -> dict[str, "Answered"]:
        """The part of each cohort, if there are cohorts."""
        groups = self.truth.groups(self.truth.cohorts) if self.truth.cohorts else {}
        return {name: self.part(each.rows, each.truth) for name, each in groups.items()}

    def ranked_part(self) -> "Answered":
        """The part that gives the Score: `score_cohort`, or else all."""
        if self.truth.cohorts is None or self.settings.score_cohort is None:
            return self
        cohort = self.truth.groups(self.truth.cohorts)[self.settings.score_cohort]
        return self.part(cohort.rows, cohort.truth)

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
            are_decisions=output in self.decision_outputs,
            labels=labels,
        )
        if target not in self.truth.grades:
            return cases
        return GradedTargetCases(**vars(cases), true_grades=self.truth.grades[target][cases.rows])

    def terms(self, metrics: Sequence[DetectionMetric]) -> list[Term]:
        """A term for each metric and target. Those that ask the same share one object of cases."""
        shared: dict[object, TargetCases] = {}
        terms = []
        for metric in metrics:
            by_top = metric.kind.of_top_target
            rivals = tuple(metric.targets) if by_top else ()  # they make the decision together
            for target, cases in self.cases_of(metric).items():
                term = Term(
                    metric,
                    cases=shared.setdefault((target, metric.targets[target], rivals), cases),
                    target=None if by_top else target.name,
                    weight=metric.target_weights.get(target.name or "", 1),
                    chance=1 / len(metric.targets) if by_top else None,
                )
                terms.append(term)
        return terms


def _named_classes_as_decisions(output: Output, values: Floats, truth: Truth) -> Floats:
    """1 and 0 for an output that holds only the two classes' names, where those are numbers.

    A reader of single jobs cannot tell a class such as 4 from a score, but the whole output can.
    """
    if output.values != "scores or decisions" or not output.positives or truth.classes is None:
        return values
    classes = np.unique(parse_numbers(truth.classes.codes().values))
    if len(classes) != 2 or np.isin(values, (0, 1)).all() or not np.isin(values, classes).all():
        return values
    return np.isin(values, parse_numbers(list(output.positives))).astype(np.float64)


def _decided_by_top_target(cases: Mapping[Target, TargetCases]) -> dict[Target, TargetCases]:
    """A decision of 1 for each case's highest-scoring target, the first on a tie, and else 0."""
    top = np.argmax([each.scores for each in cases.values()], axis=0)
    return {
        target: replace(each, scores=(top == place).astype(np.float64), are_decisions=True)
        for place, (target, each) in enumerate(cases.items())
    }


def match(answered: Answered, least: int = 1) -> Matched:
    """Every metric that has `least` cases of each class, on all cases and within each cohort."""
    settings, metrics = answered.settings, answered.settings.reported
    matched = _match_part(answered, metrics, least)
    if matched.terms:
        matched = replace(matched, side_terms=settings.published.side_terms(matched.terms[0]))
    cohorts = answered.cohorts()
    return replace(
        matched,
        cohorts={name: _match_part(part, metrics, FEWEST_CASES) for name, part in cohorts.items()},
    )


def _match_part(answered: Answered, metrics: Sequence[DetectionMetric], least: int) -> Matched:
    truth = answered.truth
    shortfalls = {m.name: why for m in metrics if (why := shortfall(truth, m, least))}
    estimator = estimator_of(answered.settings, truth)
    return Matched(
        terms=answered.terms(
            [estimator.as_measured(m) for m in metrics if m.name not in shortfalls]
        ),
        bootstrap=estimator.bootstrap(truth),
        shortfalls=shortfalls,
        method=estimator.method,
    )
