"""The one index of ids, and joining two sides by it. Ids are text: 7, 07 and 007 are three."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from rarescore.arrays import Ints
from rarescore.display import counted, first_few
from rarescore.files.columns import BulkText
from rarescore.files.output import unguarded
from rarescore.messages import InputError, Messages

_EXTENSION = re.compile(
    r"(\.(png|jpe?g|tiff?|bmp|gif|webp|mh[ad]|nii|dcm|mp4|avi|mov|mkv|mpe?g|webm"
    r"|jsonl?|[ct]sv|txt|np[yz]|parquet|xlsx|pt|gz)){1,3}$",
    re.IGNORECASE,
)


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


class IdIndex:
    """The rows that go by each name. A row may have several, such as a hidden and a public id.

    A name means the rows that have exactly that name. Failing that, it means those whose names
    have the same stem and share the most folders with it, at best with the same extension.
    A folder or extension that one side lacks is no obstacle. One that differs is passed over only
    if `may_differ` lists it, and no two rows need it to be told apart.
    """

    def __init__(
        self,
        *names_of_rows: Sequence[str] | None,
        may_differ: Collection[Literal["folder", "extension"]] = ("folder", "extension"),
        key: Callable[[str], str] = str,
    ) -> None:
        """`key` gives the spelling in which inexact names are compared."""
        self._names = [list(names) for names in names_of_rows if names]
        self._may_differ, self._key = may_differ, key
        self._exact: dict[str, list[int]] = {}
        for names in self._names:
            for row, name in enumerate(names):
                if row not in (rows := self._exact.setdefault(name, []))[-1:]:
                    rows.append(row)
        self._by_depth: dict[int, dict[tuple[str, ...], list[tuple[_Path, int]]]] = {}
        self._collisions: dict[tuple[int, bool], bool] = {}

    def is_exact(self, name: str) -> bool:
        """Whether some row has this very name, but for a guard against spreadsheets."""
        return name in self._exact or unguarded(name) in self._exact

    def rows(self, name: str) -> list[int]:
        """The rows that a name may mean, in rising order. Several mean that it is unclear."""
        if exact := self._exact.get(name) or self._exact.get(unguarded(name)):
            return sorted(set(exact))
        path = self._split(name)
        for depth in range(min(len(path.parts), self._deepest), 0, -1):
            ending = path.parts[-depth:]
            # Where both names go on, their next folders differ. Unless that may be, the ending
            # must be the whole of one of the two.
            skips_folders = "folder" in self._may_differ and not self._collide(depth, True)
            longer = depth == len(path.parts) or skips_folders
            alike = self._ending_with(depth if longer else self._deepest).get(ending, ())
            fits = [(own, row) for own, row in alike if self._extensions_agree(path, own, depth)]
            if fits := [(own, row) for own, row in fits if own.extension == path.extension] or fits:
                return sorted({row for _, row in fits})
        return []

    def row(self, name: str) -> int | None:
        """The only row that a name may mean, if there is just one."""
        rows = self.rows(name)
        return rows[0] if len(rows) == 1 else None

    def _split(self, name: str) -> _Path:
        name = self._key(unicodedata.normalize("NFC", unguarded(name))).replace("\\", "/")
        bare = without_extension(name)
        *folders, last = bare.split("/")
        return _Path(
            (*(each for each in folders if each not in ("", ".")), last), name[len(bare) :]
        )

    @cached_property
    def _paths(self) -> list[tuple[_Path, int]]:
        return [(self._split(n), row) for names in self._names for row, n in enumerate(names)]

    @cached_property
    def _deepest(self) -> int:
        return max((len(path.parts) for path, _ in self._paths), default=0)

    def _ending_with(self, depth: int) -> Mapping[tuple[str, ...], list[tuple[_Path, int]]]:
        """Each name and its row, under its stem and the last folders: `depth` parts in all."""
        if depth not in self._by_depth:
            found = self._by_depth[depth] = {}
            for entry in self._paths:
                found.setdefault(entry[0].parts[-depth:], []).append(entry)
        return self._by_depth[depth]

    def _extensions_agree(self, one: _Path, other: _Path, depth: int) -> bool:
        """Whether two names that share their last `depth` parts may be the same."""
        if len({one.extension, other.extension} - {""}) < 2:
            return True
        folders_differ = min(len(one.parts), len(other.parts)) > depth
        kept = depth if folders_differ else self._deepest
        return "extension" in self._may_differ and not self._collide(kept, False)

    def _collide(self, depth: int, with_extension: bool) -> bool:
        """Whether two rows have the same name once all but its last `depth` parts are dropped."""
        if (depth, with_extension) not in self._collisions:
            row_of: dict[object, int] = {}
            self._collisions[depth, with_extension] = any(
                row_of.setdefault((path.parts[-depth:], with_extension and path.extension), row)
                != row
                for path, row in self._paths
            )
        return self._collisions[depth, with_extension]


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
    taken = set(places.tolist())
    for name, place in place_of.items():
        if place not in taken and (row := index.row(name)) is not None and places[row] < 0:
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
