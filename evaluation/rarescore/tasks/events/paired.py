"""The draws on which event submissions are compared. Both kinds resample the videos."""

from collections.abc import Sequence

import numpy as np

from rarescore.arrays import Floats
from rarescore.resamples import PairedDraws
from rarescore.tasks.events.result import EventResult
from rarescore.tasks.events.scoring import means_over_draws


def leaderboard_draws(result: EventResult) -> dict[str, Floats]:
    """Each mAP in each draw, the ranked one first."""
    per_video = np.array([row.mean_ap for row in result.per_video]).T
    means = dict(zip(result.map_names, means_over_draws(per_video, result.settings), strict=True))
    ranked = result.settings.ranked_name
    return {ranked: means[ranked], **means}


def paired_draws(results: Sequence[EventResult]) -> PairedDraws:
    """The same draws. A mean over videos is close to normal as it is."""
    first, drawn = results[0], list(map(leaderboard_draws, results))
    metrics = {
        name: np.array(
            [
                np.r_[result.mean_ap[first.map_names.index(name)], means[name]]
                for result, means in zip(results, drawn, strict=True)
            ]
        )
        for name in drawn[0]
    }
    ranked = next(iter(metrics))
    return PairedDraws(metrics, metrics[ranked], ranked, "video", len(first.per_video), "video")
