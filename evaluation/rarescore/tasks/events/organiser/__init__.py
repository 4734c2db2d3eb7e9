"""The event task's part of the organiser's commands."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from rarescore.display import natural
from rarescore.grand_challenge.cases import CaseList
from rarescore.organiser.base import Layout, Organiser
from rarescore.organiser.bundle import Bundle, for_bundle
from rarescore.organiser.findings import Audit
from rarescore.organiser.leaderboard import ExtraColumn, Leaderboard
from rarescore.remarks import Remarks
from rarescore.results import Document
from rarescore.tasks.events.inputs.reading import Side
from rarescore.tasks.events.organiser.audit import audit_events
from rarescore.tasks.events.settings import EventSettings, map_name


class EventOrganiser(Organiser[EventSettings, Side]):
    """Labelled videos, for a phase that takes an uploaded file."""

    presets: ClassVar = {"rare-vision": ("labels", "iou_thresholds", "score_iou", "decimals")}

    def pack(self, layout: Layout, folder: Path, remarks: Remarks) -> Bundle:
        layout.refuse("events")
        remarks.note("The videos keep their ids, which cases.json makes public.")
        events, settings = self.truth.events, self.settings
        public = settings.model_dump(include={"labels", "cut"}, exclude_none=True)
        ids = sorted(events.videos, key=natural)
        cases = CaseList(format_version=1, task=settings.task, ids=ids, settings=public)
        return Bundle(for_bundle(settings, submission="file"), events.to_document(), cases)

    def audit(self) -> Audit:
        return audit_events(self.truth, self.settings)

    def leaderboard(self) -> Leaderboard:
        ranked, thresholds = self.settings.ranked_threshold, self.settings.iou_thresholds
        columns = [
            *(ExtraColumn(f"mAP at IoU {t:g}", map_name(t)) for t in thresholds if t != ranked),
            ExtraColumn("mAP, present labels only", f"present_only.{self.settings.ranked_name}"),
            ExtraColumn("Event F1", "event_f1"),
            ExtraColumn("Frame F1", "frame_f1"),
        ]
        return Leaderboard(f"mAP at IoU {ranked:g}", columns)

    def output_schema(self) -> Document:
        frame = {"type": "integer", "minimum": 0}
        event = _record(start=frame, end=frame, label=_list({"enum": self.settings.labels}))
        video = _record(video_id={"type": ["string", "integer"]}, events=_list(event))
        return _record(videos=_list(video))

    def members(self) -> Mapping[str, Sequence[str]]:
        return {"video": self.truth.events.videos}


def _record(**properties: object) -> Document:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _list(items: object) -> Document:
    return {"type": "array", "items": items}


ORGANISER = EventOrganiser
