"""Columns whose values contradict their names: a predicted label, and a winner's confidence."""

from collections.abc import Sequence

import numpy as np

from rarescore.arrays import Bools, Floats
from rarescore.display import first_few, quoted
from rarescore.files.columns import Column, Table
from rarescore.inputs import roles
from rarescore.inputs.classes import NEGATIVE_WORDS, class_word, positive_rows
from rarescore.inputs.score_names import is_decision, names_a_positive, rises_with
from rarescore.messages import InputError, LabelsError, Messages


def refuse_predicted_label(
    table: Table, label: Column, scores: Floats, score_columns: Sequence[Column]
) -> None:
    """Ask which column is the truth, if the label looks predicted and another column could be."""
    if len(set(label.sample())) > 2 or len(label.codes().values) != 2:
        return
    one_class = _like_first_row(label)
    named_as_ids = [column for column in table.find(roles.ID) if not column.derived]
    rivals = [
        table.title(column)
        for column in [*roles.free_for_labels(table, [label, *score_columns]), *named_as_ids]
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


def _from_half_to_one(scores: Floats) -> bool:
    """Whether scores vary within 0.5 to 1, like the confidence in the likelier class."""
    return bool(((scores >= 0.5) & (scores <= 1)).all() and np.ptp(scores) > 0)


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
    maybe_decisions = [c for c in table.find(roles.LABEL) if c.key not in known_keys]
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
