"""What a task must offer, and the way from paths to a result that all tasks share."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, Protocol, cast

from rarescore.arrays import Floats
from rarescore.display import first_few, suggestion
from rarescore.errors import InputError, LabelsError, SubmissionError, blame
from rarescore.files.sources import FileSet, open_files
from rarescore.grand_challenge import SETTINGS
from rarescore.grand_challenge.cases import CaseList, read_case_list
from rarescore.grand_challenge.ground_truth import read_settings_file
from rarescore.remarks import Remarks
from rarescore.resamples import PairedDraws
from rarescore.results import Result
from rarescore.settings import Settings

# To add a task, write a package with a module that fits `Task`, and list it here. Where the
# settings name no task, the first that claims the files gets them, and failing that the first.
TASKS = {
    "detection": "rarescore.tasks.detection.task",
    "events": "rarescore.tasks.events.task",
}

PathLike = str | os.PathLike[str]
Flags = Mapping[str, Any]


class Task(Protocol):
    """A task's module. The types of its settings, truth, cases and submission are its own."""

    settings_type: type[Settings]

    def claims(self, files: FileSet) -> bool:
        """Whether these labels or predictions look like this task's."""

    def usual_phase(self, truth: Any) -> str:
        """How submissions arrive when the settings do not say: 'algorithm' or 'file'."""

    def describe(self, truth: Any) -> str:
        """The labels in a few words."""

    def read_truth(self, files: FileSet, settings: Any, remarks: Remarks) -> Any:
        """Checked labels."""

    def read_submission(self, files: FileSet, truth: Any, settings: Any, remarks: Remarks) -> Any:
        """Checked predictions that fit the labels."""

    def read_both(self, files: FileSet, settings: Any, remarks: Remarks) -> tuple[Any, Any]:
        """Labels and predictions from the same files."""

    def score(self, truth: Any, submission: Any, settings: Any, remarks: Remarks) -> Result:
        """The result that the leaderboard gets."""

    def explain(
        self, result: Any, truth: Any, submission: Any, by: str | None, remarks: Remarks
    ) -> Result:
        """The result with what is safe only locally."""

    def leaderboard_draws(self, truth: Any, submission: Any, result: Any) -> Mapping[str, Floats]:
        """Metrics by key, the ranked one first, on draws that are the same for every team."""

    def paired_draws(
        self, truth: Any, submissions: Sequence[Any], results: Sequence[Any], settings: Any
    ) -> PairedDraws:
        """The draws that tell whether one submission is better than another."""

    def read_cases(self, listed: CaseList | FileSet, settings: Any, remarks: Remarks) -> Any:
        """What a submission must cover."""

    def check(self, files: FileSet, cases: Any, settings: Any, remarks: Remarks) -> str:
        """Read a submission without labels, and say in a few words what it holds."""


@dataclass(frozen=True)
class Challenge:
    """A task with its settings and labels."""

    task: Task
    settings: Settings
    truth: Any

    @property
    def phase(self) -> str:
        """How submissions arrive on the platform."""
        return self.settings.submission or self.task.usual_phase(self.truth)

    def read(self, path: PathLike, remarks: Remarks, *, on_platform: bool = False) -> Any:
        """A submission. Locally any form will do; the platform takes its phase's alone."""
        phase = self.phase if on_platform else None
        settings = self.settings.model_copy(update={"submission": phase})
        with blame(SubmissionError):
            files = open_files(path, confined=on_platform)
            if on_platform:
                files = replace(files, name="The submission")
            return self.task.read_submission(files, self.truth, settings, remarks)

    def score(self, submission: Any, remarks: Remarks) -> Result:
        """The result that the leaderboard gets."""
        return self.task.score(self.truth, submission, self.settings, remarks)

    def score_locally(self, submission: Any, remarks: Remarks, by: str | None = None) -> Result:
        """That result, with what would be unsafe in public."""
        result = self.score(submission, remarks)
        return self.task.explain(result, self.truth, submission, by, remarks)


def _tasks() -> Iterator[Task]:
    return (cast(Task, import_module(module)) for module in TASKS.values())


def choose_task(values: Mapping[str, Any], name: str, files: FileSet) -> tuple[Task, Settings]:
    """The task that the settings name, or else the first that claims the files."""
    wanted = values.get("task")
    if wanted is None:
        task = next((task for task in _tasks() if task.claims(files)), next(_tasks()))
    elif isinstance(wanted, str) and wanted in TASKS:
        task = cast(Task, import_module(TASKS[wanted]))
    else:
        fault = f"task must be one of {first_few(list(TASKS))}.{suggestion(str(wanted), TASKS)}"
        raise LabelsError(f"{name}: {fault}", public=f"{SETTINGS}: {fault}")
    return task, task.settings_type.from_file(values, name)


def open_challenge(labels: PathLike, flags: Flags, remarks: Remarks) -> Challenge:
    """Labels from a file, a ground-truth folder or its tarball. Flags override its settings."""
    with blame(LabelsError):
        values, name, files = read_settings_file(open_files(labels))
        task, settings = choose_task(values, name, files)
        settings = settings.override(flags, flags=True)
        return Challenge(task, settings, task.read_truth(files, settings, remarks))


def open_pair(
    predictions: PathLike, labels: PathLike | None, flags: Flags, remarks: Remarks
) -> tuple[Challenge, Any]:
    """A challenge and one submission. Without `labels`, the predictions must hold them."""
    if labels is not None:
        challenge = open_challenge(labels, flags, remarks)
        return challenge, challenge.read(predictions, remarks)
    with blame(SubmissionError):
        files = open_files(predictions)
        task, settings = choose_task({}, SETTINGS, files)
        settings = settings.override(flags, flags=True)
        truth, submission = task.read_both(files, settings, remarks)
    return Challenge(task, settings, truth), submission


def check_submission(
    predictions: PathLike, cases: PathLike | None, flags: Flags, remarks: Remarks
) -> str:
    """Gather every problem of a submission in `remarks`, and say what it holds."""
    values: Mapping[str, Any] = {}
    name, listed = SETTINGS, None
    if cases is not None:
        with blame(LabelsError):
            given = open_files(cases)
            if case_list := read_case_list(given):
                values, name = {**case_list.settings, "task": case_list.task}, given.name
            else:
                values, name, given = read_settings_file(given)
            listed = case_list or given
    try:
        files = open_files(predictions)
        task, settings = choose_task(values, name, files)
        settings = settings.override(flags, flags=True).model_copy(update={"submission": None})
        with blame(LabelsError):
            wanted = None if listed is None else task.read_cases(listed, settings, Remarks())
        return task.check(files, wanted, settings, remarks)
    except InputError as error:
        remarks.problem(error)
        return "nothing readable"
