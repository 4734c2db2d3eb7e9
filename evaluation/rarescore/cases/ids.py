"""Joining two sides by id. Ids are text: 7, 07 and 007 are three ids."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from rarescore.arrays import Ints
from rarescore.cases.model import Cases
from rarescore.display import counted, first_few
from rarescore.errors import InputError
from rarescore.files.output import unguarded
from rarescore.files.tables.columns import BulkText
from rarescore.remarks import Remarks

_EXTENSION = re.compile(
    r"(\.(png|jpe?g|tiff?|bmp|gif|webp|mh[ad]|nii|dcm|mp4|avi|mov|mkv|mpe?g|webm"
    r"|jsonl?|[ct]sv|txt|np[yz]|parquet|xlsx|pt|gz)){1,3}$",
    re.IGNORECASE,
)
_DEEPEST_TAIL = 6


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
    remarks: Remarks,
    checked: Sequence[str] = (),
) -> None:
    """Refuse blank and repeated ids. The public message gives a place, never an id.

    Ids that join to already `checked` ones need no pass of their own.
    """
    if isinstance(ids, BulkText) and (ids.places_of(checked) is not None or ids.surely_distinct()):
        return
    ids = list(ids)
    if "" in ids:
        remarks.problem(InputError(f"{place(ids.index(''))}: the {noun} is blank. Fill it in."))
    if twice := [each for each in repeated(ids) if each]:
        again = place(ids.index(twice[0], ids.index(twice[0]) + 1))
        fault = f"{name}: {counted(len(twice), f'repeated {noun}')}"
        remedy = f"The first comes again in {again}. Give each {noun} once."
        remarks.problem(
            InputError(f"{fault}: {first_few(twice)}. {remedy}", public=f"{fault}. {remedy}")
        )


def match_ids(
    given: Sequence[str], wanted: Sequence[str], name: str, noun: str, remarks: Remarks
) -> Ints | None:
    """For each wanted id, its place among the given ones; `None` after a problem.

    Ids that differ only by folder or extension match where that is one-to-one.
    """
    if isinstance(given, BulkText) and (places := given.places_of(wanted)) is not None:
        return places
    given, wanted = list(given), list(wanted)
    if given == wanted:
        return np.arange(len(given))
    best: tuple[list[str], list[str]] | None = None
    distinct = len(set(given))
    for ours, theirs in _spellings(given, wanted):
        place = dict(zip(ours, range(len(ours)), strict=True))
        if ours is not given and (len(place) < distinct or len(set(theirs)) < len(theirs)):
            continue
        rows = np.fromiter((place.get(key, -1) for key in theirs), np.int64, len(theirs))
        if len(place) == len(rows) and rows.min() >= 0:
            if ours is not given:
                remarks.note(
                    f"{name}: {noun}s were matched one-to-one without regard to folder or "
                    f"extension, such as {given[rows[0]]!r} with {wanted[0]!r}."
                )
            return rows
        missing = [wanted[row] for row in np.flatnonzero(rows < 0).tolist()]
        if best is None or len(missing) < len(best[0]):
            known = set(theirs)
            best = missing, [given[row] for key, row in place.items() if key not in known]
    assert best is not None
    remarks.problem(_mismatch(*best, name, noun))
    return None


def match_cases(
    given: Sequence[str], cases: Cases, name: str, noun: str, remarks: Remarks
) -> Ints | None:
    """As `match_ids`, with the cases' public ids, or else with their own."""
    if not cases.public_ids:
        return match_ids(given, cases.ids or (), name, noun, remarks)
    trial = Remarks(keep_going=True, notes=remarks.notes)
    order = match_ids(given, cases.public_ids, name, noun, trial)
    if order is None and cases.ids:
        order = match_ids(given, cases.ids, name, noun, trial)
    if order is None:
        remarks.problem(trial.problems[0])
    return order


def _spellings(
    given: Sequence[str], wanted: Sequence[str]
) -> Iterator[tuple[Sequence[str], Sequence[str]]]:
    """Both sides as typed, then with ever less of their paths."""
    yield given, wanted
    sides = [
        [unicodedata.normalize("NFC", unguarded(name)).replace("\\", "/") for name in side]
        for side in (given, wanted)
    ]
    deepest = max((name.count("/") for side in sides for name in side), default=0)
    for depth in [None, *range(min(deepest, _DEEPEST_TAIL), 0, -1)]:
        if depth:
            sides = [["/".join(name.split("/")[-depth:]) for name in side] for side in sides]
        yield sides[0], sides[1]
        yield list(map(without_extension, sides[0])), list(map(without_extension, sides[1]))


def _mismatch(missing: list[str], extra: list[str], name: str, noun: str) -> InputError:
    """The public message is always the same: even a count would confirm a guessed name."""
    details = [
        f"{counted(len(ids), f'{kind} {noun}')} ({first_few(ids)})"
        for ids, kind in ((missing, "missing"), (extra, "extra"))
        if ids
    ]
    remedy = f"Give exactly the {noun}s of the test set, each once."
    if {each.lstrip("0") for each in missing} & {each.lstrip("0") for each in extra}:
        hint = " Ids are text: a spreadsheet may have dropped their leading zeros."
    elif set(missing) & {each.removesuffix(".0") for each in extra}:
        hint = " Ids are text: some were saved as decimals, such as 1.0 for 1."
    elif set(map(stem, missing)) & set(map(stem, extra)):
        hint = " Some differ only by folder or extension, but not one-to-one."
    else:
        hint = ""
    return InputError(
        f"{name}: {' and '.join(details)}. {remedy}{hint}",
        public=f"{name}: some {noun}s are missing or extra. {remedy}",
    )
