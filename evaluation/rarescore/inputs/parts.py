"""One table, with the role of each column settled and its outputs checked."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import numpy as np

from rarescore.arrays import Bools, Floats
from rarescore.display import first_few, quoted
from rarescore.files.columns import MISSING, Column, Table, columns_named, is_number
from rarescore.inputs.cases import Study
from rarescore.inputs.classes import same_classes
from rarescore.inputs.guessing import find_id, find_label, patients_as_ids
from rarescore.inputs.outputs import (
    CaseSettings,
    Output,
    invalid,
    read_values,
    value_noun,
    wanted,
    with_other_class,
)
from rarescore.inputs.schema import group_columns
from rarescore.inputs.score_columns import (
    KnownLabels,
    ScoreChoice,
    choose_score,
    positive_class_columns,
    refuse_lookalike_class,
    target_score_column,
)
from rarescore.messages import InputError, Messages, UsageError

Holds = Literal["labels", "scores", "both", "ids"]
_CLASS_NAME_HINT = "If it is a negative class, list all those under negatives in the settings."


@dataclass(frozen=True)
class TableRequest:
    """What to read from each table of one input."""

    name: str
    """The whole input, for a note."""
    holds: Holds
    """What each table must have."""
    settings: CaseSettings
    labels: KnownLabels
    study: Study

    @property
    def outputs(self) -> list[Output]:
        """The outputs that each table must have."""
        return self.settings.outputs if self.holds in ("scores", "both") else []


@dataclass(frozen=True)
class TablePart:
    """One table, with the role of each column settled."""

    table: Table
    ids: Column | None
    label: Column | None
    choices: Mapping[Output, ScoreChoice]
    outputs: Mapping[Output, Floats]
    unscored: int = 0
    """The number of rows that `--partial` left out because their scores are blank."""


def read_part(table: Table, request: TableRequest, messages: Messages) -> TablePart:
    """Find the ids, the labels and the scores of one table, and note which columns they are."""
    named = _named_score_columns(table, request)
    reserved = _reserved_columns(table, request, named.values())
    ids = _find_ids(table, request, reserved, messages)
    # One metric's own label column may be the usual one for the others, so it stays a candidate.
    of_metrics = [
        c for n in request.settings.own_label_columns for c in columns_named(table.columns, n)
    ]
    not_label = [ids, *(column for column in reserved if column not in of_metrics)]
    label = _find_label(table, request, taken=not_label, scores=list(named.values()))
    if not set(named.values()).isdisjoint([label, *_metrics_label_columns(table, request)]):
        raise UsageError(
            f"{table.name}: one column cannot hold both the labels and the scores. Give "
            "--labels FILE, or choose with --label-column and --score-column."
        )
    choices = _choose_scores(table, request, named, ids, label)
    classes, ignore = label or request.labels.classes, request.settings.ignore or ()
    if classes:
        for output, choice in choices.items():
            refuse_lookalike_class(table, choice.column, output, request.settings, classes)
    choices = {with_other_class(o, classes, ignore): choice for o, choice in choices.items()}
    if request.study.partial:
        unscored = _unscored_rows(table, choices)
        if unscored.any() and not unscored.all():
            return _read_scored_rows(table, unscored, request, messages)
    outputs = {
        output: _read_output(table, choice, output, ids, messages)
        for output, choice in choices.items()
    }
    part = TablePart(table=table, ids=ids, label=label, choices=choices, outputs=outputs)
    if len(table.columns) > 1 and (used := _describe_roles(part)):
        messages.note_on(request.name, f"{used}.")
    return part


def _reserved_columns(
    table: Table, request: TableRequest, scores: Iterable[Column]
) -> list[Column]:
    """The columns that the settings give a role, so that none is taken for the id or the label."""
    names = [*request.settings.target_names, *request.settings.own_label_columns]
    reserved = [*scores, *(c for name in names for c in columns_named(table.columns, name))]
    if request.outputs:
        reserved += positive_class_columns(table, request.settings)
    return reserved


def _metrics_label_columns(table: Table, request: TableRequest) -> list[Column]:
    """The columns that metrics name as their `label_column`, where labels stand beside scores."""
    names = request.settings.own_label_columns if request.holds == "both" else []
    return [column for name in names for column in columns_named(table.columns, name)]


def _read_scored_rows(
    table: Table, unscored: Bools, request: TableRequest, messages: Messages
) -> TablePart:
    """The table read again without the unscored rows, which may have hidden what a column holds."""
    scored = read_part(table.take(np.flatnonzero(~unscored)), request, messages)
    return replace(scored, unscored=scored.unscored + int(unscored.sum()))


def _describe_roles(part: TablePart) -> str:
    used = [
        f"{role} from column {quoted(part.table.title(column))}"
        for role, column in {"ids": part.ids, "labels": part.label}.items()
        if column
    ]
    titles = list(dict.fromkeys(choice.describe(part.table) for choice in part.choices.values()))
    if titles:
        used.append(f"scores from {'columns' if len(titles) > 1 else 'column'} {', '.join(titles)}")
    return ", ".join(used)


def _named_score_columns(table: Table, request: TableRequest) -> dict[Output, Column]:
    """The outputs whose column is set: by a target, by name, or by a socket of their own."""
    named: dict[Output, Column] = {}
    target_of: dict[Column, str] = {}
    for output in request.outputs:
        if output.column and output.column in request.settings.target_names:
            column = named[output] = target_score_column(table, output.column)
            if (other := target_of.setdefault(column, output.column)) != output.column:
                raise InputError(
                    f"{table.name}: column {quoted(column.name)} cannot score both {quoted(other)} "
                    f"and {quoted(output.column)} (targets). Write a column for each, named so."
                )
        elif output.column:
            named[output] = table.require(output.column, "--score-column")
        elif output.socket != request.outputs[0].socket or table.lookup(output.socket):
            named[output] = table.require(output.socket, "a metric's output_socket")
    return named


def _find_ids(
    table: Table, request: TableRequest, taken: Sequence[Column], messages: Messages
) -> Column | None:
    settings = request.settings
    chosen_label = table.lookup(settings.label_column) if settings.label_column else None
    not_ids = taken if request.holds == "scores" else [*taken, chosen_label]
    ids = find_id(table, settings, not_ids, messages)
    if request.holds == "ids" and ids is None and len(table.columns) == 1:
        return table.columns[0]
    return ids or patients_as_ids(table)


def _find_label(
    table: Table, request: TableRequest, *, taken: Sequence[Column | None], scores: Sequence[Column]
) -> Column | None:
    """The label column. Labels need none if each target has a column of its own."""
    settings = request.settings
    if request.holds == "ids":
        with suppress(InputError):  # here it only helps to tell the score column by its name
            return find_label(table, settings, taken)
    if request.holds in ("ids", "scores"):
        return None
    not_scores = [column for column in table.columns if column not in scores]
    absent = [name for name in settings.target_names if not columns_named(not_scores, name)]
    needed = bool(absent) or settings.needs_label_column
    # Beside scores under the targets' own names, a spare column of classes is rarely the label.
    scores_only = any(columns_named(scores, name) for name in absent)
    grouping = group_columns(table.columns, request.study.by)
    guess = needed and not scores_only
    label = find_label(table, settings, taken, guess=guess, grouping=grouping)
    if label or not needed:
        return label
    titles = first_few([table.title(column) for column in table.columns], 12)
    fault = f"{table.name}: no column holds labels; the columns are {titles}."
    if request.holds == "both":
        raise UsageError(f"{fault} Give --labels FILE, or name the column with --label-column.")
    more = f" Or add a column for each target: {first_few(absent, 12)}." if absent else ""
    raise InputError(f"{fault} Name it with --label-column.{more}")


def _choose_scores(
    table: Table,
    request: TableRequest,
    named: Mapping[Output, Column],
    ids: Column | None,
    label: Column | None,
) -> dict[Output, ScoreChoice]:
    """The columns of every output: those that the settings name, and for the rest, by the rule."""
    settings = request.settings
    labels = KnownLabels(classes=label, columns=table.columns) if label else request.labels
    patients = table.lookup(settings.patient_column) if settings.patient_column else None
    grouping = group_columns(table.columns, request.study.by)
    own_labels = _metrics_label_columns(table, request)
    chosen: dict[Output, ScoreChoice] = {}
    for output in (each for each in request.outputs if each not in named):
        of_others = [column for other, column in named.items() if not _can_share(other, output)]
        taken = [ids, label, patients, *of_others, *own_labels]
        chosen[output] = choose_score(
            table, output, settings, labels, taken=taken, grouping=grouping
        )
    for one, other in combinations(chosen, 2):
        if chosen[one] == chosen[other] and not same_classes(one.positives, other.positives):
            raise InputError(
                f"{table.name}: the metrics score two classes, and one column cannot serve both. "
                "Write a column for each class, named after it.",
                remedy="Or give each metric its score_column in the settings.",
            )
    return {o: ScoreChoice(named[o]) if o in named else chosen[o] for o in request.outputs}


def _can_share(one: Output, other: Output) -> bool:
    """Whether one column can serve both outputs."""
    same_kind = (one.values == "decisions") == (other.values == "decisions")
    same_kind &= one.grades == other.grades
    return same_kind and one.socket == other.socket and same_classes(one.positives, other.positives)


def _unscored_rows(table: Table, choices: Mapping[Output, ScoreChoice]) -> Bools:
    """The rows in which every output is blank, or a word such as NA that is no grade or class."""
    unscored = np.ones(len(table.rows), dtype=bool)
    for output, choice in choices.items():
        unscored &= _blank_rows(choice.column, output)
    return unscored


def _blank_rows(column: Column, output: Output) -> Bools:
    unread = np.isnan(read_values(output, column.numbers, lambda: column))
    blank: Bools = unread & np.array([cell.casefold() in MISSING for cell in column.text()])
    return blank


def _read_output(
    table: Table, choice: ScoreChoice, output: Output, ids: Column | None, messages: Messages
) -> Floats:
    if choice.other_logits and output.values not in ("scores", "scores or decisions"):
        raise InputError(
            f"{table.name}: the columns hold logits. Give every case {wanted(output)}."
        )
    own = _checked_numbers(table, choice.column, output, ids, messages)
    others = [_checked_numbers(table, c, output, ids, messages) for c in choice.other_logits]
    scores = choice.combine(own, others)
    if others and not messages.problems and not np.isfinite(scores).all():
        raise InputError(f"{table.name}: the logits are too large to subtract. Scale them.")
    return scores


def _checked_numbers(
    table: Table, column: Column, output: Output, ids: Column | None, messages: Messages
) -> Floats:
    """A column as numbers. Each cell that is not of the wanted kind is a problem."""
    numbers = read_values(output, column.numbers, lambda: column)
    lacks_negatives = output.takes_decisions and output.positives and not output.negatives
    for row in np.flatnonzero(invalid(numbers, output)).tolist():
        cell = column.text()[row]
        whose = f" of {quoted(ids.text()[row])}" if ids and ids.text()[row] else ""
        remedy = f"Give every case {wanted(output)}."
        unread = value_noun(output) == "score" and is_number(cell) and np.isnan(numbers[row])
        if not cell:
            fault = "is blank, null or NaN"
        elif unread and "," in cell:
            fault = f"is {quoted(cell)}, where the comma could mark decimals or thousands"
            remedy = "Write all scores with a decimal point."
        elif unread:
            fault, remedy = f"is the text {quoted(cell)}", "Write it as a number, without quotes."
        else:
            fault = f"is {quoted(cell)}"
        named = f", column {quoted(column.name)}" if column.key and len(table.columns) > 3 else ""
        subject = f"{table.place(row)}{named}: the {value_noun(output)}"
        messages.problem(
            InputError(
                f"{subject}{whose} {fault}. {remedy}",
                public=f"{subject} is not {wanted(output)}. {remedy}",
                remedy=_CLASS_NAME_HINT if cell and lacks_negatives else "",
            )
        )
    return numbers
