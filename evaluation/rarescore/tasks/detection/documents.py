"""A detection result as JSON: the public metrics.json, and the fuller one of `score --json`."""

import math

from rarescore.metrics.thresholds import Confusion
from rarescore.scoring.documents import Keys
from rarescore.scoring.estimates import Figures
from rarescore.scoring.results import Document, rounded
from rarescore.tasks.detection.outcome import Group, Outcome
from rarescore.tasks.detection.rare25.official import ppv_by_rule
from rarescore.tasks.detection.settings import DetectionSettings


def public_document(result: Outcome) -> Document:
    """metrics.json. It holds aggregates only."""
    settings, keys = result.settings, keys_of(result.settings)
    figures = {
        "Score": result.score,
        **keys.document(result.overall),
        **keys.cohorts_document(result.cohorts),
        **settings.published.further_figures(result.overall),
    }
    document: Document = rounded(figures, settings.decimals)
    document |= settings.published.protocol(result.overall)
    return {**document, "signature": result.signature, "warnings": list(result.warnings)}


def local_document(result: Outcome) -> Document:
    """metrics.json with what would be unsafe in public: the threshold, and any groups."""
    document = public_document(result)
    if by_rule := ppv_by_rule(result.overall, result.settings):
        document["ppv_by_rule"] = rounded(by_rule, result.settings.decimals)
    if result.settings.has_one_threshold:
        document |= _threshold_keys(result.at_threshold)
        if result.operating_threshold.is_decision:  # its 1 is no threshold for other scores
            document["at_threshold"]["of_decisions"] = True
    if result.grouped_by is not None:
        document["groups"] = [group_document(group, result.settings) for group in result.groups]
    return document


def _threshold_keys(at: Confusion) -> Document:
    """`threshold` and `at_threshold`. A rate is null in a group that lacks its class."""
    return {
        "threshold": at.threshold if math.isfinite(at.threshold) else None,
        "at_threshold": {
            "true_positives": at.true_positives,
            "false_positives": at.false_positives,
            "false_negatives": at.false_negatives,
            "true_negatives": at.true_negatives,
            "recall": at.recall if at.positives else None,
            "false_positive_rate": at.false_positive_rate if at.negatives else None,
        },
    }


def group_document(
    group: Group, settings: DetectionSettings, *, own_threshold: bool = False
) -> Document:
    """Counts, rates at the whole set's threshold or its own, and the metrics or why not."""
    if group.result is None:
        is_sum = settings.weighted_score.is_sum
        ranked = None if is_sum else group.estimates.get(settings.reported[0].name)
        figures = keys_of(settings).document(Figures(estimates=group.estimates))
        metrics = rounded({"Score": ranked and ranked.value, **figures}, settings.decimals)
    else:
        metrics = public_document(group.result)
        del metrics["signature"]
    if group.at_threshold is not None:
        metrics |= _threshold_keys(group.at_threshold)
    elif own_threshold and settings.has_one_threshold:
        metrics["threshold"] = group.result and local_document(group.result)["threshold"]
    return {
        "name": group.name,
        **({"values": dict(group.values)} if len(group.values) > 1 else {}),
        "positives": group.positives,
        "negatives": group.negatives,
        "recall_at_threshold": group.recall_at_threshold,
        "false_positive_rate_at_threshold": group.false_positive_rate_at_threshold,
        **metrics,
        "reason": group.reason,
    }


def keys_of(settings: DetectionSettings) -> Keys:
    """The keys of the settings' metrics and targets."""
    metrics = settings.reported
    per_target: dict[str, list[str]] = {}
    for metric in metrics:
        for target in metric.targets:
            if target.name is not None:
                names = per_target.setdefault(target.name, [])
                if not metric.kind.of_top_target:
                    names.append(metric.name)
    return Keys(
        metrics=[metric.name for metric in metrics],
        targets=per_target,
        with_full_set=settings.published.with_full_set,
    )
