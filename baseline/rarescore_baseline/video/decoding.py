"""Anatomy-aware decoding: from frame probabilities to events.

Unless the order is "none", every frame has exactly one region, the regions never go back, and a
landmark lies within reach of its regions. A region needs no threshold and no morphology: a frame
that lost its region to them would get the same one back, as the only one that it may have.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from rarescore_baseline.scorer import (
    LANDMARKS,
    REGIONS,
    Events,
    Ints,
    Singles,
    Spans,
    label_key,
    recut,
)
from rarescore_baseline.video import runs
from rarescore_baseline.video.recipe import Cleaning, Decoder

_BESIDE = dict(zip(LANDMARKS, (REGIONS[1:3], REGIONS[2:4], REGIONS[3:5]), strict=True))
_FAR = np.iinfo(np.int64).max // 4


class Track(NamedTuple):
    """One video. A row holds from its frame until the next row's."""

    name: str
    frames: Ints
    probabilities: Singles


class Decoding:
    """Some videos, to be decoded under one decoder or many. It remembers what they share."""

    def __init__(self, tracks: Sequence[Track], label_names: Sequence[str]) -> None:
        self.tracks, self.label_names = tracks, tuple(label_names)
        place = {label_key(label): number for number, label in enumerate(label_names)}

        def places(names: Sequence[str]) -> list[int]:
            return [place[key] for key in map(label_key, names) if key in place]

        self.regions, self._anatomy = places(REGIONS), places(REGIONS + LANDMARKS)
        self._beside = {row: places(_BESIDE[name]) for name in LANDMARKS for row in places([name])}
        self._edges = [np.append(track.frames, track.frames[-1] + 1) for track in tracks]
        self._known: dict[Hashable, Spans] = {}

    def events(self, decoder: Decoder) -> Events:
        """The events of every video, in order of time."""
        parts = [self._label_spans(label, decoder) for label in range(len(self.label_names))]
        label = np.repeat(np.arange(len(parts)), [len(part.cell) for part in parts])
        video, start, end = map(np.concatenate, zip(*parts, strict=True))
        active = label[:, None] == np.arange(len(parts))
        names = tuple(track.name for track in self.tracks)
        return recut(Events(names, self.label_names, video, start, end, active), decoder.cut)

    def cleaning(self, label: int, decoder: Decoder) -> Cleaning:
        """The smoothing and morphology that apply to a label."""
        return decoder.anatomy if label in self._anatomy else decoder.findings

    def thresholded(self, decoder: Decoder) -> list[int]:
        """The labels on which a threshold has an effect."""
        ordered = [] if decoder.order == "none" else self.regions
        return [label for label in range(len(self.label_names)) if label not in ordered]

    def _label_spans(self, label: int, decoder: Decoder) -> Spans:
        """The runs of one label. Here and below, a span's cell is its video."""
        if decoder.order != "none" and label in self.regions:
            path = self._path(decoder)
            own = slice(self.regions.index(label), None, len(self.regions))
            return runs.opened(Spans(*(column[own] for column in path)), 1)
        cleaning = self.cleaning(label, decoder)
        threshold = np.float32(decoder.thresholds.get(self.label_names[label], 0.5))

        def bounds(rows: Singles) -> tuple[Ints, Ints]:
            edges = runs.run_edges(runs.majority(rows[label] >= threshold, cleaning.window))
            return edges[::2], edges[1::2]

        spans = self._spans((label, cleaning.window, threshold), bounds)
        if decoder.order != "none" and self._beside.get(label):
            spans = runs.within(spans, *self._allowed(label, decoder))
        return runs.closed(runs.opened(spans, cleaning.opening), cleaning.closing)

    def _path(self, decoder: Decoder) -> Spans:
        """A span for every region of every video. That of a skipped region is empty."""
        find = runs.best_path if decoder.order == "viterbi" else runs.running_max_path
        window = decoder.anatomy.window

        def bounds(rows: Singles) -> tuple[Ints, Ints]:
            edges = find(np.array([runs.smoothed(rows[row], window) for row in self.regions]))
            return edges[:-1], edges[1:]

        return self._spans((decoder.order, window), bounds)

    def _allowed(self, landmark: int, decoder: Decoder) -> tuple[Ints, Ints]:
        """The first and last frame of each video at which a landmark may be."""
        path = self._path(decoder)
        columns = [self.regions.index(region) for region in self._beside[landmark]]
        first = path.start[min(columns) :: len(self.regions)]
        last = path.end[max(columns) :: len(self.regions)]
        return np.where(first <= last, first - decoder.reach, _FAR), last + decoder.reach

    def _spans(self, key: Hashable, bounds: Callable[[Singles], tuple[Ints, Ints]]) -> Spans:
        """Every video's runs in frames, from where they start and have ended in rows."""
        if key not in self._known:
            parts = []
            for video, (track, edges) in enumerate(zip(self.tracks, self._edges, strict=True)):
                first, stop = bounds(track.probabilities)
                parts.append((np.full(len(first), video), edges[first], edges[stop] - 1))
            self._known[key] = Spans(*map(np.concatenate, zip(*parts, strict=True)))
        return self._known[key]
