"""`baseline finetune`: a model for each fold and preset, into a folder that can be resumed."""

import hashlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from rarescore.arrays import Pixels
from rarescore.baseline.backbones import Backbone, source_of
from rarescore.baseline.devices import Shard
from rarescore.baseline.features import Precision
from rarescore.baseline.loading import Loader, batched
from rarescore.baseline.networks import save_network
from rarescore.baseline.stills.finetune import run
from rarescore.baseline.stills.finetune.classifier import Classifier
from rarescore.baseline.stills.finetune.loop import Trainer, best_epoch
from rarescore.baseline.stills.finetune.recipe import Recipe
from rarescore.baseline.stills.labelled import Labelled
from rarescore.baseline.stills.out_of_fold import TABLE
from rarescore.display import first_few, quoted
from rarescore.errors import LabelsError, UsageError
from rarescore.files.output import new_folder, write_file
from rarescore.files.sources import is_junk
from rarescore.progress import track

_DECODED_AT_ONCE = 16


def require_own(out: Path) -> None:
    """Refuse, before any work, a folder that is neither new nor a run."""
    # Listed first: another process writes the plan before any other file.
    held = out.is_file() or (out.is_dir() and not all(is_junk(p.name) for p in out.iterdir()))
    if held and not (out / run.PLAN).exists():
        raise UsageError(f"{out}: this holds what `finetune` did not write. Choose a new name.")


def read_images(paths: Sequence[Path], loader: Loader) -> tuple[Tensor, Pixels]:
    """Every image at the model's size, on the GPU if it has the room; and their thumbnails."""
    shape, device = (len(paths), *loader.size[::-1], 3), loader.device
    room = device.type == "cuda" and 4 * np.prod(shape) < torch.cuda.mem_get_info(device)[0]
    try:
        pixels = torch.empty(shape, dtype=torch.uint8, device=device if room else "cpu")
    except RuntimeError:
        raise UsageError("The images do not fit in memory. Lower --size.") from None
    batches, thumbnails = list(batched(paths, _DECODED_AT_ONCE)), []
    decoded = track(loader.decode(batches, True), "Reading images", len(batches))
    for batch, place in zip(decoded, torch.split(pixels, _DECODED_AT_ONCE), strict=True):
        place.copy_(loader.upload(batch))
        thumbnails += [each.clone() for each in batch.thumbnails]
    return pixels, np.concatenate(thumbnails)


def make_plan(
    backbone: Backbone, recipe: Recipe, data: Labelled, thumbnails: Pixels, seed: int
) -> run.Plan:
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
    return run.Plan(
        format_version=1,
        kind="finetuned",
        recipe=recipe,
        origin=backbone.origin,
        folds=data.folds.names,
        seed=seed,
        ratio=data.ratio,
        recall=data.recall,
        data_sha256=digest.hexdigest(),
    )


def claim(out: Path, plan: run.Plan) -> None:
    """Start a folder, or check that it holds the same plan. The model may have moved."""
    if not (out / run.PLAN).exists():
        write_file(out / run.PLAN, plan.to_json(), force=True)
    old = run.Plan.read(out / run.PLAN, run.MAKER)
    ours, theirs = (
        each.model_dump(include={"seed", "ratio", "recall"})
        | each.recipe.model_dump(exclude={"model"})
        | {"model": each.origin.matches(old.origin), "images, labels or folds": each.data_sha256}
        for each in (plan, old)
    )
    if changed := [key for key in ours if ours[key] != theirs[key]]:
        raise UsageError(
            f"{out}: this holds a run that differs in {first_few(changed)}. Give the same command "
            "to resume it, or choose a new folder."
        )


def finetune(
    backbone: Backbone,
    plan: run.Plan,
    pixels: Tensor,
    data: Labelled,
    precision: Precision,
    out: Path,
    shard: Shard,
    say: Callable[[str], None],
) -> bool:
    """Train this process's share of the missing models. Says whether the run is now finished."""
    if shard.rank == 0 and not (out / run.BACKBONE).exists():
        with new_folder(out / run.BACKBONE) as draft:
            save_network(source_of(plan.origin), draft)
    torch.manual_seed(plan.seed)
    torch.backends.cudnn.benchmark = True
    classifier, recipe = Classifier(backbone, plan.recipe), plan.recipe
    trainer, start = (
        Trainer(classifier, pixels, data, recipe, precision),
        classifier.trained_state(),
    )

    def tell(title: str, number: int, epoch: run.Epoch) -> None:
        say(
            f"{title}, epoch {number}: training loss {epoch.training_loss:.3f}; validation loss "
            f"{epoch.loss:.3f}, PPV {epoch.ppv:.4f}, AUROC {epoch.auroc:.3f}"
        )

    for name, (fold, preset) in list(plan.models().items())[shard.rank :: shard.size]:
        stem, split = out / run.MODELS / name, data.folds.splits[fold]
        variant = f" ({preset})" if len(recipe.augmentation) > 1 else ""
        title = f"Fold {plan.folds[fold]}{variant}"
        if stem.with_suffix(".json").exists():
            say(f"{title} was done earlier.")
        else:
            classifier.restore(start)
            seed = [plan.seed, fold, recipe.augmentation.index(preset)]
            checkpoint = stem.with_suffix(".checkpoint")
            epochs = trainer.fit(split, preset, seed, checkpoint, partial(tell, title))
            weights = safetensors.torch.save(classifier.trained_state())
            record = run.Record(
                format_version=1,
                epochs=epochs,
                kept_epoch=best_epoch(epochs, recipe),
                calibration=data.recalibration(split, trainer.margins(split.validation)),
                held_out=trainer.margins(split.held_out).tolist(),
                weights_sha256=hashlib.sha256(weights).hexdigest(),
            )
            write_file(stem.with_suffix(".safetensors"), weights, force=True)
            write_file(stem.with_suffix(".json"), record.to_json(), force=True)
            say(f"{title} keeps epoch {record.kept_epoch}.")
        for leftover in [
            *stem.parent.glob(f"{name}.checkpoint"),
            *stem.parent.glob(f".*.{name}.*"),
        ]:
            leftover.unlink(missing_ok=True)
    return _conclude(out, plan, data)


def _conclude(out: Path, plan: run.Plan, data: Labelled) -> bool:
    """Whichever process finishes last writes the table."""
    records, models = run.read_records(out, plan), plan.models()
    if len(records) < len(models):
        return False
    if not (out / TABLE).exists():
        presets = plan.recipe.augmentation
        raw, logits = np.empty((2, len(presets), len(data.ids)))
        for name, (fold, preset) in models.items():
            place = presets.index(preset), data.folds.splits[fold].held_out
            raw[place] = records[name].held_out
            logits[place] = records[name].calibration.apply(raw[place])
        data.out_of_fold(logits).write(out, plan.recipe.pool, {"raw": raw.mean(axis=0)})
    return True
