"""From paths and flags to a challenge."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from rarescore.challenge.challenge import (
    TASKS,
    AnyChallenge,
    Challenge,
    PathLike,
    as_ordinary,
    naming_other_tasks,
    read_challenge,
    task_named,
)
from rarescore.challenge.runs import (
    note_unused_groups,
    note_validation_sets,
    table_of,
    with_groups_as_patients,
)
from rarescore.challenge.task import AnyTask, Listed, Resemblance, S, listed_cases
from rarescore.display import first_few, printable, suggestion
from rarescore.files.sources import FileSet, open_files
from rarescore.grand_challenge import SETTINGS
from rarescore.grand_challenge.ground_truth import read_settings, read_settings_file
from rarescore.grand_challenge.jobs import without_additional_inputs
from rarescore.inputs.cases import EACH_CASE_ONCE, Study
from rarescore.messages import (
    InputError,
    LabelsError,
    Messages,
    RarescoreError,
    SubmissionError,
    UsageError,
    blame,
)
from rarescore.plugin import READERS, SUBMISSION_READERS, Plugin
from rarescore.presets import preset_names, read_preset

Flags = Mapping[str, Any]
Trial = Callable[[AnyTask, FileSet, Any], object]
"""Has a task read some files under its settings, and raises its refusal."""


def _as_labels(task: AnyTask, files: FileSet, settings: Any) -> object:
    return read_challenge(task, files, settings, Messages())


def _as_predictions(task: AnyTask, files: FileSet, settings: Any) -> object:
    return task.check(files, None, settings, Messages())


def choose_task(
    values: Mapping[str, Any],
    name: str,
    files: FileSet | None,
    given: Flags,
    *,
    flags: bool = True,
    messages: Messages | None = None,
    trial: Trial | None = _as_labels,
) -> tuple[AnyTask, Any]:
    """A task and its settings: the labels' own, then `--preset`, `--settings` and other flags.

    The task is the one that the settings name, or else the first that the files resemble, or else
    the default. Where that is only likely, the default gets the files if it passes the `trial`.
    """
    given, layers = dict(given), [(values, name)]
    preset, plugin = given.pop("preset", None), Plugin.open(given.pop("plugin", None))
    given.pop("images", None)  # that folder goes with the files of the labels
    if isinstance(path := given.pop("settings", None), Mapping):
        given = {**path, **{key: value for key, value in given.items() if value is not None}}
        if preset and "preset" in path:
            raise UsageError("settings names a preset itself. Leave out one of the two.")
    elif path is not None:
        with blame(LabelsError):
            layers.append((read_toml(path, messages), printable(str(path))))

    def settings_of(task: AnyTask) -> Any:
        settings = task.settings_type.from_file(values, name)
        settings = settings.override({"preset": preset}, flags=flags)
        for keys, source in layers[1:]:
            if preset and "preset" in keys:
                raise UsageError(f"{source}: this names a preset itself. Leave out --preset.")
            settings = settings.with_file(keys, source)
        return with_plugin(settings.override(given, flags=flags), plugin)

    if named := _named_task(layers, files, {**given, "preset": preset or given.get("preset")}):
        return named, settings_of(named)
    default = task_named(next(iter(TASKS)))
    task, resemblance = _recognised(files) or (default, Resemblance.CERTAIN)
    if (
        resemblance is Resemblance.LIKELY
        and files
        and trial
        and _passes(lambda: settings_of(default))
    ):
        if not _passes(lambda: settings_of(task)):
            task = default
        elif _passes(lambda: trial(default, files, settings_of(default))):
            (messages or Messages()).note(
                f"{files.name}: each case is taken as a whole. If this is about "
                f"{settings_of(task).task}, say so with task in the settings, or give a preset."
            )
            task = default
    return task, settings_of(task)


def with_plugin(settings: S, plugin: Plugin | None) -> S:
    """The settings with the user's plug-in, which must be the one whose hash they hold, if any.

    They get its hash if scoring needs it, so that `pack` records that.
    """
    if (wanted := settings.plugin_sha256) and wanted != (plugin and plugin.sha256):
        given = "none was given. Add --plugin FILE."
        if plugin:
            given = (
                f"{plugin.path} has {plugin.sha256[:12]}. Give --plugin that file. To change it on "
                f"purpose, remove plugin_sha256 from the ground truth's {SETTINGS}, and pack that "
                "folder again."
            )
        raise LabelsError(
            f"This phase needs the plug-in whose SHA-256 starts with {wanted[:12]}, but {given}",
            public="The image does not hold the plug-in with which the ground truth was packed.",
        )
    if plugin is None:
        return settings
    changes: dict[str, object] = {"plugin": plugin}
    if settings.task == "custom" or plugin.has(*SUBMISSION_READERS):
        changes["plugin_sha256"] = plugin.sha256
    elif not plugin.has(*READERS):
        raise UsageError(
            f"{plugin.path}: this has none of {', '.join(READERS)}, and no metric is of the kind "
            "plugin, so it would have no effect. Check the names, or leave it out."
        )
    if settings.submission is None and plugin.has("read_job") and not plugin.has("read_upload"):
        changes["submission"] = "algorithm"
    return settings.model_copy(update=changes)


def _passes(attempt: Callable[[], object]) -> bool:
    try:
        attempt()
    except RarescoreError:
        return False
    return True


def _named_task(
    layers: Sequence[tuple[Mapping[str, Any], str]], files: FileSet | None, given: Flags
) -> AnyTask | None:
    """The task that a settings file names, or else that the flags name, if it suits the files."""
    for values, name in layers[::-1]:
        wanted = _named_in(values)
        if isinstance(wanted, str) and wanted in TASKS:
            return task_named(wanted)
        if wanted is not None:
            fault = f"task must be one of {first_few(list(TASKS))}.{suggestion(str(wanted), TASKS)}"
            raise LabelsError(f"{name}: {fault}", public=f"{SETTINGS}: {fault}")
    if (asked := _named_in(given)) not in list(TASKS):
        return None
    task = task_named(asked)
    return task if not files or _resemblance(task, files) >= Resemblance.POSSIBLE else None


def _recognised(files: FileSet | None) -> tuple[AnyTask, Resemblance] | None:
    """The first task whose files these are likely or certain to be."""
    for task in map(task_named, TASKS):
        if files and (resemblance := _resemblance(task, files)) >= Resemblance.LIKELY:
            return task, resemblance
    return None


def _resemblance(task: AnyTask, files: FileSet) -> Resemblance:
    try:
        return task.resemblance(files)
    except InputError:  # whichever task reads the files will say what is wrong
        return Resemblance.POSSIBLE


def _named_in(values: Mapping[str, Any]) -> Any:
    """The task that some settings name, themselves or through their preset."""
    if values.get("task") is None and values.get("preset") and values["preset"] in preset_names():
        return read_preset(values["preset"]).get("task")
    metrics = values.get("metrics")
    for keys in metrics.values() if isinstance(metrics, Mapping) else ():
        if isinstance(keys, Mapping) and keys.get("kind") == "plugin":
            return values.get("task") or "custom"
    return values.get("task")


def read_toml(path: PathLike, messages: Messages | None) -> dict[str, Any]:
    """The keys of a settings file, whatever it is called."""
    files = open_files(path)
    if not files.single:
        raise LabelsError(f"{files.name}: this is no single file. Give a TOML file of settings.")
    values = read_settings(files.sources[0], messages)
    if values.pop("labels_file", None) and messages:
        messages.note_on(files.name, "labels_file plays no part, since the labels are given apart.")
    return values


def tagged(settings: S, files: FileSet, column: str | None = None) -> S:
    """The settings with a tag that differs with the labels. Without the key, it tells nothing.

    `column` is that of a flag which reads other labels from the same files.
    """
    if settings.tag_key is None:
        return settings
    import hmac

    content = b"".join(source.read() for source in files.data()) + (column or "").encode()
    tag = hmac.digest(settings.tag_key.encode(), content, "sha256").hex()[:12]
    return settings.model_copy(update={"tag": tag})


def _settings_and_labels(
    given: FileSet, flags: Flags, messages: Messages | None = None
) -> tuple[dict[str, Any], str, FileSet]:
    """As `read_settings_file`. A plug-in reads the labels, unless rarescore has written them."""
    values, name, files = read_settings_file(replace(given, images=flags.get("images")), messages)
    plugin = Plugin.open(flags.get("plugin"))
    if plugin is None or values.keys() >= {"labels_file", "tag_key"}:
        return values, name, files
    from rarescore.challenge.plugin_readers import labels_by_plugin

    return values, name, labels_by_plugin(plugin, given, files)


def open_challenge(labels: PathLike | FileSet, flags: Flags, messages: Messages) -> AnyChallenge:
    """Labels from a file, a ground-truth folder or its tarball. Flags override its settings."""
    with blame(LabelsError):
        files = labels if isinstance(labels, FileSet) else open_files(labels)
        values, name, files = _settings_and_labels(files, flags, messages)
        task, settings = choose_task(values, name, files, flags, messages=messages)
        settings = tagged(settings, files, flags.get("label_column"))
        with naming_other_tasks(task, files):
            return read_challenge(task, files, settings, messages)


def open_as_task(
    task_name: str, labels: FileSet, changes: Flags, messages: Messages
) -> AnyChallenge:
    """Labels for the Python function of one task, whose arguments override their settings."""
    values, name, files = _settings_and_labels(labels, changes)
    task, settings = choose_task({"task": task_name, **values}, name, None, changes, flags=False)
    if settings.task != task_name:
        raise LabelsError(f"{name}: these settings are for {settings.task}, not for {task_name}.")
    return read_challenge(task, files, tagged(settings, files), messages)


def open_pair(
    predictions: PathLike,
    labels: PathLike | None,
    flags: Flags,
    messages: Messages,
    study: Study = EACH_CASE_ONCE,
) -> tuple[AnyChallenge, Any]:
    """A challenge and one submission. Without `labels`, the predictions must hold them."""
    predictions = table_of(predictions)
    note_validation_sets([predictions], messages)
    if labels is not None:
        note_unused_groups([predictions], flags, messages)
        return open_challenge(labels, flags, messages).read_study(predictions, study, messages)
    flags = with_groups_as_patients([predictions], flags, messages)
    return _open_labelled(predictions, flags, messages, study)


def _open_labelled(
    predictions: PathLike, flags: Flags, messages: Messages, study: Study = EACH_CASE_ONCE
) -> tuple[AnyChallenge, Any]:
    def trial(task: AnyTask, files: FileSet, settings: Any) -> object:
        return read_labelled(task, files, settings, study, Messages())

    with blame(SubmissionError):
        files = open_files(predictions)
        task, settings = choose_task({}, SETTINGS, files, flags, messages=messages, trial=trial)
        return read_labelled(task, files, settings, study, messages)


def read_labelled(
    task: AnyTask, files: FileSet, settings: Any, study: Study, messages: Messages
) -> tuple[AnyChallenge, Any]:
    """A challenge and a submission from the same files."""
    if settings.plugin and settings.plugin.has(*READERS):
        raise UsageError("A plug-in's readers take labels and predictions apart. Give --labels.")
    truth, predictions = task.read_study(files, None, settings, study, messages)
    return Challenge.of(task, settings, truth), predictions


def open_shared(paths: Mapping[str, Path], flags: Flags, messages: Messages) -> AnyChallenge:
    """A challenge from the labels that submissions hold themselves."""
    flags = with_groups_as_patients(paths.values(), flags, messages)
    found, faults = {}, []
    for name, path in paths.items():
        try:
            found[name] = _open_labelled(path, flags, Messages())[0]
        except (SubmissionError, UsageError) as error:  # reading it again will tell
            faults.append(error)
    if not found:
        raise faults[0]
    messages.note(f"The labels are those of {first_few(list(found))}.")
    task = next(iter(found.values())).task
    truth = task.agreed_labels({name: each.truth for name, each in found.items()})
    return next(each for each in found.values() if each.truth is truth)


def check_submission(
    predictions: PathLike, cases: PathLike | None, flags: Flags, messages: Messages
) -> str:
    """Gather every problem of a submission in `messages`, and say what it holds."""
    from rarescore.grand_challenge.case_list import read_case_list

    values: Mapping[str, Any] = {}
    name, listed = SETTINGS, None
    if cases is not None:
        with blame(LabelsError):
            given = open_files(cases)
            if case_list := read_case_list(given):
                values, name = {**case_list.settings, "task": case_list.task}, given.name
            else:
                values, name, given = _settings_and_labels(given, flags)
                if _recognised(given):  # the labels tell the task, as they do for `score`
                    values = {**values, "task": choose_task(values, name, given, flags)[1].task}
            listed = case_list or given
    try:
        files = without_additional_inputs(open_files(predictions))
        if flags.get("plugin"):  # its own format tells nothing of the task, but its table does
            files = _read_for_check(files, listed, values, name, flags, messages)
        task, settings = choose_task(
            values, name, files, flags, messages=messages, trial=_as_predictions
        )
        if settings.plugin and not (cases or flags.get("settings") or flags.get("preset")):
            messages.warn(
                f"A plug-in does not tell its task, so this was checked as {settings.task}. If "
                "that is wrong, give --cases or --settings."
            )
        if (images := flags.get("images")) and not task.checks_images:
            raise UsageError(f"--images does not apply to the {settings.task} task. Leave it out.")
        with naming_other_tasks(task, files):
            return task.check(replace(files, images=images), listed, settings, messages)
    except (InputError, SubmissionError) as error:
        messages.problem(error)
        return "nothing readable"


def _read_for_check(
    files: FileSet, listed: Listed, values: Flags, name: str, flags: Flags, messages: Messages
) -> FileSet:
    """What a plug-in's readers make of a submission. The cases tell what each job ran on."""
    labels, cases = listed if isinstance(listed, FileSet) else None, listed_cases(listed)
    task, settings = choose_task(values, name, labels, flags)
    if labels:
        with suppress(RarescoreError):  # a plain list of ids holds no labels
            cases = task.read_labels(labels, settings, Messages()).cases
    with as_ordinary(files, settings, cases, messages) as (table, _):
        return table
