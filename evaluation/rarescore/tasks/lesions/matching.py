"""From hits to true positives, false positives, missed lesions and marks that count for nothing."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rarescore.arrays import Bools, Floats, Ints
from rarescore.metrics.lesions import Detections
from rarescore.tasks.lesions.model import Hits, Marks, Truth

Matching = Literal["score", "any", "nearest", "overlap"]
Duplicates = Literal["drop", "false"]


@dataclass(frozen=True)
class Matches:
    """What became of each finding and each mark."""

    truth: Truth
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


def match(
    truth: Truth,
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
    is_kept = truth.scored[marks.case] & _within_most(marks, most_marks)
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
