"""Which marks hit which findings, and from that the true positives, false positives and misses."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from rarescore.arrays import Bools, Floats, Ints
from rarescore.display import quoted
from rarescore.inputs.outputs import Values
from rarescore.inputs.scales import on_thresholds
from rarescore.metrics import matching as rules
from rarescore.metrics.detections import Detections, Outcomes
from rarescore.metrics.hits import (
    Hits,
    Locations,
    TooManyHitsError,
    box_hits,
    joined_hits,
    point_hits,
)
from rarescore.tasks.lesions.model import (
    NO_CLASS,
    LesionCounts,
    LesionPredictions,
    LesionTruth,
    Marks,
)
from rarescore.tasks.lesions.settings import Duplicates, LesionSettings, Matching, own_ious


@dataclass(frozen=True, eq=False)
class Matches:
    """What became of each finding and each mark. A mark can find only a lesion of its own class.

    A mark that is no lesion's match is a false positive, unless it hits an excluded finding, or
    hits a lesion while `duplicates` is "drop".
    """

    truth: LesionTruth
    marks: Marks
    hits: Hits
    """Every pair that is close enough for some metric, whatever the classes.

    Points and boxes that `most_marks` cuts have none.
    """
    matching: Matching
    duplicates: Duplicates
    most_marks: int | None
    case_scores: Floats | None = None
    """A score for each case, where these were submitted apart from the marks."""
    scheme: int = 0
    """The place of the classes among those of the labels, if the labels have any."""
    least_iou: float = -np.inf
    """Only the hits from this IoU on take part."""
    _others: dict[tuple[int, float], "Matches"] = field(default_factory=dict, init=False)

    def under(self, scheme: int, least_iou: float | None = None) -> "Matches":
        """The same marks, matched within the classes of another scheme or from another IoU."""
        key = scheme, self.least_iou if least_iou is None else least_iou
        if key == (self.scheme, self.least_iou):
            return self
        if key not in self._others:
            self._others[key] = replace(self, scheme=scheme, least_iou=key[1])
        return self._others[key]

    @cached_property
    def mark_class(self) -> Ints:
        """The number of each mark's class, which is 0 where classes play no part."""
        return self._mark_classes[:, self.scheme]

    @cached_property
    def lesion_class(self) -> Ints:
        """The same for each finding."""
        lesions = self.truth.lesions
        return lesions.classes[:, self.scheme] if self.truth.schemes else 0 * lesions.case

    @property
    def _mark_classes(self) -> Ints:
        if not self.truth.schemes or not len(self.marks.case):
            return np.zeros((len(self.marks.case), len(self.truth.schemes) or 1), dtype=np.int64)
        assert self.marks.classes is not None, "where the lesions have classes, so do the marks"
        return self.marks.classes

    @cached_property
    def is_entered(self) -> Bools:
        """Which marks are in a scored case, and of a class that counts."""
        return self.truth.counted[self.marks.case] & self.truth.is_chosen(self._mark_classes)

    @cached_property
    def is_kept(self) -> Bools:
        """Which marks took part: those that were entered, and that `most_marks` did not cut."""
        kept, most = self.is_entered.copy(), self.most_marks
        if most is None or np.bincount(self.marks.case).max(initial=0) <= most:
            return kept
        case, scores = self.marks.case[kept], self.marks.score[kept]
        if self.matching == "coco":
            group = case + self.truth.cases.count * self.mark_class[kept]
            kept[self.is_entered] = _ranks_within(group, scores) < most
        else:
            is_next = _ranks_within(case, scores) == most
            score_to_beat = np.full(self.truth.cases.count, -np.inf)
            score_to_beat[case[is_next]] = scores[is_next]
            kept[self.is_entered] = scores > score_to_beat[case]
        return kept

    @cached_property
    def _takes_part(self) -> Bools:
        """Which hits are close enough, and of a mark that was kept on a finding of its class."""
        hits, own = self.hits, self.lesion_class[self.hits.lesion]
        is_of_class: Bools = (own == self.mark_class[hits.mark]) | (own == NO_CLASS)
        is_close: Bools = hits.closeness >= _reachable(self.least_iou, self.matching)
        return is_close & is_of_class & self.is_kept[hits.mark]

    @property
    def _on_excluded(self) -> Bools:
        return self.truth.lesions.excluded[self.hits.lesion]

    @cached_property
    def pairs(self) -> Hits:
        """Each lesion that was found, with its mark."""
        hits = self.hits.take(self._takes_part & ~self._on_excluded)
        if self.matching == "any":
            return rules.highest_scoring(hits, self.marks.score)
        if self.matching == "nearest":
            return rules.nearest_free(hits)
        if self.matching == "overlap":
            return rules.greatest_overlap(hits, self.marks.case)
        return rules.by_falling_score(hits, self.marks.score, last_on_a_tie=self.matching == "coco")

    @cached_property
    def found_by(self) -> Ints:
        """How many lesions each mark found."""
        return np.bincount(self.pairs.mark, minlength=len(self.marks.case))

    @cached_property
    def is_excused(self) -> Bools:
        """Which marks are no lesion's match, but hit an excluded finding."""
        is_spare: Bools = self.found_by == 0
        return is_spare & self._has_hit(self._on_excluded)

    @cached_property
    def is_false(self) -> Bools:
        """Which marks are false positives."""
        is_false: Bools = self.is_kept & (self.found_by == 0) & ~self.is_excused
        if self.duplicates == "drop":
            return is_false & ~self._has_hit(~self._on_excluded)
        return is_false

    def _has_hit(self, among: Bools) -> Bools:
        marks = self.hits.mark[self._takes_part & among]
        return np.bincount(marks, minlength=len(self.marks.case)) > 0

    @property
    def missed(self) -> Ints:
        """The lesions that no mark found."""
        return np.setdiff1d(np.flatnonzero(~self.truth.lesions.excluded), self.pairs.lesion)

    @cached_property
    def are_decisions(self) -> bool:
        """Whether there are several marks, and they all have one score."""
        return len(self.marks.score) > 1 and not np.ptp(self.marks.score)

    def classes_in(self, case_numbers: Ints) -> Mapping[str | None, int | None]:
        """Under its name, the number of each class with a lesion in some cases; else `None`."""
        if not self.truth.schemes:
            return {None: None}
        lesions, names = self.truth.lesions, self.truth.schemes[self.scheme].names
        present = self.lesion_class[~lesions.excluded & np.isin(lesions.case, case_numbers)]
        return {names[number]: number for number in np.unique(present).tolist()}

    def detections(
        self, case_numbers: Ints, of_class: int | None = None, ious: Iterable[float] = ()
    ) -> Detections:
        """The true and false positives in some cases, of one class or of all together.

        `ious` are those of COCO's metrics, at each of which the marks are matched anew.
        """
        truth, lesions, ious = self.truth, self.truth.lesions, list(ious)
        column_of_case = np.full(truth.cases.count, -1)
        column_of_case[case_numbers] = np.arange(len(case_numbers))
        is_lesion, is_inside = ~lesions.excluded, column_of_case[self.marks.case] >= 0
        if of_class is not None:
            is_lesion &= self.lesion_class == of_class
            is_inside &= self.mark_class == of_class
        marks = np.flatnonzero(is_inside)
        if ious:
            tie_order = truth.coco_order[self.marks.case[marks]]
            marks = marks[np.lexsort((tie_order, -self.marks.score[marks]))]

        def outcomes(matches: Matches) -> Outcomes:
            mark = np.repeat(marks, matches.found_by[marks] + matches.is_false[marks])
            column = column_of_case[self.marks.case[mark]]
            return Outcomes(self.marks.score[mark], ~matches.is_false[mark], column)

        return Detections(
            case_numbers,
            *outcomes(self),
            np.bincount(lesions.case[is_lesion], minlength=truth.cases.count)[case_numbers],
            at_iou={iou: outcomes(self.under(self.scheme, iou)) for iou in ious},
            amounts={name: own[case_numbers] for name, own in truth.amounts.items()},
            are_decisions=self.are_decisions,
            class_name=None if of_class is None else truth.schemes[self.scheme].names[of_class],
        )

    def counts(
        self, case_numbers: Ints, of_class: int | None = None, threshold: float | None = None
    ) -> LesionCounts:
        """What the matching gave in some cases, over all marks or those at a threshold."""
        detections = self.detections(case_numbers, of_class)
        is_true = detections.is_true[
            detections.score >= (-np.inf if threshold is None else threshold)
        ]
        lesions, found = int(detections.lesions_per_case.sum()), int(is_true.sum())
        return LesionCounts(
            lesions=lesions,
            true_positives=found,
            false_positives=len(is_true) - found,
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


def _reachable(least_iou: float, matching: Matching) -> float:
    """As pycocotools rounds, two equal boxes may fall short of an IoU of 1."""
    return min(least_iou, 1 - 1e-10) if matching == "coco" else least_iou


def _ranks_within(group: Ints, scores: Floats) -> Ints:
    """Each mark's place in its group by falling score, from 0. Ties go by the order of the file."""
    order = np.lexsort((-scores, group))
    ranks = np.empty(len(order), dtype=np.int64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(group[order], group[order])
    return ranks


def find_hits(truth: LesionTruth, marks: Marks, settings: LesionSettings, least_iou: float) -> Hits:
    """The hits by their places alone. A map's regions are taken as the boxes around them."""
    lesions = truth.lesions
    sides = Locations(lesions.case, lesions.place), Locations(marks.case, marks.place)
    if truth.shape != "points":
        is_coco, least_iou = settings.matching == "coco", _reachable(least_iou, settings.matching)
        return box_hits(*sides, least_iou, lesions.crowd, as_pycocotools=is_coco)
    if settings.radius is None:
        return point_hits(*sides, lesions.diameter / 2, with_edge=False)
    return point_hits(*sides, np.full(len(lesions.case), settings.radius), with_edge=True)


def match_submission(
    truth: LesionTruth, submission: LesionPredictions, settings: LesionSettings
) -> Matches:
    """Find the hits, to be matched by the rules of the settings."""
    thresholds, case_scores = settings.thresholds, submission.case_scores
    marks = submission.marks._replace(score=on_thresholds(submission.marks.score, thresholds))
    matches = Matches(
        truth,
        marks,
        submission.overlaps or joined_hits([]),
        matching=settings.matching,
        duplicates=settings.duplicates,
        most_marks=settings.most_marks,
        case_scores=None if case_scores is None else on_thresholds(case_scores, thresholds),
        least_iou=settings.least_iou(truth.shape),
    )
    if submission.overlaps is not None:
        return matches
    schemes = map(matches.under, range(len(truth.schemes) or 1))
    uncut = np.flatnonzero(np.any([each.is_kept | ~each.is_entered for each in schemes], axis=0))
    lowest = min([matches.least_iou, *own_ious(settings.plan.metrics)])
    try:
        hits = find_hits(truth, marks.take(uncut), settings, lowest)
    except TooManyHitsError as error:
        error.with_remedy(f"Start with the case {quoted(truth.records[error.case].id)}.")
        raise
    return replace(matches, hits=hits._replace(mark=uncut[hits.mark]))
