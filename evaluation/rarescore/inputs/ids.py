"""The one index of ids, and joining two sides by it. Ids are text: 7, 07 and 007 are three."""

import re
import sys
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from rarescore.arrays import Ints
from rarescore.display import counted, first_few
from rarescore.files.columns import BulkText
from rarescore.files.output import unguarded
from rarescore.messages import InputError, Messages

_EXTENSION = re.compile(
    r"(\.(png|jpe?g|tiff?|bmp|gif|webp|mh[ad]|nii|nrrd|nhdr|dcm|mp4|avi|mov|mkv|mpe?g|webm"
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


class _Path(NamedTuple):
    """A name, split up."""

    parts: tuple[str, ...]
    """Its folders, and then its stem."""
    extension: str

    def shortened(self, parts: int, with_extension: bool) -> "_Path":
        """Only its last parts, and perhaps no extension."""
        return _Path(self.parts[-parts:], self.extension if with_extension else "")


class _Shortening(NamedTuple):
    """A way to shorten names under which the rows stay distinct, and each row's short name."""

    parts: int
    with_extension: bool
    row_of: Mapping[_Path, int]


class IdIndex:
    """The rows that go by each name. A row may have several, such as a hidden and a public id.

    A name always means the row that has exactly that name. Otherwise, `row` serves joins, where a
    folder or extension may differ, and `fitting` serves lists that must not contradict the labels.
    """

    def __init__(
        self, *names_of_rows: Sequence[str] | None, key: Callable[[str], str] = str
    ) -> None:
        """`key` gives the spelling in which inexact names are compared."""
        self._names, self._key = [list(names) for names in names_of_rows if names], key
        self._exact: dict[str, list[int]] = {}
        for names in self._names:
            for row, name in enumerate(names):
                self._exact.setdefault(name, []).append(row)

    def exactly(self, name: str) -> list[int]:
        """The rows that have this very name, but for a guard against spreadsheets."""
        return sorted(set(self._exact.get(name) or self._exact.get(unguarded(name), [])))

    def row(self, name: str, taken: Container[int] = ()) -> int | None:
        """The one row that a name means, once folders and extensions are dropped from both.

        Only as much is dropped as leaves all rows distinct. That does not depend on the name, so
        the outcome confirms no guess at a part which the rows can do without. A name that fits
        one row without its folders, and another without its extension, means neither, unless one
        of the two is `taken`.
        """
        if exact := self.exactly(name):
            return exact[0] if len(exact) == 1 else None
        path = self._split(name)
        hits = (
            row_of.get(path.shortened(parts, with_extension))
            for parts, with_extension, row_of in self._shortenings
        )
        rows = {row for row in hits if row is not None and row not in taken}
        return rows.pop() if len(rows) == 1 else None

    def fitting(self, name: str, *, any_extension: bool = False) -> list[int]:
        """The rows whose names agree with this one wherever both have a folder or an extension.

        Of those, it gives the ones that share the most folders. Several mean that it is unclear.
        With `any_extension`, another extension will do where none agrees.
        """
        if exact := self.exactly(name):
            return exact
        path = self._split(name)
        for shared in range(len(path.parts), 0, -1):
            # What the two share must be the whole of one of them.
            alike = [
                (own.extension, row)
                for own, row in self._by_ending.get(path.parts[-shared:], ())
                if shared in (len(own.parts), len(path.parts))
            ]
            agreeing = [row for own, row in alike if len({own, path.extension} - {""}) < 2]
            if rows := agreeing or [row for _, row in alike if any_extension]:
                return sorted(set(rows))
        return []

    def _split(self, name: str) -> _Path:
        name = self._key(unicodedata.normalize("NFC", unguarded(name))).replace("\\", "/")
        bare = without_extension(name)
        *folders, last = bare.split("/")
        return _Path((*(each for each in folders if each != "."), last), name[len(bare) :])

    @cached_property
    def _paths(self) -> list[list[_Path]]:
        return [list(map(self._split, names)) for names in self._names]

    @cached_property
    def _shortenings(self) -> list[_Shortening]:
        """With the extension and without, the shortest form of each list of names."""
        found = []
        for with_extension, paths in product([True, False], self._paths):
            deepest = max(len(path.parts) for path in paths)
            # The last try keeps every folder, also of a name that has more than any row.
            for parts in [*range(1, min(deepest, _MOST_PATH_PARTS) + 1), sys.maxsize]:
                row_of = {p.shortened(parts, with_extension): row for row, p in enumerate(paths)}
                if len(row_of) == len(paths):
                    found.append(_Shortening(parts, with_extension, row_of))
                    break
        return found

    @cached_property
    def _by_ending(self) -> Mapping[tuple[str, ...], list[tuple[_Path, int]]]:
        """Each name and its row, under its stem with any number of its last folders."""
        found = defaultdict(list)
        for paths in self._paths:
            for row, path in enumerate(paths):
                for first in range(len(path.parts)):
                    found[path.parts[first:]].append((path, row))
        return found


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
    place_of = dict(zip(given, range(len(given)), strict=True))
    places = np.fromiter((place_of.get(name, -1) for name in wanted), np.int64, len(wanted))
    inexact = []
    if np.count_nonzero(places >= 0) < len(place_of):
        inexact = _match_loosely(place_of, wanted, places)
    missing = [wanted[row] for row in np.flatnonzero(places < 0).tolist()]
    if np.count_nonzero(places >= 0) != len(place_of) or (missing and not partial):
        taken = set(places.tolist())
        extra = [own for own, place in place_of.items() if place not in taken]
        messages.problem(_mismatch_error(missing, extra, name, noun, if_missing))
        return None
    if inexact:
        messages.note_on(
            name,
            f"{noun}s were matched one-to-one without regard to folder or extension, such as "
            f"{given[places[min(inexact)]]!r} with {wanted[min(inexact)]!r}.",
        )
    return places


def _match_loosely(place_of: Mapping[str, int], wanted: Sequence[str], places: Ints) -> list[int]:
    """Fill in `places` for each wanted id that just one other name means, and list those."""
    index, meant_by = IdIndex(wanted), defaultdict(list)
    used, taken = set(places.tolist()), set(np.flatnonzero(places >= 0).tolist())
    for name, place in place_of.items():
        if place not in used and (row := index.row(name, taken)) is not None:
            meant_by[row].append(place)
    found = {row: own[0] for row, own in meant_by.items() if len(own) == 1}
    places[list(found)] = list(found.values())
    return list(found)


def _mismatch_error(
    missing: Sequence[str], extra: Sequence[str], name: str, noun: str, if_missing: str
) -> InputError:
    """The public message is always the same: even a count would confirm a guessed name."""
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
