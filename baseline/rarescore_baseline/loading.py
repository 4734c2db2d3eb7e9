"""Frames on their way to a device: decoded in processes, copied beside the work, and stretched.

Frames are stretched to the model's size, not cropped, as a lesion may be at the edge. Pillow does
that, so single precision sees the same pixels everywhere. For mixed precision torch does it, on
the GPU if there is one. Its filter is the same and far quicker, but may round a value otherwise.
"""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader

from rarescore_baseline.borders import without_border
from rarescore_baseline.features import Precision
from rarescore_baseline.scorer import InputError, Pixels, Size, UsageError, read_image
from rarescore_baseline.thumbnails import thumbnail

Item = TypeVar("Item")
_LARGEST_COPIED = 1 << 19
"""A frame of more pixels is stretched before the copy, so that shared memory does not run out."""
_PLAIN_PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"\x08\x02\0\0\0"
_MOST_WORKERS, _FEWEST_BATCHES, _AHEAD = 16, 8, 64


class Decoded(NamedTuple):
    """A batch of files, as runs of frames of one shape; or what is wrong with one of them."""

    frames: list[Tensor]
    thumbnails: list[Tensor]
    fault: str = ""


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Lists of `size` items, and one of the rest."""
    stream = iter(items)
    while batch := list(islice(stream, size)):
        yield batch


def read_pixels(path: Path) -> Pixels:
    """As `read_image`. FFmpeg decodes a plain 8-bit RGB PNG in about half of Pillow's time."""
    if path.suffix.lower() == ".png" and path.is_file():
        import av

        with suppress(av.FFmpegError, OSError, ValueError):
            data = path.read_bytes()
            if (data[:16], data[24:29]) == _PLAIN_PNG and b"acTL" not in data.partition(b"IDAT")[0]:
                codec: Any = av.CodecContext.create("png", "r")
                codec.thread_count, codec.options = 1, {"err_detect": "crccheck+explode"}
                (frame,) = codec.decode(av.Packet(data))
                if frame.format.name == "rgb24":
                    return np.asarray(frame.to_ndarray())
    try:
        return read_image(path).pixels
    except InputError as error:
        raise InputError(f"{error} Replace it with one 8-bit image.") from None


@dataclass(frozen=True)
class Loader:
    """Gives batches as bytes on the device: frames by rows by columns by RGB."""

    size: Size
    device: torch.device
    precision: Precision = "float32"
    workers: int | None = None
    crop_border: bool = False

    def decode(self, batches: Sequence[Sequence[Path]], thumbnails: bool) -> Iterator[Decoded]:
        """Each batch of files, made ready for `upload` by processes that keep ahead."""
        files: Any = _Files(self, batches, thumbnails)
        workers = self._usual_workers(len(batches)) if self.workers is None else self.workers
        on_cuda = self.device.type == "cuda"
        try:
            yield from DataLoader(
                files, None, num_workers=workers, pin_memory=on_cuda, generator=torch.Generator()
            )
        except RuntimeError as error:
            if not workers or isinstance(error, torch.OutOfMemoryError):
                raise
            raise UsageError(
                "A process that decodes images has failed, most likely for want of shared memory. "
                "Give a container more with --shm-size, or use --workers 0."
            ) from None

    def upload(self, batch: Decoded) -> Tensor:
        """The batch on the device, at the model's size."""
        if batch.fault:
            raise InputError(batch.fault)
        runs = batch.frames
        if self.device.type == "cuda":
            # On a stream of its own, the copy overlaps the work on the batch before.
            work, copying = torch.cuda.current_stream(), _copy_stream(self.device)
            with torch.cuda.stream(copying):
                runs = [run.pin_memory().to(self.device, non_blocking=True) for run in runs]
            work.wait_stream(copying)
            for run in runs:
                run.record_stream(work)
        return torch.cat([stretch(run.to(self.device), self.size) for run in runs])

    def of_frames(self, frames: Iterable[Pixels], batch_size: int) -> Iterator[Tensor]:
        """Batches of a video or a stack. Threads keep a little ahead of the reader."""

        def prepared() -> Iterator[Pixels]:
            with ThreadPoolExecutor(8) as pool:
                jobs = (pool.submit(self.prepare, frame) for frame in frames)
                waiting = deque(islice(jobs, _AHEAD))
                while waiting:
                    waiting.extend(islice(jobs, 1))
                    yield waiting.popleft().result()

        return (self.upload(Decoded(_runs(b), [])) for b in batched(prepared(), batch_size))

    def of_images(self, images: Sequence[Path] | Pixels, batch_size: int) -> Iterator[Tensor]:
        """Batches of image files, or of a stack."""
        if isinstance(images, np.ndarray):
            return self.of_frames(images, batch_size)
        return map(self.upload, self.decode(list(batched(images, batch_size)), False))

    def prepare(self, pixels: Pixels) -> Pixels:
        """A frame at the model's size, unless the device is to see to that."""
        if self.crop_border:
            pixels = without_border(pixels)
        if self.precision == "float32":
            return np.asarray(Image.fromarray(pixels).resize(self.size, Image.Resampling.BICUBIC))
        if self.device.type == "cuda" and pixels.size <= 3 * _LARGEST_COPIED:
            return pixels
        frame = torch.tensor(pixels)[None].movedim(-1, 1)
        frame = functional.interpolate(frame, self.size[::-1], mode="bicubic", antialias=True)
        return frame[0].movedim(0, -1).numpy()

    def _usual_workers(self, batches: int) -> int:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        share = (cores or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        if self.device.type == "cpu":  # the network needs cores too
            share = (share + 1) // 2
        return min(share, _MOST_WORKERS) if batches >= _FEWEST_BATCHES else 0


def stretch(pixels: Tensor, size: Size) -> Tensor:
    """As Pillow's bicubic filter: along the rows and then the columns, rounding after each."""
    if pixels.shape[1:3] == size[::-1]:
        return pixels
    values = pixels.movedim(-1, 1).float()
    for shape in ((pixels.shape[1], size[0]), size[::-1]):
        values = functional.interpolate(values, shape, mode="bicubic", antialias=True)
        values = values.round_().clamp_(0, 255)
    return values.byte().movedim(1, -1)


@cache
def _copy_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)  # type: ignore[no-untyped-call]


def _runs(frames: Iterable[Pixels]) -> list[Tensor]:
    return [torch.from_numpy(np.stack(list(run))) for _, run in groupby(frames, np.shape)]


@dataclass(frozen=True)
class _Files:
    """What a decoding process works through."""

    loader: Loader
    batches: Sequence[Sequence[Path]]
    thumbnails: bool

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, number: int) -> Decoded:
        frames, thumbnails = [], []
        try:
            for pixels in map(read_pixels, self.batches[number]):
                frames.append(self.loader.prepare(pixels))
                thumbnails += [thumbnail(pixels)] if self.thumbnails else []
        except InputError as error:
            return Decoded([], [], str(error))
        return Decoded(_runs(frames), _runs(thumbnails))
