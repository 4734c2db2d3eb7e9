"""The rules by which findings and marks are paired, among the hits. Each gives the chosen hits."""

import numpy as np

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
    for own in _contested_cases(hits, case_of_mark):
        chosen[own] = _assigned(hits if len(own) == len(chosen) else hits.take(own))
    return hits.take(chosen)


def _contested_cases(hits: Hits, case_of_mark: Ints) -> list[Ints]:
    """The hits of each case in which a lesion or a mark has more than one."""
    case = case_of_mark[hits.mark]
    has_rival = np.bincount(hits.lesion)[hits.lesion] + np.bincount(hits.mark)[hits.mark] > 2
    rows = np.flatnonzero(np.isin(case, case[has_rival]))
    by_case = rows[np.argsort(case[rows], kind="stable")]
    return np.split(by_case, np.flatnonzero(np.diff(case[by_case], prepend=-1)))[1:]


def _assigned(hits: Hits) -> Bools:
    """Which hits of one case are in the best assignment.

    Of equally good ones, the dense solver takes the same as picai_eval. The sparse one serves
    where a cell for every lesion and mark would fill the memory.
    """
    from scipy.optimize import linear_sum_assignment
    from scipy.sparse import csr_array, eye_array, hstack
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    row, column = (np.unique(side).searchsorted(side) for side in (hits.lesion, hits.mark))
    lesions, marks = int(row.max()) + 1, int(column.max()) + 1
    if lesions * marks <= _MOST_DENSE_CELLS:
        gains = np.zeros((lesions, marks))
        gains[row, column] = 1 + hits.closeness
        rows, columns = linear_sum_assignment(gains, maximize=True)
    else:
        # Every lesion must be assigned, so each has a column that stands for being missed. No
        # gain may be 0, so all are 1 higher.
        gains_or_missed = hstack(
            [csr_array((2 + hits.closeness, (row, column))), eye_array(lesions)]
        )
        rows, columns = min_weight_full_bipartite_matching(gains_or_missed.tocsr(), maximize=True)
    column_of_row = np.full(lesions, -1)
    column_of_row[rows] = columns
    is_assigned: Bools = column_of_row[row] == column
    return is_assigned
