"""Simulated detectors of a known quality."""

from typing import cast

import numpy as np

from rarescore.challenge.challenge import Challenge
from rarescore.messages import Messages
from rarescore.tasks.lesions.matching import Matches, match
from rarescore.tasks.lesions.model import Hits, LesionTruth, Marks
from rarescore.tasks.lesions.result import LesionResult
from rarescore.tasks.lesions.settings import LesionSettings
from rarescore.tasks.lesions.task import TASK

SENSITIVITY = 0.8
"""The share of the lesions that a simulated detector finds, at one false positive per case."""


def simulated(truth: LesionTruth, seed: int, *, decides: bool = False) -> Matches:
    """A detector's marks as they are matched. It has no places, since only the outcome counts.

    One that `decides` gives each mark 0 or 1, and no score between.
    """
    random = np.random.RandomState(seed)
    lesions = np.flatnonzero(~truth.lesions.excluded)
    found = lesions[random.uniform(size=len(lesions)) < SENSITIVITY]
    false = np.repeat(np.arange(truth.cases.count), random.poisson(1, truth.cases.count))
    logits = np.r_[random.normal(1, 1, len(found)), random.normal(-1, 1, len(false))]
    case = np.r_[truth.lesions.case[found], false]
    scores = 1 / (1 + np.exp(-logits))
    marks = Marks(case, np.empty((len(case), 0)), scores.round() if decides else scores)
    hits = Hits(found, np.arange(len(found)), np.ones(len(found)))
    return match(truth, marks, hits, matching="any", duplicates="drop", most_marks=None)


def score_matches(matches: Matches, settings: LesionSettings) -> LesionResult:
    """The leaderboard's result for marks that are matched already."""
    result = Challenge(TASK, settings, matches.truth).score(matches, Messages(), public=True)
    return cast(LesionResult, result)
