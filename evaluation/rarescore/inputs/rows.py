"""Ids, labels and scores from one table, or from several that continue one another."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from rarescore.arrays import Floats
from rarescore.display import counted, first_few, quoted
from rarescore.files.columns import Column, Table, columns_named, joined
from rarescore.files.reader import read_tables
from rarescore.files.sources import FileSet, Source
from rarescore.inputs import schema
from rarescore.inputs.cases import EACH_CASE_ONCE, Study
from rarescore.inputs.classes import flag_with
from rarescore.inputs.guessing import (
    explain_repeats,
    find_row_numbers,
    holds_fractions,
    is_constant_within,
    once_in_each_group,
    refuse_predicted_label,
    repeats_evenly,
    scores_of_positive_class,
)
from rarescore.inputs.ids import check_unique, stem
from rarescore.inputs.outputs import CaseSettings, Output
from rarescore.inputs.parts import Holds, TablePart, TableRequest, read_part
from rarescore.inputs.scales import Scale, scale_named
from rarescore.inputs.schema import (
    find_group_column,
    group_columns,
    named_as_id,
    score_words,
    unassigned,
    with_packed_targets_renamed,
)
from rarescore.inputs.score_columns import NO_LABELS, KnownLabels
from rarescore.messages import InputError, Messages, UsageError
from rarescore.spelling import value_key


class Rows:
    """The rows of all parts of an input, one below the other."""

    def __init__(self, name: str, parts: Sequence[TablePart]) -> None:
        self.name = name
        self.parts = parts
        self.outputs: Mapping[Output, Floats] = {}
        """The values of each output, in row order."""
        self.repeats_cases = False
        """Whether a case comes in several groups of `--by`."""
        self._starts = [0, *accumulate(len(part.table.rows) for part in parts)]

    @property
    def count(self) -> int:
        """The number of rows."""
        return self._starts[-1]

    @property
    def unscored(self) -> int:
        """The number of rows that `--partial` left out because their scores are blank."""
        return sum(part.unscored for part in self.parts)

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        part = bisect_right(self._starts, row) - 1
        return self.parts[part].table.place(row - self._starts[part])

    @cached_property
    def id_column(self) -> Column | None:
        """The id column, where the parts have one."""
        columns = [part.ids for part in self.parts if part.ids]
        return joined(columns) if columns else None

    @property
    def ids(self) -> Sequence[str] | None:
        """The ids, where the parts have them."""
        return self.id_column.ids() if self.id_column else None

    @property
    def row_numbers(self) -> list[str] | None:
        """A saved pandas index, where that is all there is to join by."""
        if self.id_column or len(self.parts) > 1:
            return None
        index = find_row_numbers(self.parts[0].table)
        return index.text() if index else None

    @property
    def scores(self) -> Floats:
        """The first output."""
        return next(iter(self.outputs.values()))

    @cached_property
    def label(self) -> Column | None:
        """The label column, where every part has one."""
        columns = [part.label for part in self.parts if part.label]
        return joined(columns) if len(columns) == len(self.parts) else None

    @cached_property
    def columns(self) -> list[Column]:
        """The columns that all parts share, and `file` where there are several parts."""
        tables = [part.table for part in self.parts]
        if len(tables) == 1:
            return list(tables[0].columns)
        shared = []
        for column in tables[0].columns:
            alike = [table.find([column.key]) for table in tables]
            if all(alike):
                shared.append(joined([(columns_named(a, column.name) or a)[0] for a in alike]))
        names = [stem(table.part) for table in tables]
        if len(set(map(value_key, names))) < len(names):
            names = [table.part for table in tables]
        sizes = [len(table.rows) for table in tables]
        return [*shared, Column("file", lambda: np.repeat(names, sizes).tolist(), derived=True)]

    @property
    def table(self) -> Table:
        """The shared columns as one table, to look columns up in."""
        return Table(self.name, self.columns, ())

    @property
    def named_scales(self) -> dict[Output, Scale | None]:
        """For each output, the scale that the name of its column tells."""
        return {output: scale_named(c.column.name) for output, c in self.parts[0].choices.items()}

    @property
    def score_columns(self) -> list[Column]:
        """Those of the shared columns that hold an output."""
        names = {choice.column.name for choice in self.parts[0].choices.values()}
        return [column for column in self.columns if column.name in names and not column.derived]


def read_rows(
    files: FileSet,
    holds: Holds,
    settings: CaseSettings,
    messages: Messages,
    labels: KnownLabels = NO_LABELS,
    study: Study = EACH_CASE_ONCE,
) -> Rows:
    """Read every table under a path. `holds` says what each must have."""
    request = TableRequest(
        name=files.name, holds=holds, settings=settings, labels=labels, study=study
    )

    def read(source: Source) -> list[TablePart]:
        tables = read_tables(source, schema.CASE_SCHEMA.words, messages, settings.sheet)
        if len(tables) > 1 and tables[0].sheet is not None:
            raise InputError(
                f"{source.name}: more than one sheet holds a table: "
                f"{first_few([table.sheet for table in tables])}. Keep one.",
                remedy="Or choose with --sheet.",
            )
        if not request.outputs:
            tables = [
                replace(table, columns=with_packed_targets_renamed(table.columns, settings))
                for table in tables
            ]
        return [read_part(table, request, messages) for table in tables]

    rows = Rows(files.name, files.read_each(read, messages))
    if rows.id_column:
        _require_ids_in_every_part(rows)
        rows.repeats_cases = _repeats_across_groups(rows, rows.id_column, study)
        if not rows.repeats_cases:
            _require_distinct_ids(rows, rows.id_column, request, messages)
        elif study.needs_pooling:
            raise UsageError(
                f"{rows.name}: cases come in several groups, which cannot be pooled for a "
                "picture. Leave out --report and --timeline, or give each group as a submission "
                "to `rarescore compare`."
            )
    is_settled = settings.id_column or settings.patient_column or settings.merges_rows
    if (
        holds == "both"
        and not (rows.repeats_cases or is_settled)
        and (cases := _cases_read_again(rows, study))
    ):
        settings = settings.model_copy(update={"id_column": cases.name})
        return read_rows(files, holds, settings, messages, labels, study)
    if not rows.repeats_cases:
        _require_one_scale(rows)
    rows.outputs = _gather_outputs(rows, messages)
    if rows.label and not settings.label_column:
        _check_label_is_no_prediction(rows, rows.label, holds)
    if rows.unscored and (holds == "both" or rows.repeats_cases):  # else the join counts them
        messages.warn(
            f"Left out {counted(rows.unscored, 'row')} with no score, of "
            f"{rows.count + rows.unscored:,} (--partial). The figures hold for the others alone."
        )
    return rows


def _require_ids_in_every_part(rows: Rows) -> None:
    for part in rows.parts:
        if part.ids is None:
            raise InputError(
                f"{part.table.name}: this has no id column, but other files do. Give all files "
                "the same columns."
            )


def _repeats_across_groups(rows: Rows, ids: Column, study: Study) -> bool:
    """Whether ids repeat, but never within one group of `--by`."""
    grouping = group_columns(rows.columns, study.by)
    return bool(grouping) and ids.repeats() and all(ids.ids()) and once_in_each_group(ids, grouping)


def _require_distinct_ids(
    rows: Rows, ids: Column, request: TableRequest, messages: Messages
) -> None:
    """Refuse blank and repeated ids, and name the columns that explain the repeats."""

    def advice() -> str:
        if not (explaining := explain_repeats(ids, _could_group(rows))):
            return ""
        return _advice_on_groups(explaining) if request.outputs else _advice_on_labels(explaining)

    checked = request.labels.ids
    check_unique(ids.ids(), rows.name, "id", rows.place, messages, checked=checked, advice=advice)


def _could_group(rows: Rows) -> list[Column]:
    """The columns that `--by` could name, and that hold neither the label nor a prediction."""
    first = rows.parts[0]
    with_role = {column.name for column in (first.ids, first.label, *rows.score_columns) if column}
    return [
        column
        for column in rows.columns
        if column.key
        and column.name not in with_role
        and column.key not in schema.LABEL
        and not score_words(column)
        and column is find_group_column(rows.table.find([column.key]), column.name)  # no namesake
    ]


def _cases_read_again(rows: Rows, study: Study) -> Column | None:
    """A column that was not taken as the id, but whose values come once in each group of `--by`.

    That is a known id column that was passed over because it repeats, or where there are no ids,
    a column such as 'Case number' or that of the patients. Each value has one label, and comes once
    for each reader or the like. Without such groups, the table is refused and not pooled.
    """
    passed_over = rows.table.find(schema.ID)[:1]
    if rows.id_column is None:
        passed_over = [
            column
            for column in unassigned(rows.table, ())
            if named_as_id(column) or column.key.endswith("index")
        ]
        passed_over += rows.table.find(schema.PATIENT)
        passed_over += filter(None, [find_row_numbers(rows.table)])
    candidates, grouping = _could_group(rows), group_columns(rows.columns, study.by)
    for column in (column for column in passed_over if column in candidates):
        if not repeats_evenly(column) or (
            rows.label and not is_constant_within(rows.label, column)
        ):
            continue
        explaining = explain_repeats(column, [c for c in candidates if c is not column])
        if explaining and grouping and once_in_each_group(column, grouping):
            return column
        # With ids or patients, the rows may well be several images of each value.
        is_only_id = named_as_id(column) and not (rows.id_column or rows.table.find(schema.PATIENT))
        if explaining or is_only_id:
            advice = _advice_on_groups(explaining) if explaining else "Give each case once."
            raise InputError(
                f"{rows.name}: the values of {quoted(column.name)} repeat, so pooled figures may "
                f"count each case several times. {advice} To pool the rows as the cases of "
                f"patients, give {flag_with('--patient-column', column.name)}."
            )
    return None


def _require_one_scale(rows: Rows) -> None:
    """Refuse to pool a file whose column is named as logits with one of probabilities."""
    for output in rows.parts[0].choices:
        part_on = {scale_named(part.choices[output].column.name): part for part in rows.parts}
        if "logit" in part_on and "probability" in part_on:
            raise InputError(
                f"{rows.name}: {part_on['logit'].table.name} holds logits, and "
                f"{part_on['probability'].table.name} probabilities, which cannot be pooled. "
                "Write all files on one scale."
            )


def _gather_outputs(rows: Rows, messages: Messages) -> dict[Output, Floats]:
    """Each output over all parts. Whether a score is a confidence is judged on all rows at once."""
    outputs = {}
    for output, choice in rows.parts[0].choices.items():
        scores = np.concatenate([part.outputs[output] for part in rows.parts])
        if not (output.column or choice.other_logits or output.values in ("decisions", "grades")):
            scores = scores_of_positive_class(
                rows.table,
                choice.column,
                scores,
                messages,
                positives=output.positives,
                label=rows.label,
            )
        outputs[output] = scores
    return outputs


def _check_label_is_no_prediction(rows: Rows, label: Column, holds: Holds) -> None:
    """Test the label against the scores as typed. Even a label file may hold a model's scores."""
    scores = None
    if rows.outputs:
        first = next(iter(rows.outputs))
        scores = np.concatenate([part.outputs[first] for part in rows.parts])
    elif holds == "labels":
        spare = (c for c in rows.table.find(schema.SCORE) if holds_fractions(c))
        scores = next((column.numbers() for column in spare), None)
    if scores is not None:
        refuse_predicted_label(rows.table, label, scores, rows.score_columns)


def _advice_on_groups(columns: Sequence[Column]) -> str:
    """Two sentences that name these columns, and the command that scores their groups apart."""
    return (
        f"{_once_for_each(columns)} Keep one such group, or score each by itself with "
        f"`rarescore score {_by_flags(columns)}`."
    )


def _advice_on_labels(columns: Sequence[Column]) -> str:
    """Two sentences for labels that repeat ids, and that stand apart from the scores."""
    return (
        f"{_once_for_each(columns)} Keep one such group in the labels, or give labels and scores "
        f"as one table to `rarescore score {_by_flags(columns)}`."
    )


def _once_for_each(columns: Sequence[Column]) -> str:
    names = [column.name for column in columns]
    return f"A case comes once for each value of {first_few(names, len(names))}."


def _by_flags(columns: Sequence[Column]) -> str:
    return " ".join(flag_with("--by", column.name) for column in columns)
