"""The line that tells whether two results compare."""

from collections.abc import Sequence

from rarescore.cases.settings import Targets
from rarescore.scoring.estimates import Figures
from rarescore.scoring.results import plain
from rarescore.scoring.signature import metric_text, score_text, sign
from rarescore.tasks.detection.estimators import estimator_named
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.targets import DetectionMetric


def signature(truth: Truth, settings: DetectionSettings, parts: Sequence[Figures]) -> str:
    """The version and every setting that affects a number. `parts` include the cohorts."""
    estimates, merging = list(dict.fromkeys(part.method for part in parts)), settings.aggregate
    estimators = [estimator_named(name, settings) for name in estimates]
    of_estimator = {key: v for each in estimators for key, v in each.signature(truth).items()}
    has_ids = truth.cases.ids is not None or truth.cases.stacks is not None
    own_metrics = settings.reported if settings.definitions else []
    signed = {
        "task": settings.task,
        "seed": settings.seed,
        "iterations": settings.iterations,
        "estimate": "+".join(estimates),
        "unit": of_estimator.get("unit"),
        "ratio": settings.ratio,
        "recall": settings.recall,
        "ppv_rule": settings.ppv_rule,
        "resample": settings.resample,
        "patients": of_estimator.get("patients"),
        "threshold": settings.threshold,
        "prevalence": settings.prevalence,
        "order": "ids" if has_ids or estimators[0].orders_by_id(truth) else "given",
        "positive": ",".join(settings.positives) or None,
        "ignore": ",".join(settings.ignore or ()) or None,
        "targets": _targets_text(settings.targets, ","),
        "aggregate": merging and f"{merging.how}({merging.by})",
        "cohorts": settings.cohort_column,
        "score_cohort": settings.score_cohort,
        "metrics": ";".join(_with_own_keys(metric, settings) for metric in own_metrics) or None,
        "score": score_text(settings.weights) if own_metrics or settings.score else None,
        "decimals": settings.decimals,
        "tag": settings.tag,
    }
    idle = settings.idle
    return sign({key: value for key, value in signed.items() if key not in idle})


def _with_own_keys(metric: DetectionMetric, settings: DetectionSettings) -> str:
    target, own = metric.first_target, {}
    if target.positives != settings.positives:
        own["positive"] = "+".join(target.positives) or None
    if list(target.ignore) != (settings.ignore or []):
        own["ignore"] = "+".join(target.ignore)
    own["label_column"] = target.label_column
    if (targets := _targets_text(_own_targets(metric), "+")) != _targets_text(
        settings.targets, "+"
    ):
        own["targets"] = targets
    if metric.prevalence is not None:
        own |= {"ratio": None, "prevalence": str(metric.prevalence)}
    return metric_text(metric, own)


def _own_targets(metric: DetectionMetric) -> Targets:
    return dict(metric.target_weights) or [target.name for target in metric.targets if target.name]


def _targets_text(targets: Targets | None, separator: str) -> str | None:
    if isinstance(targets, dict):
        return separator.join(f"{plain(weight)}*{name}" for name, weight in targets.items())
    return separator.join(targets or ()) or None
