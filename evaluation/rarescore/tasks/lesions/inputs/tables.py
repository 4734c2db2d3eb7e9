"""The columns of a table of lesions or marks, and its rows as checked places.

Places from JSON pass the same checks. There, as here, `where` gives a message's words for the entry
of a number, such as 'marks.csv, row 7'.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from rarescore import limits
from rarescore.arrays import Bools, Floats, Ints
from rarescore.display import first_few, quoted
from rarescore.files.columns import MISSING, Column, Table, name_key
from rarescore.inputs import schema
from rarescore.inputs.case_values import per_case
from rarescore.inputs.guessing import may_number_the_rows
from rarescore.inputs.ids import stem
from rarescore.inputs.schema import Role, Schema
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.model import Shape
from rarescore.tasks.lesions.settings import LesionSettings


def _coordinate(name: str, *others: str) -> Role:
    return Role(f"coordinate {name}", (name, *others), holds="numbers", blank="nothing")


def _in_pixels(role: Role) -> Role:
    """The role under names such as x_px, which count where it has no plain one."""
    return replace(role, names=[f"{name}_{unit}" for name in role for unit in _PIXELS])


def find_measure(table: Table, role: Role) -> list[Column]:
    """The columns of a coordinate or a size, under its plain names or else with pixels in them."""
    return table.find(role) or table.find(_in_pixels(role))


_PIXELS = "px", "pixel", "pixels"
ID = schema.ID.preferring("id", "seriesuid", "series_uid", "seriesinstanceuid", "scan_id")
POINT = {axis: _coordinate(axis, f"coord{axis}", f"coord_{axis}", f"{axis}_mm") for axis in "xyz"}
BOX = {
    "x1": _coordinate("x1", "xmin", "x_min"),
    "y1": _coordinate("y1", "ymin", "y_min"),
    "x2": _coordinate("x2", "xmax", "x_max"),
    "y2": _coordinate("y2", "ymax", "y_max"),
}
CORNER_AND_SIZE = {
    "x": POINT["x"].also(*BOX["x1"], "left", "bbox_x"),
    "y": POINT["y"].also(*BOX["y1"], "top", "bbox_y"),
    "width": _coordinate("width", "w", "bbox_width", "bbox_w"),
    "height": _coordinate("height", "h", "bbox_height", "bbox_h"),
}
CENTRE_AND_SIZE = CORNER_AND_SIZE | {
    axis: _coordinate(
        *(f"{axis}_center", f"{axis}_centre", f"center_{axis}", f"centre_{axis}"),
        *(f"{axis}center", f"center{axis}", f"c{axis}", f"{axis}c"),
    )
    for axis in "xy"
}
_BBOX = Role("box", ("bbox",), blank="nothing")
DIAMETER = Role("diameter", ("diameter", "diameter_mm"), holds="numbers", blank="nothing")
CROWD = ("iscrowd", "is_crowd")
_EXCLUDING = ("excluded", "exclude", "ignore", "ignored", "difficult")
EXCLUDED = Role(
    "exclusions",
    (*(form.format(word) for form in ("{}", "is_{}", "{}_flag") for word in _EXCLUDING), *CROWD),
    blank="nothing",
)
CASE_SCORE = Role("case's score", ("case_score",), holds="numbers", blank="unknown")
USUAL_CLASS = ("class", "category", "class_name", "category_name", "class_id", "category_id", "cls")
CLASS_OF_A_MARK = Role("class of a mark", (*USUAL_CLASS, "label", "name"))
LABEL_OF_A_CASE = schema.LABEL.without("y")
"""Columns that may call a whole case positive or negative."""

_MEASURES = [*POINT.values(), *BOX.values(), CENTRE_AND_SIZE["x"], CENTRE_AND_SIZE["y"], DIAMETER]
_LESION_ROLES = [*_MEASURES, *map(_in_pixels, _MEASURES), _BBOX, EXCLUDED]
SCHEMA = Schema(
    [
        *schema.CASE_SCHEMA.roles,
        ID,
        *_LESION_ROLES,
        *CORNER_AND_SIZE.values(),
        *map(_in_pixels, CORNER_AND_SIZE.values()),
        CASE_SCORE,
        CLASS_OF_A_MARK,
    ]
)
OF_A_LESION = frozenset(name for role in _LESION_ROLES for name in role)
"""The names of the columns that describe one lesion, and not its case."""

_FEW_ROWS = 6
_LIKE_A_PLANE = re.compile("frame|slice")
_OF_NO_CASE = re.compile(
    "lesion|nodule|finding|object|mark|point|box|annot|candidate|detection|pred|class|categor|label"
    "|reader|rater|model|patient|subject|frame|slice"
)
"""Words in the name of an id that is not a case's, such as lesion_id or category_id."""
_LIKE_Z = re.compile("(^|_)z(?!o)|z(_|$)|depth")
"""A word that starts or ends with z, such as zpos or posZ, but not zone or zoom."""
_NO_COORDINATE = MISSING - {"nan", "#n/a", "?"}
"""How a row says that it has no place. NaN and #N/A are failed calculations, and ? is not known."""


class PlacedRows(NamedTuple):
    """The rows of a table that have coordinates, and those coordinates."""

    rows: Ints
    place: Floats


def shape_of(table: Table) -> Shape | None:
    """Boxes or points, if the table has the columns for either."""
    if _has(table, *BOX.values()) or _sized_box(table):
        return "boxes"
    if _has(table, POINT["x"], POINT["y"]):
        return "points"
    return "boxes" if table.find(_BBOX) else None


def _has(table: Table, *roles: Role) -> bool:
    return all(find_measure(table, role) for role in roles)


def _sized_box(table: Table) -> dict[str, Role] | None:
    """The roles of a box with a width and a height, if the table has them.

    Beside two corners or a diameter, those may be the image's.
    """
    if _has(table, *BOX.values()) or _has(table, DIAMETER):
        return None
    forms = CORNER_AND_SIZE, CENTRE_AND_SIZE
    return next((roles for roles in forms if _has(table, *roles.values())), None)


def may_be_centres(table: Table) -> bool:
    """Whether a table has boxes whose x and y are read as a corner, with no name that says so."""
    return _sized_box(table) is CORNER_AND_SIZE and _has(table, POINT["x"])


def with_bbox_split(table: Table) -> Table:
    """The table with x, y, width and height for a column `bbox`, if that alone places the boxes.

    The four numbers may as well be two corners, unless some box would then be inside out.
    """
    others = replace(table, columns=[each for each in table.columns if each.key not in _BBOX])
    if (column := _BBOX.only(table)) is None or shape_of(others):
        return table
    cells = [re.findall(r"[^\s,;()\[\]]+", cell) or [""] * 4 for cell in column.text()]
    for row, numbers in enumerate(cells):
        if len(numbers) != 4:
            raise InputError(f"{table.place(row)}: the bbox is not four numbers. Correct it.")
    split = list(map(Column, CORNER_AND_SIZE, map(list, zip(*cells, strict=True))))
    x, y, width, height = (each.numbers() for each in split)
    if not ((width < x) | (height < y)).any() and not np.isnan(x).all():
        raise InputError(
            f"{table.name}: each bbox could be two corners, or a corner and a size. Give it as "
            "four columns: x1,y1,x2,y2 or x,y,width,height."
        )
    kept = [each for each in others.columns if each.key not in ("width", "height", "w", "h")]
    return replace(table, columns=[*kept, *split])


def refuse_pixels(table: Table, columns: Sequence[Column], axes: int, *, are_mm: bool) -> None:
    """Refuse columns such as x_px among places that are, or in 3D may be, in millimetres."""
    named = [column for column in columns if column.key.rpartition("_")[2] in _PIXELS]
    if named and (are_mm or axes == 3):
        raise InputError(
            f"{table.name}: {quoted(named[0].name)} is in pixels, but the lesions are taken to be "
            "in millimetres. Give both in one unit, under names without it."
        )


def in_millimetres(columns: Sequence[Column]) -> list[Column]:
    """The columns whose names give that unit."""
    return [column for column in columns if column.key.endswith("_mm")]


def id_column(table: Table, settings: LesionSettings, messages: Messages) -> Column:
    """The column that names each row's case. No cell of it is blank.

    The labels and the marks may call it differently, so the chosen name need not be in both.
    """
    column = table.lookup(settings.id_column) if settings.id_column else None
    if column is None:
        column = _usual_id_column(table, settings)
        if settings.id_column:
            messages.note_on(
                table.name,
                f"there is no column {quoted(settings.id_column)}, so the ids come "
                f"from {quoted(column.name)}.",
            )
        elif column.key not in ID:
            messages.note_on(table.name, f"ids from column {quoted(column.name)}.")
    return ID.checked(column, table)


def with_ids(table: Table, case: str) -> Table:
    """The table of one case, with a column that names it if it has none."""
    if table.find(ID) or _resembling_case_ids(table):
        return table
    ids = Column("id", [case] * len(table.rows), derived=True)
    return replace(table, columns=[ids, *table.columns])


def _usual_id_column(table: Table, settings: LesionSettings) -> Column:
    found = table.find(ID) or _resembling_case_ids(table)
    hint = "Or choose the column with --id-column."
    if not found:
        raise InputError(
            f"{table.name}: no column names the case. Call that column id.", remedy=hint
        )
    first, *others = found
    # In id,name the name is a class such as polyp. But beside ids 1, 2, 3 it may be the image's.
    name_is_a_class = settings.mark_name is not None or not may_number_the_rows(first)
    if name_is_a_class:
        others = [other for other in others if other.key not in CLASS_OF_A_MARK]
    for other in others:
        if list(map(stem, other.text())) != list(map(stem, first.text())):
            raise InputError(
                f"{table.name}: both {quoted(first.name)} and {quoted(other.name)} could name the "
                "case. Keep one.",
                remedy=hint,
            )
    return first


def _resembling_case_ids(table: Table) -> list[Column]:
    """The columns named as ids, such as StudyUID, less those that may be of something else."""
    return [
        column
        for column in SCHEMA.resembling(ID, table)
        if not _OF_NO_CASE.search(column.key) and not may_number_the_rows(column)
    ]


def axes_of_points(table: Table) -> int:
    """3 with a column z, and 2 if no column of numbers could be one under another name."""
    if table.find(POINT["z"]):
        return 3
    if alike := [each for each in table.columns if _LIKE_Z.search(each.key) and each.numeric]:
        raise InputError(
            f"{table.name}: {quoted(alike[0].name)} could be the third coordinate. If it is, call "
            "it z. If the points are 2D, remove it or set axes = 2."
        )
    return 2


def coordinate_columns(table: Table, shape: Shape, axes: int) -> list[Column]:
    """The columns of a place, in its order. A box has two corners, or a point and a size."""
    wanted = BOX if shape == "boxes" else dict(list(POINT.items())[:axes])
    sized = _sized_box(table)
    if shape == "boxes" and sized:
        wanted = sized
    found = {name: role.only_of(find_measure(table, role), table) for name, role in wanted.items()}
    if missing := [name for name, column in found.items() if column is None]:
        raise InputError(
            f"{table.name}: there is no column {quoted(missing[0])}. These {shape} need the "
            f"columns {', '.join(['id', *wanted])}."
        )
    if shape == "boxes" and table.find(("z1", "zmin", "z_min", *(POINT["z"] if sized else ()))):
        raise InputError(f"{table.name}: 3D boxes are not scored. Give points or detection maps.")
    if shape == "points" and sized:
        raise InputError(
            f"{table.name}: x and y with a width and a height are boxes, but the lesions are "
            "points. Give points without those two columns."
        )
    return [column for column in found.values() if column]


def plane_columns(table: Table, ids: Column) -> list[Column]:
    """The columns that seem to name a frame or a slice."""
    return [column for column in table.columns if is_of_planes(column.name) and column is not ids]


@cache
def is_of_planes(name: str) -> bool:
    """Whether a column's name seems to be that of a frame or a slice."""
    return bool(_LIKE_A_PLANE.search(name_key(name)))


def require_one_plane(table: Table, ids: Column) -> None:
    """Refuse 2D places on several frames or slices of a case, which would be matched as on one."""
    for column in plane_columns(table, ids):
        remedy = f"A 2D case is one image, so make {quoted(column.name)} part of the id."
        per_case(table, column, ids, remedy)


def unknown_numbers(table: Table, used: Collection[Column | None]) -> list[Column]:
    """The columns of numbers that have no role, and whose names are not those of ids."""
    return [
        column
        for column in table.columns
        if column.key and column not in used and column.key not in SCHEMA.words.names
        if column.numeric and not schema.named_as_id(column)
    ]


def note_unused(table: Table, columns: Sequence[Column], messages: Messages) -> None:
    """Name the columns that a reader might expect to change the matching."""
    if names := [column.name for column in columns if column.key]:
        messages.note_on(table.name, f"matching takes no account of {first_few(names)}.")


def blank_cells(column: Column, words: Collection[str] = MISSING) -> Bools:
    """Which cells are empty, or say that there is no value."""
    blank = np.isnan(column.numbers())
    if blank.any():
        cells = column.text()
        blank[blank] = [cells[row].casefold() in words for row in np.flatnonzero(blank)]
    return blank


def read_places(
    table: Table, columns: Sequence[Column], shape: Shape, messages: Messages
) -> PlacedRows:
    """The places in a table. A row with no coordinates at all only names its case."""
    for column in columns:
        table.refuse_thousands(column)
    place = np.column_stack([column.numbers() for column in columns])
    empty = np.isnan(place).all(axis=1)
    if empty.any():
        empty &= np.logical_and.reduce([blank_cells(column, _NO_COORDINATE) for column in columns])
    rows = np.flatnonzero(~empty)
    if shape == "boxes" and (sized := _sized_box(table)):
        _refuse_sizes_of_images(table, place[rows])
        if sized is CENTRE_AND_SIZE:
            place[:, :2] -= place[:, 2:] / 2
        place[:, 2:] += place[:, :2]
    sound = check_places(place[rows], shape, lambda number: table.place(rows[number]), messages)
    return PlacedRows(rows[sound], place[rows[sound]])


def _refuse_sizes_of_images(table: Table, place: Floats) -> None:
    """Refuse points whose width and height, which repeat and hold them, may be their images'."""
    point, size = place[:, :2], place[:, 2:]
    is_inside = len(place) >= _FEW_ROWS and (point <= size).all() and (point > size / 2).any()
    if is_inside and 2 * len(np.unique(size, axis=0)) <= len(size):
        raise InputError(
            f"{table.name}: the width and the height could be those of boxes or of the images. "
            "Give boxes as x1,y1,x2,y2, or points without those two columns."
        )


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
            "the box is inside out or has no area. Give two corners with x1 < x2 and y1 < y2, or "
            "x, y, width and height. Where there is no box, give no coordinates.",
            messages,
        )
        sound &= ~inside_out
    return sound


def refuse_each(faulty: Bools, where: Callable[[int], str], fault: str, messages: Messages) -> None:
    """Refuse the first faulty entry, or list the first thousand for `check`."""
    for number in np.flatnonzero(faulty)[:1000].tolist():
        messages.problem(InputError(f"{where(number)}: {fault}"))
