"""Results within groups of cases, and the check on pooling folds. Both are local only."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rarescore.arrays import Floats, Ints
from rarescore.cases import roles
from rarescore.cases.model import Cases
from rarescore.display import first_few, natural, suggestion
from rarescore.errors import LabelsError, UsageError
from rarescore.files.tables.columns import Column, Table, name_key
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.result import DetectionResult, Group
from rarescore.tasks.detection.scoring import score_checked
from rarescore.tasks.detection.settings import DetectionSettings

_FOLD = (*roles.FOLD, "file")


def find_column(columns: Sequence[Column], wanted: str) -> Column | None:
    """The first column of that name, or else of another name for the same thing."""
    key = name_key(wanted)
    others = next((keys for keys in (roles.CENTRE, roles.PATIENT, _FOLD) if key in keys), ())
    return next(iter(Table("", columns, ()).find([key, *others] if key else [])), None)


def members_of(column: Column) -> Iterator[tuple[str, Ints]]:
    """Each value of a column with its rows. Numbers come in their own order."""
    values, codes = column.codes()
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    pairs = zip(values, groups, strict=True)
    yield from sorted(pairs, key=lambda pair: natural(pair[0]))


def with_groups(
    result: DetectionResult, truth: Truth, scores: Floats, columns: Sequence[Column], by: str
) -> DetectionResult:
    """The result, with one entry for each value of a column."""
    column = find_column(columns, by)
    if column is None:
        names = list(dict.fromkeys(column.name for column in columns if column.key))
        raise UsageError(
            f"--by {by}: neither the labels nor the predictions have that column. They have "
            f"{first_few(names, 12) or 'no named columns'}.{suggestion(by, names)}"
        )
    groups = (_group(name, rows, truth, scores, result) for name, rows in members_of(column))
    return replace(result, grouped_by=column.name, groups=tuple(groups))


def _group(name: str, rows: Ints, truth: Truth, scores: Floats, whole: DetectionResult) -> Group:
    positive, predicted = truth.positive[rows], scores[rows] >= whole.threshold
    positives = int(positive.sum())
    result = reason = None
    if 0 < positives < len(rows):
        try:
            result = score_checked(_subset(truth, rows), scores[rows], whole.settings)
        except LabelsError as error:
            reason = str(error)
    else:
        absent = "negative" if positives else "positive"
        reason = f"There is no {absent} case, so PPV, AUROC and AUPRC are undefined."
    recall, false_rate = (
        float(predicted[s].mean()) if s.any() else None for s in (positive, ~positive)
    )
    return Group(name, positives, len(rows) - positives, recall, false_rate, result, reason)


def _subset(truth: Truth, rows: Ints) -> Truth:
    ids = truth.cases.ids
    cases = Cases(len(rows), None if ids is None else [ids[row] for row in rows.tolist()])
    return Truth(cases, truth.positive[rows], truth.patients and truth.patients.take(rows))


def about_folds(
    truth: Truth, scores: Floats, columns: Sequence[Column], settings: DetectionSettings
) -> list[str]:
    """A warning when the folds' scales differ enough to change the pooled result."""
    column = find_column(columns, "fold")
    folds = [] if column is None else [rows for _, rows in members_of(column)]
    # Ranks within a handful of cases are too coarse to compare with.
    if len(folds) < 2 or len(scores) < 10 * len(folds):
        return []
    ranks = np.empty_like(scores)
    for rows in folds:
        _, place, ties = np.unique(scores[rows], return_inverse=True, return_counts=True)
        ranks[rows] = ((np.cumsum(ties) - ties / 2) / len(rows))[place]
    (raw_ppv, raw_auroc), (ppv, auroc) = (_summary(truth, s, settings) for s in (scores, ranks))
    shift, factor = abs(auroc - raw_auroc), max(ppv / raw_ppv, raw_ppv / ppv)
    if shift < 0.02 and (shift < 0.005 or factor < 1.25):
        return []
    return [
        f"Pooling raw scores across folds gives PPV {raw_ppv:.3f} and AUROC {raw_auroc:.3f}, but "
        f"ranking within folds gives {ppv:.3f} and {auroc:.3f} (threshold rule). The folds differ "
        "in scale or in prevalence: calibrate each fold, or use --by fold."
    ]


def _summary(truth: Truth, scores: Floats, settings: DetectionSettings) -> tuple[float, float]:
    ppv, auroc, _ = settings.model_copy(update={"ppv_rule": "threshold"}).reported
    weighted = replace(ppv, ratio=settings.ratio)
    return weighted.on_full_set(truth.positive, scores), auroc.on_full_set(truth.positive, scores)
