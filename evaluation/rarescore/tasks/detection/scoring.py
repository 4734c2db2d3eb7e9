"""From checked labels and scores to a result."""

from collections.abc import Sequence
from functools import partial

from rarescore.arrays import Floats, percentiles
from rarescore.results import Estimate, sign
from rarescore.tasks.detection import cautions
from rarescore.tasks.detection.metrics import curves
from rarescore.tasks.detection.metrics.bootstrap import Measure, bootstrap
from rarescore.tasks.detection.metrics.kernel import Thresholds
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.result import DetectionResult, OperatingPoint
from rarescore.tasks.detection.settings import DetectionSettings


def score_checked(
    truth: Truth, scores: Floats, settings: DetectionSettings, warnings: Sequence[str] = ()
) -> DetectionResult:
    """Run the protocol. `warnings` are those that reading the submission raised."""
    metrics, recall = settings.reported, settings.recall
    beside: list[Measure] = [
        partial(curves.ppv, recall=recall, rule="interpolated"),
        partial(curves.ppv, recall=recall, rule="threshold"),
        partial(curves.false_positive_rate, recall=recall),
        partial(curves.false_alarms_per_detection, recall=recall),
        lambda counts: counts.positives,
        curves.prevalence,
    ]
    values = bootstrap(truth, scores, [*(m.on_draws for m in metrics), *beside], settings)
    summaries = percentiles(values[:, 1:], [50, 2.5, 97.5]).T.tolist()
    interpolated, *point, size, chance = (each[0] for each in summaries[len(metrics) :])
    estimates = {
        m.name: Estimate(mid, mid, low, high, full, m.title, m.chance(chance), m.higher_is_better)
        for m, (mid, low, high), full in zip(
            metrics, summaries, values[:, 0].tolist(), strict=False
        )
    }
    at = Thresholds(scores[truth.positive], scores[~truth.positive])
    return DetectionResult(
        estimates=estimates,
        draws=dict(zip(estimates, values[:, 1:], strict=False)),
        operating_point=OperatingPoint(*point),
        threshold=at.at_recall(recall),
        positives=len(at.of_positive),
        negatives=at.negatives,
        positives_drawn=round(size),
        chance=chance,
        settings=settings,
        signature=signature(truth, settings),
        warnings=(
            *cautions.about_draws(round(size), settings),
            *cautions.about_metrics(interpolated, point[0], estimates["AUROC"].full),
            *warnings,
        ),
    )


def signature(truth: Truth, settings: DetectionSettings) -> str:
    """The version and every setting that affects a number."""
    by_patient = settings.resample == "patient"
    named = truth.cases.ids is not None or truth.cases.stacks is not None
    patients = f"{settings.positive_patients}+{settings.negative_patients}"
    return sign(
        {
            "task": settings.task,
            "seed": settings.seed,
            "iterations": settings.iterations,
            "ratio": settings.ratio,
            "recall": settings.recall,
            "ppv_rule": settings.ppv_rule,
            "resample": settings.resample,
            "patients": patients if by_patient else None,
            "order": "ids" if named or by_patient else "given",
            "positive": settings.positive,
            "decimals": settings.decimals,
        }
    )
