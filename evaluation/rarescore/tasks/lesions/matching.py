"""Which marks hit which findings, and from that the true positives, false positives and misses."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from rarescore.arrays import Bools, Floats, Ints
from rarescore.inputs.outputs import Values
from rarescore.metrics.lesions import Detections
from rarescore.tasks.lesions.model import (
    Hits,
    LesionCounts,
    LesionPredictions,
    Lesions,
    LesionTruth,
    Marks,
)
from rarescore.tasks.lesions.settings import Duplicates, LesionSettings, Matching

_MARGIN = 1 + 1e-6
"""The search for neighbours reaches a little too far, so that only the exact rule decides."""


@dataclass(frozen=True)
class Matches:
    """What became of each finding and each mark."""

    truth: LesionTruth
    marks: Marks
    pairs: Hits
    """Each lesion that was found, with its mark."""
    is_false: Bools
    """Which marks are false positives."""
    is_kept: Bools
    """Which marks took part: those in scored cases that `most_marks` did not cut."""
    is_excused: Bools
    """Which marks are no lesion's match, but hit an excluded finding."""
    case_scores: Floats | None = None
    """A score for each case, where these were submitted apart from the marks."""

    @property
    def missed(self) -> Ints:
        """The lesions that no mark found."""
        return np.setdiff1d(np.flatnonzero(~self.truth.lesions.excluded), self.pairs.lesion)

    def detections(self, case_numbers: Ints) -> Detections:
        """The true and false positives in some cases, whose numbers ascend."""
        mark = np.r_[self.pairs.mark, np.flatnonzero(self.is_false)]
        is_true = np.arange(len(mark)) < len(self.pairs.mark)
        inside = np.isin(self.marks.case[mark], case_numbers)
        return Detections(
            rows=case_numbers,
            score=self.marks.score[mark[inside]],
            is_true=is_true[inside],
            case=np.searchsorted(case_numbers, self.marks.case[mark[inside]]),
            lesions_per_case=self.truth.lesions_per_case[case_numbers],
        )

    def counts(self, case_numbers: Ints) -> LesionCounts:
        """What the matching gave in some cases."""
        detections = self.detections(case_numbers)
        lesions, found = int(detections.lesions_per_case.sum()), int(detections.is_true.sum())
        return LesionCounts(
            lesions=lesions,
            true_positives=found,
            false_positives=len(detections.is_true) - found,
            missed=lesions - found,
        )

    def score_of_each_case(self, values: Values) -> Floats:
        """Each case's own score, or else its highest mark's. A case with no mark ranks lowest."""
        if self.case_scores is not None:
            return self.case_scores
        lowest = 0.0 if values in ("probabilities", "decisions") else np.finfo(np.float64).min
        scores = np.full(self.truth.cases.count, lowest)
        is_counted = self.is_kept & ~self.is_excused
        np.maximum.at(scores, self.marks.case[is_counted], self.marks.score[is_counted])
        return scores


def match(
    truth: LesionTruth,
    marks: Marks,
    hits: Hits,
    matching: Matching,
    duplicates: Duplicates,
    most_marks: int | None,
    case_scores: Floats | None = None,
) -> Matches:
    """Match each case's marks to its lesions.

    A mark that is no lesion's match is a false positive, unless it hits an excluded finding, or
    hits a lesion while `duplicates` is "drop".
    """
    is_kept = truth.counted[marks.case] & _within_most(marks, most_marks)
    hits = hits.take(is_kept[hits.mark])
    on_excluded = truth.lesions.excluded[hits.lesion]
    candidates = hits.take(~on_excluded)
    if matching == "score":
        pairs = _by_falling_score(candidates, marks.score)
    elif matching == "any":
        pairs = _highest_scoring(candidates, marks.score)
    elif matching == "nearest":
        pairs = _nearest_free(candidates)
    else:
        pairs = _greatest_overlap(candidates, marks.case)
    numbers = np.arange(len(marks.case))
    is_spare = is_kept & ~np.isin(numbers, pairs.mark)
    is_excused = is_spare & np.isin(numbers, hits.mark[on_excluded])
    is_false = is_spare & ~is_excused
    if duplicates == "drop":
        is_false[candidates.mark] = False
    return Matches(truth, marks, pairs, is_false, is_kept, is_excused, case_scores)


def _within_most(marks: Marks, most: int | None) -> Bools:
    """A case with more than `most` marks keeps those that score strictly above the next one."""
    if most is None:
        return np.ones(len(marks.case), dtype=np.bool_)
    counts = np.bincount(marks.case)
    is_crowded = counts > most
    sorted_scores = marks.score[np.lexsort((-marks.score, marks.case))]  # by case, highest first
    start_of_case = np.cumsum(counts) - counts
    score_to_beat = np.full(len(counts), -np.inf)
    score_to_beat[is_crowded] = sorted_scores[start_of_case[is_crowded] + most]
    return marks.score > score_to_beat[marks.case]


def _by_falling_score(hits: Hits, scores: Floats) -> Hits:
    """Each mark, from the highest score on, takes its closest free lesion; the first on a tie."""
    order = np.lexsort((hits.lesion, -hits.closeness, hits.mark, -scores[hits.mark]))
    return _one_to_one(hits.take(order))


def _highest_scoring(hits: Hits, scores: Floats) -> Hits:
    """Each lesion takes its hit with the highest score, the first on a tie, even if shared."""
    ordered = hits.take(np.lexsort((hits.mark, -scores[hits.mark], hits.lesion)))
    return ordered.take(np.unique(ordered.lesion, return_index=True)[1])


def _nearest_free(hits: Hits) -> Hits:
    """Each lesion in turn takes its closest hit that is still free, the first on a tie."""
    return _one_to_one(hits.take(np.lexsort((hits.mark, -hits.closeness, hits.lesion))))


def _one_to_one(ordered: Hits) -> Hits:
    """The hits whose lesion and mark no earlier pair has taken."""
    chosen = np.zeros(len(ordered.mark), dtype=np.bool_)
    found_lesions, taken_marks = set(), set()
    for row, (lesion, mark) in enumerate(np.column_stack([ordered.lesion, ordered.mark]).tolist()):
        if lesion not in found_lesions and mark not in taken_marks:
            chosen[row] = True
            found_lesions.add(lesion)
            taken_marks.add(mark)
    return ordered.take(chosen)


def _greatest_overlap(hits: Hits, case_of_mark: Ints) -> Hits:
    """In each case, the one-to-one assignment with the greatest sum of 1 + IoU."""
    from scipy.optimize import linear_sum_assignment

    by_case = np.argsort(case_of_mark[hits.mark], kind="stable")
    next_case = np.flatnonzero(np.diff(case_of_mark[hits.mark[by_case]])) + 1
    chosen = np.zeros(len(hits.mark), dtype=np.bool_)
    for own in np.split(by_case, next_case):
        lesions, row = np.unique(hits.lesion[own], return_inverse=True)
        marks, column = np.unique(hits.mark[own], return_inverse=True)
        gains = np.zeros((len(lesions), len(marks)))
        gains[row, column] = 1 + hits.closeness[own]
        assigned = np.zeros(gains.shape, dtype=np.bool_)
        assigned[linear_sum_assignment(gains, maximize=True)] = True
        chosen[own] = assigned[row, column]
    return hits.take(chosen)


def by_distance(lesions: Lesions, marks: Marks, radius: float | None) -> Hits:
    """The points within `radius`, that distance included, or else strictly inside the lesion."""
    reach = lesions.diameter / 2 if radius is None else np.full(len(lesions.case), radius)
    lesion, mark = _neighbours(lesions.case, lesions.place, reach, marks.case, marks.place)
    squared = ((lesions.place[lesion] - marks.place[mark]) ** 2).sum(axis=1)
    within = np.less if radius is None else np.less_equal
    return Hits(lesion, mark, -squared).take(within(squared, reach[lesion] ** 2))


def by_iou(lesions: Lesions, marks: Marks, at_least: float) -> Hits:
    """The boxes whose intersection over union is at least this. No pixel is added to a side."""
    lower, upper = np.hsplit(lesions.place, 2)
    mark_lower, mark_upper = np.hsplit(marks.place, 2)
    # No side of a box that hits is longer than the lesion's own, divided by `at_least`. The two
    # overlap, so their centres are at most (side + side / at_least) / 2 apart.
    reach = (upper - lower).max(axis=1) * (1 + 1 / at_least) / 2
    lesion, mark = _neighbours(
        lesions.case, (lower + upper) / 2, reach, marks.case, (mark_lower + mark_upper) / 2
    )
    sides = np.minimum(upper[lesion], mark_upper[mark]) - np.maximum(
        lower[lesion], mark_lower[mark]
    )
    shared = np.maximum(sides, 0).prod(axis=1)
    areas = (upper - lower).prod(axis=1)[lesion] + (mark_upper - mark_lower).prod(axis=1)[mark]
    iou = shared / (areas - shared)
    return Hits(lesion, mark, iou).take(iou >= at_least)


def _neighbours(
    lesion_case: Ints, lesion_centre: Floats, reach: Floats, mark_case: Ints, mark_centre: Floats
) -> tuple[Ints, Ints]:
    """Each lesion with each mark of its case that is within its reach along every axis."""
    from scipy.spatial import KDTree

    # One tree serves all cases: an extra axis sets them further apart than any lesion reaches.
    apart = 2 * reach.max(initial=0) + 1
    tree = KDTree(np.column_stack([mark_case * apart, mark_centre]), balanced_tree=False)
    centres = np.column_stack([lesion_case * apart, lesion_centre])
    near = tree.query_ball_point(centres, reach * _MARGIN, p=np.inf)
    lesion = np.repeat(np.arange(len(near)), np.fromiter(map(len, near), np.int64))
    return lesion, np.fromiter(chain.from_iterable(near), np.int64)


def match_submission(
    truth: LesionTruth, submission: LesionPredictions, settings: LesionSettings
) -> Matches:
    """Find the hits, and match them by the rules of the settings."""
    marks, overlaps = submission.marks, submission.overlaps
    if overlaps is not None:
        found = overlaps.take(overlaps.closeness >= settings.least_iou("maps"))
    elif truth.shape == "boxes":
        found = by_iou(truth.lesions, marks, settings.least_iou("boxes"))
    else:
        found = by_distance(truth.lesions, marks, settings.radius)
    return match(
        truth,
        marks,
        found,
        matching=settings.matching,
        duplicates=settings.duplicates,
        most_marks=settings.most_marks,
        case_scores=submission.case_scores,
    )
