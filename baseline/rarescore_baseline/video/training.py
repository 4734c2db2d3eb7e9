"""Training heads on the features of videos, and their probabilities for each frame."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from rarescore_baseline import trained
from rarescore_baseline.features import Features, open_features, require_videos, shared_frames
from rarescore_baseline.heads import HEADS, Ensemble, Gather, Schedule, fit
from rarescore_baseline.scorer import (
    Bools,
    Events,
    Ints,
    Messages,
    Singles,
    UsageError,
    counted,
    first_few,
    new_folder,
)
from rarescore_baseline.video.probabilities import Evidence
from rarescore_baseline.video.targets import frame_targets, labelled_rows
from rarescore_baseline.video.tuning import Video

_ROWS_AT_ONCE = 8192


def train_on_videos(
    backbones: Sequence[Features],
    truth: Events,
    videos: Sequence[str],
    every: int,
    schedule: Schedule,
    device: torch.device,
    out: Path,
    messages: Messages,
) -> int:
    """Train on each `every`-th labelled row of these videos, and say how many rows that is."""
    rows, parts, outside = {}, [], 0
    for video in videos:
        frames = shared_frames(backbones, video)
        labelled = np.arange(len(frames))[labelled_rows(truth, video, frames)]
        outside += len(frames) - len(labelled)
        rows[video] = labelled[::every]
        parts.append(frame_targets(truth, video, frames[rows[video]]).T)
    targets = np.concatenate(parts)
    if outside:
        messages.note(f"Left out {counted(outside, 'frame')} before a first event or after a last.")
    if unseen := [truth.label_names[label] for label in np.flatnonzero(~targets.any(axis=0))]:
        messages.note(f"No training frame shows {first_few(unseen, 20)}.")
    description = trained.Description(
        format_version=2,
        kind="videos",
        backbones=list(map(trained.BackboneRecord.of, backbones)),
        schedule={**asdict(schedule), "every": every},
        labels=list(truth.label_names),
        trained_on=list(videos),
    )
    with new_folder(out) as draft:
        ensembles = {
            str(number): fit(_gatherer(each, rows), targets, schedule, device, each.name)
            for number, each in enumerate(backbones)
        }
        trained.save(draft, description, ensembles)
    return len(targets)


def _gatherer(features: Features, rows_of: Mapping[str, Ints]) -> Gather:
    """Training rows are numbered through all videos. Each file is read in rising order."""
    names, within = list(rows_of), np.concatenate(list(rows_of.values()))
    video = np.repeat(np.arange(len(names)), [len(rows) for rows in rows_of.values()])

    def gather(rows: Ints, flipped: Bools) -> Singles:
        found = np.empty((len(rows), features.width), dtype=np.float32)
        source = 2 * video[rows] + (flipped & features.flipped)
        order = np.lexsort((rows, source))
        for places in np.split(order, np.flatnonzero(np.diff(source[order])) + 1):
            number, side = divmod(int(source[places[0]]), 2)
            view = features.views(names[number])[side]
            found[places] = features.finite(names[number], view[within[rows[places]]])
        return found

    return gather


def evidence_of_heads(
    folders: Sequence[Path], heads: trained.Trained, device: torch.device
) -> Evidence:
    """What each head says of each frame. A frame and its flip get the mean of their two."""
    description = heads.description
    if description.kind != "videos":
        raise UsageError(f"{heads.folder}: these heads are for stills, which need no decoder.")
    backbones = heads.in_order(open_features(folders))
    require_videos(backbones)
    classes = len(description.labels)
    ensembles = [
        heads.restore(Ensemble(each.width, classes), str(number)).to(device)
        for number, each in enumerate(backbones)
    ]

    def probabilities(features: Features, ensemble: Ensemble, video: str) -> Singles:
        views = features.views(video)
        found = np.zeros((len(HEADS), classes, len(views[0])), dtype=np.float32)
        for view in views:
            for first in range(0, len(view), _ROWS_AT_ONCE):
                rows = slice(first, first + _ROWS_AT_ONCE)
                logits = ensemble.logits(features.finite(video, view[rows]))
                found[..., rows] += logits.sigmoid().permute(0, 2, 1).numpy() / len(views)
        return found

    def read(video: str) -> Video:
        pairs = zip(backbones, ensembles, strict=True)
        members = [probabilities(features, ensemble, video) for features, ensemble in pairs]
        return Video(video, shared_frames(backbones, video), members)

    return Evidence(
        label_names=description.labels,
        members={backbone.name: HEADS for backbone in description.backbones},
        videos=backbones[0].files,
        read=read,
        heads_id=description.weights_sha256,
        trained_on=description.trained_on,
    )
