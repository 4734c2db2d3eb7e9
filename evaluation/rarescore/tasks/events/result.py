"""The result of scoring an event submission, as a document and as text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np

from rarescore.arrays import Bools, Floats
from rarescore.display import aligned, counted, figure, printable, span
from rarescore.files.output import Document
from rarescore.metrics.events import frame_counts, matched_ap, share
from rarescore.scoring.result import Result, rounded
from rarescore.tasks.events.matching import EventCounts, MatchedEvents
from rarescore.tasks.events.settings import EventSettings, map_name

_ALL = slice(None)


@dataclass(frozen=True)
class EventRow:
    """One video or one label. Tuples follow the settings' IoU thresholds.

    Under the pooled rule, a video has no `mean_ap`, and neither has a label with no true event.
    """

    name: str
    mean_ap: tuple[float, ...]
    present_only: tuple[float, ...] | None
    true_events: int
    predicted_events: int
    hits: int
    """At IoU 0.5."""


@dataclass(frozen=True, repr=False, kw_only=True)
class EventResult(Result):
    """The leaderboard's figures. Tuples follow the settings' IoU thresholds.

    Attributes
    ----------
    score : float
        The number that the leaderboard ranks on.
    estimates : dict of str to Estimate
        Each mAP under its key, the Score first.
    per_video, per_label : tuple
        Each row has `name`, `mean_ap`, `true_events`, `predicted_events` and `hits`.
    warnings, notes : tuple of str
        What could mislead, and what was chosen or passed over in reading.

    Examples
    --------
    >>> import rarescore
    >>> events = {"videos": [{"video_id": 1, "events": [{"start": 0, "end": 9, "label": "polyp"}]}]}
    >>> result = rarescore.score_events(events, events)
    >>> result.score, result.per_video[0].true_events
    (1.0, 1)
    """

    empty_baseline: float
    present_only: tuple[float, ...]
    per_label_cut: tuple[float, ...]
    """These two are empty under the pooled rule, whose mAP has neither fault that they show."""
    event_precision: float
    event_recall: float
    event_f1: float
    frame_f1: float
    per_video: tuple[EventRow, ...]
    per_label: tuple[EventRow, ...]
    settings: EventSettings

    @property
    def map_names(self) -> list[str]:
        """The keys of the mAPs, such as mAP_50."""
        return [map_name(threshold) for threshold in self.settings.iou_thresholds]

    @property
    def mean_ap(self) -> tuple[float, ...]:
        """The mAPs on all videos, whichever cohort gives the Score."""
        return tuple(self.overall[name].value for name in self.map_names)

    @property
    def intervals(self) -> list[tuple[float, float]]:
        """The 95% intervals of `mean_ap`. A single video gives none."""
        return list(filter(None, (self.overall[name].interval for name in self.map_names)))

    def metric_keys(self) -> Document:
        """RARE-VISION publishes its mAPs without their intervals."""
        return self._named(self.mean_ap)

    def public_details(self) -> Document:
        """The diagnostics, and the tables if the settings publish them."""
        singles = "event_precision", "event_recall", "event_f1", "frame_f1"
        variants = () if self.settings.is_pooled else ("present_only", "per_label_cut")
        return {
            "empty_baseline": self.empty_baseline,
            **{key: self._named(getattr(self, key)) for key in variants},
            **{key: getattr(self, key) for key in singles},
            **(self._tables() if self.settings.publish_tables else {}),
        }

    def local_details(self) -> Document:
        """The intervals and both tables."""
        interval = self._named(list(map(list, self.intervals))) if self.intervals else None
        return dict(rounded({"interval": interval, **self._tables()}, self.settings.decimals))

    def _named(self, values: Sequence[object]) -> Document:
        return dict(zip_longest(self.map_names, values))

    def _tables(self) -> Document:
        def entry(row: EventRow) -> Document:
            return {
                **self._named(row.mean_ap),
                "present_only": row.present_only and self._named(row.present_only),
                "true_events": row.true_events,
                "predicted_events": row.predicted_events,
                "hits": row.hits,
            }

        # A video's id may hold a dot, so it cannot be a key. A label cannot hold one.
        return {
            "per_video": [{"video_id": row.name, **entry(row)} for row in self.per_video],
            "per_label": {row.name: entry(row) for row in self.per_label},
        }

    def paragraphs(self) -> list[str]:
        """The tables per video and per label, the Score, and the diagnostics."""
        names = self.map_names
        rule = "pooled" if self.settings.is_pooled else "official"
        summary = [["", *names], [rule, *map(figure, self.mean_ap)]]
        if self.intervals:
            summary.append(["95% interval over videos", *map(span, self.intervals)])
        if not self.settings.is_pooled:
            summary += [
                ["only labels that a video has", *map(figure, self.present_only)],
                ["both sides cut per label", *map(figure, self.per_label_cut)],
                ["an empty submission", *[figure(self.empty_baseline)] * len(names)],
            ]
        tables = [_table("video", self.per_video, names), _table("label", self.per_label, names)]
        score, cohort = self.settings.plan.score, self.settings.score_cohort
        what = score.title if score.is_sum else self.settings.ranked_name
        videos = f"the videos of {cohort}" if cohort else counted(len(self.per_video), "video")
        headline = (
            f"Score {figure(self.score)}: the leaderboard ranks on this ({what} over "
            f"{printable(videos)}). An empty submission would score {figure(self.ranked.chance)}."
        )
        overlap = (
            f"Events at IoU 0.5: precision {figure(self.event_precision)}, recall "
            f"{figure(self.event_recall)}, F1 {figure(self.event_f1)}. "
            f"Frames: F1 {figure(self.frame_f1)}."
        )
        if cohort:
            headline += "\nEvery other figure counts all videos, unless its row names a part."
        return [*tables, headline, aligned(summary), self.cohorts_text(), overlap]


def _table(title: str, rows: Sequence[EventRow], map_names: Sequence[str]) -> str:
    names = map_names if any(row.mean_ap for row in rows) else []

    def cells(row: EventRow) -> list[str]:
        counts = row.true_events, row.predicted_events, row.hits
        means = row.mean_ap or [None] * len(names)
        return [row.name, *map(figure, means), *(f"{count:,}" for count in counts)]

    return aligned([[title, *names, "true", "predicted", "hits"], *map(cells, rows)])


def event_result(result: Result, events: MatchedEvents) -> EventResult:
    """The figures with the diagnostics, which pool the videos and average over the labels.

    A label that occurs on neither side is left out of those.
    """
    truth, predicted, counts = events.truth, events.predicted, events.counts
    overall = result.overall
    if len(truth.videos) == 1:  # every sample is that video, which gives no interval
        overall = {name: replace(each, lower=None, upper=None) for name, each in overall.items()}
    occurs = (counts.true + counts.predicted).any(axis=0)
    true, guessed, hits = (
        each.sum(axis=0)[occurs] for each in (counts.true, counts.predicted, counts.hits)
    )
    true_runs, guessed_runs = truth.runs, predicted.runs
    true_frames, guessed_frames, shared_frames = (
        each.reshape(counts.true.shape).sum(axis=0)[occurs]
        for each in frame_counts(true_runs, guessed_runs, truth.cells)
    )
    settings = result.settings
    assert isinstance(settings, EventSettings)
    thresholds, videos, labels = settings.iou_thresholds, truth.videos, truth.label_names
    per_video = [_row(name, counts, video=n) for n, name in enumerate(videos)]
    per_label = [_row(name, counts, label=n) for n, name in enumerate(labels)]
    present_only: tuple[float, ...] = ()
    recut: list[float] = []
    if settings.is_pooled:
        for n, row in enumerate(per_label):
            if own := result.targets.get(row.name):
                per_label[n] = replace(
                    row, mean_ap=tuple(own[map_name(t)].value for t in thresholds)
                )
    else:
        ap, present = np.array([events.videos.ap[iou] for iou in thresholds]), counts.true > 0
        per_video = [_with_ap(row, ap[:, n], present[n]) for n, row in enumerate(per_video)]
        per_label = [_with_ap(row, ap[:, :, n], present[:, n]) for n, row in enumerate(per_label)]
        present_only = tuple(ap[:, present].mean(axis=1).tolist())
        recut = [
            float(matched_ap(true_runs, guessed_runs, t, truth.cells).mean()) for t in thresholds
        ]
    return result.with_details(
        EventResult,
        overall=overall,
        empty_baseline=0.0 if settings.is_pooled else float(np.mean(counts.true == 0)),
        present_only=present_only,
        per_label_cut=tuple(recut),
        event_precision=float(share(hits, guessed).mean()),
        event_recall=float(share(hits, true).mean()),
        event_f1=float(share(2 * hits, true + guessed).mean()),
        frame_f1=float(share(2 * shared_frames, true_frames + guessed_frames).mean()),
        per_video=tuple(per_video),
        per_label=tuple(per_label),
    )


def _row(
    name: str, counts: EventCounts, video: int | slice = _ALL, label: int | slice = _ALL
) -> EventRow:
    """The counts of one video or of one label."""
    return EventRow(
        name=name,
        mean_ap=(),
        present_only=None,
        true_events=int(counts.true[video, label].sum()),
        predicted_events=int(counts.predicted[video, label].sum()),
        hits=int(counts.hits[video, label].sum()),
    )


def _with_ap(row: EventRow, ap: Floats, present: Bools) -> EventRow:
    """The row with the means of its cells' AP, which has a row for each threshold."""
    return replace(
        row,
        mean_ap=tuple(ap.mean(axis=1).tolist()),
        present_only=tuple(ap[:, present].mean(axis=1).tolist()) if present.any() else None,
    )
