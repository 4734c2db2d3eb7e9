"""How small a gap between two submissions a set of videos can resolve."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from rarescore.messages import Messages
from rarescore.organiser.findings import Resolution
from rarescore.organiser.gaps import PAIRS, resolvable
from rarescore.progress import track
from rarescore.ranking.pairing import paired_metrics
from rarescore.tasks.events.model import Events
from rarescore.tasks.events.result import EventResult
from rarescore.tasks.events.settings import EventSettings
from rarescore.tasks.events.task import challenge_of_events, score_checked

_ERRORS = 0.2


def resolve(truth: Events, settings: EventSettings) -> Resolution:
    """What pairs of simulated submissions show of the videos."""
    quick, name = settings.model_copy(update={"iterations": 200}), settings.ranked_name
    name = "Score" if settings.plan.score.is_sum else name
    challenge = challenge_of_events(truth, quick)
    matched = list(map(challenge.match, _simulated(truth)))
    results = [challenge.score(own, Messages(), public=True) for own in matched]
    draws, usual = (
        paired_metrics(challenge, matched, results),
        float(np.mean([each.score for each in results])),
    )
    # Simulated events have exact bounds, so all thresholds would give the same gap.
    ranked = replace(draws, tests={name: draws.ranked})
    gaps, _, text = resolvable(ranked, f"simulated submissions of {name} {usual:.2f}")
    return Resolution({"videos": draws.ranked.units, "simulated_score": usual, "gaps": gaps}, text)


def simulated_results(truth: Events, settings: EventSettings) -> list[EventResult]:
    """Those of pairs of equally good submissions."""
    return [score_checked(truth, own, settings) for own in _simulated(truth)]


def _simulated(truth: Events) -> Iterator[Events]:
    simulated = (simulate(truth, seed, own) for seed in range(PAIRS) for own in (1, 2))
    return track(simulated, "Simulating", 2 * PAIRS)


def simulate(truth: Events, seed: int, own: int) -> Events:
    """It misses some true events, and invents one for some of the labels that a video lacks.

    Submissions 1 and 2 of a seed share half of their noise, and half goes with a video's label.
    """
    true, random = truth.spans, np.random.RandomState(seed)
    absent = np.setdiff1d(np.arange(truth.cells), true.cell)
    cell = np.r_[true.cell, absent]
    noise = random.normal(size=(3, len(cell))) + random.normal(size=(3, truth.cells))[:, cell]
    errs = (noise[0] + noise[own]) / 2 < NormalDist().inv_cdf(_ERRORS)
    kept = errs == np.isin(cell, absent)
    video, label = np.divmod(cell[kept], len(truth.label_names))
    start, end = (np.r_[edge, 0 * absent][kept] for edge in (true.start, true.end))
    active = label[:, None] == np.arange(len(truth.label_names))
    return replace(truth, video=video, start=start, end=end, active=active)
