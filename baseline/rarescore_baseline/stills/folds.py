"""Honest folds: no model is scored on a patient that it has seen, nor on a near-duplicate.

Images that share a patient or look alike form a group. Each fold is scored by models that never
met its groups, and an inner split of the other folds serves for stopping and for recalibration.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import pairwise_distances_chunked

from rarescore_baseline.ordering import seeded_order
from rarescore_baseline.scorer import (
    PARTS,
    Bools,
    Column,
    Ints,
    LabelsError,
    Messages,
    Pixels,
    Singles,
    counted,
    quoted,
    stratified_parts,
)
from rarescore_baseline.thumbnails import similar_pairs

SIMILARITY = 0.6
_SMALL_GROUP = 8


class Split(NamedTuple):
    """The rows of one fold's models. `validation` is empty if the groups are too few for it."""

    training: Ints
    validation: Ints
    held_out: Ints


@dataclass(frozen=True)
class Folds:
    """Each image's fold, as a place in `names`, and its group.

    With an explicit validation set there is one fold, and the training images have fold -1.
    """

    names: list[str]
    fold: Ints
    group: Ints
    splits: list[Split]


@dataclass(frozen=True)
class ValidationSet:
    """A mark on each image that stops, recalibrates and scores one model of all the others."""

    chosen: Bools


Wanted = int | Column | ValidationSet
"""A number of folds, a column with each image's fold, or a single split."""


def connect(pairs: Ints, patient: Ints) -> Ints:
    """Each image's group: all that a chain of shared patients and of these pairs leads to."""
    ends, count = patient[pairs].T, patient.max() + 1
    links = coo_array((np.ones(len(pairs)), tuple(ends)), shape=(count, count))
    return np.asarray(connected_components(links, directed=False)[1][patient], dtype=np.int64)


def near_duplicates(
    thumbnails: Pixels,
    positive: Bools,
    patient: Ints,
    least: float | None,
    messages: Messages,
    *,
    in_integers: bool = True,
) -> Ints:
    """Pairs of images that look alike.

    Chance likenesses chain up in a large set, and drawn images are all alike. So unless `least`
    is given, it rises until they join up no more than a quarter of a class.
    """
    pairs, similarity = similar_pairs(thumbnails, least or SIMILARITY, in_integers=in_integers)
    if least:
        return pairs

    def runaway(group: Ints, side: Bools) -> bool:
        largest, own = (np.bincount(each[side]).max() for each in (group, patient))
        return bool(largest > max(_SMALL_GROUP, side.sum() / 4, 2 * own))

    for level in np.linspace(SIMILARITY, 1, 21):
        group = connect(kept := pairs[similarity >= level], patient)
        if not runaway(group, positive) and not runaway(group, ~positive):
            break
    if level > SIMILARITY:
        messages.note(
            f"At a similarity of {SIMILARITY}, near-duplicates would join up a large part of a "
            f"class, so they need {level:.2f} here. --similarity sets it."
        )
    return np.asarray(kept)


def equal_features(features: Singles) -> Ints:
    """Each image with the first whose features differ from its own by no more than rounding."""
    centred = features.astype(float) - features.mean(axis=0)
    radius = 1e-3 * np.sqrt(np.mean(np.sum(centred**2, axis=1)))
    chunks = pairwise_distances_chunked(centred, working_memory=64)
    first = np.concatenate([(distances <= radius).argmax(axis=1) for distances in chunks])
    return np.stack([np.arange(len(first)), first], axis=1)


def make_folds(
    positive: Bools,
    patient: Ints,
    pairs: Ints,
    wanted: Wanted,
    seed: int,
    messages: Messages,
    *,
    in_integers: bool = True,
) -> Folds:
    """As many folds as wanted, one for each value of a column, or the one split that is given."""
    group = connect(pairs, patient)
    if alike := len(np.unique(pairs[pairs[:, 0] != pairs[:, 1]])):
        messages.note(
            f"{alike:,} images have a near-duplicate, and are kept together with it. The largest "
            f"group has {np.bincount(group).max():,} images."
        )
    if isinstance(wanted, ValidationSet):
        return _one_split(positive, group, wanted.chosen, messages)
    if isinstance(wanted, Column):
        names = sorted(set(wanted.text()), key=seeded_order)
        if "" in names or len(names) < 2:
            raise LabelsError(
                f"The column {quoted(wanted.name)} needs a value for every image, and two "
                "different ones. Complete it, or give --folds a number."
            )
        fold = np.array(list(map(names.index, wanted.text())))
    else:
        if (fewest := _fewest_groups(positive, group)) < wanted:
            raise LabelsError(
                f"One class has only {counted(fewest, 'patient')} or groups of near-duplicates, "
                f"too few for {wanted} folds. Lower --folds, or add images."
            )
        names = list(map(str, range(wanted)))
        fold = stratified_parts(positive, group, wanted, seed, in_integers=in_integers)
    splits = []
    for number, name in enumerate(names):
        held_out = fold == number
        seen = np.flatnonzero(~np.isin(group, group[held_out]))
        if not (parts := min(PARTS, _fewest_groups(positive[seen], group[seen]))):
            raise LabelsError(
                f"Without fold {quoted(name)} and its patients, one class has no image to train "
                "on. Choose other folds, or give --folds a number."
            )
        inner = _inner_split(positive[seen], group[seen], parts, seed, in_integers)
        splits.append(
            Split(training=seen[~inner], validation=seen[inner], held_out=np.flatnonzero(held_out))
        )
    if isinstance(wanted, Column):
        messages.note(f"Each value of {quoted(wanted.name)} is a fold, {len(names):,} in all.")
        if divided := int(np.sum(np.bincount(np.unique([group, fold], axis=1)[0]) > 1)):
            messages.note(
                f"Those folds divide {counted(divided, 'patient')} or groups of near-duplicates. "
                "No model is trained on the other images of a group that it scores."
            )
    return Folds(names, fold, group, splits)


def _one_split(positive: Bools, group: Ints, chosen: Bools, messages: Messages) -> Folds:
    training, validation = np.flatnonzero(~np.isin(group, group[chosen])), np.flatnonzero(chosen)
    for name, rows in (("validation set", validation), ("training set", training)):
        if len(np.unique(positive[rows])) < 2:
            raise LabelsError(
                f"The {name} lacks one of the two classes. Choose another --validation, which "
                "shares no patient with the training images."
            )
    if left_out := len(group) - len(training) - len(validation):
        messages.note(
            f"Left out of training {counted(left_out, 'image')} whose patient or near-duplicate "
            "is in the validation set."
        )
    split = Split(training=training, validation=validation, held_out=validation)
    return Folds(["validation"], np.where(chosen, 0, -1), group, [split])


def _fewest_groups(positive: Bools, group: Ints) -> int:
    return min(len(np.unique(group[side])) for side in (positive, ~positive))


def _inner_split(positive: Bools, group: Ints, parts: int, seed: int, in_integers: bool) -> Bools:
    """A part with both classes that leaves both. The first parts hold the largest groups."""
    part = stratified_parts(positive, group, parts, seed, in_integers=in_integers)
    for inner in (part == number for number in reversed(range(parts))):
        if all(len(np.unique(positive[side])) == 2 for side in (inner, ~inner)):
            return np.asarray(inner)
    return np.zeros_like(positive)
