"""What the order, the stacks and the public ids of a detection ground truth give away."""

from collections.abc import Iterator

import numpy as np
from natsort import index_natsorted

from rarescore.arrays import Bools, Ints
from rarescore.inputs.order import LEVEL, imbalance, order_faults
from rarescore.organiser.findings import Finding
from rarescore.organiser.leaks import Labelled, about_names, about_order
from rarescore.tasks.detection.organiser.sheets import positives_of
from rarescore.tasks.detection.truth import DetectionTruth

REPACK = (
    "Let `rarescore pack` shuffle and rename the cases: give it the --images for an algorithm "
    "phase, and neither --keep-ids nor a seed for the order."
)


def labelled_cases(truth: DetectionTruth) -> list[Labelled | None]:
    """Each row's case, or `None` where it is excluded."""
    labels = zip(truth.positive, *truth.answers.values(), *truth.grades.values(), strict=True)
    rows = zip(truth.cases.names, labels, truth.cases.included, strict=True)
    return [Labelled(name, label) if is_included else None for name, label, is_included in rows]


def public_order(truth: DetectionTruth) -> tuple[Ints, Ints, Ints]:
    """The rows as a participant meets them, and each one's stack and position in it."""
    cases = truth.cases
    rows = np.arange(cases.count)
    if cases.stacks and len(cases.stacks) < cases.count:
        sizes = list(cases.stacks.values())
        stack = np.repeat(np.arange(len(sizes)), sizes)
        return rows, stack, rows - (np.cumsum(sizes) - sizes)[stack]
    if ids := cases.stacks or cases.public_ids or cases.ids:
        return np.array(index_natsorted(ids)), np.zeros_like(rows), rows
    return rows, np.zeros_like(rows), rows


def find_leaks(truth: DetectionTruth) -> Iterator[Finding]:
    """Everything that tells a label without an image. Of several targets, the first will do."""
    found: dict[tuple[str, str], Finding] = {}
    for positive in positives_of(truth):
        for finding in _in_order(truth, positive):
            found.setdefault((finding.kind, finding.severity), finding)
    yield from found.values()
    yield from _in_names(truth)


def _in_order(truth: DetectionTruth, in_rows: Bools) -> Iterator[Finding]:
    rows, stack, position = public_order(truth)
    positive = in_rows[rows]
    ids = None if truth.cases.stacks else truth.cases.public_ids or truth.cases.ids
    where = "In the stacks" if truth.cases.stacks else "Sorted by id" if ids else "In the rows"
    if finding := about_order(positive, position, where, REPACK):
        yield finding
    elif ids and (faults := order_faults(in_rows, position)):
        yield Finding(
            "order",
            "warning",
            f"In the rows of the labels, the positives {' and '.join(faults)}. Any public list in "
            "the same order gives labels away.",
            REPACK,
        )
    if stack.any() and imbalance(positive, stack) < LEVEL:
        shares = np.bincount(stack, weights=positive) / np.bincount(stack)
        yield Finding(
            "stack",
            "error",
            f"The stacks hold from {shares.min():.1%} to {shares.max():.1%} positives, more uneven "
            "than a shuffle leaves them, so a frame's stack tells its label.",
            REPACK,
        )


def _in_names(truth: DetectionTruth) -> Iterator[Finding]:
    cases = truth.cases
    if cases.stacks:
        names = [name for name, size in cases.stacks.items() for _ in range(size)]
    else:
        names = list(cases.public_ids or cases.ids or ())
    classes = truth.classes.codes().values if truth.classes else []
    return about_names(names, classes, truth.cases.patients, REPACK)
