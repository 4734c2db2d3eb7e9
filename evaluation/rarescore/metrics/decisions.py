"""The metrics of decisions, the threshold that makes the decisions, and intervals for their rates.

Conventions: a case raises an alarm when its score is at or above the threshold, or above it if
`strict`. Scores that are decisions already are taken as they are. A rate of 0 over 0 is 0.

A percentile bootstrap has no width when all 20 of 20 positives are found. Wilson's score interval
gives 0.84 to 1 there. Where cases share patients, it takes their effective number.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from rarescore.arrays import Bools, Floats, Ints
from rarescore.display import percent, threshold_text
from rarescore.metrics.curves import referral_places
from rarescore.metrics.curves import sensitivity as sensitivity_at_specificity
from rarescore.metrics.kernel import ConfusionCounts
from rarescore.metrics.metric import (
    BinaryCases,
    CaseWeights,
    GradedCases,
    Interval,
    Metric,
    Observed,
    Statistic,
    TableStatistic,
    count_statistic,
)

Formula = Callable[[ConfusionCounts], Floats]


def _share(part: Floats, whole: Floats) -> Floats:
    share: Floats = np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)
    return share


def sensitivity(table: ConfusionCounts) -> Floats:
    """TP / (TP + FN)."""
    return _share(table.true_positives, table.positives)


def specificity(table: ConfusionCounts) -> Floats:
    """TN / (TN + FP)."""
    return _share(table.true_negatives, table.negatives)


def ppv(table: ConfusionCounts) -> Floats:
    """TP / (TP + FP)."""
    return _share(table.true_positives, table.alarms)


def npv(table: ConfusionCounts) -> Floats:
    """TN / (TN + FN)."""
    return _share(table.true_negatives, table.cleared)


def f1(table: ConfusionCounts) -> Floats:
    """2 TP / (2 TP + FP + FN)."""
    return _share(2 * table.true_positives, table.alarms + table.positives)


def balanced_accuracy(table: ConfusionCounts) -> Floats:
    """The mean of the sensitivity and the specificity."""
    return (sensitivity(table) + specificity(table)) / 2


def kappa(table: ConfusionCounts) -> Floats:
    """Cohen's kappa: the agreement of decisions with the labels, beyond chance."""
    right = table.true_positives * table.true_negatives
    wrong = table.false_negatives * table.false_positives
    by_chance = table.alarms * table.negatives + table.cleared * table.positives
    return _share(2 * (right - wrong), by_chance)


def lowest_alarm(cases: BinaryCases, threshold: float | None = None, strict: bool = False) -> float:
    """The lowest score that raises an alarm. Without a threshold, the scores are decisions."""
    if threshold is None or cases.are_decisions:
        return 1.0
    return float(np.nextafter(threshold, np.inf)) if strict else threshold


def at_threshold(formula: Formula) -> Callable[..., TableStatistic]:
    """The metric that applies a formula to the confusion table at a threshold."""

    def prepare(cases: BinaryCases, *, threshold: float, strict: bool = False) -> TableStatistic:
        return TableStatistic(formula, lowest_alarm(cases, threshold, strict))

    return prepare


def of_decisions(formula: Formula) -> Callable[..., TableStatistic]:
    """The metric that applies a formula to the confusion table of a submission's decisions."""

    def prepare(cases: BinaryCases) -> TableStatistic:
        return TableStatistic(formula, lowest_alarm(cases))

    return prepare


def recall(cases: BinaryCases) -> Statistic:
    """The sensitivity of decisions, from the positives alone. That is quicker on many targets."""
    positives = np.flatnonzero(cases.positive)
    decisions = cases.scores[positives]

    def statistic(weights: CaseWeights) -> Floats:
        positive_weights = weights.take(positives, axis=1)
        value: Floats = positive_weights @ decisions / positive_weights.sum(axis=1)
        return value

    return statistic


Grades = Annotated[list[str | int | float], Field(min_length=2, max_length=100)]


GradeWeights = Literal["linear", "quadratic"]


def graded_kappa(
    cases: GradedCases, *, grades: Grades, weights: GradeWeights | None = None
) -> Statistic:
    """Cohen's kappa of grades: 1 - the observed disagreement / that expected by chance.

    Two grades disagree by their distance in the list, by its square, or without `weights` by 1.
    """
    distance = np.abs(np.arange(len(grades))[:, None] - np.arange(len(grades))).astype(np.float64)
    disagreement = {None: np.sign(distance), "linear": distance, "quadratic": distance**2}[weights]
    true, predicted = cases.true_grades, cases.scores.astype(np.int64)
    has_true, has_predicted = np.eye(len(grades))[true], np.eye(len(grades))[predicted]
    of_case = disagreement[true, predicted]

    def statistic(case_weights: CaseWeights) -> Floats:
        drawn = case_weights.astype(np.float64)
        per_true, per_predicted = drawn @ has_true, drawn @ has_predicted
        expected = (per_true @ disagreement * per_predicted).sum(axis=1) / drawn.sum(axis=1)
        return _share(expected - drawn @ of_case, expected)

    return statistic


class Threshold(NamedTuple):
    """A case raises an alarm when its score is at or above `value`, which may be infinite."""

    value: float
    origin: str
    """How the threshold came about, in words."""
    is_fixed: bool = False
    """Whether it owes nothing to the labels that it is tested on."""
    is_decision: bool = False
    """Whether it only stands for the submission's own decisions."""


def fixed_threshold(cases: BinaryCases, threshold: float | None, strict: bool = False) -> Threshold:
    """A threshold that was chosen beforehand, or without one, the submission's own decisions."""
    value = lowest_alarm(cases, threshold, strict)
    if threshold is None or cases.are_decisions:
        origin = "the submission's own yes-or-no decision"
        return Threshold(value, origin, is_fixed=True, is_decision=True)
    origin = "the threshold that was fixed beforehand"
    if strict:
        origin = f"the lowest number above {threshold_text(threshold)}, which was fixed beforehand"
    return Threshold(value, origin, is_fixed=True)


def chosen_threshold(metric: Metric, cases: BinaryCases, usual_recall: float) -> Threshold:
    """Where the metric's arguments put the threshold on these cases, or else `usual_recall`."""
    arguments = metric.arguments
    if "referred" in arguments:
        places = int(referral_places(np.array(float(len(cases.scores))), arguments["referred"]))
        highest_left_out = np.sort(cases.scores)[::-1][places]
        value = float(cases.scores.min(where=cases.scores > highest_left_out, initial=np.inf))
        share = percent(arguments["referred"])
        return Threshold(value, f"the lowest threshold that refers at most {share} of the full set")
    if "specificity" in arguments:
        specificity = {"specificity": arguments["specificity"]}
        recall = count_statistic("", sensitivity_at_specificity, **specificity).on_cases(cases)
        aim = f"the best recall at {percent(arguments['specificity'])} specificity"
    else:
        recall = arguments.get("recall") or arguments.get("sensitivity") or usual_recall
        aim = f"{percent(recall)} recall"
    value = threshold_for_recall(cases.positive, cases.scores, recall)
    return Threshold(value, f"the highest threshold that reaches {aim} on the full set")


def threshold_for_recall(positive: Bools, scores: Floats, recall: float) -> float:
    """The highest threshold that reaches a recall. For a recall of 0, that is infinity."""
    falling = np.sort(scores.compress(positive))[::-1]
    reached = np.arange(1, len(falling) + 1) / len(falling) >= recall
    return float(falling[np.argmax(reached)]) if recall else np.inf


@dataclass(frozen=True)
class Confusion:
    """What a threshold does on the full set."""

    threshold: float
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int

    @property
    def positives(self) -> int:
        """The cases with the disease."""
        return self.true_positives + self.false_negatives

    @property
    def negatives(self) -> int:
        """The cases without the disease."""
        return self.false_positives + self.true_negatives

    @property
    def recall(self) -> float:
        """The share of the positives at or above the threshold."""
        return self.true_positives / self.positives

    @property
    def false_positive_rate(self) -> float:
        """The share of the negatives at or above the threshold."""
        return self.false_positives / self.negatives


def confusion_at(cases: BinaryCases, threshold: float) -> Confusion:
    """The four counts at a threshold."""
    positive, alarm = cases.positive, cases.scores >= threshold
    return Confusion(
        threshold=threshold,
        true_positives=int(np.count_nonzero(positive & alarm)),
        false_positives=int(np.count_nonzero(~positive & alarm)),
        false_negatives=int(np.count_nonzero(positive & ~alarm)),
        true_negatives=int(np.count_nonzero(~positive & ~alarm)),
    )


Z_95 = 1.959963984540054


_UNITS_MOVED = Z_95**2
"""The disagreements that a 95% interval allows for where none was seen: about four."""


_ANGLES = np.linspace(0, 2 * np.pi, 361)


Trials = Callable[[Bools, Bools], Bools]
"""From each case's label and alarm to whether a rate counts the case in its denominator."""


class Proportion(NamedTuple):
    """A share of successes, and the number of independent trials that it is worth."""

    share: float
    size: float

    @classmethod
    def of(cls, success: Bools, patient: Ints) -> "Proportion":
        """From each trial's outcome and patient. There is at least one trial."""
        return cls(float(success.mean()), len(success) / _design_effect(success, patient))

    def bound(self, z: Floats) -> Floats:
        """Wilson's bound at `z` standard errors: under the share where `z` is negative."""
        share, size = self.share, self.size
        spread = z * np.sqrt(share * (1 - share) / size + z**2 / (4 * size**2))
        bound: Floats = (share + z**2 / (2 * size) + spread) / (1 + z**2 / size)
        # Rounding must not put a bound on the wrong side of the share, as at 0 and 1.
        return np.where(z < 0, bound.clip(0, share), bound.clip(share, 1))

    @property
    def interval(self) -> Interval:
        """Wilson's 95% interval."""
        lower, upper = self.bound(np.array([-Z_95, Z_95])).tolist()
        return Interval(lower, upper)


def _design_effect(success: Bools, patient: Ints) -> float:
    """How many times the variance of the share exceeds that of independent trials.

    It is 1 if a patient's trials are unrelated, and about their number if they always agree. Only
    the patients with the rarer outcome show which is so. So the estimate starts from full
    agreement, and moves to the measured value as there are more of those patients.
    """
    trials = np.bincount(patient)
    share, patients = success.mean(), np.count_nonzero(trials)
    at_full_agreement = float(trials @ trials / len(success))
    if share in (0, 1) or patients in (1, len(success)):
        return at_full_agreement
    successes = np.bincount(patient, weights=success)
    variance = ((successes - share * trials) ** 2).sum() * patients / (patients - 1)
    measured = np.clip(variance / (len(success) * share * (1 - share)), 1, at_full_agreement)
    informative = np.count_nonzero(successes if share < 0.5 else trials - successes)
    blended = informative * measured + at_full_agreement
    return float(blended / (informative + 1))


def table_interval(formula: Formula, trials: Trials | None) -> Callable[..., Interval]:
    """The interval of a formula's metric. `trials` is given if the metric is a plain rate."""

    def interval(observed: Observed, **arguments: Any) -> Interval:
        cases, patient = observed.cases, observed.unit_of_case
        assert isinstance(cases, BinaryCases)
        alarm = cases.scores >= lowest_alarm(cases, **arguments)
        correct = alarm == cases.positive
        if trials is None or observed.ratio is not None:
            return _over_both_rates(formula, cases.positive, correct, patient, observed.ratio)
        counted = trials(cases.positive, alarm)
        if not counted.any():
            return Interval(0.0, 1.0)
        return Proportion.of(correct[counted], patient[counted]).interval

    return interval


def _over_both_rates(
    formula: Formula, positive: Bools, correct: Bools, patient: Ints, ratio: float | None
) -> Interval:
    """The formula's range over all sensitivities and specificities within 1.96 standard errors.

    The two errors add in squares, so those pairs form a circle on the scale of Wilson's z.
    """
    sensitivity = Proportion.of(correct[positive], patient[positive]).bound(Z_95 * np.cos(_ANGLES))
    specificity = Proportion.of(correct[~positive], patient[~positive]).bound(
        Z_95 * np.sin(_ANGLES)
    )
    values = _of_rates(formula, sensitivity, specificity, positive, ratio)
    return Interval(float(values.min()), float(values.max()))


def _of_rates(
    formula: Formula, sensitivity: Floats, specificity: Floats, positive: Bools, ratio: float | None
) -> Floats:
    """The formula at each pair of rates, with the classes at the ratio or else as they are."""
    negatives_per_positive = ratio or np.count_nonzero(~positive) / np.count_nonzero(positive)
    return formula(
        ConfusionCounts(
            true_positives=sensitivity,
            false_positives=(1 - specificity) * negatives_per_positive,
            false_negatives=1 - sensitivity,
            true_negatives=specificity * negatives_per_positive,
        )
    )


def table_unit_effect(formula: Formula) -> Callable[..., float]:
    """How far a formula's value moves if one unit, of either class, is decided the other way.

    It is the mean over the few units that a paired interval allows for, since a PPV at a low
    prevalence loses far more to its first false positive than to the next.
    """

    def unit_effect(observed: Observed, **arguments: Any) -> float:
        cases = observed.cases
        assert isinstance(cases, BinaryCases)
        correct = (cases.scores >= lowest_alarm(cases, **arguments)) == cases.positive

        def rate_and_moved(members: Bools) -> tuple[float, float]:
            rate = correct[members].mean()
            moved = _UNITS_MOVED / len(np.unique(observed.unit_of_case[members]))
            return rate, rate - moved if rate >= 0.5 else rate + moved

        sensitivity, moved_sensitivity = rate_and_moved(cases.positive)
        specificity, moved_specificity = rate_and_moved(~cases.positive)
        values = _of_rates(
            formula,
            np.clip([sensitivity, moved_sensitivity, sensitivity], 0, 1),
            np.clip([specificity, specificity, moved_specificity], 0, 1),
            cases.positive,
            observed.ratio,
        )
        return float(np.abs(values[1:] - values[0]).max() / _UNITS_MOVED)

    return unit_effect
