"""What a task hands to the ranking: its metrics on samples that every submission shares."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from rarescore.arrays import Floats


@dataclass(frozen=True)
class PairedSamples:
    """One metric of several submissions, on bootstrap samples of the whole test set."""

    values: Floats
    """A row per submission. Column 0 is the test set itself; the others are bootstrap samples."""
    title: str
    """The metric and its estimator, in words."""
    units: int
    """The patients, images or videos of the smallest class that the metric counts. Their number
    sets the degrees of freedom."""
    unit_name: str
    """What `units` counts, such as 'positive patient'."""
    higher_is_better: bool = True
    odds_floor: float | None = None
    """If set, the test is on the log odds. This is added to the odds against, to keep it finite."""
    is_ppv_at_recall: bool = False
    """Whether the odds against are in proportion to the false positives."""
    span: float = math.inf
    """The largest difference that two values of the metric can have."""
    is_rate: bool = False
    """Whether the value is the share of a class that a fixed threshold decides rightly."""
    weighs_classes: bool = False
    """Whether the classes are weighted to a prevalence that is not the test set's own."""
    unit_effects: Mapping[int, float] = field(default_factory=dict)
    """For a metric of decisions, how far those on one unit can move each row's value."""
    misread_rows: Mapping[int, str] = field(default_factory=dict)
    """The yes-or-no submissions that the metric cannot judge, each with a sentence on why."""
    borderline_rows: Mapping[int, str] = field(default_factory=dict)
    """Those that it misreads only in some of the samples, each with a sentence on that."""
    reader_remedy: str | None = None
    """How to compare with such a submission, in a task that takes no `--threshold`."""

    @property
    def direction(self) -> int:
        """The sign of a difference that favours the first of two submissions."""
        return 1 if self.higher_is_better else -1

    def unit_effect(self, a: int, b: int) -> float:
        """How far one unit can move the difference between two rows, or 0 if that is unknown."""
        return max(self.unit_effects.get(a, 0), self.unit_effects.get(b, 0))

    @property
    def scaled(self) -> Floats:
        """The values on the scale of the test, where their error is close to normal."""
        if self.odds_floor is None:
            return self.values
        return -np.log((1 - self.values) / self.values + self.odds_floor)

    def unscaled_difference(self, a: Floats, b: Floats) -> Floats:
        """A minus B in the metric's own units, from values on the scale of the test.

        Log odds with a floor can stand for a value above 1. Both then move down until neither does.
        """
        if self.odds_floor is None:
            return a - b
        excess = np.maximum(0, np.maximum(a, b) + np.log(self.odds_floor))
        first, second = (1 / (1 + np.exp(excess - each) - self.odds_floor) for each in (a, b))
        difference: Floats = first - second
        return difference


@dataclass(frozen=True)
class PairedMetrics:
    """The metrics on the samples that tell whether one model beats another."""

    tests: Mapping[str, PairedSamples]
    """Each metric under its key. The first gives the verdict."""
    unit: str
    """What a sample takes: 'patient', 'image' or 'video'."""
    method: str
    """How the samples were made, for a paper's methods."""

    @property
    def ranked(self) -> PairedSamples:
        """The metric that gives the verdict."""
        return next(iter(self.tests.values()))
