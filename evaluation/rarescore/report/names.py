"""What submissions are called in a report. The JSON result keeps their own names."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from rarescore.display import first_few, quoted, suggestion
from rarescore.files.columns import Vocabulary, name_key
from rarescore.files.reader import read_tables
from rarescore.files.sources import open_files
from rarescore.inputs.ids import repeated, without_extension
from rarescore.messages import InputError, Messages, UsageError, blame

_HEADER = ("name", "display_name")
_NEARLY_ALL = 0.8
_SEPARATOR = r"((?:[\s_/-]|\.(?!\d))+)"


def read_names(path: Path, known: Sequence[str], messages: Messages) -> dict[str, str]:
    """The display names in a table with the columns `name` and `display_name`."""
    with blame(UsageError):
        words = Vocabulary(frozenset(_HEADER))
        tables = [t for each in open_files(path).data() for t in read_tables(each, words, messages)]
        columns = tables[0].find(_HEADER) if len(tables) == 1 else []
        if [name_key(column.name) for column in columns] != list(_HEADER):
            raise InputError(f"{path}: give one table with the header name,display_name.")
    names: dict[str, str] = {}
    unknown = []
    for row, (name, shown) in enumerate(zip(*(column.text() for column in columns), strict=True)):
        name = name if name in known else without_extension(name)
        if name in names or not shown:
            fault = "is listed twice" if shown else "has no display name"
            raise UsageError(f"{tables[0].place(row)}: {quoted(name)} {fault}. Give it one name.")
        if name in known:
            names[name] = " ".join(shown.split())
        else:
            unknown.append(name)
    if unknown:
        fault = f"{path}: no submission is called {first_few(unknown)}."
        if not names:
            raise UsageError(f"{fault} Use the names that are printed: {first_few(known)}.")
        messages.note(fault + suggestion(unknown[0], set(known) - set(names)))
    if twice := repeated([names.get(name, name) for name in known]):
        raise UsageError(f"{path}: two submissions would be called {quoted(twice[0])}. Rename one.")
    return names


def without_shared(names: Sequence[str]) -> list[str]:
    """Names less the last words, and then the first words, that nearly all of them share."""
    shown = list(names)
    for split in (_last_word, _first_word):
        while len(shown) > 1:
            parts = list(map(split, shown))
            word, count = Counter(word for word, _ in parts).most_common(1)[0]
            shorter = [
                rest if own == word else name
                for name, (own, rest) in zip(shown, parts, strict=True)
            ]
            if not word or count < _NEARLY_ALL * len(shown) or repeated(shorter):
                break
            shown = shorter
    return shown


def _last_word(name: str) -> tuple[str, str]:
    """The last word in lower case, and the rest. There is no word if nothing would be left."""
    *before, word = re.split(_SEPARATOR, name)
    rest = "".join(before[:-1])
    return word.casefold() if rest else "", rest


def _first_word(name: str) -> tuple[str, str]:
    """The first word in lower case, and the rest. There is no word if no letter would be left."""
    word, *after = re.split(_SEPARATOR, name)
    rest = "".join(after[1:])
    return word.casefold() if any(map(str.isalpha, rest)) else "", rest


def display_names(names: Sequence[str], given: Mapping[str, str]) -> dict[str, str]:
    """Each submission's name in the report: the one given, or its own less what most share."""
    shown = [given.get(n, short) for n, short in zip(names, without_shared(names), strict=True)]
    shown = [given.get(name, name) for name in names] if repeated(shown) else shown
    return dict(zip(names, shown, strict=True))
