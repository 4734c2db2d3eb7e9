"""Measuring metrics on the full set and on bootstrap samples, which every submission shares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

import numpy as np

from rarescore import limits
from rarescore.arrays import Bools, Floats, Ints, Weights, percentiles
from rarescore.errors import UsageError
from rarescore.metrics.kernel import Counts, WeightedCounter
from rarescore.metrics.metric import Metric
from rarescore.metrics.samples import BinaryCases, Samples, ScoredCases
from rarescore.progress import track
from rarescore.scoring import draws
from rarescore.scoring.units import Units

Block = TypeVar("Block")
Value = TypeVar("Value")
BlockValues = Mapping[str, Floats]
"""Under each metric's name, its value in each sample of a block."""

_BLOCKS_FOR_THREADS = 32


@dataclass(frozen=True, eq=False)
class Series:
    """One metric's value on the full set, and in each bootstrap sample."""

    full: float
    samples: Floats

    @property
    def median(self) -> float:
        """The median over the samples."""
        return float(percentiles([self.samples], [50]).item())


class Measurement:
    """Metrics that count the same cases, prepared for them. They share each block's counts."""

    def __init__(self, cases: ScoredCases, metrics: Sequence[Metric]) -> None:
        self.cases, self.metrics = cases, metrics
        self._prepared = {metric.name: metric.prepare(cases) for metric in metrics}

    def on(self, samples: Samples) -> BlockValues:
        """Each metric's values in a block of samples."""
        # A copy, since a view into the block's counts would keep them all in memory.
        return {name: values_in(samples).copy() for name, values_in in self._prepared.items()}


def as_series(full: BlockValues, blocks: Iterable[BlockValues]) -> dict[str, Series]:
    """Each metric's blocks, joined. Where no sample has a value, the full set stands for them."""
    blocks, series = list(blocks), {}
    for name, on_full_set in full.items():
        samples = np.concatenate([block[name] for block in blocks])
        series[name] = Series(float(on_full_set.item()), samples if len(samples) else on_full_set)
    return series


class Bootstrap(ABC):
    """A way to draw samples of one test set, and to take a metric's estimate from them."""

    @abstractmethod
    def measure(self, measurements: Sequence[Measurement]) -> list[dict[str, Series]]:
        """For each measurement, each of its metrics under its name."""

    @abstractmethod
    def estimate(self, series: Series) -> float:
        """The figure that the leaderboard shows."""

    def units_per_class(self, cases: ScoredCases) -> dict[str, int]:
        """How many independent units each class has, under words such as 'positive case'."""
        classes = cases.classes.items()
        return {f"{label} case": int(np.count_nonzero(members)) for label, members in classes}


@dataclass(frozen=True)
class StratifiedBootstrap(Bootstrap):
    """Each sample redraws the units within their strata. The estimate is the full set's value.

    A sample in which some binary cases lack a class has no value, and is left out for every
    metric. That follows from the labels alone, so all submissions keep the same samples.
    """

    units: Units
    iterations: int
    seed: int
    drawn: Sequence[int] | None = None
    """The units that a sample takes from each stratum. Without it, as many as the stratum has."""

    def estimate(self, series: Series) -> float:
        """The value on the full set."""
        return series.full

    def units_per_class(self, cases: ScoredCases) -> dict[str, int]:
        """How many units have a case of each class."""
        return self.units.per_class(cases)

    def unit_of_case(self, cases: ScoredCases) -> Ints:
        """Each case's unit."""
        return self.units.of_row[cases.rows]

    def unseen_weights(self) -> Floats:
        """Shape (samples, 2). `metrics.unseen` says what they are for."""
        return draws.unseen_weights(self.iterations, self.seed)

    def measure(self, measurements: Sequence[Measurement]) -> list[dict[str, Series]]:
        """For each measurement, each of its metrics under its name."""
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
        starts = range(0, self.iterations, draws.weight_rows(rows))
        blocks = zip(self._blocks(), np.split(self.unseen_weights(), starts[1:]), strict=True)
        block_count = len(starts)
        threaded = block_count * len(measurements) >= _BLOCKS_FOR_THREADS
        on_blocks = map_blocks(on_block, track(blocks, "Bootstrap", block_count), threaded)
        return [
            as_series(full, (block[place] for block in on_blocks))
            for place, full in enumerate(on_full_set)
        ]

    def case_weights(self, cases: ScoredCases) -> Iterator[Weights]:
        """The same samples for a figure that is no metric, such as a curve, a block at a time.

        A block has a row for each sample, which says how often the sample holds each case.
        """
        return (block.take(self.unit_of_case(cases), axis=1) for block in self._blocks())

    def _blocks(self) -> Iterator[Weights]:
        strata, block_rows = self.units.strata, draws.weight_rows(len(self.units.of_row))
        drawn = self.drawn or strata
        return draws.stratified_weights(strata, drawn, self.iterations, self.seed, block_rows)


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
        def count() -> Counts:
            assert self._counter is not None
            return self._counter.count(unit_weights)

        return Samples(
            weigh=lambda: unit_weights.take(self._unit_of_case, axis=1),
            count=count,
            unseen_weights=unseen_weights * self._cases_per_unit,
        )

    def holds_both_classes(self, samples: Samples) -> Bools | bool:
        if self._counter is None:
            return True
        return (samples.counts.positives > 0) & (samples.counts.negatives > 0)


def map_blocks(
    work: Callable[[Block], Value], blocks: Iterator[Block], threaded: bool
) -> list[Value]:
    """`work` on each block, in order. Threads measure some blocks while the next are drawn."""
    if not threaded:
        return list(map(work, blocks))
    from concurrent.futures import ThreadPoolExecutor

    def work_on(batch: list[Block]) -> list[Value]:
        return list(map(work, batch))

    values, pending = [], []
    with ThreadPoolExecutor(2) as pool:
        while batch := list(islice(blocks, 4)):
            pending.append(pool.submit(work_on, batch))
            if len(pending) > 3:  # drawing must not run far ahead, or the blocks fill the memory
                values += pending.pop(0).result()
        for future in pending:
            values += future.result()
    return values


def refuse_too_many(iterations: int, cases_per_sample: int) -> None:
    """Refuse a bootstrap that would draw more cases than the limit."""
    if iterations * cases_per_sample > limits.CASES_DRAWN:
        raise UsageError(
            f"{iterations:,} iterations would draw more than the limit of "
            f"{limits.CASES_DRAWN:,} cases in all. Use fewer iterations."
        )
