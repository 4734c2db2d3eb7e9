"""Whether tables that hold their own labels hold the same ones."""

from collections import Counter
from collections.abc import Mapping, Sequence

from rarescore.display import quoted
from rarescore.inputs.ids import IdIndex
from rarescore.messages import LabelsError
from rarescore.spelling import value_key
from rarescore.tasks.detection.truth import DetectionTruth


def agreed_truth(truths: Mapping[str, DetectionTruth]) -> DetectionTruth:
    """The labels of one of the submissions' tables, once the others agree with it.

    It is a table of the commonest length, with patients if any such table has them.
    """
    tables_of_length = Counter(truth.cases.count for truth in truths.values())

    def preference(truth: DetectionTruth) -> tuple[int, int, bool]:
        return tables_of_length[truth.cases.count], truth.cases.count, bool(truth.cases.patients)

    chosen = max(truths, key=lambda name: preference(truths[name]))
    index = IdIndex(truths[chosen].cases.names)
    for name, truth in truths.items():
        if name == chosen:
            continue
        rows = list(map(index.row, truth.cases.names))
        for noun, values_of in ("label", _labels_of), ("patient", _patients_of):
            ours, theirs = values_of(truths[chosen]), values_of(truth)
            for row, value in zip(rows, theirs, strict=True) if ours and theirs else ():
                if row is not None and ours[row] != value:
                    first, second = (each for each in truths if each in (chosen, name))
                    case = truths[chosen].cases.names[row]
                    raise LabelsError(
                        f"The submissions {quoted(first)} and {quoted(second)} disagree on the "
                        f"{noun} of {quoted(case)}. Give the right labels with --labels."
                    )
    return truths[chosen]


def _labels_of(truth: DetectionTruth) -> Sequence[object]:
    """For each case, its answer for every target."""
    answers = [each.tolist() for each in truth.answers.values()] or [truth.positive.tolist()]
    return list(zip(*answers, strict=True))


def _patients_of(truth: DetectionTruth) -> Sequence[object]:
    return list(map(value_key, truth.cases.patients.text())) if truth.cases.patients else ()
