"""Laying out the cases and images of a detection phase: in stacks, one to a job, or under ids."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

from rarescore.arrays import Bools, Ints, Pixels
from rarescore.display import counted, first_few, track
from rarescore.files.images import Size, image_size, list_images, read_image
from rarescore.files.output import csv_text
from rarescore.files.stacks import write_pixels, write_stack
from rarescore.inputs.ids import repeated
from rarescore.inputs.image_files import find_images
from rarescore.messages import InputError, LabelsError, Messages, UsageError
from rarescore.organiser.base import FRAMES, PhaseLayout
from rarescore.organiser.bundle import Bundle
from rarescore.organiser.findings import Finding
from rarescore.organiser.leaks import (
    LabelledCase,
    about_copies,
    digest_of,
    fresh_seed,
    public_names,
    shuffled,
)
from rarescore.tasks.detection.organiser import sheets
from rarescore.tasks.detection.organiser.sheets import (
    Records,
    by_stack,
    labelled_cases,
    records_of,
    split_rows,
)
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.truth import DetectionTruth

PUBLIC_KEYS = {"positive", "negatives", "ignore", "targets", "metrics", "score", "aggregate"}
"""With the keys of `SCORING`, what reading and scoring a submission needs."""
PUBLIC_KEYS |= {"id_column", "label_column", "label_name", "score_column", "score_range"}
PUBLIC_KEYS |= {"input_socket", "output_socket", "output_paths", "unscored_outputs"}
PUBLIC_KEYS |= {"locations_socket"}
Outcome = TypeVar("Outcome")

_CHANGES = {
    "grey": "grey, repeated in three channels",
    "alpha": "with an alpha channel, which was dropped, so what was transparent shows",
    "resized": "of another size, stretched to {} x {} (--size)",
}


class Frames:
    """The image of each case, or black for `None`. If one cannot be read, all such are listed."""

    def __init__(self, images: Sequence[Path | InputError | None], size: Size | None) -> None:
        self._images = images
        self._digests: dict[int, bytes] = {}
        self._changed: dict[str, list[int]] = {change: [] for change in _CHANGES}
        try:
            sizes = Counter(image_size(self._path(row)) for row, each in enumerate(images) if each)
        except InputError as error:
            raise self._all_faults(error) from None
        self.size = size or max(sizes, key=lambda each: (sizes[each], each))

    def write_stacks(self, folder: Path, stacks: Mapping[str, Ints]) -> None:
        """Write each stack, with one in memory at a time."""
        longest = max(map(len, stacks.values()))
        try:
            frames = np.empty((longest, self.size[1], self.size[0], 3), dtype=np.uint8)
        except MemoryError:
            raise UsageError(
                f"A stack of {longest:,} frames does not fit in memory. Lower --frames or --size."
            ) from None
        folder.mkdir()
        for name, rows in track(stacks.items(), "Writing stacks", len(stacks)):
            list(self._delivered(rows, frames.__setitem__))
            write_stack(folder / name, frames[: len(rows)])

    def write_images(self, folder: Path, rows: Ints, names: Sequence[str]) -> None:
        """Write each image as its pixels alone, without what its file said of it."""

        def save(place: int, pixels: Pixels) -> None:
            if (path := folder / names[place]).suffix == ".png":
                Image.fromarray(pixels).save(path)
            else:  # the platform refuses a TIFF that states no resolution, as Pillow's does not
                write_pixels(path, pixels)

        folder.mkdir()
        list(track(self._delivered(rows, save), "Writing images", len(rows)))

    def report(self, ids: Sequence[str], positive: Bools, messages: Messages) -> None:
        """Say which images were changed."""
        for change, rows in self._changed.items():
            if rows:
                what = _CHANGES[change].format(*self.size)
                messages.note(
                    f"{counted(len(rows), 'image')} ({positive[rows].sum():,} positive) {what}: "
                    f"{first_few(sorted(ids[row] for row in rows))}."
                )

    def copies(self, cases: Sequence[LabelledCase | None]) -> Iterator[Finding]:
        """The findings on identical images, among those that were written."""
        digests = self._digests.items()
        return about_copies((digest, case) for row, digest in digests if (case := cases[row]))

    def _path(self, row: int) -> Path:
        if isinstance(image := self._images[row], InputError):
            raise image
        assert image is not None
        return image

    def _delivered(self, rows: Ints, take: Callable[[int, Pixels], None]) -> Iterator[None]:
        def load(place: int) -> None:
            row = int(rows[place])
            if self._images[row] is None:
                take(place, np.zeros((*self.size[::-1], 3), dtype=np.uint8))
                return
            picture = read_image(self._path(row), self.size)
            self._digests[row] = digest_of(picture.pixels)
            for change, changed in self._changed.items():
                if getattr(picture, change):
                    changed.append(row)
            take(place, picture.pixels)

        try:
            yield from _side_by_side(load, len(rows))
        except InputError as error:
            raise self._all_faults(error) from None

    def _all_faults(self, first: InputError) -> LabelsError:
        def fault(row: int) -> str:
            try:
                if self._images[row] and row not in self._digests:
                    read_image(self._path(row))
            except InputError as error:
                return str(error)
            return ""

        total = len(self._images)
        found = list(filter(None, track(_side_by_side(fault, total), "Checking images", total)))
        found = found or [str(first)]
        return LabelsError(
            "\n".join(found) + f"\n{len(found):,} of {counted(total, 'image')} cannot be used, "
            "so nothing was written. Replace each with one 8-bit image, or remove its label."
        )


def _side_by_side(work: Callable[[int], Outcome], count: int) -> Iterator[Outcome]:
    """`map(work, range(count))` in threads. Decoders release the interpreter's lock."""
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        yield from pool.map(work, range(count))


def pack_cases(
    truth: DetectionTruth,
    source: Path,
    settings: DetectionSettings,
    layout: PhaseLayout,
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
        seed = fresh_seed(ids, sheets.positives_of(truth), length)
    packed = packed.model_copy(update={"shuffle_seed": seed, "stack_size": None})
    order = shuffled(ids, seed)
    names = None if layout.keep_ids else public_names("case", len(ids), ids, seed, length)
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


def about_change(truth: DetectionTruth, settings: DetectionSettings, new: Bundle) -> list[str]:
    """A warning if the labels had public names, and the new phase has others."""
    was = truth.cases
    before = (
        was.stacks or was.public_ids or (settings.labels_file and settings.submission and was.ids)
    )
    if not before or set(before) == set(new.stacks or new.ids or ()):
        return []
    return [
        "The cases have other public names than in the ground truth that was packed. Its stacks, "
        "its cases.json and the submissions that were made for it do not fit the new one."
    ]


def _as_before(
    truth: DetectionTruth, settings: DetectionSettings, layout: PhaseLayout
) -> PhaseLayout:
    """Labels that stand in the order of their seed were packed, and keep the layout they got."""
    ids, seed = list(truth.cases.ids or ()), settings.shuffle_seed
    if seed is None or settings.submission != layout.phase:
        return layout
    if (shuffled(ids, seed) != np.arange(len(ids))).any():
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


def _check_layout(truth: DetectionTruth, layout: PhaseLayout) -> None:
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
    ids: Sequence[str], truth: DetectionTruth, folder: Path, layout: PhaseLayout, messages: Messages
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
    names = public_names("stack", len(sizes), ids, seed, length)
    if suffix == "tiff" and 1 in sizes:
        messages.note(
            "A stack of one frame is written as MHA: SimpleITK reads a one-page TIFF without its "
            "frame axis, which would break participants' loops."
        )
    pairs = zip(names, sizes, strict=True)
    return {f"{name}.{'mha' if size == 1 else suffix}": size for name, size in pairs}


def _stack_bundle(
    records: Records, stacks: Mapping[str, Ints], settings: DetectionSettings
) -> Bundle:
    labels = by_stack(records, stacks)
    frames = {name: len(rows) for name, rows in stacks.items()}
    return Bundle(settings.model_copy(update={"label_column": None}), labels, stacks=frames)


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
    return Bundle(settings, labels, listed, hidden=hidden)
