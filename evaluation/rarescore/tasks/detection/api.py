"""The detection functions of the Python interface, and the checks on their array-likes."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rarescore.arrays import Bools, Floats
from rarescore.cases.classes import read_classes, require_both_classes
from rarescore.cases.ids import check_unique
from rarescore.cases.model import Cases
from rarescore.display import counted, quoted
from rarescore.errors import LabelsError, RarescoreError, SubmissionError, blame
from rarescore.files.tables.columns import ArrayColumn, Column
from rarescore.files.tables.numbers import as_text
from rarescore.remarks import Remarks
from rarescore.tasks.detection.metrics.curves import PpvRule
from rarescore.tasks.detection.metrics.kinds import Metric
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.result import DetectionResult
from rarescore.tasks.detection.scoring import score_checked
from rarescore.tasks.detection.settings import DetectionSettings


def score(
    labels: ArrayLike,
    scores: ArrayLike,
    ids: ArrayLike | None = None,
    seed: int = 0,
    iterations: int = 1000,
    *,
    ratio: float = 100,
    recall: float = 0.9,
    ppv_rule: PpvRule = "interpolated",
    resample: str = "image",
    groups: ArrayLike | None = None,
    positive: str | None = None,
) -> DetectionResult:
    """Score one model by the RARE25 protocol.

    `labels` are 0/1, -1/1, booleans or class names; `positive` names the class to score against
    the others. `scores` are any finite numbers, higher for positive. With `ids` the draws are the
    container's; without, they follow the order given. `groups` are patient ids, for
    `resample="patient"`. Bad input raises a `RarescoreError`, which is a `ValueError`.
    """
    settings = DetectionSettings().override(
        {"seed": seed, "iterations": iterations, "ratio": ratio, "recall": recall}
        | {"ppv_rule": ppv_rule, "resample": resample, "positive": positive}
    )
    truth = as_truth(labels, ids, groups, settings)
    return score_checked(truth, as_scores(scores, truth.cases.count), settings)


def ppv_at_recall(
    labels: ArrayLike, scores: ArrayLike, recall: float = 0.9, ratio: float | None = 100
) -> float:
    """The precision at the highest threshold that reaches `recall`, with no draws.

    The negatives are weighted to `ratio` times the positives; `None` leaves them as they are.
    """
    settings = DetectionSettings().override({"recall": recall, "ratio": ratio})
    positive = _as_classes(labels, settings)
    metric = Metric("", "ppv", {"recall": recall, "rule": "threshold"}, ratio)
    return metric.on_full_set(positive, as_scores(scores, len(positive)))


def ppv_scorer(recall: float = 0.9, ratio: float | None = 100) -> Callable[..., float]:
    """`ppv_at_recall` as a scorer for `cross_val_score` and `GridSearchCV`."""
    DetectionSettings().override({"recall": recall, "ratio": ratio})
    return _Scorer(recall, ratio)


class _Scorer:
    """Unlike `make_scorer`, this finds the positive class by name, whichever way it sorts."""

    def __init__(self, recall: float, ratio: float | None) -> None:
        self.recall, self.ratio = recall, ratio

    def __call__(self, estimator: Any, features: Any, labels: ArrayLike) -> float:
        # A decision function is preferred, since probabilities saturate into ties.
        if hasattr(estimator, "decision_function"):
            scores = np.asarray(estimator.decision_function(features))
        else:
            scores = np.asarray(estimator.predict_proba(features))
        if hasattr(estimator, "classes_"):
            second = _as_classes(estimator.classes_, DetectionSettings())[1]
            scores = scores[:, int(second)] if scores.ndim == 2 else scores * (1 if second else -1)
        return ppv_at_recall(labels, scores, self.recall, self.ratio)

    def __repr__(self) -> str:
        return f"ppv_scorer(recall={self.recall}, ratio={self.ratio})"


def as_truth(
    labels: ArrayLike, ids: ArrayLike | None, groups: ArrayLike | None, settings: DetectionSettings
) -> Truth:
    """Checked labels from array-likes."""
    positive = _as_classes(labels, settings)
    names = None if ids is None else _as_names(ids, "ids", len(positive))
    if names is not None:
        with blame(LabelsError):
            check_unique(names, "ids", "id", "ids[{}]".format, Remarks())
    patients = None
    if groups is not None:
        patients = Column("patient", _as_names(groups, "groups", len(positive)))
        if gaps := [name for name in set(patients.text()) if name in ("", "<NA>")]:
            row = patients.text().index(gaps[0])
            raise LabelsError(f"groups[{row}] is missing. Give every case a patient.")
    return Truth(Cases(len(positive), names), positive, patients)


def as_scores(scores: ArrayLike, count: int, name: str = "scores") -> Floats:
    """One finite float per case."""
    values = _as_vector(scores, name, SubmissionError)
    if len(values) != count:
        raise SubmissionError(
            f"{name} has {counted(len(values), 'value')} but there are "
            f"{counted(count, 'label')}. Give one score per case."
        )
    if values.dtype.kind not in "fiu" or isinstance(scores, list | tuple):
        _require_numbers(scores if isinstance(scores, list | tuple) else values, name)
    try:
        checked = values.astype(np.float64, copy=False)
    except (OverflowError, TypeError, ValueError):
        raise SubmissionError(f"{name} holds what no float can. Give finite numbers.") from None
    if not (finite := np.isfinite(checked)).all():
        row = int(np.argmin(finite))
        raise SubmissionError(f"{name}[{row}] is {checked[row]}. Give every case a finite number.")
    return checked


def _require_numbers(values: Any, name: str) -> None:
    wrong = (bool, np.bool_, str, bytes, complex, np.complexfloating, type(None))
    if any(issubclass(kind, wrong) for kind in set(map(type, values))):
        row = next(row for row, value in enumerate(values) if isinstance(value, wrong))
        raise SubmissionError(
            f"{name}[{row}] is {quoted(values[row])}, which is no number. Give probabilities or "
            "logits, not text or decisions."
        )


def _as_vector(values: Any, name: str, fault: type[RarescoreError]) -> NDArray[Any]:
    if hasattr(values, "filled") and np.ma.is_masked(values):
        raise fault(f"{name} has masked values. Remove those cases, or fill them in.")
    try:
        array = np.asarray(values)
    except ValueError:
        raise fault(f"{name} is ragged. Give one value per case.") from None
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 or not len(array):
        paired = array.shape[1:] == (2,) and fault is SubmissionError
        advice = " For [p0, p1] give p1 alone, such as predict_proba(X)[:, 1]." if paired else ""
        raise fault(f"{name} has shape {array.shape}. Give one value per case.{advice}")
    return array


def _as_classes(labels: ArrayLike, settings: DetectionSettings) -> Bools:
    values = _as_vector(labels, "labels", LabelsError)
    numeric = values.dtype.kind in "fiub"
    if numeric and settings.positive is None:
        positive: Bools = values == 1
        if (positive | (values == 0)).all():
            require_both_classes(positive, "labels")
            return positive
    column = ArrayColumn("", values) if numeric else Column("", _texts(values.tolist()))
    return read_classes(column, "labels", "labels[{}]".format, settings)


def _as_names(values: ArrayLike, name: str, count: int) -> list[str]:
    listed = values if isinstance(values, list) else _as_vector(values, name, LabelsError).tolist()
    if len(listed) != count:
        raise LabelsError(
            f"{name} has {counted(len(listed), 'value')} but there are "
            f"{counted(count, 'label')}. Give one per case."
        )
    return _texts(listed)


def _texts(values: Iterable[object]) -> list[str]:
    return [value.strip() if type(value) is str else as_text(value) for value in values]
