"""The lesion task's part of the organiser's commands."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from rarescore.arrays import Bools
from rarescore.challenge.challenge import AnyChallenge
from rarescore.files.output import Document, to_json, write_file
from rarescore.grand_challenge.ground_truth import CaseList
from rarescore.inputs.ids import stem
from rarescore.inputs.schema import find_group_column
from rarescore.messages import Messages
from rarescore.organiser.base import (
    Amended,
    Layout,
    Organiser,
    Strata,
    require_all_patients_or_none,
)
from rarescore.organiser.bundle import Bundle
from rarescore.organiser.findings import Audit, Finding, Resolution
from rarescore.organiser.leaderboard import Leaderboard, metric_columns
from rarescore.organiser.leaks import Labelled
from rarescore.organiser.sockets import Sockets
from rarescore.tasks.lesions.inputs.labels import to_document
from rarescore.tasks.lesions.model import LesionTruth
from rarescore.tasks.lesions.organiser.amend import amend_lesions
from rarescore.tasks.lesions.organiser.audit import audit_lesions, find_leaks, free_scores, resolve
from rarescore.tasks.lesions.organiser.images import labelled
from rarescore.tasks.lesions.organiser.pack import pack_lesions
from rarescore.tasks.lesions.organiser.sheet import to_sheet
from rarescore.tasks.lesions.organiser.simulation import score_matches, simulated
from rarescore.tasks.lesions.organiser.sockets import job_sockets, output_schemas
from rarescore.tasks.lesions.settings import LesionSettings


class LesionOrganiser(Organiser[LesionSettings, LesionTruth]):
    """Cases with their lesions, for a phase that takes a file or an algorithm."""

    def __init__(self, challenge: AnyChallenge, source: Path) -> None:
        super().__init__(challenge, source)
        self.sheet_suffix = ".json" if self.truth.shape == "maps" else ".csv"

    @classmethod
    def job_sockets(cls, settings: LesionSettings, cases: CaseList | None) -> Sockets:
        return job_sockets(settings)

    def pack(self, layout: Layout, folder: Path, messages: Messages) -> Bundle:
        return pack_lesions(self.truth, self.settings, layout, folder, messages)

    def audit(self) -> Audit:
        return audit_lesions(self.truth, self.settings)

    def leaks(self) -> Iterable[Finding]:
        return find_leaks(self.truth)

    def free_scores(self) -> Iterable[Finding]:
        return free_scores(self.truth, self.settings)

    def cohort_sizes(self) -> Mapping[str, int]:
        return {name: len(cohort.rows) for name, cohort in self.truth.cohorts.items()}

    def resolution(self) -> Resolution:
        return resolve(self.truth, self.settings)

    def leaderboard(self) -> Leaderboard:
        quick = self.settings.model_copy(update={"iterations": 1})
        result = score_matches(simulated(self.truth, seed=0), quick)
        return metric_columns(self.settings, result.cohorts)

    def output_schemas(self) -> Mapping[str, Document]:
        return output_schemas(self.settings) if self.challenge.phase == "algorithm" else {}

    def job_inputs(self) -> Mapping[str, int | None] | None:
        """The images that `pack` wrote for the jobs. Lesions are not labelled by the frame."""
        names = [case.public_id for case in self.truth.records if case.public_id]
        return dict.fromkeys(names) if self.challenge.phase == "algorithm" else None

    def job_labels(self) -> Mapping[str, Sequence[Labelled | None]]:
        return {case.public_name: [labelled(case)] for case in self.truth.records}

    def members(self) -> Mapping[str, Sequence[str]]:
        names = [stem(case.id) for case in self.truth.records]
        if self.truth.cases.patient_column is None:
            return {"case": names}
        if self.truth.cases.patients is None:
            raise self.patients_unknown()
        return {"patient": self.truth.cases.patients.text(), "case": names}

    def strata(self, messages: Messages) -> Strata:
        """The cases with and without a lesion, by patient where patients are known."""
        truth, scored = self.truth, self.truth.counted
        require_all_patients_or_none(truth.cases.patient_column, self.source, messages)
        centres = find_group_column(truth.cases.columns, "centre")
        centre = centres.sorted_codes().codes if centres else np.zeros(len(scored), np.int64)
        return Strata(
            noun="patient" if truth.cases.patients else "case",
            unit=truth.cases.unit_numbers[scored],
            kind=truth.has_lesion[scored].astype(np.int64),
            centre=centre[scored],
        )

    def write_sheet(self, units: Bools, path: Path) -> None:
        kept = np.isin(self.truth.cases.unit_numbers, np.flatnonzero(units)) & self.truth.counted
        cases = [self.truth.records[number] for number in np.flatnonzero(kept).tolist()]
        part = self.truth.with_records([c.model_copy(update={"public_id": None}) for c in cases])
        write_file(path, to_json(to_document(part)) if part.shape == "maps" else to_sheet(part))

    def amend(self, exclude: Path | None, relabel: Path | None, messages: Messages) -> Amended:
        return amend_lesions(self.truth, self.settings, exclude, relabel, messages)


ORGANISER = LesionOrganiser
