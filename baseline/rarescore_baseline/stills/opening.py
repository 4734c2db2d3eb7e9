"""Labels, and the image that belongs to each."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rarescore_baseline.scorer import (
    DetectionSettings,
    DetectionTruth,
    Flags,
    InputError,
    LabelsError,
    Messages,
    UsageError,
    binary_cases,
    blame,
    counted,
    detection_settings,
    find_images,
    list_images,
    open_challenge,
    truth_of_folders,
    with_ratio_and_recall,
    without_ratio_and_recall,
)


@dataclass(frozen=True)
class LabelledFiles:
    """One binary target, and the file of each of its cases."""

    truth: DetectionTruth
    settings: DetectionSettings
    paths: list[Path]


def open_images(
    labels: Path, images: Path | None, flags: Flags, messages: Messages
) -> LabelledFiles:
    """A label table with a folder of images or, without `images`, a folder of class folders."""
    folder = images or labels
    with blame(UsageError):
        paths = list_images(folder) if images or labels.is_dir() else []
    if not paths:
        raise UsageError(f"{folder}: this holds no images. Give their folder with --images.")
    if images is None:
        settings = detection_settings(flags)
        with blame(LabelsError):
            rows, truth = binary_cases(
                truth_of_folders(folder, paths, settings, messages), messages
            )
        return LabelledFiles(truth, settings, [paths[row] for row in rows])
    challenge = open_challenge(labels, without_ratio_and_recall(flags), messages)
    if not isinstance(challenge.settings, DetectionSettings):
        raise UsageError(f"{labels}: these are no labels of images. For videos, use `train`.")
    _, truth = binary_cases(challenge.truth, messages)
    places = match_images(truth, labels, folder, paths, messages)
    settings = with_ratio_and_recall(challenge.settings, flags)
    return LabelledFiles(truth, settings, [paths[place] for place in places])


def match_images(
    truth: DetectionTruth, labels: Path, folder: Path, paths: Sequence[Path], messages: Messages
) -> list[int]:
    """The place in `paths` of each labelled image."""
    if truth.cases.ids is None:
        raise LabelsError(f"{labels}: no column names the images. Give --id-column.")
    found = find_images(truth.cases.ids, folder, paths, messages)
    if faults := [str(each) for each in found if isinstance(each, InputError)]:
        raise LabelsError(
            f"{labels}: {folder} lacks {counted(len(faults), 'labelled image')}. {faults[0]} Add "
            "the images, or remove their labels."
        )
    place = {path: number for number, path in enumerate(paths)}
    return [place[path] for path in found if isinstance(path, Path)]
