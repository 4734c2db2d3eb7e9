"""Results within groups of cases, and the check on pooling folds. Both are local only."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from rarescore.arrays import Bools, Floats
from rarescore.cases.groups import Grouping, find_group_column
from rarescore.cases.model import Submission
from rarescore.display import quoted
from rarescore.errors import LabelsError
from rarescore.files.tables.columns import Column
from rarescore.metrics.kinds import auroc, ppv_at_threshold_rule
from rarescore.metrics.thresholds import confusion_at
from rarescore.scoring.engine import reason_for
from rarescore.scoring.estimates import Figures
from rarescore.scoring.one_class import one_class_estimate
from rarescore.tasks.detection.estimators import estimator_of
from rarescore.tasks.detection.grouped import GroupedResult, mean_of_groups
from rarescore.tasks.detection.matching import Answered, Outputs
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.operating import threshold_fixed_for
from rarescore.tasks.detection.outcome import Group, figures_of_groups
from rarescore.tasks.detection.rare25.cautions import about_biased_parts
from rarescore.tasks.detection.result import DetectionResult
from rarescore.tasks.detection.scoring import score_answered, score_checked
from rarescore.tasks.detection.selection import shortfall
from rarescore.tasks.detection.settings import DetectionSettings

_NO_SUCH_COLUMN = "neither the labels nor the predictions have that column"


def score_with_groups(
    truth: Truth,
    submission: Submission,
    settings: DetectionSettings,
    warnings: Sequence[str],
    by: Sequence[str],
) -> DetectionResult | GroupedResult:
    """The pooled result with the groups of `by`, or where those share cases, their mean."""
    result: DetectionResult | GroupedResult
    if submission.repeats_cases:
        # The predictions' own columns come first, since the ids were checked against those.
        grouping = Grouping.named([*submission.columns, *truth.columns], by, _NO_SUCH_COLUMN)
        answered = Answered(truth, submission.outputs, settings)
        groups = _score_groups(answered, grouping, pooled=None)
        warnings = [*warnings, *_about_unlike_groups(truth, grouping)]
        result = mean_of_groups(groups, grouping.title, settings, warnings)
    else:
        # The labels' columns come first, except that `file` means the predictions' files.
        of_labels = [c for c in truth.columns if not (c.derived and c.key == "file")]
        columns = [*of_labels, *submission.columns, *truth.columns]
        warnings = [*warnings, *about_folds(truth, submission.scores, columns, settings)]
        result = score_checked(truth, submission.outputs, settings, warnings)
        if by:
            result = with_groups(result, truth, submission.outputs, columns, *by)
    if submission.left_out:
        return replace(result, signature=f"{result.signature}|partial:-{submission.left_out}")
    return result


def with_groups(
    result: DetectionResult, truth: Truth, outputs: Outputs, columns: Sequence[Column], *by: str
) -> DetectionResult:
    """The result, with a group for each combination of values in the columns that `by` names."""
    grouping = Grouping.named(columns, by, _NO_SUCH_COLUMN)
    groups = _score_groups(Answered(truth, outputs, result.settings), grouping, pooled=result)
    biased = about_biased_parts("group", figures_of_groups(groups), result.settings.reported[0])
    warnings = (*result.warnings, *biased)
    return replace(result, grouped_by=grouping.title, groups=groups, warnings=warnings)


def _score_groups(
    answered: Answered, grouping: Grouping, *, pooled: DetectionResult | None
) -> tuple[Group, ...]:
    """Each group's result, in the natural order of the first column, then of the second.

    Groups that share cases have no `pooled` result. Each is then scored as a file of its own is.
    """
    threshold = pooled.threshold if pooled else None
    groups = []
    for group in answered.truth.groups(grouping.column).values():
        part = answered.part(group.rows, group.truth)
        if pooled is None:  # one reader may give decisions where another gives scores
            part = replace(part, decided_as_a_whole=None)
        groups.append(_score_group(grouping.values_at(group.rows[0]), part, threshold))
    return tuple(groups)


def _about_unlike_groups(truth: Truth, grouping: Grouping) -> list[str]:
    """A warning when some groups lack cases that others have, since those may be the hard ones."""
    groups = truth.groups(grouping.column).values()
    cases = len({case for group in groups for case in group.truth.cases.ids or ()})
    smallest = min((group.rows for group in groups), key=len)
    if len(smallest) >= cases:
        return []
    name = ", ".join(grouping.values_at(smallest[0]).values())
    return [
        f"The groups do not all hold the same cases: {quoted(name)} has {len(smallest):,} of "
        f"{cases:,}. That is usual for random splits, but readers or models that skipped cases "
        "cannot be compared by these figures."
    ]


def _score_group(values: Mapping[str, str], answered: Answered, threshold: float | None) -> Group:
    """One group's own result, and its rates at the whole set's `threshold`, or else at its own."""
    settings, metric = answered.settings, answered.settings.reported[0]
    least, one_class = settings.published.fewest_in_a_group, Figures()
    try:
        result = score_answered(answered, least=least)
        reason = result.overall.reason
    except LabelsError as error:
        result, one_class = None, _one_class_figures(answered, least)
        reason = one_class.reason if one_class.estimates else str(error)
    cases = answered.cases_of(metric)[metric.first_target]
    at_fixed = None
    if settings.has_one_threshold and (fixed := threshold_fixed_for(metric, cases, settings)):
        threshold, at_fixed = fixed.value, confusion_at(cases, fixed.value)
    elif threshold is None and result is not None:
        threshold = result.threshold

    def share_alarmed(members: Bools) -> float | None:
        if threshold is None or not (members.any() and settings.has_one_threshold):
            return None
        return float(np.mean(cases.scores[members] >= threshold))

    return Group(
        name=", ".join(values.values()),
        values=values,
        positives=int(np.count_nonzero(cases.positive)),
        negatives=int(np.count_nonzero(~cases.positive)),
        recall_at_threshold=share_alarmed(cases.positive),
        false_positive_rate_at_threshold=share_alarmed(~cases.positive),
        result=result,
        reason=reason,
        at_threshold=at_fixed,
        one_class_rates=one_class.estimates,
    )


def _one_class_figures(answered: Answered, least: int) -> Figures:
    """The rates that are left in a group that lacks a class, and why the others are absent."""
    truth, settings = answered.truth, answered.settings
    bootstrap = estimator_of(settings, truth).bootstrap(truth)
    rates, shortfalls = {}, {}
    for metric in settings.reported:
        term = answered.terms([metric])[0]
        if term.target is None and (rate := one_class_estimate(term, bootstrap, least)):
            rates[metric.name] = rate
        elif why := shortfall(truth, metric, least):
            shortfalls[metric.name] = why
    return Figures(estimates=rates, reason=reason_for(shortfalls))


def about_folds(
    truth: Truth, scores: Floats, columns: Sequence[Column], settings: DetectionSettings
) -> list[str]:
    """A warning when the folds' scales differ enough to change the pooled result."""
    column = find_group_column(columns, "fold")
    if column is None or not truth.is_plain_binary:
        return []
    folds = [fold.rows for fold in truth.groups(column.in_one_spelling()).values()]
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
