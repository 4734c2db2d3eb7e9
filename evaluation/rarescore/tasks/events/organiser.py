"""The event task's part of the organiser's commands."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import NormalDist
from typing import cast

import numpy as np

from rarescore.arrays import Bools, Ints
from rarescore.display import listed, natural, span, track
from rarescore.files.output import Document, csv_text
from rarescore.messages import Messages, UsageError
from rarescore.organiser.base import Amended, Organiser, PhaseLayout
from rarescore.organiser.bundle import Bundle, ExtraColumn, Leaderboard, for_bundle
from rarescore.organiser.findings import (
    PAIRS,
    Audit,
    Baseline,
    Disclosure,
    Finding,
    Resolution,
    about_free_scores,
    resolvable,
)
from rarescore.organiser.leaks import about_names, about_order
from rarescore.organiser.starters import SAMPLE, Starter, code
from rarescore.ranking.pairing import paired_metrics
from rarescore.scoring.resampling import FEWEST_UNITS
from rarescore.tasks.events.model import Events, apparent_cut, recut
from rarescore.tasks.events.result import EventResult
from rarescore.tasks.events.settings import EventSettings, are_regions, map_name
from rarescore.tasks.events.tables import VIDEO
from rarescore.tasks.events.task import EventChallenge
from rarescore.tasks.events.truth import EventTruth
from rarescore.tasks.events.writing import write_events

_NOTABLE = 0.05
_ERRORS = 0.2
_CUTS = {
    "tuple": "A true event ends wherever the set of a frame's labels changes.",
    "per-label": "A true event is one label's unbroken run of frames.",
}


class EventOrganiser(Organiser[EventSettings, EventTruth]):
    """Labelled videos, for a phase that takes an uploaded file."""

    ids_are_file_names = False
    public_keys = Organiser.public_keys | {"cut"}

    def describe(self) -> str:
        """A video that is not scored is counted apart."""
        scored = self.truth.scored_events
        left_out = self.truth.cases.count - len(scored.videos)
        return scored.describe() + (f" ({left_out:,} more left out)" if left_out else "")

    def pack(self, layout: PhaseLayout, folder: Path, messages: Messages) -> Bundle:
        phase = self.challenge.phase  # a plug-in can make it an algorithm phase
        replace(layout, phase=None if layout.phase == phase else layout.phase).refuse("events")
        messages.note("The videos keep their ids, which cases.json makes public.")
        events, settings = self.truth.events, self.settings
        ids = sorted(events.videos, key=natural)
        return Bundle(for_bundle(settings, submission=phase), events.to_document(), ids)

    def starter_file(self, ids: Sequence[str]) -> Starter:
        """One event in each video."""
        labels = self.settings.labels
        form = (
            "A submission is a CSV file with one row for each event, and the columns `video_id`, "
            "`start`, `end` and `label`. An event runs from the frame `start` to the frame `end`, "
            "both included, and numbered as in the training labels. A video with no event has a "
            "row with its id alone."
        )
        event = {"start": 0, "end": 99, "label": labels[0]}
        if self.settings.is_pooled:
            event["score"] = 0.5
            form += " A column `score` says how sure each event is. Without it, all events tie."
        elif cut := apparent_cut(self.truth.events):
            form += f" {_CUTS[cut]}"
        rows = [("video_id", *event), *((name, *event.values()) for name in ids)]
        return Starter(
            ["The organisers hand out the test set's videos."],
            [form, f"The labels are {listed(list(map(code, labels)))}."],
            {f"{SAMPLE}.csv": csv_text(rows)},
        )

    def audit(self) -> Audit:
        return _audit(self.challenge, self.describe())

    def leaks(self) -> Iterable[Finding]:
        """An error if the results per video are public, or if ids tell which videos are healthy."""
        if self.settings.is_pooled:
            yield from _about_ids(self.truth.scored_events)
        if self.settings.publish_tables:
            yield Finding(
                "tables",
                "error",
                "metrics.json holds a table per video and per label, which tells what each holds.",
                "Remove publish_tables from challenge.toml until the challenge is over.",
            )

    def free_scores(self) -> Iterable[Finding]:
        return _free_scores(self.challenge)

    def resolution(self) -> Resolution:
        return _resolve(self.challenge)

    def leaderboard(self) -> Leaderboard:
        ranked, thresholds = self.settings.ranked_threshold, self.settings.iou_thresholds
        present = f"present_only.{self.settings.ranked_name}"
        columns = [
            *(ExtraColumn(f"mAP at IoU {t:g}", map_name(t)) for t in thresholds if t != ranked),
            *(
                []
                if self.settings.is_pooled
                else [ExtraColumn("mAP, present labels only", present)]
            ),
            ExtraColumn("Event F1", "event_f1"),
            ExtraColumn("Frame F1", "frame_f1"),
        ]
        if not self.settings.plan.score.is_sum:
            return Leaderboard(f"mAP at IoU {ranked:g}", columns)
        return Leaderboard(
            "Score", [ExtraColumn(f"mAP at IoU {ranked:g}", map_name(ranked)), *columns]
        )

    def output_schemas(self) -> Mapping[str, Document]:
        frame = {"type": "integer", "minimum": 0}
        event = _record(start=frame, end=frame, label=_list({"enum": self.settings.labels}))
        video = _record(video_id={"type": ["string", "integer"]}, events=_list(event))
        return {"events": _record(videos=_list(video))}

    def classes(self) -> Sequence[Bools]:
        """All videos, and then for each label those that have it.

        Under the pooled rule an excluded video is left out, since it would pass for a healthy one.
        """
        cases = self.truth.cases
        by_id = self.truth.events.of_videos(list(cases.names))
        every = cases.included if self.settings.is_pooled else np.ones(cases.count, dtype=np.bool_)
        return [every, *_labels_present(by_id)]

    def write_sheet(self, rows: Ints, path: Path) -> None:
        videos = [self.truth.cases.names[row] for row in rows.tolist()]
        write_events(self.truth.events.of_videos(videos), path, force=False)

    def amend(self, exclude: Path | None, relabel: Path | None, messages: Messages) -> Amended:
        """An excluded video is not scored, though a submission still names it."""
        if relabel is not None:
            raise UsageError("--relabel does not apply to events. Edit them, and pack them again.")
        cases, labels = self.truth.cases, self.truth.events.to_document()
        rows = self.rows_to_exclude(exclude, messages)
        excluded = [cases.names[row] for row in rows if cases.included[row]]
        for video in labels["videos"]:
            if video["video_id"] in excluded:
                video["events"] = []
        settings = for_bundle(self.settings)
        if settings.is_pooled:  # where a video with no event counts
            every = sorted({*(settings.excluded_videos or ()), *excluded})
            settings = for_bundle(settings, excluded_videos=every or None)
        return Amended(settings, labels, excluded, [], {})

    def id_keys(self) -> Sequence[str]:
        return VIDEO.names


def _about_ids(events: Events) -> Iterator[Finding]:
    remedy = "Give the videos numbers in a random order as their ids."
    ids = sorted(events.videos, key=natural)
    has_event = np.any(_labels_present(events.of_videos(ids)), axis=0)
    if finding := about_order(has_event, np.arange(len(ids)), "Sorted by id", remedy):
        yield finding
    yield from about_names(ids, events.label_names, None, remedy)


def _record(**properties: object) -> Document:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _list(items: object) -> Document:
    return {"type": "array", "items": items}


def _audit(challenge: EventChallenge, description: str) -> Audit:
    """Score an empty submission and the regions alone, and look for what is wrong."""
    truth, settings = challenge.truth, challenge.settings
    events, name = truth.events, settings.ranked_name
    is_region = np.array(are_regions(events.label_names))
    last = empty = _score_only(challenge, np.zeros_like(is_region))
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
        last = _score_only(challenge, is_region)
        baselines.append(_baseline("regions", "The true regions alone, cut per label", last))
        if last.score - empty.score >= _NOTABLE:
            fault = f"The regions alone score {last.score:.4f}, with no landmark and no finding."
            remedy = "Report the findings apart, from the table per label of `rarescore score`."
            findings.append(Finding("regions", "warning", fault, remedy))
    figures, gap = _resolve(challenge)
    if not figures["gaps"]:
        findings.append(Finding("small-sample", "warning", gap, f"Use {FEWEST_UNITS} or more."))
    interval = last.estimates[name].interval if last.score else None
    text = f"Over draws of the videos, the last row's 95% interval is {span(interval)}. "
    present = _labels_present(truth.scored_events)
    return Audit(
        description,
        baselines,
        findings,
        {**figures, "baseline_interval": interval},
        (text if interval else "") + gap,
        Disclosure.of(empty, settings.plan.metrics, present, cohort_sizes=()),
    )


def _free_scores(challenge: EventChallenge) -> Iterator[Finding]:
    """An error if silence does as well as simulated submissions, but for RARE-VISION's labels."""
    if challenge.settings.has_official_labels or challenge.settings.is_pooled:
        return
    events, quick = challenge.truth.events, challenge.with_settings(iterations=1)
    empty = _score_only(quick, np.zeros(len(events.label_names), dtype=np.bool_))
    remedy = (
        "A label that is absent from a video earns full marks for silence, so set event_rule = "
        '"pooled", or merge the labels that few videos have.'
    )
    models = list(map(quick.leaderboard_result, _simulated(events)))
    yield from about_free_scores({"An empty submission": empty}, models, "empty", remedy)


def _labels_present(events: Events) -> list[Bools]:
    """For each label, which of the videos have it."""
    present = np.isin(np.arange(events.cells), events.spans.cell)
    return list(present.reshape(len(events.videos), -1).T)


def _score_only(challenge: EventChallenge, kept: Bools) -> EventResult:
    """The result of a submission that has the true events of some labels, and no others."""
    true = challenge.truth.events
    predicted = recut(replace(true, active=true.active & kept), "per-label")
    return cast(EventResult, challenge.leaderboard_result(predicted))


def _baseline(name: str, description: str, result: EventResult) -> Baseline:
    metrics = dict(zip(result.map_names, result.mean_ap, strict=True))
    return Baseline(name, description, {"Score": result.score, **metrics})


def _resolve(challenge: EventChallenge) -> Resolution:
    """What pairs of simulated submissions show of the videos."""
    settings, quick = challenge.settings, challenge.with_settings(iterations=200)
    name = "Score" if settings.plan.score.is_sum else settings.ranked_name
    matched = list(map(quick.match, _simulated(challenge.truth.events)))
    results = [quick.score(own, Messages(), public=True) for own in matched]
    draws = paired_metrics(quick, matched, results)
    usual = float(np.mean([each.score for each in results]))
    # Simulated events have exact bounds, so all thresholds would give the same gap.
    ranked = replace(draws, tests={name: draws.ranked})
    gaps, _, text = resolvable(ranked, f"simulated submissions of {name} {usual:.2f}")
    return Resolution({"videos": draws.ranked.units, "simulated_score": usual, "gaps": gaps}, text)


def _simulated(truth: Events) -> Iterator[Events]:
    simulated = (simulate(truth, seed, own) for seed in range(PAIRS) for own in (1, 2))
    return track(simulated, "Simulating", 2 * PAIRS)


def simulate(truth: Events, seed: int, own: int) -> Events:
    """It misses some true events, and invents one for some of the labels that a video lacks.

    Submissions 1 and 2 of a seed share half of their noise, and half goes with a video's label.
    """
    true, random = truth.spans, np.random.RandomState(seed)
    absent = np.setdiff1d(np.arange(truth.cells), true.cell)
    cell = np.r_[true.cell, absent]
    noise = random.normal(size=(3, len(cell))) + random.normal(size=(3, truth.cells))[:, cell]
    errs = (noise[0] + noise[own]) / 2 < NormalDist().inv_cdf(_ERRORS)
    kept = errs == np.isin(cell, absent)
    video, label = np.divmod(cell[kept], len(truth.label_names))
    start, end = (np.r_[edge, 0 * absent][kept] for edge in (true.start, true.end))
    active = label[:, None] == np.arange(len(truth.label_names))
    return replace(truth, video=video, start=start, end=end, active=active, score=None)


ORGANISER = EventOrganiser
