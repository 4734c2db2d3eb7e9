"""Whether the labels and the settings fit each other."""

from dataclasses import replace

import numpy as np

from rarescore.arrays import Bools
from rarescore.display import counted, first_few, quoted
from rarescore.inputs.schema import find_group_column
from rarescore.messages import InputError, LabelsError
from rarescore.metrics.lesions import LESION_KINDS
from rarescore.metrics.metric import Metric
from rarescore.tasks.lesions.model import LesionTruth
from rarescore.tasks.lesions.settings import LesionSettings


def fitted(truth: LesionTruth, settings: LesionSettings) -> LesionTruth:
    """The labels with their cohorts. Labels that these settings cannot score are refused."""
    if fault := _fault_of_settings(truth, settings):
        raise LabelsError(
            f"{truth.name}: {fault}. Correct the settings.", public=f"In challenge.toml, {fault}."
        )
    if truth.shape == "points" and settings.radius is None:
        _require_diameters(truth)
    _require_cases_for_the_score(truth, settings)
    if settings.cohort_column is None:
        return truth
    if (column := find_group_column(truth.cases.columns, settings.cohort_column)) is None:
        raise LabelsError(
            f"{truth.name}: there is no column {quoted(settings.cohort_column)}. Correct "
            "cohort_column.",
            public="The hidden labels lack the cohort_column of the settings.",
        )
    return replace(truth, cases=truth.cases.with_cohorts(column, settings.score_cohort))


def shortfall(metric: Metric, has_lesion: Bools, fewest: int) -> str | None:
    """Why a metric has no value on some cases, if those with or without a lesion are too few."""
    how_few = "no case has" if fewest == 1 else f"fewer than {fewest} cases have"
    if has_lesion.sum() < fewest:
        return f"{how_few} a lesion"
    if metric.kind not in LESION_KINDS and (~has_lesion).sum() < fewest:
        return "every case has a lesion" if fewest == 1 else f"{how_few} no lesion"
    return None


def _fault_of_settings(truth: LesionTruth, settings: LesionSettings) -> str | None:
    hit_by = "distance" if truth.shape == "points" else "iou"
    if settings.shape not in (None, truth.shape):
        return f"the settings are for {settings.shape}, but the labels are for {truth.shape}"
    if settings.axes not in (None, truth.axes):
        return f"the settings have axes = {settings.axes}, but the labels are {truth.axes}D"
    if settings.hit and settings.hit.by != hit_by:
        return f'{truth.shape} need hit = {{ by = "{hit_by}" }}'
    if settings.matching == "overlap" and truth.shape == "points":
        return 'points have no overlap, and need matching = "score", "any" or "nearest"'
    if settings.resample == "patient" and truth.cases.patients is None:
        return 'resample = "patient" needs a patient for every case'
    return None


def _require_diameters(truth: LesionTruth) -> None:
    unsized = np.unique(truth.lesions.case[np.isnan(truth.lesions.diameter)])
    if names := [truth.records[number].id for number in unsized]:
        raise InputError(
            f"{truth.name}: a lesion has no diameter in {counted(len(names), 'case')}: "
            f"{first_few(names, 3)}. Add a diameter column, or give --settings with hit = "
            '{ by = "distance", radius = ... }, or a --preset.'
        )


def _require_cases_for_the_score(truth: LesionTruth, settings: LesionSettings) -> None:
    for metric in settings.plan.metrics:
        reason = shortfall(metric, truth.has_lesion[truth.counted], 1)
        if reason and metric.name in settings.plan.score.weights:
            raise InputError(
                f"{reason}, so there is no {metric.name}.",
                source=truth.name,
                remedy="Check that these are the labels, and that they list the cases without a "
                "lesion.",
            )
