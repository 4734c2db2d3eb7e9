"""The images of a challenge: decoded side by side, checked, and written under public names."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

from rarescore.arrays import Bools, Ints, Pixels
from rarescore.display import counted, first_few
from rarescore.files.images import Size, image_size, read_image
from rarescore.files.stacks import write_pixels, write_stack
from rarescore.messages import InputError, LabelsError, Messages, UsageError
from rarescore.organiser.findings import Finding
from rarescore.organiser.leaks import Labelled, about_copies, digest_of
from rarescore.progress import track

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

    def copies(self, cases: Sequence[Labelled | None]) -> Iterator[Finding]:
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
