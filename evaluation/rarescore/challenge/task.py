"""What a task must offer. Shared code knows tasks through this class alone."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeAlias, TypeVar

from rarescore import limits
from rarescore.files.columns import Column
from rarescore.files.sources import FileSet
from rarescore.inputs.cases import CaseTable, GroundTruth, Study, Subset
from rarescore.inputs.schema import require_group_columns
from rarescore.messages import Message, Messages, RarescoreError, UsageError
from rarescore.scoring.bootstrap import StratifiedBootstrap
from rarescore.scoring.plan import ScoringSettings, metric_text
from rarescore.scoring.resampling import MetricInput, Resampling, Units, number_units
from rarescore.scoring.result import Result

if TYPE_CHECKING:
    from rarescore.grand_challenge.case_list import CaseList

S = TypeVar("S", bound=ScoringSettings)
T = TypeVar("T", bound=GroundTruth)
P = TypeVar("P")
M = TypeVar("M")
Listed: TypeAlias = "CaseList | FileSet | None"
"""What `check --cases` was given."""


class Resemblance(IntEnum):
    """How much some files look like a task's labels or predictions."""

    NONE = 0
    POSSIBLE = 1
    """The task gets them if a flag such as `--preset` asks for it."""
    LIKELY = 2
    """The task gets them unless the default task can read them."""
    CERTAIN = 3


class Task(ABC, Generic[S, T, P, M]):
    """A kind of challenge. It has no state.

    Its types are those of its settings, its ground truth, a submission's predictions, and those
    predictions once they are matched to the ground truth. Only the abstract methods must be
    written. Bootstrap samples, cohorts, groups and paired tests then follow from `Challenge`.
    """

    settings_type: ClassVar[type[ScoringSettings]]
    checks_images: ClassVar[bool] = False
    """Whether `check` holds a submission against the folder of `--images`."""
    reader_remedy: ClassVar[str | None] = None
    """How to compare with a human reader's answers, in a task that takes no `--threshold`."""
    reads_jobs: ClassVar[bool] = True
    """Whether it can have an algorithm phase without a plug-in's `read_job`."""

    @abstractmethod
    def read_labels(self, files: FileSet, settings: S, messages: Messages) -> T:
        """The checked ground truth."""

    @abstractmethod
    def read_predictions(
        self, files: FileSet, truth: T, settings: S, messages: Messages, *, public: bool
    ) -> P:
        """Checked predictions that fit the labels.

        If `public`, this is the platform: only the phase's form of submission is taken, and no
        outcome may confirm a guess at one hidden name. `match_cases` keeps to that.
        """

    @abstractmethod
    def match(self, truth: T, predictions: P, settings: S) -> M:
        """Predictions beside the labels, in a form from which any rows can be measured."""

    @abstractmethod
    def metric_inputs(
        self, matched: M, subset: Subset, metrics: Sequence[Any]
    ) -> list[MetricInput]:
        """What each of some of the plan's metrics is measured on, within a subset of the cases."""

    def module(self, name: str) -> ModuleType | None:
        """The `organiser` or `report` module of the task's folder, if it has one."""
        path = f"{type(self).__module__.rpartition('.')[0]}.{name}"
        return import_module(path) if find_spec(path) else None

    # Recognising and reading files

    def resemblance(self, files: FileSet) -> Resemblance:
        """Whether these labels or predictions look like this task's."""
        return Resemblance.POSSIBLE

    def explain(self, files: FileSet, error: RarescoreError) -> RarescoreError:
        """Another task's refusal of some files, which names this task if they look like its own."""
        return error

    def settings_for(self, truth: T, settings: S) -> S:
        """The settings, with what the form of the labels implies."""
        return settings

    def phase(self, truth: T, settings: S) -> str:
        """How submissions arrive on the platform: 'algorithm' or 'file'."""
        return settings.submission or "file"

    def upload_bytes(self, truth: T, settings: S) -> int:
        """Far more bytes than any honest submission takes, once unpacked."""
        return limits.upload_of_scores(truth.cases.count)

    def read_study(
        self, files: FileSet, truth: T | None, settings: S, study: Study, messages: Messages
    ) -> tuple[T, P]:
        """Local predictions that may leave out or repeat cases, and the labels of their rows.

        Without a `truth`, the files must hold the labels too.
        """
        if study.partial:
            raise UsageError(f"--partial does not apply to {settings.task}. Leave it out.")
        if truth is None:
            truth = self.labels_beside_predictions(files, settings, messages)
        return truth, self.read_predictions(files, truth, settings, messages, public=False)

    def labels_beside_predictions(self, files: FileSet, settings: S, messages: Messages) -> T:
        """The labels in files that hold a submission too."""
        raise UsageError(f"{files.name}: these {settings.task} hold no labels. Give --labels.")

    def agreed_labels(self, truths: Mapping[str, T]) -> T:
        """One of the labels that these submissions brought themselves, if they all agree."""
        raise UsageError("These submissions cannot bring their own labels. Give --labels.")

    def check(self, files: FileSet, listed: Listed, settings: S, messages: Messages) -> str:
        """Read a submission against the `listed` cases, and say in a few words what it holds."""
        raise UsageError(f"`check` does not apply to {settings.task}. Use `rarescore score`.")

    # Sampling subsets of the cases

    def shortfall(self, truth: T, subset: Subset, metric: Any, fewest: int) -> str | None:
        """A public clause on why a metric has no value, if it has under `fewest` of some cases."""
        return f"there are under {fewest} {truth.noun}s" if len(subset.rows) < fewest else None

    def units(self, truth: T, subset: Subset, settings: S) -> Units:
        """What a sample of a subset draws: patients where they are known, and else cases."""
        cases = truth.cases
        name = "patient" if cases.patients else truth.noun
        return number_units(name, cases.unit_numbers, counted=subset.mask(cases.count))

    def resampling(self, truth: T, subset: Subset, settings: S) -> Resampling:
        """How the estimates on a subset come about."""
        return full_set_bootstrap(self.units(truth, subset, settings), settings)

    def group_columns(self, truth: T, matched: M, by: Sequence[str]) -> list[Column]:
        """The columns that `--by` names, with a cell for each row of the labels."""
        fault = "the labels have no such column with one value for each case"
        return require_group_columns(truth.cases.columns, by, fault)

    # Completing a result

    def add_details(self, result: Result, matched: M, pooled: Result | None) -> Result:
        """The task's own type of result. A group gets that of all cases as `pooled`, if any."""
        return result

    def messages(self, result: Any, matched: M, *, public: bool) -> Iterable[Message]:
        """What there is to say of a detailed result. If `public`, local advice need not be made."""
        return ()

    def signature(self, result: Result, truth: T) -> Mapping[str, object]:
        """Every setting that affects a number.

        Detection and events list theirs in full, since published signatures fix their order.
        """
        return signature_parts(result)


AnyTask = Task[Any, Any, Any, Any]


def listed_cases(listed: Listed) -> CaseTable | None:
    """The cases that a cases.json names, if `check` was given one that names any."""
    if listed is None or isinstance(listed, FileSet) or not listed.ids:
        return None
    return CaseTable(len(listed.ids), listed.ids)


def full_set_bootstrap(units: Units, settings: ScoringSettings) -> StratifiedBootstrap:
    """Samples that are as large as the set of these units."""
    return StratifiedBootstrap(units=units, iterations=settings.iterations, seed=settings.seed)


def signature_parts(result: Result, **of_task: object) -> dict[str, object]:
    """The settings that every task has, around those of its own."""
    settings = result.settings
    return {
        "task": settings.task,
        "seed": settings.seed,
        "iterations": settings.iterations,
        **result.resampling.signature,
        **of_task,
        "cohorts": settings.cohort_column,
        "score_cohort": settings.score_cohort,
        "metrics": ";".join(map(metric_text, settings.plan.metrics)),
        "score": settings.plan.score.signature,
        "decimals": settings.decimals,
        "tag": settings.tag,
    }
