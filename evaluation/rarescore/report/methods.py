"""The methods paragraph, written from the settings."""

from rarescore.display import counted
from rarescore.ranking.result import Ranking
from rarescore.tasks.detection.result import DetectionResult
from rarescore.tasks.events.result import EventResult
from rarescore.version import __version__


def of_detection(result: DetectionResult, ranking: Ranking) -> str:
    """For a detection challenge."""
    settings = result.settings
    if settings.resample == "patient":
        draw = (
            f"took {settings.positive_patients:,} positive and {settings.negative_patients:,} "
            "negative patients with replacement, with all their images"
        )
    else:
        draw = (
            f"kept every negative and took {counted(result.positives_drawn, 'positive')} with "
            f"replacement, for about {settings.ratio:g} negatives per positive"
        )
    if settings.ppv_rule == "interpolated":
        rule = "interpolated linearly on the precision-recall curve"
    else:
        rule = "at the highest threshold that reached that recall"
    stratified = (
        " in two strata (those with any positive image, and the rest)"
        if ranking.unit == "patient"
        else " within each class"
    )
    return (
        f"Submissions were scored with rarescore {__version__} on "
        f"{counted(result.positives, 'positive')} and {counted(result.negatives, 'negative')}. "
        f"Each of {counted(settings.iterations, 'bootstrap draw')} (seed {settings.seed}) {draw}. "
        "The ranked metric was the median positive predictive value (PPV) at "
        f"{settings.recall * 100:g}% recall, {rule}. "
        "AUROC and AUPRC (average precision) came from the same draws. Intervals are the 2.5th "
        "and 97.5th percentiles; they describe such a cohort, not the uncertainty of a model's "
        "performance."
    ) + _comparison(
        ranking,
        f"Differences were tested on {counted(settings.iterations, 'further draw')}, which "
        f"resampled {ranking.unit}s at full size{stratified}, weighted the classes to "
        f"{settings.ratio:g}:1 and took the PPV at the highest threshold that reached the recall.",
        "log odds of the PPV",
    )


def of_events(result: EventResult, ranking: Ranking) -> str:
    """For an event challenge."""
    settings = result.settings
    thresholds = " and ".join(f"{threshold:g}" for threshold in settings.iou_thresholds)
    ranked = settings.ranked_name
    return (
        f"Submissions were scored with rarescore {__version__} on "
        f"{counted(len(result.per_video), 'video')} and {counted(len(settings.labels), 'label')}. "
        "In file order, each predicted event took the first unmatched true event of its label "
        f"whose temporal IoU reached the threshold ({thresholds}). "
        "Average precision was averaged over labels and then videos; a label absent from both "
        f"sides of a video scored 1. The ranked metric was {ranked}. "
        "Intervals are the 2.5th and 97.5th percentiles of "
        f"{counted(settings.iterations, 'draw')} of the videos with replacement (seed "
        f"{settings.seed})."
    ) + _comparison(ranking, "Differences were tested on the same draws.", ranked)


def _comparison(ranking: Ranking, draws: str, scale: str) -> str:
    if not ranking.pairs:
        return ""
    text = (
        " All submissions met the same draws, and equal scores shared a rank. Rank stability is "
        "the distribution of ranks over the draws, summarised by Kendall's tau-b."
    )
    if reason := ranking.pairs[0].reason:
        return f"{text} Differences were not tested. {reason}"
    return (
        f"{text} {draws} Two-sided p-values came from the bootstrap standard error of the "
        f"difference in {scale}, by Student's t, and were Holm-adjusted over "
        f"{counted(len(ranking.pairs), 'pair')} at the 0.05 level. "
        "Intervals of differences are percentile intervals, widened for the sample size and not "
        "adjusted for the number of pairs."
    )
