"""Labels and predictions are both tables with an id and a size in millimetres."""

from dataclasses import dataclass

import numpy as np

from rarescore.challenge.task import Task
from rarescore.inputs.cases import GroundTruth, match_cases
from rarescore.inputs.ids import check_unique
from rarescore.inputs.schema import CENTRE, ID, PATIENT, Role, Schema, read_cases
from rarescore.metrics.metric import Kind, Metric, ScoredCases
from rarescore.scoring.plan import ScoringSettings
from rarescore.scoring.resampling import MetricInput

SIZE = Role("size", ("size", "size_mm"), holds="numbers")
SCHEMA = Schema([ID, SIZE, PATIENT, CENTRE])


@dataclass(frozen=True, eq=False, kw_only=True)
class SizingTruth(GroundTruth):
    sizes: np.ndarray

    noun = "lesion"


@dataclass(frozen=True, eq=False)
class SizeErrors(ScoredCases):
    millimetres: np.ndarray
    """How far each case's predicted size is from its true one."""


def mean_error(cases):
    return lambda weights: weights @ cases.millimetres / weights.sum(axis=1)


def share_within(cases, *, tolerance):
    is_close = (cases.millimetres <= tolerance).astype(float)
    return lambda weights: weights @ is_close / weights.sum(axis=1)


# No error counts for more than this, which also bounds the intervals.
LARGEST_ERROR = 100.0
MEAN_ERROR = Kind(
    "mean_error",
    mean_error,
    title=lambda: "Mean absolute error",
    higher_is_better=False,
    span=lambda: LARGEST_ERROR,
)
SHARE_WITHIN = Kind(
    "share_within",
    share_within,
    title=lambda tolerance: f"Share within {tolerance:g} mm",
    span=lambda tolerance: 1.0,
)


class SizingSettings(ScoringSettings):
    task: str = "sizing"
    tolerance: float = 2

    def make_plan(self):
        within = Metric("Within", SHARE_WITHIN, {"tolerance": self.tolerance})
        return self.plan_for([Metric("MAE", MEAN_ERROR), within])


class SizingTask(Task):
    settings_type = SizingSettings

    def read_labels(self, files, settings, messages):
        table = SCHEMA.read_table(files, settings, messages)
        return SizingTruth(
            name=files.name,
            cases=read_cases(table, SCHEMA, settings, messages),
            sizes=SCHEMA.require(SIZE, table, settings, messages).numbers(),
        )

    def read_predictions(self, files, truth, settings, messages, *, public):
        table = SCHEMA.read_table(files, settings, messages)
        ids = SCHEMA.require(ID, table, settings, messages).ids()
        check_unique(ids, table.name, "id", table.place, messages)
        places = match_cases(ids, truth.cases, table.name, "id", messages)
        return SCHEMA.require(SIZE, table, settings, messages).numbers()[places]

    def match(self, truth, predictions, settings):
        return np.minimum(np.abs(predictions - truth.sizes), LARGEST_ERROR)

    def metric_inputs(self, matched, subset, metrics):
        cases = SizeErrors(subset.rows, matched[subset.rows])
        return [MetricInput(metric, cases) for metric in metrics]


TASK = SizingTask()
