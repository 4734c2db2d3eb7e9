"""Choosing the fusion and the decoder on validation videos, by the evaluator's own metric."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from rarescore_baseline.scorer import (
    Bools,
    Cut,
    Events,
    Floats,
    Ints,
    Singles,
    mean_ap_of,
    recut,
    track,
)
from rarescore_baseline.video import fusion, runs
from rarescore_baseline.video.decoding import Decoding, Track
from rarescore_baseline.video.recipe import Cleaning, Decoder, DecodingRecipe, Member, Order
from rarescore_baseline.video.targets import frame_targets

Weighting = Literal["validation", "uniform"]
_GRIDS = {
    ("anatomy", "window"): (9, 15, 21, 31),
    ("findings", "window"): (3, 5, 7, 11),
    ("anatomy", "opening"): (5, 10, 15, 20),
    ("findings", "opening"): (2, 3, 5),
    ("anatomy", "closing"): (3, 5, 8, 12),
    ("findings", "closing"): (1, 2, 3, 5),
}
_SHIFTS = np.linspace(-0.15, 0.15, 9).tolist()
_ODDS_FACTORS = (1.5, 1 / 1.5, 2.5, 1 / 2.5, 4, 1 / 4, 8, 16, 64, 256)


@dataclass(frozen=True)
class Method:
    """The choices that tuning does not make. The defaults are the improved ones."""

    order: Order = "viterbi"
    temperature_by: Literal["log-loss", "ap"] = "log-loss"
    truth_cut: Literal["given", "per-label"] = "given"
    threshold_search: Literal["odds", "local"] = "odds"
    cut: Cut = "tuple"
    head_weights: Weighting = "validation"
    backbone_weights: Weighting = "validation"
    clean: bool = True
    """Whether there is any smoothing and morphology."""
    alone: int | None = None
    """The one member to use, if not all."""


REPORT = Method(
    order="running-max",
    temperature_by="ap",
    truth_cut="per-label",
    threshold_search="local",
    cut="per-label",
)


class Video(NamedTuple):
    """The probabilities of one video: for each member, heads by labels by rows."""

    name: str
    frames: Ints
    members: Sequence[Singles]


class Tuner:
    """Validation videos with their ground truth. `members` names the heads of each member."""

    def __init__(
        self,
        videos: Sequence[Video],
        members: Mapping[str, Sequence[str]],
        truth: Events,
        iou: float,
        *,
        pooled: bool = False,
    ) -> None:
        self._videos, self._members, self._iou, self._pooled = videos, members, iou, pooled
        self._truth = truth.of_videos([video.name for video in videos])
        targets = [frame_targets(self._truth, video.name, video.frames) for video in videos]
        self._targets: Bools = np.concatenate(targets, axis=1)

    def tune(self, method: Method) -> DecodingRecipe:
        """Weights, then temperature, then the decoder, one setting at a time."""
        members, fused = self._fuse(method)
        # A temperature keeps every ranking, so by AP all tie, and 1 stays.
        temperature = 1.0
        if method.temperature_by == "log-loss":
            losses = fusion.log_losses(self._targets, fused, fusion.TEMPERATURES)
            temperature = fusion.TEMPERATURES[int(np.argmin(losses))]
        ends = np.cumsum([len(video.frames) for video in self._videos])[:-1]
        parts = np.split(fusion.temper(fused, temperature), ends, axis=1)
        tracks = [
            Track(v.name, v.frames, part) for v, part in zip(self._videos, parts, strict=True)
        ]
        return DecodingRecipe(
            format_version=1,
            labels=list(self._truth.label_names),
            members=members,
            temperature=temperature,
            decoder=self._search(Decoding(tracks, self._truth.label_names), method),
            tuned_on=self._truth.videos,
        )

    @cached_property
    def _head_ap(self) -> list[Floats]:
        def ap(member: int, head: int) -> Floats:
            rows = np.concatenate([video.members[member][head] for video in self._videos], axis=1)
            return fusion.frame_ap(self._targets, rows)

        # A lone head gets all the weight, whatever its AP.
        return [
            np.array([ap(member, head) for head in range(count)]) if count > 1 else self._ones(1)
            for member, count in enumerate(map(len, self._members.values()))
        ]

    def _ones(self, heads: int) -> Floats:
        return np.ones((heads, len(self._targets)))

    def _fuse(self, method: Method) -> tuple[list[Member], Singles]:
        alike = [self._ones(len(heads)) for heads in self._members.values()]
        weights = list(
            map(fusion.head_weights, alike if method.head_weights == "uniform" else self._head_ap)
        )
        blends = [
            np.concatenate([fusion.blend(v.members[member], own) for v in self._videos], axis=1)
            for member, own in enumerate(weights)
        ]
        merit = np.ones(len(blends))
        if method.alone is not None:
            merit = np.eye(len(blends))[method.alone]
        elif method.backbone_weights == "validation" and len(blends) > 1:
            merit = np.array([fusion.frame_ap(self._targets, blend).mean() for blend in blends])
        shares = fusion.backbone_weights(merit).tolist()
        members = [
            Member(name=name, weight=share, heads=dict(zip(heads, own.tolist(), strict=True)))
            for (name, heads), share, own in zip(
                self._members.items(), shares, weights, strict=True
            )
        ]
        return members, fusion.mix(blends, shares)

    def _search(self, decoding: Decoding, method: Method) -> Decoder:
        truth = self._truth if method.truth_cut == "given" else recut(self._truth, "per-label")
        best = Decoder(order=method.order, cut=method.cut)
        if not method.clean:
            best = best.model_copy(update={"anatomy": Cleaning(), "findings": Cleaning()})
        start = {
            decoding.label_names[label]: self._by_f1(decoding, label, best)
            for label in decoding.thresholded(best)
        }
        best = best.model_copy(update={"thresholds": start})

        def merit(decoder: Decoder) -> float:
            return mean_ap_of(truth, decoding.events(decoder), self._iou, pooled=self._pooled)

        most = merit(best)
        for step in track([*(_GRIDS if method.clean else ()), *start], "Tuning the decoder"):
            for candidate in _neighbours(best, step, start, method):
                if (reached := merit(candidate)) > most + 1e-12:
                    best, most = candidate, reached
        return best

    def _by_f1(self, decoding: Decoding, label: int, decoder: Decoder) -> float:
        window = decoding.cleaning(label, decoder).window
        rows = [runs.smoothed(each.probabilities[label], window) for each in decoding.tracks]
        # At a threshold of 0 a label would be active everywhere, whatever the model says.
        return fusion.best_f1_threshold(self._targets[label], np.concatenate(rows)) or 0.5


def _around(threshold: float, method: Method) -> list[float]:
    """The thresholds to try. A fixed step in probability is too coarse near 0 and 1."""
    if method.threshold_search == "local":
        values = [threshold + shift for shift in _SHIFTS]
    else:
        values = [threshold * f / (1 - threshold + threshold * f) for f in _ODDS_FACTORS]
    return [value for value in values if 0 < value < 1]


def _neighbours(
    best: Decoder, step: str | tuple[str, str], start: Mapping[str, float], method: Method
) -> list[Decoder]:
    """The decoders that differ in one label's threshold, or in one length of a cleaning."""
    if isinstance(step, str):
        values = _around(start[step], method)
        changes = [{"thresholds": {**best.thresholds, step: value}} for value in values]
    else:
        (group, key), cleaning = step, getattr(best, step[0])
        changes = [{group: cleaning.model_copy(update={key: value})} for value in _GRIDS[step]]
    return [each for change in changes if (each := best.model_copy(update=change)) != best]


def decode(video: Video, recipe: DecodingRecipe) -> Events:
    """One video's events."""
    fused = Track(video.name, video.frames, recipe.fuse(video.members))
    return Decoding([fused], recipe.labels).events(recipe.decoder)
