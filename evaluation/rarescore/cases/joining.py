"""Putting a table's scores in the order of the labels: by id, by stack, or last by position."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from rarescore.arrays import Ints
from rarescore.cases import roles
from rarescore.cases.ids import check_unique, match_cases, match_ids, repeated, stem
from rarescore.cases.job_outputs import require_frames
from rarescore.cases.model import Cases, Submission
from rarescore.cases.rows import Rows
from rarescore.cases.settings import CaseSettings
from rarescore.display import counted, first_few, quoted
from rarescore.errors import InputError, LabelsError
from rarescore.files.tables.columns import Column, Table
from rarescore.remarks import Remarks


def align(
    rows: Rows,
    cases: Cases | None,
    known: Sequence[Column],
    settings: CaseSettings,
    remarks: Remarks,
    needs_ids: Callable[[], bool] = bool,
) -> Submission:
    """The submission in the order of `cases`.

    `known` are the labels' other columns. `needs_ids` says whether a join by position is barred.
    """
    if settings.id_column and not (cases and cases.chose_ids):
        rows.parts[0].table.require(settings.id_column, "--id-column")
    table = rows.parts[0].table
    per_stack = len(rows.parts) > 1 or table.find(roles.STACK)
    stacks: dict[str, Ints] = {}
    if rows.ids is None and per_stack and (cases is None or cases.stacks):
        stacks = _stacks_of(rows)
    elif rows.ids is None and cases and len(cases.stacks or ()) == 1 and table.find(roles.FRAME):
        # The file's name plays no part, or it would confirm a guess at the stack's.
        stacks = dict(zip(cases.stacks or (), _stacks_of(rows).values(), strict=True))
    order = None
    if cases is not None and cases.stacks and stacks:
        _refuse_if(needs_ids(), rows.name)
        order = _by_stack(rows, stacks, cases.stacks, remarks)
    elif cases is not None:
        order = _by_key(rows, cases, known, needs_ids, remarks)
    parts = {f"stack {quoted(name)}": rows.scores[members] for name, members in stacks.items()}
    if order is None:
        return Submission(rows.outputs, parts if len(parts) > 1 else {}, rows.columns)
    outputs = {output: values[order] for output, values in rows.outputs.items()}
    return Submission(outputs, parts, [column.take(order) for column in rows.columns])


def _stacks_of(rows: Rows) -> dict[str, Ints]:
    """The rows of each stack in frame order, from a stack column or else from the files."""
    table = Table(rows.name, rows.columns, ())
    if column := next(iter(table.find(roles.STACK)), None):
        names, codes = column.codes()
    else:
        names = [part.table.part for part in rows.parts]
        codes = np.repeat(np.arange(len(names)), [len(part.table.rows) for part in rows.parts])
    if twice := repeated(names):
        raise InputError(f"{rows.name}: two parts are called {quoted(twice[0])}. Keep one.")
    frame = next(iter(table.find(roles.FRAME)), None)
    frames = frame.numbers() if frame else np.arange(rows.count)
    groups = np.split(np.lexsort((frames, codes)), np.cumsum(np.bincount(codes))[:-1])
    for members in groups if frame and len(groups) > 1 else ():
        wrong = frames[members] != np.arange(len(members)) + (frames[members[0]] == 1)
        if wrong.any():
            raise InputError(
                f"{rows.place(members[np.argmax(wrong)])}: the stack's frame numbers have a gap "
                "or a repeat. Number its frames 0, 1, 2 and so on."
            )
    return dict(zip(names, groups, strict=True))


def _by_stack(
    rows: Rows, given: Mapping[str, Ints], stacks: Mapping[str, int], remarks: Remarks
) -> Ints | None:
    places = match_ids(list(given), list(stacks), rows.name, "stack", remarks)
    groups = list(given.values())
    frames_of = {stem(name): frames for name, frames in stacks.items()}
    pairs = (
        [(members, frames_of.get(stem(name))) for name, members in given.items()]
        if places is None
        else [(groups[place], size) for place, size in zip(places, stacks.values(), strict=True)]
    )
    for members, frames in pairs:
        try:
            subject = f"{rows.place(members[0])}: the list that starts here"
            require_frames(len(members), frames or len(members), subject)
        except InputError as error:
            remarks.problem(error)
    return None if places is None else np.concatenate([members for members, _ in pairs])


def _by_key(
    rows: Rows,
    cases: Cases,
    known: Sequence[Column],
    needs_ids: Callable[[], bool],
    remarks: Remarks,
) -> Ints | None:
    if rows.ids and (cases.ids or cases.public_ids):
        if cases.stacks and (twice := repeated(cases.ids or ())):
            raise LabelsError(
                f"The labels repeat file names ({first_few(twice)}), so a table cannot be joined "
                "to them. Give the scores per stack, or make the names unique.",
                public="The hidden labels repeat an id.",
            )
        return match_cases(rows.ids, cases, rows.name, "id", remarks)

    ours, theirs = (
        list(side or ()) for side in (rows.ids or rows.row_numbers, cases.ids or cases.row_numbers)
    )
    # A pandas index that just counts the rows says nothing. Any other is taken for ids.
    counts = [
        index is not None and counts_rows(index) for index in (rows.row_numbers, cases.row_numbers)
    ]
    index = rows.row_numbers
    permuted = index and not counts[0] and counts_rows(sorted(index, key=lambda n: (len(n), n)))
    same = ours and theirs and set(ours) == set(theirs)
    if permuted and not same:
        raise _unsure(rows.name, "its index column shows that the rows were reordered")
    if ours and theirs and ours != theirs and (same or not any(counts)):
        if any(counts) and (rows.ids or cases.ids):
            raise _unsure(rows.name, "an index column could hold ids or only count the rows")
        check_unique(ours, rows.name, "id", rows.place, remarks)
        if repeated(theirs):
            raise _unsure(rows.name, "the labels' index column repeats a number")
        remarks.note(f"{rows.name}: joined to the labels by the index column.")
        return match_ids(ours, theirs, rows.name, "id", remarks)
    if ours and ours == theirs:
        return np.arange(rows.count)
    _refuse_if(needs_ids(), rows.name)
    return _by_position(rows, cases, known, remarks)


def _refuse_if(ids_needed: bool, name: str) -> None:
    if ids_needed:
        raise InputError(f"{name}: ids are needed. Write each case's id beside its score.")


def counts_rows(index: Sequence[str]) -> bool:
    """Whether a saved pandas index only counts the rows, and so holds no ids."""
    first = int(index[0] == "1")
    return all(cell == str(number) for number, cell in enumerate(index, first))


def _unsure(name: str, cause: str) -> InputError:
    return InputError(
        f"{name}: it is unclear which row belongs to which label, since {cause}. Write each "
        "case's id in a column called id.",
        hint="Both sides need one; --id-column takes any other name.",
    )


def _by_position(
    rows: Rows, cases: Cases, known: Sequence[Column], remarks: Remarks
) -> Ints | None:
    if len(rows.parts) > 1:
        if rows.ids is None and rows.parts[0].table.unit == "index":
            raise InputError(
                f"{rows.name}: there are several lists of scores, but the labels have no stacks. "
                "Write one number for each id; of [p0, p1] write p1 alone."
            )
        raise _unsure(rows.name, "there are several lists and the two sides share no ids")
    if rows.count != cases.count:
        remarks.problem(
            InputError(
                f"{rows.name}: there are {counted(rows.count, 'score')} for "
                f"{counted(cases.count, 'case')}. Write one score per case, best with its id."
            )
        )
        return None
    telling = roles.PATIENT + roles.CENTRE + roles.FOLD + roles.STACK + roles.FRAME[1:]
    for theirs in Table("", known, ()).find(telling):
        for ours in rows.parts[0].table.find([theirs.key]):
            if ours.text() != theirs.text():
                raise _unsure(rows.name, f"their columns {quoted(ours.name)} differ row by row")
    remarks.note(f"{rows.name}: joined to the labels by position, since one side has no ids.")
    if cases.ids or rows.ids or len(cases.stacks or ()) > 1:
        remarks.warn(
            "Only one side has ids, so scores were joined to labels by position. The result is "
            "right only if both are in the same order."
        )
    return np.arange(rows.count)
