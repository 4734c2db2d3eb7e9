"""The event task's part of the organiser's commands."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from statistics import NormalDist

import numpy as np

from rarescore.arrays import Bools
from rarescore.display import natural, quoted, span
from rarescore.files.output import Document
from rarescore.grand_challenge.ground_truth import CaseList
from rarescore.messages import InputError, Messages, UsageError
from rarescore.organiser.base import Amended, Organiser, PhaseLayout, Strata
from rarescore.organiser.bundle import Bundle, ExtraColumn, Leaderboard, for_bundle
from rarescore.organiser.changes import Names, note_unused, read_list, refuse_second_name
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
from rarescore.progress import track
from rarescore.ranking.pairing import paired_metrics
from rarescore.scoring.resampling import FEWEST_UNITS
from rarescore.tasks.events.inputs.tables import VIDEO
from rarescore.tasks.events.model import Events, recut, scored_videos
from rarescore.tasks.events.result import EventResult
from rarescore.tasks.events.settings import EventSettings, are_regions, map_name
from rarescore.tasks.events.task import challenge_of_events, score_checked
from rarescore.tasks.events.truth import EventTruth
from rarescore.tasks.events.writing import write_events

_NOTABLE = 0.05
_ERRORS = 0.2


class EventOrganiser(Organiser[EventSettings, EventTruth]):
    """Labelled videos, for a phase that takes an uploaded file."""

    noun = "video"

    def describe(self) -> str:
        return describe(self.truth.events)

    def pack(self, layout: PhaseLayout, folder: Path, messages: Messages) -> Bundle:
        layout.refuse("events")
        messages.note("The videos keep their ids, which cases.json makes public.")
        events, settings = self.truth.events, self.settings
        public = settings.model_dump(include={"labels", "cut"}, exclude_none=True)
        ids = sorted(events.videos, key=natural)
        cases = CaseList(format_version=1, task=settings.task, ids=ids, settings=public)
        return Bundle(for_bundle(settings, submission="file"), events.to_document(), cases)

    def audit(self) -> Audit:
        return audit_events(self.truth, self.settings)

    def leaks(self) -> Iterable[Finding]:
        return about_tables(self.settings)

    def free_scores(self) -> Iterable[Finding]:
        return free_scores(self.truth.events, self.settings)

    def cohort_sizes(self) -> Mapping[str, int]:
        return {name: len(cohort.rows) for name, cohort in self.truth.cohorts.items()}

    def resolution(self) -> Resolution:
        return resolve(self.truth.events, self.settings)

    def leaderboard(self) -> Leaderboard:
        ranked, thresholds = self.settings.ranked_threshold, self.settings.iou_thresholds
        columns = [
            *(ExtraColumn(f"mAP at IoU {t:g}", map_name(t)) for t in thresholds if t != ranked),
            ExtraColumn("mAP, present labels only", f"present_only.{self.settings.ranked_name}"),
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

    def members(self) -> Mapping[str, Sequence[str]]:
        return {"video": self.truth.events.videos}

    def strata(self, messages: Messages) -> Strata:
        """A video counts once for each label that it has, and once for being a video."""
        events = self.truth.events
        has = np.ones((len(events.videos), len(events.label_names) + 1), dtype=np.bool_)
        has[:, 1:] = np.isin(np.arange(events.cells), events.spans.cell).reshape(len(has), -1)
        video, kind = np.nonzero(has[np.argsort(events.videos)])
        return Strata("video", video, kind, np.zeros_like(video))

    def write_sheet(self, units: Bools, path: Path) -> None:
        videos = compress(sorted(self.truth.events.videos), units)
        write_events(self.truth.events.of_videos(list(videos)), path, force=False)

    def amend(self, exclude: Path | None, relabel: Path | None, messages: Messages) -> Amended:
        """A video with no event is not scored, though a submission still names it."""
        if exclude is None or relabel is not None:
            raise UsageError("--relabel does not apply to events. Edit them, and pack them again.")
        table, labels = read_list(exclude, VIDEO, messages), self.truth.events.to_document()
        names, excluded = Names(self.truth.events.videos), []
        listed = (table.find(VIDEO) or table.columns)[0]
        others = [column for column in table.columns if column is not listed]
        for line, name in enumerate(listed.text()):
            if not (rows := names.rows(name, place := table.place(line))):
                raise InputError(f"{place}: the labels have no video {quoted(name)}. Correct it.")
            further = {column: names.rows(column.text()[line], place) for column in others}
            refuse_second_name(table, line, further, rows)
            if (video := labels["videos"][rows.pop()])["events"]:
                video["events"] = []
                excluded.append(video["video_id"])
        names.note(table, messages)
        note_unused(table, others, messages)
        return Amended(for_bundle(self.settings), labels, excluded, [], {})


def _record(**properties: object) -> Document:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _list(items: object) -> Document:
    return {"type": "array", "items": items}


ORGANISER = EventOrganiser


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


def resolve(truth: Events, settings: EventSettings) -> Resolution:
    """What pairs of simulated submissions show of the videos."""
    quick, name = settings.model_copy(update={"iterations": 200}), settings.ranked_name
    name = "Score" if settings.plan.score.is_sum else name
    challenge = challenge_of_events(truth, quick)
    matched = list(map(challenge.match, _simulated(truth)))
    results = [challenge.score(own, Messages(), public=True) for own in matched]
    draws, usual = (
        paired_metrics(challenge, matched, results),
        float(np.mean([each.score for each in results])),
    )
    # Simulated events have exact bounds, so all thresholds would give the same gap.
    ranked = replace(draws, tests={name: draws.ranked})
    gaps, _, text = resolvable(ranked, f"simulated submissions of {name} {usual:.2f}")
    return Resolution({"videos": draws.ranked.units, "simulated_score": usual, "gaps": gaps}, text)


def simulated_results(truth: Events, settings: EventSettings) -> list[EventResult]:
    """Those of pairs of equally good submissions."""
    return [score_checked(truth, own, settings) for own in _simulated(truth)]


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
    return replace(truth, video=video, start=start, end=end, active=active)
