"""The custom task as shared code sees it: two tables, and functions that score them."""

from collections.abc import Sequence

from rarescore.challenge.task import Listed, Task, listed_cases
from rarescore.display import counted
from rarescore.files.sources import FileSet
from rarescore.grand_challenge.jobs import find_job_list
from rarescore.inputs.cases import CaseTable, Subset
from rarescore.messages import LabelsError, Messages, blame
from rarescore.metrics.metric import Metric
from rarescore.scoring.percentiles import PercentileBootstrap, without_unfounded
from rarescore.scoring.resampling import MetricInput, Resampling
from rarescore.scoring.result import Result
from rarescore.tasks.custom.measuring import (
    CustomCases,
    LabelsAndRows,
)
from rarescore.tasks.custom.settings import CustomSettings
from rarescore.tasks.custom.tables import CaseRows, CustomTruth, read_rows, read_truth


class CustomTask(Task[CustomSettings, CustomTruth, CaseRows, LabelsAndRows]):
    """Cases with any number of rows, whose meaning only the plug-in knows."""

    settings_type = CustomSettings
    reads_jobs = False

    def read_labels(
        self, files: FileSet, settings: CustomSettings, messages: Messages
    ) -> CustomTruth:
        """The table, once the plug-in is known to have every function that will be needed."""
        if settings.plugin is None:
            fault = "The metrics of the custom task are functions of a plug-in."
            raise LabelsError(f"{fault} Give --plugin FILE.", public=f"{fault} The image has none.")
        for name in settings.functions:
            settings.plugin.require(name)
        return read_truth(files, settings, messages)

    def upload_bytes(self, truth: CustomTruth, settings: CustomSettings) -> int:
        """Room for thousands of rows in every case."""
        return _upload_bytes(truth.cases.count)

    def read_predictions(
        self,
        files: FileSet,
        truth: CustomTruth,
        settings: CustomSettings,
        messages: Messages,
        *,
        public: bool,
    ) -> CaseRows:
        """One table. Jobs have become one by now, through `read_job`."""
        _refuse_jobs(files)
        return read_rows(files, truth.cases, settings, messages)

    def check(
        self, files: FileSet, listed: Listed, settings: CustomSettings, messages: Messages
    ) -> str:
        """The ids alone. What the other columns must hold is the plug-in's affair."""
        _refuse_jobs(files)
        cases: CaseTable | None = listed_cases(listed)
        if isinstance(listed, FileSet):
            with blame(LabelsError):
                cases = read_truth(listed, settings, Messages()).cases
        if listed and not cases:
            messages.warn("The cases of this phase are hidden, so the ids were not checked.")
        rows = read_rows(files, cases, settings, messages)
        count = len(rows.starts) - 1
        if not files.sources[0].in_memory:  # a reader's upload has a limit of its own
            files.require_within(_upload_bytes(count), messages)
        messages.note("The metrics were not run, so only `score` can tell whether they take this.")
        return f"{counted(len(rows.frame), 'row')} for {counted(count, 'case')}"

    def match(
        self, truth: CustomTruth, predictions: CaseRows, settings: CustomSettings
    ) -> LabelsAndRows:
        """Each `per_case` function runs here, once for all metrics, cohorts and groups."""
        assert settings.plugin is not None
        matched = LabelsAndRows(truth, predictions, settings.plugin, {})
        for metric in settings.plan.metrics:
            if (function := metric.arguments["per_case"]) and function not in matched.per_case:
                matched.per_case[function] = matched.run_per_case(function)
        return matched

    def metric_inputs(
        self, matched: LabelsAndRows, subset: Subset, metrics: Sequence[Metric]
    ) -> list[MetricInput]:
        """Every metric gets all the rows of these cases."""
        cases = CustomCases(subset.rows, matched)
        return [MetricInput(metric, cases) for metric in metrics]

    def resampling(
        self, truth: CustomTruth, subset: Subset, settings: CustomSettings
    ) -> Resampling:
        """Patients or cases, with no strata."""
        return PercentileBootstrap(
            units=self.units(truth, subset, settings),
            iterations=settings.iterations,
            seed=settings.seed,
            one_by_one=not all(metric.arguments["per_case"] for metric in settings.plan.metrics),
        )

    def add_details(self, result: Result, matched: LabelsAndRows, pooled: Result | None) -> Result:
        """A cohort or a group may lack a value, but the leaderboard may not."""
        result = without_unfounded(result)
        for metric in result.settings.plan.metrics if pooled is None else ():
            if metric.name not in result.overall.keys() & result.of_score.overall.keys():
                fault = "returned NaN on the full set. Return a number for any submission."
                raise matched.plugin.fault(metric.arguments["function"], fault)
        return result


def _upload_bytes(cases: int) -> int:
    return (16 << 20) + (256 << 10) * cases


def _refuse_jobs(files: FileSet) -> None:
    if find_job_list(files, None):
        fault = (
            f"{files.name}: these are an algorithm's jobs, but the phase takes a file, or the "
            "plug-in has no function read_job."
        )
        raise LabelsError(fault, public=fault)


TASK = CustomTask()
