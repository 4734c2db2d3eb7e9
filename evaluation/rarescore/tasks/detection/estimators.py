"""The values of the setting `estimate`: how each draws its samples, and what it says of them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from rarescore.display import counted, percent
from rarescore.metrics.kinds import PPV_AT_RECALL
from rarescore.metrics.samples import BinaryCases
from rarescore.metrics.thresholds import confusion_at, threshold_for_recall
from rarescore.scoring import intervals
from rarescore.scoring.bootstrap import Bootstrap, StratifiedBootstrap
from rarescore.scoring.engine import Scored
from rarescore.scoring.matched import EstimateMethod
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.rare25 import cautions, draws
from rarescore.tasks.detection.rare25.official import OperatingPoint
from rarescore.tasks.detection.rare25.settings import FEWEST_DRAWN
from rarescore.tasks.detection.selection import labels_for, units_of
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.targets import DetectionMetric


@dataclass(frozen=True)
class Estimator(ABC):
    """How a metric's estimate and interval come about. It is no model, as scikit-learn's are."""

    settings: DetectionSettings
    method: ClassVar[EstimateMethod]

    @abstractmethod
    def bootstrap(self, truth: Truth) -> Bootstrap:
        """What draws the samples of these labels."""

    def check(self, labels: Truth) -> None:  # noqa: B027
        """Refuse a target's labels if they cannot be drawn from."""

    @abstractmethod
    def signature(self, truth: Truth) -> dict[str, object]:
        """The estimator's parts of the signature."""

    @abstractmethod
    def orders_by_id(self, truth: Truth) -> bool:
        """Whether the samples follow the ids of patients or merged cases, not the rows' order."""

    def as_measured(self, metric: DetectionMetric) -> DetectionMetric:
        """What gives the estimate of a metric that the settings define."""
        return metric

    def for_pairs(self, metric: DetectionMetric) -> DetectionMetric:
        """The metric as a paired test measures it, on samples of the whole test set."""
        return metric

    def pairs_sentence(self) -> str:
        """What `for_pairs` changes, for a paper's methods."""
        return ""

    def small_sample_warnings(self, positives_drawn: int) -> list[str]:
        """Warnings that follow from the size of a sample."""
        return []

    def warnings(self, scored: Scored, ranked_cases: BinaryCases) -> list[str]:
        """Warnings about one result. `ranked_cases` are those of the Score's first metric."""
        return []

    @abstractmethod
    def explain(self, title: str, unit: str, positives_drawn: int) -> str:
        """What the Score of this title is, for the terminal."""

    @abstractmethod
    def methods(self, unit: str, positives_drawn: int) -> str:
        """How the values and intervals were made, for a paper."""

    def without_intervals(self) -> DetectionSettings:
        """Settings that give the same estimates as quickly as can be."""
        return self.settings

    def size_remedy(self) -> str:
        """What an organiser can do about a set that is too small."""
        return "Add cases."

    def operating_sentence(self, point: OperatingPoint | None) -> str:
        """The estimates of `operating_point`, where they differ from the full set's figures."""
        return ""

    @property
    def _samples(self) -> str:
        return counted(self.settings.iterations, "bootstrap sample")


class FullSet(Estimator):
    """The value on all cases, with an interval from redrawing both classes."""

    method: ClassVar[EstimateMethod] = "full-set"

    def bootstrap(self, truth: Truth) -> Bootstrap:
        return StratifiedBootstrap(units_of(truth), self.settings.iterations, self.settings.seed)

    def without_intervals(self) -> DetectionSettings:
        return self.settings.model_copy(update={"iterations": 1})

    def signature(self, truth: Truth) -> dict[str, object]:
        return {"unit": truth.unit}

    def orders_by_id(self, truth: Truth) -> bool:
        return truth.unit != "image"

    def explain(self, title: str, unit: str, positives_drawn: int) -> str:
        source = f"{self._samples} of the {unit}s"
        if not self._with_score_intervals():
            return f"{title} is measured on the full set. Intervals come from {source}."
        return (
            f"{title} is measured on the full set. Rates at a threshold have Wilson's intervals"
            f"{' for the effective number of cases' if unit == 'patient' else ''}, and other "
            f"intervals come from {source}."
        )

    def methods(self, unit: str, positives_drawn: int) -> str:
        text = (
            "Each value is that of the full set. Its interval spans the 2.5th to 97.5th "
            f"percentiles of {self._samples} (seed {self.settings.seed}) of the {unit}s, "
            f"stratified by class. {intervals.METHOD}"
        )
        if names := self._with_score_intervals():
            clustered = ", with an effective sample size for cases that share a patient"
            text += (
                f" For {', '.join(names)}, intervals rest on Wilson's score interval instead"
                f"{clustered if unit == 'patient' else ''}."
            )
        return text

    def _with_score_intervals(self) -> list[str]:
        return [metric.name for metric in self.settings.reported if metric.kind.interval]


class _AtRatio(Estimator):
    """An estimate for a population with `ratio` negatives to each positive."""

    @property
    def ratio(self) -> float:
        return self.settings.ratio

    def for_pairs(self, metric: DetectionMetric) -> DetectionMetric:
        """The classes are weighted to the ratio, and a PPV is read at a real threshold.

        Draws hold the negatives fixed, so they cannot tell which model is better.
        """
        if metric.kind is PPV_AT_RECALL:
            metric = metric.with_arguments(rule="threshold")
        return replace(metric, ratio=self.ratio)

    def pairs_sentence(self) -> str:
        return (
            f"The classes were weighted to {self.ratio:g}:1, and a PPV was taken at the highest "
            "threshold that reached its recall."
        )


class WeightedFullSet(_AtRatio, FullSet):
    """RARE25's metrics on a set too small for its draws: all cases, weighted to the ratio."""

    method = "weighted"

    def as_measured(self, metric: DetectionMetric) -> DetectionMetric:
        return replace(self.for_pairs(metric), unweighted=metric)

    def warnings(self, scored: Scored, ranked_cases: BinaryCases) -> list[str]:
        positive, scores = ranked_cases.positive, ranked_cases.scores
        threshold = threshold_for_recall(positive, scores, self.settings.recall)
        return cautions.about_few_negatives(confusion_at(ranked_cases, threshold), self.ratio)

    def explain(self, title: str, unit: str, positives_drawn: int) -> str:
        return (
            f"It is the {title} on all cases, weighted to {self.ratio:g}:1, since a draw would "
            f"hold under {FEWEST_DRAWN} positives. Intervals come from {self._samples} of the "
            f"{unit}s."
        )

    def methods(self, unit: str, positives_drawn: int) -> str:
        weighting = f"The classes were weighted to {self.ratio:g}:1."
        return f"{weighting} {super().methods(unit, positives_drawn)}"

    def operating_sentence(self, point: OperatingPoint | None) -> str:
        if point is None:
            return ""
        return (
            f"At {self.ratio:g}:1, there are {point.false_alarms_per_detection:.1f} false alarms "
            "per detection."
        )


class _MedianOfDraws(_AtRatio):
    """RARE25's median over simulated cohorts in which the disease is rare."""

    method = "draws"

    def warnings(self, scored: Scored, ranked_cases: BinaryCases) -> list[str]:
        metric, drawn = self.settings.reported[0], scored.ranked.positives_drawn
        found = self.small_sample_warnings(drawn)
        if metric.first_target.name is None:
            found += cautions.about_bias(drawn, metric, ranked_cases, self.settings)
        found += cautions.about_biased_parts("cohort", scored.cohorts, metric)
        return found

    def methods(self, unit: str, positives_drawn: int) -> str:
        return (
            f"Each value is the median over {self._samples} (seed {self.settings.seed}), each of "
            f"which {self._what_a_sample_took(positives_drawn)}. Intervals span the 2.5th to "
            "97.5th percentiles; they describe such a cohort, not the uncertainty of a model's "
            "performance."
        )

    def size_remedy(self) -> str:
        return "Add cases or lower ratio. Fix the seed before launch."

    def operating_sentence(self, point: OperatingPoint | None) -> str:
        if point is None:
            return ""
        return (
            f"Medians over the samples, each at its own threshold for "
            f"{percent(self.settings.recall)} recall: PPV {point.ppv:.4f} (threshold rule), "
            f"false positive rate {point.false_positive_rate:.1%}, "
            f"{point.false_alarms_per_detection:.1f} false alarms per detection."
        )

    @abstractmethod
    def _what_a_sample_took(self, positives_drawn: int) -> str: ...


class MedianOfImageDraws(_MedianOfDraws):
    """The official protocol."""

    def bootstrap(self, truth: Truth) -> Bootstrap:
        return draws.ImageDraws(self.settings)

    def signature(self, truth: Truth) -> dict[str, object]:
        return {}

    def orders_by_id(self, truth: Truth) -> bool:
        return truth.merged_by is not None

    def small_sample_warnings(self, positives_drawn: int) -> list[str]:
        few = cautions.about_few_positives(positives_drawn)
        return few + self.settings.published.about_draws(positives_drawn)

    def explain(self, title: str, unit: str, positives_drawn: int) -> str:
        drawn = counted(positives_drawn, "positive")
        return f"It is the median {title} over {self._samples} of {drawn} and every negative."

    def _what_a_sample_took(self, positives_drawn: int) -> str:
        return (
            f"kept every negative and took {counted(positives_drawn, 'positive')} with "
            f"replacement, for about {self.ratio:g} negatives per positive"
        )


class MedianOfPatientDraws(_MedianOfDraws):
    """The protocol under `resample = "patient"`."""

    def bootstrap(self, truth: Truth) -> Bootstrap:
        return draws.PatientDraws(self.settings)

    def check(self, labels: Truth) -> None:
        draws.require_patients(labels)

    def signature(self, truth: Truth) -> dict[str, object]:
        return {"patients": f"{self.settings.positive_patients}+{self.settings.negative_patients}"}

    def orders_by_id(self, truth: Truth) -> bool:
        return True

    def small_sample_warnings(self, positives_drawn: int) -> list[str]:
        few = cautions.about_few_positives(positives_drawn)
        return cautions.about_idle_ratio(self.settings) + few

    def explain(self, title: str, unit: str, positives_drawn: int) -> str:
        return (
            f"It is the median {title} over {self._samples} of {self._patients}. The ratio has no "
            "effect on it."
        )

    def _what_a_sample_took(self, positives_drawn: int) -> str:
        return f"took {self._patients} with replacement, with all their images"

    @property
    def _patients(self) -> str:
        positive, negative = self.settings.positive_patients, self.settings.negative_patients
        return f"{positive:,} positive and {negative:,} negative patients"


def estimator_of(settings: DetectionSettings, truth: Truth) -> Estimator:
    """The estimator for these labels, which may be a cohort's or a group's."""
    estimate = settings.implied_estimate
    if estimate != "auto":
        return estimator_named(estimate, settings)
    negatives = min(
        int(np.count_nonzero(~labels_for(target, truth).truth.positive))
        for target in settings.all_targets
    )
    has_enough = settings.positives_per_draw(negatives) >= FEWEST_DRAWN
    return estimator_named("draws" if has_enough else "weighted", settings)


def estimator_named(name: EstimateMethod, settings: DetectionSettings) -> Estimator:
    """The estimator that gave some figures."""
    of_draws = MedianOfPatientDraws if settings.resample == "patient" else MedianOfImageDraws
    estimators: dict[EstimateMethod, type[Estimator]] = {
        "draws": of_draws,
        "weighted": WeightedFullSet,
        "full-set": FullSet,
    }
    return estimators[name](settings)
