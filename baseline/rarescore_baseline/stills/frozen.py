"""A run of `baseline train` on stills, at work."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from rarescore_baseline import trained
from rarescore_baseline.backbones import Backbone, Extractor, reopen_backbone, source_of
from rarescore_baseline.features import Features, Origin
from rarescore_baseline.heads import HEADS, Ensemble
from rarescore_baseline.loading import Loader
from rarescore_baseline.networks import save_network
from rarescore_baseline.scorer import (
    Floats,
    Pixels,
    Singles,
    SubmissionError,
    UsageError,
    counted,
    quoted,
)
from rarescore_baseline.stills.novelty import Novelty
from rarescore_baseline.stills.pooling import Pool

Pair = tuple[Ensemble, Novelty]
_BATCH_SIZE = 16


def read_stills(backbones: Sequence[Features]) -> tuple[list[str], list[Singles]]:
    """The images' names, and each backbone's features of them."""
    names, features = zip(*(backbone.stills() for backbone in backbones), strict=True)
    for backbone, own in zip(backbones, names, strict=True):
        if own != names[0]:
            raise SubmissionError(
                f"{backbone.folder} and {backbones[0].folder} hold different images. Extract the "
                "same folder with every backbone."
            )
    return names[0], list(features)


def head_outputs(pairs: Sequence[Pair], features: Sequence[Singles]) -> Floats:
    """The mean logit and the mean novelty of each image, over backbones and flips."""
    each = [
        np.mean([[ensemble.logits(v).mean(dim=(0, 2)), novelty.scores(v)] for v in views], axis=0)
        for (ensemble, novelty), views in zip(pairs, features, strict=True)
    ]
    return np.asarray(np.mean(each, axis=0, dtype=np.float64))


def joint_logit(outputs: Floats) -> Floats:
    """The mean of all heads' outputs."""
    return np.asarray((len(HEADS) * outputs[0] + outputs[1]) / (len(HEADS) + 1))


@dataclass(frozen=True)
class FrozenRun:
    """Trained heads. `moved_to` says where their backbones are, if not where they were."""

    heads: trained.Trained
    moved_to: Sequence[str] | None = None
    pool: Pool = "mean"

    @property
    def has_final_model(self) -> bool:
        """Never: the heads of the folds score new images."""
        return False

    @property
    def folder(self) -> Path:
        """Where the run is."""
        return self.heads.folder

    @property
    def ratio(self) -> float | None:
        """What its models are recalibrated to. Those of format 1 are not."""
        return self.heads.description.ratio

    @property
    def fingerprint(self) -> str:
        """What tells this run from others."""
        return self.heads.description.weights_sha256

    def logits_of_features(self, features: Sequence[Singles], device: torch.device) -> Floats:
        """Recalibrated logits, as folds by 1 by images. Format 1 gives the folds' mean as one."""
        heads = self.heads

        def pair(place: int, fold: int) -> Pair:
            width, prefix = features[place].shape[2], f"{place}.{fold}"
            images = len(heads.tensors.get(f"novelty.{prefix}.bank", ()))
            novelty = heads.restore(Novelty(images, width), f"novelty.{prefix}")
            return heads.restore(Ensemble(width, 1), prefix).to(device), novelty

        logits = [
            joint_logit(head_outputs([pair(n, fold) for n in range(len(features))], features))
            for fold in range(heads.description.folds)
        ]
        if maps := heads.description.calibrations:
            return np.array([[each.apply(own)] for each, own in zip(maps, logits, strict=True)])
        return np.array([[np.mean(logits, axis=0)]])

    def logits(self, images: Sequence[Path] | Pixels, device: torch.device) -> Floats:
        """The same from pixels."""
        features = []
        for number, origin in enumerate(self._origins()):
            extractor = Extractor(self._backbone(number, device), origin.flip)
            batches = Loader(origin.size, device).of_images(images, _BATCH_SIZE)
            features.append(np.concatenate(list(extractor.embed(batches)), axis=1))
        return self.logits_of_features(features, device)

    def copy_to(self, folder: Path) -> set[str]:
        """Write all that `logits` needs, and say which libraries that takes."""
        libraries = set()
        for name in (trained.DESCRIPTION, trained.WEIGHTS):
            shutil.copyfile(self.folder / name, folder / name)
        for number, origin in enumerate(self._origins()):
            libraries.add(self._backbone(number, torch.device("cpu")).network.library)
            save_network(source_of(origin, self._place(number)), folder / f"backbone-{number}")
        return libraries

    def _origins(self) -> list[Origin]:
        backbones = self.heads.description.backbones
        if self.moved_to and len(self.moved_to) != len(backbones):
            raise UsageError(
                f"Give --model once for each of the {counted(len(backbones), 'backbone')}."
            )
        if unknown := [each.name for each in backbones if each.origin is None]:
            raise UsageError(
                f"{self.folder}: {quoted(unknown[0])} did not come from `baseline extract`, so its "
                "model is unknown. These heads can score folders of features alone."
            )
        return [each.origin for each in backbones if each.origin]

    def _place(self, number: int) -> str | Path | None:
        own = self.folder / f"backbone-{number}"
        return self.moved_to[number] if self.moved_to else own if own.is_dir() else None

    def _backbone(self, number: int, device: torch.device) -> Backbone:
        return reopen_backbone(self._origins()[number], self._place(number), device, self.folder)
