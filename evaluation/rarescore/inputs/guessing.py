"""Guesses at what a column is, from its values. `schema.py` goes by names alone.

Most tests read only the first cells of a column, so they are cheap on a large table.
"""

import re
from collections.abc import Sequence
from itertools import chain

import numpy as np

from rarescore.arrays import Bools, Floats
from rarescore.display import first_few, quoted
from rarescore.files.columns import Column, Table
from rarescore.inputs import schema
from rarescore.inputs.cases import group_numbers, names_nobody
from rarescore.inputs.classes import NEGATIVE_WORDS, all_class_words, class_word, positive_rows
from rarescore.inputs.outputs import CaseSettings
from rarescore.inputs.schema import is_headed, named_as_id, score_words, unassigned
from rarescore.inputs.score_names import names_a_positive
from rarescore.messages import InputError, LabelsError, Messages

_MOST_CLASSES = 20
_ROUNDING_OF_TWO_PROBABILITIES = 0.011
_MOST_COLUMNS_TRIED = 16
_FEWEST_ROWS_PER_GROUP = 4
"""A group of fewer rows cannot hold two cases of each class."""
_LEAST_SHARE_SEEN_BY_ALL = 0.8
"""Each reader sees nearly every case, while the lesions of a scan vary in number."""


# The kind of values in a column


def whole_numbers(column: Column) -> bool:
    """Whether the first cells are all whole numbers."""
    return all(re.fullmatch(r"-?\d+(\.0)?", cell) for cell in column.sample())


def holds_fractions(column: Column) -> bool:
    """Whether the first cells are numbers, and not all whole."""
    return column.numeric and not whole_numbers(column)


def holds_class_words(column: Column) -> bool:
    """Whether the first cells are all words for positive or negative, such as 0 and 1."""
    return all_class_words(column.sample())


def is_graded(column: Column) -> bool:
    """Whether a column holds fractions or many whole numbers, and so no classes."""
    if not column.numeric:
        return False
    return not whole_numbers(column) or len(column.codes().values) > _MOST_CLASSES


def is_decision(column: Column) -> bool:
    """Whether a column is a predicted class, such as y_pred or Y_hat, beside or without a score."""
    words = score_words(column)
    predicted = any(word.startswith("pred") or word.endswith("hat") for word in words)
    return predicted and not is_graded(column)


# Ids


def find_id(
    table: Table, settings: CaseSettings, taken: Sequence[Column | None], messages: Messages
) -> Column | None:
    """The id column: the chosen one, or else the first candidate that does not repeat.

    Columns with a known name come first, and then those whose cells look like ids. If every
    candidate repeats, the first is returned, and the caller deals with its repeats.
    """
    if settings.id_column and (chosen := table.lookup(settings.id_column)):
        return chosen
    named = [column for column in table.find(schema.ID) if column not in taken]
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


def patients_as_ids(table: Table) -> Column | None:
    """The patient column, if it names every row and none twice, as an id column does."""
    column = schema.PATIENT.first(table)
    if column is None or column.repeats() or any(map(names_nobody, column.ids())):
        return None
    return column


def _looks_like_ids(column: Column, table: Table) -> bool:
    """Whether most cells differ. Whole numbers must also stand first, or be named like ids."""
    cells = column.sample()
    mostly_distinct = 2 * len(set(cells)) > len(cells)
    if (
        column.key in schema.LABEL
        or score_words(column)
        or not mostly_distinct
        or all_class_words(cells)
    ):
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
    if not is_headed(table) or table.find(schema.STACK):
        return None
    return next((c for c in table.columns if c.key in ("", "index") and whole_numbers(c)), None)


def counts_rows(index: Sequence[str]) -> bool:
    """Whether a saved pandas index only counts the rows, from 0 or 1, and so holds no ids."""
    first = int(index[0] == "1")
    return all(cell == str(number) for number, cell in enumerate(index, first))


def may_number_the_rows(column: Column) -> bool:
    """Whether a column named as an id may only count the rows, and not name their cases."""
    return whole_numbers(column) and not column.repeats()


# Ids that repeat


def repeats_evenly(column: Column) -> bool:
    """Whether nearly all values come equally often, as cases do that several readers saw."""
    counts = np.bincount(column.codes().codes)
    seen_by_all = np.mean(counts == counts.max())
    return bool(len(counts) > counts.max() > 1 and seen_by_all >= _LEAST_SHARE_SEEN_BY_ALL)


def once_in_each_group(ids: Column, columns: Sequence[Column]) -> bool:
    """Whether no id comes twice among the rows that have the same values in `columns`."""
    names, case = ids.codes()
    return len(np.unique(group_numbers(columns, len(case)) * len(names) + case)) == len(case)


def is_constant_within(column: Column, ids: Column) -> bool:
    """Whether the rows that share an id also share their cell in `column`."""
    names, case = ids.codes()
    return bool(group_numbers([ids, column], len(case)).max() < len(names))


def explain_repeats(ids: Column, candidates: Sequence[Column]) -> list[Column]:
    """The columns in whose groups each id comes once, such as the reader. Empty if there are none.

    All candidates are taken at first. Then each one that is not needed is dropped, those with the
    most values first, since a measurement would part the rows too, but into groups of one.
    """
    rows = len(ids.ids())
    most_groups = rows // _FEWEST_ROWS_PER_GROUP
    values_in = {column: len(column.codes().values) for column in candidates}
    usable = [column for column in candidates if 1 < values_in[column] <= most_groups]
    needed = sorted(usable, key=values_in.__getitem__)[:_MOST_COLUMNS_TRIED]
    if not once_in_each_group(ids, needed):
        return []
    for column in needed[::-1]:
        without = [other for other in needed if other is not column]
        if once_in_each_group(ids, without):
            needed = without
    if group_numbers(needed, rows).max() >= most_groups:
        return []
    return [column for column in candidates if column in needed]


# Labels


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
    if chosen := schema.LABEL.chosen(table, settings):
        return chosen
    found = [column for column in table.find(schema.LABEL) if column not in taken]
    if not found and guess:
        free = free_for_labels(table, taken)
        found = [column for column in free if holds_class_words(column)]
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


def refuse_predicted_label(
    table: Table, label: Column, scores: Floats, score_columns: Sequence[Column]
) -> None:
    """Ask which column is the truth, if the label looks predicted and another column could be."""
    if len(set(label.sample())) > 2 or len(label.codes().values) != 2:
        return
    one_class = _like_first_row(label)
    named_as_ids = [column for column in table.find(schema.ID) if not column.derived]
    rivals = [
        table.title(column)
        for column in [*free_for_labels(table, [label, *score_columns]), *named_as_ids]
        if _holds_a_few_classes(column) and not np.array_equal(_like_first_row(column), one_class)
    ]
    is_cut = _above_a_threshold(one_class, scores) or _above_a_threshold(~one_class, scores)
    if rivals and (is_cut or _from_half_to_one(scores)):
        sign = "is the score cut at a threshold" if is_cut else "stands beside scores of 0.5 to 1"
        raise LabelsError(
            f"{table.name}: column {quoted(table.title(label))} {sign}, so it may be a prediction, "
            f"and {first_few(rivals)} could hold the labels. Choose with --label-column."
        )


def _like_first_row(column: Column) -> Bools:
    codes = column.codes().codes
    alike: Bools = codes == codes[0]
    return alike


def _holds_a_few_classes(column: Column) -> bool:
    cells = column.sample()
    return 1 < len(set(cells)) <= max(2, min(10, len(cells) // 3))


def _above_a_threshold(marked: Bools, scores: Floats) -> bool:
    """Whether the marked rows are those above some threshold. Rounding may leave ties at it."""
    if marked.all() or not marked.any():
        return False
    lowest_marked, highest_other = scores[marked].min(), scores[~marked].max()
    tied_at_cut = scores.min() < lowest_marked == highest_other < scores.max()
    return bool(lowest_marked > highest_other or tied_at_cut)


# Scores


def rises_with(marked: Bools, scores: Floats) -> bool:
    """Whether the AUROC of the scores for the marked rows is above 0.9."""
    others = np.sort(scores[~marked])
    below = np.searchsorted(others, scores[marked], "left").sum()
    below_or_tied = np.searchsorted(others, scores[marked], "right").sum()
    return bool((below + below_or_tied) / 2 > 0.9 * len(others) * marked.sum())


def sum_to_one(first: Column, second: Column) -> bool:
    """Whether two columns are the probabilities of two classes, perhaps rounded."""
    with np.errstate(all="ignore"):
        return _all_close(first.numbers() + second.numbers(), 1.0, _ROUNDING_OF_TWO_PROBABILITIES)


def is_logit_of(logits: Column, probabilities: Column) -> bool:
    """Whether the sigmoid of one column gives the other."""
    with np.errstate(all="ignore"):
        return _all_close(1 / (1 + np.exp(-logits.numbers())), probabilities.numbers(), 1e-6)


def _all_close(values: Floats, expected: Floats | float, tolerance: float) -> bool:
    """Blank cells are passed over here. They are reported once a column is chosen."""
    differences = np.abs(values - expected)
    return bool(np.isfinite(differences).any() and not (differences > tolerance).any())


def scores_of_positive_class(
    table: Table,
    column: Column,
    scores: Floats,
    messages: Messages,
    *,
    positives: Sequence[str],
    label: Column | None,
) -> Floats:
    """The scores, turned round where they are the confidence in a predicted negative.

    `label` is the table's own column of true labels, if it has one.
    """
    decisions = [c for c in table.columns if c.key != column.key and is_decision(c)]
    # Some libraries call their prediction 'label'. That name alone cannot settle it.
    known_keys = column.key, label.key if label else ""
    maybe_decisions = [c for c in table.find(schema.LABEL) if c.key not in known_keys]
    if not (decisions or maybe_decisions) or names_a_positive(column, positives):
        return scores
    predicted = (decisions or maybe_decisions)[0]
    classes = set(map(class_word, predicted.codes().values))
    called_positive = positive_rows(predicted, positives)
    certainty = 100 if scores.min() >= 50 else 1

    looks_like_confidence = len(classes) <= 2 and _from_half_to_one(scores / certainty)
    # The name alone says nothing where a two-class model calls no case positive.
    named_confidence = (
        bool(decisions)
        and "confidence" in column.key
        and (called_positive.any() or len(classes) > 2)
    )
    if not (looks_like_confidence or named_confidence) or called_positive.all():
        return scores
    if called_positive.any() and rises_with(called_positive, scores):
        return scores

    name, class_name = quoted(column.name or "score"), quoted(predicted.name)
    sides_known = called_positive.any() or classes <= NEGATIVE_WORDS
    if not (looks_like_confidence and len(decisions) == 1 and sides_known and len(positives) < 2):
        raise InputError(
            f"{table.name}: {name} seems to be the confidence of the class in {class_name}. "
            "Write the score of the positive class alone.",
            remedy="Or give --positive CLASS if it is one of two, or insist with --score-column.",
        )
    messages.note_on(
        table.name,
        f"{name} is the confidence of the class in {class_name}, so a predicted "
        "negative scores one less it. To take it as it is, give --score-column.",
    )
    return np.where(called_positive, scores, certainty - scores) / certainty


def _from_half_to_one(scores: Floats) -> bool:
    """Whether scores vary within 0.5 to 1, like the confidence in the likelier class."""
    return bool(((scores >= 0.5) & (scores <= 1)).all() and np.ptp(scores) > 0)
