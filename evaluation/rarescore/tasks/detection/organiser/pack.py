"""Laying out the cases of a detection challenge: in stacks, or under ids for a file phase."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rarescore.arrays import Ints
from rarescore.cases.ids import repeated
from rarescore.display import first_few
from rarescore.errors import InputError, UsageError
from rarescore.files.images import list_images
from rarescore.files.output import csv_text
from rarescore.grand_challenge.cases import CaseList
from rarescore.organiser.base import FRAMES, Layout
from rarescore.organiser.bundle import Bundle, for_bundle
from rarescore.remarks import Remarks
from rarescore.tasks.detection.inputs.stills import find_images
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.organiser import shuffling
from rarescore.tasks.detection.organiser.frames import Frames
from rarescore.tasks.detection.settings import DetectionSettings

_OWN_KEYS = {"filename", "index", "class", "patient_id", "public_id", "stack"}


def pack_cases(
    truth: Truth,
    source: Path,
    settings: DetectionSettings,
    layout: Layout,
    folder: Path,
    remarks: Remarks,
) -> Bundle:
    """Write the images, if there are any, and give the labels that go with them."""
    if not (ids := list(truth.cases.ids or ())):
        raise InputError(f"{source}: no column names the images. Name it with --id-column.")
    if twice := repeated(ids):
        raise InputError(f"{source}: names are repeated: {first_few(twice)}. Give each once.")
    frames = None
    if layout.images is not None:
        images = find_images(ids, layout.images, list_images(layout.images), remarks)
        frames = Frames(images, layout.size)
    phase = layout.phase or ("algorithm" if frames or truth.cases.stacks else "file")
    if frames is None:
        layout.refuse("labels without --images", "frames", "format", "size")
    if phase == "algorithm":
        layout.refuse("stacks", "keep_ids")
    else:
        layout.refuse("a file phase", "frames", "format")
    if settings.positive is None:
        settings = settings.model_copy(update={"negatives": None})
    records = list(_records(truth, settings))
    if phase == "algorithm" and frames is None:
        if not truth.cases.stacks:
            raise UsageError("--phase algorithm needs stacks. Give --images.")
        remarks.note("Without --images the stacks keep their names and their order.")
        return _stack_bundle(records, _split(np.arange(len(ids)), truth.cases.stacks), settings)

    length = (layout.frames or FRAMES) if phase == "algorithm" else len(ids)
    seed = settings.shuffle_seed
    if seed is None:
        seed = shuffling.fresh_seed(ids, truth.positive, length)
    settings = settings.model_copy(update={"shuffle_seed": seed})
    order = shuffling.shuffled(ids, seed)
    if phase == "algorithm" and frames is not None:
        stacks = _split(order, _stack_sizes(ids, seed, length, layout.format or "tiff", remarks))
        frames.write_stacks(folder / "stacks", stacks)
        bundle = _stack_bundle(records, stacks, settings)
    elif layout.keep_ids:
        if frames is not None:
            raise UsageError("--keep-ids is for images that are already out. Leave out --images.")
        bundle = _file_bundle([records[row] for row in order], None, settings)
    else:
        names = shuffling.public_names("case", len(ids), ids, seed, length)
        bundle = _file_bundle([records[row] for row in order], names, settings)
        if frames is not None:
            frames.write_images(folder / "images", order, names)
        else:
            remarks.note(
                "The cases got opaque ids. Rename the images as ground-truth/ids.csv says, or add "
                "--images and --phase file to have that done. --keep-ids publishes your own ids."
            )
    if frames is not None:
        frames.report(ids, truth.positive, remarks)
    return bundle


def _records(truth: Truth, settings: DetectionSettings) -> Iterator[dict[str, Any]]:
    """Each case in the organisers' shape, with the sheet's other columns for `--by`."""
    own = {"filename": list(truth.cases.ids or ())}
    own["class"] = np.where(truth.positive, "neo", "ndbe").tolist()
    if settings.positive is not None and truth.classes is not None:
        own["class"] = truth.classes.text()
    if truth.patients is not None:
        own["patient_id"] = truth.patients.text()
    written = list(own.values())
    # What pack itself wrote, such as a frame's index, is written anew.
    packed = truth.cases.stacks or truth.cases.public_ids
    for column in truth.columns:
        if column.key and column.text() not in written and column is not truth.classes:
            if column.key not in _OWN_KEYS:
                own.setdefault(column.key, column.text())
            elif not packed:
                own.setdefault(f"source_{column.key}", column.text())
    return (dict(zip(own, cells, strict=True)) for cells in zip(*own.values(), strict=True))


def _stack_sizes(
    ids: Sequence[str], seed: int, length: int, suffix: str, remarks: Remarks
) -> dict[str, int]:
    sizes = [min(length, len(ids) - first) for first in range(0, len(ids), length)]
    names = shuffling.public_names("stack", len(sizes), ids, seed, length)
    if suffix == "tiff" and 1 in sizes:
        remarks.note(
            "A stack of one frame is written as MHA: SimpleITK reads a one-page TIFF without its "
            "frame axis, which would break participants' loops."
        )
    pairs = zip(names, sizes, strict=True)
    return {f"{name}.{'mha' if size == 1 else suffix}": size for name, size in pairs}


def _split(rows: Ints, sizes: Mapping[str, int]) -> dict[str, Ints]:
    return dict(zip(sizes, np.split(rows, np.cumsum(list(sizes.values()))[:-1]), strict=True))


def _stack_bundle(
    records: Sequence[Mapping[str, Any]], stacks: Mapping[str, Ints], settings: DetectionSettings
) -> Bundle:
    labels = {
        name: [{"filename": None, "index": index, **records[row]} for index, row in enumerate(rows)]
        for name, rows in stacks.items()
    }
    cases = CaseList(
        format_version=1,
        task=settings.task,
        stacks={name: len(rows) for name, rows in stacks.items()},
        settings=settings.model_dump(include={"input_socket", "output_socket"}),
    )
    return Bundle(for_bundle(settings, submission="algorithm"), labels, cases)


def _file_bundle(
    records: Sequence[Mapping[str, Any]], names: list[str] | None, settings: DetectionSettings
) -> Bundle:
    own = [record["filename"] for record in records]
    public = settings.model_dump(include={"positive"}, exclude_none=True)
    cases = CaseList(format_version=1, task=settings.task, ids=names or own, settings=public)
    bundle = Bundle(for_bundle(settings, submission="file", label_column="class"), records, cases)
    if names is None:
        return bundle
    return replace(
        bundle,
        settings=bundle.settings.model_copy(update={"public_id_column": "public_id"}),
        labels=[{**each, "public_id": name} for each, name in zip(records, names, strict=True)],
        hidden={"ids.csv": csv_text([("filename", "public_id"), *zip(own, names, strict=True)])},
    )
