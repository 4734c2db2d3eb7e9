"""The bootstrap samples on which event submissions are compared."""

from collections.abc import Sequence

import numpy as np

from rarescore.resamples import PairedDraws
from rarescore.tasks.events.result import EventResult


def paired_draws(results: Sequence[EventResult]) -> PairedDraws:
    """The leaderboard's own samples of the videos. A mean over videos is close to normal."""
    metrics = {
        name: np.array([np.r_[each.estimates[name].full, each.draws[name]] for each in results])
        for name in results[0].estimates
    }
    ranked, videos = next(iter(metrics)), len(results[0].per_video)
    return PairedDraws(metrics, metrics[ranked], ranked, "video", videos, "video")
