"""Which columns of a table make the score. Two plausible columns are a question, not a guess."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rarescore.arrays import Floats
from rarescore.cases import roles
from rarescore.cases.classes import (
    NEGATIVE_WORDS,
    POSITIVE_WORDS,
    all_class_words,
    class_key,
    positive_keys,
)
from rarescore.cases.settings import CaseSettings, Output
from rarescore.display import first_few, quoted
from rarescore.errors import InputError
from rarescore.files.tables.columns import Column, Table, name_key


class ScoreChoice(NamedTuple):
    """A score column, and the other classes' logits where the score is a margin over them."""

    column: Column
    others: Sequence[Column] = ()

    def combine(self, values: Sequence[Floats]) -> Floats:
        """The score, from the numbers of `column` and then of each of the others."""
        if not self.others:
            return values[0]
        with np.errstate(all="ignore"):
            margin: Floats = values[0] - np.logaddexp.reduce(values[1:], axis=0)
        return margin

    def describe(self, table: Table) -> str:
        """The choice in words."""
        text = quoted(table.title(self.column))
        if len(self.others) > 1:
            return f"{text} minus the log-sum-exp of the other {len(self.others)} logits"
        return f"{text} minus {quoted(self.others[0].name)}" if self.others else text


class Known(NamedTuple):
    """What the labels tell a reader of predictions, above all about the score column's name."""

    label: Column | None = None
    columns: Sequence[Column] = ()
    ids: Sequence[str] = ()

    def name(self, settings: CaseSettings) -> str:
        """The key of the label column's name. A packed ground truth calls that column `class`."""
        name = self.label.name if self.label else settings.label_column
        name = name if name not in (None, "class") else settings.label_name or name
        return "" if not name or name.isdigit() else name_key(name)


UNKNOWN = Known()


def choose_score(
    table: Table,
    output: Output,
    settings: CaseSettings,
    taken: Sequence[Column | None],
    known: Known,
) -> ScoreChoice:
    """The column of an output that names none, among the columns that are not `taken`."""
    free = roles.unassigned(table, [*taken, roles.find_row_numbers(table)])
    if len(free) == 1 and free[0].key in ("", "value"):
        return ScoreChoice(free[0])  # whatever it holds, so that a message can name the bad cell
    name = known.name(settings)
    findings = {column.key for column in known.columns if column.key and _holds_classes(column)}
    findings -= {name, known.label.key if known.label else "", name_key(output.positive or "")}
    about_others = {column for column in free if _subject(column) in findings}
    free = [column for column in free if column not in about_others]
    numeric = [column for column in free if column.numeric or column.key in roles.SCORE]
    if output.values == "decisions":
        numeric = [column for column in free if _holds_classes(column)] or numeric
    plausible = _plausible(numeric, table, output, name, alone=not about_others)
    if len(plausible) == 2 and (choice := _of_pair(plausible, output)):
        return choice
    if len(plausible) != 1:
        raise _question(table, plausible)
    kind, subject = _class_of(plausible[0])
    if output.positive is not None and subject == class_key(output.positive):
        others = [c for c in numeric if c is not plausible[0] and _class_of(c)[0] == kind]
        return ScoreChoice(plausible[0], others if "logit" in kind else ())
    classes = set(map(class_key, known.label.codes()[0])) if known.label else set()
    negative = NEGATIVE_WORDS | (classes if output.positive is not None else set())
    if subject in negative and (kind or not subject.isdigit()) and subject != name:
        raise _question(table, plausible)
    return ScoreChoice(plausible[0])


def _plausible(
    numeric: Sequence[Column], table: Table, output: Output, label: str, *, alone: bool
) -> list[Column]:
    """The columns at the first step of the rule that finds any.

    Being the only one left counts if `alone`, which is when none was ruled out as another finding.
    """
    positive = class_key(output.positive) if output.positive is not None else None
    of_class = [column for column in numeric if _class_of(column)[1] == positive]
    of_label = [column for column in numeric if label and _subject(column) == label]
    named = [column for column in numeric if roles.score_words(column)]
    # Classes under a name such as 'label', or under none, may be a copy of the labels.
    copies = [c for c in numeric if c.key in roles.LABEL and _few_values(c)]
    if not roles.is_headed(table):
        copies = [column for column in numeric if _holds_classes(column)]
    barred = {*copies, *filter(roles.named_as_id, numeric)}
    rest = [column for column in numeric if column not in barred and (alone or column in of_label)]
    takes_classes = output.values == "decisions" or not roles.is_headed(table)
    steps = (
        [column for column in of_class if not _few_values(column)],
        [column for column in of_label if not _few_values(column)],
        [column for column in named if not is_decision(column)],
        of_class,
        [column for column in of_label if roles.score_words(column)],
        named,
        rest,
        [column for column in copies if takes_classes or len(column.codes()[0]) == 1],
    )
    return next(filter(None, steps), [])


def _holds_classes(column: Column) -> bool:
    return all_class_words(column.sample())


def _few_values(column: Column) -> bool:
    return not column.numeric or (roles.whole_numbers(column) and len(column.codes()[0]) <= 20)


def _subject(column: Column) -> str:
    """A name without its words for 'score': prob_melanoma is about 'melanoma'."""
    return "_".join(word for word in column.key.split("_") if word not in roles.SCORE)


def is_decision(column: Column) -> bool:
    """Whether this is a predicted class, which stands beside the score in many tables."""
    predicted = any(word.startswith("pred") for word in roles.score_words(column))
    return predicted and _few_values(column)


def names_a_class(column: Column, positive: str | None) -> bool:
    """Whether a column's name says that it scores the positive class."""
    return _class_of(column)[1] in positive_keys(positive)


def _class_of(column: Column) -> tuple[str, str]:
    """A name's words for 'score', and the class that the rest names: ('logits', '1')."""
    words = re.sub(r"^([a-z]+)(\d+)$", r"\1_\2", column.key).split("_")
    kind = [word for word in words if word in roles.SCORE or word == "class"]
    rest = "_".join(word for word in words if word not in kind)
    return "_".join(kind), rest if kind else class_key(column.name)


def _of_pair(pair: Sequence[Column], output: Output) -> ScoreChoice | None:
    """Two columns that are one score: a column per class, or a logit beside its probability."""
    usual = output.positive is None or class_key(output.positive) in POSITIVE_WORDS
    for one, other in (pair, pair[::-1]):
        (kind, name), (other_kind, other_name) = _class_of(one), _class_of(other)
        per_class = kind == other_kind and name in POSITIVE_WORDS and other_name in NEGATIVE_WORDS
        with np.errstate(all="ignore"):
            if per_class and usual and "logit" in kind:
                return ScoreChoice(one, [other])
            if per_class and usual and _close(one.numbers() + other.numbers(), 1.0, 0.011):
                return ScoreChoice(one)
            twins = "logit" in kind and "logit" not in other_kind and name == other_name
            if twins and _close(1 / (1 + np.exp(-one.numbers())), other.numbers(), 1e-6):
                return ScoreChoice(one)
    return None


def _close(values: Floats, target: Floats | float, tolerance: float) -> bool:
    """Gaps are passed over here; they are reported once a column is chosen."""
    gaps = np.abs(values - target)
    return bool(np.isfinite(gaps).any() and not (gaps > tolerance).any())


def _question(table: Table, plausible: Sequence[Column]) -> InputError:
    titles = first_few([table.title(column) for column in plausible or table.columns], 12)
    hint = "Or choose with --score-column."
    if not plausible:
        fault = f"no column holds scores; the columns are {titles}. Add one called score."
    elif len(plausible) == 1:
        fault = f"{titles} seems to score a negative class. Write the positive class's score."
        hint = "Or insist with --score-column."
    elif not roles.is_headed(table):
        fault = (
            f"each row has {len(plausible)} numbers (columns {titles}) where one score is needed. "
            "For [p0, p1] write p1 alone, and for two logits the second minus the first."
        )
    else:
        fault = f"more than one column could be the score: {titles}. Keep one."
        hint = "Or choose with --score-column, or give --positive CLASS if each scores a class."
    return InputError(f"{table.name}: {fault}", hint=hint)
