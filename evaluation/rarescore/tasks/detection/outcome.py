"""The figures of one scored detection submission, which `documents` and `text` write out."""

import math
from abc import ABC
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from rarescore.arrays import Floats
from rarescore.display import BLANK_GROUP
from rarescore.metrics.thresholds import Confusion, Threshold
from rarescore.scoring.estimates import Figures
from rarescore.scoring.matched import EstimateMethod
from rarescore.scoring.results import Estimate, Result
from rarescore.tasks.detection.rare25.official import OperatingPoint
from rarescore.tasks.detection.settings import DetectionSettings

_UNKNOWN_ORIGIN = Threshold(math.nan, origin="")


@dataclass(frozen=True)
class Group:
    """The cases that share one value in each column of `--by`."""

    name: str
    values: Mapping[str, str]
    """Each of those columns, and the group's value in it."""
    positives: int
    negatives: int
    recall_at_threshold: float | None
    false_positive_rate_at_threshold: float | None
    result: "Outcome | None"
    reason: str | None
    """Why the result, or one of its metrics, is absent."""
    at_threshold: Confusion | None = None
    """The counts at a threshold that was fixed beforehand, if there is one."""
    one_class_rates: Mapping[str, Estimate] = field(default_factory=dict)
    """Without a result, the metrics that the class which the group does have is enough for."""

    @property
    def title(self) -> str:
        """The name as it is shown, which is never empty."""
        return self.name or BLANK_GROUP

    @property
    def estimates(self) -> Mapping[str, Estimate]:
        """Each metric that has a value in this group, under its key."""
        return self.result.estimates if self.result else self.one_class_rates


def figures_of_groups(groups: Iterable[Group]) -> dict[str, Figures]:
    """Under its name, the figures of each group that has a result."""
    return {group.name: group.result.overall for group in groups if group.result}


@dataclass(frozen=True, repr=False)
class Outcome(Result, ABC):
    """The fields of a `DetectionResult`, which describes the public ones."""

    estimates: Mapping[str, Estimate]
    draws: Mapping[str, Floats] = field(compare=False)
    overall: Figures
    """The figures on all cases, whichever cohort gives the Score."""
    cohorts: Mapping[str, Figures]
    operating_point: OperatingPoint | None
    at_threshold: Confusion
    positives: int
    negatives: int
    positives_drawn: int
    unit: str
    """What a sample of both classes draws: 'patient', 'case' or 'image'."""
    settings: DetectionSettings
    signature: str
    warnings: tuple[str, ...]
    operating_threshold: Threshold = _UNKNOWN_ORIGIN
    """How the threshold of `at_threshold` came about."""
    grouped_by: str | None = None
    groups: tuple[Group, ...] = ()

    @property
    def method(self) -> EstimateMethod:
        """How the Score was estimated."""
        return self.of_score.method

    @property
    def of_score(self) -> Figures:
        """The figures of the cases that give the Score."""
        name = self.settings.score_cohort
        return self.overall if name is None else self.cohorts.get(name, self.overall)
