"""The metrics of each draw of the leaderboard's bootstrap, under either scheme."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from rarescore import limits
from rarescore.arrays import Floats, Ints
from rarescore.errors import LabelsError, UsageError
from rarescore.tasks.detection.metrics import draws, kernel
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.settings import DetectionSettings

_THREADS_PAY = 10_000  # positives in a draw


def levels_of(truth: Truth, scores: Floats) -> kernel.Levels:
    """The kernel's view of a submission, with the positives numbered as the draws need."""
    return kernel.rank_levels(scores[truth.positives_in_draw_order], scores[~truth.positive])


def bootstrap(
    truth: Truth, scores: Floats, levels: kernel.Levels, settings: DetectionSettings
) -> kernel.Metrics:
    """Measure every draw. The draws follow from the labels and settings: all teams share them."""
    if settings.resample == "patient":
        return _by_patient(truth, scores, settings)
    size = draws.positives_per_draw(levels.negatives, settings.ratio)
    check_size(settings.iterations, size)
    blocks = draws.positive_draws(len(levels.of_positive), size, settings.iterations, settings.seed)
    if size >= _THREADS_PAY:
        return kernel.stack_metrics(_in_threads(levels, blocks, settings.recall))
    # Each block's counts outlive the making of the next. Were they freed first, the allocator would
    # hand their pages back to the system and fault them in again, which doubles the time.
    counts = (kernel.count_draws(levels, drawn) for drawn in blocks)
    return kernel.stack_metrics(kernel.measure(block, settings.recall) for block in counts)


def _in_threads(
    levels: kernel.Levels, blocks: Iterator[Ints], recall: float
) -> Iterator[kernel.Metrics]:
    """Measure some draws while the next are made. Their order, and so the result, is the same."""
    from concurrent.futures import ThreadPoolExecutor

    def measure(batch: list[Ints]) -> list[kernel.Metrics]:
        return [
            kernel.measure(counts, recall)
            for counts in map(partial(kernel.count_draws, levels), batch)
        ]

    with ThreadPoolExecutor(2) as pool:
        pending = []
        while batch := list(islice(blocks, 8)):
            pending.append(pool.submit(measure, batch))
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


def _by_patient(truth: Truth, scores: Floats, settings: DetectionSettings) -> kernel.Metrics:
    require_patients(truth)
    patient = truth.patient_numbers
    assert patient is not None
    sizes = settings.positive_patients, settings.negative_patients
    check_size(settings.iterations, max(len(scores), sum(sizes)))
    counter = kernel.WeightedCounter(truth.positive, scores, patient)
    stratum = draws.positive_units(truth.positive, patient)
    blocks = draws.stratified_weights(
        stratum, sizes, settings.iterations, settings.seed, len(scores)
    )
    return kernel.stack_metrics(
        kernel.measure(counter.count(weights), settings.recall) for weights in blocks
    )


def check_size(iterations: int, size: int) -> None:
    """Refuse work past the limit."""
    if iterations * size > limits.CASES_DRAWN:
        raise UsageError(
            f"{iterations:,} iterations would draw more than the limit of "
            f"{limits.CASES_DRAWN:,} cases in all. Use fewer iterations."
        )
