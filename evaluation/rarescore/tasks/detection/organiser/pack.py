"""Laying out the cases of a detection challenge: in stacks, one to a job, or under ids."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from rarescore.arrays import Ints
from rarescore.display import first_few
from rarescore.files.images import list_images
from rarescore.files.output import csv_text
from rarescore.grand_challenge.ground_truth import CaseList
from rarescore.inputs.ids import repeated
from rarescore.inputs.image_files import find_images
from rarescore.messages import InputError, Messages, UsageError
from rarescore.organiser import shuffling
from rarescore.organiser.base import FRAMES, Layout
from rarescore.organiser.bundle import Bundle
from rarescore.tasks.detection.organiser import sheets
from rarescore.tasks.detection.organiser.frames import Frames
from rarescore.tasks.detection.organiser.leaks import labelled_cases
from rarescore.tasks.detection.organiser.records import Records, by_stack, records_of, split_rows
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.truth import DetectionTruth

# What `check` and `rehearse` need to know of a submission's outputs and columns.
_PUBLIC = {"positive", "targets", "metrics", "score", "id_column", "label_name", "score_column"}
_PUBLIC |= {"score_range"}
_PUBLIC_OF_JOBS = {"input_socket", "output_socket", "stack_size", "unscored_outputs"}


def pack_cases(
    truth: DetectionTruth,
    source: Path,
    settings: DetectionSettings,
    layout: Layout,
    folder: Path,
    messages: Messages,
) -> Bundle:
    """Write the images, if there are any, and give the labels that go with them."""
    if not (ids := list(truth.cases.ids or ())):
        raise InputError(f"{source}: no column names the images. Name it with --id-column.")
    if twice := repeated(ids):
        raise InputError(f"{source}: names are repeated: {first_few(twice)}. Give each once.")
    _check_layout(truth, layout)
    phase, layout = layout.phase, _as_before(truth, settings, layout)
    records, packed = records_of(truth, settings)
    packed = packed.model_copy(update={"submission": phase})
    if phase == "algorithm" and layout.images is None:
        if truth.cases.stacks:
            messages.note("Without --images the stacks keep their names and their order.")
            stacks = split_rows(np.arange(len(ids)), truth.cases.stacks)
            return _stack_bundle(records, stacks, packed)
        if not layout.keep_ids and settings.submission != "algorithm":
            raise UsageError(
                "An algorithm phase needs stacks. Give --images; or --keep-ids, if the archive "
                "holds images of your own."
            )
        messages.note("The cases keep their ids, which cases.json makes public.")
        return _flat_bundle(records, None, packed)

    length = layout.frames or settings.stack_size or FRAMES
    length = len(ids) if phase == "file" or layout.single_images else length
    seed = settings.shuffle_seed
    if seed is None:
        seed = shuffling.fresh_seed(ids, sheets.positives_of(truth), length)
    packed = packed.model_copy(update={"shuffle_seed": seed, "stack_size": None})
    order = shuffling.shuffled(ids, seed)
    names = None if layout.keep_ids else shuffling.public_names("case", len(ids), ids, seed, length)
    if layout.images is None:
        if names:
            messages.note(
                "The cases have opaque ids. Rename the images as ground-truth/ids.csv says, or add "
                "--images and --phase file to have that done. --keep-ids publishes your own ids."
            )
        return _flat_bundle([records[row] for row in order], names, packed)

    frames = _frames(ids, truth, layout.images, layout, messages)
    assert names
    if phase == "file":
        frames.write_images(folder / "images", order, [f"{name}.png" for name in names])
        bundle = _flat_bundle([records[row] for row in order], names, packed)
    elif layout.single_images:
        names = [f"{name}.{layout.format or 'mha'}" for name in names]
        frames.write_images(folder / "stacks", order, names)
        bundle = _stack_bundle(records, dict(zip(names, order[:, None], strict=True)), packed)
    else:
        sizes = _stack_sizes(ids, seed, length, layout.format or "tiff", messages)
        stacks = split_rows(order, sizes)
        frames.write_stacks(folder / "stacks", stacks)
        bundle = _stack_bundle(records, stacks, packed)
    frames.report(ids, truth.positive, messages)
    return replace(bundle, findings=list(frames.copies(labelled_cases(truth))))


def about_change(truth: DetectionTruth, settings: DetectionSettings, cases: CaseList) -> list[str]:
    """A warning if the labels had public names, and the new phase has others."""
    was = truth.cases
    before = (
        was.stacks or was.public_ids or (settings.labels_file and settings.submission and was.ids)
    )
    if not before or set(before) == set(cases.stacks or cases.ids or ()):
        return []
    return [
        "The cases have other public names than in the ground truth that was packed. Its stacks, "
        "its cases.json and the submissions that were made for it do not fit the new one."
    ]


def _as_before(truth: DetectionTruth, settings: DetectionSettings, layout: Layout) -> Layout:
    """Labels that stand in the order of their seed were packed, and keep the layout they got."""
    ids, seed = list(truth.cases.ids or ()), settings.shuffle_seed
    if seed is None or settings.submission != layout.phase:
        return layout
    if (shuffling.shuffled(ids, seed) != np.arange(len(ids))).any():
        return layout
    if not (stacks := truth.cases.stacks):
        own = not (truth.cases.public_ids or layout.images)
        return replace(layout, keep_ids=layout.keep_ids or own)
    name, frames = next(iter(stacks.items()))
    return replace(
        layout,
        frames=layout.frames or (frames if len(stacks) > 1 else max(frames, FRAMES)),
        single_images=layout.single_images or (name.startswith("case_") and not layout.frames),
        format=layout.format or name.rpartition(".")[2],
    )


def _check_layout(truth: DetectionTruth, layout: Layout) -> None:
    """Refuse choices that do not fit together."""
    if layout.images is None:
        layout.refuse("labels without --images", "frames", "format", "size", "single_images")
    elif layout.keep_ids:
        raise UsageError("--keep-ids is for images that are already out. Leave out --images.")
    if layout.phase == "file":
        layout.refuse("a file phase", "frames", "format", "single_images")
    elif truth.cases.stacks:
        layout.refuse("stacks", "keep_ids")
    if layout.single_images:
        layout.refuse("--single-images", "frames")


def _frames(
    ids: Sequence[str], truth: DetectionTruth, folder: Path, layout: Layout, messages: Messages
) -> Frames:
    """An excluded case keeps its place, but its image is not read."""
    found = find_images(ids, folder, list_images(folder), messages)
    kept = truth.cases.included
    if not kept.all():
        messages.note("The excluded cases got black images.")
    return Frames([each if kept[row] else None for row, each in enumerate(found)], layout.size)


def _stack_sizes(
    ids: Sequence[str], seed: int, length: int, suffix: str, messages: Messages
) -> dict[str, int]:
    sizes = [min(length, len(ids) - first) for first in range(0, len(ids), length)]
    names = shuffling.public_names("stack", len(sizes), ids, seed, length)
    if suffix == "tiff" and 1 in sizes:
        messages.note(
            "A stack of one frame is written as MHA: SimpleITK reads a one-page TIFF without its "
            "frame axis, which would break participants' loops."
        )
    pairs = zip(names, sizes, strict=True)
    return {f"{name}.{'mha' if size == 1 else suffix}": size for name, size in pairs}


def _case_list(
    settings: DetectionSettings, stacks: dict[str, int] | None, ids: list[str] | None
) -> CaseList:
    keys = set(_PUBLIC)
    if settings.definitions:
        keys |= _PUBLIC_OF_JOBS - {"stack_size"} | {"estimate", "threshold", "prevalence"}
    if any(output.takes_decisions for output in settings.outputs):
        keys.add("negatives")  # a decision may be given as the name of a class
    if settings.submission == "algorithm":
        keys |= _PUBLIC_OF_JOBS
    public = {key: value for key, value in settings.to_values().items() if key in keys}
    return CaseList(format_version=1, task=settings.task, stacks=stacks, ids=ids, settings=public)


def _stack_bundle(
    records: Records, stacks: Mapping[str, Ints], settings: DetectionSettings
) -> Bundle:
    labels = by_stack(records, stacks)
    cases = _case_list(settings, {name: len(rows) for name, rows in stacks.items()}, None)
    return Bundle(settings.model_copy(update={"label_column": None}), labels, cases)


def _flat_bundle(records: Records, names: list[str] | None, settings: DetectionSettings) -> Bundle:
    own, hidden = [record["filename"] for record in records], {}
    if names:
        settings = settings.model_copy(update={"public_id_column": "public_id"})
        records = [{**each, "public_id": name} for each, name in zip(records, names, strict=True)]
        hidden["ids.csv"] = csv_text([("filename", "public_id"), *zip(own, names, strict=True)])
    # The mark comes last, as `amend` adds it: the signature's tag follows the file's bytes.
    keys = sorted(records[0], key=lambda key: key == settings.excluded_column)
    labels = [{key: record[key] for key in keys} for record in records]
    # The order of a sheet that was not shuffled must not become public.
    listed = names or (sorted(own) if settings.submission == "algorithm" else own)
    return Bundle(settings, labels, _case_list(settings, None, listed), hidden)
