"""`baseline extract`: footage through a backbone into a folder of features."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
import torch
from torch import Tensor

from rarescore_baseline.backbones import Extractor, open_backbone
from rarescore_baseline.devices import (
    Shard,
    choose_device,
    fastest_precision,
    memory_advice,
    usual_batch,
)
from rarescore_baseline.features import FLIPPED, FRAMES, MANIFEST, THUMBNAILS, Manifest
from rarescore_baseline.footage import Footage, find_stills, find_videos, video_frames
from rarescore_baseline.loading import Decoded, Loader, batched
from rarescore_baseline.model_options import ModelOptions
from rarescore_baseline.scorer import (
    InputError,
    Singles,
    SubmissionError,
    UsageError,
    blame,
    is_junk,
    new_file,
    track,
    write_file,
)


@dataclass(frozen=True)
class ExtractRequest:
    """Footage, a model and a folder. `None` stands for a flag that was not given."""

    inputs: Sequence[Path]
    stills: bool
    numbering: Literal["name", "position"]
    model: str
    size: int | None
    options: ModelOptions
    clip: bool
    clip_frames: int | None
    clip_stride: int | None
    flip: bool | None
    batch_size: int | None
    out: Path


@dataclass(frozen=True)
class Extracted:
    """How many videos or still images this process extracted, and how many it found done."""

    new: int
    earlier: int
    device: torch.device
    shard: Shard


def extract(request: ExtractRequest) -> Extracted:
    """Write this process's share of the features that the folder lacks."""
    if not request.clip and (request.clip_frames or request.clip_stride):
        raise UsageError("--clip-frames and --clip-stride need --clip.")
    stills = None
    with blame(UsageError):
        if request.stills:
            stills, footage = find_stills(request.inputs)
        else:
            footage = find_videos(request.inputs, request.numbering == "name")
    shard = Shard.from_environment()
    device = choose_device(request.options.device, shard.local_rank)
    extractor = _extractor(request, device)
    manifest = Manifest(
        format_version=2,
        origin=extractor.origin,
        numbering=request.numbering,
        files=sorted(each.name for each in footage),
        stills=stills,
    )
    _claim(request.out, manifest)
    share = footage[shard.rank :: shard.size]
    missing = [each for each in share if not (request.out / f"{each.name}.npy").exists()]
    with memory_advice():
        _extract_files(missing, extractor, request, shows_progress=shard.rank == 0)

    def count(files: Sequence[Footage]) -> int:
        return sum(len(f.source) if stills and not isinstance(f.source, Path) else 1 for f in files)

    new = count(missing)
    return Extracted(new=new, earlier=count(share) - new, device=device, shard=shard)


def _extractor(request: ExtractRequest, device: torch.device) -> Extractor:
    """The backbone. A folder that is resumed keeps its preprocessing and its precision."""
    if earlier := _earlier_manifest(request.out):
        preprocessing, precision = earlier.origin.preprocessing, earlier.origin.precision
    else:
        preprocessing = "model"
        precision = fastest_precision(device) if device.type == "cuda" else "float32"
    source = request.options.source(request.model, request.size, preprocessing)
    if request.clip:
        backbone = open_backbone(source, device, request.clip_frames or 4, request.clip_stride or 2)
    else:
        backbone = open_backbone(source, device)
    flip = request.clip if request.flip is None else request.flip
    return Extractor(backbone, flip, request.options.precision or precision)


def clips(frames: Iterable[Tensor], length: int, stride: int) -> Iterator[Tensor]:
    """The clip around each frame: for 4 and 2, frames -4, -2, 0 and +2. The ends are repeated."""
    before, span = length // 2 * stride, (length - 1) * stride + 1

    def padded() -> Iterator[Tensor]:
        frame = None
        for number, frame in enumerate(frames):
            yield from [frame] * (1 if number else 1 + before)
        yield from [] if frame is None else [frame] * (span - 1 - before)

    window: deque[Tensor] = deque(maxlen=span)
    for frame in padded():
        window.append(frame)
        if len(window) == span:
            yield torch.stack(list(window)[::stride])


def _earlier_manifest(out: Path) -> Manifest | None:
    """What an extraction that is to be resumed says of itself."""
    path = out / MANIFEST
    return Manifest.read(path, "rarescore baseline extract") if path.exists() else None


def _extract_files(
    wanted: Sequence[Footage], extractor: Extractor, request: ExtractRequest, shows_progress: bool
) -> None:
    """Write a file for each. One that cannot be read is reported once the others are done."""
    origin = extractor.origin
    batch_size = request.batch_size or max(1, usual_batch(extractor.device) // origin.clip_frames)
    files = {
        each.name: list(batched(each.source, batch_size))
        for each in wanted
        if not isinstance(each.source, Path)
    }
    # One loader serves all files, so that its processes never pause between two.
    loader = Loader(origin.size, extractor.device, origin.precision, request.options.workers)
    decoded = loader.decode(list(chain(*files.values())), request.stills)

    def uploaded(batches: Iterable[Decoded], thumbnails: list[Tensor]) -> Iterator[Tensor]:
        for batch in batches:
            thumbnails += [each.clone() for each in batch.thumbnails]
            yield loader.upload(batch)

    faults = []
    for each in track(wanted, "Extracting") if shows_progress else wanted:
        own = islice(decoded, len(files.get(each.name, ())))
        thumbnails: list[Tensor] = []
        if isinstance(each.source, Path):
            batches = loader.of_frames(video_frames(each.source), batch_size)
        else:
            batches = uploaded(own, thumbnails)
        if origin.clip_frames > 1:
            stream = clips(chain.from_iterable(batches), origin.clip_frames, origin.clip_stride)
            batches = map(torch.stack, batched(stream, batch_size))
        try:
            _write(each, extractor.embed(batches), origin.flip, thumbnails, request.out)
        except InputError as error:
            faults += [str(error), *(batch.fault for batch in own if batch.fault)]
    if faults:
        raise SubmissionError("\n".join(faults) + " The rest is done; the same command resumes.")


def _claim(out: Path, manifest: Manifest) -> None:
    """Start a folder, or check that it holds the same kind of features."""
    # Listed first: another process writes the manifest before any other file.
    held = [p.stem for p in out.iterdir() if not is_junk(p.name)] if out.is_dir() else []
    if old := _earlier_manifest(out):
        alike = (old.numbering, old.stills) == (manifest.numbering, manifest.stills)
        if not (alike and old.origin.matches(manifest.origin)):
            raise UsageError(
                f"{out}: this holds features of another model, other flags or other stills "
                f"({old.origin.model}). Choose a new folder."
            )
        files = {*manifest.files, *(name for name in old.files if name in held)}
        manifest = manifest.model_copy(update={"files": sorted(files)})
    elif held:
        raise UsageError(
            f"{out}: this holds files that `extract` did not write. Choose a new name."
        )
    write_file(out / MANIFEST, manifest.to_json(), force=True)


def _write(
    footage: Footage, batches: Iterable[Singles], flip: bool, thumbnails: list[Tensor], out: Path
) -> None:
    """The plain file takes its name last, so that it alone says that a video is done."""
    name = f"{footage.name}.npy"
    paths = [out / name, out / FLIPPED / name][: 1 + flip]
    with ExitStack() as stack:
        drafts = [stack.enter_context(new_file(path, force=True)) for path in paths]
        streams = [stack.enter_context(draft.open("wb")) for draft in drafts]
        rows = 0
        for views in batches:
            rows += views.shape[1]
            for stream, view in zip(streams, views, strict=True):
                _append(stream, view, rows)
        small = np.concatenate(thumbnails) if thumbnails else None
        for folder, array in ((FRAMES, footage.frames), (THUMBNAILS, small)):
            if array is not None:
                with new_file(out / folder / name, force=True) as draft:
                    np.save(draft, array)


def _append(stream: BinaryIO, rows: Singles, total: int) -> None:
    """Add rows to an .npy file. Its header leaves room for the count to grow."""
    stream.seek(0)
    header = {"descr": "<f4", "fortran_order": False, "shape": (total, rows.shape[1])}
    np.lib.format.write_array_header_1_0(stream, header)
    stream.seek(0, os.SEEK_END)
    stream.write(rows.astype("<f4").tobytes())
