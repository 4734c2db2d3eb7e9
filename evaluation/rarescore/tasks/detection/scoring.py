"""From checked labels and scores to a result."""

from collections.abc import Sequence

from rarescore.arrays import Floats
from rarescore.scoring.engine import score_matched
from rarescore.tasks.detection import cautions
from rarescore.tasks.detection.estimators import estimator_named
from rarescore.tasks.detection.matching import Answered, Outputs, match
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.operating import thresholded
from rarescore.tasks.detection.rare25.official import operating_point
from rarescore.tasks.detection.result import DetectionResult
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.signature import signature


def score_checked(
    truth: Truth,
    scores: Floats | Outputs,
    settings: DetectionSettings,
    warnings: Sequence[str] = (),
) -> DetectionResult:
    """Score a submission's outputs, or one array for them all. `warnings` are from reading them."""
    return score_answered(Answered.of(truth, scores, settings), warnings)


def score_answered(
    answered: Answered, warnings: Sequence[str] = (), least: int = 1
) -> DetectionResult:
    """A metric needs `least` cases of each class. It is an error only if the Score's lack them."""
    truth, settings = answered.truth, answered.settings
    scored = score_matched(match(answered, least), settings)

    metric, estimator = settings.reported[0], estimator_named(scored.ranked.method, settings)
    operating = thresholded(answered, [metric])[0]
    ranked_cases = answered.ranked_part().cases_of(metric)[metric.first_target]
    confusion = operating.confusion
    return DetectionResult(
        estimates=scored.ranked.estimates,
        draws=scored.ranked.draws,
        overall=scored.overall,
        cohorts=scored.cohorts,
        operating_point=operating_point(scored.overall),
        at_threshold=confusion,
        positives=confusion.positives,
        negatives=confusion.negatives,
        positives_drawn=scored.overall.positives_drawn,
        operating_threshold=operating.threshold,
        unit=truth.unit,
        settings=settings,
        signature=signature(truth, settings, [scored.overall, *scored.cohorts.values()]),
        warnings=(
            *estimator.warnings(scored, ranked_cases),
            *cautions.about_ties(metric, operating.cases),
            *cautions.about_constant(answered),
            *cautions.about_direction(scored.overall, operating.cases, settings),
            *cautions.about_unapplied_threshold(answered),
            *scored.warnings,
            *warnings,
        ),
    )
