"""The audit of an event ground truth: what is earned without finding anything."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rarescore.arrays import Bools
from rarescore.display import span
from rarescore.organiser.disclosure import Disclosure
from rarescore.organiser.findings import Audit, Baseline, Finding
from rarescore.organiser.flaws import about_free_scores
from rarescore.scoring.resampling import FEWEST_UNITS
from rarescore.tasks.events.model import Events, recut, scored_videos
from rarescore.tasks.events.organiser.resolution import resolve, simulated_results
from rarescore.tasks.events.result import EventResult
from rarescore.tasks.events.settings import EventSettings, are_regions
from rarescore.tasks.events.task import score_checked
from rarescore.tasks.events.truth import EventTruth

_NOTABLE = 0.05


def describe(events: Events) -> str:
    """The labels in a few words. A video with no label is not scored, and is counted apart."""
    scored = events.of_videos(scored_videos(events))
    left_out = len(events.videos) - len(scored.videos)
    return scored.describe() + (f" ({left_out:,} more left out)" if left_out else "")


def audit_events(truth: EventTruth, settings: EventSettings) -> Audit:
    """Score an empty submission and the regions alone, and look for what is wrong."""
    events, name = truth.events, settings.ranked_name
    is_region = np.array(are_regions(events.label_names))
    last = empty = _score_only(events, np.zeros_like(is_region), settings)
    baselines = [_baseline("empty", "No events at all", empty)]
    findings = []
    show_present = f"Show present_only.{name} beside the score, as `rarescore pack` sets it up."
    if empty.score >= _NOTABLE:
        fault = (
            f"An empty submission scores {empty.score:.4f}, since a label that is absent from a "
            "video earns full marks for silence."
        )
        findings.append(Finding("empty", "warning", fault, show_present))
    if events.active[:, is_region].any() and not is_region.all():
        last = _score_only(events, is_region, settings)
        baselines.append(_baseline("regions", "The true regions alone, cut per label", last))
        if last.score - empty.score >= _NOTABLE:
            fault = f"The regions alone score {last.score:.4f}, with no landmark and no finding."
            remedy = "Report the findings apart, from the table per label of `rarescore score`."
            findings.append(Finding("regions", "warning", fault, remedy))
    figures, gap = resolve(events, settings)
    if not figures["gaps"]:
        findings.append(Finding("small-sample", "warning", gap, f"Use {FEWEST_UNITS} or more."))
    interval = last.estimates[name].interval
    text = f"Over draws of the videos, the last row's 95% interval is {span(interval)}. "
    return Audit(
        describe(events),
        baselines,
        findings,
        {**figures, "baseline_interval": interval},
        (text if interval else "") + gap,
        Disclosure.of(empty, settings.plan.metrics, _labels_present(events), cohort_sizes=()),
    )


def free_scores(events: Events, settings: EventSettings) -> Iterator[Finding]:
    """An error if silence does as well as simulated submissions, but for RARE-VISION's labels."""
    if settings.has_official_labels:
        return
    quick = settings.model_copy(update={"iterations": 1})
    empty = _score_only(events, np.zeros(len(events.label_names), dtype=np.bool_), quick)
    remedy = (
        "A label that is absent from a video earns full marks for silence, so merge or leave out "
        "the labels that few videos have."
    )
    models = simulated_results(events, quick)
    yield from about_free_scores({"An empty submission": empty}, models, "empty", remedy)


def about_tables(settings: EventSettings) -> Iterator[Finding]:
    """An error if the results per video are public."""
    if settings.publish_tables:
        fault = "metrics.json holds a table per video and per label, which tells what each holds."
        remedy = "Remove publish_tables from challenge.toml until the challenge is over."
        yield Finding("tables", "error", fault, remedy)


def _labels_present(events: Events) -> list[Bools]:
    """For each label, which of the scored videos have it."""
    scored = events.of_videos(scored_videos(events))
    present = np.isin(np.arange(scored.cells), scored.spans.cell)
    return list(present.reshape(len(scored.videos), -1).T)


def _score_only(truth: Events, kept: Bools, settings: EventSettings) -> EventResult:
    predicted = recut(replace(truth, active=truth.active & kept), "per-label")
    return score_checked(truth, predicted, settings)


def _baseline(name: str, description: str, result: EventResult) -> Baseline:
    metrics = dict(zip(result.map_names, result.mean_ap, strict=True))
    return Baseline(name, description, {"Score": result.score, **metrics})
