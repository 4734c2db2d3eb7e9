"""The checks on the array-likes of the Python interface."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rarescore.arrays import Bools, Floats
from rarescore.display import counted, first_few, printable, quoted
from rarescore.files.columns import Column, as_text
from rarescore.inputs.cases import CaseTable, LabelSheet
from rarescore.inputs.classes import classes_named, require_both_classes
from rarescore.inputs.guessing import once_in_each_group
from rarescore.inputs.ids import check_unique, match_ids, repeated, stem
from rarescore.inputs.outputs import (
    CaseScores,
    Output,
    any_output,
    invalid,
    read_values,
    wanted,
    with_other_class,
)
from rarescore.inputs.scales import scale_named
from rarescore.messages import LabelsError, Messages, RarescoreError, SubmissionError, blame
from rarescore.tasks.detection.labels import UnknownClassError, build_truth, read_classes
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.thresholds import fit_for_thresholds
from rarescore.tasks.detection.truth import DetectionTruth

_PLAIN = {"task", "seed", "iterations", "ratio", "recall", "ppv_rule", "estimate"}
"""The settings that ask nothing of the labels."""
_BY_ADVICE = (
    "Give each id once. If a case comes once for each reader or split, give those to `score` as by."
)
_ANY_SCORES = any_output("scores")


def as_truth(
    labels: ArrayLike,
    ids: ArrayLike | None,
    groups: ArrayLike | None,
    settings: DetectionSettings,
    by: Sequence[Column] = (),
) -> DetectionTruth:
    """Checked labels from array-likes. An id may come once in each group of the columns `by`."""
    values = _as_vector(labels, "labels", LabelsError)
    if ids is None:
        names = _repeated_index(labels, by, has_patients=groups is not None)
    else:
        names = _as_names(in_order_of(labels, None, ids, "ids"), "ids", len(values))
    if names is not None and not (by and all(names) and once_in_each_group(Column("", names), by)):
        with blame(LabelsError):
            check_unique(
                names, "ids", "id", "ids[{}]".format, Messages(), advice=lambda: _BY_ADVICE
            )
    patients = None
    if groups is not None:
        groups = in_order_of(labels, None, groups, "groups")
        patients = Column("patient", _as_names(groups, "groups", len(values))).in_one_spelling()
    columns, repeats = [patients] if patients else [], bool(by and repeated(names or ()))
    cases = CaseTable(len(values), names, columns=columns, repeats=repeats).with_patients(patients)
    if settings.model_fields_set <= _PLAIN and (positive := _zeros_and_ones(values)) is not None:
        return DetectionTruth(name="labels", cases=cases, positive=positive)
    sheet = LabelSheet("labels", "labels[{}]".format, cases, _as_column(values))
    return build_truth(sheet, settings)


def as_group_columns(by: Any, labels: ArrayLike, ids: ArrayLike | None) -> list[Column]:
    """The argument `by` as columns: one array-like, or a dict or DataFrame of several."""
    count = len(_as_vector(labels, "labels", LabelsError))
    several = isinstance(by, Mapping) or hasattr(by, "columns")
    arrays = dict(by.items()) if several else {getattr(by, "name", None) or "group": by}
    names = None if ids is None else _as_names(ids, "ids", count)
    return [
        Column(str(name), _as_names(in_order_of(labels, names, each, "by"), "by", count))
        for name, each in arrays.items()
    ]


def _repeated_index(
    labels: ArrayLike, by: Sequence[Column], *, has_patients: bool
) -> list[str] | None:
    """The labels' pandas index as ids, if it repeats and `by` explains that.

    Other repeats are refused unless the patients are given, since an index may name either.
    """
    index = _ids_in_index(labels)
    if index is None or not (twice := repeated(index)):
        return None
    if by and all(index) and once_in_each_group(Column("", index), by):
        return index
    if has_patients:
        return None
    raise LabelsError(
        f"labels: the index repeats {first_few(twice, 3)}. If it names the cases, give the readers "
        "or splits to `score` as by. If it names the patients, give groups=labels.index. If it "
        "names neither, give labels.to_numpy()."
    )


def as_class_names(positive: object) -> list[str]:
    """The argument `positive`, which is one class or several, as the text of each."""
    is_one = isinstance(positive, str | bytes) or getattr(positive, "shape", None) == ()
    if is_one or not isinstance(positive, Collection):
        return [as_text(positive)]
    return sorted(map(as_text, positive)) if isinstance(positive, Set) else _texts(positive)


def as_positive(labels: ArrayLike, pos_label: object) -> Bools:
    """Which labels are `pos_label`, or without one, a known word for positive."""
    values = _as_vector(labels, "labels", LabelsError)
    if pos_label is None and (positive := _zeros_and_ones(values)) is not None:
        return positive
    column, positive_class = _as_column(values), None
    classes = column.codes().values
    fault = f"labels: the classes are {first_few(classes, 12)}."
    if pos_label is not None:
        typed = next((value for value in set(values.tolist()) if value == pos_label), pos_label)
        positive_class = as_text(typed)
        if not classes_named([positive_class], classes):
            raise LabelsError(f"{fault} Give one as pos_label.")
    settings = DetectionSettings(positive=positive_class)
    try:
        return read_classes(column, "labels", "labels[{}]".format, settings)
    except UnknownClassError as error:
        advice = "Name the positive one with pos_label. All others then count as negative."
        if error.to_ignore:
            advice = (
                f"To leave out the cases of {first_few(error.to_ignore, 12)}, remove them from "
                "labels and scores. To count them as negative, name the positive class with "
                "pos_label."
            )
        raise LabelsError(f"{fault} {advice}") from None


@contextmanager
def advice_in_python() -> Iterator[None]:
    """Give the advice on unknown classes as arguments of `score` and `compare`, not as flags."""
    try:
        yield
    except UnknownClassError as error:
        ignore = (
            json.dumps(list(error.to_ignore), ensure_ascii=False) if error.to_ignore else "[...]"
        )
        raise LabelsError(
            f'{error.fault} To leave cases out, give settings={{"ignore": {ignore}}}. To count '
            "them, list the positive classes in positive=[...]; all others are then negative, "
            "unless the settings list the negatives."
        ) from None


def _zeros_and_ones(values: NDArray[Any]) -> Bools | None:
    """Which labels are 1, if all are 0 or 1. This spares reading them as text."""
    if values.dtype.kind not in "fiub" or not ((values == 1) | (values == 0)).all():
        return None
    positive: Bools = values == 1
    require_both_classes(positive, "labels")
    return positive


def _ids_in_index(values: Any) -> list[str] | None:
    """The index of a pandas object, if it has a name or holds text."""
    index = values.index if hasattr(values, "iloc") else None
    if index is None or (index.name is None and index.dtype.kind in "iu"):
        return None
    return _texts(index)


def in_order_of(labels: Any, ids: Sequence[str] | None, scores: Any, name: str) -> Any:
    """Scores or groups in the order of the labels, if their pandas index holds the labels' ids.

    Those are the labels' own index, or else `ids`.
    """
    ids, own = _ids_in_index(labels) or ids, _ids_in_index(scores)
    if ids is None or own is None:
        _refuse_other_order(labels, scores, name)
        return scores
    if own == list(ids):
        return scores
    if set(own).isdisjoint(ids) and set(map(stem, own)).isdisjoint(map(stem, ids)):
        raise SubmissionError(
            f"{name}: its index ({first_few(own, 3)}) holds none of the labels' ids "
            f"({first_few(ids, 3)}). Give both the same ids. To join by position, give "
            f"{name}.to_numpy()."
        )
    with blame(SubmissionError):
        check_unique(own, name, "id", f"{name}.index[{{}}]".format, Messages())
        return scores.iloc[match_ids(own, ids, name, "id", Messages())]


def _refuse_other_order(labels: Any, scores: Any, name: str) -> None:
    """An index of plain numbers may hold ids, or only count the rows."""
    if not (hasattr(labels, "iloc") and hasattr(scores, "iloc")):
        return
    ours, theirs = labels.index, scores.index
    if not ours.dtype.kind == theirs.dtype.kind != "O":  # one side may have read them as text
        ours, theirs = ours.map(str), theirs.map(str)
    if not ours.equals(theirs) and ours.sort_values().equals(theirs.sort_values()):
        raise SubmissionError(
            f"{name} has the index of the labels in another order. To join by the index, give "
            f"{name}.loc[labels.index]. To join by position, give {name}.to_numpy()."
        )


def as_submission(
    scores: Any, truth: DetectionTruth, settings: DetectionSettings, name: str
) -> CaseScores:
    """One array for all metrics, or with several targets, an array of shape (cases, targets)."""
    submission = _as_outputs(scores, truth, settings, name)
    scales = dict.fromkeys(submission.outputs, scale_named(str(getattr(scores, "name", ""))))
    with blame(SubmissionError):
        return fit_for_thresholds(replace(submission, named_scales=scales), settings, name)


def _as_outputs(
    scores: Any, truth: DetectionTruth, settings: DetectionSettings, name: str
) -> CaseScores:
    count, targets, ignore = truth.cases.count, settings.target_names, settings.ignore or ()
    outputs = [with_other_class(output, truth.classes, ignore) for output in settings.outputs]
    if len(targets) > 1 and all(output.column in targets for output in outputs):
        table = _as_array(scores, name, SubmissionError)
        if table.shape[1:] != (len(targets),):
            raise SubmissionError(
                f"{name} has shape {table.shape}. Give a column for each of the {len(targets)} "
                "targets, in their order."
            )
        column_of = dict(zip(targets, table.T, strict=True))
        return CaseScores(
            {o: as_scores(column_of[o.column or ""], count, name, o) for o in outputs}
        )
    if len({(each.column, each.socket, each.positives) for each in outputs}) > 1:
        raise SubmissionError(
            f"{name} is one array, but the metrics need several outputs. Give a DataFrame with a "
            "column for each."
        )
    return CaseScores({each: as_scores(scores, count, name, each) for each in outputs})


def as_scores(
    scores: ArrayLike, count: int, name: str = "scores", output: Output = _ANY_SCORES
) -> Floats:
    """One finite float per case, of the wanted kind."""
    values = _as_vector(scores, name, SubmissionError)
    if len(values) != count:
        raise SubmissionError(
            f"{name} has {counted(len(values), 'value')} but there are "
            f"{counted(count, 'label')}. Give one score per case."
        )
    if output.takes_classes:
        column = _as_column(values)
        checked = read_values(output, column.numbers, lambda: column)
    else:
        checked = _as_floats(scores, values, name)
    if (wrong := invalid(checked, output)).any():
        row = int(np.argmax(wrong))
        raise SubmissionError(
            f"{name}[{row}] is {printable(str(values[row]))}. Give every case {wanted(output)}."
        )
    return checked


def _as_floats(given: ArrayLike, values: NDArray[Any], name: str) -> Floats:
    # numpy turns a boolean in a list of floats into a float, so a list is checked as it was given.
    if isinstance(given, list | tuple):
        _require_numbers(given, name)
    elif values.dtype.kind not in "fiu":
        _require_numbers(values, name)
    try:
        return values.astype(np.float64, copy=False)
    except (OverflowError, TypeError, ValueError):
        raise SubmissionError(f"{name} holds what no float can. Give finite numbers.") from None


def _require_numbers(values: Any, name: str) -> None:
    wrong = (bool, np.bool_, str, bytes, complex, np.complexfloating, type(None))
    if any(issubclass(kind, wrong) for kind in set(map(type, values))):
        row = next(row for row, value in enumerate(values) if isinstance(value, wrong))
        raise SubmissionError(
            f"{name}[{row}] is {quoted(values[row])}, which is no number. Give probabilities or "
            "logits, not text or decisions."
        )


def _from_torch(values: Any) -> Any:
    """A tensor as an array, whatever its device, precision or gradient."""
    if not hasattr(values, "detach"):
        return values
    tensor = values.detach().cpu()
    return (tensor.double() if tensor.is_floating_point() else tensor).numpy()


def _as_array(values: Any, name: str, fault: type[RarescoreError]) -> NDArray[Any]:
    if hasattr(values, "filled") and np.ma.is_masked(values):
        raise fault(f"{name} has masked values. Remove those cases, or fill them in.")
    item_types = set(map(type, values)) if isinstance(values, list | tuple) else set()
    try:
        if any(hasattr(each, "detach") for each in item_types):
            values = list(map(_from_torch, values))
        return np.asarray(_from_torch(values))
    except ValueError:
        raise fault(f"{name} is ragged. Give one value per case.") from None
    except (TypeError, RuntimeError):
        raise fault(f"{name} is no dense array of values. Give one value per case.") from None


def _as_vector(values: Any, name: str, fault: type[RarescoreError]) -> NDArray[Any]:
    array = _as_array(values, name, fault)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 or not len(array):
        advice = ""
        if array.shape[1:] == (2,) and fault is SubmissionError:
            advice = (
                " Of two probabilities, give the second: predict_proba(X)[:, 1]. Of two logits, "
                "give the second minus the first."
            )
        raise fault(f"{name} has shape {array.shape}. Give one value per case.{advice}")
    return array


def _as_column(values: NDArray[Any]) -> Column:
    numeric = values.dtype.kind in "fiub"
    return Column("", values if numeric else _texts(values.tolist()))


def _as_names(values: ArrayLike, name: str, count: int) -> list[str]:
    listed = values if isinstance(values, list) else _as_vector(values, name, LabelsError).tolist()
    if len(listed) != count:
        raise LabelsError(
            f"{name} has {counted(len(listed), 'value')} but there are "
            f"{counted(count, 'label')}. Give one per case."
        )
    return _texts(listed)


def _texts(values: Iterable[object]) -> list[str]:
    plain = str, int  # most ids, for which a call of `as_text` would take most of the time
    return [f"{value}".strip() if type(value) in plain else as_text(value) for value in values]
