"""How these submissions were scored, in sentences for a paper."""

from rarescore.display import counted, first_few
from rarescore.scoring.result import by_name, names_by_method
from rarescore.tasks.detection.methods import metric_rules
from rarescore.tasks.detection.result import DetectionResult
from rarescore.tasks.detection.targets import DetectionMetric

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
    """The cases, the rules as they were applied, and the bootstrap."""
    settings = result.settings
    resampling, metrics = result.of_score.resampling, settings.plan.metrics
    cases = f"{counted(result.positives, 'positive')} and {counted(result.negatives, 'negative')}"
    if not settings.has_one_threshold:
        cases = counted(result.positives + result.negatives, "case")
    if targets := settings.target_names:
        cases += f" and {counted(len(targets), 'target')}"
    sentences = [
        f"Submissions were scored on {cases}.",
        *metric_rules(settings, list(map(resampling.as_measured, metrics))),
        resampling.methods(metrics, result.of_score.positives_drawn),
    ]
    parts = {**result.cohorts, **by_name(result.groups)}
    for method, names in names_by_method(parts).items():
        if method != result.method:
            sentences.append(f"The figures for {first_few(names, 12)} were {_OTHERWISE[method]}.")
    return " ".join(sentences)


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
