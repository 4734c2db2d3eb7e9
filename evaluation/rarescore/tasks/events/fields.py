"""The fields of an event, checked alike in every form: labels, frame numbers and bounds."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from rarescore import limits
from rarescore.arrays import Bools, Floats, Ints
from rarescore.display import first_few, quoted, suggestion
from rarescore.files.columns import name_key
from rarescore.messages import InputError, Messages
from rarescore.tasks.events.settings import label_key

Place = Callable[[int], tuple[str, str]]
"""Where a row is: in full, and without its video's id."""

_SCORE_WORDS = {"score", "scores", "conf", "confidence", "prob", "probability", "likelihood"}


def fault_at(place: tuple[str, str], fault: str) -> InputError:
    """An error whose public form leaves out the video's id."""
    return InputError(f"{place[0]}: {fault}", public=f"{place[1]}: {fault}")


def score_field(fields: Sequence[str], name: str) -> str | None:
    """Which of an event's further columns or keys holds its score."""
    found = [field for field in fields if name_key(field) == "score"]
    found = found or [field for field in fields if _SCORE_WORDS & {*name_key(field).split("_")}]
    if len(found) > 1:
        raise InputError(f"{name}: the scores could be {first_few(found)}. Call one of them score.")
    return found[0] if found else None


def read_scores(values: Floats, place: Place, messages: Messages) -> Floats:
    """Each event's score. NaN stands for anything that is no number."""
    for row in np.flatnonzero(~np.isfinite(values)).tolist():
        fault = "the score is missing or no finite number. Give every event a score, or none."
        messages.problem(fault_at(place(row), fault))
    return values


def note_unused(fields: Sequence[str], messages: Messages) -> None:
    """Say which columns or keys have no effect, since a score looks as if it should."""
    if not fields:
        return
    scored = any(_SCORE_WORDS & {*name_key(field).split("_")} for field in fields)
    advice = " Events count in file order, so put the surest first." if scored else ""
    messages.note(f"Fields that were not used: {first_few(fields)}.{advice}")


def unknown_label(word: str, label_names: Sequence[str]) -> str:
    """What to say of a label that is not in the set."""
    advice = suggestion(word, label_names) or f" The labels are {first_few(label_names, 20)}."
    return f"unknown label {quoted(word)}.{advice}"


def read_label_sets(
    sets: Sequence[tuple[str, ...]], label_names: Sequence[str], place: Place, messages: Messages
) -> Bools:
    """One row per event and one column per label."""
    column = {label_key(label): number for number, label in enumerate(label_names)}
    distinct = {words: number for number, words in enumerate(dict.fromkeys(sets))}
    codes = np.fromiter(map(distinct.__getitem__, sets), np.int64, len(sets))
    rows = np.zeros((len(distinct), len(label_names)), dtype=np.bool_)
    for words, number in distinct.items():
        for word in words:
            if (key := label_key(word)) in column:
                rows[number, column[key]] = True
                continue
            for row in np.flatnonzero(codes == number).tolist():
                messages.problem(fault_at(place(row), unknown_label(word, label_names)))
    return rows[codes]


def split_labels(cell: str, label_names: Sequence[str]) -> tuple[str, ...]:
    """The labels in a cell: one, several with separators, or a list as Python writes it."""
    if label_key(cell) in map(label_key, label_names):
        return (cell,)
    words = (
        word.strip(" \t'\"\u2018\u2019\u201c\u201d")
        for word in re.split(r"[,;|\n]", cell.strip("[]{}()"))
    )
    return tuple(word for word in words if word)


def read_frames(values: Floats, what: str, place: Place, messages: Messages) -> Ints:
    """Whole frame numbers from 0 up. NaN stands for anything that is no number."""
    valid = (values >= 0) & (values <= limits.LAST_FRAME) & (values == np.floor(values))
    for row in np.flatnonzero(~valid).tolist():
        value = values[row]
        if np.isnan(value):
            fault = "is missing or no plain number"
        elif value < 0:
            fault = f"is negative ({value:.15g})"
        elif value > limits.LAST_FRAME:
            fault = f"is past the limit of {limits.LAST_FRAME:.0e}"
        else:
            fault = f"is fractional ({value:.15g})"
        remedy = "Give a whole frame number, 0 or more, with no thousands separator."
        messages.problem(fault_at(place(row), f"the {what} {fault}. {remedy}"))
    return np.where(valid, values, -1).astype(np.int64)


def read_bounds(start: Floats, end: Floats, place: Place, messages: Messages) -> tuple[Ints, Ints]:
    """Each event's first and last frame."""
    first = read_frames(start, "start", place, messages)
    last = read_frames(end, "end", place, messages)
    for row in np.flatnonzero((last < first) & (last >= 0)).tolist():
        fault = (
            f"the end ({last[row]}) is before the start ({first[row]}). Both are inclusive, so "
            "one frame has them equal."
        )
        messages.problem(fault_at(place(row), fault))
    return first, last
