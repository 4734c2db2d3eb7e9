"""What `extract` reads: video files, folders of numbered frames, and still images."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from rarescore_baseline.features import STILLS_PER_FILE
from rarescore_baseline.scorer import (
    InputError,
    Ints,
    Pixels,
    UsageError,
    first_few,
    is_junk,
    list_images,
    natural,
    printable,
    quoted,
    repeated,
)

_VIDEOS = (".mp4", ".avi", ".mov", ".mkv", ".mpg", ".mpeg", ".webm", ".m4v", ".wmv")
_SLACK_SECONDS = 0.5


@dataclass(frozen=True)
class Footage:
    """What goes into one file of features: a video file, or images in order."""

    name: str
    source: Path | Sequence[Path]
    frames: Ints | None = None


def video_frames(path: Path) -> Iterator[Pixels]:
    """Every frame of a video file."""
    count, packets, reached = 0, 0, 0.0
    try:
        # An open file, so that the name is never taken for an address.
        with path.open("rb") as stream, av.open(stream, "r") as container:
            video = container.streams.video[0]
            for packet in container.demux(video):
                packets += packet.size > 0
                for frame in packet.decode():
                    count, reached = count + 1, frame.time or reached
                    yield frame.to_ndarray(format="rgb24")
            # A cut-off file just ends early. Formats that count no frames state their seconds.
            timed = not video.frames and len(container.streams) == 1
            seconds = (container.duration or 0) / av.time_base if timed else 0
            slack = _SLACK_SECONDS + 2 / float(video.average_rate or 1)
            whole = count > 0 and packets >= video.frames and reached + slack >= seconds
    except (av.FFmpegError, OSError, IndexError):
        whole = False
    if not whole:
        raise InputError(
            f"{printable(str(path))}: the video is damaged or cut off after {count:,} frames. "
            "Copy it again."
        )


def find_videos(paths: Iterable[Path], by_name: bool) -> list[Footage]:
    """Video files and frame folders: those given, or those in a given folder."""
    found: list[Footage] = []
    for path in paths:
        if not path.is_dir():
            if not path.is_file():
                raise UsageError(f"{path}: there is no such file or folder. Check the path.")
            found.append(Footage(path.stem, path))
            continue
        files = (p for p in sorted(path.iterdir()) if p.is_file() and not is_junk(p.name))
        within = [Footage(p.stem, p) for p in files if p.suffix.lower() in _VIDEOS]
        folders: dict[Path, list[Path]] = {}
        for image in list_images(path):
            folders.setdefault(image.parent, []).append(image)
        within += [_numbered(folder, images, by_name) for folder, images in folders.items()]
        if not within:
            raise UsageError(f"{path}: there is no video and no image in it. Check the path.")
        found += within
    if twice := repeated([footage.name for footage in found]):
        raise UsageError(
            f"More than one video is called {first_few(twice)}. Name each file or folder after its "
            "video's id; for still images, add --stills."
        )
    return sorted(found, key=lambda footage: natural(footage.name))


def _numbered(folder: Path, images: Sequence[Path], by_name: bool) -> Footage:
    at: dict[int, Path] = {}
    for image in images:
        digits = re.search(r"([0-9]{1,15})\D*$", image.stem)
        if digits is None or at.setdefault(int(digits[1]), image) != image:
            raise UsageError(
                f"{folder}: {quoted(image.name)} ends in no frame number of its own. Number the "
                "frames of a video; for still images, add --stills."
            )
    frames = sorted(at)
    return Footage(
        folder.resolve().name, [at[n] for n in frames], np.array(frames) if by_name else None
    )


def find_stills(paths: Sequence[Path]) -> tuple[list[str], list[Footage]]:
    """The images under one folder, by their paths from it and in batches."""
    if len(paths) > 1 or not (images := list_images(paths[0])):
        raise UsageError(f"{paths[-1]}: with --stills, give one folder that holds all the images.")
    batches = [
        Footage(f"part-{first // STILLS_PER_FILE:06}", images[first : first + STILLS_PER_FILE])
        for first in range(0, len(images), STILLS_PER_FILE)
    ]
    return [image.relative_to(paths[0]).as_posix() for image in images], batches
