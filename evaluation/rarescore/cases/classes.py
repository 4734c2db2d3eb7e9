"""Class names to positive and negative. An unknown class is refused, never counted as either."""

from collections.abc import Callable, Iterable

import numpy as np

from rarescore.arrays import Bools
from rarescore.cases.settings import CaseSettings
from rarescore.display import first_few, quoted, suggestion
from rarescore.errors import LabelsError
from rarescore.files.tables.columns import Column, name_key
from rarescore.files.tables.numbers import MISSING, as_text, is_number, parse_numbers

POSITIVE_WORDS = frozenset(
    {"1", "true", "yes", "pos", "positive", "neo", "neoplasia", "neoplastic"}
    | {"waar", "wahr", "vrai", "verdadero"}  # TRUE, as Excel writes it in other languages
)
NEGATIVE_WORDS = frozenset(
    {"0", "-1", "false", "no", "neg", "negative", "ndbe", "non_dysplastic", "normal"}
    | {"onwaar", "falsch", "faux", "falso"}
)
CLASS_WORDS = POSITIVE_WORDS | NEGATIVE_WORDS


def class_key(text: str) -> str:
    """A class without letter case or spacing, and a number in one spelling: ' 1.0' is '1'."""
    text = text.strip()
    if is_number(text):
        return as_text(parse_numbers([text]).item())
    # A sign is part of a name: HP+ and HP- are two classes.
    return name_key(text) + (text[-1] if text.endswith(("+", "-")) else "")


def all_class_words(cells: Iterable[str]) -> bool:
    """Whether every filled cell is a word for positive or negative."""
    keys = {class_key(cell) for cell in set(cells) if cell}
    return bool(keys) and keys <= CLASS_WORDS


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
