"""True events as a mark per label and row, and the choice of videos for each purpose."""

from collections.abc import Sequence

import numpy as np

from rarescore_baseline.ordering import seeded_order
from rarescore_baseline.scorer import (
    Bools,
    Events,
    Ints,
    LabelsError,
    Messages,
    UsageError,
    are_regions,
    counted,
    first_few,
    natural,
    quoted,
    scored_videos,
)

VALIDATION_SHARE = 0.3
_AXIS_RATIO = 1.5


def frame_targets(truth: Events, video: str, frames: Ints) -> Bools:
    """Which labels are active at each of a video's rows, with one row per label."""
    spans = truth.of_videos([video]).spans
    steps = np.zeros((len(truth.label_names), len(frames) + 1), dtype=np.int32)
    np.add.at(steps, (spans.cell, np.searchsorted(frames, spans.start)), 1)
    np.add.at(steps, (spans.cell, np.searchsorted(frames, spans.end, side="right")), -1)
    return np.cumsum(steps[:, :-1], axis=1, dtype=np.int32) > 0


def labelled_rows(truth: Events, video: str, frames: Ints) -> slice:
    """The rows of a video that its ground truth speaks of. The two sides must share one axis.

    Every labelled frame has a region, so with regions these run from the first event to the last.
    Without, a frame that is in no event is a negative.
    """
    own = truth.of_videos([video])
    if not own.active.any():
        return slice(None)
    first, last = int(own.start.min()), int(own.end.max())
    step = int(np.diff(frames).max(initial=1))
    rows = slice(*np.searchsorted(frames, [first, last + 1]).tolist())
    regions = own.active[:, are_regions(own.label_names)].any()
    short = (
        _AXIS_RATIO * (frames[-1] + step) < last or last < frames[0] or first >= frames[-1] + step
    )
    if short or (regions and (rows.start == rows.stop or frames[-1] > _AXIS_RATIO * (last + step))):
        raise LabelsError(
            f"Video {quoted(video)}: its labels run from frame {first:,} to {last:,}, but its rows "
            f"from {frames[0]:,} to {frames[-1]:,}. Number both alike; for frame folders, see "
            "--numbering of `baseline extract`."
        )
    return rows if regions else slice(None)


def labelled_videos(
    truth: Events, videos: Sequence[str], messages: Messages, *, healthy_too: bool = False
) -> list[str]:
    """The given videos that have an event, or with `healthy_too` any ground truth, in order."""
    labelled = set(truth.videos if healthy_too else scored_videos(truth))
    if not (shared := sorted(labelled & set(videos), key=seeded_order)):
        raise LabelsError(
            f"No video is on both sides: the labels have {first_few(sorted(labelled), 3)}, and the "
            f"input has {first_few(videos, 3)}. Name each file after its video's id."
        )
    for side, others in (("labels", set(videos) - labelled), ("input", labelled - set(videos))):
        if others:
            left_out = f"{counted(len(others), 'video')} with no {side}"
            messages.note(f"Left out {left_out}: {first_few(sorted(others, key=natural))}.")
    return shared


def split(
    videos: Sequence[str], named: Sequence[str] | None, share: float, seed: int, flag: str
) -> tuple[list[str], list[str]]:
    """The named videos, or else a seeded share of them, and then the rest."""
    if named is None:
        count = round(share * len(videos))
        if 0 < share < 1:
            count = max(1, min(count, len(videos) - 1))
        named = [videos[n] for n in np.random.RandomState(seed).permutation(len(videos))[:count]]
    if unknown := [name for name in named if name not in videos]:
        raise UsageError(f"{flag}: {first_few(unknown)} is not among {first_few(videos)}.")
    return [v for v in videos if v in named], [v for v in videos if v not in named]
