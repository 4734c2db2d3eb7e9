"""Finding columns that may name the patients, though nothing says so.

A patient's cases are alike. Taken apart, they put one patient in two phases, and they make a
difference between two models look surer than it is.
"""

import math
import re
from collections.abc import Sequence

import numpy as np

from rarescore.arrays import Bools, Ints
from rarescore.display import quoted
from rarescore.files.columns import Column
from rarescore.inputs import schema
from rarescore.inputs.cases import CaseTable, GroundTruth, names_nobody
from rarescore.inputs.classes import flag_with
from rarescore.messages import LabelsError

_MOST_VALUES_OF_A_GROUPING = 20
"""Centres, scanners and grades rarely have more values that repeat, and patients rarely fewer."""
_LARGEST_PATIENT = 0.25
"""A value that more of the cases have is no patient, as is a size of 0 for every negative."""
_STANDARD_ERRORS = 3
_OTHER_ROLES = {*schema.LABEL, *schema.CENTRE, *schema.FOLD, *schema.STACK, *schema.FRAME}


def require_patients_settled(truth: GroundTruth, settings: object) -> None:
    """Ask for `patient_column` where it is open who the patients are."""
    cases, is_open = truth.cases, getattr(settings, "patient_column", "no such key") is None
    if not is_open:
        return
    if named := cases.patient_column:
        if getattr(settings, "tag_key", None):  # `pack` has settled it
            return
        _require_numbers_spelt_alike(named, truth.name)
        if named.repeats():  # else it may number the rows, as pid does for procedures
            return
    used = {column.name for column in truth.used_columns}
    for column in cases.columns:
        is_free = not (column.derived or column.name in used or column.key in _OTHER_ROLES)
        if is_free and column.key and _behaves_like_patients(column, truth):
            raise LabelsError(
                f"{truth.name}: column {quoted(column.name)} may name the patients, since its "
                "values repeat, and cases that share one tend to share their label. If it does, "
                f"give {flag_with('--patient-column', column.name)}. If every case is of another "
                f"patient, give --patient-column {schema.NO_PATIENTS}. In the settings, the key is "
                "patient_column."
            )


def _require_numbers_spelt_alike(patients: Column, name: str) -> None:
    """12, 12.0 and 0012 are one patient whom several programs wrote, or else they are three."""
    spelling_of: dict[str, str] = {}
    for cell in patients.codes().values:
        number = re.fullmatch(r"0*(\d+)(\.0+)?", cell)
        if number and (other := spelling_of.setdefault(number[1], cell)) != cell:
            raise LabelsError(
                f"{name}: column {quoted(patients.name)} has both {quoted(other)} and "
                f"{quoted(cell)}. If they are one patient, write each patient in one way. If they "
                f"are two, give {flag_with('--patient-column', patients.name)}."
            )


def _behaves_like_patients(column: Column, truth: GroundTruth) -> bool:
    if not truth.positives or schema.score_words(column) or not column.repeats():
        return False
    if column.numeric and (np.nan_to_num(column.numbers()) % 1).any():  # a measurement
        return False
    values, codes = column.in_one_spelling().codes()
    rows = truth.counted & ~np.array(list(map(names_nobody, values)))[codes]
    sizes = np.bincount(codes[rows])
    return bool(
        np.count_nonzero(sizes > 1) > _MOST_VALUES_OF_A_GROUPING
        and sizes.max() <= _LARGEST_PATIENT * sizes.sum()
        and clusters_within(codes[rows], [each[rows] for each in truth.positives])
    )


def clusters_within(group: Ints, positives: Sequence[Bools]) -> bool:
    """Whether some label varies under 3/4 as much within groups as chance would have it.

    The measure is the sum of squares within the groups, the sum of k (n - k) / n for k positives
    among n. It is held against chance, since a rare label is nearly constant within any groups.
    Where only some of a patient's images show the disease, it is far from constant.
    The gap must also be more than chance gives: each odd case adds about 1/2 to 1 to the sum.
    """
    sizes = np.bincount(group)
    freedom = len(group) - np.count_nonzero(sizes)
    for positive in positives:
        counts = np.bincount(group, weights=positive)
        within = (counts * (sizes - counts) / np.maximum(sizes, 1)).sum()
        by_chance = freedom * positive.var(ddof=1)
        if by_chance - within > max(by_chance / 4, _STANDARD_ERRORS * math.sqrt(by_chance / 2)):
            return True
    return False


def packed_patient_column(cases: CaseTable, settings: object) -> str | None:
    """The `patient_column` of a ground truth whose patients are written as patient_id.

    It is stated only where `schema.find_patients` would come to other patients without it.
    """
    if cases.incomplete_patients:
        return "patient_id"
    return schema.NO_PATIENTS if schema.says_no_patients(settings) else None
