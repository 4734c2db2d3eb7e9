"""The report's seven rows, the improved decoder and the empty baseline, on unseen videos."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from rarescore_baseline.scorer import (
    Cut,
    Difference,
    Document,
    EventResult,
    Events,
    EventSettings,
    aligned,
    challenge_of_events,
    compare_pairs,
    counted,
    figure,
    join_videos,
    paired_metrics,
    score_checked,
    span,
    track,
)
from rarescore_baseline.video.tuning import REPORT, Method, Tuner, Video, decode


class Variant(NamedTuple):
    """One row, in the report's words."""

    backbones: str
    fusion: str
    decoding: str


@dataclass(frozen=True)
class Ablation:
    """The result of each row, and the improved decoder's lead in the same cut."""

    rows: Sequence[tuple[Variant, EventResult]]
    tuned_on: Sequence[str]
    cut: Cut
    gain: Difference

    def to_dict(self) -> Document:
        """The document of `baseline ablate --json`."""
        keys, gain = [*self.rows[0][1].map_names, "per_label_cut"], self.gain
        rows = [(variant._asdict(), result.to_metrics()) for variant, result in self.rows]
        return {
            "rows": [names | {key: metrics.get(key) for key in keys} for names, metrics in rows],
            "gain": {"cut": self.cut, "difference": gain.value, "interval": gain.interval},
            "tuned_on": list(self.tuned_on),
            "scored_on": [row.name for row in self.rows[0][1].per_video],
        }

    def __str__(self) -> str:
        first = self.rows[0][1]
        header = [*Variant._fields, *first.map_names, *(f"{name}*" for name in first.map_names)]
        rows = [
            [*v, *map(figure, (*r.mean_ap, *(r.per_label_cut or r.mean_ap)))] for v, r in self.rows
        ]
        interval = (
            f" (95% interval {span(self.gain.interval, '+.4f')})" if self.gain.interval else ""
        )
        return (
            f"Tuned on {counted(len(self.tuned_on), 'video')}, scored on "
            f"{counted(len(first.per_video), 'other')}.\n\n{aligned([header, *rows], 3)}\n\n"
            "* with both sides re-cut per label, as in the report's validation.\n"
            f"In the {self.cut} cut, improved less the report's is {self.gain.value:+.4f} "
            f"{first.settings.ranked_name}{interval}."
        )


def variants(members: Sequence[str], cut: Cut) -> dict[Variant, Method]:
    """The rows that are tuned. The improved one comes last."""
    every = "both" if len(members) == 2 else "all"
    full, uniform = "full, per label", replace(REPORT, head_weights="uniform")
    return {
        **{Variant(m, "single", full): replace(REPORT, alone=n) for n, m in enumerate(members)},
        Variant(every, "weighted", "events only, per label"): replace(
            REPORT, order="none", clean=False
        ),
        Variant(every, "weighted", "full, tuple"): replace(REPORT, cut="tuple"),
        Variant(every, "uniform", full): replace(uniform, backbone_weights="uniform"),
        Variant(every, "uniform heads", full): uniform,
        Variant(every, "weighted", full): REPORT,
        Variant(every, "weighted", f"improved, {cut.replace('-', ' ')}"): Method(cut=cut),
    }


def ablate(
    tuner: Tuner,
    members: Sequence[str],
    unseen: Iterable[Video],
    truth: Events,
    settings: EventSettings,
    cut: Cut,
) -> Ablation:
    """Tune every row on the tuner's videos, and score it on the unseen ones."""
    rows = variants(members, cut)
    recipes = [tuner.tune(method) for method in rows.values()]
    decoded = [[decode(video, recipe) for recipe in recipes] for video in unseen]
    predictions = list(map(join_videos, zip(*decoded, strict=True)))
    nothing = replace(predictions[0], active=predictions[0].active & False)
    truth = truth.of_videos(nothing.videos)
    results = [
        score_checked(truth, each, settings) for each in track([*predictions, nothing], "Scoring")
    ]
    compared = [len(predictions) - 1, list(rows.values()).index(replace(REPORT, cut=cut))]
    challenge = challenge_of_events(truth, settings)
    matched = [challenge.match(predictions[row]) for row in compared]
    samples = paired_metrics(challenge, matched, [results[row] for row in compared])
    (pair,) = compare_pairs(["improved", "report"], samples)
    named = zip([*rows, Variant("none", "none", "empty baseline")], results, strict=True)
    return Ablation(list(named), recipes[0].tuned_on, cut, pair.difference)
