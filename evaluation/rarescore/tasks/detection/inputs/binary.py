"""Labels as one yes-or-no question, for what fits a model to them."""

from dataclasses import replace

import numpy as np

from rarescore.arrays import Ints
from rarescore.cases.model import Cases
from rarescore.display import counted
from rarescore.errors import UsageError
from rarescore.remarks import Remarks
from rarescore.tasks.detection.model import Truth


def binary_cases(truth: Truth, remarks: Remarks) -> tuple[Ints, Truth]:
    """The rows that the ranked metric counts, and their labels. The rest are not negatives."""
    if len({question.target for question in truth.marks}) > 1:
        raise UsageError(
            "The labels' settings have several targets, but this fits one. Give the label table "
            "alone, with --positive CLASS or --label-column."
        )
    answers = next(iter(truth.marks.values()), truth.positive)
    rows = np.flatnonzero(answers >= 0)
    if not (left_out := truth.cases.count - len(rows)):
        return rows, truth
    remarks.note(f"Left out {counted(left_out, 'case')} that the settings exclude or ignore.")
    part = truth.subset(rows)
    columns = [column.take(rows) for column in truth.columns]
    return rows, replace(part, cases=Cases(len(rows), part.cases.ids), columns=columns, marks={})
