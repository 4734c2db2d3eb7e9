"""The event task's part of the organiser's commands."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from rarescore.arrays import Bools
from rarescore.display import natural, quoted
from rarescore.files.output import Document
from rarescore.grand_challenge.ground_truth import CaseList
from rarescore.messages import InputError, Messages, UsageError
from rarescore.organiser.base import Amended, Layout, Organiser, Strata
from rarescore.organiser.bundle import Bundle, for_bundle
from rarescore.organiser.changes import Names, note_unused, read_list, refuse_second_name
from rarescore.organiser.findings import Audit, Finding, Resolution
from rarescore.organiser.leaderboard import ExtraColumn, Leaderboard
from rarescore.tasks.events.organiser.audit import about_tables, audit_events, describe, free_scores
from rarescore.tasks.events.organiser.resolution import resolve
from rarescore.tasks.events.settings import EventSettings, map_name
from rarescore.tasks.events.tables import VIDEO
from rarescore.tasks.events.truth import EventTruth
from rarescore.tasks.events.writing import write_events


class EventOrganiser(Organiser[EventSettings, EventTruth]):
    """Labelled videos, for a phase that takes an uploaded file."""

    noun = "video"

    def describe(self) -> str:
        return describe(self.truth.events)

    def pack(self, layout: Layout, folder: Path, messages: Messages) -> Bundle:
        layout.refuse("events")
        messages.note("The videos keep their ids, which cases.json makes public.")
        events, settings = self.truth.events, self.settings
        public = settings.model_dump(include={"labels", "cut"}, exclude_none=True)
        ids = sorted(events.videos, key=natural)
        cases = CaseList(format_version=1, task=settings.task, ids=ids, settings=public)
        return Bundle(for_bundle(settings, submission="file"), events.to_document(), cases)

    def audit(self) -> Audit:
        return audit_events(self.truth, self.settings)

    def leaks(self) -> Iterable[Finding]:
        return about_tables(self.settings)

    def free_scores(self) -> Iterable[Finding]:
        return free_scores(self.truth.events, self.settings)

    def cohort_sizes(self) -> Mapping[str, int]:
        return {name: len(cohort.rows) for name, cohort in self.truth.cohorts.items()}

    def resolution(self) -> Resolution:
        return resolve(self.truth.events, self.settings)

    def leaderboard(self) -> Leaderboard:
        ranked, thresholds = self.settings.ranked_threshold, self.settings.iou_thresholds
        columns = [
            *(ExtraColumn(f"mAP at IoU {t:g}", map_name(t)) for t in thresholds if t != ranked),
            ExtraColumn("mAP, present labels only", f"present_only.{self.settings.ranked_name}"),
            ExtraColumn("Event F1", "event_f1"),
            ExtraColumn("Frame F1", "frame_f1"),
        ]
        if not self.settings.plan.score.is_sum:
            return Leaderboard(f"mAP at IoU {ranked:g}", columns)
        return Leaderboard(
            "Score", [ExtraColumn(f"mAP at IoU {ranked:g}", map_name(ranked)), *columns]
        )

    def output_schemas(self) -> Mapping[str, Document]:
        frame = {"type": "integer", "minimum": 0}
        event = _record(start=frame, end=frame, label=_list({"enum": self.settings.labels}))
        video = _record(video_id={"type": ["string", "integer"]}, events=_list(event))
        return {"events": _record(videos=_list(video))}

    def members(self) -> Mapping[str, Sequence[str]]:
        return {"video": self.truth.events.videos}

    def strata(self, messages: Messages) -> Strata:
        """A video counts once for each label that it has, and once for being a video."""
        events = self.truth.events
        has = np.ones((len(events.videos), len(events.label_names) + 1), dtype=np.bool_)
        has[:, 1:] = np.isin(np.arange(events.cells), events.spans.cell).reshape(len(has), -1)
        video, kind = np.nonzero(has[np.argsort(events.videos)])
        return Strata("video", video, kind, np.zeros_like(video))

    def write_sheet(self, units: Bools, path: Path) -> None:
        videos = compress(sorted(self.truth.events.videos), units)
        write_events(self.truth.events.of_videos(list(videos)), path, force=False)

    def amend(self, exclude: Path | None, relabel: Path | None, messages: Messages) -> Amended:
        """A video with no event is not scored, though a submission still names it."""
        if exclude is None or relabel is not None:
            raise UsageError("--relabel does not apply to events. Edit them, and pack them again.")
        table, labels = read_list(exclude, VIDEO, messages), self.truth.events.to_document()
        names, excluded = Names(self.truth.events.videos), []
        listed = (table.find(VIDEO) or table.columns)[0]
        others = [column for column in table.columns if column is not listed]
        for line, name in enumerate(listed.text()):
            if not (rows := names.rows(name, place := table.place(line))):
                raise InputError(f"{place}: the labels have no video {quoted(name)}. Correct it.")
            further = {column: names.rows(column.text()[line], place) for column in others}
            refuse_second_name(table, line, further, rows)
            if (video := labels["videos"][rows.pop()])["events"]:
                video["events"] = []
                excluded.append(video["video_id"])
        names.note(table, messages)
        note_unused(table, others, messages)
        return Amended(for_bundle(self.settings), labels, excluded, [], {})


def _record(**properties: object) -> Document:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _list(items: object) -> Document:
    return {"type": "array", "items": items}


ORGANISER = EventOrganiser
