"""The detection task's part of the organiser's commands."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from rarescore.cases.ids import stem
from rarescore.errors import LabelsError, UsageError
from rarescore.files.images import list_images
from rarescore.organiser.base import Layout, Organiser
from rarescore.organiser.bundle import Bundle
from rarescore.organiser.findings import Audit, Finding
from rarescore.organiser.leaderboard import ExtraColumn, Leaderboard
from rarescore.remarks import Remarks
from rarescore.results import Document
from rarescore.tasks.challenge import AnyChallenge, Challenge
from rarescore.tasks.detection.inputs.stills import truth_of_folders
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.organiser.audit import audit_detection
from rarescore.tasks.detection.organiser.leaks import find_leaks
from rarescore.tasks.detection.organiser.pack import pack_cases
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.task import TASK
from rarescore.tasks.opening import Flags


class DetectionOrganiser(Organiser[DetectionSettings, Truth]):
    """Labelled images, in stacks for algorithms or under ids for an uploaded file."""

    safer: ClassVar = {"ppv_rule": "threshold", "decimals": 4}
    presets: ClassVar = {
        "rare25": ("seed", "iterations", "ratio", "recall", "ppv_rule", "resample", "decimals")
    }

    @classmethod
    def open_folders(cls, folder: Path, flags: Flags, remarks: Remarks) -> AnyChallenge | None:
        if not (paths := list_images(folder)):
            return None
        settings = DetectionSettings().override(flags, flags=True)
        if settings.resample == "patient":
            raise UsageError("--resample patient needs a label table that names the patients.")
        return Challenge(TASK, settings, truth_of_folders(folder, paths, settings, remarks))

    def pack(self, layout: Layout, folder: Path, remarks: Remarks) -> Bundle:
        return pack_cases(self.truth, self.source, self.settings, layout, folder, remarks)

    def audit(self) -> Audit:
        return audit_detection(self.truth, self.settings)

    def leaks(self) -> Iterable[Finding]:
        return find_leaks(self.truth)

    def leaderboard(self) -> Leaderboard:
        ppv, alarms = self.settings.ppv_name, "operating_point.false_alarms_per_detection"
        columns = [
            ExtraColumn("PPV, lower 95% bound", f"{ppv} 95% CI Lower Bound"),
            ExtraColumn("PPV, upper 95% bound", f"{ppv} 95% CI Upper Bound"),
            ExtraColumn("AUROC", "AUROC"),
            ExtraColumn("AUPRC", "AUPRC"),
            ExtraColumn("False alarms per detection", alarms, "asc"),
        ]
        return Leaderboard(f"PPV at {self.settings.recall * 100:g}% recall", columns)

    def output_schema(self) -> Document | None:
        if not (stacks := self.stacks()):
            return None
        return {
            "title": "One score per frame, in stack order. Higher means more likely positive.",
            "type": "array",
            "items": {"type": "number"},
            "minItems": min(stacks.values()),
            "maxItems": max(stacks.values()),
        }

    def stacks(self) -> Mapping[str, int] | None:
        return self.truth.cases.stacks

    def members(self) -> Mapping[str, Sequence[str]]:
        if self.truth.patients is None:
            raise LabelsError(
                f"{self.source}: not every case has a patient, so --against cannot compare them. "
                "Fill them in, or name their column with --patient-column."
            )
        names = list(map(stem, self.truth.cases.ids or ()))
        return {"patient": self.truth.patients.text(), "name": names}


ORGANISER = DetectionOrganiser
