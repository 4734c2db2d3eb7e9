"""The rules by which findings and marks are paired, among the hits. Each gives the chosen hits."""

import numpy as np
from numpy.typing import NDArray

from rarescore.arrays import Bools, Floats, Ints
from rarescore.metrics.hits import Hits

_ROWS_AT_ONCE = 1 << 16
_MOST_DENSE_CELLS = 1 << 22


def by_falling_score(hits: Hits, scores: Floats, *, last_on_a_tie: bool = False) -> Hits:
    """Each mark, from the highest score on, takes its closest free lesion; the first on a tie.

    Marks with the same score go in the order of their numbers.
    """
    lesion = -hits.lesion if last_on_a_tie else hits.lesion
    return _one_to_one(hits, np.lexsort((lesion, -hits.closeness, hits.mark, -scores[hits.mark])))


def highest_scoring(hits: Hits, scores: Floats) -> Hits:
    """Each lesion takes its hit with the highest score, the first on a tie, even if shared."""
    order = np.lexsort((hits.mark, -scores[hits.mark], hits.lesion))
    return hits.take(order[np.unique(hits.lesion[order], return_index=True)[1]])


def nearest_free(hits: Hits) -> Hits:
    """Each lesion in turn takes its closest hit that is still free, the first on a tie."""
    return _one_to_one(hits, np.lexsort((hits.mark, -hits.closeness, hits.lesion)))


def _one_to_one(hits: Hits, order: Ints) -> Hits:
    """In this order, the hits whose lesion and mark no earlier pair has taken."""
    is_found, is_taken = (bytearray(side.max(initial=0) + 1) for side in (hits.lesion, hits.mark))
    chosen = []
    for rows in np.split(order, range(_ROWS_AT_ONCE, len(order), _ROWS_AT_ONCE)):
        listed = rows.tolist(), hits.lesion[rows].tolist(), hits.mark[rows].tolist()
        for row, lesion, mark in zip(*listed, strict=True):
            if not is_found[lesion] and not is_taken[mark]:
                is_found[lesion] = is_taken[mark] = True
                chosen.append(row)
    return hits.take(np.array(chosen, dtype=np.int64))


def greatest_overlap(hits: Hits, case_of_mark: Ints) -> Hits:
    """In each case, the one-to-one assignment with the greatest sum of 1 + IoU."""
    chosen = np.ones(len(hits.mark), dtype=np.bool_)
    for own in _of_cases_with_rivals(hits, case_of_mark):
        row, column = _renumbered(hits.lesion[own]), _renumbered(hits.mark[own])
        chosen[own] = _assigned(row, column, hits.closeness[own])
    return hits.take(chosen)


def _of_cases_with_rivals(hits: Hits, case_of_mark: Ints) -> list[Ints]:
    """The places among the hits of each case in which a lesion or a mark has several."""
    case = case_of_mark[hits.mark]
    has_rival = (np.bincount(hits.lesion) > 1)[hits.lesion]
    has_rival |= (np.bincount(hits.mark) > 1)[hits.mark]
    places = np.flatnonzero(np.isin(case, np.unique(case[has_rival])))
    places = places[np.argsort(case[places], kind="stable")]
    return np.split(places, np.flatnonzero(np.diff(case[places], prepend=-1)))[1:]


def _renumbered(numbers: Ints) -> NDArray[np.int32]:
    """Each number's place among the distinct ones."""
    return np.searchsorted(np.unique(numbers), numbers).astype(np.int32)


def _assigned(row: NDArray[np.int32], column: NDArray[np.int32], iou: Floats) -> Bools:
    """Which hits of one case are in the best assignment. A row is a lesion, and a column a mark.

    Of equally good ones, the dense solver takes the same as picai_eval. The sparse one serves
    where a cell for every lesion and mark would fill the memory.
    """
    from scipy.optimize import linear_sum_assignment
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    lesions, marks = int(row.max()) + 1, int(column.max()) + 1
    if lesions * marks <= _MOST_DENSE_CELLS:
        gains = np.zeros((lesions, marks))
        gains[row, column] = 1 + iou
        rows, columns = linear_sum_assignment(gains, maximize=True)
    else:
        # Every lesion must be assigned, so each has a column that stands for being missed. No
        # cost may be 0, so a hit costs -2 - IoU, and a miss -1.
        each = np.arange(lesions, dtype=np.int32)
        costs = csr_array(
            (np.r_[-2 - iou, -np.ones(lesions)], (np.r_[row, each], np.r_[column, marks + each]))
        )
        rows, columns = min_weight_full_bipartite_matching(costs)
    column_of_row = np.full(lesions, -1, dtype=np.int32)
    column_of_row[rows] = columns
    is_assigned: Bools = column_of_row[row] == column
    return is_assigned
