"""From a label sheet to checked labels: each row's answer for each target of the metrics."""

from collections.abc import Sequence

import numpy as np

from rarescore.arrays import Bools, Ints
from rarescore.cases.classes import (
    CLASS_WORDS,
    Place,
    class_key,
    class_word,
    classes_named,
    flag_with,
    look_up_classes,
    read_classes,
    read_yes_or_no,
    rows_among,
)
from rarescore.cases.model import Sheet
from rarescore.display import first_few, quoted, suggestion
from rarescore.errors import LabelsError, blame
from rarescore.files.tables.columns import Column, Table, columns_named
from rarescore.scoring.cohorts import CohortSize, check_cohorts, spelt_as
from rarescore.tasks.detection.estimators import estimator_of
from rarescore.tasks.detection.model import Answers, Truth
from rarescore.tasks.detection.selection import labels_for, shortfall
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.targets import DetectionMetric, Target


def build_truth(sheet: Sheet, settings: DetectionSettings) -> Truth:
    """Check the classes, and every column that the settings name."""
    metrics, included = settings.reported, np.ones(sheet.cases.count, dtype=bool)
    if settings.excluded_column:
        included = ~read_yes_or_no(
            _column(sheet, settings.excluded_column, "excluded_column"), sheet.place
        )
    targets = dict.fromkeys(target for metric in metrics for target in metric.targets)
    _require_distinct_targets(sheet, settings.target_names)
    grades = {target: _grades(sheet, target, included) for target in targets if target.grades}
    needed = {t for metric in metrics if metric.name in settings.weights for t in metric.targets}
    answers = {
        target: _answers_of_grades(grades[target])
        if target.grades
        else _answers(sheet, target, included, settings, may_be_absent=target not in needed)
        for target in targets
    }
    first = next(iter(answers.values()))
    merged_by = cohorts = None
    if settings.aggregate:
        merged_by = _filled(sheet, settings.aggregate.by, "aggregate", included)
    if settings.cohort_column:
        cohorts = _filled(sheet, settings.cohort_column, "cohort_column", included)
        cohorts = spelt_as(settings.score_cohort, cohorts)
    one_target_on_every_row = len(answers) == 1 and first.min() >= 0 and not (merged_by or grades)
    truth = Truth(
        cases=sheet.cases,
        positive=first == 1,
        patients=sheet.patients,
        columns=sheet.columns,
        classes=sheet.classes,
        answers={} if one_target_on_every_row else answers,
        grades=grades,
        merged_by=merged_by,
        cohorts=cohorts,
        excluded=~included if settings.excluded_column else None,
    )
    _check_merging(truth, sheet.name)
    _check_cohorts(truth, sheet.name, settings)
    estimator = estimator_of(settings, truth)
    for metric in metrics:
        if reason := shortfall(truth, metric, least=1):
            if needed.isdisjoint(metric.targets):
                continue
            raise LabelsError(
                f"{sheet.name}: {metric.name} cannot be scored. {reason} Check the settings.",
                public="The hidden labels do not hold both classes.",
            )
        if metric.kind.of_top_target:
            _require_one_target_per_case(truth, metric, sheet)
        for target in metric.targets:
            estimator.check(labels_for(target, truth).truth)
    return truth


def _require_one_target_per_case(truth: Truth, metric: DetectionMetric, sheet: Sheet) -> None:
    answers = np.array([truth.answers[target] for target in metric.targets])
    counted, partly_ignored = (answers >= 0).any(axis=0), (answers < 0).any(axis=0)
    wrong = counted & (partly_ignored | ((answers == 1).sum(axis=0) != 1))
    if wrong.any():
        raise LabelsError(
            f"{sheet.place(int(np.argmax(wrong)))}: this case is not of exactly one target, but "
            f"a {metric.kind.name} needs that. Correct its class, or add the class to targets or "
            "to ignore.",
            public="The hidden labels do not suit the metrics.",
        )


def _column(sheet: Sheet, name: str, key: str) -> Column:
    with blame(LabelsError):
        return Table(sheet.name, sheet.columns, ()).require(name, key)


def _grades(sheet: Sheet, target: Target, included: Bools) -> Ints:
    """Each row's place in the target's list of grades, or -1 for a row that is left out."""
    column = _labels_column(sheet, target)
    counted = included & ~rows_among(column, target.ignore)
    place_of = {grade: place for place, grade in enumerate(target.grades)}
    grades: Ints = np.nan_to_num(look_up_classes(column, place_of), nan=-1).astype(np.int64)
    if (unknown := counted & (grades < 0)).any():
        row = int(np.argmax(unknown))
        raise LabelsError(
            f"{sheet.place(row)}: {quoted(column.text()[row])} is not one of the grades "
            f"{first_few(target.grades, 12)}. Correct it, or add it to grades or to ignore.",
            public="The hidden labels hold an unknown grade.",
        )
    if len(np.unique(grades[counted])) < 2:
        raise LabelsError(
            f"{sheet.name}: all cases have one grade, and kappa needs two. Check that this is the "
            "whole set.",
            public="The hidden labels do not hold two grades.",
        )
    return np.where(counted, grades, -1)


def _answers_of_grades(grades: Ints) -> Answers:
    """1 for a row above the lowest grade that occurs, 0 for that grade, and -1 if left out."""
    counted = grades >= 0
    return np.where(counted, grades > grades[counted].min(), -1).astype(np.int8)


def _answers(
    sheet: Sheet, target: Target, included: Bools, settings: DetectionSettings, may_be_absent: bool
) -> Answers:
    """Each row's answer for one target.

    If `may_be_absent`, a set may lack the positive class, provided that `negatives` names every
    class that it has. Then no misspelling can be the cause.
    """
    column = _labels_column(sheet, target)
    is_own_column = target.name is not None and bool(columns_named(sheet.columns, target.name))
    counted = included & ~rows_among(column, target.ignore) if target.ignore else included
    rows = np.flatnonzero(counted)
    kept = column if counted.all() else column.take(rows)

    def place(kept_row: int) -> str:
        return sheet.place(int(rows[kept_row]))

    if is_own_column:
        _require_zeros_and_ones(kept, place)
        name, positives = f"{sheet.name}, column {quoted(column.name)}", None
    else:
        name, positives = sheet.name, target.name or list(target.positives) or None
    own_settings = settings.model_copy(
        update={"positive": positives, "negatives": target.negatives}
    )
    answers = np.full(len(included), -1, dtype=np.int8)
    if may_be_absent and target.positives and rows_among(kept, target.negatives or ()).all():
        answers[rows] = 0
        return answers
    answers[rows] = read_classes(kept, name, place, own_settings)
    _require_ignored_classes(target, column, kept, name)
    return answers


def _labels_column(sheet: Sheet, target: Target) -> Column:
    """A named target is a column of its own or, failing that, a class of the label column."""
    classes = sheet.classes
    if target.label_column is not None:
        return _own_label_column(sheet, target.label_column)
    if target.name is None:
        assert classes is not None
        return classes
    own = columns_named(sheet.columns, target.name)
    if len(own) == 1:
        return own[0]
    if not own and classes is not None and rows_among(classes, [target.name]).any():
        return classes
    choices = [column.name for column in sheet.columns] + (
        classes.codes().values if classes else []
    )
    raise LabelsError(
        f"{sheet.name}: the target {quoted(target.name)} must be one column, or a class of the "
        f"label column. Correct its name.{suggestion(target.name, choices)}",
        public="The hidden labels lack one of the targets.",
    )


def _own_label_column(sheet: Sheet, name: str) -> Column:
    """By its name alone, since `pack` does not keep the columns' order."""
    if len(found := columns_named(sheet.columns, name)) == 1:
        return found[0]
    names = [column.name for column in sheet.columns]
    raise LabelsError(
        f"{sheet.name}: a metric's label_column must name one column, which {quoted(name)} does "
        f"not. The columns are {first_few(names, 12)}.{suggestion(name, names)}",
        public="The hidden labels lack a metric's label_column.",
    )


def _require_distinct_targets(sheet: Sheet, names: Sequence[str]) -> None:
    """Refuse two targets that match the same column or class, as 'benign' and 'benign?' may."""
    classes = sheet.classes.codes().values if sheet.classes and names else []
    target_of: dict[object, str] = {}
    for name in names:
        for source in columns_named(sheet.columns, name) or classes_named([name], classes):
            if (other := target_of.setdefault(source, name)) != name:
                raise LabelsError(
                    f"{sheet.name}: the targets {quoted(other)} and {quoted(name)} match the same "
                    "column or class. Give each its own, named exactly as the target is.",
                    public="The hidden labels lack one of the targets.",
                )


def _require_zeros_and_ones(column: Column, place: Place) -> None:
    """In a target's own column, -1 is no negative: it often means that the label is uncertain."""
    if odd := [
        cell for cell in column.codes().values if class_word(cell) not in CLASS_WORDS - {"-1"}
    ]:
        raise LabelsError(
            f"{place(column.text().index(odd[0]))}: {quoted(column.name)} is {quoted(odd[0])}, "
            f"not 0 or 1. Correct it, or leave such cells out with {flag_with('--ignore', odd[0])} "
            "or under ignore in the settings.",
            public="A target in the hidden labels is neither 0 nor 1.",
        )


def _require_ignored_classes(target: Target, column: Column, kept: Column, name: str) -> None:
    """Refuse a class to ignore that no row has, if a misspelt one could count as negative."""
    absent = [each for each in target.ignore if not rows_among(column, [each]).any()]
    if not absent or target.negatives is not None:
        return
    classes = kept.codes().values
    if len(set(map(class_key, classes))) > 2:
        raise LabelsError(
            f"{name}: no case has the class {quoted(absent[0])} (ignore). The classes are "
            f"{first_few(classes, 12)}. Correct it, or list the negatives.",
            public="The hidden labels have no case of a class in ignore.",
        )


def _filled(sheet: Sheet, name: str, key: str, included: Bools) -> Column:
    column = _column(sheet, name, key)
    if (blank := rows_among(column, [""]) & included).any():
        raise LabelsError(
            f"{sheet.place(int(np.argmax(blank)))}: {quoted(name)} is blank, but {key} needs it. "
            "Fill it in.",
            public=f"The hidden labels have a gap in the column of {key}.",
        )
    return column.in_one_spelling()


def _check_merging(truth: Truth, name: str) -> None:
    if truth.merged_by is None or truth.patients is None:
        return
    patient_of: dict[str, str] = {}
    for case, patient in zip(truth.merged_by.text(), truth.patients.text(), strict=True):
        if patient_of.setdefault(case, patient) != patient:
            raise LabelsError(
                f"{name}: aggregate would merge two patients, who share {quoted(case)} in column "
                f"{quoted(truth.merged_by.name)}. Use a column that names each case alone.",
                public="The column of aggregate would merge two patients.",
            )


def _check_cohorts(truth: Truth, name: str, settings: DetectionSettings) -> None:
    if truth.cohorts is None:
        return
    metrics = [metric for metric in settings.reported if not shortfall(truth, metric, least=1)]
    sizes = {
        cohort: CohortSize(
            for_first_metric=not shortfall(part.truth, settings.reported[0]),
            for_every_metric=not any(shortfall(part.truth, metric) for metric in metrics),
        )
        for cohort, part in truth.groups(truth.cohorts).items()
    }
    unit_column = truth.patients or truth.merged_by
    units = len(unit_column.codes().values) if unit_column else truth.cases.count
    check_cohorts(sizes, units, settings.score_cohort, name)
