"""From checked labels and scores to a result."""

from collections.abc import Sequence

from rarescore.arrays import Floats, percentiles
from rarescore.results import Estimate, sign
from rarescore.tasks.detection import cautions
from rarescore.tasks.detection.metrics import kernel
from rarescore.tasks.detection.metrics.bootstrap import bootstrap, levels_of
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.result import DetectionResult, OperatingPoint
from rarescore.tasks.detection.settings import DetectionSettings


def ruled_ppv(metrics: kernel.Metrics, settings: DetectionSettings) -> Floats:
    """The PPV under the rule that the leaderboard ranks on."""
    interpolated = settings.ppv_rule == "interpolated"
    return metrics.ppv_interpolated if interpolated else metrics.ppv_threshold


def score_checked(
    truth: Truth, scores: Floats, settings: DetectionSettings, warnings: Sequence[str] = ()
) -> DetectionResult:
    """Run the protocol. `warnings` are those that reading the submission raised."""
    levels = levels_of(truth, scores)
    full = kernel.measure(kernel.count_full_set(levels), settings.recall)
    drawn = bootstrap(truth, scores, levels, settings)
    lower, median, upper = map(kernel.Metrics._make, percentiles(drawn, [2.5, 50, 97.5])[..., None])
    summaries = median, lower, upper, full
    size = round(median.positives.item())
    chance = median.prevalence.item()

    def estimate(values: list[Floats], title: str, floor: float) -> Estimate:
        middle, low, high, whole = (each.item() for each in values)
        return Estimate(middle, middle, low, high, whole, title, floor)

    title = f"PPV at {settings.recall * 100:g}% recall"
    ppv = estimate([ruled_ppv(each, settings) for each in summaries], title, chance)
    auroc = estimate([each.auroc for each in summaries], "AUROC", 0.5)
    auprc = estimate([each.auprc for each in summaries], "AUPRC", chance)
    name = settings.ppv_name
    return DetectionResult(
        ppv=ppv,
        auroc=auroc,
        auprc=auprc,
        estimates={name: ppv, "AUROC": auroc, "AUPRC": auprc},
        draws={name: ruled_ppv(drawn, settings), "AUROC": drawn.auroc, "AUPRC": drawn.auprc},
        operating_point=OperatingPoint(
            median.ppv_threshold.item(),
            median.false_positive_rate.item(),
            median.false_alarms_per_detection.item(),
        ),
        threshold=kernel.threshold_at_recall(levels, settings.recall),
        positives=len(levels.of_positive),
        negatives=levels.negatives,
        positives_drawn=size,
        chance=median.prevalence.item(),
        settings=settings,
        signature=signature(truth, settings),
        warnings=(
            *cautions.about_draws(size, settings),
            *cautions.about_metrics(
                median.ppv_interpolated.item(), median.ppv_threshold.item(), full.auroc.item()
            ),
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
