"""Marks and case scores in tables, and the checks that marks of any form must pass."""

import math
from collections.abc import Callable, Collection, Sequence

import numpy as np

from rarescore import limits
from rarescore.arrays import Bools, Floats, Ints
from rarescore.display import first_few, quoted
from rarescore.files.columns import Column, Table, as_float, name_key, parse_numbers
from rarescore.inputs import schema
from rarescore.inputs.outputs import invalid, wanted
from rarescore.inputs.score_names import subject
from rarescore.messages import InputError, Messages
from rarescore.spelling import loose_key
from rarescore.tasks.lesions.classes import number_mark_classes
from rarescore.tasks.lesions.inputs import tables, units
from rarescore.tasks.lesions.inputs.class_columns import class_cells, column_of_marks
from rarescore.tasks.lesions.inputs.roster import UNKNOWN, Roster
from rarescore.tasks.lesions.inputs.tables import refuse_each
from rarescore.tasks.lesions.model import (
    NO_CLASS,
    LesionTruth,
    Marks,
)
from rarescore.tasks.lesions.settings import LesionSettings

_SCORE = schema.SCORE.also("conf")
_SUBJECTS_OF_A_SCORE = {"", "y", "model", "lesion", "nodule", "mark", "detection", "point", "box"}


# Tables


def read_marks(
    table: Table, truth: LesionTruth, roster: Roster, settings: LesionSettings, messages: Messages
) -> Marks:
    """A row for each mark. A row with no coordinates says that its case has none."""
    refuse_too_many(len(table.rows), table.name)
    ids, schemes = tables.id_column(table, settings, messages), truth.schemes
    columns = tables.coordinate_columns(table, truth.shape, truth.axes)
    are_mm = units.unit_of(truth, settings) == "mm"
    tables.refuse_pixels(table, columns, truth.axes, are_mm=are_mm)
    if truth.axes == 2:
        tables.require_one_plane(table, ids)
        _require_pixels(table, columns, truth, settings)
    rows, place = tables.read_places(table, columns, truth.shape, messages)

    def where(number: int) -> str:
        return table.place(rows[number])

    def cells(column: Column | None) -> list[str]:
        return class_cells(column.take(rows)) if column else [""] * len(rows)

    score_column = _score_column(table, settings)
    if score_column is None and settings.needs_scores and len(rows):
        score_column = _resembling_score(table, messages)
    of_classes = [column_of_marks(table, ids, rows, schemes, n) for n in range(len(schemes))]
    named = None if schemes else _name_column(table, ids, settings)
    used = {ids, *columns, score_column, *of_classes, named, *table.find(tables.CASE_SCORE)}
    _refuse_third_axis(table, used, truth, settings, public=roster.public)
    tables.note_unused(table, [each for each in table.columns if each not in used], messages)
    scores = _mark_scores(table, score_column, columns, rows, settings, messages)
    names, codes = ids.codes()
    if ids.key == "image_id" and all(name in roster.name_of_coco_id for name in names):
        names = roster.names_of_image_ids(names, settings.id_column, table.name)
    case = roster.numbers(names, table.name, messages)[codes[rows]]
    if truth.axes == 2 and settings.axes is None and not roster.public:
        _refuse_other_planes(table, ids, rows, case, roster)
    sound = (case != UNKNOWN) & within_range(place, where, settings, messages)
    classes = [
        number_mark_classes(cells(column), schemes, number, settings, where, messages)
        for number, column in enumerate(of_classes)
    ]
    if not schemes and settings.mark_name is not None:
        sound &= with_the_wanted_name(cells(named), where, settings, messages)
    return scored_marks(Marks(case, place, scores), classes, sound, where, messages)


def _require_pixels(
    table: Table, columns: Sequence[Column], truth: LesionTruth, settings: LesionSettings
) -> None:
    named = tables.in_millimetres(columns)
    if named and units.unit_of(truth, settings) == "pixels":
        raise InputError(
            f"{table.name}: {quoted(named[0].name)} is in millimetres, but the lesions are taken "
            "to be in pixels. Give the marks in pixels.",
            remedy='If both are in millimetres, set coordinates = "mm".',
        )


def _refuse_third_axis(
    table: Table,
    used: Collection[Column | None],
    truth: LesionTruth,
    settings: LesionSettings,
    *,
    public: bool,
) -> None:
    """Refuse 2D points with a column of numbers that the labels have too, and nothing explains.

    The platform refuses any such column alike, so that it confirms no name of the labels'.
    """
    of_labels = set(map(name_key, truth.unused_numbers)) if settings.axes is None else set()
    for column in tables.unknown_numbers(table, used) if of_labels else ():
        if public or column.key in of_labels:
            raise InputError(
                f"{table.name}: the labels have {quoted(column.name)} too, so it could be a third "
                "coordinate. If it is, call it z in both. If the points are 2D, set axes = 2.",
                public=f"{table.name}: a column could be a third coordinate. Keep only what is "
                "scored.",
            )


def _refuse_other_planes(table: Table, ids: Column, rows: Ints, case: Ints, roster: Roster) -> None:
    """Refuse a mark on another frame or slice than the labels give its case, if they give one."""
    for column in [*tables.plane_columns(table, ids), *table.find(tables.POINT["z"])]:
        planes = column.numbers()
        for row, number in zip(rows.tolist(), case.tolist(), strict=True):
            labelled = {} if number == UNKNOWN else roster.cases[number].columns
            own = [cell for name, cell in labelled.items() if tables.is_of_planes(name)]
            if own and np.isfinite(planes[row]) and planes[row] not in parse_numbers(own):
                raise InputError(
                    f"{table.place(row)}: {quoted(column.name)} differs from the frame or slice of "
                    "this case in the labels. A 2D case is one image, so make that part of the id. "
                    "If it plays no part, set axes = 2."
                )


def _score_column(table: Table, settings: LesionSettings) -> Column | None:
    return _SCORE.chosen(table, settings) or _SCORE.only(table)


def _resembling_score(table: Table, messages: Messages) -> Column | None:
    """The one column with a word for 'score' in its name, if that names nothing else.

    So y_pred and nodule_prob will do, but not pred_class, pred_std or patient_prob.
    """
    column = _SCORE.only_of(tables.SCHEMA.resembling(_SCORE, table), table)
    if column is None or subject(column) not in _SUBJECTS_OF_A_SCORE:
        return None
    messages.note_on(table.name, f"scores from column {quoted(column.name)}.")
    return column


def _name_column(table: Table, ids: Column, settings: LesionSettings) -> Column | None:
    """The column with each row's class, where only `mark_name` has one to compare it with."""
    if settings.mark_name is None:
        return None
    return tables.CLASS_OF_A_MARK.without(ids.key).only(table)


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
    named = tables.CASE_SCORE.only(table)
    if named or tables.shape_of(table):
        return named
    chosen = table.lookup(settings.score_column) if settings.score_column else None
    return chosen or _SCORE.only(table)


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


def read_case_score(document: object, title: str, settings: LesionSettings) -> float:
    """The one number that a job gives its whole case."""
    score = as_float(document)
    if invalid(np.array([score]), settings.case_output).any():
        raise InputError(
            f"{title}: the case's score is not {wanted(settings.case_output)}. Write one bare "
            "number."
        )
    return score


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


# Checks on marks of any form


def numbered(title: str, noun: str) -> Callable[[int], str]:
    """What a message calls an entry of a JSON list."""
    return lambda number: f"{title}, {noun} {number} (counted from 0)"


def scored_marks(
    marks: Marks,
    classes: Sequence[Ints],
    sound: Bools,
    where: Callable[[int], str],
    messages: Messages,
) -> Marks:
    """The `sound` marks that have a class in each scheme. Only those need a finite score."""
    numbers = np.column_stack(classes) if classes else None
    if numbers is not None:
        sound = sound & (numbers != NO_CLASS).all(axis=1)
    unscored = sound & ~np.isfinite(marks.score)
    fault = "the score is missing or not a finite number. Write one for every mark."
    refuse_each(unscored, where, fault, messages)
    return marks._replace(classes=numbers).take(sound & ~unscored)


def with_the_wanted_name(
    names: Sequence[str], where: Callable[[int], str], settings: LesionSettings, messages: Messages
) -> Bools:
    """Which entries are marks, where the lesions have no classes and `mark_name` picks one."""
    wanted = settings.mark_name or ""
    fault = f"the name is missing. Write {quoted(wanted)} for a mark that should count."
    refuse_each(np.array([not name for name in names], np.bool_), where, fault, messages)

    def among(allowed: Sequence[str]) -> Bools:
        keys = set(map(loose_key, allowed))
        fitting = {name for name in set(names) if loose_key(name) in keys}
        return np.array([name in fitting for name in names], dtype=np.bool_)

    if settings.other_names is not None:
        allowed = [wanted, *settings.other_names]
        fault = f"the name is none of {first_few(allowed, len(allowed))}. Write one of those."
        refuse_each(~among(["", *allowed]), where, fault, messages)
    is_mark = among([wanted])
    if not is_mark.all():
        messages.note(f"Entries with another name than {quoted(wanted)} count for nothing.")
    return is_mark


def within_range(
    place: Floats, where: Callable[[int], str], settings: LesionSettings, messages: Messages
) -> Bools:
    """Refuse each entry with an x or a y outside `coordinate_range`, and say which are within."""
    low, high = settings.coordinate_range or (-math.inf, math.inf)
    flat = place[:, :2] if place.shape[1] == 3 else place
    outside: Bools = np.logical_or.reduce((flat < low) | (flat > high), axis=1)
    fault = f"x or y is not from {low:g} to {high:g}. Check the unit of the coordinates."
    refuse_each(outside, where, fault, messages)
    return ~outside


def refuse_too_many(marks: int, title: str) -> None:
    """Refuse more marks than the limit."""
    if marks > limits.MARKS:
        raise InputError(
            f"{title}: this passes the limit of {limits.MARKS:,} marks in a submission. Keep the "
            "likeliest in each case."
        )
