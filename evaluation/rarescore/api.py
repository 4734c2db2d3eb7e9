"""`rarescore.compare`."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from rarescore.cases.ids import repeated
from rarescore.cases.model import Submission
from rarescore.display import quoted
from rarescore.errors import SubmissionError, UsageError
from rarescore.ranking.leaderboard import rank_submissions
from rarescore.ranking.result import Ranking
from rarescore.remarks import Remarks
from rarescore.tasks.challenge import AnyChallenge, Challenge
from rarescore.tasks.detection import task as detection_task
from rarescore.tasks.detection.api import as_scores, as_truth
from rarescore.tasks.detection.metrics.bootstrap import require_patients
from rarescore.tasks.detection.metrics.curves import PpvRule
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.events import task as event_task
from rarescore.tasks.events.api import as_predicted, as_true_side
from rarescore.tasks.events.settings import EventSettings
from rarescore.tasks.opening import open_challenge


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
    positive: str | None = None,
) -> Ranking:
    """Rank named submissions, and test each pair.

    `labels` and each submission are array-likes as for `score`, parsed JSON as for `score_events`,
    or paths. `groups` are patient ids; give them whenever images share patients. Arguments left at
    `None` take the ground truth's settings, or else the official ones. A submission that cannot be
    scored is listed in `rejected`.
    """
    changes: dict[str, Any] = {
        "seed": seed,
        "iterations": iterations,
        "ratio": ratio,
        "recall": recall,
    }
    changes |= {"ppv_rule": ppv_rule, "resample": resample, "positive": positive}
    if not hasattr(submissions, "items") or not (given := list(submissions.items())):
        raise UsageError('Give the submissions by name, such as {"a": scores_a, "b": scores_b}.')
    if twice := repeated([str(name) for name, _ in given]):
        raise UsageError(f"Two submissions are called {quoted(twice[0])}. Rename one.")
    challenge = _challenge(labels, ids, groups, changes)

    def read(name: str, value: Any, remarks: Remarks) -> Any:
        if isinstance(value, str | os.PathLike):
            return challenge.read(value, remarks)
        if isinstance(challenge.settings, EventSettings):
            return as_predicted(value, name, challenge.truth, challenge.settings, remarks)
        if isinstance(labels, str | os.PathLike):
            raise SubmissionError(f"{name}: with labels from a file, give a file of scores too.")
        return Submission(
            {challenge.settings.outputs[0]: as_scores(value, challenge.truth.cases.count, name)}
        )

    readers = {str(name): partial(read, str(name), value) for name, value in given}
    return rank_submissions(challenge, readers, Remarks())


def _challenge(
    labels: Any, ids: ArrayLike | None, groups: ArrayLike | None, changes: Mapping[str, Any]
) -> AnyChallenge:
    if not isinstance(labels, str | os.PathLike | Mapping):
        settings = DetectionSettings().override(changes)
        truth = as_truth(labels, ids, groups, settings)
        if settings.resample == "patient":
            require_patients(truth)
        return Challenge(detection_task.TASK, settings, truth)
    if ids is not None or groups is not None:
        raise UsageError("ids and groups go with an array of labels. Files bring their own.")
    if isinstance(labels, Mapping):
        side, event_settings = as_true_side(labels, changes, Remarks())
        return Challenge(event_task.TASK, event_settings, side)
    return open_challenge(labels, changes, Remarks())
