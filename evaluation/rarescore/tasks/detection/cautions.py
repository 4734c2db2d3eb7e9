"""Warnings about a valid submission's scores, and about the weak points of RARE25's estimates."""

from collections.abc import Iterator, Mapping

import numpy as np

from rarescore.arrays import Floats
from rarescore.display import counted, first_few, threshold_text
from rarescore.inputs.schema import find_group_column
from rarescore.messages import Message, public_warning
from rarescore.metrics.decisions import confusion_at, threshold_for_recall
from rarescore.metrics.kinds import AUROC, PPV_AT_RECALL, auroc, ppv_at_threshold_rule
from rarescore.metrics.metric import BinaryCases, Metric
from rarescore.scoring.result import Result
from rarescore.tasks.detection.matching import LabelsAndPredictions
from rarescore.tasks.detection.rare25 import MedianOfDraws, WeightedBootstrap
from rarescore.tasks.detection.settings import DetectionSettings

_REVERSED_AUROC = 0.4
_TIE_GAIN = 1.01
_FEWEST_FALSE_POSITIVES = 5
_SATURATED_SHARE = 0.05
_CONSTANT = "The scores are constant, so they rank nothing. Write the model's own output."


def public_warnings(result: Result, matched: LabelsAndPredictions) -> Iterator[Message]:
    """The warnings for metrics.json on a result for these cases. They name no case."""
    settings, ranked, cases = matched.settings, result.of_score, matched.first_cases()
    metric = settings.plan.metrics[0]
    ranked_cases = cases if ranked is result else matched.part(ranked.subset).first_cases()
    if isinstance(ranked.resampling, WeightedBootstrap):
        yield from map(public_warning, _about_few_negatives(ranked_cases, settings))
    if isinstance(ranked.resampling, MedianOfDraws):
        yield from map(public_warning, ranked.resampling.about_size(ranked.positives_drawn))
        if metric.first_target.name is None and _is_biased(ranked, metric):
            yield _about_bias(ranked.positives_drawn, ranked_cases, settings)
        yield from map(public_warning, about_biased_parts("cohort", result.cohorts, metric))
    on_scores = [
        *_about_ties(metric, cases),
        *_about_constant(matched),
        *_about_direction(result, cases, settings),
        *_about_unapplied_threshold(matched),
    ]
    yield from map(public_warning, on_scores)


def _about_few_negatives(cases: BinaryCases, settings: DetectionSettings) -> Iterator[str]:
    """A warning when a weighted PPV rests on a handful of negatives."""
    at = confusion_at(cases, threshold_for_recall(cases.positive, cases.scores, settings.recall))
    if at.negatives < settings.ratio or at.false_positives < _FEWEST_FALSE_POSITIVES:
        yield (
            f"A few negatives stand for many at {settings.ratio:g}:1, so the PPV and the AUPRC are "
            "more often too high than too low. Quote them with their intervals."
        )


def _about_bias(drawn: int, cases: BinaryCases, settings: DetectionSettings) -> Message:
    """A warning that the Score's PPV is biased, with the figure that needs no draws."""
    recall = settings.plan.metrics[0].arguments["recall"]
    ppv = ppv_at_threshold_rule(recall, settings.ratio).on_cases(cases)
    opening = (
        f"With {counted(drawn, 'positive')} in a draw, the PPV is biased upward, not just noisy. "
        f"ppv_at_recall, which weights the full set to {settings.ratio:g}:1 and needs no draws, is "
    )
    text = f"{opening}{ppv:.{min(settings.decimals or 4, 4)}f}."
    return Message("warning", text, public=text, before_figure=opening)


def about_biased_parts(noun: str, parts: Mapping[str, Result], metric: Metric) -> Iterator[str]:
    """A warning that names the cohorts or groups whose PPV is biased."""
    if small := [name for name, part in parts.items() if _is_biased(part, metric)]:
        yield (
            "A draw holds so few positives that the PPV is biased upward in "
            f"{counted(len(small), noun)}: {first_few(small)}."
        )


def _is_biased(result: Result, metric: Metric) -> bool:
    """Whether even the lowest of a draw's positives is expected above the recall's threshold."""
    drawn = result.positives_drawn
    of_draws = bool(result.overall_draws) and result.resampling.method == "draws"
    return (
        of_draws
        and metric.kind is PPV_AT_RECALL
        and drawn / (drawn + 1) < metric.arguments["recall"]
    )


def _about_ties(metric: Metric, cases: BinaryCases) -> list[str]:
    """A warning when RARE25's official rule, which was asked for, pays for tied scores."""
    if metric.arguments.get("rule") != "official":
        return []
    unpaid = metric.with_arguments(rule="interpolated").on_cases(cases)
    if metric.on_cases(cases) <= _TIE_GAIN * unpaid:
        return []
    return [
        "Tied scores lift the PPV by more than 1% under the official rule, to a value that no "
        "threshold achieves. The interpolated rule pays nothing for ties."
    ]


def _about_constant(matched: LabelsAndPredictions) -> list[str]:
    """A warning on the ranked scores. It looks at every row, so it tells of no ignored case."""
    output = matched.settings.outputs[0]
    scores = matched.outputs[output]
    return [_CONSTANT] if output.values == "scores" and scores.min() == scores.max() else []


def _about_direction(result: Result, cases: BinaryCases, settings: DetectionSettings) -> list[str]:
    """A warning when the scores of the ranked metric's `cases` seem to be upside down."""
    metrics = settings.plan.metrics
    if metrics[0].first_target.grades:
        return []
    already_measured = [
        result.overall[metric.name].full
        for metric in metrics
        if metric.kind is AUROC
        and metric.name in result.overall
        and len(metric.targets) == 1
        and metric.targets == metrics[0].targets
    ]
    if (already_measured[0] if already_measured else auroc().on_cases(cases)) >= _REVERSED_AUROC:
        return []
    return [
        f"The AUROC is below {_REVERSED_AUROC}, so the scores may be reversed. A higher score "
        "must mean more likely positive."
    ]


def _about_unapplied_threshold(matched: LabelsAndPredictions) -> list[str]:
    """A warning when 0 and 1 count as decisions, where a threshold would read them otherwise."""
    for metric in matched.settings.plan.metrics:
        threshold, strict = metric.arguments.get("threshold"), metric.arguments.get("strict")
        if threshold is None or matched.binary_outputs.isdisjoint(metric.targets.values()):
            continue
        if not (0 <= threshold < 1 if strict else 0 < threshold <= 1):
            return [
                "The submission holds only decisions, or only 0 and 1. It is taken as it is, with "
                f"1 as an alarm, and the threshold of {threshold_text(threshold)} is not applied."
            ]
    return []


def about_values(scores: Floats) -> list[str]:
    """Constant, binary or saturated scores, which can be seen without labels."""
    values, counts = np.unique(scores, return_counts=True)
    if len(scores) < 2:
        return []
    if len(values) == 1:
        return [_CONSTANT]
    if len(values) == 2 and len(scores) > 2:
        return [
            "The scores are binary: they take only two values. Write probabilities or logits, "
            "not decisions."
        ]
    return [
        f"The scores are saturated: {counts[end]:,} of {len(scores):,} are tied at the {side} "
        f"value, {values[end]:g}. Write logits, in float32 or better."
        for end, side, share in ((0, "lowest", _SATURATED_SHARE), (-1, "highest", 0.005))
        if counts[end] >= max(3, share * len(scores))
    ]


def about_folds(matched: LabelsAndPredictions) -> list[str]:
    """A warning when the folds' scales differ enough to change the pooled result.

    It is for local use, since a participant's own column of folds could probe hidden labels.
    """
    truth, settings, scores = matched.truth, matched.settings, next(iter(matched.outputs.values()))
    column = find_group_column(matched.columns, "fold")
    if column is None or not truth.is_plain_binary:
        return []
    folds = [fold.rows for fold in truth.groups([column.in_one_spelling()]).values()]
    # Ranks within a handful of cases are too coarse to compare with.
    if len(folds) < 2 or len(scores) < 10 * len(folds):
        return []
    ranks = np.empty_like(scores)
    for rows in folds:
        _, place, ties = np.unique(scores[rows], return_inverse=True, return_counts=True)
        ranks[rows] = ((np.cumsum(ties) - ties / 2) / len(rows))[place]
    ppv = ppv_at_threshold_rule(settings.recall, settings.ratio)
    raw_ppv, ranked_ppv = (ppv.on_full_set(truth.positive, each) for each in (scores, ranks))
    raw_auroc, ranked_auroc = (
        auroc().on_full_set(truth.positive, each) for each in (scores, ranks)
    )
    shift, factor = abs(ranked_auroc - raw_auroc), max(ranked_ppv / raw_ppv, raw_ppv / ranked_ppv)
    if shift < 0.02 and (shift < 0.005 or factor < 1.25):
        return []
    return [
        f"Pooling raw scores across folds gives PPV {raw_ppv:.3f} and AUROC {raw_auroc:.3f}, but "
        f"ranking within folds gives {ranked_ppv:.3f} and {ranked_auroc:.3f} (threshold rule). The "
        "folds differ in scale or in prevalence: calibrate each fold, or use --by fold."
    ]
