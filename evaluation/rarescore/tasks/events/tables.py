"""Events from tables: one event to a row, or one frame to a row with a column per label."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rarescore.arrays import Bools, Floats, Ints
from rarescore.display import counted, first_few, quoted
from rarescore.files.columns import Column, Table
from rarescore.files.output import unguarded
from rarescore.inputs import schema
from rarescore.inputs.ids import stem
from rarescore.inputs.schema import Role, Schema
from rarescore.messages import InputError, Messages
from rarescore.settings import Cut
from rarescore.tasks.events.fields import (
    Place,
    fault_at,
    note_unused,
    read_bounds,
    read_frames,
    read_label_sets,
    read_scores,
    score_field,
    split_labels,
    unknown_label,
)
from rarescore.tasks.events.model import Events, from_frames, join_videos
from rarescore.tasks.events.settings import label_key

VIDEO = Role("video", ("video_id", "videoid", "video", "video_name", "vid", "recording"))
START = Role(
    "start",
    ("start", "start_frame", "frame_start", "start_index", "first_frame", "begin"),
    holds="numbers",
    blank="nothing",
)
END = Role(
    "end",
    ("end", "end_frame", "frame_end", "end_index", "last_frame"),
    holds="numbers",
    blank="nothing",
)
LABEL = Role("label", ("label", "labels", "event", "class"), blank="nothing")
FRAME = schema.FRAME.also("frame_idx", "frame_number", "frame_id", "frame_file")
SCHEMA = Schema([VIDEO, START, END, LABEL, FRAME])

_MARKS = {"true": 1, "false": 0}


class VideoRows(NamedTuple):
    """The rows of one video in a frame table, in the order of their frames."""

    name: str
    frames: Ints
    rows: Ints


def is_event_table(table: Table) -> bool:
    """Whether a table has one event to a row."""
    return bool(table.find(START) and table.find(END))


def is_frame_table(table: Table, label_names: Sequence[str]) -> bool:
    """Whether a table has a frame to a row, and mostly the given labels as its columns."""
    keys = set(map(label_key, label_names))
    named = sum(label_key(column.name) in keys for column in table.columns)
    return _frame_column(table) is not None and (named > 1 or named == len(table.columns) - 1 > 0)


def read_table(
    table: Table, label_names: Sequence[str], cut: Cut, messages: Messages, *, scored: bool = False
) -> Events:
    """The events of either kind of table. `cut` applies to frame tables.

    If `scored`, an event table may have scores.
    """
    if is_event_table(table):
        return _read_event_table(table, label_names, messages, scored)
    videos = list(video_rows(table, messages))
    active = _marks(table, label_names, messages)
    return join_videos(
        [from_frames(v.name, label_names, v.frames, active[v.rows], cut) for v in videos]
    )


def _place(table: Table) -> Place:
    return lambda row: (table.place(row),) * 2


def _videos(table: Table, messages: Messages) -> tuple[list[str], Ints]:
    """Each row's video: from a column, or else the name of the sheet or file."""
    if not (found := table.find(VIDEO)):
        return [stem(table.part)], np.zeros(len(table.rows), dtype=np.int64)
    names, codes = found[0].codes()
    if "" in names:
        row = int(np.argmax(codes == names.index("")))
        messages.problem(InputError(f"{table.place(row)}: the video is blank. Fill it in."))
    return list(map(unguarded, names)), codes


def _read_event_table(
    table: Table, label_names: Sequence[str], messages: Messages, scored: bool
) -> Events:
    keys = set(map(label_key, label_names))
    further = {
        column.name: column for column in table.columns if label_key(column.name) not in keys
    }
    scores = further.get(score_field(list(further), table.name) or "score") if scored else None
    table = replace(table, columns=[column for column in table.columns if column is not scores])
    names, video = _videos(table, messages)
    start, end = table.find(START)[0], table.find(END)[0]
    # A row with nothing but a video says that the video has no events.
    blank = np.array([not (a or b) for a, b in zip(start.text(), end.text(), strict=True)])
    if found := table.find(LABEL):
        cells, codes = found[0].codes()
        sets = [split_labels(unguarded(cell), label_names) for cell in cells]
        # A row of totals reads as a video whose one event has no label.
        labelled = np.isin(video, video[np.array(list(map(bool, cells)))[codes]])
        for row in np.flatnonzero(~labelled & ~blank)[:1].tolist():
            fault = (
                f"{quoted(found[0].name)} is blank in every row of this video. Remove the row if "
                "it is a total; write [] for an event that is meant to have no label."
            )
            messages.problem(fault_at(_place(table)(row), fault))
        note_unused(
            [c.name for c in table.columns if c.key and c.key not in SCHEMA.words.names], messages
        )
        active = read_label_sets(
            [sets[code] for code in codes], label_names, _place(table), messages
        )
    else:
        active = _marks(table, label_names, messages)
    kept = np.flatnonzero(~blank | active.any(axis=1))

    def place(row: int) -> tuple[str, str]:
        return _place(table)(kept[row])

    first, last = read_bounds(
        _frame_numbers(start)[kept], _frame_numbers(end)[kept], place, messages
    )
    score = None if scores is None else read_scores(scores.numbers()[kept], place, messages)
    return Events(tuple(names), tuple(label_names), video[kept], first, last, active[kept], score)


def _frame_numbers(column: Column) -> Floats:
    """Numbers, less those such as 1.000 and 12,000, which may be thousands."""
    values = np.array(column.numbers())
    for row in np.flatnonzero((values >= 1) & (values < 1000)).tolist():
        if re.fullmatch(r"\d+[.,]\d{3}", column.text()[row]):
            values[row] = np.nan
    return values


def _frame_column(table: Table) -> Column | None:
    unnamed = [column for column in table.columns[:1] if not column.key and column.numeric]
    return next(iter(table.find(FRAME) + unnamed), None)


def video_rows(table: Table, messages: Messages) -> Iterator[VideoRows]:
    """Each video of a frame table."""
    column = _frame_column(table)
    if column is None or not any(column.key for column in table.columns):
        titles = first_few([table.title(column) for column in table.columns], 8)
        raise InputError(
            f"{table.name}: these are neither events nor frames; the columns are {titles}. Give "
            "video_id, start, end and label, or index and a column per label."
        )
    if column.numeric:
        values = _frame_numbers(column)
    else:
        ends = (re.search(r"([0-9]{1,18})\D*$", stem(cell)) for cell in column.text())
        values = np.array([float(end[1]) if end else np.nan for end in ends])
    if column.key != "index":
        messages.note(f"Frame numbers come from column {quoted(table.title(column))}.")
    frames = read_frames(values, "frame", _place(table), messages)
    names, video = _videos(table, messages)
    groups = np.split(np.lexsort((frames, video)), np.cumsum(np.bincount(video))[:-1])
    for name, rows in zip(names, groups, strict=True):
        for row in rows[1:][(np.diff(frames[rows]) == 0) & (frames[rows[1:]] >= 0)].tolist():
            fault = f"frame {frames[row]} comes twice. Give each frame of a video one row."
            messages.problem(fault_at(_place(table)(row), fault))
        yield VideoRows(name, frames[rows], rows)


def label_columns(
    table: Table, label_names: Sequence[str], messages: Messages
) -> dict[int, Column]:
    """The column of each label that has one. A misspelt label is refused, not taken as absent."""
    place = {label_key(label): number for number, label in enumerate(label_names)}
    found: dict[int, Column] = {}
    others = []
    for column in table.columns:
        if (number := place.get(label_key(column.name))) in found:
            raise InputError(f"{table.name}: two columns are {quoted(column.name)}. Keep one.")
        if number is not None:
            found[number] = column
        elif column.key and column.key not in SCHEMA.words.names:
            others.append(column)
    absent = [label for number, label in enumerate(label_names) if number not in found]
    for column in others if absent else ():
        if column.numeric or {cell.casefold() for cell in column.sample()} <= _MARKS.keys():
            messages.problem(
                InputError(f"{table.name}: column with {unknown_label(column.name, absent)}")
            )
    if not found:
        raise InputError(
            f"{table.name}: no column holds labels. Add one called label for events, or one per "
            f"label, such as {quoted(label_names[0])}, for frames."
        )
    if absent:
        messages.note(f"No column, so never active: {first_few(absent)}.")
    note_unused([column.name for column in others], messages)
    return found


def _marks(table: Table, label_names: Sequence[str], messages: Messages) -> Bools:
    active = np.zeros((len(table.rows), len(label_names)), dtype=np.bool_)
    for number, column in label_columns(table, label_names, messages).items():
        cells, codes = column.codes()
        values = Column("", cells).numbers()
        marks = np.array([_MARKS.get(c.casefold(), v) for c, v in zip(cells, values, strict=True)])
        marks = marks[codes]
        active[:, number] = marks == 1
        if len(wrong := np.flatnonzero((marks != 0) & (marks != 1))):
            fault = (
                f"{quoted(column.name)} is {quoted(cells[codes[wrong[0]]])}, not 0 or 1 "
                f"({counted(len(wrong), 'such row')}). Write 0 or 1; `rarescore baseline predict` "
                "turns probabilities into events."
            )
            messages.problem(fault_at(_place(table)(int(wrong[0])), fault))
    return active
