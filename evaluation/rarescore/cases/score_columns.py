"""Which columns of a table make the score. Two plausible columns are a question, not a guess."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rarescore.arrays import Floats
from rarescore.cases import roles
from rarescore.cases.classes import NEGATIVE_WORDS, POSITIVE_WORDS, all_class_words, class_key
from rarescore.cases.settings import CaseSettings
from rarescore.display import first_few, quoted
from rarescore.errors import InputError
from rarescore.files.tables.columns import Column, Table


class ScoreChoice(NamedTuple):
    """A score column, and the other classes' logits where the score is a margin over them."""

    column: Column
    rivals: Sequence[Column] = ()

    def combine(self, values: Sequence[Floats]) -> Floats:
        """The score, from the numbers of `column` and then of each rival."""
        if not self.rivals:
            return values[0]
        with np.errstate(all="ignore"):
            margin: Floats = values[0] - np.logaddexp.reduce(values[1:], axis=0)
        return margin

    def describe(self, table: Table) -> str:
        """The choice in words."""
        text = quoted(table.title(self.column))
        if len(self.rivals) > 1:
            return f"{text} minus the log-sum-exp of the other {len(self.rivals)} logits"
        return f"{text} minus {quoted(self.rivals[0].name)}" if self.rivals else text


def choose_score(
    table: Table, settings: CaseSettings, taken: Sequence[Column | None]
) -> ScoreChoice:
    """The score of a table whose id and label columns are `taken`."""
    if settings.score_column:
        return ScoreChoice(table.require(settings.score_column, "--score-column"))
    free = roles.unassigned(table, [*taken, roles.find_row_numbers(table)])
    if len(table.columns) == 1 and free:
        numeric = free
    else:
        numeric = [column for column in free if column.numeric or column.key in roles.SCORE]
    if settings.positive is not None and (choice := _of_class(numeric, settings.positive)):
        return choice
    plausible = _plausible(numeric, table)
    if len(plausible) == 1 and _class_of(plausible[0])[1] not in NEGATIVE_WORDS - {"0"}:
        if not (roles.score_words(plausible[0]) and _class_of(plausible[0])[1] == "0"):
            return ScoreChoice(plausible[0])
    elif len(plausible) == 2 and (choice := _of_pair(plausible, settings)):
        return choice
    raise _question(table, plausible)


def _plausible(numeric: Sequence[Column], table: Table) -> list[Column]:
    named = [column for column in numeric if roles.score_words(column)]
    graded = [column for column in named if not _is_decision(column)]
    # A label column that holds fractions is how many sample submissions name the score.
    fractions = [column for column in numeric if not roles.whole_numbers(column)]
    unlabelled = [column for column in fractions if column.key not in roles.LABEL]
    unnamed = [] if roles.is_headed(table) else list(numeric)
    varied = [column for column in unnamed if not all_class_words(column.sample())]
    return graded or unlabelled or named or fractions or varied or unnamed


def _is_decision(column: Column) -> bool:
    """A predicted class, which stands beside the score in many tables."""
    if not any(word.startswith("pred") for word in roles.score_words(column)):
        return False
    return not column.numeric or (roles.whole_numbers(column) and len(column.codes()[0]) <= 20)


def _class_of(column: Column) -> tuple[str, str]:
    """A name's words for 'score', and the class that the rest names: ('logits', '1')."""
    words = re.sub(r"^([a-z]+)(\d+)$", r"\1_\2", column.key).split("_")
    kind = [word for word in words if word in roles.SCORE or word == "class"]
    rest = "_".join(word for word in words if word not in kind)
    return "_".join(kind), rest if kind else class_key(column.name)


def _of_class(numeric: Sequence[Column], positive: str) -> ScoreChoice | None:
    found = [column for column in numeric if _class_of(column)[1] == class_key(positive)]
    if len(found) != 1:
        return None
    kind = _class_of(found[0])[0]
    rivals = [c for c in numeric if c is not found[0] and _class_of(c)[0] == kind]
    return ScoreChoice(found[0], rivals if "logit" in kind else ())


def _of_pair(pair: Sequence[Column], settings: CaseSettings) -> ScoreChoice | None:
    """Two columns that are one score: a column per class, or a logit beside its probability."""
    usual = settings.positive is None or class_key(settings.positive) in POSITIVE_WORDS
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
    if not plausible:
        fault = f"no column holds scores; the columns are {titles}. Add one called score, or choose"
    elif len(plausible) == 1:
        fault = f"{titles} seems to score the negative class. Write the positive's, or insist"
    elif not roles.is_headed(table):
        fault = (
            f"each row has {len(plausible)} numbers (columns {titles}) where one score is needed. "
            "For [p0, p1] write p1 alone, and for two logits the second minus the first; or choose"
        )
    else:
        fault = (
            f"more than one column could be the score: {titles}. Keep one, give --positive CLASS "
            "if each scores a class, or choose"
        )
    return InputError(f"{table.name}: {fault} with --score-column.")
