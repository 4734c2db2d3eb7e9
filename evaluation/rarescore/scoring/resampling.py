"""Measuring metrics on bootstrap samples that every submission shares, and summing them up.

Samples are drawn in blocks, which keeps the memory flat and does not change them. They come from
`RandomState`, because its stream is frozen across numpy versions, and because it is the one that
RARE25's scorer uses after `np.random.seed`.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from rarescore import limits
from rarescore.arrays import Bools, Floats, Ints
from rarescore.display import counted
from rarescore.messages import UsageError
from rarescore.metrics import curves
from rarescore.metrics.metric import (
    BinaryCases,
    Interval,
    Metric,
    Samples,
    ScoredCases,
    count_statistic,
)

CONFIDENCE = 95
"""The level of every interval, in percent."""
BOUNDS = [(100 - CONFIDENCE) / 2, (100 + CONFIDENCE) / 2]
"""The percentiles of the samples at which an interval ends."""
FEWEST_UNITS = 10
"""Of each class, for percentiles and paired tests that can be trusted."""
MOST_UNDEFINED = 0.05
"""The share of the samples that may be NaN, and so be left out, for an interval or a test."""
_WEIGHT_CELLS = 1 << 19

EstimateMethod = Literal["draws", "weighted", "full-set"]
"""The median of RARE25's draws, or the value on all cases: weighted to a ratio, or as they are."""
BlockValues = Mapping[str, Floats]
"""Under each metric's name, its value in each sample of a block."""
Block = TypeVar("Block")
Value = TypeVar("Value")
AnyMetric = TypeVar("AnyMetric", bound=Metric)

# Measured on all binary cases. A metric's key holds no dot, so these names are free.
POSITIVES = count_statistic("sample.positives", curves.positives)
PREVALENCE = count_statistic("sample.prevalence", curves.prevalence)

# glibc hands freed memory back to the system, and every block would fault it in again, which can
# double the time. Once it has seen a chunk this large freed, it keeps twice that much at hand.
np.empty(8 << 20, dtype=np.uint8)


@dataclass(frozen=True, eq=False)
class MetricInput:
    """One metric, and the cases that it is measured on. A metric with several inputs is their mean.

    Inputs that count the same cases should hold the same object, so that they share the counting.
    """

    metric: Metric
    cases: ScoredCases
    target: str | None = None
    """The name under which this input's own value is published, if it is."""
    weight: float = 1
    """Its weight in the mean over the metric's inputs."""
    chance: float | None = None
    """What a submission earns that knows nothing, where the metric's kind cannot tell."""


def by_metric(inputs: Iterable[MetricInput]) -> dict[str, list[MetricInput]]:
    """Under each metric's key, its inputs."""
    grouped: dict[str, list[MetricInput]] = {}
    for each in inputs:
        grouped.setdefault(each.metric.name, []).append(each)
    return grouped


@dataclass(frozen=True, eq=False)
class Units:
    """What a sample draws whole, such as patients or videos, numbered stratum by stratum."""

    name: str
    """What a unit is: 'patient', 'image', 'case' or 'video'."""
    of_row: Ints
    """The unit of each row of the labels."""
    strata: Sequence[int]
    """The number of units in each stratum."""

    def per_class(self, cases: ScoredCases) -> dict[str, int]:
        """Under the name of each class, how many units have a case of it."""
        unit = self.of_row[cases.rows]
        return {
            label: int(np.count_nonzero(np.bincount(unit[members])))
            for label, members in cases.classes.items()
        }


def number_units(
    name: str, key: Ints, classes: Sequence[Bools] = (), counted: Bools | None = None
) -> Units:
    """Sort the units into strata, so that every sample holds the rare classes.

    `key` gives each row's unit, from 0, in an order that does not depend on that of the rows.
    `classes` has a mask of rows for each class that needs a stratum, such as the positives of each
    target. A unit goes with the rarest class that it has, and the last stratum takes the others.
    A unit without any `counted` row is never drawn.
    """
    has_class = [np.bincount(key, weights=rows) > 0 for rows in classes]
    has_class.sort(key=np.count_nonzero)
    is_counted = np.bincount(key, weights=counted) > 0
    stratum = np.argmax([*has_class, is_counted, ~is_counted], axis=0)
    number = np.argsort(np.argsort(stratum, kind="stable"))
    drawn_strata = len(has_class) + 1
    sizes = np.bincount(stratum, minlength=drawn_strata)[:drawn_strata]
    return Units(name, of_row=number[key], strata=sizes.tolist())


class Series(NamedTuple):
    """One metric's value on the full set, and in each bootstrap sample."""

    full: float
    samples: Floats

    @property
    def median(self) -> float:
        """The median over the samples."""
        return float(percentiles([self.samples], [50]).item())

    @property
    def interval(self) -> Interval:
        """The middle 95% of the samples."""
        return Interval(*percentiles([self.samples], BOUNDS)[:, 0].tolist())


class MeasuredSeries(NamedTuple):
    """Under each object of cases, the series of each metric that was measured on it."""

    by_cases: Mapping[ScoredCases, Mapping[str, Series]]

    def of(self, metric: Metric, cases: ScoredCases) -> Series:
        """A metric on these cases."""
        return self.by_cases[cases][metric.name]

    def mean_of(self, inputs: Sequence[MetricInput]) -> Series:
        """The weighted mean over one metric's inputs, on the full set and in each sample."""
        parts = [self.of(each.metric, each.cases) for each in inputs]
        if len(parts) == 1:
            return parts[0]
        rows = [np.append(part.full, part.samples) for part in parts]
        mean = np.average(rows, axis=0, weights=[each.weight for each in inputs])
        return Series(full=float(mean[0]), samples=mean[1:])


class Measurement:
    """Metrics that count the same cases, prepared for them. They share each block's counts."""

    def __init__(self, cases: ScoredCases, metrics: Sequence[Metric]) -> None:
        self.cases, self.metrics = cases, metrics
        self._prepared = {metric.name: metric.prepare(cases) for metric in metrics}

    def on(self, samples: Samples) -> BlockValues:
        """Each metric's values in a block of samples."""
        # A copy, since a view into the block's counts would keep them all in memory.
        return {name: values_in(samples).copy() for name, values_in in self._prepared.items()}


@dataclass(frozen=True, eq=False, kw_only=True)
class Resampling(ABC):
    """How bootstrap samples of one set of cases are drawn and summarised, and that in words."""

    iterations: int
    seed: int

    method: ClassVar[EstimateMethod]
    widens_sums: ClassVar[bool] = False
    """Whether the interval of a weighted sum is no narrower than its parts' intervals imply."""

    def measure(self, inputs: Iterable[MetricInput]) -> MeasuredSeries:
        """The inputs on the same samples. Binary cases also get `POSITIVES` and `PREVALENCE`."""
        metrics_of: dict[ScoredCases, list[Metric]] = defaultdict(list)
        for each in inputs:
            metrics_of[each.cases].append(each.metric)
        for cases, metrics in metrics_of.items():
            if isinstance(cases, BinaryCases):
                metrics += [POSITIVES, PREVALENCE]
        measurements = [Measurement(cases, metrics) for cases, metrics in metrics_of.items()]
        return MeasuredSeries(dict(zip(metrics_of, self.draw(measurements), strict=True)))

    @abstractmethod
    def draw(self, measurements: Sequence[Measurement]) -> list[dict[str, Series]]:
        """Draw the samples, and give each measurement's metrics under their names."""

    @abstractmethod
    def estimate(self, series: Series) -> float:
        """The figure that the leaderboard shows."""

    def as_measured(self, metric: AnyMetric) -> AnyMetric:
        """What gives the estimate of a metric that the settings define."""
        return metric

    def for_pairs(self, metric: AnyMetric) -> AnyMetric:
        """The metric as a paired test measures it, on samples of the whole test set."""
        return metric

    def inputs_for_bounds(self, inputs: Sequence[MetricInput]) -> list[MetricInput]:
        """What `interval` needs to have been measured beside these inputs."""
        return []

    def interval(self, of: MetricInput, measured: MeasuredSeries) -> Interval:
        """The 95% interval of one input."""
        return measured.of(of.metric, of.cases).interval

    def cautions(self, intervals: Mapping[MetricInput, Interval]) -> list[str]:
        """Public warnings on intervals that mean less than they seem to."""
        return []

    @property
    @abstractmethod
    def signature(self) -> Mapping[str, object]:
        """The parts of a signature that say what a sample takes."""

    @abstractmethod
    def explain(self, title: str, metrics: Sequence[Metric], positives_drawn: int) -> str:
        """What the Score of this title is, for the terminal."""

    @abstractmethod
    def methods(self, metrics: Sequence[Metric], positives_drawn: int) -> str:
        """How the values and intervals were made, for a paper."""

    def pairs_sentence(self) -> str:
        """What `for_pairs` changes, for a paper's methods."""
        return ""

    @property
    def samples_in_words(self) -> str:
        """Such as '1,000 bootstrap samples'."""
        return counted(self.iterations, "bootstrap sample")


def percentiles(rows: ArrayLike, percents: list[float]) -> Floats:
    """`np.percentile(rows, percents, axis=1)`, whose imports cost more than the whole bootstrap."""
    ordered = np.sort(rows, axis=1)
    steps = np.arange(ordered.shape[1])
    return np.array(
        [np.interp(np.array(percents) / 100 * steps[-1], steps, row) for row in ordered]
    ).T


def weight_rows(cases: int) -> int:
    """How many samples make a block of weights."""
    return max(1, _WEIGHT_CELLS // cases)


def as_series(full: BlockValues, blocks: Iterable[BlockValues]) -> dict[str, Series]:
    """Each metric's blocks, joined. Where no sample has a value, the full set stands for them."""
    blocks, series = list(blocks), {}
    for name, on_full_set in full.items():
        samples = np.concatenate([block[name] for block in blocks])
        series[name] = Series(float(on_full_set.item()), samples if len(samples) else on_full_set)
    return series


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
