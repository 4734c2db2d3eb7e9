"""The stratified bootstrap: the value on the full set, with an interval that always has a width."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, get_args

import numpy as np

from rarescore.arrays import Bools, Floats, Ints, Weights
from rarescore.display import track
from rarescore.metrics.kernel import (
    UNSEEN_UNITS,
    ConfusionCounts,
    Counts,
    Unseen,
    WeightedCounter,
    values_with_unseen,
)
from rarescore.metrics.metric import BinaryCases, Interval, Metric, Observed, Samples, ScoredCases
from rarescore.scoring.draws import stratified_weights
from rarescore.scoring.resampling import (
    BOUNDS,
    BlockValues,
    EstimateMethod,
    MeasuredSeries,
    Measurement,
    MetricInput,
    Resampling,
    Series,
    Units,
    as_series,
    map_blocks,
    percentiles,
    refuse_too_many,
    weight_rows,
)

UNSEEN_METHOD = (
    "To allow for cases unlike those seen, each sample gained about half a unit on which the "
    "submission did as badly as possible for the one bound, and as well as possible for the other."
)
"""How the percentiles are widened, for a paper's methods."""
_BLOCKS_FOR_THREADS = 32


@dataclass(frozen=True, eq=False, kw_only=True)
class StratifiedBootstrap(Resampling):
    """Each sample redraws the units within their strata. The estimate is the full set's value.

    A sample in which some binary cases lack a class has no value, and is left out for every
    metric. That follows from the labels alone, so all submissions keep the same samples.
    """

    units: Units
    drawn: Sequence[int] | None = None
    """The units that a sample takes from each stratum. Without it, as many as the stratum has."""
    one_by_one: bool = False
    """Whether each sample is a block, so that the bar moves for a metric that is slow on each."""

    method: ClassVar[EstimateMethod] = "full-set"
    widens_sums = True
    may_use_threads: ClassVar[bool] = True

    def estimate(self, series: Series) -> float:
        """The value on the full set."""
        return series.full

    def unit_of_case(self, cases: ScoredCases) -> Ints:
        """Each case's unit."""
        return self.units.of_row[cases.rows]

    def unseen_weights(self) -> Floats:
        """Two unseen units' weights in each sample, from a stream of their own: (samples, 2)."""
        stream = np.random.RandomState([self.seed, 1])
        return stream.standard_gamma(UNSEEN_UNITS, (self.iterations, 2))

    def draw(self, measurements: Sequence[Measurement]) -> list[dict[str, Series]]:
        """All measurements share each block of samples."""
        strata, rows = self.units.strata, len(self.units.of_row)
        refuse_too_many(self.iterations, max(rows, sum(self.drawn or strata)))
        samplers = [_CaseSampler(each.cases, self.units) for each in measurements]

        def on_block(block: tuple[Weights, Floats]) -> list[BlockValues]:
            unit_weights, unseen_weights = block
            values, complete = [], np.ones(len(unit_weights), dtype=bool)
            for measurement, sampler in zip(measurements, samplers, strict=True):
                samples = sampler.samples(unit_weights, unseen_weights)
                complete &= sampler.holds_both_classes(samples)
                with np.errstate(divide="ignore", invalid="ignore"):
                    values.append(measurement.on(samples))
            return [{name: own[complete] for name, own in each.items()} for each in values]

        on_full_set = on_block((np.ones((1, sum(strata)), dtype=np.uint8), np.zeros((1, 2))))
        starts = range(0, self.iterations, self._block_rows)
        blocks = zip(self._blocks(), np.split(self.unseen_weights(), starts[1:]), strict=True)
        block_count = len(starts)
        threaded = self.may_use_threads and block_count * len(measurements) >= _BLOCKS_FOR_THREADS
        on_blocks = map_blocks(on_block, track(blocks, "Bootstrap", block_count), threaded)
        return [
            as_series(full, (block[place] for block in on_blocks))
            for place, full in enumerate(on_full_set)
        ]

    def inputs_for_bounds(self, inputs: Sequence[MetricInput]) -> list[MetricInput]:
        """Each ranking metric twice more, with each of the two unseen units."""
        return [
            MetricInput(each.metric.with_unseen(unseen), each.cases)
            for each in inputs
            if each.metric.kind.takes_counts
            for unseen in get_args(Unseen)
        ]

    def interval(self, of: MetricInput, measured: MeasuredSeries) -> Interval:
        """The kind's own interval, or else the percentiles of the samples with an unseen unit."""
        metric, cases, kind = of.metric, of.cases, of.metric.kind
        series = measured.of(metric, cases)
        if kind.interval is not None:
            observed = Observed(cases, self.unit_of_case(cases), metric.class_ratio)
            own = kind.interval(observed, **metric.arguments)
            return own.joined(Interval(series.full, series.full))
        if kind.takes_counts:
            lowered, raised = (
                measured.of(each.metric, cases).samples.clip(kind.lowest)  # rounding may pass it
                for each in self.inputs_for_bounds([of])
            )
        else:
            units = min(self.units.per_class(cases).values())
            if kind.largest_loss is not None:  # a mean over all cases, whatever their class
                units = len(np.unique(self.unit_of_case(cases)))
            weights, span = self.unseen_weights()[:, 0], (kind.lowest, kind.lowest + metric.span)
            lowered, raised = values_with_unseen(series.samples, weights, units, *span)
        lower, upper = bounds(np.array([series.full]), lowered[None], raised[None])
        return Interval(lower.item(), upper.item())

    @property
    def signature(self) -> Mapping[str, object]:
        """The unit."""
        return {"unit": self.units.name}

    def explain(self, title: str, metrics: Sequence[Metric], positives_drawn: int) -> str:
        """Where the intervals come from."""
        source = f"{self.samples_in_words} of the {self.units.name}s"
        if not any(metric.kind.interval for metric in metrics):
            return f"{title} is measured on the full set. Intervals come from {source}."
        clustered = " for the effective number of cases" if self.units.name == "patient" else ""
        return (
            f"{title} is measured on the full set. Rates at a threshold have Wilson's intervals"
            f"{clustered}, and other intervals come from {source}."
        )

    def methods(self, metrics: Sequence[Metric], positives_drawn: int) -> str:
        """The percentiles, the unseen units, and the metrics that have intervals of their own."""
        text = (
            "Each value is that of the full set. Its interval spans the 2.5th to 97.5th "
            f"percentiles of {self.samples_in_words} (seed {self.seed}) of the {self.units.name}s, "
            f"stratified by class. {UNSEEN_METHOD}"
        )
        if names := [metric.name for metric in metrics if metric.kind.interval]:
            clustered = ", with an effective sample size for cases that share a patient"
            text += (
                f" For {', '.join(names)}, intervals rest on Wilson's score interval instead"
                f"{clustered if self.units.name == 'patient' else ''}."
            )
        return text

    def case_weights(self, cases: ScoredCases) -> Iterator[Weights]:
        """The same samples for a figure that is no metric, such as a curve, a block at a time.

        A block has a row for each sample, which says how often the sample holds each case.
        """
        return (block.take(self.unit_of_case(cases), axis=1) for block in self._blocks())

    @property
    def _block_rows(self) -> int:
        return 1 if self.one_by_one else weight_rows(len(self.units.of_row))

    def _blocks(self) -> Iterator[Weights]:
        strata, block_rows = self.units.strata, self._block_rows
        drawn = self.drawn or strata
        return stratified_weights(strata, drawn, self.iterations, self.seed, block_rows)


class _CaseSampler:
    """Turns weights of units into samples of some cases."""

    def __init__(self, cases: ScoredCases, units: Units) -> None:
        self._unit_of_case = units.of_row[cases.rows]
        self._counter, self._cases_per_unit = None, np.ones(2)
        if isinstance(cases, BinaryCases):
            self._counter = WeightedCounter(cases.positive, cases.scores, self._unit_of_case)
            sizes = [np.count_nonzero(members) for members in cases.classes.values()]
            self._cases_per_unit = np.divide(sizes, list(units.per_class(cases).values()))

    def samples(self, unit_weights: Weights, unseen_weights: Floats) -> Samples:
        counter = self._counter
        sums = counter and counter.running_sums(unit_weights)

        def count() -> Counts:
            assert counter and sums
            return counter.count(sums)

        def tabulate(threshold: float) -> ConfusionCounts:
            assert counter and sums
            return counter.tabulate(sums, threshold)

        return Samples(
            weigh=lambda: unit_weights.take(self._unit_of_case, axis=1),
            count=count,
            tabulate=tabulate,
            unseen_weights=unseen_weights * self._cases_per_unit,
        )

    def holds_both_classes(self, samples: Samples) -> Bools | bool:
        if self._counter is None:
            return True
        return (samples.counts.positives > 0) & (samples.counts.negatives > 0)


def bounds(values: Floats, lowered: Floats, raised: Floats) -> tuple[Floats, Floats]:
    """The bounds of each value, from a row of its samples with each of the two unseen units."""
    lower, upper = percentiles(lowered, BOUNDS[:1])[0], percentiles(raised, BOUNDS[1:])[0]
    return np.minimum(values, lower), np.maximum(values, upper)
