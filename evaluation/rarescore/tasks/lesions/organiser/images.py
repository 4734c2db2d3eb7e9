"""The images of a lesion phase, written anew under their public names and without metadata."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import SimpleITK

from rarescore.display import counted, first_few
from rarescore.files.images import list_images, read_image
from rarescore.files.stacks import read_header, write_image
from rarescore.messages import InputError, Messages
from rarescore.organiser.findings import Finding
from rarescore.organiser.leaks import Labelled, about_copies, digest_of
from rarescore.progress import track
from rarescore.tasks.lesions.inputs.images import (
    VOLUME_SUFFIXES,
    find_case_images,
    find_further_images,
)
from rarescore.tasks.lesions.model import CaseRecord, LesionTruth
from rarescore.tasks.lesions.organiser.alignment import (
    doubt_about,
    refuse_mask,
    require_size_of_mask,
)
from rarescore.tasks.lesions.settings import LesionSettings


class Sources(NamedTuple):
    """The organiser's own files. Each list has one for each case."""

    labelled: list[Path]
    """The images on which the lesions lie."""
    further: dict[str, list[Path]]
    """Those of each socket of `further_inputs`."""


def find_sources(
    cases: Sequence[CaseRecord], folder: Path, settings: LesionSettings, messages: Messages
) -> Sources:
    """Every file to be packed. One that is missing is refused before any is written."""
    paths = list_images(folder)
    labelled = find_case_images(cases, folder, paths, settings)
    return Sources(labelled, find_further_images(cases, folder, paths, settings, messages))


def write_images(
    truth: LesionTruth, sources: Sources, settings: LesionSettings, folder: Path, messages: Messages
) -> list[Finding]:
    """Each case's image as `PUBLIC_ID`, and its further ones as `PUBLIC_ID/SOCKET`.

    They are written in the order of the public ids, so that their dates tell nothing. The
    findings are those on identical images.
    """
    for_jobs = settings.submission == "algorithm"
    out = folder / ("stacks" if for_jobs else "images")
    named = sorted((str(case.public_id), number) for number, case in enumerate(truth.records))
    cases_in_doubt, digests = defaultdict(list), []
    for public_id, number in track(named, "Writing images", len(named)):
        case = truth.records[number]
        further = {f"{public_id}/{slug}": own[number] for slug, own in sources.further.items()}
        for name, path in {public_id: sources.labelled[number], **further}.items():
            is_scan = _is_scan(path, truth, settings)
            image = _read_scan(path, truth, settings, messages) if is_scan else _read_picture(path)
            if name == public_id:
                require_size_of_mask(image, case, path)
                if own := labelled(case):
                    digests.append((digest_of(SimpleITK.GetArrayViewFromImage(image)), own))
                if doubt := doubt_about(image, case, truth):
                    cases_in_doubt[doubt].append(case.id)
            refuse_mask(image, case, path)
            target = out / f"{name}.{'mha' if is_scan or for_jobs else 'png'}"
            target.parent.mkdir(parents=True, exist_ok=True)
            write_image(target, image, compressed=True)
    for doubt, ids in cases_in_doubt.items():
        messages.warn(f"In {counted(len(ids), 'case')} ({first_few(sorted(ids), 3)}), {doubt}")
    return list(about_copies(digests))


def labelled(case: CaseRecord) -> Labelled | None:
    """The case with its lesions in any order, or `None` if it is excluded."""
    return None if case.left_out else Labelled(case.id, frozenset(map(repr, case.lesions)))


def _is_scan(path: Path, truth: LesionTruth, settings: LesionSettings) -> bool:
    """Whether an image is more than 8-bit pixels: it has a third axis, a depth or a spacing."""
    is_medical = path.name.lower().endswith((*VOLUME_SUFFIXES, ".dcm"))
    return is_medical or truth.axes == 3 or settings.coordinates == "mm" or _is_deep(path)


def _is_deep(path: Path) -> bool:
    """Whether a picture has more than 8 bits a channel, as a radiograph in a PNG file may."""
    try:
        header = read_header(path)
    except InputError:
        return False  # Pillow reads more formats, and else says what is wrong
    return header.GetPixelID() not in (SimpleITK.sitkUInt8, SimpleITK.sitkVectorUInt8)


def _read_picture(path: Path) -> Any:
    return SimpleITK.GetImageFromArray(read_image(path).pixels, isVector=True)


def _read_scan(path: Path, truth: LesionTruth, settings: LesionSettings, messages: Messages) -> Any:
    """A scan keeps its spacing, origin and direction, since points in millimetres depend on them.

    A 2D one with points or boxes in pixels gets a spacing of 1, so that those are its millimetres.
    """
    try:
        scan = SimpleITK.ReadImage(str(path))
    except RuntimeError:
        raise InputError(f"{path}: SimpleITK cannot read this. Check the file.") from None
    for key in scan.GetMetaDataKeys():
        scan.EraseMetaData(key)
    if truth.axes == 2 and truth.shape != "maps" and settings.coordinates == "pixels":
        scan.CopyInformation(SimpleITK.Image(scan.GetSize(), SimpleITK.sitkUInt8))
        messages.note(
            "The lesions are taken to be in pixels, so the images get a spacing of 1. If they "
            'are in millimetres, set coordinates = "mm" and pack again.'
        )
    return scan
