"""A task with its settings and labels, and the way from a submission's files to its result."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, Generic, Self, cast

from rarescore import limits
from rarescore.challenge.task import AnyTask, M, P, S, T, Task
from rarescore.display import first_few
from rarescore.files.sources import FileSet, open_files
from rarescore.grand_challenge.jobs import without_additional_inputs
from rarescore.inputs.cases import EACH_CASE_ONCE, CaseTable, Study, Subset
from rarescore.messages import (
    LabelsError,
    Message,
    Messages,
    RarescoreError,
    SubmissionError,
    blame,
    public_warning,
)
from rarescore.plugin import SUBMISSION_READERS, PluginError
from rarescore.scoring.engine import measure, reason_for
from rarescore.scoring.plan import FEWEST_CASES, key_of, sign
from rarescore.scoring.result import R, Result, cautions_of_parts

TASKS = {
    "detection": "rarescore.tasks.detection",
    "events": "rarescore.tasks.events",
    "lesions": "rarescore.tasks.lesions",
    "custom": "rarescore.tasks.custom",
}
"""The folder of each task, whose `task` module holds its `TASK`. The first is the default."""

_MOST_COHORTS_WITHOUT_SCORE = 20
"""With more cohorts that are too small to score, the column is no list of centres."""

PathLike = str | os.PathLike[str]


def task_named(name: str) -> AnyTask:
    """A task of the list, loaded when it is first needed."""
    task: AnyTask = import_module(f"{TASKS[name]}.task").TASK
    return task


@contextmanager
def naming_other_tasks(task: AnyTask, files: FileSet) -> Iterator[None]:
    """Let each other task `explain` this one's refusal of some files."""
    try:
        yield
    except RarescoreError as error:
        for other in map(task_named, TASKS):
            error = error if other is task else other.explain(files, error)
        raise error from None


def as_ordinary(
    files: FileSet, settings: S, cases: CaseTable | None, messages: Messages, phase: str = ""
) -> AbstractContextManager[tuple[FileSet, S]]:
    """A submission as a task reads it, with the settings for that. A plug-in may make it first."""
    if settings.plugin is None:
        return nullcontext((files, settings))
    from rarescore.challenge.plugin_readers import submission_by_plugin

    return submission_by_plugin(settings.plugin, files, settings, cases, messages, phase)


@dataclass(frozen=True, eq=False)
class Challenge(Generic[S, T, P, M]):
    """One test set and its rules. `of` makes one from labels that have just been read."""

    task: Task[S, T, P, M]
    settings: S
    truth: T

    @classmethod
    def of(cls, task: Task[S, T, P, M], settings: S, truth: T) -> "Challenge[S, T, P, M]":
        """The challenge, once its cohorts are fit to be published."""
        challenge = cls(task, task.settings_for(truth, settings), truth)
        plugin, has_jobs = settings.plugin, settings.submission == "algorithm"
        if has_jobs and not (task.reads_jobs or (plugin and plugin.has("read_job"))):
            fault = (
                f'For {settings.task}, submission must be "file", unless a plug-in has read_job.'
            )
            raise LabelsError(fault, public=fault)
        if truth.cases.cohorts is not None:
            challenge._check_cohorts()
        return challenge

    def with_settings(self, **changes: object) -> Self:
        """The same labels under settings that differ in keys which need no check, as the seed."""
        return replace(self, settings=self.settings.model_copy(update=changes))

    @property
    def phase(self) -> str:
        """How submissions arrive on the platform: 'algorithm' or 'file'."""
        return self.task.phase(self.truth, self.settings)

    @property
    def score_subset(self) -> Subset:
        """The cases that give the Score."""
        return self.truth.cohort_or_whole(self.settings.score_cohort)

    def read_public(self, folder: PathLike, messages: Messages) -> P:
        """A submission on the platform, which takes its phase's form alone, within a limit."""
        task, truth, settings = self.task, self.truth, self.settings
        with blame(SubmissionError):
            has_reader = settings.plugin and settings.plugin.has(*SUBMISSION_READERS)
            limit = limits.UNPACKED_BYTES if has_reader else task.upload_bytes(truth, settings)
            files = open_files(folder, limit)
            if self.phase != "algorithm":
                files = without_additional_inputs(files)
            files = replace(files, name="The submission")
            with as_ordinary(files, settings, truth.cases, messages, self.phase) as (files, own):
                return task.read_predictions(files, truth, own, messages, public=True)

    def read(self, path: PathLike | FileSet, messages: Messages) -> P:
        """A submission in any form, with each case once."""
        return self.read_study(path, EACH_CASE_ONCE, messages)[1]

    def read_study(
        self, path: PathLike | FileSet, study: Study, messages: Messages
    ) -> tuple[Self, P]:
        """As `read`, where cases may be left out or repeated. The challenge then has those rows."""
        with blame(SubmissionError):
            files = without_additional_inputs(
                path if isinstance(path, FileSet) else open_files(path)
            )
            with (
                as_ordinary(files, self.settings, self.truth.cases, messages) as (files, settings),
                naming_other_tasks(self.task, files),
            ):
                truth, predictions = self.task.read_study(
                    files, self.truth, settings, study, messages
                )
        return replace(self, truth=truth), predictions

    def match(self, predictions: P) -> M:
        """The predictions beside the labels."""
        return self.task.match(self.truth, predictions, self.settings)

    def leaderboard_result(self, predictions: P, messages: Messages | None = None) -> Result:
        """The result that the platform shows, with no advice that is safe only locally."""
        return self.score(self.match(predictions), messages or Messages(), public=True)

    def score(
        self, matched: M, messages: Messages, by: Sequence[str] = (), *, public: bool = False
    ) -> Result:
        """Every metric on all cases, in each cohort, and in each group of the columns `by`.

        The result has its own messages, and then those from reading, which `messages` holds.
        """
        truth = self.truth
        if truth.cases.repeats:
            from rarescore.scoring.grouped import mean_of_groups

            result: Result = mean_of_groups(self._groups(matched, by, None), truth)
            said = [*messages.said, *result.messages]
        else:
            cohorts = {
                name: self._measure(matched, cohort, FEWEST_CASES, is_cohort=True)
                for name, cohort in truth.cohorts.items()
            }
            result = replace(self._measure(matched, truth.whole, fewest=1), cohorts=cohorts)
            if not result.has_score:
                raise LabelsError(result.of_score.reason or "")
            result = self._with_details(result, matched, pooled=None)
            if by:
                result = self.with_groups(result, matched, by)
            said = [*self._messages(result, matched, public=public), *messages.said]
        partial = f"|partial:-{truth.cases.unpredicted}" if truth.cases.unpredicted else ""
        return replace(
            result,
            signature=result.signature + partial,
            messages=tuple(dict.fromkeys(said)),
        )

    def with_groups(self, result: R, matched: M, by: Sequence[str]) -> R:
        """The result on all cases, with a group for each combination of values in some columns."""
        groups = self._groups(matched, by, pooled=result)
        grouped_by = ", ".join(groups[0].values)
        return replace(result, grouped_by=grouped_by, groups=cast(Any, groups))

    def shortfalls(self, subset: Subset, fewest: int) -> dict[str, str]:
        """Under the key of each metric that has too few cases in a subset, a clause on that."""
        return {
            metric.name: clause
            for metric in self.settings.plan.metrics
            if (clause := self.task.shortfall(self.truth, subset, metric, fewest))
        }

    def _measure(self, matched: M, subset: Subset, fewest: int, is_cohort: bool = False) -> Result:
        """The figures on one subset, of every metric that has enough cases there."""
        plan, shortfalls = self.settings.plan, self.shortfalls(subset, fewest)
        blank = self._blank(subset, reason_for(shortfalls))
        as_measured = blank.resampling.as_measured
        metrics = [as_measured(each) for each in plan.metrics if each.name not in shortfalls]
        inputs = self.task.metric_inputs(matched, subset, metrics) if metrics else []
        return measure(blank, inputs, [] if is_cohort else list(map(as_measured, plan.diagnostics)))

    def _blank(self, subset: Subset, reason: str | None) -> Result:
        resampling = self.task.resampling(self.truth, subset, self.settings)
        return Result(settings=self.settings, subset=subset, resampling=resampling, reason=reason)

    def _groups(self, matched: M, by: Sequence[str], pooled: Result | None) -> tuple[Result, ...]:
        groups = []
        for subset in self.truth.groups(self.task.group_columns(self.truth, matched, by)).values():
            try:
                group = self._measure(matched, subset, self.settings.plan.fewest_in_a_group)
            except PluginError:
                raise
            except LabelsError as error:  # no sample can be drawn from these cases
                group = self._blank(subset, str(error))
            group = self._with_details(group, matched, pooled)
            said = self._messages(group, matched, public=True) if group.has_score else []
            groups.append(replace(group, messages=tuple(said)))
        return tuple(groups)

    def _with_details(self, result: Result, matched: M, pooled: Result | None) -> Result:
        plugin, parts = self.settings.plugin, self.task.signature(result, self.truth)
        signature = sign({**parts, "plugin": plugin and plugin.sha256[:12]})
        return self.task.add_details(replace(result, signature=signature), matched, pooled)

    def _messages(self, result: Result, matched: M, *, public: bool) -> list[Message]:
        cautions = [
            *filter(None, [result.reason]),
            *result.cautions,
            *cautions_of_parts("cohort", result.cohorts, result),
        ]
        return [*self.task.messages(result, matched, public=public), *map(public_warning, cautions)]

    def _check_cohorts(self) -> None:
        """Their names and figures are public, so they must not show single cases."""
        truth, settings, score_cohort = self.truth, self.settings, self.settings.score_cohort
        key = "cohort_column" if settings.cohort_column else "cohorts"
        lacking = {name: self.shortfalls(own, FEWEST_CASES) for name, own in truth.cohorts.items()}
        too_small = sum(settings.plan.metrics[0].name in own for own in lacking.values())
        units = sum(self.task.units(truth, truth.whole, settings).strata)
        if 2 * len(lacking) > units or too_small > _MOST_COHORTS_WITHOUT_SCORE:
            fault = f"{key} names single cases or patients, which metrics.json would show"
        elif len(set(map(key_of, lacking))) < len(lacking):
            fault = f"two values of {key} differ only by a dot and an underscore"
        elif score_cohort is None:
            return
        elif score_cohort not in lacking:
            fault = f"score_cohort is not a value of {key}"
        elif lacking[score_cohort].keys() - self.shortfalls(truth.whole, fewest=1).keys():
            fault = "score_cohort has too few cases of a class for the metrics"
        else:
            return
        raise LabelsError(
            f"{fault}.",
            source=truth.name,
            remedy=f"Its values are {first_few(sorted(lacking))}. Choose another.",
            public=f"In the hidden labels, {fault}.",
        )


AnyChallenge = Challenge[Any, Any, Any, Any]


def read_challenge(
    task: AnyTask, files: FileSet, settings: Any, messages: Messages
) -> AnyChallenge:
    """The challenge of these label files."""
    return Challenge.of(task, settings, task.read_labels(files, settings, messages))
