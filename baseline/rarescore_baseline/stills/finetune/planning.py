"""What comes before fine-tuning: reading the images, splitting them, and claiming the folder."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rarescore_baseline.backbones import Backbone, open_backbone
from rarescore_baseline.devices import Shard, choose_device, fastest_precision, memory_advice
from rarescore_baseline.features import Precision
from rarescore_baseline.loading import Loader, batched
from rarescore_baseline.model_options import ModelOptions
from rarescore_baseline.scorer import (
    Flags,
    LabelsError,
    Messages,
    Pixels,
    SubmissionError,
    UsageError,
    blame,
    first_few,
    is_junk,
    quoted,
    track,
    write_file,
)
from rarescore_baseline.stills.finetune.recipe import Recipe, read_recipe
from rarescore_baseline.stills.finetune.run import MAKER, PLAN, Plan
from rarescore_baseline.stills.labelled import Labelled
from rarescore_baseline.stills.opening import open_images
from rarescore_baseline.stills.splitting import SplitOptions, split_images, wanted_folds

_DECODED_AT_ONCE = 16


@dataclass(frozen=True)
class FinetuneRequest:
    """Labelled images and a recipe. `flags` override the labels' settings."""

    labels: Path
    images: Path | None
    flags: Flags
    recipe: str
    recipe_changes: Mapping[str, Any]
    model_options: ModelOptions
    split: SplitOptions
    out: Path


@dataclass(frozen=True)
class PreparedRun:
    """A run that is ready to train."""

    plan: Plan
    backbone: Backbone
    pixels: Tensor
    """Bytes, as images by rows by columns by RGB."""
    data: Labelled
    precision: Precision
    shard: Shard
    out: Path


def prepare(request: FinetuneRequest, messages: Messages) -> PreparedRun:
    """Check all input, and start the run's folder or find that it holds the same plan."""
    earlier, options = _earlier_plan(request.out), request.model_options
    recorded = earlier.recipe if earlier else None
    recipe = read_recipe(request.recipe, request.recipe_changes, recorded)
    if recipe.needs_weights and not (options.weights or request.recipe_changes.get("model")):
        raise UsageError(
            f"The recipe starts {recipe.model} from weights that you bring. Give them with "
            "--weights, or choose another start with --model."
        )
    if recipe.frozen_epochs >= recipe.epochs:
        messages.note("Every epoch is one of the recipe's frozen_epochs, so only the head learns.")
    files = open_images(request.labels, request.images, request.flags, messages)
    split = replace(request.split, as_format_1=earlier is not None and earlier.format_version == 1)
    wanted = wanted_folds(split, files.truth, recipe.folds, messages)

    shard = Shard.from_environment()
    device = choose_device(options.device, shard.local_rank)
    backbone = open_backbone(options.source(recipe.model, recipe.size), device)
    width, height = size = backbone.origin.size
    if recipe.test_views == "rotations" and width != height:
        raise UsageError(
            f"Images of {width} x {height} cannot be rotated for scoring. Give --size."
        )
    loader = Loader(size, device, workers=options.workers, crop_border=recipe.crop_border)
    with blame(SubmissionError), memory_advice("Stop what else uses it, or lower --size."):
        pixels, thumbnails = _read_images(files.paths, loader)
    data = split_images(files.truth, files.settings, wanted, split, messages, thumbnails=thumbnails)
    plan = _make_plan(backbone, recipe, data, thumbnails, files.settings.seed)
    return PreparedRun(
        plan=_claim(request.out, plan),
        backbone=backbone,
        pixels=pixels,
        data=data,
        precision=options.precision or fastest_precision(device),
        shard=shard,
        out=request.out,
    )


def _earlier_plan(out: Path) -> Plan | None:
    """The plan of a run that is to be resumed. A folder that holds anything else is refused."""
    # Listed first: another process writes the plan before any other file.
    held = out.is_file() or (out.is_dir() and not all(is_junk(p.name) for p in out.iterdir()))
    if (out / PLAN).exists():
        return Plan.read(out / PLAN, MAKER)
    if held:
        raise UsageError(f"{out}: this holds what `finetune` did not write. Choose a new name.")
    return None


def _read_images(paths: Sequence[Path], loader: Loader) -> tuple[Tensor, Pixels]:
    """Every image at the model's size, on the GPU if it has the room; and their thumbnails."""
    shape, device = (len(paths), *loader.size[::-1], 3), loader.device
    room = device.type == "cuda" and 4 * np.prod(shape) < torch.cuda.mem_get_info(device)[0]
    try:
        pixels = torch.empty(shape, dtype=torch.uint8, device=device if room else "cpu")
    except torch.OutOfMemoryError:  # another process has taken the room since
        pixels = torch.empty(shape, dtype=torch.uint8)
    except RuntimeError:
        raise UsageError("The images do not fit in memory. Lower --size.") from None
    batches, thumbnails = list(batched(paths, _DECODED_AT_ONCE)), []
    decoded = track(loader.decode(batches, True), "Reading images", len(batches))
    for batch, place in zip(decoded, torch.split(pixels, _DECODED_AT_ONCE), strict=True):
        place.copy_(loader.upload(batch))
        thumbnails += [each.clone() for each in batch.thumbnails]
    return pixels, np.concatenate(thumbnails)


def _make_plan(
    backbone: Backbone, recipe: Recipe, data: Labelled, thumbnails: Pixels, seed: int
) -> Plan:
    """What a run is to do."""
    digest = hashlib.sha256(
        repr(data.ids).encode() + data.positive.tobytes() + thumbnails.tobytes()
    )
    for name, split in zip(data.folds.names, data.folds.splits, strict=True):
        if not len(split.validation):
            raise LabelsError(
                f"Without fold {quoted(name)}, one class has too few patients to keep any for "
                "validation. Add images, or raise --folds."
            )
        digest.update(repr([rows.tolist() for rows in split]).encode())
    return Plan(
        format_version=2,
        kind="finetuned",
        recipe=recipe.model_copy(update={"folds": len(data.folds.names)}),
        origin=backbone.origin,
        folds=data.folds.names,
        seed=seed,
        ratio=data.ratio,
        recall=data.recall,
        data_sha256=digest.hexdigest(),
    )


def _claim(out: Path, plan: Plan) -> Plan:
    """Start a folder, or check that it holds the same plan, and give that. Models may move."""
    if not (out / PLAN).exists():
        write_file(out / PLAN, plan.to_json(), force=True)
    old = Plan.read(out / PLAN, MAKER)
    ours, theirs = (
        each.model_dump(include={"seed", "ratio", "recall"})
        | each.recipe.model_dump(exclude={"model", "format_version"})
        | {"model": each.origin.matches(old.origin), "images, labels or folds": each.data_sha256}
        for each in (plan, old)
    )
    if changed := [key for key in ours if ours[key] != theirs[key]]:
        raise UsageError(
            f"{out}: this holds a run that differs in {first_few(changed)}. Give the same command "
            "to resume it, or choose a new folder."
        )
    return old.model_copy(update={"origin": plan.origin})
