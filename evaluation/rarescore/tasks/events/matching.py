"""Matching predicted events to the true ones, and the signs of a mismatch that costs points."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from rarescore.arrays import Floats, Ints
from rarescore.display import counted, first_few
from rarescore.messages import Message
from rarescore.metrics.detections import Detections
from rarescore.metrics.events import (
    MatchedVideos,
    Spans,
    average_precision,
    extents,
    frame_counts,
    match,
    match_by_score,
    share,
)
from rarescore.metrics.lesions import lesion_ap
from rarescore.tasks.events.model import Events, apparent_cut, recut, with_pieces_joined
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
    """Both list the videos that count, in the order of the cases. Both are cut as matched."""
    rows: Ints
    """The row of the labels of each of those videos."""
    taken_at: Mapping[float, Ints]
    """Under each IoU threshold, the true span that each predicted span took, or -1."""

    @classmethod
    def of(
        cls, truth: Events, predicted: Events, rows: Ints, thresholds: Iterable[float], pooled: bool
    ) -> "MatchedEvents":
        """Match two sides that list the same videos."""
        matcher: Callable[[Spans, Spans, float], Ints] = match
        if pooled:
            truth = recut(truth, "per-label")
            predicted = with_pieces_joined(predicted) if predicted.score is None else predicted
            matcher = partial(match_by_score, scores=predicted.span_scores)
        taken_at = {iou: matcher(truth.spans, predicted.spans, iou) for iou in thresholds}
        return cls(truth, predicted, rows, taken_at)

    @property
    def taken(self) -> Ints:
        """The true span that each predicted span took at `HIT_IOU`, or -1."""
        return self.taken_at[HIT_IOU]

    @cached_property
    def counts(self) -> EventCounts:
        """The true events, the predicted ones, and the hits at `HIT_IOU`."""
        cell = self.predicted.spans.cell
        return EventCounts(
            *map(self._per_cell, (self.truth.spans.cell, cell, cell[self.taken >= 0]))
        )

    def _per_cell(self, cell_of_span: Ints) -> Ints:
        return np.bincount(cell_of_span, minlength=self.truth.cells).reshape(len(self.rows), -1)

    @cached_property
    def videos(self) -> MatchedVideos:
        """The AP of each video and label, by RARE-VISION's rule."""
        sides, cells = (self.truth.spans, self.predicted.spans), self.truth.cells
        ap = {
            iou: average_precision(*sides, taken >= 0, cells).reshape(len(self.rows), -1)
            for iou, taken in self.taken_at.items()
        }
        return MatchedVideos(self.rows, ap)

    def detections(self, rows: Ints, iou: float) -> dict[str, Detections]:
        """For the pooled rule, the predictions of each label with a true event in some videos."""
        videos, names = np.searchsorted(self.rows, rows), self.truth.label_names
        true = self._per_cell(self.truth.spans.cell)[videos]
        video, label = np.divmod(self.predicted.spans.cell, len(names))
        is_inside, scores = np.isin(video, videos), self.predicted.span_scores

        def of_label(number: int) -> Detections:
            own = np.flatnonzero(is_inside & (label == number))
            column = np.searchsorted(videos, video[own])
            outcomes = scores[own], self.taken_at[iou][own] >= 0, column
            return Detections(rows, *outcomes, true[:, number], class_name=names[number])

        return {names[n]: of_label(n) for n in np.flatnonzero(true.any(axis=0)).tolist()}


def match_events(labels: EventTruth, predicted: Events, settings: EventSettings) -> MatchedEvents:
    """Match at every IoU threshold."""
    truth, thresholds = labels.scored_events, {*settings.iou_thresholds, HIT_IOU}
    predicted = predicted.of_videos(truth.videos)
    return MatchedEvents.of(truth, predicted, labels.whole.rows, thresholds, settings.is_pooled)


def mean_ap_of(truth: Events, predicted: Events, threshold: float, *, pooled: bool) -> float:
    """The mAP alone, for a search that tries many predictions. Both sides list the same videos."""
    rows = np.arange(len(truth.videos))
    matched = MatchedEvents.of(truth, predicted, rows, [threshold], pooled)
    if not pooled:
        return float(matched.videos.ap[threshold].mean())
    by_label = matched.detections(rows, threshold).values()
    return float(np.mean([lesion_ap(own)(np.ones((1, len(rows)))) for own in by_label]))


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
    true, guessed = truth.runs, predicted.runs
    first, last = extents(true, true.cell // width, videos)
    begins, ends = extents(guessed, guessed.cell // width, videos)
    used = np.isin(true.cell, guessed.cell)
    from_, to = extents(true, np.where(used, true.cell // width, videos), videos + 1)
    expected = (to - from_ + 1)[:-1]
    length = last - first + 1
    beyond = (ends > last + length / 2) | (begins < first - length / 2)
    short = (expected > 0.9 * length) & (ends - begins + 1 < expected / 2)
    if short.any():
        video = guessed.cell // width
        scale = np.where(short, share(expected, ends - begins + 1), 1)[video]
        origin = np.where(short, from_[:-1], begins)[video]
        start, stop = (
            origin + ((edge - begins[video]) * scale).astype(np.int64)
            for edge in (guessed.start, guessed.end + 1)
        )

        def right(spans: Spans) -> Floats:
            counts = np.reshape(frame_counts(true, spans, truth.cells), (3, videos, width)).sum(
                axis=2
            )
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
