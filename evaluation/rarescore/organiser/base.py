"""What a task offers to the organiser's commands. Only `pack` and `audit` must be written.

A task's `organiser` module names its subclass `ORGANISER`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple

from rarescore.arrays import Bools, Ints
from rarescore.challenge.challenge import AnyChallenge, Challenge
from rarescore.challenge.opening import Flags, open_challenge
from rarescore.challenge.task import S, T
from rarescore.display import flag
from rarescore.files.columns import Column
from rarescore.files.output import Document
from rarescore.grand_challenge.ground_truth import CaseList
from rarescore.inputs.outputs import CaseSettings
from rarescore.messages import InputError, LabelsError, Messages, UsageError
from rarescore.organiser.bundle import TARBALL, Bundle, Leaderboard
from rarescore.organiser.changes import Relabelled
from rarescore.organiser.findings import FREE_SCORES, Audit, Finding, Resolution, about_cohorts
from rarescore.organiser.leaks import LabelledCase
from rarescore.organiser.sockets import Sockets, score_sockets
from rarescore.scoring.resampling import EstimateMethod
from rarescore.settings import ErrorKind, Settings

FRAMES = 384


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


class Strata(NamedTuple):
    """Rows to balance in a split: each belongs to a unit, and has a class and a centre."""

    noun: str
    """What a unit is, such as a patient. It is never divided."""
    unit: Ints
    kind: Ints
    centre: Ints


def require_all_patients_or_none(patients: Column | None, source: Path, messages: Messages) -> None:
    """Refuse to split labels in which only some cases have a patient, and note if none has."""
    if patients is None:
        messages.note_on(
            source,
            "no column names the patients, so each case was placed by itself, and a "
            "patient may be in two phases. If there is such a column, give --patient-column.",
        )
    elif "" in patients.codes().values:
        raise InputError(
            f"{source}: some cases have no patient, so a patient could end up in two phases. "
            "Fill in every patient."
        )


class Amended(NamedTuple):
    """A ground truth after changes."""

    settings: Settings
    labels: object
    excluded: list[str]
    relabelled: list[Relabelled]
    blank: Mapping[str, Sequence[int]]
    """The excluded frames of each stack that has any, those of earlier amendments too."""


class Organiser(ABC, Generic[S, T]):
    """One ground truth, as its organiser works on it."""

    noun: ClassVar[str] = "case"
    """What has an id."""
    sheet_suffix = ".csv"
    """The kind of file that `write_sheet` writes."""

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
        return self.challenge.truth.describe()

    @abstractmethod
    def pack(self, layout: PhaseLayout, folder: Path, messages: Messages) -> Bundle:
        """Write any images into the folder, and give the labels that go with them."""

    @abstractmethod
    def audit(self) -> Audit:
        """Score submissions that look at no image, and find the weak points."""

    def resolution(self) -> Resolution:
        """The part of the audit that `split` shows."""
        audit = self.audit()
        return Resolution(audit.resolution, audit.resolution_text)

    def leaks(self) -> Iterable[Finding]:
        """What tells a label without an image."""
        return ()

    def free_scores(self) -> Iterable[Finding]:
        """The ranked metrics on which a submission does as well as a model without looking."""
        return ()

    def method(self) -> EstimateMethod:
        """How the Score is estimated on these labels."""
        return "full-set"

    def cohort_sizes(self) -> Mapping[str, int]:
        """The scored cases of each cohort."""
        return {}

    def flaws(self) -> list[Finding]:
        """What is wrong with the rules, however the cases are named and laid out."""
        return [*self.free_scores(), *about_cohorts(self.cohort_sizes(), self.noun)]

    def allowed(self) -> set[ErrorKind]:
        """The kinds of error that pass. A preset's metric is its challenge's definition."""
        allowed = set(self.settings.allow or ())
        return allowed | set(FREE_SCORES) if self.settings.scores_as_its_preset else allowed

    def leaderboard(self) -> Leaderboard:
        """The columns of the phase's leaderboard."""
        return Leaderboard("Score")

    def output_schemas(self) -> Mapping[str, Document]:
        """The JSON schema of each output that a participant writes, by its name."""
        return {}

    def stacks(self) -> Mapping[str, int] | None:
        """The frames of each stack, where the labels name stacks."""
        return None

    def job_inputs(self) -> Mapping[str, int | None] | None:
        """What the folder `stacks` must hold: each name, with its frames if those are labelled."""
        return self.stacks()

    def job_labels(self) -> Mapping[str, Sequence[LabelledCase | None]]:
        """For each of `job_inputs`, the case of each frame or of the whole, unless excluded."""
        return {}

    def members(self) -> Mapping[str, Sequence[str]]:
        """Names to hold against another split's: first those of the units, then weaker signs."""
        raise self._lacks("--against")

    def strata(self, messages: Messages) -> Strata:
        """What `split` must keep together, and what it must balance."""
        raise self._lacks("`split`")

    def write_sheet(self, units: Bools, path: Path) -> None:
        """Write the labels of some of the units of `strata`."""
        raise self._lacks("`split`")

    def amend(self, exclude: Path | None, relabel: Path | None, messages: Messages) -> Amended:
        """The labels after the changes that these files list."""
        raise self._lacks("`amend`")

    def patients_unknown(self) -> LabelsError:
        """The refusal of `--against` for labels that do not name every patient."""
        return LabelsError(
            f"{self.source}: not every case has a patient, so --against cannot compare them. "
            "Fill them in, or name their column with --patient-column."
        )

    def _lacks(self, what: str) -> UsageError:
        return UsageError(f"{what} does not apply to the {self.settings.task} task.")


AnyOrganiser = Organiser[Any, Any]


def organiser_of(challenge: AnyChallenge, source: Path) -> AnyOrganiser:
    """The task's own organiser, for the labels that were read from `source`."""
    found: AnyOrganiser = challenge.task.module("organiser").ORGANISER(challenge, source)
    return found


def ground_truth_in(path: Path) -> Path:
    """A folder that `pack` or `amend` wrote stands for the ground truth in it."""
    inner = path / "ground-truth"
    return inner if (path / TARBALL).is_file() and inner.is_dir() else path


def open_ground_truth(path: Path, flags: Flags, messages: Messages) -> AnyOrganiser:
    """Labels in any form."""
    path = ground_truth_in(path)
    return organiser_of(open_challenge(path, flags, messages), path)
