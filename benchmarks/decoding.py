"""Decoding and tuning on probabilities simulated from the 80 real Galar tracks."""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from measure import REPORT_VALIDATION, begin, galar, in_turns, process, python, verdict
from rarescore.messages import Messages
from rarescore.tasks.events.api import as_challenge
from rarescore.tasks.events.model import from_frames
from rarescore.tasks.events.settings import LABELS
from rarescore_baseline.video.decoding import Decoding, Track
from rarescore_baseline.video.recipe import Decoder
from rarescore_baseline.video.tuning import Method, Tuner, Video
from support import tracks


def ours(videos, decoder):
    return [Decoding([video], LABELS).events(decoder) for video in videos]


def plain(videos, decoder):
    """It gets our search for the path, since a loop over the frames would be no fair peer."""
    return [
        from_frames(name, LABELS, frames, tracks.plain_decode(rows, decoder).T, decoder.cut)
        for name, frames, rows in videos
    ]


def load(folder):
    rows = {path.stem: np.load(path) for path in Path(folder).iterdir()}
    return [Track(name, np.arange(each.shape[1]), each) for name, each in rows.items()]


def main():
    begin(__doc__)
    rng, videos, validation = np.random.default_rng(0), [], []
    for video in json.loads(galar().read_text())["videos"]:
        name, (first, marks) = video["video_id"], tracks.marks_of(video)
        frames = first + np.arange(marks.shape[1])
        videos.append(Track(name, frames, tracks.probabilities(marks, rng)))
        if name in REPORT_VALIDATION:
            heads = np.array([tracks.probabilities(marks, rng, 2) for _ in range(10)])
            validation.append(Video(name, frames, [heads[:5], heads[5:]]))

    for order in ("running-max", "viterbi"):
        decoder = Decoder(order=order)
        for a, b in zip(ours(videos, decoder), plain(videos, decoder), strict=True):
            if a.to_document() != b.to_document():
                sys.exit(f"The two decoders differ on video {a.videos[0]}.")
        fast, slow = in_turns(partial(ours, videos, decoder), partial(plain, videos, decoder))
        print(
            f"{order}, {sum(len(v.frames) for v in videos):,} frames: {fast:.2f} s, plain "
            f"{slow:.2f} s"
        )
        verdict("plain / ours", slow / fast, at_least=3)

    with tempfile.TemporaryDirectory() as folder:
        for video in videos:
            np.save(f"{folder}/{video.name}.npy", video.probabilities)
        code = "from decoding import *; ours(load(sys.argv[1]), Decoder())"
        verdict(
            "MiB, with all videos loaded", process(python(code, folder)).mebibytes, at_most=2048
        )

    truth = as_challenge(galar(), {}, Messages()).truth.events
    twelve = [video for video in videos if video.name in REPORT_VALIDATION]
    members = dict.fromkeys(["clip", "frame"], "abcde")
    once, tuning = in_turns(
        lambda: ours(twelve, Decoder()),
        lambda: Tuner(validation, members, truth, 0.5).tune(Method()),
    )
    print(f"12 videos: one decode {once:.3f} s; tuning, with 2 x 5 heads to fuse, {tuning:.2f} s")
    verdict("tuning / decode", tuning / once, at_most=30)


if __name__ == "__main__":
    main()
