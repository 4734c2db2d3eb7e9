"""From a label sheet to checked labels: each row's answer for each target of the metrics."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from rarescore.arrays import Bools, Ints
from rarescore.display import capitalised, first_few, quoted, suggestion
from rarescore.files.columns import MISSING, Column, Table, columns_named
from rarescore.inputs.cases import LabelSheet, names_nobody
from rarescore.inputs.classes import (
    CLASS_WORDS,
    MOST_CLASSES_SHOWN,
    NEGATIVE_WORDS,
    POSITIVE_WORDS,
    Place,
    class_key,
    class_word,
    classes_named,
    flag_with,
    look_up_classes,
    read_yes_or_no,
    require_both_classes,
    rows_among,
)
from rarescore.inputs.ids import IdIndex
from rarescore.inputs.outputs import CaseSettings
from rarescore.inputs.schema import filled_column, with_chosen_cohorts
from rarescore.messages import LabelsError, blame
from rarescore.spelling import value_key
from rarescore.tasks.detection.rare25 import require_patients
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.targets import DetectionMetric, Target
from rarescore.tasks.detection.truth import DetectionTruth, TargetAnswers, labels_for, shortfall


def build_truth(sheet: LabelSheet, settings: DetectionSettings) -> DetectionTruth:
    """Check the classes, and every column that the settings name."""
    metrics, included = settings.plan.metrics, np.ones(sheet.cases.count, dtype=bool)
    if settings.excluded_column:
        included = ~read_yes_or_no(
            _column(sheet, settings.excluded_column, "excluded_column"), sheet.place
        )
    targets = dict.fromkeys(target for metric in metrics for target in metric.targets)
    _require_distinct_targets(sheet, settings.target_names)
    grades = {target: _grades(sheet, target, included) for target in targets if target.grades}
    needed = {
        t
        for metric in metrics
        if metric.name in settings.plan.score.weights
        for t in metric.targets
    }
    answers = {
        target: _answers_of_grades(grades[target])
        if target.grades
        else _answers(sheet, target, included, settings, may_be_absent=target not in needed)
        for target in targets
    }
    first = next(iter(answers.values()))
    cases, merged_by = sheet.cases, None
    if settings.excluded_column:
        cases = replace(cases, excluded=~included)
    if settings.aggregate:
        merged_by = filled_column(
            cases, settings.aggregate.by, "aggregate", sheet.name, sheet.place
        )
        cases = cases.with_patients(cases.patient_column, merged_by)
    cases = with_chosen_cohorts(cases, sheet.name, sheet.place, settings)
    one_target_on_every_row = len(answers) == 1 and first.min() >= 0 and not (merged_by or grades)
    truth = DetectionTruth(
        name=sheet.name,
        cases=cases,
        positive=first == 1,
        classes=sheet.classes,
        answers={} if one_target_on_every_row else answers,
        grades=grades,
        merged_by=merged_by,
    )
    _check_merging(truth, sheet.name)
    for metric in metrics:
        if reason := shortfall(truth, metric, fewest=1):
            if needed.isdisjoint(metric.targets):
                continue
            raise LabelsError(
                f"{metric.name} cannot be scored. {capitalised(reason)}.",
                source=sheet.name,
                remedy="Check the settings.",
                public="The hidden labels do not hold both classes.",
            )
        if metric.kind.of_top_target:
            _require_one_target_per_case(truth, metric, sheet)
        for target in metric.targets if settings.draws_patients else ():
            require_patients(labels_for(target, truth).truth)
    return truth


def _require_one_target_per_case(
    truth: DetectionTruth, metric: DetectionMetric, sheet: LabelSheet
) -> None:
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


def _column(sheet: LabelSheet, name: str, key: str) -> Column:
    with blame(LabelsError):
        return Table(sheet.name, sheet.cases.columns, ()).require(name, key)


def _grades(sheet: LabelSheet, target: Target, included: Bools) -> Ints:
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


def _answers_of_grades(grades: Ints) -> TargetAnswers:
    """1 for a row above the lowest grade that occurs, 0 for that grade, and -1 if left out."""
    counted = grades >= 0
    return np.where(counted, grades > grades[counted].min(), -1).astype(np.int8)


def _answers(
    sheet: LabelSheet,
    target: Target,
    included: Bools,
    settings: DetectionSettings,
    may_be_absent: bool,
) -> TargetAnswers:
    """Each row's answer for one target.

    If `may_be_absent`, a set may lack the positive class, provided that `negatives` names every
    class that it has. Then no misspelling can be the cause.
    """
    column = _labels_column(sheet, target)
    is_own_column = target.name is not None and bool(
        columns_named(sheet.cases.columns, target.name)
    )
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


def _labels_column(sheet: LabelSheet, target: Target) -> Column:
    """A named target is a column of its own or, failing that, a class of the label column."""
    classes = sheet.classes
    if target.label_column is not None:
        return _own_label_column(sheet, target.label_column)
    if target.name is None:
        assert classes is not None
        return classes
    own = columns_named(sheet.cases.columns, target.name)
    if len(own) == 1:
        return own[0]
    if not own and classes is not None and rows_among(classes, [target.name]).any():
        return classes
    choices = [column.name for column in sheet.cases.columns] + (
        classes.codes().values if classes else []
    )
    raise LabelsError(
        f"{sheet.name}: the target {quoted(target.name)} must be one column, or a class of the "
        f"label column. Correct its name.{suggestion(target.name, choices)}",
        public="The hidden labels lack one of the targets.",
    )


def _own_label_column(sheet: LabelSheet, name: str) -> Column:
    """By its name alone, since `pack` does not keep the columns' order."""
    if len(found := columns_named(sheet.cases.columns, name)) == 1:
        return found[0]
    names = [column.name for column in sheet.cases.columns]
    raise LabelsError(
        f"{sheet.name}: a metric's label_column must name one column, which {quoted(name)} does "
        f"not. The columns are {first_few(names, 12)}.{suggestion(name, names)}",
        public="The hidden labels lack a metric's label_column.",
    )


def _require_distinct_targets(sheet: LabelSheet, names: Sequence[str]) -> None:
    """Refuse two targets that match the same column or class, as 'benign' and 'benign?' may."""
    classes = sheet.classes.codes().values if sheet.classes and names else []
    target_of: dict[object, str] = {}
    for name in names:
        for source in columns_named(sheet.cases.columns, name) or classes_named([name], classes):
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


def _check_merging(truth: DetectionTruth, name: str) -> None:
    if truth.merged_by is None or truth.cases.patients is None:
        return
    patient_of: dict[str, str] = {}
    for case, patient in zip(truth.merged_by.text(), truth.cases.patients.text(), strict=True):
        if patient_of.setdefault(case, patient) != patient:
            raise LabelsError(
                f"{name}: aggregate would merge two patients, who share {quoted(case)} in column "
                f"{quoted(truth.merged_by.name)}. Use a column that names each case alone.",
                public="The column of aggregate would merge two patients.",
            )


class UnknownClassError(LabelsError):
    """Classes that flags must settle. Python callers word the advice in their own terms."""

    def __init__(self, fault: str, advice: str = "", to_ignore: Sequence[str] = ()) -> None:
        super().__init__(fault, public="The hidden labels hold an unknown class.", remedy=advice)
        self.fault = fault
        self.to_ignore = to_ignore
        """The classes that stand beside a known positive and a known negative one."""


def read_classes(column: Column, name: str, place: Place, settings: CaseSettings) -> Bools:
    """Which rows are positive, by the settings' `positive` and `negatives`. Both must occur."""
    cells, codes = column.codes()
    keys = list(map(class_key, cells))
    positives = classes_named(settings.positives, cells)
    negatives = classes_named(settings.negatives or (), cells)

    def first_place(cell: str) -> str:
        return place(int(np.argmax(codes == cells.index(cell))))

    named = positives | negatives | classes_named(settings.target_names, cells)
    for cell, key in zip(cells, keys, strict=True):
        if not cell or (key in MISSING and key not in named):
            raise _missing_class(cell, first_place(cell), settings)
    for wanted in settings.positives:
        if not classes_named([wanted], cells):
            raise LabelsError(
                f"{name}: no case has the positive class {quoted(wanted)} (--positive). The "
                f"classes are {first_few(cells, MOST_CLASSES_SHOWN)}.{suggestion(wanted, cells)}",
                public="The hidden labels have no case of the positive class.",
            )
    if not settings.positives:
        commonest_first = [keys[code] for code in np.argsort(-np.bincount(codes), kind="stable")]
        positives = _usual_class(commonest_first, POSITIVE_WORDS)
        if settings.negatives is None:
            # Beside another word for negative, -1 often marks a case with no label.
            negatives = _usual_class(commonest_first, NEGATIVE_WORDS - {"-1"}) or {"-1"}
    elif settings.negatives is None:
        negatives = set(keys) - positives
    known = positives | negatives
    if unknown := [cell for cell, key in zip(cells, keys, strict=True) if key not in known]:
        fault = (
            f"{first_place(unknown[0])}: unknown class {quoted(unknown[0])}; the column holds "
            f"{first_few(cells)}."
        )
        both_sides_known = positives and negatives.intersection(keys)
        few = both_sides_known and len(unknown) <= MOST_CLASSES_SHOWN
        to_ignore = unknown if few else []
        raise UnknownClassError(fault, _advice_on_unknown(to_ignore, settings), to_ignore)
    is_positive: Bools = np.array([key in positives for key in keys], dtype=bool)[codes]
    require_both_classes(is_positive, name)
    return is_positive


def _usual_class(keys: Sequence[str], words: frozenset[str]) -> set[str]:
    """The first class that is one of the words. Only one is taken: 'yes' and '1' are two."""
    return set([key for key in keys if class_word(key) in words][:1])


def _missing_class(cell: str, place: str, settings: CaseSettings) -> LabelsError:
    """A blank cell, or a word such as 'none' or '-' that could also be the name of a class."""
    public = "A case in the hidden labels has no class."
    remedy = f"or leave such cases out with {flag_with('--ignore', cell)}."
    if not cell:
        return LabelsError(f"{place}: the class is missing. Fill it in, {remedy}", public=public)
    as_class = f"give --negatives for each negative class, as in {flag_with('--negatives', cell)}"
    if settings.targets:
        as_class = f"rename it, or score it too with {flag_with('--target', cell)}"
    return LabelsError(
        f"{place}: {quoted(cell)} may be a class, or mean that the class is missing. If it is a "
        f"class, {as_class}. If not, fill it in, {remedy}",
        public=public,
    )


def _advice_on_unknown(to_ignore: Sequence[str], settings: CaseSettings) -> str:
    """The flags that settle unknown classes, each with what it does to those cases."""
    if settings.negatives is not None:
        return "Add it to positive, negatives or ignore, in the settings or by those flags."
    if not to_ignore:
        return (
            "Give --positive CLASS for each class that counts as positive, and --ignore CLASS "
            "for each to leave out. The others then count as negative."
        )
    ignoring = " ".join(flag_with("--ignore", cell) for cell in to_ignore)
    return (
        f"To leave such cases out, give {ignoring}. To count them, give --positive CLASS for "
        "each class that is positive; all others are then negative."
    )


def agreed_truth(truths: Mapping[str, DetectionTruth]) -> DetectionTruth:
    """The labels of one of the submissions' tables, once the others agree with it.

    It is a table of the commonest length, with patients if any such table has them.
    """
    tables_of_length = Counter(truth.cases.count for truth in truths.values())

    def preference(truth: DetectionTruth) -> tuple[int, int, bool]:
        return tables_of_length[truth.cases.count], truth.cases.count, bool(truth.cases.patients)

    chosen = max(truths, key=lambda name: preference(truths[name]))
    index = IdIndex(truths[chosen].cases.names)
    checks = ("label", _labels_of), ("patient", _patients_of)
    of_chosen = {noun: values_of(truths[chosen]) for noun, values_of in checks}
    for name, truth in truths.items():
        if name == chosen:
            continue
        rows = list(map(index.row, truth.cases.names))
        for noun, values_of in checks:
            ours, theirs = of_chosen[noun], values_of(truth)
            for row, value in zip(rows, theirs, strict=True) if ours and theirs else ():
                if row is not None and None not in (ours[row], value) and ours[row] != value:
                    first, second = (each for each in truths if each in (chosen, name))
                    case = truths[chosen].cases.names[row]
                    raise LabelsError(
                        f"The submissions {quoted(first)} and {quoted(second)} disagree on the "
                        f"{noun} of {quoted(case)}. Give the right labels with --labels."
                    )
    return truths[chosen]


def _labels_of(truth: DetectionTruth) -> Sequence[object]:
    """For each case, its answer for every target."""
    answers = [each.tolist() for each in truth.answers.values()] or [truth.positive.tolist()]
    return list(zip(*answers, strict=True))


def _patients_of(truth: DetectionTruth) -> Sequence[object]:
    """For each case, its patient, or `None` where that is not known."""
    cells = column.text() if (column := truth.cases.patient_column) else []
    return [None if names_nobody(cell) else value_key(cell) for cell in cells]
