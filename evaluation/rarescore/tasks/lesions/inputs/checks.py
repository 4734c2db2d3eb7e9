"""The checks that places and marks must pass, whether they come from a table or from JSON.

`where` gives a message's words for the entry of a number, such as 'marks.csv, row 7'.
"""

from collections.abc import Callable, Sequence

import numpy as np

from rarescore import limits
from rarescore.arrays import Bools, Floats
from rarescore.display import quoted
from rarescore.messages import InputError, Messages
from rarescore.spelling import loose_key
from rarescore.tasks.lesions.model import Shape


def check_places(
    place: Floats, shape: Shape, where: Callable[[int], str], messages: Messages
) -> Bools:
    """Refuse each place that is none, and say which are sound. No message holds a coordinate."""
    sound: Bools = np.abs(place).max(axis=1) <= limits.COORDINATE
    refuse_each(
        ~sound,
        where,
        f"a coordinate is missing, not a finite number, or past {limits.COORDINATE:.0e}. Write a "
        "number for each. Where there is no place, give no coordinates.",
        messages,
    )
    if shape == "boxes":
        inside_out = sound & (place[:, 2:] <= place[:, :2]).any(axis=1)
        refuse_each(
            inside_out,
            where,
            "the box is inside out or has no area. Give two corners, with x1 < x2 and y1 < y2, "
            "and not a width and a height. Where there is no box, give no coordinates.",
            messages,
        )
        sound &= ~inside_out
    return sound


def refuse_each(faulty: Bools, where: Callable[[int], str], fault: str, messages: Messages) -> None:
    """Refuse the first faulty entry, or list the first thousand for `check`."""
    for number in np.flatnonzero(faulty)[:1000].tolist():
        messages.problem(InputError(f"{where(number)}: {fault}"))


def check_scores(scores: Floats, where: Callable[[int], str], messages: Messages) -> Bools:
    """Refuse each mark whose score is no finite number, and say which are sound."""
    sound = np.isfinite(scores)
    fault = "the score is missing or not a finite number. Write one for every mark."
    refuse_each(~sound, where, fault, messages)
    return sound


def of_the_wanted_class(
    names: Sequence[str], where: Callable[[int], str], wanted: str, messages: Messages
) -> Bools:
    """Which entries are marks, where `mark_name` says that only one class is."""
    fault = f"the name is missing. Write {quoted(wanted)} for a mark that should count."
    refuse_each(np.array([not name for name in names], np.bool_), where, fault, messages)
    marking = {name for name in set(names) if loose_key(name) == loose_key(wanted)}
    is_mark = np.array([name in marking for name in names], dtype=np.bool_)
    if not is_mark.all():
        messages.note(f"Entries with another name than {quoted(wanted)} count for nothing.")
    return is_mark


def refuse_too_many(marks: int, title: str) -> None:
    """Refuse more marks than the limit."""
    if marks > limits.MARKS:
        raise InputError(
            f"{title}: this passes the limit of {limits.MARKS:,} marks in a submission. Keep the "
            "likeliest in each case."
        )
