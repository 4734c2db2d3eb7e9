"""Which column of a table holds the ids, the labels and the patients."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from rarescore.display import first_few, quoted
from rarescore.files.columns import MISSING, Column, Table, Vocabulary, columns_named
from rarescore.inputs.cases import CaseTable, LabelSheet
from rarescore.inputs.classes import (
    CLASS_WORDS,
    MOST_CLASSES_SHOWN,
    all_class_words,
    class_key,
    classes_named,
    positive_rows,
)
from rarescore.inputs.outputs import CaseSettings
from rarescore.messages import InputError, Messages


def _keys(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Where a table has several id columns, the earliest name here is used.
ID = _keys(
    "filename file_name image_path img_path filepath file_path path image_id img_id imageid "
    "image_name img_name sample_id case_id id file image img sample case name uid uuid key "
    "filenames paths ids images names files rowindex"
)
LABEL = _keys(
    "label class target y_true true_label truth ground_truth gt label_int class_name label_name "
    "y diagnosis true_class labels targets classes"
)
SCORE = _keys(
    "score scores prob probs proba probability probabilities logit logits likelihood likelihoods "
    "pred preds prediction predictions predicted confidence output outputs p yhat hat oof"
)
PATIENT = _keys("patient_id patient patientid subject_id subject pid")
CENTRE = _keys("centre center centre_id center_id site hospital")
FOLD = _keys("fold fold_id fold_idx cv_fold kfold")
STACK = _keys("stack stack_name")
FRAME = _keys("index frame frame_index")
_DESCRIPTIVE = frozenset(PATIENT + CENTRE + FOLD + STACK + FRAME)

WORDS = Vocabulary(frozenset(ID + LABEL + SCORE) | _DESCRIPTIVE, CLASS_WORDS)


def score_words(column: Column) -> list[str]:
    """The words in a column's name that suggest a score."""
    words = () if named_as_id(column) else re.split(r"[_\d]+", column.key)
    return [word for word in words if word in SCORE]


def named_as_id(column: Column) -> bool:
    """Whether a name ends as those of ids do, like LesionID or prediction_id."""
    ending = re.search(r"(^|_)(id|uid|key|row|nr|number)$", column.key)
    return bool(ending or re.search(r"[a-z](U?ID|Id)$", column.name))


def whole_numbers(column: Column) -> bool:
    """Whether the first cells are all whole numbers."""
    return all(re.fullmatch(r"-?\d+(\.0)?", cell) for cell in column.sample())


def holds_fractions(column: Column) -> bool:
    """Whether the first cells are numbers, and not all whole."""
    return column.numeric and not whole_numbers(column)


def is_headed(table: Table) -> bool:
    """Whether any column has a name."""
    return any(column.key for column in table.columns)


def unassigned(table: Table, taken: Iterable[Column | None]) -> list[Column]:
    """The columns that have no role yet, by choice or by name."""
    used = set(taken)
    return [
        column
        for column in table.columns
        if column not in used and column.key not in _DESCRIPTIVE and column.key not in ID
    ]


def find_id(
    table: Table, settings: CaseSettings, taken: Sequence[Column | None], messages: Messages
) -> Column | None:
    """The id column: the chosen one, or else the first candidate that does not repeat.

    Columns with a known name come first, and then those whose cells look like ids. If every
    candidate repeats, the first is returned, and the caller deals with its repeats.
    """
    if settings.id_column and (chosen := table.lookup(settings.id_column)):
        return chosen
    named = [column for column in table.find(ID) if column not in taken]
    free = unassigned(table, taken) if len(table.columns) > 1 else []
    text_first = sorted(free, key=lambda column: column.numeric)
    candidates = chain(named, (column for column in text_first if _looks_like_ids(column, table)))
    first = next(candidates, None)
    second = next(candidates, None)
    if first is None or second is None or not first.repeats():
        return first
    for column in chain([second], candidates):
        if not column.repeats() and all(column.ids()):
            messages.note_on(
                table.name,
                f"column {quoted(table.title(first))} repeats, so the ids come from "
                f"{quoted(table.title(column))}, which does not (--id-column).",
            )
            return column
    return first


def _looks_like_ids(column: Column, table: Table) -> bool:
    """Whether most cells differ. Whole numbers must also stand first, or be named like ids."""
    cells = column.sample()
    mostly_distinct = 2 * len(set(cells)) > len(cells)
    if column.key in LABEL or score_words(column) or not mostly_distinct or all_class_words(cells):
        return False
    if not column.numeric:
        return True
    if not all(cell.isdigit() for cell in cells):
        return False
    zero_padded = any(re.match(r"0\d", cell) for cell in cells)
    pandas_index = is_headed(table) and not column.key and not zero_padded
    stands_first = column is table.columns[0] and not pandas_index
    return stands_first or (named_as_id(column) and not column.repeats())


def find_row_numbers(table: Table) -> Column | None:
    """A saved pandas index of whole numbers. Beside a stack column, `index` is the frame."""
    if not is_headed(table) or table.find(STACK):
        return None
    return next((c for c in table.columns if c.key in ("", "index") and whole_numbers(c)), None)


def find_label(
    table: Table,
    settings: CaseSettings,
    taken: Sequence[Column | None],
    *,
    guess: bool = True,
    grouping: Sequence[Column] = (),
) -> Column | None:
    """The label column: the chosen one, or one with a known name.

    With `guess`, the only column that holds classes will do too. A column of `grouping` counts
    only if no other could be the label.
    """
    if settings.label_column:
        return table.require(settings.label_column, "--label-column")
    found = [column for column in table.find(LABEL) if column not in taken]
    if not found and guess:
        free = free_for_labels(table, taken)
        found = [column for column in free if all_class_words(column.sample())]
        found = found or [column for column in free if not holds_fractions(column)]
    if len(found) > 1 and (twin := _one_of_twins(found, settings.positives)):
        return twin
    found = [column for column in found if column not in grouping] or found
    if len(found) > 1:
        raise InputError(
            f"{table.name}: more than one column could hold the labels: "
            f"{first_few([table.title(column) for column in found])}. Choose with --label-column."
        )
    return found[0] if found else None


def free_for_labels(table: Table, taken: Sequence[Column | None]) -> list[Column]:
    """The columns whose names do not speak against their being the labels."""
    free = unassigned(table, [*taken, find_row_numbers(table)])
    return [column for column in free if not score_words(column) and column.key != "excluded"]


def _one_of_twins(columns: Sequence[Column], positives: Sequence[str]) -> Column | None:
    """One of several columns that say the same, such as neo and ndbe beside 1 and 0."""
    coded = [column.codes() for column in columns]
    combinations = set(zip(*(each.codes.tolist() for each in coded), strict=True))
    if any(len(each.values) != len(combinations) for each in coded):
        return None
    positive = {column: positive_rows(column, positives) for column in columns}
    usable = [column for column in columns if positive[column].any()]
    agree = usable and all(np.array_equal(positive[usable[0]], positive[c]) for c in usable)
    return usable[0] if agree else None


def find_patients(columns: Sequence[Column], wanted: str | None, name: str) -> Column | None:
    """The patient column, by the chosen name or a known one."""
    table = Table(name, columns, ())
    if wanted:
        return table.require(wanted, "--patient-column")
    return next(iter(table.find(PATIENT)), None)


def note_unknown_patients(patients: Column, name: str, messages: Messages) -> bool:
    """Whether a case lacks its patient. No patient is then used, and a note says so.

    Only an empty cell lacks one. A word such as NA could be someone's id, so it only gets a note.
    """
    values = patients.codes().values
    if has_gap := "" in values:
        messages.note_on(name, "some cases have no patient, so patients count as unknown.")
    elif word := next((value for value in values if value.casefold() in MISSING), None):
        messages.note_on(
            name,
            f"{quoted(word)} counts as one patient. Where the patient is not known, leave "
            "the cell empty.",
        )
    return has_gap


def one_spelling(column: Column, name: str, messages: Messages) -> Column:
    """A column of patients, cohorts or groups with each value in one spelling, and a note of it."""
    respelt = column.in_one_spelling()
    if respelt is not column:
        typed, chosen = next(
            pair for pair in zip(column.text(), respelt.text(), strict=True) if len(set(pair)) > 1
        )
        messages.note_on(
            name,
            f"in column {quoted(column.name)}, letter case and Unicode form do not "
            f"matter, so {quoted(typed)} is {quoted(chosen)}.",
        )
    return respelt


def with_packed_targets_renamed(columns: Sequence[Column], settings: CaseSettings) -> list[Column]:
    """The columns, with each target's under its full name. Earlier releases packed 'ER+' as 'er'.

    Only a ground truth that rarescore wrote has a `tag_key`. In any other table, 'er' is not 'ER+'.
    """
    targets_stored_as = defaultdict(list)
    for target in settings.target_names if settings.tag_key else ():
        if not columns_named(columns, target):
            targets_stored_as[re.sub(r"[\W_]+", "_", target.casefold()).strip("_")].append(target)
    return [
        Column(targets[0], column.text)
        if len(targets := targets_stored_as[column.name]) == 1
        else column
        for column in columns
    ]


def make_sheet(
    cases: CaseTable,
    classes: Column | None,
    columns: Sequence[Column],
    *,
    name: str,
    place: Callable[[int], str],
    settings: CaseSettings,
    messages: Messages,
) -> LabelSheet:
    """The label sheet, with its patients, and with centres if only the patient ids name them."""
    patients = find_patients(columns, settings.patient_column, name)
    if patients is not None and not note_unknown_patients(patients, name, messages):
        patients = one_spelling(patients, name, messages)
    cases = cases.with_patients(patients)
    patients = cases.patients
    columns = list(columns)
    has_centres = any(column.key in CENTRE for column in columns)
    if patients and not has_centres and all("_" in cell for cell in patients.sample()):
        ids = patients.text
        columns.append(
            Column("centre", lambda: [cell.partition("_")[0] for cell in ids()], derived=True)
        )
        messages.note_on(name, "the centre is read off the patient id, up to its first underscore.")
    if classes and (negatives := describe_negatives(classes, settings)):
        messages.note_on(name, f"every other class counts as negative: {negatives}.")
    return LabelSheet(name, place, replace(cases, columns=columns), classes)


def describe_negatives(column: Column, settings: CaseSettings) -> str | None:
    """The classes that count as negative only because they were not chosen, with their sizes.

    There is nothing to tell if the settings list the negatives, or if there are just two classes.
    """
    chosen = settings.targets or (() if settings.negatives else settings.positives)
    if not chosen:
        return None
    cells, codes = column.in_one_spelling().codes()
    named = classes_named([*chosen, *(settings.ignore or ())], cells)
    others = [
        f"{quoted(cell)} ({size:,})"
        for cell, size in zip(cells, np.bincount(codes).tolist(), strict=True)
        if class_key(cell) not in named
    ]
    fewest_worth_telling = 1 if len(chosen) > 1 or settings.targets else 2
    if not named or len(others) < fewest_worth_telling:
        return None
    unshown = len(others) - MOST_CLASSES_SHOWN
    more = f" and {unshown:,} more" if unshown > 0 else ""
    return ", ".join(others[:MOST_CLASSES_SHOWN]) + more
