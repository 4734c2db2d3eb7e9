"""The stills entry as an algorithm of the platform: one stack in, one score per frame out."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from rarescore import grand_challenge as platform
from rarescore.arrays import Singles
from rarescore.baseline.backbones import Extractor
from rarescore.baseline.extraction import embed_all
from rarescore.baseline.stills.training import score_stills
from rarescore.baseline.trained import Trained
from rarescore.display import counted, quoted
from rarescore.errors import SubmissionError, UsageError, blame
from rarescore.files import stacks
from rarescore.files.output import write_file
from rarescore.results import to_json

_BATCH_SIZE = 16


def run_job(
    heads: Trained, models: Sequence[str] | None, socket: str, device: torch.device, force: bool
) -> Path:
    """Score the stack in the job's input folder. `models` replace the names used in training."""
    folder = Path(os.environ.get("RARESCORE_INPUT", platform.INPUT))
    found = [path for path in folder.rglob("*") if path.suffix.lower() in stacks.SUFFIXES]
    if len(found) != 1:
        raise UsageError(
            f"{folder}: a job has one stack, but there are {len(found)}. Run this under "
            "`rarescore rehearse`, or give folders of features and --out."
        )
    backbones = heads.description.backbones
    if models and len(models) != len(backbones):
        raise UsageError(
            f"Give --model once for each of the {counted(len(backbones), 'backbone')}."
        )
    with blame(SubmissionError):
        frames = stacks.read_stack(found[0])
    features: list[Singles] = []
    for number, backbone in enumerate(backbones):
        if (origin := backbone.origin) is None:
            raise UsageError(
                f"{heads.folder}: {quoted(backbone.name)} did not come from `baseline extract`, so "
                "its model is unknown. Give folders of features and --out."
            )
        model = models[number] if models else origin.model
        extractor = Extractor(model, 1, origin.clip_stride, origin.flip, device)
        if not extractor.origin.matches(origin):
            raise UsageError(
                f"{quoted(model)}: its weights are not those that {heads.folder} was trained on. "
                "Give that model with --model."
            )
        batches = embed_all(extractor, map(extractor.shrink, frames), _BATCH_SIZE)
        features.append(np.concatenate(list(batches), axis=1))
    output = Path(os.environ.get("RARESCORE_OUTPUT", platform.OUTPUT), f"{socket}.json")
    write_file(output, to_json(score_stills(heads, features, device).tolist()), force=force)
    return output
