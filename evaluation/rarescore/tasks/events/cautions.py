"""Signs that valid events were made in a way that costs points."""

import numpy as np

from rarescore.arrays import Floats
from rarescore.display import counted, first_few
from rarescore.tasks.events.metrics.cuts import apparent_cut, merged
from rarescore.tasks.events.metrics.precision import extents, frame_counts, share
from rarescore.tasks.events.model import Events, Spans


def about_cut(truth: Events, predicted: Events) -> list[str]:
    """A warning when the two sides seem to be cut differently."""
    theirs, ours = apparent_cut(truth), apparent_cut(predicted)
    if theirs is None or ours is None or theirs == ours:
        return []
    return [
        f"The submission seems to use the {ours} cut and the labels the {theirs} cut, which "
        f"lowers the score. Re-cut it with `rarescore convert --cut {theirs}`."
    ]


def off_axis(truth: Events, predicted: Events) -> list[str]:
    """The videos whose predicted range of frames is far from the true one.

    A range is off when it overshoots by half the true length. It is also off when it is under half
    as long as the true range of the labels that it predicts, if those span most of the video, and
    the prediction fits better once it is stretched over them. One that merely ends early does not.
    """
    width, videos = len(truth.label_names), len(truth.videos)
    true, guessed = merged(truth.spans), merged(predicted.spans)
    first, last = extents(true, true.cell // width, videos)
    begins, ends = extents(guessed, guessed.cell // width, videos)
    used = np.isin(true.cell, guessed.cell)
    from_, to = extents(true, np.where(used, true.cell // width, videos), videos + 1)
    expected = (to - from_ + 1)[:-1]
    length = last - first + 1
    beyond = (ends > last + length / 2) | (begins < first - length / 2)
    short = (expected > 0.9 * length) & (ends - begins + 1 < expected / 2)
    video = guessed.cell // width
    scale = np.where(short, share(expected, ends - begins + 1), 1)[video]
    origin = np.where(short, from_[:-1], begins)[video]
    start, stop = (
        origin + ((edge - begins[video]) * scale).astype(np.int64)
        for edge in (guessed.start, guessed.end + 1)
    )

    def right(spans: Spans) -> Floats:
        counts = np.reshape(frame_counts(true, spans, truth.cells), (3, videos, width)).sum(axis=2)
        return share(counts[2], counts[1])

    short &= right(Spans(guessed.cell, start, stop - 1)) > right(guessed)
    off = (last >= 0) & (ends >= 0) & (beyond | short)
    return [truth.videos[video] for video in np.flatnonzero(off)]


def about_axis(off: list[str], *, named: bool = False) -> list[str]:
    """A warning that counts those videos. It may name them locally, never in the container."""
    if not off:
        return []
    names = f" ({first_few(off, 10)})" if named else ""
    return [
        f"In {counted(len(off), 'video')}{names} the predicted range of frames is far from the "
        "true one. Check that frames are numbered on the same axis as the labels."
    ]
