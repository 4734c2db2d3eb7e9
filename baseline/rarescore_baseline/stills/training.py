"""The frozen entry: heads for each fold, on the features of one or more backbones.

A fold's logit is the mean of all its heads' outputs: five logits and one novelty score for each
backbone. Its recalibration comes from a second set of heads, which an inner split is kept from.
"""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from rarescore_baseline import trained
from rarescore_baseline.features import Features
from rarescore_baseline.heads import Schedule, fit
from rarescore_baseline.scorer import Bools, Floats, Ints, Messages, Singles, new_folder
from rarescore_baseline.stills.frozen import Pair, head_outputs, joint_logit
from rarescore_baseline.stills.labelled import Labelled
from rarescore_baseline.stills.novelty import Novelty
from rarescore_baseline.stills.out_of_fold import OutOfFold
from rarescore_baseline.stills.seen import remember


def train_on_stills(
    backbones: Sequence[Features],
    features: Sequence[Singles],
    data: Labelled,
    schedule: Schedule,
    device: torch.device,
    out: Path,
    messages: Messages,
) -> OutOfFold:
    """Train every fold, and write the run. `features` follow the order of the labels."""

    def fitted(rows: Ints, title: str) -> list[Pair]:
        positive, group = data.positive[rows], data.folds.group[rows]
        return [
            _fit(views[:, rows], positive, group, schedule, device, title) for views in features
        ]

    def outputs_of(pairs: Sequence[Pair], rows: Ints) -> Floats:
        return head_outputs(pairs, [views[:, rows] for views in features])

    outputs, logits = np.empty((2, len(data.ids))), np.empty((1, len(data.ids)))
    modules: dict[str, torch.nn.Module] = {}
    maps = []
    with new_folder(out) as draft:
        for number, split in enumerate(data.folds.splits):
            title, inner = f"Fold {number + 1} of {len(data.folds.names)}", np.empty(0)
            if len(split.validation):
                inner = joint_logit(outputs_of(fitted(split.training, title), split.validation))
            else:
                messages.note("Too few patients for an inner split: the scores' scale is a guess.")
            maps.append(data.recalibration(split.validation, inner))
            pairs = fitted(np.union1d(split.training, split.validation), title)
            for place, pair in enumerate(pairs):
                modules[f"{place}.{number}"], modules[f"novelty.{place}.{number}"] = pair
            outputs[:, split.held_out] = own = outputs_of(pairs, split.held_out)
            logits[0, split.held_out] = maps[-1].apply(joint_logit(own))
        description = trained.Description(
            format_version=2,
            kind="stills",
            backbones=list(map(trained.BackboneRecord.of, backbones)),
            schedule=asdict(schedule),
            folds=len(maps),
            ratio=data.ratio,
            calibrations=maps,
        )
        trained.save(draft, description, modules)
        extra = {"supervised": outputs[0], "novelty": outputs[1], "raw": joint_logit(outputs)}
        table = data.out_of_fold(logits)
        table.write(draft, "mean", extra)
        if data.thumbnails is not None:
            remember(draft, data.thumbnails)
    return table


def _fit(
    views: Singles,
    positive: Bools,
    group: Ints,
    schedule: Schedule,
    device: torch.device,
    title: str,
) -> Pair:
    def gather(rows: Ints, flipped: Bools) -> Singles:
        return np.asarray(views[flipped * (len(views) - 1), rows])

    ensemble = fit(gather, positive[:, None], schedule, device, title)
    return ensemble, Novelty.fit(views[0, ~positive], group[~positive])
