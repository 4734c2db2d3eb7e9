"""A RARE25 entry: heads for each fold of the patients, and their joint score for an image.

A score is the sigmoid of the mean of all heads' outputs: five logits and one novelty score for each
backbone. No weight is fitted, so the out-of-fold table holds nothing learnt from its own labels.
"""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit
from sklearn.model_selection import StratifiedGroupKFold

from rarescore.arrays import Bools, Floats, Ints, Singles
from rarescore.baseline import trained
from rarescore.baseline.features import Features
from rarescore.baseline.heads import HEADS, Ensemble, Schedule, fit
from rarescore.baseline.stills.novelty import Novelty
from rarescore.display import counted
from rarescore.errors import LabelsError, SubmissionError
from rarescore.files.output import csv_text, new_folder
from rarescore.remarks import Remarks
from rarescore.tasks.detection.groups import find_column
from rarescore.tasks.detection.model import Truth

TABLE = "out-of-fold.csv"
Pair = tuple[Ensemble, Novelty]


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


def assign_folds(positive: Bools, patient: Ints, folds: int, seed: int) -> Ints:
    """Each image's fold. A patient is in one fold, and the classes are spread evenly."""
    scarce = min(len(np.unique(patient[side])) for side in (positive, ~positive))
    fold = np.zeros(len(positive), dtype=np.int64)
    if scarce >= folds:
        splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
        for number, (_, rows) in enumerate(splitter.split(fold, positive, patient)):
            fold[rows] = number
    if any(len(np.unique(positive[fold != n])) < 2 or n not in fold for n in range(folds)):
        raise LabelsError(
            f"One class has only {counted(scarce, 'patient')}, too few for {folds} folds. Lower "
            "--folds, or add images."
        )
    return fold


def train_on_stills(
    backbones: Sequence[Features],
    features: Sequence[Singles],
    truth: Truth,
    folds: int,
    schedule: Schedule,
    device: torch.device,
    out: Path,
    remarks: Remarks,
) -> Floats:
    """Train every fold, and give the out-of-fold scores. `features` follow the labels' order."""
    patient = truth.patient_numbers
    if patient is None:
        patient = np.arange(truth.cases.count)
        remarks.note(
            "Patients are unknown, so the folds split images. If a patient has several, the "
            "out-of-fold figures are too good; give a label table with patient_id."
        )
    fold = assign_folds(truth.positive, patient, folds, schedule.seed)
    outputs = np.empty((2, truth.cases.count))
    modules: dict[str, torch.nn.Module] = {}
    description = trained.Description(
        format_version=1,
        kind="stills",
        backbones=list(map(trained.Backbone.of, backbones)),
        schedule=asdict(schedule),
        folds=folds,
    )
    with new_folder(out) as draft:
        for number in range(folds):
            seen, pairs = fold != number, []
            for place, views in enumerate(features):
                title = f"Fold {number + 1} of {folds}, {backbones[place].name}"
                pair = _fit(
                    views[:, seen], truth.positive[seen], patient[seen], schedule, device, title
                )
                modules[f"{place}.{number}"], modules[f"novelty.{place}.{number}"] = pair
                pairs.append(pair)
            outputs[:, ~seen] = _outputs(pairs, [views[:, ~seen] for views in features])
        trained.save(draft, description, modules)
        (draft / TABLE).write_text(_table(truth, fold, outputs), encoding="utf-8")
    return _joint(outputs)


def _fit(
    views: Singles,
    positive: Bools,
    patient: Ints,
    schedule: Schedule,
    device: torch.device,
    title: str,
) -> Pair:
    def gather(rows: Ints, flipped: Bools) -> Singles:
        return np.asarray(views[flipped * (len(views) - 1), rows])

    ensemble = fit(gather, positive[:, None], schedule, device, title)
    return ensemble, Novelty.fit(views[0, ~positive], patient[~positive])


def _outputs(pairs: Sequence[Pair], features: Sequence[Singles]) -> Floats:
    """The mean logit and the mean novelty of each image, over backbones and flips."""
    each = [
        np.mean([[ensemble.logits(v).mean(dim=(0, 2)), novelty.scores(v)] for v in views], axis=0)
        for (ensemble, novelty), views in zip(pairs, features, strict=True)
    ]
    return np.asarray(np.mean(each, axis=0, dtype=np.float64))


def _joint(outputs: Floats) -> Floats:
    return np.asarray(expit((len(HEADS) * outputs[0] + outputs[1]) / (len(HEADS) + 1)))


def _table(truth: Truth, fold: Ints, outputs: Floats) -> str:
    columns: dict[str, Sequence[object]] = {
        "filename": truth.cases.ids or (),
        "label": truth.positive.astype(int).tolist(),
        "score": _joint(outputs).tolist(),
        "fold": fold.tolist(),
        "supervised": outputs[0].tolist(),
        "novelty": outputs[1].tolist(),
    }
    known = {"patient_id": truth.patients, "centre": find_column(truth.columns, "centre")}
    columns |= {name: column.text() for name, column in known.items() if column}
    return csv_text([list(columns), *zip(*columns.values(), strict=True)])


def score_stills(
    heads: trained.Trained, features: Sequence[Singles], device: torch.device
) -> Floats:
    """The score of the ensemble of all folds."""

    def pair(place: int, fold: int) -> Pair:
        width, prefix = features[place].shape[2], f"{place}.{fold}"
        images = len(heads.tensors.get(f"novelty.{prefix}.bank", ()))
        novelty = heads.restore(Novelty(images, width), f"novelty.{prefix}")
        return heads.restore(Ensemble(width, 1), prefix).to(device), novelty

    folds = range(heads.description.folds)
    each = [_outputs([pair(n, fold) for n in range(len(features))], features) for fold in folds]
    return _joint(np.mean(each, axis=0))
