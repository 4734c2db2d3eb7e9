"""The rules of a detection challenge, in sentences."""

from collections import defaultdict
from collections.abc import Sequence

from rarescore.display import counted, listed
from rarescore.metrics.kinds import AUPRC, PPV_AT_RECALL
from rarescore.scoring.methods import meaning, score_rules
from rarescore.tasks.detection.rare25 import FEWEST_DRAWN
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.targets import DetectionMetric

_PPV_RULES = {
    "interpolated": (
        "interpolated linearly on the precision-recall curve, with each negative counted as "
        "scoring above the positives that it ties with"
    ),
    "official": "interpolated linearly on the precision-recall curve",
    "threshold": "at the highest threshold that reaches that recall",
}


def rules(settings: DetectionSettings) -> list[str]:
    """The metrics, the Score, and how each value is estimated."""
    return [*metric_rules(settings, settings.plan.metrics), *_estimate_rules(settings)]


def metric_rules(settings: DetectionSettings, metrics: Sequence[DetectionMetric]) -> list[str]:
    """What a case is, what these metrics are, and what the Score is."""
    sentences = []
    if merge := settings.aggregate:
        how = "mean" if merge.how == "mean" else "highest"
        sentences.append(
            f"Rows with the same {merge.by} make one case, which takes their {how} score and is "
            "positive if any of them is."
        )
    sentences += (f"{metric.name} {_meaning(metric)}." for metric in metrics if _meaning(metric))
    if any("threshold" in m.arguments and not m.arguments.get("strict") for m in metrics):
        sentences.append("A score that equals a threshold counts as positive.")
    return [*sentences, *_detail_rules(metrics), *score_rules(settings)]


def _detail_rules(metrics: Sequence[DetectionMetric]) -> list[str]:
    """What several metrics have in common is said once."""
    names_of = defaultdict(list)
    for metric in filter(_details, metrics):
        names_of[listed(_details(metric))].append(metric.name)
    sentences = []
    for details, names in names_of.items():
        subject = "Each metric" if len(names) == len(metrics) else f"Each of {listed(names)}"
        sentences.append(f"{subject if names[1:] else names[0]} {details}.")
    return sentences


def _meaning(metric: DetectionMetric) -> str:
    meanings = [meaning(metric)]
    if metric.kind is PPV_AT_RECALL:
        meanings.append(f"the positive predictive value, {_PPV_RULES[metric.arguments['rule']]}")
    if metric.kind is AUPRC:
        meanings.append("average precision")
    if metric.kind.of_top_target:
        meanings.append("the recall when each case is decided for its highest-scoring target")
    return f"is {': '.join(filter(None, meanings))}" if any(meanings) else ""


def _details(metric: DetectionMetric) -> list[str]:
    """Which cases a metric counts and how it weighs them, in clauses that follow its name."""
    target, details = metric.first_target, []
    if names := [each.name for each in metric.targets if each.name]:
        details.append(_over_targets(metric, names))
    if metric.ratio and not (metric.prevalence or metric.unweighted):  # those are said elsewhere
        details.append(f"weights the classes to {metric.ratio:g}:1")
    if target.positives and not names:
        details.append(f"takes {listed(target.positives)} as positive")
    if target.ignore:
        details.append(f"is computed without the cases of {listed(target.ignore)}")
    return details


def _over_targets(metric: DetectionMetric, names: list[str]) -> str:
    if len(names) == 1:
        return f"is measured on {names[0]}"
    if weights := metric.target_weights:
        each = listed([f"{weights[name]:g} for {name}" for name in names])
        return f"is averaged with the weights {each}"
    return f"is averaged over {listed(names)}"


def _estimate_rules(settings: DetectionSettings) -> list[str]:
    """Before the cases are known. A result's `Resampling` says what was done on them."""
    if settings.plan.estimate == "full-set":
        return ["Each value is that of the full set."]
    sample = f"keeps every negative, and draws one positive for each {settings.ratio:g} of them"
    if settings.draws_patients:
        positive, negative = settings.positive_patients, settings.negative_patients
        sample = f"draws {positive:,} positive and {negative:,} negative patients"
    sentences = [
        f"Each value is the median over {counted(settings.iterations, 'bootstrap sample')}.",
        f"A sample {sample}, with replacement.",
    ]
    if settings.plan.estimate == "auto":
        sentences.append(
            f"If it would hold under {FEWEST_DRAWN} positives, each value is instead that of all "
            f"cases, with the classes weighted to {settings.ratio:g}:1 and the PPV "
            f"{_PPV_RULES['threshold']}."
        )
    return sentences
