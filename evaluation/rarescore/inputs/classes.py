"""The names of classes: which cells are the same class, and which class a user's word means."""

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from rarescore.arrays import Bools, Floats
from rarescore.display import quoted
from rarescore.files.columns import Column, as_text, is_number, parse_numbers
from rarescore.files.output import unguarded
from rarescore.messages import LabelsError
from rarescore.spelling import loose_key, value_key

# With TRUE and FALSE, as Excel writes them in other languages.
_YES = frozenset({"1", "true", "yes", "waar", "wahr", "vrai", "verdadero"})
_NO = frozenset({"0", "false", "no", "onwaar", "falsch", "faux", "falso"})
DECISIONS = dict.fromkeys(_YES, 1.0) | dict.fromkeys(_NO, 0.0)
Y_OR_N = {"y": 1.0, "n": 0.0}
POSITIVE_WORDS = _YES | {"pos", "positive", "neo", "neoplasia", "neoplastic"}
NEGATIVE_WORDS = _NO | {"-1", "neg", "negative", "ndbe", "non_dysplastic", "normal"}
CLASS_WORDS = POSITIVE_WORDS | NEGATIVE_WORDS
"""The usual words for the two classes. Compare a cell with them by `class_word`."""

MOST_CLASSES_SHOWN = 12
_PLAIN_NUMBER = re.compile(r"[+\-\N{MINUS SIGN}]?[\d.]+(,(?!\d{3}$)\d+)?(e[+-]?\d+)?")
"""Digits with no unit or brackets. A comma before three last digits may mark thousands."""

Place = Callable[[int], str]
"""From a row, counted from 0, to where a user finds it."""


def class_key(text: str) -> str:
    """The key that two cells share if they are the same class: `value_key`, and 1.0 is 1.

    >>> class_key(" 1.0"), class_key("Benign?"), class_key("1,000"), class_key("100%")
    ('1', 'benign?', '1,000', '100%')
    """
    key = value_key(unguarded(text.strip()))  # `split` guards a class such as -ve from Excel
    return _as_number(key) if _PLAIN_NUMBER.fullmatch(key) and is_number(key) else key


def class_word(text: str) -> str:
    """A class in the loose spelling of `CLASS_WORDS`, by which a name may match it.

    >>> class_word("Non-dysplastic"), class_word("tensor(1)")
    ('non_dysplastic', '1')
    """
    key = class_key(text)
    return _as_number(key) if is_number(key) else loose_key(key)


def _as_number(key: str) -> str:
    number = parse_numbers([key]).item()
    # A float would round two long codes, such as SNOMED's, to one number.
    return as_text(number) if abs(number) < 2**53 else key


def _class_of_each(names: Iterable[str], keys: set[str]) -> dict[str, str]:
    """For each name that means one of the classes with these keys, that class's key.

    A name means the class that it equals. Failing that, it means the only class that it matches
    loosely. If it matches several loosely it means none, since the file tells those apart.
    """
    key_of = {name: class_key(name) for name in names}
    meant = {name: key for name, key in key_of.items() if key in keys}
    if len(meant) < len(key_of):
        keys_with_word = defaultdict(list)
        for key in keys:
            keys_with_word[class_word(key)].append(key)
        for name in key_of.keys() - meant.keys():
            if len(alike := keys_with_word[class_word(name)]) == 1:
                meant[name] = alike[0]
    return meant


def classes_named(names: Iterable[str], cells: Iterable[str]) -> set[str]:
    """The keys of the classes among `cells` that the names in a flag or a setting mean."""
    return set(_class_of_each(names, set(map(class_key, cells))).values())


def look_up_classes(column: Column, value_of: Mapping[str, float]) -> Floats:
    """For each row, the value of the name that means its class, or NaN where no name does."""
    cells, codes = column.codes()
    keys = list(map(class_key, cells))
    found = {class_key(name): value for name, value in value_of.items()}
    if not found.keys() >= set(keys):
        meant = _class_of_each(value_of, set(keys))
        found = {meant[name]: value for name, value in value_of.items() if name in meant} | found
    return np.array([found.get(key, np.nan) for key in keys], dtype=np.float64)[codes]


def same_classes(one: Sequence[str], other: Sequence[str]) -> bool:
    """Whether two lists of positive classes mean the same. An empty one means the usual words."""
    if one and other:
        return set(map(class_key, one)) == set(map(class_key, other))
    return POSITIVE_WORDS.issuperset(map(class_word, [*one, *other]))


def rows_among(column: Column, names: Iterable[str]) -> Bools:
    """Which rows hold one of the named classes."""
    cells, codes = column.codes()
    keys = classes_named(names, cells)
    among: Bools = np.array([class_key(cell) in keys for cell in cells], dtype=bool)[codes]
    return among


def positive_rows(column: Column, positives: Sequence[str]) -> Bools:
    """Which rows hold one of the chosen classes, or else one of the usual words for positive."""
    return rows_among(column, positives or POSITIVE_WORDS)


def all_class_words(cells: Iterable[str]) -> bool:
    """Whether every filled cell is a word for positive or negative."""
    words = {class_word(cell) for cell in set(cells) if cell}
    return bool(words) and words <= CLASS_WORDS


def flag_with(flag: str, value: str) -> str:
    """A flag and its value as they are typed in a shell.

    >>> flag_with("--by", "reader"), flag_with("--ignore", "-1"), flag_with("--ignore", "1?")
    ('--by reader', '--ignore=-1', "--ignore '1?'")
    """
    return f"{flag}{'=' if value.startswith('-') else ' '}{shlex.quote(value)}"


def read_yes_or_no(column: Column, place: Place) -> Bools:
    """Which rows say yes. A blank cell says no, and any other word is refused."""
    answers = look_up_classes(column, DECISIONS | Y_OR_N | {"": 0.0})
    if (unclear := np.isnan(answers)).any():
        row = int(np.argmax(unclear))
        raise LabelsError(
            f"{place(row)}: {quoted(column.name)} is {quoted(column.text()[row])}, which is "
            "neither yes nor no. Write yes, Y, true or 1, or else no, N, false, 0 or nothing.",
            public="A column of the hidden labels holds a word that is neither yes nor no.",
        )
    says_yes: Bools = answers == 1
    return says_yes


def require_both_classes(positive: Bools, name: str) -> None:
    """Refuse labels of one class."""
    if positive.all() or not positive.any():
        absent = "negative" if positive.any() else "positive"
        raise LabelsError(
            f"there is no {absent} case, and the metrics need both classes.",
            source=name,
            remedy="Check that this is the whole set.",
            public="The hidden labels do not hold both classes.",
        )
