"""A detection result as text for the terminal."""

import math

from rarescore.display import aligned, counted, figure, percent, printable, threshold_text, wrapped
from rarescore.metrics.kinds import PPV_AT_RECALL
from rarescore.scoring.cautions import about_parts
from rarescore.scoring.results import closing_lines
from rarescore.scoring.text import (
    breakdown,
    cohorts_table,
    estimate_cells,
    estimates_in_words,
    headline,
    metrics_table,
    reason_lines,
)
from rarescore.tasks.detection.estimators import estimator_named
from rarescore.tasks.detection.outcome import Group, Outcome, figures_of_groups
from rarescore.tasks.detection.rare25.official import ppv_by_rule


def result_text(result: Outcome) -> str:
    """The Score and what it is, the metrics, the threshold, and any targets, cohorts and groups."""
    settings = result.settings
    estimator = estimator_named(result.overall.method, settings)
    at_ratio = estimator.operating_sentence(result.operating_point)
    paragraphs = [
        f"{headline(result)}\n{wrapped(_what_the_score_is(result))}",
        metrics_table(result.estimates, method=result.method, label=settings.published.label),
        breakdown("target", result.of_score.targets),
        cohorts_table(result.cohorts, result.overall),
        wrapped(_which_cases(result)),
        wrapped(_under_both_rules(result)),
        wrapped(at_ratio),
        wrapped(_full_set(result, after_other_ppv=bool(at_ratio)))
        if settings.has_one_threshold
        else "",
        _confusion_table(result),
        groups_text(result),
        closing_lines(result.warnings, result.signature),
    ]
    return "\n\n".join(filter(None, paragraphs))


def _what_the_score_is(result: Outcome) -> str:
    settings, title = result.settings, result.ranked.title
    estimator = estimator_named(result.method, settings)
    metric = estimator.as_measured(settings.reported[0])
    if metric.kind is PPV_AT_RECALL and not settings.weighted_score.is_sum:
        title += f" ({metric.arguments['rule']} rule)"
    text = estimator.explain(title, result.unit, result.of_score.positives_drawn)
    if any(len(each.targets) > 1 for each in settings.reported):
        weighted = any(each.target_weights for each in settings.reported)
        text += f" Metrics are {'weighted ' * weighted}means over their targets."
    at_prevalence = [each for each in settings.reported if each.prevalence]
    for prevalence in dict.fromkeys(each.prevalence or 0 for each in at_prevalence):
        names = [each.name for each in at_prevalence if each.prevalence == prevalence]
        text += (
            f" {' and '.join(names)} {'are' if names[1:] else 'is'} given for a prevalence of "
            f"{percent(prevalence)}, not for this set's own."
        )
    return text


def _under_both_rules(result: Outcome) -> str:
    if not (by_rule := ppv_by_rule(result.overall, result.settings)):
        return ""
    how = "pays for tied scores" if result.settings.recall < 1 else "takes the prevalence"
    return (
        f"The PPV is {figure(by_rule['interpolated'])} under the interpolated rule, and "
        f"{figure(by_rule['official'])} under RARE25's official one, which {how}."
    )


def _which_cases(result: Outcome) -> str:
    if (cohort := result.settings.score_cohort) is None:
        return ""
    return (
        f"The Score, the first table and any targets count the cohort {printable(cohort)} alone. "
        "The row (all) and every figure below it count all cases."
    )


def _confusion_table(result: Outcome) -> str:
    if not (result.operating_threshold.is_fixed and result.settings.has_one_threshold):
        return ""
    at = result.at_threshold
    return aligned(
        [
            ["", "alarm", "no alarm"],
            ["positive", f"{at.true_positives:,}", f"{at.false_negatives:,}"],
            ["negative", f"{at.false_positives:,}", f"{at.true_negatives:,}"],
        ]
    )


def _full_set(result: Outcome, after_other_ppv: bool) -> str:
    """The threshold stands beside the full set's rates alone, since each sample has another."""
    at, prevalence = result.at_threshold, result.positives / (result.positives + result.negatives)
    text = (
        f"The full set has {counted(result.positives, 'positive')} and "
        f"{counted(result.negatives, 'negative')} (prevalence {prevalence:.1%})"
    )
    text += "; its PPV is not the Score." if after_other_ppv else "."
    if math.isfinite(at.threshold):
        finder = f"the threshold {threshold_text(at.threshold)} finds"
        if result.operating_threshold.is_decision:
            finder = "the submission's own decisions find"
        text += (
            f" There, {finder} {at.true_positives:,} of "
            f"the positives ({at.recall:.1%}), with "
            f"{counted(at.false_positives, 'false positive')} "
            f"({at.false_positive_rate:.1%} of the negatives)."
        )
    return text


def groups_text(result: Outcome) -> str:
    """The table of `--by`, with its footnote, and why a group lacks a value."""
    if result.grouped_by is None:
        return ""
    cells = [_group_cells(group, result) for group in result.groups]
    header = [result.grouped_by, *cells[0]]
    rows = [[group.title, *own.values()] for group, own in zip(result.groups, cells, strict=True)]
    lines = [aligned([header, *rows])]
    figures = figures_of_groups(result.groups)
    if result.overall.method != "full-set" and figures:
        lines.append(wrapped(f"Each metric is {estimates_in_words(figures)}."))
    if "recall*" in header:
        whose = "the same" if result.operating_threshold.is_fixed else "the full set's"
        lines.append(f"* At {whose} threshold.")
    lines += reason_lines((group.title, group.reason) for group in result.groups)
    lines += [f"Warning: {each}" for each in about_parts("group", figures, result.overall)]
    return "\n".join(lines)


def _repeats_the_rates(whole: Outcome) -> bool:
    """Whether every group's sensitivity and specificity at the threshold are metrics already."""
    settings = whole.settings
    are_metrics = settings.threshold is not None and settings.metrics is None
    return are_metrics and all(group.result for group in whole.groups)


def _group_cells(group: Group, whole: Outcome) -> dict[str, str]:
    """One row of that table, under the columns' headings."""
    estimates = group.estimates
    ranked, *others = whole.overall.estimates
    metrics = dict(
        zip(["Score", "95% interval"], estimate_cells(estimates.get(ranked)), strict=True)
    )
    metrics |= {name: estimate_cells(estimates.get(name))[0] for name in others}
    if not whole.settings.has_one_threshold:  # counts and rates would be the first target's alone
        return metrics
    counts = {"positives": f"{group.positives:,}", "negatives": f"{group.negatives:,}"}
    if whole.overall.method == "draws":
        drawn = group.result and group.result.method == "draws" and group.result.positives_drawn
        counts["drawn"] = f"{drawn:,}" if drawn else "-"
    if _repeats_the_rates(whole):
        return counts | metrics
    rates = {
        "recall*": figure(group.recall_at_threshold),
        "FPR*": figure(group.false_positive_rate_at_threshold),
    }
    return counts | metrics | rates
