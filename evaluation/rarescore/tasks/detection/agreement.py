"""Whether tables that hold their own labels hold the same ones."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from rarescore.display import quoted
from rarescore.inputs.ids import repeated, stem
from rarescore.messages import LabelsError
from rarescore.spelling import value_key
from rarescore.tasks.detection.truth import DetectionTruth


def agreed_truth(truths: Mapping[str, DetectionTruth]) -> DetectionTruth:
    """The labels of one of the submissions' tables, once all agree on the cases that they share.

    It is a table of the commonest length, with patients if any such table has them.
    """
    _require_agreement(truths, "label", _labels_of)
    _require_agreement(truths, "patient", _patients_of)
    tables_of_length = Counter(truth.cases.count for truth in truths.values())

    def preference(truth: DetectionTruth) -> tuple[int, int, bool]:
        return tables_of_length[truth.cases.count], truth.cases.count, bool(truth.cases.patients)

    return max(truths.values(), key=preference)


def _require_agreement(
    truths: Mapping[str, DetectionTruth],
    noun: str,
    values_of: Callable[[DetectionTruth], Sequence[object]],
) -> None:
    """Refuse two tables that give one case different values. A table may have no values."""
    first_value: dict[str, object] = {}
    first_table: dict[str, str] = {}
    for name, truth in truths.items():
        values = values_of(truth)
        for case, value in zip(_case_names(truth) if values else (), values, strict=True):
            first_table.setdefault(case, name)
            if first_value.setdefault(case, value) != value:
                raise LabelsError(
                    f"The submissions {quoted(first_table[case])} and {quoted(name)} disagree on "
                    f"the {noun} of {quoted(case)}. Give the right labels with --labels."
                )


def _case_names(truth: DetectionTruth) -> Sequence[str]:
    """Names that other tables share: the ids without folder and extension, if those are unique."""
    ids = truth.cases.ids
    if ids is None:
        return truth.cases.names
    stems = list(map(stem, ids))
    return ids if repeated(stems) else stems


def _labels_of(truth: DetectionTruth) -> Sequence[object]:
    """For each case, its answer for every target."""
    answers = [each.tolist() for each in truth.answers.values()] or [truth.positive.tolist()]
    return list(zip(*answers, strict=True))


def _patients_of(truth: DetectionTruth) -> Sequence[object]:
    return list(map(value_key, truth.cases.patients.text())) if truth.cases.patients else ()
