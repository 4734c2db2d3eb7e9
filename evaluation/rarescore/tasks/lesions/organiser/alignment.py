"""Whether a case's lesions fit the image that `pack` is about to publish."""

from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK

from rarescore.display import quoted
from rarescore.messages import InputError, UsageError
from rarescore.tasks.lesions.inputs.images import size_in_words, size_of
from rarescore.tasks.lesions.model import CaseRecord, LesionTruth
from rarescore.tasks.lesions.regions import as_lesions, find_regions

_CHECK_THE_UNIT = (
    'Check the unit of the labels. Millimetres need coordinates = "mm" on 2D images, and images '
    "that state their spacing."
)


def require_size_of_mask(image: Any, case: CaseRecord, path: Path) -> None:
    """A job writes its map at the size of its image, and every such map would be refused."""
    if case.size is not None and size_of(image) != case.size:
        raise InputError(
            f"{path}: the image has the size {size_in_words(size_of(image))}, but the mask of "
            f"{quoted(case.id)} has {size_in_words(case.size)}. Resample the mask to its image."
        )


def refuse_mask(image: Any, case: CaseRecord, path: Path) -> None:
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


def doubt_about(image: Any, case: CaseRecord, truth: LesionTruth) -> str | None:
    """Why an algorithm that is right on this image might hit nothing, as the end of a sentence."""
    if not case.lesions:
        return None
    if truth.shape == "maps":
        return _about_direction(image, case)
    places = np.array([lesion.place for lesion in case.lesions])
    centres = places if truth.shape == "points" else np.mean(np.hsplit(places, 2), axis=0)
    return _about_centres(image, centres.tolist())


def _about_direction(image: Any, case: CaseRecord) -> str | None:
    if not case.is_turned_against(image.GetDirection()):
        return None
    return (
        "the axes of the mask point another way than those of the image. Maps are matched by "
        "array index, so resample the mask to its image."
    )


def _about_centres(image: Any, centres: list[list[float]]) -> str | None:
    axes = min(len(centres[0]), image.GetDimension())
    rest_of_origin = image.GetOrigin()[axes:]
    indexes = np.array(
        [
            image.TransformPhysicalPointToContinuousIndex([*centre[:axes], *rest_of_origin])[:axes]
            for centre in centres
        ]
    )
    if ((indexes < -1) | (indexes > image.GetSize()[:axes])).any():
        return f"a lesion lies outside the image. {_CHECK_THE_UNIT}"
    if (indexes < 2).all():
        return f"every lesion lies in the image's first two pixels. {_CHECK_THE_UNIT}"
    return None
