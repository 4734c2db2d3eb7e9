"""Where an image's voxels lie, and how to lay one image on another voxel for voxel."""

from itertools import permutations, product
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from rarescore.arrays import Floats
from rarescore.files.stored import Checked

Size = tuple[int, int, int]
"""The voxels of a mask or map along x, y and z. A 2D image has one along z."""

_IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)
_IDENTITY_OF_NIFTI = (-1.0, 0.0, 0.0, 0.0, -1.0, 0.0, 0.0, 0.0, 1.0)
"""NIfTI's x and y point the other way, so this is how SimpleITK reads the affine `eye(4)`."""
_COSINE_OF_45 = 0.5**0.5


class Geometry(Checked):
    """An image's header in SimpleITK's terms, along three axes. The defaults are a bare array's."""

    origin: tuple[float, float, float] = (0, 0, 0)
    spacing: tuple[float, float, float] = (1, 1, 1)
    direction: Annotated[tuple[float, ...], Field(min_length=9, max_length=9)] = _IDENTITY
    """A matrix, row by row, with a column for each axis of the image."""

    @model_validator(mode="after")
    def _has_volume(self) -> Self:
        if not np.linalg.slogdet(self.steps).sign:
            raise ValueError("the axes must span a volume")
        return self

    @classmethod
    def of(cls, image: Any) -> "Geometry":
        """That of a SimpleITK image or header."""
        stated = image.GetDimension()
        axes, direction = min(stated, 3), np.eye(3)
        direction[:axes, :axes] = np.reshape(image.GetDirection(), (stated, stated))[:axes, :axes]
        origin, spacing = (*image.GetOrigin(), 0)[:3], (*image.GetSpacing(), 1)[:3]
        return cls.model_validate(
            {"origin": origin, "spacing": spacing, "direction": direction.ravel().tolist()}
        )

    def __str__(self) -> str:
        spacing, origin, direction = (
            " ".join(f"{number + 0:.5g}" for number in numbers)
            for numbers in (self.spacing, self.origin, self.direction)
        )
        return f"the spacing ({spacing}), origin ({origin}) and direction ({direction})"

    @property
    def steps(self) -> Floats:
        """A column for each axis, with the millimetres from one voxel to the next."""
        steps: Floats = np.reshape(self.direction, (3, 3)) * self.spacing
        return steps

    @property
    def is_bare(self) -> bool:
        """Whether this is what an array gets that is written with no geometry at all."""
        is_unit = self.origin == (0, 0, 0) and self.spacing == (1, 1, 1)
        return is_unit and self.direction in (_IDENTITY, _IDENTITY_OF_NIFTI)


class Grid(Geometry):
    """A geometry with the size of its image."""

    size: Size


class Turn(NamedTuple):
    """A change in the order and the sense of an image's axes."""

    axes: tuple[int, ...] = (0, 1, 2)
    """The old axis that becomes x, y and z."""
    flipped: tuple[bool, ...] = (False, False, False)
    """Which of the new axes run backwards."""

    def apply(self, voxels: NDArray[Any]) -> NDArray[Any]:
        """A view of the voxels, whose axes are z, y and x before and after."""
        along_xyz = voxels.T.transpose(self.axes)
        return np.flip(along_xyz, tuple(np.flatnonzero(self.flipped))).T


def turn_onto(
    size: Size, geometry: Geometry | None, target_size: Size, target: Geometry | None
) -> Turn | None:
    """The turn that lays each voxel of an image on one of the target, or `None` if none does.

    They are compared by index if a geometry is unknown or the image is bare. A bare target may have
    lost the image's header, so that holds for it too, unless the two have their axes otherwise.
    """
    by_index = Turn() if size == target_size else None
    if geometry is None or target is None or geometry.is_bare:
        return by_index
    with np.errstate(all="ignore"):
        turn = _turn_by_headers(size, geometry, target_size, target)
    cosines = np.reshape(np.multiply(geometry.direction, target.direction), (3, 3)).sum(axis=0)
    return turn or (by_index if target.is_bare and (cosines > _COSINE_OF_45).all() else None)


def size_in_words(size: Size) -> str:
    """A size such as '384 x 384 x 21'."""
    return " x ".join(map(str, size)).removesuffix(" x 1")


def difference(
    size: Size, geometry: Geometry | None, other_size: Size, other: Geometry | None
) -> tuple[str, str]:
    """What each of two images has that keeps them from fitting, such as 'the size 384 x 384'."""
    if size == other_size:
        return str(geometry), str(other)
    first, second = size_in_words(size), size_in_words(other_size)
    return f"the size {first}", second


def _turn_by_headers(
    size: Size, geometry: Geometry, target_size: Size, target: Geometry
) -> Turn | None:
    """The turn after which each corner of the image lies within that corner voxel of the target."""
    corners = np.array(list(product(*((0, length - 1) for length in size))))
    in_millimetres = corners @ geometry.steps.T + geometry.origin
    in_target = np.linalg.solve(target.steps, (in_millimetres - target.origin).T).T
    is_flat = np.equal(target_size, 1)  # a 2D image does not say where it lies along z
    for axes, flipped in product(permutations(range(3)), product((False, True), repeat=3)):
        if tuple(size[axis] for axis in axes) == target_size:
            turned = corners[:, axes]
            turned = np.where(flipped, np.subtract(target_size, 1) - turned, turned)
            if ((np.abs(turned - in_target) < 0.5) | is_flat).all():
                return Turn(axes, flipped)
    return None
