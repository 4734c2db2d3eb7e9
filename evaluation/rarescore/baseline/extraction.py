"""`baseline extract`: footage through a backbone into a folder of features."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from rarescore.arrays import Pixels, Singles
from rarescore.baseline.backbones import Extractor
from rarescore.baseline.features import FLIPPED, FRAMES, MANIFEST, Manifest
from rarescore.baseline.footage import Footage
from rarescore.errors import InputError, SubmissionError, UsageError
from rarescore.files.output import new_file, write_file
from rarescore.files.sources import is_litter
from rarescore.progress import track


class Shard(NamedTuple):
    """This process among those that torchrun started. They share files, and never talk."""

    rank: int
    size: int
    local_rank: int

    @classmethod
    def from_environment(cls) -> "Shard":
        """The only one, unless RANK and WORLD_SIZE say otherwise."""
        defaults = {"RANK": "0", "WORLD_SIZE": "1", "LOCAL_RANK": "0"}
        values = [os.environ.get(key, default) for key, default in defaults.items()]
        if not all(map(str.isdecimal, values)) or int(values[0]) >= int(values[1]):
            raise UsageError("RANK must be a whole number under WORLD_SIZE. Set both, or neither.")
        return cls(*map(int, values))


def clips(frames: Iterable[Pixels], length: int, stride: int) -> Iterator[Pixels]:
    """The clip around each frame: for 4 and 2, frames -4, -2, 0 and +2. The ends are repeated."""
    before, span = length // 2 * stride, (length - 1) * stride + 1

    def padded() -> Iterator[Pixels]:
        frame = None
        for number, frame in enumerate(frames):
            yield from [frame] * (1 if number else 1 + before)
        yield from [] if frame is None else [frame] * (span - 1 - before)

    window: deque[Pixels] = deque(maxlen=span)
    for frame in padded():
        window.append(frame)
        if len(window) == span:
            yield np.stack(list(window)[::stride])


def embed_all(
    extractor: Extractor, pictures: Iterable[Pixels], batch_size: int
) -> Iterator[Singles]:
    """The features of shrunk frames, a batch at a time."""
    stream = clips(pictures, extractor.origin.clip_frames, extractor.origin.clip_stride)
    while batch := list(islice(stream, batch_size)):
        yield extractor.embed(np.stack(batch))


def extract(
    footage: Sequence[Footage],
    manifest: Manifest,
    extractor: Extractor,
    out: Path,
    batch_size: int,
    shard: Shard,
) -> tuple[int, int]:
    """Write this shard's missing files. Says how many it wrote, and how many were there."""
    _claim(out, manifest)
    mine = footage[shard.rank :: shard.size]
    wanted = [each for each in mine if not (out / f"{each.name}.npy").exists()]
    faults = []
    for each in track(wanted, "Extracting") if shard.rank == 0 else wanted:
        try:
            _write(each, extractor, out, batch_size)
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise SubmissionError("\n".join(faults) + " The rest is done; the same command resumes.")
    return len(wanted), len(mine) - len(wanted)


def _claim(out: Path, manifest: Manifest) -> None:
    """Start a folder, or check that it holds the same kind of features."""
    # Listed first: another process writes the manifest before any other file.
    held = [p.stem for p in out.iterdir() if not is_litter(p.name)] if out.is_dir() else []
    if (out / MANIFEST).exists():
        old = Manifest.read(out / MANIFEST, "rarescore baseline extract")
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


def _write(footage: Footage, extractor: Extractor, out: Path, batch_size: int) -> None:
    """The plain file takes its name last, so that it alone says that a video is done."""
    name = f"{footage.name}.npy"
    paths = [out / name, out / FLIPPED / name][: 1 + extractor.origin.flip]
    with ExitStack() as stack:
        drafts = [stack.enter_context(new_file(path, force=True)) for path in paths]
        streams = [stack.enter_context(draft.open("wb")) for draft in drafts]
        rows = 0
        for views in embed_all(extractor, footage.pictures(extractor.shrink), batch_size):
            rows += views.shape[1]
            for stream, view in zip(streams, views, strict=True):
                _append(stream, view, rows)
        if footage.frames is not None:
            with new_file(out / FRAMES / name, force=True) as draft:
                np.save(draft, footage.frames)


def _append(stream: BinaryIO, rows: Singles, total: int) -> None:
    """Add rows to an .npy file. Its header leaves room for the count to grow."""
    stream.seek(0)
    header = {"descr": "<f4", "fortran_order": False, "shape": (total, rows.shape[1])}
    np.lib.format.write_array_header_1_0(stream, header)
    stream.seek(0, os.SEEK_END)
    stream.write(rows.astype("<f4").tobytes())
