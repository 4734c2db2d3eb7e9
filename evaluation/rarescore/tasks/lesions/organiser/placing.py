"""Where points and boxes lie in their image."""

from pathlib import Path
from typing import Any

import numpy as np

from rarescore.arrays import Bools, Floats
from rarescore.files.stacks import read_header
from rarescore.messages import InputError
from rarescore.tasks.lesions.geometry import Geometry
from rarescore.tasks.lesions.model import Shape
from rarescore.tasks.lesions.settings import LesionSettings


def centres_in_voxels(
    places: Floats, shape: Shape, image: Any, *, in_pixels: bool = False
) -> Floats:
    """The centre of each place as an index of a SimpleITK image or header. Shape (places, axes)."""
    centres = places if shape == "points" else np.mean(np.hsplit(places, 2), axis=0)
    axes, geometry = min(centres.shape[1], image.GetDimension()), Geometry.of(image)
    if in_pixels:
        return centres[:, :axes]
    offsets = np.zeros((len(centres), 3))
    offsets[:, :axes] = centres[:, :axes] - geometry.origin[:axes]
    return np.asarray(np.linalg.solve(geometry.steps, offsets.T).T[:, :axes], np.float64)


def are_outside(indexes: Floats, image: Any) -> Bools:
    """Which indexes lie outside an image, whether they count from a voxel's centre or corner."""
    sides = image.GetSize()[: indexes.shape[1]]
    return np.asarray(((indexes < -1) | (indexes > sides)).any(axis=1))


def require_in_image(places: Floats, image: Path, name: str, settings: LesionSettings) -> None:
    """Refuse marks whose centre lies outside their image, as those in the wrong unit do."""
    header = read_header(image)
    assert settings.shape is not None
    in_pixels = settings.in_pixels and (settings.axes or header.GetDimension()) == 2
    indexes = centres_in_voxels(places, settings.shape, header, in_pixels=in_pixels)
    if (is_outside := are_outside(indexes, header)).any():
        place = ", ".join(f"{coordinate:g}" for coordinate in places[is_outside][0])
        unit = "pixels" if in_pixels else "millimetres, by the image's origin and spacing"
        raise InputError(
            f"{name}: the mark at {place} lies outside the image. Give x first, and in {unit}. "
            "Drop any mark that lies in padding."
        )
