"""Laying out a lesion phase: public ids that tell nothing, and images that fit their lesions."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import SimpleITK

from rarescore.display import counted, first_few, natural, quoted, track
from rarescore.files.images import is_turned_by_some, list_images, read_image
from rarescore.files.output import Document, csv_text
from rarescore.files.stacks import read_header, read_scan, write_image
from rarescore.inputs.patients import packed_patient_column
from rarescore.messages import InputError, Messages, UsageError
from rarescore.organiser.base import PhaseLayout
from rarescore.organiser.bundle import Bundle, for_bundle
from rarescore.organiser.findings import Finding
from rarescore.organiser.leaks import (
    LabelledCase,
    about_copies,
    digest_of,
    fresh_seed,
    public_names,
    shuffled,
)
from rarescore.tasks.lesions.geometry import Geometry, Size, difference, size_in_words
from rarescore.tasks.lesions.inputs.images import (
    VOLUME_SUFFIXES,
    find_case_images,
    find_further_images,
    size_of,
)
from rarescore.tasks.lesions.inputs.stored import to_document
from rarescore.tasks.lesions.model import CaseRecord, LesionTruth, Shape
from rarescore.tasks.lesions.placing import are_outside, centres_in_voxels
from rarescore.tasks.lesions.regions import as_lesions, find_regions, laid_on
from rarescore.tasks.lesions.settings import LesionSettings

PUBLIC_KEYS = {"shape", "axes", "coordinates", "coordinate_range", "image_size", "mask_values"}
"""With the keys of `SCORING`, what reading and scoring a submission needs."""
PUBLIC_KEYS |= {"id_column", "score_column", "estimate", "resample"}
PUBLIC_KEYS |= {
    "mark_name",
    "other_names",
    "strict_entries",
    "class_column",
    "classes",
    "mark_classes",
}
PUBLIC_KEYS |= {"pool_classes", "input_socket", "input_path", "image_ending", "further_inputs"}
PUBLIC_KEYS |= {"further_paths"}
PUBLIC_KEYS |= {"output_socket", "output_path", "case_score_socket", "case_score_path"}
_CHECK_THE_UNIT = (
    'Check the unit of the labels. On 2D images, millimetres need coordinates = "mm". They also '
    "need images that state their spacing, such as MHA files, or TIFF files with a resolution."
)


def pack_lesions(
    truth: LesionTruth,
    settings: LesionSettings,
    layout: PhaseLayout,
    folder: Path,
    messages: Messages,
) -> Bundle:
    """With images, the cases get opaque names. Without, they keep the names that they have."""
    layout.refuse("lesions, whose images stay as they are", "frames", "format", "size")
    if layout.images and layout.keep_ids:
        raise UsageError("--keep-ids is for images that are already out. Leave out --images.")
    phase = layout.phase or settings.submission or ("algorithm" if layout.images else "file")
    if settings.coordinates == "shares" and (layout.images or phase == "algorithm"):
        raise InputError(
            f"{truth.name}: the boxes are shares of their images, and this phase needs pixels. "
            "Give --images a picture for every case, or set image_size = [WIDTH, HEIGHT]."
        )
    if settings.axes is None:
        truth.require_settled_axes(settings.amount_columns)
    patients = packed_patient_column(truth.cases, settings)
    packed = for_bundle(
        settings, submission=phase, shape=truth.shape, axes=truth.axes, patient_column=patients
    )
    findings: list[Finding] = []
    if layout.images:
        sources = _find_sources(truth.records, layout.images, settings, messages)
        seed = settings.shuffle_seed
        if seed is None:
            own_ids = [case.id for case in truth.records]
            seed = fresh_seed(own_ids, [truth.has_lesion], len(own_ids))
        packed = packed.model_copy(update={"shuffle_seed": seed})
        truth = truth.with_records(_renamed(truth.records, seed))
        truth, findings = _write_images(truth, sources, packed, folder, messages)
    elif not any(case.public_id for case in truth.records):
        messages.note(
            "The cases keep their ids, which cases.json makes public. If an id could tell of a "
            "lesion, add --images to have the images renamed."
        )
    if phase == "algorithm" and truth.shape == "maps":
        messages.note(
            'Ask the platform\'s staff for an output socket of the kind "Heat Map". On a '
            '"Segmentation" socket, a map of scores fails its job.'
        )
    if phase == "algorithm" and len(truth.schemes) > 1:
        messages.note(
            'Ask the platform\'s staff for an output socket of the kind "Anything". Its own points '
            "and boxes have room for one class alone."
        )
    ids = sorted((case.public_name for case in truth.records), key=natural)
    renamed = [(case.id, case.public_id) for case in truth.records if case.public_id]
    hidden = {"ids.csv": csv_text([("id", "public_id"), *renamed])} if renamed else {}
    return Bundle(packed, to_document(truth), ids, hidden=hidden, findings=findings)


def public_details(truth: LesionTruth, phase: str) -> Document:
    """The classes, and for a file of boxes what the participants see of the images.

    That is given for all cases or for none, since labels may state it only where there is a box.
    """
    cases = sorted(truth.records, key=lambda case: natural(case.public_name))
    shown = cases if phase == "file" and truth.shape == "boxes" else []
    sizes = {case.public_name: list(case.size[:2]) for case in shown if case.size}
    image_ids = {
        case.id: case.image_number
        for case in shown
        if case.image_number is not None and not case.public_id
    }
    of_cases: Document = {"sizes": sizes, "image_ids": image_ids}
    schemes = [scheme.model_dump(mode="json") for scheme in truth.schemes]
    details: Document = {"schemes": schemes} if schemes else {}
    return details | {key: own for key, own in of_cases.items() if len(own) == len(cases)}


def image_sizes(truth: LesionTruth) -> dict[str, Size]:
    """The size of each image that `pack` wrote, under its public id, if all of them are known.

    A mask's own size is not public, since those of the cases with a lesion may be stored otherwise.
    """
    sizes = {case.public_id: case.size for case in truth.records if case.public_id and case.size}
    return sizes if len(sizes) == len(truth.records) else {}


def _renamed(cases: Sequence[CaseRecord], seed: int) -> list[CaseRecord]:
    ids = [case.id for case in cases]
    names = public_names("case", len(ids), ids, seed, 1)
    name_of = dict(zip(shuffled(ids, seed).tolist(), names, strict=True))
    return [case.model_copy(update={"public_id": name_of[n]}) for n, case in enumerate(cases)]


class _Sources(NamedTuple):
    """The organiser's own files. Each list has one for each case."""

    labelled: list[Path]
    """The images on which the lesions lie."""
    further: dict[str, list[Path]]
    """Those of each socket of `further_inputs`."""


def _find_sources(
    cases: Sequence[CaseRecord], folder: Path, settings: LesionSettings, messages: Messages
) -> _Sources:
    """Every file to be packed. One that is missing is refused before any is written."""
    paths = list_images(folder)
    labelled = find_case_images(cases, folder, paths, settings)
    further = find_further_images(cases, folder, paths, settings, messages)
    if turned := list(filter(is_turned_by_some, chain(labelled, *further.values()))):
        raise InputError(
            f"{folder}: in {counted(len(turned), 'image')} "
            f"({first_few([path.name for path in turned], 3)}), the EXIF data turns the picture. "
            "Only some tools heed that, so the lesions could lie either way. Save each picture as "
            "it was labelled, with no EXIF orientation."
        )
    return _Sources(labelled, further)


def _write_images(
    truth: LesionTruth,
    sources: _Sources,
    settings: LesionSettings,
    folder: Path,
    messages: Messages,
) -> tuple[LesionTruth, list[Finding]]:
    """Each case's image as `PUBLIC_ID`, and its further ones as `PUBLIC_ID/SOCKET`.

    They are written in the order of the public ids, so that their dates tell nothing. The
    result is the labels, with each mask laid on its image, and what showed in the images.
    """
    for_jobs = settings.submission == "algorithm"
    out = folder / ("stacks" if for_jobs else "images")
    named = sorted((str(case.public_id), number) for number, case in enumerate(truth.records))
    cases, cases_in_doubt, digests = list(truth.records), defaultdict(list), []
    for public_id, number in track(named, "Writing images", len(named)):
        case = truth.records[number]
        further = {f"{public_id}/{slug}": own[number] for slug, own in sources.further.items()}
        for name, path in {public_id: sources.labelled[number], **further}.items():
            is_scan = _is_scan(path, truth, settings)
            image = _read_scan(path, truth, settings, messages) if is_scan else _read_picture(path)
            if name == public_id:
                case = cases[number] = _on_its_image(case, truth.shape, image, path)
                if own := labelled(case):
                    digests.append((digest_of(SimpleITK.GetArrayViewFromImage(image)), own))
                if doubt := _doubt_about(image, case, truth):
                    cases_in_doubt[doubt].append(case.id)
            _refuse_mask(image, case, path)
            target = out / f"{name}.{'mha' if is_scan or for_jobs else 'png'}"
            target.parent.mkdir(parents=True, exist_ok=True)
            write_image(target, image, compressed=True)
    findings = list(about_copies(digests))
    for doubt, ids in cases_in_doubt.items():
        fault = f"In {counted(len(ids), 'case')} ({first_few(sorted(ids), 3)}), {doubt}."
        findings.append(Finding("units", "error", fault, _CHECK_THE_UNIT))
    return truth.with_records(cases), findings


def labelled(case: CaseRecord) -> LabelledCase | None:
    """The case with its lesions in any order, or `None` if it is excluded."""
    return None if case.left_out else LabelledCase(case.id, frozenset(map(repr, case.lesions)))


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
    return SimpleITK.GetImageFromArray(read_image(path, upright=True).pixels, isVector=True)


def _read_scan(path: Path, truth: LesionTruth, settings: LesionSettings, messages: Messages) -> Any:
    """A scan keeps its spacing, origin and direction, since points in millimetres depend on them.

    A 2D one with points or boxes in pixels gets a spacing of 1, so that those are its millimetres.
    """
    scan = read_scan(path)
    if path.suffix.lower() in (".jpg", ".jpeg"):  # SimpleITK passes over the EXIF rotation
        stored, scan = scan, _read_picture(path)
        scan.SetSpacing(stored.GetSpacing()[:: 1 if scan.GetSize() == stored.GetSize() else -1])
        if stored.GetNumberOfComponentsPerPixel() == 1:
            scan = SimpleITK.VectorIndexSelectionCast(scan, 0)
    for key in scan.GetMetaDataKeys():
        scan.EraseMetaData(key)
    if truth.axes == 2 and truth.shape != "maps" and settings.coordinates == "pixels":
        scan.CopyInformation(SimpleITK.Image(scan.GetSize(), SimpleITK.sitkUInt8))
        messages.note(
            "The lesions are taken to be in pixels, so the images get a spacing of 1. If they "
            'are in millimetres, set coordinates = "mm" and pack again.'
        )
    return scan


def _on_its_image(case: CaseRecord, shape: Shape, image: Any, path: Path) -> CaseRecord:
    """The case with its mask on the voxels of its image, since a job writes its map on those."""
    if case.size is None or (shape != "maps" and case.size == size_of(image)):
        return case
    size, geometry = size_of(image), Geometry.of(image)
    if shape != "maps":
        raise InputError(
            f"{path}: the image is stored at {size_in_words(size)}, but the boxes of "
            f"{quoted(case.id)} are on {size_in_words(case.size)}. Save it as it was labelled."
        )
    if (laid := laid_on(case, size, geometry)) is None:
        own, other = difference(size, geometry, case.size, case.geometry)
        raise InputError(
            f"{path}: the image has {own}, but the mask of {quoted(case.id)} has {other}. "
            "Resample the mask to its image, or if only its header is wrong, copy the image's."
        )
    return laid


def _refuse_mask(image: Any, case: CaseRecord, path: Path) -> None:
    """Masks and images often have the same names, and a slip would publish the labels."""
    if not case.lesions or case.size is None or size_of(image) != case.size:
        return
    filled = SimpleITK.GetArrayViewFromImage(image).reshape(*case.size[::-1], -1).any(axis=-1)
    has_as_many = np.count_nonzero(filled) == sum(lesion.voxels for lesion in case.lesions)
    if has_as_many and as_lesions(find_regions(filled), case.size) == case.lesions:
        raise UsageError(
            f"{path}: this is the case's mask, and --images are made public. Give the folder of "
            "the images."
        )


def _doubt_about(image: Any, case: CaseRecord, truth: LesionTruth) -> str | None:
    """Why an algorithm that is right on this image might hit nothing, as the end of a sentence."""
    if not case.lesions or truth.shape == "maps":
        return None
    places = np.array([lesion.place for lesion in case.lesions])
    indexes = centres_in_voxels(places, truth.form, Geometry.of(image))
    if are_outside(indexes, size_of(image)).any():
        return "a lesion lies outside the image"
    if (indexes < 2).all():
        return "every lesion lies in the image's first two pixels"
    return None
