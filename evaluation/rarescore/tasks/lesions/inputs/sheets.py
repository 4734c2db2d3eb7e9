"""Lesions from tables: a sheet with a row for each, or LUNA16's folder of three files."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from rarescore import limits
from rarescore.arrays import Bools, Floats
from rarescore.display import counted, first_few, quoted
from rarescore.files.columns import Column, Table, columns_named, is_number
from rarescore.files.output import unguarded
from rarescore.files.sources import FileSet, Source
from rarescore.files.text import decode
from rarescore.inputs import schema
from rarescore.inputs.case_values import case_values
from rarescore.inputs.classes import (
    NEGATIVE_WORDS,
    POSITIVE_WORDS,
    all_class_words,
    class_word,
    read_yes_or_no,
)
from rarescore.inputs.ids import stem
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.inputs import tables
from rarescore.tasks.lesions.inputs.class_columns import class_cells, columns_of_labels
from rarescore.tasks.lesions.inputs.tables import refuse_each
from rarescore.tasks.lesions.model import CaseRecord, ClassScheme, Lesion, LesionTruth
from rarescore.tasks.lesions.settings import LesionSettings

LUNA16_FILES = "seriesuids.csv", "annotations.csv", "annotations_excluded.csv"
_LUNA16_UNKNOWN_DIAMETER = 10.0
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}


def read_sheet(table: Table, settings: LesionSettings, messages: Messages) -> LesionTruth:
    """A row for each lesion, and a row with no coordinates for a case that has none."""
    table = tables.with_bbox_split(table)
    shape = tables.shape_of(table)
    if shape is None:
        raise InputError(
            f"{table.name}: there are no coordinates. A sheet of lesions has the columns "
            "id,x,y[,z][,diameter], id,x1,y1,x2,y2 or id,x,y,width,height."
        )
    axes = 2 if shape == "boxes" else settings.axes or tables.axes_of_points(table)
    ids = tables.id_column(table, settings, messages)
    if (last := ids.text()[-1]).casefold() in _SUMMARIES:
        raise InputError(f"{table.place(-1)}: {quoted(last)} sums up other rows. Remove this row.")
    if axes == 2:
        tables.require_one_plane(table, ids)
    coordinates = tables.coordinate_columns(table, shape, axes)
    diameters = [] if settings.radius else tables.find_measure(table, tables.DIAMETER)
    are_mm = settings.coordinates == "mm" or bool(tables.in_millimetres(coordinates))
    tables.refuse_pixels(table, [*coordinates, *diameters], axes, are_mm=are_mm)
    places = tables.read_places(table, coordinates, shape, messages)
    classes = columns_of_labels(table, ids, places.rows, settings)
    lesions = _lesions_by_case(table, ids, places, classes, messages)
    with_a_lesion = {
        name for name, own in lesions.items() if any(not each.excluded for each in own)
    }
    has_lesion = [name in with_a_lesion for name in ids.text()]
    refuse_contradicting_labels(_without_numbered_classes(table, places), has_lesion, messages)
    unused = _unused_numbers(table, [ids, *classes], settings) if axes == 2 else []
    tables.note_unused(
        table, [*unused, *(table.find(tables.POINT["z"]) if axes == 2 else [])], messages
    )
    of_cases = [each for each in table.columns if each not in (*coordinates, *classes)]
    columns = case_columns(replace(table, columns=of_cases), ids, settings)
    cases = [
        CaseRecord(id=unguarded(name), columns=columns[name], lesions=tuple(own))
        for name, own in lesions.items()
    ]
    schemes = [ClassScheme(column=column.name) for column in classes]
    planes = [each for each in tables.plane_columns(table, ids) if axes == 2 and each.numeric]
    like_an_axis = dict.fromkeys([*(unused if shape == "points" else []), *planes])
    return replace(
        LesionTruth.of(table.name, shape, axes, cases, schemes),
        in_millimetres=axes == 2 and _is_in_millimetres(table, coordinates, settings),
        may_be_centres=tables.may_be_centres(table),
        unused_numbers=tuple(column.name for column in like_an_axis),
    )


def _unused_numbers(table: Table, used: Sequence[Column], settings: LesionSettings) -> list[Column]:
    named = filter(None, (settings.patient_column, settings.cohort_column))
    chosen = [column for name in named for column in columns_named(table.columns, name)]
    return tables.unknown_numbers(table, [*used, *chosen])


def _is_in_millimetres(
    table: Table, coordinates: Sequence[Column], settings: LesionSettings
) -> bool:
    """Whether the names of 2D coordinates say so. Names that contradict the unit are refused."""
    named = tables.in_millimetres(coordinates)
    if named and settings.given.get("coordinates") == "pixels":
        raise InputError(
            f"{table.name}: {quoted(named[0].name)} is in millimetres, but the settings have "
            'coordinates = "pixels". Correct one of them.'
        )
    diameters = [] if settings.radius else tables.in_millimetres(table.find(tables.DIAMETER))
    if diameters and not named and settings.coordinates != "mm":
        raise InputError(
            f"{table.name}: {quoted(diameters[0].name)} is in millimetres, but 2D coordinates are "
            'taken for pixels. Give the diameter in pixels, or set coordinates = "mm".'
        )
    return bool(named)


def _without_numbered_classes(table: Table, places: tables.PlacedRows) -> Table:
    """The table less any column such as `class` that numbers the kinds of its lesions."""

    def numbers_them(column: Column) -> bool:
        kinds = set(column.take(places.rows).text())
        is_named = column.key in tables.USUAL_CLASS
        return is_named and len(kinds) > 1 and all(map(is_number, kinds - {""}))

    return replace(table, columns=[each for each in table.columns if not numbers_them(each)])


def refuse_contradicting_labels(
    table: Table, case_has_lesion: Sequence[bool], messages: Messages
) -> None:
    """Refuse a row that calls its case positive without a lesion, or negative with one.

    `case_has_lesion` has an entry for each row. A column of zeros alone calls no case negative,
    since a sheet with one class of lesion often numbers it 0.
    """
    has_lesion = np.array(case_has_lesion)
    for column in table.find(tables.LABEL_OF_A_CASE):
        words = list(map(class_word, column.text()))
        says_positive = np.array([word in POSITIVE_WORDS for word in words])
        fault = (
            f"{quoted(column.name)} says that the case is positive, but no lesion is placed in it. "
            "Add its lesion, or remove that column if it has none."
        )
        refuse_each(says_positive & ~has_lesion, table.place, fault, messages)
        if says_positive.any() and all_class_words(column.text()):
            says_negative = np.array([word in NEGATIVE_WORDS for word in words])
            fault = (
                f"{quoted(column.name)} says that the case is negative, but a lesion is placed in "
                "it. Remove that lesion, or that column if it holds the kind of lesion."
            )
            refuse_each(says_negative & has_lesion, table.place, fault, messages)


def case_columns(table: Table, ids: Column, settings: LesionSettings) -> dict[str, dict[str, str]]:
    """For each case, its cells in the columns that describe whole cases."""
    needed = table.find((*schema.PATIENT, *schema.CENTRE))
    for name in filter(None, (settings.patient_column, settings.cohort_column)):
        needed += columns_named(table.columns, name)
    cells: dict[str, dict[str, str]] = {name: {} for name in ids.text()}
    named = [c for c in table.columns if c is not ids and c.key and c.key not in tables.OF_A_LESION]
    for title, values in case_values(table, named, ids, [c.name for c in needed]).items():
        for name, value in values.items():
            cells[name][title] = unguarded(value)
    return cells


def luna16_files(files: FileSet) -> dict[str, Source]:
    """Those of LUNA16's three files that are there, by name."""
    named = {source.path.name.lower(): source for source in files.sources}
    return {name: named[name] for name in LUNA16_FILES if name in named}


def listed_scans(source: Source) -> list[str]:
    """The ids in seriesuids.csv, which has one to a line and needs no header."""
    names = (line.strip(' \t",;') for line in decode(source.read(), source.name).splitlines())
    return [name for name in dict.fromkeys(names) if name and name.lower() not in tables.ID]


def read_luna16(files: FileSet, settings: LesionSettings, messages: Messages) -> LesionTruth:
    """The listed scans, with their nodules and their excluded findings."""
    found = luna16_files(files)
    if missing := [name for name in LUNA16_FILES if name not in found]:
        raise InputError(f"{files.name}: LUNA16's labels need {missing[0]} too. Add that file.")
    if settings.preset is None and settings.metrics is None:
        messages.note_on(files.name, "for LUNA16's own rules and CPM, add --preset luna16.")
    listed, nodules = found["seriesuids.csv"], found["annotations.csv"]
    excluded = found["annotations_excluded.csv"]
    scans: dict[str, list[Lesion]] = {name: [] for name in listed_scans(listed)}
    for source in (nodules, excluded):
        if source is excluded and len(decode(source.read(), source.name).strip().splitlines()) < 2:
            continue  # a header alone
        table = tables.SCHEMA.read_table(files.only(source), settings, messages)
        ids = tables.id_column(table, settings, messages)
        coordinates = tables.coordinate_columns(table, "points", 3)
        places = tables.read_places(table, coordinates, "points", messages)
        own = _lesions_by_case(table, ids, places, [], messages, _LUNA16_UNKNOWN_DIAMETER)
        if unlisted := [name for name in own if name not in scans]:
            _refuse_respelt(unlisted, list(scans), source, listed)
            messages.note_on(
                source.name,
                f"left out {counted(len(unlisted), 'scan')} that {listed.path.name} "
                f"does not list: {first_few(unlisted, 2)}.",
            )
        marked = {"excluded": True} if source is excluded else {}
        for name in own.keys() & scans.keys():
            scans[name] += [lesion.model_copy(update=marked) for lesion in own[name]]
    cases = [CaseRecord(id=name, lesions=tuple(lesions)) for name, lesions in scans.items()]
    return LesionTruth.of(files.name, "points", 3, cases)


def _refuse_respelt(
    unlisted: Sequence[str], scans: Sequence[str], source: Source, listed: Source
) -> None:
    """Refuse an id that a listed one may be, but for what a spreadsheet or a path does to it."""

    def bare(name: str) -> str:
        return stem(name).removesuffix(".0").lstrip("0").casefold()

    scan_of = {bare(scan): scan for scan in scans}
    for name in unlisted:
        if scan := scan_of.get(bare(name)):
            raise InputError(
                f"{source.name}: the scan {quoted(name)} is not in {listed.path.name}, but "
                f"{quoted(scan)} is. Ids are text, so write each alike in all files."
            )


def _lesions_by_case(
    table: Table,
    ids: Column,
    places: tables.PlacedRows,
    classes: Sequence[Column],
    messages: Messages,
    for_negative_diameter: float | None = None,
) -> dict[str, list[Lesion]]:
    has_place = np.isin(np.arange(len(table.rows)), places.rows)
    diameters = _diameters(table, has_place, for_negative_diameter, messages).tolist()
    excluded, names = _flagged(table, tables.EXCLUDED), ids.text()
    fault = "a finding is excluded but has no place. To leave out a whole case, remove its rows."
    refuse_each(excluded & ~has_place, table.place, fault, messages)
    crowd = _flagged(table, tables.CROWD) & (tables.shape_of(table) == "boxes")
    cells = [list(map(unguarded, class_cells(column))) for column in classes]
    lesions: dict[str, list[Lesion]] = {name: [] for name in names}
    for row, place in zip(places.rows.tolist(), places.place.tolist(), strict=True):
        lesion = Lesion(
            place=place,
            diameter=diameters[row] if diameters[row] > 0 else None,
            excluded=bool(excluded[row]),
            crowd=bool(crowd[row]),
            classes=tuple(own[row] for own in cells),
        )
        lesions[names[row]].append(lesion)
    return lesions


def _diameters(
    table: Table, has_place: Bools, for_negative: float | None, messages: Messages
) -> Floats:
    """Each row's diameter, and NaN where it has none."""
    column = tables.DIAMETER.only_of(tables.find_measure(table, tables.DIAMETER), table)
    if column is None:
        return np.full(len(table.rows), np.nan)
    table.refuse_thousands(column)
    diameters, given = column.numbers(), ~tables.blank_cells(column)
    if for_negative is not None:
        diameters = np.where(diameters < 0, for_negative, diameters)
    unsound = given & ~((diameters > 0) & (diameters <= limits.COORDINATE))
    fault = "the diameter is not a number above 0. Correct it."
    refuse_each(unsound, table.place, fault, messages)
    fault = "there is a diameter but no place. Give the coordinates, or clear the diameter."
    refuse_each(given & ~has_place, table.place, fault, messages)
    return diameters


def _flagged(table: Table, names: Collection[str]) -> Bools:
    """The rows in which any column of these names says yes."""
    flagged = np.zeros(len(table.rows), dtype=np.bool_)
    for column in table.find(names):
        flagged |= read_yes_or_no(column, table.place)
    return flagged
