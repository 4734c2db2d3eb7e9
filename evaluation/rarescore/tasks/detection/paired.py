"""The draws on which detection submissions are compared."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rarescore.arrays import Floats, Weights
from rarescore.progress import track
from rarescore.resamples import PairedDraws
from rarescore.tasks.detection.metrics import draws
from rarescore.tasks.detection.metrics.bootstrap import check_size, measured
from rarescore.tasks.detection.metrics.kernel import WeightedCounter
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.settings import DetectionSettings


def paired_draws(
    truth: Truth, models: Sequence[Floats], settings: DetectionSettings
) -> PairedDraws:
    """Resample both classes at full size, by patient where known, weighted to the ratio.

    The leaderboard's draws hold the negatives fixed, so they cannot tell which model is better.
    """
    check_size(settings.iterations, truth.cases.count)
    unit, name = truth.patient_numbers, "patient"
    if unit is None:
        unit, name = np.argsort(truth.rows_in_draw_order), "image"
    stratum = draws.positive_units(truth.positive, unit)
    has_negative = draws.positive_units(~truth.positive, unit)
    sizes = int(stratum.sum()), int((~stratum).sum())
    counters = [WeightedCounter(truth.positive, scores, unit) for scores in models]
    ruled = settings.model_copy(update={"ppv_rule": "threshold"}).reported
    tested = [replace(metric, ratio=settings.ratio).on_draws for metric in ruled]

    def measure(weights: Weights) -> Floats:
        # Where every patient is positive, a draw may hold no negative image, and has no metric.
        weights = weights if sizes[1] else weights[weights[:, has_negative].any(axis=1)]
        return np.array([measured(tested, counter.count(weights)) for counter in counters])

    blocks = draws.stratified_weights(stratum, sizes, settings.iterations, settings.seed, len(unit))
    total = -(-settings.iterations // draws.weight_rows(len(unit)))
    whole = measure(np.ones((1, len(stratum)), dtype=np.uint8))
    values = [whole, *map(measure, track(blocks, "Paired draws", total))]
    ppv, auroc, auprc = np.concatenate(values, axis=2).swapaxes(0, 1)

    # The log odds of the PPV, with half a false positive added so that a PPV of 1 stays finite.
    half = 0.5 * settings.ratio / settings.recall / np.count_nonzero(~truth.positive)
    units, side = min((sizes[0], 0), (int(has_negative.sum()), 1))
    return PairedDraws(
        metrics={"PPV": ppv, "AUROC": auroc, "AUPRC": auprc},
        stabilised=-np.log((1 - ppv) / ppv + half),
        title=f"PPV at {settings.recall * 100:g}% recall",
        unit=name,
        units=units,
        unit_name=f"{('positive', 'negative')[side]} {name}",
    )
