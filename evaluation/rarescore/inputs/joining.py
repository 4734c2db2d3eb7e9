"""Putting a table's scores in the order of the labels: by id, by stack, or last by position."""

from collections.abc import Mapping, Sequence

import numpy as np

from rarescore.arrays import Ints
from rarescore.display import counted, first_few, quoted
from rarescore.files.columns import Column, Table
from rarescore.inputs import schema
from rarescore.inputs.cases import CaseTable, match_cases
from rarescore.inputs.guessing import counts_rows
from rarescore.inputs.ids import check_unique, match_ids, repeated, stem
from rarescore.inputs.jobs import require_frames
from rarescore.inputs.outputs import CaseScores, CaseSettings
from rarescore.inputs.rows import Rows
from rarescore.inputs.score_columns import NO_LABELS, KnownLabels
from rarescore.messages import InputError, LabelsError, Messages, UsageError
from rarescore.spelling import value_key

_PARTIAL_HINT = "`rarescore score --partial` scores only the cases that have a prediction."


def align(
    rows: Rows,
    cases: CaseTable | None,
    settings: CaseSettings,
    messages: Messages,
    *,
    labels: KnownLabels = NO_LABELS,
    order_is_published: bool = False,
    partial: bool = False,
) -> CaseScores:
    """The submission in the order of `cases`, or without cases, in its own order.

    The columns of `labels` can show that a join is wrong. Where only one side has ids, a join by
    position needs `same_order`, unless `order_is_published`. With `partial`, cases may lack a
    prediction.
    """
    if settings.id_column and not (cases and cases.chose_ids):
        rows.parts[0].table.require(settings.id_column, "--id-column")
    if cases is not None and (partial or rows.repeats_cases):
        return _align_study(rows, cases, messages, partial=partial)
    stacks = _find_stacks(rows, cases)
    order = None
    if cases is not None and cases.stacks and stacks:
        order = _order_by_stack(rows, stacks, cases.stacks, messages)
    elif cases is not None and rows.ids and (cases.ids or cases.public_ids):
        _require_distinct_ids(cases)
        order = match_cases(rows.ids, cases, rows.name, "id", messages, if_missing=_PARTIAL_HINT)
        _refuse_patients_joined_to_cases(rows, cases, order, labels.columns)
    elif cases is not None and _index_holds_ids(rows, cases):
        order = _order_by_index(rows, cases, messages)
    elif cases is not None:
        order = _order_by_position(rows, cases, labels, messages)
        if order is not None and not (order_is_published or settings.same_order):
            _refuse_ids_on_one_side(rows, cases)
    by_stack = {f"stack {quoted(name)}": rows.scores[members] for name, members in stacks.items()}
    if order is None:
        return CaseScores(
            rows.outputs,
            scores_by_stack=by_stack if len(by_stack) > 1 else {},
            columns=rows.columns,
        )
    return CaseScores(
        outputs={output: values[order] for output, values in rows.outputs.items()},
        scores_by_stack=by_stack,
        columns=[column.take(order) for column in rows.columns],
    )


def _align_study(rows: Rows, cases: CaseTable, messages: Messages, *, partial: bool) -> CaseScores:
    """Join by id where a case may come in several groups, or with `partial`, in none."""
    if rows.id_column is None or not (cases.ids or cases.public_ids):
        raise UsageError(
            f"{rows.name}: the cases are not each here once, so both the predictions and the "
            "labels need ids. Name the id column with --id-column, or leave out --partial."
        )
    _require_distinct_ids(cases)
    ids, id_of_row = rows.id_column.codes()
    id_of_case = match_cases(
        ids, cases, rows.name, "id", messages, if_missing=_PARTIAL_HINT, partial=partial
    )
    assert id_of_case is not None, "only `check` goes on after a problem, and it takes no study"
    predicted = np.flatnonzero(id_of_case >= 0)
    if left_out := cases.count - len(predicted):
        messages.warn(
            f"Left out {counted(left_out, 'case')} with no prediction, of {cases.count:,} "
            "(--partial). The figures hold for the other cases alone."
        )
    # `id_of_row` and `id_of_case` both point into the distinct `ids`. Turning the second round
    # gives each row's case, and the rows are sorted by that.
    case_of_id = predicted[np.argsort(id_of_case[predicted])]
    order = np.argsort(case_of_id[id_of_row], kind="stable")
    return CaseScores(
        outputs={output: values[order] for output, values in rows.outputs.items()},
        columns=[column.take(order) for column in rows.columns],
        label_rows=case_of_id[id_of_row][order] if left_out or rows.repeats_cases else None,
        repeats_cases=rows.repeats_cases,
        left_out=max(left_out, rows.unscored),  # a case may be blank in only some groups
    )


def _require_distinct_ids(cases: CaseTable) -> None:
    """Stack labels may repeat a file name. Labels from a table were checked as they were read."""
    if cases.stacks and (twice := repeated(cases.ids or ())):
        raise LabelsError(
            f"The labels repeat file names ({first_few(twice)}), so a table cannot be joined "
            "to them. Give the scores per stack, or make the names unique.",
            public="The hidden labels repeat an id.",
        )


def _refuse_ids_on_one_side(rows: Rows, cases: CaseTable) -> None:
    """Nothing can show that such sides are in the same order. Without any ids, they must be."""
    if _has_ids(rows):
        fault = "the labels have no ids to join these by. Write one score per case, without ids."
        remedy = "Or give the labels ids."
    elif _has_ids(cases) or len(cases.stacks or ()) > 1:
        fault = "ids are needed. Write each case's id beside its score."
        remedy = "If a column holds them, name it with --id-column."
    else:
        return
    raise InputError(
        f"{rows.name}: {fault}",
        remedy=f"{remedy} If both sides are in the same order, give --same-order (in Python, "
        "same_order=True).",
    )


def _refuse_patients_joined_to_cases(
    rows: Rows, cases: CaseTable, order: Ints | None, label_columns: Sequence[Column]
) -> None:
    """Where one side's ids are its patients, the other side's ids may be numbered alike."""
    ours = schema.PATIENT.first(rows.table)
    theirs = schema.PATIENT.first(Table("", label_columns, ()))
    if not (ours and theirs) or order is None:
        return
    are_ids = ours.text() == list(rows.ids or ()), theirs.text() == list(cases.ids or ())
    if any(are_ids) and _differ(ours.take(order), theirs):
        raise _unclear_join(rows.name, "one side has only its patients for ids")


def _differ(one: Column, other: Column) -> bool:
    return list(map(value_key, one.text())) != list(map(value_key, other.text()))


def _find_stacks(rows: Rows, cases: CaseTable | None) -> dict[str, Ints]:
    """The rows of each stack, if the table has no ids and gives its scores stack by stack."""
    table = rows.parts[0].table
    if rows.ids is not None:
        return {}
    if (len(rows.parts) > 1 or table.find(schema.STACK)) and (cases is None or cases.stacks):
        return _rows_of_stacks(rows)
    if cases and len(cases.stacks or ()) == 1 and table.find(schema.FRAME):
        # The file's name plays no part, or it would confirm a guess at the stack's.
        return dict(zip(cases.stacks or (), _rows_of_stacks(rows).values(), strict=True))
    return {}


def _rows_of_stacks(rows: Rows) -> dict[str, Ints]:
    """The rows of each stack in frame order, from a stack column or else from the files."""
    if column := schema.STACK.first(rows.table):
        names, stack_of_row = column.codes()
    else:
        names = [part.table.part for part in rows.parts]
        sizes = [len(part.table.rows) for part in rows.parts]
        stack_of_row = np.repeat(np.arange(len(names)), sizes)
    if twice := repeated(names):
        raise InputError(f"{rows.name}: two parts are called {quoted(twice[0])}. Keep one.")
    frame_column = schema.FRAME.first(rows.table)
    frames = frame_column.numbers() if frame_column else np.arange(rows.count)
    ends = np.cumsum(np.bincount(stack_of_row))
    stacks = np.split(np.lexsort((frames, stack_of_row)), ends[:-1])
    for members in stacks if frame_column and len(stacks) > 1 else ():
        first_frame = 1 if frames[members[0]] == 1 else 0
        if (wrong := frames[members] != first_frame + np.arange(len(members))).any():
            raise InputError(
                f"{rows.place(members[np.argmax(wrong)])}: the stack's frame numbers have a gap "
                "or a repeat. Number its frames 0, 1, 2 and so on."
            )
    return dict(zip(names, stacks, strict=True))


def _order_by_stack(
    rows: Rows, given: Mapping[str, Ints], frames_in: Mapping[str, int], messages: Messages
) -> Ints | None:
    """The rows stack by stack. `given` has each stack's rows, and `frames_in` its right length."""
    names = list(given)
    places = match_ids(names, list(frames_in), rows.name, "stack", messages)
    if places is None:  # `check` goes on, and still tests the stacks that it can tell
        by_stem = {stem(name): frames for name, frames in frames_in.items()}
        expected = {name: by_stem.get(stem(name)) for name in names}
    else:
        expected = dict(zip([names[place] for place in places], frames_in.values(), strict=True))
    for name, frames in expected.items():
        try:
            subject = f"{rows.place(given[name][0])}: the list that starts here"
            require_frames(len(given[name]), frames or len(given[name]), subject)
        except InputError as error:
            messages.problem(error)
    return None if places is None else np.concatenate([given[name] for name in expected])


def _keys(side: Rows | CaseTable) -> list[str]:
    """The ids, or else the saved pandas index."""
    return list(side.ids or side.row_numbers or ())


def _has_ids(side: Rows | CaseTable) -> bool:
    """Whether there are ids, or a saved pandas index that does more than count the rows."""
    return bool(side.ids or (side.row_numbers and not counts_rows(side.row_numbers)))


def _index_holds_ids(rows: Rows, cases: CaseTable) -> bool:
    """Whether a saved pandas index joins the two sides, where at most one has an id column.

    An index that only counts the rows says nothing, and any other is taken for ids. The join is
    refused where the two readings would give different results.
    """
    ours, theirs = _keys(rows), _keys(cases)
    if ours and ours == theirs:
        return True
    same_keys = bool(ours) and set(ours) == set(theirs)
    index = rows.row_numbers
    in_number_order = sorted(index or (), key=lambda number: (len(number), number))
    if index and not counts_rows(index) and counts_rows(in_number_order) and not same_keys:
        raise _unclear_join(rows.name, "its index column shows that the rows were reordered")
    either_counts = any(each and counts_rows(each) for each in (index, cases.row_numbers))
    if same_keys and either_counts and (rows.ids or cases.ids):
        raise _unclear_join(rows.name, "an index column could hold ids or only count the rows")
    return same_keys or bool(ours and theirs and not either_counts)


def _order_by_index(rows: Rows, cases: CaseTable, messages: Messages) -> Ints | None:
    ours, theirs = _keys(rows), _keys(cases)
    if ours == theirs:
        return np.arange(rows.count)
    check_unique(ours, rows.name, "id", rows.place, messages)
    if repeated(theirs):
        raise _unclear_join(rows.name, "the labels' index column repeats a number")
    messages.note_on(rows.name, "joined to the labels by the index column.")
    return match_ids(ours, theirs, rows.name, "id", messages)


def _unclear_join(name: str, cause: str) -> InputError:
    return InputError(
        f"{name}: it is unclear which row belongs to which label, since {cause}. Write each "
        "case's id in a column called id.",
        remedy="Both sides need one; --id-column takes any other name.",
    )


def _order_by_position(
    rows: Rows, cases: CaseTable, labels: KnownLabels, messages: Messages
) -> Ints | None:
    """The rows as they stand, unless a column that both sides have shows another order."""
    table = rows.parts[0].table
    if len(rows.parts) > 1:
        if rows.ids is None and table.unit == "index":
            raise InputError(
                f"{rows.name}: there are several lists of scores, but the labels have no stacks. "
                "Write one number for each id; of [p0, p1] write p1 alone."
            )
        raise _unclear_join(rows.name, "there are several lists and the two sides share no ids")
    if rows.count != cases.count:
        may_have_ids = len(table.columns) > 1 and rows.ids is None
        messages.problem(
            InputError(
                f"{rows.name}: there are {counted(rows.count, 'score')} for "
                f"{counted(cases.count, 'case')}. Write one score per case, best with its id.",
                remedy="If a column holds ids, name it with --id-column." if may_have_ids else "",
            )
        )
        return None
    frame_numbers = [key for key in schema.FRAME if key != "index"]  # pandas uses that name too
    telling = [*schema.PATIENT, *schema.CENTRE, *schema.FOLD, *schema.STACK, *frame_numbers]
    if labels.hidden and table.find(telling):  # to compare them would confirm hidden values
        raise _unclear_join(rows.name, "it has columns that describe the cases, but no ids")
    for theirs in Table("", labels.columns, ()).find(telling):
        for ours in table.find([theirs.key]):
            if _differ(ours, theirs):
                cause = f"their columns {quoted(ours.name)} differ row by row"
                raise _unclear_join(rows.name, cause)
    messages.note_on(rows.name, "joined to the labels by position.")
    return np.arange(rows.count)
