"""What a column's name and values say about it as a score."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from rarescore.arrays import Bools, Floats
from rarescore.files.columns import Column, name_key
from rarescore.inputs import roles
from rarescore.inputs.classes import POSITIVE_WORDS, all_class_words, class_key

_MOST_CLASSES = 20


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


def score_name(column: Column) -> ScoreName:
    """Split a name such as prob_polyp, class1 or Polyp into its kind and its class."""
    words = re.sub(r"^([a-z]+)(\d+)$", r"\1_\2", column.key).split("_")
    kind = [word for word in words if word in roles.SCORE or word == "class"]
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
    return "_".join(word for word in column.key.split("_") if word not in roles.SCORE)


def holds_class_words(column: Column) -> bool:
    """Whether the first cells are all words for positive or negative, such as 0 and 1."""
    return all_class_words(column.sample())


def is_graded(column: Column) -> bool:
    """Whether a column holds fractions or many whole numbers, and so no classes."""
    if not column.numeric:
        return False
    return not roles.whole_numbers(column) or len(column.codes().values) > _MOST_CLASSES


def is_decision(column: Column) -> bool:
    """Whether a column is a predicted class, such as y_pred or Y_hat, beside or without a score."""
    words = roles.score_words(column)
    predicted = any(word.startswith("pred") or word.endswith("hat") for word in words)
    return predicted and not is_graded(column)


def rises_with(marked: Bools, scores: Floats) -> bool:
    """Whether the AUROC of the scores for the marked rows is above 0.9."""
    others = np.sort(scores[~marked])
    below = np.searchsorted(others, scores[marked], "left").sum()
    below_or_tied = np.searchsorted(others, scores[marked], "right").sum()
    return bool((below + below_or_tied) / 2 > 0.9 * len(others) * marked.sum())
