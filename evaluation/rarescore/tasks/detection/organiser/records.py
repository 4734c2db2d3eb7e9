"""The hidden labels as `pack` writes them, and the settings that read them back."""

from collections.abc import Mapping

import numpy as np

from rarescore.arrays import Ints
from rarescore.display import quoted
from rarescore.files.columns import Column
from rarescore.inputs import schema
from rarescore.inputs.outputs import with_other_class
from rarescore.messages import InputError
from rarescore.organiser.bundle import for_bundle
from rarescore.tasks.detection.organiser import sheets
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.truth import DetectionTruth

Records = list[dict[str, str]]
_OWN_KEYS = {"filename", "index", "class", "patient_id", "public_id", "stack"}
_GENERIC_LABELS = ("", "class", "label")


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
    if truth.cases.patients is not None:
        cells["patient_id"] = truth.cases.patients.text()
    written = [*cells.values(), truth.classes.text() if truth.classes else []]

    targets = sheets.target_columns(truth, settings)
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
        if named := sheets.column_named(truth, getattr(settings, key)):
            changes[key] = keep(named)
    if settings.aggregate and truth.merged_by:
        changes["aggregate"] = settings.aggregate.model_copy(update={"by": keep(truth.merged_by)})
    # What pack itself wrote, such as a frame's index, is written anew.
    packed = truth.is_stacked or truth.cases.public_ids
    for column in sheets.named_columns(truth).values():
        done = column in targets or column.text() in written
        if column.key and not done and not (packed and column.key in _OWN_KEYS):
            keep(column)
    # A submission may still call its ids as the sheet did.
    if (ids := sheets.column_named(truth, settings.id_column)) and ids.key not in cells:
        changes["id_column"] = ids.name if ids.key and ids.key not in schema.ID else None
    elif not ids and settings.labels_file:  # an earlier packing kept that name
        changes["id_column"] = settings.id_column
    records = [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]
    return records, for_bundle(settings, **changes)


def split_rows(rows: Ints, sizes: Mapping[str, int]) -> dict[str, Ints]:
    """The rows of each stack."""
    return dict(zip(sizes, np.split(rows, np.cumsum([*sizes.values()], dtype=int)), strict=False))


def by_stack(records: Records, stacks: Mapping[str, Ints]) -> object:
    """Stack labels. The keys have one order, since the signature's tag follows the file's bytes."""
    return {
        name: [dict(sorted({**records[row], "index": n}.items())) for n, row in enumerate(rows)]
        for name, rows in stacks.items()
    }
