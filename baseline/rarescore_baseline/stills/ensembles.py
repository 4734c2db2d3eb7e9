"""Runs of `train` and `finetune`, and ensembles of them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import torch
from pydantic import Field

from rarescore_baseline import trained
from rarescore_baseline.devices import memory_advice
from rarescore_baseline.scorer import (
    Checked,
    Floats,
    LabelsError,
    Messages,
    Pixels,
    Stored,
    UsageError,
)
from rarescore_baseline.stills.finetune import run as finetuned
from rarescore_baseline.stills.frozen import FrozenRun
from rarescore_baseline.stills.pooling import Pool, pooled_by_fold

DESCRIPTION = "ensemble.json"


class Run(Protocol):
    """Trained models, each with its recalibration."""

    @property
    def folder(self) -> Path:
        """Where the run is."""

    @property
    def pool(self) -> Pool:
        """How its own models are pooled."""

    @property
    def has_final_model(self) -> bool:
        """Whether new images are scored by a model of all images, and not by those of the folds."""

    @property
    def ratio(self) -> float | None:
        """The negatives per positive that they are recalibrated to."""

    @property
    def fingerprint(self) -> str:
        """What tells this run from others."""

    def logits(self, images: Sequence[Path] | Pixels, device: torch.device) -> Floats:
        """Recalibrated logits as folds by models by images, computed in single precision."""

    def copy_to(self, folder: Path) -> set[str]:
        """Write all that `logits` needs and no label, and say which libraries that takes."""


class _PooledRun(Checked):
    path: str
    """From the ensemble's folder."""
    fingerprint: str


class _Description(Stored):
    format_version: Literal[1, 2]
    """Both have the same keys, and are read alike."""
    kind: Literal["ensemble"]
    pool: Pool
    runs: list[_PooledRun] = Field(min_length=1)


@dataclass(frozen=True)
class Entry:
    """The models of one or more runs, pooled into one score."""

    runs: Sequence[Run]
    pool: Pool

    def scores(self, images: Sequence[Path] | Pixels, device: torch.device) -> Floats:
        """A probability for each image."""
        with memory_advice("Stop what else uses it, or give --device cpu."):
            return pooled_by_fold([run.logits(images, device) for run in self.runs], self.pool)

    def warn_of_final_model(self, messages: Messages) -> None:
        """Warn if new images are scored by a model that the out-of-fold table does not cover."""
        if any(run.has_final_model for run in self.runs):
            messages.warn(
                "A final model was not scored out of fold, so its scores may be on another scale "
                "than that table's. Check a threshold from there on new labelled images."
            )

    def describe(self, home: Path, places: Sequence[Path]) -> str:
        """The ensemble.json of the folder `home`, for runs that are at these places."""
        pooled_runs = [
            _PooledRun(
                path=Path(os.path.relpath(place.resolve(), home.resolve())).as_posix(),
                fingerprint=run.fingerprint,
            )
            for run, place in zip(self.runs, places, strict=True)
        ]
        return _Description(
            format_version=2, kind="ensemble", pool=self.pool, runs=pooled_runs
        ).to_json()


def open_entry(folders: Sequence[Path], pool: Pool | None = None) -> Entry:
    """The runs in these folders. Without `pool` it is noisy-OR only if that is every folder's."""
    entries = list(map(_open, folders))
    runs = [run for entry in entries for run in entry.runs]
    for number, run in enumerate(runs):
        if twin := next(
            (each for each in runs[:number] if each.fingerprint == run.fingerprint), None
        ):
            raise UsageError(
                f"{run.folder} holds the same models as {twin.folder}. Give them once."
            )
        if run.ratio is None and len(runs) > 1:
            raise UsageError(
                f"{run.folder}: these heads are of format 1, which has no recalibration to pool "
                "them by. Run `baseline train` on their features again."
            )
    if odd := next((run for run in runs if run.ratio != runs[0].ratio), None):
        raise UsageError(
            f"{odd.folder} is recalibrated to {odd.ratio:g}:1, but {runs[0].folder} to "
            f"{runs[0].ratio:g}:1. Train them with the same --ratio."
        )
    pools = {entry.pool for entry in entries}
    return Entry(runs, pool or (pools.pop() if len(pools) == 1 else "mean"))


def _open(folder: Path) -> Entry:
    if not (folder / DESCRIPTION).exists():
        run = _open_run(folder)
        return Entry([run], run.pool)
    description = _Description.read(folder / DESCRIPTION, "rarescore baseline ensemble")
    runs = [_open_run(folder / listed.path) for listed in description.runs]
    for listed, run in zip(description.runs, runs, strict=True):
        if listed.fingerprint != run.fingerprint:
            raise LabelsError(
                f"{run.folder}: this is no longer the run that {folder} pooled. Run `baseline "
                "ensemble` again."
            )
    return Entry(runs, description.pool)


def _open_run(folder: Path) -> Run:
    if (folder / finetuned.PLAN).exists():
        return finetuned.FinetunedRun.open(folder)
    if (folder / trained.DESCRIPTION).exists():
        heads = trained.open_trained(folder)
        if heads.description.kind == "stills":
            return FrozenRun(heads)
    raise UsageError(
        f"{folder}: this is no run on still images. Give a folder that `baseline finetune`, "
        "`train` or `ensemble` wrote."
    )
