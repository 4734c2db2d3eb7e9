"""The event task's part of the report."""

from collections.abc import Sequence
from pathlib import Path

from rarescore.display import counted
from rarescore.remarks import Remarks
from rarescore.report.base import Reporter
from rarescore.report.methods import comparison
from rarescore.report.parts import Section
from rarescore.tasks.events.inputs.reading import Side
from rarescore.tasks.events.model import Events
from rarescore.tasks.events.report.timeline import draw_timelines
from rarescore.tasks.events.report.videos import event_sections
from rarescore.tasks.events.result import EventResult
from rarescore.tasks.events.settings import EventSettings
from rarescore.version import __version__


class EventReporter(Reporter[EventSettings, Side, Events, EventResult]):
    """Results per label and per video, and timelines."""

    def sections(self) -> list[Section]:
        """The task's own sections."""
        return event_sections(self.teams, self.truth.events, self.submissions, self.results)

    def timeline(self, path: Path, videos: Sequence[str] | None, remarks: Remarks) -> bytes:
        """The content of `score --timeline`."""
        sides = self.truth.events, self.submissions[0]
        return draw_timelines(*sides, self.results[0], path, videos, remarks)

    def methods(self) -> str:
        """The protocol, from the settings."""
        settings, result, ranking = self.settings, self.results[0], self.ranking
        thresholds = " and ".join(f"{threshold:g}" for threshold in settings.iou_thresholds)
        ranked = settings.ranked_name
        return (
            f"Submissions were scored with rarescore {__version__} on "
            f"{counted(len(result.per_video), 'video')} and "
            f"{counted(len(settings.labels), 'label')}. "
            "In file order, each prediction took the first unmatched true event of its label "
            f"whose temporal IoU reached the threshold ({thresholds}). "
            "Average precision was averaged over labels and then videos; a label absent from "
            f"both sides of a video scored 1. The ranked metric was {ranked}. "
            "Intervals are the 2.5th and 97.5th percentiles of "
            f"{counted(settings.iterations, 'draw')} of the videos with replacement (seed "
            f"{settings.seed})."
        ) + comparison(ranking, "Differences were tested on the same draws.", ranked)


REPORTER = EventReporter
