"""The classes of lesions and marks under the settings: which count, and which class a mark means.

`classes`, `mark_name` and `mark_classes` are about the first scheme.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from rarescore.arrays import Ints
from rarescore.display import counted, first_few, quoted
from rarescore.files.columns import name_key
from rarescore.inputs.classes import class_key, classes_named
from rarescore.messages import InputError, LabelsError, Messages
from rarescore.scoring.plan import key_of
from rarescore.tasks.lesions.model import NO_CLASS, ClassScheme, Lesion, LesionTruth
from rarescore.tasks.lesions.settings import LesionSettings


def with_chosen_classes(truth: LesionTruth, settings: LesionSettings) -> LesionTruth:
    """The labels with the classes that the settings score. Every lesion then has one, if any."""
    truth = _with_schemes(truth, settings.class_columns)
    if not truth.schemes:
        return truth
    first, *others = truth.schemes
    if wanted := [settings.mark_name] if settings.mark_name else settings.classes:
        numbers = [_numbers_of_typed([name], first) for name in wanted]
        unknown = [name for name, own in zip(wanted, numbers, strict=True) if not own]
        unlisted = [n for at, n in enumerate(first.names) if at not in chain(*numbers)]
        if unknown and unlisted and not settings.mark_name:
            raise InputError(
                f"{truth.name}: the settings' classes have {first_few(unknown)}, which the labels "
                f"lack, and not {first_few(unlisted)}, which they have. Spell a class alike in "
                "both. If these are different classes, take the former out of classes."
            )
        first = first.including(unknown)
        chosen = tuple(_numbers_of_typed(wanted, first))
        truth = replace(truth, schemes=(first, *others), chosen_classes=chosen)
    _require_a_class_each(truth)
    return truth


def _with_schemes(truth: LesionTruth, columns: Sequence[str | None]) -> LesionTruth:
    """The labels with the schemes of these columns alone, in that order. Stored ones may differ."""
    numbers = [scheme_number(truth, column) for column in columns]
    if not truth.schemes or numbers == list(range(len(truth.schemes))):
        return truth
    if None in columns and len(truth.schemes) < len(columns):
        raise LabelsError(
            f"{truth.name}: one metric has a class_column and another has none, but the lesions "
            "have no usual classes for that one. Set class_column for all metrics.",
            public="The hidden labels lack the classes of a metric.",
        )

    def reordered(lesion: Lesion) -> Lesion:
        return lesion.model_copy(update={"classes": tuple(map(lesion.class_in, numbers))})

    records = [
        case.model_copy(update={"lesions": tuple(map(reordered, case.lesions))})
        for case in truth.records
    ]
    return replace(truth, schemes=tuple(truth.schemes[n] for n in numbers), records=records)


def _numbers_of_typed(names: Sequence[str], scheme: ClassScheme) -> list[int]:
    """The classes that the names in a setting mean, by their names or else by their codes."""
    keys = set()
    for name in names:
        by_code = [scheme.codes[name]] if name in scheme.codes else []
        keys |= classes_named([name], scheme.names) or set(map(class_key, by_code))
    return [number for number, name in enumerate(scheme.names) if class_key(name) in keys]


def scheme_number(truth: LesionTruth, column: str | None) -> int:
    """The place of a column among the schemes. The settings' own column is the first."""
    if column is None:
        return 0
    for number, scheme in enumerate(truth.schemes):
        if name_key(scheme.column) == name_key(column):
            return number
    raise LabelsError(
        f"{truth.name}: the lesions have no classes under {quoted(column)}. Correct class_column.",
        public="The hidden labels lack the class_column of the settings.",
    )


def _require_a_class_each(truth: LesionTruth) -> None:
    is_lesion = np.array(
        [not each.excluded for case in truth.records for each in case.lesions], bool
    )
    for scheme, classes in zip(truth.schemes, truth.lesions.classes.T, strict=True):
        lacking = np.unique(truth.lesions.case[is_lesion & (classes == NO_CLASS)])
        if ids := [truth.records[number].id for number in lacking]:
            raise InputError(
                f"{truth.name}: a lesion has no {quoted(scheme.column)} in "
                f"{counted(len(ids), 'case')}: {first_few(ids, 3)}. Give each lesion its class, "
                "or set pool_classes = true."
            )
        if len(set(map(key_of, scheme.names))) < len(scheme.names):
            raise InputError(
                f"{truth.name}: two classes differ only by a dot and an underscore, which the "
                "results cannot tell apart. Rename one."
            )


def number_mark_classes(
    given: Sequence[str],
    schemes: Sequence[ClassScheme],
    number: int,
    settings: LesionSettings,
    where: Callable[[int], str],
    messages: Messages,
    *,
    are_codes: bool = False,
) -> Ints:
    """The number of each mark's class in one scheme. An unknown class is refused.

    `given` has each mark's class as written, which is empty where it has none. `are_codes` says
    that the format numbers its classes, as COCO and YOLO do. Under `mark_name`, a mark of an
    unknown class gets `NO_CLASS`, and counts for nothing.
    """
    scheme, is_picked = schemes[number], number == 0 and settings.mark_name is not None
    renamed = {class_key(old): new for old, new in (settings.mark_classes or {}).items()}
    meant = {
        cell: renamed.get(class_key(cell), cell) if number == 0 else cell for cell in set(given)
    }
    number_of_name = _numbers_of_written(set(meant.values()) - {""}, scheme, are_codes)
    number_of_name[""] = 0 if len(scheme.names) == 1 and not is_picked else NO_CLASS
    numbers = np.array([number_of_name[meant[cell]] for cell in given], dtype=np.int64)
    for cell in _merged_by_mistake(meant, renamed) if number == 0 else ():
        messages.problem(
            InputError(
                f"{where(given.index(cell))}: mark_classes does not list the class {quoted(cell)}, "
                "but turns another number into it. Count the classes as that setting does.",
                public=f"{where(given.index(cell))}: mark_classes does not list the mark's class. "
                "Count the classes as that setting does.",
                remedy="Or add this number to it.",
            )
        )
    refused = set()
    for mark in np.flatnonzero(numbers == NO_CLASS).tolist():
        if (cell := given[mark]) not in refused and not (cell and is_picked):
            refused.add(cell)
            messages.problem(_unknown_class(meant[cell], scheme, where(mark)))
    return numbers


def _merged_by_mistake(cells: Iterable[str], renamed: Mapping[str, str]) -> list[str]:
    """The numbers that `mark_classes` leaves as they are, while it turns others into them."""
    targets = {class_key(new) for old, new in renamed.items() if old.isdigit() and new.isdigit()}
    return sorted(cell for cell in cells if class_key(cell) in targets - renamed.keys())


def _numbers_of_written(cells: set[str], scheme: ClassScheme, are_codes: bool) -> dict[str, int]:
    """All cells as names or all as codes, since a name such as '1' may be another class's code."""
    listed = sorted(cells)
    as_names = scheme.numbers(listed)
    name_of_code = {class_key(code): name for code, name in scheme.codes.items()}
    as_codes = scheme.numbers([name_of_code.get(class_key(cell), "") for cell in listed])
    readings = [as_codes, as_names] if are_codes else [as_names, as_codes]
    best = min(readings, key=lambda numbers: np.count_nonzero(numbers == NO_CLASS))
    return dict(zip(listed, best.tolist(), strict=True))


def _unknown_class(cell: str, scheme: ClassScheme, place: str) -> InputError:
    """The public text repeats nothing that an algorithm wrote."""
    code_of = {name: code for code, name in scheme.codes.items() if code != name}
    known = first_few([f"{code_of[n]} ({n})" if n in code_of else n for n in scheme.names], 12)
    if not cell:
        return InputError(
            f"{place}: the mark has no class, and the lesions have. Give each mark its "
            f"{quoted(scheme.column)}. The classes are {known}.",
            public=f"{place}: the mark has no class, and the lesions have. Give each mark its "
            f"{quoted(scheme.column)}.",
            remedy="To score labels of your own without classes, set pool_classes = true.",
        )
    return InputError(
        f"{place}: the class {quoted(cell)} is not among those of the labels: {known}. Write one "
        "of those.",
        public=f"{place}: the mark's class is none of the challenge's. Correct it.",
        remedy="With labels of your own, you can instead set mark_classes to a table from the "
        "marks' classes to those, list a class with no lesion in `classes`, or set pool_classes = "
        "true to score without classes.",
    )
