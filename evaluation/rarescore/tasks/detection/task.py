"""The detection task as shared code sees it: one score per image or other case."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from rarescore import limits
from rarescore.challenge.task import Resemblance, Task
from rarescore.files.columns import Column
from rarescore.files.sources import FileSet
from rarescore.inputs.cases import Study, Subset
from rarescore.inputs.outputs import CaseScores, Targets
from rarescore.inputs.scales import are_probabilities
from rarescore.inputs.schema import require_group_columns
from rarescore.messages import Message, Messages
from rarescore.metrics.decisions import Threshold, chosen_threshold, confusion_at
from rarescore.metrics.metric import Observed
from rarescore.scoring.bootstrap import StratifiedBootstrap
from rarescore.scoring.engine import reason_for
from rarescore.scoring.estimate import Estimate
from rarescore.scoring.plan import metric_text, plain
from rarescore.scoring.resampling import MetricInput, Resampling, Units
from rarescore.scoring.result import Result, by_name
from rarescore.tasks.detection.cautions import about_biased_parts, about_folds, public_warnings
from rarescore.tasks.detection.labels import agreed_truth, build_truth
from rarescore.tasks.detection.matching import (
    LabelsAndPredictions,
    operating_metric,
    threshold_fixed_for,
)
from rarescore.tasks.detection.rare25 import ImageDraws, resampling_of
from rarescore.tasks.detection.reading import (
    check_scores,
    is_stack_labels,
    labels_of_predictions,
    read_both,
    read_sheet,
    read_submission,
)
from rarescore.tasks.detection.result import DetectionResult
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.targets import DetectionMetric
from rarescore.tasks.detection.truth import DetectionTruth, shortfall

_NO_SUCH_COLUMN = "neither the labels nor the predictions have that column"
_NO_THRESHOLD = Threshold(math.inf, origin="")
"""That of a group which has too few cases to choose one."""


class DetectionTask(Task[DetectionSettings, DetectionTruth, CaseScores, LabelsAndPredictions]):
    """Cases that are positive or negative for each target, and their scores."""

    settings_type = DetectionSettings

    def resemblance(self, files: FileSet) -> Resemblance:
        """Stack labels are certain. Tables that resemble no other task come here by default."""
        has_stacks = any(is_stack_labels(source.json) for source in files.data())
        return Resemblance.CERTAIN if has_stacks else Resemblance.NONE

    def read_labels(
        self, files: FileSet, settings: DetectionSettings, messages: Messages
    ) -> DetectionTruth:
        """Tables, or stack labels."""
        return build_truth(read_sheet(files, settings, messages), settings)

    def settings_for(self, truth: DetectionTruth, settings: DetectionSettings) -> DetectionSettings:
        """Stack labels whose settings state no estimate are RARE25's, and get its draws."""
        if (
            truth.is_stacked
            and settings.plan.estimate == "auto"
            and "estimate" not in settings.given
        ):
            return settings.model_copy(update={"estimate": "draws"})
        return settings

    def phase(self, truth: DetectionTruth, settings: DetectionSettings) -> str:
        """Stacks, or sockets of a challenge's own, mean algorithm jobs; any other table, a file."""
        fields = DetectionSettings.model_fields
        own = (getattr(settings, k) != fields[k].default for k in ("input_socket", "output_socket"))
        return settings.submission or ("algorithm" if truth.cases.stacks or any(own) else "file")

    def upload_bytes(self, truth: DetectionTruth, settings: DetectionSettings) -> int:
        """Room for a long path and many spare columns in each row."""
        return limits.upload_of_scores(truth.cases.count, len(settings.outputs))

    def read_predictions(
        self,
        files: FileSet,
        truth: DetectionTruth,
        settings: DetectionSettings,
        messages: Messages,
        *,
        public: bool,
    ) -> CaseScores:
        """Jobs or tables, in the order of the labels."""
        if not public:
            return read_submission(files, truth.cases, truth, settings, messages)
        phase = self.phase(truth, settings)
        return read_submission(files, truth.cases, None, settings, messages, public_phase=phase)

    def read_study(
        self,
        files: FileSet,
        truth: DetectionTruth | None,
        settings: DetectionSettings,
        study: Study,
        messages: Messages,
    ) -> tuple[DetectionTruth, CaseScores]:
        """The labels get a row for each row of the predictions."""
        if truth is None:
            sheet, predictions = read_both(files, settings, messages, study)
            return build_truth(sheet, settings), predictions
        predictions = read_submission(files, truth.cases, truth, settings, messages, study)
        return labels_of_predictions(truth, predictions, settings), predictions

    def agreed_labels(self, truths: Mapping[str, DetectionTruth]) -> DetectionTruth:
        """The tables must give each case one class and one patient."""
        return agreed_truth(truths)

    check = staticmethod(check_scores)

    def match(
        self, truth: DetectionTruth, predictions: CaseScores, settings: DetectionSettings
    ) -> LabelsAndPredictions:
        """Reading has put the scores in the order of the labels already."""
        return LabelsAndPredictions.of(truth, predictions, settings)

    def metric_inputs(
        self, matched: LabelsAndPredictions, subset: Subset, metrics: Sequence[DetectionMetric]
    ) -> list[MetricInput]:
        """An input for each metric and target."""
        return matched.part(subset).metric_inputs(metrics)

    def shortfall(
        self, truth: DetectionTruth, subset: Subset, metric: DetectionMetric, fewest: int
    ) -> str | None:
        """Each target needs both classes."""
        return shortfall(truth.part(subset), metric, fewest)

    def units(self, truth: DetectionTruth, subset: Subset, settings: DetectionSettings) -> Units:
        """Those of the subset as a test set of its own."""
        return truth.part(subset).units

    def resampling(
        self, truth: DetectionTruth, subset: Subset, settings: DetectionSettings
    ) -> Resampling:
        """The plan's estimate, which may follow the size of the subset."""
        return resampling_of(truth.part(subset), settings)

    def group_columns(
        self, truth: DetectionTruth, matched: LabelsAndPredictions, by: Sequence[str]
    ) -> list[Column]:
        """The predictions' columns count too."""
        return require_group_columns(matched.columns, by, _NO_SUCH_COLUMN)

    def add_details(
        self, result: Result, matched: LabelsAndPredictions, pooled: Result | None
    ) -> DetectionResult:
        """The operating threshold with its counts, and the rates of a group that has one class."""
        part, settings = matched.part(result.subset), matched.settings
        metric = operating_metric(settings)
        cases = part.cases_of(metric)[metric.first_target]
        fixed = threshold_fixed_for(metric, cases, settings)
        if result.has_score:
            own = fixed or chosen_threshold(metric, cases, settings.recall)
        else:
            own, result = fixed or _NO_THRESHOLD, _with_one_class_rates(result, part)
        counts = confusion_at(cases, own.value)
        all_scores = matched.outputs[metric.targets[metric.first_target]]
        group_counts = None if own is _NO_THRESHOLD else counts
        if isinstance(pooled, DetectionResult) and not fixed:
            group_counts = confusion_at(cases, pooled.threshold)
        return result.with_details(
            DetectionResult,
            at_threshold=counts,
            operating_threshold=own,
            threshold_scale="probability" if are_probabilities(all_scores) else "logit",
            group_counts=group_counts,
        )

    def messages(
        self, result: DetectionResult, matched: LabelsAndPredictions, *, public: bool
    ) -> Iterator[Message]:
        """Only local results have groups, and a check on pooling folds."""
        yield from public_warnings(result, matched.part(result.subset))
        if not public:
            metric = matched.settings.plan.metrics[0]
            biased = about_biased_parts("group", by_name(result.groups), metric)
            yield from (Message("warning", text) for text in [*about_folds(matched), *biased])

    def signature(self, result: Result, truth: DetectionTruth) -> Mapping[str, object]:
        """Every setting that affects a number, with each estimate that a cohort has."""
        settings = result.settings
        assert isinstance(settings, DetectionSettings)
        resamplings = [part.resampling for part in [result, *result.cohorts.values()]]
        of_samples = {key: value for each in resamplings for key, value in each.signature.items()}
        by_patient = truth.cases.patients and not isinstance(result.resampling, ImageDraws)
        has_ids = truth.cases.ids is not None or truth.cases.stacks or truth.merged_by or by_patient
        own_metrics, merging = (
            settings.plan.metrics if settings.definitions else [],
            settings.aggregate,
        )
        signed = {
            "task": settings.task,
            "seed": settings.seed,
            "iterations": settings.iterations,
            "estimate": "+".join(dict.fromkeys(each.method for each in resamplings)),
            "unit": of_samples.get("unit"),
            "ratio": settings.ratio,
            "recall": settings.recall,
            "ppv_rule": settings.ppv_rule,
            "resample": settings.resample,
            "patients": of_samples.get("patients"),
            "threshold": settings.threshold,
            "prevalence": settings.prevalence,
            "order": "ids" if has_ids else "given",
            "positive": ",".join(settings.positives) or None,
            "ignore": ",".join(settings.ignore or ()) or None,
            "targets": _targets_text(settings.targets, ","),
            "aggregate": merging and f"{merging.how}({merging.by})",
            "cohorts": settings.cohort_column,
            "score_cohort": settings.score_cohort,
            "metrics": ";".join(_with_own_keys(metric, settings) for metric in own_metrics) or None,
            "score": settings.plan.score.signature if own_metrics or settings.score else None,
            "decimals": settings.decimals,
            "tag": settings.tag,
        }
        ignored = settings.ignored_keys
        return {key: value for key, value in signed.items() if key not in ignored}


def _with_one_class_rates(group: Result, part: LabelsAndPredictions) -> Result:
    """A group that has no Score, with only the rates that one class is enough for.

    No sample is drawn for those, since their kinds have intervals of their own. They are for local
    use: in public, the rate that is left would tell which class the cases have.
    """
    plan, resampling = part.settings.plan, group.resampling
    rates, shortfalls = {}, {}
    for metric in plan.metrics:
        first, kind = part.metric_inputs([metric])[0], metric.kind
        cases = first.cases
        if (
            first.target is None
            and kind.only_class
            and kind.interval
            and np.count_nonzero(cases.classes[kind.only_class]) >= plan.fewest_in_a_group
            and isinstance(resampling, StratifiedBootstrap)
        ):
            observed = Observed(cases, resampling.unit_of_case(cases), ratio=None)
            value, bounds = metric.on_cases(cases), kind.interval(observed, **metric.arguments)
            rates[metric.name] = Estimate(
                value=value,
                median=value,
                lower=bounds.lower,
                upper=bounds.upper,
                full=value,
                title=metric.title,
                higher_is_better=metric.higher_is_better,
            )
        elif clause := shortfall(part.truth, metric, plan.fewest_in_a_group):
            shortfalls[metric.name] = clause
    return Result(
        settings=group.settings,
        subset=group.subset,
        resampling=resampling,
        overall=rates,
        reason=reason_for(shortfalls) if rates else group.reason,
        signature=group.signature,
    )


def _with_own_keys(metric: DetectionMetric, settings: DetectionSettings) -> str:
    target, own = metric.first_target, {}
    if target.positives != settings.positives:
        own["positive"] = "+".join(target.positives) or None
    if list(target.ignore) != (settings.ignore or []):
        own["ignore"] = "+".join(target.ignore)
    own["label_column"] = target.label_column
    if (targets := _targets_text(_own_targets(metric), "+")) != _targets_text(
        settings.targets, "+"
    ):
        own["targets"] = targets
    if metric.prevalence is not None:
        own |= {"ratio": None, "prevalence": str(metric.prevalence)}
    return metric_text(metric, own)


def _own_targets(metric: DetectionMetric) -> Targets:
    return dict(metric.target_weights) or [target.name for target in metric.targets if target.name]


def _targets_text(targets: Targets | None, separator: str) -> str | None:
    if isinstance(targets, dict):
        return separator.join(f"{plain(weight)}*{name}" for name, weight in targets.items())
    return separator.join(targets or ()) or None


TASK = DetectionTask()
