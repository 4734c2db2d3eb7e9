"""The metrics of each draw of the leaderboard's bootstrap, under either scheme."""

from rarescore import limits
from rarescore.arrays import Floats
from rarescore.detection import draws, kernel
from rarescore.detection.model import Truth
from rarescore.detection.settings import DetectionSettings
from rarescore.errors import LabelsError, UsageError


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
    # Each block's counts outlive the making of the next. Were they freed first, the allocator would
    # hand their pages back to the system and fault them in again, which doubles the time.
    counts = (kernel.count_draws(levels, drawn) for drawn in blocks)
    return kernel.stack_metrics(kernel.measure(block, settings.recall) for block in counts)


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
