"""The class that the name of a column of scores speaks of."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rarescore.files.columns import Column, name_key
from rarescore.inputs.classes import POSITIVE_WORDS, class_key
from rarescore.inputs.schema import SCORE


class ScoreName(NamedTuple):
    """A column's name, read as the score of one class. Both parts are spelt as `name_key` does."""

    kind: str
    """The words for 'score': 'logits' in logits_1. Empty if the name is the class alone."""
    of_class: str
    """The rest of the name: '1' in logits_1."""

    @property
    def is_logit(self) -> bool:
        """Whether the name calls the values logits."""
        return "logit" in self.kind

    @property
    def is_only_a_number(self) -> bool:
        """Whether it is such as pandas gives to a column with no name."""
        return not self.kind and self.of_class.isdigit()


def score_name(column: Column) -> ScoreName:
    """Split a name such as prob_polyp, class1 or Polyp into its kind and its class."""
    words = re.sub(r"^([a-z]+)(\d+)$", r"\1_\2", column.key).split("_")
    kind = [word for word in words if word in SCORE or word == "class"]
    rest = "_".join(word for word in words if word not in kind)
    return ScoreName(kind="_".join(kind), of_class=rest if kind else class_in_names(column.name))


def class_in_names(text: str) -> str:
    """A class as it stands in a column's key: 'Foreign Body' is 'foreign_body', and 1.0 is '1'."""
    return name_key(class_key(text))


def names_one_of(column: Column, classes: Iterable[str]) -> bool:
    """Whether a column's name says that it scores one of these classes."""
    named = score_name(column).of_class
    return bool(named) and named in map(class_in_names, classes)


def names_a_positive(column: Column, positives: Sequence[str]) -> bool:
    """Whether a column's name says that it scores a chosen class, or else a usual positive one."""
    return names_one_of(column, positives or POSITIVE_WORDS)


def subject(column: Column) -> str:
    """A name without its words for 'score': prob_melanoma is about 'melanoma'."""
    return "_".join(word for word in column.key.split("_") if word not in SCORE)
