"""The detection task's part of the organiser's commands."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from rarescore.arrays import Bools
from rarescore.challenge.challenge import AnyChallenge, Challenge
from rarescore.challenge.opening import Flags, choose_task
from rarescore.files.images import list_images
from rarescore.files.output import Document
from rarescore.grand_challenge import SETTINGS
from rarescore.inputs.ids import stem
from rarescore.messages import Messages, UsageError, public_warning
from rarescore.organiser.base import Amended, Layout, Organiser, Strata
from rarescore.organiser.bundle import Bundle
from rarescore.organiser.findings import Audit, Finding, Resolution
from rarescore.organiser.leaderboard import Leaderboard
from rarescore.organiser.leaks import Labelled
from rarescore.scoring.resampling import EstimateMethod
from rarescore.tasks.detection.fitting import truth_of_folders
from rarescore.tasks.detection.organiser import phase, sheets
from rarescore.tasks.detection.organiser.amend import amend_cases
from rarescore.tasks.detection.organiser.audit import audit_detection, cohort_sizes, free_scores
from rarescore.tasks.detection.organiser.leaks import find_leaks, labelled_cases
from rarescore.tasks.detection.organiser.pack import about_change, pack_cases
from rarescore.tasks.detection.organiser.records import split_rows
from rarescore.tasks.detection.organiser.resolution import resolve, score_resampling
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.truth import DetectionTruth


class DetectionOrganiser(Organiser[DetectionSettings, DetectionTruth]):
    """Labelled images, in stacks for algorithms or under ids for an uploaded file."""

    @classmethod
    def open_folders(cls, folder: Path, flags: Flags, messages: Messages) -> AnyChallenge | None:
        if not (paths := list_images(folder)):
            return None
        task, settings = choose_task({"task": "detection"}, SETTINGS, None, flags)
        if not isinstance(settings, DetectionSettings):
            return None
        if settings.draws_patients:
            raise UsageError("--resample patient needs a label table that names the patients.")
        return Challenge.of(task, settings, truth_of_folders(folder, paths, settings, messages))

    def pack(self, layout: Layout, folder: Path, messages: Messages) -> Bundle:
        usual = "algorithm" if layout.images else self.challenge.phase
        layout = replace(layout, phase=layout.phase or self.settings.submission or usual)
        bundle = pack_cases(self.truth, self.source, self.settings, layout, folder, messages)
        messages.add(*map(public_warning, about_change(self.truth, self.settings, bundle.cases)))
        return bundle

    def audit(self) -> Audit:
        return audit_detection(self.truth, self.settings)

    def leaks(self) -> Iterable[Finding]:
        return find_leaks(self.truth)

    def free_scores(self) -> Iterable[Finding]:
        return free_scores(self.truth, self.settings)

    def method(self) -> EstimateMethod:
        return score_resampling(self.truth, self.settings).method

    def cohort_sizes(self) -> Mapping[str, int]:
        return cohort_sizes(self.truth, self.settings)

    def resolution(self) -> Resolution:
        return resolve(self.truth, self.settings)[0]

    def leaderboard(self) -> Leaderboard:
        return phase.leaderboard(self.truth, self.settings)

    def output_schemas(self) -> Mapping[str, Document]:
        jobs = self.challenge.phase == "algorithm"
        return phase.output_schemas(self.truth, self.settings) if jobs else {}

    def stacks(self) -> Mapping[str, int] | None:
        return self.truth.cases.stacks

    def job_labels(self) -> Mapping[str, Sequence[Labelled | None]]:
        cases = labelled_cases(self.truth)
        stacks = split_rows(self.truth.rows, self.truth.cases.stacks or {})
        return {name: [cases[row] for row in rows] for name, rows in stacks.items()}

    def members(self) -> Mapping[str, Sequence[str]]:
        if self.truth.cases.patients is None:
            raise self.patients_unknown()
        names = list(map(stem, self.truth.cases.ids or ()))
        return {"patient": self.truth.cases.patients.text(), "name": names}

    def strata(self, messages: Messages) -> Strata:
        return sheets.strata_of(self.truth, self.settings, self.source, messages)

    def write_sheet(self, units: Bools, path: Path) -> None:
        sheets.write_sheet(self.truth, self.settings, units, path)

    def amend(self, exclude: Path | None, relabel: Path | None, messages: Messages) -> Amended:
        return amend_cases(self.truth, self.settings, exclude, relabel, messages)


ORGANISER = DetectionOrganiser
