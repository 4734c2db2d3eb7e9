"""Which columns of a table make the score. Where two could, the user is asked."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rarescore.arrays import Floats
from rarescore.display import first_few, quoted, suggestion
from rarescore.files.columns import Column, Table, columns_named, name_key
from rarescore.inputs import schema
from rarescore.inputs.classes import (
    NEGATIVE_WORDS,
    POSITIVE_WORDS,
    class_key,
    classes_named,
    positive_rows,
    same_classes,
)
from rarescore.inputs.guessing import (
    find_row_numbers,
    holds_class_words,
    holds_fractions,
    is_decision,
    is_graded,
    is_logit_of,
    rises_with,
    sum_to_one,
)
from rarescore.inputs.outputs import CaseSettings, Output
from rarescore.inputs.schema import is_headed, named_as_id, score_words, unassigned
from rarescore.inputs.score_names import (
    class_in_names,
    names_a_positive,
    names_one_of,
    score_name,
    subject,
)
from rarescore.messages import InputError
from rarescore.spelling import value_key

_MOST_COLUMNS_SHOWN = 12
_NEUTRAL_WORDS = {"", "y", "value", "label", "class", "model", "risk", "rating", "decision"}
_NEUTRAL_WORDS |= {"grade", "final", "raw", "mean", "ensemble", "calibrated", "sigmoid", "softmax"}
"""Words in the name of a score that speak of no class."""


@dataclass(frozen=True)
class ScoreChoice:
    """A score column, and the other classes' logits where the score is a margin over those."""

    column: Column
    other_logits: tuple[Column, ...] = ()

    def combine(self, own: Floats, others: Sequence[Floats]) -> Floats:
        """The score: the column's own numbers, less the log-sum-exp of the other logits."""
        if not others:
            return own
        with np.errstate(all="ignore"):
            margin: Floats = own - np.logaddexp.reduce(others, axis=0)
        return margin

    def describe(self, table: Table) -> str:
        """The choice in words."""
        text, others = quoted(table.title(self.column)), self.other_logits
        if len(others) > 1:
            return f"{text} minus the log-sum-exp of the other {len(others)} logits"
        return f"{text} minus {quoted(others[0].name)}" if others else text


@dataclass(frozen=True)
class KnownLabels:
    """What a reader of predictions knows of the labels. The score is often named after them."""

    classes: Column | None = None
    columns: Sequence[Column] = ()
    ids: Sequence[str] = ()
    hidden: bool = False
    """Whether there are labels whose classes and columns must play no part, as on the platform."""

    def label_name(self, settings: CaseSettings) -> str:
        """The key of the label column's name. A packed ground truth calls that column `class`."""
        name = self.classes.name if self.classes else settings.label_column
        if name in (None, "class"):
            name = settings.label_name or name
        return "" if not name or name.isdigit() else name_key(name)


NO_LABELS = KnownLabels()


def positive_class_columns(table: Table, settings: CaseSettings) -> list[Column]:
    """The columns of fractions that `positive` names. They are scores, even if called `Case`."""
    positives = {name for output in settings.outputs for name in output.positives}
    return [
        column
        for column in table.find(list(filter(None, map(name_key, sorted(positives)))))
        if holds_fractions(column)
    ]


def choose_score(
    table: Table,
    output: Output,
    settings: CaseSettings,
    labels: KnownLabels,
    *,
    taken: Sequence[Column | None],
    grouping: Sequence[Column] = (),
) -> ScoreChoice:
    """The score of an output whose column no setting names.

    1. A column is free unless it is `taken`, or its name gives it another role.
    2. A free column is usable if it is about no other finding, and holds the right kind of values.
    3. The candidates are the usable columns with the most telling names. Those of `grouping` count
       only if no other could, and a predicted class may confirm a candidate or cast doubt on it.
    4. One candidate is the score, and two may make one together. Otherwise the user is asked.
    """
    free = unassigned(table, [*taken, find_row_numbers(table)])
    free += [c for c in positive_class_columns(table, settings) if c not in (*free, *taken)]
    if len(free) == 1 and free[0].key in ("", "value"):
        return ScoreChoice(free[0])  # whatever it holds, so that a message can name the bad cell
    label_key = labels.label_name(settings)
    other_findings = _about_other_findings(free, output, labels, label_key) - set(grouping)
    usable = _with_fitting_values([c for c in free if c not in other_findings], output)

    candidates = _named_as_score(usable, output, label_key) or _unnamed_candidates(
        table, usable, label_key, beside_other_findings=bool(other_findings)
    )
    candidates = [column for column in candidates if column not in grouping] or candidates
    if output.values not in ("decisions", "grades"):
        candidates = _checked_against_decisions(candidates, usable, output, label_key)
    if all(_may_be_the_labels(column, output, settings) for column in candidates):
        candidates = []

    if len(output.positives) > 1 and any(names_one_of(c, output.positives) for c in candidates):
        raise _no_score_of_all_positives(table, output)
    if len(candidates) == 2 and (choice := _two_columns_as_one_score(candidates, output)):
        return choice
    if len(candidates) != 1:
        raise _no_single_score(table, candidates)
    (chosen,) = candidates
    if names_one_of(chosen, output.positives):
        return ScoreChoice(chosen, _logits_of_other_classes(chosen, usable))
    if labels.hidden:
        _require_public_name(table, chosen, output, label_key)
    _refuse_negative_class(table, chosen, output, labels, label_key)
    return ScoreChoice(chosen)


def _with_fitting_values(columns: Sequence[Column], output: Output) -> list[Column]:
    """The columns of numbers, or of words where the output takes decisions or grades."""
    fitting = [column for column in columns if column.numeric or column.key in schema.SCORE]
    if output.values == "decisions":
        fitting = [column for column in columns if holds_class_words(column)] or fitting
    return list(columns) if output.takes_classes and not fitting else fitting


def _about_other_findings(
    columns: Sequence[Column], output: Output, labels: KnownLabels, label_key: str
) -> set[Column]:
    """The columns named after another yes-or-no column of the labels, wholly or in part.

    Where melanoma is scored and the labels also have seborrheic_keratosis, keratosis_score is one.
    """
    own_names = {label_key, *map(name_key, output.positives)}
    own_words = {"", *(word for name in own_names for word in name.split("_"))}
    not_findings = {"", *own_names, labels.classes.key if labels.classes else ""}
    findings = [
        set(column.key.split("_"))
        for column in labels.columns
        if column.key not in not_findings and holds_class_words(column) and not is_decision(column)
    ]

    def is_about_another(column: Column) -> bool:
        words = set(subject(column).split("_"))
        in_part = not words <= own_words and any(words <= finding for finding in findings)
        return words in findings or in_part

    return set(filter(is_about_another, columns))


def _named_as_score(columns: Sequence[Column], output: Output, label_key: str) -> list[Column]:
    """The columns with the most telling name for a score.

    The name of the positive class tells most, then that of the label column, then a word such as
    'prob'. Graded scores go before yes-or-no decisions, whatever their names.
    """
    of_class = [column for column in columns if names_one_of(column, output.positives)]
    of_label = [column for column in columns if label_key and subject(column) == label_key]
    with_score_word = [column for column in columns if score_words(column)]
    graded = (
        list(filter(is_graded, of_class))
        or list(filter(is_graded, of_label))
        # A rating from 1 to 5 that is called 'score' is graded enough.
        or [column for column in with_score_word if not is_decision(column)]
    )
    # Decisions under the label column's bare name may be a copy of the labels.
    decisions = of_class or [c for c in of_label if c in with_score_word] or with_score_word
    return graded or decisions


def _unnamed_candidates(
    table: Table, columns: Sequence[Column], label_key: str, *, beside_other_findings: bool
) -> list[Column]:
    """The columns that could be the score where no name says so.

    In a table of several findings, only the column with the label column's name could.
    """
    found = [column for column in columns if not named_as_id(column)]
    if beside_other_findings:
        found = [column for column in found if label_key and subject(column) == label_key]
    if not is_headed(table):
        found = [column for column in found if not holds_class_words(column)] or found
    return found


def _checked_against_decisions(
    candidates: list[Column], columns: Sequence[Column], output: Output, label_key: str
) -> list[Column]:
    """Keep the score columns that agree with the predicted class: a score rises with that class.

    That finds an unnamed score beside y_pred, and casts doubt on a vague name such as pred_std.
    """
    called_positive = {c: positive_rows(c, output.positives) for c in columns if is_decision(c)}
    decisions = [column for column, rows in called_positive.items() if 0 < rows.mean() < 1]
    if len(decisions) != 1 or len(candidates) != 1:
        return candidates
    decision, chosen = decisions[0], candidates[0]
    rising = [
        column
        for column in columns
        if is_graded(column) and rises_with(called_positive[decision], column.numbers())
    ]
    if chosen is decision:
        return [column for column in rising if not named_as_id(column)] or candidates
    plainly_named = subject(chosen) in ("", label_key) or names_a_positive(chosen, output.positives)
    return candidates if plainly_named or chosen in rising else [decision, chosen]


def _may_be_the_labels(column: Column, output: Output, settings: CaseSettings) -> bool:
    """Whether a column holds classes under a name such as 'label', unasked by the settings."""
    if output.takes_classes or column.key == name_key(settings.label_name or ""):
        return False
    return column.key in schema.LABEL and not is_graded(column) and len(column.codes().values) > 1


def _two_columns_as_one_score(pair: Sequence[Column], output: Output) -> ScoreChoice | None:
    """The score in a column for each of two classes, or in a logit beside its probability."""
    usual_classes = same_classes(output.positives, ())
    for first, second in (pair, pair[::-1]):
        name, other_name = score_name(first), score_name(second)
        one_per_class = (
            usual_classes
            and name.kind == other_name.kind
            and names_one_of(first, POSITIVE_WORDS)
            and names_one_of(second, NEGATIVE_WORDS)
        )
        if one_per_class and name.is_logit:
            return ScoreChoice(first, other_logits=(second,))
        if one_per_class and sum_to_one(first, second):
            return ScoreChoice(first)
        twins = name.is_logit and not other_name.is_logit and name.of_class == other_name.of_class
        if twins and is_logit_of(first, second):
            return ScoreChoice(first)
    return None


def _logits_of_other_classes(chosen: Column, columns: Sequence[Column]) -> tuple[Column, ...]:
    """The columns named as the chosen logit is. A logit ranks cases only against the others."""
    name = score_name(chosen)
    if not name.is_logit:
        return ()
    return tuple(c for c in columns if c is not chosen and score_name(c).kind == name.kind)


def _refuse_negative_class(
    table: Table, chosen: Column, output: Output, labels: KnownLabels, label_key: str
) -> None:
    """Refuse a column such as prob_0, or prob_ulcer where polyps are positive."""
    negatives = list(NEGATIVE_WORDS)
    if output.positives and labels.classes:
        negatives += labels.classes.codes().values
    name = score_name(chosen)
    if names_one_of(chosen, negatives) and not name.is_only_a_number and name.of_class != label_key:
        raise InputError(
            f"{table.name}: {quoted(table.title(chosen))} seems to score a negative class. Write "
            "the positive class's score.",
            remedy="Or insist with --score-column.",
        )


def refuse_lookalike_class(
    table: Table, column: Column, output: Output, settings: CaseSettings, classes: Column
) -> None:
    """Refuse prob_benign as the score of 'benign?', where the labels tell the two classes apart.

    Of the classes that a name fits loosely, it means the longest that it spells out.
    """
    is_target = output.column in settings.target_names
    if output.column and not is_target:
        return
    wanted = [output.column] if output.column else output.positives
    if not names_one_of(column, wanted):
        return
    cells = classes.codes().values
    alike = {class_key(cell) for cell in cells if names_one_of(column, [cell])}
    spelt_out = sorted(key for key in alike if key in value_key(column.name))
    meant = max(spelt_out, key=len, default=None)
    if len(alike) > 1 and meant not in classes_named(wanted, cells):
        raise InputError(
            f"{table.name}: the labels tell {first_few(sorted(alike))} apart, and column "
            f"{quoted(column.name)} is not named after {first_few(wanted)}. Write that class's "
            "score under its exact name.",
            remedy="" if is_target else "Or insist with --score-column.",
        )


def _require_public_name(table: Table, chosen: Column, output: Output, label_key: str) -> None:
    """Refuse a name with more than words for 'score', the label and a positive class.

    Any other word may be a hidden class or column, so all get one answer, which confirms no guess.
    """
    name, words = score_name(chosen), set(subject(chosen).split("_")) - _NEUTRAL_WORDS
    classes = [*map(class_in_names, output.positives or POSITIVE_WORDS), "positive", "pos"]
    public = [
        set(key.split("_")) - _NEUTRAL_WORDS for key in ("", label_key, *schema.LABEL, *classes)
    ]
    if not (words in public or name.is_only_a_number or names_a_positive(chosen, output.positives)):
        raise InputError(
            f"{table.name}: the name of the score column does not say that it scores the positive "
            "class. Write that class's score in a column called score."
        )


def _no_score_of_all_positives(table: Table, output: Output) -> InputError:
    return InputError(
        f"{table.name}: the columns score single classes, but {first_few(output.positives)} are "
        "positive together. Write one score for them, such as the sum of their probabilities, in "
        "place of those columns.",
        remedy="Or name such a column with --score-column.",
    )


def _no_single_score(table: Table, candidates: Sequence[Column]) -> InputError:
    titles = first_few(list(map(table.title, candidates or table.columns)), _MOST_COLUMNS_SHOWN)
    hint = "Or choose with --score-column."
    if not candidates:
        fault = f"no column holds scores; the columns are {titles}. Add one called score."
    elif not is_headed(table):
        fault = (
            f"each row has {len(candidates)} numbers (columns {titles}) where one score is needed. "
            "For [p0, p1] write p1 alone, and for two logits the second minus the first."
        )
    else:
        fault = f"more than one column could be the score: {titles}. Keep one."
        hint += (
            " If each scores a class, give --positive CLASS to score one class, or --target CLASS "
            "for each class to get their mean."
        )
    return InputError(f"{table.name}: {fault}", remedy=hint)


def target_score_column(table: Table, target: str) -> Column:
    """A target's score: the column of its name, or Edema_pred where Edema holds classes."""
    exact = columns_named(table.columns, target)
    key = class_in_names(target)
    about = [c for c in table.columns if key and key in (subject(c), score_name(c).of_class)]
    found = list(filter(is_graded, exact)) or list(filter(is_graded, about)) or exact or about
    if len(found) == 1:
        return found[0]
    titles = list(map(table.title, found or table.columns))
    raise InputError(
        f"{table.name}: there is {'more than one' if found else 'no'} column {quoted(target)} "
        f"(targets). The columns are {first_few(titles, _MOST_COLUMNS_SHOWN)}."
        f"{'' if found else suggestion(target, titles)}"
    )
