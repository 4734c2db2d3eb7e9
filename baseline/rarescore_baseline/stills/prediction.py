"""`baseline predict` on stills: a score for each image of a folder, or each frame of a stack."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from rarescore_baseline.devices import choose_device
from rarescore_baseline.features import MANIFEST, open_features
from rarescore_baseline.loading import Loader, batched
from rarescore_baseline.scorer import (
    Floats,
    Messages,
    Pixels,
    SubmissionError,
    UsageError,
    blame,
    csv_text,
    list_images,
    require_free,
    write_file,
)
from rarescore_baseline.stills.algorithm import read_job, write_job
from rarescore_baseline.stills.ensembles import Entry, open_entry
from rarescore_baseline.stills.frozen import FrozenRun, read_stills
from rarescore_baseline.stills.pooling import Pool, pooled_by_fold
from rarescore_baseline.stills.seen import known_images, warn_of_seen
from rarescore_baseline.thumbnails import thumbnail

_DECODED_AT_ONCE = 16


@dataclass(frozen=True)
class PredictRequest:
    """The runs that give the scores."""

    runs: Sequence[Path]
    pool: Pool | None
    moved_to: Sequence[str] | None
    """Where the backbones of one frozen run are now."""
    device: str | None
    force: bool


@dataclass(frozen=True)
class _Scored:
    names: list[str]
    scores: Floats
    thumbnails: Pixels | None


def predict_stack(request: PredictRequest, socket: str, messages: Messages) -> Path:
    """Act as an algorithm of the platform, and say which file was written."""
    device, entry = choose_device(request.device), _open(request, messages)
    frames = read_job()
    thumbnails = np.array(list(map(thumbnail, frames)))
    warn_of_seen(known_images([run.folder for run in entry.runs]), [], thumbnails, messages)
    return write_job(entry.scores(frames, device), socket, force=request.force)


def predict_table(
    request: PredictRequest, inputs: Sequence[Path], out: Path, messages: Messages
) -> int:
    """Write the scores of a folder of images, or of their features. Say how many there are."""
    require_free(out, force=request.force)
    device, entry = choose_device(request.device), _open(request, messages)
    if out.suffix.lower() != ".csv":
        raise UsageError(f"{out}: the scores of stills are written as .csv.")
    frozen, known = _only_frozen_run(entry), known_images([run.folder for run in entry.runs])
    if frozen and ((inputs[0] / MANIFEST).exists() or any(inputs[0].glob("*.npy"))):
        scored = _of_features(entry, frozen, inputs, device)
    else:
        comparable = any(each is not None for each in known.values())
        scored = _of_images(entry, inputs, device, with_thumbnails=comparable)
    warn_of_seen(known, scored.names, scored.thumbnails, messages)
    rows = zip(scored.names, scored.scores.tolist(), strict=True)
    write_file(out, csv_text([("filename", "score"), *rows]), force=request.force)
    return len(scored.names)


def _open(request: PredictRequest, messages: Messages) -> Entry:
    entry = open_entry(request.runs, request.pool)
    entry.warn_of_final_model(messages)
    if not request.moved_to:
        return entry
    if not (frozen := _only_frozen_run(entry)):
        raise UsageError("--model is for one run of `train`. Leave it out.")
    return replace(entry, runs=[replace(frozen, moved_to=request.moved_to)])


def _only_frozen_run(entry: Entry) -> FrozenRun | None:
    first, *others = entry.runs
    return first if isinstance(first, FrozenRun) and not others else None


def _of_features(
    entry: Entry, run: FrozenRun, folders: Sequence[Path], device: torch.device
) -> _Scored:
    if run.moved_to:
        raise UsageError("--model is for images and stacks. Leave it out.")
    backbones = run.heads.in_order(open_features(folders))
    names, features = read_stills(backbones)
    scores = pooled_by_fold([run.logits_of_features(features, device)], entry.pool)
    return _Scored(names=names, scores=scores, thumbnails=backbones[0].thumbnails())


def _of_images(
    entry: Entry, folders: Sequence[Path], device: torch.device, *, with_thumbnails: bool
) -> _Scored:
    with blame(UsageError):
        paths = list_images(folders[0])
    if len(folders) > 1 or not paths:
        raise UsageError(f"{folders[-1]}: give one folder that holds all the images.")
    with blame(SubmissionError):
        scores = entry.scores(paths, device)
    return _Scored(
        names=[path.relative_to(folders[0]).as_posix() for path in paths],
        scores=scores,
        thumbnails=_thumbnails(paths, device) if with_thumbnails else None,
    )


def _thumbnails(paths: Sequence[Path], device: torch.device) -> Pixels:
    # Only the thumbnails are wanted here, so the frames are made as small as can be.
    batches = Loader((1, 1), device).decode(list(batched(paths, _DECODED_AT_ONCE)), True)
    return np.concatenate([each.clone() for batch in batches for each in batch.thumbnails])
