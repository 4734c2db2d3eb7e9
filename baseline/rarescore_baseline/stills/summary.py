"""The two figures with which a run on stills ends."""

from dataclasses import dataclass

from sklearn.metrics import roc_auc_score

from rarescore_baseline.scorer import ppv_at_recall
from rarescore_baseline.stills.out_of_fold import OutOfFold
from rarescore_baseline.stills.pooling import Pool


@dataclass(frozen=True)
class Summary:
    """The AUROC, and the PPV at `recall` with `ratio` negatives per positive."""

    auroc: float
    ppv: float
    recall: float
    ratio: float
    on_validation_set: bool
    """Whether the scored images also served to stop and to recalibrate a model."""


def summarise(table: OutOfFold, pool: Pool, ratio: float, recall: float) -> Summary:
    """The figures of a run's table."""
    scores = table.scores(pool)
    return Summary(
        auroc=roc_auc_score(table.positive, scores),
        ppv=ppv_at_recall(table.positive, scores, recall, ratio),
        recall=recall,
        ratio=ratio,
        on_validation_set=table.on_validation_set,
    )
