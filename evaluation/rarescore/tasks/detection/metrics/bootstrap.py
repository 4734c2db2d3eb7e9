"""The metrics of each draw of the leaderboard's bootstrap, under either scheme."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np

from rarescore import limits
from rarescore.arrays import Floats, Ints
from rarescore.errors import LabelsError, UsageError
from rarescore.tasks.detection.metrics import draws
from rarescore.tasks.detection.metrics.kernel import Counts, Thresholds, WeightedCounter
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.settings import DetectionSettings

Measure = Callable[[Counts], Floats]
_THREADS_PAY = 10_000  # positives in a draw


def measured(measures: Sequence[Measure], counts: Counts) -> Floats:
    """A row per measure and a column per sample."""
    return np.array([measure(counts) for measure in measures])


def bootstrap(
    truth: Truth, scores: Floats, measures: Sequence[Measure], settings: DetectionSettings
) -> Floats:
    """A row per measure: the full set, then each draw. All teams meet the same draws."""
    at = Thresholds(scores[truth.positives_in_draw_order], scores[~truth.positive])
    measure = partial(measured, measures)
    size = draws.positives_per_draw(at.negatives, settings.ratio)
    blocks = draws.positive_draws(len(at.of_positive), size, settings.iterations, settings.seed)
    if settings.resample == "patient":
        values: Iterator[Floats] = map(measure, _by_patient(truth, scores, settings))
    else:
        check_size(settings.iterations, size)
        # Each block's counts outlive the making of the next. Were they freed first, the allocator
        # would hand their pages back to the system and fault them in again, which doubles the time.
        values = (measure(counts) for counts in map(at.count_draws, blocks))
        if size >= _THREADS_PAY:
            values = _in_threads(
                lambda batch: [measure(c) for c in map(at.count_draws, batch)], blocks
            )
    return np.concatenate([measure(at.count_full_set()), *values], axis=1)


def _in_threads(
    work: Callable[[list[Ints]], list[Floats]], blocks: Iterator[Ints]
) -> Iterator[Floats]:
    """Measure some draws while the next are made. Their order, and so the result, is the same."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(2) as pool:
        pending = []
        while batch := list(islice(blocks, 8)):
            pending.append(pool.submit(work, batch))
            if len(pending) > 3:
                yield from pending.pop(0).result()
        for future in pending:
            yield from future.result()


def require_patients(truth: Truth) -> None:
    """Refuse labels that the patient scheme cannot draw from."""
    patient = truth.patient_numbers
    if patient is None:
        raise LabelsError(
            "Resampling by patient needs a patient for every image, and the labels do not give "
            "one. Add a patient_id, name its column with --patient-column, or use "
            "--resample image.",
            public="The settings resample by patient, but the labels lack patients.",
        )
    if draws.positive_units(truth.positive, patient).all():
        raise LabelsError(
            "Every patient has a positive image, so there is no negative patient to draw. "
            "Use --resample image.",
            public="The labels do not suit resampling by patient.",
        )


def _by_patient(truth: Truth, scores: Floats, settings: DetectionSettings) -> Iterator[Counts]:
    require_patients(truth)
    patient = truth.patient_numbers
    assert patient is not None
    sizes = settings.positive_patients, settings.negative_patients
    check_size(settings.iterations, max(len(scores), sum(sizes)))
    counter = WeightedCounter(truth.positive, scores, patient)
    stratum = draws.positive_units(truth.positive, patient)
    blocks = draws.stratified_weights(
        stratum, sizes, settings.iterations, settings.seed, len(scores)
    )
    return map(counter.count, blocks)


def check_size(iterations: int, size: int) -> None:
    """Refuse work past the limit."""
    if iterations * size > limits.CASES_DRAWN:
        raise UsageError(
            f"{iterations:,} iterations would draw more than the limit of "
            f"{limits.CASES_DRAWN:,} cases in all. Use fewer iterations."
        )
