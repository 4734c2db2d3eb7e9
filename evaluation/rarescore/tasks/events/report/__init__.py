"""The event task's part of the report: what the headline hides, and each label and video."""

from collections.abc import Sequence
from functools import partial
from itertools import starmap
from operator import attrgetter
from pathlib import Path

from rarescore.display import counted, first_few, natural, quoted
from rarescore.messages import UsageError
from rarescore.report.assemble import cautions_of, opening, page_bytes
from rarescore.report.base import Reporter
from rarescore.report.charts import heatmap
from rarescore.report.drawing import can_draw, convert, render
from rarescore.report.parts import Cell, Figure, Item, ReportTable, Section
from rarescore.scoring.result import rounded
from rarescore.tasks.events.matching import MatchedEvents
from rarescore.tasks.events.methods import rules
from rarescore.tasks.events.report.timeline import (
    CAPTION,
    Timelines,
    chart,
    counts_of,
    timeline_section,
    viewer,
)
from rarescore.tasks.events.result import EventResult, EventRow
from rarescore.tasks.events.settings import EventSettings
from rarescore.tasks.events.truth import EventTruth

_MOST_IN_A_PICTURE = 10


class EventReporter(Reporter[EventSettings, EventTruth, MatchedEvents, EventResult]):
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
        return [*_breakdowns(self.teams, self.results), timeline_section(self._timelines())]

    def timeline(self, path: Path, videos: Sequence[str] | None) -> bytes | None:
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
        if not can_draw():
            return None
        if not videos and len(rows) > _MOST_IN_A_PICTURE:
            self.options.messages.note_on(
                path,
                f"it shows the {_MOST_IN_A_PICTURE} worst of "
                f"{counted(len(rows), 'video')}. Choose others with --video; .html has all.",
            )
            rows = rows[:_MOST_IN_A_PICTURE]
        draw = partial(chart, [(own, row) for row in rows])
        return convert(render(draw, self.options.millimetres), kind)

    def _timelines(self) -> list[Timelines]:
        each = zip(self.teams, self.matched, self.results, strict=True)
        return list(starmap(Timelines, each))

    def methods(self) -> str:
        """The videos, the rules and the bootstrap."""
        videos = counted(len(self.results[0].per_video), "video")
        labels = counted(len(self.settings.labels), "label")
        scored = f"Submissions were scored on {videos} and {labels}."
        drawn = "the videos"
        if not all(row.true_events for row in self.results[0].per_video):
            drawn += ", in which those with and without an event were drawn apart"
        intervals = [self.about_intervals(drawn)] if self.results[0].intervals else []
        return " ".join([scored, *rules(self.settings), *intervals])


def _breakdowns(teams: list[str], results: Sequence[EventResult]) -> list[Section]:
    """What the headline hides, and the results per label and per video."""
    names, decimals = results[0].map_names, results[0].settings.decimals
    kinds = () if results[0].settings.is_pooled else ("present only", "cut per label")
    variants = [f"{name}, {what}" for what in kinds for name in names]
    header = ["submission", *variants, "event precision", "event recall", "event F1", "frame F1"]
    pooled = attrgetter("event_precision", "event_recall", "event_f1", "frame_f1")
    rows = [
        [team, *result.present_only, *result.per_label_cut, *pooled(result)]
        for team, result in zip(teams, results, strict=True)
    ]
    caption = "Precision, recall and F1 are pooled over the videos and averaged over the labels."
    if kinds:
        caption = f"'Present only' leaves out the labels that a video does not have. {caption}"
    return [
        Section(
            "Behind the headline",
            [ReportTable("diagnostics", caption, header, rounded(rows, decimals))],
        ),
        _breakdown("label", teams, [result.per_label for result in results], results[0]),
        _breakdown("video", teams, [result.per_video for result in results], results[0]),
    ]


def _breakdown(
    noun: str, teams: list[str], parts: list[tuple[EventRow, ...]], first: EventResult
) -> Section:
    """Under the pooled rule there is no 'present only', and a video has counts alone."""
    settings, ranked = first.settings, first.settings.ranked_name
    if noun == "video":  # numbers in their own order
        parts = [tuple(sorted(rows, key=lambda row: natural(row.name))) for rows in parts]
    maps = first.map_names if any(row.mean_ap for row in parts[0]) else []
    figures = maps if settings.is_pooled else [*maps, f"{ranked}, present only"]

    def ranked_of(values: Sequence[float] | None) -> float | None:
        return values[settings.ranked_place] if values else None

    def cells(row: EventRow) -> list[Cell]:
        own = [*(row.mean_ap or [None] * len(maps)), ranked_of(row.present_only)][: len(figures)]
        return [row.name, *own, *counts_of(row), row.predicted_events, row.hits]

    table = [[team, *cells(row)] for team, rows in zip(teams, parts, strict=True) for row in rows]
    values = [[ranked_of(row.mean_ap) for row in rows] for rows in parts]
    table, values = rounded([table, values], settings.decimals)
    header = ["submission", noun, *figures, "true", "missed", "false", "predicted", "hits"]
    absent = "A label that is rightly absent from a video scores 1 there."
    if settings.is_pooled:
        absent = "A label with no true event has no value."
    figure = Figure(
        f"per-{noun}",
        f"{ranked} per {noun}. {absent} The table names every column.",
        partial(heatmap, [row.name for row in parts[0]], teams, values, ranked),
    )
    listing = ReportTable(
        f"per-{noun}", "Events are matched at an IoU of 0.5.", header, table, 20, 1, on_page=-2
    )
    return Section(f"Results per {noun}", [figure, listing] if maps else [listing])


REPORTER = EventReporter
