"""The result of scoring an event submission, as a document and as text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rarescore.arrays import Floats
from rarescore.display import aligned, counted, figure, printable, span
from rarescore.scoring.documents import Keys
from rarescore.scoring.estimates import Figures
from rarescore.scoring.results import Document, Estimate, Result, closing_lines, rounded
from rarescore.scoring.text import cohorts_table
from rarescore.tasks.events.settings import EventSettings, map_name


@dataclass(frozen=True)
class Row:
    """One video or one label. Tuples follow the settings' IoU thresholds."""

    name: str
    mean_ap: tuple[float, ...]
    present_only: tuple[float, ...] | None
    true_events: int
    predicted_events: int
    hits: int
    """At IoU 0.5."""


@dataclass(frozen=True, repr=False)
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

    Examples
    --------
    >>> import rarescore
    >>> events = {"videos": [{"video_id": 1, "events": [{"start": 0, "end": 9, "label": "polyp"}]}]}
    >>> result = rarescore.score_events(events, events)
    >>> result.score, result.per_video[0].true_events
    (1.0, 1)
    """

    mean_ap: tuple[float, ...]
    empty_baseline: float
    present_only: tuple[float, ...]
    per_label_cut: tuple[float, ...]
    event_precision: float
    event_recall: float
    event_f1: float
    frame_f1: float
    per_video: tuple[Row, ...]
    per_label: tuple[Row, ...]
    settings: EventSettings
    signature: str
    warnings: tuple[str, ...]
    estimates: Mapping[str, Estimate]
    draws: Mapping[str, Floats] = field(compare=False)
    overall: Figures = field(default_factory=Figures)
    """The mAPs on all videos, whichever cohort gives the Score."""
    cohorts: Mapping[str, Figures] = field(default_factory=dict)

    @property
    def map_names(self) -> list[str]:
        """The keys of the mAPs, such as mAP_50."""
        return [map_name(threshold) for threshold in self.settings.iou_thresholds]

    @property
    def intervals(self) -> tuple[tuple[float, float], ...] | None:
        """95% intervals of `mean_ap` over all videos; `None` with a single video."""
        if len(self.per_video) == 1:
            return None
        return tuple(filter(None, (self.overall.estimates[n].interval for n in self.map_names)))

    def to_metrics(self) -> Document:
        """The public metrics.json."""
        return self._document(self._tables() if self.settings.publish_tables else {})

    def to_dict(self) -> Document:
        """The document of `score --json`: metrics.json, the intervals and both tables."""
        interval = self.intervals and self._named([list(pair) for pair in self.intervals])
        return self._document({"interval": interval, **self._tables()})

    def _named(self, values: Sequence[object]) -> Document:
        return dict(zip(self.map_names, values, strict=True))

    def _document(self, extra: Document) -> Document:
        singles = "event_precision", "event_recall", "event_f1", "frame_f1", "signature"
        figures = {
            "Score": self.score,
            **self._named(self.mean_ap),
            **Keys(self.map_names).cohorts_document(self.cohorts),
            "empty_baseline": self.empty_baseline,
            **{key: self._named(getattr(self, key)) for key in ("present_only", "per_label_cut")},
            **{key: getattr(self, key) for key in singles},
            "warnings": list(self.warnings),
        }
        return dict(rounded({**figures, **extra}, self.settings.decimals))

    def _tables(self) -> Document:
        def entry(row: Row) -> Document:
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

    def __repr__(self) -> str:
        return f"EventResult(score={self.score:.4f}, warnings={len(self.warnings)})"

    def __str__(self) -> str:
        names = self.map_names
        summary = [["", *names], ["official", *map(figure, self.mean_ap)]]
        if self.intervals:
            summary.append(["95% interval over videos", *map(span, self.intervals)])
        summary += [
            ["only labels that a video has", *map(figure, self.present_only)],
            ["both sides cut per label", *map(figure, self.per_label_cut)],
            ["an empty submission", *[figure(self.empty_baseline)] * len(names)],
        ]
        tables = [
            aligned([[title, *names, "true", "predicted", "hits"], *map(_cells, rows)])
            for title, rows in (("video", self.per_video), ("label", self.per_label))
        ]
        score, cohort = self.settings.weighted_score, self.settings.score_cohort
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
        closing = closing_lines(self.warnings, self.signature)
        cohorts = cohorts_table(self.cohorts, self.overall)
        if cohort:
            headline += "\nEvery other figure counts all videos, unless its row names a part."
        paragraphs = [*tables, headline, aligned(summary), cohorts, overlap, closing]
        return "\n\n".join(filter(None, paragraphs))


def _cells(row: Row) -> list[str]:
    counts = row.true_events, row.predicted_events, row.hits
    return [row.name, *map(figure, row.mean_ap), *(f"{count:,}" for count in counts)]
