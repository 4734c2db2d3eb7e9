"""The detection task's part of the organiser's commands."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from rarescore.arrays import Bools
from rarescore.challenge.challenge import AnyChallenge, Challenge
from rarescore.challenge.opening import Flags, choose_task
from rarescore.files.columns import Column
from rarescore.files.images import list_images
from rarescore.files.output import Document
from rarescore.grand_challenge import SETTINGS
from rarescore.inputs import schema
from rarescore.inputs.ids import stem as stem
from rarescore.inputs.outputs import Output
from rarescore.messages import Messages, UsageError
from rarescore.organiser.base import Amended, Organiser, PhaseLayout, SplitUnits
from rarescore.organiser.base import Strata as Strata
from rarescore.organiser.bundle import Bundle, ExtraColumn, Leaderboard, metric_columns
from rarescore.organiser.changes import read_list
from rarescore.organiser.findings import Audit, Finding, Resolution
from rarescore.organiser.leaks import LabelledCase
from rarescore.scoring.resampling import EstimateMethod as EstimateMethod
from rarescore.tasks.detection.fitting import truth_of_folders
from rarescore.tasks.detection.organiser import blind, sheets
from rarescore.tasks.detection.organiser.amend import amend_cases, new_labels, only_changed
from rarescore.tasks.detection.organiser.audit import (
    audit_detection,
    find_leaks,
    free_scores,
    resolve,
)
from rarescore.tasks.detection.organiser.pack import PUBLIC_KEYS, about_change, pack_cases
from rarescore.tasks.detection.organiser.sheets import labelled_cases, split_rows
from rarescore.tasks.detection.rare25 import operating_point
from rarescore.tasks.detection.result import DetectionResult
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.truth import DetectionTruth, labels_for


class DetectionOrganiser(Organiser[DetectionSettings, DetectionTruth]):
    """Labelled images, in stacks for algorithms or under ids for an uploaded file."""

    public_keys = Organiser.public_keys | PUBLIC_KEYS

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

    def pack(self, layout: PhaseLayout, folder: Path, messages: Messages) -> Bundle:
        usual = "algorithm" if layout.images else self.challenge.phase
        layout = replace(layout, phase=layout.phase or self.settings.submission or usual)
        bundle = pack_cases(self.truth, self.source, self.settings, layout, folder, messages)
        for warning in about_change(self.truth, self.settings, bundle):
            messages.warn(warning)
        return bundle

    def public_settings(self) -> DetectionSettings:
        return sheets.for_own_sheets(self.truth, super().public_settings())

    def audit(self) -> Audit:
        return audit_detection(self.challenge, self.cohort_sizes())

    def leaks(self) -> Iterable[Finding]:
        return find_leaks(self.truth)

    def free_scores(self) -> Iterable[Finding]:
        return free_scores(self.challenge)

    def cohort_sizes(self) -> Mapping[str, int]:
        """Each target counts its own cases, so this is for the one that counts the fewest."""
        truth, targets = self.truth, self.settings.all_targets
        return {
            name: min(labels_for(target, truth.part(own)).truth.cases.count for target in targets)
            for name, own in truth.cohorts.items()
        }

    def resolution(self) -> Resolution:
        return resolve(self.challenge)[0]

    def leaderboard(self) -> Leaderboard:
        """Columns for the figures that a result has."""
        settings, quick = self.settings, self.challenge.with_settings(iterations=1)
        result = quick.leaderboard_result(blind.constant(quick))
        own_columns = []
        if operating_point(cast(DetectionResult, result)) is not None:
            alarms = "operating_point.false_alarms_per_detection"
            own_columns.append(ExtraColumn("False alarms per detection", alarms, "asc"))
        short = settings.plan.short_name
        board = metric_columns(settings, result.cohorts, own_columns, short, result.estimates)
        ranked = settings.plan.metrics[0]
        label = settings.plan.label(ranked.name, ranked.title)
        return board._replace(title=label) if board.title == ranked.name else board

    def output_schemas(self) -> Mapping[str, Document]:
        jobs = self.challenge.phase == "algorithm"
        return _socket_schemas(self.truth, self.settings) if jobs else {}

    def job_labels(self) -> Mapping[str, Sequence[LabelledCase | None]]:
        cases = labelled_cases(self.truth)
        stacks = split_rows(self.truth.rows, self.truth.cases.stacks or {})
        return {name: [cases[row] for row in rows] for name, rows in stacks.items()}

    def members(self) -> Mapping[str, Sequence[str]]:
        """A patient has many images, so names alone cannot show that two splits are apart."""
        if self.truth.cases.patients is None:
            raise self.patients_unknown()
        patients, names = super().members().values()
        return {"patient": patients, "name": names}

    def classes(self) -> Sequence[Bools]:
        """Those of each column of labels."""
        columns = sheets.label_columns(self.truth, self.settings)
        included = self.truth.cases.included
        return [rows & included for column in columns for rows in sheets.rows_by_class(column)]

    def split_units(self) -> SplitUnits:
        return sheets.units_of(self.truth)

    def sheet_columns(self) -> Sequence[Column]:
        return sheets.unpacked_columns(self.truth, self.settings)

    def amend(self, exclude: Path | None, relabel: Path | None, messages: Messages) -> Amended:
        changed = []
        if relabel is not None:
            table = read_list(relabel, self.list_headers(), messages)
            labels = new_labels(table, self.id_keys(), self.truth, self.settings, messages)
            changed = only_changed(labels, self.truth, relabel, messages)
        excluded = self.rows_to_exclude(exclude, messages)
        return amend_cases(self.truth, self.settings, changed, excluded)

    def id_keys(self) -> Sequence[str]:
        """The labels' own header comes first."""
        own = sheets.id_column(self.truth)
        return [own.key if own and own.key else "id", "public_id", *schema.ID]

    def list_headers(self) -> Sequence[str]:
        return [*sheets.named_columns(self.truth), "public_id", self.settings.label_name or ""]


def _socket_schemas(truth: DetectionTruth, settings: DetectionSettings) -> dict[str, Document]:
    """A socket's schema holds for the whole site, so it says nothing of this phase's sizes."""
    sockets: dict[str, list[Output]] = defaultdict(list)
    for output in settings.job_outputs:
        sockets[output.socket].append(output)
    stacks = truth.cases.stacks
    frames = max(stacks.values()) if stacks else None
    return {slug: _schema(outputs, frames) for slug, outputs in sockets.items()}


def _schema(outputs: list[Output], frames: int | None) -> Document:
    values = [_value(output) for output in outputs]
    value = values[0] if all(each == values[0] for each in values) else {"allOf": values}
    shapes = [_list(value), _list({**_list(value), "maxItems": 1})]
    what = "One value per frame, in stack order"
    if (frames or 1) == 1:
        shapes, what = [value, *shapes], "One value per image"
    if any(output.column for output in outputs):
        named = {"type": "object"}
        shapes = [named, _list(named), *(shapes if len({o.column for o in outputs}) == 1 else ())]
    if frames is None:
        point = {"properties": {"probability": value}, "required": ["name", "probability"]}
        points = {"type": "array", "items": {"type": "object", **point}}
        shapes.append({"type": "object", "properties": {"points": points}, "required": ["points"]})
        what += ", or named points"
    return {"title": f"{what}. Higher means more likely positive.", "anyOf": shapes}


def _value(output: Output) -> Document:
    """One value. The names of classes are not listed, since their letter case does not matter."""
    if output.values == "decisions":
        return {"anyOf": [{"enum": [0, 1, False, True]}, {"type": "string"}]}
    if output.takes_classes:
        return {"type": ["number", "boolean", "string"]}
    bounds = output.bounds or ((0, 1) if output.values == "probabilities" else None)
    return {"type": "number"} | ({"minimum": bounds[0], "maximum": bounds[1]} if bounds else {})


def _list(items: Document) -> Document:
    return {"type": "array", "items": items, "minItems": 1}


ORGANISER = DetectionOrganiser
