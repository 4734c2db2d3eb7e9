"""The event function of the Python interface."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, cast

from rarescore.challenge.challenge import Challenge
from rarescore.challenge.opening import choose_task, open_as_task
from rarescore.files.sources import open_files
from rarescore.messages import LabelsError, Messages, SubmissionError, blame
from rarescore.tasks.events.model import Events
from rarescore.tasks.events.reading import EventFile, on_videos, read_document, unique_videos
from rarescore.tasks.events.result import EventResult
from rarescore.tasks.events.task import TASK, EventChallenge
from rarescore.tasks.events.truth import EventTruth

EventSource = str | os.PathLike[str] | Mapping[str, Any]


def score_events(
    truth: EventSource,
    predicted: EventSource,
    *,
    labels: Sequence[str] | None = None,
    iou_thresholds: Sequence[float] | None = None,
    event_rule: str | None = None,
    seed: int | None = None,
    iterations: int | None = None,
    plugin: str | os.PathLike[str] | None = None,
) -> EventResult:
    """Score events in videos.

    Parameters
    ----------
    truth, predicted : dict or path
        Parsed JSON, or anything that ``rarescore score`` reads. A ground-truth folder brings its
        settings, which the other arguments override.
    labels : list of str, optional
        The names that an event may carry, if they are not RARE-VISION's.
    iou_thresholds : list of float, default [0.5, 0.95]
        There is one mAP for each, and the first is the Score.
    event_rule : {"rare-vision", "pooled"}, optional
        By default RARE-VISION's labels take its rule. Others are pooled over the videos, and
        ranked by each event's `score`.
    seed, iterations : int, default 0 and 1000
        Of the bootstrap samples of the videos. They affect only the interval.
    plugin : path, optional
        A Python file with a challenge's own readers. Its code is run.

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
        "event_rule": event_rule,
        "seed": seed,
        "iterations": iterations,
        "plugin": plugin,
    }
    messages = Messages()
    challenge = as_challenge(truth, changes, messages)
    matched = challenge.match(as_predicted(predicted, "predicted", challenge, messages))
    return cast(EventResult, challenge.score(matched, messages))


def as_challenge(
    truth: EventSource, changes: Mapping[str, Any], messages: Messages
) -> EventChallenge:
    """Checked labels, and their settings with the changes made."""
    with blame(LabelsError):
        if isinstance(truth, str | os.PathLike):
            return open_as_task("events", open_files(truth), changes, messages)
        chosen = choose_task({"task": "events"}, "settings", None, changes, flags=False)[1]
        labels = EventTruth.of(_parsed(truth, "truth", chosen.labels), chosen, messages)
        return Challenge.of(TASK, chosen, labels)


def as_predicted(
    predicted: EventSource, name: str, challenge: EventChallenge, messages: Messages
) -> Events:
    """Checked predictions on the videos of the labels."""
    if isinstance(predicted, str | os.PathLike):
        return challenge.read(predicted, messages)
    settings = challenge.settings
    with blame(SubmissionError):
        guessed, truth = (
            _parsed(predicted, name, settings.labels, settings.is_pooled),
            challenge.truth,
        )
        return on_videos(guessed, truth.events.videos, truth.anonymous, messages)


def _parsed(
    document: Mapping[str, Any], name: str, label_names: Sequence[str], scored: bool = False
) -> EventFile:
    events = read_document(document, name, label_names, Messages(), scored=scored)
    return unique_videos(EventFile(name, events), Messages())
