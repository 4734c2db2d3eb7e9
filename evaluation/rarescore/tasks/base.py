"""What a task must offer. Shared code knows tasks through this class alone."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from importlib import import_module
from types import ModuleType
from typing import Any, Generic, TypeVar

from rarescore.errors import UsageError
from rarescore.files.sources import FileSet
from rarescore.grand_challenge.cases import CaseList
from rarescore.remarks import Remarks
from rarescore.resamples import PairedDraws
from rarescore.results import Result
from rarescore.settings import Settings

S = TypeVar("S", bound=Settings)
T = TypeVar("T")
P = TypeVar("P")
R = TypeVar("R", bound=Result)


class Task(ABC, Generic[S, T, P, R]):
    """A task, with the types of its settings, truth, predictions and result."""

    settings_type: type[S]

    def part(self, name: str) -> ModuleType:
        """A module of the task's folder that only some commands load: `organiser` or `report`."""
        return import_module(f"{type(self).__module__.rpartition('.')[0]}.{name}")

    def claims(self, files: FileSet) -> bool:
        """Whether these labels or predictions look like this task's."""
        return False

    def usual_phase(self, truth: T, settings: S) -> str:
        """How submissions arrive when the settings do not say: 'algorithm' or 'file'."""
        return "file"

    @abstractmethod
    def describe(self, truth: T) -> str:
        """The labels in a few words."""

    @abstractmethod
    def upload_bytes(self, truth: T, settings: S) -> int:
        """Far more bytes than any honest submission takes, once unpacked."""

    @abstractmethod
    def read_truth(self, files: FileSet, settings: S, remarks: Remarks) -> T:
        """Checked labels."""

    @abstractmethod
    def read_submission(self, files: FileSet, truth: T, settings: S, remarks: Remarks) -> P:
        """Checked predictions that fit the labels."""

    def read_both(self, files: FileSet, settings: S, remarks: Remarks) -> tuple[T, P]:
        """Labels and predictions from the same files."""
        raise UsageError(f"{files.name}: these {settings.task} hold no labels. Give --labels.")

    def agreed_truth(self, truths: Mapping[str, T]) -> T:
        """The labels that these named submissions hold, if they all hold the same."""
        raise UsageError("These submissions cannot bring their own labels. Give --labels.")

    @abstractmethod
    def check(
        self, files: FileSet, listed: CaseList | FileSet | None, settings: S, remarks: Remarks
    ) -> str:
        """Read a submission against the `listed` cases, and say in a few words what it holds."""

    @abstractmethod
    def score(self, truth: T, submission: P, settings: S, remarks: Remarks) -> R:
        """The result that the leaderboard gets."""

    def explain(self, result: R, truth: T, submission: P, by: str | None, remarks: Remarks) -> R:
        """The result with what is safe only locally."""
        if by is not None:
            raise UsageError("--by does not apply to this task. Leave it out.")
        return result

    @abstractmethod
    def paired_draws(
        self, truth: T, submissions: Sequence[P], results: Sequence[R], settings: S
    ) -> PairedDraws:
        """The bootstrap samples that tell whether one submission is better than another."""


AnyTask = Task[Any, Any, Any, Any]
