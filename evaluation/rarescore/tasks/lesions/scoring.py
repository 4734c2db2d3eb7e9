"""From a checked submission to its result: match the marks, then hand them to the engine."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from rarescore.arrays import Floats, Ints
from rarescore.cases.groups import Grouping
from rarescore.cases.settings import Values
from rarescore.metrics.lesions import LESION_KINDS
from rarescore.metrics.samples import BinaryCases
from rarescore.scoring.engine import figures_of, score_matched
from rarescore.scoring.matched import FEWEST_CASES, Matched, Term
from rarescore.scoring.signature import metric_text, score_text, sign
from rarescore.tasks.lesions import hits
from rarescore.tasks.lesions.matching import Matches, match
from rarescore.tasks.lesions.model import Submission, Truth
from rarescore.tasks.lesions.result import Counts, Group, LesionResult
from rarescore.tasks.lesions.sampling import (
    bootstrap_of,
    cohorts_of,
    groups_of,
    shortfall,
    unit_name,
)
from rarescore.tasks.lesions.settings import LesionSettings


def match_submission(truth: Truth, submission: Submission, settings: LesionSettings) -> Matches:
    """Find the hits, and match them by the rules of the settings."""
    marks, overlaps = submission.marks, submission.overlaps
    if overlaps is not None:
        found = overlaps.take(overlaps.closeness >= settings.least_iou("maps"))
    elif truth.shape == "boxes":
        found = hits.by_iou(truth.lesions, marks, settings.least_iou("boxes"))
    else:
        found = hits.by_distance(truth.lesions, marks, settings.radius)
    return match(
        truth,
        marks,
        found,
        matching=settings.matching,
        duplicates=settings.duplicates,
        most_marks=settings.most_marks,
        case_scores=submission.case_scores,
    )


def score_matches(
    matches: Matches, settings: LesionSettings, warnings: Sequence[str] = ()
) -> LesionResult:
    """Every metric with its interval, on all cases and in each cohort."""
    truth = matches.truth
    case_numbers = truth.scored_cases
    cohorts = {
        name: for_engine(matches, own, settings, FEWEST_CASES)
        for name, own in cohorts_of(truth, settings).items()
    }
    scored = score_matched(
        replace(for_engine(matches, case_numbers, settings), cohorts=cohorts), settings
    )
    return LesionResult(
        settings=settings,
        signature=signature(truth, settings),
        warnings=(*warnings, *scored.warnings),
        estimates=scored.ranked.estimates,
        draws=scored.ranked.draws,
        counts=_counts(matches, case_numbers),
        overall=scored.overall,
        cohorts=scored.cohorts,
    )


def with_groups(result: LesionResult, matches: Matches, by: Sequence[str]) -> LesionResult:
    """The result, with figures for each group of the columns that `by` names."""
    truth, settings = matches.truth, result.settings
    fault = "the labels have no such column with one value for each case"
    grouping, groups = Grouping.named(truth.columns, by, fault), {}
    for name, case_numbers in groups_of(truth, grouping).items():
        matched = for_engine(matches, case_numbers, settings, FEWEST_CASES)
        figures = figures_of(matched, settings.weighted_score)
        groups[name] = Group(figures, _counts(matches, case_numbers))
    return replace(result, grouped_by=grouping.title, groups=groups)


def for_engine(
    matches: Matches, case_numbers: Ints, settings: LesionSettings, fewest: int = 1
) -> Matched:
    """What the engine measures on some of the cases.

    A metric needs `fewest` cases with a lesion, and one such as AUROC as many without.
    """
    truth, detections = matches.truth, matches.detections(case_numbers)
    has_lesion = truth.has_lesion[case_numbers]

    @cache  # metrics that get the same object share the counting
    def whole_cases(values: Values) -> BinaryCases:
        scores = _score_of_each_case(matches, values)[case_numbers]
        return BinaryCases(case_numbers, has_lesion, scores)

    terms, shortfalls = [], {}
    for metric in settings.reported:
        if reason := shortfall(metric, has_lesion, fewest):
            shortfalls[metric.name] = reason
        elif metric.kind in LESION_KINDS:
            terms.append(Term(metric, detections))
        else:
            terms.append(Term(metric, whole_cases(metric.kind.values)))
    return Matched(terms, bootstrap_of(truth, case_numbers, settings), shortfalls)


def _score_of_each_case(matches: Matches, values: Values) -> Floats:
    """Each case's own score, or else its highest mark's. A case with no mark ranks lowest."""
    if matches.case_scores is not None:
        return matches.case_scores
    lowest = 0.0 if values in ("probabilities", "decisions") else np.finfo(np.float64).min
    scores = np.full(len(matches.truth.cases), lowest)
    is_counted = matches.is_kept & ~matches.is_excused
    np.maximum.at(scores, matches.marks.case[is_counted], matches.marks.score[is_counted])
    return scores


def _counts(matches: Matches, case_numbers: Ints) -> Counts:
    detections = matches.detections(case_numbers)
    lesions, found = int(detections.lesions_per_case.sum()), int(detections.is_true.sum())
    return Counts(
        lesions=lesions,
        true_positives=found,
        false_positives=len(detections.is_true) - found,
        missed=lesions - found,
    )


def signature(truth: Truth, settings: LesionSettings) -> str:
    """The version, and the settings of matching and scoring. Those of reading are not in it."""
    if truth.shape == "points":
        hit = f"distance<={settings.radius}" if settings.radius else "distance<radius"
    else:
        hit = f"iou>={settings.least_iou(truth.shape)}"
    return sign(
        {
            "task": settings.task,
            "seed": settings.seed,
            "iterations": settings.iterations,
            "unit": unit_name(truth, settings),
            "shape": f"{truth.axes}D {truth.shape}",
            "hit": hit,
            "matching": settings.matching,
            "duplicates": settings.duplicates,
            "most_marks": settings.most_marks,
            "mark_name": settings.mark_name,
            "cohorts": settings.cohort_column,
            "score_cohort": settings.score_cohort,
            "metrics": ";".join(map(metric_text, settings.reported)),
            "score": score_text(settings.weights),
            "decimals": settings.decimals,
            "tag": settings.tag,
        }
    )
