"""`baseline finetune`: training the models of a plan, into a folder that can be resumed."""

import hashlib
import statistics
from collections.abc import Callable
from functools import partial

import numpy as np
import safetensors.torch
import torch
from filelock import FileLock

from rarescore_baseline.backbones import source_of
from rarescore_baseline.devices import memory_advice, repeatable
from rarescore_baseline.networks import save_network
from rarescore_baseline.scorer import Floats, new_folder, write_file
from rarescore_baseline.stills import seen
from rarescore_baseline.stills.finetune.classifier import Classifier
from rarescore_baseline.stills.finetune.loop import Assignment, Trainer
from rarescore_baseline.stills.finetune.planning import PreparedRun
from rarescore_baseline.stills.finetune.run import (
    BACKBONE,
    MODELS,
    Epoch,
    ModelSlot,
    Record,
    read_records,
)
from rarescore_baseline.stills.finetune.schedule import kept_epoch
from rarescore_baseline.stills.out_of_fold import TABLE
from rarescore_baseline.stills.summary import Summary, summarise


def finetune(run: PreparedRun, say: Callable[[str], None]) -> Summary | None:
    """Train this process's share of the missing models. `None` while others are still training."""
    plan, shard, out = run.plan, run.shard, run.out
    if shard.rank == 0 and not (out / BACKBONE).exists():
        with new_folder(out / BACKBONE) as draft:
            save_network(source_of(plan.origin), draft)
    if shard.rank == 0 and run.data.thumbnails is not None:
        seen.remember(out, run.data.thumbnails)
    if_full = "Stop what else uses it and resume, or lower --batch-size and give a new folder."
    with repeatable(run.backbone.device), memory_advice(if_full):
        writer = _RunWriter(run, say)
        for model in plan.fold_models()[shard.rank :: shard.size]:
            writer.train(model)
        if not {model.name for model in plan.fold_models()} <= read_records(out, plan).keys():
            return None
        for model in plan.final_models():
            # Two processes may finish their folds at once, and only one must train this.
            with FileLock(out / MODELS / ".lock"):
                writer.train(model)
    return _conclude(run)


class _RunWriter:
    """Fills a run's folder: has `Trainer` fit each model from the same weights, and saves it."""

    def __init__(self, run: PreparedRun, say: Callable[[str], None]) -> None:
        self._run, self._say = run, say
        torch.manual_seed(run.plan.seed)
        self._trainer = Trainer(
            classifier=Classifier(run.backbone, run.plan.recipe),
            pixels=run.pixels,
            data=run.data,
            recipe=run.plan.recipe,
            precision=run.precision,
        )
        self._start = self._trainer.classifier.trained_state()

    def train(self, model: ModelSlot) -> None:
        """Train a model and write its two files, unless that was done earlier."""
        folder, title = self._run.out / MODELS, self._run.plan.title(model)
        if (folder / f"{model.name}.json").exists():
            self._say(f"{title} was done earlier.")
        else:
            classifier = self._trainer.classifier
            classifier.restore(self._start)
            epochs = self._trainer.fit(self._assignment(model), partial(self._tell, title))
            weights = safetensors.torch.save(classifier.trained_state())
            record = self._record(model, epochs, weights)
            write_file(folder / f"{model.name}.safetensors", weights, force=True)
            write_file(folder / f"{model.name}.json", record.to_json(), force=True)
            self._say(f"{title} keeps epoch {record.kept_epoch}.")
        for leftover in [folder / f"{model.name}.checkpoint", *folder.glob(f".*.{model.name}.*")]:
            leftover.unlink(missing_ok=True)

    def _assignment(self, model: ModelSlot) -> Assignment:
        """A final model takes every image, and the median of the epochs that its folds kept."""
        plan, data, out = self._run.plan, self._run.data, self._run.out
        if model.fold is None:
            records = read_records(out, plan)
            kept = [records[each.name].kept_epoch for each in plan.fold_models(model.variant)]
            training, validation = np.arange(len(data.ids)), np.arange(0)
            most_epochs, fold_number = statistics.median_high(kept), len(plan.folds)
        else:
            split = data.folds.splits[model.fold]
            training, validation = split.training, split.validation
            most_epochs, fold_number = plan.recipe.epochs, model.fold
        return Assignment(
            training=training,
            validation=validation,
            preset=model.preset,
            seed=[plan.seed, fold_number, model.variant],
            most_epochs=most_epochs,
            checkpoint=out / MODELS / f"{model.name}.checkpoint",
        )

    def _record(self, model: ModelSlot, epochs: list[Epoch], weights: bytes) -> Record:
        """A final model has seen every image, so its folds' logits recalibrate it."""
        plan, data = self._run.plan, self._run.data
        if model.fold is None:
            raw = _held_out_logits(self._run, recalibrated=False)[model.variant]
            calibration, held_out = data.recalibration(data.scored, raw[data.scored]), []
        else:
            split, margins = data.folds.splits[model.fold], self._trainer.margins
            calibration = data.recalibration(split.validation, margins(split.validation))
            held_out = margins(split.held_out).tolist()
        return Record(
            format_version=plan.format_version,
            epochs=epochs,
            kept_epoch=kept_epoch(epochs, plan.recipe),
            calibration=calibration,
            held_out=held_out,
            weights_sha256=hashlib.sha256(weights).hexdigest(),
        )

    def _tell(self, title: str, number: int, epoch: Epoch) -> None:
        line = f"{title}, epoch {number}: training loss {epoch.training_loss:.3f}"
        if epoch.loss is not None:
            line += (
                f"; validation loss {epoch.loss:.3f}, PPV {epoch.ppv:.4f}, AUROC {epoch.auroc:.3f}"
            )
        self._say(line)


def _held_out_logits(run: PreparedRun, *, recalibrated: bool) -> Floats:
    """Each image's logit under each model of its own fold, as variants by images."""
    plan, records = run.plan, read_records(run.out, run.plan)
    logits = np.zeros((plan.recipe.models_per_fold, len(run.data.ids)))
    for fold, split in enumerate(run.data.folds.splits):
        for variant in range(plan.recipe.models_per_fold):
            record = records[plan.model(fold, variant).name]
            raw = np.array(record.held_out)
            logits[variant, split.held_out] = record.calibration.apply(raw) if recalibrated else raw
    return logits


def _conclude(run: PreparedRun) -> Summary:
    """Write the out-of-fold table, unless it is there: the user may have edited it."""
    data, pool = run.data, run.plan.recipe.pool
    table = data.out_of_fold(_held_out_logits(run, recalibrated=True))
    if not (run.out / TABLE).exists():
        raw = _held_out_logits(run, recalibrated=False).mean(axis=0)
        table.write(run.out, pool, {"raw": raw[data.scored]})
    return summarise(table, pool, data.ratio, data.recall)
