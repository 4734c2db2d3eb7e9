"""Whether the labels and the settings fit each other."""

import numpy as np

from rarescore.display import counted, first_few
from rarescore.errors import InputError, LabelsError
from rarescore.scoring.cohorts import CohortSize, check_cohorts
from rarescore.scoring.matched import FEWEST_CASES
from rarescore.tasks.lesions.model import Truth
from rarescore.tasks.lesions.sampling import bootstrap_of, cohorts_of, shortfall
from rarescore.tasks.lesions.settings import LesionSettings


def check_fit(truth: Truth, settings: LesionSettings) -> None:
    """Refuse labels that these settings cannot score."""
    if fault := _fault_of_settings(truth, settings):
        raise LabelsError(
            f"{truth.name}: {fault}. Correct the settings.", public=f"In challenge.toml, {fault}."
        )
    if truth.shape == "points" and settings.radius is None:
        _require_diameters(truth)
    _require_cases_for_the_score(truth, settings)
    if settings.cohort_column is not None:
        _check_cohorts(truth, settings)


def _fault_of_settings(truth: Truth, settings: LesionSettings) -> str | None:
    hit_by = "distance" if truth.shape == "points" else "iou"
    if settings.shape not in (None, truth.shape):
        return f"the settings are for {settings.shape}, but the labels are for {truth.shape}"
    if settings.axes not in (None, truth.axes):
        return f"the settings have axes = {settings.axes}, but the labels are {truth.axes}D"
    if settings.hit and settings.hit.by != hit_by:
        return f'{truth.shape} need hit = {{ by = "{hit_by}" }}'
    if settings.matching == "overlap" and truth.shape == "points":
        return 'points have no overlap, and need matching = "score", "any" or "nearest"'
    if settings.resample == "patient" and truth.patients is None:
        return 'resample = "patient" needs a patient for every case'
    return None


def _require_diameters(truth: Truth) -> None:
    unsized = np.unique(truth.lesions.case[np.isnan(truth.lesions.diameter)])
    if names := [truth.cases[number].id for number in unsized]:
        raise InputError(
            f"{truth.name}: a lesion has no diameter in {counted(len(names), 'case')}: "
            f"{first_few(names, 3)}. Add a diameter column, or give --settings with hit = "
            '{ by = "distance", radius = ... }, or a --preset.'
        )


def _require_cases_for_the_score(truth: Truth, settings: LesionSettings) -> None:
    for metric in settings.reported:
        reason = shortfall(metric, truth.has_lesion[truth.scored], 1)
        if reason and metric.name in settings.weights:
            raise InputError(
                f"{truth.name}: {reason.lower().removesuffix('.')}, so there is no {metric.name}. "
                "Check that these are the labels, and that they list the cases without a lesion."
            )


def _check_cohorts(truth: Truth, settings: LesionSettings) -> None:
    in_all = truth.has_lesion[truth.scored]
    metrics = [metric for metric in settings.reported if not shortfall(metric, in_all, 1)]
    sizes = {}
    for name, case_numbers in cohorts_of(truth, settings).items():
        in_cohort = truth.has_lesion[case_numbers]
        enough = [not shortfall(metric, in_cohort, FEWEST_CASES) for metric in metrics]
        sizes[name] = CohortSize(for_first_metric=enough[0], for_every_metric=all(enough))
    units = bootstrap_of(truth, truth.scored_cases, settings).units
    check_cohorts(sizes, sum(units.strata), settings.score_cohort, truth.name)
