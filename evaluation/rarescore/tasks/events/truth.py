"""The ground truth of the event task: a case for each video, and the true events."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rarescore.arrays import Bools
from rarescore.display import first_few, quoted
from rarescore.files.columns import Column
from rarescore.grand_challenge import SETTINGS
from rarescore.inputs.cases import CaseTable, GroundTruth
from rarescore.messages import LabelsError, Messages
from rarescore.tasks.events.model import Events, scored_videos
from rarescore.tasks.events.reading import EventFile, EventForm
from rarescore.tasks.events.settings import EventSettings


@dataclass(frozen=True, eq=False, kw_only=True)
class EventTruth(GroundTruth):
    """The cases are sorted by id. RARE-VISION's rule excludes a video with no labelled event."""

    events: Events
    """Those of all videos, in file order."""
    form: EventForm = "json"
    anonymous: bool = False
    """Whether the only video is named after its file, and so need not have that id."""

    noun = "video"

    @classmethod
    def of(cls, file: EventFile, settings: EventSettings, messages: Messages) -> "EventTruth":
        """The labels, once some video has one."""
        ids, excluded = sorted(file.events.videos), set(settings.excluded_videos or ())
        labelled = set(scored_videos(file.events))
        scored = (set(ids) if settings.is_pooled else labelled) - excluded
        if not scored & labelled:
            raise LabelsError(
                "no video has a labelled event, so there is nothing to score.",
                source=file.name,
                remedy="Check that these are the labels.",
                public="The hidden labels hold no event.",
            )
        if bare := [
            video for video in file.events.videos if video not in scored and video not in excluded
        ]:
            messages.note_on(file.name, f"videos with no label are left out: {first_few(bare)}.")
        cases = CaseTable(len(ids), ids, excluded=np.array([id not in scored for id in ids]))
        if settings.cohorts is not None:
            cases = replace(cases, cohorts=_cohort_column(ids, scored, settings.cohorts))
        return cls(
            name=file.name,
            cases=cases,
            events=file.events,
            form=file.form,
            anonymous=file.anonymous,
        )

    @cached_property
    def scored_events(self) -> Events:
        """The events of the videos that count, in the order of the cases."""
        return self.events.of_videos([self.cases.names[row] for row in self.whole.rows.tolist()])

    @cached_property
    def has_event(self) -> Bools:
        """Which cases have a labelled event."""
        return np.isin(self.cases.names, scored_videos(self.events))

    def describe(self) -> str:
        """The labels in a few words."""
        return self.events.describe()


def _cohort_column(
    videos: Sequence[str], scored: Container[str], cohorts: Mapping[str, Sequence[str]]
) -> Column:
    """Each video's cohort. A cohort may also list the videos of other phases."""
    cohorts_of = defaultdict(list)
    for name, listed in cohorts.items():
        for video in set(listed):
            cohorts_of[video].append(name)
    for video in videos:
        if video in scored and len(cohorts_of[video]) != 1:
            raise LabelsError(
                f"{SETTINGS}: cohorts must list each video in exactly one cohort, which is not so "
                f"for {quoted(video)}. Correct the lists.",
                public="The cohorts do not list each video once.",
            )
    return Column("cohort", [cohorts_of[v][0] if v in scored else "" for v in videos])
