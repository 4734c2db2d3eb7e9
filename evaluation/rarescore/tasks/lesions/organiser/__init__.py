"""The lesion task's part of the organiser's commands."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from rarescore.arrays import Bools, Ints
from rarescore.challenge.challenge import AnyChallenge
from rarescore.files.columns import Column
from rarescore.files.output import Document, csv_text, to_json, write_file
from rarescore.grand_challenge.case_list import CaseList
from rarescore.inputs.ids import stem as stem
from rarescore.inputs.schema import find_group_column as find_group_column
from rarescore.messages import Messages
from rarescore.organiser.base import Amended, Organiser, PhaseLayout
from rarescore.organiser.base import Strata as Strata
from rarescore.organiser.bundle import Bundle, Leaderboard, metric_columns
from rarescore.organiser.findings import Audit, Finding, Resolution
from rarescore.organiser.leaks import LabelledCase
from rarescore.organiser.sockets import Sockets
from rarescore.organiser.starters import Starter
from rarescore.tasks.lesions.inputs import tables
from rarescore.tasks.lesions.inputs.recognition import listed_schemes
from rarescore.tasks.lesions.inputs.stored import to_document
from rarescore.tasks.lesions.model import CaseRecord, LesionTruth
from rarescore.tasks.lesions.organiser.amend import amend_lesions
from rarescore.tasks.lesions.organiser.audit import (
    audit_lesions,
    find_leaks,
    free_scores,
    resolve,
    simulated,
)
from rarescore.tasks.lesions.organiser.pack import (
    PUBLIC_KEYS,
    image_sizes,
    labelled,
    pack_lesions,
    public_details,
)
from rarescore.tasks.lesions.organiser.sockets import job_sockets, output_schemas
from rarescore.tasks.lesions.organiser.starter import lesion_algorithm, lesion_file
from rarescore.tasks.lesions.settings import LesionSettings


class LesionOrganiser(Organiser[LesionSettings, LesionTruth]):
    """Cases with their lesions, for a phase that takes a file or an algorithm."""

    public_keys = Organiser.public_keys | PUBLIC_KEYS

    def __init__(self, challenge: AnyChallenge, source: Path) -> None:
        super().__init__(challenge, source)
        self.sheet_suffix = ".csv" if _fits_a_sheet(self.truth) else ".json"
        self.labels_use_images = self.truth.shape == "boxes"

    @classmethod
    def job_sockets(cls, settings: LesionSettings, cases: CaseList | None) -> Sockets:
        return job_sockets(settings, listed_schemes(cases))

    def pack(self, layout: PhaseLayout, folder: Path, messages: Messages) -> Bundle:
        return pack_lesions(self.truth, self.settings, layout, folder, messages)

    def public_settings(self) -> LesionSettings:
        """With the shape, the axes and the classes of these labels, which others need not share."""
        settings, schemes = super().public_settings(), self.truth.schemes
        changes: dict[str, object] = {"shape": self.truth.shape, "axes": self.truth.axes}
        if self.truth.axes == 3 and self.truth.shape == "points":
            changes["coordinates"] = "mm"
        if not (schemes or settings.mark_name):
            changes["pool_classes"] = True
        elif schemes and len(schemes[0].names) > 1 and not settings.mark_name:
            changes["classes"] = settings.classes or list(schemes[0].names)
        return settings.model_copy(update=changes)

    def public_details(self) -> Document:
        return public_details(self.truth, self.challenge.phase)

    def starter_algorithm(self) -> Starter:
        return lesion_algorithm(self.public_settings(), self.truth.schemes)

    def starter_file(self, ids: Sequence[str]) -> Starter:
        return lesion_file(self.public_settings(), self.truth.schemes, ids, image_sizes(self.truth))

    def audit(self) -> Audit:
        return audit_lesions(self.challenge, self.cohort_sizes())

    def leaks(self) -> Iterable[Finding]:
        return find_leaks(self.truth)

    def free_scores(self) -> Iterable[Finding]:
        return free_scores(self.challenge)

    def resolution(self) -> Resolution:
        return resolve(self.challenge)

    def leaderboard(self) -> Leaderboard:
        quick = self.challenge.with_settings(iterations=1)
        result = quick.score(simulated(self.truth, seed=0), Messages(), public=True)
        return metric_columns(self.settings, result.cohorts)

    def output_schemas(self) -> Mapping[str, Document]:
        is_of_jobs = self.challenge.phase == "algorithm"
        return output_schemas(self.settings, self.truth.schemes) if is_of_jobs else {}

    def job_inputs(self) -> Mapping[str, int | None] | None:
        """The images that `pack` wrote for the jobs. Lesions are not labelled by the frame."""
        names = [case.public_id for case in self.truth.records if case.public_id]
        return dict.fromkeys(names) if self.challenge.phase == "algorithm" else None

    def job_labels(self) -> Mapping[str, Sequence[LabelledCase | None]]:
        return {case.public_name: [labelled(case)] for case in self.truth.records}

    def classes(self) -> Sequence[Bools]:
        """The cases with a lesion, and those without."""
        has_lesion, scored = self.truth.has_lesion, self.truth.counted
        return [has_lesion & scored, ~has_lesion & scored]

    def write_sheet(self, rows: Ints, path: Path) -> None:
        cases = [self.truth.records[row] for row in rows.tolist()]
        part = self.truth.with_records([c.model_copy(update={"public_id": None}) for c in cases])
        write_file(
            path, _to_sheet(part) if _fits_a_sheet(self.truth) else to_json(to_document(part))
        )

    def amend(self, exclude: Path | None, relabel: Path | None, messages: Messages) -> Amended:
        excluded = self.rows_to_exclude(exclude, messages)
        return amend_lesions(self.truth, self.settings, excluded, relabel, messages)

    def id_keys(self) -> Sequence[str]:
        return [*tables.ID, "public_id"]


def _fits_a_sheet(truth: LesionTruth) -> bool:
    """A sheet holds no regions or sizes, and no numbers of images or classes."""
    has_more = any(case.size or case.image_number is not None for case in truth.records)
    return not has_more and not any(scheme.codes for scheme in truth.schemes)


def _to_sheet(truth: LesionTruth) -> str:
    """CSV with a row for each lesion, and for each case without one."""
    coordinates = list(tables.BOX if truth.shape == "boxes" else "xyz"[: truth.axes])
    if truth.in_millimetres and truth.shape == "points":
        coordinates = [f"{axis}_mm" for axis in coordinates]
    lesions = [lesion for case in truth.records for lesion in case.lesions]
    classes = [scheme.column for scheme in truth.schemes]
    of_lesion = [*coordinates, *classes]
    if any(lesion.diameter for lesion in lesions):
        of_lesion.append("diameter")
    if any(lesion.excluded for lesion in lesions):
        of_lesion.append("excluded")
    if any(lesion.crowd for lesion in lesions):
        of_lesion.append("iscrowd")
    rows: list[list[object]] = [["id", *of_lesion, *map(_heading, truth.cases.columns)]]
    for case in truth.records:
        of_case = [case.columns.get(column.name) for column in truth.cases.columns]
        for cells in _cells_of_lesions(case, coordinates, classes) or [{}]:
            rows.append([case.id, *map(cells.get, of_lesion), *of_case])
    return csv_text(rows)


def _heading(column: Column) -> str:
    """A column's name, unless the column could then be taken for the ids."""
    return f"original_{column.name}" if column.key in tables.ID else column.name


def _cells_of_lesions(
    case: CaseRecord, coordinates: list[str], classes: list[str]
) -> list[dict[str, object]]:
    return [
        {
            **dict(zip(coordinates, lesion.place, strict=True)),
            **dict(zip(classes, lesion.classes, strict=False)),
            "iscrowd": int(lesion.crowd),
            "diameter": lesion.diameter,
            "excluded": int(lesion.excluded),
        }
        for lesion in case.lesions
    ]


ORGANISER = LesionOrganiser
