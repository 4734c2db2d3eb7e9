"""What a task offers to the organiser's commands.

A task's `organiser` module names its subclass `ORGANISER`. A task without that module gets the base
class, which can `split` any labels whose `CaseTable` holds the whole sheet.
"""

import csv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple

import numpy as np

from rarescore.arrays import Bools, Ints
from rarescore.challenge.challenge import AnyChallenge, Challenge
from rarescore.challenge.opening import Flags, open_challenge
from rarescore.challenge.task import AnyTask, S, T
from rarescore.display import flag
from rarescore.files.columns import Column, Table, is_number
from rarescore.files.output import Document, guarded
from rarescore.grand_challenge.case_list import CaseList
from rarescore.inputs import schema
from rarescore.inputs.cases import CaseTable
from rarescore.inputs.ids import stem
from rarescore.inputs.outputs import CaseSettings
from rarescore.messages import LabelsError, Messages, UsageError
from rarescore.organiser.bundle import TARBALL, Bundle, Leaderboard
from rarescore.organiser.changes import Relabelled, listed_rows, read_list
from rarescore.organiser.findings import FREE_SCORES, Audit, Finding, Resolution, about_cohorts
from rarescore.organiser.leaks import LabelledCase
from rarescore.organiser.sockets import Sockets, score_sockets
from rarescore.organiser.starters import Starter, score_algorithm, score_file
from rarescore.scoring.resampling import EstimateMethod
from rarescore.settings import ErrorKind, Settings

FRAMES = 384
"""In a stack, unless `--frames` says otherwise."""
_PUBLIC_IN_ANY_TASK = {"format_version", "task", "submission", "input_path", "plugin_sha256"}


@dataclass(frozen=True)
class PhaseLayout:
    """How the cases reach the participants. `None` is the default of each."""

    images: Path | None = None
    phase: str | None = None
    frames: int | None = None
    format: str | None = None
    size: tuple[int, int] | None = None
    keep_ids: bool | None = None
    single_images: bool | None = None

    def refuse(self, what: str, *names: str) -> None:
        """Refuse these choices, or else any, as not applying to `what`."""
        for name in names or vars(self):
            if getattr(self, name) is not None:
                raise UsageError(f"{flag(name)} does not apply to {what}. Leave it out.")


class SplitUnits(NamedTuple):
    """What a split never divides."""

    noun: str
    """What a unit is, such as a patient."""
    of_case: Ints
    """Each case's unit, as a number from 0. A seeded split depends on these numbers."""


class Strata(NamedTuple):
    """Rows to balance in a split: each belongs to a unit, and has a class and a centre."""

    noun: str
    """What a unit is."""
    unit: Ints
    kind: Ints
    centre: Ints


class Amended(NamedTuple):
    """A ground truth after changes."""

    settings: Settings
    labels: object
    excluded: list[str]
    relabelled: list[Relabelled]
    blank: Mapping[str, Sequence[int]]
    """The excluded frames of each stack that has any, those of earlier amendments too."""


class Organiser(Generic[S, T]):
    """One ground truth, as its organiser works on it."""

    ids_are_file_names: ClassVar[bool] = True
    """Whether two ids that differ only in folder or extension may be the same case."""
    public_keys: ClassVar[set[str]] = _PUBLIC_IN_ANY_TASK
    """With the settings' `SCORING`, all the keys that the starter kit and cases.json may hold."""
    sheet_suffix = ".csv"
    """The kind of file that `write_sheet` writes."""
    labels_use_images = False
    """Whether the labels are read with the folder of `--images`."""

    def __init__(self, challenge: Challenge[S, T, Any, Any], source: Path) -> None:
        self.challenge, self.source = challenge, source
        self.settings, self.truth = challenge.settings, challenge.truth

    @classmethod
    def open_folders(cls, folder: Path, flags: Flags, messages: Messages) -> AnyChallenge | None:
        """The labels that a folder of images gives by its layout, if it does."""
        return None

    @classmethod
    def job_sockets(cls, settings: S, cases: CaseList | None) -> Sockets:
        """What a job of `rehearse` reads and must write. `cases` is the phase's list, if known."""
        if not isinstance(settings, CaseSettings):
            raise UsageError(f"The {settings.task} task has no algorithm phase to rehearse.")
        return score_sockets(settings, cases)

    def describe(self) -> str:
        """The labels in a few words."""
        return self.truth.describe()

    @property
    def takes_patients(self) -> bool:
        """Whether the task knows of patients, even if these labels name none."""
        has_setting = "patient_column" in type(self.settings).model_fields
        return has_setting or self.truth.cases.patient_column is not None

    # `pack`

    def pack(self, layout: PhaseLayout, folder: Path, messages: Messages) -> Bundle:
        """Write any images into the folder, and give the labels that go with them."""
        raise self._lacks("`pack`")

    def leaderboard(self) -> Leaderboard:
        """The columns of the phase's leaderboard."""
        return Leaderboard("Score")

    def output_schemas(self) -> Mapping[str, Document]:
        """The JSON schema of each output that a participant writes, by its name."""
        return {}

    # The starter kit, which `pack` and `amend` write

    def public_settings(self) -> S:
        """The settings under which other labels are scored as these are."""
        return self.settings.model_copy(update={"submission": self.challenge.phase})

    def public_details(self) -> Document:
        """What `check` and `rehearse` need beside the settings and the public names."""
        return {}

    def starter_algorithm(self) -> Starter:
        """For an algorithm phase: what a job gets and writes, and an algorithm that does so."""
        if isinstance(self.settings, CaseSettings):
            return score_algorithm(self.settings, self.stacks())
        return Starter()

    def starter_file(self, ids: Sequence[str]) -> Starter:
        """For a file phase: the form of a submission, and a sample with these public ids."""
        if isinstance(self.settings, CaseSettings):
            return score_file(self.settings, ids)
        return Starter()

    # `audit`, whose errors also stop `pack` and `amend`

    def audit(self) -> Audit:
        """Score submissions that look at no image, and find the weak points."""
        raise self._lacks("`audit`")

    def stand_in(self) -> Any:
        """Predictions on which to time a plug-in's metrics, in a task that has such."""
        return None

    def resolution(self) -> Resolution:
        """The part of the audit that `split` shows."""
        return Resolution({}, "")

    def leaks(self) -> Iterable[Finding]:
        """What tells a label without an image."""
        return ()

    def free_scores(self) -> Iterable[Finding]:
        """The ranked metrics on which a submission does as well as a model without looking."""
        return ()

    def method(self) -> EstimateMethod:
        """How the Score is estimated on these labels."""
        challenge = self.challenge
        return challenge.task.resampling(self.truth, challenge.score_subset, self.settings).method

    def cohort_sizes(self) -> Mapping[str, int]:
        """The scored cases of each cohort."""
        return {name: len(cohort.rows) for name, cohort in self.truth.cohorts.items()}

    def flaws(self) -> list[Finding]:
        """What is wrong with the rules, however the cases are named and laid out."""
        return [*self.free_scores(), *about_cohorts(self.cohort_sizes(), self.truth.noun)]

    def allowed(self) -> set[ErrorKind]:
        """The kinds of error that pass. A preset's metric is its challenge's definition."""
        allowed = set(self.settings.allow or ())
        return allowed | set(FREE_SCORES) if self.settings.scores_as_its_preset else allowed

    def stacks(self) -> Mapping[str, int] | None:
        """The frames of each stack, where the labels name stacks."""
        return self.truth.cases.stacks

    def job_inputs(self) -> Mapping[str, int | None] | None:
        """What the folder `stacks` must hold: each name, with its frames if those are labelled."""
        return self.stacks()

    def job_labels(self) -> Mapping[str, Sequence[LabelledCase | None]]:
        """For each of `job_inputs`, the case of each frame or of the whole, unless excluded."""
        return {}

    def members(self) -> Mapping[str, Sequence[str]]:
        """Names to hold against another split's: first those of the units, then weaker signs."""
        cases = self.truth.cases
        names = [stem(name) if self.ids_are_file_names else name for name in cases.ids or ()]
        if cases.incomplete_patients is not None or not (cases.patients or names):
            raise self.patients_unknown()
        if cases.patients is not None:
            return {"patient": cases.patients.text(), self.truth.noun: names}
        return {self.truth.noun: names}

    def patients_unknown(self) -> LabelsError:
        """The refusal of `--against` for labels that do not name every patient."""
        return LabelsError(
            f"{self.source}: not every case has a patient, so --against cannot compare them. "
            "Fill them in, or name their column with --patient-column."
        )

    # `split`

    def classes(self) -> Sequence[Bools]:
        """The cases of each class to balance. A case may be in several, and in none is left out."""
        return [self.truth.cases.included]

    def split_units(self) -> SplitUnits:
        """Patients where they are known, and else cases."""
        cases = self.truth.cases
        return SplitUnits("patient" if cases.patients else self.truth.noun, cases.unit_numbers)

    def strata(self, messages: Messages) -> Strata:
        """What a split must keep together and balance: each case, once for each of its classes."""
        cases = self.truth.cases
        if (
            cases.patients is None
            and self.takes_patients
            and not schema.says_no_patients(self.settings)
        ):
            messages.note_on(
                self.source,
                "no column names the patients, so each case was placed by itself, and a "
                "patient may be in two phases. If there is such a column, give --patient-column.",
            )
        kind, rows = np.nonzero(self.classes())
        noun, unit = self.split_units()
        centres = centre_column(cases)
        centre = centres.sorted_codes().codes if centres else np.zeros_like(unit)
        return Strata(noun, unit[rows], kind, centre[rows])

    def rows_of(self, units: Bools) -> Ints:
        """The rows that go to a phase with these units, in rising order."""
        of_units = np.isin(self.split_units().of_case, np.flatnonzero(units))
        return np.flatnonzero(of_units & np.any(self.classes(), axis=0))

    def sheet_columns(self) -> Sequence[Column]:
        """The columns from which the task can read these labels again."""
        return [column for column in self.truth.cases.columns if not column.derived]

    def write_sheet(self, rows: Ints, path: Path) -> None:
        """Write the labels of some cases."""
        if not (columns := self.sheet_columns()):
            raise self._lacks("`split`")
        header = [column.name for column in columns]
        lines = zip(*(column.take(rows).text() for column in columns), strict=True)
        with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
            csv.writer(stream, lineterminator="\n").writerows(
                [cell if is_number(cell) else guarded(cell) for cell in line]
                for line in [header, *lines]
            )

    # `amend`

    def amend(self, exclude: Path | None, relabel: Path | None, messages: Messages) -> Amended:
        """The labels after the changes that these files list."""
        raise self._lacks("`amend`")

    def id_keys(self) -> Sequence[str]:
        """The headers of a column of ids in a list of changes, the likeliest first."""
        return ["id", "public_id", *schema.ID]

    def list_headers(self) -> Sequence[str]:
        """Beside the usual names, those that make the top row of a list of changes its header."""
        return self.id_keys()

    def rows_to_exclude(self, path: Path | None, messages: Messages) -> list[int]:
        """The rows of the cases and patients that a file lists, in its order."""
        if path is None:
            return []
        table = read_list(path, self.list_headers(), messages)
        return listed_rows(
            table, self.truth, self.id_keys(), messages, with_patients=self.takes_patients
        )

    def _lacks(self, what: str) -> UsageError:
        return UsageError(f"{what} does not apply to the {self.settings.task} task.")


AnyOrganiser = Organiser[Any, Any]


def centre_column(cases: CaseTable) -> Column | None:
    """The column that names each case's centre, if there is one."""
    return schema.CENTRE.first(Table("The labels", cases.columns, ()))


def organiser_type(task: AnyTask) -> type[AnyOrganiser]:
    """The task's own organiser, or the base class if it has none."""
    module = task.module("organiser")
    return module.ORGANISER if module else Organiser


def organiser_of(challenge: AnyChallenge, source: Path) -> AnyOrganiser:
    """The task's organiser, for the labels that were read from `source`."""
    return organiser_type(challenge.task)(challenge, source)


def ground_truth_in(path: Path) -> Path:
    """A folder that `pack` or `amend` wrote stands for the ground truth in it."""
    inner = path / "ground-truth"
    return inner if (path / TARBALL).is_file() and inner.is_dir() else path


def open_ground_truth(path: Path, flags: Flags, messages: Messages) -> AnyOrganiser:
    """Labels in any form."""
    path = ground_truth_in(path)
    return organiser_of(open_challenge(path, flags, messages), path)
