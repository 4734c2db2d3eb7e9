"""What is RARE25's own: its settings, its plan, its keys and its draws.

The draws simulate cohorts in which the disease is rare, and the estimate is their median. Each
target is drawn on its own, from the same seed.
"""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from pydantic import Field

from rarescore.arrays import Ints, Weights
from rarescore.challenge.task import full_set_bootstrap
from rarescore.display import counted, first_few
from rarescore.files.output import Document
from rarescore.inputs.outputs import CaseSettings
from rarescore.messages import LabelsError
from rarescore.metrics import curves
from rarescore.metrics.curves import PpvRule
from rarescore.metrics.kernel import ConfusionCounts, Thresholds
from rarescore.metrics.kinds import AUPRC, AUROC, PPV_AT_RECALL
from rarescore.metrics.metric import Interval, Metric, Samples, ScoredCases, count_statistic
from rarescore.scoring.bootstrap import StratifiedBootstrap
from rarescore.scoring.plan import EstimateKind, ScoringPlan, ScoringSettings, percent_name, plain
from rarescore.scoring.resampling import (
    FEWEST_UNITS,
    AnyMetric,
    BlockValues,
    Measurement,
    MetricInput,
    Resampling,
    Series,
    as_series,
    by_metric,
    map_blocks,
    refuse_too_many,
    weight_rows,
)
from rarescore.scoring.result import Result
from rarescore.settings import Settings
from rarescore.tasks.detection.targets import DetectionMetric, with_targets
from rarescore.tasks.detection.truth import DetectionTruth, TargetCases, labels_for

DRAW_KEYS = ("ratio", "resample", "positive_patients", "negative_patients")
"""The keys that say how to draw, and have no effect on a full-set estimate."""


FEWEST_DRAWN = 20
"""The positives that a draw must hold to be steady, and for `auto` to choose draws."""

# The names of the diagnostics. A metric's key holds no dot, so they are free.
_FALSE_POSITIVE_RATE = "operating_point.false_positive_rate"
_FALSE_ALARMS = "operating_point.false_alarms_per_detection"
_PPV_UNDER = "ppv.{}".format
_INTERPOLATIONS = ("interpolated", "official")

_POSITIVES_FOR_THREADS = 10_000
_CACHED_CELLS = 1 << 15


class DrawSettings(Settings):
    """The keys of RARE25's protocol. docs/reference/settings.md describes each."""

    estimate: EstimateKind = Field(
        default="auto",
        description="RARE25's median of draws at the ratio, or the value on all cases; auto is "
        f"draws if one holds {FEWEST_DRAWN} positives, else all cases weighted to the ratio, and "
        "full-set with --metric",
    )
    ratio: float = Field(default=100.0, ge=1, le=1e9, description="negatives per positive")
    recall: float = Field(default=0.9, gt=0, le=1, description="recall of the PPV")
    ppv_rule: PpvRule = Field(
        default="interpolated",
        description="RARE25's rule with no pay for tied scores, that rule as its leaderboard had "
        "it, or the PPV at a real threshold",
    )
    resample: Literal["image", "patient"] = Field(default="image", description="what a draw takes")
    positive_patients: int = Field(default=10, ge=1, le=1_000_000)
    negative_patients: int = Field(default=1000, ge=1, le=1_000_000)

    def positives_per_draw(self, negatives: int) -> int:
        """How many positives a draw of images takes beside this many negatives."""
        return max(1, int(negatives / self.ratio))

    @property
    def ppv_name(self) -> str:
        """The key of the PPV, such as PPV@90RECALL."""
        return f"PPV@{percent_name(self.recall)}RECALL"

    @property
    def ppv_arguments(self) -> dict[str, object]:
        """The arguments of a `ppv` that gives none of its own."""
        return {"recall": self.recall, "rule": self.ppv_rule}


class Rare25Settings(ScoringSettings, DrawSettings, CaseSettings):
    """The settings from which RARE25's plan is made."""

    if TYPE_CHECKING:

        @property
        def plan(self) -> ScoringPlan[DetectionMetric]: ...

    def rare25_plan(self) -> ScoringPlan[DetectionMetric]:
        """The PPV at the recall, the AUROC and the AUPRC, with the rates at that recall."""
        official = [
            Metric(self.ppv_name, PPV_AT_RECALL, self.ppv_arguments),
            Metric("AUROC", AUROC),
            Metric("AUPRC", AUPRC),
        ]
        rules = ["threshold"]
        if self.ppv_rule in _INTERPOLATIONS:
            rules += [rule for rule in _INTERPOLATIONS if rule != self.ppv_rule]
        at_recall = partial(count_statistic, recall=self.recall)
        return replace(
            self.plan_for([with_targets(metric, self) for metric in official]),
            diagnostics=[
                at_recall(_FALSE_POSITIVE_RATE, curves.false_positive_rate),
                at_recall(_FALSE_ALARMS, curves.false_alarms_per_detection),
                *(at_recall(_PPV_UNDER(rule), curves.ppv, rule=rule) for rule in rules),
            ],
            further_keys=self.rare25_keys,
            with_full_set=True,
            fewest_in_a_group=1,
            shows_titles=True,
            short_name="PPV",
        )

    def rare25_keys(self, result: Result) -> Document:
        """`operating_point` and `protocol`."""
        method, point = result.resampling.method, operating_point(result)
        protocol = {
            "estimate": method,
            "seed": self.seed,
            "iterations": self.iterations,
            "ratio": None if method == "full-set" else plain(self.ratio),
            "recall": self.recall,
            "ppv_rule": "threshold" if method == "weighted" else self.ppv_rule,
            "positives_drawn": None if method == "weighted" else result.positives_drawn,
        }
        return ({"operating_point": point._asdict()} if point else {}) | {"protocol": protocol}


class OperatingPoint(NamedTuple):
    """RARE25's estimates under the threshold rule. Each sample has a threshold of its own."""

    ppv: float
    false_positive_rate: float
    false_alarms_per_detection: float


def operating_point(result: Result) -> OperatingPoint | None:
    """The key `operating_point`, where its diagnostics were measured. Targets have no one point."""
    if not result.diagnostics:
        return None
    return OperatingPoint(
        ppv=result.diagnostics[_PPV_UNDER("threshold")],
        false_positive_rate=result.diagnostics[_FALSE_POSITIVE_RATE],
        false_alarms_per_detection=result.diagnostics[_FALSE_ALARMS],
    )


def ppv_by_rule(result: Result, settings: Rare25Settings) -> dict[str, float]:
    """The PPV under both interpolations, if one is in use and the two differ."""
    in_use = settings.ppv_rule in _INTERPOLATIONS and result.resampling.method != "weighted"
    if not (in_use and result.diagnostics):
        return {}
    own = result.overall[settings.ppv_name].value  # the rule in use has no diagnostic
    by_rule = {rule: result.diagnostics.get(_PPV_UNDER(rule), own) for rule in _INTERPOLATIONS}
    return by_rule if len(set(by_rule.values())) > 1 else {}


def resampling_of(truth: DetectionTruth, settings: Rare25Settings) -> Resampling:
    """The plan's estimate on these labels, which may be a cohort's or a group's."""
    plan, iterations, seed = settings.plan, settings.iterations, settings.seed
    if plan.estimate == "full-set":
        return full_set_bootstrap(truth.units, settings)
    if plan.estimate == "auto":
        targets = {target for metric in plan.metrics for target in metric.targets}
        negatives = min(np.count_nonzero(~labels_for(t, truth).truth.positive) for t in targets)
        if settings.positives_per_draw(int(negatives)) < FEWEST_DRAWN:
            return WeightedBootstrap(
                units=truth.units, settings=settings, iterations=iterations, seed=seed
            )
    draws = PatientDraws if settings.resample == "patient" else ImageDraws
    return draws(settings=settings, iterations=iterations, seed=seed)


@dataclass(frozen=True, eq=False, kw_only=True)
class _AtRatio(Resampling):
    """An estimate for a population with `ratio` negatives to each positive."""

    settings: Rare25Settings

    def for_pairs(self, metric: AnyMetric) -> AnyMetric:
        """The classes are weighted to the ratio, and a PPV is read at a real threshold.

        Draws hold the negatives fixed, so they cannot tell which model is better.
        """
        if metric.kind is PPV_AT_RECALL:
            metric = metric.with_arguments(rule="threshold")
        return replace(metric, ratio=self.settings.ratio)

    def pairs_sentence(self) -> str:
        return (
            f"The classes were weighted to {self.settings.ratio:g}:1, and a PPV was taken at the "
            "highest threshold that reached its recall."
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class WeightedBootstrap(_AtRatio, StratifiedBootstrap):
    """RARE25's metrics on a set too small for its draws: all cases, weighted to the ratio."""

    method = "weighted"

    def as_measured(self, metric: AnyMetric) -> AnyMetric:
        return replace(self.for_pairs(metric), unweighted=metric)

    def explain(self, title: str, metrics: Sequence[Metric], positives_drawn: int) -> str:
        return (
            f"It is the {title} on all cases, weighted to {self.settings.ratio:g}:1, since a draw "
            f"would hold under {FEWEST_DRAWN} positives. Intervals come from "
            f"{self.samples_in_words} of the {self.units.name}s."
        )

    def methods(self, metrics: Sequence[Metric], positives_drawn: int) -> str:
        weighting = f"The classes were weighted to {self.settings.ratio:g}:1."
        return f"{weighting} {super().methods(metrics, positives_drawn)}"


class MedianOfDraws(_AtRatio):
    """The median over simulated cohorts, with their middle 95% as the interval."""

    method = "draws"

    def estimate(self, series: Series) -> float:
        return series.median

    def draw(self, measurements: Sequence[Measurement]) -> list[dict[str, Series]]:
        return [self._draw(each, _target_cases(each.cases)) for each in measurements]

    @abstractmethod
    def _draw(self, measurement: Measurement, cases: TargetCases) -> dict[str, Series]: ...

    @abstractmethod
    def _what_a_sample_took(self, positives_drawn: int) -> str: ...

    def methods(self, metrics: Sequence[Metric], positives_drawn: int) -> str:
        return (
            f"Each value is the median over {self.samples_in_words} (seed {self.seed}), each of "
            f"which {self._what_a_sample_took(positives_drawn)}. Intervals span the 2.5th to "
            "97.5th percentiles; they describe such a cohort, not the uncertainty of a model's "
            "performance."
        )

    def about_size(self, positives_drawn: int) -> Iterator[str]:
        """Warnings that follow from the size of a draw."""
        if positives_drawn < FEWEST_DRAWN:
            yield (
                f"A draw holds only {counted(positives_drawn, 'positive')} (under {FEWEST_DRAWN}), "
                "so single cases move the score a lot."
            )

    def cautions(self, intervals: Mapping[MetricInput, Interval]) -> list[str]:
        """Percentiles that have no width, or that rest on too few patients or cases."""
        found, inputs_of = [], by_metric(intervals)
        flat = dict.fromkeys(
            f"{each.metric.name} for {each.target}" if each.target else each.metric.name
            for each in intervals
            # An input that is not published on its own matters only if its whole metric is flat.
            if all(
                intervals[own].lower == intervals[own].upper
                for own in ([each] if each.target else inputs_of[each.metric.name])
            )
        )
        if flat:
            found.append(
                f"The 95% interval of {first_few(list(flat))} has no width, since nearly every "
                "bootstrap sample gives the same value. That does not make the value certain."
            )
        labels = [_target_cases(cases).labels.truth for cases in {e.cases for e in intervals}]
        if scarce := [own for own in labels if _fewest_of_a_class(own) < FEWEST_UNITS]:
            unit = "patient" if scarce[0].cases.patients else "case"
            found.append(  # naming the class would tell of the labels
                f"A class has under {FEWEST_UNITS} {unit}s, so the bootstrap's intervals are too "
                "narrow."
            )
        return found


def _target_cases(cases: ScoredCases) -> TargetCases:
    assert isinstance(cases, TargetCases)
    return cases


def _fewest_of_a_class(labels: DetectionTruth) -> int:
    """How many patients, or else cases, the smaller class has."""
    patients, sides = labels.cases.patients, (labels.positive, ~labels.positive)
    members = [np.bincount(patients.codes().codes[side]) for side in sides] if patients else sides
    return int(min(map(np.count_nonzero, members)))


class ImageDraws(MedianOfDraws):
    """The official draws: every negative once, and `ratio` times fewer positives, with replacement.

    The positives are numbered in the order of their ids, so the order of the rows does not matter.
    """

    def _draw(self, measurement: Measurement, cases: TargetCases) -> dict[str, Series]:
        settings, positives = self.settings, cases.labels.truth.positives_in_id_order
        of_positives, of_negatives = cases.scores[positives], cases.scores.compress(~cases.positive)
        thresholds = Thresholds(of_positives, of_negatives)
        size = settings.positives_per_draw(thresholds.negatives)
        refuse_too_many(self.iterations, size)

        def on_block(drawn: Ints) -> BlockValues:
            samples = Samples(
                weigh=lambda: _case_weights(positives[drawn], cases),
                count=lambda: thresholds.count_draws(drawn),
                tabulate=lambda at: ConfusionCounts.of(of_positives[drawn], of_negatives, at),
            )
            return measurement.on(samples)

        block_rows = max(1, _CACHED_CELLS // size)  # so that a block stays in the processor's cache
        if not all(metric.kind.takes_counts for metric in measurement.metrics):
            block_rows = weight_rows(len(cases.scores))
        blocks = uniform_draws(len(positives), size, self.iterations, self.seed, block_rows)
        full_set = Samples.full_set(cases, thresholds)
        on_blocks = map_blocks(on_block, blocks, threaded=size >= _POSITIVES_FOR_THREADS)
        return as_series(measurement.on(full_set), on_blocks)

    @property
    def signature(self) -> Mapping[str, object]:
        return {}

    def about_size(self, positives_drawn: int) -> Iterator[str]:
        """Also warn when the interpolation starts exactly on a point of the curve."""
        yield from super().about_size(positives_drawn)
        settings, found = self.settings, round(self.settings.recall * positives_drawn)
        on_a_point = found / positives_drawn == settings.recall and found < positives_drawn
        if on_a_point and settings.ppv_rule != "threshold" and settings.plan.diagnostics:
            yield (
                f"{settings.recall:g} x {counted(positives_drawn, 'positive')} per draw is a whole "
                "number, so the interpolation takes the lowest precision at that recall and "
                "understates the PPV. operating_point has the PPV under the threshold rule."
            )

    def explain(self, title: str, metrics: Sequence[Metric], positives_drawn: int) -> str:
        return (
            f"It is the median {title} over {self.samples_in_words} of "
            f"{counted(positives_drawn, 'positive')} and every negative."
        )

    def _what_a_sample_took(self, positives_drawn: int) -> str:
        return (
            f"kept every negative and took {counted(positives_drawn, 'positive')} with "
            f"replacement, for about {self.settings.ratio:g} negatives per positive"
        )


def uniform_draws(choices: int, size: int, iterations: int, seed: int, rows: int) -> Iterator[Ints]:
    """`RandomState(seed).randint(0, choices, (iterations, size))`, in blocks of `rows` rows."""
    stream = np.random.RandomState(seed)
    # randint draws under the next power of two, and rejects what is too large. In bulk is faster.
    limit, ready = 1 << (choices - 1).bit_length(), np.empty(0, dtype=np.int64)
    for done in range(0, iterations, rows):
        wanted = min(rows, iterations - done) * size
        while len(ready) < wanted:
            tries = 50 + (wanted - len(ready)) * limit // choices
            tried = stream.randint(0, limit, tries, np.int64)
            ready = np.concatenate([ready, tried.compress(tried < choices)])
        yield ready[:wanted].reshape(-1, size)
        ready = ready[wanted:]


def _case_weights(drawn_positives: Ints, cases: TargetCases) -> Weights:
    """1 for each negative, and for each positive how often a row of `drawn_positives` holds it."""
    weights = np.tile((~cases.positive).astype(np.uint32), (len(drawn_positives), 1))
    np.add.at(weights, (np.arange(len(weights))[:, None], drawn_positives), 1)
    return weights


class PatientDraws(MedianOfDraws):
    """A set number of positive and of negative patients, with replacement and all their images."""

    def _draw(self, measurement: Measurement, cases: TargetCases) -> dict[str, Series]:
        require_patients(cases.labels.truth)
        # The strata are this target's own, so its units are spread over the whole labels' rows.
        units, of_row = cases.labels.truth.units, np.zeros(cases.rows.max() + 1, dtype=np.int64)
        of_row[cases.rows] = units.of_row
        bootstrap = StratifiedBootstrap(
            units=replace(units, of_row=of_row),
            iterations=self.iterations,
            seed=self.seed,
            drawn=(self.settings.positive_patients, self.settings.negative_patients),
        )
        return bootstrap.draw([measurement])[0]

    @property
    def signature(self) -> Mapping[str, object]:
        return {"patients": f"{self.settings.positive_patients}+{self.settings.negative_patients}"}

    def about_size(self, positives_drawn: int) -> Iterator[str]:
        """Also warn when `ratio` was changed, to no effect."""
        if self.settings.ratio != Rare25Settings.model_fields["ratio"].default:
            yield (
                'With resample = "patient", ratio has no effect on the Score: positive_patients '
                "and negative_patients set the size of a draw."
            )
        yield from super().about_size(positives_drawn)

    def explain(self, title: str, metrics: Sequence[Metric], positives_drawn: int) -> str:
        return (
            f"It is the median {title} over {self.samples_in_words} of {self._patients}. The ratio "
            "has no effect on it."
        )

    def _what_a_sample_took(self, positives_drawn: int) -> str:
        return f"took {self._patients} with replacement, with all their images"

    @property
    def _patients(self) -> str:
        positive, negative = self.settings.positive_patients, self.settings.negative_patients
        return f"{positive:,} positive and {negative:,} negative patients"


def require_patients(truth: DetectionTruth) -> None:
    """Refuse labels that patients cannot be drawn from."""
    patient = truth.cases.patient_numbers
    if patient is None:
        raise LabelsError(
            "Resampling by patient needs the patients, and the labels do not give "
            "them. Add a patient_id, name its column with --patient-column, or use "
            "--resample image.",
            public="The settings resample by patient, but the labels lack patients.",
        )
    if np.bincount(patient, weights=truth.positive).all():
        raise LabelsError(
            "Every patient has a positive image, so there is no negative patient to draw. "
            "Use --resample image.",
            public="The labels do not suit resampling by patient.",
        )
