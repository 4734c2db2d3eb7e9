"""From paths and flags to a challenge."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from rarescore.display import first_few, suggestion
from rarescore.errors import InputError, LabelsError, SubmissionError, blame
from rarescore.files.sources import FileSet, open_files
from rarescore.grand_challenge import SETTINGS
from rarescore.grand_challenge.cases import read_case_list
from rarescore.grand_challenge.ground_truth import read_settings_file
from rarescore.remarks import Remarks
from rarescore.settings import Settings
from rarescore.tasks import TASKS
from rarescore.tasks.base import AnyTask
from rarescore.tasks.challenge import AnyChallenge, Challenge, PathLike

Flags = Mapping[str, Any]


def task_named(name: str) -> AnyTask:
    """A task of the list, loaded when it is first needed."""
    task: AnyTask = import_module(f"{TASKS[name]}.task").TASK
    return task


def choose_task(values: Mapping[str, Any], name: str, files: FileSet) -> tuple[AnyTask, Settings]:
    """The task that the settings name, or else the first that claims the files."""
    wanted = values.get("task")
    if wanted is None:
        claimed = (task for task in map(task_named, TASKS) if task.claims(files))
        task = next(claimed, None) or task_named(next(iter(TASKS)))
    elif isinstance(wanted, str) and wanted in TASKS:
        task = task_named(wanted)
    else:
        fault = f"task must be one of {first_few(list(TASKS))}.{suggestion(str(wanted), TASKS)}"
        raise LabelsError(f"{name}: {fault}", public=f"{SETTINGS}: {fault}")
    return task, task.settings_type.from_file(values, name)


def open_challenge(labels: PathLike, flags: Flags, remarks: Remarks) -> AnyChallenge:
    """Labels from a file, a ground-truth folder or its tarball. Flags override its settings."""
    with blame(LabelsError):
        values, name, files = read_settings_file(open_files(labels))
        task, settings = choose_task(values, name, files)
        settings = settings.override(flags, flags=True)
        return Challenge(task, settings, task.read_truth(files, settings, remarks))


def open_pair(
    predictions: PathLike, labels: PathLike | None, flags: Flags, remarks: Remarks
) -> tuple[AnyChallenge, Any]:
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
        return task.check(files, listed, settings, remarks)
    except InputError as error:
        remarks.problem(error)
        return "nothing readable"
