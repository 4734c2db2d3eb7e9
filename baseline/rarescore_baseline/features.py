"""A folder of features: one backbone's .npy file for each video, or for each batch of stills.

`extract` adds features.json. Beside the files, flipped/ may hold the features of the mirrored
frames, and frames/ each row's frame number; without it, row n is frame n. For stills, thumbnails/
holds what near-duplicates are found by.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from rarescore_baseline.ordering import seeded_order
from rarescore_baseline.scorer import (
    Checked,
    Ints,
    Pixels,
    Singles,
    Stored,
    SubmissionError,
    UsageError,
    counted,
    first_few,
    is_junk,
    printable,
    quoted,
    repeated,
)

MANIFEST = "features.json"
FLIPPED, FRAMES, THUMBNAILS = "flipped", "frames", "thumbnails"
STILLS_PER_FILE = 512
THUMBNAIL_SIDE = 32
Precision = Literal["float32", "bfloat16", "float16"]
Preprocessing = Literal["model", "mean-std"]


class Origin(Checked):
    """How features were made. The defaults are those of format 1, which lacks their keys."""

    model: str
    size: tuple[int, int]
    clip_frames: int = Field(ge=1)
    clip_stride: int = Field(ge=1)
    flip: bool
    probe: list[float]
    """Sums of what the model gives for a fixed picture. They tell its weights apart."""
    weights: str | None = None
    preprocessing: Preprocessing = "mean-std"
    """`model` where the model's image processor does more than apply its mean and deviation."""
    precision: Precision = "float32"

    def matches(self, other: "Origin") -> bool:
        """Whether features of the two are alike, whatever the model is called or runs on."""
        keys = {"size", "clip_frames", "clip_stride", "flip", "preprocessing"}
        if self.model_dump(include=keys) != other.model_dump(include=keys):
            return False
        ours, theirs = np.array(self.probe), np.array(other.probe)
        same_shape = ours.shape == theirs.shape
        return same_shape and bool(np.linalg.norm(ours - theirs) <= 0.02 * np.linalg.norm(ours))


class Manifest(Stored):
    """features.json."""

    format_version: Literal[1, 2]
    origin: Origin
    numbering: Literal["name", "position"] = "name"
    files: list[str]
    """The files that a finished extraction has, less their extension."""
    stills: list[str] | None = None
    """The paths of still images, in the order of the rows."""


@dataclass(frozen=True)
class Features:
    """A folder of features, from `extract` or from anywhere else."""

    folder: Path
    manifest: Manifest | None
    files: Sequence[str]

    @property
    def name(self) -> str:
        """What this backbone is called: the name of its folder."""
        return self.folder.resolve().name

    @cached_property
    def width(self) -> int:
        """The number of values in a row."""
        return int(_mapped(self.folder / f"{self.files[0]}.npy").shape[-1])

    @cached_property
    def flipped(self) -> bool:
        """Whether the features of mirrored frames are there too."""
        return self.manifest.origin.flip if self.manifest else (self.folder / FLIPPED).is_dir()

    def views(self, file: str) -> list[NDArray[Any]]:
        """One file's rows, mapped from the disk: as they are, then flipped if there are such."""
        folders = [self.folder, self.folder / FLIPPED][: 1 + self.flipped]
        views = [np.atleast_2d(_mapped(folder / f"{file}.npy")) for folder in folders]
        for folder, view in zip(folders, views, strict=True):
            if view.shape != (len(views[0]), self.width):
                raise SubmissionError(
                    f"{folder / file}.npy: the shape is {view.shape}, not "
                    f"{len(views[0]), self.width}. Save one row per frame, all of one width."
                )
        return views

    def frames(self, video: str) -> Ints:
        """The frame number of each row."""
        rows, path = len(self.views(video)[0]), self.folder / FRAMES / f"{video}.npy"
        if not path.exists():
            return np.arange(rows)
        given = _mapped(path)
        frames = given.astype(np.int64) if given.dtype.kind in "iu" else np.empty(0, np.int64)
        if frames.shape != (rows,) or frames[0] < 0 or (np.diff(frames) < 1).any():
            raise SubmissionError(f"{path}: give {rows:,} rising integers from 0 up, one per row.")
        return np.array(frames)

    def finite(self, file: str, rows: NDArray[Any]) -> Singles:
        """Rows that were read from a file, checked and in single precision."""
        with np.errstate(over="ignore"):
            values = np.array(rows, dtype=np.float32)
        if not np.isfinite(values).all():
            raise SubmissionError(
                f"{self.folder / file}.npy: it, or its flipped twin, holds NaN or infinite values. "
                "Extract it again, in single precision."
            )
        return values

    def stills(self) -> tuple[list[str], Singles]:
        """The names of still images, and their features as views by images by values."""
        if self.manifest and self.manifest.stills is None:
            raise UsageError(f"{self.folder}: these are features of videos. Extract with --stills.")
        parts = [self.finite(file, np.array(self.views(file))) for file in self.files]
        names = self.manifest.stills if self.manifest and self.manifest.stills else list(self.files)
        features = np.concatenate(parts, axis=1)
        if features.shape[1] != len(names):
            raise SubmissionError(
                f"{self.folder}: there are {counted(features.shape[1], 'row')} for "
                f"{counted(len(names), 'image')}. Save one vector per image, named after it."
            )
        return names, features

    def thumbnails(self) -> Pixels | None:
        """A row for each still image, if `extract` kept them."""
        paths = [self.folder / THUMBNAILS / f"{file}.npy" for file in self.files]
        if not all(path.exists() for path in paths):
            return None
        for file, path in zip(self.files, paths, strict=True):
            if _mapped(path).shape != (len(self.views(file)[0]), THUMBNAIL_SIDE**2):
                raise SubmissionError(
                    f"{path}: this does not fit the features. Extract them again."
                )
        return np.concatenate(list(map(_mapped, paths)))


def open_features(folders: Sequence[Path]) -> list[Features]:
    """The features of each backbone. All must cover the same files."""
    opened = list(map(_open, folders))
    if twice := repeated([each.name for each in opened]):
        raise UsageError(
            f"Two folders are called {quoted(twice[0])}. Name each after its backbone."
        )
    for other in opened[1:]:
        if odd := sorted(set(other.files) ^ set(opened[0].files)):
            raise SubmissionError(
                f"{other.folder} and {opened[0].folder} differ in {first_few(odd)}. Extract the "
                "same videos or images with every backbone."
            )
    return opened


def shared_frames(backbones: Sequence[Features], video: str) -> Ints:
    """A video's frame numbers, which must be the same for every backbone."""
    first, *others = (backbone.frames(video) for backbone in backbones)
    for backbone, frames in zip(backbones[1:], others, strict=True):
        if not np.array_equal(first, frames):
            raise SubmissionError(
                f"{backbone.folder / video}.npy: its {counted(len(frames), 'frame')} are not the "
                f"{len(first):,} of {backbones[0].folder}. Extract the same frames with each."
            )
    return first


def require_videos(backbones: Sequence[Features]) -> None:
    """Refuse the features of still images."""
    for backbone in backbones:
        if backbone.manifest and backbone.manifest.stills:
            raise UsageError(f"{backbone.folder}: these are features of stills, not of videos.")


def _open(folder: Path) -> Features:
    files = sorted((p.stem for p in folder.glob("*.npy") if not is_junk(p.name)), key=seeded_order)
    manifest = None
    if (folder / MANIFEST).exists():
        manifest = Manifest.read(folder / MANIFEST, "rarescore baseline extract")
        if missing := sorted(set(manifest.files) - set(files)):
            raise SubmissionError(
                f"{folder}: the extraction lacks {first_few(missing)}. Run `baseline extract` "
                "again to finish it."
            )
    if not files:
        raise UsageError(f"{folder}: there is no .npy file in it. Give a folder of features.")
    return Features(folder, manifest, files)


def _mapped(path: Path) -> NDArray[Any]:
    try:
        array: NDArray[Any] = np.lib.format.open_memmap(path, mode="r")
    except Exception as error:  # numpy's header parser raises errors of many kinds
        cause = getattr(error, "strerror", None) or "it is cut off, pickled or no .npy file"
        raise SubmissionError(
            f"{printable(str(path))}: cannot be read ({cause}). Save the numbers with numpy.save."
        ) from None
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2) or not array.size:
        raise SubmissionError(
            f"{printable(str(path))}: it holds {array.dtype} of shape {array.shape}. Save numbers, "
            "with one row per frame."
        )
    return array
