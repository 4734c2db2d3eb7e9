"""The event function of the Python interface."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from rarescore.challenge.opening import choose_task, open_as_task
from rarescore.errors import LabelsError, SubmissionError, blame
from rarescore.files.sources import open_files
from rarescore.remarks import Remarks
from rarescore.tasks.events.inputs.documents import read_document
from rarescore.tasks.events.inputs.reading import Side, on_videos, unique_videos
from rarescore.tasks.events.model import Events
from rarescore.tasks.events.result import EventResult
from rarescore.tasks.events.task import EventTask, require_labels

EventSource = str | os.PathLike[str] | Mapping[str, Any]


def score_events(
    truth: EventSource,
    predicted: EventSource,
    *,
    labels: Sequence[str] | None = None,
    iou_thresholds: Sequence[float] | None = None,
    seed: int | None = None,
    iterations: int | None = None,
) -> EventResult:
    """Score events by the RARE-VISION protocol.

    Parameters
    ----------
    truth, predicted : dict or path
        Parsed JSON, or anything that ``rarescore score`` reads. A ground-truth folder brings its
        settings, which the other arguments override.
    labels : list of str, optional
        The names that an event may carry, if they are not RARE-VISION's.
    iou_thresholds : list of float, default [0.5, 0.95]
        There is one mAP for each, and the first is the Score.
    seed, iterations : int, default 0 and 1000
        Of the bootstrap samples of the videos. They affect only the interval.

    Returns
    -------
    EventResult

    Examples
    --------
    >>> import rarescore
    >>> def video(start, end):
    ...     event = {"start": start, "end": end, "label": ["polyp"]}
    ...     return {"videos": [{"video_id": "1", "events": [event]}]}
    >>> rarescore.score_events(video(0, 9), video(2, 9), labels=["polyp"]).mean_ap
    (1.0, 0.0)
    """
    changes = {
        "labels": None if labels is None else list(labels),
        "iou_thresholds": None if iou_thresholds is None else list(iou_thresholds),
        "seed": seed,
        "iterations": iterations,
    }
    challenge, remarks = as_challenge(truth, changes, Remarks()), Remarks()
    return challenge.score(as_predicted(predicted, "predicted", challenge, remarks), remarks)


def as_challenge(truth: EventSource, changes: Mapping[str, Any], remarks: Remarks) -> EventTask:
    """Checked labels, and their settings with the changes made."""
    with blame(LabelsError):
        if isinstance(truth, str | os.PathLike):
            challenge = open_as_task("events", open_files(truth), changes, remarks)
            assert isinstance(challenge, EventTask)
            return challenge
        chosen = choose_task({"task": "events"}, "settings", None, changes, flags=False)[1]
        return EventTask(chosen, require_labels(_parsed(truth, "truth", chosen.labels), remarks))


def as_predicted(
    predicted: EventSource, name: str, challenge: EventTask, remarks: Remarks
) -> Events:
    """Checked predictions on the videos of the labels."""
    if isinstance(predicted, str | os.PathLike):
        return challenge.read(predicted, remarks)
    with blame(SubmissionError):
        guessed, truth = _parsed(predicted, name, challenge.settings.labels), challenge.truth
        return on_videos(guessed, truth.events.videos, truth.anonymous, remarks)


def _parsed(document: Mapping[str, Any], name: str, label_names: Sequence[str]) -> Side:
    return unique_videos(
        Side(name, read_document(document, name, label_names, Remarks())), Remarks()
    )
