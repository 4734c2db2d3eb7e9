"""The detection section on a target whose classes are grades."""

from collections.abc import Sequence

import numpy as np

from rarescore.metrics.metric import GradedCases
from rarescore.report.parts import Cell, Section, Table
from rarescore.tasks.detection.matching import ThresholdedCases


def grades_section(teams: Sequence[str], submissions: Sequence[ThresholdedCases]) -> Section:
    """Each submission's confusion table of true against predicted grades."""
    grades = submissions[0].target.grades
    rows: list[list[Cell]] = []
    for team, submission in zip(teams, submissions, strict=True):
        cases = submission.cases
        assert isinstance(cases, GradedCases)
        counts = np.zeros((len(grades), len(grades)), dtype=int)
        np.add.at(counts, (cases.true_grades, cases.scores.astype(int)), 1)
        rows += [[team, grade, *own] for grade, own in zip(grades, counts.tolist(), strict=True)]
    header = ["submission", "true grade", *(f"predicted {grade}" for grade in grades)]
    caption = "The number of cases with each true grade and each predicted grade."
    table = Table("grades", caption, header, rows, shown=2 * len(grades), grouped=1)
    return Section(f"Grades: {submissions[0].metric.name}", [table])
