"""Class names to positive and negative. An unknown class is refused, never counted as either."""

from collections.abc import Callable, Iterable, Set

import numpy as np

from rarescore.arrays import Bools
from rarescore.cases.settings import CaseSettings
from rarescore.display import first_few, quoted, suggestion
from rarescore.errors import LabelsError
from rarescore.files.tables.columns import Column, name_key
from rarescore.files.tables.numbers import MISSING, as_text, is_number, parse_numbers

# With TRUE and FALSE, as Excel writes them in other languages.
_YES = frozenset({"1", "true", "yes", "waar", "wahr", "vrai", "verdadero"})
_NO = frozenset({"0", "false", "no", "onwaar", "falsch", "faux", "falso"})
DECISIONS = dict.fromkeys(_YES, 1.0) | dict.fromkeys(_NO, 0.0)
POSITIVE_WORDS = _YES | {"pos", "positive", "neo", "neoplasia", "neoplastic"}
NEGATIVE_WORDS = _NO | {"-1", "neg", "negative", "ndbe", "non_dysplastic", "normal"}
CLASS_WORDS = POSITIVE_WORDS | NEGATIVE_WORDS


def class_key(text: str) -> str:
    """A class without letter case or spacing, and a number in one spelling: ' 1.0' is '1'."""
    text = text.strip()
    if is_number(text):
        return as_text(parse_numbers([text]).item())
    # A sign is part of a name: HP+ and HP- are two classes.
    return name_key(text) + (text[-1] if text.endswith(("+", "-")) else "")


def positive_keys(positive: str | None) -> Set[str]:
    """The keys that mean the positive class: the chosen one's, or else the usual words."""
    return POSITIVE_WORDS if positive is None else {class_key(positive)}


def same_class(one: str | None, other: str | None) -> bool:
    """Whether two settings of `positive` mean one class."""
    return not positive_keys(one).isdisjoint(positive_keys(other))


def rows_among(column: Column, classes: Iterable[str]) -> Bools:
    """Which rows hold one of these classes, however it is spelt."""
    (values, codes), keys = column.codes(), set(map(class_key, classes))
    among: Bools = np.array([class_key(value) in keys for value in values])[codes]
    return among


def positive_rows(column: Column, positive: str | None) -> Bools:
    """Which rows hold the chosen class, or else one of the usual words for positive."""
    return rows_among(column, POSITIVE_WORDS if positive is None else [positive])


def all_class_words(cells: Iterable[str]) -> bool:
    """Whether every filled cell is a word for positive or negative."""
    keys = {class_key(cell) for cell in set(cells) if cell}
    return bool(keys) and keys <= CLASS_WORDS


def describe_negatives(column: Column, settings: CaseSettings) -> str | None:
    """The classes that count as negative for not being chosen, unless that is plain."""
    chosen = settings.targets or ([] if settings.negatives else [settings.positive or ""])
    if not any(chosen):
        return None
    values, codes = column.codes()
    named = set(map(class_key, [*chosen, *(settings.ignore or ())]))
    others = [
        f"{quoted(value)} ({size:,})"
        for value, size in zip(values, np.bincount(codes).tolist(), strict=True)
        if class_key(value) not in named
    ]
    more = f" and {len(others) - 12:,} more" if len(others) > 12 else ""
    return (
        ", ".join(others[:12]) + more
        if (not settings.targets) < len(others) < len(values)
        else None
    )


def read_classes(
    column: Column, name: str, place: Callable[[int], str], settings: CaseSettings
) -> Bools:
    """Which rows are positive. Both classes must occur."""
    values, codes = column.codes()
    keys = list(map(class_key, values))
    sizes = np.bincount(codes)

    def first(value: int) -> str:
        return place(int(np.argmax(codes == value)))

    positive = None if settings.positive is None else class_key(settings.positive)
    negatives = None if settings.negatives is None else set(map(class_key, settings.negatives))
    for number, value in enumerate(values):
        if value.casefold() in MISSING and not (value and keys[number] in {*(negatives or ())}):
            raise LabelsError(
                f"{first(number)}: the class is missing. Fill it in, or remove the case.",
                public="A case in the hidden labels has no class.",
            )
    # The commonest word of each side stands for it, so 0, 1 and -1 together are three classes.
    common = [keys[number] for number in np.argsort(-sizes, kind="stable")]
    if positive is None:
        positive = next((key for key in common if key in POSITIVE_WORDS), "")
        if negatives is None:
            negatives = {next((key for key in common if key in NEGATIVE_WORDS), "")}
    elif positive not in keys:
        raise LabelsError(
            f"{name}: no case has the positive class {quoted(settings.positive)} (--positive). "
            f"The classes are {first_few(values, 12)}.{suggestion(str(settings.positive), values)}",
            public="The hidden labels have no case of the positive class.",
        )
    for number, key in enumerate(keys):
        if key != positive and negatives is not None and key not in negatives:
            raise LabelsError(
                f"{first(number)}: unknown class {quoted(values[number])}; the column holds "
                f"{first_few(values)}. Use two classes, such as ndbe and neo or 0 and 1, or give "
                "--positive CLASS to score one class against the others.",
                public="The hidden labels hold an unknown class.",
            )
    marks: Bools = np.array([key == positive for key in keys])[codes]
    require_both_classes(marks, name)
    return marks


def require_both_classes(positive: Bools, name: str) -> None:
    """Refuse labels of one class."""
    if positive.all() or not positive.any():
        absent = "negative" if positive.any() else "positive"
        raise LabelsError(
            f"{name}: there is no {absent} case, and the metrics need both classes. Check that "
            "this is the whole set.",
            public="The hidden labels do not hold both classes.",
        )
