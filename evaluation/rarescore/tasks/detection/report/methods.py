"""How a detection challenge was scored, in sentences for a paper."""

from rarescore.display import counted, first_few, listed, percent, threshold_text
from rarescore.metrics.kinds import AUPRC, PPV_AT_RECALL
from rarescore.scoring.result import by_name, names_by_method
from rarescore.tasks.detection.result import DetectionResult
from rarescore.tasks.detection.targets import DetectionMetric

_RULES = {
    "interpolated": (
        "interpolated linearly on the precision-recall curve, with each negative counted as "
        "scoring above the positives that it tied with"
    ),
    "official": "interpolated linearly on the precision-recall curve",
    "threshold": "at the highest threshold that reached that recall",
}
_OTHERWISE = {
    "weighted": (
        "measured on all their cases, which were too few for such samples: the classes were "
        "weighted to the ratio, the PPV was read at a real threshold, and intervals came from "
        "redrawing both classes"
    ),
    "draws": "medians over samples that kept every negative and drew positives at the ratio",
}
"""How a cohort or group was measured, where the Score was measured the other way."""


def methods(result: DetectionResult) -> str:
    """The cases, the metrics and the bootstrap, from the settings."""
    settings = result.settings
    resampling = result.of_score.resampling
    cases = f"{counted(result.positives, 'positive')} and {counted(result.negatives, 'negative')}"
    if not settings.has_one_threshold:
        cases = counted(result.positives + result.negatives, "case")
    if targets := settings.target_names:
        cases += f" and {counted(len(targets), 'target')} ({listed(targets)})"
    sentences = [f"Submissions were scored on {cases}."]
    if settings.score_cohort is not None:
        sentences.append(
            f"The Score and its samples took the cases of the cohort {settings.score_cohort} alone."
        )
    if merge := settings.aggregate:
        how = "mean" if merge.how == "mean" else "highest"
        sentences.append(
            f"Rows with the same {merge.by} made one case, which took their {how} score and was "
            "positive if any of them was."
        )
    sentences += (
        _defined(resampling.as_measured(metric), targets) for metric in settings.plan.metrics
    )
    sentences.append(f"The Score was {result.ranked.title}.")
    sentences.append(resampling.methods(settings.plan.metrics, result.of_score.positives_drawn))
    parts = {**result.cohorts, **by_name(result.groups)}
    for method, names in names_by_method(parts).items():
        if method != result.method:
            sentences.append(f"The figures for {first_few(names, 12)} were {_OTHERWISE[method]}.")
    return " ".join(filter(None, sentences))


def three_ppvs(metric: DetectionMetric, ratio: float, *, compared: bool) -> str:
    """Why RARE25's metric has three values, and which to quote."""
    users = "The paired tests and the operating point keep"
    use = "a difference or a threshold"
    if not compared:
        users, use = "The operating point keeps", "a threshold"
    text = (
        f"{metric.title} has three values on this page, since a PPV depends on the cases that it "
        "is counted among. (1) The Score is the median over bootstrap samples, which each keep "
        f"about one positive per {ratio:g} negatives. Quote this as a submission's result. (2) "
        f"{users} every case, with the classes weighted to {ratio:g}:1. Quote this with {use}. "
        "(3) The column 'full set' keeps every case unweighted, so it holds only at this test "
        "set's prevalence."
    )
    if metric.arguments["rule"] != "threshold":
        text += (
            " Also, (2) is read at a real threshold, while (1) and (3) are interpolated between "
            "thresholds."
        )
    return text


def two_ppvs(metric: DetectionMetric, ratio: float) -> str:
    """How the weighted Score and the column 'full set' differ."""
    text = (
        f"The Score weights the classes to {ratio:g}:1, and is read at a real threshold. The "
        "column 'full set' is unweighted, so it holds only at this test set's prevalence"
    )
    interpolated = ", and it is interpolated between thresholds"
    return f"{text}{interpolated * (metric.arguments['rule'] != 'threshold')}."


def _defined(metric: DetectionMetric, all_targets: list[str]) -> str:
    """Sentences on a metric whose name does not say it all."""
    target = metric.first_target
    meanings = [] if metric.title == metric.name else [_title_after_name(metric)]
    if metric.kind is PPV_AT_RECALL:
        meanings.append(f"the positive predictive value, {_RULES[metric.arguments['rule']]}")
    if metric.kind is AUPRC:
        meanings.append("average precision")
    details = []
    if names := [each.name for each in metric.targets if each.name]:
        details.append(_over_targets(metric, names, all_targets))
    if metric.ratio and not (metric.prevalence or metric.unweighted):  # those are said elsewhere
        details.append(f"weighted the classes to {metric.ratio:g}:1")
    if target.positives and not names:
        details.append(f"took {listed(target.positives)} as positive")
    if target.ignore:
        details.append(f"was computed without the cases of {listed(target.ignore)}")
    sentences = filter(None, [meanings and f"was {', '.join(meanings)}", listed(details)])
    return " ".join(f"{metric.name} {each}." for each in sentences)


def _title_after_name(metric: DetectionMetric) -> str:
    """The metric in words. One that is named as its kind, such as PPV, needs only its point."""
    point = _operating_point(metric)
    return f"read at {point}" if metric.title == f"{metric.name} at {point}" else metric.title


def _operating_point(metric: DetectionMetric) -> str:
    """Where the metric is read, such as '90% recall'. It is empty for a whole curve."""
    arguments = metric.arguments
    rates = [rate for rate in ("recall", "sensitivity", "specificity") if rate in arguments]
    parts = [f"{percent(arguments[rate])} {rate}" for rate in rates]
    if "threshold" in arguments:
        parts.append(f"a threshold of {threshold_text(arguments['threshold'])}")
    if metric.prevalence:
        parts.append(f"{percent(metric.prevalence)} prevalence")
    return ", at ".join(parts)


def _over_targets(metric: DetectionMetric, names: list[str], all_targets: list[str]) -> str:
    if len(names) == 1:
        return f"was measured on {names[0]}"
    if weights := metric.target_weights:
        each = listed([f"{weights[name]:g} for {name}" for name in names])
        return f"was averaged with the weights {each}"
    return f"was averaged over {'the targets' if names == all_targets else listed(names)}"
