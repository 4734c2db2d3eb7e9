"""From checked events to a result."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rarescore.scoring.engine import score_matched
from rarescore.scoring.signature import score_text, sign
from rarescore.tasks.events import cautions
from rarescore.tasks.events.cohorts import cohorts_of
from rarescore.tasks.events.matching import MatchedEvents, for_engine, match_events
from rarescore.tasks.events.metrics import precision
from rarescore.tasks.events.metrics.cuts import merged
from rarescore.tasks.events.model import Events
from rarescore.tasks.events.result import EventResult, Row
from rarescore.tasks.events.settings import EventSettings, map_name

_ALL = slice(None)


def scored_videos(truth: Events) -> list[str]:
    """The videos that count, which are those with any label, in the sorted order of their ids."""
    labelled = np.flatnonzero(np.bincount(truth.video, weights=truth.active.any(axis=1)))
    return sorted(truth.videos[video] for video in labelled)


def score_checked(
    truth: Events,
    predicted: Events,
    settings: EventSettings,
    warnings: Sequence[str] = (),
    named: bool = False,
) -> EventResult:
    """Score two sides that name the same videos, of which at least one has a true label.

    Only if `named` may a warning name a video.
    """
    videos = scored_videos(truth)
    truth, predicted = truth.of_videos(videos), predicted.of_videos(videos)
    events = match_events(truth, predicted, settings)
    scored = score_matched(for_engine(events, cohorts_of(videos, settings), settings), settings)
    estimates = scored.ranked.estimates
    if len(videos) == 1:  # every sample is that video, which gives no interval
        estimates = {name: replace(e, lower=None, upper=None) for name, e in estimates.items()}

    # The diagnostics pool over videos, and average over the labels that occur on either side.
    counts, thresholds, cells = events.counts, settings.iou_thresholds, truth.cells
    occurs = (counts.true + counts.predicted).any(axis=0)
    true, guessed, hits = (
        each.sum(axis=0)[occurs] for each in (counts.true, counts.predicted, counts.hits)
    )
    true_runs, guessed_runs = merged(truth.spans), merged(predicted.spans)
    true_frames, guessed_frames, shared_frames = (
        each.reshape(counts.true.shape).sum(axis=0)[occurs]
        for each in precision.frame_counts(true_runs, guessed_runs, cells)
    )
    recut = [precision.matched_ap(true_runs, guessed_runs, iou, cells) for iou in thresholds]
    return EventResult(
        estimates=estimates,
        draws=scored.ranked.draws,
        overall=scored.overall,
        cohorts=scored.cohorts,
        mean_ap=tuple(scored.overall.estimates[map_name(iou)].value for iou in thresholds),
        empty_baseline=float(np.mean(counts.true == 0)),
        present_only=_row("all", events).present_only or (),
        per_label_cut=tuple(np.mean(recut, axis=1).tolist()),
        event_precision=float(precision.share(hits, guessed).mean()),
        event_recall=float(precision.share(hits, true).mean()),
        event_f1=float(precision.share(2 * hits, true + guessed).mean()),
        frame_f1=float(precision.share(2 * shared_frames, true_frames + guessed_frames).mean()),
        per_video=tuple(_row(name, events, video=n) for n, name in enumerate(videos)),
        per_label=tuple(_row(name, events, label=n) for n, name in enumerate(truth.label_names)),
        settings=settings,
        signature=signature(settings),
        warnings=(
            *cautions.about_cut(truth, predicted),
            *cautions.about_axis(cautions.off_axis(truth, predicted), named=named),
            *warnings,
        ),
    )


def signature(settings: EventSettings) -> str:
    """The version and every setting that affects a number."""
    return sign(
        {
            "task": settings.task,
            "labels": "rare-vision" if settings.has_official_labels else ",".join(settings.labels),
            "iou": ",".join(map(str, settings.iou_thresholds)),
            "score_iou": settings.ranked_threshold,
            "cohorts": ",".join(settings.cohorts or ()) or None,
            "score_cohort": settings.score_cohort,
            "score": score_text(settings.weights) if settings.weighted_score.is_sum else None,
            "cut": settings.cut,
            "seed": settings.seed,
            "iterations": settings.iterations,
            "decimals": settings.decimals,
            "tag": settings.tag,
        }
    )


def _row(
    name: str, events: MatchedEvents, video: int | slice = _ALL, label: int | slice = _ALL
) -> Row:
    """The figures of one video, of one label, or of all."""
    ap, counts = (
        np.array([table[video, label] for table in events.videos.ap.values()]),
        events.counts,
    )
    present = counts.true[video, label] > 0
    return Row(
        name=name,
        mean_ap=tuple(ap.reshape(len(ap), -1).mean(axis=1).tolist()),
        present_only=tuple(ap[:, present].mean(axis=1).tolist()) if present.any() else None,
        true_events=int(counts.true[video, label].sum()),
        predicted_events=int(counts.predicted[video, label].sum()),
        hits=int(counts.hits[video, label].sum()),
    )
