"""The event task as shared code sees it: labelled spans of frames in videos."""

from collections.abc import Iterator, Mapping, Sequence
from typing import cast

import numpy as np

from rarescore import limits
from rarescore.challenge.challenge import Challenge
from rarescore.challenge.task import Listed, Resemblance, Task
from rarescore.files.columns import Column
from rarescore.files.reader import read_tables
from rarescore.files.sources import FileSet
from rarescore.grand_challenge.case_list import CaseList
from rarescore.grand_challenge.ground_truth import find_document
from rarescore.inputs.cases import Subset
from rarescore.messages import (
    InputError,
    LabelsError,
    Message,
    Messages,
    UsageError,
    blame,
    public_warning,
)
from rarescore.metrics.events import POOLED_AP
from rarescore.metrics.metric import Metric
from rarescore.scoring.resampling import MetricInput, Units, number_units
from rarescore.scoring.result import Result
from rarescore.tasks.events import tables
from rarescore.tasks.events.matching import MatchedEvents, about_axis, about_cut, match_events
from rarescore.tasks.events.model import Events, apparent_cut
from rarescore.tasks.events.reading import EventFile, is_event_document, on_videos, read_side
from rarescore.tasks.events.result import EventResult, event_result
from rarescore.tasks.events.settings import LABELS, EventSettings
from rarescore.tasks.events.truth import EventTruth


class EventTask(Task[EventSettings, EventTruth, Events, MatchedEvents]):
    """A case is a video, and a submission lists its events."""

    settings_type = EventSettings
    reads_jobs = False

    def resemblance(self, files: FileSet) -> Resemblance:
        """Certain if the files hold an event document, or start with an event or frame table."""
        return Resemblance.CERTAIN if _are_events(files) else Resemblance.NONE

    def read_labels(
        self, files: FileSet, settings: EventSettings, messages: Messages
    ) -> EventTruth:
        """One event document among whatever else, or tables, or a document for each video."""
        whole = find_document(
            files, lambda document: isinstance(document, dict) and "videos" in document
        )
        files = files.only(whole) if whole else files
        file = read_side(files, settings, settings.cut or "tuple", messages)
        return EventTruth.of(file, settings, messages)

    def upload_bytes(self, truth: EventTruth, settings: EventSettings) -> int:
        """Room for a row of a frame table, or an event, at every frame of a long video."""
        return limits.UPLOAD_FOR_A_VIDEO * truth.cases.count

    def read_predictions(
        self,
        files: FileSet,
        truth: EventTruth,
        settings: EventSettings,
        messages: Messages,
        *,
        public: bool,
    ) -> Events:
        """The predicted events. Frame tables take the cut of the labels, unless one is set."""
        cut = settings.cut or apparent_cut(truth.events) or "tuple"
        side = read_side(files, settings, cut, messages, scored=settings.is_pooled)
        if settings.cut and "frames" not in (side.form, truth.form):
            messages.note(
                "The cut applies to frame tables only; `rarescore convert` re-cuts events."
            )
        return on_videos(side, truth.events.videos, truth.anonymous, messages)

    def check(
        self, files: FileSet, listed: Listed, settings: EventSettings, messages: Messages
    ) -> str:
        """Read a submission without labels, and say what it holds."""
        with blame(LabelsError):
            cases = None if listed is None else _listed_videos(listed, settings)
        cut = settings.cut or "tuple"
        side = read_side(files, settings, cut, messages, scored=settings.is_pooled)
        if cases is not None:
            on_videos(side, cases, False, messages)
        files.require_within(limits.UPLOAD_FOR_A_VIDEO * len(cases or side.events.videos), messages)
        if not messages.problems:
            if not side.events.active.any():
                messages.warn("The submission has no event with a label.")
            elif (
                apparent_cut(side.events) == "per-label"
                and settings.has_official_labels
                and not settings.is_pooled
            ):
                messages.note(
                    "The events are cut per label, and RARE-VISION's labels as tuples. "
                    "`rarescore convert --cut tuple` re-cuts them."
                )
        return side.events.describe()

    def match(
        self, truth: EventTruth, predictions: Events, settings: EventSettings
    ) -> MatchedEvents:
        """By the rule of the settings."""
        return match_events(truth, predictions, settings)

    def metric_inputs(
        self, matched: MatchedEvents, subset: Subset, metrics: Sequence[Metric]
    ) -> list[MetricInput]:
        """Chance is what an empty submission earns. The pooled rule has an input for each label."""
        if metrics[0].kind is POOLED_AP:
            return [
                MetricInput(metric, own, target=label, chance=0.0)
                for metric in metrics
                for label, own in matched.detections(subset.rows, metric.arguments["iou"]).items()
            ]
        true_counts = matched.counts.true[np.searchsorted(matched.rows, subset.rows)]
        videos, chance = matched.videos.only(subset.rows), float(np.mean(true_counts == 0))
        return [MetricInput(metric, videos, chance=chance) for metric in metrics]

    def shortfall(
        self, truth: EventTruth, subset: Subset, metric: Metric, fewest: int
    ) -> str | None:
        """The pooled rule needs videos with an event."""
        if metric.kind is POOLED_AP and truth.has_event[subset.rows].sum() < fewest:
            return f"under {fewest} videos have an event"
        return super().shortfall(truth, subset, metric, fewest)

    def units(self, truth: EventTruth, subset: Subset, settings: EventSettings) -> Units:
        """Videos. Where some have no event, they are drawn apart from the others."""
        chosen = subset.mask(truth.cases.count)
        strata = [] if truth.has_event[chosen].all() else [chosen & truth.has_event]
        return number_units(truth.noun, truth.cases.unit_numbers, strata, chosen)

    def group_columns(
        self, truth: EventTruth, matched: MatchedEvents, by: Sequence[str]
    ) -> list[Column]:
        """Videos have no columns."""
        raise UsageError("--by does not apply to events, which always get a table per video.")

    def add_details(
        self, result: Result, matched: MatchedEvents, pooled: Result | None
    ) -> EventResult:
        """The diagnostics, and the tables per video and per label."""
        return event_result(result, matched)

    def messages(
        self, result: EventResult, matched: MatchedEvents, *, public: bool
    ) -> Iterator[Message]:
        """The signs that valid events were made in a way that costs points."""
        if not result.settings.is_pooled:
            yield from map(public_warning, about_cut(matched.truth, matched.predicted))
        elif matched.counts.hits.any():
            return  # a false alarm may lie far from a video's few findings
        yield from about_axis(matched.truth, matched.predicted)

    def signature(self, result: Result, truth: EventTruth) -> Mapping[str, object]:
        """Every setting that affects a number."""
        settings = result.settings
        assert isinstance(settings, EventSettings)
        return {
            "task": settings.task,
            "labels": "rare-vision" if settings.has_official_labels else ",".join(settings.labels),
            "event_rule": "pooled" if settings.is_pooled else None,
            "iou": ",".join(map(str, settings.iou_thresholds)),
            "score_iou": settings.ranked_threshold,
            "cohorts": ",".join(settings.cohorts or ()) or None,
            "score_cohort": settings.score_cohort,
            "score": settings.plan.score.signature if settings.plan.score.is_sum else None,
            "cut": settings.cut,
            "seed": settings.seed,
            "iterations": settings.iterations,
            "decimals": settings.decimals,
            "tag": settings.tag,
        }


def _are_events(files: FileSet) -> bool:
    sources = files.data()
    if any(is_event_document(source.json) for source in sources):
        return True
    if isinstance(sources[0].json, dict):
        return False
    try:
        found = read_tables(sources[0], tables.SCHEMA.words, Messages(), peek=True)
    except InputError:
        return False  # whichever task reads the file will say what is wrong with it
    return any(tables.is_event_table(t) or tables.is_frame_table(t, LABELS) for t in found)


def _listed_videos(listed: CaseList | FileSet, settings: EventSettings) -> list[str]:
    """The videos that a submission must name, from cases.json, any events or a list of ids."""
    if isinstance(listed, CaseList):
        return listed.ids or []
    if _are_events(listed):
        return list(read_side(listed, settings, "tuple", Messages()).events.videos)
    table = read_tables(listed.data()[0], tables.SCHEMA.words, Messages(), settings.sheet)[0]
    return list(dict.fromkeys((table.find(tables.VIDEO) or table.columns)[0].text()))


TASK = EventTask()
EventChallenge = Challenge[EventSettings, EventTruth, Events, MatchedEvents]


def challenge_of_events(events: Events, settings: EventSettings) -> EventChallenge:
    """A challenge with these checked events as its labels."""
    truth = EventTruth.of(EventFile("The labels", events), settings, Messages())
    return Challenge.of(TASK, settings, truth)


def score_checked(truth: Events, predicted: Events, settings: EventSettings) -> EventResult:
    """The leaderboard's result for two sides that are checked, and name the same videos."""
    return cast(EventResult, challenge_of_events(truth, settings).leaderboard_result(predicted))
