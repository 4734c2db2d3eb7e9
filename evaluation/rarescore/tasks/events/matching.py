"""Matching predicted events to the true ones, and the signs of a mismatch that costs points."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rarescore.arrays import Floats, Ints
from rarescore.display import counted, first_few
from rarescore.messages import Message
from rarescore.metrics.events import (
    MatchedVideos,
    Spans,
    average_precision,
    extents,
    frame_counts,
    match,
    matched_ap,
    merged,
    share,
)
from rarescore.tasks.events.model import Events, apparent_cut
from rarescore.tasks.events.settings import EventSettings
from rarescore.tasks.events.truth import EventTruth

HIT_IOU = 0.5
"""Where events are counted as found, missed or false."""


@dataclass(frozen=True)
class EventCounts:
    """Each has shape (videos, labels). An event counts once for each of its labels."""

    true: Ints
    predicted: Ints
    hits: Ints


@dataclass(frozen=True)
class MatchedEvents:
    """One submission's events beside the true ones."""

    truth: Events
    predicted: Events
    """Both list the videos that count, in the order of the cases."""
    videos: MatchedVideos
    counts: EventCounts


def match_events(labels: EventTruth, predicted: Events, settings: EventSettings) -> MatchedEvents:
    """Match at every IoU threshold."""
    truth = labels.scored_events
    predicted = predicted.of_videos(truth.videos)
    true, guessed, cells = truth.spans, predicted.spans, truth.cells
    shape = len(truth.videos), len(truth.label_names)
    is_hit = {iou: match(true, guessed, iou) >= 0 for iou in {*settings.iou_thresholds, HIT_IOU}}
    ap = {
        iou: average_precision(true, guessed, is_hit[iou], cells).reshape(shape)
        for iou in settings.iou_thresholds
    }

    def per_cell(cell_of_event: Ints) -> Ints:
        return np.bincount(cell_of_event, minlength=cells).reshape(shape)

    counts = EventCounts(
        true=per_cell(true.cell),
        predicted=per_cell(guessed.cell),
        hits=per_cell(guessed.cell[is_hit[HIT_IOU]]),
    )
    return MatchedEvents(truth, predicted, MatchedVideos(labels.whole.rows, ap), counts)


def ap_table(truth: Events, predicted: Events, threshold: float) -> Floats:
    """AP with one row per video and one column per label. Both sides list the same videos."""
    ap = matched_ap(truth.spans, predicted.spans, threshold, truth.cells)
    return ap.reshape(len(truth.videos), len(truth.label_names))


def about_cut(truth: Events, predicted: Events) -> list[str]:
    """A warning when the two sides seem to be cut differently."""
    theirs, ours = apparent_cut(truth), apparent_cut(predicted)
    if theirs is None or ours is None or theirs == ours:
        return []
    return [
        f"The submission seems to use the {ours} cut and the labels the {theirs} cut, which "
        f"lowers the score. Re-cut it with `rarescore convert --cut {theirs}`."
    ]


def off_axis(truth: Events, predicted: Events) -> list[str]:
    """The videos whose predicted range of frames is far from the true one.

    A range is off when it overshoots by half the true length. It is also off when it is under half
    as long as the true range of the labels that it predicts, if those span most of the video, and
    the prediction fits better once it is stretched over them. One that merely ends early does not.
    """
    width, videos = len(truth.label_names), len(truth.videos)
    true, guessed = merged(truth.spans), merged(predicted.spans)
    first, last = extents(true, true.cell // width, videos)
    begins, ends = extents(guessed, guessed.cell // width, videos)
    used = np.isin(true.cell, guessed.cell)
    from_, to = extents(true, np.where(used, true.cell // width, videos), videos + 1)
    expected = (to - from_ + 1)[:-1]
    length = last - first + 1
    beyond = (ends > last + length / 2) | (begins < first - length / 2)
    short = (expected > 0.9 * length) & (ends - begins + 1 < expected / 2)
    video = guessed.cell // width
    scale = np.where(short, share(expected, ends - begins + 1), 1)[video]
    origin = np.where(short, from_[:-1], begins)[video]
    start, stop = (
        origin + ((edge - begins[video]) * scale).astype(np.int64)
        for edge in (guessed.start, guessed.end + 1)
    )

    def right(spans: Spans) -> Floats:
        counts = np.reshape(frame_counts(true, spans, truth.cells), (3, videos, width)).sum(axis=2)
        return share(counts[2], counts[1])

    short &= right(Spans(guessed.cell, start, stop - 1)) > right(guessed)
    off = (last >= 0) & (ends >= 0) & (beyond | short)
    return [truth.videos[video] for video in np.flatnonzero(off)]


def about_axis(truth: Events, predicted: Events) -> Iterator[Message]:
    """A warning that counts the videos which are off the axis. Only its local text names them."""
    if off := off_axis(truth, predicted):
        videos = f"In {counted(len(off), 'video')}"
        fault = (
            "the predicted range of frames is far from the true one. Check that frames are "
            "numbered on the same axis as the labels."
        )
        yield Message("warning", f"{videos} ({first_few(off, 10)}) {fault}", f"{videos} {fault}")
