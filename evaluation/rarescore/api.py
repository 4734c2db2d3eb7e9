"""`rarescore.score` and `rarescore.compare`: arrays, DataFrames, parsed JSON or paths in."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from rarescore.challenge.challenge import AnyChallenge, Challenge, read_challenge
from rarescore.challenge.opening import choose_task, open_challenge, read_labelled
from rarescore.display import quoted
from rarescore.files.columns import Column
from rarescore.files.sources import as_files
from rarescore.inputs.cases import Study
from rarescore.inputs.ids import repeated
from rarescore.inputs.schema import as_column_names
from rarescore.messages import LabelsError, Messages, SubmissionError, UsageError, blame
from rarescore.metrics.curves import PpvRule
from rarescore.scoring.plan import EstimateKind
from rarescore.tasks.detection.arrays import (
    advice_in_python,
    as_class_names,
    as_group_columns,
    as_submission,
    as_truth,
    in_order_of,
)
from rarescore.tasks.detection.result import DetectionResult
from rarescore.tasks.events.api import as_challenge, as_predicted

if TYPE_CHECKING:
    from rarescore.ranking.result import Ranking

Definitions = Mapping[str, Mapping[str, Any]]
Classes = str | float | Collection[str | float]
SettingsLike = Mapping[str, Any] | str | os.PathLike[str]


def score(
    labels: ArrayLike,
    scores: ArrayLike | None = None,
    ids: ArrayLike | None = None,
    seed: int | None = None,
    iterations: int | None = None,
    *,
    ratio: float | None = None,
    recall: float | None = None,
    ppv_rule: PpvRule | None = None,
    resample: str | None = None,
    groups: ArrayLike | None = None,
    positive: Classes | None = None,
    metrics: Definitions | None = None,
    estimate: EstimateKind | None = None,
    preset: str | None = None,
    settings: SettingsLike | None = None,
    threshold: float | None = None,
    prevalence: float | None = None,
    same_order: bool | None = None,
    by: Any = None,
    plugin: str | os.PathLike[str] | None = None,
) -> DetectionResult | Any:  # Any is a GroupedResult, which callers without `by` never get
    """Score one model, by the RARE25 protocol unless the arguments say otherwise.

    Parameters
    ----------
    labels : array-like or DataFrame
        0 and 1, -1 and 1, booleans or class names. A DataFrame is read as a label file is.
    scores : array-like or DataFrame, optional
        Finite numbers, higher for positive; with targets, a column for each. A DataFrame is read
        as a submission is. Leave it out if `labels` is a DataFrame that holds the scores too.
    ids : array-like, optional
        With ids, the draws are the container's. Without, they follow the order given.
    seed, iterations : int, default 0 and 1000
        The seed and the number of the bootstrap samples.
    ratio, recall, ppv_rule, resample : default 100, 0.9, "interpolated" and "image"
        The settings of these names.
    groups : array-like, optional
        Each case's patient.
    positive : str or list, optional
        The class to score against the others, or several classes that are all positive.
    metrics : dict, optional
        Each metric's name and definition, as under ``[metrics]`` in a settings file.
    estimate : {"auto", "draws", "full-set"}, default "auto"
        The median over samples at the ratio, or the value on all cases. "auto" takes the draws if
        one holds 20 positives, and else weights all cases to the ratio. With `metrics`, it is
        "full-set".
    preset : str, optional
        A published challenge whose settings to start from.
    settings : dict or path, optional
        Any keys of a settings file. They override the preset, and other arguments override them.
    threshold : float, optional
        A threshold that was fixed beforehand. The metrics are then the balanced accuracy,
        sensitivity, specificity, PPV, NPV and AUROC on the full set. `scores` may also be a
        reader's decisions.
    prevalence : float, optional
        The share of positives at which to give the PPV and NPV, in place of the set's own.
    same_order : bool, optional
        Join by position where only the labels or only a table of scores have ids.
    by : optional
        Also score each group of cases. Beside a DataFrame or file of labels, give a column's name
        or a list of names. Beside an array, give each case's group, or a dict or DataFrame of
        several such arrays. An id may come once in each group.
    plugin : path, optional
        A Python file with a challenge's own readers and metrics. Its code is run.

    Returns
    -------
    DetectionResult
        With `by`, it has `groups`. If the groups share cases, there are no pooled figures, and it
        is a `GroupedResult`. With a plug-in's metrics it has `score`, `estimates`, `to_dict` and
        `to_frame`, but no threshold.

    Raises
    ------
    RarescoreError
        A `ValueError` that says which input is at fault, where, and what to do.

    Examples
    --------
    >>> import rarescore
    >>> labels, scores = [0, 0, 0, 0, 1, 1], [0.1, 0.2, 0.3, 0.7, 0.6, 0.9]
    >>> rarescore.score(labels, scores).auroc.full
    0.875
    >>> metrics = {"Sensitivity": {"kind": "sensitivity", "specificity": 0.9}}
    >>> rarescore.score(labels, scores, metrics=metrics).score
    0.5
    """
    changes = _changes(locals())
    messages = Messages()
    with advice_in_python():
        if _is_file_like(labels):
            study = Study(by=as_column_names(by))
            challenge, submission = _open_tables(
                labels, scores, ids, groups, changes, study, messages
            )
        else:
            by_columns = [] if by is None else as_group_columns(by, labels, ids)
            study = Study(by=tuple(column.name for column in by_columns))
            challenge = _challenge(labels, ids, groups, changes, messages, by_columns)
            submission = _read_in_groups(challenge, labels, scores, by_columns, messages)
    result = challenge.score(challenge.match(submission), messages, study.by)
    if challenge.settings.task in ("events", "lesions"):
        raise UsageError("These labels are not for detection. Use score_events or score_lesions.")
    return result


def compare(
    labels: Any,
    submissions: Mapping[str, Any],
    ids: ArrayLike | None = None,
    seed: int | None = None,
    iterations: int | None = None,
    *,
    groups: ArrayLike | None = None,
    ratio: float | None = None,
    recall: float | None = None,
    ppv_rule: PpvRule | None = None,
    resample: str | None = None,
    positive: Classes | None = None,
    metrics: Definitions | None = None,
    estimate: EstimateKind | None = None,
    preset: str | None = None,
    settings: SettingsLike | None = None,
    threshold: float | None = None,
    prevalence: float | None = None,
    same_order: bool | None = None,
    reference: str | None = None,
    margin: float | None = None,
    plugin: str | os.PathLike[str] | None = None,
    images: str | os.PathLike[str] | None = None,
) -> "Ranking":
    """Rank named submissions, say who won, and test each pair.

    Parameters
    ----------
    labels : array-like, DataFrame, dict or path
        As for `score` or `score_events`. A ground-truth folder brings its settings.
    submissions : dict or DataFrame
        Each submission under its name, in any form that `score` or `score_events` takes, or as a
        path. One that cannot be scored is listed in `rejected`.
    groups : array-like, optional
        Each case's patient. Give them whenever images share patients.
    reference : str, optional
        The submission against which the others are tested for non-inferiority.
    margin : float, optional
        How much worse than the reference a submission may be, in the metric's own units.
    images : path, optional
        As for `score_lesions`.
    ids, seed, iterations, ratio, recall, ppv_rule, resample, positive, metrics, estimate, preset, \
settings, threshold, prevalence, same_order, plugin
        As for `score`.

    Returns
    -------
    Ranking

    Examples
    --------
    >>> import rarescore
    >>> labels = [0] * 40 + [1] * 20
    >>> good, poor = list(range(60)), [n % 7 for n in range(60)]
    >>> ranking = rarescore.compare(labels, {"poor": poor, "good": good})
    >>> ranking.names, ranking.pairs[0].distinguishable
    (['good', 'poor'], True)
    """
    changes = _changes(locals())
    from rarescore.ranking.leaderboard import rank_submissions
    from rarescore.ranking.non_inferiority import checked_margin

    if not hasattr(submissions, "items") or not (given := list(submissions.items())):
        raise UsageError('Give the submissions by name, such as {"a": scores_a, "b": scores_b}.')
    if twice := repeated([str(name) for name, _ in given]):
        raise UsageError(f"Two submissions are called {quoted(twice[0])}. Rename one.")
    checked = checked_margin(reference, margin, [str(name) for name, _ in given])
    messages = Messages()
    with advice_in_python():
        challenge = _challenge(labels, ids, groups, changes, messages)
    readers = {
        str(name): partial(_read, challenge, labels, str(name), value) for name, value in given
    }
    return rank_submissions(challenge, readers, messages, margin=checked)


def _changes(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that are settings."""
    data = "labels", "scores", "submissions", "ids", "groups", "by", "reference", "margin"
    changes = {key: value for key, value in arguments.items() if key not in data}
    if changes.get("images") is not None:
        changes["images"] = Path(changes["images"])
    if changes["positive"] is not None:
        changes["positive"] = as_class_names(changes["positive"])
    return changes


def _open_tables(
    labels: Any,
    scores: Any,
    ids: ArrayLike | None,
    groups: ArrayLike | None,
    changes: Mapping[str, Any],
    study: Study,
    messages: Messages,
) -> tuple[AnyChallenge, Any]:
    """A challenge and a submission, where the labels are a DataFrame or a path."""
    if scores is None and _is_table(labels) and ids is None and groups is None:
        task, settings = choose_task({"task": "detection"}, "settings", None, changes, flags=False)
        with blame(SubmissionError):
            return read_labelled(task, as_files(labels, "labels"), settings, study, messages)
    challenge = _challenge(labels, ids, groups, changes, messages)
    if _is_file_like(scores):
        return challenge.read_study(_file(scores, "scores"), study, messages)
    return challenge, _read(challenge, labels, "scores", scores, messages)


def _read_in_groups(
    challenge: AnyChallenge, labels: Any, scores: Any, by: Sequence[Column], messages: Messages
) -> Any:
    """The submission for an array of labels, with the columns of `by`."""
    if by and _is_file_like(scores):
        raise UsageError("With by as an array, give the scores as an array too.")
    submission = _read(challenge, labels, "scores", scores, messages)
    return replace(submission, columns=by) if by else submission


def _challenge(
    labels: Any,
    ids: ArrayLike | None,
    groups: ArrayLike | None,
    changes: Mapping[str, Any],
    messages: Messages,
    by: Sequence[Column] = (),
) -> AnyChallenge:
    if not isinstance(labels, str | os.PathLike | Mapping) and not _is_table(labels):
        task, settings = choose_task({"task": "detection"}, "settings", None, changes, flags=False)
        return Challenge.of(task, settings, as_truth(labels, ids, groups, settings, by))
    if ids is not None or groups is not None:
        raise UsageError("ids and groups go with an array of labels. Tables bring their own.")
    if isinstance(labels, str | os.PathLike):
        return open_challenge(labels, changes, messages)
    if isinstance(labels, Mapping) and "annotations" not in labels:  # which is COCO's
        return as_challenge(labels, changes, messages)
    with blame(LabelsError):
        files = replace(as_files(labels, "labels"), images=changes.get("images"))
        task, settings = choose_task({}, "settings", files, changes, flags=False)
        return read_challenge(task, files, settings, messages)


def _read(challenge: AnyChallenge, labels: Any, name: str, value: Any, messages: Messages) -> Any:
    if _is_file_like(value):
        return challenge.read(_file(value, name), messages)
    if challenge.settings.task == "events":
        return as_predicted(value, name, challenge, messages)
    if challenge.settings.task in ("lesions", "custom"):
        with blame(SubmissionError):
            return challenge.read(as_files(value, name), messages)
    if isinstance(labels, str | os.PathLike):
        raise SubmissionError(f"{name}: with labels from a file, give a file or DataFrame too.")
    value = in_order_of(labels, challenge.truth.cases.ids, value, name)
    return as_submission(value, challenge.truth, challenge.settings, name)


def _is_table(value: Any) -> bool:
    """Whether this is a DataFrame. One of a single column counts as an array."""
    return hasattr(value, "to_parquet") and len(value.columns) > 1


def _is_file_like(value: Any) -> bool:
    """Whether this is a path, or a DataFrame that is read as a file is."""
    return isinstance(value, str | os.PathLike) or _is_table(value)


def _file(submission: Any, name: str) -> Any:
    """A path as it is, and a DataFrame as a file in memory."""
    with blame(SubmissionError):
        return as_files(submission, name) if _is_table(submission) else submission
