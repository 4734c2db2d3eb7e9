"""The lesion task as shared code sees it: marks that say where the disease is."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import cast

import numpy as np

from rarescore import limits
from rarescore.arrays import Bools, Floats
from rarescore.challenge.task import Listed, Resemblance, Task, signature_parts
from rarescore.display import counted, first_few, quoted
from rarescore.files.sources import FileSet
from rarescore.grand_challenge.jobs import find_job_list
from rarescore.inputs.cases import Study, Subset
from rarescore.inputs.outputs import Values
from rarescore.inputs.schema import find_group_column
from rarescore.messages import (
    InputError,
    LabelsError,
    Message,
    Messages,
    RarescoreError,
    SubmissionError,
    UsageError,
    blame,
    public_warning,
)
from rarescore.metrics.detections import Detections
from rarescore.metrics.lesions import FALSE_POSITIVES_PER_CASE, LESION_KINDS
from rarescore.metrics.metric import BinaryCases, Metric
from rarescore.scoring.plan import metric_text
from rarescore.scoring.resampling import MetricInput, Units, number_units
from rarescore.scoring.result import Result
from rarescore.tasks.lesions import cautions, placing
from rarescore.tasks.lesions.classes import scheme_number, with_chosen_classes
from rarescore.tasks.lesions.inputs import images, recognition, tables, units
from rarescore.tasks.lesions.inputs.detectors.finding import holds_boxes
from rarescore.tasks.lesions.inputs.labels import read_labels
from rarescore.tasks.lesions.inputs.predictions import read_submission
from rarescore.tasks.lesions.inputs.recognition import truth_for_check
from rarescore.tasks.lesions.inputs.roster import Roster
from rarescore.tasks.lesions.matching import Matches, match_submission
from rarescore.tasks.lesions.model import LesionPredictions, LesionTruth
from rarescore.tasks.lesions.result import LesionResult, lesion_result
from rarescore.tasks.lesions.settings import LesionMetric, LesionSettings, own_ious


class LesionTask(Task[LesionSettings, LesionTruth, LesionPredictions, Matches]):
    """Lesions in images or scans, as points, boxes or masks."""

    settings_type = LesionSettings
    checks_images = True
    reader_remedy = (
        "To compare fairly, fix the model's threshold T on other data, and give --threshold T."
    )

    def resemblance(self, files: FileSet) -> Resemblance:
        """A table is never certain, since one with a label for each case may have coordinates too.

        Only a table of cases is ruled out. It has no coordinates, and is no list of jobs.
        """
        if holds_boxes(files):
            return Resemblance.CERTAIN
        if recognition.are_lesion_files(files):
            return Resemblance.LIKELY
        table = None if images.images_are_the_data(files) else recognition.first_table(files)
        is_of_cases = table and not tables.shape_of(table) and not find_job_list(files, None)
        return Resemblance.NONE if is_of_cases else Resemblance.POSSIBLE

    def explain(self, files: FileSet, error: RarescoreError) -> RarescoreError:
        """Another task's refusal, naming this task if the files look like its own."""
        advice = (
            "Those belong to the lesions task: give labels that place each lesion, with task = "
            '"lesions" in the settings or a preset such as luna16 or picai.'
        )
        if recognition.look_like_masks_or_maps(files):
            advice = f"These look like masks or detection maps. {advice}"
            if images.without_images(files).sources:
                return error.with_remedy(advice)
            return type(error)(f"{files.name}: there are only images in it. {advice}")
        if files.sources and not images.without_images(files).sources:
            return error.with_remedy(f"Are these masks or detection maps? {advice}")
        table = recognition.first_table(files)
        if recognition.are_lesion_files(files) or (table is not None and tables.shape_of(table)):
            return error.with_remedy(f"These look like points or boxes. {advice}")
        return error

    def read_labels(
        self, files: FileSet, settings: LesionSettings, messages: Messages
    ) -> LesionTruth:
        """The labels, once they are checked against the settings."""
        return fitted(read_labels(files, settings, messages), settings)

    def settings_for(self, truth: LesionTruth, settings: LesionSettings) -> LesionSettings:
        """The `coordinates` that the labels show by their names or their values."""
        unit = units.unit_of(truth, settings)
        return (
            settings
            if unit == settings.coordinates
            else settings.model_copy(update={"coordinates": unit})
        )

    def labels_beside_predictions(
        self, files: FileSet, settings: LesionSettings, messages: Messages
    ) -> LesionTruth:
        """Masks that share a folder with the maps."""
        if not images.holds_masks_and_maps(files):
            raise UsageError(f"{files.name}: this does not hold lesions and marks. Give --labels.")
        with blame(LabelsError):
            return self.read_labels(files, settings, messages)

    def upload_bytes(self, truth: LesionTruth, settings: LesionSettings) -> int:
        """Room for as many marks as a submission may have, or for maps."""
        return limits.UNPACKED_BYTES if truth.shape == "maps" else limits.UPLOAD_OF_MARKS

    def read_predictions(
        self,
        files: FileSet,
        truth: LesionTruth,
        settings: LesionSettings,
        messages: Messages,
        *,
        public: bool,
    ) -> LesionPredictions:
        """Checked marks on the cases of the labels."""
        roster = Roster(truth.records, public=public)
        return read_submission(files, truth, roster, settings, messages)

    def read_study(
        self,
        files: FileSet,
        truth: LesionTruth | None,
        settings: LesionSettings,
        study: Study,
        messages: Messages,
    ) -> tuple[LesionTruth, LesionPredictions]:
        """With `partial`, the cases that the submission does not name are left out."""
        truth = truth or self.labels_beside_predictions(files, settings, messages)
        roster = Roster(truth.records, public=False, partial=study.partial)
        submission = read_submission(files, truth, roster, settings, messages)
        if study.partial:
            truth = _with_named_cases(truth, roster.is_named, settings, files.name, messages)
        unmarked = np.setdiff1d(truth.whole.rows, submission.marks.case)
        if len(unmarked) and len(submission.marks.case):
            of_all = f"{len(unmarked):,} of {counted(len(truth.whole.rows), 'case')}"
            advice = " If it was not run on them, `score --partial` leaves them out."
            is_unnamed = not roster.is_named[unmarked].all()
            messages.note(f"The submission has no mark in {of_all}.{advice if is_unnamed else ''}")
        return truth, submission

    def check(
        self, files: FileSet, listed: Listed, settings: LesionSettings, messages: Messages
    ) -> str:
        """Read a submission without scoring it, and say what it holds."""
        known = truth_for_check(files, listed, settings)
        if files.images:
            with blame(UsageError):
                known = placing.on_images(known, files.images, settings)
        submission = self.read_predictions(files, known, settings, messages, public=False)
        are_jobs = bool(find_job_list(files, None))
        files.require_within(self.upload_bytes(known, settings), messages, jobs=are_jobs)
        placing.refuse_marks_outside(submission.marks, known, settings, files.name, messages)
        marks, marked = len(submission.marks.case), len(set(submission.marks.case))
        if not marks and not messages.problems:
            messages.warn("The submission has no mark.")
        if known.has_lesion.any() and not messages.problems:
            with suppress(RarescoreError):  # `check` may lack the settings that these labels need
                matches = self.match(fitted(known, settings), submission, settings)
                messages.add(*cautions.about_axes(matches, settings))
        unmarked = known.cases.count - marked
        others = f" and none in {unmarked:,}" if unmarked > 0 else ""
        return f"{counted(marks, 'mark')} in {counted(marked, 'case')}{others}"

    def match(
        self, truth: LesionTruth, predictions: LesionPredictions, settings: LesionSettings
    ) -> Matches:
        """By the rules of the settings."""
        return match_submission(truth, predictions, settings)

    def metric_inputs(
        self, matched: Matches, subset: Subset, metrics: Sequence[LesionMetric]
    ) -> list[MetricInput]:
        """The detections of each class with a lesion, or for a metric such as AUROC whole cases."""
        rows = subset.rows

        @cache  # metrics that get the same object share the counting
        def whole_cases(values: Values) -> BinaryCases:
            scores = matched.score_of_each_case(values)
            return BinaryCases(rows, matched.truth.has_lesion[rows], scores[rows])

        def under(column: str | None) -> Matches:
            truth = matched.truth
            return matched.under(scheme_number(truth, column) if truth.schemes else 0)

        @cache
        def by_class(column: str | None) -> dict[str | None, Detections]:
            own = under(column)
            ious = own_ious([metric for metric in metrics if metric.class_column == column])
            return {name: own.detections(rows, n, ious) for name, n in own.classes_in(rows).items()}

        def inputs_of(metric: LesionMetric) -> list[MetricInput]:
            if metric.kind not in LESION_KINDS:
                return [MetricInput(metric, whole_cases(metric.kind.values))]
            if metric.kind is FALSE_POSITIVES_PER_CASE:
                return [MetricInput(metric, under(metric.class_column).detections(rows))]
            return [MetricInput(metric, own, n) for n, own in by_class(metric.class_column).items()]

        return [each for metric in metrics for each in inputs_of(metric)]

    def shortfall(
        self, truth: LesionTruth, subset: Subset, metric: Metric, fewest: int
    ) -> str | None:
        """A metric needs cases with a lesion, and one such as AUROC as many without."""
        return shortfall(metric, truth.has_lesion[subset.rows], fewest)

    def units(self, truth: LesionTruth, subset: Subset, settings: LesionSettings) -> Units:
        """Patients or cases. Those with a lesion are drawn apart from the others."""
        cases, chosen = truth.cases, subset.mask(truth.cases.count)
        name, key = "case", cases.case_numbers
        if cases.patients and settings.resample != "image":
            name, key = "patient", cases.unit_numbers
        return number_units(name, key, [chosen & truth.has_lesion], chosen)

    def add_details(self, result: Result, matched: Matches, pooled: Result | None) -> LesionResult:
        """The counts."""
        return lesion_result(result, matched)

    def messages(
        self, result: LesionResult, matched: Matches, *, public: bool
    ) -> Iterator[Message]:
        """Locally, also the marks that were cut, and a check on the order of the axes."""
        yield from map(public_warning, cautions.public_warnings(matched, result.settings))
        if not public:
            yield from cautions.about_cut(matched, result.settings)
            yield from cautions.about_unlisted(matched.truth, result.settings)
            yield from cautions.about_classes(matched)
            yield from cautions.about_axes(matched, result.settings)

    def signature(self, result: Result, truth: LesionTruth) -> Mapping[str, object]:
        """The settings of matching and scoring. Those of reading are not in it."""
        settings = result.settings
        assert isinstance(settings, LesionSettings)
        if truth.shape == "points":
            hit = f"distance<={settings.radius}" if settings.radius else "distance<radius"
        else:
            hit = f"iou>={settings.least_iou(truth.shape)}"
        classes = ",".join(settings.classes or ["all"]) if truth.schemes else None
        renamed = ",".join(map("=".join, (settings.mark_classes or {}).items()))
        of_metrics = cast(Sequence[LesionMetric], settings.plan.metrics)
        metrics = (metric_text(each, {"class_column": each.class_column}) for each in of_metrics)
        return signature_parts(
            result,
            shape=f"{truth.axes}D {truth.shape}",
            hit=hit,
            matching=settings.matching,
            duplicates=settings.duplicates,
            most_marks=settings.most_marks,
            mark_name=settings.mark_name,
            classes=classes,
            class_column=settings.class_column,
            mark_classes=renamed or None,
            threshold=settings.threshold,
        ) | {"metrics": ";".join(metrics)}


def fitted(truth: LesionTruth, settings: LesionSettings) -> LesionTruth:
    """The labels with their cohorts. Labels that these settings cannot score are refused."""
    if fault := _fault_of_settings(truth, settings):
        raise LabelsError(
            f"{truth.name}: {fault}. Correct the settings.", public=f"In challenge.toml, {fault}."
        )
    truth = with_chosen_classes(truth, settings)
    if truth.shape == "points" and settings.radius is None:
        _require_diameters(truth)
    _require_cases_for_the_score(truth, settings)
    truth = replace(
        truth, amounts={name: _amounts(truth, name) for name in settings.amount_columns}
    )
    if settings.cohort_column is None:
        return truth
    if (column := find_group_column(truth.cases.columns, settings.cohort_column)) is None:
        raise LabelsError(
            f"{truth.name}: there is no column {quoted(settings.cohort_column)}. Correct "
            "cohort_column.",
            public="The hidden labels lack the cohort_column of the settings.",
        )
    return replace(truth, cases=truth.cases.with_cohorts(column, settings.score_cohort))


def _with_named_cases(
    truth: LesionTruth, is_named: Bools, settings: LesionSettings, name: str, messages: Messages
) -> LesionTruth:
    """The labels, with the other cases left out."""
    if not (left_out := int(np.count_nonzero(truth.counted & ~is_named))):
        return truth
    messages.warn(
        f"Left out {counted(left_out, 'case')} with no prediction, of {len(truth.whole.rows):,} "
        "(--partial). The figures hold for the other cases alone."
    )
    records = [
        case if named else case.model_copy(update={"left_out": True})
        for case, named in zip(truth.records, is_named, strict=True)
    ]
    cases = replace(truth.cases, excluded=~(truth.counted & is_named), unpredicted=left_out)
    part = replace(truth, cases=cases, records=records)
    subset = part.cohorts.get(settings.score_cohort) if settings.score_cohort else part.whole
    has_lesion = part.has_lesion[subset.rows if subset else []]
    for metric in settings.plan.metrics:
        if metric.name in settings.plan.score.weights and (why := shortfall(metric, has_lesion, 1)):
            raise SubmissionError(f"{name}: of the cases that it names, {why}. Predict more cases.")
    return part


def shortfall(metric: Metric, has_lesion: Bools, fewest: int) -> str | None:
    """Why a metric has no value on some cases, if those with or without a lesion are too few."""
    how_few = "no case has" if fewest == 1 else f"fewer than {fewest} cases have"
    if has_lesion.sum() < fewest:
        return f"{how_few} a lesion"
    if metric.kind not in LESION_KINDS and (~has_lesion).sum() < fewest:
        return "every case has a lesion" if fewest == 1 else f"{how_few} no lesion"
    return None


def _fault_of_settings(truth: LesionTruth, settings: LesionSettings) -> str | None:
    hit_by = "distance" if truth.shape == "points" else "iou"
    if settings.shape not in (None, truth.shape):
        return f"the settings are for {settings.shape}, but the labels are for {truth.shape}"
    if settings.axes not in (None, truth.axes):
        return f"the settings have axes = {settings.axes}, but the labels are {truth.axes}D"
    if settings.hit and settings.hit.by != hit_by:
        return f'{truth.shape} need hit = {{ by = "{hit_by}" }}'
    if settings.matching == "overlap" and truth.shape == "points":
        return 'points have no overlap, and need matching = "score", "any" or "nearest"'
    if own_ious(settings.plan.metrics) and truth.shape == "points":
        return "points have no IoU, which coco_ap and coco_ar need"
    if settings.resample == "patient" and truth.cases.patients is None:
        return 'resample = "patient" needs a patient for every case'
    return None


def _amounts(truth: LesionTruth, name: str) -> Floats:
    column = find_group_column(truth.cases.columns, name)
    amounts = np.full(truth.cases.count, np.nan) if column is None else column.numbers()
    if len(lacking := np.flatnonzero(truth.counted & ~(np.isfinite(amounts) & (amounts > 0)))):
        ids = first_few([truth.records[number].id for number in lacking.tolist()], 3)
        raise LabelsError(
            f"{truth.name}: false positives count per {quoted(name)}, but that is no number above "
            f"0 for {counted(len(lacking), 'case')}: {ids}. Give each case one in a column of that "
            "name, the same in all its rows.",
            public="The hidden labels lack a number in the column that a metric's `per` names.",
        )
    return amounts


def _require_diameters(truth: LesionTruth) -> None:
    unsized = np.unique(truth.lesions.case[np.isnan(truth.lesions.diameter)])
    if names := [truth.records[number].id for number in unsized]:
        raise InputError(
            f"{truth.name}: a lesion has no diameter in {counted(len(names), 'case')}: "
            f"{first_few(names, 3)}. Add a diameter column, or give --settings with hit = "
            '{ by = "distance", radius = ... }, or a --preset.'
        )


def _require_cases_for_the_score(truth: LesionTruth, settings: LesionSettings) -> None:
    for metric in settings.plan.metrics:
        reason = shortfall(metric, truth.has_lesion[truth.counted], 1)
        if reason and metric.name in settings.plan.score.weights:
            raise InputError(
                f"{reason}, so there is no {metric.name}.",
                source=truth.name,
                remedy="Check that these are the labels, and that they list the cases without a "
                "lesion.",
            )


TASK = LesionTask()
