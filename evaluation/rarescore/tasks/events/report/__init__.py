"""The event task's part of the report."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from rarescore.display import counted, first_few, quoted
from rarescore.messages import UsageError
from rarescore.report.assemble import cautions_of
from rarescore.report.base import Reporter
from rarescore.report.drawing import convert, render
from rarescore.report.opening import opening
from rarescore.report.page import page_bytes
from rarescore.report.parts import Item, Section
from rarescore.scoring.bootstrap import UNSEEN_METHOD
from rarescore.tasks.events.model import Events
from rarescore.tasks.events.report.timeline import (
    CAPTION,
    Timelines,
    chart,
    timeline_section,
    viewer,
)
from rarescore.tasks.events.report.videos import breakdowns, counts_of
from rarescore.tasks.events.result import EventResult
from rarescore.tasks.events.settings import EventSettings
from rarescore.tasks.events.truth import EventTruth

_MOST_IN_A_PICTURE = 10


class EventReporter(Reporter[EventSettings, EventTruth, Events, EventResult]):
    """Results per label and per video, and timelines."""

    chance_name = "an empty submission"

    def opening(self) -> list[Item]:
        """How many events were found, missed and false."""
        counts = [counts_of(row) for row in self.results[0].per_video]
        true, missed, false = map(sum, zip(*counts, strict=True))
        return [
            f"At an IoU of 0.5 it finds {true - missed:,} of {counted(true, 'true event')} in "
            f"{counted(len(counts), 'video')} and misses {missed:,}, with "
            f"{counted(false, 'false event')}. An event counts once for each of its labels."
        ]

    def sections(self) -> list[Section]:
        """The task's own sections."""
        return [*breakdowns(self.teams, self.results), timeline_section(self._timelines())]

    def timeline(self, path: Path, videos: Sequence[str] | None) -> bytes:
        """The content of `score --timeline`."""
        kind, (own,) = path.suffix.lower()[1:], self._timelines()
        if kind not in ("html", "svg", "png", "pdf"):
            raise UsageError(
                f"{path}: a timeline is written as .html, .svg, .png or .pdf. Change the name."
            )
        known = {row.name: row for row in own.worst_first}
        if unknown := [video for video in videos or () if video not in known]:
            raise UsageError(
                f"--video {quoted(unknown[0])} is not a scored video. They are "
                f"{first_few(list(known), 10)}."
            )
        rows = [known[video] for video in dict.fromkeys(videos or known)]
        if kind == "html":
            sections = [Section("Timelines", [CAPTION, viewer([(own, rows)])])]
            title = f"Timelines of {own.team}"
            return page_bytes(title, opening(self), cautions_of(self), sections, {}, {})
        if not videos and len(rows) > _MOST_IN_A_PICTURE:
            self.options.messages.note_on(
                path,
                f"it shows the {_MOST_IN_A_PICTURE} lowest-scoring of "
                f"{counted(len(rows), 'video')}. Choose others with --video; .html has all.",
            )
            rows = rows[:_MOST_IN_A_PICTURE]
        draw = partial(chart, [(own, row) for row in rows])
        return convert(render(draw, self.options.millimetres), kind)

    def _timelines(self) -> list[Timelines]:
        each = zip(self.teams, self.submissions, self.results, strict=True)
        return [Timelines(self.truth.events, *own) for own in each]

    def methods(self) -> str:
        """The protocol, from the settings."""
        settings, result = self.settings, self.results[0]
        thresholds = " and ".join(f"{threshold:g}" for threshold in settings.iou_thresholds)
        ranked = settings.ranked_name
        return (
            f"Submissions were scored on "
            f"{counted(len(result.per_video), 'video')} and "
            f"{counted(len(settings.labels), 'label')}. "
            "In file order, each prediction took the first unmatched true event of its label "
            f"whose temporal IoU reached the threshold ({thresholds}). "
            "Average precision was averaged over labels and then videos; a label absent from "
            f"both sides of a video scored 1. The ranked metric was {ranked}. "
            "Intervals are the 2.5th and 97.5th percentiles of "
            f"{counted(settings.iterations, 'bootstrap sample')} of the videos (seed "
            f"{settings.seed}). {UNSEEN_METHOD}"
        )


REPORTER = EventReporter
