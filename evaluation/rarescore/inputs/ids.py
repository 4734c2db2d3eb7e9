"""Joining two sides by id. Ids are text: 7, 07 and 007 are three ids."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rarescore.arrays import Ints
from rarescore.display import counted, first_few
from rarescore.files.columns import BulkText
from rarescore.files.output import unguarded
from rarescore.inputs.cases import CaseTable
from rarescore.messages import InputError, Messages

_EXTENSION = re.compile(
    r"(\.(png|jpe?g|tiff?|bmp|gif|webp|mh[ad]|nii|dcm|mp4|avi|mov|mkv|mpe?g|webm"
    r"|jsonl?|[ct]sv|txt|np[yz]|parquet|xlsx|pt|gz)){1,3}$",
    re.IGNORECASE,
)
_MOST_PATH_PARTS = 6


def without_extension(name: str) -> str:
    """A name without the extension of an image, video or table. 'case.left' keeps its ending."""
    return _EXTENSION.sub("", name)


def stem(name: str) -> str:
    """A name without its folders and extension."""
    return without_extension(name.replace("\\", "/").rpartition("/")[2])


def repeated(ids: Sequence[str]) -> list[str]:
    """The ids that occur more than once."""
    if len(set(ids)) == len(ids):
        return []
    return [name for name, count in Counter(ids).items() if count > 1]


def check_unique(
    ids: Sequence[str],
    name: str,
    noun: str,
    place: Callable[[int], str],
    messages: Messages,
    *,
    checked: Sequence[str] = (),
    advice: Callable[[], str] = str,
) -> None:
    """Refuse blank and repeated ids. The public message gives a place, never an id.

    Ids that join to already `checked` ones need no pass of their own. `advice` gives a sentence
    for the local message on repeated ids.
    """
    if isinstance(ids, BulkText) and (ids.places_of(checked) is not None or ids.surely_distinct()):
        return
    ids = list(ids)
    if "" in ids:
        messages.problem(InputError(f"{place(ids.index(''))}: the {noun} is blank. Fill it in."))
    if twice := [each for each in repeated(ids) if each]:
        again = place(ids.index(twice[0], ids.index(twice[0]) + 1))
        fault = f"{name}: {counted(len(twice), f'repeated {noun}')}"
        remedy = f"The first comes again in {again}. Give each {noun} once."
        local = f"{fault}: {first_few(twice)}. {advice() or remedy}"
        messages.problem(InputError(local, public=f"{fault}. {remedy}"))


class _Spelling(NamedTuple):
    """The ids of both sides, each shortened in the same way."""

    given: Sequence[str]
    wanted: Sequence[str]


class _Mismatch(NamedTuple):
    """The ids, as typed, that have no partner."""

    missing: list[str]
    extra: list[str]


def match_ids(
    given: Sequence[str],
    wanted: Sequence[str],
    name: str,
    noun: str,
    messages: Messages,
    *,
    partial: bool = False,
    if_missing: str = "",
) -> Ints | None:
    """For each wanted id, its place among the given ones. After a problem, `None`.

    Ids that differ only by folder or extension match where that is one-to-one. With `partial`,
    a wanted id may be missing, and its place is then -1. `if_missing` ends the local message
    where ids are missing and none is extra.
    """
    if isinstance(given, BulkText) and (places := given.places_of(wanted)) is not None:
        return places
    given, wanted = list(given), list(wanted)
    if given == wanted:
        return np.arange(len(given))
    closest: _Mismatch | None = None
    distinct = len(set(given))
    for spelling in _spellings(given, wanted):
        as_typed = spelling.given is given
        place_of = dict(zip(spelling.given, range(len(given)), strict=True))
        if not as_typed and (len(place_of) < distinct or repeated(spelling.wanted)):
            continue  # shortening made two ids alike
        places = np.fromiter((place_of.get(key, -1) for key in spelling.wanted), np.int64)
        matched = np.flatnonzero(places >= 0)
        if len(matched) == len(place_of) and (partial or len(matched) == len(wanted)):
            if not as_typed:
                messages.note_on(
                    name,
                    f"{noun}s were matched one-to-one without regard to folder or "
                    f"extension, such as {given[places[matched[0]]]!r} with "
                    f"{wanted[matched[0]]!r}.",
                )
            return places
        missing = [wanted[row] for row in np.flatnonzero(places < 0).tolist()]
        if closest is None or len(missing) < len(closest.missing):
            known = set(spelling.wanted)
            extra = [given[place] for key, place in place_of.items() if key not in known]
            closest = _Mismatch(missing=missing, extra=extra)
    assert closest is not None
    messages.problem(_mismatch_error(closest, name, noun, if_missing))
    return None


def match_cases(
    given: Sequence[str],
    cases: CaseTable,
    name: str,
    noun: str,
    messages: Messages,
    *,
    partial: bool = False,
    if_missing: str = "",
) -> Ints | None:
    """As `match_ids`, with the cases' public ids, or else with their own."""
    trial = Messages(keep_going=True, said=messages.said)
    for wanted in [ids for ids in (cases.public_ids, cases.ids) if ids] or [()]:
        places = match_ids(given, wanted, name, noun, trial, partial=partial, if_missing=if_missing)
        if places is not None:
            return places
    messages.problem(trial.problems[0])
    return None


def _spellings(given: Sequence[str], wanted: Sequence[str]) -> Iterator[_Spelling]:
    """Both sides as typed, and then with ever fewer folders, with and without the extension."""
    yield _Spelling(given, wanted)
    given, wanted = list(map(as_path, given)), list(map(as_path, wanted))
    deepest = max((path.count("/") for path in [*given, *wanted]), default=0)
    for parts_kept in [deepest + 1, *range(min(deepest, _MOST_PATH_PARTS), 0, -1)]:
        given = ["/".join(path.split("/")[-parts_kept:]) for path in given]
        wanted = ["/".join(path.split("/")[-parts_kept:]) for path in wanted]
        yield _Spelling(given, wanted)
        yield _Spelling(list(map(without_extension, given)), list(map(without_extension, wanted)))


def as_path(name: str) -> str:
    """A name in one Unicode form, with forward slashes and no guard against spreadsheets."""
    return unicodedata.normalize("NFC", unguarded(name)).replace("\\", "/")


def _mismatch_error(mismatch: _Mismatch, name: str, noun: str, if_missing: str) -> InputError:
    """The public message is always the same: even a count would confirm a guessed name."""
    missing, extra = mismatch.missing, mismatch.extra
    details = [
        f"{counted(len(ids), f'{kind} {noun}')} ({first_few(ids)})"
        for kind, ids in {"missing": missing, "extra": extra}.items()
        if ids
    ]
    remedy = f"Give exactly the {noun}s of the test set, each once."
    if {each.lstrip("0") for each in missing} & {each.lstrip("0") for each in extra}:
        hint = "Ids are text: a spreadsheet may have dropped their leading zeros."
    elif set(missing) & {each.removesuffix(".0") for each in extra}:
        hint = "Ids are text: some were saved as decimals, such as 1.0 for 1."
    elif set(map(stem, missing)) & set(map(stem, extra)):
        hint = "Some differ only by folder or extension, but not one-to-one."
    else:
        hint = "" if extra else if_missing
    return InputError(
        f"{name}: {' and '.join(details)}. {remedy}",
        public=f"{name}: some {noun}s are missing or extra. {remedy}",
        remedy=hint,
    )
