"""Marks and case scores from tables."""

from collections.abc import Sequence

import numpy as np

from rarescore.arrays import Floats, Ints
from rarescore.display import quoted
from rarescore.files.columns import Column, Table
from rarescore.inputs import roles
from rarescore.inputs.outputs import invalid, wanted
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.inputs import tables
from rarescore.tasks.lesions.inputs.checks import (
    check_scores,
    of_the_wanted_class,
    refuse_each,
    refuse_too_many,
)
from rarescore.tasks.lesions.inputs.roster import UNKNOWN, Roster
from rarescore.tasks.lesions.model import Form, Marks
from rarescore.tasks.lesions.settings import LesionSettings

_SCORE = (*roles.SCORE, "conf")


def read_marks(
    table: Table, form: Form, roster: Roster, settings: LesionSettings, messages: Messages
) -> Marks:
    """A row for each mark. A row with no coordinates says that its case has none."""
    refuse_too_many(len(table.rows), table.name)
    ids = tables.id_column(table, settings, messages)
    columns = tables.coordinate_columns(table, form.shape, form.axes)
    if form.axes == 2:
        tables.require_one_plane(table, ids)
    rows, place = tables.read_places(table, columns, form.shape, messages)

    def where(number: int) -> str:
        return table.place(rows[number])

    score_column, classes = _score_column(table, settings), _class_column(table, ids, settings)
    used = {ids, *columns, score_column, classes, *table.find(tables.CASE_SCORE)}
    tables.note_unused(table, [each for each in table.columns if each not in used], messages)
    scores = _mark_scores(table, score_column, columns, rows, settings, messages)
    names, codes = ids.codes()
    case = roster.numbers(names, table.name, messages)[codes[rows]]
    sound = case != UNKNOWN
    if settings.mark_name is not None:
        if classes:
            given = classes.take(rows).text()
            sound &= of_the_wanted_class(given, where, settings.mark_name, messages)
        elif len(rows):
            messages.warn(
                f"No column is called name, so every row counts as {quoted(settings.mark_name)}."
            )
    # A row of another class or of an unknown case needs no score.
    sound &= check_scores(np.where(sound, scores, 0), where, messages)
    return Marks(case[sound], place[sound], scores[sound])


def _score_column(table: Table, settings: LesionSettings) -> Column | None:
    if settings.score_column:
        return table.require(settings.score_column, "--score-column")
    return tables.one_column(table, _SCORE, "score")


def _class_column(table: Table, ids: Column, settings: LesionSettings) -> Column | None:
    """Where `mark_name` says that only one class counts, the column with each row's class."""
    if settings.mark_name is None:
        return None
    keys = [key for key in tables.CLASS_OF_A_MARK if key != ids.key]
    return tables.one_column(table, keys, "class of a mark")


def _mark_scores(
    table: Table,
    column: Column | None,
    coordinates: Sequence[Column],
    rows: Ints,
    settings: LesionSettings,
    messages: Messages,
) -> Floats:
    """The score in each of the `rows` that have a place. Where none is needed, it may be 1."""
    if column is None:
        if settings.needs_scores and len(rows):
            raise InputError(
                f"{table.name}: no column holds the marks' scores. Call that column score.",
                remedy="Or choose it with --score-column.",
            )
        return np.ones(len(rows))
    scores = column.numbers()
    has_no_place = np.isnan([each.numbers() for each in coordinates]).all(axis=0)
    fault = "there is a score but no place. Give the coordinates, or clear the score."
    refuse_each(has_no_place & (np.nan_to_num(scores) != 0), table.place, fault, messages)
    return scores[rows]


def case_score_column(table: Table, settings: LesionSettings) -> Column | None:
    """A column called case_score, or else the score in a table with no coordinates."""
    named = tables.one_column(table, tables.CASE_SCORE, "case's score")
    if named or tables.shape_of(table):
        return named
    chosen = table.lookup(settings.score_column) if settings.score_column else None
    return chosen or tables.one_column(table, _SCORE, "score")


def is_of_case_scores(table: Table, settings: LesionSettings) -> bool:
    """Whether a table has no coordinates, and either a column case_score or ids and scores alone.

    A `score` beside further columns may be that of marks, or a grade in the labels.
    """
    has_two_columns = sum(bool(column.key) for column in table.columns) == 2
    is_plain = has_two_columns or bool(table.find(tables.CASE_SCORE))
    return is_plain and not tables.shape_of(table) and bool(case_score_column(table, settings))


def read_case_scores(
    all_tables: Sequence[Table], roster: Roster, settings: LesionSettings, messages: Messages
) -> Floats | None:
    """A score for every case, if any of these tables gives the cases scores of their own."""
    given: list[tuple[int, float]] = []
    titles = []
    for table in all_tables:
        if (column := case_score_column(table, settings)) is not None:
            given += _case_scores_in(table, column, roster, settings, messages)
            titles.append(table.name)
    if not titles:
        return None
    cases = np.array([case for case, _ in given], dtype=np.int64)
    roster.require_all(cases, " and ".join(titles), "case score", messages)
    score_of_case = np.zeros(len(roster.cases))
    score_of_case[cases] = [score for _, score in given]
    return score_of_case


def _case_scores_in(
    table: Table, column: Column, roster: Roster, settings: LesionSettings, messages: Messages
) -> set[tuple[int, float]]:
    """Each distinct pair of a case and a score. A case's score may stand in each of its rows."""
    is_given, scores = ~tables.blank_cells(column), column.numbers()
    fault = f"the case's score is not {wanted(settings.case_output)}. Correct it."
    refuse_each(is_given & invalid(scores, settings.case_output), table.place, fault, messages)
    names, codes = tables.id_column(table, settings, messages).codes()
    cases = roster.numbers(names, table.name, messages)[codes]
    rows = is_given & (cases != UNKNOWN)
    return set(zip(cases[rows].tolist(), np.nan_to_num(scores[rows]).tolist(), strict=True))
