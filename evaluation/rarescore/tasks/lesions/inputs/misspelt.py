"""Slips in classes that were typed for each lesion.

A slip would make a class of its own, which weighs as much in the mean as any other.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np

from rarescore.display import counted, quoted
from rarescore.messages import InputError
from rarescore.spelling import loose_key
from rarescore.tasks.lesions.model import NO_CLASS, LesionTruth
from rarescore.tasks.lesions.settings import LesionSettings

_WORD = re.compile(r"[^\W\d_]{4,}")
"""Shorter words are often abbreviations or numerals, such as LGD and HGD, or II and III."""
_LONGEST_NAME = 100
_FAR_RARER = 5


def refuse_misspelt_classes(truth: LesionTruth, settings: LesionSettings) -> None:
    """Refuse two classes that may be one. Those that a file lists under codes stand as they are."""
    for number, scheme in enumerate(truth.schemes):
        if scheme.codes:
            continue
        _refuse_other_punctuation(scheme.names, truth.name)
        if number == 0 and not (settings.classes or settings.mark_name):
            classes = truth.lesions.classes[:, 0]
            counts = np.bincount(classes[classes != NO_CLASS], minlength=len(scheme.names))
            _refuse_other_letter(dict(zip(scheme.names, counts.tolist(), strict=True)), truth.name)


def _key(name: str) -> str:
    return loose_key(unicodedata.normalize("NFKC", name))


def _refuse_other_punctuation(names: Sequence[str], title: str) -> None:
    first_with: dict[str, str] = {}
    for name in names:
        if (first := first_with.setdefault(_key(name), name)) != name:
            raise InputError(
                f"{title}: {quoted(first)} and {quoted(name)} may be one class or two. Spell them "
                "alike, or give them names that differ by a word."
            )


def _refuse_other_letter(counts: dict[str, int], title: str) -> None:
    """Refuse a class that is one slip from a far commoner one, as 'polpy' is from 'polyp'."""
    commonest_with: dict[str, str] = {}
    for name in sorted(counts, key=counts.__getitem__, reverse=True):
        for spelling in _less_a_letter(_key(name)):
            usual = commonest_with.setdefault(spelling, name)
            if usual != name and _FAR_RARER * counts[name] <= counts[usual]:
                raise InputError(
                    f"{title}: the class {quoted(name)} has {counted(counts[name], 'lesion')}, and "
                    f"may be a slip for {quoted(usual)}, which has {counts[usual]:,}. Correct it, "
                    "or list all the classes in the setting `classes`."
                )


def _less_a_letter(name: str) -> Iterator[str]:
    """The name, and the name without each letter of its words in turn.

    Two names share one of these if a letter is added, lost, changed or moved.
    """
    yield name
    for word in _WORD.finditer(name[:_LONGEST_NAME]):
        yield from (name[:place] + name[place + 1 :] for place in range(*word.span()))
