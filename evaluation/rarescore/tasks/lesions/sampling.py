"""Which cases a figure counts, and what a bootstrap sample draws of them."""

import numpy as np

from rarescore.arrays import Bools, Ints
from rarescore.cases.groups import Grouping, find_group_column, rows_of_each_value
from rarescore.display import BLANK_GROUP, quoted
from rarescore.errors import LabelsError
from rarescore.metrics.lesions import LESION_KINDS
from rarescore.metrics.metric import Metric
from rarescore.scoring.bootstrap import StratifiedBootstrap
from rarescore.scoring.cohorts import spelt_as
from rarescore.scoring.units import number_units
from rarescore.tasks.lesions.model import Truth
from rarescore.tasks.lesions.settings import LesionSettings


def unit_name(truth: Truth, settings: LesionSettings) -> str:
    """What a bootstrap sample draws: patients where they are known, and else cases."""
    return "patient" if truth.patients and settings.resample != "image" else "case"


def bootstrap_of(truth: Truth, case_numbers: Ints, settings: LesionSettings) -> StratifiedBootstrap:
    """Samples of some of the cases. Units with a lesion are drawn apart from the others."""
    name, all_cases = unit_name(truth, settings), np.arange(len(truth.cases))
    unit_of_case = truth.patient_numbers if name == "patient" else all_cases
    chosen = np.isin(all_cases, case_numbers)
    units = number_units(name, unit_of_case, [chosen & truth.has_lesion], chosen)
    return StratifiedBootstrap(units, settings.iterations, settings.seed)


def groups_of(truth: Truth, grouping: Grouping) -> dict[str, Ints]:
    """The scored cases of each group, under its name."""
    groups = {}
    for case_numbers in rows_of_each_value(grouping.column, truth.scored).values():
        cells = [cell or BLANK_GROUP for cell in grouping.values_at(case_numbers[0]).values()]
        if len(cells) > 1:  # without quotes, two groups could have one name
            cells = [repr(cell) if "," in cell else cell for cell in cells]
        groups[", ".join(cells)] = case_numbers
    return groups


def cohorts_of(truth: Truth, settings: LesionSettings) -> dict[str, Ints]:
    """The scored cases of each cohort, under its name."""
    if settings.cohort_column is None:
        return {}
    column = find_group_column(truth.columns, settings.cohort_column)
    if column is None:
        raise LabelsError(
            f"{truth.name}: there is no column {quoted(settings.cohort_column)}. Correct "
            "cohort_column.",
            public="The hidden labels lack the cohort_column of the settings.",
        )
    return groups_of(truth, Grouping([spelt_as(settings.score_cohort, column)]))


def ranked_cases(truth: Truth, settings: LesionSettings) -> Ints:
    """The cases that give the Score."""
    if settings.score_cohort is None:
        return truth.scored_cases
    return cohorts_of(truth, settings)[settings.score_cohort]


def shortfall(metric: Metric, has_lesion: Bools, fewest: int) -> str | None:
    """Why a metric has no value on some cases, if those with or without a lesion are too few."""
    how_few = "No case has" if fewest == 1 else f"Fewer than {fewest} cases have"
    if has_lesion.sum() < fewest:
        return f"{how_few} a lesion."
    if metric.kind not in LESION_KINDS and (~has_lesion).sum() < fewest:
        return "Every case has a lesion." if fewest == 1 else f"{how_few} no lesion."
    return None
