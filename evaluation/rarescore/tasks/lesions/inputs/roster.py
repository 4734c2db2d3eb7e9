"""From the names that a submission uses to the cases of the labels."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from rarescore.arrays import Bools, Ints
from rarescore.display import counted, first_few, quoted
from rarescore.inputs.ids import IdIndex, stem
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.model import CaseRecord

UNKNOWN = -1
_PARTIAL = "`score --partial` leaves such cases out."


class Roster:
    """The cases that a submission may name. It need not name all, since a case may have no mark.

    With no cases, as for `check` without a list, every new name becomes one. With `partial`,
    only the cases that the submission names need anything.
    """

    def __init__(self, cases: Sequence[CaseRecord], *, public: bool, partial: bool = False) -> None:
        self.public, self.partial = public, partial
        self.named: set[int] = set()
        self._rows: dict[str, int | None] = {}
        self.cases, self._takes_any = list(cases), not cases
        # If the platform took a hidden name, a participant could test guesses at it.
        hidden = None if public else [case.id for case in cases]
        self._index = IdIndex([case.public_name for case in cases], hidden)
        self._new: dict[str, int] = {}
        self._example = ""
        """The first name that matched only without its folder or extension, and its case."""

    @property
    def names(self) -> list[str]:
        """Every name that a submission may use as it stands."""
        own = [] if self.public else [case.id for case in self.cases if case.public_id]
        return [*(case.public_name for case in self.cases), *own]

    @cached_property
    def name_of_coco_id(self) -> dict[str, str]:
        """The case under each id of COCO labels. A case that `pack` renamed hides that id too."""
        return {
            str(case.image_number): case.public_name
            for case in self.cases
            if case.image_number is not None and not (self.public and case.public_id)
        }

    def has_coco_id(self, case: int, coco_id: object) -> bool:
        """Whether COCO labels give the case of this number that id."""
        return self.name_of_coco_id.get(str(coco_id)) == self.cases[case].public_name

    def names_of_image_ids(self, ids: list[str], id_column: str | None, title: str) -> list[str]:
        """An image_id is the id that COCO labels give the image, or else the stem of its file.

        Ultralytics writes the stem, and drops the leading zeros of one that is a number.
        """
        stems = [(stem(name), name) for name in self.names]
        with_stem = {own.lstrip("0") or "0": name for own, name in stems if own.isdigit()}
        if len(with_stem) < sum(own.isdigit() for own, _ in stems):
            with_stem = {}
        as_stems = [with_stem.get(each, each) for each in ids]
        if not self.name_of_coco_id or id_column == "file_name":
            return as_stems
        # An id that no image has must not pass for a name.
        as_ids = [self.name_of_coco_id.get(each, f"image_id {each}") for each in ids]
        if id_column == "id":
            return as_ids
        by_id, by_stem = (list(map(self._row, names)) for names in (as_ids, as_stems))
        if by_id != by_stem and None not in by_id + by_stem:
            raise InputError(
                f'{title}: each "image_id" could be an image\'s "id" in the COCO labels or the '
                'name of its file, and those differ. Add a "file_name" to each result.',
                remedy="Or give --id-column id, as pycocotools means it, or --id-column file_name, "
                "as Ultralytics does.",
            )
        return as_stems if by_stem.count(None) < by_id.count(None) else as_ids

    @property
    def is_named(self) -> Bools:
        """Which cases the submission has named so far, with or without a mark."""
        return np.isin(np.arange(len(self.cases)), list(self.named))

    def has(self, name: str) -> bool:
        """Whether a name means a case."""
        return self._takes_any or self._row(name) is not None

    def numbers(self, names: Sequence[str], title: str, messages: Messages) -> Ints:
        """The case of each name, or `UNKNOWN` after a problem.

        A name may differ from the labels' own by its folder or extension, where that is one-to-one.
        """
        numbers = [self._find(name, messages) for name in names]
        self.named.update(numbers)
        name_of = dict(zip(numbers, names, strict=True))
        for name, number in zip(names, numbers, strict=True):
            if number != UNKNOWN and name != name_of[number]:
                remedy = "Give each case one name."
                raise InputError(
                    f"{title}: both {quoted(name)} and {quoted(name_of[number])} would be the "
                    f"case {quoted(self.cases[number].id)}. {remedy}",
                    public=f"{title}: two ids differ only by folder or extension. {remedy}",
                )
        if unknown := [name for name, n in zip(names, numbers, strict=True) if n == UNKNOWN]:
            remedy = "Use the ids of the test set alone."
            messages.problem(
                InputError(
                    f"{title}: the labels do not have {counted(len(unknown), 'case')}: "
                    f"{first_few(unknown)}. {remedy}",
                    public=f"{title}: a case in it is not in the test set. {remedy}",
                    remedy="Ids are text, so 007 is not 7. In a sheet of lesions, a case that has "
                    "none needs a row with no coordinates, and beside YOLO or VOC labels it needs "
                    "a file or --images.",
                )
            )
        return np.array(numbers, dtype=np.int64)

    def require_all(self, numbers: Ints, title: str, noun: str, messages: Messages) -> None:
        """Refuse a scored case that is not among these, and one that is there twice."""
        counts = np.bincount(numbers[numbers != UNKNOWN], minlength=len(self.cases))
        scored = np.array([not case.left_out for case in self.cases], dtype=np.bool_)
        if self.partial:
            scored &= self.is_named
        faults = {f"no {noun}": scored & (counts == 0), f"more than one {noun}": counts > 1}
        for fault, faulty in faults.items():
            if names := [self.cases[number].id for number in np.flatnonzero(faulty)]:
                what = f"{title}: there is {fault} for {counted(len(names), 'case')}"
                remedy = f"Give one {noun} for every case, also where you find no lesion."
                messages.problem(
                    InputError(
                        f"{what}: {first_few(names)}. {remedy}",
                        public=f"{what}. {remedy}",
                        remedy=_PARTIAL if fault.startswith("no") and not self.partial else "",
                    )
                )

    def _row(self, name: str) -> int | None:
        if name not in self._rows:
            self._rows[name] = self._index.row(name)
        return self._rows[name]

    def _find(self, name: str, messages: Messages) -> int:
        if self._takes_any:
            if self._new.setdefault(name, len(self.cases)) == len(self.cases):
                self.cases.append(CaseRecord(id=name))
            return self._new[name]
        if (number := self._row(name)) is None:
            return UNKNOWN
        if not self._example and not self._index.exactly(name):
            self._example = f"{quoted(name)} with {quoted(self.cases[number].id)}"
            messages.note(
                "Some ids were matched one-to-one without regard to folder or extension, such as "
                f"{self._example}."
            )
        return number
