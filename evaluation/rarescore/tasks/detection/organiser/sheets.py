"""Detection labels as columns of text, and as the records of a hidden ground truth."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from rarescore.arrays import Bools, Ints
from rarescore.display import quoted
from rarescore.files.columns import Column, Table, columns_named
from rarescore.inputs import schema
from rarescore.inputs.classes import class_key
from rarescore.inputs.guessing import find_label
from rarescore.inputs.outputs import with_other_class
from rarescore.inputs.patients import packed_patient_column
from rarescore.messages import InputError
from rarescore.organiser.base import SplitUnits, centre_column
from rarescore.organiser.bundle import for_bundle
from rarescore.organiser.leaks import LabelledCase
from rarescore.spelling import value_key
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.truth import DetectionTruth

Records = list[dict[str, str]]
_OWN_KEYS = {"filename", "index", "class", "patient_id", "public_id", "stack"}
_GENERIC_LABELS = ("", "class", "label")


def named_columns(truth: DetectionTruth) -> dict[str, Column]:
    """The sheet's own columns. Those with no name, or the name of another, get one."""
    own = [column for column in truth.cases.columns if not column.derived or column.key == "file"]
    label, ids = truth.classes, id_column(truth)
    if label is not None and label not in own:  # of several files, each was joined by itself
        twin = next((c for c in own if c.key == label.key and c.text() == label.text()), None)
        own = [label if column is twin else column for column in own] if twin else [*own, label]
    if ids is None and truth.cases.ids:
        own.insert(0, ids := Column("", list(truth.cases.ids)))
    headed, named = any(column.key for column in own), {}
    for number, column in enumerate(own, 1):
        name = column.name
        if not column.key and column in (label, ids):
            name = "label" if column is label else "id"
        elif not headed:
            name = f"column_{number}"
        named[f"{name}_{number}" if name in named else name] = column
    return named


def id_column(truth: DetectionTruth) -> Column | None:
    """The column that the ids came from."""
    ids = list(truth.cases.ids or ())
    return next((column for column in truth.cases.columns if column.text() == ids), None)


def column_named(truth: DetectionTruth, name: str | None) -> Column | None:
    """The column that a setting names."""
    return Table("The labels", truth.cases.columns, ()).lookup(name) if name else None


def target_columns(truth: DetectionTruth, settings: DetectionSettings) -> list[Column]:
    """The metrics' own label columns, and those of the targets that are no classes."""
    found = (columns_named(truth.cases.columns, name) for name in settings.target_names)
    own = (columns_named(truth.cases.columns, name)[0] for name in settings.own_label_columns)
    of_targets = [columns[0] for columns in found if columns and columns[0] is not truth.classes]
    return list(dict.fromkeys([*of_targets, *own]))


def label_columns(truth: DetectionTruth, settings: DetectionSettings) -> list[Column]:
    """The label column, if there is one, and those of the targets."""
    return [*filter(None, [truth.classes]), *target_columns(truth, settings)]


def positives_of(truth: DetectionTruth) -> list[Bools]:
    """The positive rows of each target that has any."""
    positives = (answers == 1 for answers in truth.answers.values())
    return [rows for rows in positives if rows.any()] or [truth.positive]


def centres_of(truth: DetectionTruth) -> Ints | None:
    """Each case's centre, where there are several."""
    column = centre_column(truth.cases)
    return centres if column and (centres := _numbered(column)).any() else None


def _numbered(column: Column) -> Ints:
    """Numbers that depend neither on the order of the rows nor on how a value is spelt."""
    values, codes = column.codes()
    return np.unique(list(map(value_key, values)), return_inverse=True)[1][codes]


def units_of(truth: DetectionTruth) -> SplitUnits:
    """Patients where they are known, and else cases, which `aggregate` may make of several rows."""
    if truth.cases.patients is not None:
        return SplitUnits("patient", _numbered(truth.cases.patients))
    if truth.merged_by is not None:
        return SplitUnits("case", _numbered(truth.merged_by))
    return SplitUnits("case", truth.cases.case_numbers)


def rows_by_class(column: Column) -> list[Bools]:
    """The rows of each class in a column of labels, however it is spelt."""
    values, codes = column.codes()
    classes, of_value = np.unique(list(map(class_key, values)), return_inverse=True)
    return [of_value[codes] == number for number in range(len(classes))]


def unpacked_columns(truth: DetectionTruth, settings: DetectionSettings) -> list[Column]:
    """The `named_columns`, without those that only a packed ground truth needs."""
    packed = [column_named(truth, settings.public_id_column)]
    packed += [column_named(truth, settings.excluded_column)]
    packed += [column_named(truth, "index")] if truth.is_stacked else []
    named = named_columns(truth).items()
    return [Column(name, column.text) for name, column in named if column not in packed]


def records_of(
    truth: DetectionTruth, settings: DetectionSettings
) -> tuple[Records, DetectionSettings]:
    """Each case in the organisers' shape, with the sheet's other columns."""
    cells, changes = {"filename": list(truth.cases.ids or ())}, dict[str, object]()
    if truth.classes is not None:
        cells["class"], changes["label_column"] = truth.classes.text(), "class"
        if truth.classes.key not in _GENERIC_LABELS:
            changes["label_name"] = settings.label_name or truth.classes.name
    if truth.is_plain_binary and not (
        settings.definitions or settings.positive or settings.targets
    ):
        cells["class"], changes["negatives"] = (
            np.where(truth.positive, "neo", "ndbe").tolist(),
            None,
        )
    if len(settings.all_targets) == 1 and not settings.own_label_columns and settings.positive:
        # `check` and `rehearse` have no labels, and must accept the same names as decisions.
        outputs = (
            with_other_class(o, truth.classes, settings.ignore or ()) for o in settings.outputs
        )
        if others := [name for output in outputs for name in output.negatives or ()]:
            changes["negatives"] = list(dict.fromkeys(others))
    is_settled = settings.threshold_scale or settings.score_range or settings.tag_key
    if not is_settled and 0 < (settings.threshold or 0) < 1:
        changes["threshold_scale"] = "probability"  # or a team's logits would meet it unnoticed
    if patients := truth.cases.patient_column:
        cells["patient_id"] = patients.text()
    changes["patient_column"] = packed_patient_column(truth.cases, settings)
    written = [*cells.values(), truth.classes.text() if truth.classes else []]

    targets = target_columns(truth, settings)
    reserved = _OWN_KEYS | {target.key for target in targets}

    def keep(column: Column) -> str:
        key = column.key or "column"
        while cells.get(key, column.text()) != column.text() or key in reserved - cells.keys():
            key = f"source_{key}"
        cells[key] = column.text()
        return key

    # A target keeps its own name, since two may share a key, as `benign` and `benign?` do.
    for target in targets:
        if target.key not in _OWN_KEYS:
            cells[target.name] = target.text()
        elif target.key == "class" and "class" not in cells:
            cells["class"] = target.text()
        elif cells.get(target.key) != target.text():
            raise InputError(
                f"The column {quoted(target.name)} holds labels, but the ground truth needs that "
                "name for something else. Rename it in the sheet and in the settings."
            )
    for key in ("cohort_column", "excluded_column"):
        if named := column_named(truth, getattr(settings, key)):
            changes[key] = keep(named)
    if settings.aggregate and truth.merged_by:
        changes["aggregate"] = settings.aggregate.model_copy(update={"by": keep(truth.merged_by)})
    # What pack itself wrote, such as a frame's index, is written anew.
    packed = truth.is_stacked or truth.cases.public_ids
    for column in named_columns(truth).values():
        done = column in targets or column.text() in written
        if column.key and not done and not (packed and column.key in _OWN_KEYS):
            keep(column)
    # A submission may still call its ids as the sheet did.
    if (ids := column_named(truth, settings.id_column)) and ids.key not in cells:
        changes["id_column"] = ids.name if ids.key and ids.key not in schema.ID else None
    elif not ids and settings.labels_file:  # an earlier packing kept that name
        changes["id_column"] = settings.id_column
    records = [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]
    return records, for_bundle(settings, **changes)


def for_own_sheets(truth: DetectionTruth, settings: DetectionSettings) -> DetectionSettings:
    """A packed ground truth's settings, for labels that are laid out as the organiser's sheet was.

    They name the label column only where such a sheet needs that.
    """
    changes: dict[str, object] = {"label_column": None}
    if settings.cohort_column:
        changes["cohort_column"] = _name_in_the_sheet(settings.cohort_column)
    if merge := settings.aggregate:
        changes["aggregate"] = merge.model_copy(update={"by": _name_in_the_sheet(merge.by)})
    own = settings.model_copy(update=changes)
    if truth.classes is None or settings.label_name is None:
        return own
    labels = Column(settings.label_name, truth.classes.text)
    others = [
        Column(_name_in_the_sheet(column.name), column.text)
        for column in truth.cases.columns
        if not column.derived and column.key not in _OWN_KEYS
    ]
    with suppress(InputError):  # several columns could hold the labels
        if find_label(Table("", [labels, *others], range(truth.cases.count)), own, []) is labels:
            return own
    return own.model_copy(update={"label_column": settings.label_name})


def _name_in_the_sheet(key: str) -> str:
    """`records_of` renames a column whose name the ground truth needs."""
    return name if (name := key.removeprefix("source_")) in _OWN_KEYS else key


def split_rows(rows: Ints, sizes: Mapping[str, int]) -> dict[str, Ints]:
    """The rows of each stack."""
    return dict(zip(sizes, np.split(rows, np.cumsum([*sizes.values()], dtype=int)), strict=False))


def by_stack(records: Records, stacks: Mapping[str, Ints]) -> object:
    """Stack labels. The keys have one order, since the signature's tag follows the file's bytes."""
    return {
        name: [dict(sorted({**records[row], "index": n}.items())) for n, row in enumerate(rows)]
        for name, rows in stacks.items()
    }


def labelled_cases(truth: DetectionTruth) -> list[LabelledCase | None]:
    """Each row's case, or `None` where it is excluded."""
    labels = zip(truth.positive, *truth.answers.values(), *truth.grades.values(), strict=True)
    rows = zip(truth.cases.names, labels, truth.cases.included, strict=True)
    return [LabelledCase(name, label) if is_included else None for name, label, is_included in rows]
