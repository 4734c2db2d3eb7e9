"""The bootstrap samples on which event submissions are compared."""

from collections.abc import Sequence

from rarescore.scoring.paired import PairedDraws, Tested
from rarescore.scoring.pairing import values_of_results
from rarescore.scoring.weighted_score import SCORE
from rarescore.tasks.events.cohorts import cohorts_of
from rarescore.tasks.events.result import EventResult


def paired_draws(results: Sequence[EventResult]) -> PairedDraws:
    """The leaderboard's own samples of the videos. A mean over videos is close to normal."""
    settings, videos = results[0].settings, [row.name for row in results[0].per_video]
    count = len(videos)
    if settings.score_cohort is not None:
        count = len(cohorts_of(videos, settings)[settings.score_cohort])
    # Each mAP lies from 0 to 1, so a weighted Score reaches the sum of its weights.
    spans = {SCORE: sum(map(abs, settings.weighted_score.weights.values()))}
    tests = {
        name: Tested(values, title=name, units=count, unit_name="video", span=spans.get(name, 1.0))
        for name, values in values_of_results(results).items()
    }
    return PairedDraws(tests, "video", "Differences were tested on the same samples.")
