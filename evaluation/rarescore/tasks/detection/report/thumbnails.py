"""Small copies of a few cases' images, from a folder of images or of stacks."""

from itertools import chain
from pathlib import Path

from rarescore.arrays import Ints, Pixels
from rarescore.display import counted
from rarescore.files.images import list_images, read_image
from rarescore.files.stacks import read_stack
from rarescore.inputs.ids import stem
from rarescore.inputs.image_files import find_images
from rarescore.messages import InputError, Messages, UsageError, blame
from rarescore.report.gallery import thumbnail
from rarescore.tasks.detection.report.answers import Answers
from rarescore.tasks.detection.truth import DetectionTruth


class Thumbnails:
    """Only the images that are shown are read. One that cannot be read leaves a gap."""

    def __init__(self, folder: Path, truth: DetectionTruth, most: int) -> None:
        self.folder, self.truth, self.cases, self.most = folder, truth, truth.cases, most
        with blame(UsageError):
            self._paths = list_images(folder)
        self._stems = {stem(path.name) for path in self._paths}
        self._read: dict[int, bytes | InputError] = {}

    def of(self, answers: Answers, cases: Ints) -> list[bytes | None]:
        """The image of each of these cases as a JPEG file, or `None` where there is none."""
        rows = answers.rows_to_show(cases, self.truth).tolist()
        in_stacks = self._stems.intersection(map(stem, self.cases.stacks or ()))
        self._read |= self._from_stacks(rows) if in_stacks else self._from_images(rows)
        return [each if isinstance(each := self._read[row], bytes) else None for row in rows]

    def tell_of_gaps(self, messages: Messages) -> None:
        """Note the images that could not be read. Refuse a folder with no labelled image."""
        faults = [each for each in self._read.values() if isinstance(each, InputError)]
        if not faults:
            return
        labelled = chain(self.cases.stacks or (), self.cases.public_ids or (), self.cases.ids or ())
        if len(faults) == len(self._read) and self._stems.isdisjoint(map(stem, labelled)):
            raise UsageError(
                f"--images: {faults[0]} Give the folder with the labelled images or their stacks."
            )
        messages.note(
            f"--images: the report has a gap in place of {counted(len(faults), 'image')}. "
            f"The first: {faults[0]}"
        )

    def _from_stacks(self, rows: list[int]) -> dict[int, bytes | InputError]:
        found: dict[int, bytes | InputError] = {}
        first = 0
        for name, size in (self.cases.stacks or {}).items():
            if wanted := [row for row in rows if first <= row < first + size]:
                try:
                    frames = self._frames(name, size)
                    found |= {row: thumbnail(frames[row - first]) for row in wanted}
                except InputError as fault:
                    found |= dict.fromkeys(wanted, fault)
            first += size
        return found

    def _frames(self, name: str, size: int) -> Pixels:
        (path,) = find_images([name], self.folder, self._paths, Messages())
        if isinstance(path, InputError):
            raise path
        if len(frames := read_stack(path)) != size:
            count = counted(len(frames), "frame")
            raise InputError(f"{path} has {count}, but its labels have {size:,}.")
        return frames

    def _from_images(self, rows: list[int]) -> dict[int, bytes | InputError]:
        """By the public ids, and where those find nothing, by the labels' own."""
        no_ids = InputError("the labels have no ids by which to find the images.")
        paths: dict[int, Path | InputError] = dict.fromkeys(rows, no_ids)
        for ids in filter(None, (self.cases.public_ids, self.cases.ids)):
            sought = [row for row in rows if isinstance(paths[row], InputError)]
            found = find_images([ids[row] for row in sought], self.folder, self._paths, Messages())
            paths |= zip(sought, found, strict=True)
        return {row: _read(path) if isinstance(path, Path) else path for row, path in paths.items()}


def _read(path: Path) -> bytes | InputError:
    try:
        return thumbnail(read_image(path).pixels)
    except InputError as fault:
        return fault
