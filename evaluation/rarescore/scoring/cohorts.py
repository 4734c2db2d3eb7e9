"""The checks on cohorts. Their names and figures are public, so they must not show single cases."""

from collections.abc import Mapping
from dataclasses import dataclass

from rarescore.display import first_few
from rarescore.errors import LabelsError
from rarescore.files.tables.columns import Column
from rarescore.scoring.results import key_of
from rarescore.spelling import value_key

_MOST_WITHOUT_SCORE = 20
"""With more cohorts that are too small to score, the column is no list of centres."""


@dataclass(frozen=True)
class CohortSize:
    """Whether one cohort has enough cases."""

    for_first_metric: bool
    for_every_metric: bool


def spelt_as(score_cohort: str | None, column: Column) -> Column:
    """The column of cohorts, with the one that gives the Score spelt as the settings spell it."""
    values, codes = column.codes()
    if score_cohort is None or score_cohort in values:
        return column
    values = [score_cohort if value_key(v) == value_key(score_cohort) else v for v in values]
    return Column(column.name, [values[code] for code in codes.tolist()], derived=column.derived)


def check_cohorts(
    sizes: Mapping[str, CohortSize],
    units: int,
    score_cohort: str | None,
    labels_name: str,
    setting: str = "cohort_column",
) -> None:
    """Refuse cohorts that cannot be published. `units` counts the patients, or else the cases."""
    too_small = sum(not size.for_first_metric for size in sizes.values())
    if 2 * len(sizes) > units or too_small > _MOST_WITHOUT_SCORE:
        fault = f"{setting} names single cases or patients, which metrics.json would show"
    elif len(set(map(key_of, sizes))) < len(sizes):
        fault = f"two values of {setting} differ only by a dot and an underscore"
    elif score_cohort is None:
        return
    elif score_cohort not in sizes:
        fault = f"score_cohort is not a value of {setting}"
    elif not sizes[score_cohort].for_every_metric:
        fault = "score_cohort has too few cases of a class for the metrics"
    else:
        return
    raise LabelsError(
        f"{labels_name}: {fault}. Its values are {first_few(sorted(sizes))}. Choose another.",
        public=f"In the hidden labels, {fault}.",
    )
